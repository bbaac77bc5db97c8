//! Cuts an interleaved model into *leaves*, the smallest components: each machine with the variables
//! that only it uses, and each shared variable. Its events become synchronisations of the leaves.
//!
//! Two more kinds of event change nothing. One is the step of a machine that has no enabled edge. The
//! other is an *alarm*: a fault, or a broken assumption. Phases are used only if none is reachable.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::NoPhases;
use super::separation::Separator;
use crate::base::cancellation::checkpoint;
use crate::engine::lts::{Letters, Lts, Transition, first_letters};
use crate::engine::reduce::ports::Ports;
use crate::engine::reduce::unfolding::GROWS;
use crate::model::code::Word;
use crate::model::{Atom, Formula, Guard, MachineId, Network, Operator, SignalId};
use crate::system::events::{
    Command, EdgeId, EventLowering, EventSystem, TermId, Terms, can_meet_assumptions,
};

/// The only proposition of a state that has an alarm.
pub const ALARM: u32 = u32::MAX;
const MOST_LEAF_STATES: usize = 500_000;
const NO_EVENTS: NoPhases = NoPhases::Unsuited(
    "is not used, since the model has more than 64 values of its inputs, or very large numbers",
);

/// A joint step of some components.
#[derive(Clone)]
pub struct Synchronisation {
    /// In rising order, each component with its number for its share. The action of a transition is
    /// twice that number, plus 1 if the step changes the component.
    pub parts: Vec<(usize, u32)>,
    /// The environments that allow it.
    pub letters: Letters,
    pub is_alarm: bool,
}

pub struct Leaf {
    pub name: String,
    pub variables: Vec<usize>,
    /// By state, the values of those.
    pub states: Vec<Box<[Word]>>,
    /// It has no silent transitions.
    pub lts: Lts,
}

pub struct Leaves {
    pub system: EventSystem,
    pub leaves: Vec<Leaf>,
    /// By variable.
    leaf_of: Vec<usize>,
    pub machines: usize,
}

/// By command and by whether it is an alarm, the environments in which the model has it.
type Commands = IndexMap<(Command, bool), Letters, FxBuildHasher>;

fn test(guard: TermId) -> Command {
    Command { guard, updates: [].into() }
}

fn variables_of(terms: &Terms, command: &Command) -> BTreeSet<usize> {
    let read =
        terms.variables_in(command.updates.iter().map(|update| update.1).chain([command.guard]));
    read.into_iter().chain(command.updates.iter().map(|update| update.0)).collect()
}

/// Joins each variable to the machine that declares it, or that takes part in all its events.
fn private_variables(model: &Network, system: &EventSystem) -> UnionFind<usize> {
    let (machines, variables) = (model.machines.len(), system.initial.len());
    let mut users: Vec<Option<BTreeSet<MachineId>>> = vec![None; variables];
    for event in system.events.iter().filter(|event| event.edge.is_some()) {
        let involved = BTreeSet::from_iter(event.edges(model).map(|edge| edge.machine));
        for variable in variables_of(&system.terms, &event.command) {
            users[variable]
                .get_or_insert_with(|| involved.clone())
                .retain(|id| involved.contains(id));
        }
    }
    let mut leaves = UnionFind::new(variables);
    for (variable, users) in users.iter().enumerate().skip(machines) {
        let owner = model.extension.variable_at(variable - machines).owner;
        owner
            .or_else(|| users.as_ref()?.first().copied())
            .map(|owner| leaves.union(owner.index(), variable));
    }
    leaves
}

/// The steps in which a machine has the turn and no enabled edge.
fn add_idle_steps(
    model: &Network,
    lowering: &mut EventLowering<'_>,
    environment: usize,
    commands: &mut Commands,
) -> Option<()> {
    for (machine, node) in
        model.machine_ids().flat_map(|id| model.machines[id].node_ids().map(move |node| (id, node)))
    {
        let positions = 0..model.machines[machine].nodes[node].edges.len();
        let enabled: Vec<TermId> = positions
            .map(|position| lowering.enabled(EdgeId { machine, node, position }, environment))
            .collect::<Option<_>>()?;
        let is_at = lowering.holds(&Formula::Atom(Atom::At(machine, node)), environment)?;
        let EventSystem { terms, environments, .. } = &mut lowering.system;
        let can_move = terms.any(&enabled);
        let given_node = |terms: &mut Terms, variable: usize| match variable == machine.index() {
            true => terms.constant(node.index() as Word),
            false => terms.variable(variable),
        };
        let can_move = terms.substitute(can_move, &given_node, &mut FxHashMap::default());
        let conditions = [is_at, terms.not(can_move), environments[environment].is_possible];
        *commands.entry((test(terms.all(&conditions)), false)).or_default() |= 1 << environment;
    }
    Some(())
}

/// All steps and alarms. An event of a phase's machines gets the phase's assumption as a further
/// guard, if that makes it touch no further variable outside the phase.
fn commands(
    model: &Network,
    lowering: &mut EventLowering<'_>,
    leaves: &UnionFind<usize>,
) -> Option<Commands> {
    let (mut commands, environments) = (Commands::default(), lowering.system.environments.len());
    let mut assumed = vec![Vec::new(); environments];
    for (environment, assumed) in assumed.iter_mut().enumerate() {
        for (position, phase) in model.phases.iter().enumerate() {
            let Some(assumption) = &phase.assumption else { continue };
            let holds = lowering.holds(&assumption.guard, environment)?;
            let EventSystem { terms, environments, .. } = &mut lowering.system;
            let conditions = [terms.not(holds), environments[environment].is_possible];
            *commands.entry((test(terms.all(&conditions)), true)).or_default() |= 1 << environment;
            let machines = model.machines_in_phase(position);
            let mut outside = terms.variables_in([holds]);
            outside
                .retain(|&variable| machines.iter().all(|id| !leaves.equiv(id.index(), variable)));
            assumed.push((holds, machines, outside));
        }
        let is_tick = model
            .extension
            .clocks
            .is_tick(&lowering.system.environments[environment].inputs.raised);
        if !is_tick && !model.extension.steps_take_edges {
            add_idle_steps(model, lowering, environment, &mut commands)?;
        }
    }
    let EventSystem { terms, environments: listed, events, guard_faults, .. } =
        &mut lowering.system;
    for event in events.iter() {
        let mut command = event.command.clone();
        for (holds, machines, outside) in &assumed[event.environment] {
            let touched = variables_of(terms, &event.command);
            if event.edges(model).any(|edge| machines.contains(&edge.machine))
                && outside.iter().all(|variable| touched.contains(variable))
            {
                command.guard = terms.all(&[command.guard, *holds]);
            }
        }
        *commands.entry((command, event.is_fault)).or_default() |= 1 << event.environment;
    }
    let can_meet = can_meet_assumptions(terms, listed);
    for &alarm in guard_faults.iter().chain([&terms.not(can_meet)]) {
        commands.insert((test(alarm), true), first_letters(environments));
    }
    (!terms.may_overflow).then_some(commands)
}

/// Conditions on single leaves, each with its proposition: a position in `kept`, or the one after
/// the last for a machine that has not ended.
fn propositions(
    model: &Network,
    ports: &Ports,
    kept: &[SignalId],
    lowering: &mut EventLowering<'_>,
) -> Option<Vec<(TermId, u32)>> {
    let (emitters, mut guards) = (model.emitters(), Vec::<(Guard, u32)>::new());
    for (proposition, signal) in (0..).zip(kept) {
        let nodes = emitters[signal.index()].iter().map(|&(machine, node)| Atom::At(machine, node));
        let atoms =
            nodes.chain(ports.predicates.get(signal).map(|&predicate| Atom::Data(predicate)));
        guards.extend(atoms.map(|atom| (Formula::Atom(atom), proposition)));
    }
    for (id, machine) in model.machine_ids().zip(&model.machines) {
        let finals = machine.node_ids().filter(|&node| machine.nodes[node].is_final);
        let finals = Vec::from_iter(finals.map(|node| Formula::Atom(Atom::At(id, node))));
        let unfinished =
            (!finals.is_empty()).then(|| Formula::Apply(Operator::Or, finals).under(Operator::Not));
        guards.extend(unfinished.map(|guard| (guard, kept.len() as u32)));
    }
    let of_states = |(guard, proposition): (Guard, u32)| {
        (!model.tests_a_step(&guard)).then(|| Some((lowering.holds(&guard, 0)?, proposition)))?
    };
    guards.into_iter().map(of_states).collect()
}

/// By variable, the number of its leaf. Leaves are numbered in the order of their first variables.
fn numbered(leaves: &UnionFind<usize>) -> Vec<usize> {
    let mut roots = IndexSet::<usize>::new();
    (0..leaves.len()).map(|variable| roots.insert_full(leaves.find(variable)).0).collect()
}

fn join(leaves: &mut UnionFind<usize>, variables: impl IntoIterator<Item = usize>) {
    variables.into_iter().reduce(|first, other| {
        leaves.union(first, other);
        first
    });
}

impl Leaves {
    /// `model` has no delays. It calls [`checkpoint`].
    pub fn of(
        model: &Network,
        ports: &Ports,
        kept: &[SignalId],
    ) -> Result<(Leaves, Vec<Synchronisation>), NoPhases> {
        let mut lowering = EventLowering::new(model).ok_or(NO_EVENTS)?;
        if model.extension.steps_take_edges && lowering.system.environments.len() > 1 {
            return Err(NO_EVENTS);
        }
        let mut leaves = private_variables(model, &lowering.system);
        let commands = commands(model, &mut lowering, &leaves).ok_or(NO_EVENTS)?;
        let propositions = propositions(model, ports, kept, &mut lowering)
            .ok_or(NoPhases::Unsuited("is not used, since a property tests a typed input"))?;
        let (mut system, machines) = (lowering.system, model.machines.len());
        propositions
            .iter()
            .for_each(|&(term, _)| join(&mut leaves, system.terms.variables_in([term])));
        // Where a command has too many cases, its shared variables become one leaf, and then all it touches.
        let mut joined = [machines, 0].into_iter();
        let (leaf_of, cases) = loop {
            let mut separator = Separator::new(&mut system.terms, numbered(&leaves));
            let cases =
                Vec::from_iter(commands.keys().map(|(command, _)| separator.cases(command)));
            if cases.iter().all(Option::is_some) {
                break (numbered(&leaves), cases);
            }
            let first = joined.next().ok_or(NoPhases::Unsuited(GROWS))?;
            for ((command, _), _) in
                commands.keys().zip(&cases).filter(|(_, cases)| cases.is_none())
            {
                join(&mut leaves, variables_of(&system.terms, command).split_off(&first));
            }
        };
        (!system.terms.may_overflow).then_some(()).ok_or(NO_EVENTS)?;

        let count = leaf_of.iter().max().map_or(0, |last| last + 1);
        let (mut shares, mut events) =
            (vec![IndexSet::<Command, FxBuildHasher>::default(); count], Vec::new());
        for (((_, is_alarm), &letters), cases) in commands.iter().zip(cases.into_iter().flatten()) {
            for mut case in cases {
                // A step that touches no variable has to be some leaf's.
                case.extend(case.is_empty().then(|| (0, test(TermId::TRUE))));
                let part = |(leaf, share): (usize, Command)| {
                    (leaf, 1 + shares[leaf].insert_full(share).0 as u32)
                };
                events.push(Synchronisation {
                    parts: case.into_iter().map(part).collect(),
                    letters,
                    is_alarm: *is_alarm,
                });
            }
        }
        let mut variables = vec![Vec::new(); count];
        leaf_of.iter().enumerate().for_each(|(variable, &leaf)| variables[leaf].push(variable));
        let mut conditions = vec![Vec::new(); count];
        for &(term, proposition) in &propositions {
            conditions[leaf_of.get(system.terms.first_variable(term)).copied().unwrap_or(0)]
                .push((term, proposition));
        }
        let leaf =
            |((variables, shares), conditions): ((Vec<usize>, &IndexSet<Command, _>), &Vec<_>)| {
                Leaf::explored(model, &system, variables, shares, conditions)
                    .ok_or(NoPhases::Unsuited(GROWS))
            };
        let leaves = variables
            .into_iter()
            .zip(&shares)
            .zip(&conditions)
            .map(leaf)
            .collect::<Result<_, _>>()?;
        Ok((Leaves { system, leaves, leaf_of, machines }, events))
    }

    pub fn of_machine(&self, id: MachineId) -> usize {
        self.leaf_of[id.index()]
    }
}

impl Leaf {
    /// With the states that it reaches if each of its `shares` can happen whenever it allows that.
    fn explored(
        model: &Network,
        EventSystem { terms, initial, .. }: &EventSystem,
        variables: Vec<usize>,
        shares: &IndexSet<Command, FxBuildHasher>,
        conditions: &[(TermId, u32)],
    ) -> Option<Leaf> {
        let mut starts: Vec<Vec<Word>> = vec![Vec::new()];
        for &variable in &variables {
            (starts.len() * initial[variable].len() <= MOST_LEAF_STATES).then_some(())?;
            starts = starts
                .iter()
                .flat_map(|start| {
                    initial[variable].iter().map(|&value| [&start[..], &[value]].concat())
                })
                .collect();
        }
        let mut states: IndexSet<Box<[Word]>, FxBuildHasher> =
            starts.into_iter().map(Vec::into_boxed_slice).collect();
        let (mut lts, mut values, mut done) =
            (Lts::default(), vec![0; initial.len()], FxHashMap::default());
        lts.initial.extend(0..states.len() as u32);
        while let Some(state) = states.get_index(lts.states()).cloned() {
            variables.iter().zip(&state).for_each(|(&variable, &value)| values[variable] = value);
            done.clear();
            let mut leaving = Vec::new();
            for (number, Command { guard, updates }) in (1..).zip(shares) {
                checkpoint(0);
                if terms.evaluate(*guard, &values, &mut done) != 1 {
                    continue;
                }
                let (mut target, mut fits) = (state.clone(), true);
                for &(variable, term) in updates {
                    let (value, [low, high]) =
                        (terms.evaluate(term, &values, &mut done), terms.domains()[variable]);
                    // The guard that keeps it in range may be another leaf's share.
                    fits &= (low..=high).contains(&value);
                    target[variables.partition_point(|&earlier| earlier < variable)] = value;
                }
                let action =
                    2 * number + u32::from(target != state || model.extension.steps_take_edges);
                leaving.extend(fits.then(|| Transition {
                    action,
                    target: states.insert_full(target).0 as u32,
                    letters: Letters::MAX,
                }));
            }
            checkpoint(2 * size_of_val(&state[..]) + 64 + size_of_val(&leaving[..]));
            let holding = conditions
                .iter()
                .filter(|condition| terms.evaluate(condition.0, &values, &mut done) == 1);
            lts.push(
                BTreeSet::from_iter(holding.map(|condition| condition.1)).into_iter().collect(),
                Letters::MAX,
                leaving,
            );
            (states.len() <= MOST_LEAF_STATES).then_some(())?;
        }
        let name = match variables[0].checked_sub(model.machines.len()) {
            Some(slot) => model.extension.variable_at(slot).slot_name(slot),
            None => Vec::from_iter(
                variables.iter().map_while(|&at| Some(&model.machines.get(at)?.name[..])),
            )
            .join("+"),
        };
        Some(Leaf { name, variables, states: states.into_iter().collect(), lts })
    }
}
