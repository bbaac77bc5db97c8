//! What the summary of a batch needs to know of the command that started it. Shards store this, so
//! that `merge` can end as that command would have.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Task;

/// What the last line of the text output counts.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum SummaryKind {
    Properties,
    Findings,
    Logs,
    None,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub summary: SummaryKind,
    /// Whether exact counts of states were asked for.
    pub counts: bool,
    #[serde(default)]
    pub has_measures: bool,
    /// The values of `--property`.
    pub patterns: Vec<String>,
    /// The paths as they were given, each with whether it is a folder.
    pub paths: Vec<(String, bool)>,
    /// The files that `csmv.toml` says to skip.
    #[serde(default)]
    pub skipped: Vec<String>,
}

impl Invocation {
    /// For a command that takes files, and no folders of models.
    pub fn of_files(summary: SummaryKind) -> Invocation {
        Invocation {
            summary,
            counts: false,
            has_measures: false,
            patterns: Vec::new(),
            paths: Vec::new(),
            skipped: Vec::new(),
        }
    }

    pub fn of(task: &Task, paths: &[PathBuf]) -> Invocation {
        let summary = match task {
            Task::Check(_) => SummaryKind::Properties,
            Task::Analyze { .. } => SummaryKind::Findings,
            Task::Solve(_) if paths.len() > 1 || paths.iter().any(|path| path.is_dir()) => {
                SummaryKind::Properties
            }
            Task::Product(..) | Task::Solve(_) => SummaryKind::None,
        };
        let paths = paths.iter().map(|path| (path.display().to_string(), path.is_dir())).collect();
        Invocation {
            summary,
            counts: task.counts(),
            has_measures: matches!(task, Task::Solve(_)),
            patterns: task.patterns().to_vec(),
            paths,
            skipped: Vec::new(),
        }
    }
}
