//! Tests a swap of two instances: the model, spelled out with the swap applied and its unordered
//! parts sorted, must read the same as without it.

use super::instances::{Instance, Place, Symmetry};
use crate::base::cancellation::timed_checkpoint;
use crate::model::code::{Action, Code, CodeKind, LValue, Op, Word};
use crate::model::{
    Atom, Edge, Formula, Guard, MachineId, Network, Node, Operator, Side, SignalId,
};

/// Calls that nest deeper are not spelled out.
const DEEPEST_CALL: usize = 4;

impl Symmetry {
    /// By machine, whether every swap keeps the positions of its nodes and edges.
    pub fn keeps_edges(&self, model: &Network) -> Vec<bool> {
        let ordered = |pair: [usize; 2]| Swap { is_ordered: true, ..Swap::new(model, self, pair) };
        let spellings =
            Vec::from_iter(model.machine_ids().map(|id| ordered([0, 0]).spell_machine(id)));
        let mut is_kept = vec![true; spellings.len()];
        for mut swap in (1..self.instances.len()).map(|other| ordered([0, other])) {
            for id in model.machine_ids() {
                is_kept[id.index()] &=
                    swap.spell_machine(id) == spellings[swap.machine(id).index()];
            }
        }
        for position in 0..self.instances[0].machines.len() {
            let family = self.instances.iter().map(|own| own.machines[position].index());
            let are_all_kept = family.clone().all(|machine| is_kept[machine]);
            family.for_each(|machine| is_kept[machine] = are_all_kept);
        }
        is_kept
    }
}

/// Spells out parts of a model with two instances swapped. `None` is for what it cannot swap.
pub struct Swap<'a> {
    model: &'a Network,
    symmetry: &'a Symmetry,
    pair: [usize; 2],
    /// The locals of the present action, in the order of their first use.
    locals: Vec<usize>,
    call_depth: usize,
    /// Nodes and edges are spelled in their own order.
    is_ordered: bool,
}

fn swapped<T: Copy + PartialEq>(item: T, first: &[T], second: &[T]) -> T {
    let mut pairs = first.iter().zip(second).chain(second.iter().zip(first));
    pairs.find(|(from, _)| **from == item).map_or(item, |(_, to)| *to)
}

fn sorted(parts: impl Iterator<Item = Option<String>>) -> Option<String> {
    let mut parts: Vec<String> = parts.collect::<Option<_>>()?;
    parts.sort();
    Some(format!("[{}]", parts.join(",")))
}

impl<'a> Swap<'a> {
    pub fn new(model: &'a Network, symmetry: &'a Symmetry, pair: [usize; 2]) -> Self {
        Swap { model, symmetry, pair, locals: Vec::new(), call_depth: 0, is_ordered: false }
    }

    pub fn keeps(&mut self, conditions: &[&Guard]) -> bool {
        let (model, mut identity) = (self.model, Swap::new(self.model, self.symmetry, [0, 0]));
        let [first, second] = self.instances();
        let declared = |slot: usize| {
            let variable = model.extension.variable_at(slot);
            let references = Vec::from_iter(identity.references(Place::Slot(slot)));
            (variable.ty, variable.bounds, model.extension.clocks.has_slot(slot), references)
        };
        let outline = |id: MachineId| {
            let names = Vec::from_iter(model.machines[id].nodes.iter().map(|node| &node.name));
            (names, Vec::from_iter(identity.references(Place::Node(id))))
        };
        let is_input = |signal: usize| model.signals[SignalId::from_index(signal)].is_input;
        let is_alike = first
            .slots
            .iter()
            .zip(&second.slots)
            .all(|(&a, &b)| declared(a) == declared(b))
            && first.machines.iter().zip(&second.machines).all(|(&a, &b)| outline(a) == outline(b))
            && first.signals.iter().zip(&second.signals).all(|(&a, &b)| is_input(a) == is_input(b));
        let same = |a: Option<String>, b: Option<String>| a.is_some() && a == b;
        is_alike
            && conditions.iter().all(|guard| same(self.guard(guard), identity.guard(guard)))
            && same(self.assumptions(), identity.assumptions())
            && model
                .machine_ids()
                .all(|id| same(self.spell_machine(id), identity.spell_machine(self.machine(id))))
    }

    fn instances(&self) -> [&'a Instance; 2] {
        self.pair.map(|instance| &self.symmetry.instances[instance])
    }

    fn machine(&self, id: MachineId) -> MachineId {
        let [first, second] = self.instances();
        swapped(id, &first.machines, &second.machines)
    }

    fn slot(&self, slot: usize) -> usize {
        let [first, second] = self.instances();
        swapped(slot, &first.slots, &second.slots)
    }

    fn signal(&self, signal: SignalId) -> usize {
        let [first, second] = self.instances();
        swapped(signal.index(), &first.signals, &second.signals)
    }

    fn references(&self, place: Place) -> impl Iterator<Item = &'a [Word]> + use<'a> {
        let here =
            self.symmetry.references.iter().filter(move |reference| reference.place == place);
        here.map(|reference| &reference.values[..])
    }

    fn value(&self, place: Place, value: Word) -> Word {
        let [a, b] = self.pair;
        self.references(place)
            .fold(value, |value, values| swapped(value, &[values[a]], &[values[b]]))
    }

    fn node(&self, id: MachineId, node: usize) -> Word {
        self.value(Place::Node(id), node as Word)
    }

    fn assumptions(&mut self) -> Option<String> {
        sorted(self.model.assumptions.iter().map(|assumption| self.guard(&assumption.guard)))
    }

    fn place_in_list(&self, position: usize) -> String {
        if self.is_ordered { format!("{position}:") } else { String::new() }
    }

    fn spell_machine(&mut self, id: MachineId) -> Option<String> {
        timed_checkpoint();
        let machine = &self.model.machines[id];
        let nodes = machine.nodes.iter().enumerate().map(|(at, node)| {
            Some(format!(
                "{}{}{}",
                self.place_in_list(at),
                self.node(id, at),
                self.spell_node(id, node)?
            ))
        });
        Some(format!("{}{}", machine.must_move, sorted(nodes)?))
    }

    fn spell_node(&mut self, id: MachineId, node: &Node) -> Option<String> {
        node.member_moves.is_none().then_some(())?;
        let emits = sorted(node.emits.iter().map(|&signal| Some(self.signal(signal).to_string())))?;
        let edges = sorted(
            node.edges
                .iter()
                .enumerate()
                .map(|(at, edge)| Some(self.place_in_list(at) + &self.spell_edge(id, edge)?)),
        )?;
        self.locals.clear();
        let entry = self.actions(&node.entry)?;
        let delay = sorted(node.delay.iter().map(|delay| self.code(&delay.possible)))?;
        Some(format!("({emits}{}{entry}{delay}{edges})", node.is_final))
    }

    fn spell_edge(&mut self, id: MachineId, edge: &Edge) -> Option<String> {
        let guards = sorted(edge.guards.iter().map(|guard| self.guard(guard)))?;
        self.locals.clear();
        let mut moves = String::new();
        for Side { machine, edge, .. } in self.model.sides(id, edge) {
            let (action, to) = (self.actions(&edge.action)?, self.node(machine, edge.to.index()));
            let partner = (machine != id).then(|| self.machine(machine));
            moves += &format!("{partner:?}{to}{action}");
        }
        Some(format!("({moves}{guards}{:?})", (edge.is_else, edge.fairness, edge.interrupts)))
    }

    fn guard(&mut self, guard: &Guard) -> Option<String> {
        Some(match *guard {
            Formula::Atom(Atom::Signal(signal)) => format!("signal {}", self.signal(signal)),
            Formula::Atom(Atom::At(id, node)) => {
                format!("at {:?} {}", self.machine(id), self.node(id, node.index()))
            }
            Formula::Atom(Atom::Emits(id, signal)) => {
                format!("emits {:?} {}", self.machine(id), self.signal(signal))
            }
            Formula::Atom(Atom::Data(predicate)) => {
                self.locals.clear();
                format!("data {}", self.code(&self.model.extension.predicates[predicate].0)?)
            }
            Formula::Atom(Atom::Ready(id)) => format!("ready {:?}", self.machine(id)),
            Formula::Atom(Atom::Terminated) => "terminated".to_owned(),
            Formula::Atom(_) => return None,
            Formula::Apply(Operator::Implies, ref operands) => {
                format!("implies({},{})", self.guard(&operands[0])?, self.guard(&operands[1])?)
            }
            Formula::Apply(operator, ref operands) => {
                format!(
                    "{operator:?}{}",
                    sorted(operands.iter().map(|operand| self.guard(operand)))?
                )
            }
        })
    }

    /// A reference may only be assigned a constant, or compared with one for equality.
    fn with_constant(&self, place: &LValue, other: &Code) -> Option<String> {
        let &LValue::Slot(_, slot) = place else { return None };
        let value = self.value(Place::Slot(slot), other.constant()?);
        Some(format!("(slot {} with {value})", self.slot(slot)))
    }

    fn local(&mut self, local: usize) -> String {
        if !self.locals.contains(&local) {
            self.locals.push(local);
        }
        format!("local {}", self.locals.iter().take_while(|&&other| other != local).count())
    }

    fn place(&mut self, place: &LValue) -> Option<String> {
        match *place {
            LValue::Local(local) => Some(self.local(local)),
            LValue::Slot(_, slot) => {
                let is_reference = self.references(Place::Slot(slot)).next().is_some();
                (!is_reference).then(|| format!("slot {}", self.slot(slot)))
            }
            LValue::Element(id, ref index) => {
                let slots = self.model.extension.variables[id].slots();
                let (first, length) = (self.slot(slots.start), slots.len());
                slots.map(|slot| self.slot(slot)).eq(first..first + length).then_some(())?;
                Some(format!("element({first},{length},{})", self.code(index)?))
            }
        }
    }

    fn codes(&mut self, codes: &[Code]) -> Option<String> {
        let parts: Vec<String> = codes.iter().map(|code| self.code(code)).collect::<Option<_>>()?;
        Some(format!("({})", parts.join(",")))
    }

    fn code(&mut self, code: &Code) -> Option<String> {
        if let CodeKind::Apply(op @ (Op::Equal | Op::Unequal), operands) = &code.kind {
            for (read, other) in [(&operands[0], &operands[1]), (&operands[1], &operands[0])] {
                if let CodeKind::Read(place) = &read.kind
                    && let Some(comparison) = self.with_constant(place, other)
                {
                    return Some(format!("{op:?}{comparison}"));
                }
            }
        }
        Some(match &code.kind {
            CodeKind::Constant(value) => format!("{:?} {value}", code.ty),
            CodeKind::Read(place) => self.place(place)?,
            CodeKind::Input(input) => format!("input {input}"),
            CodeKind::Apply(op, operands) => format!("{op:?}{}", self.codes(&operands[..])?),
            CodeKind::Choose(operands) => format!("choose{}", self.codes(&operands[..])?),
            CodeKind::Draw(law, arguments) => format!("{law:?}{}", self.codes(arguments)?),
            CodeKind::Call(function, arguments) => {
                let function = &self.model.extension.functions[*function];
                let own = function.parameters.iter().chain([&function.result]);
                let own = Vec::from_iter(own.map(|&local| self.local(local))).join(",");
                (self.call_depth < DEEPEST_CALL).then(|| self.call_depth += 1)?;
                let body = self.actions(&function.body);
                self.call_depth -= 1;
                format!("call({own}){}{}", body?, self.codes(arguments)?)
            }
        })
    }

    fn actions(&mut self, actions: &[Action]) -> Option<String> {
        let mut spell = |action: &Action| {
            Some(match action {
                Action::Assign(place, value, _) => match self.with_constant(place, value) {
                    Some(assignment) => format!("assign{assignment}"),
                    None => format!("assign({},{})", self.place(place)?, self.code(value)?),
                },
                Action::Evaluate(call) => self.code(call)?,
                Action::If(test, then, otherwise) => {
                    format!(
                        "if({}){}{}",
                        self.code(test)?,
                        self.actions(then)?,
                        self.actions(otherwise)?
                    )
                }
                Action::Loop { test, body, step, .. } => {
                    format!(
                        "loop({}){}{}",
                        self.code(test)?,
                        self.actions(body)?,
                        self.actions(step)?
                    )
                }
                Action::Break | Action::Continue | Action::Return => format!("{action:?}"),
            })
        };
        let parts: Vec<String> = actions.iter().map(&mut spell).collect::<Option<_>>()?;
        Some(format!("{{{}}}", parts.join(";")))
    }
}
