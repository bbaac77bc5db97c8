//! Runs the jobs of `check`, `analyze`, `product` or `solve` in parallel, through the cache if there is one.
//!
//! The threads and the free memory are divided equally among the jobs in progress. Results arrive
//! in any order, each with its position, so that the caller can report them in the list's order.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use rayon::prelude::*;

use super::cache::{ResultCache, digest, fingerprint_of_text, is_final};
use super::fingerprint::Fingerprint;
use super::invocation::Invocation;
use super::job_list::{JobSpec, list_jobs};
use super::parameters::ParameterValues;
use super::settings::MemoryShare;
use super::shard::{self, ModelVersion, ShardIndex, ShardResults};
use super::{Finished, Job, Setup, Task, failed};
use crate::base::limits::{Interrupt, JOB_STACK_BYTES, Limits, Stop};
use crate::base::{Diagnostic, Severity, host};
use crate::check::Outcome;
use crate::import;
use crate::lang::Content;

pub struct Batch {
    /// Files and folders. There is at least one.
    pub paths: Vec<PathBuf>,
    pub task: Task,
    /// What the command line says for all jobs. `csmv.toml` fills in the rest for each file.
    pub setup: Setup,
    pub defines: Vec<ParameterValues>,
    pub threads: Option<NonZeroUsize>,
    pub cache: Option<PathBuf>,
    pub shard: Option<ShardIndex>,
    /// Each result carries its machines, for the diagrams of an HTML report.
    pub keeps_machines: bool,
    /// Each result carries its final variable order, for `--stats`.
    pub shows_order: bool,
}

struct Digests {
    /// The digest of all that the job's result depends on, except csmv itself.
    job: String,
    /// `None` if a limit kept the model from being read.
    text: Option<Fingerprint>,
}

/// Is told what the job on a file is doing.
pub type FileProgress<'a> = &'a (dyn Fn(&Path, &str) + Sync);

/// A batch whose jobs have been listed.
pub struct ListedBatch<'a> {
    batch: &'a Batch,
    pub invocation: Invocation,
    /// The jobs of all shards.
    jobs: Vec<JobSpec>,
    /// By job. Only a shard needs them, so otherwise this is empty.
    digests: Vec<Digests>,
    cache: Option<ResultCache>,
}

impl Batch {
    pub fn list(&self, interrupt: &Interrupt) -> Result<ListedBatch<'_>, Diagnostic> {
        let has_many_files = self.paths.len() > 1 || self.paths[0].is_dir();
        let threads = if has_many_files { host::threads(self.threads) } else { 1 };
        let ((jobs, skipped), digests) = host::on_threads(threads, JOB_STACK_BYTES, || {
            let (mut jobs, skipped) =
                list_jobs(&self.paths, &self.task, &self.setup, &self.defines, interrupt)?;
            let digests = match self.shard {
                Some(_) => {
                    jobs.par_iter_mut().map(|spec| self.list_digests(spec, interrupt)).collect()
                }
                None => Vec::new(),
            };
            Ok::<_, Diagnostic>(((jobs, skipped), digests))
        })
        .map_err(Diagnostic::error)??;
        let cache =
            self.cache.as_deref().map(ResultCache::at).transpose().map_err(Diagnostic::error)?;
        let invocation = Invocation { skipped, ..Invocation::of(&self.task, &self.paths) };
        Ok(ListedBatch { batch: self, invocation, jobs, digests, cache })
    }

    /// The time that this takes is the job's, and a limit that stops it leaves the job unread.
    fn list_digests(&self, spec: &mut JobSpec, interrupt: &Interrupt) -> Digests {
        // The default limit differs between computers, and all shards must come to the same digests.
        let limits = spec.limits(spec.setup.memory.unwrap_or(u64::MAX), interrupt);
        let started = Instant::now();
        let digests = self.digests_within(spec, &limits);
        spec.listing_time += started.elapsed();
        spec.unread = digests.as_ref().err().copied();
        digests.unwrap_or_else(|_| Digests { job: self.job_digest(spec, ""), text: None })
    }

    fn digests_within(&self, spec: &JobSpec, limits: &Limits) -> Result<Digests, Stop> {
        spec.unread.map_or(Ok(()), Err)?;
        let text = Fingerprint::within(&spec.path, &spec.setup.overrides, limits)?;
        Ok(Digests { job: self.job_digest(spec, &text.digest), text: Some(text) })
    }

    fn job_digest(&self, spec: &JobSpec, text: &str) -> String {
        let checking = if let Task::Check(checking) = &self.task { Some(checking) } else { None };
        let mut options = format!("{:?}", (&spec.path, &spec.setup, &spec.varied, checking));
        if let Task::Solve(request) = &self.task {
            options += &format!("{request:?}");
        }
        let order = spec.setup.order.as_deref().map(fingerprint_of_text);
        digest([text, &options].into_iter().chain(order.as_deref()))
    }

    fn has_changed(&self, spec: &JobSpec, before: &Digests, limits: &Limits) -> bool {
        before.text.as_ref().is_some_and(|text| {
            !text.is_current(&spec.path, &spec.setup.overrides, limits)
                || self.job_digest(spec, &text.digest) != before.job
        })
    }
}

impl ListedBatch<'_> {
    /// The jobs that this process runs, each with its index among those of all shards.
    pub fn selected(&self) -> impl ExactSizeIterator<Item = (usize, &JobSpec)> + Send {
        let ShardIndex { number, of } = self.batch.shard.unwrap_or(ShardIndex { number: 1, of: 1 });
        self.jobs.iter().enumerate().skip(number - 1).step_by(of)
    }

    /// Calls `deliver` once for each selected job, with its position among them and its result,
    /// which is `None` if an interrupt came before it started. A shard returns the JSON that
    /// `merge` needs.
    pub fn run(
        &self,
        interrupt: &Interrupt,
        progress: Option<FileProgress<'_>>,
        deliver: impl Fn(usize, Option<Finished>) + Sync,
    ) -> Result<Option<String>, Diagnostic> {
        let (batch, threads) = (self.batch, host::threads(self.batch.threads));
        let concurrent_jobs = threads.min(self.selected().len()).max(1);
        let memory_share = MemoryShare::new(threads, concurrent_jobs);
        let shard_results = Mutex::new(Vec::new());
        let run_job = |(position, (index, spec)): (usize, (usize, &JobSpec))| {
            let show = |message: &str| progress.iter().for_each(|show| show(&spec.path, message));
            show("reading");
            let (memory, lowered) = memory_share.limit(spec.setup.memory);
            let job = Job {
                task: &batch.task,
                setup: &spec.setup,
                keeps_machines: batch.keeps_machines,
                shows_order: batch.shows_order,
                threads: threads / concurrent_jobs,
                limits: spec.limits(memory, interrupt),
                progress: progress.map(|_| &show as _),
                on_undecided: None,
            };
            let mut finished = (!interrupt.is_raised()).then(|| self.finish(index, spec, &job));
            if let (Some(finished), Some(warning)) = (&mut finished, lowered) {
                finished.outcome.notices.insert(0, warning.into());
            }
            if let (Some(finished), Some(digests)) = (&mut finished, self.digests.get(index)) {
                let version = ModelVersion {
                    defines: spec.setup.overrides.defines.clone(),
                    fingerprint: digests
                        .text
                        .as_ref()
                        .map(|text| text.digest.clone())
                        .unwrap_or_default(),
                };
                let result = (index, version, shard::store(finished, &job.limits));
                shard_results.lock().expect("a push does not panic").push(result);
            }
            finished.iter_mut().for_each(|finished| finished.time_left = job.limits.time_left());
            deliver(position, finished);
        };
        host::on_threads(concurrent_jobs, JOB_STACK_BYTES, || {
            self.selected().enumerate().par_bridge().for_each(run_job)
        })
        .map_err(Diagnostic::error)?;

        Ok(batch.shard.map(|shard_index| {
            let mut results = shard_results.into_inner().expect("a push does not panic");
            results.sort_by_key(|(index, ..)| *index);
            let (invocation, jobs) = (self.invocation.clone(), self.jobs.len());
            shard::to_json(
                shard_index,
                self.digests.iter().map(|digests| &digests.job),
                self.digests.iter().any(|digests| digests.text.is_none()),
                ShardResults::Check { invocation, jobs, results },
            )
        }))
    }

    /// The job's result, with the values of its parameters and the notices about its settings.
    fn finish(&self, index: usize, spec: &JobSpec, job: &Job<'_>) -> Finished {
        let mut finished = self.find_or_run(spec, job);
        // A shard vouches for the files as they were when it listed its jobs.
        if self
            .digests
            .get(index)
            .is_some_and(|listed| self.batch.has_changed(spec, listed, &job.limits))
        {
            finished = failed([Diagnostic::error(shard::CHANGED_MEANWHILE)]);
        }
        let (outcome, defines) = (&mut finished.outcome, &spec.setup.overrides.defines);
        outcome.file = spec.path.display().to_string();
        outcome.parameters = spec.varied.clone();
        outcome.fixed_parameters =
            defines.iter().filter(|define| !spec.varied.contains(define)).cloned().collect();
        outcome.notices.splice(..0, spec.notices.iter().cloned().map(Into::into));
        finished
    }

    fn find_or_run(&self, spec: &JobSpec, job: &Job<'_>) -> Finished {
        let cache = self.cache.as_ref().filter(|_| spec.error.is_none());
        let digests = match spec.unread {
            Some(stop) => Err(stop),
            None => cache.map(|_| self.batch.digests_within(spec, &job.limits)).transpose(),
        };
        let slot = match digests {
            Ok(digests) => cache.zip(digests),
            Err(stop) => return Finished { outcome: Outcome::unread(stop), ..Finished::default() },
        };
        if let Some(mut cached) =
            slot.as_ref().and_then(|(cache, digests)| cache.find(&digests.job, &job.limits))
        {
            if job.keeps_machines {
                add_machines(&mut cached, spec, &job.limits);
            }
            return Finished { is_from_cache: true, ..cached };
        }
        let started = Instant::now();
        let mut finished = match &spec.error {
            Some(error) => failed([error.clone()]),
            None => job.run(&spec.path),
        };
        finished.time = started.elapsed();
        // The file may have been edited while it was checked.
        let slot = slot.filter(|(_, digests)| {
            is_final(&finished.outcome) && !self.batch.has_changed(spec, digests, &job.limits)
        });
        if let Some(Err(why)) =
            slot.map(|(cache, digests)| cache.store(&digests.job, &finished, &job.limits))
        {
            finished.outcome.notices.push(Diagnostic::new(Severity::Warning, why, None).into());
        }
        finished
    }
}

/// Reads a model again, to draw a result that came from the cache.
fn add_machines(cached: &mut Finished, spec: &JobSpec, limits: &Limits) {
    match import::read_within(&spec.path, &spec.setup.overrides, limits)
        .map(|reading| reading.content)
    {
        Ok(Content::Machines(model)) => cached.machines = Some(model),
        Ok(_) => {}
        Err(stop) => {
            let message = format!("the report does not draw this model: {stop}");
            cached.outcome.notices.push(Diagnostic::new(Severity::Warning, message, None).into());
        }
    }
}
