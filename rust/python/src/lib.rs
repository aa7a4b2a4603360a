//! Thin bindings: arrays in and out, errors, the GIL and signals. `_core.pyi` gives the types.

mod attention;
mod objective;
mod responses;
mod rules;
mod runtime;
mod table;
mod training;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        attention::{Context, forward},
        objective::Objective,
        rules::{Game, Policy},
        runtime::thread_count,
        table::Table,
        training::{Problem, best_cutoff, train_leaves, train_mlp},
    };

    #[pymodule_export]
    const STATUS_NAMES: [&str; 9] = glim_core::behavior::Status::NAMES;

    #[pymodule_init]
    fn add_costs(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        use pyo3::types::PyModuleMethods;
        module.add("COST_NAMES", glim_core::cost::COSTS.map(|(name, _)| name))
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
