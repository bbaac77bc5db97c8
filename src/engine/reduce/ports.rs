//! Lets conditions on data cross the border of a group, as signals.
//!
//! Machines whose code touches the same variable form a *unit*, which no phase splits. A condition on
//! the variables of one unit is a *port*: a signal that the unit emits where the condition holds.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;

use crate::base::Span;
use crate::model::code::{Action, Code, CodeKind, LValue, Type, expressions, nested};
use crate::model::{
    Atom, Extension, Formula, Guard, Machine, MachineId, Network, Signal, SignalId, is_total,
};

pub struct Ports {
    /// Its guards and formulas have signals in place of the ports, which no node emits.
    pub model: Network,
    /// The predicate that each port stands for.
    pub predicates: BTreeMap<SignalId, usize>,
    /// The first machine of the unit that emits a port. A condition that no unit can decide alone,
    /// such as one on a typed input, has none.
    pub owners: BTreeMap<SignalId, MachineId>,
    /// By machine, the first machine of its unit.
    pub unit_of: Vec<MachineId>,
    /// By slot, the first machine of the unit that has it. One that no code touches has none.
    pub slot_owners: Vec<Option<MachineId>>,
    /// The units whose code reads a typed input.
    pub reading_inputs: BTreeSet<MachineId>,
}

/// The slots that some code may read or write, and whether it reads a typed input.
#[derive(Default)]
pub struct Footprint {
    pub slots: BTreeSet<usize>,
    pub reads_inputs: bool,
}

impl Footprint {
    fn of<'a>(
        extension: &'a Extension,
        code: Vec<&'a Code>,
        mut bodies: Vec<&'a [Action]>,
    ) -> Footprint {
        let mut footprint = Footprint::default();
        let mut places = Vec::new();
        for part in extension
            .reach(code.into_iter().chain(bodies.iter().flat_map(|body| expressions(body))))
        {
            match &part.kind {
                CodeKind::Read(place) => places.push(place),
                CodeKind::Input(_) => footprint.reads_inputs = true,
                CodeKind::Call(function, _) => bodies.push(&extension.functions[*function].body),
                _ => {}
            }
        }
        let written = bodies.into_iter().flat_map(nested).filter_map(|action| match action {
            Action::Assign(place, ..) => Some(place),
            _ => None,
        });
        for place in places.into_iter().chain(written) {
            match place {
                LValue::Local(_) => {}
                LValue::Slot(_, slot) => _ = footprint.slots.insert(*slot),
                LValue::Element(id, _) => footprint.slots.extend(extension.variables[*id].slots()),
            }
        }
        footprint
    }

    pub fn of_predicate(extension: &Extension, predicate: usize) -> Footprint {
        Footprint::of(extension, vec![&extension.predicates[predicate].0], Vec::new())
    }

    /// Of its actions and delays, and of those predicates of its guards that `counts` picks.
    pub fn of_machine(
        extension: &Extension,
        machine: &Machine,
        counts: impl Fn(usize) -> bool,
    ) -> Footprint {
        let (mut code, mut bodies) = (Vec::new(), Vec::new());
        for node in &machine.nodes {
            code.extend(node.delay.iter().map(|delay| &delay.possible));
            let predicates =
                predicates_in(node.guards()).into_iter().filter(|&predicate| counts(predicate));
            code.extend(predicates.map(|predicate| &extension.predicates[predicate].0));
            bodies.extend(node.edges.iter().map(|edge| &edge.action[..]).chain([&node.entry[..]]));
        }
        Footprint::of(extension, code, bodies)
    }
}

pub fn predicates_in<'a>(guards: impl IntoIterator<Item = &'a Guard>) -> BTreeSet<usize> {
    let atoms = guards.into_iter().flat_map(Formula::atoms);
    atoms
        .filter_map(|atom| if let Atom::Data(predicate) = atom { Some(*predicate) } else { None })
        .collect()
}

/// For a part of a model that reads no typed input. It also empties the functions that do.
pub fn drop_typed_inputs(extension: &mut Extension) {
    extension.inputs.clear();
    for function in &mut extension.functions {
        if expressions(&function.body)
            .flat_map(Code::parts)
            .any(|part| matches!(part.kind, CodeKind::Input(_)))
        {
            function.body.clear();
        }
    }
}

/// Narrows each variable without a live slot to its initial value, so that it takes no bits, and blanks
/// the predicates that neither `model` nor `observed` has.
pub fn drop_unused_data(model: &mut Network, observed: &[Guard], is_live: impl Fn(usize) -> bool) {
    let guards =
        model.machines.iter().flat_map(|machine| &machine.nodes).flat_map(|node| node.guards());
    let assumed =
        model.phases.iter().flat_map(|phase| &phase.assumption).map(|assumed| &assumed.guard);
    let used = predicates_in(
        guards.chain(model.conditions()).chain(model.formulas()).chain(assumed).chain(observed),
    );
    let extension = &mut model.extension;
    for (_, (code, _)) in
        extension.predicates.iter_mut().enumerate().filter(|(at, _)| !used.contains(at))
    {
        *code = Code { kind: CodeKind::Constant(0), ty: Type::Bool, site: code.site };
    }
    extension.clocks.slots.retain(|&slot| is_live(slot));
    for variable in &mut extension.variables {
        let starts = &extension.initial[variable.slots()];
        if !variable.slots().any(&is_live) {
            variable.bounds = [starts.iter().min().copied(), starts.iter().max().copied()];
        }
    }
    let mut nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    let has_code = nodes.any(|node| {
        node.delay.is_some()
            || !node.entry.is_empty()
            || node.edges.iter().any(|edge| !edge.action.is_empty())
    });
    if !has_code && used.is_empty() && extension.clocks.slots.is_empty() {
        let (inputs, is_interleaved) =
            (std::mem::take(&mut extension.inputs), extension.is_interleaved);
        *extension = Extension { inputs, is_interleaved, ..Extension::default() };
    }
}

impl Ports {
    fn without_units(model: &Network) -> Ports {
        Ports {
            model: model.clone(),
            predicates: BTreeMap::new(),
            owners: BTreeMap::new(),
            unit_of: model.machine_ids().collect(),
            slot_owners: vec![None; model.extension.initial.len()],
            reading_inputs: BTreeSet::new(),
        }
    }

    /// Makes a port of each predicate in a property or a fairness constraint, and of no other.
    pub fn of_formulas(model: &Network) -> Ports {
        let (mut ports, mut signals) = (Ports::without_units(model), BTreeMap::new());
        let Network { properties, constraints, signals: declared, .. } = &mut ports.model;
        let fair = constraints.iter_mut().flat_map(|fair| [&mut fair.condition, &mut fair.guard]);
        for formula in properties.iter_mut().map(|property| &mut property.formula).chain(fair) {
            replace_predicates(model, formula, |_| true, &mut signals, declared);
        }
        ports.predicates =
            signals.into_iter().map(|(predicate, signal)| (signal, predicate)).collect();
        ports
    }

    /// A predicate in an edge's guard is no port if it may be a fault, since that is a fault of the
    /// machine that tests it.
    pub fn of(model: &Network) -> Ports {
        let (extension, machines) = (&model.extension, model.machines.len());
        let footprints = Vec::from_iter(
            (0..extension.predicates.len()).map(|at| Footprint::of_predicate(extension, at)),
        );
        let is_port = Vec::from_iter(extension.predicates.iter().zip(&footprints).map(
            |((code, _), footprint)| {
                is_total(extension, code) && (!footprint.reads_inputs || footprint.slots.is_empty())
            },
        ));
        let (mut ports, mut signals) = (Ports::without_units(model), BTreeMap::new());
        let Network { machines: rewritten, signals: declared, .. } = &mut ports.model;
        for edge in rewritten
            .iter_mut()
            .flat_map(|machine| &mut machine.nodes)
            .flat_map(|node| &mut node.edges)
        {
            edge.guards.iter_mut().for_each(|guard| {
                replace_predicates(model, guard, |at| is_port[at], &mut signals, declared)
            });
        }
        let mut declared = std::mem::take(declared);
        for formula in ports.model.conditions_and_properties_mut() {
            replace_predicates(model, formula, |_| true, &mut signals, &mut declared);
        }
        ports.model.signals = declared;

        // The machines are numbered first, and then the slots.
        let (mut units, mut reading_inputs) =
            (UnionFind::new(machines + extension.initial.len()), Vec::new());
        for (number, machine) in model.machines.iter().enumerate() {
            let footprint = Footprint::of_machine(extension, machine, |at| !is_port[at]);
            footprint.slots.iter().for_each(|slot| _ = units.union(number, machines + slot));
            reading_inputs.extend(footprint.reads_inputs.then_some(number));
        }
        for footprint in signals.keys().map(|&predicate| &footprints[predicate]) {
            let Some(first) = footprint.slots.first() else { continue };
            footprint
                .slots
                .iter()
                .for_each(|slot| _ = units.union(machines + first, machines + slot));
            reading_inputs.extend(footprint.reads_inputs.then_some(machines + first));
        }
        let mut firsts = BTreeMap::new();
        ports.unit_of = model
            .machine_ids()
            .map(|id| *firsts.entry(units.find(id.index())).or_insert(id))
            .collect();
        let owner = |number: usize| firsts.get(&units.find(number)).copied();
        ports.slot_owners =
            (0..extension.initial.len()).map(|slot| owner(machines + slot)).collect();
        ports.reading_inputs = reading_inputs.into_iter().filter_map(owner).collect();
        for (predicate, signal) in signals {
            ports.predicates.insert(signal, predicate);
            let unit =
                footprints[predicate].slots.first().and_then(|&slot| ports.slot_owners[slot]);
            ports.owners.extend(unit.map(|unit| (signal, unit)));
        }
        ports
    }
}

/// `signals` has the port of each predicate that has been met.
fn replace_predicates(
    model: &Network,
    formula: &mut Formula<Atom>,
    is_port: impl Fn(usize) -> bool,
    signals: &mut BTreeMap<usize, SignalId>,
    declared: &mut Vec<Signal>,
) {
    *formula = formula.map(&mut |&atom| match atom {
        Atom::Data(predicate) if is_port(predicate) => {
            Formula::Atom(Atom::Signal(*signals.entry(predicate).or_insert_with(|| {
                declared.push(Signal {
                    name: model.extension.predicates[predicate].1.clone(),
                    is_input: false,
                    span: Span::default(),
                });
                SignalId::from_index(declared.len() - 1)
            })))
        }
        _ => Formula::Atom(atom),
    });
}
