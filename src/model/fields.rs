//! The bounded integers that make up the state of an extended model, beside its machines' nodes.

use std::fmt;

use super::code::{CodeKind, DataVariable, Type, expressions};
use super::{Machine, Network};
use crate::base::Span;

/// A delay that may be longer than this counts as unbounded.
const LONGEST_DELAY: f64 = 1e15;

/// A slot of a variable, or the steps that remain of a machine's delay.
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

/// The first thing that keeps a model from being finite-state.
#[derive(Clone, Debug)]
pub struct NotFinite {
    pub span: Span,
    pub cause: Infinity,
}

#[derive(Clone, Debug)]
pub enum Infinity {
    ContinuousTime,
    RealVariable(String),
    UnboundedVariable { name: String, has_min: bool, has_max: bool },
    UnboundedDraw,
    UnboundedDelay,
}

impl Infinity {
    /// Whether [`Network::unbounded_fields`] accepts it.
    pub fn is_missing_bound(&self) -> bool {
        matches!(self, Infinity::UnboundedVariable { .. } | Infinity::UnboundedDelay)
    }
}

impl fmt::Display for Infinity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Infinity::ContinuousTime => f.write_str("time is continuous"),
            Infinity::RealVariable(name) => write!(f, "`{name}` is a real"),
            Infinity::UnboundedVariable { name, has_min, has_max } => match (has_min, has_max) {
                (true, _) => write!(f, "`{name}` has no upper bound (`max`)"),
                (_, true) => write!(f, "`{name}` has no lower bound (`min`)"),
                _ => write!(f, "`{name}` has no bounds (`min` and `max`)"),
            },
            Infinity::UnboundedDraw => f.write_str(
                "this draw has infinitely many values, unlike `randint` and `bernoulli`",
            ),
            Infinity::UnboundedDelay => {
                f.write_str("no bound on this delay is known, as it would be inside `min(…, 100)`")
            }
        }
    }
}

impl fmt::Display for NotFinite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this model is not finite-state: {}", self.cause)
    }
}

impl Network {
    /// The slots, and then for each machine the steps that remain of its delay.
    pub fn fields(&self) -> Result<Vec<Field>, NotFinite> {
        self.collect_fields(true)
    }

    /// Like [`Network::fields`], but an integer or a delay without a bound gets all 64 bits.
    pub fn unbounded_fields(&self) -> Result<Vec<Field>, NotFinite> {
        self.collect_fields(false)
    }

    fn collect_fields(&self, needs_bounds: bool) -> Result<Vec<Field>, NotFinite> {
        if let Some(span) = self.extension.continuous {
            return Err(NotFinite { span, cause: Infinity::ContinuousTime });
        }
        let mut fields = Vec::new();
        for variable in &self.extension.variables {
            let [low, high] = bounds_of(variable, needs_bounds)
                .map_err(|cause| NotFinite { span: variable.span, cause })?;
            let field = |slot: usize| Field { name: variable.slot_name(slot), low, high };
            fields.extend(variable.slots().map(field));
        }
        if let Some(span) = self.unbounded_draw() {
            return Err(NotFinite { span, cause: Infinity::UnboundedDraw });
        }
        for machine in &self.machines {
            let longest = match self.longest_delay(machine) {
                Err(_) if !needs_bounds => i64::MAX,
                longest => longest?,
            };
            fields.push(Field { name: machine.delay_name(), low: 0, high: longest - 1 });
        }
        Ok(fields)
    }

    fn unbounded_draw(&self) -> Option<Span> {
        let nodes = || self.machines.iter().flat_map(|machine| &machine.nodes);
        let actions = nodes()
            .flat_map(|node| node.edges.iter().map(|edge| &edge.action).chain([&node.entry]));
        let delays = nodes().filter_map(|node| Some(&node.delay.as_ref()?.possible));
        let code = actions.flat_map(|action| expressions(action)).chain(delays);
        let mut parts = self.extension.reach(code).into_iter();
        let draw =
            parts.find(|part| matches!(part.kind, CodeKind::Draw(law, _) if !law.is_bounded()));
        draw.map(|draw| draw.site.0)
    }

    /// An upper bound, of at least 1, on the delays of a machine's nodes.
    fn longest_delay(&self, machine: &Machine) -> Result<i64, NotFinite> {
        machine.nodes.iter().filter_map(|node| node.delay.as_ref()).try_fold(1, |longest, delay| {
            let bound = self.extension.range(&delay.possible)[1].ceil();
            if bound < LONGEST_DELAY {
                Ok(longest.max(bound as i64))
            } else {
                Err(NotFinite { span: delay.drawn.site.0, cause: Infinity::UnboundedDelay })
            }
        })
    }
}

fn bounds_of(variable: &DataVariable, needs_bounds: bool) -> Result<[i64; 2], Infinity> {
    let (name, [min, max]) = (|| variable.name.clone(), variable.bounds);
    let (has_min, has_max) = (min.is_some(), max.is_some());
    if variable.ty == Type::Real {
        Err(Infinity::RealVariable(name()))
    } else if needs_bounds && !(has_min && has_max) {
        Err(Infinity::UnboundedVariable { name: name(), has_min, has_max })
    } else {
        Ok([min.unwrap_or(i64::MIN), max.unwrap_or(i64::MAX)])
    }
}
