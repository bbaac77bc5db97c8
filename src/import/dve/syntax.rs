//! From DVE text to tokens, by `grammar/dve.pest`, and the errors that point at them.

use pest::Parser;
use pest::iterators::{Pair, Pairs};

use crate::base::cancellation::checkpoint;
use crate::base::{Diagnostics, FileId, Span};
use crate::lang::syntax::{MOST_NESTING, dead_end, first_token, too_deep_at};

/// About what the parser's tokens take for a byte of text.
const TOKEN_BYTES_PER_BYTE: usize = 60;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/dve.pest"]
struct DveGrammar;

#[derive(Clone)]
pub struct Token<'a> {
    pair: Pair<'a, Rule>,
    file: FileId,
}

pub struct Mistake {
    span: Span,
    message: String,
    help: Option<String>,
}

pub type OrMistake<T> = Result<T, Mistake>;

impl Mistake {
    pub fn new(span: Span, message: impl Into<String>) -> Mistake {
        Mistake { span, message: message.into(), help: None }
    }

    pub fn with_help(self, help: Option<String>) -> Mistake {
        Mistake { help, ..self }
    }

    pub fn too_deep(span: Span) -> Mistake {
        Mistake::new(span, format!("this is nested more than {MOST_NESTING} deep"))
    }

    pub fn report(self, diagnostics: &mut Diagnostics) {
        diagnostics.error_with_help(self.span, self.message, || self.help);
    }
}

fn tokens(pairs: Pairs<'_, Rule>, file: FileId) -> impl Iterator<Item = Token<'_>> {
    pairs.map(move |pair| Token { pair, file })
}

impl<'a> Token<'a> {
    pub fn rule(&self) -> Rule {
        self.pair.as_rule()
    }

    /// Without the space and the comments that pest skips in search of an optional last part.
    pub fn span(&self) -> Span {
        let mut last = self.pair.clone();
        while let Some(inner) = last.clone().into_inner().next_back() {
            last = inner;
        }
        Span::new(self.file, self.pair.as_span().start(), last.as_span().end())
    }

    pub fn text(&self) -> &'a str {
        let Span { start, end, .. } = self.span();
        &self.pair.as_str()[..(end - start) as usize]
    }

    pub fn parts(&self) -> impl Iterator<Item = Token<'a>> + use<'a> {
        tokens(self.pair.clone().into_inner(), self.file)
    }

    pub fn all(&self, rule: Rule) -> impl Iterator<Item = Token<'a>> + use<'a> {
        self.parts().filter(move |part| part.rule() == rule)
    }

    pub fn find(&self, rule: Rule) -> Option<Token<'a>> {
        self.all(rule).next()
    }

    /// A part that the grammar demands.
    pub fn part(&self, rule: Rule) -> Token<'a> {
        self.find(rule).expect("the grammar provides this part")
    }

    /// The expressions of its list in braces, or else its own.
    pub fn values(&self) -> Vec<Token<'a>> {
        self.find(Rule::list).unwrap_or_else(|| self.clone()).all(Rule::expression).collect()
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.span(), message)
    }

    pub fn unsupported(&self, construct: &str) -> Mistake {
        self.mistake(format!("csmv does not support {construct}"))
    }
}

/// What a syntax error calls each rule that could have gone on.
const EXPECTED: [(&[Rule], &str); 28] = [
    (&[Rule::semicolon], "`;`"),
    (&[Rule::comma], "`,`"),
    (&[Rule::colon], "`:`"),
    (&[Rule::arrow], "`->`"),
    (&[Rule::becomes], "`=`"),
    (&[Rule::open_brace], "`{`"),
    (&[Rule::close_brace], "`}`"),
    (&[Rule::close_bracket], "`]`"),
    (&[Rule::close_parenthesis], "`)`"),
    (&[Rule::direction], "`!`, `?`"),
    (&[Rule::infix], "an operator"),
    (&[Rule::operand, Rule::prefix], "an expression"),
    (&[Rule::name, Rule::transition], "a name"),
    (&[Rule::variables, Rule::scalar_type], "`byte`, `int`"),
    (&[Rule::channel_word], "`channel`"),
    (&[Rule::process_word], "`process`"),
    (&[Rule::state_word], "`state`"),
    (&[Rule::init_word], "`init`"),
    (&[Rule::commit_word], "`commit`"),
    (&[Rule::accept_word], "`accept`"),
    (&[Rule::assert_word], "`assert`"),
    (&[Rule::trans_word], "`trans`"),
    (&[Rule::guard_word], "`guard`"),
    (&[Rule::async_word], "`async`"),
    (&[Rule::sync_word], "`sync`"),
    (&[Rule::effect_word], "`effect`"),
    (&[Rule::system_word, Rule::property_word], "`system async;`"),
    (&[Rule::EOI], "the end"),
];

/// The declarations of a file, and then its `system`.
pub fn parse(file: FileId, text: &str) -> OrMistake<Vec<Token<'_>>> {
    if let Some(at) = too_deep_at(text, 0, &[["//", "\n"], ["/*", "*/"]]) {
        return Err(Mistake::too_deep(Span::new(file, at, at + 1)));
    }
    checkpoint(text.len() * TOKEN_BYTES_PER_BYTE);
    let error = match DveGrammar::parse(Rule::file, text) {
        Ok(pairs) => return Ok(tokens(pairs, file).filter(|it| it.rule() != Rule::EOI).collect()),
        Err(error) => error,
    };
    let (at, expects) = dead_end(&error);
    let (rest, (word, length, found)) = (&text[at..], first_token(&text[at..]));
    let wanted = EXPECTED.iter().filter(|(rules, _)| rules.iter().copied().any(&expects));
    let wanted = Vec::from_iter(wanted.flat_map(|(_, phrases)| phrases.split(", ")));
    let message = match (word, wanted.split_last()) {
        _ if rest.starts_with("/*") => "this comment is never closed".to_owned(),
        _ if rest.starts_with('#')
            || rest.starts_with("define(")
            || rest.starts_with("default(") =>
        {
            "csmv does not support macros; run the file through its preprocessor first".to_owned()
        }
        ("LTL" | "ltl", _) => {
            "csmv does not support a formula in a DVE file; give it with `--formula`".to_owned()
        }
        (_, None) => format!("did not expect {found}"),
        (_, Some((only, []))) => format!("expected {only}, found {found}"),
        (_, Some((last, others))) => {
            format!("expected {} or {last}, found {found}", others.join(", "))
        }
    };
    let help = likely_slip(text[..at].trim_end(), rest, expects(Rule::close_brace));
    Err(Mistake::new(Span::new(file, at, at + length), message).with_help(help.map(str::to_owned)))
}

/// What someone who is used to C has probably meant, by the text before and after an error.
fn likely_slip(before: &str, after: &str, expects_close_brace: bool) -> Option<&'static str> {
    let starts_with_a_name = after.starts_with(|letter: char| letter.is_alphabetic());
    match before.chars().next_back()? {
        ';' if expects_close_brace && starts_with_a_name => {
            Some("transitions are separated by `,`, and so are the assignments of an effect")
        }
        '+' if after.starts_with(['+', '=']) => Some("DVE has no `++` or `+=`; write `x = x + 1`"),
        _ if after.starts_with('=') => Some("equality is `==`"),
        _ => None,
    }
}
