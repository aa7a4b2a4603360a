//! The convex problem that stands in for a linked one on a box. With planes that enclose the
//! formulas it gives a bound; with tangent planes, a step towards a good move.

use super::planes::Planes;
use super::program::Program;
use super::simplex::Simplex;
use super::squares::Squares;
use super::{Demand, Goal, Summand};
use crate::cost::{Combination, Term};
use crate::formula::{Binary, Interval, Node};
use crate::game::{Condition, Group, Person, Relation};
use crate::linalg::dot;

/// In reaches: how far inside a strict inequality a move must be.
const STRICTLY: f64 = 1e-8;
/// As a share of a value: how far past a threshold a move goes, so that text keeps it there.
const MARGIN: f64 = 2e-12;
/// How much more of an error is put down to a divisor, as a ratio is linear once that is known.
const DIVISOR: f64 = 16.0;
pub const UNDECIDED: usize = usize::MAX;

/// What is searched: a box of moves, and for each "or" in the rules the part that must hold.
#[derive(Clone, Default)]
pub struct Part {
    pub bounds: Vec<Interval>,
    pub chosen: Vec<usize>,
}

pub struct Scene<'a> {
    pub person: &'a Person,
    pub group: &'a Group,
    pub part: &'a mut Part,
    /// Where the tangents touch, if they are to be used.
    pub at: Option<&'a [f64]>,
}

/// `slopes . x >= least`, with the slopes in [`Relaxation::slopes`].
#[derive(Clone, Copy)]
pub struct Inequality {
    pub least: f64,
    /// The most by which a point of the box passes it.
    room: f64,
    /// The length of the slopes, per reach, of the features that are not held.
    norm: f64,
    /// What rounding may change it by.
    pub noise: f64,
}

pub struct Relaxation {
    pub planes: Planes,
    pub slopes: Vec<f64>,
    /// The solution.
    pub x: Vec<f64>,
    /// For each feature, about how many reaches the formulas' errors owe to its range.
    pub errors: Vec<f64>,
    /// For each condition and then each demand, how far past it the tangents aim.
    pub pushes: Vec<f64>,
    /// Whether they aim further wherever the last point fell short.
    pub is_pushing: bool,
    /// The length of the gain's slopes, per reach.
    pub gain_norm: f64,
    /// Whether the key is a sum of squares, or is stood in for by one.
    pub is_squares: bool,
    is_largest: bool,
    /// The features that are not held.
    free: Vec<usize>,
    point: Vec<Interval>,
    program: Program,
    solvers: (Squares, Simplex),
}

impl Relaxation {
    pub fn new(person: &Person) -> Self {
        let (cost, zeros) = (&person.game.cost, vec![0.0; person.start.len()]);
        let is_lengths = !person.reaches.is_empty() && cost.term(0) == Term::LENGTH;
        Self {
            planes: Planes::new(person),
            slopes: zeros.clone(),
            x: zeros.clone(),
            errors: zeros,
            pushes: Vec::new(),
            is_pushing: false,
            gain_norm: 0.0,
            is_squares: !is_lengths || cost.combination() == Combination::Coupled,
            is_largest: cost.combination() == Combination::Largest,
            free: Vec::new(),
            point: Vec::new(),
            program: Program::default(),
            solvers: Default::default(),
        }
    }

    pub fn enclose(&mut self, scene: &Scene) {
        self.point.clear();
        self.point.extend(scene.at.unwrap_or_default().iter().map(|&value| Interval::point(value)));
        let bounds = if scene.at.is_some() { &self.point } else { &scene.part.bounds };
        self.planes.enclose(scene.person, scene.group, bounds, scene.at.is_some());
        self.errors.fill(0.0);
    }

    /// Narrows the box, and sets `x`. Returns the least key; for the highest move, the least that
    /// the first demand's sum can fall short of 0. `None` if the box has no move with a key within
    /// `most`.
    pub fn solve(
        &mut self,
        scene: &mut Scene,
        demands: &[Demand],
        goal: Goal,
        most: f64,
    ) -> Option<f64> {
        self.enclose(scene);
        let (person, group, first) = (scene.person, scene.group, scene.part.chosen.len());
        self.free.clear();
        self.free.extend(group.features.iter().filter(|&&k| scene.part.bounds[k].width() > 0.0));
        self.program.rows.clear();
        self.program.least.clear();
        let is_lost = |&k: &usize| {
            let at = person.links.derived[k].1;
            self.planes.all[at].range.is_none() && !person.before[at].is_nan()
        };
        if group.derived.iter().any(is_lost)
            || !group.rules.iter().all(|&rule| self.keep(scene, rule))
        {
            return None;
        }
        for (id, demand) in (first..).zip(demands).skip(usize::from(goal == Goal::Highest)) {
            let relation = if demand.is_strict { Relation::Less } else { Relation::AtMost };
            self.require(scene, (&demand.sum, demand.least - demand.doubt), relation, id)
                .then_some(())?;
        }
        let gain = (goal == Goal::Highest).then(|| self.sum(scene, &demands[0].sum, 0.0)).flatten();
        let (bounds, p) = (&scene.part.bounds, &mut self.program);
        let step = |k: usize, value: f64| (value - person.start[k]) / person.reaches[k];
        for (ends, end) in [(&mut p.lower, 0), (&mut p.upper, 1)] {
            ends.clear();
            ends.extend(self.free.iter().map(|&k| step(k, [bounds[k].low, bounds[k].high][end])));
        }
        self.x.iter_mut().zip(bounds).for_each(|(x, own)| *x = own.low);
        self.free.iter().for_each(|&k| self.x[k] = person.start[k]);
        let held = group.features.iter().filter(|&&k| self.x[k] != person.start[k]);
        p.spent =
            held.map(|&k| step(k, self.x[k]).abs()).fold(0.0, |spent, u| match self.is_largest {
                true => u.max(spent),
                false => spent + if self.is_squares { u * u } else { u },
            });
        let (added, budget) = (if self.is_largest { 0.0 } else { p.spent }, most - p.spent);
        let budget = (goal == Goal::Highest).then_some(budget);
        self.gain_norm = gain.map_or(0.0, |gain| gain.norm).max(1e-200);
        p.gain.clear();
        p.gain.extend(self.free.iter().map(|&k| {
            self.slopes[k] * person.reaches[k] / self.gain_norm * f64::from(gain.is_some())
        }));
        let at_start = dot(&self.slopes, &self.x);
        let nearest = p.lower.iter().zip(&p.upper).map(|(low, high)| low.max(-high).max(0.0));
        let nearest =
            nearest.map(|u| if self.is_squares { u * u } else { u * f64::from(!self.is_largest) });
        (p.spent + nearest.sum::<f64>() <= most * (1.0 + 1e-12)).then_some(())?;
        let value = match self.is_squares {
            true => self.solvers.0.solve(p, budget, most - p.spent),
            false => self.solvers.1.solve(p, self.is_largest, budget),
        };
        (value < f64::INFINITY).then_some(())?;
        for (place, &k) in self.free.iter().enumerate() {
            self.x[k] = match p.u[place] {
                u if u <= p.lower[place] => bounds[k].low,
                u if u >= p.upper[place] => bounds[k].high,
                u => (person.start[k] + u * person.reaches[k]).clamp(bounds[k].low, bounds[k].high),
            };
        }
        match (goal, gain) {
            (Goal::Highest, Some(gain)) => Some(gain.least - at_start + value * self.gain_norm),
            (Goal::Highest, None) => Some(f64::NEG_INFINITY),
            (Goal::Cheapest, _) => Some(value.max(0.0) + added).filter(|&key| key <= most),
        }
    }

    /// Adds what a condition asks. False if it cannot hold in the box.
    fn keep(&mut self, scene: &mut Scene, id: usize) -> bool {
        match &scene.person.links.conditions[id] {
            Condition::Compare(_, relation, _) => {
                let allowance = scene.person.allowances[id];
                let is_excused = *relation == Relation::Less && allowance > 0.0;
                let relation = if is_excused { Relation::AtMost } else { *relation };
                sides(scene.person, id)
                    .all(|sum| self.require(scene, (&sum, -allowance), relation, id))
            }
            Condition::All(parts) => parts.iter().all(|&part| self.keep(scene, part)),
            Condition::Any(_) if scene.part.chosen[id] != UNDECIDED => {
                self.keep(scene, scene.part.chosen[id])
            }
            Condition::Any(parts) => {
                let (mut count, mut nearest) = (0, (f64::INFINITY, UNDECIDED));
                for &part in parts {
                    let distance = self.distance(scene, part);
                    count += usize::from(distance.is_finite());
                    nearest = if distance < nearest.0 { (distance, part) } else { nearest };
                }
                // Tangents take the nearest part, once a point has broken them all.
                if count == 1 || (count > 1 && nearest.0 > 0.0) {
                    scene.part.chosen[id] = nearest.1;
                    return self.keep(scene, nearest.1);
                }
                count > 0
            }
        }
    }

    /// In reaches, from the tangents' point to where a condition holds; infinite if it cannot.
    fn distance(&mut self, scene: &Scene, id: usize) -> f64 {
        match &scene.person.links.conditions[id] {
            Condition::Compare(_, relation, _) => {
                let allowance = scene.person.allowances[id];
                let is_strict = *relation == Relation::Less && allowance == 0.0;
                let distances =
                    sides(scene.person, id).map(|sum| match self.sum(scene, &sum, -allowance) {
                        Some(own) if !own.can_hold(is_strict) => f64::INFINITY,
                        Some(own) => scene.at.map_or(0.0, |at| {
                            let short = own.least - dot(&self.slopes, at)
                                + own.noise * if is_strict { 1.0 } else { -1.0 };
                            (short / own.norm).clamp(0.0, 1e300).max(0.0)
                        }),
                        None => 0.0,
                    });
                distances.fold(0.0, f64::max)
            }
            Condition::All(parts) => {
                parts.iter().map(|&part| self.distance(scene, part)).fold(0.0, f64::max)
            }
            Condition::Any(parts) => {
                parts.iter().map(|&part| self.distance(scene, part)).fold(f64::INFINITY, f64::min)
            }
        }
    }

    /// Adds `sum >= least` as a row or, if it has one free feature, as a bound.
    fn require(
        &mut self,
        scene: &mut Scene,
        (sum, least): (&[Summand], f64),
        relation: Relation,
        id: usize,
    ) -> bool {
        let (person, is_strict) = (scene.person, relation == Relation::Less);
        let lowest = sum.iter().map(|own| own.range(&self.planes).low).sum::<f64>();
        if scene.at.is_none()
            && lowest > least
            && !sum.iter().any(|own| self.planes.all[own.node].is_partial)
        {
            return true;
        }
        let found = match self.cleared(person, (sum, least), is_strict) {
            Some(cleared) => self.sum(scene, &cleared, 0.0),
            None => self.sum(scene, sum, least),
        };
        let Some(own) = found else {
            self.blame(scene, sum, 0.0);
            return true;
        };
        if !own.can_hold(is_strict) {
            return false;
        }
        self.blame(scene, sum, own.norm);
        let is_used = |&&k: &&usize| self.slopes[k] != 0.0 && scene.part.bounds[k].width() > 0.0;
        let is_smooth =
            self.free.iter().filter(is_used).any(|&k| !person.links.features[k].is_discrete());
        // A bound must keep the points on a threshold's very edge, as LightGBM's zero is.
        let is_demand = id >= scene.part.chosen.len();
        let may_aim_past = scene.at.is_some() || !is_demand;
        let mut margin = if is_strict && may_aim_past { STRICTLY * own.norm } else { 0.0 };
        if is_demand && is_smooth && may_aim_past {
            margin += own.noise * MARGIN / (4.0 * person.epsilon).max(MARGIN);
        }
        if let (Some(at), true) = (scene.at, relation != Relation::Equal) {
            let passed = dot(&self.slopes, at) - own.least;
            if self.is_pushing && passed < own.noise {
                self.pushes[id] = 2.0 * self.pushes[id] + own.noise - passed;
            }
            margin += self.pushes[id];
        }
        let least = own.least + margin.min(own.room);
        let mut used = self.free.iter().filter(is_used);
        match (used.next().copied(), used.next()) {
            (None, _) => {}
            (Some(k), None) => {
                let bounds = &mut scene.part.bounds;
                let others = scene.group.features.iter().filter(|&&other| other != k);
                let others: f64 = others.map(|&other| self.slopes[other] * bounds[other].low).sum();
                let (sign, edge) = (self.slopes[k].signum(), (least - others) / self.slopes[k]);
                let Interval { low, high } = bounds[k];
                let edge = person.allowed(k, edge.max(low).min(high), sign).clamp(low, high);
                *(if sign > 0.0 { &mut bounds[k].low } else { &mut bounds[k].high }) = edge;
            }
            _ => {
                let bounds = &scene.part.bounds;
                let origin = |k: usize| {
                    if self.free.binary_search(&k).is_ok() {
                        person.start[k]
                    } else {
                        bounds[k].low
                    }
                };
                let start: f64 =
                    scene.group.features.iter().map(|&k| self.slopes[k] * origin(k)).sum();
                self.program.least.push((least - start) / own.norm);
                self.program.rows.extend(
                    self.free.iter().map(|&k| self.slopes[k] * person.reaches[k] / own.norm),
                );
            }
        }
        true
    }

    /// A bound on a ratio with a positive denominator is linear once that is multiplied out.
    fn cleared(
        &self,
        person: &Person,
        (sum, least): (&[Summand], f64),
        is_strict: bool,
    ) -> Option<[Summand; 2]> {
        let links = &person.links;
        let mut varying = sum.iter().filter(|own| !links.inputs[own.node].is_empty());
        let (Some(&Summand { node, weight, .. }), None) = (varying.next(), varying.next()) else {
            return None;
        };
        let fixed =
            sum.iter().filter(|own| own.node != node).map(|own| own.range(&self.planes).low);
        let least = least - fixed.sum::<f64>();
        let ratio =
            if let Node::Derived { formula, .. } = links.nodes[node] { formula } else { node };
        let Node::Binary(Binary::Divide, above, below) = links.nodes[ratio] else { return None };
        let passes = |at: usize| {
            weight * person.before[at] > least
                || (!is_strict && weight * person.before[at] == least)
        };
        let is_same = passes(node) == passes(ratio) && !person.before[ratio].is_nan();
        (is_same && least.is_finite() && self.planes.all[below].range.low >= 0.0)
            .then(|| [Summand::of(above, weight), Summand::of(below, -least)])
    }

    /// What `sum >= least` implies, if anything is known.
    pub fn sum(&mut self, scene: &Scene, sum: &[Summand], least: f64) -> Option<Inequality> {
        let (person, bounds) = (scene.person, &scene.part.bounds);
        let (mut offset, mut highest, mut size) = (0.0, 0.0, 0.0);
        self.slopes.fill(0.0);
        for own in sum {
            let (plane, range) = (self.planes.all[own.node], own.range(&self.planes));
            highest += range.high;
            if plane.range.is_none()
                || (plane.is_partial && own.missing.is_finite() && person.before[own.node].is_nan())
            {
                offset += range.high;
                continue;
            }
            offset += plane.offset.scaled(own.weight).high;
            let slopes = self.planes.slopes(own.node);
            person.links.inputs[own.node]
                .iter()
                .for_each(|&k| self.slopes[k] += own.weight * slopes[k]);
        }
        let (mut room, mut norm) = (offset - least, 0.0);
        for &k in scene.group.features.iter().filter(|&&k| self.slopes[k] != 0.0) {
            room += bounds[k].scaled(self.slopes[k]).high;
            size += self.slopes[k].abs()
                * (bounds[k]
                    .low
                    .abs()
                    .max(bounds[k].high.abs())
                    .min(person.start[k].abs() + person.reaches[k]));
            norm +=
                (self.slopes[k] * person.reaches[k]).powi(2) * f64::from(bounds[k].width() > 0.0);
        }
        let size = size + if (least - offset).is_finite() { (least - offset).abs() } else { 0.0 };
        let noise = size * (4.0 * person.epsilon).max(MARGIN);
        let own = Inequality { least: least - offset, room, norm: norm.sqrt(), noise };
        if highest.is_nan() || (scene.at.is_none() && highest - least < -noise) {
            return (least > f64::NEG_INFINITY)
                .then_some(Inequality { room: f64::NEG_INFINITY, ..own });
        }
        (own.least + own.norm).is_finite().then_some(own)
    }

    fn blame(&mut self, scene: &Scene, sum: &[Summand], norm: f64) {
        if scene.at.is_none() {
            self.note_errors(scene, sum, norm);
        }
    }

    /// Shares each summand's error among its inputs, by their ranges.
    pub fn note_errors(&mut self, scene: &Scene, sum: &[Summand], norm: f64) {
        let (person, bounds) = (scene.person, &scene.part.bounds);
        for own in sum {
            let plane = self.planes.all[own.node];
            let error =
                if plane.is_partial { 1e3 } else { plane.offset.width() * own.weight.abs() / norm };
            let inputs = person.links.inputs[own.node]
                .iter()
                .filter(|&&k| error > 0.0 && bounds[k].width() > 0.0);
            let width = |&k: &usize| bounds[k].width() / person.reaches[k];
            let share = |k: &usize| width(k) * if person.links.divides[*k] { DIVISOR } else { 1.0 };
            let error = error.min(inputs.clone().map(width).sum());
            let total: f64 = inputs.clone().map(share).sum();
            inputs.for_each(|k| self.errors[*k] += error * share(k) / total);
        }
    }
}

impl Inequality {
    fn can_hold(&self, is_strict: bool) -> bool {
        if is_strict && self.norm == 0.0 && self.noise == 0.0 {
            self.room > 0.0
        } else {
            self.room >= -self.noise
        }
    }
}

/// The sums that a comparison keeps from being negative.
fn sides(person: &Person, id: usize) -> impl Iterator<Item = [Summand; 2]> + use<> {
    let Condition::Compare(a, relation, b) = person.links.conditions[id] else {
        unreachable!("only comparisons have sides")
    };
    let count = if person.allowances[id].is_infinite() {
        0
    } else {
        1 + usize::from(relation == Relation::Equal)
    };
    [1.0, -1.0]
        .into_iter()
        .take(count)
        .map(move |sign| [Summand::of(b, sign), Summand::of(a, -sign)])
}
