//! The `shard` field that `--shard K/N` adds to the JSON output, and the joining of all N of them.
//!
//! Each shard stores its results with a checksum, and a digest of the inputs of the whole run.
//! Shards are joined only if those digests agree and each K from 1 to N occurs exactly once.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cache::{
    digest, digest_of_the_binary, fingerprint, from_checksummed_json, to_checksummed_json,
    to_stored_result,
};
use super::invocation::Invocation;
use super::{Finished, read_machines};
use crate::base::limits::Limits;
use crate::base::{Diagnostic, Severity, decode};
use crate::check::trimming::{held_values, trim_evidence};
use crate::import::saved_traces::accept_format;
use crate::lang::Overrides;
use crate::lang::syntax::code::Setting;
use crate::model::Network;
use crate::report::simulation::Point;

pub const CHANGED_MEANWHILE: &str =
    "this model, or a file that it uses, changed while the shard was running";

/// The K-th shard of N, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShardIndex {
    pub number: usize,
    pub of: usize,
}

/// Enough to read a result's model again, and to see that it has not changed.
#[derive(Serialize, Deserialize)]
pub struct ModelVersion {
    pub defines: Setting,
    pub fingerprint: String,
}

impl ModelVersion {
    /// `None` if the file has changed or is gone.
    pub fn read_machines(&self, file: &str) -> Option<Network> {
        let overrides = Overrides { defines: self.defines.clone(), ..Overrides::default() };
        (fingerprint(Path::new(file), &overrides) == self.fingerprint)
            .then(|| read_machines(Path::new(file), &self.defines))
            .flatten()
    }
}

/// A job's index among the jobs of all shards, its model, and its result as checksummed JSON.
pub type StoredJob = (usize, ModelVersion, String);

/// A stored result is quoted twice on its way into a shard, and grows each time.
const COPIES_OF_A_RESULT: u32 = 4;

/// Leaves the long traces out of `finished` if they cannot be stored within `limits`.
pub fn store(finished: &mut Finished, limits: &Limits) -> String {
    to_stored_result(finished, limits, COPIES_OF_A_RESULT).unwrap_or_else(|stop| {
        trim_evidence(&mut finished.outcome, None, held_values, stop);
        to_checksummed_json(finished)
    })
}

/// Users keep shards, so a field that is added anywhere within this type needs a default.
#[derive(Serialize, Deserialize)]
pub enum ShardResults {
    Check {
        #[serde(rename = "outline")]
        invocation: Invocation,
        /// How many jobs all shards have together.
        jobs: usize,
        results: Vec<StoredJob>,
    },
    Simulate(Vec<(ModelVersion, Point)>),
}

#[derive(Serialize, Deserialize)]
struct ShardField {
    #[serde(flatten)]
    index: ShardIndex,
    /// A digest of all jobs, including those of the other shards.
    inputs: String,
    /// A limit kept a model from being read, so `inputs` lacks its text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_unread: bool,
    /// The digest of the binary that made the shard, if that is known.
    #[serde(default)]
    build: Option<String>,
    /// The [`ShardResults`], as checksummed JSON.
    data: String,
}

/// The value of the field `shard`. `inputs` identify the work of all shards together.
pub fn to_json<'a>(
    index: ShardIndex,
    inputs: impl Iterator<Item = &'a String>,
    has_unread: bool,
    results: ShardResults,
) -> String {
    let inputs = digest(inputs.map(String::as_str).chain([env!("CARGO_PKG_VERSION")]));
    let (build, data) = (digest_of_the_binary().ok(), to_checksummed_json(&results));
    drop(results);
    serde_json::to_string(&ShardField { index, inputs, has_unread, build, data })
        .expect("a shard has only plain keys")
}

struct ShardFile {
    name: String,
    index: ShardIndex,
    inputs: String,
    has_unread: bool,
    build: Option<String>,
    results: ShardResults,
}

/// The error is the rest of a sentence that starts with the file's name.
fn read(path: &Path) -> Result<ShardFile, String> {
    #[derive(Deserialize)]
    struct ShardOutput {
        format: u64,
        shard: Option<ShardField>,
    }
    let text =
        decode(&std::fs::read(path).map_err(|error| format!("cannot be read: {error}"))?)?.text;
    let document: ShardOutput = serde_json::from_str(&text)
        .map_err(|error| format!("is not the whole output of `--format json`: {error}"))?;
    accept_format(document.format)?;
    let ShardField { index, inputs, has_unread, build, data } =
        document.shard.ok_or("was not made with `--shard`")?;
    let results = from_checksummed_json(&data).ok_or("is damaged")?;
    Ok(ShardFile { name: path.display().to_string(), index, inputs, has_unread, build, results })
}

/// Reads the shards and sorts them. It is an error unless they are exactly those of one run.
fn read_all(paths: &[PathBuf]) -> Result<Vec<ShardFile>, String> {
    let read_named = |path: &PathBuf| read(path).map_err(|why| format!("{} {why}", path.display()));
    let mut shards = paths.iter().map(read_named).collect::<Result<Vec<_>, _>>()?;
    shards.sort_by_key(|shard| shard.index.number);
    for (first, second) in shards.iter().zip(&shards[1..]) {
        let both = format!("{} and {}", first.name, second.name);
        if first.index.of != second.index.of {
            return Err(format!(
                "{} is one of {} shards, and {} one of {}",
                first.name, first.index.of, second.name, second.index.of
            ));
        } else if first.inputs != second.inputs {
            return Err(match [first, second].into_iter().find(|shard| shard.has_unread) {
                Some(shard) => format!(
                    "{both} cannot be compared, since a limit kept {} from reading a model; make the shards again with higher limits",
                    shard.name
                ),
                None => format!("{both} come from different models, options or versions of csmv"),
            });
        } else if first.index == second.index {
            return Err(format!("{both} are both shard {}", first.index.number));
        }
    }
    let of = shards[0].index.of;
    let is_missing =
        |&number: &usize| shards.get(number - 1).is_none_or(|shard| shard.index.number != number);
    match (1..=of).find(is_missing) {
        Some(number) => Err(format!("shard {number} of {of} is missing")),
        None => Ok(shards),
    }
}

/// The results of all shards of one run.
pub enum Joined {
    /// Every job, in order.
    Check(Invocation, Vec<StoredJob>),
    /// By shard, and then by point of the sweep.
    Simulate(Vec<Vec<(ModelVersion, Point)>>),
}

/// Not an error, since computers of different kinds need different builds of one version.
fn warning_of_builds(shards: &[ShardFile]) -> Option<Diagnostic> {
    let other = shards.iter().find(|shard| shard.build != shards[0].build)?;
    let message =
        format!("{} and {} were made by different builds of csmv", shards[0].name, other.name);
    Some(Diagnostic::new(Severity::Warning, message, None))
}

/// `paths` must not be empty.
pub fn join(paths: &[PathBuf], warn: impl Fn(Diagnostic)) -> Result<Joined, String> {
    let (mut check, mut stored_jobs, mut simulations) = (None, Vec::new(), Vec::new());
    let shards = read_all(paths)?;
    warning_of_builds(&shards).into_iter().for_each(warn);
    for shard in shards {
        match shard.results {
            ShardResults::Check { invocation, jobs, results } => {
                stored_jobs.extend(results);
                check = Some((invocation, jobs));
            }
            ShardResults::Simulate(points) => simulations.push(points),
        }
    }
    let Some((invocation, jobs)) = check else { return Ok(Joined::Simulate(simulations)) };
    stored_jobs.sort_by_key(|(index, ..)| *index);
    if !stored_jobs.iter().map(|(index, ..)| *index).eq(0..jobs) {
        return Err(format!(
            "the shards hold {} of {jobs} jobs, so one was interrupted",
            stored_jobs.len()
        ));
    }
    Ok(Joined::Check(invocation, stored_jobs))
}

/// With `keeps_machines`, the model is read again for the diagrams of an HTML report.
pub fn restore((_, version, json): StoredJob, keeps_machines: bool) -> Result<Finished, String> {
    let finished: Finished =
        from_checksummed_json(&json).ok_or("a result in the shards is damaged")?;
    let machines = keeps_machines.then(|| version.read_machines(&finished.outcome.file)).flatten();
    Ok(Finished { machines, ..finished })
}

#[test]
fn fuzzed_shards_are_read_or_refused() {
    let stored = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored")).unwrap();
    let samples = stored.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    crate::crosscheck::fuzz::fuzz("shard", samples, |path, _| read(path).is_ok());
}
