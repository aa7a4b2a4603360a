//! The cut-off with the fewest weighted errors.

use rayon::prelude::*;

use crate::parallel::Workers;
use crate::{Result, ensure};

/// Each population is the scores of all rows and the share of people who end up with them.
/// Returns the cut-off, midway between two scores, and the weighted share of errors there.
/// Of equally good cut-offs it takes the one nearest 0.
pub fn best_cutoff(
    workers: &Workers,
    populations: &[(&[f64], f64)],
    qualified: &[bool],
    weights: Option<&[f64]>,
) -> Result<(f64, f64)> {
    let rows = qualified.len();
    ensure!(
        rows > 0
            && populations.iter().all(|(scores, _)| scores.len() == rows)
            && weights.is_none_or(|weights| weights.len() == rows),
        "there must be one score, label and weight a row"
    );
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    // Each score, with what rejecting it adds to the errors.
    let mut points: Vec<(f64, f64)> = Vec::with_capacity(rows * populations.len());
    let (mut errors, mut total) = (0.0, 0.0);
    for &(scores, share) in populations {
        for (row, &score) in scores.iter().enumerate() {
            let mass = share * weight(row);
            total += mass;
            errors += if qualified[row] { 0.0 } else { mass };
            points
                .extend((mass > 0.0).then_some((score, if qualified[row] { mass } else { -mass })));
        }
    }
    ensure!(!points.is_empty(), "every weight is zero");
    ensure!(points.iter().all(|point| point.0.is_finite()), "a score is not finite");
    workers.install(|| points.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0)));
    workers.check()?;

    let mut best = ((points[0].0 - 1.0).min(0.0), errors);
    for (index, &(score, change)) in points.iter().enumerate() {
        errors += change;
        let next = points.get(index + 1).map(|point| point.0);
        // Scores that differ only by rounding, or by a search's tolerance, cannot be told apart.
        if next.is_some_and(|next| next - score <= 1e-9 * (1.0 + score.abs())) {
            continue;
        }
        let cutoff = next.map_or((score + 1.0).max(0.0), |next| score.midpoint(next));
        let noise = 1e-12 * total;
        if errors < best.1 - noise || (errors <= best.1 + noise && cutoff.abs() < best.0.abs()) {
            best = (cutoff, errors);
        }
    }
    Ok((best.0, best.1.max(0.0) / total))
}
