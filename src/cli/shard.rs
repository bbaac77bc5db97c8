//! What a shard adds to its JSON, and `csmv merge`, which joins those parts.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::args::{MergeArgs, MergedFormat, OutputFormat, SimulationFormat};
use super::batch::machines_of;
use super::reporter::{Outline, Reporter};
use super::values::Share;
use super::{Exit, simulate};
use crate::base::{Diagnostic, decode};
use crate::import::saved_traces::accept_format;
use crate::job::Finished;
use crate::job::cache::{digest, fingerprint, seal, unseal};
use crate::lang::Overrides;
use crate::lang::syntax::code::Setting;
use crate::model::Network;
use crate::report::simulation::Point;

/// Enough to read a result's model again, and to see that it is the same.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub defines: Setting,
    pub fingerprint: String,
}

impl Origin {
    fn machines(&self, file: &str) -> Option<Network> {
        let (path, overrides) =
            (Path::new(file), Overrides { defines: self.defines.clone(), ..Overrides::default() });
        (fingerprint(path, &overrides) == self.fingerprint)
            .then(|| machines_of(path, &self.defines))
            .flatten()
    }
}

/// Users keep these, so a field that is added anywhere within needs a default.
#[derive(Serialize, Deserialize)]
pub enum Work {
    /// Each result is sealed, and has its number among all `jobs`.
    Check {
        outline: Outline,
        jobs: usize,
        results: Vec<(usize, Origin, String)>,
    },
    Simulate(Vec<(Origin, Point)>),
}

#[derive(Serialize, Deserialize)]
struct Shard {
    #[serde(flatten)]
    share: Share,
    /// A digest of all jobs, also those of the other shards.
    inputs: String,
    data: String,
}

/// The value of the field `shard`.
pub fn describe<'a>(share: Share, jobs: impl Iterator<Item = &'a String>, work: &Work) -> String {
    let inputs = digest(jobs.map(String::as_str).chain([env!("CARGO_PKG_VERSION")]));
    serde_json::to_string(&Shard { share, inputs, data: seal(work) })
        .expect("a shard has only plain keys")
}

fn read(path: &Path) -> Result<(Shard, Work), String> {
    #[derive(Deserialize)]
    struct Document {
        format: u64,
        shard: Option<Shard>,
    }
    let text =
        decode(&std::fs::read(path).map_err(|error| format!("cannot be read: {error}"))?)?.text;
    let document: Document = serde_json::from_str(&text)
        .map_err(|error| format!("is not the whole output of `--format json`: {error}"))?;
    accept_format(document.format)?;
    let shard = document.shard.ok_or("was not made with `--shard`")?;
    unseal(&shard.data).map(|work| (shard, work)).ok_or_else(|| "is damaged".to_owned())
}

/// The shards' work in their order, if they are exactly those of one run.
fn gather(args: &MergeArgs) -> Result<Vec<Work>, String> {
    let named = |path: &'_ std::path::PathBuf| {
        read(path)
            .map(|(shard, work)| (path.display().to_string(), shard, work))
            .map_err(|why| format!("{} {why}", path.display()))
    };
    let mut shards = args.results.iter().map(named).collect::<Result<Vec<_>, _>>()?;
    shards.sort_by_key(|own| own.1.share.number);
    for pair in shards.windows(2) {
        let ((first, a, _), (second, b, _)) = (&pair[0], &pair[1]);
        if a.share.of != b.share.of {
            return Err(format!(
                "{first} is one of {} shards, and {second} one of {}",
                a.share.of, b.share.of
            ));
        } else if a.inputs != b.inputs {
            return Err(format!(
                "{first} and {second} come from different models, options or versions of csmv"
            ));
        } else if a.share == b.share {
            return Err(format!("{first} and {second} are both shard {}", a.share.number));
        }
    }
    let of = shards[0].1.share.of;
    match (1..=of)
        .find(|&number| shards.get(number - 1).is_none_or(|own| own.1.share.number != number))
    {
        Some(number) => Err(format!("shard {number} of {of} is missing")),
        None => Ok(shards.into_iter().map(|own| own.2).collect()),
    }
}

pub fn merge(args: MergeArgs) -> Result<Exit, Diagnostic> {
    let (page, mut results, mut simulations, mut check) =
        (args.page.report.as_deref(), Vec::new(), Vec::new(), None);
    for work in gather(&args).map_err(Diagnostic::error)? {
        match work {
            Work::Check { outline, jobs, results: own } => {
                results.extend(own);
                check = Some((outline, jobs));
            }
            Work::Simulate(points) => simulations.push(points),
        }
    }
    let Some((outline, jobs)) = check else {
        let format = match args.format {
            MergedFormat::Text => SimulationFormat::Text,
            MergedFormat::Json => SimulationFormat::Json,
            MergedFormat::Csv => SimulationFormat::Csv,
            MergedFormat::Junit => {
                return Err(Diagnostic::error("a simulation is written as text, JSON or CSV"));
            }
        };
        return simulate::merge(simulations, format, page, &|origin, file| {
            page.and_then(|_| origin.machines(file))
        });
    };
    let format = match args.format {
        MergedFormat::Text => OutputFormat::Text,
        MergedFormat::Json => OutputFormat::Json,
        MergedFormat::Junit => OutputFormat::Junit,
        MergedFormat::Csv => {
            return Err(Diagnostic::error("a check is written as text, JSON or JUnit"));
        }
    };
    results.sort_by_key(|own| own.0);
    if !results.iter().map(|own| own.0).eq(0..jobs) {
        return Err(Diagnostic::error(format!(
            "the shards hold {} of {jobs} jobs, so one was interrupted",
            results.len()
        )));
    }
    let mut reporter = Reporter::new(&outline, format, page, None);
    for (index, origin, sealed) in results {
        let finished: Finished = unseal(&sealed)
            .ok_or_else(|| Diagnostic::error("a result in the shards is damaged"))?;
        reporter.accept(
            index,
            Some(Finished {
                machines: page.and_then(|_| origin.machines(&finished.outcome.file)),
                ..finished
            }),
        );
    }
    reporter.finish(None)
}

#[test]
fn fuzzed_shards_are_read_or_refused() {
    let stored = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored")).unwrap();
    let samples = stored.map(|own| std::fs::read(own.unwrap().path()).unwrap()).collect();
    crate::crosscheck::fuzz::fuzz("shard", samples, |path, _| read(path).is_ok());
}
