//! Generates the functions that the header declares.

use std::collections::{BTreeMap, BTreeSet};

use super::definition::{Access, Definition};
use super::layout::{Layout, constant_wait};
use super::logic::{all, any, not};
use super::translator::{Body, Translator};
use crate::base::Span;
use crate::export::c::buffering;
use crate::export::c::places::{path_with, spread};
use crate::export::c::syntax::{CExpr, CExprKind, CStatement, Record};
use crate::model::code::{DataVariableId, Word};
use crate::model::controller::Role;
use crate::model::semantics::first_waits;
use crate::model::{MachineId, NodeId};

/// By machine, the variables that it writes.
pub type Writes = BTreeMap<MachineId, BTreeSet<DataVariableId>>;

fn in_state(path: &str, indices: Vec<CExpr>) -> CExpr {
    path_with(&format!("state->{path}"), indices)
}

fn with_state(function: &str) -> CExpr {
    Access::None.call(function, vec![CExpr::leaf("state")])
}

/// `pointers` are the parameters that it keeps besides the state.
fn declare_work(pointers: &[&str]) -> [CStatement; 2] {
    let fields = String::from_iter(pointers.iter().map(|name| format!(", .{name} = {name}")));
    // The operands are not printed. They say what the text reads.
    let value = CExpr::new(
        CExprKind::Leaf(format!("{{.now = state, .next = *state{fields}}}")),
        ["state"].iter().chain(pointers).map(CExpr::leaf),
    );
    [
        CStatement::Declare("work step".to_owned(), Some(value)),
        CStatement::Declare("work *const s".to_owned(), Some(CExpr::leaf("step").prefixed("&"))),
    ]
}

fn commit() -> CStatement {
    CStatement::assign(CExpr::leaf("state").prefixed("*"), CExpr::field(Record::Work, "next"))
}

impl Layout<'_> {
    fn put_at(
        &self,
        machine: MachineId,
        node: NodeId,
        wait: Word,
    ) -> impl Iterator<Item = CStatement> {
        let node = CStatement::assign(
            in_state(&self.symbols.machines[machine.index()].field, Vec::new()),
            self.node(machine, node),
        );
        [node].into_iter().chain(self.wait(machine).map(|(field, ty)| {
            CStatement::assign(in_state(field, Vec::new()), self.literal(wait, ty))
        }))
    }

    pub fn init(&self) -> Result<Definition, (Span, String)> {
        let mut body = Vec::new();
        for (id, machine) in self.controller.own_machines() {
            let wait = first_waits(&self.controller.model, &machine.nodes[machine.initial[0]])
                .next()
                .flatten()
                .unwrap_or(Ok(0));
            body.extend(self.put_at(
                id,
                machine.initial[0],
                wait.map_err(|fault| (fault.span, fault.message))?,
            ));
        }
        for id in self.controller.variables(&[Role::State, Role::Shared]) {
            let (variable, place, ty) = (
                &self.extension.variables[id],
                &self.symbols.places[id.index()],
                self.variable_type(id),
            );
            let (values, set) =
                (&self.extension.initial[variable.slots()], |indices: Vec<CExpr>, value: Word| {
                    CStatement::assign(in_state(&place.path, indices), self.literal(value, ty))
                });
            match variable.size.filter(|_| values.iter().all(|&value| value == values[0])) {
                Some(size) => body.push(CStatement::for_each_index(size, |index| {
                    set(spread(index, &place.sizes), values[0])
                })),
                None => body.extend(
                    values
                        .iter()
                        .enumerate()
                        .map(|(at, &value)| set(self.symbols.indices_of(id, at), value)),
                ),
            }
        }
        Ok(Definition::function(
            &self.symbols.prefixed("void $p_init"),
            &[self.symbols.prefixed("$p_state *state")],
            body,
        ))
    }

    pub fn read_outputs(&self) -> Definition {
        let (symbols, emitters) = (&self.symbols, self.controller.model.emitters());
        let is_at = |&(machine, node): &(MachineId, NodeId)| {
            in_state(&symbols.machines[machine.index()].field, Vec::new())
                .compare("==", self.node(machine, node))
        };
        let mut body = vec![CStatement::Declare(
            symbols.prefixed("$p_outputs outputs"),
            Some(CExpr::leaf("{0}")),
        )];
        for signal in &self.controller.output_signals {
            let own = emitters[signal.index()]
                .iter()
                .filter(|emitter| self.controller.machines.binary_search(&emitter.0).is_ok());
            body.push(CStatement::assign(
                path_with(&format!("outputs.{}", symbols.signals[signal.index()]), Vec::new()),
                any(own.map(is_at)),
            ));
        }
        body.push(CStatement::Return(Some(CExpr::leaf("outputs"))));
        Definition::function(
            &symbols.prefixed("$p_outputs $p_read_outputs"),
            &[symbols.prefixed("const $p_state *state")],
            body,
        )
    }

    /// Whether a guard tests a signal that the controller emits.
    pub fn hears_itself(&self) -> bool {
        !self.controller.usage.signals.is_disjoint(&self.controller.output_signals)
    }

    fn tick(&self) -> Option<CExpr> {
        Some(CExpr::field(
            Record::Work,
            &format!("inputs->{}", self.symbols.signals[self.extension.clocks.tick?.index()]),
        ))
    }

    /// A write to a clock is still held at this point, or is not in a tick.
    fn advance_clocks(&self) -> impl Iterator<Item = CStatement> {
        self.extension.clock_tops().filter_map(|(slot, top)| {
            let id = DataVariableId::from_index(self.extension.position_of_slot(slot));
            let clock = self.symbols.element(
                Record::Next,
                id,
                self.symbols.indices_of(id, slot - self.extension.variables[id].first_slot),
            );
            let gains = all(self
                .tick()
                .into_iter()
                .chain([clock.clone().compare("<", self.literal(top, self.variable_type(id)))]));
            matches!(self.controller.roles[id.index()], Role::State | Role::Shared)
                .then(|| CStatement::when(gains, [CStatement::Evaluate(clock.postfixed("++"))]))
        })
    }
}

impl Translator<'_> {
    fn move_machines(&mut self, writes: &Writes) -> CStatement {
        let (layout, mut body) = (self.layout, Vec::new());
        let (model, symbols) = (&layout.controller.model, &layout.symbols);
        // This comes before all moves, since a rendezvous starts the delay of another machine.
        for (field, ty) in
            layout.controller.machines.iter().filter_map(|&machine| layout.wait(machine))
        {
            let wait = CExpr::field(Record::Next, field);
            body.push(CStatement::when(
                wait.clone().compare(">", layout.literal(0, ty)),
                [CStatement::Evaluate(wait.postfixed("--"))],
            ));
        }
        let hand_over = self.procedure(
            "hand_over".to_owned(),
            buffering::hand_over(model, symbols, &layout.buffered),
            Some(buffering::HAND_OVER_COMMENT),
        );
        let of_all = writes.values().flatten().copied().collect();
        for (position, (&machine, own)) in writes.iter().enumerate() {
            let has_turn = layout.turns.as_ref().map(|(_, turns)| {
                CExpr::field(Record::Work, "turn").compare("==", CExpr::leaf(&turns[position + 1]))
            });
            body.push(self.move_machine(
                machine,
                if has_turn.is_some() { &of_all } else { own },
                has_turn,
            ));
            body.extend((!own.is_disjoint(&layout.buffered)).then(|| hand_over.clone()));
        }
        body.extend(layout.advance_clocks().chain(buffering::commit(
            model,
            symbols,
            &layout.buffered,
        )));
        self.procedure("move_machines".to_owned(), body, None)
    }

    pub fn step(&mut self, writes: &Writes) -> Definition {
        let (layout, symbols) = (self.layout, &self.layout.symbols);
        let mut parameters = ["$p_state *state", "const $p_inputs *inputs"]
            .map(|parameter| symbols.prefixed(parameter))
            .to_vec();
        let mut body = declare_work(&["inputs"]).to_vec();
        if let Some((ty, turns)) = &layout.turns {
            let unless_tick = |tick: CExpr| {
                CExpr::new(
                    CExprKind::Conditional,
                    [tick, CExpr::leaf(&turns[0]), CExpr::leaf("turn")],
                )
            };
            parameters.push(format!("{ty} turn"));
            body.push(CStatement::assign(
                CExpr::field(Record::Work, "turn"),
                layout.tick().map_or(CExpr::leaf("turn"), unless_tick),
            ));
        }
        let of_state =
            |function: &str| Access::None.call(function, vec![CExpr::field(Record::Work, "now")]);
        let mut stages = Vec::from_iter(layout.hears_itself().then(|| {
            CStatement::assign(
                CExpr::field(Record::Work, "outputs"),
                of_state(&symbols.prefixed("$p_read_outputs")),
            )
        }));
        stages
            .push(CStatement::when(not(of_state("is_valid_state")), [self.fail("CORRUPT_STATE")]));
        let calls =
            [self.read_inputs(), self.check_assumptions(), Some(self.move_machines(writes))];
        stages.extend(
            calls.into_iter().flatten().map(|call| CStatement::when(self.has_no_fault(), [call])),
        );
        body.push(self.procedure("try_step".to_owned(), stages, None));
        body.push(CStatement::If(
            self.has_no_fault(),
            vec![commit()],
            vec![CStatement::Evaluate(with_state(&layout.fail_safe))],
        ));
        body.push(CStatement::Return(Some(CExpr::field(Record::Work, "fault"))));
        Definition::function(&symbols.prefixed("$p_fault $p_step"), &parameters, body)
    }

    /// Runs the entry of a safe node on a record of its own, so that a fault in it drops only its own writes.
    fn enter_safe_node(
        &mut self,
        machine: MachineId,
        node: NodeId,
        written: &BTreeSet<DataVariableId>,
    ) -> CStatement {
        let (symbols, field) =
            (&self.layout.symbols, &self.layout.symbols.machines[machine.index()].field);
        let entry = &self.layout.controller.model.machines[machine].nodes[node].entry;
        let ((), arrival) =
            self.within(Body { written: written.clone(), ..Body::default() }, |translator| {
                translator.action(entry, &format!("do_{field}_enter_safe"));
                translator.arrive(machine, node);
            });
        let [inner, outer] =
            ["enter_safe", "make_safe"].map(|verb| self.globals.fresh(&format!("{verb}_{field}")));
        self.safe_entries
            .push((inner.clone(), self.layout.controller.model.machines[machine].nodes[node].span));
        let body = declare_work(&[]).into_iter().chain([
            self.procedure(inner, arrival, None),
            CStatement::when(self.has_no_fault(), [commit()]),
        ]);
        self.definitions.push(Definition::function(
            &format!("static void {outer}"),
            &[symbols.prefixed("$p_state *state")],
            body.collect(),
        ));
        CStatement::Evaluate(with_state(&outer))
    }

    pub fn fail_safe(&mut self, writes: &Writes) -> Definition {
        let layout = self.layout;
        let mut body = vec![CStatement::when(
            not(with_state("is_valid_state")),
            [CStatement::Evaluate(with_state(&layout.symbols.prefixed("$p_init")))],
        )];
        for (id, machine) in layout.controller.own_machines() {
            let Some(safe) = machine.safe_node() else { continue };
            let wait = machine.nodes[safe]
                .delay
                .as_ref()
                .map_or(Some(0), |delay| constant_wait(layout.extension, delay));
            body.extend(layout.put_at(id, safe, wait.unwrap_or_default()));
            if wait.is_none() || !machine.nodes[safe].entry.is_empty() {
                body.push(self.enter_safe_node(id, safe, &writes[&id]));
            }
        }
        Definition::function(
            &format!("void {}", layout.fail_safe),
            &[layout.symbols.prefixed("$p_state *state")],
            body,
        )
    }
}
