//! Which runs a system has: its initial states, its steps, its faults and its fairness.

use super::circuit::Wire;
use super::variables::VariableId;
use crate::base::Span;
use crate::model::Clocks;

/// Why a conjunct is there. Engines ignore this; it tells a transformation what it may remove.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It gives a variable its value. Unless the step is a fault, the conjuncts that define one
    /// variable can be met by choosing that variable alone, whatever valid values the others have,
    /// and in no single step do definitions depend on each other in a circle.
    Defines(VariableId),
    /// It says that the step is not one of [`Behaviour::faults`].
    ExcludesFaults,
    /// It may rule out any states or steps.
    Constrains,
}

#[derive(Clone, Copy, Debug)]
pub struct Conjunct {
    pub wire: Wire,
    pub role: Role,
}

impl Conjunct {
    pub fn defining(variable: VariableId, wire: Wire) -> Conjunct {
        Conjunct { wire, role: Role::Defines(variable) }
    }

    pub fn constraining(wire: Wire) -> Conjunct {
        Conjunct { wire, role: Role::Constrains }
    }
}

/// One way for a step to be a fault: some code runs, and one of its operations has no result.
#[derive(Clone, Copy, Debug)]
pub struct FaultCondition {
    pub runs: Wire,
    pub fails: Wire,
}

#[derive(Clone, Default)]
pub struct Behaviour {
    /// A state is initial when all of these hold.
    pub initial: Vec<Conjunct>,
    /// The transition relation: a step is possible when all of these hold, and all assumptions.
    pub transition: Vec<Conjunct>,
    /// It is an error if, in a reachable state, no inputs meet them.
    pub assumptions: Vec<(Wire, Span)>,
    /// The steps that are faults, if the model can have any. The transition relation leaves them out.
    pub fault: Option<Wire>,
    /// The same steps, as the conditions whose disjunction `fault` is.
    pub faults: Vec<FaultCondition>,
    /// Whether the transition relation may leave a state without a successor, faults apart.
    pub may_block: bool,
    pub time: Option<Time>,
}

/// What a system knows of its model's clocks and invariants.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// The first declared constraint on fairness is then that ticks never end.
    pub has_ticks: bool,
    pub can_lock: bool,
    /// Of the assumption that the invariants make.
    pub span: Span,
}

impl Time {
    pub fn of(Clocks { tick, time_can_pass, span, .. }: &Clocks) -> Option<Time> {
        let (has_ticks, can_lock) = (tick.is_some(), time_can_pass.is_some());
        (has_ticks || can_lock).then_some(Time { has_ticks, can_lock, span: *span })
    }
}

impl Behaviour {
    pub fn can_have_time_lock(&self) -> bool {
        self.time.is_some_and(|time| time.can_lock)
    }

    pub fn initial_wires(&self) -> Vec<Wire> {
        self.initial.iter().map(|conjunct| conjunct.wire).collect()
    }

    pub fn transition_wires(&self) -> Vec<Wire> {
        self.transition.iter().map(|conjunct| conjunct.wire).collect()
    }

    pub fn assumption_wires(&self) -> Vec<Wire> {
        self.assumptions.iter().map(|&(wire, _)| wire).collect()
    }
}

/// A Streett pair: a fair run that has infinitely many `trigger` steps has infinitely many
/// `response` steps.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub trigger: Wire,
    pub response: Wire,
    pub span: Option<Span>,
}

#[derive(Clone, Default)]
pub struct FairnessConstraints {
    /// Those that the user wrote, which hold under `none` and under `strong` fairness.
    pub declared: Vec<Constraint>,
    /// Those that `strong` fairness adds for the edges. Each comes with the variable whose choice
    /// can always meet it.
    pub of_edges: Vec<(VariableId, Constraint)>,
}

/// What must be true of every step, reachable or not, for the model to have a meaning.
#[derive(Clone, Default)]
pub struct StaticChecks {
    /// Each holds in the steps in which some expression has no value, or one outside its type.
    pub undefined: Vec<Wire>,
    /// Only the steps in which all of these hold count.
    pub well_typed: Vec<Wire>,
}
