//! Runs one phase: minimises a group under each context that is affordable, and keeps the smallest
//! quotient.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use num_bigint::BigUint;

use super::lift::{Composition, LetterSource, ListedClasses, LockStepUnfolding, Members};
use super::network::Remaining;
use super::part::{Border, Part};
use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Meter, Result, Stop};
use crate::engine::bdd::{
    Class, ClassRule, Listing, ListingRequest, NoListing, QuotientError, QuotientRequest, list,
    quotient,
};
use crate::engine::lts::{Bisimulation, Lts, SILENT, Transition, first_letters, minimise};
use crate::engine::reduce::classes::{MOST_LISTED_STATES, Vocabulary, can_end};
use crate::engine::reduce::summary::{
    Context, Equivalence, PhaseReport, ReductionRequest, phase_name,
};
use crate::engine::reduce::unfolding::{EarlyPhases, Unfold};
use crate::model::{Guard, MachineId, signals_in};
use crate::system::Wire;

/// A phase that the user defined is abandoned beyond this many classes.
const MOST_USER_DEFINED_CLASSES: usize = 100_000;
/// A trial may have this many classes, or twice as many as its machines have nodes if that is more.
const CLASSES_ALWAYS_ALLOWED: usize = 64;
/// In an elastic model a larger quotient is still a step towards a small one.
const ELASTIC_GROWTH: usize = 8;
const EDGES_PER_CLASS: usize = 32;
/// Neighbours run beside a group for as long as they have no more state bits than this.
const MOST_NEIGHBOUR_BITS: usize = 24;
/// After the whole model has been too large a context so often, it is tried only for the user's phases.
const MOST_FAILED_WHOLES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Budget {
    /// The phase is kept even if it merges no states.
    UserDefined,
    FullTrial,
    /// For a group whose parent has a narrower interface, and so is likelier to shrink.
    BriefTrial,
}

impl Budget {
    /// For one context.
    fn work(self, context: Context) -> u64 {
        match (self, context) {
            (Budget::UserDefined, Context::Free | Context::Assumption) => u64::MAX,
            (Budget::UserDefined, _) => 20_000_000,
            (Budget::FullTrial, Context::Free) => 2_000_000,
            (Budget::FullTrial, _) => 1_000_000,
            (Budget::BriefTrial, _) => 30_000,
        }
    }
}

/// A quotient that a group could be replaced by.
pub struct Candidate {
    border: Border,
    classes: Vec<Class>,
    members: Members,
    states: BigUint,
    equivalence: Equivalence,
    context: Context,
    can_always_wait: bool,
    time: Duration,
}

impl Candidate {
    pub fn is_elastic(&self) -> bool {
        self.can_always_wait && self.equivalence == Equivalence::Stuttering
    }
}

/// What is tried.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    members: &'a [MachineId],
    context: Context,
    /// The machines that run beside the group.
    beside: &'a [MachineId],
    assumption: Option<&'a Guard>,
    kind: Bisimulation,
    most_classes: usize,
    work: u64,
}

pub struct Phases<'a> {
    pub network: Remaining,
    request: &'a ReductionRequest,
    meter: &'a Meter,
    /// Each has the compositions that were made at once.
    layers: Vec<Vec<Composition>>,
    rows: Vec<PhaseReport>,
    is_elastic: bool,
    failed_wholes: usize,
}

/// A state stays as it is under the letters that its context never sends it.
fn completed(lts: &Lts, letters: usize) -> Lts {
    let mut completed = Lts::default();
    for state in 0..lts.states() as u32 {
        let stay = Transition {
            action: SILENT,
            target: state,
            letters: first_letters(letters) & !lts.allowed(state),
        };
        let (label, rests) = (lts.labels[state as usize].clone(), lts.rests[state as usize]);
        completed.push(label, rests, [lts.leaving(state), &[stay]].concat());
    }
    completed.initial.clone_from(&lts.initial);
    completed
}

impl<'a> Phases<'a> {
    pub fn new(network: Remaining, request: &'a ReductionRequest, meter: &'a Meter) -> Self {
        Phases {
            network,
            request,
            meter,
            layers: Vec::new(),
            rows: Vec::new(),
            is_elastic: false,
            failed_wholes: 0,
        }
    }

    /// `None` if the attempt passes its bounds, or the group or its context can have a fault.
    fn attempt(&self, attempt: Attempt<'_>) -> Result<Option<Candidate>> {
        let meter = Meter::new(&self.meter.limits().allowing(attempt.work));
        match self.quotient_of(attempt, &meter) {
            Err(QuotientError::Stopped(stop @ (Stop::Time | Stop::Interrupted))) => Err(stop),
            found => self.meter.poll().map(|()| found.ok().flatten()),
        }
    }

    fn quotient_of(
        &self,
        attempt: Attempt<'_>,
        meter: &Meter,
    ) -> Result<Option<Candidate>, QuotientError> {
        let Attempt { members, context, beside, assumption, kind, most_classes, .. } = attempt;
        let (started, model) = (Instant::now(), &self.network.ports.model);
        let border = Border::of(&self.network, members, &signals_in(assumption));
        let heard = members.iter().chain(beside).flat_map(|id| &self.network.heard[id.index()]);
        let heard = BTreeSet::from_iter(heard.copied());
        let given =
            model.assumptions.iter().map(|assumed| &assumed.guard).filter(|&guard| match context {
                Context::Free | Context::Assumption => false,
                Context::Neighbours => !signals_in([guard]).is_disjoint(&heard),
                Context::Model => true,
            });
        let assumed = Vec::from_iter(given.chain(assumption));
        let part = enforcing(&meter.limits(), || {
            Part::new(&self.network, &border, [members, beside], &assumed)
        })?;
        let Some(part) = part else { return Ok(None) };
        let request = ListingRequest {
            own_bits: &part.own_bits,
            letter_bits: border.inputs.len(),
            observed: &part.observed,
            moves: part.moves,
            rest_moves: match kind {
                Bisimulation::Stuttering if !self.is_elastic => part.context_moves,
                _ => Wire::FALSE,
            },
            most_states: if self.request.lists {
                MOST_LISTED_STATES.min(attempt.work as usize / 16)
            } else {
                0
            },
            allowance: (attempt.work / 2).min(30_000_000),
        };
        let mut candidate = match list(&part.system, &request, &meter.limits()) {
            Ok(listing) => self.listed(attempt, border, part, listing, meter)?,
            Err(NoListing::Stopped(stop)) => return Err(stop.into()),
            Err(NoListing::TooLarge) if part.is_plain && context == Context::Free => {
                Some(symbolic(border, &part, most_classes, &meter.limits())?)
            }
            Err(_) => None,
        };
        candidate
            .iter_mut()
            .for_each(|found| (found.context, found.time) = (context, started.elapsed()));
        Ok(candidate)
    }

    fn listed(
        &self,
        Attempt { members, mut kind, most_classes, .. }: Attempt<'_>,
        border: Border,
        part: Part,
        Listing { lts, states, letters }: Listing,
        meter: &Meter,
    ) -> Result<Option<Candidate>, QuotientError> {
        let lts = completed(&lts, letters.len());
        let mut minimised = minimise(&lts, kind, &meter.limits())?;
        if !minimised.is_congruent {
            kind = Bisimulation::Strong;
            minimised = minimise(&lts, kind, &meter.limits())?;
        }
        let quotient = &minimised.quotient;
        if quotient.states() > most_classes || quotient.size() > EDGES_PER_CLASS * most_classes {
            return Ok(None);
        }
        let can_end = can_end(members.iter().map(|&id| &self.network.ports.model.machines[id]));
        let vocabulary =
            Vocabulary { letters: &letters, inputs: &border.inputs, kept: &border.kept, can_end };
        Ok(Some(Candidate {
            classes: vocabulary.classes(quotient, &meter.limits())?,
            states: states.len().into(),
            equivalence: if kind == Bisimulation::Strong {
                Equivalence::Strong
            } else {
                Equivalence::Stuttering
            },
            context: Context::Free,
            can_always_wait: minimised.can_always_wait,
            time: Duration::ZERO,
            members: Members::Listed(Box::new(ListedClasses {
                rests: minimised.quotient.rests,
                class_of: minimised.class_of,
                lts,
                states,
                letters,
                layout: part.layout,
            })),
            border,
        }))
    }

    fn most_classes(&self, members: &[MachineId], growth: usize) -> usize {
        let nodes = members.iter().map(|&id| self.network.ports.model.machines[id].nodes.len());
        growth * CLASSES_ALWAYS_ALLOWED.max(2 * nodes.sum::<usize>())
    }

    pub fn elastic_candidate(&self, members: &[MachineId]) -> Result<Option<Candidate>> {
        self.attempt(Attempt {
            members,
            context: Context::Free,
            beside: &[],
            assumption: None,
            kind: Bisimulation::StutteringWithWaits,
            most_classes: self.most_classes(members, ELASTIC_GROWTH),
            work: Budget::FullTrial.work(Context::Free),
        })
    }

    /// The units that emit what the group hears, the smallest first, as far as they fit.
    fn neighbours(&self, members: &[MachineId]) -> Vec<MachineId> {
        let (network, units) = (&self.network, self.network.units());
        let heard = members.iter().flat_map(|id| &network.heard[id.index()]);
        let speakers = heard
            .flat_map(|signal| &network.emitters[signal.index()])
            .filter(|id| !members.contains(id));
        let bits = |unit: &Vec<MachineId>| {
            unit.iter().map(|&id| network.ports.model.machines[id].bits()).sum::<usize>()
        };
        let speaking = speakers.map(|id| &units[&network.ports.unit_of[id.index()]]);
        let mut room = MOST_NEIGHBOUR_BITS;
        let by_size = BTreeSet::from_iter(speaking.map(|unit| (bits(unit), unit))).into_iter();
        let fitting = by_size
            .take_while(|(bits, _)| room.checked_sub(*bits).map(|left| room = left).is_some());
        fitting.flat_map(|(_, unit)| unit).copied().collect()
    }

    /// Replaces the members by their quotient, unless the phase is abandoned. `phase` is the
    /// position of the user's phase.
    pub fn run(
        &mut self,
        members: &[MachineId],
        phase: Option<usize>,
        budget: Budget,
    ) -> Result<bool> {
        let (started, model) = (Instant::now(), &self.network.ports.model);
        let assumption =
            phase.and_then(|at| model.phases[at].assumption.as_ref()).map(|assumed| &assumed.guard);
        let most_classes = match budget {
            Budget::UserDefined => MOST_USER_DEFINED_CLASSES,
            _ => self.most_classes(members, if self.is_elastic { ELASTIC_GROWTH } else { 1 }),
        };
        let (neighbours, rest) =
            (self.neighbours(members), self.network.ids().filter(|id| !members.contains(id)));
        let may_stutter = self.request.equivalence == Equivalence::Stuttering
            && !self.is_elastic
            && !self.network.has_loose_clock();
        let tries_whole = may_stutter
            && (budget == Budget::UserDefined || self.failed_wholes < MOST_FAILED_WHOLES);
        let kind = if self.is_elastic { Bisimulation::Stuttering } else { Bisimulation::Strong };
        let alone = assumption.map_or(Context::Free, |_| Context::Assumption);
        let attempts = [
            (true, alone, &[][..], kind),
            (
                !neighbours.is_empty() || !model.assumptions.is_empty(),
                Context::Neighbours,
                &neighbours,
                kind,
            ),
            (tries_whole, Context::Model, &Vec::from_iter(rest), Bisimulation::Stuttering),
        ];
        let (mut best, mut before, mut failed_wholes): (Option<Candidate>, _, _) = (None, None, 0);
        for (is_tried, context, beside, kind) in attempts {
            let is_affordable =
                context == alone || budget != Budget::BriefTrial && self.request.lists;
            // In an elastic model a context would cost more than it saves, unless the group is too large without.
            let is_needed =
                best.as_ref().is_none_or(|found| !self.is_elastic && found.classes.len() > 1);
            if !(is_tried && is_affordable && is_needed) {
                continue;
            }
            let work = budget.work(context);
            let found = self.attempt(Attempt {
                members,
                context,
                beside,
                assumption,
                kind,
                most_classes,
                work,
            })?;
            failed_wholes += usize::from(context == Context::Model && found.is_none());
            before = before.or(found.as_ref().map(|found| found.states.clone()));
            best = best.into_iter().chain(found).min_by_key(|found| found.classes.len());
        }
        self.failed_wholes += failed_wholes;
        let (Some(best), Some(states)) = (best, before) else { return Ok(false) };
        if budget != Budget::UserDefined && !self.is_elastic && states <= best.classes.len().into()
        {
            return Ok(false);
        }
        self.replace(vec![(members, phase, Candidate { states, time: started.elapsed(), ..best })]);
        Ok(true)
    }

    /// Replaces all groups of an elastic model.
    pub fn replace_elastic(&mut self, groups: Vec<(&[MachineId], Option<usize>, Candidate)>) {
        self.is_elastic = true;
        self.replace(groups);
    }

    fn replace(&mut self, groups: Vec<(&[MachineId], Option<usize>, Candidate)>) {
        let mut layer = Vec::new();
        for (members, phase, candidate) in groups {
            let (model, Border { inputs, kept }) = (&self.network.ports.model, &candidate.border);
            let machines = members.iter().map(|&id| &model.machines[id]);
            let name =
                phase.map_or_else(|| phase_name(&self.rows), |at| model.phases[at].name.clone());
            let vocabulary =
                Vocabulary { letters: &[], inputs, kept, can_end: can_end(machines.clone()) };
            let machine = vocabulary.machine(&name, &candidate.classes, kept);
            self.rows.push(PhaseReport {
                name,
                machines: machines.map(|machine| machine.name.clone()).collect(),
                before: candidate.states,
                after: candidate.classes.len(),
                time: candidate.time,
                equivalence: candidate.equivalence,
                context: candidate.context,
            });
            let quotient = self.network.replace(members, machine);
            layer.push((quotient, members, candidate.border.inputs, candidate.members));
        }
        let composition =
            |(quotient, machines, inputs, members): (MachineId, &[MachineId], Vec<_>, Members)| {
                let source = |signal| LetterSource {
                    signal,
                    predicate: self.network.predicate_of(signal),
                    emitters: self.network.emitters[signal.index()].iter().copied().collect(),
                };
                Composition {
                    quotient,
                    machines: machines.to_vec(),
                    sources: inputs.into_iter().map(source).collect(),
                    members,
                }
            };
        self.layers.push(layer.into_iter().map(composition).collect());
    }

    pub fn into_result(self) -> EarlyPhases {
        let Phases { network, layers, rows, .. } = self;
        let reduced = (!layers.is_empty()).then(|| {
            let (model, remaining) = (network.model(), network.ids().collect());
            let originals =
                network.ports.model.machines.len() - layers.iter().map(Vec::len).sum::<usize>();
            let unfolding =
                LockStepUnfolding { all: network.ports.model, originals, remaining, layers };
            (model, Box::new(unfolding) as Box<dyn Unfold>)
        });
        EarlyPhases { reduced, rows, given_up: Vec::new() }
    }
}

/// The strong quotient of a group that is too large to be listed.
fn symbolic(
    border: Border,
    part: &Part,
    most_classes: usize,
    limits: &Limits,
) -> Result<Candidate, QuotientError> {
    let request = QuotientRequest {
        observed: &part.observed[..border.kept.len()],
        rule: ClassRule::CanMoveByInput,
        keeps_faults: false,
        most_classes,
        most_edges: EDGES_PER_CLASS * most_classes,
    };
    let found = quotient(&part.system, &request, limits)?;
    Ok(Candidate {
        border,
        classes: found.classes,
        members: Members::Symbolic(found.classifier.expect("a quotient on BDDs has a classifier")),
        states: found.states,
        equivalence: Equivalence::Strong,
        context: Context::Free,
        can_always_wait: false,
        time: Duration::ZERO,
    })
}
