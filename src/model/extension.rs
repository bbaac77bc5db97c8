//! What an extended model adds to machines: data, time, chance, and what to measure.

use std::collections::BTreeSet;

use super::code::{
    Code, CodeKind, DataVariable, DataVariableId, Distribution, Function, LValue, Op, Type, Word,
    expressions,
};
use super::{
    Atom, Clocks, External, Formula, Guard, InputVariable, Machine, Network, Operator, Requirement,
    SignalId, TypedInput,
};
use crate::base::Span;

/// Each value of a number below this fits a real exactly.
const LARGEST_SAFE_NUMBER: f64 = 1e15;

#[derive(Clone, Debug, Default)]
pub struct Extension {
    /// The place of `time="continuous"`, if the model has it.
    pub continuous: Option<Span>,
    pub is_interleaved: bool,
    /// As in DVE and in Petri nets: every step of the interleaved machines takes an edge, and
    /// counts as a move even if it changes nothing. Only a state with no enabled edge stays as it
    /// is, and exactly those states are deadlocks. Such a model has no delays, no clocks, no
    /// continuous time and no final nodes.
    pub steps_take_edges: bool,
    pub variables: Vec<DataVariable>,
    /// By slot: the value at the start.
    pub initial: Vec<Word>,
    /// The constants of a model in another format than CXL, which `--formula` may name.
    pub constants: Vec<(String, Word)>,
    /// The inputs that have a value. The others are signals.
    pub inputs: Vec<TypedInput>,
    /// Those inputs as the user declared them.
    pub input_variables: Vec<InputVariable>,
    /// A local that the user did not write has no name.
    pub locals: Vec<(String, Type)>,
    /// The locals that carry a message from a sender's action to a receiver's.
    pub message_locals: Vec<usize>,
    pub functions: Vec<Function>,
    pub externals: Vec<External>,
    /// What `Atom::Data` stands for, with its text.
    pub predicates: Vec<(Code, String)>,
    pub clocks: Clocks,
    pub sources: Vec<Source>,
    pub measures: Vec<Measure>,
    pub settings: Settings,
    /// The progress measure of a sweep-line search. It reads the machines' nodes as further slots
    /// after those of the variables.
    pub progress: Option<Box<Code>>,
}

/// When a simulation raises an input.
#[derive(Clone, Debug)]
pub struct Source {
    pub input: SignalId,
    /// Whether `value` is the time between pulses. Otherwise it is the probability in each step.
    pub is_periodic: bool,
    pub value: Code,
}

#[derive(Clone, Debug)]
pub struct Measure {
    pub name: String,
    pub quantity: Quantity,
    pub requirement: Requirement,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Quantity {
    Share(Guard),
    Average(Code),
    Rate(Guard),
    Count(Guard),
    Growth(Code),
    TimeTo(Guard),
    /// Of `hold U goal` with the goal reached inside the window, or of its negation.
    Probability {
        hold: Guard,
        goal: Guard,
        window: [f64; 2],
        is_negated: bool,
    },
    Latency {
        from: Guard,
        to: Guard,
        cancel: Guard,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub runs: Option<u64>,
    pub until: Option<f64>,
    pub warmup: Option<f64>,
    pub seed: Option<u64>,
}

impl Quantity {
    pub fn guards(&self) -> Vec<&Guard> {
        match self {
            Quantity::Share(guard)
            | Quantity::Rate(guard)
            | Quantity::Count(guard)
            | Quantity::TimeTo(guard) => vec![guard],
            Quantity::Average(_) | Quantity::Growth(_) => Vec::new(),
            Quantity::Probability { hold, goal, .. } => vec![hold, goal],
            Quantity::Latency { from, to, cancel } => vec![from, to, cancel],
        }
    }
}

impl Extension {
    pub fn external(&self, function: usize) -> Option<&External> {
        self.externals.iter().find(|external| external.function == function)
    }

    pub fn variable_at(&self, slot: usize) -> &DataVariable {
        &self.variables[self.position_of_slot(slot)]
    }

    /// The position of the variable that has this slot.
    pub fn position_of_slot(&self, slot: usize) -> usize {
        self.variables.partition_point(|variable| variable.first_slot <= slot) - 1
    }

    pub fn slot_types(&self) -> impl Iterator<Item = Type> {
        self.variables.iter().flat_map(|variable| variable.slots().map(|_| variable.ty))
    }

    /// Each clock's slot, and the value at which it stops.
    pub fn clock_tops(&self) -> impl Iterator<Item = (usize, Word)> {
        let top = |slot: usize| self.variable_at(slot).bounds[1].unwrap_or(Word::MAX);
        self.clocks.slots.iter().map(move |&slot| (slot, top(slot)))
    }

    /// Lets one unit of time pass for the slots in `values`.
    pub fn advance_clocks(&self, values: &mut [Word]) {
        for (slot, top) in self.clock_tops() {
            values[slot] = values[slot].saturating_add(1).min(top);
        }
    }

    /// All parts of `code`, and of the functions that it calls.
    pub fn reach<'a>(&'a self, code: impl IntoIterator<Item = &'a Code>) -> Vec<&'a Code> {
        let mut parts: Vec<&Code> = code.into_iter().flat_map(Code::parts).collect();
        let (mut called, mut seen) = (BTreeSet::new(), 0);
        while let Some(part) = parts.get(seen) {
            if let CodeKind::Call(function, _) = part.kind
                && called.insert(function)
            {
                parts.extend(expressions(&self.functions[function].body).flat_map(Code::parts));
            }
            seen += 1;
        }
        parts
    }

    /// Bounds on the value of `code`, by interval arithmetic. An unknown bound is infinite.
    pub fn range(&self, code: &Code) -> [f64; 2] {
        const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
        let of_variable = |id: DataVariableId| {
            [0, 1].map(|end| {
                self.variables[id].bounds[end].map_or(ANY[end], |bound| code.number(bound))
            })
        };
        let operands: Vec<[f64; 2]> =
            code.operands().iter().map(|operand| self.range(operand)).collect();
        let hull = |values: &[f64]| {
            values.iter().fold([ANY[1], ANY[0]], |[low, high], &value| {
                if value.is_nan() { ANY } else { [low.min(value), high.max(value)] }
            })
        };
        let ends = match (&code.kind, &operands[..]) {
            (CodeKind::Constant(value), _) => [code.number(*value); 2],
            _ if code.ty == Type::Bool => [0.0, 1.0],
            (CodeKind::Read(LValue::Slot(id, _) | LValue::Element(id, _)), _) => of_variable(*id),
            (CodeKind::Input(input), _) => self.inputs[*input].ends.map(|end| end as f64),
            (CodeKind::Choose(_), &[_, a, b]) | (CodeKind::Apply(Op::Max, _), &[a, b]) => {
                hull(&[a, b].concat())
            }
            (CodeKind::Draw(Distribution::Randint, _), &[a, b]) => [a[0], b[1]],
            (CodeKind::Apply(op, _), &[a, b]) => match op {
                Op::Add => [a[0] + b[0], a[1] + b[1]],
                Op::Subtract => [a[0] - b[1], a[1] - b[0]],
                Op::Multiply => hull(&[a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]]),
                Op::Divide if b[0] > 0.0 => {
                    let [low, high] = hull(&[a[0] / b[0], a[0] / b[1], a[1] / b[0], a[1] / b[1]]);
                    [low.floor(), high]
                }
                Op::Remainder => hull(&[b[0], b[1], 0.0]),
                Op::Min => [a[0].min(b[0]), a[1].min(b[1])],
                Op::Abs => [0.0, a[0].abs().max(a[1].abs())],
                Op::ShiftLeft if a[0] >= 0.0 => [0.0, a[1] * b[1].exp2()],
                Op::ToReal | Op::Floor | Op::Ceil | Op::Round | Op::Truncate => {
                    [a[0].floor(), a[1].ceil()]
                }
                Op::Below(_) => [a[0].max(0.0), a[1].min(b[1] - 1.0).max(a[0].max(0.0))],
                _ => ANY,
            },
            _ => ANY,
        };
        // From 2^53 on, a real cannot hold every integer.
        let is_exact = |end: usize| ends[end].abs() < f64::from(f64::MANTISSA_DIGITS).exp2();
        [0, 1].map(|end| if is_exact(end) { ends[end] } else { ANY[end] })
    }
}

/// Whether it is plain that evaluating `code` is never a fault.
pub fn is_total(extension: &Extension, code: &Code) -> bool {
    code.parts().all(|part| {
        let has_value = match &part.kind {
            CodeKind::Constant(_) | CodeKind::Input(_) | CodeKind::Choose(_) => true,
            CodeKind::Read(place) => matches!(place, LValue::Slot(..)),
            CodeKind::Apply(Op::Divide | Op::Remainder, operands) => {
                extension.range(&operands[1])[0] > 0.0
            }
            CodeKind::Apply(op, _) => {
                op.is_comparison()
                    || matches!(
                        op,
                        Op::Add | Op::Subtract | Op::Multiply | Op::Min | Op::Max | Op::Abs
                    )
            }
            CodeKind::Call(..) | CodeKind::Draw(..) => false,
        };
        has_value && extension.range(part).iter().all(|end| end.abs() < LARGEST_SAFE_NUMBER)
    })
}

#[derive(Clone, Debug)]
pub struct Delay {
    /// As it was written. A simulation evaluates this.
    pub drawn: Code,
    /// For checking: has the same values as `drawn` after rounding up, and uses only bounded draws
    /// where that is possible.
    pub possible: Code,
}

impl Network {
    /// Whether a state or a step is more than its nodes and signals.
    pub fn is_extended(&self) -> bool {
        let extension = &self.extension;
        let mut nodes = self.machines.iter().flat_map(|machine| &machine.nodes);
        extension.continuous.is_some()
            || extension.is_interleaved
            || !extension.variables.is_empty()
            || !extension.inputs.is_empty()
            || !extension.predicates.is_empty()
            || !extension.clocks.invariants.is_empty()
            || nodes.any(|node| {
                node.delay.is_some()
                    || !node.entry.is_empty()
                    || node.edges.iter().any(|edge| !edge.action.is_empty())
            })
    }

    /// The condition that some edge is enabled, in an extended model without delays.
    pub fn some_edge_is_enabled(&self) -> Guard {
        let by_node = self.machine_ids().zip(&self.machines).flat_map(|(id, machine)| {
            machine.node_ids().zip(&machine.nodes).map(move |(at, node)| {
                let holds = Formula::Apply(Operator::Or, node.guards().cloned().collect());
                Formula::Apply(Operator::And, vec![Formula::Atom(Atom::At(id, at)), holds])
            })
        });
        Formula::Apply(Operator::Or, by_node.collect())
    }

    /// Whether it says anything that only a simulation reads.
    pub fn has_chances(&self) -> bool {
        let mut edges =
            self.machines.iter().flat_map(|machine| &machine.nodes).flat_map(|node| &node.edges);
        !self.extension.sources.is_empty()
            || !self.extension.measures.is_empty()
            || edges.any(|edge| !edge.weights.is_empty())
    }
}

impl Machine {
    pub fn has_delays(&self) -> bool {
        self.nodes.iter().any(|node| node.delay.is_some())
    }

    /// What a trace calls the steps that remain of its delay.
    pub fn delay_name(&self) -> String {
        format!("{}(delay)", self.name)
    }
}
