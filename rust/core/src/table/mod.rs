//! Borrowed views of the user's columns, read a tile at a time. Nothing here copies a table.

mod output;
mod rows;
mod summary;

pub use output::{Output, ValuesMut};
pub use rows::map_rows;
pub use summary::{Summary, summarize};

use crate::simd::{LANES, Lanes, Real, Rows, prefetch, read_rows, vectorized};
use crate::{Result, ensure};

/// One column. NaN marks a missing number.
#[derive(Clone, Copy)]
pub enum Column<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    /// Only as a column of its own, not as a matrix.
    I64(&'a [i64]),
}

impl Column<'_> {
    fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::I64(values) => values.len(),
        }
    }

    #[inline(always)]
    fn read<T: Real>(&self, rows: &Rows, scaling: Option<Scaling>) -> Lanes<T> {
        // Wide numbers are centered before they are narrowed, which keeps their digits.
        match self {
            Self::F32(all) => scaled(gather(all, rows, |value| T::of(value.wide())), scaling),
            Self::F64(all) => scaled(gather(all, rows, |value| value), scaling).map(T::of),
            Self::I64(all) => scaled(gather_integers(all, rows), scaling).map(T::of),
        }
    }
}

/// The numeric columns.
#[derive(Clone)]
pub enum Numbers<'a> {
    /// A row-major matrix and its width.
    Rows(Column<'a>, usize),
    Columns(Vec<Column<'a>>),
}

/// A categorical column as level numbers.
#[derive(Clone, Copy)]
pub struct Category<'a> {
    pub codes: &'a [u32],
    /// How many codes there are, counting those for unknown and missing levels.
    pub levels: usize,
}

/// Reads a value as `(value - center) * factor`.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub center: f64,
    pub factor: f64,
}

#[derive(Clone)]
pub struct Table<'a> {
    rows: usize,
    numbers: Numbers<'a>,
    categories: Vec<Category<'a>>,
    multipliers: Option<&'a [f64]>,
}

/// `LANES` rows of a table. Lanes past the table's end repeat its last row.
#[derive(Clone)]
pub struct Tile<T> {
    pub numbers: Vec<Lanes<T>>,
    pub codes: Vec<Lanes<T>>,
    /// Each row's multiplier of cost.
    pub multiplier: Lanes<T>,
}

/// A view of a [`Tile`], or of the same values kept in another layout.
#[derive(Clone, Copy)]
pub struct TileView<'a, T> {
    pub numbers: &'a [Lanes<T>],
    pub codes: &'a [Lanes<T>],
    pub multiplier: &'a Lanes<T>,
}

impl<T: Real> Tile<T> {
    pub fn new(numbers: usize, categories: usize) -> Self {
        Self {
            numbers: vec![Lanes::zero(); numbers],
            codes: vec![Lanes::zero(); categories],
            multiplier: Lanes::splat(T::one()),
        }
    }

    pub fn copy_lane(&mut self, from: &Self, lane: usize) {
        let columns = self.numbers.iter_mut().zip(&from.numbers);
        for (to, from) in columns.chain(self.codes.iter_mut().zip(&from.codes)) {
            to[lane] = from[lane];
        }
    }

    /// One lane's numbers, and then its codes.
    pub fn row(&self, lane: usize) -> impl Iterator<Item = T> {
        self.numbers.iter().chain(&self.codes).map(move |column| column[lane])
    }

    pub fn view(&self) -> TileView<'_, T> {
        TileView { numbers: &self.numbers, codes: &self.codes, multiplier: &self.multiplier }
    }
}

impl<'a> Table<'a> {
    /// Checks the shapes. The caller vouches that codes are below their column's `levels` and that
    /// multipliers are positive; [`Table::check_cells`] tests that.
    pub fn new(
        rows: usize,
        numbers: Numbers<'a>,
        categories: Vec<Category<'a>>,
        multipliers: Option<&'a [f64]>,
    ) -> Result<Self> {
        let whole = match &numbers {
            Numbers::Rows(Column::I64(_), _) => false,
            Numbers::Rows(values, width) => values.len() == rows * width,
            Numbers::Columns(columns) => columns.iter().all(|column| column.len() == rows),
        };
        ensure!(
            whole
                && categories.iter().all(|category| category.codes.len() == rows)
                && multipliers.is_none_or(|values| values.len() == rows),
            "every column must have {rows} rows"
        );
        Ok(Self { rows, numbers, categories, multipliers })
    }

    pub fn check_cells(&self) -> Result<()> {
        for category in &self.categories {
            let highest = category.codes.iter().fold(0, |highest, &code| code.max(highest));
            ensure!((highest as usize) < category.levels, "level number {highest} is out of range");
        }
        let positive = |value: &f64| value.is_finite() && *value > 0.0;
        ensure!(
            self.multipliers.unwrap_or_default().iter().all(positive),
            "multipliers of cost must be positive numbers"
        );
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of numeric columns.
    pub fn width(&self) -> usize {
        match &self.numbers {
            Numbers::Rows(_, width) => *width,
            Numbers::Columns(columns) => columns.len(),
        }
    }

    /// The number of codes of each categorical column.
    pub fn levels(&self) -> Vec<usize> {
        self.categories.iter().map(|category| category.levels).collect()
    }

    pub fn has_multipliers(&self) -> bool {
        self.multipliers.is_some()
    }

    pub fn tile<T: Real>(&self) -> Tile<T> {
        Tile::new(self.width(), self.categories.len())
    }

    /// Reads rows as they are.
    pub fn load<T: Real>(&self, rows: &Rows, tile: &mut Tile<T>) {
        self.load_numbers(rows, None, &mut tile.numbers);
        self.load_others(rows, &mut tile.codes, &mut tile.multiplier);
    }

    /// Reads the numeric columns into the start of `out`.
    #[inline(never)]
    pub fn load_numbers<T: Real>(
        &self,
        rows: &Rows,
        scalings: Option<&[Scaling]>,
        out: &mut [Lanes<T>],
    ) {
        let out = &mut out[..self.width()];
        match &self.numbers {
            Numbers::Rows(Column::F32(all), _) => read_matrix(all, rows, scalings, out),
            Numbers::Rows(Column::F64(all), _) => read_matrix(all, rows, scalings, out),
            Numbers::Rows(Column::I64(_), _) => unreachable!("refused by Table::new"),
            Numbers::Columns(columns) => vectorized(
                #[inline(always)]
                || {
                    for (k, column) in columns.iter().enumerate() {
                        out[k] = column.read(rows, scalings.map(|scalings| scalings[k]));
                    }
                },
            ),
        }
    }

    /// Starts fetching a tile that comes soon after the one at `row`. Called between two loads, it
    /// lets memory work while the processor computes.
    pub fn look_ahead(&self, row: usize) {
        if let Numbers::Rows(Column::F32(all), width) = self.numbers {
            let ahead = all.as_ptr().wrapping_add((row + 2 * LANES + LANES / 2) * width);
            (0..width).for_each(|line| prefetch(ahead.wrapping_byte_add(64 * line)));
        }
    }

    pub fn load_others<T: Real>(
        &self,
        rows: &Rows,
        codes: &mut [Lanes<T>],
        multiplier: &mut Lanes<T>,
    ) {
        vectorized(
            #[inline(always)]
            || {
                for (lanes, category) in codes.iter_mut().zip(&self.categories) {
                    *lanes = gather(category.codes, rows, |code| T::of(f64::from(code as i32)));
                }
                *multiplier = match self.multipliers {
                    Some(values) => gather(values, rows, T::of),
                    None => Lanes::splat(T::one()),
                };
            },
        );
    }
}

fn read_matrix<S: Real, T: Real>(
    matrix: &[S],
    rows: &Rows,
    scalings: Option<&[Scaling]>,
    out: &mut [Lanes<T>],
) {
    match scalings {
        None => read_rows(matrix, rows, |_| (S::zero(), S::one()), out),
        Some(all) => read_rows(matrix, rows, |k| (S::of(all[k].center), S::of(all[k].factor)), out),
    }
}

#[inline(always)]
fn gather<S: Copy, T: Real>(column: &[S], rows: &Rows, cast: impl Fn(S) -> T) -> Lanes<T> {
    match rows.unbroken() {
        Some(span) => {
            let values = &column[span.start..][..LANES];
            // The processor follows only a few streams by itself, and a table has one per column.
            for line in 0..LANES * size_of::<S>() / 64 {
                prefetch(values.as_ptr().wrapping_add(2 * LANES).wrapping_byte_add(64 * line));
            }
            Lanes::from_fn(|lane| cast(values[lane]))
        }
        None => Lanes::from_fn(|lane| cast(column[rows.at(lane)])),
    }
}

/// Only AVX-512 converts several at once. But an integer under 2^51 in size can be added to the bits
/// of 1.5 * 2^52, whose last bit is worth 1.
#[inline(always)]
fn gather_integers(column: &[i64], rows: &Rows) -> Lanes<f64> {
    const CARRIER: f64 = (3_u64 << 51) as f64;
    let carried =
        gather(column, rows, |n| f64::from_bits(CARRIER.to_bits().wrapping_add(n as u64)));
    let strays = carried.0.iter().fold(0, |bits, sum| bits | (sum.to_bits() ^ CARRIER.to_bits()));
    if strays >> 52 == 0 { carried - CARRIER } else { gather(column, rows, |n| n as f64) }
}

#[inline(always)]
fn scaled<T: Real>(values: Lanes<T>, scaling: Option<Scaling>) -> Lanes<T> {
    match scaling {
        Some(Scaling { center, factor }) => (values - T::of(center)) * T::of(factor),
        None => values,
    }
}
