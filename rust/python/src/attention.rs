//! The forward pass over a matrix of tokens, and stored contexts.

use std::sync::Arc;

use glim_core::attention::{
    self, Activation, Head, Layer, LinearAttention, Matrix, Mlp, SoftmaxHead, Tokens,
};
use glim_core::parallel::Workers;
use glim_core::simd::Real;
use numpy::{
    Element, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::runtime::{GlimError, raise, run, values};

#[derive(FromPyObject)]
pub enum Floats<'py> {
    F32(PyReadonlyArrayDyn<'py, f32>),
    F64(PyReadonlyArrayDyn<'py, f64>),
}

type Weights<'py> = PyReadonlyArray2<'py, f64>;

#[derive(FromPyObject)]
pub enum Fields<'py> {
    /// Query, key, value and projection; the heads; whether it is softmax.
    Attention([Weights<'py>; 4], usize, bool),
    /// Hidden, output, bias, gate and activation.
    Mlp(Weights<'py>, Weights<'py>, PyReadonlyArray1<'py, f64>, Option<Weights<'py>>, String),
}

/// The different layers, and the order in which they run: a loop builds its block once.
type Stack<'py> = (Vec<Fields<'py>>, Vec<usize>);

fn layer<T: Real>(fields: &Fields) -> glim_core::Result<Layer<'static, T>> {
    Ok(match fields {
        Fields::Attention(matrices, heads, softmax) => {
            let heads = Head::split(matrices.each_ref().map(|m| m.as_array()), *heads)?.into_iter();
            match softmax {
                true => Layer::Softmax(heads.map(SoftmaxHead::new).collect()),
                false => Layer::Heads(heads.map(LinearAttention::new).collect()),
            }
        }
        Fields::Mlp(hidden, output, bias, gate, activation) => {
            Layer::TokenWise(Box::new(Mlp::new(
                hidden.as_array(),
                output.as_array(),
                bias.as_array(),
                gate.as_ref().map(|gate| gate.as_array()),
                Activation::named(activation)?,
            )?))
        }
    })
}

fn layers<T: Real>((fields, order): &Stack) -> PyResult<Vec<Arc<Layer<'static, T>>>> {
    let built = fields.iter().map(|fields| layer(fields).map(Arc::new));
    let built = built.collect::<Result<Vec<_>, _>>().map_err(raise)?;
    let found = order.iter().map(|&index| built.get(index).cloned());
    found.collect::<Option<_>>().ok_or_else(|| GlimError::new_err("there is no such layer"))
}

fn matrix<'a, T: Element>(tokens: &'a PyReadonlyArrayDyn<T>) -> PyResult<Matrix<'a, T>> {
    match tokens.shape() {
        &[_, width] => Ok(Matrix { values: values(tokens)?, width }),
        _ => Err(GlimError::new_err("tokens must be a matrix")),
    }
}

/// Lets `job` fill `out`, an array that NumPy made: running out of memory is then no abort.
fn fill<T: Real + Element>(
    out: &Bound<PyAny>,
    threads: Option<usize>,
    job: impl FnOnce(&Workers, &mut [T]) -> glim_core::Result<bool> + Send,
) -> PyResult<bool> {
    let mut array = out.cast::<PyArrayDyn<T>>()?.try_readwrite()?;
    let values = array.as_slice_mut()?;
    run(out.py(), (threads, None), &[], |workers| job(workers, values))
}

/// Returns whether the output is finite.
#[pyfunction]
pub fn forward(
    tokens: Floats,
    stack: Stack,
    context: usize,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<bool> {
    match tokens {
        Floats::F32(tokens) => forward_as(&matrix(&tokens)?, &stack, context, out, threads),
        Floats::F64(tokens) => forward_as(&matrix(&tokens)?, &stack, context, out, threads),
    }
}

fn forward_as<T: Real + Element>(
    source: &Matrix<T>,
    stack: &Stack,
    context: usize,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<bool> {
    let layers = layers(stack)?;
    let layers: Vec<&Layer<T>> = layers.iter().map(Arc::as_ref).collect();
    let tokens = Tokens { source, shared: &[], context };
    fill(out, threads, |workers, out: &mut [T]| {
        attention::forward(workers, &tokens, &layers, 0..source.width, out)
    })
}

enum Stored {
    F32(attention::Context<f32>),
    F64(attention::Context<f64>),
}

#[pyclass(frozen, module = "glim_rs._core")]
pub struct Context(Stored);

fn store<T: Real + Element>(
    tokens: &PyReadonlyArrayDyn<T>,
    stack: &Stack,
    threads: Option<usize>,
) -> PyResult<attention::Context<T>> {
    let (source, layers) = (matrix(tokens)?, layers(stack)?);
    run(tokens.py(), (threads, None), &[], |workers| {
        attention::Context::new(workers, &source, &layers)
    })
}

#[pymethods]
impl Context {
    #[new]
    fn new(tokens: Floats, stack: Stack, threads: Option<usize>) -> PyResult<Self> {
        Ok(Self(match tokens {
            Floats::F32(tokens) => Stored::F32(store(&tokens, &stack, threads)?),
            Floats::F64(tokens) => Stored::F64(store(&tokens, &stack, threads)?),
        }))
    }

    /// Returns whether the tokens stayed finite.
    fn answer(
        &self,
        queries: Floats,
        slots: Vec<usize>,
        trace: bool,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<bool> {
        let wanted = (&slots[..], trace);
        match (&self.0, &queries) {
            (Stored::F32(context), Floats::F32(queries)) => {
                let queries = matrix(queries)?;
                fill(out, threads, |workers, out| context.answer(workers, &queries, wanted, out))
            }
            (Stored::F64(context), Floats::F64(queries)) => {
                let queries = matrix(queries)?;
                fill(out, threads, |workers, out| context.answer(workers, &queries, wanted, out))
            }
            _ => Err(GlimError::new_err("the queries must have the context's dtype")),
        }
    }
}
