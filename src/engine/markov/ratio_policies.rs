//! The optimal long-run ratio of an end component, by policy iteration (Howard, 1960). Its cost does
//! not grow with the length of a wait.
//!
//! A policy's own ratio bounds the optimum on one side. Its *bias* is what each state gains over a
//! reference state. For any bias, the best ratio of a choice's reward plus its change of bias to its time
//! bounds the optimum on the other side. So that rounding cannot spoil this, the rewards are finally
//! moved a little in the adversary's favour.

use super::bounds::Bounds;
use super::components::end_components;
use super::equations::Equations;
use super::estimator::{NOISE, with_estimator};
use super::linear::LinearSystem;
use super::predecessors::{Predecessors, Quantifier};
use super::process::{Branch, NONE, Optimum, Process, Query};
use super::regeneration::frequent_state;

const MOST_POLICIES: usize = 500;
const SWEEPS_PER_POLICY: usize = 30;
/// A policy may keep the process in two regions for longer than an `f64` can tell. With this leak it can
/// still be improved.
const LEAK: f64 = 1e-9;
const MOST_PROOFS: usize = 12;

pub struct BestPolicy {
    pub ratio: Bounds,
    pub choices: Vec<usize>,
    /// A bias, and the bound on one side that it proves.
    pub bias: Vec<f64>,
    pub limit: Bounds,
}

struct Evaluation {
    /// That of the policy.
    achieved: Bounds,
    /// With the slack.
    ratio: f64,
    bias: Vec<f64>,
    /// By state, a bound on the errors of its bias.
    noise: Vec<f64>,
}

struct Solver<'a> {
    part: &'a Process,
    rewards: &'a [f64],
    query: Query<'a>,
    /// 1 for a maximum, and -1 for a minimum.
    sign: f64,
    policy: Vec<usize>,
    /// By state, how far its reward is moved.
    slack: Vec<f64>,
    /// A frequent state of the last policy.
    reference: u32,
}

impl Solver<'_> {
    /// Keeps one closed class of the policy, if possible with a state that has `switched`, and steers
    /// all other states there. The reference state is then a member.
    fn keep_one_class(&mut self, switched: &[bool], predecessors: &Predecessors<'_>) {
        let mut is_taken = vec![false; self.part.choice_count()];
        self.policy.iter().for_each(|&choice| is_taken[choice] = true);
        let classes = end_components(self.part, &mut is_taken.clone());
        let improved =
            classes.iter().find(|members| members.iter().any(|&state| switched[state as usize]));
        let class = improved.unwrap_or(classes.members(0));
        let member = if class.contains(&self.reference) { self.reference } else { class[0] };
        let mut arrives = vec![false; is_taken.len()];
        arrives[self.policy[member as usize]] = true;
        let arriving = predecessors.attractor(arrives, &is_taken, Quantifier::SomeChoice);
        let arrives = (0..is_taken.len())
            .map(|choice| is_taken[choice] && arriving.has(predecessors.owner(choice)));
        let steered = predecessors.attractor(
            arrives.collect(),
            &vec![true; is_taken.len()],
            Quantifier::SomeChoice,
        );
        self.policy = steered.reasons.into_iter().map(|choice| choice as usize).collect();
        let stays_put = self
            .part
            .branches(self.policy[member as usize])
            .iter()
            .all(|branch| branch.target == member);
        let frequent = (!stays_put).then(|| frequent_state(&self.chain(NONE, &|_, _| 0.0), member));
        self.reference = frequent.flatten().unwrap_or(member);
    }

    /// The chain of the policy, with `amount` as the reward of a state's branch. It is left at `cut`.
    fn chain(&self, cut: u32, amount: &dyn Fn(usize, &Branch) -> f64) -> Equations {
        let mut chain = Equations::new(self.part.rounding);
        for (state, &choice) in self.policy.iter().enumerate() {
            chain.add_choice(self.part.branches(choice), |branch| {
                (
                    Bounds::exactly(amount(state, branch)),
                    if branch.target == cut { NONE } else { branch.target },
                )
            });
            chain.process.end_state();
        }
        chain
    }

    /// With a `leak`, each step also has that chance to go straight to the reference state.
    fn evaluate(&self, leak: f64) -> Option<Evaluation> {
        let reference = self.reference;
        let chain = self.chain(reference, &|_, branch| self.rewards[branch.label as usize]);
        let times =
            self.chain(reference, &|_, branch| self.part.durations[branch.label as usize]).rewards;
        let slack = self.chain(reference, &|state, _| self.slack[state]).rewards;
        let (wanted, at) = (&[reference], reference as usize);
        with_estimator(&LinearSystem::new(&chain, NONE).leaking(leak), self.query, &|estimator| {
            let totals = |amounts: &[Bounds]| estimator.estimate(amounts, wanted);
            let (rewards, durations, slack) =
                (totals(&chain.rewards)?, totals(&times)?, totals(&slack)?);
            let of_cycle = |amounts: &[Bounds], totals: &[f64]| {
                estimator
                    .prove(amounts, totals, wanted, NOISE)
                    .map_or(Bounds::ANY, |bounds| bounds[at])
            };
            let achieved = of_cycle(&chain.rewards, &rewards).over(of_cycle(&times, &durations));
            let gains = Vec::from_iter(
                rewards.iter().zip(slack).map(|(reward, slack)| reward + self.sign * slack),
            );
            let ratio = Some(gains[at] / durations[at]).filter(|ratio| ratio.is_finite())?;
            let mut bias = Vec::from_iter(
                gains.iter().zip(&durations).map(|(gain, time)| gain - ratio * time),
            );
            bias[at] = 0.0;
            let noise = |state: usize| {
                let size =
                    rewards[state].abs() + (ratio * durations[state]).abs() + rewards[at].abs();
                NOISE / 2.0 * size
                    + 2.0 * self.worth(state as u32, self.policy[state], &bias)[1]
                    + 1e-200
            };
            let noise = (0..bias.len()).map(noise).collect();
            Some(Evaluation { achieved, ratio, bias, noise })
        })
    }

    /// The reward of a choice with its change of bias, a bound on the error of that, and its time.
    fn worth(&self, state: u32, choice: usize, bias: &[f64]) -> [f64; 3] {
        let (branches, [mut gain, mut magnitude, mut time]) =
            (self.part.branches(choice), [0.0; 3]);
        for &Branch { target, label, probability } in branches {
            let (reward, change) =
                (self.rewards[label as usize], bias[target as usize] - bias[state as usize]);
            gain += probability * (reward + change);
            magnitude += probability * (reward + change.abs());
            time += probability * self.part.durations[label as usize];
        }
        [gain, magnitude * self.part.error_of_sum(branches.len() + 2), time]
    }

    /// By state, whether it has switched to a clearly better choice. The bias is raised in passing, as
    /// in a Gauss-Seidel sweep, so that one round can improve a long row of states.
    fn improve(&mut self, Evaluation { ratio, bias, noise, .. }: &Evaluation) -> Vec<bool> {
        let (mut bias, mut switched) = (bias.clone(), vec![false; bias.len()]);
        for sweep in 0..SWEEPS_PER_POLICY {
            if sweep == 1 && !switched.contains(&true) {
                break;
            }
            for state in self.part.states().rev() {
                let at = state as usize;
                let margin =
                    if self.slack[at] > 0.0 { self.slack[at] / 4.0 } else { 16.0 * noise[at] };
                let advantage = |choice: usize| {
                    let [gain, _, time] = self.worth(state, choice, &bias);
                    self.sign * (gain - ratio * time) + self.slack[at]
                };
                let (mut chosen, mut best) = (self.policy[at], advantage(self.policy[at]));
                for choice in self.part.choices(state) {
                    if advantage(choice) > best + margin {
                        (chosen, best) = (choice, advantage(choice));
                    }
                }
                switched[at] |= std::mem::replace(&mut self.policy[at], chosen) != chosen;
                bias[at] += if best > margin { self.sign * best } else { 0.0 };
            }
        }
        switched
    }

    /// The bound that no policy can pass.
    fn limit(&self, bias: &[f64]) -> Bounds {
        let (mut best, mut widest) = (f64::NEG_INFINITY, 0);
        for state in self.part.states() {
            for choice in self.part.choices(state) {
                let [gain, error, time] = self.worth(state, choice, bias);
                widest = widest.max(self.part.branches(choice).len());
                match self.sign * gain + error {
                    most if time > 0.0 && most.is_finite() => best = best.max(most / time),
                    ..=0.0 => {}
                    _ => return Bounds::ANY,
                }
            }
        }
        let limit = Bounds::exactly((self.sign * best).max(0.0))
            .widened(self.part.error_of_sum(2 * widest + 4));
        if self.sign > 0.0 {
            Bounds { low: 0.0, ..limit }
        } else {
            Bounds { high: f64::INFINITY, ..limit }
        }
    }
}

/// Improves `policy`, which has a choice for each state of the end component `part`. If a policy cannot
/// be evaluated, or too many follow each other, the error has the bounds so far.
pub fn best_policy(
    part: &Process,
    rewards: &[f64],
    policy: Vec<usize>,
    query: Query<'_>,
) -> Result<BestPolicy, Bounds> {
    let sign = if query.optimum == Optimum::Max { 1.0 } else { -1.0 };
    let mut solver = Solver {
        part,
        rewards,
        query,
        sign,
        policy,
        slack: vec![0.0; part.state_count()],
        reference: 0,
    };
    let predecessors = Predecessors::new(part, &vec![true; rewards.len()]);
    let (mut switched, mut found, mut proofs) = (vec![false; part.state_count()], Bounds::ANY, 0);
    for _ in 0..MOST_POLICIES {
        query.limits.poll().or(Err(found))?;
        solver.keep_one_class(&switched, &predecessors);
        let exact = solver.evaluate(0.0).filter(|exact| exact.achieved.is_precise(1e-2));
        let leaking = || Some(Evaluation { achieved: Bounds::ANY, ..solver.evaluate(LEAK)? });
        let evaluation = exact.or_else(leaking).ok_or(found)?;
        let achieved = match query.optimum {
            Optimum::Max => Bounds { high: f64::INFINITY, ..evaluation.achieved },
            Optimum::Min => Bounds { low: 0.0, ..evaluation.achieved },
        };
        let limit = solver.limit(&evaluation.bias);
        let is_precise = achieved.within(limit).is_precise(query.precision);
        found = found.within(achieved).within(limit);
        switched = if is_precise { Vec::new() } else { solver.improve(&evaluation) };
        if !switched.contains(&true) {
            // Once a proof has succeeded, more slack could only weaken it.
            let is_proved =
                proofs > 0 && limit != Bounds::ANY && evaluation.achieved != Bounds::ANY;
            if is_precise || is_proved || proofs == MOST_PROOFS {
                return Ok(BestPolicy {
                    ratio: found,
                    choices: solver.policy,
                    bias: evaluation.bias,
                    limit,
                });
            }
            proofs += 1;
            solver
                .slack
                .iter_mut()
                .zip(evaluation.noise)
                .for_each(|(slack, noise)| *slack = (1.5 * *slack).max(4.0 * noise));
        }
    }
    Err(found)
}
