//! The cut-off with the fewest weighted errors.

use std::ops::Range;

use rayon::prelude::*;

use crate::parallel::Workers;
use crate::{Result, ensure};

/// On each side of 0.
const BINS: usize = 8192;

/// Rises with the score, by 1,024 for each doubling of `1 + |score|`.
#[inline]
fn bin(score: f64) -> usize {
    let size = (((1.0 + score.abs()).to_bits() - 1.0_f64.to_bits()) >> 42) as usize;
    let size = size.min(BINS - 1);
    std::hint::select_unpredictable(score < 0.0, BINS - 1 - size, BINS + size)
}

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
    // The weight of the unqualified in each bin, and of the qualified.
    let mut masses = vec![[0.0; 2]; 2 * BINS];
    for &(scores, share) in populations {
        for (row, &score) in scores.iter().enumerate() {
            let mass = share * weight(row);
            ensure!(score.is_finite() || mass == 0.0, "a score is not finite");
            masses[bin(score)][usize::from(qualified[row])] += mass;
        }
    }
    let filled: Vec<usize> = (0..2 * BINS).filter(|&k| masses[k] != [0.0; 2]).collect();
    ensure!(!filled.is_empty(), "every weight is zero");
    let total: f64 = masses.iter().flatten().sum();
    let (span, mut errors) = contenders(&filled.iter().map(|&k| masses[k]).collect::<Vec<_>>());
    let bins = filled[span.start]..=filled[span.end - 1];

    // Each score in those bins, with what rejecting it adds to the errors.
    let mut points: Vec<(f64, f64)> = Vec::new();
    for &(scores, share) in populations {
        for (row, &score) in scores.iter().enumerate().filter(|(_, s)| bins.contains(&bin(**s))) {
            let mass = share * weight(row);
            points
                .extend((mass > 0.0).then_some((score, if qualified[row] { mass } else { -mass })));
        }
    }
    workers.install(|| points.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0)));
    workers.check()?;

    let accepting_all = if span.start == 0 { errors } else { f64::INFINITY };
    let mut best = ((points[0].0 - 1.0).min(0.0), accepting_all);
    for (index, &(score, change)) in points.iter().enumerate() {
        errors += change;
        let next = points.get(index + 1).map(|point| point.0);
        // Scores that differ only by rounding, or by a search's tolerance, cannot be told apart.
        if next.map_or(span.end < filled.len(), |next| next - score <= 1e-9 * (1.0 + score.abs())) {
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

/// The bins that can hold the best cut-off, with a neighbor on each side, and the errors of a cut-off
/// below them.
fn contenders(masses: &[[f64; 2]]) -> (Range<usize>, f64) {
    let mut below = vec![masses.iter().map(|mass| mass[0]).sum::<f64>()];
    for [unqualified, qualified] in masses {
        below.push(below[below.len() - 1] + qualified - unqualified);
    }
    // Scores may tie across a bin's edge, so a cut-off is sure only somewhere in two bins.
    let sure = |k: usize| below[k] + masses[k][1] + masses.get(k + 1).map_or(0.0, |next| next[1]);
    let enough = (0..masses.len()).map(sure).fold(f64::INFINITY, f64::min) * (1.0 + 1e-9);
    let noise = 1e-9 * (below[0] + below[masses.len()]);
    let may_win = |k: &usize| below[*k] - masses[*k][0] <= enough + noise;
    let first = (0..masses.len()).find(may_win).unwrap_or(0).saturating_sub(1);
    let last = (0..masses.len()).rfind(may_win).map_or(masses.len(), |k| k + 3);
    (first..last.min(masses.len()), below[first])
}
