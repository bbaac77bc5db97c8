//! A log as JSON Lines: one object for each row. A key that is missing or null is unobserved.

use std::io::BufRead;

use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::binding::Binding;
use super::period::Period;
use super::record::{Fields, Moment, Record, Records, Role};
use crate::base::Diagnostic;

/// Keys that the model lacks may be data, and so be new in each row.
const MOST_KEYS: usize = 1 << 20;

pub struct JsonLines<R> {
    text: R,
    line: Vec<u8>,
    lines: u64,
    roles: FxHashMap<String, Role>,
    fields: Fields,
    has_untimed_rows: bool,
}

impl<R: BufRead> JsonLines<R> {
    pub fn new(text: R, period: Option<Period>) -> Self {
        JsonLines {
            text,
            line: Vec::new(),
            lines: 0,
            roles: FxHashMap::default(),
            fields: Fields::new(period),
            has_untimed_rows: false,
        }
    }

    /// A list or an object stands for its parts, as in `motor[0]` and `Pump.starts`.
    fn read_value(
        &mut self,
        key: String,
        value: Value,
        record: &mut Record,
        binding: &mut Binding<'_>,
    ) -> Result<(), String> {
        let text = match value {
            Value::Array(elements) => {
                return elements.into_iter().enumerate().try_for_each(|(index, element)| {
                    self.read_value(format!("{key}[{index}]"), element, record, binding)
                });
            }
            Value::Object(members) => {
                return members.into_iter().try_for_each(|(name, member)| {
                    self.read_value(format!("{key}.{name}"), member, record, binding)
                });
            }
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        };
        let role = match self.roles.get(&key) {
            Some(&role) => role,
            None if self.roles.len() == MOST_KEYS => {
                return Err(format!("the log has more than {MOST_KEYS} keys"));
            }
            None => {
                let role = self.fields.role(&key, false, binding)?;
                record.cells.resize(binding.bound.len(), None);
                *self.roles.entry(key).or_insert(role)
            }
        };
        self.fields.read(role, text.trim(), record, binding)
    }

    fn read_object(
        &mut self,
        record: &mut Record,
        binding: &mut Binding<'_>,
    ) -> Result<(), String> {
        let object: Map<String, Value> = serde_json::from_slice(&self.line).map_err(|cause| {
            format!("this line is not one JSON object, from column {} on", cause.column().max(1))
        })?;
        object
            .into_iter()
            .try_for_each(|(key, value)| self.read_value(key, value, record, binding))?;
        let is_untimed = matches!(record.moment, Moment::Next);
        if self.has_untimed_rows && !is_untimed {
            return Err("this row tells its step, and earlier ones do not".to_owned());
        }
        self.has_untimed_rows = is_untimed;
        self.fields.check_moment(record)
    }
}

impl<R: BufRead> Records for JsonLines<R> {
    fn has_titles(&self) -> bool {
        false
    }

    fn read(&mut self, record: &mut Record, binding: &mut Binding<'_>) -> Result<bool, Diagnostic> {
        self.line.clear();
        while self.line.trim_ascii().is_empty() {
            self.line.clear();
            self.lines += 1;
            if self
                .text
                .read_until(b'\n', &mut self.line)
                .map_err(|cause| binding.unreadable(&cause))?
                == 0
            {
                return Ok(false);
            }
        }
        (record.moment, record.line) = (Moment::Next, self.lines);
        record.cells.clear();
        record.cells.resize(binding.bound.len(), None);
        self.read_object(record, binding)
            .map_err(|message| binding.error_at(self.lines, message))?;
        Ok(true)
    }
}
