//! What an extended model adds to machines: data, time, chance, and what to measure.

use std::collections::BTreeSet;

use super::code::{
    Code, Distribution, Function, Kind, Op, Place, Type, VariableId, Word, expressions, real,
};
use super::{Guard, Machine, MachineId, Network, SignalId};
use crate::base::Span;

#[derive(Clone, Debug, Default)]
pub struct Extension {
    /// Where the root says so.
    pub continuous: Option<Span>,
    pub is_interleaved: bool,
    pub variables: Vec<Variable>,
    /// By slot: the value at the start.
    pub initial: Vec<Word>,
    /// A local that the user did not write has no name.
    pub locals: Vec<(String, Type)>,
    pub functions: Vec<Function>,
    /// What `Atom::Data` stands for, with its text.
    pub predicates: Vec<(Code, String)>,
    pub sources: Vec<Source>,
    pub measures: Vec<Measure>,
    pub settings: Settings,
    /// For a sweep. After the slots, it reads each machine's node.
    pub progress: Option<Box<Code>>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub owner: Option<MachineId>,
    pub first_slot: usize,
    /// `None` for a scalar.
    pub size: Option<usize>,
    /// Its least and greatest value, where it has them.
    pub bounds: [Option<Word>; 2],
    pub span: Span,
}

/// When a simulation raises an input.
#[derive(Clone, Debug)]
pub struct Source {
    pub input: SignalId,
    /// The time between pulses; else the chance in each step.
    pub is_periodic: bool,
    pub value: Code,
}

#[derive(Clone, Debug)]
pub struct Measure {
    pub name: String,
    pub quantity: Quantity,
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
    /// That `hold U goal` is true with the goal in the window, or else that it is not.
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

/// A part of the state beside the machines' nodes, as `check` holds it.
pub struct Field {
    pub name: String,
    pub low: i64,
    pub high: i64,
}

impl Field {
    pub fn bits(&self) -> usize {
        (u64::BITS - self.high.abs_diff(self.low).leading_zeros()) as usize
    }
}

impl Quantity {
    pub fn guards(&self) -> Vec<&Guard> {
        match self {
            Quantity::Share(own)
            | Quantity::Rate(own)
            | Quantity::Count(own)
            | Quantity::TimeTo(own) => vec![own],
            Quantity::Average(_) | Quantity::Growth(_) => Vec::new(),
            Quantity::Probability { hold, goal, .. } => vec![hold, goal],
            Quantity::Latency { from, to, cancel } => vec![from, to, cancel],
        }
    }
}

impl Variable {
    pub fn slots(&self) -> std::ops::Range<usize> {
        self.first_slot..self.first_slot + self.size.unwrap_or(1)
    }

    pub fn slot_name(&self, slot: usize) -> String {
        self.size.map_or_else(
            || self.name.clone(),
            |_| format!("{}[{}]", self.name, slot - self.first_slot),
        )
    }

    #[inline]
    pub fn admits(&self, value: Word) -> bool {
        let is_ordered =
            |a: Word, b: Word| if self.ty == Type::Real { real(a) <= real(b) } else { a <= b };
        self.bounds[0].is_none_or(|low| is_ordered(low, value))
            && self.bounds[1].is_none_or(|high| is_ordered(value, high))
    }
}

impl Extension {
    pub fn owner_of(&self, slot: usize) -> &Variable {
        &self.variables[self.variables.partition_point(|own| own.first_slot <= slot) - 1]
    }

    /// All parts of `code`, and of the functions that it calls.
    pub fn reach<'a>(&'a self, code: impl IntoIterator<Item = &'a Code>) -> Vec<&'a Code> {
        let mut parts: Vec<&Code> = code.into_iter().flat_map(Code::parts).collect();
        let (mut called, mut seen) = (BTreeSet::new(), 0);
        while let Some(part) = parts.get(seen) {
            if let Kind::Call(function, _) = part.kind
                && called.insert(function)
            {
                parts.extend(expressions(&self.functions[function].body).flat_map(Code::parts));
            }
            seen += 1;
        }
        parts
    }

    /// The least and greatest value that `code` can have; infinite where that is not known.
    pub fn range(&self, code: &Code) -> [f64; 2] {
        const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
        let of_variable = |id: VariableId| {
            [0, 1]
                .map(|end| self.variables[id].bounds[end].map_or(ANY[end], |own| code.number(own)))
        };
        let operands: Vec<[f64; 2]> = code.operands().iter().map(|own| self.range(own)).collect();
        let hull = |values: &[f64]| {
            values.iter().fold([ANY[1], ANY[0]], |[low, high], &own| {
                if own.is_nan() { ANY } else { [low.min(own), high.max(own)] }
            })
        };
        let ends = match (&code.kind, &operands[..]) {
            (Kind::Constant(value), _) => [code.number(*value); 2],
            _ if code.ty == Type::Bool => [0.0, 1.0],
            (Kind::Read(Place::Slot(id, _) | Place::Element(id, _)), _) => of_variable(*id),
            (Kind::Choose(_), &[_, a, b]) | (Kind::Apply(Op::Max, _), &[a, b]) => {
                hull(&[a, b].concat())
            }
            (Kind::Draw(Distribution::Randint, _), &[a, b]) => [a[0], b[1]],
            (Kind::Apply(op, _), &[a, b]) => match op {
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
                Op::ToReal | Op::Floor | Op::Ceil | Op::Round => [a[0].floor(), a[1].ceil()],
                _ => ANY,
            },
            _ => ANY,
        };
        // From there on a real has lost the last digits of an integer.
        let is_exact = |end: usize| ends[end].abs() < f64::from(f64::MANTISSA_DIGITS).exp2();
        [0, 1].map(|end| if is_exact(end) { ends[end] } else { ANY[end] })
    }

    /// A bound on the steps that a machine waits; the error is a delay that has none.
    fn longest_delay(&self, machine: &Machine) -> Result<i64, Span> {
        machine.nodes.iter().filter_map(|node| node.delay.as_ref()).try_fold(1, |longest, delay| {
            let own = self.range(&delay.possible)[1].ceil();
            if own < 1e15 { Ok(longest.max(own as i64)) } else { Err(delay.drawn.site.0) }
        })
    }
}

#[derive(Clone, Debug)]
pub struct Delay {
    pub drawn: Code,
    /// Has the same values after rounding up, by bounded draws where that is possible.
    pub possible: Code,
}

impl Network {
    /// Whether a state or a step is more than its nodes and signals.
    pub fn is_extended(&self) -> bool {
        let own = &self.extension;
        let mut nodes = self.machines.iter().flat_map(|machine| &machine.nodes);
        own.continuous.is_some()
            || own.is_interleaved
            || !own.variables.is_empty()
            || !own.predicates.is_empty()
            || nodes.any(|node| {
                node.delay.is_some()
                    || !node.entry.is_empty()
                    || node.edges.iter().any(|edge| !edge.action.is_empty())
            })
    }

    /// Whether it says anything that only a simulation reads.
    pub fn has_chances(&self) -> bool {
        let mut edges =
            self.machines.iter().flat_map(|machine| &machine.nodes).flat_map(|node| &node.edges);
        !self.extension.sources.is_empty()
            || !self.extension.measures.is_empty()
            || edges.any(|edge| !edge.weights.is_empty())
    }

    /// The slots, and then for each machine the steps that remain of its delay. The error is what
    /// makes the model infinite.
    pub fn fields(&self) -> Result<Vec<Field>, (Span, String)> {
        self.fields_if(false)
    }

    /// Like [`Network::fields`], where an integer without bounds has all 64 bits.
    pub fn unbounded_fields(&self) -> Result<Vec<Field>, (Span, String)> {
        self.fields_if(true)
    }

    fn fields_if(&self, is_lenient: bool) -> Result<Vec<Field>, (Span, String)> {
        let (own, mut fields) = (&self.extension, Vec::new());
        if let Some(span) = own.continuous {
            return Err((span, "time is continuous".to_owned()));
        }
        for variable in &own.variables {
            let name = &variable.name;
            let (low, high) = match (variable.ty, variable.bounds) {
                (Type::Real, _) => return Err((variable.span, format!("`{name}` is a real"))),
                (_, [Some(low), Some(high)]) => (low, high),
                (_, [low, high]) if is_lenient => {
                    (low.unwrap_or(i64::MIN), high.unwrap_or(i64::MAX))
                }
                _ => return Err((variable.span, format!("`{name}` lacks a `min` or a `max`"))),
            };
            fields.extend(variable.slots().map(|slot| Field {
                name: variable.slot_name(slot),
                low,
                high,
            }));
        }
        let nodes = || self.machines.iter().flat_map(|machine| &machine.nodes);
        let actions = nodes()
            .flat_map(|node| node.edges.iter().map(|edge| &edge.action).chain([&node.entry]));
        let delays = nodes().filter_map(|node| Some(&node.delay.as_ref()?.possible));
        let code = own.reach(actions.flat_map(|action| expressions(action)).chain(delays));
        if let Some(draw) =
            code.iter().find(|part| matches!(part.kind, Kind::Draw(law, _) if !law.is_bounded()))
        {
            return Err((
                draw.site.0,
                "this draw has infinitely many values, unlike `randint` and `bernoulli`".to_owned(),
            ));
        }
        for machine in &self.machines {
            let unbounded = |span| {
                (
                    span,
                    "no bound on this delay is known, as it would be inside `min(…, 100)`"
                        .to_owned(),
                )
            };
            let longest = own
                .longest_delay(machine)
                .or_else(|span| if is_lenient { Ok(i64::MAX) } else { Err(unbounded(span)) })?;
            fields.push(Field { name: machine.delay_name(), low: 0, high: longest - 1 });
        }
        Ok(fields)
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
