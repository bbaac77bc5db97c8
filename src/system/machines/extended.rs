//! Lowers the steps of machines with data, delays or interleaving.
//!
//! Which machine moves, which edge it takes and what it draws are inputs here. So two edges with
//! the same ends stay apart, and fairness can speak of each.

use std::collections::BTreeMap;

use super::Lowering;
use super::alignment::aligned_slots;
use super::execute::{Executor, Lowered, Paths, free_choice, number};
use crate::model::semantics::first_waits;
use crate::model::{Atom, Field, Formula, Guard, MachineId, NodeId, Operator};
use crate::system::integer::Integer;
use crate::system::{
    Bit, Conjunct, FaultCondition, LoweringError, Role, System, Variable, VariableId, Wire,
};

/// The initial delays are listed one by one.
const LONGEST_FIRST_DELAY: i64 = 5_000_000;

/// The fields of the state: slots first, then each machine's delay.
struct Fields {
    fields: Vec<Field>,
    now: Vec<Integer>,
    next: Vec<Vec<Wire>>,
    /// `None` for a field with a single value, which needs no bit.
    variables: Vec<Option<VariableId>>,
}

/// Whether a machine may move in this step, and the input that decides it under interleaving.
#[derive(Clone, Copy)]
struct Turn {
    is_given: Wire,
    input: Option<VariableId>,
}

/// A variable without bits has nothing to define, so its conjunct is always true.
fn definition(variable: Option<VariableId>, wire: Wire) -> Conjunct {
    Conjunct { wire, role: variable.map_or(Role::Constrains, Role::Defines) }
}

fn excluding(fault: Wire) -> Conjunct {
    Conjunct { wire: !fault, role: Role::ExcludesFaults }
}

/// The input that [`free_choice`] has just added for `choice`, if it needed one.
fn last_input(system: &System, choice: &Integer) -> Option<VariableId> {
    (!choice.bits.is_empty()).then(|| VariableId::Input(system.variables.inputs.len() - 1))
}

impl Fields {
    /// A comparison takes an integer's bounds for granted. The initial states have yet to set them.
    fn any_code(&self, field: usize) -> Integer {
        let Integer { low, bits, .. } = self.now[field].clone();
        Integer { high: &low + (num_bigint::BigInt::from(1) << bits.len()) - 1, low, bits }
    }
}

/// By slot: the machines that can write it, each with when it does and what.
type Writers = BTreeMap<usize, BTreeMap<MachineId, Vec<(Wire, Integer)>>>;

impl Lowering<'_> {
    fn add_fields(&mut self, system: &mut System) -> Result<Fields, LoweringError> {
        let (fields, mut now, mut next) =
            (self.model.fields().map_err(LoweringError::NotFinite)?, Vec::new(), Vec::new());
        let (mut places, mut variables) = (Vec::new(), Vec::new());
        for field in &fields {
            let bits = system.state_bits()..system.state_bits() + field.bits();
            let mut wires = |kind: fn(usize) -> Bit| {
                bits.clone().rev().map(|bit| self.circuit.bit(kind(bit))).collect()
            };
            now.push(Integer {
                low: field.low.into(),
                bits: wires(Bit::State),
                high: field.high.into(),
            });
            next.push(wires(Bit::Next));
            places.push(bits.clone().map(Bit::State).collect::<Vec<_>>());
            let size = num_bigint::BigUint::from(field.high.abs_diff(field.low)) + 1u8;
            variables.push(
                (!bits.is_empty()).then_some(VariableId::State(system.variables.state.len())),
            );
            system.variables.state.extend((!bits.is_empty()).then(|| Variable {
                name: field.name.clone(),
                bits,
                size,
            }));
        }
        let group =
            |slots: Vec<usize>| slots.into_iter().map(|slot| places[slot].clone()).collect();
        system.order_hints.aligned =
            aligned_slots(self.model, &fields).into_iter().map(group).collect();
        Ok(Fields { fields, now, next, variables })
    }

    fn executor<'e>(&'e mut self, fields: &'e Fields, system: &'e mut System) -> Executor<'e> {
        let (extension, circuit) = (&self.model.extension, &mut self.circuit);
        Executor {
            extension,
            circuit,
            slots: &fields.now,
            inputs: &mut system.variables.inputs,
            paths: Paths::default(),
            faults: Vec::new(),
            actions_run: 0,
        }
    }

    pub(super) fn extend(&mut self, system: &mut System) -> Result<(), LoweringError> {
        let (model, raised) = (self.model, system.input_bits());
        let (fields, slots) = (self.add_fields(system)?, model.extension.initial.len());
        for (code, _) in &model.extension.predicates {
            let mut executor = self.executor(&fields, system);
            let (holds, faults) = (executor.test(code)?, executor.faults);
            let has_no_value = self.circuit.any(faults);
            self.predicates.push([self.circuit.and(holds, !has_no_value), has_no_value]);
        }
        for (field, &value) in model.extension.initial.iter().enumerate() {
            let starts = self.circuit.integers_equal(&fields.any_code(field), &number(value));
            system.behaviour.initial.push(definition(fields.variables[field], starts));
        }
        let turns = if model.extension.is_interleaved { model.machines.len() } else { 1 };
        let turn = free_choice(
            &mut self.circuit,
            &mut system.variables.inputs,
            "(turn)".to_owned(),
            &turns.into(),
        );
        let (input, is_valid) =
            (last_input(system, &turn), self.circuit.integer_less(&turn, &number(turns as i64)));
        system.behaviour.transition.push(definition(input, is_valid));
        let mut writers = Writers::new();
        for id in model.machine_ids() {
            let field = slots + id.index();
            self.ready[id.index()] = self.circuit.integers_equal(&fields.now[field], &number(0));
            let first = self.first_wait(id, &fields, field)?;
            let variable = fields.variables[field].unwrap_or(VariableId::State(id.index()));
            system.behaviour.initial.push(Conjunct::defining(variable, first));
            let is_given = self.circuit.integers_equal(&turn, &number((id.index() % turns) as i64));
            self.machine_steps(id, Turn { is_given, input }, &fields, &mut writers, system)?;
        }
        for slot in 0..slots {
            self.slot_steps(slot, &fields, writers.remove(&slot).unwrap_or_default(), system);
        }
        system.variables.choice_bits = system.input_bits() - raised;
        Ok(())
    }

    fn first_wait(&mut self, id: MachineId, fields: &Fields, field: usize) -> Lowered<Wire> {
        let (machine, remaining, mut cases) =
            (&self.model.machines[id], fields.any_code(field), Vec::new());
        for &node in &machine.initial {
            if machine.nodes[node].delay.is_some()
                && fields.fields[field].high > LONGEST_FIRST_DELAY
            {
                return Err((
                    machine.nodes[node].span,
                    format!(
                        "a machine that starts with a delay may have none over {LONGEST_FIRST_DELAY}"
                    ),
                ));
            }
            let waits = first_waits(self.model, &machine.nodes[node]).flatten();
            let mut waits: Vec<i64> = waits
                .collect::<Result<_, _>>()
                .map_err(|fault| (fault.span, format!("at the start, {}", fault.message)))?;
            waits.sort_unstable();
            let within = |run: &[i64]| {
                self.circuit.integer_within(&remaining, &run[0].into(), &run[run.len() - 1].into())
            };
            let runs: Vec<Wire> = waits.chunk_by(|a, b| b - a <= 1).map(within).collect();
            cases.push((node, self.circuit.any(runs)));
        }
        Ok(self.by_node(id, false, cases))
    }

    /// Where a guard has no value, because one of its predicates that matters has none.
    fn lacks_value(&mut self, guard: &Guard) -> Wire {
        let Formula::Apply(operator, operands) = guard else {
            return if let Formula::Atom(Atom::Data(own)) = guard {
                self.predicates[*own][1]
            } else {
                Wire::FALSE
            };
        };
        let lacking: Vec<Wire> = operands.iter().map(|own| self.lacks_value(own)).collect();
        if lacking.iter().all(|&own| own == Wire::FALSE) {
            return Wire::FALSE;
        }
        let mut is_open = vec![self.circuit.any(lacking.iter().copied())];
        for (position, operand) in operands.iter().enumerate() {
            let decisive = match operator {
                Operator::And | Operator::Or => *operator == Operator::Or,
                Operator::Implies => position == 1,
                _ => break,
            };
            let decides = self.guard(operand).negated_if(!decisive);
            is_open.push(self.circuit.or(lacking[position], !decides));
        }
        self.circuit.all(is_open)
    }

    /// That `bits` take the value of the case that holds, and else of `otherwise`.
    fn becomes(&mut self, bits: &[Wire], cases: &[(Wire, Vec<Wire>)], otherwise: &[Wire]) -> Wire {
        let none = !self.circuit.any(cases.iter().map(|case| case.0));
        let value = |bit: usize| {
            let ways =
                cases.iter().map(|case| (case.0, case.1[bit])).chain([(none, otherwise[bit])]);
            let ways: Vec<Wire> = ways.map(|(when, own)| self.circuit.and(when, own)).collect();
            self.circuit.any(ways)
        };
        let value: Vec<Wire> = (0..bits.len()).map(value).collect();
        self.circuit.are_equal(bits, &value)
    }

    /// The faults of a machine at `node` that do not depend on what it does.
    fn faults_at(&mut self, id: MachineId, node: NodeId, enabled: &[Wire]) -> Wire {
        let (machine, ready) = (&self.model.machines[id], self.ready[id.index()]);
        let is_blocked = !self.circuit.any(enabled.iter().copied());
        let mut faults =
            vec![self.circuit.all([Wire::constant(machine.must_move), ready, is_blocked])];
        for edge in &machine.nodes[node].edges {
            let lacks_value = self.lacks_value(&Formula::Apply(Operator::Or, edge.guards.clone()));
            faults.push(
                self.circuit.and(lacks_value, if edge.interrupts { Wire::TRUE } else { ready }),
            );
        }
        self.circuit.any(faults)
    }

    fn machine_steps(
        &mut self,
        id: MachineId,
        turn: Turn,
        fields: &Fields,
        writers: &mut Writers,
        system: &mut System,
    ) -> Lowered<()> {
        let (machine, field) =
            (&self.model.machines[id], self.model.extension.initial.len() + id.index());
        let options = machine.nodes.iter().map(|node| node.edges.len()).fold(1, usize::max);
        let choice = free_choice(
            &mut self.circuit,
            &mut system.variables.inputs,
            format!("{}(edge)", machine.name),
            &options.into(),
        );
        let edge_input = last_input(system, &choice).unwrap_or(VariableId::State(id.index()));
        let chosen = |position: usize| {
            let is_chosen = self.circuit.integers_equal(&choice, &number(position as i64));
            self.circuit.and(is_chosen, turn.is_given)
        };
        let chosen: Vec<Wire> = (0..options).map(chosen).collect();
        let (mut nodes, mut waits, mut faults, mut can_move) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (remaining, width) = (&fields.now[field], fields.next[field].len());
        for node in machine.node_ids() {
            let (here, enabled) = (self.at_any(id, [node]), self.enabled(id, node).0);
            let fails = self.faults_at(id, node, &enabled);
            faults.push(self.circuit.and(here, fails));
            self.fault_conditions.push(FaultCondition { runs: here, fails });
            can_move.push((node, self.circuit.any(enabled.iter().copied())));
            self.add_edge_fairness(id, node, turn.input.unwrap_or(edge_input), &enabled, &chosen);
            for ((edge, &enabled), &chosen) in
                machine.nodes[node].edges.iter().zip(&enabled).zip(&chosen)
            {
                let (taken, target) =
                    (self.circuit.all([here, enabled, chosen]), &machine.nodes[edge.to]);
                let mut executor = self.executor(fields, system);
                executor.run(&edge.action)?;
                executor.run(&target.entry)?;
                let wait = target
                    .delay
                    .as_ref()
                    .map_or(Ok(number(0)), |delay| executor.wait(&delay.possible))?;
                let Executor { paths, faults: mut failures, .. } = executor;
                failures.retain(|&fails| fails != Wire::FALSE);
                self.fault_conditions
                    .extend(failures.iter().map(|&fails| FaultCondition { runs: taken, fails }));
                let fails = self.circuit.any(failures);
                faults.push(self.circuit.and(taken, fails));
                waits.push((taken, self.circuit.above(&wait, &0.into(), width)));
                let code = self.codes[id.index()][edge.to.index()];
                nodes.push((
                    taken,
                    (0..machine.bits())
                        .rev()
                        .map(|weight| Wire::constant(code >> weight & 1 == 1))
                        .collect(),
                ));
                for (slot, (is_written, value)) in paths.written {
                    writers
                        .entry(slot)
                        .or_default()
                        .entry(id)
                        .or_default()
                        .push((self.circuit.and(taken, is_written), value));
                }
            }
        }
        let (can_move, moves) =
            (self.by_node(id, false, can_move), self.circuit.any(nodes.iter().map(|own| own.0)));
        let (is_valid, fault) =
            (self.circuit.any([!turn.is_given, !can_move, moves]), self.circuit.any(faults));
        let counted_down = self.circuit.integer_sum(&[remaining.clone(), number(-1)]);
        let counted_down = self.circuit.above(&counted_down, &0.into(), width);
        let counted_down =
            self.circuit.choose_bits(self.ready[id.index()], &remaining.bits, &counted_down);
        let (now, next) = (self.now[id.index()].clone(), self.next[id.index()].clone());
        let (arrives, waits) = (
            self.becomes(&next, &nodes, &now),
            self.becomes(&fields.next[field], &waits, &counted_down),
        );
        system.behaviour.transition.extend([
            Conjunct::defining(edge_input, is_valid),
            excluding(fault),
            Conjunct::defining(VariableId::State(id.index()), arrives),
            definition(fields.variables[field], waits),
        ]);
        self.faults.push(fault);
        self.busy[id.index()] = !self.circuit.are_equal(&remaining.bits, &fields.next[field]);
        Ok(())
    }

    fn slot_steps(
        &mut self,
        slot: usize,
        fields: &Fields,
        writers: BTreeMap<MachineId, Vec<(Wire, Integer)>>,
        system: &mut System,
    ) {
        let (now, next) = (&fields.now[slot], &fields.next[slot]);
        let changes = !self.circuit.are_equal(&now.bits, next);
        let (mut cases, mut writes) = (Vec::new(), Vec::new());
        for (id, own) in writers {
            let is_written = self.circuit.any(own.iter().map(|write| write.0));
            let changes_it = self.circuit.and(is_written, changes);
            self.busy[id.index()] = self.circuit.or(self.busy[id.index()], changes_it);
            writes.push(is_written);
            cases.extend(
                own.iter()
                    .map(|(when, value)| (*when, self.circuit.above(value, &now.low, next.len()))),
            );
        }
        let conflict = if self.model.extension.is_interleaved {
            Wire::FALSE
        } else {
            self.circuit.one_and_two(&writes).1
        };
        self.faults.push(conflict);
        self.fault_conditions.push(FaultCondition { runs: Wire::TRUE, fails: conflict });
        let is_updated = self.becomes(next, &cases, &now.bits);
        system
            .behaviour
            .transition
            .extend([excluding(conflict), definition(fields.variables[slot], is_updated)]);
    }
}
