//! Formulas, as a list of nodes of which each reads only earlier ones. NaN stands for a result that
//! is missing or undefined.

mod enclosure;

pub use enclosure::{Enclosure, Interval};

use crate::parallel::Workers;
use crate::simd::{Lanes, Rows};
use crate::table::{Table, Tile, map_rows};
use crate::{Error, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Abs,
    Log,
    Log1p,
    Exp,
    Sqrt,
    Round,
    Floor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Less,
    AtMost,
    Equal,
}

#[derive(Clone, Copy, Debug)]
pub enum Node {
    Number(f64),
    /// A numeric column before the move.
    Given(usize),
    /// One of the game's features or, counting on, the level of one of its one-hot choices.
    Variable(usize),
    /// A column that keeps its value until an input of its formula moves.
    Derived {
        column: usize,
        formula: usize,
    },
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    /// The condition, the value if it is not 0, and the value if it is.
    If([usize; 3]),
}

impl Node {
    /// `value` is a number, or the place of a column or a variable.
    pub fn named(name: &str, parts: &[usize], value: f64) -> Result<Self> {
        use {Binary::*, Unary::*};
        const UNARY: [(&str, Unary); 7] = [
            ("abs", Abs),
            ("log", Log),
            ("log1p", Log1p),
            ("exp", Exp),
            ("sqrt", Sqrt),
            ("round", Round),
            ("floor", Floor),
        ];
        const BINARY: [(&str, Binary); 10] = [
            ("+", Add),
            ("-", Subtract),
            ("*", Multiply),
            ("/", Divide),
            ("**", Power),
            ("min", Min),
            ("max", Max),
            ("<", Less),
            ("<=", AtMost),
            ("==", Equal),
        ];
        let node = match (name, parts) {
            ("number", []) => Some(Self::Number(value)),
            ("given", []) => Some(Self::Given(value as usize)),
            ("variable", []) => Some(Self::Variable(value as usize)),
            ("derived", &[formula]) => Some(Self::Derived { column: value as usize, formula }),
            ("if", &[a, b, c]) => Some(Self::If([a, b, c])),
            (_, &[a]) => UNARY.iter().find(|f| f.0 == name).map(|f| Self::Unary(f.1, a)),
            (_, &[a, b]) => BINARY.iter().find(|f| f.0 == name).map(|f| Self::Binary(f.1, a, b)),
            _ => None,
        };
        node.ok_or_else(|| Error::Invalid(format!("unknown operation {name:?}")))
    }

    /// The nodes that it reads.
    pub fn parts(&self) -> impl Iterator<Item = usize> + use<> {
        let (parts, count) = match *self {
            Self::Number(_) | Self::Given(_) | Self::Variable(_) => ([0; 3], 0),
            Self::Derived { formula: a, .. } | Self::Unary(_, a) => ([a; 3], 1),
            Self::Binary(_, a, b) => ([a, b, b], 2),
            Self::If(parts) => (parts, 3),
        };
        parts.into_iter().take(count)
    }

    /// Whether it is linear in the parts for which `varies` holds.
    pub fn is_linear(&self, varies: impl Fn(usize) -> bool) -> bool {
        match *self {
            Self::Derived { .. } | Self::Binary(Binary::Add | Binary::Subtract, ..) => true,
            Self::Binary(Binary::Multiply, a, b) => !(varies(a) && varies(b)),
            Self::Binary(Binary::Divide, _, fixed) | Self::If([fixed, ..]) => !varies(fixed),
            _ => !self.parts().any(varies),
        }
    }
}

impl Unary {
    #[inline]
    pub fn of(self, a: f64) -> f64 {
        finite(match self {
            Self::Abs => a.abs(),
            Self::Log => a.ln(),
            Self::Log1p => a.ln_1p(),
            Self::Exp => a.exp(),
            Self::Sqrt => a.sqrt(),
            Self::Round => a.round_ties_even(),
            Self::Floor => a.floor(),
        })
    }
}

impl Binary {
    #[inline]
    pub fn of(self, a: f64, b: f64) -> f64 {
        finite(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Power => a.powf(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Less => f64::from(a < b),
            Self::AtMost => f64::from(a <= b),
            Self::Equal => f64::from(a == b),
        })
    }
}

/// `a` where `test` is not 0, and else `b`.
#[inline]
pub fn chosen(test: f64, a: f64, b: f64) -> f64 {
    if test == 0.0 {
        b
    } else if test.is_nan() {
        test
    } else {
        a
    }
}

/// Each row's value of the last node. The nodes read only given columns.
pub fn formula_rows(
    workers: &Workers,
    table: &Table,
    nodes: &[Node],
    out: &mut [f64],
) -> Result<()> {
    let is_sound = |(at, node): (usize, &Node)| match *node {
        Node::Given(column) => column < table.width(),
        Node::Variable(_) | Node::Derived { .. } => false,
        _ => node.parts().all(|part| part < at),
    };
    ensure!(
        !nodes.is_empty() && nodes.iter().enumerate().all(is_sound),
        "the formula does not fit the table"
    );
    map_rows(workers, table, out, || {
        let mut values = vec![Lanes::zero(); nodes.len()];
        move |tile: &Tile<f64>, _: &Rows| {
            let mut missing = Lanes::<f64>::zero();
            for (at, node) in nodes.iter().enumerate() {
                values[at] = match *node {
                    Node::Number(number) => Lanes::splat(number),
                    Node::Given(column) => {
                        missing += tile.numbers[column] * 0.0;
                        tile.numbers[column]
                    }
                    Node::Unary(function, a) => values[a].map(|a| function.of(a)),
                    Node::Binary(function, a, b) => {
                        Lanes::from_fn(|i| function.of(values[a][i], values[b][i]))
                    }
                    Node::If([test, a, b]) => {
                        Lanes::from_fn(|i| chosen(values[test][i], values[a][i], values[b][i]))
                    }
                    Node::Variable(_) | Node::Derived { .. } => missing,
                };
            }
            Ok(values[nodes.len() - 1] + missing)
        }
    })
}

/// Overflow and division by zero leave a result undefined.
#[inline]
fn finite(value: f64) -> f64 {
    if value.abs() < 1e150 { value } else { f64::NAN }
}
