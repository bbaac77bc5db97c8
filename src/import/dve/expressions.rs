//! Resolves the expressions of DVE, and turns them into guards.

use super::scope::{Data, Scope, look_up, unknown};
use super::syntax::{Mistake, OrMistake, Rule, Token};
use super::term::{OPERATORS, Term, TermKind};
use crate::base::Span;
use crate::lang::cxl::folding::to_truth;
use crate::lang::syntax::MOST_NESTING;
use crate::model::code::{DataVariableId, Op};
use crate::model::{Atom, Formula, Guard, Operator};

#[derive(Clone, Copy, PartialEq)]
enum Infix {
    Imply,
    /// As in [`TermKind::Junction`].
    Junction(bool),
    Binary(Op),
}

impl Infix {
    /// With its precedence in C.
    fn of(sign: &str) -> (Infix, usize) {
        let binary = |(level, operators): (usize, &[(&str, Op)])| {
            Some((Infix::Binary(operators.iter().find(|known| known.0 == sign)?.1), level))
        };
        match sign {
            "||" | "or" => (Infix::Junction(false), 1),
            "&&" | "and" => (Infix::Junction(true), 2),
            _ => (3..).zip(OPERATORS).find_map(binary).unwrap_or((Infix::Imply, 0)),
        }
    }
}

/// DVE gives `&&` and `||` one precedence, and `&`, `^` and `|` another.
fn precedence_in_dve(in_c: usize) -> usize {
    match in_c {
        1..=2 => 1,
        3..=5 => 3,
        other => other,
    }
}

type Parts<'a> = std::iter::Peekable<std::vec::IntoIter<Token<'a>>>;

fn within_depth(term: Term) -> OrMistake<Term> {
    if term.depth > MOST_NESTING { Err(Mistake::too_deep(term.span)) } else { Ok(term) }
}

/// All of `operands` if `is_and`, and otherwise any, without the constants among them.
pub fn joined(is_and: bool, operands: impl IntoIterator<Item = Guard>) -> Guard {
    let (operator, mut kept) = (if is_and { Operator::And } else { Operator::Or }, Vec::new());
    for operand in operands {
        match operand {
            Formula::Apply(own, inner) if own == operator => kept.extend(inner),
            _ if operand == Guard::constant(!is_and) => return operand,
            _ => kept.push(operand),
        }
    }
    if kept.len() == 1 { kept.remove(0) } else { Formula::Apply(operator, kept) }
}

impl<'a> Scope<'a> {
    pub fn expression(&mut self, token: &Token<'a>) -> OrMistake<Term> {
        self.chain(&mut Vec::from_iter(token.parts()).into_iter().peekable(), 0)
    }

    /// Precedence climbing, over the operators that bind at least as tightly as `least`.
    fn chain(&mut self, parts: &mut Parts<'a>, least: usize) -> OrMistake<Term> {
        let first = parts.next().expect("an operand follows each operator");
        let (mut left, mut previous) = (self.operand(&first)?, None);
        while let Some(sign) =
            parts.next_if(|sign| precedence_in_dve(Infix::of(sign.text()).1) >= least)
        {
            let (infix, in_c) = Infix::of(sign.text());
            if previous.replace(in_c).is_some_and(|previous| previous < in_c) {
                let message = format!(
                    "in DVE, unlike in C, this `{}` applies to all that stands before it; add parentheses",
                    sign.text()
                );
                self.diagnostics.warning(sign.span(), message);
            }
            let mut operands = vec![left, self.chain(parts, precedence_in_dve(in_c) + 1)?];
            while matches!(infix, Infix::Junction(_))
                && parts.next_if(|sign| Infix::of(sign.text()).0 == infix).is_some()
            {
                operands.push(self.chain(parts, precedence_in_dve(in_c) + 1)?);
            }
            let span = Span { end: operands[operands.len() - 1].span.end, ..operands[0].span };
            left = within_depth(match infix {
                Infix::Junction(is_and) => Term::junction(is_and, operands, span),
                Infix::Binary(op) => Term::binary(op, operands.remove(0), operands.remove(0), span),
                Infix::Imply => {
                    let sides = vec![operands.remove(0).negation(span), operands.remove(0)];
                    Term::junction(false, sides, span)
                }
            })?;
        }
        Ok(left)
    }

    fn operand(&mut self, token: &Token<'a>) -> OrMistake<Term> {
        let span = token.span();
        let core = token.parts().find(|part| part.rule() != Rule::prefix).expect("by the grammar");
        let mut term = match core.rule() {
            Rule::number => {
                let too_large = |_| core.mistake("this number does not fit in 32 bits");
                Term::number(core.text().parse::<i32>().map_err(too_large)?.into(), span)
            }
            Rule::truth => Term::number((core.text() == "true").into(), span),
            Rule::reference => self.reference(&core)?,
            _ => self.expression(&core)?,
        };
        for prefix in Vec::from_iter(token.all(Rule::prefix)).iter().rev() {
            term = within_depth(match prefix.text() {
                "-" => Term::binary(Op::Subtract, Term::number(0, span), term, span),
                "~" => Term::binary(Op::Subtract, Term::number(-1, span), term, span),
                _ => term.negation(span),
            })?;
        }
        term.span = span;
        within_depth(term)
    }

    fn reference(&mut self, token: &Token<'a>) -> OrMistake<Term> {
        let span = token.span();
        if let Some(test) = token.find(Rule::state_test) {
            let name = token.part(Rule::name);
            let process = &self.processes[look_up("process", &name, &self.processes)?];
            let refusal = || token.unsupported("a test of the property process's state");
            let machine = process.machine.ok_or_else(refusal)?;
            return Ok(Term::at(Atom::At(machine, process.state(&test.part(Rule::name))?), span));
        }
        let ((data, index), extension) = (self.element(token)?, &self.model.extension);
        Ok(match (data, index.as_ref().and_then(Term::constant)) {
            (Data::Constant(value), _) => Term::number(value, span),
            (Data::ConstantArray(id), Some(at @ 0..))
                if let Some(slot) = extension.variables[id].slots().nth(at as usize) =>
            {
                Term::number(extension.initial[slot], span)
            }
            (Data::Variable(id) | Data::ConstantArray(id), _) => {
                Term::read(extension, id, index, span)
            }
        })
    }

    /// What `x`, `x[i]`, `P->x` or `P->x[i]` names, with its index.
    fn element(&mut self, token: &Token<'a>) -> OrMistake<(Data, Option<Term>)> {
        let mut name = token.part(Rule::name);
        let data = if let Some(member) = token.find(Rule::member) {
            let locals = &self.processes[look_up("process", &name, &self.processes)?].locals;
            name = member.part(Rule::name);
            locals[look_up("variable", &name, locals)?]
        } else {
            let locals = self.current.map(|current| &self.processes[current].locals);
            let tables = || locals.into_iter().chain([&self.globals]);
            let known = tables().flat_map(|table| table.keys().copied());
            let found = tables().find_map(|table| table.get(name.text()));
            *found.ok_or_else(|| unknown("variable", &name, known))?
        };
        let is_array = matches!(data, Data::Variable(id) | Data::ConstantArray(id)
            if self.model.extension.variables[id].size.is_some());
        match token.find(Rule::index) {
            Some(index) if is_array => {
                Ok((data, Some(self.expression(&index.part(Rule::expression))?)))
            }
            Some(_) => Err(name.mistake(format!("`{}` is no array", name.text()))),
            None if is_array => {
                let note = format!("as in DiVinE, `{0}` without an index is `{0}[0]`", name.text());
                self.diagnostics.note(name.span(), note);
                Ok((data, Some(Term::number(0, name.span()))))
            }
            None => Ok((data, None)),
        }
    }

    /// An expression that stands outside a guard.
    pub fn value(&mut self, token: &Token<'a>) -> OrMistake<Term> {
        let term = self.expression(token)?;
        self.as_value(term)
    }

    fn as_value(&mut self, term: Term) -> OrMistake<Term> {
        if term.state_test.is_some() {
            let message =
                "csmv does not support a test of a process's state outside guards and assertions";
            return Err(Mistake::new(term.span, message));
        }
        self.charge(term.size, term.span).map(|()| term)
    }

    /// The variable that an expression names, to be written, with its index.
    pub fn target(&mut self, token: &Token<'a>) -> OrMistake<(DataVariableId, Option<Term>)> {
        let reference = token.part(Rule::operand).find(Rule::reference);
        let reference = reference
            .filter(|it| it.span() == token.span() && it.find(Rule::state_test).is_none())
            .ok_or_else(|| token.mistake("only a variable or an element can be assigned to"))?;
        if reference.find(Rule::member).is_some() {
            return Err(token.unsupported("an assignment through `->`"));
        }
        match self.element(&reference)? {
            (Data::Variable(id), index) => Ok((id, index.map(|it| self.as_value(it)).transpose()?)),
            _ => Err(token.mistake(format!("`{}` is a constant", token.text()))),
        }
    }

    /// The guard in `token`, which is true if that has none.
    pub fn guard_of(&mut self, token: Option<Token<'a>>) -> OrMistake<Guard> {
        let Some(token) = token else { return Ok(Guard::constant(true)) };
        let term = self.expression(&token.part(Rule::expression))?;
        self.guard(&term, 0)
    }

    /// Each largest part that reads only data becomes one predicate, which is evaluated as in C.
    /// Arithmetic on states, as in `P.a + Q.b > 1`, is removed by Shannon expansion.
    pub fn guard(&mut self, term: &Term, depth: usize) -> OrMistake<Guard> {
        if depth > MOST_NESTING {
            return Err(Mistake::too_deep(term.span));
        }
        Ok(match (&term.kind, term.state_test) {
            (TermKind::Number(value), _) => Guard::constant(*value != 0),
            (_, None) => self.predicate(term)?,
            (TermKind::At(atom), _) => Formula::Atom(*atom),
            (TermKind::Not(only), _) => self.guard(only, depth + 1)?.under(Operator::Not),
            (TermKind::Junction(is_and, operands), _) if !may_fault_before_a_state(operands) => {
                let runs = operands.chunk_by(|a, b| a.state_test.or(b.state_test).is_none());
                let guards = runs.map(|run| match run {
                    [only] => self.guard(only, depth + 1),
                    _ => self.guard(&Term::junction(*is_and, run.to_vec(), term.span), depth + 1),
                });
                joined(*is_and, guards.collect::<OrMistake<Vec<_>>>()?)
            }
            (_, Some(atom)) => {
                self.charge(term.size.div_ceil(4), term.span)?;
                let mut case = |is_true: bool| {
                    self.guard(&term.assuming(&self.model.extension, atom, is_true), depth + 1)
                };
                let (test, then, otherwise) = (Formula::Atom(atom), case(true)?, case(false)?);
                let otherwise = joined(true, [test.clone().under(Operator::Not), otherwise]);
                joined(false, [joined(true, [test, then]), otherwise])
            }
        })
    }

    fn predicate(&mut self, term: &Term) -> OrMistake<Guard> {
        self.charge(term.size, term.span)?;
        let (text, data) = (format!("{{{}}}", term.text(&self.model)), &mut self.model.extension);
        let number = self.predicates.entry(text).or_insert_with_key(|text| {
            let code = to_truth(term.code(data));
            data.predicates.push((code, text.clone()));
            data.predicates.len() - 1
        });
        Ok(Formula::Atom(Atom::Data(*number)))
    }
}

/// A guard of the network has no order of evaluation, so there a state test would hide such a fault.
fn may_fault_before_a_state(operands: &[Term]) -> bool {
    let mut later = operands.iter().skip_while(|operand| !operand.can_fault).skip(1);
    later.any(|operand| operand.state_test.is_some())
}
