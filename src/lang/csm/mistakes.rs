//! Words the syntax errors of `.csm`.

use super::grammar::{ParseError, Rule, Token, token_at, tokens_from};
use super::vocabulary::{Form, keywords};
use crate::base::near_miss;
use crate::lang::syntax::{TextError, dead_end};

/// What the rules stand for that a declaration can be missing.
const PARTS: &[(&[Rule], &str)] = &[
    (&[Rule::name, Rule::names, Rule::word, Rule::title, Rule::label], "a name"),
    (&[Rule::string], "a file name in double quotes"),
    (&[Rule::text, Rule::head_text], "an expression"),
    (&[Rule::fair_text, Rule::measure_text], "a condition"),
    (&[Rule::formula_text], "a formula"),
    (&[Rule::pattern], "a pattern such as `response`"),
    (&[Rule::quantity_key], "`average`, `rate`, `count`, `time-to`, `probability` or `latency`"),
    (&[Rule::extreme_key], "`min` or `max`"),
    (&[Rule::end_key], "`to`"),
    (&[Rule::initial_key], "`initial`"),
    (&[Rule::otherwise_key], "`otherwise`"),
    (&[Rule::in_key], "`in`"),
    (&[Rule::colon], "`:`"),
    (&[Rule::equals], "`=`"),
    (&[Rule::arrow], "`->`"),
    (&[Rule::open, Rule::values], "`{`"),
];

fn alternatives(mut choices: Vec<String>) -> String {
    let last = choices.pop().unwrap_or_else(|| "the rest of the declaration".to_owned());
    if choices.is_empty() { last } else { format!("{} or {last}", choices.join(", ")) }
}

/// An error at the first token from `at` on.
pub fn expected(what: &str, source: &str, at: usize, help: Option<String>) -> TextError {
    let token = tokens_from(source, at).find(|token| token.kind != Rule::comment);
    let (range, found) = match token {
        None => (at..at, "the end of the file".to_owned()),
        Some(token) if token.kind == Rule::newline => (at..at, "the end of the line".to_owned()),
        Some(token) => (token.range(), format!("`{}`", token.text)),
    };
    let is_curly = token.is_some_and(|token| token.text.starts_with(['‘', '’', '“', '”']));
    let help = if is_curly { Some("quotes are straight: `'` or `\"`".to_owned()) } else { help };
    TextError { range, message: format!("expected {what}, found {found}"), help }
}

fn example(form: &Form) -> String {
    format!("an example is `{}`", form.example)
}

/// For a name that a hyphen cuts short at `at`.
fn hyphen_help(source: &str, at: usize) -> Option<String> {
    let is_in_a_word = source[..at].ends_with(char::is_alphanumeric)
        && source[at..].strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    is_in_a_word.then(|| "a name with `-` in it is written in single quotes".to_owned())
}

/// For a declaration at `start` that does not parse.
pub fn incomplete(form: &Form, error: &ParseError, source: &str, start: usize) -> TextError {
    let (offset, expects) = dead_end(error);
    let parts = PARTS.iter().filter(|(rules, _)| rules.iter().any(|&rule| expects(rule)));
    let what = alternatives(parts.map(|(_, part)| (*part).to_owned()).collect());
    // The parser looks for some parts on later lines too, but they are missed where the line ends.
    let before = &source[..start + offset];
    let is_on_a_new_line = before[before.trim_end().len()..].contains('\n');
    let at = if is_on_a_new_line { before.trim_end().len() } else { before.len() };
    expected(&what, source, at, hyphen_help(source, at).or_else(|| Some(example(form))))
}

/// For a line that starts as no declaration does.
pub fn no_declaration(first: Token<'_>, source: &str) -> TextError {
    let line = source[first.start..].lines().next().unwrap_or_default();
    let second = token_at(source, first.end()).map_or("", |token| token.text);
    let help = match first.text {
        "state" | "location" => "write `node`",
        "edge" | "transition" | "trans" => "an edge has no keyword: `Idle -> Busy when request`",
        "process" | "automaton" | "module" | "proctype" => "write `machine`",
        "const" | "constant" | "define" | "let" => "a constant is a `param`: `param N = 3`",
        "struct" => "write `record`",
        "typedef" => "write `type Seq = 0..3`",
        "channel" => "write `chan`",
        "signal" | "output" | "event" => {
            "a signal is declared by a node that `emits` it, or by `input`"
        }
        "initial" | "init" => {
            "a machine starts at its first node, or says `machine M initial Idle {`"
        }
        "invariant" | "assert" | "spec" | "ltl" | "check" => "write `property safe: AG !crash`",
        "function" | "fn" | "def" => {
            "a function is written as in C: `int twice(int x) { return 2 * x; }`"
        }
        "int" | "bool" | "real" if !line.contains('(') => "a variable is written `var tries: 0..3`",
        "interleaved" | "lockstep" | "continuous" => "this is a setting: `system NAME interleaved`",
        "#" | "--" => "a comment starts with `//`",
        "<" => "this looks like XML, which belongs in a file that ends in `.cxl`",
        _ if line.contains("-->") || line.contains("=>") || line.contains('→') => {
            "an edge's arrow is `->`"
        }
        _ if second == "-" && line.contains("->") => {
            "a name with `-` in it is written in single quotes"
        }
        _ => "",
    };
    let help = Some(help.to_owned())
        .filter(|help| !help.is_empty())
        .or_else(|| near_miss(first.text, keywords()));
    expected("a declaration or an edge", source, first.start, help)
}

/// For `extra`, which follows a whole declaration on its line.
pub fn leftover(form: &Form, extra: Token<'_>, source: &str) -> TextError {
    if let Some(clause) = form.clauses.iter().find(|clause| clause.keyword == extra.text) {
        let what = format!("{} after `{}`", clause.needs, clause.keyword);
        return expected(&what, source, extra.end(), None);
    }
    let help = match (form.element, extra.text) {
        ("node", "initial") => {
            "a machine starts at its first node, or says `machine M initial Idle {`"
        }
        ("node", "out" | "emit") => "write `emits`",
        ("node", "do" | "{") => "a node runs statements with `entry { }`",
        ("edge", "if" | "guard" | "on" | "[") => "an edge's condition follows `when`",
        ("edge", "{" | "/") => "an edge's statements are written `do { }`",
        ("edge", "emits") => "signals are emitted by a node",
        ("edge", ":") => "an edge's name comes first: `start: Idle -> Busy`",
        ("chan", ":") => "a channel's types stand in parentheses: `chan link(0..3)`",
        (_, "#") => "a comment starts with `//`",
        _ => "",
    };
    let help = Some(help.to_owned())
        .filter(|help| !help.is_empty())
        .or_else(|| hyphen_help(source, extra.start))
        .or_else(|| near_miss(extra.text, form.clause_words()))
        .unwrap_or_else(|| example(form));
    let words = form.clause_words().map(|word| format!("`{word}`"));
    let what = alternatives(words.chain(["the end of the line".to_owned()]).collect());
    expected(&what, source, extra.start, Some(help))
}

pub fn never_closed(opener: Token<'_>) -> TextError {
    TextError::new(&opener.range(), format!("this `{}` is never closed", opener.text))
}
