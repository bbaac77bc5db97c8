//! The reference semantics of an SMV program.
//!
//! A program constrains its states and steps, so this evaluates its expressions on a given pair of
//! valuations, and says whether the first is initial and whether the pair is a step. An expression
//! denotes a set of values, which usually contains one member. Results are memoised, since expressions
//! form a graph with much sharing.

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use crate::base::Span;
use crate::base::limits::deeper;
use crate::model::program::{
    Assignment, ExprId, ExprOp, ExprType, Lifetime, Program, ProgramVariableId,
};
use crate::model::value::{Primitive, ProgramValue};

/// By variable. The inputs are those of the step that leaves the state.
pub type ProgramState = Vec<ProgramValue>;

/// Why an expression has no value, or an assignment is impossible.
#[derive(Clone, Debug)]
pub struct EvaluationError {
    pub span: Span,
    pub message: String,
    /// The expression whose operands show how it comes about.
    pub cause: ExprId,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum SetElement {
    One(ProgramValue),
    Range(BigInt, BigInt),
}

type ValueSet = Vec<SetElement>;

fn contains(set: &ValueSet, value: &ProgramValue) -> bool {
    set.iter().any(|member| match (member, value) {
        (SetElement::One(single), _) => single == value,
        (SetElement::Range(low, high), ProgramValue::Integer(number)) => {
            (low..=high).contains(&number)
        }
        _ => false,
    })
}

fn contains_all(set: &ValueSet, wanted: &SetElement) -> bool {
    let (mut number, high) = match wanted {
        SetElement::One(value) => return contains(set, value),
        SetElement::Range(low, high) => (low.clone(), high),
    };
    while number <= *high {
        let covering = |member: &SetElement| match member {
            SetElement::Range(low, high) if (low..=high).contains(&&number) => Some(high.clone()),
            SetElement::One(ProgramValue::Integer(single)) if *single == number => {
                Some(single.clone())
            }
            _ => None,
        };
        let Some(end) = set.iter().find_map(covering) else { return false };
        number = end + 1;
    }
    true
}

/// Evaluates expressions on a state and its candidate successor.
pub struct ProgramStep<'a> {
    program: &'a Program,
    /// Now and next. A variable with a definition is not read from here.
    valuations: [&'a [ProgramValue]; 2],
    known: FxHashMap<(ExprId, bool), Result<ValueSet, EvaluationError>>,
}

impl<'a> ProgramStep<'a> {
    pub fn new(program: &'a Program, now: &'a [ProgramValue], next: &'a [ProgramValue]) -> Self {
        ProgramStep { program, valuations: [now, next], known: FxHashMap::default() }
    }

    pub fn variable(
        &mut self,
        id: ProgramVariableId,
        is_next: bool,
    ) -> Result<ProgramValue, EvaluationError> {
        match self.program.definition(id) {
            Some(definition) => self.value(definition, is_next),
            None => Ok(self.valuations[usize::from(is_next)][id.index()].clone()),
        }
    }

    pub fn value(&mut self, id: ExprId, is_next: bool) -> Result<ProgramValue, EvaluationError> {
        match self.members(id, is_next)?.pop() {
            Some(SetElement::One(value)) => Ok(value),
            _ => unreachable!("the reader allows a set only where its members are asked for"),
        }
    }

    pub fn holds(&mut self, id: ExprId) -> bool {
        self.value(id, false).is_ok_and(|value| value.is_true())
    }

    fn members(&mut self, id: ExprId, is_next: bool) -> Result<ValueSet, EvaluationError> {
        if let Some(known) = self.known.get(&(id, is_next)) {
            return known.clone();
        }
        let members = deeper(|| self.compute(id, is_next));
        self.known.insert((id, is_next), members.clone());
        members
    }

    fn compute(&mut self, id: ExprId, is_next: bool) -> Result<ValueSet, EvaluationError> {
        let expr = &self.program.exprs[id];
        let operands = &expr.operands;
        let failure = |message: String| EvaluationError { span: expr.span, message, cause: id };
        let value = match &expr.op {
            ExprOp::Constant(value) => value.clone(),
            ExprOp::Variable(variable) => self.variable(*variable, is_next)?,
            ExprOp::Next => return self.members(operands[0], true),
            ExprOp::Range(low, high) => {
                return Ok(vec![SetElement::Range(low.clone(), high.clone())]);
            }
            ExprOp::Union => {
                let sets = operands.iter().map(|&member| self.members(member, is_next));
                let (mut members, mut seen) = (
                    sets.collect::<Result<Vec<_>, _>>()?.concat(),
                    rustc_hash::FxHashSet::default(),
                );
                members.retain(|member| seen.insert(member.clone()));
                return Ok(members);
            }
            ExprOp::Case(otherwise) => {
                for arm in operands.chunks(2) {
                    if self.value(arm[0], is_next)?.is_true() {
                        return self.members(arm[1], is_next);
                    }
                }
                return Err(failure((*otherwise).to_owned()));
            }
            ExprOp::In => {
                let (wanted, set) =
                    (self.members(operands[0], is_next)?, self.members(operands[1], is_next)?);
                ProgramValue::Truth(wanted.iter().all(|member| contains_all(&set, member)))
            }
            ExprOp::Apply(function) => {
                let is_junction = expr.ty == ExprType::Boolean
                    && matches!(function, Primitive::And | Primitive::Or);
                let decisive = ProgramValue::Truth(*function == Primitive::Or);
                if is_junction
                    && operands.iter().any(|&operand| {
                        self.value(operand, is_next).is_ok_and(|value| value == decisive)
                    })
                {
                    decisive
                } else {
                    let values: Vec<ProgramValue> = operands
                        .iter()
                        .map(|&operand| self.value(operand, is_next))
                        .collect::<Result<_, _>>()?;
                    function.apply(&values).map_err(failure)?
                }
            }
        };
        Ok(vec![SetElement::One(value)])
    }

    /// The first expression without a value here, or assignment of a value outside its type.
    pub fn failure(&mut self) -> Option<EvaluationError> {
        for variable in &self.program.variables {
            for Assignment { value, span } in variable.assignments() {
                let members = match self.members(value, false) {
                    Ok(members) => members,
                    Err(failure) => return Some(failure),
                };
                let stray = members.into_iter().find_map(|member| match member {
                    SetElement::One(value) => {
                        (!variable.domain.contains(&value)).then(|| value.to_string())
                    }
                    SetElement::Range(low, high) => {
                        (!variable.domain.covers(&low, &high)).then(|| format!("{low}..{high}"))
                    }
                });
                if let Some(stray) = stray {
                    return Some(EvaluationError {
                        span,
                        message: format!(
                            "`{}` would be assigned {stray}, which is out of its range",
                            variable.name
                        ),
                        cause: value,
                    });
                }
            }
        }
        self.program.conditions().find_map(|id| self.members(id, false).err())
    }

    /// Whether a variable has one of the values that an assignment allows.
    fn obeys(
        &mut self,
        id: ProgramVariableId,
        is_next: bool,
        assignment: Assignment,
        reads_next: bool,
    ) -> bool {
        let actual = &self.valuations[usize::from(is_next)][id.index()];
        self.members(assignment.value, reads_next).is_ok_and(|members| contains(&members, actual))
    }

    fn check_constraints(
        &mut self,
        conditions: &[ExprId],
        is_next: bool,
        keyword: &str,
    ) -> Result<(), String> {
        match conditions
            .iter()
            .all(|&id| self.value(id, is_next).is_ok_and(|value| value.is_true()))
        {
            true => Ok(()),
            false => Err(format!("a constraint under `{keyword}` does not hold")),
        }
    }

    fn check_state(&mut self, is_next: bool) -> Result<(), String> {
        for (id, variable) in self.program.variable_ids().zip(&self.program.variables) {
            if variable.always.is_some_and(|always| !self.obeys(id, is_next, always, is_next)) {
                return Err(format!(
                    "`{}` cannot be {}",
                    variable.name,
                    self.valuations[usize::from(is_next)][id.index()]
                ));
            }
        }
        self.check_constraints(&self.program.invar, is_next, "INVAR")
    }

    /// Says why the present state is not initial.
    pub fn check_initial(&mut self) -> Result<(), String> {
        for (id, variable) in self.program.variable_ids().zip(&self.program.variables) {
            if variable.init.is_some_and(|init| !self.obeys(id, false, init, false)) {
                return Err(format!(
                    "`{}` cannot start as {}",
                    variable.name,
                    self.valuations[0][id.index()]
                ));
            }
        }
        self.check_state(false)?;
        self.check_constraints(&self.program.init, false, "INIT")
    }

    /// Says why this is not a step.
    pub fn check_step(&mut self) -> Result<(), String> {
        for (id, variable) in self.program.variable_ids().zip(&self.program.variables) {
            let [now, next] = self.valuations.map(|valuation| &valuation[id.index()]);
            let is_allowed = match variable.next.iter().find(|next| self.holds(next.0)) {
                Some(&(_, assignment)) => self.obeys(id, true, assignment, false),
                None => {
                    now == next || variable.next.is_empty() && variable.lifetime != Lifetime::Frozen
                }
            };
            if !is_allowed {
                return Err(format!("`{}` cannot go from {now} to {next}", variable.name));
            }
        }
        self.check_state(true)?;
        self.check_constraints(&self.program.trans, false, "TRANS")
    }
}
