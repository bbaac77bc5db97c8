//! Turns paths and parameters into jobs, and runs them in parallel.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indicatif::ProgressBar;
use rayon::prelude::*;

use super::args::{EngineArgs, OutputFormat};
use super::discover::{Found, discover};
use super::reporter::{Outline, Reporter};
use super::shard::{self, Origin, Work};
use super::values::{Choice, Share, combinations};
use super::workspace::{self, Wishes, Workspaces};
use super::{Exit, console};
use crate::formats::{self, Content, Overrides};
use crate::host;
use crate::job::cache::{Cache, digest, fingerprint};
use crate::job::{self, Finished, Job, Setup, Task};
use crate::limits::{Interrupt, JOB_STACK_BYTES, Limits};
use crate::syntax::code::Setting;
use crate::syntax::{Diagnostic, Severity, nearest};

const MOST_JOBS: usize = 1_000_000;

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

struct Order {
    path: PathBuf,
    setup: Setup,
    /// Those that differ between the jobs of its file.
    parameters: Setting,
    /// Why it cannot be done, if that is known already.
    problem: Option<Diagnostic>,
}

fn first_values(choices: &[Choice]) -> Setting {
    choices.iter().map(|(name, values)| (name.clone(), values[0])).collect()
}

fn refuse_unknown<'a>(
    mut names: impl Iterator<Item = &'a String>,
    known: &[String],
    lacking: &str,
) -> Result<(), Diagnostic> {
    match names.find(|name| !known.contains(name)) {
        Some(name) => {
            Err(Diagnostic::error(format!("{lacking} `{name}`")).with_help(nearest(name, known)))
        }
        None => Ok(()),
    }
}

/// Refuses a `-D` that no file has a parameter for.
pub fn check_defines<'a>(
    files: impl ParallelIterator<Item = &'a Path>,
    overrides: &Overrides,
) -> Result<(), Diagnostic> {
    if overrides.defines.is_empty() {
        return Ok(());
    }
    // A file that is too broken to tell gets its own errors.
    let known: Option<Vec<_>> =
        files.map(|path| formats::glance(path, overrides).parameters).collect();
    known.map_or(Ok(()), |known| {
        refuse_unknown(
            overrides.defines.iter().map(|own| &own.0),
            &known.concat(),
            "no file has a parameter",
        )
    })
}

/// The machines of a result that was not worked out just now, for the diagrams of a report.
pub fn machines_of(path: &Path, defines: &Setting) -> Option<crate::model::Model> {
    let reading =
        formats::read(path, &Overrides { defines: defines.clone(), ..Overrides::default() });
    if let Content::Machines(model) = reading.content { Some(model) } else { None }
}

impl Batch {
    /// A job for each combination of the parameters that the file has.
    fn orders_for(&self, found: &Found, wishes: &Wishes) -> Result<Vec<Order>, Diagnostic> {
        let EngineArgs { timeout, memory, engine, store, .. } = self.engine;
        let setup = wishes.complete(&Setup {
            overrides: Overrides { sweep: self.engine.sweep.clone(), ..self.overrides.clone() },
            engine,
            store,
            reduce: self.reduce,
            timeout,
            memory,
            order: self.engine.order.clone(),
            wants_order: self.engine.save_order.is_some(),
            is_in_folder: found.is_in_folder,
        });
        let (mut choices, mut problem) = (
            [&wishes.parameters[..], &self.defines].concat(),
            found.problem.as_ref().map(Diagnostic::error),
        );
        if !wishes.parameters.is_empty() || choices.iter().any(|own| own.1.len() > 1) {
            match formats::glance(
                &found.path,
                &Overrides { defines: first_values(&choices), ..Overrides::default() },
            )
            .parameters
            {
                Some(known) => {
                    let lacking = format!(
                        "{} sets a parameter that this model does not have:",
                        workspace::FILE_NAME
                    );
                    problem = problem.or(refuse_unknown(
                        wishes.parameters.iter().map(|own| &own.0),
                        &known,
                        &lacking,
                    )
                    .err());
                    choices.retain(|own| known.contains(&own.0) && problem.is_none());
                }
                None => choices.iter_mut().for_each(|own| own.1.truncate(1)),
            }
        }
        let varies = |name: &String| {
            choices.iter().rfind(|own| own.0 == *name).is_some_and(|own| own.1.len() > 1)
        };
        let order = |defines: Setting| Order {
            path: found.path.clone(),
            parameters: defines.iter().filter(|own| varies(&own.0)).cloned().collect(),
            setup: Setup {
                overrides: Overrides { defines, ..setup.overrides.clone() },
                ..setup.clone()
            },
            problem: problem.clone(),
        };
        Ok(combinations(&choices).map_err(Diagnostic::error)?.into_iter().map(order).collect())
    }

    fn orders(&self) -> Result<Vec<Order>, Diagnostic> {
        let (files, mut workspaces, mut orders) =
            (discover(&self.paths), Workspaces::default(), Vec::new());
        let overrides = Overrides { defines: first_values(&self.defines), ..Overrides::default() };
        check_defines(files.par_iter().map(|found| found.path.as_path()), &overrides)?;
        for found in &files {
            let wishes = if let Task::Check(_) = self.task {
                workspaces.wishes_for(&found.path)?
            } else {
                Wishes::default()
            };
            if wishes.skip != Some(true) || !found.is_in_folder {
                orders.extend(self.orders_for(found, &wishes)?);
            }
            if orders.len() > MOST_JOBS {
                return Err(Diagnostic::error(format!("this comes to more than {MOST_JOBS} jobs")));
            }
        }
        if orders.len() > 1
            && (self.engine.save_order.is_some() || matches!(self.task, Task::Product(_, Some(_))))
        {
            return Err(Diagnostic::error(
                "--save-order and -o take one model, with one value for each parameter",
            ));
        }
        Ok(orders)
    }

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
