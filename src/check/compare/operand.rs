//! Makes one model of a comparison ready: lowers it, and checks that it is well formed.

use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Result, Stop};
use crate::base::{Diagnostic, Sources};
use crate::check::ignored_fault;
use crate::check::{Engines, Notice, Options, Subject, check};
use crate::engine::bdd::{Order, Strategy};
use crate::model::code::Word;
use crate::model::program::Program;
use crate::model::semantics::{Ending, ProgramReplay, Replay, Trace, replay_of};
use crate::model::{NO_FAULT, Network, Run, Verdict};
use crate::system::interface::Interface;
use crate::system::{ReplayByEdges, System, lower_program_with_interface, lower_with_wires};

/// For an integer without a bound, such as the tokens of a place, these are tried in turn.
const TRIED_BOUNDS: [Word; 5] = [1, 3, 15, 255, 65_535];
/// The work for the search for mistakes, where the comparison does not depend on its result.
const BRIEF_CHECK: u64 = 1_000_000;

#[expect(clippy::large_enum_variant, reason = "there are two for each comparison")]
pub enum ComparedModel {
    Machines(Network),
    Program(Program),
}

pub struct Operand<'a> {
    /// What messages call it.
    pub file: &'a str,
    sources: &'a Sources,
    pub model: ComparedModel,
    pub system: System,
    pub interface: Interface,
    /// The order in which its states were found.
    pub order: Option<Order>,
    /// Whether a reachable step is a fault, once that is known.
    has_fault: Option<bool>,
}

/// Why a comparison ends before it has begun.
pub enum Refusal {
    Errors(Vec<Notice>),
    Stopped(Stop),
}

impl From<Stop> for Refusal {
    fn from(stop: Stop) -> Refusal {
        Refusal::Stopped(stop)
    }
}

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Refusal {
        Refusal::Errors(vec![error.into()])
    }
}

/// A report is about two files, so a message without a place has to name its own.
pub fn naming_its_file(diagnostic: Diagnostic, file: &str) -> Diagnostic {
    if diagnostic.place.is_some() || diagnostic.names_file {
        return diagnostic;
    }
    Diagnostic {
        message: format!("{file}: {}", diagnostic.message),
        names_file: true,
        ..diagnostic
    }
}

fn with_bounds(model: &Network, bound: Word) -> Network {
    let mut bounded = model.clone();
    for variable in &mut bounded.extension.variables {
        let (starts, [low, high]) = (&model.extension.initial[variable.slots()], variable.bounds);
        variable.bounds = [
            low.or_else(|| starts.iter().copied().chain([-bound]).min()),
            high.or_else(|| starts.iter().copied().chain([bound]).max()),
        ];
    }
    bounded
}

impl<'a> Operand<'a> {
    pub fn new(
        file: &'a str,
        sources: &'a Sources,
        mut model: ComparedModel,
        options: &Options<'_>,
        limits: &Limits,
    ) -> Result<Self, Refusal> {
        match &mut model {
            ComparedModel::Machines(network) => network.select(|_| false),
            ComparedModel::Program(program) => {
                (program.specs, program.distances) = Default::default()
            }
        }
        if let ComparedModel::Machines(network) = &model
            && network.fields().is_err()
            && network.unbounded_fields().is_ok()
        {
            for bound in TRIED_BOUNDS {
                let bounded = ComparedModel::Machines(with_bounds(network, bound));
                let Ok(mut operand) = Operand::lowered(file, sources, bounded, limits) else {
                    break;
                };
                operand.check(true, options, limits)?;
                if operand.has_fault == Some(false) {
                    return Ok(operand);
                }
            }
            limits.poll()?;
        }
        Operand::lowered(file, sources, model, limits)
    }

    fn lowered(
        file: &'a str,
        sources: &'a Sources,
        model: ComparedModel,
        limits: &Limits,
    ) -> Result<Self, Refusal> {
        let (mut system, interface) = enforcing(limits, || match &model {
            ComparedModel::Program(program) => lower_program_with_interface(program),
            ComparedModel::Machines(network) => {
                let (mut system, wires) = lower_with_wires(network);
                let is_lowered = system.lowering_error.is_none();
                let interface = is_lowered.then(|| wires.interface(network, &mut system.circuit));
                (system, interface.unwrap_or_default())
            }
        })?;
        if let Some(error) = system.lowering_diagnostic(sources) {
            return Err(error.with_help(None).into());
        }
        // Behaviours are finite, so fairness and the passing of time play no part.
        system.fairness = Default::default();
        system.behaviour.time.take_if(|time| time.has_ticks);
        let has_fault = system.behaviour.fault.is_none().then_some(false);
        Ok(Operand { file, sources, model, system, interface, order: None, has_fault })
    }

    pub fn network(&self) -> Option<&Network> {
        if let ComparedModel::Machines(network) = &self.model { Some(network) } else { None }
    }

    fn replay(&self) -> Box<dyn Replay + Sync + '_> {
        match &self.model {
            ComparedModel::Machines(network) => replay_of(network),
            ComparedModel::Program(program) => Box::new(ProgramReplay { program }),
        }
    }

    /// Looks for the mistakes that `check` reports as errors, and for faults. Only with
    /// `needs_faults` does it go on until it knows of those.
    pub fn check(
        &mut self,
        needs_faults: bool,
        options: &Options<'_>,
        limits: &Limits,
    ) -> Result<(), Refusal> {
        let is_thorough = needs_faults && self.has_fault.is_none();
        let engines = match is_thorough {
            true => Engines::usual(
                &self.system,
                self.network().filter(|network| network.net.is_none()),
                false,
            ),
            false => Engines::only(vec![Strategy::first()]),
        };
        let budget = if is_thorough { limits.clone() } else { limits.allowing(BRIEF_CHECK) };
        let options = Options { engines, traces: false, ..options.clone() };
        let outcome = check(
            Subject { system: &self.system, model: &*self.replay(), sources: self.sources },
            &options,
            &budget,
        );
        let outcome = outcome.with_time_lock_as_error();
        if outcome.has_errors() {
            let named = |error: &Notice| Notice {
                diagnostic: naming_its_file(error.diagnostic.clone(), self.file),
                ..error.clone()
            };
            return Err(Refusal::Errors(outcome.errors().map(named).collect()));
        }
        let no_fault = outcome.answers.iter().find(|answer| answer.name == NO_FAULT);
        let verdict =
            no_fault.map(|answer| answer.verdict).filter(|&verdict| verdict != Verdict::Unknown);
        self.has_fault = self.has_fault.or(verdict.map(|verdict| verdict == Verdict::Fails));
        let (order, bits) =
            (outcome.effort.order, self.system.state_bits() + self.system.input_bits());
        let is_whole = order.blocks.iter().map(Vec::len).sum::<usize>() == bits;
        self.order = Some(order).filter(|_| is_whole && outcome.stop.is_none());
        Ok(limits.poll()?)
    }

    /// Turns each fault into the step that it stands for, unless none is reachable.
    pub fn settle_faults(&mut self) {
        if self.has_fault != Some(false) {
            self.system.stay_on_faults();
        }
    }

    pub fn fault_warning(&self) -> Option<Notice> {
        let warning = naming_its_file(ignored_fault(), self.file);
        (self.has_fault == Some(true)).then(|| warning.into())
    }

    /// The trace of a run, as the reference semantics confirms it.
    pub fn replayed(
        &self,
        run: &Run,
        ending: Ending,
        limits: &Limits,
    ) -> Result<Result<Trace, String>> {
        let System { circuit, named_edges, .. } = &self.system;
        let replay = ReplayByEdges { circuit, edges: named_edges, model: &*self.replay() };
        enforcing(&limits.for_replay(), || replay.replay(run, ending))
    }
}
