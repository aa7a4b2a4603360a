//! Every node of the formulas between two parallel planes, over a box of moves. On a box that is a
//! single point, both are the tangent plane.

use crate::formula::{Enclosure, Interval, Node};
use crate::game::{Group, Person};

#[derive(Clone, Copy, Default)]
pub struct Plane {
    pub range: Interval,
    /// The node's value, less its slopes times the features.
    pub offset: Interval,
    /// Whether it is undefined somewhere in the box.
    pub is_partial: bool,
}

impl Plane {
    fn constant(value: f64) -> Self {
        Self { range: Interval::point(value), offset: Interval::point(value), is_partial: false }
    }
}

pub struct Planes {
    pub all: Vec<Plane>,
    /// For each node, one for each variable; only those of its inputs are ever read.
    slopes: Vec<f64>,
    width: usize,
}

impl Planes {
    pub fn new(person: &Person) -> Self {
        let (nodes, width) = (person.before.len(), person.start.len());
        Self { all: vec![Plane::default(); nodes], slopes: vec![0.0; nodes * width], width }
    }

    /// Sets the nodes that no move changes.
    pub fn open(&mut self, person: &Person) {
        self.all
            .iter_mut()
            .zip(&person.before)
            .for_each(|(own, &value)| *own = Plane::constant(value));
    }

    #[inline]
    pub fn slopes(&self, node: usize) -> &[f64] {
        &self.slopes[node * self.width..][..self.width]
    }

    /// With `is_tangent`, the box is a point, at which even a column that has not moved has slopes.
    pub fn enclose(
        &mut self,
        person: &Person,
        group: &Group,
        bounds: &[Interval],
        is_tangent: bool,
    ) {
        let links = &*person.links;
        for &at in &group.nodes {
            let range = |part: usize| self.all[part].range;
            let (found, parts) = match links.nodes[at] {
                _ if person.missing[at] => (Enclosure::within(Interval::NONE), [at; 2]),
                Node::Variable(k) => {
                    let is_feature = k < links.features.len();
                    let offset = if is_feature { Interval::point(0.0) } else { bounds[k] };
                    self.slopes[at * self.width + k] = f64::from(is_feature);
                    self.all[at] = Plane { range: bounds[k], offset, is_partial: false };
                    continue;
                }
                Node::Derived { formula, .. } => {
                    (self.derived(person, (at, formula), is_tangent), [formula; 2])
                }
                Node::Unary(function, a) => (Enclosure::unary(function, range(a)), [a; 2]),
                Node::Binary(function, a, b) => {
                    (Enclosure::binary(function, range(a), range(b)), [a, b])
                }
                Node::If([test, a, b]) => {
                    (Enclosure::choice(range(test), range(a), range(b)), [a, b])
                }
                Node::Number(_) | Node::Given(_) => continue,
            };
            let is_partial =
                found.is_partial || links.nodes[at].parts().any(|part| self.all[part].is_partial);
            let (earlier, own) = self.slopes.split_at_mut(at * self.width);
            let mut offset = found.error;
            links.inputs[at].iter().for_each(|&k| own[k] = 0.0);
            for (part, factor) in parts.into_iter().zip(found.slopes).filter(|(_, by)| *by != 0.0) {
                offset = offset.plus(self.all[part].offset.scaled(factor));
                links.inputs[part]
                    .iter()
                    .for_each(|&k| own[k] += factor * earlier[part * self.width + k]);
            }
            self.all[at] = Plane { range: found.range, offset, is_partial };
        }
    }

    /// A derived column has its formula's value, or else the stored one.
    fn derived(
        &self,
        person: &Person,
        (at, formula): (usize, usize),
        is_tangent: bool,
    ) -> Enclosure {
        let (Plane { range, is_partial, .. }, stored) = (self.all[formula], person.before[at]);
        let sources = person.links.sources[at].iter().filter(|&&own| !person.missing[own]);
        let ranges = sources.map(|&own| (self.all[own].range, person.before[own]));
        let may_stay = ranges.clone().all(|(range, before)| range.contains(before));
        let stays = may_stay && ranges.clone().all(|(range, _)| range.width() == 0.0);
        let at_start = person.before[formula];
        let (kept, zero) = (Interval::point(stored), Interval::point(0.0));
        let computed = Enclosure { slopes: [1.0, 0.0], error: zero, ..Enclosure::within(range) };
        if range.is_none() || (stays && !is_tangent) {
            let is_lost = !stays && !at_start.is_nan();
            return Enclosure::within(if is_lost { range } else { kept });
        }
        if at_start.is_nan() {
            let either = Enclosure { is_partial: true, ..Enclosure::within(range.hull(kept)) };
            return if is_partial || may_stay { either } else { computed };
        }
        let rounding = Interval::point(stored - at_start);
        match may_stay {
            false => computed,
            true if stays => Enclosure { range: kept, error: rounding, ..computed },
            true => Enclosure { range: range.hull(kept), error: rounding.hull(zero), ..computed },
        }
    }
}
