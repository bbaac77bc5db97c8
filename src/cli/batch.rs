//! Runs the jobs of a batch in parallel.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indicatif::ProgressBar;
use rayon::prelude::*;

use super::args::{EngineArgs, OutputFormat};
use super::orders::Order;
use super::reporter::{Outline, Reporter};
use super::shard::{Origin, Work};
use super::values::{Choice, Share};
use super::{Exit, console, shard};
use crate::base::limits::{Interrupt, JOB_STACK_BYTES, Limits};
use crate::base::{Diagnostic, Severity, host};
use crate::job::cache::{Cache, digest, fingerprint};
use crate::job::{Finished, Job, Task};
use crate::lang::syntax::code::Setting;
use crate::lang::{Content, Overrides};
use crate::{import, job};

pub struct Batch {
    pub paths: Vec<PathBuf>,
    pub defines: Vec<Choice>,
    pub overrides: Overrides,
    pub reduce: bool,
    pub task: Task,
    pub format: OutputFormat,
    pub report: Option<PathBuf>,
    pub engine: EngineArgs,
    pub cache: Option<PathBuf>,
    pub shard: Option<Share>,
}

/// The machines of a result that was not worked out just now, for the diagrams of a report.
pub fn machines_of(path: &Path, defines: &Setting) -> Option<crate::model::Network> {
    let reading =
        import::read(path, &Overrides { defines: defines.clone(), ..Overrides::default() });
    if let Content::Machines(model) = reading.content { Some(model) } else { None }
}

impl Batch {
    /// Of all that a job's result depends on, but for csmv itself; and of its text alone.
    fn digests(&self, order: &Order) -> [String; 2] {
        let (text, checking) = (
            fingerprint(&order.path, &order.setup.overrides),
            if let Task::Check(own) = &self.task { Some(own) } else { None },
        );
        [
            digest([
                &text,
                &format!("{:?}", (&order.path, &order.setup, &order.parameters, checking)),
            ]),
            text,
        ]
    }

    fn perform(&self, order: &Order, job: &Job<'_>, cache: Option<&Cache>) -> Finished {
        let entry =
            cache.filter(|_| order.problem.is_none()).map(|cache| (cache, self.digests(order)));
        if let Some(kept) = entry.as_ref().and_then(|(cache, digests)| cache.find(&digests[0])) {
            return Finished {
                machines: self
                    .report
                    .as_ref()
                    .and_then(|_| machines_of(&order.path, &order.setup.overrides.defines)),
                is_from_cache: true,
                ..kept
            };
        }
        let mut finished = order
            .problem
            .clone()
            .map_or_else(|| job.run(&order.path), |problem| job::failed([problem]));
        (finished.outcome.file, finished.outcome.parameters) =
            (order.path.display().to_string(), order.parameters.clone());
        let defines = order.setup.overrides.defines.iter();
        finished.outcome.fixed_parameters =
            defines.filter(|own| !order.parameters.contains(own)).cloned().collect();
        // The file may have been edited while it was checked.
        let entry = entry.filter(|(_, digests)| *digests == self.digests(order));
        if let Some(Err(why)) = entry.map(|(cache, digests)| cache.keep(&digests[0], &finished)) {
            finished.outcome.notices.push(Diagnostic::new(Severity::Warning, why, None).into());
        }
        finished
    }

    pub fn run(&self, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
        let threads = host::threads(self.engine.threads);
        let is_many = self.paths.len() > 1 || self.paths[0].is_dir();
        let (orders, digests) =
            host::on_threads(if is_many { threads } else { 1 }, JOB_STACK_BYTES, || {
                let orders = self.orders()?;
                let digests: Vec<[String; 2]> = orders
                    .par_iter()
                    .filter(|_| self.shard.is_some())
                    .map(|own| self.digests(own))
                    .collect();
                Ok::<_, Diagnostic>((orders, digests))
            })
            .map_err(Diagnostic::error)??;
        let Share { number, of } = self.shard.unwrap_or(Share { number: 1, of: 1 });
        let own: Vec<(usize, &Order)> =
            orders.iter().enumerate().skip(number - 1).step_by(of).collect();
        let jobs = threads.min(own.len()).max(1);
        let (memory, bar) = (host::usable_memory() / jobs as u64, console::progress_bar(own.len()));
        let cache = self.cache.as_deref().map(Cache::at).transpose().map_err(Diagnostic::error)?;
        let outline = Outline::of(&self.task, &self.paths);
        let mut reporter =
            Reporter::new(&outline, self.format, self.report.as_deref(), bar.as_ref());
        (reporter.shows_effort, reporter.order_file) =
            (self.engine.stats, self.engine.save_order.as_deref());
        let (reporter, sealed) = (Mutex::new(reporter), Mutex::new(Vec::new()));
        let run = |(turn, &(index, order)): (usize, &(usize, &Order))| {
            let show = |message: &str| {
                bar.iter()
                    .for_each(|bar| bar.set_message(format!("{}: {message}", order.path.display())))
            };
            show("reading");
            let job = Job {
                task: &self.task,
                setup: &order.setup,
                keeps_machines: self.report.is_some(),
                shows_order: self.engine.stats,
                threads: threads / jobs,
                limits: Limits::new(order.setup.timeout, order.setup.memory.unwrap_or(memory))
                    .stopped_by(interrupt),
                progress: bar.as_ref().map(|_| &show as _),
            };
            let finished =
                (!interrupt.is_raised()).then(|| self.perform(order, &job, cache.as_ref()));
            if let (Some(finished), Some([_, text])) = (&finished, digests.get(index)) {
                let origin = Origin {
                    defines: order.setup.overrides.defines.clone(),
                    fingerprint: text.clone(),
                };
                sealed.lock().expect("sealing does not panic").push((
                    index,
                    origin,
                    job::cache::seal(finished),
                ));
            }
            reporter.lock().expect("reporting does not panic").accept(turn, finished);
        };
        host::on_threads(jobs, JOB_STACK_BYTES, || {
            own.iter().enumerate().par_bridge().for_each(run)
        })
        .map_err(Diagnostic::error)?;
        bar.iter().for_each(ProgressBar::finish_and_clear);
        let mut results = sealed.into_inner().expect("sealing does not panic");
        results.sort_by_key(|own| own.0);
        let work = || Work::Check { outline: outline.clone(), jobs: orders.len(), results };
        let shard = self
            .shard
            .map(|share| shard::describe(share, digests.iter().map(|own| &own[0]), &work()));
        reporter.into_inner().expect("reporting does not panic").finish(shard)
    }
}
