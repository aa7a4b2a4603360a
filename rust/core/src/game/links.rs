//! What ties a game's columns together: derived columns, rules and one-hot choices.
//!
//! A move sets the *variables*: the game's features, and then the levels of its one-hot choices.

use super::{Choice, Feature};
use crate::formula::{Binary, Node};
use crate::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    AtMost,
    Less,
    Equal,
}

/// A rule or a part of one. It compares two nodes, or joins earlier conditions.
#[derive(Clone, Debug)]
pub enum Condition {
    Compare(usize, Relation, usize),
    All(Vec<usize>),
    Any(Vec<usize>),
}

/// A category that is held as numeric columns, each of which is derived from its level. After the
/// columns' own levels come that of a row with 0 in all, and that of any other row.
#[derive(Clone, Debug)]
pub struct OneHot {
    pub choice: Choice,
    pub columns: Vec<usize>,
}

impl OneHot {
    pub fn level(&self, value: impl Fn(usize) -> f64) -> usize {
        let count = self.columns.len();
        let mut set = (0..count).filter(|&k| value(self.columns[k]) != 0.0);
        match (set.next(), set.next()) {
            (None, _) => count,
            (Some(k), None) if value(self.columns[k]) == 1.0 => k,
            _ => count + 1,
        }
    }
}

/// Some variables, and all that depends on them.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub features: Vec<usize>,
    /// The one-hot choices, as variables.
    pub levels: Vec<usize>,
    pub nodes: Vec<usize>,
    /// Places in [`Links::derived`].
    pub derived: Vec<usize>,
    pub rules: Vec<usize>,
}

impl Group {
    /// Whether anything follows from its variables, or restrains them.
    pub fn is_linked(&self) -> bool {
        !(self.derived.is_empty() && self.rules.is_empty())
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Links {
    /// In the table's own units, also where the game's are standardized.
    pub features: Vec<Feature>,
    pub one_hots: Vec<OneHot>,
    /// The first are the variables, in order.
    pub nodes: Vec<Node>,
    /// For each node, the variables that it depends on.
    pub inputs: Vec<Vec<usize>>,
    /// For each node, those that must all stay for it to stay: variables, and one-hot columns.
    pub sources: Vec<Vec<usize>>,
    /// For each variable, whether something is divided by it.
    pub divides: Vec<bool>,
    /// The derived columns that can change, each with its node.
    pub derived: Vec<(usize, usize)>,
    pub conditions: Vec<Condition>,
    pub whole: Group,
    /// No formula or rule has variables of two of these.
    pub groups: Vec<Group>,
    /// For each variable, the group of it alone.
    pub each: Vec<Group>,
    /// Whether every derived column is linear in the features.
    pub is_linear: bool,
}

impl Links {
    /// `rules` are places among the `conditions`.
    pub fn new(
        (features, one_hots): (Vec<Feature>, Vec<OneHot>),
        nodes: Vec<Node>,
        (conditions, rules): (Vec<Condition>, Vec<usize>),
    ) -> Result<Self> {
        let (count, variables) = (features.len(), features.len() + one_hots.len());
        let is_sound = |(at, node): (usize, &Node)| match *node {
            Node::Variable(k) => k == at && at < variables,
            _ => at >= variables && node.parts().all(|part| part < at),
        };
        let is_joined = |(at, condition): (usize, &Condition)| match condition {
            Condition::Compare(a, _, b) => a.max(b) < &nodes.len(),
            Condition::All(parts) | Condition::Any(parts) => parts.iter().all(|&part| part < at),
        };
        ensure!(
            nodes.len() >= variables
                && nodes.iter().enumerate().all(is_sound)
                && conditions.iter().enumerate().all(is_joined)
                && rules.iter().all(|&rule| rule < conditions.len())
                && one_hots.iter().all(|own| own.choice.prices.len() == own.columns.len() + 2),
            "the formulas do not fit the game"
        );
        let (mut inputs, mut linear, mut derived) = (Vec::<Vec<usize>>::new(), vec![], vec![]);
        let (mut sources, mut divides) = (Vec::<Vec<usize>>::new(), vec![false; variables]);
        let is_one_hot = |at: usize| {
            let has = |column| one_hots.iter().any(|own| own.columns.contains(&column));
            matches!(nodes[at], Node::Derived { column, .. } if has(column))
        };
        for (at, node) in nodes.iter().enumerate() {
            let of_part = |part| if is_one_hot(part) { vec![part] } else { sources[part].clone() };
            let own = union(&Vec::from_iter(node.parts().map(of_part)));
            sources.push(if at < variables { vec![at] } else { own });
            if let Node::Binary(Binary::Divide, _, below) = *node {
                inputs[below].iter().for_each(|&k| divides[k] = true);
            }
            let own = union(node.parts().map(|part| &inputs[part]));
            let varies = |part: usize| inputs[part].first().is_some_and(|&k| k < count);
            linear.push(node.is_linear(varies) && node.parts().all(|part| linear[part]));
            if let (Node::Derived { column, .. }, false) = (node, own.is_empty()) {
                derived.push((*column, at));
            }
            inputs.push(if at < variables { vec![at] } else { own });
        }
        let mut reads: Vec<Vec<usize>> = Vec::new();
        for condition in &conditions {
            reads.push(match condition {
                Condition::Compare(a, _, b) => union([&inputs[*a], &inputs[*b]]),
                Condition::All(parts) | Condition::Any(parts) => {
                    union(parts.iter().map(|&part| &reads[part]))
                }
            });
        }
        let group = |has: &dyn Fn(usize) -> bool| {
            let touches = |inputs: &[usize]| inputs.iter().any(|&k| has(k));
            Group {
                features: (0..count).filter(|&k| has(k)).collect(),
                levels: (count..variables).filter(|&k| has(k)).collect(),
                nodes: (0..nodes.len()).filter(|&at| touches(&inputs[at])).collect(),
                derived: (0..derived.len()).filter(|&k| touches(&inputs[derived[k].1])).collect(),
                rules: rules.iter().copied().filter(|&rule| touches(&reads[rule])).collect(),
            }
        };
        let mut labels: Vec<usize> = (0..variables).collect();
        for tied in inputs.iter().chain(rules.iter().map(|&rule| &reads[rule])) {
            let merged: Vec<usize> = tied.iter().map(|&k| labels[k]).collect();
            labels.iter_mut().filter(|own| merged.contains(own)).for_each(|own| *own = merged[0]);
        }
        let groups = (0..variables).filter(|&k| labels[k] == k);
        Ok(Self {
            whole: group(&|_| true),
            groups: groups.map(|own| group(&|k| labels[k] == own)).collect(),
            each: (0..variables).map(|own| group(&|k| k == own)).collect(),
            is_linear: derived.iter().all(|&(_, node)| linear[node]),
            features,
            one_hots,
            nodes,
            inputs,
            sources,
            divides,
            derived,
            conditions,
        })
    }

    /// Whether, but for its rules, the searches that take each column by itself would do.
    pub fn are_only_rules(&self) -> bool {
        self.derived.is_empty() && self.features.iter().all(Feature::is_plain)
    }

    pub fn are_needless(&self) -> bool {
        self.are_only_rules() && self.whole.rules.is_empty()
    }

    pub fn fit(&self, width: usize) -> bool {
        let fits = |node: &Node| match *node {
            Node::Given(column) | Node::Derived { column, .. } => column < width,
            _ => true,
        };
        self.nodes.iter().all(fits)
            && self.one_hots.iter().flat_map(|own| &own.columns).all(|&column| column < width)
    }

    /// The choice behind a variable that is a level.
    pub fn one_hot(&self, variable: usize) -> &OneHot {
        &self.one_hots[variable - self.features.len()]
    }
}

fn union<'a>(sets: impl IntoIterator<Item = &'a Vec<usize>>) -> Vec<usize> {
    let mut all: Vec<usize> = sets.into_iter().flatten().copied().collect();
    all.sort_unstable();
    all.dedup();
    all
}
