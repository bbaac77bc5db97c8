//! The tabs that do what a command does. Each gives the sections that the command's report would have.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{MAIN_SEPARATOR, Path};

use serde::Deserialize;
use serde_json::json;

use super::document::{Document, sentence};
use super::{Reply, RequestHandle, Workspace};
use crate::base::host::{on_threads, threads};
use crate::base::limits::{JOB_STACK_BYTES, Limits};
use crate::check::ConformRequest;
use crate::check::compare::CompareRequest;
use crate::import::log::{LogSettings, Period};
use crate::job::compare::CompareJob;
use crate::job::conform::ConformJob;
use crate::job::model_file::ModelFile;
use crate::job::parameters::{ParameterValues, combinations, latest, parse_values};
use crate::job::simulation::{ParameterSweep, SimulationJob};
use crate::job::{Finished, Job, Setup, Task};
use crate::lang::{FileAccess, Overrides};
use crate::model::Settings;
use crate::report::fitting::fit_outlines;
use crate::report::html::{self, Section};
use crate::report::solution::Solutions;
use crate::solve::{SolveRequest, USUAL_PRECISION};

/// Values as `-D` takes them, by name.
#[derive(Default, Deserialize)]
pub struct Parameters(BTreeMap<String, String>);

#[derive(Deserialize)]
pub struct AnalyzeRequest {
    #[serde(default)]
    parameters: Parameters,
    #[serde(default)]
    signals: Vec<String>,
}

#[derive(Deserialize)]
pub struct SolveTabRequest {
    #[serde(default)]
    parameters: Parameters,
    #[serde(default)]
    free: Vec<String>,
}

#[derive(Deserialize)]
pub struct SimulateRequest {
    #[serde(default)]
    parameters: Parameters,
    runs: Option<NonZeroU64>,
    until: Option<f64>,
    warmup: Option<f64>,
    seed: Option<u64>,
}

#[derive(Deserialize)]
pub struct CompareTabRequest {
    /// `None` for the open file as it is saved.
    old: Option<String>,
    keep: Vec<String>,
    refines: bool,
    stutters: bool,
}

#[derive(Deserialize)]
pub struct LogRequest {
    /// The name and the text of the log, which the page has read.
    log: (String, String),
    period: Option<String>,
    #[serde(default)]
    tolerance: u32,
    #[serde(default)]
    columns: Vec<(String, String)>,
}

impl Parameters {
    /// Those of `csmv.toml`, and over them the page's.
    fn over(&self, configured: &Overrides) -> Reply<Vec<ParameterValues>> {
        let configured = configured.defines.iter().map(|(name, value)| Ok((name, vec![*value])));
        let given = self.0.iter().map(|(name, text)| {
            Ok((name, parse_values(text).map_err(|why| format!("{name}: {why}"))?))
        });
        let all = configured.chain(given).map(|set: Reply<_>| {
            set.map(|(name, values)| ParameterValues { name: name.clone(), values })
        });
        Ok(latest(&all.collect::<Reply<Vec<_>>>()?))
    }
}

/// Does `task` on the texts of the page.
pub fn run_job(
    document: &Document,
    task: &Task,
    overrides: Overrides,
    handle: &RequestHandle,
) -> Finished {
    let job = Job {
        task,
        setup: &Setup { overrides, ..Setup::default() },
        keeps_machines: true,
        shows_order: false,
        limits: handle.limits(),
        threads: threads(None),
        progress: Some(&|activity| handle.set_progress(activity)),
        on_undecided: Some(&|names| handle.set_undecided(names)),
    };
    job.run(&document.path)
}

fn section_of(Finished { mut outcome, mut analysis, machines, .. }: Finished) -> Section {
    let limits = Limits::for_report(None);
    fit_outlines(&mut outcome, analysis.as_mut(), &limits);
    html::outcome_section(&outcome, analysis.as_ref(), machines.as_ref(), &limits)
}

/// Files in `folders` go by their short names. `is_of_drawing` says whether the runs in the
/// sections are runs of the model that the page has drawn.
fn reply(sections: &[Section], folders: &[&Path], is_of_drawing: bool) -> Reply {
    let articles = String::from_iter(sections.iter().map(|section| section.article(None)));
    let shorten = |html: String, folder: &&Path| {
        html.replace(&html::text(&format!("{}{MAIN_SEPARATOR}", folder.display())), "")
    };
    Ok(json!({ "html": folders.iter().fold(articles, shorten), "isOfDrawing": is_of_drawing }))
}

/// One job for each combination of the parameters.
fn sweep(
    document: &Document,
    task: &Task,
    parameters: &Parameters,
    handle: &RequestHandle,
) -> Reply {
    document.read()?;
    let configured = document.overrides();
    let values = parameters.over(&configured)?;
    let (settings, mut sections, mut solutions) =
        (combinations(&values)?, Vec::new(), Solutions::default());
    for (done, defines) in settings
        .iter()
        .enumerate()
        .take_while(|&(done, _)| done == 0 || !handle.interrupt.is_raised())
    {
        if settings.len() > 1 {
            handle.set_share(done as f64 / settings.len() as f64);
        }
        let mut finished = run_job(
            document,
            task,
            Overrides { defines: defines.clone(), ..configured.clone() },
            handle,
        );
        let given = defines.iter().filter(|(name, _)| parameters.0.contains_key(name));
        let varies = |name: &String| values.iter().any(|set| set.name == *name && set.varies());
        let outcome = &mut finished.outcome;
        (outcome.parameters, outcome.fixed_parameters) =
            given.cloned().partition(|(name, _)| varies(name));
        outcome.file = document.path.display().to_string();
        solutions.add(outcome);
        sections.push(section_of(finished));
    }
    if solutions.is_sweep() {
        sections.insert(0, html::sweep_section(&solutions, &sections));
    }
    reply(&sections, &[&document.root], parameters.0.is_empty())
}

pub fn analyze(document: &Document, request: AnalyzeRequest, handle: &RequestHandle) -> Reply {
    let task = Task::Analyze { deny: Vec::new(), allow: Vec::new(), signals: request.signals };
    sweep(document, &task, &request.parameters, handle)
}

pub fn solve(document: &Document, request: SolveTabRequest, handle: &RequestHandle) -> Reply {
    let task = Task::Solve(SolveRequest { free: request.free, precision: USUAL_PRECISION });
    sweep(document, &task, &request.parameters, handle)
}

pub fn simulate(document: &Document, request: SimulateRequest, handle: &RequestHandle) -> Reply {
    document.read()?;
    let SimulateRequest { parameters, runs, until, warmup, seed } = request;
    let configured = document.overrides();
    let mut sweep = ParameterSweep::new(&parameters.over(&configured)?, &[])
        .map_err(|error| sentence(&error))?;
    sweep.access = configured.access;
    let settings = Settings { runs: runs.map(u64::from), until, warmup, seed };
    let job = SimulationJob {
        file: document.path.clone(),
        sweep,
        settings,
        precision: None,
        shard: None,
        records: true,
    };
    let progress = |setting: &str, ended: u64, planned: u64| {
        if ended.is_multiple_of(planned.div_ceil(500)) {
            handle.set_progress(&format!("{setting} run {ended} of {planned}"));
            handle.set_share(ended as f64 / planned as f64);
        }
    };
    let (points, _) =
        on_threads(threads(None), JOB_STACK_BYTES, || job.run(&handle.limits(), &progress))?;
    let section = html::simulation_section(&points, &Limits::for_report(None));
    reply(&[section], &[&document.root], parameters.0.is_empty())
}

pub fn compare(
    document: &Document,
    workspace: &Workspace,
    request: CompareTabRequest,
    handle: &RequestHandle,
) -> Reply {
    let CompareTabRequest { old, keep, refines, stutters } = request;
    let name = document.name_of(&document.path);
    let names = [old.clone().unwrap_or_else(|| format!("the saved {name}")), name];
    let (old, access_of_old) = match old {
        Some(name) => (workspace.resolve(&name)?, document.access()),
        None => {
            (document.path.clone(), FileAccess { unsaved: BTreeMap::new(), ..document.access() })
        }
    };
    let mut job = CompareJob {
        files: [old, document.path.clone()],
        names,
        access: [access_of_old, document.access()],
        request: CompareRequest { refines, keep, stutters },
        setup: Setup::default(),
        threads: threads(None),
        interrupt: handle.interrupt.clone(),
    };
    handle.set_progress("comparing");
    let rounds = job.rounds(&[]).map_err(|error| sentence(&error))?;
    let sections = Vec::from_iter(rounds.into_iter().map(|round| section_of(job.run(round))));
    reply(&sections, &[&document.root], false)
}

pub fn conform(document: &Document, request: LogRequest, handle: &RequestHandle) -> Reply {
    let (LogRequest { log: (name, text), period, tolerance, columns }, (model, sources)) =
        (request, document.read()?);
    let failed = |cause: std::io::Error| format!("cannot keep a copy of {name}: {cause}");
    let folder = tempfile::tempdir().map_err(failed)?;
    let log = folder.path().join(Path::new(&name).file_name().ok_or("The log has no name.")?);
    std::fs::write(&log, text).map_err(failed)?;
    let settings =
        LogSettings { period: period.as_deref().map(Period::parse).transpose()?, renames: columns };
    let job = ConformJob {
        model: &document.path,
        request: ConformRequest { log: settings, tolerance: tolerance.into(), keeps_run: true },
        keeps_machines: true,
        threads: 1,
        interrupt: &handle.interrupt,
    };
    handle.set_progress("following the log");
    let file =
        ModelFile { model: Some(model), sources, diagnostics: Vec::new(), setup: Setup::default() };
    let results = job.run(file, &[log]).map_err(|error| sentence(&error))?;
    let sections = Vec::from_iter(results.into_iter().flatten().map(section_of));
    reply(&sections, &[&document.root, folder.path()], true)
}
