//! The equations of a Markov chain as a sparse linear system, with its Krylov solver.

use super::dense::{add_multiple, dot};
use super::equations::Equations;
use crate::base::limits::Limits;

/// A state's value is its reward plus the expected value of the next state. The chain is surely left.
pub struct LinearSystem {
    starts: Vec<usize>,
    targets: Vec<u32>,
    probabilities: Vec<f64>,
    pub exits: Vec<f64>,
    rounding: f64,
}

impl LinearSystem {
    /// For probabilities with a relative error of `rounding`.
    pub fn empty(rounding: f64) -> LinearSystem {
        let (targets, probabilities, exits) = Default::default();
        LinearSystem { starts: vec![0], targets, probabilities, exits, rounding }
    }

    pub fn add_row(&mut self, entries: impl Iterator<Item = (u32, f64)>, exit: f64) {
        for (target, probability) in entries {
            self.targets.push(target);
            self.probabilities.push(probability);
        }
        self.starts.push(self.targets.len());
        self.exits.push(exit);
    }

    /// A branch to the state `cut` counts as leaving the chain.
    pub fn new(chain: &Equations, cut: u32) -> LinearSystem {
        let mut system = LinearSystem::empty(chain.process.rounding);
        for state in 0..chain.process.state_count() {
            let staying = chain.staying(state).iter().filter(|branch| branch.target != cut);
            let exit = chain.exit_probability(state) + chain.probability_of(state, cut);
            system.add_row(staying.map(|branch| (branch.target, branch.probability)), exit);
        }
        system
    }

    /// The system that each step also leaves with the probability `leak`.
    pub fn leaking(mut self, leak: f64) -> LinearSystem {
        self.probabilities.iter_mut().for_each(|probability| *probability *= 1.0 - leak);
        self.exits.iter_mut().for_each(|exit| *exit += leak * (1.0 - *exit));
        self
    }

    /// The greatest distance that a breadth-first search finds from the first or the last state.
    pub fn depth(&self) -> usize {
        let from = |start: usize| {
            let (mut distances, mut queue, mut done) =
                (vec![u32::MAX; self.size()], vec![start], 0);
            distances[start] = 0;
            while let Some(&state) = queue.get(done) {
                for (target, _) in self.row(state) {
                    if distances[target] == u32::MAX {
                        distances[*queue.push_mut(target)] = distances[state] + 1;
                    }
                }
                done += 1;
            }
            distances[queue[done - 1]] as usize
        };
        from(0).max(from(self.size() - 1))
    }

    pub fn size(&self) -> usize {
        self.exits.len()
    }

    /// That of a sweep, counted in branches.
    pub fn work(&self) -> usize {
        self.size() + self.targets.len()
    }

    #[inline(always)]
    pub fn row(&self, state: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let range = self.starts[state]..self.starts[state + 1];
        let targets = self.targets[range.clone()].iter().map(|&target| target as usize);
        targets.zip(self.probabilities[range].iter().copied())
    }

    /// By how much a step would raise the value of `state`, and a bound on the error of that. It
    /// works on differences, whose errors are small where large values are close to each other.
    #[inline]
    pub fn residual(&self, state: usize, reward: f64, values: &[f64]) -> (f64, f64) {
        let (own, lost) = (values[state], self.exits[state] * values[state]);
        let (mut residual, mut magnitude) = (reward - lost, reward.abs() + lost.abs());
        for (target, probability) in self.row(state) {
            let change = probability * (values[target] - own);
            (residual, magnitude) = (residual + change, magnitude + change.abs());
        }
        let error = self.rounding + (self.row(state).len() + 6) as f64 * f64::EPSILON;
        (residual, error * magnitude + f64::MIN_POSITIVE)
    }

    /// A Gauss-Seidel sweep.
    fn sweep(&self, values: &mut [f64], reward: impl Fn(usize) -> f64) {
        for state in 0..values.len() {
            let onward = self.row(state).map(|(target, probability)| probability * values[target]);
            values[state] = onward.fold(reward(state), |sum, term| sum + term);
        }
    }

    /// Sets `image` to what a sweep without rewards takes off `vector`.
    fn apply(&self, vector: &[f64], image: &mut [f64]) {
        image.copy_from_slice(vector);
        self.sweep(image, |_| 0.0);
        image.iter_mut().zip(vector).for_each(|(image, value)| *image = value - *image);
    }

    /// BiCGSTAB (van der Vorst, 1992), preconditioned by a sweep. It ends when `share` of the residual
    /// is left, or at a breakdown. `None` if it uses up `iterations` first.
    pub fn krylov_solution(
        &self,
        rewards: &[f64],
        share: f64,
        iterations: &mut u64,
        limits: &Limits,
    ) -> Option<Vec<f64>> {
        let [mut values, mut residuals, mut image, mut second_image] =
            [(); 4].map(|()| vec![0.0; self.size()]);
        self.sweep(&mut residuals, |state| rewards[state]);
        let (shadow, mut direction) = (residuals.clone(), residuals.clone());
        let mut rho = dot(&shadow, &residuals);
        let goal = share * share * rho;
        while dot(&residuals, &residuals) > goal {
            *iterations = iterations.checked_sub(1).filter(|_| limits.poll().is_ok())?;
            self.apply(&direction, &mut image);
            let alpha = rho / dot(&shadow, &image);
            if !alpha.is_normal() {
                add_multiple(&mut values, 1.0, &residuals);
                break;
            }
            add_multiple(&mut values, alpha, &direction);
            add_multiple(&mut residuals, -alpha, &image);
            self.apply(&residuals, &mut second_image);
            let omega = dot(&second_image, &residuals) / dot(&second_image, &second_image);
            if !omega.is_normal() {
                break;
            }
            add_multiple(&mut values, omega, &residuals);
            add_multiple(&mut residuals, -omega, &second_image);
            let earlier_rho = std::mem::replace(&mut rho, dot(&shadow, &residuals));
            let beta = rho / earlier_rho * alpha / omega;
            for ((direction, residual), image) in direction.iter_mut().zip(&residuals).zip(&image) {
                *direction = residual + beta * (*direction - omega * image);
            }
        }
        Some(values)
    }
}
