//! Follows saved traces on a model that may have changed since they were found.

use std::path::Path;

use super::matches_pattern;
use crate::base::{Diagnostic, nearest};
use crate::import;
use crate::import::saved_traces::{self, SavedTraces};
use crate::lang::syntax::code::{Number, Setting};
use crate::lang::{Content, Overrides, Reading};
use crate::model::semantics::{Followed, ProgramReplay, Replay, Trace, replay_of};

/// A program is replayed step by step, so a folded trace is written out up to this size.
const MOST_UNFOLDED_VALUES: u64 = 5_000_000;

pub struct ReplayJob<'a> {
    pub model: &'a Path,
    /// The values that `-D` gives.
    pub defines: Setting,
    /// The values that `csmv.toml` gives. All others override them.
    pub configured: Setting,
}

impl ReplayJob<'_> {
    /// The traces in `file` whose parameters agree with `defines` and whose names match one of
    /// `patterns`, if there are any. A pattern that matches no trace is an error.
    pub fn select(&self, file: &Path, patterns: &[String]) -> Result<Vec<SavedTraces>, Diagnostic> {
        let mut recordings = saved_traces::read(file, self.model, &self.defines)?;
        let names =
            || recordings.iter().flat_map(|recording| &recording.traces).map(|(name, _)| name);
        let is_unmatched = |pattern: &&String| !names().any(|name| matches_pattern(pattern, name));
        if let Some(pattern) = patterns.iter().find(is_unmatched) {
            let message = format!("{} has no trace for `{pattern}`", file.display());
            return Err(Diagnostic::error(message).with_help(nearest(pattern, names())));
        }
        for SavedTraces { traces, .. } in &mut recordings {
            traces.retain(|(name, _)| {
                patterns.is_empty() || patterns.iter().any(|pattern| matches_pattern(pattern, name))
            });
        }
        recordings.retain(|recording| !recording.traces.is_empty());
        Ok(recordings)
    }

    /// A recording from a range of parameters is replayed with its saved values. A single one is
    /// not, so that a user can ask whether other values still allow the trace.
    fn defines_for(&self, recording: &SavedTraces) -> Setting {
        let saved = if recording.is_of_a_range { &recording.setting[..] } else { &[] };
        [&self.configured, saved, &self.defines].concat()
    }

    /// Reads the model, without its properties, to replay `recording` on.
    pub fn read_model(&self, recording: &SavedTraces) -> Reading {
        let overrides = Overrides {
            defines: self.defines_for(recording),
            formulas: Some(Vec::new()),
            ..Overrides::default()
        };
        import::read(self.model, &overrides)
    }

    /// How far the model follows each trace of `recording`, or `None` if the model has errors.
    pub fn follow(
        &self,
        content: &Content,
        recording: &SavedTraces,
    ) -> Result<Option<Vec<Followed>>, Diagnostic> {
        let model: Box<dyn Replay> = match content {
            Content::Machines(model) => replay_of(model),
            Content::Program(program) => {
                let is_too_long = |trace: &Trace| {
                    let unfolded = trace.steps().saturating_mul(trace.names.len().max(1) as u64);
                    !trace.repeats.is_empty() && unfolded > MOST_UNFOLDED_VALUES
                };
                if let Some((name, trace)) =
                    recording.traces.iter().find(|(_, trace)| is_too_long(trace))
                {
                    return Err(Diagnostic::error(format!(
                        "the trace of `{name}` has {} steps, too many to replay one by one on {}",
                        trace.steps(),
                        self.model.display()
                    )));
                }
                Box::new(ProgramReplay { program })
            }
            Content::Library => return Err(crate::lang::only_templates(self.model)),
            Content::Invalid => return Ok(None),
        };
        Ok(Some(recording.traces.iter().map(|(_, trace)| model.follow(trace)).collect()))
    }

    /// The values that `recording` was made with, and that this replay lacks though no `-D` asks
    /// for another.
    pub fn missing_defines(&self, recording: &SavedTraces) -> Setting {
        let used = self.defines_for(recording);
        let is_missing = |(name, saved): &&(String, Number)| {
            let value = used.iter().rfind(|(defined, _)| defined == name);
            self.defines.iter().all(|(defined, _)| defined != name)
                && value.is_none_or(|(_, value)| value.to_string() != saved.to_string())
        };
        recording.setting.iter().filter(is_missing).cloned().collect()
    }
}
