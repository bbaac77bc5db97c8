//! Guards compiled for the fast paths: the explicit engine and the simulator.
//!
//! A [`CompiledGuard`] has the value that [`Formula::decide`] gives the guard that it came from, in
//! Kleene's strong three-valued logic: an operand without a value matters only if the others do not
//! decide the result. Compiling turns tests of a machine's node into set membership, and
//! comparisons of a variable with a constant into range checks.
//!
//! A caller that always knows every input can flatten its guards into one [`BranchingProgram`],
//! which evaluates them by short-circuit jumps and without recursion.

use super::code::{Code, CodeKind, LValue, Op, Type, Word};
use super::{Atom, Formula, Guard, MachineId, Network, NodeId, Operator};
use crate::base::limits::deeper;

/// Machines, signals, slots and predicates are given by their indices.
#[derive(Clone, Debug, PartialEq)]
pub enum CompiledGuard {
    Constant(bool),
    /// The signal is present, whoever emits or raises it.
    Signal(usize),
    /// The environment raises the signal.
    Input(usize),
    /// The machine is at one of the nodes in the mask.
    AtMask(usize, u64),
    /// The machine is at one of the nodes, which are in rising order.
    AtList(u32, Box<[u32]>),
    /// The integer in the slot lies between two bounds, both included.
    Within(u32, [Word; 2]),
    /// One of [`Extension::predicates`](super::Extension::predicates).
    Predicate(usize),
    /// The machine takes an edge with this one of [`Network::edge_names`].
    Takes(usize, usize),
    /// The machine's delay is over.
    Ready(usize),
    Deadlock,
    Terminated,
    Not(Box<CompiledGuard>),
    /// The operands, and the value of one that decides the whole: true for a disjunction.
    Junction(Box<[CompiledGuard]>, bool),
    Count(Counting, Box<[CompiledGuard]>),
}

/// An operator whose value depends on how many of its operands are true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counting {
    Odd,
    NotOne,
    AtMostOne,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardValue {
    Is(bool),
    /// A predicate that matters has no value, as after a division by zero.
    Undefined,
    /// It depends on this input, which has no value yet.
    Needs(usize),
}

/// The state and the inputs that a guard is evaluated on.
pub trait Valuation {
    fn node(&self, machine: usize) -> usize;
    fn slot(&self, slot: usize) -> Word;
    fn signal(&mut self, signal: usize) -> GuardValue;
    fn predicate(&mut self, predicate: usize) -> GuardValue;
    fn is_ready(&self, machine: usize) -> bool;
    fn is_deadlock(&self) -> bool;
    fn is_terminated(&self) -> bool;

    /// Only a caller that has chosen the step may compile a guard that asks this.
    fn takes(&self, _machine: usize, _name: usize) -> bool {
        unreachable!("callers ask `can_compile` first")
    }

    /// Only guards from [`GuardCompiler::resolving_signals`] ask this.
    fn input(&mut self, input: usize) -> GuardValue {
        self.signal(input)
    }
}

impl CompiledGuard {
    #[inline]
    pub fn evaluate(&self, valuation: &mut impl Valuation) -> GuardValue {
        GuardValue::Is(match *self {
            Self::Constant(value) => value,
            Self::Input(input) => return valuation.input(input),
            Self::AtMask(machine, mask) => {
                let node = valuation.node(machine);
                node < 64 && mask >> node & 1 == 1
            }
            Self::Within(slot, [low, high]) => {
                (low..=high).contains(&valuation.slot(slot as usize))
            }
            Self::Predicate(predicate) => return valuation.predicate(predicate),
            _ => return self.evaluate_compound(valuation),
        })
    }

    /// Kept apart, so that the common cases above are inlined.
    fn evaluate_compound(&self, valuation: &mut impl Valuation) -> GuardValue {
        let (operands, decisive) = match self {
            Self::AtList(machine, nodes) => {
                let node = valuation.node(*machine as usize) as u32;
                return GuardValue::Is(nodes.binary_search(&node).is_ok());
            }
            Self::Signal(signal) => return valuation.signal(*signal),
            Self::Takes(machine, name) => return GuardValue::Is(valuation.takes(*machine, *name)),
            Self::Ready(machine) => return GuardValue::Is(valuation.is_ready(*machine)),
            Self::Deadlock => return GuardValue::Is(valuation.is_deadlock()),
            Self::Terminated => return GuardValue::Is(valuation.is_terminated()),
            Self::Not(operand) => {
                return match operand.evaluate(valuation) {
                    GuardValue::Is(value) => GuardValue::Is(!value),
                    open => open,
                };
            }
            Self::Junction(operands, decisive) => (operands, Some(*decisive)),
            Self::Count(_, operands) => (operands, None),
            _ => return self.evaluate(valuation),
        };
        let (mut open, mut trues) = (None, 0);
        for operand in operands {
            match operand.evaluate(valuation) {
                GuardValue::Is(value) if Some(value) == decisive => return GuardValue::Is(value),
                GuardValue::Is(value) => trues += usize::from(value),
                // `Needs` goes first, since the input may yet make an undefined operand unimportant.
                unknown => {
                    open = open.filter(|&first| first != GuardValue::Undefined).or(Some(unknown))
                }
            }
        }
        open.unwrap_or(GuardValue::Is(match self {
            Self::Count(Counting::Odd, _) => trues % 2 == 1,
            Self::Count(Counting::NotOne, _) => trues != 1,
            Self::Count(Counting::AtMostOne, _) => trues <= 1,
            _ => decisive == Some(false),
        }))
    }
}

pub struct GuardCompiler<'a> {
    model: &'a Network,
    /// By signal, when it is present. Empty unless signals are resolved.
    pub signals: Vec<CompiledGuard>,
}

impl<'a> GuardCompiler<'a> {
    /// For a caller that keeps track of which signals are present.
    pub fn new(model: &'a Network) -> Self {
        GuardCompiler { model, signals: Vec::new() }
    }

    /// For a caller that knows only nodes and inputs. A signal with a single source becomes a test
    /// of that source. For any other, [`Valuation::signal`] is to evaluate its entry in `signals`.
    pub fn resolving_signals(model: &'a Network) -> Self {
        let presence = |(signal, emitters): (usize, Vec<(MachineId, NodeId)>)| {
            let emitted = emitters
                .chunk_by(|a, b| a.0 == b.0)
                .map(|of_machine| at(of_machine[0].0, of_machine.iter().map(|&(_, node)| node)));
            let raised = model.signals[signal].is_input.then_some(CompiledGuard::Input(signal));
            junction(emitted.chain(raised).collect(), true)
        };
        let signals = model.emitters().into_iter().enumerate().map(presence).collect();
        GuardCompiler { model, signals }
    }

    /// Whether a formula can be compiled, and evaluated before a step is chosen.
    pub fn can_compile(formula: &Formula<Atom>) -> bool {
        !formula.any(&|part| match part {
            Formula::Atom(atom) => {
                matches!(atom, Atom::Changes(_) | Atom::Takes(..) | Atom::Stuck(_) | Atom::Initial)
            }
            Formula::Apply(operator, _) => !operator.is_boolean(),
        })
    }

    pub fn compile(&self, guard: &Guard) -> CompiledGuard {
        let (operator, operands) = match guard {
            Formula::Atom(atom) => return self.atom(*atom),
            Formula::Apply(operator, operands) => (*operator, operands),
        };
        let negated = |operand| CompiledGuard::Not(Box::new(self.compile(operand)));
        let compiled = || operands.iter().map(|operand| self.compile(operand));
        deeper(|| match operator {
            Operator::Not => negated(&operands[0]),
            Operator::And => junction(compiled().collect(), false),
            Operator::Or => self.compile_any(operands),
            Operator::Implies => {
                junction(vec![negated(&operands[0]), self.compile(&operands[1])], true)
            }
            Operator::Xor => CompiledGuard::Count(Counting::Odd, compiled().collect()),
            Operator::Iff => CompiledGuard::Count(Counting::NotOne, compiled().collect()),
            Operator::AtMostOne => CompiledGuard::Count(Counting::AtMostOne, compiled().collect()),
            _ => unreachable!("readers keep {operator:?} out of guards"),
        })
    }

    /// The disjunction of `guards`, which is when an edge with those guards is enabled.
    pub fn compile_any(&self, guards: &[Guard]) -> CompiledGuard {
        let as_node_test = |guard: &Guard| match *guard {
            Formula::Atom(Atom::At(machine, node)) => Some((machine, node)),
            _ => None,
        };
        match guards.iter().map(as_node_test).collect::<Option<Vec<_>>>().as_deref() {
            Some(tests @ &[(first, _), ..]) if tests.iter().all(|test| test.0 == first) => {
                at(first, tests.iter().map(|&(_, node)| node))
            }
            _ => junction(guards.iter().map(|guard| self.compile(guard)).collect(), true),
        }
    }

    fn atom(&self, atom: Atom) -> CompiledGuard {
        match atom {
            Atom::Signal(id) => match self.signals.get(id.index()) {
                Some(source @ (CompiledGuard::AtMask(..) | CompiledGuard::Input(_))) => {
                    source.clone()
                }
                _ => CompiledGuard::Signal(id.index()),
            },
            Atom::At(machine, node) => at(machine, [node].into_iter()),
            Atom::Emits(id, signal) => {
                let machine = &self.model.machines[id];
                let emits = |&node: &NodeId| machine.nodes[node].emits.contains(&signal);
                at(id, machine.node_ids().filter(emits))
            }
            Atom::Data(predicate) => as_range_check(&self.model.extension.predicates[predicate].0)
                .unwrap_or(CompiledGuard::Predicate(predicate)),
            Atom::Takes(machine, name) => CompiledGuard::Takes(machine.index(), name),
            Atom::Ready(machine) => CompiledGuard::Ready(machine.index()),
            Atom::Deadlock => CompiledGuard::Deadlock,
            Atom::Terminated => CompiledGuard::Terminated,
            Atom::Changes(_) | Atom::Stuck(_) | Atom::Initial => {
                unreachable!("callers ask `can_compile` first")
            }
        }
    }
}

fn at(machine: MachineId, nodes: impl Iterator<Item = NodeId>) -> CompiledGuard {
    let mut nodes: Vec<u32> = nodes.map(|node| node.index() as u32).collect();
    nodes.sort_unstable();
    match nodes.last() {
        Some(64..) => CompiledGuard::AtList(machine.index() as u32, nodes.into()),
        _ => {
            let mask = nodes.iter().fold(0, |mask, node| mask | 1 << node);
            CompiledGuard::AtMask(machine.index(), mask)
        }
    }
}

fn junction(mut operands: Vec<CompiledGuard>, decisive: bool) -> CompiledGuard {
    match operands.len() {
        0 => CompiledGuard::Constant(!decisive),
        1 => operands.remove(0),
        _ => CompiledGuard::Junction(operands.into(), decisive),
    }
}

/// Most predicates compare an integer variable with a constant.
fn as_range_check(code: &Code) -> Option<CompiledGuard> {
    let CodeKind::Apply(op, operands) = &code.kind else { return None };
    let (CodeKind::Read(LValue::Slot(_, slot)), Type::Int) = (&operands[0].kind, operands[0].ty)
    else {
        return None;
    };
    let limit = operands[1].constant()?;
    let bounds = match op {
        Op::Less => [i64::MIN, limit.checked_sub(1)?],
        Op::AtMost => [i64::MIN, limit],
        Op::Greater => [limit.checked_add(1)?, i64::MAX],
        Op::AtLeast => [limit, i64::MAX],
        Op::Equal => [limit, limit],
        _ => return None,
    };
    Some(CompiledGuard::Within(*slot as u32, bounds))
}

/// A position in a [`BranchingProgram`], or one of its two results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct JumpTarget(u32);

impl JumpTarget {
    const FALSE: JumpTarget = JumpTarget(u32::MAX - 1);
    const TRUE: JumpTarget = JumpTarget(u32::MAX);
}

struct ConditionalJump {
    /// Never a constant, a negation or a junction, since those become jumps.
    test: CompiledGuard,
    /// Where to go on if the test is false, and if it is true.
    targets: [JumpTarget; 2],
}

/// Guards as jumping code. Every jump leads to an earlier branch, so evaluation ends.
#[derive(Default)]
pub struct BranchingProgram {
    branches: Vec<ConditionalJump>,
}

impl BranchingProgram {
    /// Returns where the evaluation of `guard` starts.
    pub fn add(&mut self, guard: CompiledGuard) -> JumpTarget {
        self.add_with_targets(guard, [JumpTarget::FALSE, JumpTarget::TRUE])
    }

    fn add_with_targets(&mut self, guard: CompiledGuard, targets: [JumpTarget; 2]) -> JumpTarget {
        let [if_false, if_true] = targets;
        deeper(|| match guard {
            CompiledGuard::Constant(value) => targets[usize::from(value)],
            CompiledGuard::Not(operand) => self.add_with_targets(*operand, [if_true, if_false]),
            CompiledGuard::Junction(operands, decisive) => {
                operands.into_iter().rev().fold(targets[usize::from(!decisive)], |rest, operand| {
                    let targets = if decisive { [rest, if_true] } else { [if_false, rest] };
                    self.add_with_targets(operand, targets)
                })
            }
            test => {
                self.branches.push(ConditionalJump { test, targets });
                JumpTarget(self.branches.len() as u32 - 1)
            }
        })
    }

    /// The value of the guard that starts at `label`. It is `None` as soon as a test has no value,
    /// though a later operand may still decide the guard.
    #[inline(always)]
    pub fn evaluate(&self, mut label: JumpTarget, valuation: &mut impl Valuation) -> Option<bool> {
        while label.0 < JumpTarget::FALSE.0 {
            let branch = &self.branches[label.0 as usize];
            let truth = match branch.test {
                CompiledGuard::Signal(signal) => valuation.signal(signal),
                CompiledGuard::Within(slot, [low, high]) => {
                    GuardValue::Is((low..=high).contains(&valuation.slot(slot as usize)))
                }
                CompiledGuard::Predicate(predicate) => valuation.predicate(predicate),
                _ => branch.test.evaluate_compound(valuation),
            };
            let GuardValue::Is(value) = truth else { return None };
            label = branch.targets[usize::from(value)];
        }
        Some(label == JumpTarget::TRUE)
    }
}
