//! What a job is to do with its file, and with which settings.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::{matches_pattern, product};
use crate::check::analysis::FindingKind;
use crate::engine::explicit::store;
use crate::lang::Overrides;
use crate::solve::SolveRequest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EngineChoice {
    /// Sets of states, as BDDs
    Symbolic,
    /// One state at a time, for models that are full of arithmetic
    Explicit,
}

/// How one job is to be done. All of it may change the result.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub overrides: Overrides,
    /// With none, the engines share the work.
    pub engine: Option<EngineChoice>,
    pub store: Option<store::Kind>,
    pub reduce: bool,
    pub timeout: Option<Duration>,
    pub memory: Option<u64>,
    pub order: Option<PathBuf>,
    pub wants_order: bool,
    /// It was found in a folder, and not named.
    pub is_in_folder: bool,
}

/// What to do with each file.
pub enum Task {
    Check(Checking),
    Product(product::Request, Option<PathBuf>),
    Analyze { deny: Vec<FindingKind>, allow: Vec<FindingKind>, signals: Vec<String> },
    Solve(SolveRequest),
}

#[derive(Debug, Default)]
pub struct Checking {
    /// The properties to check; with none, all.
    pub patterns: Vec<String>,
    pub count: bool,
    pub traces: bool,
    pub witnesses: bool,
    pub explain: bool,
    pub denies_vacuity: bool,
}

impl Task {
    pub fn counts(&self) -> bool {
        !matches!(self, Task::Check(Checking { count: false, .. }))
    }

    pub fn patterns(&self) -> &[String] {
        if let Task::Check(checking) = self { &checking.patterns } else { &[] }
    }

    pub fn selects(&self, name: &str) -> bool {
        let patterns = self.patterns();
        patterns.is_empty() || patterns.iter().any(|pattern| matches_pattern(pattern, name))
    }
}
