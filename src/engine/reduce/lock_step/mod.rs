//! The phases of a model in lock step. Each replaces its group by one machine, so a model remains.
//!
//! A hidden step takes time, which other machines could count. So a phase merges hidden steps only
//! in two cases.
//!
//! 1. The rest of the model cannot move at all while the group takes the step. That is found out on
//!    the reachable states of the whole model, where those are cheap.
//! 2. The model is *elastic*: it falls into groups each of which can, from any state and under any
//!    signals, get by hidden steps to a state in which it can wait. A group that needs more steps
//!    than another is then waited for. All those groups are replaced at once, by machines that can
//!    always stay, and among such machines no later phase needs a further check.

mod grouping;
mod lift;
mod network;
mod part;
mod phase;

use grouping::{PlannedGroup, plan_by_structure, plan_of_phases};
use network::Remaining;
use phase::{Budget, Candidate, Phases};

use super::ports::Ports;
use super::summary::{Equivalence, ReductionRequest};
use super::unfolding::{EarlyPhases, GROWS, GivenUp};
use crate::base::limits::{Meter, Result};
use crate::model::MachineId;

/// A group with more signals in its interface is not tried.
const WIDEST_INTERFACE: usize = 24;
/// After this many failed trials in a row, only a group with a narrower interface is tried.
const MOST_FAILURES: usize = 2;

pub fn reduce(ports: Ports, request: &ReductionRequest, meter: &Meter) -> Result<EarlyPhases> {
    let (mut given_up, written) = (Vec::new(), ports.model.phases.clone());
    let mut phases = Phases::new(Remaining::new(ports, &request.kept), request, meter);
    let plan = match written.is_empty() {
        true => plan_by_structure(&phases.network, 2 * WIDEST_INTERFACE),
        false => plan_of_phases(&phases.network, &mut given_up),
    };
    let is_done = match request.equivalence {
        Equivalence::Stuttering if request.lists && !phases.network.has_loose_clock() => {
            replace_elastic_groups(&mut phases, &plan)?
        }
        _ => vec![false; plan.len()],
    };
    // By group, the trials that have failed in a row on the way up, and the last one's interface.
    let mut failures: Vec<(usize, usize)> = Vec::new();
    for (group, is_done) in plan.iter().zip(is_done) {
        let inherited =
            group.children.iter().map(|&child| failures[child]).max().unwrap_or_default();
        let mut failed = if group.width < inherited.1 { (0, 0) } else { inherited };
        let members = phases.network.standing_for(&group.machines);
        let is_promising = group.parent.is_none_or(|parent| plan[parent].width >= group.width);
        if let Some(phase) = group.phase.filter(|_| !is_done && !members.is_empty()) {
            let is_reduced = phases.run(&members, Some(phase), Budget::UserDefined)?;
            given_up.extend((!is_reduced).then(|| GivenUp::new(&written[phase], GROWS)));
        } else if written.is_empty()
            && !is_done
            && group.width <= WIDEST_INTERFACE
            && failed.0 < MOST_FAILURES
        {
            let budget = if is_promising { Budget::FullTrial } else { Budget::BriefTrial };
            if phases.run(&members, None, budget)? {
                failed = (0, 0);
            } else if is_promising && group.machines.len() > 1 {
                failed = (failed.0 + 1, group.width);
            }
        }
        failures.push(failed);
    }
    Ok(EarlyPhases { given_up, ..phases.into_result() })
}

/// Replaces the smallest groups of the plan that are elastic, if those hold all machines. Says of
/// each group whether it lies within one of them.
fn replace_elastic_groups(phases: &mut Phases<'_>, plan: &[PlannedGroup]) -> Result<Vec<bool>> {
    let none = vec![false; plan.len()];
    let roots = || plan.iter().filter(|group| group.parent.is_none());
    let machines = phases.network.ids().count();
    if roots().map(|root| root.machines.len()).sum::<usize>() < machines {
        return Ok(none);
    }
    let (mut is_covered, mut elastic): (Vec<bool>, Vec<Option<Candidate>>) = Default::default();
    for group in plan {
        let by_children =
            !group.children.is_empty() && group.children.iter().all(|&child| is_covered[child]);
        let mut candidate = None;
        if !by_children {
            let is_worth_a_trial =
                group.machines.len() < machines && group.width <= WIDEST_INTERFACE;
            let trial =
                is_worth_a_trial.then(|| phases.elastic_candidate(&group.machines)).transpose()?;
            match trial.flatten() {
                Some(found) if found.is_elastic() => candidate = Some(found),
                Some(_) if group.parent.is_some() => {}
                _ => return Ok(none),
            }
        }
        is_covered.push(by_children || candidate.is_some());
        elastic.push(candidate);
    }
    let (mut is_done, mut chosen) = (none, Vec::new());
    for (position, (group, candidate)) in plan.iter().zip(elastic).enumerate().rev() {
        let is_inside = group.parent.is_some_and(|parent| is_done[parent]);
        is_done[position] = is_inside || candidate.is_some();
        let members: &[MachineId] = &group.machines;
        chosen.extend(candidate.filter(|_| !is_inside).map(|found| (members, group.phase, found)));
    }
    chosen.reverse();
    phases.replace_elastic(chosen);
    Ok(is_done)
}
