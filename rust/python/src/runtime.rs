//! Runs core work without the GIL, and turns its errors into Python's.

use glim_core::Error;
use glim_core::parallel::Workers;
use numpy::ndarray::Dimension;
use numpy::{Element, PyArray1, PyReadonlyArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

pyo3::import_exception!(glim_rs.errors, GlimError);

pub type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;

pub fn raise(error: Error) -> PyErr {
    GlimError::new_err(error.to_string())
}

/// A Python function that is told how the work is going.
pub type Progress<'a> = Option<&'a Py<PyAny>>;

/// Runs `job` on the pool. This thread polls for Ctrl-C, which only the main thread can see, and
/// passes on the job's reports. `names` are the numeric columns, for messages.
pub fn run<R: Send>(
    py: Python,
    (threads, progress): (Option<usize>, Progress),
    names: &[String],
    job: impl FnOnce(&Workers) -> glim_core::Result<R> + Send,
) -> PyResult<R> {
    // The pool is looked up under the GIL, so that no fork can copy its lock while held.
    let workers = Workers::new(threads).map_err(raise)?;
    let mut signal = None;
    let result = py.detach(|| {
        let interrupted = || {
            signal = Python::attach(|py| poll(py, &workers, progress)).err();
            signal.is_some()
        };
        workers.supervise(|| job(&workers), interrupted)
    });
    match (signal, result) {
        (Some(signal), _) => Err(signal),
        (None, Err(Error::NotFinite { row, column })) if column < names.len() => {
            Err(GlimError::new_err(format!(
                "Column {} is infinite or too large in row {row} (counting from 0). \
                 Fix that value, or make it missing.",
                names[column]
            )))
        }
        (None, result) => result.map_err(raise),
    }
}

pub fn poll(py: Python, workers: &Workers, progress: Progress) -> PyResult<()> {
    if let Some((show, text)) = progress.zip(workers.take_progress()) {
        show.call1(py, (text,))?;
    }
    py.check_signals()
}

/// The values in row-major order. `as_slice` alone also accepts a column-major array.
pub fn values<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    match array.is_c_contiguous() {
        true => Ok(array.as_slice()?),
        false => Err(GlimError::new_err("the core needs contiguous, row-major arrays")),
    }
}

#[pyfunction]
pub fn thread_count(threads: Option<usize>) -> PyResult<usize> {
    Ok(Workers::new(threads).map_err(raise)?.threads())
}

/// Extracts an enum of `F32`, `F64` and `I64` arrays. A derived extraction would format an error for every
/// `f64` column, which takes longer than a pass over a wide table.
macro_rules! extract_by_dtype {
    ($name:ident) => {
        impl<'a, 'py> FromPyObject<'a, 'py> for $name<'py> {
            type Error = PyErr;

            fn extract(array: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
                Ok(if array.is_instance_of::<numpy::PyArrayDyn<f32>>() {
                    Self::F32(array.extract()?)
                } else if array.is_instance_of::<numpy::PyArrayDyn<i64>>() {
                    Self::I64(array.extract()?)
                } else {
                    Self::F64(array.extract()?)
                })
            }
        }
    };
}
pub(crate) use extract_by_dtype;
