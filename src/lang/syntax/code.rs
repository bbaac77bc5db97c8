//! Parses types and C-like expressions by `grammar/code.pest`.

use std::collections::VecDeque;

use pest::Parser;
use pest::iterators::Pair;

pub use super::code_tree::*;
use super::error::{ParseResult, Range, TextError};
use super::grammar::{MOST_NESTING, count_words, dead_end, first_token, too_deep, too_deep_at};
use super::memo::Memo;
use super::operators::precedence;
use crate::base::limits::deeper;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/code.pest"]
#[grammar = "../grammar/csm_formula.pest"]
struct CodeGrammar;

pub(super) type Token<'a> = Pair<'a, Rule>;
pub(super) type Tokens<'a> = VecDeque<Token<'a>>;

/// Parses a part of a longer text. The part starts at `offset`, which is added to every range.
#[derive(Clone, Copy, Default)]
pub(super) struct CodeReader {
    offset: usize,
}

pub fn parse_term(text: &str) -> ParseResult<CodeTerm> {
    static TREES: Memo<CodeTerm> = Memo::new();
    TREES.tree(text, || parse_term_at(text, 0))
}

pub fn parse_term_at(text: &str, offset: usize) -> ParseResult<CodeTerm> {
    let reader = CodeReader { offset };
    reader.term(reader.run(Rule::whole_expression, text)?.remove(0), 0)
}

/// One expression, or the two of `a..b`.
pub fn parse_span(text: &str, offset: usize) -> ParseResult<Vec<CodeTerm>> {
    let reader = CodeReader { offset };
    reader.terms(reader.run(Rule::whole_span, text)?, 0)
}

pub fn parse_type(text: &str) -> ParseResult<TypeAst> {
    static TREES: Memo<TypeAst> = Memo::new();
    let reader = CodeReader::default();
    TREES.tree(text, || reader.data_type(reader.run(Rule::whole_type, text)?.remove(0)))
}

/// Types that are separated by commas.
pub fn parse_types(text: &str) -> ParseResult<Vec<TypeAst>> {
    let reader = CodeReader::default();
    reader.run(Rule::whole_types, text)?.into_iter().map(|token| reader.data_type(token)).collect()
}

/// A channel, with or without values in parentheses.
pub fn parse_port(text: &str) -> ParseResult<PortAst> {
    let reader = CodeReader::default();
    let mut tokens = reader.run(Rule::whole_port, text)?.into_iter();
    let channel = reader.term(take(&mut tokens), 0)?;
    let CodeForm::Name(head, selectors) = channel.form else {
        unreachable!("the grammar gives a channel no arguments and no fields")
    };
    let arguments = reader.terms(tokens.flat_map(Pair::into_inner), 0)?;
    Ok(PortAst { head, selectors, name_range: channel.range, arguments })
}

/// `i in A, j in B`
pub fn parse_selections(text: &str) -> ParseResult<Vec<Selection>> {
    let reader = CodeReader::default();
    let selection = |token: Token<'_>| {
        let parts: Vec<Token<'_>> = token.into_inner().collect();
        Ok((reader.identifier(&parts[0]), reader.data_type(parts[2].clone())?))
    };
    reader.run(Rule::whole_selections, text)?.into_iter().map(selection).collect()
}

pub(super) fn take<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) -> Token<'a> {
    tokens.next().expect("the grammar provides this part")
}

/// `left sign right`. A series of `&&` or of `||` becomes one term, so that it can be of any length.
pub(super) fn joined(sign: &str, mut left: CodeTerm, right: CodeTerm) -> CodeTerm {
    let range = left.range.start..right.range.end;
    if let CodeForm::Operator(earlier, operands) = &mut left.form
        && earlier == sign
        && is_flat(sign)
        && operands[0].range.start == range.start
    {
        operands.push(right);
        return CodeTerm { range, ..left };
    }
    CodeTerm { range, form: CodeForm::Operator(sign.to_owned(), vec![left, right]) }
}

pub(super) fn is_flat(sign: &str) -> bool {
    matches!(sign, "&&" | "||")
}

impl CodeReader {
    pub(super) fn range(self, token: &Token<'_>) -> Range {
        // A rule that ends with an optional part also takes the comments that follow it.
        let end = match (token.as_rule(), token.clone().into_inner().next_back()) {
            (
                Rule::path | Rule::channel | Rule::member | Rule::expression | Rule::named_type,
                Some(last),
            ) => deeper(|| self.range(&last)).end,
            _ => self.offset + token.as_span().start() + token.as_str().trim_end().len(),
        };
        self.offset + token.as_span().start()..end
    }

    pub(super) fn identifier(self, token: &Token<'_>) -> Identifier {
        Identifier { text: token.as_str().trim_matches('\'').to_owned(), range: self.range(token) }
    }

    pub(super) fn run(self, rule: Rule, text: &str) -> ParseResult<Vec<Token<'_>>> {
        // The grammar recurses at brackets, at `?`, and after these words.
        if text.len() > MOST_NESTING {
            let words = count_words(text, &["if", "for", "while", "of", "where"]);
            let depth = (text.matches('?').count() + words) / 4;
            if let Some(at) = too_deep_at(text, depth, &[["/*", "*/"], ["//", "\n"], ["'", "'"]]) {
                return Err(too_deep(&(self.offset + at..self.offset + at)));
            }
        }
        let tokens =
            CodeGrammar::parse(rule, text).map_err(|error| self.explain(rule, text, &error))?;
        Ok(tokens.filter(|token| token.as_rule() != Rule::EOI).collect())
    }

    fn explain(self, goal: Rule, text: &str, error: &pest::error::Error<Rule>) -> TextError {
        let (at, expects) = dead_end(error);
        let (before, rest) = text.split_at(at);
        let closer = unclosed_bracket(before);
        let closing = closer.map(|closer| format!("an operator or `{closer}`"));
        let is_type = matches!(goal, Rule::whole_type | Rule::whole_types);
        let expected = match () {
            _ if expects(Rule::assigns) => "an assignment or a call",
            _ if expects(Rule::channel) => "the name of a channel",
            _ if expects(Rule::channel_member) => "`(` and the values",
            _ if expects(Rule::of_word) => "`of` and a type",
            _ if expects(Rule::in_word) && goal == Rule::whole_selections => "`in` and a type",
            _ if expects(Rule::where_word) => "`in` or `where`",
            _ if expects(Rule::semicolon) && expects(Rule::infix) => "an operator or `;`",
            _ if expects(Rule::infix) && is_type && closer.is_none() => {
                "`..` and the greatest value"
            }
            _ if expects(Rule::infix) => closing.as_deref().unwrap_or("an operator"),
            _ if expects(Rule::semicolon) => "`;`",
            _ if expects(Rule::case) || expects(Rule::label) => "a statement, `case` or `default`",
            _ if expects(Rule::statement) => "a statement",
            _ if expects(Rule::function) => {
                "a definition such as `int twice(int x) { return 2 * x; }`"
            }
            _ if expects(Rule::data_type) => "a type, such as `bool`, `0..3` or `queue[4] of int`",
            _ if expects(Rule::block) => "`{` and the function's body",
            _ => "a number or a name",
        };
        let (word, length, found) = first_token(rest);
        let help = match word {
            "and" | "or" | "not" => Some("these are written `&&`, `||` and `!`".to_owned()),
            "until" if goal == Rule::whole_formula => Some("until is `U`".to_owned()),
            "for" if goal != Rule::whole_formula => Some(
                "in an action a loop is written as in C: `for (int i = 0; i < 3; i++)`".to_owned(),
            ),
            "if" | "while" if goal != Rule::whole_formula => {
                Some(format!("in an action its condition stands in parentheses: `{word} (x < 3)`"))
            }
            "in" if expects(Rule::infix) => {
                Some("membership is tested by `s.contains(x)`".to_owned())
            }
            _ if rest.starts_with("=>") => Some("implication is `->`".to_owned()),
            _ if rest.starts_with(":=") => Some("an assignment is written with `=`".to_owned()),
            _ if rest.starts_with("-->") => Some("`p` leads to `q` is `AG (p -> AF q)`".to_owned()),
            _ if ["A[]", "E<>", "A<>", "E[]"]
                .iter()
                .any(|form| text.trim_start().starts_with(form)) =>
            {
                Some("these are written `AG`, `EF`, `AF` and `EG`".to_owned())
            }
            _ if before.trim_end().ends_with("send") || before.trim_end().ends_with("receive") => {
                Some("`send` and `receive` are clauses of the edge, outside its `do`".to_owned())
            }
            _ if rest.starts_with('=') && expects(Rule::infix) => {
                Some("equality is `==`".to_owned())
            }
            _ if goal == Rule::whole_formula => None,
            _ => unsupported(text),
        };
        let range = self.offset + at..self.offset + at + length;
        TextError { range, message: format!("expected {expected}, found {found}"), help }
    }

    fn terms<'a>(
        self,
        tokens: impl IntoIterator<Item = Token<'a>>,
        depth: usize,
    ) -> ParseResult<Vec<CodeTerm>> {
        tokens.into_iter().map(|token| deeper(|| self.term(token, depth + 1))).collect()
    }

    pub(super) fn term(self, token: Token<'_>, depth: usize) -> ParseResult<CodeTerm> {
        let (rule, text) = (token.as_rule(), token.as_str());
        if depth > MOST_NESTING {
            return Err(too_deep(&self.range(&token)));
        } else if rule == Rule::expression {
            return self.expression(token.into_inner().collect(), depth);
        }
        let range = self.range(&token);
        let too_large = || TextError::new(&range, "this does not fit in 64 bits");
        let form = match rule {
            Rule::real => CodeForm::Number(Number::Real(
                text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(too_large)?,
            )),
            Rule::whole if text.len() > 1 && text.starts_with('0') && !text.starts_with("0x") => {
                let message = "C would read this as octal; leave out the leading 0";
                return Err(TextError::new(&range, message));
            }
            Rule::whole => {
                let (digits, radix) =
                    text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
                CodeForm::Number(Number::Int(
                    i64::from_str_radix(digits, radix).map_err(|_| too_large())?,
                ))
            }
            Rule::group => self.terms(token.into_inner(), depth)?.remove(0).form,
            Rule::list => CodeForm::List(self.terms(token.into_inner(), depth)?),
            Rule::fields => CodeForm::Record(None, self.fields(token, depth)?),
            _ => self.path(token.into_inner().collect(), depth)?,
        };
        Ok(CodeTerm { range, form })
    }

    fn fields(self, token: Token<'_>, depth: usize) -> ParseResult<Vec<(Identifier, CodeTerm)>> {
        let field = |token: Token<'_>| {
            let mut parts = token.into_inner();
            Ok((self.identifier(&take(&mut parts)), self.terms(parts, depth)?.remove(0)))
        };
        token.into_inner().map(field).collect()
    }

    fn path(self, mut parts: Tokens<'_>, depth: usize) -> ParseResult<CodeForm> {
        let head = self.identifier(&take(&mut parts.drain(..1)));
        let applied =
            parts.pop_front_if(|part| matches!(part.as_rule(), Rule::arguments | Rule::fields));
        let selector = |token: Token<'_>| {
            let (rule, mut parts) = (token.as_rule(), token.into_inner());
            if rule == Rule::index {
                return Ok(Selector::Index(self.terms(parts, depth)?.remove(0)));
            }
            let name = self.identifier(&take(&mut parts));
            Ok(match parts.next() {
                Some(arguments) => {
                    Selector::Method(name, self.terms(arguments.into_inner(), depth)?)
                }
                None => Selector::Member(name),
            })
        };
        let selectors: Vec<Selector> =
            parts.into_iter().map(selector).collect::<ParseResult<_>>()?;
        let Some(applied) = applied else { return Ok(CodeForm::Name(head, selectors)) };
        let range = head.range.start..self.range(&applied).end;
        let form = match applied.as_rule() {
            Rule::arguments => CodeForm::Call(head, self.terms(applied.into_inner(), depth)?),
            _ => CodeForm::Record(Some(head), self.fields(applied, depth)?),
        };
        Ok(if selectors.is_empty() {
            form
        } else {
            CodeForm::Select(Box::new(CodeTerm { range, form }), selectors)
        })
    }

    fn expression(self, mut parts: Tokens<'_>, depth: usize) -> ParseResult<CodeTerm> {
        let choice = parts.pop_back_if(|last| last.as_rule() == Rule::choice);
        let test = self.chain(&mut parts, 0, depth)?;
        let Some(choice) = choice else { return Ok(test) };
        let mut operands = self.terms(choice.into_inner(), depth)?;
        let range = test.range.start..operands[1].range.end;
        operands.insert(0, test);
        Ok(CodeTerm { range, form: CodeForm::Operator("?".to_owned(), operands) })
    }

    /// Precedence climbing: takes the operators that bind at least as tightly as `least`.
    fn chain(
        self,
        tokens: &mut Tokens<'_>,
        least: usize,
        mut depth: usize,
    ) -> ParseResult<CodeTerm> {
        let mut left = self.operand(tokens, depth)?;
        while let Some(operator) = tokens.pop_front_if(|token| precedence(token.as_str()) >= least)
        {
            let sign = operator.as_str();
            depth += usize::from(!is_flat(sign));
            left = joined(sign, left, self.chain(tokens, precedence(sign) + 1, depth)?);
        }
        Ok(left)
    }

    fn operand(self, tokens: &mut Tokens<'_>, depth: usize) -> ParseResult<CodeTerm> {
        let token = take(&mut tokens.drain(..1));
        if !matches!(token.as_rule(), Rule::sign | Rule::cast) || depth > MOST_NESTING {
            return self.term(token, depth);
        }
        Ok(self.prefixed(token, deeper(|| self.operand(tokens, depth + 1))?))
    }

    /// Applies a sign or a cast.
    pub(super) fn prefixed(self, prefix: Token<'_>, operand: CodeTerm) -> CodeTerm {
        let range = self.range(&prefix).start..operand.range.end;
        let form = match prefix.clone().into_inner().next() {
            Some(ty) => CodeForm::Cast(self.identifier(&ty), Box::new(operand)),
            None => CodeForm::Operator(prefix.as_str().to_owned(), vec![operand]),
        };
        CodeTerm { range, form }
    }

    pub(super) fn data_type(self, token: Token<'_>) -> ParseResult<TypeAst> {
        let (range, rule) = (self.range(&token), token.as_rule());
        if matches!(rule, Rule::identifier | Rule::basic_type) {
            return Ok(TypeAst { range, form: TypeForm::Named(self.identifier(&token)) });
        }
        let (mut dimensions, mut parts): (Vec<Token<'_>>, Vec<Token<'_>>) =
            token.into_inner().partition(|part| part.as_rule() == Rule::dimension);
        if rule == Rule::range_type {
            let ends = [self.term(parts.remove(0), 0)?, self.term(parts.remove(0), 0)?];
            return Ok(TypeAst { range, form: TypeForm::Range(Box::new(ends)) });
        }
        let inner = deeper(|| self.data_type(take(&mut parts.into_iter().rev())))?;
        let form = match rule {
            Rule::set_type => TypeForm::Set(Box::new(inner)),
            Rule::queue_type => {
                TypeForm::Queue(self.terms(dimensions.remove(0).into_inner(), 0)?, Box::new(inner))
            }
            _ => return self.array_of(inner, dimensions),
        };
        Ok(TypeAst { range, form })
    }

    /// The first of `dimensions` is the outermost, as in C.
    pub(super) fn array_of(
        self,
        element: TypeAst,
        dimensions: Vec<Token<'_>>,
    ) -> ParseResult<TypeAst> {
        if let Some(excess) = dimensions.get(MOST_NESTING) {
            return Err(too_deep(&self.range(excess)));
        }
        dimensions.into_iter().rev().try_fold(element, |element, dimension| {
            let range = self.range(&dimension);
            let form = TypeForm::Array(self.terms(dimension.into_inner(), 0)?, Box::new(element));
            Ok(TypeAst { range, form })
        })
    }
}

/// What closes the innermost bracket that is open at the end of `text`.
fn unclosed_bracket(text: &str) -> Option<char> {
    let mut open = Vec::new();
    for sign in text.chars() {
        match "([{".find(sign) {
            Some(kind) => open.push([')', ']', '}'][kind]),
            None => _ = open.pop_if(|closer| *closer == sign),
        }
    }
    open.pop()
}

/// Names the part of C that a text which does not parse seems to use.
fn unsupported(text: &str) -> Option<String> {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let word = words.find(|word| ["do", "goto", "const", "struct", "static"].contains(word));
    let steps = || {
        let sign = ["++", "--"].into_iter().find(|sign| text.contains(&format!("{sign}]")))?;
        Some(format!("`{sign}` inside an expression"))
    };
    Some(format!("this code has no {}", word.map(|word| format!("`{word}`")).or_else(steps)?))
}
