//! From a relaxed move to one that is allowed, along tangent planes.

use super::relaxation::{Part, Scene};
use super::{Effort, Goal, STAND_IN, Solver, Task};
use crate::formula::Interval;
use crate::game::BUDGET_SLACK;

/// Tangent steps end when none moves by more reaches than this, or after so many.
const SETTLED: (f64, usize) = (2e-4, 8);

impl Solver {
    /// Follows tangents from `at`, fixes whole steps a few at a time, and then aims past whatever
    /// the point still falls short of.
    pub(super) fn descend(&mut self, task: &Task, part: &Part, at: &mut [f64]) {
        let [mut held, mut part_now] = std::mem::take(&mut self.spare);
        held.bounds.clone_from(&part.bounds);
        held.chosen.clone_from(&part.chosen);
        self.relaxation.pushes.clear();
        self.relaxation.pushes.resize(part.chosen.len() + self.demands.len(), 0.0);
        self.relaxation.is_pushing = false;
        let most = if task.goal == Goal::Cheapest {
            4.0 * self.key(self.bar)
        } else {
            self.key(task.budget)
        };
        let most =
            if task.goal == Goal::Highest && self.is_coupled() { most / STAND_IN } else { most };
        let mut pushes = 0;
        for round in 0..3 * SETTLED.1 {
            self.work += 1;
            part_now.bounds.clone_from(&held.bounds);
            std::mem::swap(&mut part_now.chosen, &mut held.chosen);
            let mut scene = Scene {
                person: &self.person,
                group: task.group,
                part: &mut part_now,
                at: Some(at),
            };
            let found = self.relaxation.solve(&mut scene, &self.demands, task.goal, most);
            std::mem::swap(&mut part_now.chosen, &mut held.chosen);
            if found.is_none() {
                break;
            }
            let (x, features) = (&self.relaxation.x, &task.group.features);
            let is_far = |&k: &usize| (x[k] - at[k]).abs() > SETTLED.0 * self.person.reaches[k];
            let is_moving = features.iter().any(is_far) && round < SETTLED.1;
            // Tangents can overshoot to and fro.
            let share = if is_moving && round >= SETTLED.1 / 2 { 0.5 } else { 0.0 };
            at.iter_mut().zip(x).for_each(|(at, &x)| *at = x + share * (*at - x));
            if is_moving || (task.effort != Effort::Relaxed && self.round_some(task, &mut held, at))
            {
                continue;
            }
            pushes += 1;
            if self.offer(task, at) || pushes > 4 {
                break;
            }
            self.relaxation.is_pushing = true;
        }
        if task.goal == Goal::Highest && self.value.is_none() && !self.offer(task, at) {
            self.person.retreat(at);
            self.offer(task, at);
        }
        self.spare = [held, part_now];
    }

    /// Holds the coarser half of the features that are between two allowed values. False if none is.
    fn round_some(&self, task: &Task, part: &mut Part, x: &mut [f64]) -> bool {
        let (person, mut between) = (&self.person, Vec::new());
        for &k in &task.group.features {
            let [below, above] = [-1.0, 1.0].map(|sign| person.allowed(k, x[k], sign));
            if person.links.features[k].is_discrete() && below < above {
                between.push(((above - below) / person.reaches[k], k, below, above));
            } else {
                x[k] = self.nearest(task, k, x[k]);
            }
        }
        between.sort_by(|a, b| b.0.total_cmp(&a.0));
        let is_smooth =
            |&k: &usize| !person.links.features[k].is_discrete() && x[k] != person.start[k];
        // Nothing makes up for the last one: it must not fall short, or overspend.
        let is_last = between.len() == 1 && !task.group.features.iter().any(is_smooth);
        for &(_, k, below, above) in &between[..between.len().div_ceil(2)] {
            let outward = (x[k] > person.start[k]) == (task.goal == Goal::Cheapest);
            let rises = if is_last { outward } else { above - x[k] < x[k] - below };
            x[k] =
                (if rises { above } else { below }).clamp(part.bounds[k].low, part.bounds[k].high);
            part.bounds[k] = Interval::point(x[k]);
        }
        !between.is_empty()
    }

    /// An allowed value next to `aim`. A move that spends its whole budget cannot round outwards.
    fn nearest(&self, task: &Task, k: usize, aim: f64) -> f64 {
        let [below, above] = [-1.0, 1.0].map(|sign| self.person.allowed(k, aim, sign));
        let is_inward = task.goal == Goal::Highest && !self.person.links.features[k].is_discrete();
        let falls = if is_inward { aim > self.person.start[k] } else { aim - below < above - aim };
        if falls { below } else { above }
    }

    /// Keeps the allowed move nearest `aim` if it is the best so far. True if it meets the task,
    /// or would if its cost did not count.
    pub(super) fn offer(&mut self, task: &Task, aim: &[f64]) -> bool {
        let mut x = std::mem::take(&mut self.relaxation.x);
        x.copy_from_slice(aim);
        for &k in task.group.features.iter().filter(|_| task.effort != Effort::Relaxed) {
            x[k] = self.nearest(task, k, x[k]).clamp(self.bounds[k].low, self.bounds[k].high);
        }
        let is_met = self.person.allows(task.group, &x) && (task.accepts)(&self.person, &x);
        let cost = if is_met { self.person.cost(&task.group.features, &x) } else { f64::INFINITY };
        let rounding = if task.goal == Goal::Highest { BUDGET_SLACK / 2.0 } else { 1e-12 };
        let is_affordable = cost <= task.budget * (1.0 + rounding);
        let value = if task.goal == Goal::Cheapest {
            cost
        } else {
            -self.demands[0].at(&self.person.values)
        };
        if is_affordable && self.value.map_or(value <= self.bar, |best| value < best) {
            self.value = Some(value);
            self.best.clone_from(&x);
        }
        self.relaxation.x = x;
        is_met && (is_affordable || task.goal == Goal::Cheapest)
    }
}
