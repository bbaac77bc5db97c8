//! Splits a model into the cones of influence of its measures, so that independent machines do not
//! multiply each other's states. A cone has every machine and pulse that its measures can depend on.

use std::collections::BTreeSet;

use crate::model::code::{Action, Code, CodeKind, Distribution, LValue, expressions, nested};
use crate::model::{Atom, Extension, Guard, Machine, Network, Node, Quantity, is_total};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Machine(usize),
    Signal(usize),
    Variable(usize),
}

pub struct Cone {
    /// Only machines and pulses, once it is complete.
    parts: BTreeSet<Part>,
    /// By their positions in the model. A cone with none is there for the faults that it may have.
    pub measures: Vec<usize>,
    pub lies_within_another: bool,
}

/// The variables that `actions` and the calls in `code` may assign.
fn assigned_variables<'a>(
    extension: &'a Extension,
    actions: impl Iterator<Item = &'a [Action]>,
    code: Vec<&'a Code>,
) -> Vec<usize> {
    let called = extension.reach(code).into_iter().filter_map(|part| match part.kind {
        CodeKind::Call(function, _) => Some(&extension.functions[function].body[..]),
        _ => None,
    });
    let assigned = actions.chain(called).flat_map(nested).filter_map(|action| match action {
        Action::Assign(LValue::Slot(id, _) | LValue::Element(id, _), ..) => Some(id.index()),
        _ => None,
    });
    assigned.collect()
}

fn actions_of(machine: &Machine) -> impl Iterator<Item = &[Action]> {
    machine
        .nodes
        .iter()
        .flat_map(|node| node.edges.iter().map(|edge| &edge.action[..]).chain([&node.entry[..]]))
}

/// What `guards` and `code` read directly.
fn read_by<'a>(
    model: &'a Network,
    guards: impl IntoIterator<Item = &'a Guard>,
    mut code: Vec<&'a Code>,
) -> Vec<Part> {
    let mut read = Vec::new();
    for atom in guards.into_iter().flat_map(Guard::atoms) {
        match *atom {
            Atom::Signal(signal) => read.push(Part::Signal(signal.index())),
            Atom::Data(predicate) => code.push(&model.extension.predicates[predicate].0),
            _ if let Some(machine) = atom.machine() => read.push(Part::Machine(machine.index())),
            _ => read.extend((0..model.machines.len()).map(Part::Machine)),
        }
    }
    read.extend(model.extension.reach(code).into_iter().filter_map(|part| match part.kind {
        CodeKind::Read(LValue::Slot(id, _) | LValue::Element(id, _)) => {
            Some(Part::Variable(id.index()))
        }
        _ => None,
    }));
    read
}

/// The pairs of a part and one that it depends on, in order.
fn dependencies(model: &Network) -> Vec<(Part, Part)> {
    let (extension, mut pairs) = (&model.extension, Vec::new());
    for (number, machine) in model.machines.iter().enumerate() {
        let (own, edges) =
            (Part::Machine(number), machine.nodes.iter().flat_map(|node| &node.edges));
        let weights = edges.clone().flat_map(|edge| edge.weights.iter().flatten());
        let delays = machine.nodes.iter().flat_map(|node| &node.delay).map(|delay| &delay.drawn);
        let code =
            Vec::from_iter(actions_of(machine).flat_map(expressions).chain(weights).chain(delays));
        // Two machines that write one variable can clash.
        for variable in assigned_variables(extension, actions_of(machine), code.clone())
            .into_iter()
            .map(Part::Variable)
        {
            pairs.extend([(own, variable), (variable, own)]);
        }
        let partners =
            edges.filter_map(|edge| Some(Part::Machine(edge.partner()?.machine.index())));
        pairs.extend(
            read_by(model, machine.nodes.iter().flat_map(Node::guards), code)
                .into_iter()
                .chain(partners)
                .map(|read| (own, read)),
        );
        // Under interleaving, a pulse lasts until each machine that tests it has had a turn.
        let held = machine
            .heard()
            .into_iter()
            .filter(|&signal| extension.is_interleaved && model.signals[signal].is_input);
        pairs.extend(
            machine
                .emitted()
                .into_iter()
                .chain(held)
                .map(|signal| (Part::Signal(signal.index()), own)),
        );
    }
    for source in &extension.sources {
        let read = read_by(model, [], vec![&source.value]);
        pairs.extend(read.into_iter().map(|read| (Part::Signal(source.input.index()), read)));
    }
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

/// For a machine in steps.
fn is_plainly_fault_free(extension: &Extension, machine: &Machine) -> bool {
    let is_valid = |code: &Code| match &code.kind {
        CodeKind::Draw(law @ (Distribution::Randint | Distribution::Geometric), arguments) => {
            let [first, last] =
                [arguments.first(), arguments.last()].map(|argument| argument?.constant());
            first.zip(last).is_some_and(|(first, last)| first >= 0 && law.accepts([first, last, 0]))
        }
        _ => code.constant().is_some_and(|value| code.number(value) > 0.0),
    };
    let has_value = |atom: &Atom| match *atom {
        Atom::Data(predicate) => {
            let code = &extension.predicates[predicate].0;
            is_total(extension, code) && extension.inputs_in([code]).is_empty()
        }
        _ => true,
    };
    let is_plain = |node: &Node| {
        let weights = node.edges.iter().flat_map(|edge| edge.weights.iter().flatten());
        weights.chain(node.delay.iter().map(|delay| &delay.drawn)).all(is_valid)
            && node.guards().flat_map(Guard::atoms).all(has_value)
    };
    !machine.must_move
        && actions_of(machine).all(<[Action]>::is_empty)
        && machine.nodes.iter().all(is_plain)
}

/// The smallest come first, and last those without measures.
pub fn cones(model: &Network, has_adversary: bool) -> Vec<Cone> {
    let (extension, pairs) = (&model.extension, dependencies(model));
    let is_continuous = extension.continuous.is_some();
    let (periodic, drawn): (Vec<_>, Vec<_>) =
        extension.sources.iter().partition(|source| source.is_periodic);
    let pulses =
        BTreeSet::from_iter(periodic.iter().map(|source| Part::Signal(source.input.index())));
    let everything =
        Vec::from_iter((0..model.machines.len()).map(Part::Machine).chain(pulses.iter().copied()));
    // Inputs are drawn together, and an assumption can hold back any pulse.
    let distributions = extension.inputs.iter().flat_map(|input| &input.distribution);
    let assumed = model.assumptions.iter().map(|assumption| &assumption.guard);
    let mut common = read_by(
        model,
        assumed,
        drawn.iter().map(|source| &source.value).chain(distributions).collect(),
    );
    common.extend(pulses.iter().filter(|_| !model.assumptions.is_empty()));
    let is_never_zero = |law: &Code| {
        matches!(law.kind, CodeKind::Draw(Distribution::Exponential | Distribution::Erlang, _))
    };
    let can_hold_up_time =
        has_adversary || !periodic.iter().all(|source| is_never_zero(&source.value));
    // In these models each machine has a say in when the others move.
    if !extension.clocks.slots.is_empty()
        || if is_continuous { can_hold_up_time } else { extension.is_interleaved }
    {
        common.clone_from(&everything);
    }
    let mut cones = Vec::<Cone>::new();
    let add = |cones: &mut Vec<Cone>, mut pending: Vec<Part>, measure: Option<usize>| {
        let mut parts = BTreeSet::new();
        pending.extend(&common);
        while let Some(part) = pending.pop() {
            if parts.insert(part) {
                let own = pairs[pairs.partition_point(|pair| pair.0 < part)..]
                    .iter()
                    .take_while(|pair| pair.0 == part);
                pending.extend(own.map(|pair| pair.1));
            }
        }
        parts.retain(|part| matches!(part, Part::Machine(_)) || pulses.contains(part));
        cones.retain(|cone| !cone.measures.is_empty() || !cone.parts.is_subset(&parts));
        match cones.iter_mut().find(|cone| cone.parts == parts) {
            Some(equal) => equal.measures.extend(measure),
            None => cones.push(Cone {
                parts,
                measures: Vec::from_iter(measure),
                lies_within_another: false,
            }),
        }
    };
    for (number, measure) in extension.measures.iter().enumerate() {
        let guards = measure.quantity.guards();
        let watches_edges = guards
            .iter()
            .flat_map(|guard| guard.atoms())
            .any(|atom| matches!(atom, Atom::Takes(..)));
        let read = match &measure.quantity {
            // These see the steps of all machines, which in continuous time take none.
            quantity
                if is_continuous && (watches_edges || matches!(quantity, Quantity::Count(_))) =>
            {
                everything.clone()
            }
            Quantity::Average(code) | Quantity::Growth(code) => read_by(model, [], vec![code]),
            _ => read_by(model, guards, Vec::new()),
        };
        add(&mut cones, read, Some(number));
    }
    for part in &everything {
        let can_be_dropped = matches!(*part, Part::Machine(number) if !is_continuous && is_plainly_fault_free(extension, &model.machines[number]));
        if !cones.iter().any(|cone| cone.parts.contains(part))
            && (!can_be_dropped || extension.measures.is_empty())
        {
            add(&mut cones, vec![*part], None);
        }
    }
    cones.sort_by_key(|cone| (cone.measures.is_empty(), cone.parts.len()));
    for number in 0..cones.len() {
        cones[number].lies_within_another =
            cones[number + 1..].iter().any(|later| later.parts.is_superset(&cones[number].parts));
    }
    cones
}

impl Cone {
    /// The model with only its measures and pulses, in which the other machines stand still.
    pub fn slice(&self, model: &Network) -> Network {
        let mut slice = model.clone();
        for (number, machine) in slice.machines.iter_mut().enumerate() {
            if !self.parts.contains(&Part::Machine(number)) {
                machine.initial.truncate(1);
                machine.must_move = false;
                for node in &mut machine.nodes {
                    (node.edges, node.entry, node.delay) = Default::default();
                }
            }
        }
        let extension = &mut slice.extension;
        extension.sources.retain(|source| {
            !source.is_periodic || self.parts.contains(&Part::Signal(source.input.index()))
        });
        extension.measures = self
            .measures
            .iter()
            .map(|&measure| model.extension.measures[measure].clone())
            .collect();
        slice
    }
}
