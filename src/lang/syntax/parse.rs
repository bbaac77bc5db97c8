//! From text to trees, by `grammar/formula.pest`.

use std::collections::VecDeque;

use pest::Parser;
use pest::iterators::{Pair, Pairs};

use super::constant::{Constant, Form, PRECEDENCE};
use super::grammar::{MOST_NESTING, count_words, dead_end, too_deep, too_deep_at};
use super::tree::{Expr, Kind, Mistake, Name, Piece, Range};
use crate::model::Operator;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/formula.pest"]
struct Grammar;

type Parsed<T> = Result<T, Mistake>;
type Token<'a> = Pair<'a, Rule>;

pub fn parse_formula(text: &str) -> Parsed<Expr> {
    if let Some(name) = plain_word(text) {
        return Ok(expr(0..text.len(), Kind::Name(name)));
    }
    formula(take(&mut run(Rule::whole_formula, text)?), 0)
}

pub fn parse_constant(text: &str) -> Parsed<Constant> {
    constant(take(&mut run(Rule::whole_constant, text)?))
}

pub fn parse_declared_name(text: &str) -> Parsed<Name> {
    plain_word(text).map_or_else(|| name(take(&mut run(Rule::declared_name, text)?)), Ok)
}

/// Names that are separated by spaces or commas.
pub fn parse_names(text: &str) -> Parsed<Vec<Name>> {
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

fn run(rule: Rule, text: &str) -> Parsed<Pairs<'_, Rule>> {
    // The grammar recurses at brackets and after `where`.
    if let Some(at) = too_deep_at(text, count_words(text, &["where"]), &[["'", "'"]]) {
        return Err(too_deep(&(at..at)));
    }
    Grammar::parse(rule, text).map_err(|error| explain(text, &error))
}

fn follows_a_mistyped_operator(before: &str) -> bool {
    let last = before.trim_end().rsplit([' ', '(', '!']).next().unwrap_or_default();
    let word = last.split('[').next().unwrap_or_default();
    let is_made_of = |letters: &str| !word.is_empty() && word.chars().all(|c| letters.contains(c));
    is_made_of("AEFGX")
        || word.len() == 2 && word.starts_with(['a', 'e']) && word.ends_with(['f', 'g', 'x'])
}

fn explain(text: &str, error: &pest::error::Error<Rule>) -> Mistake {
    let (at, expects) = dead_end(error);
    let open =
        |pair: [char; 2]| text[..at].matches(pair[0]).count() > text[..at].matches(pair[1]).count();
    let expected = if expects(Rule::and) || expects(Rule::arithmetic) {
        match (open(['[', ']']), open(['(', ')'])) {
            (true, _) => "an operator or `]`",
            (_, true) => "an operator or `)`",
            _ => "an operator",
        }
    } else if expects(Rule::sign) || expects(Rule::constant) {
        "a number or a parameter"
    } else if expects(Rule::in_word) {
        "`in` or `where`"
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
    Mistake {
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

fn name(token: Token<'_>) -> Parsed<Name> {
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

fn constant(token: Token<'_>) -> Parsed<Constant> {
    constant_chain(&mut token.into_inner().collect(), 0)
}

fn constant_chain(tokens: &mut VecDeque<Token<'_>>, level: usize) -> Parsed<Constant> {
    let Some(operators) = PRECEDENCE.get(level) else {
        return constant_operand(tokens, 0);
    };
    let first = constant_chain(tokens, level + 1)?;
    let mut rest = Vec::new();
    while let Some(&operator) =
        tokens.front().and_then(|t| operators.iter().find(|&&o| o == t.as_str()))
    {
        tokens.pop_front();
        rest.push((operator, constant_chain(tokens, level + 1)?));
    }
    Ok(match rest.last() {
        None => first,
        Some((_, last)) => Constant {
            range: first.range.start..last.range.end,
            form: Form::Chain(Box::new(first), rest),
        },
    })
}

fn constant_operand(tokens: &mut VecDeque<Token<'_>>, signs: usize) -> Parsed<Constant> {
    let token = take(&mut std::iter::from_fn(|| tokens.pop_front()));
    let range = range_of(&token);
    let form = match (token.as_rule(), token.as_str()) {
        (Rule::sign, _) if signs > 20 => {
            return Err(Mistake::new(&range, "too many signs in a row"));
        }
        (Rule::sign, "+") => return constant_operand(tokens, signs + 1),
        (Rule::sign, "-") => Form::Negative(Box::new(constant_operand(tokens, signs + 1)?)),
        (Rule::sign, _) => Form::Not(Box::new(constant_operand(tokens, signs + 1)?)),
        (Rule::number, digits) => Form::Number(
            digits.parse().map_err(|_| Mistake::new(&range, "this does not fit in 64 bits"))?,
        ),
        (Rule::identifier, word) => Form::Parameter(word.to_owned()),
        (Rule::call, _) => {
            let mut parts = token.into_inner();
            let function = take(&mut parts);
            let arguments = parts.map(constant).collect::<Parsed<_>>()?;
            match function.as_str() {
                "min" => Form::Min(arguments),
                "max" => Form::Max(arguments),
                other => {
                    let message = format!("unknown function `{other}`; there are `min` and `max`");
                    return Err(Mistake::new(&range_of(&function), message));
                }
            }
        }
        _ => return constant(token),
    };
    Ok(Constant { range, form })
}

fn expr(range: Range, kind: Kind) -> Expr {
    Expr { range, is_parenthesised: false, kind }
}

fn formula(token: Token<'_>, depth: usize) -> Parsed<Expr> {
    chain(&mut token.into_inner().collect(), 0, depth)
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
        (_, "U") => Operator::Until(None),
        (_, "W") => Operator::WeakUntil,
        _ => Operator::Release,
    }
}

fn chain(tokens: &mut VecDeque<Token<'_>>, level: usize, depth: usize) -> Parsed<Expr> {
    let Some(&rule) = INFIX.get(level) else {
        return operand(tokens, depth);
    };
    let mut operands = vec![chain(tokens, level + 1, depth)?];
    let mut operator = Operator::And;
    while let Some(token) = tokens.pop_front_if(|token| token.as_rule() == rule) {
        operator = infix_operator(&token);
        let is_flat = matches!(operator, Operator::And | Operator::Or | Operator::Xor);
        operands.push(if is_flat {
            chain(tokens, level + 1, depth)
        } else {
            chain(tokens, level, depth + 1)
        }?);
    }
    let range = operands[0].range.start..operands[operands.len() - 1].range.end;
    Ok(if operands.len() == 1 {
        operands.remove(0)
    } else {
        expr(range, Kind::Apply(operator, operands))
    })
}

fn operand(tokens: &mut VecDeque<Token<'_>>, depth: usize) -> Parsed<Expr> {
    let token = take(&mut std::iter::from_fn(|| tokens.pop_front()));
    if depth > MOST_NESTING {
        return Err(too_deep(&range_of(&token)));
    }
    match token.as_rule() {
        Rule::not | Rule::temporal | Rule::bounded | Rule::next_change => {
            prefixed(token, operand(tokens, depth + 1)?)
        }
        Rule::over_indices
        | Rule::over_nodes
        | Rule::over_states
        | Rule::at_state
        | Rule::fixpoint => bound(token, chain(tokens, 0, depth + 1)?, depth + 1),
        _ => primary(token, depth + 1),
    }
}

fn path_quantifier(word: &str) -> Option<Operator> {
    match word.bytes().next() {
        Some(b'A') => Some(Operator::AllPaths),
        Some(b'E') => Some(Operator::SomePath),
        _ => None,
    }
}

fn prefixed(token: Token<'_>, body: Expr) -> Parsed<Expr> {
    let range = token.as_span().start()..body.range.end;
    let rule = token.as_rule();
    if rule == Rule::not {
        return Ok(expr(range, Kind::Apply(Operator::Not, vec![body])));
    }
    let mut parts = token.into_inner();
    let word = take(&mut parts).as_str();
    let kind = match (rule, path_quantifier(word), word.as_bytes()[word.len() - 1]) {
        (_, Some(quantifier), b'A' | b'E') => {
            return Ok(expr(range, Kind::Apply(quantifier, vec![body])));
        }
        (Rule::next_change, ..) => {
            Kind::NextChange { machine: name(take(&mut parts))?, body: Box::new(body) }
        }
        (Rule::bounded, _, letter) => Kind::Bounded {
            always: letter == b'G',
            bounds: [constant(take(&mut parts))?, constant(take(&mut parts))?],
            body: Box::new(body),
        },
        (_, _, b'X') => Kind::Apply(Operator::Next, vec![body]),
        (_, _, b'F') => Kind::Apply(Operator::Finally(None), vec![body]),
        _ => Kind::Apply(Operator::Globally(None), vec![body]),
    };
    let temporal = expr(range.clone(), kind);
    Ok(match path_quantifier(word) {
        Some(quantifier) => expr(range, Kind::Ctl(quantifier, Box::new(temporal))),
        None => temporal,
    })
}

fn bound(token: Token<'_>, body: Expr, depth: usize) -> Parsed<Expr> {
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
            Kind::OverIndices { all, var, bounds, body }
        }
        Rule::over_nodes => Kind::OverNodes { all, var, machine: name(take(&mut parts))?, body },
        Rule::over_states => {
            Kind::OverStates { all, var, filter: Box::new(formula(take(&mut parts), depth)?), body }
        }
        Rule::at_state => Kind::AtState(var, body),
        _ => Kind::Fixpoint { least: word == "mu", var, body },
    };
    Ok(expr(range, kind))
}

fn primary(token: Token<'_>, depth: usize) -> Parsed<Expr> {
    let range = range_of(&token);
    let mut parts = token.clone().into_inner();
    let kind = match token.as_rule() {
        Rule::group => {
            return Ok(Expr { is_parenthesised: true, ..formula(take(&mut parts), depth)? });
        }
        Rule::number if !matches!(token.as_str(), "0" | "1") => {
            return Err(Mistake::new(&range, "the only numbers in a guard or formula are 0 and 1"));
        }
        Rule::number => Kind::Truth(constant_operand(&mut VecDeque::from([token]), 0)?),
        Rule::braces => {
            let inside = &token.as_str()[1..range.len() - 1];
            Kind::Data(super::code::parse_term_at(inside, range.start + 1)?)
        }
        Rule::stuck => Kind::Stuck(name(take(&mut parts))?),
        Rule::in_state => Kind::InState(take(&mut parts.skip(1)).as_str().to_owned()),
        Rule::modality => {
            let operator =
                if take(&mut parts).as_str() == "box" { Operator::Box } else { Operator::Diamond };
            Kind::Apply(operator, parts.map(|part| formula(part, depth)).collect::<Parsed<_>>()?)
        }
        Rule::bracketed => {
            let quantifier = if take(&mut parts).as_str() == "A" {
                Operator::AllPaths
            } else {
                Operator::SomePath
            };
            bracketed(quantifier, take(&mut parts), depth)?
        }
        _ => Kind::Name(name(token)?),
    };
    Ok(expr(range, kind))
}

/// In `A[p U q]` the first `U`, `W` or `R` splits the whole bracket.
fn bracketed(quantifier: Operator, inside: Token<'_>, depth: usize) -> Parsed<Kind> {
    let range = range_of(&inside);
    let mut left: VecDeque<Token<'_>> = inside.into_inner().collect();
    let Some(at) = left.iter().position(|token| token.as_rule() == Rule::until) else {
        return Ok(Kind::Apply(quantifier, vec![chain(&mut left, 0, depth)?]));
    };
    let operator = infix_operator(&left[at]);
    let mut right = left.split_off(at + 1);
    left.pop_back();
    let operands = vec![chain(&mut left, 0, depth)?, chain(&mut right, 0, depth)?];
    Ok(Kind::Ctl(quantifier, Box::new(expr(range, Kind::Apply(operator, operands)))))
}

/// Where a parser stopped: the word there, if any; how many bytes to mark; and what to call them.
pub fn first_token(rest: &str) -> (&str, usize, String) {
    let word = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let length = word.len().max(rest.chars().next().map_or(0, char::len_utf8));
    let found =
        if rest.is_empty() { "the end".to_owned() } else { format!("`{}`", &rest[..length]) };
    (word, length, found)
}
