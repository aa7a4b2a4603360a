//! Loops the transformer's block in stages, each with a preconditioner from the context.
//!
//! No block can see whether its step was too long, so a stage that raised the loss is run again
//! with shorter steps. One that lowered it is followed by a longer one, with more momentum.
//! On a large table that wastes too many reads, and each block gets a step size of its own.

use ndarray::Array2;

use super::attention::{Blocks, SecondHalf};
use super::loss::Loss;
use super::minimize::{Minimum, Smooth, Stop};
use super::objective::Sums;
use crate::Result;
use crate::linalg::dot;

const SHORTEST_STAGE: usize = 4;
const LONGEST_STAGE: usize = 24;

/// `stop` counts blocks, and is met when a stage changes the loss by no more than its tolerance.
pub fn train_by_attention(loss: &mut Loss, start: &[f64], stop: Stop) -> Result<Minimum> {
    loss.check(start)?;
    if loss.curvature.is_kept {
        return block_by_block(loss, start, stop);
    }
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
    let (after, mean) = loss.source.attend(loss.workers, start, &blocks)?;
    let value = mean + loss.penalty(&after);
    Ok((after, value))
}

/// What the first half of a block saw at some parameters.
struct Seen {
    parameters: Vec<f64>,
    sums: Sums,
    loss: f64,
    gradient: Vec<f64>,
}

impl Seen {
    fn at(loss: &mut Loss, parameters: Vec<f64>) -> Result<Self> {
        let sums = loss.source.attention_sums(&parameters)?;
        let (value, gradient) = loss.mean(&parameters, &sums)?;
        Ok(Self { parameters, sums, loss: value, gradient })
    }
}

/// Blocks without momentum. Each step size follows from how the gradient changed over the last
/// block (Barzilai and Borwein 1988), and a block that raised the loss is run again with a shorter one.
fn block_by_block(loss: &mut Loss, start: &[f64], stop: Stop) -> Result<Minimum> {
    let (workers, count) = (loss.workers, start.len());
    let minus = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>();
    let mut here = Seen::at(loss, start.to_vec())?;
    let mut second_half = SecondHalf::new(&loss.curvature(start)?, loss.ridge)?;
    let (mut measured_at, mut step, mut used, mut converged) = (here.loss, 1.0, 1, false);
    while used < stop.iterations {
        let state = [&here.parameters[..], &vec![0.0; count]].concat();
        let mut after = second_half.run(workers, &state, &here.sums, (step, 0.0))?;
        after.truncate(count);
        let change = minus(&after, &here.parameters);
        let promised = -dot(&change, &here.gradient);
        converged = promised <= stop.tolerance;
        if converged {
            break;
        }
        let next = Seen::at(loss, after)?;
        used += 1;
        let bend = dot(&change, &minus(&next.gradient, &here.gradient));
        let factor = if bend > 0.0 { promised / bend } else { 2.0 };
        if next.loss < here.loss {
            (here, step) = (next, step * factor.clamp(0.25, 4.0));
            if !loss.keeps_curvature(measured_at, here.loss) {
                second_half = SecondHalf::new(&loss.curvature(&here.parameters)?, loss.ridge)?;
                (measured_at, step) = (here.loss, step.min(1.0));
            }
        } else {
            step *= factor.clamp(0.1, 0.5);
        }
    }
    let Seen { parameters, loss, gradient, .. } = here;
    Ok(Minimum { parameters, loss, gradient, iterations: used, converged })
}
