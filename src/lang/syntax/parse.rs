//! Parses guards, formulas, constants and names. `grammar/formula.pest` gives flat lists of operands
//! and operators, and precedence is applied here.

use std::collections::VecDeque;

use pest::Parser;
use pest::iterators::{Pair, Pairs};

use super::constant::{Constant, ConstantForm};
use super::error::{ParseResult, Range, TextError};
use super::grammar::{MOST_NESTING, count_words, dead_end, first_token, too_deep, too_deep_at};
use super::memo::Memo;
use super::operators::{PRECEDENCE, binary_op};
use super::tree::{FormulaAst, FormulaKind, Name, Piece, SignalSource, Temporal};
use crate::model::Operator;
use crate::model::code::Op;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/formula.pest"]
struct FormulaGrammar;

type Token<'a> = Pair<'a, Rule>;

pub fn parse_formula(text: &str) -> ParseResult<FormulaAst> {
    static TREES: Memo<FormulaAst> = Memo::new();
    if let Some(name) = plain_word(text) {
        return Ok(FormulaAst::new(0..text.len(), FormulaKind::Name(name)));
    }
    TREES
        .tree(text, || formula(take(&mut run(Rule::whole_formula, text)?), ParseContext::default()))
}

/// Parses a formula whose atoms are written in another language, in braces or in single quotes.
/// Each atom becomes a quoted name that holds its text. The ranges of those texts are returned too.
pub fn parse_foreign_formula(text: &str) -> ParseResult<(FormulaAst, Vec<Range>)> {
    let mut tokens = run(Rule::whole_formula, text)?;
    let atoms = tokens
        .clone()
        .flatten()
        .filter(|token| matches!(token.as_rule(), Rule::braces | Rule::quoted))
        .map(|token| token.as_span().start() + 1..token.as_span().end() - 1)
        .collect();
    Ok((formula(take(&mut tokens), ParseContext { depth: 0, has_foreign_atoms: true })?, atoms))
}

pub fn parse_constant(text: &str) -> ParseResult<Constant> {
    constant(take(&mut run(Rule::whole_constant, text)?))
}

pub fn parse_declared_name(text: &str) -> ParseResult<Name> {
    plain_word(text).map_or_else(|| name(take(&mut run(Rule::declared_name, text)?)), Ok)
}

/// Names that are separated by spaces or commas.
pub fn parse_names(text: &str) -> ParseResult<Vec<Name>> {
    run(Rule::name_list, text)?.filter(|token| token.as_rule() != Rule::EOI).map(name).collect()
}

/// Most attributes are one word, and the grammar is slow to find that out.
fn plain_word(text: &str) -> Option<Name> {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word.then(|| Name {
        range: 0..text.len(),
        head: text.to_owned(),
        is_quoted: false,
        rest: Vec::new(),
    })
}

fn run(rule: Rule, text: &str) -> ParseResult<Pairs<'_, Rule>> {
    // The grammar recurses at brackets and after `where`.
    if let Some(at) = too_deep_at(text, count_words(text, &["where"]), &[["'", "'"]]) {
        return Err(too_deep(&(at..at)));
    }
    FormulaGrammar::parse(rule, text).map_err(|error| explain(text, &error))
}

fn follows_a_mistyped_operator(before: &str) -> bool {
    let last = before.trim_end().rsplit([' ', '(', '!']).next().unwrap_or_default();
    let word = last.split('[').next().unwrap_or_default();
    let is_made_of = |letters: &str| !word.is_empty() && word.chars().all(|c| letters.contains(c));
    is_made_of("AEFGX")
        || word.len() == 2 && word.starts_with(['a', 'e']) && word.ends_with(['f', 'g', 'x'])
}

/// The word or sign that `before` ends with.
fn operator_at_end(before: &str) -> Option<&str> {
    let before = before.trim_end();
    let long_sign = ["<->", "->", "&&", "||"].into_iter().find(|sign| before.ends_with(sign));
    let word = &before[before.trim_end_matches(char::is_alphabetic).len()..];
    let last = before.char_indices().next_back().map(|(at, _)| &before[at..]);
    long_sign.or((!word.is_empty()).then_some(word)).or(last)
}

fn explain(text: &str, error: &pest::error::Error<Rule>) -> TextError {
    let (at, expects) = dead_end(error);
    let open =
        |pair: [char; 2]| text[..at].matches(pair[0]).count() > text[..at].matches(pair[1]).count();
    let operand = operator_at_end(&text[..at]).map_or_else(
        || "an operand".to_owned(),
        |operator| format!("an operand after `{operator}`"),
    );
    let expected = if expects(Rule::and) || expects(Rule::arithmetic) {
        match (open(['[', ']']), open(['(', ')'])) {
            (true, _) => "an operator or `]`",
            (_, true) => "an operator or `)`",
            _ => "an operator",
        }
    } else if expects(Rule::sign) || expects(Rule::constant) {
        "a number or a parameter"
    } else if expects(Rule::where_word) {
        "`in` or `where`"
    } else if expects(Rule::in_word) || expects(Rule::formula) {
        &operand
    } else {
        "a name"
    };
    let rest = &text[at..];
    let (word, length, found) = first_token(rest);
    let help = if rest.starts_with('-') && !rest.starts_with("->") {
        Some("a name with `-` in it is written in single quotes; negation is `!`")
    } else if rest.starts_with('=') && expects(Rule::arithmetic) {
        Some("equality is `==`")
    } else if rest.starts_with('=') || rest.starts_with("!=") {
        Some(
            "a signal is tested by its name, and a machine is at a node when `Machine.Node` is true; `->` implies, `<->` is equal, `^` differs, and numbers are compared in braces: `{n == 1}`",
        )
    } else if rest.starts_with("[]") || rest.starts_with("<>") {
        Some("always is `G`, and eventually is `F`")
    } else if rest.starts_with(['<', '>']) && !expects(Rule::arithmetic) {
        Some("numbers are compared in braces: `{n > 1}`")
    } else if rest.starts_with("*]") {
        Some("for all indices or for some, write `forall i in 0..N-1: x[i]` or `exists …`")
    } else if word == "until" {
        Some("until is `U`")
    } else if follows_a_mistyped_operator(&text[..at]) {
        Some(
            "temporal operators are capitals and stand apart, and a bound is a range: `AG EF p`, `F[0..3] p`",
        )
    } else if rest.starts_with('.') && expects(Rule::arithmetic) {
        Some("constants are whole numbers")
    } else if !word.is_empty() && expects(Rule::and) {
        Some(
            "`*` is and, `+` is or; a name with a space, or a reserved word, goes in single quotes",
        )
    } else {
        None
    };
    TextError {
        range: at..at + length,
        message: format!("expected {expected}, found {found}"),
        help: help.map(str::to_owned),
    }
}

fn take<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) -> Token<'a> {
    tokens.next().expect("the grammar provides this part")
}

fn range_of(token: &Token<'_>) -> Range {
    token.as_span().start()..token.as_span().start() + token.as_str().trim_end().len()
}

fn text_of(token: &Token<'_>) -> String {
    let text = token.as_str();
    if token.as_rule() == Rule::quoted { &text[1..text.len() - 1] } else { text }.to_owned()
}

fn name(token: Token<'_>) -> ParseResult<Name> {
    let range = range_of(&token);
    let mut parts = token.into_inner();
    let head = take(&mut parts);
    let mut rest = Vec::new();
    for part in parts {
        match part.as_rule() {
            Rule::EOI => {}
            Rule::dot => rest.push(Piece::Dot),
            Rule::every_index => rest.push(Piece::EveryIndex),
            Rule::index => rest.push(Piece::Index(constant(take(&mut part.into_inner()))?)),
            Rule::member => {
                rest.extend([Piece::Dot, Piece::Text(text_of(&take(&mut part.into_inner())))])
            }
            _ => rest.push(Piece::Text(text_of(&part))),
        }
    }
    Ok(Name { range, head: text_of(&head), is_quoted: head.as_rule() == Rule::quoted, rest })
}

fn constant(token: Token<'_>) -> ParseResult<Constant> {
    constant_chain(&mut token.into_inner().collect(), 0)
}

fn constant_chain(tokens: &mut VecDeque<Token<'_>>, level: usize) -> ParseResult<Constant> {
    let Some(operators) = PRECEDENCE.get(level) else {
        return constant_operand(tokens, 0);
    };
    let first = constant_chain(tokens, level + 1)?;
    let mut rest = Vec::new();
    while let Some(operator) = tokens.pop_front_if(|token| operators.contains(&token.as_str())) {
        rest.push((operator.as_str(), constant_chain(tokens, level + 1)?));
    }
    let Some(&(spelling, ref last)) = rest.last() else { return Ok(first) };
    let range = first.range.start..last.range.end;
    let form = if matches!(spelling, "&&" | "||") {
        let operands =
            [first].into_iter().chain(rest.into_iter().map(|(_, right)| right)).collect();
        if spelling == "&&" { ConstantForm::All(operands) } else { ConstantForm::Any(operands) }
    } else {
        let op = |spelling| binary_op(spelling).expect("the grammar has no other operator");
        ConstantForm::Chain(
            Box::new(first),
            rest.into_iter().map(|(sign, right)| (op(sign), right)).collect(),
        )
    };
    Ok(Constant { range, form })
}

fn constant_operand(tokens: &mut VecDeque<Token<'_>>, signs: usize) -> ParseResult<Constant> {
    let token = take(&mut std::iter::from_fn(|| tokens.pop_front()));
    let range = range_of(&token);
    let form = match (token.as_rule(), token.as_str()) {
        (Rule::sign, _) if signs > 20 => {
            return Err(TextError::new(&range, "too many signs in a row"));
        }
        (Rule::sign, "+") => return constant_operand(tokens, signs + 1),
        (Rule::sign, "-") => {
            ConstantForm::Prefix(Op::Subtract, Box::new(constant_operand(tokens, signs + 1)?))
        }
        (Rule::sign, _) => {
            ConstantForm::Prefix(Op::Equal, Box::new(constant_operand(tokens, signs + 1)?))
        }
        (Rule::number, digits) => ConstantForm::Number(
            digits.parse().map_err(|_| TextError::new(&range, "this does not fit in 64 bits"))?,
        ),
        (Rule::identifier | Rule::enum_value, word) => ConstantForm::Parameter(word.to_owned()),
        (Rule::call, _) => {
            let mut parts = token.into_inner();
            let function = take(&mut parts);
            let first = constant(take(&mut parts))?;
            let rest: Vec<Constant> = parts.map(constant).collect::<ParseResult<_>>()?;
            let op = match function.as_str() {
                "min" => Op::Min,
                "max" => Op::Max,
                other => {
                    let message = format!("unknown function `{other}`; there are `min` and `max`");
                    return Err(TextError::new(&range_of(&function), message));
                }
            };
            ConstantForm::Chain(
                Box::new(first),
                rest.into_iter().map(|argument| (op, argument)).collect(),
            )
        }
        _ => return constant(token),
    };
    Ok(Constant { range, form })
}

#[derive(Clone, Copy, Default)]
struct ParseContext {
    depth: usize,
    /// Whether braces hold an expression of another language, which is left unparsed.
    has_foreign_atoms: bool,
}

impl ParseContext {
    fn deeper(self) -> ParseContext {
        ParseContext { depth: self.depth + 1, ..self }
    }
}

fn formula(token: Token<'_>, context: ParseContext) -> ParseResult<FormulaAst> {
    chain(&mut token.into_inner().collect(), 0, context)
}

/// Loosest first.
const INFIX: [Rule; 6] = [Rule::iff, Rule::implies, Rule::or, Rule::xor, Rule::and, Rule::until];

fn infix_operator(token: &Token<'_>) -> Operator {
    match (token.as_rule(), token.as_str()) {
        (Rule::iff, _) => Operator::Iff,
        (Rule::implies, _) => Operator::Implies,
        (Rule::or, _) => Operator::Or,
        (Rule::xor, _) => Operator::Xor,
        (Rule::and, _) => Operator::And,
        (_, word) => Temporal::infix(word),
    }
}

fn chain(
    tokens: &mut VecDeque<Token<'_>>,
    level: usize,
    context: ParseContext,
) -> ParseResult<FormulaAst> {
    let Some(&rule) = INFIX.get(level) else {
        return operand(tokens, context);
    };
    let mut operands = vec![chain(tokens, level + 1, context)?];
    let mut operator = Operator::And;
    while let Some(token) = tokens.pop_front_if(|token| token.as_rule() == rule) {
        operator = infix_operator(&token);
        let is_flat = matches!(operator, Operator::And | Operator::Or | Operator::Xor);
        operands.push(if is_flat {
            chain(tokens, level + 1, context)
        } else {
            chain(tokens, level, context.deeper())
        }?);
    }
    let range = operands[0].range.start..operands[operands.len() - 1].range.end;
    Ok(if operands.len() == 1 {
        operands.remove(0)
    } else {
        FormulaAst::new(range, FormulaKind::Apply(operator, operands))
    })
}

fn operand(tokens: &mut VecDeque<Token<'_>>, context: ParseContext) -> ParseResult<FormulaAst> {
    let token = take(&mut std::iter::from_fn(|| tokens.pop_front()));
    if context.depth > MOST_NESTING {
        return Err(too_deep(&range_of(&token)));
    }
    match token.as_rule() {
        Rule::not | Rule::temporal | Rule::bounded | Rule::next_change => {
            prefixed(token, operand(tokens, context.deeper())?)
        }
        Rule::over_indices
        | Rule::over_nodes
        | Rule::over_states
        | Rule::at_state
        | Rule::fixpoint => bound(token, chain(tokens, 0, context.deeper())?, context.deeper()),
        _ => primary(token, context.deeper()),
    }
}

fn prefixed(token: Token<'_>, body: FormulaAst) -> ParseResult<FormulaAst> {
    let range = token.as_span().start()..body.range.end;
    let rule = token.as_rule();
    if rule == Rule::not {
        return Ok(FormulaAst::new(range, FormulaKind::Apply(Operator::Not, vec![body])));
    }
    let mut parts = token.into_inner();
    let word = take(&mut parts).as_str();
    let temporal = match rule {
        Rule::bounded => {
            Temporal::Bounded([constant(take(&mut parts))?, constant(take(&mut parts))?])
        }
        Rule::next_change => Temporal::NextChange(name(take(&mut parts))?),
        _ => Temporal::Plain,
    };
    Ok(temporal.applied(range.start, word, body))
}

fn bound(token: Token<'_>, body: FormulaAst, context: ParseContext) -> ParseResult<FormulaAst> {
    let range = token.as_span().start()..body.range.end;
    let (rule, body) = (token.as_rule(), Box::new(body));
    let mut parts = token
        .into_inner()
        .filter(|part| !matches!(part.as_rule(), Rule::in_word | Rule::where_word));
    let word = take(&mut parts).as_str();
    let (all, var) = (word == "forall", take(&mut parts).as_str().to_owned());
    let kind = match rule {
        Rule::over_indices => {
            let bounds = [constant(take(&mut parts))?, constant(take(&mut parts))?];
            FormulaKind::OverIndices { all, var, bounds, body }
        }
        Rule::over_nodes => {
            FormulaKind::OverNodes { all, var, machine: name(take(&mut parts))?, body }
        }
        Rule::over_states => FormulaKind::OverStates {
            all,
            var,
            filter: Box::new(formula(take(&mut parts), context)?),
            body,
        },
        Rule::at_state => FormulaKind::AtState(var, body),
        _ => FormulaKind::Fixpoint { least: word == "mu", var, body },
    };
    Ok(FormulaAst::new(range, kind))
}

fn primary(token: Token<'_>, context: ParseContext) -> ParseResult<FormulaAst> {
    let range = range_of(&token);
    let mut parts = token.clone().into_inner();
    let kind = match token.as_rule() {
        Rule::group => {
            return Ok(FormulaAst {
                is_parenthesised: true,
                ..formula(take(&mut parts), context)?
            });
        }
        Rule::number if !matches!(token.as_str(), "0" | "1") => {
            return Err(TextError::new(
                &range,
                "the only numbers in a guard or formula are 0 and 1",
            ));
        }
        Rule::number => FormulaKind::Truth(constant_operand(&mut VecDeque::from([token]), 0)?),
        Rule::braces => {
            let inside = &token.as_str()[1..range.len() - 1];
            if context.has_foreign_atoms {
                FormulaKind::Name(Name {
                    range: range.clone(),
                    head: inside.to_owned(),
                    is_quoted: true,
                    rest: Vec::new(),
                })
            } else {
                FormulaKind::Data(super::code::parse_term_at(inside, range.start + 1)?)
            }
        }
        Rule::stuck => FormulaKind::Stuck(name(take(&mut parts))?),
        Rule::emission | Rule::exclusive if context.has_foreign_atoms => {
            return Err(TextError::new(&range, "this speaks of machines"));
        }
        Rule::emission => FormulaKind::Emits(Box::new(signal_source(token)?)),
        Rule::exclusive => {
            FormulaKind::Exclusive(parts.map(signal_source).collect::<ParseResult<_>>()?)
        }
        Rule::in_state => FormulaKind::InState(take(&mut parts.skip(1)).as_str().to_owned()),
        Rule::modality => {
            let operator =
                if take(&mut parts).as_str() == "box" { Operator::Box } else { Operator::Diamond };
            FormulaKind::Apply(
                operator,
                parts.map(|part| formula(part, context)).collect::<ParseResult<_>>()?,
            )
        }
        Rule::bracketed => {
            let quantifier = if take(&mut parts).as_str() == "A" {
                Operator::AllPaths
            } else {
                Operator::SomePath
            };
            bracketed(quantifier, take(&mut parts), context)?
        }
        _ => FormulaKind::Name(name(token)?),
    };
    Ok(FormulaAst::new(range, kind))
}

fn signal_source(token: Token<'_>) -> ParseResult<SignalSource> {
    let mut parts = token.into_inner();
    Ok(SignalSource {
        signal: name(take(&mut parts))?,
        machine: parts.last().map(name).transpose()?,
    })
}

/// In `A[p U q]` the first `U`, `W` or `R` splits the whole bracket.
fn bracketed(
    quantifier: Operator,
    inside: Token<'_>,
    context: ParseContext,
) -> ParseResult<FormulaKind> {
    let range = range_of(&inside);
    let mut left: VecDeque<Token<'_>> = inside.into_inner().collect();
    let splits = |token: &Token<'_>| token.as_rule() == Rule::until && token.as_str() != "S";
    let Some(at) = left.iter().position(splits) else {
        return Ok(FormulaKind::Apply(quantifier, vec![chain(&mut left, 0, context)?]));
    };
    let operator = infix_operator(&left[at]);
    let mut right = left.split_off(at + 1);
    left.pop_back();
    let operands = vec![chain(&mut left, 0, context)?, chain(&mut right, 0, context)?];
    Ok(FormulaKind::Ctl(
        quantifier,
        Box::new(FormulaAst::new(range, FormulaKind::Apply(operator, operands))),
    ))
}
