//! One file of a batch, from its path to its outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use super::batch::Batch;
use super::discover::Found;
use super::{matches_pattern, order_file};
use crate::check::{Notice, Options, Outcome, Strategy, Subject, check};
use crate::explicit::{MachineReplay, ProgramReplay, Replay};
use crate::formats::{self, Content};
use crate::limits::Limits;
use crate::model::NO_FAULT;
use crate::syntax::{Diagnostic, Sources};
use crate::system::{System, lower_machines, lower_program};

/// Enough for the deepest nesting that the readers accept. It is touched only as far as it is used.
pub const STACK_BYTES: usize = 48 << 20;

#[derive(Default)]
pub struct Finished {
    pub outcome: Outcome,
    pub is_library: bool,
    /// All its properties, selected or not.
    pub property_names: Vec<String>,
    /// The final variable order, if it was asked for.
    pub order: Vec<String>,
}

pub struct Job<'a> {
    pub batch: &'a Batch,
    pub limits: Limits,
    pub threads: usize,
    pub progress: Option<&'a (dyn Fn(&str) + Sync)>,
}

pub fn failed(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Finished {
    let outcome = Outcome {
        notices: diagnostics.into_iter().map(Notice::from).collect(),
        ..Outcome::default()
    };
    Finished { outcome, ..Finished::default() }
}

impl Job<'_> {
    pub fn run(&self, found: &Found) -> Finished {
        let mut finished = match &found.problem {
            Some(problem) => failed([Diagnostic::error(problem)]),
            // A bug that one file meets must not cost the others their results.
            None => catch_unwind(AssertUnwindSafe(|| self.read_and_check(&found.path)))
                .unwrap_or_else(|_| {
                    failed([Diagnostic::error(
                        "internal error: this is a bug in csmv; please report it with the model",
                    )])
                }),
        };
        finished.outcome.file = found.path.display().to_string();
        finished
    }

    fn read_and_check(&self, path: &Path) -> Finished {
        let started = Instant::now();
        let reading = formats::read(path, &self.batch.overrides);
        let mut finished = match &reading.content {
            Content::Invalid => Finished::default(),
            Content::Library => Finished { is_library: true, ..Finished::default() },
            Content::Program(program) => self.check(
                &program.name,
                lower_program(program),
                &ProgramReplay { program },
                &reading.sources,
                started,
            ),
            Content::Machines(model) => self.check(
                &model.name,
                lower_machines(model),
                &MachineReplay { model },
                &reading.sources,
                started,
            ),
        };
        finished.outcome.notices.splice(..0, reading.diagnostics.into_iter().map(Notice::from));
        finished
    }

    fn check(
        &self,
        name: &str,
        mut system: System,
        model: &(dyn Replay + Sync),
        sources: &Sources,
        started: Instant,
    ) -> Finished {
        let batch = self.batch;
        let names = system.claims.iter().map(|claim| claim.property.name.clone());
        let names = names.chain(system.distances.iter().map(|distance| distance.name.clone()));
        let property_names = names.chain(system.fault.map(|_| NO_FAULT.to_owned())).collect();
        let is_selected = |name: &str| {
            batch.patterns.is_empty()
                || batch.patterns.iter().any(|pattern| matches_pattern(pattern, name))
        };
        system.claims.retain(|claim| is_selected(&claim.property.name));
        system.distances.retain(|distance| is_selected(&distance.name));
        let order = match batch
            .engine
            .order
            .as_ref()
            .map(|path| order_file::read(path, &system))
            .transpose()
        {
            Ok(order) => order,
            Err(diagnostics) => return failed(diagnostics),
        };
        let reading_time = started.elapsed();
        let options = Options {
            count: batch.count,
            depth: batch.only_size,
            traces: batch.traces,
            strategies: order
                .map_or_else(|| Strategy::portfolio(&system, batch.count), Strategy::with_order),
            threads: self.threads,
            progress: self.progress,
        };
        let mut outcome =
            check(Subject { system: &system, model, sources }, &options, &self.limits);
        outcome.model = Some(name.to_owned());
        outcome.effort.phases.insert(0, ("reading".to_owned(), reading_time));
        if batch.only_size {
            outcome.answers.clear();
        }
        let wants_order = batch.engine.stats || batch.engine.save_order.is_some();
        let order = if wants_order {
            order_file::names(&system, &outcome.effort.order)
        } else {
            Vec::new()
        };
        Finished { outcome, is_library: false, property_names, order }
    }
}
