//! Lowers the steps of machines with data, delays or interleaving.
//!
//! Every choice is an extra input: which machine moves, which edge it takes, and what it draws.
//! The next state is then a function of the state and the inputs. Two parallel edges with different
//! actions remain different steps, and fairness can refer to each.

use std::collections::BTreeMap;
use std::ops::Range;

use super::alignment::aligned_slots;
use super::execute::{Lowered, PathState, SymbolicExecutor, free_choice, number};
use super::{NetworkLowering, PredicateWires};
use crate::model::semantics::{first_waits, wait_range};
use crate::model::{
    Atom, Field, Formula, Guard, MachineId, NodeId, Operator, Partner, Side, TypedInput,
};
use crate::system::integer::Integer;
use crate::system::{
    Bit, Conjunct, FaultCondition, LoweringError, Role, System, Variable, VariableId, Wire,
};

/// The possible values of an initial delay are enumerated, so their number is limited.
const LONGEST_FIRST_DELAY: i64 = 5_000_000;

/// The data part of the state: the slots of all variables, then each machine's remaining delay.
struct FieldWires {
    fields: Vec<Field>,
    now: Vec<Integer>,
    next: Vec<Vec<Wire>>,
    /// `None` for a field with a single value, which needs no bit.
    variables: Vec<Option<VariableId>>,
    /// The typed inputs, which code reads like fields.
    inputs: Vec<Integer>,
}

/// Whether a machine may move in this step, and the input that decides it under interleaving.
#[derive(Clone, Copy)]
struct MachineTurn {
    is_given: Wire,
    input: Option<VariableId>,
}

/// A variable without bits has nothing to define, so its conjunct is always true.
fn definition(variable: Option<VariableId>, wire: Wire) -> Conjunct {
    Conjunct { wire, role: variable.map_or(Role::Constrains, Role::Defines) }
}

fn excluding_faults(fault: Wire) -> Conjunct {
    Conjunct { wire: !fault, role: Role::ExcludesFaults }
}

/// The input that [`free_choice`] has just added for `choice`, if it needed one.
fn last_input(system: &System, choice: &Integer) -> Option<VariableId> {
    (!choice.bits.is_empty()).then(|| VariableId::Input(system.variables.inputs.len() - 1))
}

impl FieldWires {
    /// The field with the range of all its bit patterns. A comparison assumes that an [`Integer`] is
    /// within its bounds, which the initial condition cannot assume but has to establish.
    fn unconstrained(&self, field: usize) -> Integer {
        let Integer { low, bits, .. } = self.now[field].clone();
        Integer { high: &low + (num_bigint::BigInt::from(1) << bits.len()) - 1, low, bits }
    }
}

/// By slot and machine: the condition and the value of each assignment.
type SlotWrites = BTreeMap<usize, BTreeMap<MachineId, Vec<(Wire, Integer)>>>;

/// Where a machine goes in a step: each case is a condition and the bits that it gives.
#[derive(Clone, Default)]
struct Arrivals {
    nodes: Vec<(Wire, Vec<Wire>)>,
    waits: Vec<(Wire, Vec<Wire>)>,
}

/// What the edges of all machines do. In a rendezvous an edge also moves another machine.
struct Effects {
    writes: SlotWrites,
    /// By machine.
    arrivals: Vec<Arrivals>,
    /// By machine: it has the turn, and it has an enabled edge.
    readiness: Vec<[Wire; 2]>,
}

impl NetworkLowering<'_> {
    fn add_fields(&mut self, system: &mut System) -> Result<FieldWires, LoweringError> {
        let (fields, mut now, mut next) =
            (self.model.fields().map_err(LoweringError::NotFinite)?, Vec::new(), Vec::new());
        let (mut bits_of, mut variables) = (Vec::new(), Vec::new());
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
            bits_of.push(bits.clone().map(Bit::State).collect::<Vec<_>>());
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
        let mut inputs = Vec::new();
        for input in &self.model.extension.inputs {
            let bits = system.input_bits()..system.input_bits() + input.bits();
            bits_of.push(bits.clone().map(Bit::Input).collect());
            inputs.push(self.typed_input(input, bits.clone()));
            let size = num_bigint::BigUint::from(input.spread()) + 1u8;
            let variable = Variable { name: input.name.clone(), bits, size };
            system.variables.inputs.extend(Some(variable).filter(|_| input.bits() > 0));
        }
        let group =
            |numbers: Vec<usize>| numbers.into_iter().map(|at| bits_of[at].clone()).collect();
        system.order_hints.aligned =
            aligned_slots(self.model, &fields).into_iter().map(group).collect();
        Ok(FieldWires { fields, now, next, variables, inputs })
    }

    /// The value of [`TypedInput::decode`].
    fn typed_input(&mut self, input: &TypedInput, bits: Range<usize>) -> Integer {
        let code: Vec<Wire> = bits.rev().map(|bit| self.circuit.bit(Bit::Input(bit))).collect();
        let last = crate::system::bits::constant(&input.spread().into(), code.len());
        let is_over = self.circuit.is_below(&last, &code);
        let [low, high] = input.ends.map(Into::into);
        Integer { low, bits: self.circuit.choose_bits(is_over, &last, &code), high }
    }

    fn executor<'e>(
        &'e mut self,
        fields: &'e FieldWires,
        system: &'e mut System,
    ) -> SymbolicExecutor<'e> {
        let (extension, circuit) = (&self.model.extension, &mut self.circuit);
        SymbolicExecutor {
            extension,
            circuit,
            slots: &fields.now,
            typed_inputs: &fields.inputs,
            inputs: &mut system.variables.inputs,
            paths: PathState::default(),
            faults: Vec::new(),
            actions_run: 0,
        }
    }

    pub(super) fn lower_extended(&mut self, system: &mut System) -> Result<(), LoweringError> {
        let (model, signal_bits) = (self.model, system.input_bits());
        let (fields, slots) = (self.add_fields(system)?, model.extension.initial.len());
        for (code, _) in &model.extension.predicates {
            let mut executor = self.executor(&fields, system);
            let (holds, faults) = (executor.test(code)?, executor.faults);
            let is_undefined = self.circuit.any(faults);
            let holds = self.circuit.and(holds, !is_undefined);
            self.predicates.push(PredicateWires { holds, is_undefined });
        }
        for (field, &value) in model.extension.initial.iter().enumerate() {
            let starts = self.circuit.integers_equal(&fields.unconstrained(field), &number(value));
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
        let arrivals = vec![Arrivals::default(); model.machines.len()];
        let (mut effects, mut choices) =
            (Effects { writes: SlotWrites::new(), arrivals, readiness: Vec::new() }, Vec::new());
        for (ready, remaining) in self.ready.iter_mut().zip(&fields.now[slots..]) {
            *ready = self.circuit.integers_equal(remaining, &number(0));
        }
        for id in model.machine_ids() {
            let field = slots + id.index();
            let first = self.initial_delay(id, &fields, field)?;
            let variable = fields.variables[field].unwrap_or(VariableId::State(id.index()));
            system.behaviour.initial.push(Conjunct::defining(variable, first));
            let is_given = self.circuit.integers_equal(&turn, &number((id.index() % turns) as i64));
            let is_given = self.circuit.and(is_given, !self.tick().unwrap_or(Wire::FALSE));
            let turn = MachineTurn { is_given, input };
            choices.push(self.machine_steps(id, turn, &fields, &mut effects, system)?);
        }
        if model.extension.steps_take_edges {
            let is_used = self.turn_is_used(&effects.readiness);
            system.behaviour.transition.push(definition(input, is_used));
        }
        for ((id, choice), arrivals) in model.machine_ids().zip(choices).zip(&effects.arrivals) {
            system.behaviour.transition.extend(choice);
            system.behaviour.transition.extend(self.arrival_steps(id, &fields, arrivals));
        }
        for slot in 0..slots {
            self.slot_steps(
                slot,
                &fields,
                effects.writes.remove(&slot).unwrap_or_default(),
                system,
            );
        }
        system.variables.choice_bits = system.input_bits() - signal_bits;
        Ok(())
    }

    /// The condition that the machine with the turn has an enabled edge, or that none has one.
    fn turn_is_used(&mut self, readiness: &[[Wire; 2]]) -> Wire {
        let all_are_blocked = !self.circuit.any(readiness.iter().map(|machine| machine[1]));
        let uses =
            readiness.iter().map(|&[has_turn, can_move]| self.circuit.and(has_turn, can_move));
        let uses: Vec<Wire> = uses.chain([all_are_blocked]).collect();
        self.circuit.any(uses)
    }

    fn tick(&self) -> Option<Wire> {
        self.model.extension.clocks.tick.map(|tick| self.signals[tick.index()])
    }

    /// The next bits of a clock that no machine sets.
    fn advanced(&mut self, clock: &Integer, top: i64) -> Vec<Wire> {
        let later = self.circuit.integer_sum(&[clock.clone(), number(1)]);
        let later = self.circuit.offset_from(&later, &clock.low, clock.bits.len());
        let is_running = self.circuit.integer_less(clock, &number(top));
        let gains = self.circuit.and(is_running, self.tick().unwrap_or(Wire::TRUE));
        self.circuit.choose_bits(gains, &later, &clock.bits)
    }

    fn initial_delay(&mut self, id: MachineId, fields: &FieldWires, field: usize) -> Lowered<Wire> {
        let (machine, remaining, mut cases) =
            (&self.model.machines[id], fields.unconstrained(field), Vec::new());
        for &node in &machine.initial {
            let extension = &self.model.extension;
            if let Some([least, greatest]) =
                wait_range(extension, &machine.nodes[node], &extension.initial)
            {
                cases.push((
                    node,
                    self.circuit.integer_within(&remaining, &least.into(), &greatest.into()),
                ));
                continue;
            }
            if first_waits(self.model, &machine.nodes[node]).nth(1).is_some()
                && fields.fields[field].high > LONGEST_FIRST_DELAY
            {
                return Err((
                    machine.nodes[node].span,
                    format!(
                        "a machine that starts with a drawn delay other than a plain range may have none over {LONGEST_FIRST_DELAY}"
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

    /// The condition that a guard has no value: a predicate in it is undefined, and no other operand
    /// decides the result. This is Kleene's strong three-valued logic.
    fn is_undefined(&mut self, guard: &Guard) -> Wire {
        let Formula::Apply(operator, operands) = guard else {
            return if let Formula::Atom(Atom::Data(predicate)) = guard {
                self.predicates[*predicate].is_undefined
            } else {
                Wire::FALSE
            };
        };
        let undefined: Vec<Wire> =
            operands.iter().map(|operand| self.is_undefined(operand)).collect();
        if undefined.iter().all(|&wire| wire == Wire::FALSE) {
            return Wire::FALSE;
        }
        let mut conditions = vec![self.circuit.any(undefined.iter().copied())];
        for (position, operand) in operands.iter().enumerate() {
            let Some(decisive) = operator.deciding_value(position) else { break };
            let decides = self.guard(operand).negated_if(!decisive);
            conditions.push(self.circuit.or(undefined[position], !decides));
        }
        self.circuit.all(conditions)
    }

    /// The condition that `bits` equal the value of the case that holds, or `otherwise` if none does.
    fn takes_value(
        &mut self,
        bits: &[Wire],
        cases: &[(Wire, Vec<Wire>)],
        otherwise: &[Wire],
    ) -> Wire {
        let none = !self.circuit.any(cases.iter().map(|&(when, _)| when));
        let value = |bit: usize| {
            let terms = cases
                .iter()
                .map(|(when, value)| (*when, value[bit]))
                .chain([(none, otherwise[bit])]);
            let terms: Vec<Wire> =
                terms.map(|(when, value)| self.circuit.and(when, value)).collect();
            self.circuit.any(terms)
        };
        let value: Vec<Wire> = (0..bits.len()).map(value).collect();
        self.circuit.are_equal(bits, &value)
    }

    /// The faults of a machine at `node` that do not depend on the edge that it takes.
    fn faults_at(&mut self, id: MachineId, node: NodeId, enabled: &[Wire]) -> Wire {
        let (machine, ready) = (&self.model.machines[id], self.ready[id.index()]);
        let is_blocked = !self.circuit.any(enabled.iter().copied());
        let mut faults =
            vec![self.circuit.all([Wire::constant(machine.must_move), ready, is_blocked])];
        for edge in &machine.nodes[node].edges {
            let is_undefined =
                self.is_undefined(&Formula::Apply(Operator::Or, edge.guards.clone()));
            faults.push(
                self.circuit.and(is_undefined, if edge.interrupts { Wire::TRUE } else { ready }),
            );
        }
        self.circuit.any(faults)
    }

    /// Adds what a machine's edges do to `effects`, and returns the conjuncts on its choice of one.
    fn machine_steps(
        &mut self,
        id: MachineId,
        turn: MachineTurn,
        fields: &FieldWires,
        effects: &mut Effects,
        system: &mut System,
    ) -> Lowered<[Conjunct; 2]> {
        let (model, machine) = (self.model, &self.model.machines[id]);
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
        let (mut moves, mut faults, mut can_move) = (Vec::new(), Vec::new(), Vec::new());
        for node in machine.node_ids() {
            let (at_node, enabled) = (self.at_any(id, [node]), self.enabled(id, node).0);
            let fails = self.faults_at(id, node, &enabled);
            faults.push(self.circuit.and(at_node, fails));
            self.fault_conditions.push(FaultCondition { runs: at_node, fails });
            can_move.push((node, self.circuit.any(enabled.iter().copied())));
            self.add_edge_fairness(id, node, turn.input.unwrap_or(edge_input), &enabled, &chosen);
            for (position, ((edge, &enabled), &chosen)) in
                machine.nodes[node].edges.iter().zip(&enabled).zip(&chosen).enumerate()
            {
                let taken = *moves.push_mut(self.circuit.all([at_node, enabled, chosen]));
                self.note_edge(id, node, position, taken);
                if let Some(Partner { machine, from, edge }) = edge.partner() {
                    self.note_edge(machine, from, edge, taken);
                }
                let mut executor = self.executor(fields, system);
                model.actions_of(id, edge).try_for_each(|action| executor.run(action))?;
                let wait = |Side { target, .. }| match &target.delay {
                    Some(delay) => executor.wait(&delay.possible),
                    None => Ok(number(0)),
                };
                let waits: Vec<Integer> =
                    model.sides(id, edge).map(wait).collect::<Lowered<_>>()?;
                let SymbolicExecutor { paths, faults: mut failures, .. } = executor;
                failures.retain(|&fails| fails != Wire::FALSE);
                self.fault_conditions
                    .extend(failures.iter().map(|&fails| FaultCondition { runs: taken, fails }));
                let fails = self.circuit.any(failures);
                faults.push(self.circuit.and(taken, fails));
                for (Side { machine, edge, .. }, wait) in model.sides(id, edge).zip(waits) {
                    let Arrivals { nodes, waits } = &mut effects.arrivals[machine.index()];
                    let width = fields.next[model.extension.initial.len() + machine.index()].len();
                    waits.push((taken, self.circuit.offset_from(&wait, &0.into(), width)));
                    let code = self.codes[machine.index()][edge.to.index()];
                    let bit = |weight: usize| Wire::constant(code >> weight & 1 == 1);
                    nodes.push((
                        taken,
                        (0..model.machines[machine].bits()).rev().map(bit).collect(),
                    ));
                }
                for (slot, (is_written, value)) in paths.written {
                    (effects.writes)
                        .entry(slot)
                        .or_default()
                        .entry(id)
                        .or_default()
                        .push((self.circuit.and(taken, is_written), value));
                }
            }
        }
        let (can_move, moves) = (self.by_node(id, false, can_move), self.circuit.any(moves));
        let (is_valid, fault) =
            (self.circuit.any([!turn.is_given, !can_move, moves]), self.circuit.any(faults));
        self.faults.push(fault);
        self.other_moves.extend(model.extension.steps_take_edges.then_some(moves));
        effects.readiness.push([turn.is_given, can_move]);
        Ok([Conjunct::defining(edge_input, is_valid), excluding_faults(fault)])
    }

    /// The conjuncts that define a machine's next node and its remaining delay.
    fn arrival_steps(
        &mut self,
        id: MachineId,
        fields: &FieldWires,
        Arrivals { nodes, waits }: &Arrivals,
    ) -> [Conjunct; 2] {
        let field = self.model.extension.initial.len() + id.index();
        let (remaining, width) = (&fields.now[field], fields.next[field].len());
        let counted_down = self.circuit.integer_sum(&[remaining.clone(), number(-1)]);
        let counted_down = self.circuit.offset_from(&counted_down, &0.into(), width);
        let counted_down =
            self.circuit.choose_bits(self.ready[id.index()], &remaining.bits, &counted_down);
        let (now, next) = (self.now[id.index()].clone(), self.next[id.index()].clone());
        let (arrives, waits) = (
            self.takes_value(&next, nodes, &now),
            self.takes_value(&fields.next[field], waits, &counted_down),
        );
        self.busy[id.index()] = !self.circuit.are_equal(&remaining.bits, &fields.next[field]);
        [
            Conjunct::defining(VariableId::State(id.index()), arrives),
            definition(fields.variables[field], waits),
        ]
    }

    fn slot_steps(
        &mut self,
        slot: usize,
        fields: &FieldWires,
        writers: BTreeMap<MachineId, Vec<(Wire, Integer)>>,
        system: &mut System,
    ) {
        let (now, next) = (&fields.now[slot], &fields.next[slot]);
        let changes = !self.circuit.are_equal(&now.bits, next);
        let (mut cases, mut writes) = (Vec::new(), Vec::new());
        for (id, assignments) in writers {
            let is_written = self.circuit.any(assignments.iter().map(|&(when, _)| when));
            let changes_it = self.circuit.and(is_written, changes);
            self.busy[id.index()] = self.circuit.or(self.busy[id.index()], changes_it);
            writes.push(is_written);
            cases.extend(assignments.iter().map(|(when, value)| {
                (*when, self.circuit.offset_from(value, &now.low, next.len()))
            }));
        }
        let conflict = if self.model.extension.is_interleaved {
            Wire::FALSE
        } else {
            self.circuit.one_and_two(&writes).1
        };
        self.faults.push(conflict);
        self.fault_conditions.push(FaultCondition { runs: Wire::TRUE, fails: conflict });
        let mut unwritten = now.bits.clone();
        if self.model.extension.clocks.has_slot(slot) {
            unwritten = self.advanced(now, fields.fields[slot].high);
            self.other_moves.push(changes);
        }
        let is_updated = self.takes_value(next, &cases, &unwritten);
        system
            .behaviour
            .transition
            .extend([excluding_faults(conflict), definition(fields.variables[slot], is_updated)]);
    }
}
