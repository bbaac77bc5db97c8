//! Formats `.csm`. As gofmt does, it keeps the author's line ends, and sets the indentation and the
//! spaces between tokens. It changes nothing but white space, so comments stay where they are.

use rustc_hash::FxHashSet;

use super::grammar::{Rule, Token, tokens};
use crate::lang::xml::Element;

const INDENT: &str = "  ";
const SPACED: &[&str] = &[
    "&&", "||", "->", "<->", "==", "!=", "<=", ">=", "<", ">", "<<", ">>", "?", "=", "+=", "-=",
    "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=",
];

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Declarations,
    Statements,
    /// Arguments, indices, fields and the like.
    List,
}

/// The inside of a pair of brackets.
struct Level<'a> {
    content: Content,
    /// The indentation of its closing bracket.
    outer: usize,
    /// The token before its opening bracket.
    follows: &'a str,
    /// Whether spaces set off its content from its braces.
    is_padded: bool,
    open_questions: usize,
    has_cases: bool,
    /// The indentation of each `if` of the present statement that has no `else` yet.
    open_ifs: Vec<usize>,
}

impl<'a> Level<'a> {
    fn new(content: Content, outer: usize, follows: &'a str) -> Level<'a> {
        let open_ifs = Vec::new();
        let (is_padded, has_cases) = (content != Content::List, false);
        Level { content, outer, follows, is_padded, open_questions: 0, has_cases, open_ifs }
    }
}

struct Formatter<'a> {
    source: &'a str,
    declaration_starts: FxHashSet<usize>,
    /// The offsets after the brackets that open a body.
    body_starts: FxHashSet<usize>,
    levels: Vec<Level<'a>>,
    /// The last token that is no comment.
    previous: &'a str,
    /// Whether `previous` ends the head of an `if` or a loop, or is an `else`.
    awaits_statement: bool,
    /// The indentation of the present line, and of the line on which its statement starts.
    indent: usize,
    statement_indent: usize,
    text: String,
}

/// `root` is the tree of `source`, which has no syntax error.
pub fn format(source: &str, root: &Element) -> String {
    let bodies = root.descendants().skip(1).filter(|element| element.head_end < element.end);
    let mut formatter = Formatter {
        source,
        declaration_starts: root.descendants().map(Element::start).collect(),
        body_starts: bodies.map(|element| element.head_end).collect(),
        levels: vec![Level::new(Content::Declarations, 0, "")],
        previous: "",
        awaits_statement: false,
        indent: 0,
        statement_indent: 0,
        text: String::new(),
    };
    let tokens = tokens(source);
    let (mut comments, mut follows_gap) = (Vec::new(), false);
    for line in tokens.split(|token| token.kind == Rule::newline) {
        if line.is_empty() {
            follows_gap = true;
            continue;
        }
        comments.push((std::mem::take(&mut follows_gap), line));
        // A comment is indented as the line after it is.
        let Some(first) = line.iter().find(|token| token.kind != Rule::comment) else { continue };
        let indent = formatter.indentation(first);
        for (follows_gap, held) in std::mem::take(&mut comments) {
            let is_own = std::ptr::eq(held, line);
            let is_inside = !is_own && first.closes();
            formatter.line(held, indent + usize::from(is_inside), follows_gap);
        }
    }
    comments.into_iter().for_each(|(follows_gap, line)| formatter.line(line, 0, follows_gap));
    formatter.text
}

impl<'a> Formatter<'a> {
    fn level(&mut self) -> &mut Level<'a> {
        self.levels.last_mut().expect("the level of the file is never closed")
    }

    fn indentation(&mut self, first: &Token<'_>) -> usize {
        let (is_nested, previous) = (self.levels.len() > 1, self.previous);
        let starts_declaration = self.declaration_starts.contains(&first.start);
        let (statement_indent, awaits_statement) = (self.statement_indent, self.awaits_statement);
        let level = self.level();
        let inner = level.outer + usize::from(is_nested);
        let is_label = matches!(first.text, "case" | "default");
        let is_statement_start =
            matches!(previous, ";" | "{" | "}") || previous == ":" && level.has_cases;
        let (indent, is_start) = match level.content {
            _ if first.closes() => (level.outer, false),
            Content::List => (inner, false),
            Content::Declarations if starts_declaration => (inner, true),
            Content::Declarations => (inner + usize::from(first.text != "{"), false),
            Content::Statements if first.text == "else" => {
                (level.open_ifs.last().copied().unwrap_or(inner), true)
            }
            Content::Statements if awaits_statement => {
                (statement_indent + usize::from(first.text != "{"), true)
            }
            Content::Statements if is_statement_start => {
                level.has_cases |= is_label && level.follows == ")";
                level.open_ifs.clear();
                (inner + usize::from(level.has_cases && !is_label), true)
            }
            Content::Statements => (statement_indent + 1, false),
        };
        if is_start {
            self.statement_indent = indent;
        }
        indent
    }

    fn line(&mut self, line: &[Token<'a>], indent: usize, follows_gap: bool) {
        let is_at_an_edge = self.text.is_empty() || self.text.ends_with("{\n") || line[0].closes();
        if follows_gap && !is_at_an_edge {
            self.text.push('\n');
        }
        self.indent = indent;
        self.text += &INDENT.repeat(indent);
        for (position, token) in line.iter().enumerate() {
            if let Some(before) = position.checked_sub(1) {
                let gap = self.gap(&line[before], token);
                self.text += gap;
            }
            if token.kind == Rule::comment {
                let lines: Vec<&str> = token.text.split('\n').map(str::trim_end).collect();
                self.text += &lines.join("\n");
            } else {
                self.text += token.text;
                self.advance(token, line[0].text);
            }
        }
        self.text.push('\n');
    }

    /// Keeps track of the brackets. `line_start` is the first token of the line.
    fn advance(&mut self, token: &Token<'a>, line_start: &str) {
        let (previous, indent) = (std::mem::replace(&mut self.previous, token.text), self.indent);
        let awaited = std::mem::replace(&mut self.awaits_statement, token.text == "else");
        let around = self.level().content;
        match token.text {
            "(" | "[" => self.levels.push(Level::new(Content::List, indent, previous)),
            "{" => {
                let starts_block = match around {
                    Content::Declarations => matches!(previous, "do" | "entry" | ")"),
                    Content::Statements => awaited || matches!(previous, ";" | "{" | "}" | ":"),
                    Content::List => false,
                };
                let is_body = self.body_starts.contains(&token.end());
                let content = match () {
                    _ if is_body => Content::Declarations,
                    _ if starts_block => Content::Statements,
                    _ => Content::List,
                };
                // A block belongs to its statement, even if the head of that takes several lines.
                let is_own_line = is_body || around == Content::Statements && starts_block;
                let outer = if is_own_line { self.statement_indent } else { indent };
                let mut level = Level::new(content, outer, previous);
                level.is_padded |=
                    line_start == "enum" || self.source[token.end()..].starts_with(' ');
                self.levels.push(level);
            }
            ")" | "]" | "}" if self.levels.len() > 1 => {
                let closed = self
                    .levels
                    .pop()
                    .filter(|closed| closed.content != Content::List || token.text == ")");
                match closed {
                    Some(closed) if token.text == "}" => self.statement_indent = closed.outer,
                    Some(closed) => {
                        self.awaits_statement =
                            matches!(closed.follows, "if" | "for" | "while" | "switch");
                    }
                    None => {}
                }
            }
            "if" if around == Content::Statements => {
                let indent = self.statement_indent;
                self.level().open_ifs.push(indent);
            }
            "else" => _ = self.level().open_ifs.pop(),
            "?" => self.level().open_questions += 1,
            ":" => self.level().open_questions = self.level().open_questions.saturating_sub(1),
            _ => {}
        }
    }

    /// The white space between two tokens of a line.
    fn gap(&mut self, left: &Token<'_>, right: &Token<'_>) -> &'a str {
        let written = &self.source[left.end()..right.start];
        let as_written = if written.is_empty() { "" } else { " " };
        let level = self.level();
        let is_spaced = |text: &str| SPACED.contains(&text);
        match (left.text, right.text) {
            // Comments at the ends of lines may be aligned.
            _ if right.kind == Rule::comment && written.bytes().all(|byte| byte == b' ') => {
                if written.is_empty() && right.text.starts_with("//") {
                    " "
                } else {
                    written
                }
            }
            _ if left.kind == Rule::comment || right.kind == Rule::comment => as_written,
            ("{", "}") => as_written,
            ("{", _) | (_, "}") if level.is_padded => " ",
            ("{" | "(" | "[", _) | (_, "}" | ")" | "]" | "," | ";") => "",
            ("," | ";", _) => " ",
            (_, ":") if level.open_questions > 0 => " ",
            (_, ":") => "",
            (":", _) => " ",
            (left, right) if is_spaced(left) || is_spaced(right) => " ",
            (".", _) | (_, ".") => as_written,
            ("..", _) | (_, "..") | ("!", _) => "",
            ("if" | "for" | "while" | "switch" | "when", "(") | ("}", "else") | (")", "{") => " ",
            (_, "{") if left.kind == Rule::operand || left.text == "]" => " ",
            _ => as_written,
        }
    }
}
