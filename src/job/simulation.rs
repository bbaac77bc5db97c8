//! Simulates one file at each point of a parameter sweep, and merges the shards of such a sweep.
//!
//! Shard K of N makes the K-th consecutive part of the runs at every point. A run's random numbers
//! depend only on the seed and the run's number, so the merged shards equal one whole simulation.

use std::path::PathBuf;

use super::fingerprint::Fingerprint;
use super::parameters::{ParameterValues, combinations, first_values};
use super::shard::{self, ModelVersion, ShardIndex, ShardResults};
use crate::base::limits::{Limits, Stop};
use crate::base::{Diagnostic, Severity, Sources};
use crate::check::Notice;
use crate::import;
use crate::lang::syntax::code::Setting;
use crate::lang::{Content, FileAccess, Overrides};
use crate::model::{Network, Settings};
use crate::report::simulation::{Point, Simulated};
use crate::simulate::{Experiment, Simulation, record, simulate};

/// The values of the parameters at each point of a sweep.
pub struct ParameterSweep {
    /// The parameters that have one value at all points.
    fixed: Setting,
    /// The other parameters, by point.
    varied: Vec<Setting>,
    pub access: FileAccess,
}

impl ParameterSweep {
    /// A parameter with several values is swept, and so is each one that `swept` names.
    pub fn new(
        parameters: &[ParameterValues],
        swept: &[ParameterValues],
    ) -> Result<ParameterSweep, Diagnostic> {
        let is_swept = |parameter: &ParameterValues| {
            parameter.varies() || swept.iter().any(|named| named.name == parameter.name)
        };
        let (varied, fixed): (Vec<_>, Vec<_>) = parameters.iter().cloned().partition(is_swept);
        let varied = combinations(&varied).map_err(Diagnostic::error)?;
        Ok(ParameterSweep { fixed: first_values(&fixed), varied, access: FileAccess::default() })
    }

    fn overrides(&self, varied: &Setting) -> Overrides {
        Overrides {
            defines: [&self.fixed[..], varied].concat(),
            access: self.access.clone(),
            ..Overrides::default()
        }
    }
}

pub struct SimulationJob {
    pub file: PathBuf,
    pub sweep: ParameterSweep,
    /// These override the settings in the file.
    pub settings: Settings,
    pub precision: Option<f64>,
    pub shard: Option<ShardIndex>,
    /// Whether one run is recorded step by step, for a trace, a plot or a report.
    pub records: bool,
}

/// Is told the point's parameters as text, the runs that have ended, and the runs that are planned.
pub type RunProgress<'a> = &'a (dyn Fn(&str, u64, u64) + Sync);

impl SimulationJob {
    /// Returns the points and, for a shard, the JSON that `merge` needs.
    pub fn run(&self, limits: &Limits, progress: RunProgress<'_>) -> (Vec<Point>, Option<String>) {
        let fingerprints = self.shard.map(|_| self.fingerprints(limits));
        let fresh_seed = rand::random::<u32>().into();
        let simulate_at = |varied| self.simulate_at(varied, fresh_seed, limits, progress);
        let mut points: Vec<Point> = self.sweep.varied.iter().map(simulate_at).collect();
        let shard_json = self.shard.zip(fingerprints).map(|(index, fingerprints)| {
            self.discard_changed(&fingerprints, &mut points, limits);
            self.shard_json(index, fingerprints, &points)
        });
        // This comes last because `merge` judges drift anew, from the runs of all shards.
        points.iter_mut().for_each(warn_of_drift);
        (points, shard_json)
    }

    fn simulate_at(
        &self,
        varied: &Setting,
        fresh_seed: u64,
        limits: &Limits,
        progress: RunProgress<'_>,
    ) -> Point {
        let mut point = Point {
            file: self.file.display().to_string(),
            parameters: varied.clone(),
            notices: Vec::new(),
            done: None,
            is_unread: false,
        };
        let reading = match import::read_within(&self.file, &self.sweep.overrides(varied), limits) {
            Ok(reading) => reading,
            Err(stop) => {
                leave_unread(&mut point, stop);
                return point;
            }
        };
        point.notices.extend(reading.diagnostics.into_iter().map(Notice::from));
        let prepared = match &reading.content {
            Content::Invalid => return point,
            Content::Machines(model) => {
                self.experiment(model, fresh_seed).map(|experiment| (model, experiment))
            }
            Content::Library | Content::Program(_) => {
                Err(Diagnostic::error("`simulate` takes machines, and this file has none"))
            }
        };
        match prepared {
            Ok((model, experiment)) => {
                let label = point.setting();
                let progress = |ended, planned| progress(&label, ended, planned);
                let simulation = simulate(model, &experiment, limits, &progress);
                point.notices.extend(simulation.warnings.iter().map(|(span, message)| {
                    let place = reading.sources.locate(*span);
                    Notice::from(Diagnostic::new(Severity::Warning, message, Some(place)))
                }));
                point.done = Some(with_places(model, experiment, simulation, &reading.sources));
            }
            Err(error) => point.notices.push(error.into()),
        }
        point
    }

    fn experiment(&self, model: &Network, fresh_seed: u64) -> Result<Experiment, Diagnostic> {
        let whole = Experiment::new(model, self.settings, fresh_seed)?;
        if self.shard.is_some() && self.settings.seed.or(model.extension.settings.seed).is_none() {
            return Err(Diagnostic::error("shards must share a seed; give one with `--seed`"));
        }
        let [start, end] = self.shard.map_or([0, whole.runs], |ShardIndex { number, of }| {
            [number - 1, number]
                .map(|parts| (u128::from(whole.runs) * parts as u128 / of as u128) as u64)
        });
        Ok(Experiment {
            runs: end - start,
            runs_before: self.shard.map(|_| start),
            precision: self.precision,
            records: self.records,
            ..whole
        })
    }

    /// The fingerprint of the model at each point.
    fn fingerprints(&self, limits: &Limits) -> Vec<Result<Fingerprint, Stop>> {
        let at = |varied| Fingerprint::within(&self.file, &self.sweep.overrides(varied), limits);
        self.sweep.varied.iter().map(at).collect()
    }

    /// A shard vouches for the files as they were when it started.
    fn discard_changed(
        &self,
        at_start: &[Result<Fingerprint, Stop>],
        points: &mut [Point],
        limits: &Limits,
    ) {
        for (point, before) in points.iter_mut().zip(at_start) {
            match before {
                Err(stop) => leave_unread(point, *stop),
                Ok(before)
                    if before.is_current(
                        &self.file,
                        &self.sweep.overrides(&point.parameters),
                        limits,
                    ) => {}
                Ok(_) => {
                    point.done = None;
                    point.notices.push(Diagnostic::error(shard::CHANGED_MEANWHILE).into());
                }
            }
        }
    }

    fn shard_json(
        &self,
        index: ShardIndex,
        fingerprints: Vec<Result<Fingerprint, Stop>>,
        points: &[Point],
    ) -> String {
        let has_unread = fingerprints.iter().any(Result::is_err);
        let version_at = |(point, taken): (&Point, Result<Fingerprint, Stop>)| ModelVersion {
            defines: self.sweep.overrides(&point.parameters).defines,
            fingerprint: taken.map(|taken| taken.digest).unwrap_or_default(),
        };
        let versions: Vec<ModelVersion> = points.iter().zip(fingerprints).map(version_at).collect();
        let Settings { runs, until, warmup, seed } = self.settings;
        let inputs: Vec<String> = versions
            .iter()
            .map(|version| format!("{} {:?}", version.fingerprint, version.defines))
            .chain([format!("{:?}", (&self.file, runs, until, warmup, seed))])
            .collect();
        let results = versions.into_iter().zip(points.iter().cloned()).collect();
        shard::to_json(index, inputs.iter(), has_unread, ShardResults::Simulate(results))
    }
}

fn leave_unread(point: &mut Point, stop: Stop) {
    let message = format!("reading is unfinished: {stop}");
    point.notices = vec![Diagnostic::new(Severity::Warning, message, None).into()];
    (point.done, point.is_unread) = (None, true);
}

/// Resolves the spans of a simulation, so that it can be reported without the model's text.
fn with_places(
    model: &Network,
    experiment: Experiment,
    simulation: Simulation,
    sources: &Sources,
) -> Simulated {
    Simulated {
        name: model.name.clone(),
        machines: Some(model.clone()),
        places: simulation.headings.iter().map(|heading| sources.locate(heading.span)).collect(),
        place: simulation.violation.as_ref().map(|violation| sources.locate(violation.span)),
        variables: model.machines.len()..model.machines.len() + model.extension.initial.len(),
        experiment,
        simulation,
    }
}

fn warn_of_drift(point: &mut Point) {
    let Some(done) = &point.done else { return };
    let measures = done.simulation.estimates.iter().zip(&done.places);
    for (estimate, place) in measures.filter(|(estimate, _)| estimate.is_drifting) {
        let message = format!(
            "`{}` is still drifting, so its mean depends on `until`; the system may be overloaded, or need a longer warm-up",
            estimate.name
        );
        point.notices.push(Diagnostic::new(Severity::Warning, message, Some(place.clone())).into());
    }
}

/// The runs of a later shard may have given a warning that the earlier ones did not.
fn add_new(notices: &mut Vec<Notice>, later: Vec<Notice>) {
    let key = |Notice { diagnostic, .. }: &Notice| match &diagnostic.place {
        Some(place) => format!("{}:{}:{}", place.file, place.line, place.column),
        None => diagnostic.message.clone(),
    };
    let known: Vec<String> = notices.iter().map(key).collect();
    notices.extend(later.into_iter().filter(|notice| !known.contains(&key(notice))));
}

/// Joins the runs of `shards`, which must be in order. With `keeps_machines`, each model is read
/// again and one run is recorded, for an HTML report.
pub fn merge(shards: Vec<Vec<(ModelVersion, Point)>>, keeps_machines: bool) -> Vec<Point> {
    let mut shards = shards.into_iter();
    let (versions, mut points): (Vec<ModelVersion>, Vec<Point>) =
        shards.next().unwrap_or_default().into_iter().unzip();
    for shard in shards {
        for (point, (_, later)) in points.iter_mut().zip(shard) {
            let notices = later.notices;
            if let (Some(merged), Some(later)) = (&mut point.done, later.done) {
                merged.place = merged.place.take().or(later.place);
                merged.simulation.append(later.simulation);
                add_new(&mut point.notices, notices);
            } else if point.done.is_some() {
                // This shard has an error in place of its runs.
                (point.done, point.notices, point.is_unread) = (None, notices, later.is_unread);
            }
        }
    }
    for (point, version) in points.iter_mut().zip(&versions) {
        let Some(done) = &mut point.done else { continue };
        done.simulation.add_up();
        done.machines = keeps_machines.then(|| version.read_machines(&point.file)).flatten();
        done.simulation.recording = done
            .machines
            .as_ref()
            .and_then(|model| record(model, &done.experiment, done.simulation.violation.as_ref()));
        warn_of_drift(point);
    }
    points
}
