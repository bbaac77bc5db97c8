//! The internal entities of a DOCTYPE. External ones are never loaded.
//!
//! quick-xml expands references, but it skips the declarations. The crates that do parse those,
//! xmlparser and roxmltree, refuse DOCTYPEs that csmv accepts, such as one that refers to a
//! parameter entity. So one regular expression finds the declarations here.

use std::borrow::Cow;
use std::fmt;

use quick_xml::escape::{EscapeError, normalize_attribute_value, resolve_xml_entity};
use regex_lite::Regex;
use rustc_hash::FxHashMap;

/// How much text the entities of one DOCTYPE may stand for, all uses together.
const MOST_ENTITY_BYTES: usize = 16 << 20;
/// What a use counts for on top of its text, so that empty entities cannot be nested without limit.
const BYTES_PER_USE: usize = 16;
const MOST_ENTITY_DEPTH: usize = 20;

/// A comment, which is skipped, or a declaration with its name and its quoted value.
const DECLARATION: &str = r#"(?s)<!--.*?-->|<!ENTITY\s*(\S+)\s+("[^"]*"|'[^']*')"#;

#[derive(Default)]
pub struct Entities {
    values: FxHashMap<String, String>,
    spent: usize,
}

pub enum EntityError {
    /// The reference as it is written.
    Unknown(String),
    TooLarge,
}

impl fmt::Display for EntityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            EntityError::Unknown(written) => write!(
                f,
                "`{written}` is not a character or an entity that this file defines; external entities are never loaded"
            ),
            EntityError::TooLarge => write!(
                f,
                "entities expand to over {} MB, or refer to themselves",
                MOST_ENTITY_BYTES >> 20
            ),
        }
    }
}

/// The name in a leading `&name;`.
pub fn reference(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('&')?;
    let end = rest.find(|c: char| !c.is_alphanumeric() && !"#_-.".contains(c))?;
    (end > 0 && rest[end..].starts_with(';')).then(|| &rest[..end])
}

impl Entities {
    pub fn declared_in(doctype: &str) -> Entities {
        let mut values = FxHashMap::default();
        for found in Regex::new(DECLARATION).expect("it is valid").captures_iter(doctype) {
            let Some((name, quoted)) = found.get(1).zip(found.get(2)) else { continue };
            let value = &doctype[quoted.start() + 1..quoted.end() - 1];
            // In XML the first declaration of a name wins.
            values.entry(name.as_str().to_owned()).or_insert_with(|| escape_raw_ampersands(value));
        }
        Entities { values, spent: 0 }
    }

    /// The text that `written`, a single `&name;` or `&#number;`, stands for.
    pub fn expand<'a>(&mut self, written: &'a str) -> Result<Cow<'a, str>, EntityError> {
        let Entities { values, spent } = self;
        let mut is_too_large = false;
        let resolve = |name: &str| {
            let Some(value) = values.get(name) else { return resolve_xml_entity(name) };
            *spent += value.len() + BYTES_PER_USE;
            is_too_large = *spent > MOST_ENTITY_BYTES;
            (!is_too_large).then_some(value.as_str())
        };
        // Only `&` is special, so white space stays as it is and the step for line ends never runs.
        let expanded = normalize_attribute_value(
            written,
            MOST_ENTITY_DEPTH,
            MOST_ENTITY_BYTES,
            |&byte| byte == b'&',
            |_, _, at, _| at + 1,
            resolve,
        );
        expanded.map_err(|error| match error {
            EscapeError::UnrecognizedEntity(_, name) if !is_too_large => {
                EntityError::Unknown(format!("&{name};"))
            }
            EscapeError::InvalidCharRef(_) => EntityError::Unknown(written.to_owned()),
            _ => EntityError::TooLarge,
        })
    }
}

/// An entity may hold a guard such as `a && b`, as an attribute may.
fn escape_raw_ampersands(value: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in value.char_indices() {
        escaped.push(c);
        if c == '&' && reference(&value[at..]).is_none() {
            escaped.push_str("amp;");
        }
    }
    escaped
}
