//! Loops the transformer's block in stages, each with a preconditioner from the context.
//!
//! No block can see whether its step was too long, so a stage that raised the loss is run again
//! with shorter steps. One that lowered it is followed by a longer one, with more momentum.

use ndarray::Array2;

use super::attention::Blocks;
use super::loss::Loss;
use super::minimize::{Minimum, Smooth, Stop};
use crate::Result;

const SHORTEST_STAGE: usize = 4;
const LONGEST_STAGE: usize = 24;

/// `stop` counts blocks, and is met when a stage changes the loss by no more than its tolerance.
pub fn train_by_attention(loss: &mut Loss, start: &[f64], stop: Stop) -> Result<Minimum> {
    loss.check(start)?;
    let mut gram = loss.curvature(start)?;
    let (mut here, mut lowest) = stage(loss, start, (0.0, 0), &gram)?;
    let (mut used, mut step, mut length, mut converged) = (1, 0.5_f64, SHORTEST_STAGE, false);
    while !converged && used + length < stop.iterations {
        let (after, value) = stage(loss, &here, (step, length), &gram)?;
        used += length + 1;
        loss.workers.report(format!("block {used}, loss {lowest:.5}"));
        converged = (lowest - value).abs() <= stop.tolerance;
        if value < lowest {
            (here, lowest) = (after, value);
            (step, length) = ((1.5 * step).min(1.0), (length + 2).min(LONGEST_STAGE));
            if !converged {
                gram = loss.curvature(&here)?;
            }
        } else {
            (step, length) = (step / 4.0, SHORTEST_STAGE);
        }
    }
    Ok(Minimum { parameters: here, loss: lowest, gradient: vec![], iterations: used, converged })
}

/// The parameters after `length` blocks, and the loss there.
fn stage(
    loss: &mut Loss,
    start: &[f64],
    (step, length): (f64, usize),
    gram: &Array2<f64>,
) -> Result<(Vec<f64>, f64)> {
    // A last block with step 0 leaves the loss at the returned weights in a slot.
    let steps: Vec<f64> = std::iter::repeat_n(step, length).chain([0.0]).collect();
    let momentum = if length > 0 { 1.0 - 2.5 / (length + 1) as f64 } else { 0.0 };
    let blocks = Blocks { steps: &steps, momentum, ridge: loss.ridge, gram };
    let (after, mean) = loss.source.attend(start, &blocks)?;
    let value = mean + loss.penalty(&after);
    Ok((after, value))
}
