//! Renames a symbol in every model that it is part of, or says why that might change one of them.
//!
//! No rules say which names collide. Each model is read again with the new name, and every word
//! must then belong to the same symbol as before.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::layout::contains;
use super::table::{Symbol, SymbolTable};
use super::words::is_in_a_word;
use crate::base::Span;
use crate::lang::reading::Unsaved;
use crate::lang::syntax::Range;
use crate::lang::xml::escaped;
use crate::model::Notation;

/// The models that a rename may touch. An error is a sentence for the user.
pub trait Models {
    /// The table of each model that `file` is a part of.
    fn containing(&mut self, file: &Path) -> Result<Vec<Arc<SymbolTable>>, String>;

    /// The table of the model whose main file is `main`, if some files had other texts.
    fn with_changes(&mut self, main: &Path, changed: &Unsaved) -> Result<SymbolTable, String>;
}

#[derive(Debug)]
pub struct Replacement {
    pub range: Range,
    pub text: String,
}

/// The changes to one file.
pub struct FileChange {
    /// The text that the ranges refer to.
    pub before: String,
    /// In ascending order.
    pub replacements: Vec<Replacement>,
}

impl FileChange {
    pub fn after(&self) -> String {
        let (mut text, mut copied) = (String::new(), 0);
        for Replacement { range, text: new } in &self.replacements {
            text.extend([self.before.get(copied..range.start).unwrap_or_default(), new]);
            copied = range.end;
        }
        text + &self.before[copied..]
    }
}

/// By canonical path.
pub type Changes = BTreeMap<PathBuf, FileChange>;

/// The words that get the new name, each by its file and offset.
type Places = BTreeSet<(PathBuf, usize)>;

impl SymbolTable {
    fn line_of(&self, span: Span) -> String {
        let sources = &self.files.sources;
        let name = Path::new(sources.name(span.file)).file_name().unwrap_or_default();
        format!("line {} of {}", sources.line(span), name.display())
    }

    /// The file and offset of each of its words, if they can all be changed.
    pub fn changeable(&self, symbol: &Symbol) -> Result<Places, String> {
        let name = &symbol.name;
        if let Some(variable) = symbol.computed_by {
            return Err(format!(
                "`{name}` is computed: the quantifier in {} matches it with another node of that name",
                self.line_of(variable)
            ));
        }
        let place = |&span: &Span| {
            let Some(path) = self.files.path(span.file) else {
                return Err(format!(
                    "`{name}` stands in the library `{}`",
                    self.files.sources.name(span.file)
                ));
            };
            match self.files.sources.text(span.file).get(span.start as usize..span.end as usize) {
                Some(written) if written == name => Ok((path.to_owned(), span.start as usize)),
                _ => Err(format!(
                    "`{name}` is computed: in {} it is put together from parts",
                    self.line_of(span)
                )),
            }
        };
        symbol.occurrences.iter().map(place).collect()
    }

    fn symbols_at(&self, places: &Places) -> Vec<&Symbol> {
        let found = places.iter().filter_map(|(file, offset)| self.at(self.place(file, *offset)?));
        let by_start: BTreeMap<Span, &Symbol> =
            found.map(|(_, symbol)| (symbol.occurrences[0], symbol)).collect();
        by_start.into_values().collect()
    }

    /// Fails if a word that is not understood might mean the symbol, before or after the rename.
    fn check_coverage(&self, symbol: &Symbol, new: &str, places: &Places) -> Result<(), String> {
        if let Some(error) = self.syntax_error {
            return Err(format!(
                "the syntax error in {} may hide uses; mend it first",
                self.line_of(error)
            ));
        }
        let is_renamed = |span: &Span| {
            self.files
                .path(span.file)
                .is_some_and(|path| places.contains(&(path.to_owned(), span.start as usize)))
        };
        for word in [symbol.name.as_str(), new] {
            if let Some(span) =
                self.unresolved(word, symbol.kind).into_iter().find(|span| !is_renamed(span))
            {
                return Err(format!(
                    "it is not known what `{word}` means in {}",
                    self.line_of(span)
                ));
            }
        }
        Ok(())
    }

    /// How `new` is written in place of the word at `span`.
    fn replacement(&self, span: Span, new: &str, is_quoted: bool) -> Replacement {
        let (text, range) =
            (self.files.sources.text(span.file), span.start as usize..span.end as usize);
        let element = self.layout.around(span).next().map(|part| &part.element);
        let attribute = element.and_then(|element| {
            element.attributes.iter().find(|attribute| contains(attribute.value.span(), span))
        });
        let is_xml = element.is_some_and(|element| element.notation == Notation::Cxl);
        let quote = match attribute {
            Some(attribute) if is_xml && text[attribute.raw.end..].starts_with('\'') => "&apos;",
            _ => "'",
        };
        let new = if is_xml { escaped(new) } else { new.to_owned() };
        let value =
            attribute.map(|attribute| &attribute.value).or(element.map(|element| &element.text));
        let before = value
            .and_then(|value| text.get(value.span().start as usize..range.start))
            .unwrap_or_default();
        let is_in_quotes = before.matches(quote).count() % 2 == 1;
        let is_whole_value = attribute.is_some_and(|attribute| {
            attribute.value.span() == span
                && ["name", "from", "to", "template"].contains(&attribute.name.as_str())
        });
        // In `.csm` the quotes of a name may lie outside its value.
        let has_own_quotes = (is_in_quotes || !is_xml)
            && text[..range.start].ends_with(quote)
            && text[range.end..].starts_with(quote);
        match (is_quoted, has_own_quotes) {
            (false, true) => {
                Replacement { range: range.start - quote.len()..range.end + quote.len(), text: new }
            }
            (true, false) if !(is_in_quotes || is_xml && is_whole_value) => {
                Replacement { range, text: format!("{quote}{new}{quote}") }
            }
            _ => Replacement { range, text: new },
        }
    }

    /// Fails unless `after` is this table with other spellings.
    fn check_same_meaning(&self, after: &SymbolTable, new: &str) -> Result<(), String> {
        if let Some(error) = after.syntax_error {
            return Err(format!("`{new}` cannot be written in {}", after.line_of(error)));
        }
        let pairs = || self.occurrences.iter().zip(&after.occurrences);
        let changed = pairs().find(|(old, new)| {
            old.1 != new.1 || self.symbols[old.1].kind != after.symbols[new.1].kind
        });
        let is_aligned = self.occurrences.len() == after.occurrences.len();
        if let Some((old, now)) = changed.filter(|_| is_aligned) {
            // Of the two symbols that have met, the one that has the name already.
            let now_at = |number: usize| pairs().filter(move |pair| pair.1.1 == number);
            let met = now_at(now.1)
                .map(|pair| pair.0.1)
                .chain([old.1])
                .map(|number| &self.symbols[number]);
            if let Some(other) = met.into_iter().find(|symbol| symbol.name == new) {
                let (kind, place) = (other.kind.name(), self.line_of(other.definitions[0]));
                return Err(format!("`{new}` would collide with the {kind} in {place}"));
            }
        }
        if after.errors.len() > self.errors.len() {
            let is_new = |message: &str| self.errors.iter().all(|old| old.1.message != message);
            let (span, error) = after
                .errors
                .iter()
                .find(|error| is_new(&error.1.message))
                .unwrap_or(&after.errors[0]);
            let place = span.map(|span| format!(" in {}", after.line_of(span))).unwrap_or_default();
            return Err(format!("`{new}` would cause an error{place}: {}", error.message));
        }
        match changed {
            None if is_aligned => Ok(()),
            _ => Err(format!(
                "`{new}` is reserved or in use, so that a name would mean something else"
            )),
        }
    }
}

/// The tables of all models that share a word with the symbol at `start`, and all those words.
fn closure(
    models: &mut impl Models,
    start: (PathBuf, usize),
) -> Result<(Vec<Arc<SymbolTable>>, Places), String> {
    let (mut tables, mut places, mut files) =
        (Vec::<Arc<SymbolTable>>::new(), Places::new(), BTreeSet::new());
    let mut new = Places::from([start]);
    while !new.is_empty() {
        for (file, _) in &new {
            if files.insert(file.clone()) {
                let mut found = models.containing(file)?;
                found.retain(|table| {
                    tables.iter().all(|known| known.files.main() != table.files.main())
                });
                tables.extend(found);
            }
        }
        new.extend(places.iter().cloned());
        let mut reached = Places::new();
        for table in &tables {
            for symbol in table.symbols_at(&new) {
                reached.extend(table.changeable(symbol)?);
            }
        }
        new = &reached - &places;
        places.extend(reached);
    }
    Ok((tables, places))
}

fn attempt(
    models: &mut impl Models,
    tables: &[Arc<SymbolTable>],
    places: &Places,
    [old, new]: [&str; 2],
    is_quoted: bool,
) -> Result<Changes, String> {
    let mut changes = BTreeMap::new();
    for (file, offset) in places {
        let Some((table, start)) =
            tables.iter().find_map(|table| Some((table, table.place(file, *offset)?)))
        else {
            continue;
        };
        let change = changes.entry(file.clone()).or_insert_with(|| FileChange {
            before: table.files.sources.text(start.file).to_owned(),
            replacements: Vec::new(),
        });
        let span = Span::new(start.file, *offset, offset + old.len());
        change.replacements.push(table.replacement(span, new, is_quoted));
    }
    let changed: Unsaved =
        changes.iter().map(|(file, change)| (file.clone(), change.after().into())).collect();
    for table in tables {
        table.check_same_meaning(&models.with_changes(table.files.main(), &changed)?, new)?;
    }
    Ok(changes)
}

/// The changes that give the name `new` to the symbol at an offset of `file`.
pub fn rename(
    models: &mut impl Models,
    file: &Path,
    offset: usize,
    new: &str,
) -> Result<Changes, String> {
    let new = new.trim();
    let new = new.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(new).trim();
    if new.is_empty() || new.contains(|c: char| c.is_control() || ".[]'".contains(c)) {
        return Err("a new name is not empty, and has no dot, bracket or quote in it".to_owned());
    }
    let (tables, places) = closure(models, (file.to_owned(), offset))?;
    let symbol = tables.iter().find_map(|table| table.symbols_at(&places).pop());
    let symbol = symbol.ok_or("there is no name here that the model declares")?;
    if symbol.name == new {
        return Ok(BTreeMap::new());
    }
    tables.iter().try_for_each(|table| table.check_coverage(symbol, new, &places))?;
    let mut attempt = |is_quoted| attempt(models, &tables, &places, [&symbol.name, new], is_quoted);
    if new.chars().all(is_in_a_word) && !new.starts_with(char::is_numeric) {
        // A reserved word may do in quotes.
        return attempt(false).or_else(|reason| attempt(true).map_err(|_| reason));
    }
    attempt(true)
}
