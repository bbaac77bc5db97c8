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
    /// A branch to the state `cut` counts as leaving the chain.
    pub fn new(chain: &Equations, cut: u32) -> LinearSystem {
        let (mut starts, mut exits, mut entries) = (vec![0], Vec::new(), (Vec::new(), Vec::new()));
        for state in 0..chain.process.state_count() {
            let staying = chain.staying(state).iter().filter(|branch| branch.target != cut);
            entries.extend(staying.map(|branch| (branch.target, branch.probability)));
            starts.push(entries.0.len());
            exits.push(chain.exit_probability(state) + chain.probability_of(state, cut));
        }
        let (targets, probabilities) = entries;
        LinearSystem { starts, targets, probabilities, exits, rounding: chain.process.rounding }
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
