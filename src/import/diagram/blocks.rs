//! Finds the diagrams in a PlantUML, Mermaid or Markdown text, takes out their comments, and
//! tells their kinds apart.

use rustc_hash::FxHashSet;

use super::excerpt::{Excerpt, Phrase};
use super::sequence_syntax::is_plantuml_sequence;
use super::state_syntax::{self, Rule, Syntax};
use super::{Notation, pattern};
use crate::base::cancellation::checkpoint;
use crate::base::{Diagnostics, Span};
use crate::lang::syntax::Range;
use crate::lang::xml::{self, Element};

/// What a comment for csmv starts with.
pub const COMMENT_PREFIX: &str = "csmv:";

/// About what the parser and a chart take for one byte of a diagram.
const BYTES_PER_BYTE: usize = 100;

/// The keys and values from comments such as `csmv: fair="weak"`.
#[derive(Clone, Default)]
pub struct Annotations(pub Vec<(Phrase, Phrase)>);

impl Annotations {
    /// The last value that is given for `key`.
    pub fn get(&self, key: &str) -> Option<&Phrase> {
        self.0.iter().rfind(|(given, _)| given.text == key).map(|(_, value)| value)
    }
}

/// One line, without its comments.
pub struct DiagramLine<'a> {
    text: String,
    source: Excerpt<'a>,
    /// Those that stand just before it.
    pub annotations: Annotations,
    /// The `%%` comment that ends it, in Mermaid.
    pub trailing_comment: Option<Span>,
    /// Those that start on it, by the grammar of state diagrams.
    pub statements: Vec<Syntax>,
}

impl DiagramLine<'_> {
    pub fn excerpt(&self) -> Excerpt<'_> {
        self.source.rewritten(&self.text)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum DiagramKind {
    States,
    Sequence,
    Other,
}

/// The text of one diagram.
#[derive(Default)]
pub struct DiagramText<'a> {
    pub is_mermaid: bool,
    /// Of its first line.
    pub span: Span,
    pub name: Option<String>,
    pub title: Option<String>,
    pub lines: Vec<DiagramLine<'a>>,
    /// All its lines, as they stand in the file.
    pub written: Vec<Excerpt<'a>>,
    /// The constructs in it that are not supported.
    pub refusals: Vec<(Span, String)>,
    /// Where its comments hold CXL elements.
    embedded: Vec<Range>,
    /// Its `csmv:` comments.
    directives: Vec<Span>,
    /// Mermaid's first word.
    header: String,
    /// Those that wait for the next line.
    annotations: Annotations,
}

impl<'a> DiagramText<'a> {
    pub fn kind(&self) -> DiagramKind {
        let statements = || {
            self.lines
                .iter()
                .flat_map(|line| line.statements.iter().map(move |syntax| (syntax, &line.text)))
        };
        let has = |pattern: &regex_lite::Regex| {
            statements().any(|(syntax, line)| !syntax.is_presentation() && pattern.is_match(line))
        };
        match self.header.as_str() {
            "stateDiagram" | "stateDiagram-v2" => DiagramKind::States,
            header if header.starts_with("sequenceDiagram") => DiagramKind::Sequence,
            _ if self.is_mermaid => DiagramKind::Other,
            _ if statements().any(|(syntax, line)| syntax.implies_states(line)) => {
                DiagramKind::States
            }
            _ if is_plantuml_sequence(&self.written) => DiagramKind::Sequence,
            _ if has(pattern!(
                r#"^(abstract|class|interface|enum|usecase|component|package|node|object|rectangle|namespace)\s+[^-<:\s]|^(start|stop)$|^[:(]|<\|--|--\|>"#
            )) =>
            {
                DiagramKind::Other
            }
            _ if has(pattern!("->|<-")) => DiagramKind::Sequence,
            _ => DiagramKind::Other,
        }
    }

    fn add_comment(&mut self, comment: Excerpt<'a>) {
        let Some(content) = comment.text.trim().strip_prefix(COMMENT_PREFIX) else { return };
        self.directives.push(comment.span);
        let (content, attribute) =
            (comment.part(content).trim(), pattern!(r#"([a-z]+)="([^"]*)""#));
        if content.text.starts_with('<') {
            self.embedded.push(content.span.start as usize..content.span.end as usize);
        } else if attribute.replace_all(content.text, "").trim().is_empty() {
            for captures in attribute.captures_iter(content.text) {
                let (_, [key, value]) = captures.extract();
                let unescaped = quick_xml::escape::unescape(value).unwrap_or(value.into());
                let value = Phrase::new(unescaped, content.part(value).span);
                self.annotations.0.push((content.part(key).phrase(), value));
            }
        } else {
            self.refusals.push((
                comment.trim().span,
                "a `csmv:` comment with neither an element nor attributes".to_owned(),
            ));
        }
    }

    fn add_line(&mut self, text: String, source: Excerpt<'a>) -> &mut DiagramLine<'a> {
        let (annotations, statements) = (std::mem::take(&mut self.annotations), Vec::new());
        self.lines.push_mut(DiagramLine {
            text,
            source,
            annotations,
            trailing_comment: None,
            statements,
        })
    }

    /// Refuses what PlantUML's preprocessor would change. A macro that only styles use is harmless.
    fn refuse_preprocessing(&mut self) {
        let mut macros = FxHashSet::default();
        for line in &self.lines {
            let Some(syntax) = line.statements.first() else { continue };
            let (written, text) = (line.excerpt(), line.text.as_str());
            if syntax.rule == Rule::directive {
                let word = text.split_whitespace().next().unwrap_or(text).to_lowercase();
                if let Some(definition) =
                    pattern!(r"^!(?:define\s+(\w+)|(\$?\w+)\s*\??=)").captures(text)
                {
                    macros.extend(definition.iter().skip(1).flatten().map(|name| name.as_str()));
                } else if word != "!theme" && word != "!pragma" {
                    self.refusals.push((written.span, format!("the preprocessor's `{word}`")));
                }
            } else if !syntax.is_presentation() {
                let mut words = pattern!(r"#?\$?\w+").find_iter(text).map(|word| word.as_str());
                if let Some(used) = words.find(|word| macros.contains(word)) {
                    self.refusals.push((written.part(used).span, format!("the macro `{used}`")));
                }
            }
        }
    }

    /// Parses the lines. Titles, notes and styles are written alike in all kinds of diagram.
    fn finish(mut self, start: Excerpt<'a>) -> DiagramText<'a> {
        // Annotations after the last statement get an empty line to belong to.
        if !self.annotations.0.is_empty() {
            self.add_line(String::new(), start);
        }
        let texts: Vec<&str> = self.lines.iter().map(|line| line.text.as_str()).collect();
        checkpoint(BYTES_PER_BYTE * texts.iter().map(|text| text.len()).sum::<usize>());
        for (number, syntax) in state_syntax::statements(&texts, self.is_mermaid) {
            let line = &mut self.lines[number];
            if let Some(title) = syntax.part(Rule::title) {
                self.title = Some(super::label::plain(title.text(&line.text)));
            }
            // Mermaid's other kinds of diagram have no notes of several lines.
            if syntax.has(Rule::unclosed) && (!self.is_mermaid || self.header.starts_with("state"))
            {
                let word = syntax.text(&line.text).split_whitespace().next().unwrap_or_default();
                self.refusals.push((line.source.span, format!("a `{word}` that never ends")));
            }
            line.statements.push(syntax);
        }
        if !self.is_mermaid {
            self.refuse_preprocessing();
        }
        self
    }
}

/// A line of Mermaid without its comment, and that comment. The quoted text of a state has none.
fn split_at_comment(line: &str) -> (&str, &str) {
    let start = pattern!(r#"^state\s+"[^"]*""#).find(line).map_or(0, |text| text.end());
    match line[start..].split_once("%%") {
        Some((code, comment)) => (line[..start + code.len()].trim(), comment),
        None => (line, ""),
    }
}

/// `start` is the line that stands for the whole diagram in messages.
fn mermaid<'a>(lines: &[Excerpt<'a>], start: Excerpt<'a>) -> DiagramText<'a> {
    let mut block = DiagramText { is_mermaid: true, span: start.span, ..DiagramText::default() };
    block.written = lines.to_vec();
    let mut lines = lines.iter().copied();
    while let Some(source) = lines.next() {
        let (line, comment) = split_at_comment(source.text);
        block.add_comment(source.part(comment));
        if comment.starts_with('{') && !comment.replace(' ', "").contains("}%%") {
            if !lines.any(|later| later.text.replace(' ', "").contains("}%%")) {
                block.refusals.push((source.span, "a directive that never ends".to_owned()));
            }
        } else if line == "---" && block.header.is_empty() {
            let settings: Vec<Excerpt<'_>> =
                lines.by_ref().take_while(|setting| setting.text != "---").collect();
            block.title = settings
                .iter()
                .find_map(|setting| setting.text.strip_prefix("title:"))
                .map(|title| title.trim_matches([' ', '"']).to_owned());
        } else if block.header.is_empty() {
            let (header, rest) = line.split_once([' ', '\t', ';']).unwrap_or((line, ""));
            header.clone_into(&mut block.header);
            if !rest.is_empty() {
                block.add_line(rest.trim().to_owned(), source.part(rest).trim());
            }
        } else if pattern!(r#"^state\s+"[^"]*$"#).is_match(source.text)
            && let Some(last) = lines.clone().position(|later| later.text.contains('"'))
        {
            // The text of a state may run over several lines.
            let (mut text, mut span) = (source.text.to_owned(), source.span);
            for next in lines.by_ref().take(last + 1) {
                text.extend([" ", next.text]);
                span.end = next.span.end;
            }
            block.add_line(split_at_comment(&text).0.to_owned(), source.at(span, source.text));
        } else if !line.is_empty() {
            let is_a_remark = !comment.is_empty() && !comment.trim().starts_with(COMMENT_PREFIX);
            block.add_line(line.to_owned(), source.part(line)).trailing_comment =
                is_a_remark.then(|| source.part(comment).span);
        }
    }
    block.finish(start)
}

/// Whether PlantUML joins the next line to this one. A doubled backslash stands for itself.
fn is_continued(line: &str) -> bool {
    line.ends_with('\\') && !line.ends_with(r"\\")
}

/// `name` is what follows `@startuml`.
fn plantuml<'a>(lines: &[Excerpt<'a>], start: Excerpt<'a>, name: &str) -> DiagramText<'a> {
    let name = name.trim().trim_start_matches("(id=").trim_matches(['"', ')']);
    let name = Some(pattern!(r"\.(png|svg|puml)$").replace(name, "").into_owned())
        .filter(|name| !name.is_empty());
    let mut block = DiagramText { span: start.span, name, ..DiagramText::default() };
    block.written = lines.to_vec();
    let mut lines = lines.iter().copied();
    while let Some(first) = lines.next() {
        if let Some(comment) = first.text.strip_prefix('\'') {
            block.add_comment(first.part(comment));
            let is_code = |next: Excerpt<'_>| !next.text.is_empty() && !next.text.starts_with('\'');
            if is_continued(comment) && lines.clone().next().is_some_and(is_code) {
                let construct = "a comment that a backslash continues on the next line";
                block.refusals.push((first.span, construct.to_owned()));
            }
            continue;
        }
        let (mut line, mut span) = (first.text.to_owned(), first.span);
        let mut is_in_comment = line.starts_with("/'") && !line.contains("'/");
        while is_in_comment || is_continued(&line) {
            let Some(next) = lines.next() else { break };
            line.truncate(line.trim_end_matches('\\').len());
            line += next.text;
            span.end = next.span.end;
            is_in_comment &= !next.text.contains("'/");
        }
        block
            .refusals
            .extend(is_in_comment.then(|| (span, "a comment that never ends".to_owned())));
        let line = pattern!("/'.*?'/").replace_all(&line, "").trim().to_owned();
        if !line.is_empty() {
            block.add_line(line, first.at(span, first.text));
        }
    }
    block.finish(start)
}

/// Without any `@start…` line, all the lines are one diagram.
fn plantuml_blocks<'a>(lines: &[Excerpt<'a>], start: Excerpt<'a>) -> Vec<DiagramText<'a>> {
    let starts_with = |line: &Excerpt<'_>, word: &str| {
        line.text.get(..word.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(word))
    };
    if !lines.iter().any(|line| starts_with(line, "@start")) {
        return vec![plantuml(lines, start, "")];
    }
    let block = |lines: &[Excerpt<'a>]| {
        let (first, body) =
            lines.split_first().filter(|(first, _)| starts_with(first, "@startuml"))?;
        let end = body.iter().position(|line| starts_with(line, "@end")).unwrap_or(body.len());
        Some(plantuml(&body[..end], *first, &first.text["@startuml".len()..]))
    };
    lines.chunk_by(|_, next| !starts_with(next, "@start")).filter_map(block).collect()
}

/// Text from a web page has special and zero-width spaces, which the patterns would take for parts
/// of names.
pub fn with_plain_spaces(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ")
        .replace(['\u{200B}', '\u{2060}', '\u{FEFF}'], "")
}

/// A whole file or one of its code blocks, in PlantUML or Mermaid.
struct Section<'a> {
    is_mermaid: bool,
    start: Excerpt<'a>,
    lines: Vec<Excerpt<'a>>,
}

fn sections(file: Excerpt<'_>, notation: Notation) -> Vec<Section<'_>> {
    let lines: Vec<Excerpt<'_>> = file.text.lines().map(|line| file.part(line).trim()).collect();
    let is_fence =
        |line: &Excerpt<'_>| line.text.starts_with("```") || line.text.starts_with("~~~");
    if !lines.iter().any(is_fence) && notation != Notation::Markdown {
        let start = lines.iter().copied().find(|line| !line.text.is_empty()).unwrap_or(file);
        return vec![Section { is_mermaid: notation == Notation::Mermaid, start, lines }];
    }
    let (mut found, mut lines) = (Vec::new(), lines.into_iter());
    while let Some(opening) = lines.by_ref().find(is_fence) {
        let language = opening.text.trim_start_matches(['`', '~']);
        let fence = &opening.text[..opening.text.len() - language.len()];
        let closes =
            |line: &str| line.starts_with(fence) && line.trim_matches(['`', '~']).is_empty();
        let body: Vec<Excerpt<'_>> = lines.by_ref().take_while(|line| !closes(line.text)).collect();
        match language
            .to_lowercase()
            .split(|c: char| !c.is_alphabetic())
            .find(|word| !word.is_empty())
        {
            Some(word @ ("mermaid" | "plantuml" | "puml")) => {
                found.push(Section { is_mermaid: word == "mermaid", start: opening, lines: body })
            }
            _ => continue,
        }
    }
    found
}

pub fn blocks(file: Excerpt<'_>, notation: Notation) -> Vec<DiagramText<'_>> {
    let sections = sections(file, notation).into_iter();
    sections
        .flat_map(|Section { is_mermaid, start, lines }| match is_mermaid {
            true => vec![mermaid(&lines, start)],
            false => plantuml_blocks(&lines, start),
        })
        .collect()
}

/// Refuses what looks like a `csmv:` comment and was not read as one, since a property that is
/// dropped would pass unnoticed.
pub fn refuse_stray_directives(
    file: Excerpt<'_>,
    notation: Notation,
    blocks: &[DiagramText<'_>],
    diagnostics: &mut Diagnostics,
) {
    let read = blocks
        .iter()
        .filter(|block| !block.directives.is_empty() && block.kind() != DiagramKind::Other);
    let line_ends: FxHashSet<u32> =
        read.flat_map(|block| &block.directives).map(|span| span.end).collect();
    let lookalike = pattern!(r#"(?i)(^|['%#])[\s*]*csmv\s*:?\s*(<[a-z/]|[a-z]+\s*=\s*["'])"#);
    for Section { is_mermaid, lines, .. } in sections(file, notation) {
        for line in lines.iter().filter(|line| !line_ends.contains(&line.span.end)) {
            if line.text.to_ascii_lowercase().contains("csmv") && lookalike.is_match(line.text) {
                let sign = if is_mermaid { "%%" } else { "'" };
                let help = format!(
                    "write it inside a state or sequence diagram, on a line that starts with `{sign} {COMMENT_PREFIX}`"
                );
                let message = "this comment for csmv is misspelt or misplaced";
                diagnostics.error_with_help(line.span, message, || Some(help));
            }
        }
    }
}

/// The CXL elements in the comments of a file's state and sequence diagrams. One element may run
/// over several comments.
pub fn embedded_elements(
    file: Excerpt<'_>,
    blocks: &[DiagramText<'_>],
    diagnostics: &mut Diagnostics,
) -> Vec<Element> {
    let ranges: Vec<Range> = blocks
        .iter()
        .filter(|block| !block.embedded.is_empty() && block.kind() != DiagramKind::Other)
        .flat_map(|block| block.embedded.iter().cloned())
        .collect();
    xml::parse_fragments(file.span.file, file.text, &ranges, diagnostics)
}
