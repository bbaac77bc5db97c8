//! A member of the portfolio that ends the check of an unbounded Petri net, on which the other
//! engines would search until a limit is reached.
//!
//! Once it has a run that proves the net unbounded, it leaves the others some work in which to
//! refute what a short run refutes. Then it closes all that is still open as unknown.

mod covering;
mod walk;
mod weights;

pub use covering::{CoveringRun, covering_run};
use weights::is_structurally_bounded;

use super::Engine;
use super::answer::{Answer, Growth};
use super::portfolio::{Board, MemberKind, Schedule};
use super::problem::{Obligation, Problem};
use crate::base::cancellation::enforcing;
use crate::base::limits::{Result, Stop};
use crate::model::semantics::{Ending, NetworkRun, State, Trace, replay_states};
use crate::model::{Fairness, MachineId, Net, Network, StepInputs};

const MOST_WORK: u64 = 8_000_000;
/// What each other engine may still do for the open properties of a net that is unbounded.
const WORK_FOR_REFUTATIONS: u64 = 16_000_000;

#[derive(Clone, Copy)]
pub struct UnboundedNetEngine<'a> {
    model: &'a Network,
    net: &'a Net,
}

impl<'a> UnboundedNetEngine<'a> {
    pub const SCHEDULE: Schedule =
        Schedule { start: 50_000, handicap: 8, kind: MemberKind::Fallback };

    /// `None` if `model` is no net, or is one that is plainly bounded.
    pub fn of(model: &'a Network) -> Option<UnboundedNetEngine<'a>> {
        let net = model.net.as_deref()?;
        let is_bounded = is_structurally_bounded(&net.rules, model.extension.initial.len());
        (!is_bounded).then_some(UnboundedNetEngine { model, net })
    }

    /// The run as the reference semantics confirms it.
    fn replayed(&self, transitions: &[usize]) -> std::result::Result<Trace, String> {
        let mut state = State::at(self.model, self.model.machines[0].initial.clone());
        let mut run = NetworkRun { states: vec![state.clone()], ..NetworkRun::default() };
        for &transition in transitions {
            self.net.rules[transition].fire(&mut state.values);
            run.states.push(state.clone());
            run.inputs.push(StepInputs::default());
            run.edges.push(vec![(MachineId::from_index(0), transition)]);
        }
        replay_states(self.model, run, Ending::Plain(Fairness::None))
    }
}

impl Engine for UnboundedNetEngine<'_> {
    fn name(&self) -> String {
        "the search for a self-covering run".to_owned()
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        let (extension, limits) = (&self.model.extension, board.limits());
        let found = covering_run(&self.net.rules, &extension.initial, MOST_WORK, &limits)?;
        let Some(CoveringRun { transitions, start, growing }) = found else { return Ok(()) };
        let trace = match enforcing(&limits.for_replay(), || self.replayed(&transitions))? {
            Ok(trace) => trace,
            Err(mismatch) => {
                board.post_broken_evidence(&mismatch);
                return Ok(());
            }
        };
        let places = growing.iter().map(|&slot| extension.variables[slot].name.clone()).collect();
        let growth = Growth { places, span: extension.variables[growing[0]].span, trace, start };
        board.post(Obligation::ReachableStates, Answer::Unbounded(Box::new(growth)));
        board.post(Obligation::WellFormed, Answer::Defects(Vec::new()));
        let give_up = |is_specified: bool| {
            let asked =
                problem.obligations.keys().filter(|asked| asked.is_specified() == is_specified);
            asked.for_each(|&asked| board.post(asked, Answer::GaveUp(Stop::Unbounded)));
        };
        give_up(false);
        let Schedule { start, handicap, .. } = Self::SCHEDULE;
        board.stand_by_until(start + handicap * board.work() + WORK_FOR_REFUTATIONS)?;
        give_up(true);
        Ok(())
    }
}
