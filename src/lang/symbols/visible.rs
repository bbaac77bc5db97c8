//! The names that can be written at a place, and those that can follow a dot there.

use super::kind::SymbolKind;
use super::layout::{Part, contains};
use super::table::{Symbol, SymbolTable};
use super::words::is_in_a_word;
use crate::base::Span;
use crate::model::data_type::DataType;

/// A word of a dotted name, and how many indices follow it.
#[derive(Debug, PartialEq)]
pub struct Step {
    pub word: String,
    pub indices: usize,
}

pub enum Members<'t> {
    /// Of a machine or an instance.
    Symbols(Vec<&'t Symbol>),
    /// Its fields or operations.
    OfValue(DataType),
    /// The values of an enum.
    OfType(DataType),
}

/// The dotted name that `text` ends with, if it ends with a dot, and the offset of its start.
pub fn path_before(text: &str) -> (Vec<Step>, usize) {
    let (mut steps, mut start) = (Vec::new(), text.len());
    while let Some(mut rest) = text[..start].strip_suffix('.').filter(|rest| !rest.ends_with('.')) {
        let mut indices = 0;
        while rest.ends_with(']') {
            let mut depth = 0;
            let opens = |byte: u8| {
                depth += i32::from(byte == b']') - i32::from(byte == b'[');
                depth == 0
            };
            (rest, indices) = (&rest[..rest.bytes().rposition(opens).unwrap_or(0)], indices + 1);
        }
        let quoted = rest.strip_suffix('\'').and_then(|rest| rest.rsplit_once('\''));
        let (before, word) =
            quoted.unwrap_or_else(|| rest.split_at(rest.trim_end_matches(is_in_a_word).len()));
        steps.push(Step { word: word.to_owned(), indices });
        start = before.len();
    }
    steps.reverse();
    (steps, start)
}

/// Whether the block or the function that a local is declared in goes on through `code`, which
/// follows the declaration.
fn stays_in_scope(code: &str) -> bool {
    let (mut braces, mut parentheses, mut is_in_a_head) = (0, 0, false);
    code.bytes().all(|byte| {
        braces += i32::from(byte == b'{') - i32::from(byte == b'}');
        parentheses += i32::from(byte == b'(') - i32::from(byte == b')');
        is_in_a_head |= parentheses < 0;
        byte != b'}' || braces >= i32::from(is_in_a_head)
    })
}

fn element_type(mut ty: &DataType, indices: usize) -> &DataType {
    for _ in 0..indices {
        if let DataType::Array(_, element) | DataType::Queue(_, element) = ty {
            ty = element;
        }
    }
    ty
}

/// The type of what `path` selects, whose first step is `symbol`.
fn selected(symbol: &Symbol, path: &[Step]) -> Option<DataType> {
    let mut ty = element_type(symbol.ty.as_ref()?, path[0].indices);
    for step in &path[1..] {
        let DataType::Record(record) = ty else { return None };
        ty =
            element_type(&record.fields.iter().find(|field| field.0 == step.word)?.1, step.indices);
    }
    Some(ty.clone())
}

impl SymbolTable {
    /// The name of each element around `place`, innermost first.
    pub fn elements_around(&self, place: Span) -> impl Iterator<Item = &str> {
        self.layout.around(place).map(|part| part.element.name.as_str())
    }

    /// What may stand before a name that is written at `place`, innermost first.
    fn prefixes_at(&self, place: Span) -> impl Iterator<Item = &str> {
        let names = self.layout.around(place).filter_map(Part::name_span);
        names.filter_map(|name| Some(self.prefixes.get(&name)?.as_str())).chain([""])
    }

    fn inside(&self, prefix: &str) -> impl Iterator<Item = &Symbol> {
        use SymbolKind::*;
        let names = self.named.range((prefix.to_owned(), Parameter)..);
        names
            .map_while(move |((name, kind), &number)| {
                Some((name.strip_prefix(prefix)?, *kind, number))
            })
            .filter(|(rest, kind, _)| {
                !rest.contains('.')
                    && matches!(
                        kind,
                        Machine | Node | Edge | Signal | Variable | Channel | Function
                    )
            })
            .map(|(.., number)| &self.symbols[number])
    }

    /// Whether the scope of a definition that is bound to a part of the text holds `place`.
    fn reaches(&self, kind: SymbolKind, definition: Span, place: Span) -> bool {
        use SymbolKind::*;
        let mut around = self.layout.around(definition);
        match kind {
            Template => true,
            Parameter | Type | EnumValue => around
                .skip(1)
                .find(|part| !matches!(part.element.name.as_str(), "if" | "else"))
                .is_none_or(|home| home.is_root() || contains(home.extent, place)),
            LoopVariable | TemplateParameter | Received => {
                around.next().is_some_and(|part| contains(part.extent, place))
            }
            Local | BoundVariable => {
                let text = self.files.sources.text(place.file);
                around.next().is_some_and(|part| contains(part.extent, place))
                    && text
                        .get(definition.end as usize..place.start as usize)
                        .is_some_and(stays_in_scope)
            }
            _ => false,
        }
    }

    /// The symbols that can be named at `place` by one word, the nearest first.
    pub fn visible(&self, place: Span) -> Vec<&Symbol> {
        let is_in_scope = |symbol: &&Symbol| {
            symbol
                .definitions
                .iter()
                .any(|&definition| self.reaches(symbol.kind, definition, place))
        };
        let bound = self.symbols.iter().rev().filter(is_in_scope);
        let (local, constant): (Vec<_>, Vec<_>) = bound.partition(|symbol| {
            matches!(
                symbol.kind,
                SymbolKind::Local
                    | SymbolKind::BoundVariable
                    | SymbolKind::Received
                    | SymbolKind::LoopVariable
                    | SymbolKind::TemplateParameter
            )
        });
        let declared = self.prefixes_at(place).flat_map(|prefix| self.inside(prefix));
        local.into_iter().chain(declared).chain(constant).collect()
    }

    /// The parameters of the template that the instance around `place` is made from.
    pub fn parameters_to_bind(&self, place: Span) -> Vec<&Symbol> {
        let template =
            self.layout.around(place).find_map(|part| part.element.attribute("template"));
        let Some((_, template)) = template.and_then(|name| self.at(name.value.span())) else {
            return Vec::new();
        };
        let mut visible = self.visible(template.definitions[0]);
        visible.retain(|symbol| symbol.kind == SymbolKind::TemplateParameter);
        visible
    }

    /// What can follow `path`, which is not empty, and a dot.
    pub fn members(&self, place: Span, path: &[Step]) -> Option<Members<'_>> {
        let is_the_head = |symbol: &&Symbol| symbol.name == path[0].word && symbol.ty.is_some();
        match self.visible(place).into_iter().find(is_the_head) {
            Some(head) if head.kind == SymbolKind::Type => {
                return selected(head, path).map(Members::OfType);
            }
            Some(head)
                if let Some(
                    ty @ (DataType::Record(_)
                    | DataType::Array(..)
                    | DataType::Queue(..)
                    | DataType::Set(_)),
                ) = selected(head, path) =>
            {
                return Some(Members::OfValue(ty));
            }
            _ => {}
        }
        self.prefixes_at(place).find_map(|prefix| {
            let mut name = prefix.to_owned();
            for (at, step) in path.iter().enumerate() {
                name += &step.word;
                if let Some(&variable) =
                    self.named.get(&(name.clone(), SymbolKind::Variable)).filter(|_| at > 0)
                {
                    return selected(&self.symbols[variable], &path[at..]).map(Members::OfValue);
                }
                name.push('.');
            }
            // A function has no qualified name.
            let members: Vec<&Symbol> =
                self.inside(&name).filter(|symbol| symbol.kind != SymbolKind::Function).collect();
            (!members.is_empty()).then_some(Members::Symbols(members))
        })
    }

    /// As [`SymbolTable::at`], but a word in an expression that has an error is looked up by name.
    pub fn near(&self, place: Span) -> Option<(Span, &Symbol)> {
        self.at(place).or_else(|| {
            let text = self
                .layout
                .around(place)
                .next()?
                .texts()
                .map(|text| text.span())
                .find(|&text| contains(text, place))?;
            self.errors
                .iter()
                .filter_map(|error| error.0)
                .find(|&error| contains(text, Span { end: error.start, ..error }))?;
            let (before, after) =
                self.files.sources.text(place.file).split_at_checked(place.start as usize)?;
            let (start, rest) = (
                before.trim_end_matches(is_in_a_word).len(),
                after.trim_start_matches(is_in_a_word).len(),
            );
            let word = [&before[start..], &after[..after.len() - rest]].concat();
            let candidates = match &path_before(&before[..start]).0[..] {
                [] => self.visible(place),
                path if let Members::Symbols(members) = self.members(place, path)? => members,
                _ => return None,
            };
            let symbol = candidates.into_iter().find(|symbol| symbol.name == word)?;
            Some((Span::new(place.file, start, start + word.len()), symbol))
        })
    }
}
