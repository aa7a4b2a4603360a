//! The proof: boxes are bounded, shrunk and split, the one with the lowest bound first.

use super::relaxation::{Part, Scene, UNDECIDED};
use super::{Goal, STAND_IN, Solver, Task};
use crate::formula::Interval;
use crate::game::{Condition, Person};

/// The most boxes that are visited.
const VISITS: f64 = 1500.0;
/// Once a move is found, the gap to the bound must halve within so many visits, divided by the
/// number of formulas and rules, or else a proof is out of reach.
const PATIENCE: f64 = 100.0;
/// While the gap is over this share of the gain, it may take this many times as long.
const WIDE_GAP: (f64, f64) = (0.02, 4.0);

impl Solver {
    /// Returns a bound on the value of every move that it has not ruled out.
    pub(super) fn branch(&mut self, task: &Task, (known, root): (f64, Part), effort: f64) -> f64 {
        self.open.clear();
        self.open.push((known, root));
        let size = task.group.derived.len() + task.group.rules.len();
        let patience = (effort * PATIENCE / size.max(1) as f64).max(3.0);
        let (mut last_gap, mut deadline) = (f64::INFINITY, f64::INFINITY);
        for visits in 0.. {
            let lowest = (0..self.open.len())
                .rev()
                .min_by(|&a, &b| self.open[a].0.total_cmp(&self.open[b].0));
            let Some(lowest) = lowest else { break };
            let bound = self.open[lowest].0;
            let gap = self.value.map_or(f64::INFINITY, |value| value - bound);
            if gap < 0.5 * last_gap {
                let times = if gap > WIDE_GAP.0 * self.scale(task) { WIDE_GAP.1 } else { 1.0 };
                (last_gap, deadline) = (gap, f64::from(visits) + times * patience);
            }
            if self.is_settled(task, bound) || f64::from(visits) >= deadline.min(VISITS * effort) {
                return if self.is_coupled() { known } else { bound };
            }
            let (bound, part) = self.open.swap_remove(lowest);
            self.visit(task, bound, part, visits);
        }
        if self.is_coupled() { known } else { f64::INFINITY }
    }

    fn visit(&mut self, task: &Task, mut bound: f64, mut part: Part, visits: u32) {
        let mut has_descended = false;
        for round in 0.. {
            let most = self.key(if task.goal == Goal::Cheapest {
                self.value.unwrap_or(self.bar)
            } else {
                task.budget
            });
            let size = self.size(task, &part);
            self.work += 1;
            let mut scene =
                Scene { person: &self.person, group: task.group, part: &mut part, at: None };
            let Some(found) = self.relaxation.solve(&mut scene, &self.demands, task.goal, most)
            else {
                return;
            };
            bound = bound.max(match task.goal {
                Goal::Highest => {
                    self.relaxation.note_errors(
                        &scene,
                        &self.demands[0].sum,
                        self.relaxation.gain_norm,
                    );
                    found
                }
                Goal::Cheapest if self.is_coupled() => found / STAND_IN,
                Goal::Cheapest => self.person.game.cost.of_key(found),
            });
            let mut x = std::mem::take(&mut self.trial);
            x.clone_from(&self.relaxation.x);
            self.offer(task, &x);
            let is_first = round == 0 && (visits == 0 || self.value.is_none());
            let shrinks = |this: &Self, part: &mut Part| {
                if task.goal == Goal::Cheapest && this.relaxation.is_squares {
                    this.shrink(task, part, &x, this.key(this.value.unwrap_or(this.bar)) - found);
                }
                this.size(task, part) < 0.8 * size
            };
            let is_open = |this: &Self, part: &Part| {
                let mut sides = task.group.features.iter().map(|&k| part.bounds[k].width());
                !this.is_settled(task, bound) && sides.all(|side| side >= 0.0)
            };
            let is_due = is_first
                || (!has_descended
                    && (visits < 4 || visits.is_multiple_of(4))
                    && !shrinks(self, &mut part));
            if is_open(self, &part) && is_due {
                let (errors, mut at) = (self.relaxation.errors.clone(), x.clone());
                self.descend(task, &part, &mut at);
                (self.relaxation.errors, has_descended) = (errors, !is_first || visits > 0);
            }
            let is_smaller = shrinks(self, &mut part);
            let is_open = is_open(self, &part);
            if is_open && !is_smaller {
                self.split(task, bound, &part, &x);
            }
            self.trial = x;
            if !(is_open && is_smaller) {
                return;
            }
        }
    }

    /// The sum of the box's sides, in reaches.
    fn size(&self, task: &Task, part: &Part) -> f64 {
        let sides =
            task.group.features.iter().map(|&k| part.bounds[k].width() / self.person.reaches[k]);
        sides.filter(|&side| side > 0.0).sum()
    }

    /// A move whose key is within `gap` of the relaxed one's is within its root of that move.
    fn shrink(&self, task: &Task, part: &mut Part, x: &[f64], gap: f64) {
        let radius = gap.max(0.0).sqrt() + 1e-9;
        for &k in &task.group.features {
            let (own, most) = (&mut part.bounds[k], radius * self.person.reaches[k]);
            if x[k] - most > own.low {
                own.low = self.person.allowed(k, x[k] - most, 1.0);
            }
            if x[k] + most < own.high {
                own.high = self.person.allowed(k, x[k] + most, -1.0);
            }
        }
    }

    /// Divides a box whose relaxed move `x` is not good enough.
    fn split(&mut self, task: &Task, bound: f64, part: &Part, x: &[f64]) {
        self.person.allows(task.group, x);
        let person = &self.person;
        if let Some((id, ways)) =
            task.group.rules.iter().find_map(|&rule| broken_or(person, part, rule))
        {
            for &way in ways {
                let mut child = part.clone();
                child.chosen[id] = way;
                self.open.push((bound, child));
            }
            return;
        }
        let off = |k: usize| {
            (person.allowed(k, x[k], 1.0) - x[k]).min(x[k] - person.allowed(k, x[k], -1.0))
        };
        let off = |k: usize| {
            if person.links.features[k].is_discrete() { off(k) / person.reaches[k] } else { 0.0 }
        };
        let need = |&k: &usize| {
            off(k).max(self.relaxation.errors[k])
                + 1e-12 * part.bounds[k].width() / person.reaches[k]
        };
        let is_wide = |&&k: &&usize| part.bounds[k].width() > 1e-13 * person.reaches[k];
        let Some(&k) =
            task.group.features.iter().filter(is_wide).max_by(|a, b| need(a).total_cmp(&need(b)))
        else {
            return;
        };
        let (whole, start) = (part.bounds[k], person.start[k]);
        let is_between =
            off(k) > self.relaxation.errors[k] && whole.low < x[k] && x[k] < whole.high;
        let ends = if !is_between && person.is_rounded && whole.contains(start) {
            // Staying keeps the stored values, and the least move replaces them.
            vec![person.next(k, start, -1.0), start, start, person.next(k, start, 1.0)]
        } else {
            let below = person.allowed(k, if is_between { x[k] } else { whole.middle() }, -1.0);
            let is_smooth =
                !person.links.features[k].is_discrete() && person.epsilon == f64::EPSILON;
            vec![below, if is_smooth { below.next_up() } else { person.next(k, below, 1.0) }]
        };
        for ends in [&[whole.low], &ends[..], &[whole.high]].concat().chunks(2) {
            if ends[0] <= ends[1] && ends != [whole.low, whole.high] {
                let mut child = part.clone();
                child.bounds[k] = Interval { low: ends[0], high: ends[1] };
                self.open.push((bound, child));
            }
        }
    }
}

/// An "or" within a condition that the last move breaks and the box leaves open, with its parts.
fn broken_or<'a>(person: &'a Person, part: &Part, id: usize) -> Option<(usize, &'a [usize])> {
    match &person.links.conditions[id] {
        Condition::Compare(..) => None,
        Condition::All(parts) => parts.iter().find_map(|&own| broken_or(person, part, own)),
        Condition::Any(_) if part.chosen[id] != UNDECIDED => {
            broken_or(person, part, part.chosen[id])
        }
        Condition::Any(parts) => (!person.holds(id)).then_some((id, parts)),
    }
}
