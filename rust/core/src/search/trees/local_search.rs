//! Local search: one axis at a time, to the option with the most gain less a price on its cost.
//!
//! Every option of the axis is weighed on the way, so each is also a candidate for the incumbent.

use super::incumbent::Incumbent;
use super::knapsack::Knapsack;
use super::leaves::Leaves;
use crate::random::Random;

/// Leaves drawn for each jump, of which the most promising is taken.
const DRAWS: usize = 12;
/// The share of the budget that each round of the first climb spends.
const SHARES: [f64; 4] = [0.4, 1.0, 1.0, 1.0];

#[derive(Default)]
pub struct LocalSearch {
    /// The point with the most gain that has been seen, and that gain.
    highest_point: Vec<usize>,
    highest_gain: f64,
    knapsack: Knapsack,
    /// The axes that a jump has moved, which may not go straight back.
    held: Vec<bool>,
}

impl LocalSearch {
    /// From home, in rounds that share out the budget as if the axes did not interact.
    pub fn ascend(&mut self, leaves: &mut Leaves, incumbent: &mut Incumbent) {
        if leaves.ceiling() < incumbent.wanted {
            return;
        }
        leaves.go_home();
        self.highest_point.clone_from(&leaves.point);
        self.highest_gain = 0.0;
        self.held.clear();
        self.held.resize(leaves.axes.len(), false);
        self.knapsack.open(leaves);
        self.sweep(leaves, incumbent, f64::MAX, 0);
        for (round, share) in SHARES.into_iter().enumerate() {
            let before = leaves.gain;
            let price =
                self.knapsack.clear(leaves, &self.held, share * incumbent.limit.min(leaves.cap));
            if round + 1 == SHARES.len() || (round > 0 && leaves.gain == before) {
                break;
            }
            self.sweep(leaves, incumbent, price, 0);
        }
        self.finish(leaves, incumbent, 0);
    }

    /// Call this when the leaves are gathered anew.
    pub fn forget(&mut self) {
        self.highest_point.clear();
    }

    /// Jumps from the highest_point into a better leaf and climbs again, until `work` is reached. This
    /// finds gains that need several columns to change together.
    pub fn restart(&mut self, leaves: &mut Leaves, incumbent: &mut Incumbent, work: usize) {
        if self.highest_point.is_empty() {
            self.ascend(leaves, incumbent);
        }
        // One seed for all, as a row's answer must not depend on its position.
        let mut random = Random::new(0, 0);
        while leaves.work < work && leaves.ceiling() >= incumbent.wanted && !leaves.all.is_empty() {
            (0..self.highest_point.len())
                .for_each(|index| leaves.shift(index, self.highest_point[index]));
            self.jump(leaves, &mut random);
            let (first, budget) = (random.below(self.held.len()), incumbent.limit.min(leaves.cap));
            self.sweep(leaves, incumbent, self.knapsack.price, first);
            self.knapsack.clear(leaves, &self.held, budget);
            self.held.fill(false);
            self.finish(leaves, incumbent, first);
        }
    }

    /// Moves into a leaf that promises more than it costs, whatever the budget.
    fn jump(&mut self, leaves: &mut Leaves, random: &mut Random) {
        let price = self.knapsack.price * random.unit();
        let promise = |leaf: usize| {
            let now = leaves.current[leaves.all[leaf].tree as usize] as usize;
            let unmet = leaves.needs(leaf).iter().filter_map(|&(index, span)| {
                let (axis, here) = (&leaves.axes[index as usize], leaves.point[index as usize]);
                (!axis.contains(span, here)).then(|| axis.least_cost(span) - axis.costs[here])
            });
            let gain = leaves.all[leaf].gain - leaves.all[now].gain;
            if leaf == now { f64::MIN } else { gain - price * unmet.sum::<f64>() }
        };
        let drawn = (0..=random.below(DRAWS)).map(|_| random.below(leaves.all.len()));
        let best = drawn.map(|leaf| (promise(leaf), leaf)).max_by(|a, b| a.0.total_cmp(&b.0));
        let leaf = best.map_or(0, |(_, leaf)| leaf);
        for at in 0..leaves.needs(leaf).len() {
            let (index, span) = leaves.needs(leaf)[at];
            let (index, axis) = (index as usize, &leaves.axes[index as usize]);
            self.held[index] = true;
            if !axis.contains(span, leaves.point[index]) {
                leaves.shift(index, axis.nearest(span));
            }
        }
    }

    /// Spends what is left of the budget.
    fn finish(&mut self, leaves: &mut Leaves, incumbent: &mut Incumbent, first: usize) {
        self.knapsack.top_up(leaves, incumbent.limit.min(leaves.cap));
        self.sweep(leaves, incumbent, 0.0, first);
    }

    fn sweep(&mut self, leaves: &mut Leaves, incumbent: &mut Incumbent, price: f64, first: usize) {
        let mut spent = leaves.cost();
        for index in (first..leaves.axes.len()).chain(0..first) {
            if self.held[index] || !leaves.matters(index) {
                continue;
            }
            let gains = &mut self.knapsack.gains[index];
            leaves.profile(index, gains);
            let (here, costs) = (leaves.point[index], &leaves.axes[index].costs);
            let elsewhere = (spent - costs[here]).max(0.0);
            let (mut best, mut worth) = (here, gains[here] - price * costs[here] + 1e-12);
            let (mut cheapest, mut highest) = (None::<usize>, here);
            for (option, (&gain, &cost)) in gains.iter().zip(costs).enumerate() {
                // A priced sweep may overspend, as the knapsack then shares out the budget anew.
                let affordable = elsewhere + cost <= leaves.cap;
                if gain - price * cost > worth && (affordable || price > 0.0) {
                    (best, worth) = (option, gain - price * cost);
                }
                if affordable && gain > gains[highest] + 1e-12 {
                    highest = option;
                }
                if incumbent.is_beaten_by(gain, elsewhere + cost)
                    && affordable
                    && cheapest.is_none_or(|other| cost < costs[other])
                {
                    cheapest = Some(option);
                }
            }
            spent = elsewhere + costs[best];
            for option in cheapest.into_iter().chain([highest]) {
                let (gain, cost) = (gains[option], elsewhere + leaves.axes[index].costs[option]);
                leaves.point[index] = option;
                if cost <= leaves.cap {
                    if incumbent.is_beaten_by(gain, cost)
                        && incumbent.is_beaten_by(gain, leaves.cost())
                    {
                        let cost = leaves.cost();
                        incumbent.offer(leaves, gain, cost);
                    }
                    if gain > self.highest_gain + 1e-12 {
                        self.highest_point.clone_from(&leaves.point);
                        self.highest_gain = gain;
                    }
                }
            }
            leaves.point[index] = here;
            leaves.shift(index, best);
        }
    }
}
