//! Lowers an interleaved network to events, and its guards to conditions.

use rustc_hash::FxHashMap;

use super::executor::{Cases, Executed, Executor, every_case};
use super::interval::Interval;
use super::terms::{TermId, Terms};
use super::{Command, EdgeId, Environment, Event, EventSystem};
use crate::base::cancellation::checkpoint;
use crate::model::code::{Op, Word};
use crate::model::{Atom, Edge, Formula, Guard, MachineId, Network, NodeId, Operator, StepInputs};

/// Each value of the inputs has its own events.
const MOST_ENVIRONMENTS: usize = 64;
const WIDEST_DOMAIN: Interval = [i32::MIN as Word, i32::MAX as Word];

/// Where a guard is true, and where it is false. Elsewhere it has no value.
#[derive(Clone, Copy)]
struct Truth {
    holds: TermId,
    fails: TermId,
}

pub struct EventLowering<'a> {
    model: &'a Network,
    pub system: EventSystem,
    emitters: Vec<Vec<(MachineId, NodeId)>>,
    /// By predicate and environment, with whether its code has several cases.
    predicates: FxHashMap<(usize, usize), (Truth, bool)>,
}

fn domains(model: &Network) -> Option<Vec<Interval>> {
    let nodes = model.machines.iter().map(|machine| Some([0, machine.nodes.len() as Word - 1]));
    let fits = |value: &Word| (WIDEST_DOMAIN[0]..=WIDEST_DOMAIN[1]).contains(value);
    let fields = model.unbounded_fields().ok()?;
    let slots = fields.iter().zip(&model.extension.initial).map(|(field, start)| {
        let low = if field.low == Word::MIN { WIDEST_DOMAIN[0] } else { field.low };
        let high = if field.high == Word::MAX { WIDEST_DOMAIN[1] } else { field.high };
        [low, high, *start].iter().all(fits).then_some([low, high])
    });
    nodes.chain(slots).collect()
}

fn every_input(model: &Network) -> Option<Vec<StepInputs>> {
    let mut all = vec![StepInputs::default()];
    let mut multiply = |options: u64, set: &dyn Fn(&mut StepInputs, u64)| {
        (options.saturating_mul(all.len() as u64) <= MOST_ENVIRONMENTS as u64).then_some(())?;
        let pairs = (0..options).flat_map(|option| all.iter().map(move |rest| (option, rest)));
        let extend = |(option, rest): (u64, &StepInputs)| {
            let mut inputs = rest.clone();
            set(&mut inputs, option);
            inputs
        };
        all = pairs.map(extend).collect();
        Some(())
    };
    for signal in model.inputs() {
        multiply(2, &|inputs, option| inputs.raised.extend((option == 1).then_some(signal)))?;
    }
    for input in &model.extension.inputs {
        let options = input.spread().saturating_add(1);
        multiply(options, &|inputs, option| inputs.values.push(input.decode(option)))?;
    }
    Some(all)
}

/// The operands of the conjunctions at the top of `guard`.
fn add_conjuncts<'g>(guard: &'g Guard, conjuncts: &mut Vec<&'g Guard>) {
    match guard {
        Formula::Apply(Operator::And, operands) => {
            operands.iter().for_each(|operand| add_conjuncts(operand, conjuncts))
        }
        _ => conjuncts.push(guard),
    }
}

impl<'a> EventLowering<'a> {
    /// Whether [`EventLowering::new`] is worth a try.
    pub fn suits(model: &Network) -> bool {
        let mut nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
        // A test against more than a place is taken to hold would be decided at once, and wrongly.
        let rules = model.net.iter().flat_map(|net| &net.rules);
        let mut tests = rules.flat_map(|rule| rule.needs.iter().chain(&rule.inhibitors));
        model.extension.is_interleaved
            && tests.all(|test| test.1 <= WIDEST_DOMAIN[1])
            && model.extension.continuous.is_none()
            && nodes.all(|node| {
                node.delay.is_none()
                    && node.member_moves.is_none()
                    && node.edges.iter().all(|edge| !edge.is_else)
            })
            && every_input(model).is_some()
    }

    /// `None` for a model in lock step, and for one with delays, reals, many inputs, very large
    /// numbers, or an edge with too many cases. It calls [`checkpoint`].
    pub fn new(model: &'a Network) -> Option<Self> {
        EventLowering::suits(model).then_some(())?;
        let nodes = model.machines.iter().map(|machine| {
            let mut nodes = Vec::from_iter(machine.initial.iter().map(|node| node.index() as Word));
            nodes.sort_unstable();
            nodes.dedup();
            nodes
        });
        let environment = |inputs| Environment { inputs, is_possible: TermId::TRUE };
        let system = EventSystem {
            terms: Terms::new(domains(model)?),
            initial: nodes.chain(model.extension.initial.iter().map(|&at| vec![at])).collect(),
            environments: every_input(model)?.into_iter().map(environment).collect(),
            events: Vec::new(),
            guard_faults: Vec::new(),
        };
        let (emitters, predicates) = (model.emitters(), FxHashMap::default());
        let mut lowering = EventLowering { model, system, emitters, predicates };
        for environment in 0..lowering.system.environments.len() {
            lowering.add_environment(environment)?;
        }
        lowering.system.guard_faults.retain(|&fault| fault != TermId::FALSE);
        (!lowering.system.terms.may_overflow).then_some(lowering)
    }

    fn add_environment(&mut self, environment: usize) -> Option<()> {
        let model = self.model;
        let assumptions = model.assumptions.iter();
        let assumed = assumptions.map(|assumption| self.holds(&assumption.guard, environment));
        let assumed = assumed.collect::<Option<Vec<TermId>>>()?;
        let is_possible = self.system.terms.all(&assumed);
        self.system.environments[environment].is_possible = is_possible;
        let inputs = &self.system.environments[environment].inputs;
        let is_tick = model.extension.clocks.is_tick(&inputs.raised);
        if is_tick {
            self.add_tick(environment);
        }
        for (machine, written) in model.machine_ids().zip(&model.machines) {
            for node in written.node_ids() {
                self.add_guard_faults(machine, node, environment)?;
                for position in (0..written.nodes[node].edges.len()).filter(|_| !is_tick) {
                    self.add_edge(EdgeId { machine, node, position }, environment)?;
                }
            }
        }
        Some(())
    }

    fn add_tick(&mut self, environment: usize) {
        let EventSystem { terms, environments, events, .. } = &mut self.system;
        let advance = |(slot, top): (usize, Word)| {
            let variable = self.model.machines.len() + slot;
            let (now, top) = (terms.variable(variable), terms.constant(top));
            let later = terms.sum(1, &[(now, 1)]);
            (variable, terms.apply(Op::Min, later, top))
        };
        let updates = self.model.extension.clock_tops().map(advance).collect();
        let command = Command { guard: environments[environment].is_possible, updates };
        events.push(Event { command, environment, edge: None, is_fault: false });
    }

    fn add_guard_faults(&mut self, id: MachineId, node: NodeId, environment: usize) -> Option<()> {
        let (machine, mut faults, mut all_fail) =
            (&self.model.machines[id], Vec::new(), Vec::new());
        for edge in &machine.nodes[node].edges {
            let Truth { holds, fails } = self.edge_truth(edge, environment)?;
            let terms = &mut self.system.terms;
            if terms.not(holds) != fails {
                let has_value = terms.any(&[holds, fails]);
                faults.push(terms.not(has_value));
            }
            all_fail.push(fails);
        }
        let (at_node, terms) = (self.at(id, node), &mut self.system.terms);
        faults.extend(machine.must_move.then(|| terms.all(&all_fail)));
        let is_possible = self.system.environments[environment].is_possible;
        let faults = faults.into_iter().map(|fault| terms.all(&[at_node, is_possible, fault]));
        self.system.guard_faults.extend(faults);
        Some(())
    }

    fn add_edge(&mut self, id: EdgeId, environment: usize) -> Option<()> {
        let model = self.model;
        let edge = id.of(model);
        let mut plain =
            vec![self.at(id.machine, id.node), self.system.environments[environment].is_possible];
        // A predicate with cases is run again with the action, so that the two share their cases.
        let (mut conjuncts, mut with_cases) = (Vec::new(), Vec::new());
        match &edge.guards[..] {
            [only] => add_conjuncts(only, &mut conjuncts),
            _ => plain.push(self.edge_truth(edge, environment)?.holds),
        }
        for conjunct in conjuncts {
            match *conjunct {
                Formula::Atom(Atom::Data(number)) if self.predicate(number, environment)?.1 => {
                    with_cases.push(&model.extension.predicates[number].0)
                }
                _ => plain.push(self.truth(conjunct, environment, false)?.holds),
            }
        }
        let EventSystem { terms, environments, events, .. } = &mut self.system;
        let plain = terms.all(&plain);
        let take = |executor: &mut Executor<'_>| -> Executed<Command> {
            executor.assume(plain)?;
            with_cases.iter().try_for_each(|predicate| executor.assume_predicate(predicate))?;
            for action in model.actions_of(id.machine, edge) {
                executor.run(action)?;
            }
            for side in model.sides(id.machine, edge) {
                let target = executor.terms.constant(side.edge.to.index() as Word);
                executor.write(side.machine.index(), target);
            }
            Ok(Command { guard: executor.condition(), updates: executor.updates().into() })
        };
        let Cases { results, faults } =
            every_case(model, terms, &environments[environment].inputs.values, take)?;
        let faults = faults.into_iter().map(|guard| (Command { guard, updates: [].into() }, true));
        for (command, is_fault) in results.into_iter().map(|done| (done, false)).chain(faults) {
            checkpoint(size_of::<Event>() + size_of_val(&*command.updates));
            if command.guard != TermId::FALSE {
                events.push(Event { command, environment, edge: Some(id), is_fault });
            }
        }
        Some(())
    }

    fn at(&mut self, machine: MachineId, node: NodeId) -> TermId {
        let variable = self.system.terms.variable(machine.index());
        self.system.terms.equals(variable, node.index() as Word)
    }

    /// Where the machine is at the edge's source, and the edge is enabled.
    pub fn enabled(&mut self, id: EdgeId, environment: usize) -> Option<TermId> {
        let edge = id.of(self.model);
        let conditions = [self.at(id.machine, id.node), self.edge_truth(edge, environment)?.holds];
        Some(self.system.terms.all(&conditions))
    }

    /// For a guard that is not on an edge. There a predicate without a value counts as false.
    /// `None` if it has an atom that the state and the inputs do not decide, such as `deadlock`.
    pub fn holds(&mut self, guard: &Guard, environment: usize) -> Option<TermId> {
        let holds = self.truth(guard, environment, true)?.holds;
        (!self.system.terms.may_overflow).then_some(holds)
    }

    fn edge_truth(&mut self, edge: &Edge, environment: usize) -> Option<Truth> {
        self.combine(Operator::Or, &edge.guards, environment, false)
    }

    fn decided(&mut self, holds: TermId) -> Truth {
        Truth { holds, fails: self.system.terms.not(holds) }
    }

    /// With `is_total`, a predicate without a value counts as false.
    fn truth(&mut self, guard: &Guard, environment: usize, is_total: bool) -> Option<Truth> {
        let atom = match guard {
            Formula::Apply(operator, operands) => {
                return self.combine(*operator, operands, environment, is_total);
            }
            Formula::Atom(atom) => *atom,
        };
        let raised = &self.system.environments[environment].inputs.raised;
        let holds = match atom {
            Atom::Data(number) if is_total => self.predicate(number, environment)?.0.holds,
            Atom::Data(number) => return Some(self.predicate(number, environment)?.0),
            Atom::At(machine, node) => self.at(machine, node),
            Atom::Ready(_) => TermId::TRUE,
            Atom::Signal(signal) if raised.contains(&signal) => TermId::TRUE,
            Atom::Signal(signal) | Atom::Emits(_, signal) => {
                let mut emitters = self.emitters[signal.index()].clone();
                emitters.retain(|emitter| atom.machine().is_none_or(|by| by == emitter.0));
                self.at_any(&emitters)
            }
            Atom::Terminated => self.terminated(),
            _ => return None,
        };
        Some(self.decided(holds))
    }

    fn at_any(&mut self, nodes: &[(MachineId, NodeId)]) -> TermId {
        let tests = Vec::from_iter(nodes.iter().map(|&(machine, node)| self.at(machine, node)));
        self.system.terms.any(&tests)
    }

    fn terminated(&mut self) -> TermId {
        let mut ends = Vec::new();
        for (id, machine) in self.model.machine_ids().zip(&self.model.machines) {
            let finals = machine.node_ids().filter(|&node| machine.nodes[node].is_final);
            let finals = Vec::from_iter(finals.map(|node| (id, node)));
            ends.extend((!finals.is_empty()).then(|| self.at_any(&finals)));
        }
        if ends.is_empty() { TermId::FALSE } else { self.system.terms.all(&ends) }
    }

    /// By Kleene's strong three-valued logic.
    fn combine(
        &mut self,
        operator: Operator,
        operands: &[Guard],
        environment: usize,
        is_total: bool,
    ) -> Option<Truth> {
        let truths = operands.iter().map(|operand| self.truth(operand, environment, is_total));
        let truths = truths.collect::<Option<Vec<Truth>>>()?;
        let (holds, fails): (Vec<_>, Vec<_>) = truths.iter().map(|t| (t.holds, t.fails)).unzip();
        let terms = &mut self.system.terms;
        let [holds, fails] = match operator {
            Operator::Not => [fails[0], holds[0]],
            Operator::And => [terms.all(&holds), terms.any(&fails)],
            Operator::Or => [terms.any(&holds), terms.all(&fails)],
            Operator::Implies => {
                [terms.any(&[fails[0], holds[1]]), terms.all(&[holds[0], fails[1]])]
            }
            _ => {
                let trues = terms.sum(0, &Vec::from_iter(holds.iter().map(|&one| (one, 1))));
                let value = match operator {
                    Operator::AtMostOne => terms.within(trues, [0, 1]),
                    Operator::Xor | Operator::Iff => {
                        let two = terms.constant(2);
                        let parity = terms.apply(Op::Remainder, trues, two);
                        terms.equals(parity, (operator == Operator::Xor).into())
                    }
                    _ => return None,
                };
                let has_value = truths.iter().map(|truth| terms.any(&[truth.holds, truth.fails]));
                let have_values = Vec::from_iter(has_value);
                [value, terms.not(value)].map(|is| terms.all(&[&have_values[..], &[is]].concat()))
            }
        };
        Some(Truth { holds, fails })
    }

    fn predicate(&mut self, number: usize, environment: usize) -> Option<(Truth, bool)> {
        if let Some(&known) = self.predicates.get(&(number, environment)) {
            return Some(known);
        }
        let code = &self.model.extension.predicates[number].0;
        let evaluate = |executor: &mut Executor<'_>| {
            let conditions = [executor.test(code)?, executor.condition()];
            Ok(executor.terms.all(&conditions))
        };
        let EventSystem { terms, environments, .. } = &mut self.system;
        let cases =
            every_case(self.model, terms, &environments[environment].inputs.values, evaluate)?;
        let (holds, is_undefined) = (terms.any(&cases.results), terms.any(&cases.faults));
        let not_false = terms.any(&[holds, is_undefined]);
        let known = (Truth { holds, fails: terms.not(not_false) }, cases.results.len() > 1);
        self.predicates.insert((number, environment), known);
        Some(known)
    }
}
