//! The part of a model that becomes firmware, and what it sees of the rest, which is its *environment*.
//!
//! Firmware is deterministic. It starts at the first initial node, takes the first enabled edge, and gives a
//! draw its least value. So each of its runs is one of the model.

mod draws;
mod first_edges;
mod usage;

use std::collections::BTreeSet;

use draws::DrawRemover;
pub use usage::Usage;

use super::code::DataVariableId;
use super::log::Observable;
use super::semantics::{MoveLimit, Semantics, State};
use super::{
    Assumption, Extension, External, Formula, Guard, Machine, MachineId, Network, Operator,
    SignalId, StepInputs, names_part_of,
};
use crate::base::{Diagnostic, Severity, Sources, Span, nearest};

/// In a test for interleaved firmware, the title of the column that says whose turn it is.
pub const TURN_TITLE: &str = "(turn)";

/// The title of the column for what the firmware alone makes of a signal or a variable that it [shares](Controller::shares).
pub fn own_title(name: &str) -> String {
    format!("({name})")
}

/// What a variable is to the firmware. All leaves of a declared variable have one role.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Absent,
    /// An array that nothing writes.
    Table,
    /// Only the environment writes it.
    Input,
    State,
    /// A part of the state that the environment writes too.
    Shared,
}

pub struct Controller {
    /// The whole model, in which the controller has no draws and one initial node for each machine.
    pub model: Network,
    pub machines: Vec<MachineId>,
    /// By variable.
    pub roles: Vec<Role>,
    /// The signals that may come from outside, and those that it emits.
    pub input_signals: BTreeSet<SignalId>,
    pub output_signals: BTreeSet<SignalId>,
    pub emitted_outside: BTreeSet<SignalId>,
    pub typed_inputs: BTreeSet<usize>,
    /// The machines of the environment whose nodes it tests.
    pub tested_machines: Vec<MachineId>,
    /// The parts of assumptions that speak only of what it sees.
    pub assumptions: Vec<Assumption>,
    /// Of its machines and those assumptions.
    pub usage: Usage,
    pub warnings: Vec<Diagnostic>,
}

fn about(
    sources: &Sources,
    severity: Severity,
    span: Span,
    message: impl Into<String>,
) -> Diagnostic {
    Diagnostic::new(severity, message, Some(sources.locate(span)))
}

/// The machines that no pattern of `environment` names.
fn machines_outside(model: &Network, environment: &[String]) -> Result<Vec<MachineId>, Diagnostic> {
    let names = || model.machines.iter().map(|machine| &machine.name);
    if let Some(unknown) =
        environment.iter().find(|pattern| !names().any(|name| names_part_of(pattern, name)))
    {
        return Err(Diagnostic::error(format!(
            "--environment: the model has no machine `{unknown}`"
        ))
        .with_help(nearest(unknown, names())));
    }
    let is_left = |&id: &MachineId| {
        !environment.iter().any(|pattern| names_part_of(pattern, &model.machines[id].name))
    };
    Some(Vec::from_iter(model.machine_ids().filter(is_left)))
        .filter(|machines| !machines.is_empty())
        .ok_or_else(|| Diagnostic::error("--environment: no machine is left for the controller"))
}

/// With all other leaves of the variables that the user declared.
fn with_all_leaves(
    extension: &Extension,
    variables: &BTreeSet<DataVariableId>,
) -> BTreeSet<DataVariableId> {
    let leaves = |id: &DataVariableId| match &extension.variables[*id].leaf_of {
        Some((whole, leaf)) => id.index() - leaf..id.index() - leaf + whole.ty.leaf_count(),
        None => id.index()..id.index() + 1,
    };
    variables.iter().flat_map(leaves).map(DataVariableId::from_index).collect()
}

/// With the other scalars of the inputs that the user declared, and of the sensors.
fn with_all_scalars(extension: &Extension, inputs: &BTreeSet<usize>) -> BTreeSet<usize> {
    let wholes = extension
        .input_variables
        .iter()
        .map(|whole| &whole.inputs)
        .chain(extension.externals.iter().map(|sensor| &sensor.inputs));
    wholes
        .filter(|&scalars| inputs.range(scalars.clone()).next().is_some())
        .cloned()
        .flatten()
        .collect()
}

/// Removes the draws and the further initial nodes of `machines`, and warns of each choice that firmware makes.
fn settle_choices(
    model: &mut Network,
    machines: &[MachineId],
    sources: &Sources,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let (mut remover, mut warnings) = (DrawRemover::new(&mut model.extension), Vec::new());
    machines.iter().for_each(|&id| remover.in_machine(&mut model.machines[id]));
    let help = || {
        Some("an `extern` function can give a random number, and `--environment` leaves a machine out".to_owned())
    };
    if let Some(span) = remover.refused {
        return Err(about(sources, Severity::Error, span, "firmware cannot make this draw")
            .with_help(help()));
    }
    let removed = BTreeSet::from_iter(remover.removed);
    warnings.extend(removed.first().map(|&span| {
        let others = if removed.len() > 1 {
            format!(", and at {} more places", removed.len() - 1)
        } else {
            String::new()
        };
        about(
            sources,
            Severity::Warning,
            span,
            format!("the firmware always takes the least value here{others}"),
        )
        .with_help(help())
    }));
    for &id in machines {
        let machine = &model.machines[id];
        if machine.initial.len() > 1 {
            let message = format!(
                "in the firmware, `{}` always starts at `{}`",
                machine.name, machine.nodes[machine.initial[0]].name
            );
            warnings.push(about(sources, Severity::Warning, machine.span, message));
        }
        warnings.extend(machine.node_ids().find_map(|node| {
            let [first, second] = first_edges::overlapping_edges(model, id, node)?.map(|edge| &machine.nodes[node].edges[edge]);
            let message = format!("this edge of `{}` may be enabled together with the one on line {}, and then the firmware always takes the one on that line", machine.name, sources.line(first.span));
            Some(about(sources, Severity::Warning, second.span, message).with_help(Some("a `priority` says so in the model".to_owned())))
        }));
        model.machines[id].initial.truncate(1);
    }
    Ok(warnings)
}

/// Guards that together say what `guard` says.
fn conjuncts(guard: &Guard) -> Vec<Guard> {
    match (guard.operator(), guard.operands()) {
        (Some(Operator::And), parts) => parts.iter().flat_map(conjuncts).collect(),
        (Some(Operator::Implies), [premise, conclusion]) => {
            let implied = |part| Formula::Apply(Operator::Implies, vec![premise.clone(), part]);
            conjuncts(conclusion).into_iter().map(implied).collect()
        }
        _ => vec![guard.clone()],
    }
}

/// Where and why `machines` cannot run without the others.
fn objection(model: &Network, machines: &[MachineId]) -> Option<(Span, String)> {
    let extension = &model.extension;
    if let Some(span) = extension.continuous {
        return Some((span, "firmware moves in steps, and time is continuous here".to_owned()));
    } else if extension.steps_take_edges {
        return Some((
            model.machines[0].span,
            "a step of firmware may stay where a DVE model or a net must take a transition"
                .to_owned(),
        ));
    }
    let (mut moves, own) = (Usage::default(), || machines.iter().map(|&id| &model.machines[id]));
    own().for_each(|machine| moves.add_moves(extension, machine));
    let crossing = own().flat_map(|machine| &machine.nodes).flat_map(|node| &node.edges).find_map(|edge| {
        let partner = edge.partner().filter(|partner| !machines.contains(&partner.machine))?;
        Some((edge.span, format!("this is a rendezvous with `{}`, which is in the environment; use signals or variables there", model.machines[partner.machine].name)))
    });
    let written_by_hardware = |command: &External| {
        let function = &extension.functions[command.function];
        let written = Usage::of_actions(extension, &function.body).writes;
        let &id =
            written.iter().find(|id| moves.reads.contains(id) || moves.writes.contains(id))?;
        let (name, variable) = (&function.name, &extension.variables[id].name);
        Some((
            command.span,
            format!(
                "`{name}` stands for hardware and writes `{variable}`, so only the controller's guards may use that"
            ),
        ))
    };
    let commands =
        extension.externals.iter().filter(|command| moves.functions.contains(&command.function));
    crossing.into_iter().chain(commands.filter_map(written_by_hardware)).next()
}

impl Controller {
    /// `environment` has names of machines, which may have `[*]` or leave out an index.
    pub fn new(
        model: &Network,
        environment: &[String],
        sources: &Sources,
    ) -> Result<Controller, Diagnostic> {
        let (machines, mut model) = (machines_outside(model, environment)?, model.clone());
        if let Some((span, message)) = objection(&model, &machines) {
            return Err(about(sources, Severity::Error, span, message));
        }
        let warnings = settle_choices(&mut model, &machines, sources)?;
        let (extension, [mut usage, mut outside]) = (&model.extension, <[Usage; 2]>::default());
        let [mut output_signals, mut emitted_outside] = <[BTreeSet<SignalId>; 2]>::default();
        for (id, machine) in model.machine_ids().zip(&model.machines) {
            let (usage, emitted) = if machines.binary_search(&id).is_ok() {
                (&mut usage, &mut output_signals)
            } else {
                (&mut outside, &mut emitted_outside)
            };
            usage.add_guards(extension, machine);
            usage.add_moves(extension, machine);
            emitted.extend(machine.emitted());
        }
        for command in extension.externals.iter().filter(|external| external.returns.is_none()) {
            outside.add_actions(extension, &extension.functions[command.function].body);
        }
        let is_from_outside =
            |signal: &SignalId| model.signals[*signal].is_input || emitted_outside.contains(signal);
        let is_seen = |signal: &SignalId| {
            usage.signals.contains(signal)
                || !(outside.signals.contains(signal) || emitted_outside.contains(signal))
        };
        let input_signals = BTreeSet::from_iter(
            model.signal_ids().filter(|signal| is_from_outside(signal) && is_seen(signal)),
        );
        let unseen_inputs = &with_all_scalars(extension, &outside.inputs)
            - &with_all_scalars(extension, &usage.inputs);
        let written_outside = with_all_leaves(extension, &outside.writes);
        let unseen_variables =
            &written_outside - &with_all_leaves(extension, &(&usage.reads | &usage.writes));
        let tested_machines = Vec::from_iter(
            usage.machines.iter().copied().filter(|id| machines.binary_search(id).is_err()),
        );
        let is_checked = |guard: &Guard| {
            let mut assumed = Usage::default();
            assumed.add_guard(extension, guard);
            assumed
                .signals
                .iter()
                .all(|signal| !is_from_outside(signal) || input_signals.contains(signal))
                && assumed.inputs.is_disjoint(&unseen_inputs)
                && assumed.reads.is_disjoint(&unseen_variables)
                && assumed
                    .machines
                    .iter()
                    .all(|id| machines.contains(id) || tested_machines.contains(id))
        };
        let checked_parts = |&Assumption { ref guard, span }: &Assumption| {
            let parts = if is_checked(guard) { vec![guard.clone()] } else { conjuncts(guard) };
            parts.into_iter().filter(&is_checked).map(move |guard| Assumption { guard, span })
        };
        let assumptions = Vec::from_iter(model.assumptions.iter().flat_map(checked_parts));
        assumptions.iter().for_each(|assumption| usage.add_guard(extension, &assumption.guard));
        let declared = extension.input_variables.iter().flat_map(|whole| whole.inputs.clone());
        let typed_inputs = declared
            .filter(|input| !unseen_inputs.contains(input))
            .chain(with_all_scalars(extension, &usage.inputs))
            .collect();
        let roles = roles(extension, &usage, &written_outside);
        let controller = Controller {
            model,
            machines,
            roles,
            input_signals,
            output_signals,
            emitted_outside,
            typed_inputs,
            tested_machines,
            assumptions,
            usage,
            warnings,
        };
        controller
            .check_safe_nodes()
            .map_err(|(span, message)| about(sources, Severity::Error, span, message))?;
        Ok(controller)
    }

    pub fn own_machines(&self) -> impl Iterator<Item = (MachineId, &Machine)> {
        self.machines.iter().map(|&id| (id, &self.model.machines[id]))
    }

    /// Whether both it and the environment can raise this signal, or write this slot.
    pub fn shares(&self, observable: Observable) -> bool {
        match observable {
            Observable::Input(signal) | Observable::Signal(signal) => {
                self.output_signals.contains(&signal)
                    && (self.model.signals[signal].is_input
                        || self.emitted_outside.contains(&signal))
            }
            Observable::Slot(slot) => {
                self.roles[self.model.extension.position_of_slot(slot)] == Role::Shared
            }
            _ => false,
        }
    }

    /// Its slots are as the firmware alone leaves them in the step from `source` to `target`.
    pub fn own_result(&self, source: &State, inputs: &StepInputs, target: &State) -> State {
        let (extension, mut result) = (&self.model.extension, source.clone());
        if !extension.is_interleaved || extension.clocks.is_tick(&inputs.raised) {
            extension.advance_clocks(&mut result.values);
        }
        let limit = MoveLimit { per_edge: 1, target: None };
        let Ok(successors) = Semantics::new(&self.model).successors_within(source, inputs, limit)
        else {
            return result;
        };
        let turn = extension.is_interleaved.then(|| self.turn_between(source, inputs, target));
        let movers = self
            .machines
            .iter()
            .zip(1..)
            .filter(|&(_, place)| turn.is_none_or(|turn| turn == place));
        for &(slot, word, _) in
            movers.flat_map(|(&machine, _)| successors.moves(machine)[0].writes.iter().flatten())
        {
            result.values[slot] = word;
        }
        result
    }

    /// The variables that have one of the `roles`.
    pub fn variables(&self, roles: &[Role]) -> Vec<DataVariableId> {
        (0..self.roles.len())
            .filter(|&position| roles.contains(&self.roles[position]))
            .map(DataVariableId::from_index)
            .collect()
    }

    /// A warning about the machines that emit signals and have no safe node.
    pub fn about_safe_nodes(&self) -> Option<Diagnostic> {
        let lacking = self
            .own_machines()
            .filter(|(_, machine)| machine.safe_node().is_none() && !machine.emitted().is_empty());
        let names = Vec::from_iter(lacking.map(|(_, machine)| format!("`{}`", machine.name)));
        let message = format!(
            "after a fault these machines go on emitting their signals, since they have no safe node: {}",
            names.join(", ")
        );
        (!names.is_empty()).then(|| {
            Diagnostic::new(Severity::Warning, message, None)
                .with_help(Some("mark a node `safe`".to_owned()))
        })
    }

    fn check_safe_nodes(&self) -> Result<(), (Span, String)> {
        let extension = &self.model.extension;
        for node in self
            .own_machines()
            .filter_map(|(_, machine)| Some(&machine.nodes[machine.safe_node()?]))
        {
            let mut arrival = Usage::default();
            arrival.add_arrival(extension, node);
            let variables = arrival
                .reads
                .iter()
                .filter(|id| self.roles[id.index()] == Role::Input)
                .map(|&id| &extension.variables[id].name);
            if let Some(name) = arrival
                .inputs
                .iter()
                .map(|&input| &extension.inputs[input].name)
                .chain(variables)
                .next()
            {
                return Err((
                    node.span,
                    format!(
                        "a safe node cannot read the input `{name}`, which may be what is wrong"
                    ),
                ));
            }
        }
        Ok(())
    }

    /// The model whose runs are exactly those of the firmware in its environment.
    pub fn closed_loop(&self) -> Network {
        first_edges::with_first_edges(&self.model, &self.machines)
    }

    /// That of no machine, and then that of each.
    pub fn turn_names(&self) -> Vec<String> {
        ["(none)".to_owned()]
            .into_iter()
            .chain(self.own_machines().map(|(_, machine)| machine.name.clone()))
            .collect()
    }

    /// In an interleaved model: the position among those of a turn that leads from `source` to `target`.
    pub fn turn_between(&self, source: &State, inputs: &StepInputs, target: &State) -> usize {
        let semantics = Semantics::new(&self.model);
        let Ok(successors) =
            semantics.successors_within(source, inputs, MoveLimit { per_edge: 1, target: None })
        else {
            return 0;
        };
        let mover = self.machines.iter().position(|&machine| {
            let (first, turn) = (&successors.moves(machine)[0], semantics.turn_of(machine));
            first.edge.is_some()
                && turn.is_some_and(|turn| successors.pick(&turn, &[first]).as_ref() == Ok(target))
        });
        mover.map_or(0, |position| position + 1)
    }
}

/// By variable. `usage` is that of the controller.
fn roles(
    extension: &Extension,
    usage: &Usage,
    written_outside: &BTreeSet<DataVariableId>,
) -> Vec<Role> {
    let [read, written] =
        [&usage.reads, &usage.writes].map(|variables| with_all_leaves(extension, variables));
    let role = |id: DataVariableId| {
        let variable = &extension.variables[id];
        let is_table = variable.size.is_some()
            && variable.leaf_of.is_none()
            && !extension.clocks.has_slot(variable.first_slot);
        match (written.contains(&id), written_outside.contains(&id)) {
            (true, true) => Role::Shared,
            (true, false) => Role::State,
            _ if !read.contains(&id) => Role::Absent,
            (false, true) => Role::Input,
            (false, false) if is_table => Role::Table,
            (false, false) => Role::State,
        }
    };
    (0..extension.variables.len()).map(DataVariableId::from_index).map(role).collect()
}
