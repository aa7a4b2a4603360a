//! What every cost in [`COSTS`] must keep to.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

const SIZE: usize = 4;

/// `PROPTEST_CASES` asks for another number of cases.
pub fn config(cases: u32) -> ProptestConfig {
    let usual = ProptestConfig::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { usual.cases } else { cases };
    ProptestConfig { cases, failure_persistence: None, ..usual }
}

/// A cost of `size` features. If it takes weights, they are made from `size * size` numbers.
pub fn example(name: &str, size: usize, numbers: &[f64]) -> Arc<dyn Cost> {
    let root: Vec<_> = numbers.chunks(size).take(size).collect();
    let entry = |i: usize, j: usize| {
        let product: f64 = root[i].iter().zip(root[j]).map(|(a, b)| a * b).sum();
        product / 16.0 + if i == j { 0.5 } else { 0.0 }
    };
    let matrix = (0..size * size).map(|at| entry(at / size, at % size)).collect();
    let vector = root[0].iter().map(|number| number / 4.0).collect();
    named(name, size, matrix).or_else(|_| named(name, size, vector)).unwrap()
}

fn any_cost() -> impl Strategy<Value = Arc<dyn Cost>> {
    (0..COSTS.len(), vec(-4.0..4.0, SIZE * SIZE))
        .prop_map(|(at, numbers)| example(COSTS[at].0, SIZE, &numbers))
}

fn any_move() -> impl Strategy<Value = Vec<f64>> {
    vec(prop_oneof![4 => -2.0..2.0, 1 => Just(0.0), 1 => Just(1.0)], SIZE)
}

fn is_close(a: f64, b: f64, tolerance: f64) -> bool {
    (a - b).abs() <= tolerance * (1.0 + b.abs())
}

proptest! {
    #![proptest_config(config(600))]

    /// A tile's cost may fall below 0 where a move is free.
    #[test]
    fn a_tile_costs_what_its_moves_cost(cost in any_cost(), moves in vec(any_move(), 3)) {
        let tile: Vec<_> = (0..SIZE).map(|k| Singles::from_fn(|i| moves[i % 3][k] as f32)).collect();
        for (lane, &found) in cost.of_tile(&tile).0.iter().enumerate() {
            prop_assert!(is_close(f64::from(found.max(0.0)), cost.of(&moves[lane % 3]), 1e-5));
        }
    }

    #[test]
    fn cost_grows_by_its_degree(cost in any_cost(), u in any_move(), factor in 0.0..3.0_f64) {
        let longer: Vec<f64> = u.iter().map(|u| factor * u).collect();
        let expected = factor.powi(cost.degree() as i32) * cost.of(&u);
        prop_assert!(expected >= 0.0 && is_close(cost.of(&longer), expected, 1e-12));
    }

    #[test]
    fn terms_make_up_the_key(cost in any_cost(), u in any_move()) {
        let mut terms = Vec::new();
        for (k, &step) in u.iter().enumerate() {
            let (Term { square, up, down }, mut alone) = (cost.term(k), [0.0; SIZE]);
            alone[k] = step;
            terms.push(square * step * step + step * if step > 0.0 { up } else { -down });
            prop_assert!(is_close(cost.of_key(terms[k]), cost.of(&alone), 1e-12));
        }
        let key = match cost.combination() {
            Combination::Sum => terms.iter().sum(),
            Combination::Largest => terms.into_iter().fold(0.0, f64::max),
            Combination::Coupled => return Ok(()),
        };
        prop_assert!(is_close(cost.key(cost.of(&u)), key, 1e-12));
    }

    #[test]
    fn no_point_beats_the_proximal_step(
        cost in any_cost(),
        u in any_move(),
        weight in 0.0..3.0,
        directions in vec(any_move(), 10),
    ) {
        let objective = |v: &[f64]| {
            let squares: f64 = v.iter().zip(&u).map(|(v, u)| (v - u) * (v - u)).sum();
            squares / 2.0 + weight * cost.of(v)
        };
        let mut step = u.clone();
        cost.proximal_step(&mut step, weight).unwrap();
        let back: Vec<f64> = step.iter().map(|v| -v).collect();
        for direction in directions.iter().chain([&step, &back]) {
            for size in [1e-4, 1e-2, 1.0] {
                let other: Vec<f64> = step.iter().zip(direction).map(|(v, d)| v + size * d).collect();
                prop_assert!(objective(&step) <= objective(&other) + 1e-12);
            }
        }
    }
}
