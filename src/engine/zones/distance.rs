//! The least and the greatest number of steps between two conditions, by bisection on the bound of a
//! formula. Each try is one search, whose cost does not depend on the bound.

use super::engine::ZoneCheck;
use crate::base::limits::{Result, Stop};
use crate::engine::answer::Measured;
use crate::engine::evidence::{AttainingRun, Shows, Steps};
use crate::engine::linear::{LARGEST_NUMBER, Linear};
use crate::model::semantics::{NetworkRun, Semantics, Trace};
use crate::model::{Atom, Distance, Fairness, Formula, Guard, MachineId, Operator, StepInputs};

fn now(guard: &Guard) -> Linear {
    Linear::Now(guard.clone())
}

/// `guard` holds now and for so many steps more, or for ever.
fn throughout(guard: &Guard, steps: Option<i64>) -> Linear {
    Linear::Release(Box::new([now(&Formula::constant(false)), now(guard)]), steps)
}

fn within(goal: Linear, steps: Option<i64>) -> Linear {
    Linear::Until(Box::new([now(&Formula::constant(true)), goal]), steps)
}

/// The least number from 0 up that passes `test`, which all greater ones pass too.
fn least(mut test: impl FnMut(i64) -> Result<bool>) -> Result<i64> {
    let (mut failed, mut passed) = (-1, 0);
    while !test(passed)? {
        (failed, passed) = (passed, 4 * passed + 3);
        if passed > LARGEST_NUMBER {
            return Err(Stop::Unsupported);
        }
    }
    while passed - failed > 1 {
        let middle = failed.midpoint(passed);
        *if test(middle)? { &mut passed } else { &mut failed } = middle;
    }
    Ok(passed)
}

impl ZoneCheck<'_> {
    pub fn measure(&self, distance: &Distance<Atom>) -> Result<Measured> {
        let [from, to] = &distance.ends;
        if !self.is_fault_free {
            return Ok(Steps::CutShortByFaults.into());
        }
        let is_beyond_zones =
            |atom: &Atom| matches!(atom, Atom::Stuck(_) | Atom::Deadlock | Atom::Initial);
        if from.atoms().chain(to.atoms()).any(is_beyond_zones) {
            return Err(Stop::Unsupported);
        }
        let away = to.clone().under(Operator::Not);
        let run_with = |after_from: Linear| {
            let formula = within(Linear::And(vec![now(from), after_from]), None);
            self.find_run(&formula, Fairness::None, Shows::Witness)
        };
        let steps = if distance.is_longest {
            let occurs = |end: &Guard| {
                self.find_run(&within(now(end), None), Fairness::None, Shows::Witness)
            };
            if occurs(from)?.is_none() || occurs(to)?.is_none() {
                return Ok(Steps::Undefined.into());
            } else if let Some(run) = run_with(throughout(&away, None))? {
                let is_wanted = self.problem.evidence.counterexamples;
                let start =
                    run.is_complete().then(|| self.start_of_wait(&run.trace, distance)).flatten();
                let start = if is_wanted { Some(start.ok_or(Stop::Inexact)?) } else { None };
                let run = start.map(|start| Ok(AttainingRun { trace: run.trace, start }));
                return Ok(Measured { steps: Steps::Infinite, run });
            }
            least(|steps| Ok(run_with(throughout(&away, Some(steps)))?.is_none()))?
        } else if run_with(within(now(to), None))?.is_none() {
            return Ok(Steps::Infinite.into());
        } else {
            least(|steps| Ok(run_with(within(now(to), Some(steps)))?.is_some()))?
        };
        let mut measured = Measured::from(Steps::Exactly(steps as u64));
        if self.problem.evidence.counterexamples {
            let exactly = match steps {
                0 => now(to),
                _ => Linear::And(vec![
                    throughout(&away, Some(steps - 1)),
                    Linear::After(steps, Box::new(now(to))),
                ]),
            };
            let trace = run_with(exactly)?.ok_or(Stop::Inexact)?.trace;
            // The run stops where the second end holds, or after the step in which it does.
            let ends = [0, 1].into_iter().filter_map(|extra| trace.steps().checked_sub(extra));
            let mut starts = ends
                .filter(|&end| self.holds_at(&trace, end, to))
                .filter_map(|end| end.checked_sub(steps as u64));
            let start = starts.rfind(|&start| {
                self.holds_at(&trace, start, from)
                    && (steps == 0 || self.holds_at(&trace, start + steps as u64 - 1, &away))
            });
            measured.run = Some(Ok(AttainingRun { start: start.ok_or(Stop::Inexact)?, trace }));
        }
        Ok(measured)
    }

    /// In a lasso that keeps away from the second end: a step of the first after which it does.
    fn start_of_wait(&self, trace: &Trace, distance: &Distance<Atom>) -> Option<u64> {
        // An end may begin to hold inside a stretch, but then it still holds in the last step.
        let numbers = trace.step_numbers();
        let steps = (0..trace.inputs.len())
            .flat_map(|entry| [numbers[entry], numbers[entry] + trace.repeats_of(entry) - 1]);
        let [from, to] = &distance.ends;
        let waiting = steps.rev().take_while(|&step| !self.holds_at(trace, step, to));
        waiting.filter(|&step| self.holds_at(trace, step, from)).last()
    }

    /// A condition on a step does not hold in the last state of a run without a loop.
    fn holds_at(&self, trace: &Trace, step: u64, condition: &Guard) -> bool {
        let (model, numbers) = (self.model, trace.step_numbers());
        let entry = numbers.partition_point(|&number| number <= step) - 1;
        let inputs = Vec::from_iter(trace.inputs.get(entry).cloned());
        let one_step = Trace {
            names: trace.names.clone(),
            states: vec![trace.state_within(entry, step - numbers[entry])],
            edges: Vec::from_iter(trace.edges.get(entry).cloned()),
            inputs,
            ..Trace::default()
        };
        let Ok(run) = NetworkRun::from_trace(model, &one_step) else { return false };
        let (state, inputs) = (&run.states[0], run.inputs.first());
        let none = StepInputs::default();
        let configuration = Semantics::new(model).configuration(state, inputs.unwrap_or(&none));
        let node = |id: MachineId| &model.machines[id].nodes[state.nodes[id.index()]];
        let atom = |atom: &Atom| match *atom {
            Atom::Takes(id, name) => (run.edges.iter().flatten()).any(|&(machine, position)| {
                machine == id && model.is_named(&node(id).edges[position], name)
            }),
            Atom::Emits(id, signal) => node(id).emits.contains(&signal),
            Atom::Terminated => {
                let mut ending = model
                    .machine_ids()
                    .filter(|&id| model.machines[id].nodes.iter().any(|node| node.is_final))
                    .peekable();
                ending.peek().is_some() && ending.all(|id| node(id).is_final)
            }
            _ => configuration.holds(&Formula::Atom(*atom)),
        };
        (inputs.is_some() || !model.tests_a_step(condition)) && condition.evaluate(&atom)
    }
}
