//! Finds the diagrams in a PlantUML, Mermaid or Markdown text, and drops their styling, notes and
//! comments.

use super::{Notation, pattern};
use crate::base::{FileId, Span};

/// From a comment such as `csmv: fair="weak"`.
pub type Marks = Vec<(String, String)>;

pub struct Line {
    pub text: String,
    pub span: Span,
    /// Those that stand just before it.
    pub marks: Marks,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    States,
    Sequence,
    Other,
}

#[derive(Default)]
pub struct Block {
    pub is_mermaid: bool,
    pub span: Span,
    pub name: Option<String>,
    pub title: Option<String>,
    pub lines: Vec<Line>,
    pub elements: Vec<String>,
    /// What it has that is not supported.
    pub refusals: Vec<(Span, String)>,
    /// Mermaid's first word.
    header: String,
    marks: Marks,
    macros: Vec<String>,
}

type Raw<'a> = (&'a str, Span);

fn skip_to<'a>(lines: &mut impl Iterator<Item = Raw<'a>>, is_last: impl Fn(&str) -> bool) -> bool {
    lines.any(|line| is_last(&line.0.to_lowercase().replace([' ', '\t'], "")))
}

impl Block {
    pub fn kind(&self) -> Kind {
        let has = |own: &regex_lite::Regex| self.lines.iter().any(|line| own.is_match(&line.text));
        match self.header.as_str() {
            "stateDiagram" | "stateDiagram-v2" => Kind::States,
            "sequenceDiagram" => Kind::Sequence,
            _ if self.is_mermaid => Kind::Other,
            _ if has(pattern!(r"(?i)^state\s+[^-<:\s]|^\[\*\]|>\s*\[\*\]")) => Kind::States,
            _ if has(pattern!(
                r#"^(abstract|class|interface|enum|usecase|component|package|node|object|rectangle|namespace)\s+[^-<:\s]|^(start|stop)$|^[:(]|<\|--|--\|>"#
            )) =>
            {
                Kind::Other
            }
            _ if has(pattern!("->|<-")) => Kind::Sequence,
            _ => Kind::Other,
        }
    }

    fn comment(&mut self, text: &str, span: Span) {
        let Some(rest) = text.trim().strip_prefix("csmv:").map(str::trim) else { return };
        let attribute = pattern!(r#"([a-z]+)="([^"]*)""#);
        if rest.starts_with('<') {
            self.elements.push(rest.to_owned());
        } else if attribute.replace_all(rest, "").trim().is_empty() {
            let value = |own: &str| {
                quick_xml::escape::unescape(own).map_or_else(|_| own.to_owned(), Into::into)
            };
            self.marks.extend(
                attribute.captures_iter(rest).map(|own| (own[1].to_owned(), value(&own[2]))),
            );
        } else {
            self.refusals.push((
                span,
                "a `csmv:` comment with neither an element nor attributes".to_owned(),
            ));
        }
    }

    /// Whether the line, and those that belong to it, say only how the diagram looks.
    fn skips<'a>(
        &mut self,
        line: &str,
        span: Span,
        rest: &mut impl Iterator<Item = Raw<'a>>,
    ) -> bool {
        let lower = line.to_lowercase();
        let (word, argument) = lower
            .split_once(char::is_whitespace)
            .map_or((lower.as_str(), ""), |own| (own.0, own.1.trim()));
        // A state or participant may be called like a keyword.
        if pattern!(r"^(:|<[-.]|[-.]\S*>)").is_match(argument) || word.contains("->") {
            return false;
        }
        let is_closed = match word {
            "title" if !argument.is_empty() => {
                self.title = line.get(word.len()..).map(super::label::plain);
                true
            }
            "note" | "hnote" | "rnote" | "floating" if !pattern!(r#"^[^#]*:|^\w+\s+".*"\s+as\s|\s:|:\s"#).is_match(line) => {
                skip_to(rest, |own| pattern!("^end[hr]?note$").is_match(own))
            }
            "note" | "hnote" | "rnote" | "floating" => true,
            "classdef" | "class" | "style" | "direction" | "click" | "link" | "links" | "scale" | "hide" | "acctitle:" | "accdescr:" | "title:" if self.is_mermaid => true,
            "accdescr" if self.is_mermaid => line.contains('}') || skip_to(rest, |own| own.contains('}')),
            _ if self.is_mermaid => return false,
            "title" | "header" | "footer" if argument.is_empty() => skip_to(rest, |own| own == format!("end{word}")),
            "legend" if ["", "left", "right", "top", "bottom", "center"].contains(&argument.split(' ').next().unwrap_or_default()) => {
                skip_to(rest, |own| own == "endlegend")
            }
            "<style>" => line.contains("</style>") || skip_to(rest, |own| own.contains("</style>")),
            "skinparam" | "sprite" if line.ends_with('{') => skip_to(rest, |own| own == "}"),
            "skinparam" | "skin" | "hide" | "show" | "scale" | "caption" | "header" | "footer" | "legend" | "mainframe" | "!theme" | "!pragma" => true,
            _ if pattern!(r"^((left to right|top to bottom) direction|(center|left|right) (header|footer) .*|set separator .*)$").is_match(&lower) => true,
            _ if let Some(own) = pattern!(r"^!(?:define\s+(\w+)|(\$\w+)\s*\??=)").captures(line) => {
                self.macros.extend(own.iter().skip(1).flatten().map(|name| name.as_str().to_owned()));
                true
            }
            _ if line.starts_with('!') => {
                self.refusals.push((span, format!("the preprocessor's `{word}`")));
                true
            }
            _ => return false,
        };
        self.refusals.extend((!is_closed).then(|| (span, format!("a `{word}` that never ends"))));
        true
    }

    fn keep(&mut self, text: String, span: Span) {
        let words = pattern!(r"#?\$?\w+");
        if let Some(used) =
            words.find_iter(&text).find(|word| self.macros.iter().any(|own| own == word.as_str()))
        {
            self.refusals.push((span, format!("the macro `{}`", used.as_str())));
        }
        self.lines.push(Line { text, span, marks: std::mem::take(&mut self.marks) });
    }

    fn finish(mut self) -> Block {
        if !self.marks.is_empty() {
            self.keep(String::new(), self.span);
        }
        self
    }
}

fn mermaid(raw: &[Raw<'_>], span: Span) -> Block {
    let (mut block, mut lines) =
        (Block { is_mermaid: true, span, ..Block::default() }, raw.iter().copied());
    while let Some((line, span)) = lines.next() {
        let (line, comment) = line.split_once("%%").map_or((line, ""), |own| (own.0.trim(), own.1));
        block.comment(comment, span);
        if comment.starts_with('{') && !comment.contains("}%%") {
            skip_to(&mut lines, |own| own.contains("}%%"));
        } else if line == "---" && block.header.is_empty() {
            let settings: Vec<Raw<'_>> = lines.by_ref().take_while(|own| own.0 != "---").collect();
            block.title = settings
                .iter()
                .find_map(|own| own.0.strip_prefix("title:"))
                .map(|own| own.trim_matches([' ', '"']).to_owned());
        } else if block.header.is_empty() {
            line.trim_end_matches(';').clone_into(&mut block.header);
        } else if !line.is_empty() && !block.skips(line, span, &mut lines) {
            let line = line
                .strip_suffix(';')
                .filter(|own| !pattern!(r"#\d+$").is_match(own))
                .unwrap_or(line);
            let line = pattern!(r"\s*:::[\w-]*\w").replace_all(line, "");
            let statements =
                pattern!(r"([^\d]|[^#]\d);\s*(\S+\s*-+[>)x])").replace_all(&line, "$1\n$2");
            statements.lines().for_each(|own| block.keep(own.to_owned(), span));
        }
    }
    block.finish()
}

fn plantuml(raw: &[Raw<'_>], span: Span, name: &str) -> Block {
    let name = name.trim().trim_start_matches("(id=").trim_matches(['"', ')']);
    let name = Some(pattern!(r"\.(png|svg|puml)$").replace(name, "").into_owned())
        .filter(|own| !own.is_empty());
    let (mut block, mut lines) = (Block { span, name, ..Block::default() }, raw.iter().copied());
    while let Some((first, span)) = lines.next() {
        if let Some(comment) = first.strip_prefix('\'') {
            block.comment(comment, span);
            continue;
        }
        let mut line = first.to_owned();
        let mut is_in_comment = line.starts_with("/'") && !line.contains("'/");
        while is_in_comment || line.ends_with('\\') {
            let Some((more, _)) = lines.next() else { break };
            line.truncate(line.trim_end_matches('\\').len());
            line += more;
            is_in_comment &= !more.contains("'/");
        }
        block
            .refusals
            .extend(is_in_comment.then(|| (span, "a comment that never ends".to_owned())));
        let line = pattern!("/'.*?'/").replace_all(&line, "").trim().to_owned();
        if !line.is_empty() && !block.skips(&line, span, &mut lines) {
            block.keep(line, span);
        }
    }
    block.finish()
}

fn plantuml_blocks(raw: &[Raw<'_>], whole: Span) -> Vec<Block> {
    let starts_with = |line: &Raw<'_>, word: &str| {
        line.0.get(..word.len()).is_some_and(|own| own.eq_ignore_ascii_case(word))
    };
    if !raw.iter().any(|line| starts_with(line, "@start")) {
        return vec![plantuml(raw, whole, "")];
    }
    let block = |lines: &[Raw<'_>]| {
        let (first, body) = lines.split_first().filter(|own| starts_with(own.0, "@startuml"))?;
        let end = body.iter().position(|line| starts_with(line, "@end")).unwrap_or(body.len());
        Some(plantuml(&body[..end], first.1, &first.0["@startuml".len()..]))
    };
    raw.chunk_by(|_, next| !starts_with(next, "@start")).filter_map(block).collect()
}

pub fn blocks(file: FileId, text: &str, notation: Notation) -> Vec<Block> {
    let place = |line: &str| {
        let start = line.as_ptr() as usize - text.as_ptr() as usize;
        Span::new(file, start, start + line.len())
    };
    // Text from a web page has spaces that the patterns would take for parts of names.
    let cleaned = |line: &str| {
        let spaced = line.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
        spaced.replace(['\u{200B}', '\u{2060}', '\u{FEFF}'], "")
    };
    let lines: Vec<(String, Span)> =
        text.lines().map(str::trim).map(|line| (cleaned(line), place(line))).collect();
    let raw: Vec<Raw<'_>> = lines.iter().map(|(line, span)| (line.trim(), *span)).collect();
    let is_fence = |line: &Raw<'_>| line.0.starts_with("```") || line.0.starts_with("~~~");
    if !raw.iter().any(is_fence) && notation != Notation::Markdown {
        let whole = Span::new(file, 0, 0);
        return if notation == Notation::Mermaid {
            vec![mermaid(&raw, whole)]
        } else {
            plantuml_blocks(&raw, whole)
        };
    }
    let (mut found, mut lines) = (Vec::new(), raw.iter().copied());
    while let Some((opening, span)) = lines.by_ref().find(is_fence) {
        let language = opening.trim_start_matches(['`', '~']);
        let fence = &opening[..opening.len() - language.len()];
        let closes =
            |line: &str| line.starts_with(fence) && line.trim_matches(['`', '~']).is_empty();
        let body: Vec<Raw<'_>> = lines.by_ref().take_while(|line| !closes(line.0)).collect();
        match language
            .to_lowercase()
            .split(|c: char| !c.is_alphabetic())
            .find(|own| !own.is_empty())
        {
            Some("mermaid") => found.push(mermaid(&body, span)),
            Some("plantuml" | "puml") => found.extend(plantuml_blocks(&body, span)),
            _ => {}
        }
    }
    found
}
