//! Games and policies, checked once.

use std::collections::HashMap;

use glim_core::cost;
use glim_core::cost::Combination;
use glim_core::formula::Node;
use glim_core::game::{self, Choice, Condition, Feature, Links, OneHot, Relation};

use glim_core::policy::{self, Given, Rule};

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::runtime::{GlimError, raise, values};

#[pyclass(frozen)]
pub struct Game(pub game::Game);

/// (column, rank, reach, lower, upper, direction, integer, relative, values, codes)
type FeatureFields = (usize, usize, f64, f64, f64, String, bool, bool, Vec<f64>, Vec<f64>);

/// (one-hot choices as (columns, prices), nodes as (operation, parts, value), conditions as
/// (relation, parts), rules)
type LinkFields = (Vec<(Vec<usize>, Vec<f64>)>, NodeFields, Vec<(String, Vec<usize>)>, Vec<usize>);
pub type NodeFields = Vec<(String, Vec<usize>, f64)>;

pub fn nodes_of(fields: &NodeFields) -> glim_core::Result<Vec<Node>> {
    fields.iter().map(|(name, parts, value)| Node::named(name, parts, *value)).collect()
}

fn links_of(
    features: &[Feature],
    (one_hots, nodes, conditions, rules): LinkFields,
) -> glim_core::Result<Links> {
    let one_hot =
        |(columns, prices)| OneHot { choice: Choice { column: 0, rank: 0, prices }, columns };
    let condition = |(name, parts): (String, Vec<usize>)| match (name.as_str(), &parts[..]) {
        ("<=", &[a, b]) => Condition::Compare(a, Relation::AtMost, b),
        ("<", &[a, b]) => Condition::Compare(a, Relation::Less, b),
        ("==", &[a, b]) => Condition::Compare(a, Relation::Equal, b),
        ("or", _) => Condition::Any(parts),
        _ => Condition::All(parts),
    };
    let variables = (features.to_vec(), one_hots.into_iter().map(one_hot).collect());
    Links::new(
        variables,
        nodes_of(&nodes)?,
        (conditions.into_iter().map(condition).collect(), rules),
    )
}

#[pymethods]
impl Game {
    #[new]
    fn new(
        features: Vec<FeatureFields>,
        choices: Vec<(usize, usize, Vec<f64>)>,
        cost: &str,
        cost_weights: Vec<f64>,
        cost_scale: f64,
        links: LinkFields,
    ) -> PyResult<Self> {
        let cost = cost::named(cost, features.len(), cost_weights).map_err(raise)?;
        let feature = |(
            column,
            rank,
            reach,
            lower,
            upper,
            direction,
            integer,
            is_relative,
            values,
            codes,
        ): FeatureFields| Feature {
            rank,
            can_rise: direction != "down",
            can_fall: direction != "up",
            step: f64::from(integer),
            is_relative,
            values,
            codes,
            ..Feature::new(column, reach, lower, upper)
        };
        let features = features.into_iter().map(feature).collect();
        let choices =
            choices.into_iter().map(|(column, rank, prices)| Choice { column, rank, prices });
        let game = game::Game::new(features, choices.collect(), cost, cost_scale).map_err(raise)?;
        let links = links_of(&game.features, links).map_err(raise)?;
        Ok(Self(game.with_links(links)))
    }

    /// Whether the columns cannot be searched each by itself.
    #[getter]
    fn has_links(&self) -> bool {
        self.0.links.is_some()
    }

    /// Twice a move costs `2 ** degree` times as much.
    #[getter]
    fn degree(&self) -> u32 {
        self.0.cost.degree()
    }

    /// Whether a change in one column can make one in another cheaper.
    #[getter]
    fn is_coupled(&self) -> bool {
        self.0.features.len() > 1 && self.0.cost.combination() == Combination::Coupled
    }

    #[getter]
    fn has_free_directions(&self) -> bool {
        self.0.cost.has_free_directions()
    }

    /// The power of a column's step, in reaches, to which its part in a cost is proportional.
    #[getter]
    fn effort_power(&self) -> u32 {
        let cost = &self.0.cost;
        let squared = (0..self.0.features.len()).any(|k| cost.term(k).square > 0.0);
        1 + u32::from(squared)
    }
}

#[pyclass(frozen)]
pub struct Policy(pub Box<dyn policy::Policy + Send>);

/// (weights, terms for missing values, weights of levels, bias)
type LinearFields = (Vec<f64>, Vec<f64>, Vec<Vec<f64>>, f64);

#[pymethods]
impl Policy {
    /// A linear score, or with `units` an MLP.
    #[new]
    fn new(linear: LinearFields, units: Vec<LinearFields>, outputs: Vec<f64>) -> PyResult<Self> {
        let line = |(weights, missing, levels, bias): LinearFields| {
            policy::Linear::new(weights, missing, levels, bias).map_err(raise)
        };
        if units.is_empty() {
            return Ok(Self(Box::new(line(linear)?)));
        }
        let units = units.into_iter().map(line).collect::<PyResult<_>>()?;
        Ok(Self(Box::new(policy::Mlp::new(line(linear)?, units, outputs).map_err(raise)?)))
    }

    /// `columns` gives the place of each of the trees' inputs among the table's columns, of which
    /// `shape` has the number of numeric ones and the codes of each categorical one.
    #[staticmethod]
    fn trees(
        trees: Vec<TreeFields>,
        columns: Vec<usize>,
        shape: (usize, Vec<usize>),
        bias: f64,
        effort: f64,
    ) -> PyResult<Self> {
        let trees: Vec<_> =
            trees.iter().map(|tree| nodes(tree, &columns)).collect::<PyResult<_>>()?;
        Ok(Self(Box::new(policy::Trees::new(trees, shape, bias, effort).map_err(raise)?)))
    }
}

/// By node: ([input, left, right], [threshold, value], [missing left, zero is missing], left codes)
type TreeFields<'py> = (
    [PyReadonlyArray1<'py, i64>; 3],
    [PyReadonlyArray1<'py, f64>; 2],
    [PyReadonlyArray1<'py, bool>; 2],
    HashMap<usize, Vec<usize>>,
);

fn nodes((links, numbers, flags, codes): &TreeFields, columns: &[usize]) -> PyResult<Vec<Given>> {
    let (input, left, right) = (values(&links[0])?, values(&links[1])?, values(&links[2])?);
    let (threshold, value) = (values(&numbers[0])?, values(&numbers[1])?);
    let (missing_left, zero) = (values(&flags[0])?, values(&flags[1])?);
    let node = |at: usize| {
        let Ok(input) = usize::try_from(input[at]) else {
            return Some(Given::Leaf(*value.get(at)?));
        };
        let rule = match codes.get(&at) {
            Some(codes) => Rule::Codes(codes.clone()),
            None => {
                Rule::AtMost { threshold: *threshold.get(at)?, zero_is_missing: *zero.get(at)? }
            }
        };
        let children = [*left.get(at)? as usize, *right.get(at)? as usize];
        let (column, missing_left) = (*columns.get(input)?, *missing_left.get(at)?);
        Some(Given::Split { column, rule, missing_left, children })
    };
    let nodes: Option<_> = (0..input.len()).map(node).collect();
    nodes.ok_or_else(|| GlimError::new_err("a tree's arrays do not fit together"))
}
