//! Parses the guards and formulas of `.csm` by `grammar/csm_formula.pest`.
//!
//! Each largest part that has only operators of C becomes one [`FormulaKind::Expression`]. Which of
//! its names are signals and which are data is not known before they are resolved.

use super::code::{CodeForm, CodeReader, CodeTerm, Rule, Token, Tokens, is_flat, joined, take};
use super::constant::Constant;
use super::error::{ParseResult, Range, TextError};
use super::grammar::{MOST_NESTING, too_deep};
use super::memo::Memo;
use super::operators::precedence;
use super::tree::{FormulaAst, FormulaKind, Name, Piece, SignalSource, Temporal};
use crate::base::limits::deeper;
use crate::model::Operator;

/// How tightly the operators bind that C lacks. Those of C lie between, by [`binding`].
const IFF: usize = 1;
const IMPLIES: usize = 2;
const QUESTION: usize = 3;
const UNTIL: usize = 9;
/// The operand of a temporal prefix takes comparisons and arithmetic, so `AG x > 1` needs no brackets.
const COMPARISON: usize = 10;

pub fn parse_csm_formula(text: &str) -> ParseResult<FormulaAst> {
    static TREES: Memo<FormulaAst> = Memo::new();
    TREES.tree(text, || formula(CodeReader::default().run(Rule::whole_formula, text)?.remove(0), 0))
}

fn binding(operator: &Token<'_>) -> usize {
    match operator.as_rule() {
        Rule::iff => IFF,
        Rule::implies => IMPLIES,
        Rule::question => QUESTION,
        Rule::until => UNTIL,
        _ => match precedence(operator.as_str()) {
            level if level < precedence("==") => QUESTION + 1 + level,
            level => COMPARISON + level - precedence("=="),
        },
    }
}

fn range_of(token: &Token<'_>) -> Range {
    CodeReader::default().range(token)
}

fn expression(term: CodeTerm) -> FormulaAst {
    FormulaAst::new(term.range.clone(), FormulaKind::Expression(term))
}

/// `operand`, where only an expression of C can stand.
fn as_term(operand: FormulaAst) -> ParseResult<CodeTerm> {
    match operand.kind {
        FormulaKind::Expression(term) => Ok(CodeTerm { range: operand.range, ..term }),
        FormulaKind::Data(term) if matches!(term.form, CodeForm::List(_)) => Ok(term),
        // Beside an operator of C, braces hold a set with one member.
        FormulaKind::Data(term) => {
            Ok(CodeTerm { range: operand.range, form: CodeForm::List(vec![term]) })
        }
        _ => Err(TextError {
            help: Some("formulas are joined by `&&`, `||`, `->` and `<->`".to_owned()),
            ..TextError::new(&operand.range, "this is a formula, where a value is needed")
        }),
    }
}

fn formula(token: Token<'_>, depth: usize) -> ParseResult<FormulaAst> {
    deeper(|| chain(&mut token.into_inner().collect(), 0, depth + 1))
}

/// Precedence climbing: takes the operators that bind at least as tightly as `least`.
fn chain(tokens: &mut Tokens<'_>, least: usize, mut depth: usize) -> ParseResult<FormulaAst> {
    let mut left = deeper(|| operand(tokens, depth))?;
    while let Some(operator) = tokens.pop_front_if(|token| binding(token) >= least) {
        let groups_right = operator.as_rule() != Rule::infix;
        depth += usize::from(!is_flat(operator.as_str()));
        let right = chain(tokens, binding(&operator) + usize::from(!groups_right), depth)?;
        left = infix(operator, left, right, depth)?;
    }
    Ok(left)
}

fn infix(
    operator: Token<'_>,
    mut left: FormulaAst,
    right: FormulaAst,
    depth: usize,
) -> ParseResult<FormulaAst> {
    let range = left.range.start..right.range.end;
    let is_term = |operand: &FormulaAst| matches!(operand.kind, FormulaKind::Expression(_));
    let are_terms = is_term(&left) && is_term(&right);
    let operator = match (operator.as_rule(), operator.as_str()) {
        (Rule::iff, _) => Operator::Iff,
        (Rule::implies, _) => Operator::Implies,
        (Rule::until, word) => Temporal::infix(word),
        (Rule::question, _) => {
            let then = formula(take(&mut operator.into_inner()), depth)?;
            let operands = vec![as_term(left)?, as_term(then)?, as_term(right)?];
            let form = CodeForm::Operator("?".to_owned(), operands);
            return Ok(expression(CodeTerm { range, form }));
        }
        (_, "&&") if !are_terms => Operator::And,
        (_, "||") if !are_terms => Operator::Or,
        // `AG a ^ b` is refused, since a reader may take it either way.
        (_, "^") if !are_terms && !is_prefixed(&left) => Operator::Xor,
        (_, sign) => return Ok(expression(joined(sign, as_term(left)?, as_term(right)?))),
    };
    if let FormulaKind::Apply(earlier @ (Operator::And | Operator::Or), operands) = &mut left.kind
        && *earlier == operator
        && !left.is_parenthesised
    {
        operands.push(right);
        return Ok(FormulaAst { range, ..left });
    }
    Ok(FormulaAst::new(range, FormulaKind::Apply(operator, vec![left, right])))
}

/// Whether it ends with the operand of a temporal prefix.
fn is_prefixed(formula: &FormulaAst) -> bool {
    !formula.is_parenthesised
        && match &formula.kind {
            FormulaKind::Apply(Operator::Not | Operator::Xor, operands) => {
                operands.last().is_some_and(is_prefixed)
            }
            FormulaKind::Apply(Operator::Box | Operator::Diamond, _) => false,
            FormulaKind::Apply(_, operands) => operands.len() == 1,
            FormulaKind::Ctl(_, path) => is_prefixed(path),
            FormulaKind::Bounded { .. }
            | FormulaKind::Past { .. }
            | FormulaKind::NextChange { .. } => true,
            _ => false,
        }
}

fn operand(tokens: &mut Tokens<'_>, depth: usize) -> ParseResult<FormulaAst> {
    let token = take(&mut tokens.drain(..1));
    let (start, rule) = (range_of(&token).start, token.as_rule());
    if depth > MOST_NESTING {
        return Err(too_deep(&range_of(&token)));
    }
    let mut parts = token.clone().into_inner();
    match rule {
        Rule::sign | Rule::cast => match deeper(|| operand(tokens, depth + 1))? {
            body if token.as_str() == "!" && !matches!(body.kind, FormulaKind::Expression(_)) => {
                let range = start..body.range.end;
                Ok(FormulaAst::new(range, FormulaKind::Apply(Operator::Not, vec![body])))
            }
            body => Ok(expression(CodeReader::default().prefixed(token, as_term(body)?))),
        },
        Rule::temporal | Rule::bounded | Rule::next_change => {
            let word = take(&mut parts).as_str();
            let temporal = match rule {
                Rule::bounded => Temporal::Bounded(bounds(&mut parts)?),
                Rule::next_change => Temporal::NextChange(name(take(&mut parts))?),
                _ => Temporal::Plain,
            };
            Ok(temporal.applied(start, word, chain(tokens, COMPARISON, depth + 1)?))
        }
        Rule::over_indices
        | Rule::over_nodes
        | Rule::over_states
        | Rule::at_state
        | Rule::fixpoint => binder(token, chain(tokens, 0, depth + 1)?, depth),
        _ => primary(token, depth),
    }
}

fn constant(token: Token<'_>) -> ParseResult<Constant> {
    Constant::of(&CodeReader::default().term(token, 0)?)
}

fn bounds<'a>(parts: &mut impl Iterator<Item = Token<'a>>) -> ParseResult<[Constant; 2]> {
    Ok([constant(take(parts))?, constant(take(parts))?])
}

fn name(token: Token<'_>) -> ParseResult<Name> {
    let (range, reader) = (range_of(&token), CodeReader::default());
    let mut parts = token.into_inner();
    let (head, mut rest) = (reader.identifier(&take(&mut parts)), Vec::new());
    for part in parts {
        match (part.as_rule(), part.into_inner().next()) {
            (_, None) => rest.push(Piece::EveryIndex),
            (Rule::index, Some(index)) => rest.push(Piece::Index(constant(index)?)),
            (_, Some(member)) => {
                rest.extend([Piece::Dot, Piece::Text(reader.identifier(&member).text)])
            }
        }
    }
    Ok(Name { range, is_quoted: head.is_quoted(), head: head.text, rest })
}

fn binder(token: Token<'_>, body: FormulaAst, depth: usize) -> ParseResult<FormulaAst> {
    let range = token.as_span().start()..body.range.end;
    let (rule, body) = (token.as_rule(), Box::new(body));
    let mut parts = token
        .into_inner()
        .filter(|part| !matches!(part.as_rule(), Rule::in_word | Rule::where_word));
    let word = take(&mut parts).as_str();
    let (all, var) = (word == "forall", take(&mut parts).as_str().to_owned());
    let kind = match rule {
        Rule::over_indices => {
            FormulaKind::OverIndices { all, var, bounds: bounds(&mut parts)?, body }
        }
        Rule::over_nodes => {
            FormulaKind::OverNodes { all, var, machine: name(take(&mut parts))?, body }
        }
        Rule::over_states => {
            let filter = Box::new(formula(take(&mut parts), depth)?);
            FormulaKind::OverStates { all, var, filter, body }
        }
        Rule::at_state => FormulaKind::AtState(var, body),
        _ => FormulaKind::Fixpoint { least: word == "mu", var, body },
    };
    Ok(FormulaAst::new(range, kind))
}

fn primary(token: Token<'_>, depth: usize) -> ParseResult<FormulaAst> {
    let (range, reader) = (range_of(&token), CodeReader::default());
    let mut parts = token.clone().into_inner();
    let kind = match token.as_rule() {
        Rule::formula_group => {
            let inner = formula(take(&mut parts), depth)?;
            return Ok(FormulaAst { range, is_parenthesised: true, ..inner });
        }
        Rule::braces => FormulaKind::Data(reader.term(take(&mut parts), depth)?),
        Rule::stuck => FormulaKind::Stuck(name(take(&mut parts))?),
        Rule::emission => {
            let term = reader.term(take(&mut parts), depth)?;
            let Some(machine) = parts.next_back() else { return Ok(expression(term)) };
            let signal =
                Name::of(&term).ok_or_else(|| TextError::new(&term.range, "this is no signal"))?;
            FormulaKind::Emits(Box::new(SignalSource { signal, machine: Some(name(machine)?) }))
        }
        Rule::exclusive => {
            let source = |token: Token<'_>| {
                let mut parts = token.into_inner();
                let signal = name(take(&mut parts))?;
                Ok(SignalSource { signal, machine: parts.next_back().map(name).transpose()? })
            };
            FormulaKind::Exclusive(parts.map(source).collect::<ParseResult<_>>()?)
        }
        Rule::in_state => FormulaKind::InState(take(&mut parts.skip(1)).as_str().to_owned()),
        Rule::modality => {
            let operator =
                if take(&mut parts).as_str() == "box" { Operator::Box } else { Operator::Diamond };
            let operands = parts.map(|part| formula(part, depth)).collect::<ParseResult<_>>()?;
            FormulaKind::Apply(operator, operands)
        }
        Rule::bracketed => {
            let is_universal = take(&mut parts).as_str() == "A";
            let quantifier = if is_universal { Operator::AllPaths } else { Operator::SomePath };
            bracketed(quantifier, take(&mut parts), depth + 1)?
        }
        _ => return reader.term(token, depth).map(expression),
    };
    Ok(FormulaAst::new(range, kind))
}

/// In `A[p U q]` the first `U`, `W` or `R` splits the whole bracket.
fn bracketed(quantifier: Operator, inside: Token<'_>, depth: usize) -> ParseResult<FormulaKind> {
    let range = range_of(&inside);
    let mut left: Tokens<'_> = inside.into_inner().collect();
    let splits = |token: &Token<'_>| token.as_rule() == Rule::until && token.as_str() != "S";
    let Some(at) = left.iter().position(splits) else {
        return Ok(FormulaKind::Apply(quantifier, vec![chain(&mut left, 0, depth)?]));
    };
    let operator = Temporal::infix(left[at].as_str());
    let mut right = left.split_off(at + 1);
    left.pop_back();
    let operands = vec![chain(&mut left, 0, depth)?, chain(&mut right, 0, depth)?];
    let path = FormulaAst::new(range, FormulaKind::Apply(operator, operands));
    Ok(FormulaKind::Ctl(quantifier, Box::new(path)))
}
