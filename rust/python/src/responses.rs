//! From a behavior's fields to the core's response.

use glim_core::Error;
use glim_core::behavior::{self, Attitude, Behavior, Pool, Rounds, Setting};
use glim_core::graph::Graph;
use glim_core::policy::Kind;
use glim_core::table::{Output, ValuesMut};
use numpy::{
    PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadwriteArray1, PyReadwriteArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::rules::{Game, Policy};
use crate::runtime::{GlimError, Progress, Vector, extract_by_dtype, raise, values};
use crate::table::Table;

/// (row starts, targets, weights)
#[derive(FromPyObject)]
pub struct GraphArrays<'py>(
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, f64>,
);

impl GraphArrays<'_> {
    pub fn view(&self) -> PyResult<Graph<'_>> {
        Graph::new(values(&self.0)?, values(&self.1)?, values(&self.2)?).map_err(raise)
    }
}

/// (the graph, who responds)
type GraphFields<'py> = (GraphArrays<'py>, PyReadonlyArray1<'py, bool>);

/// (statuses, costs, the rows whose search did not finish, their bounds)
pub type Responses<'py> = (Vector<'py, u8>, Vector<'py>, Vector<'py, isize>, Vector<'py>);

/// (name, parameters, the other table that it looks at, its graph)
pub type BehaviorFields<'py> = (String, Vec<f64>, Option<Py<Table>>, Option<GraphFields<'py>>);

pub fn respond<'py>(
    py: Python<'py>,
    table: &Table,
    (policy, game, epsilons): (&Policy, &Game, &[f64]),
    (name, parameters, other, graph): BehaviorFields,
    mut output: OutputArrays,
    progress: Progress,
) -> PyResult<Responses<'py>> {
    let (policy, output) = (policy.0.as_ref(), output.view()?);
    let (status, cost) =
        (PyArray1::zeros(py, table.rows, false), PyArray1::zeros(py, table.rows, false));
    let (mut status_out, mut cost_out) = (status.readwrite(), cost.readwrite());
    let per_row = (status_out.as_slice_mut()?, cost_out.as_slice_mut()?);
    let graph = match &graph {
        Some((graph, responds)) => Some((graph.view()?, values(responds)?)),
        None => None,
    };
    let open = other.as_ref().map_or(table, Py::get).view(py, |other| {
        table.with_progress(py, progress, |workers, table| {
            let setting = Setting { workers, table, game: &game.0, epsilons };
            let (pool, rounds);
            let behavior = match (name.as_str(), &parameters[..], graph, policy.kind()) {
                ("rational", [], ..) => Behavior::Rational,
                ("gradient-step", &[eta, gated], ..) => {
                    Behavior::GradientStep { eta, gated: gated != 0.0 }
                }
                ("proposed", [], ..) => Behavior::Proposed(other),
                (
                    "prospect",
                    &[
                        reference,
                        temperature,
                        curvature,
                        loss_aversion,
                        gain_weighting,
                        loss_weighting,
                    ],
                    ..,
                ) => Behavior::Prospect(Attitude {
                    reference,
                    temperature,
                    curvature,
                    loss_aversion,
                    gain_weighting,
                    loss_weighting,
                }),
                ("in-the-dark", &[samples, seed], ..) => {
                    pool = Pool::new(workers, other, policy)?;
                    Behavior::InTheDark {
                        pool: &pool,
                        samples: samples as usize,
                        seed: seed as u64,
                    }
                }
                ("network", [], Some((graph, responds)), Kind::Linear(linear)) => {
                    rounds = Rounds::play(setting, linear, graph, responds)?;
                    Behavior::Network(&rounds)
                }
                _ => return Err(Error::Invalid(format!("no behavior {name:?} for this policy"))),
            };
            behavior::respond(setting, policy, behavior, output, per_row)
        })
    })?;
    let (rows, bounds) = open.into_iter().map(|(row, bound)| (row as isize, bound)).unzip();
    Ok((status, cost, PyArray1::from_vec(py, rows), PyArray1::from_vec(py, bounds)))
}

enum ArrayMut<'py> {
    F32(PyReadwriteArrayDyn<'py, f32>),
    F64(PyReadwriteArrayDyn<'py, f64>),
    I64(PyReadwriteArrayDyn<'py, i64>),
}

extract_by_dtype!(ArrayMut);

impl ArrayMut<'_> {
    fn values(&mut self) -> PyResult<ValuesMut<'_>> {
        match self {
            Self::F32(array) if array.is_c_contiguous() => {
                Ok(ValuesMut::F32(array.as_slice_mut()?))
            }
            Self::F64(array) if array.is_c_contiguous() => {
                Ok(ValuesMut::F64(array.as_slice_mut()?))
            }
            Self::I64(array) if array.is_c_contiguous() => {
                Ok(ValuesMut::I64(array.as_slice_mut()?))
            }
            _ => Err(GlimError::new_err("the core writes only to contiguous, row-major arrays")),
        }
    }
}

#[derive(FromPyObject)]
pub struct OutputArrays<'py>(
    Option<ArrayMut<'py>>,
    Vec<(usize, ArrayMut<'py>)>,
    Vec<(usize, PyReadwriteArray1<'py, u32>)>,
);

impl OutputArrays<'_> {
    pub fn view(&mut self) -> PyResult<Output<'_>> {
        let numbers = self.1.iter_mut().map(|(k, array)| Ok((*k, array.values()?)));
        let codes = self.2.iter_mut().map(|(k, array)| Ok((*k, array.as_slice_mut()?)));
        Ok(Output::new(
            self.0.as_mut().map(ArrayMut::values).transpose()?,
            numbers.collect::<PyResult<_>>()?,
            codes.collect::<PyResult<_>>()?,
        ))
    }
}
