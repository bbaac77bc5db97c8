//! `csmv compare`: reads two files under each setting of the parameters, and compares them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Instant;

use super::config::ConfigFiles;
use super::parameters::{
    ParameterValues, combinations, declared_within, latest, require_declared_somewhere,
};
use super::run::INTERNAL_ERROR;
use super::settings::MemoryShare;
use super::{Finished, Setup, failed};
use crate::base::Diagnostic;
use crate::base::limits::{Interrupt, Limits};
use crate::check::compare::{
    CompareRequest, CompareTuning, ComparedFile, ComparedModel, compare, naming_its_file,
};
use crate::check::{Engines, Notice, Options, Outcome};
use crate::import;
use crate::lang::syntax::code::Setting;
use crate::lang::{Content, FileAccess, Overrides, Reading, only_templates};

pub struct CompareJob {
    /// The old model, and the new one.
    pub files: [PathBuf; 2],
    /// What the results call them.
    pub names: [String; 2],
    pub access: [FileAccess; 2],
    pub request: CompareRequest,
    /// Of it, only the limits count.
    pub setup: Setup,
    pub threads: usize,
    pub interrupt: Interrupt,
}

/// One comparison of a job.
pub struct Round {
    /// By file, the values of its parameters.
    defines: [Setting; 2],
    varied: Setting,
    notices: Vec<Diagnostic>,
}

impl CompareJob {
    /// Fills in the limits of `csmv.toml`, and lists a round for each combination of `given`. A
    /// file takes the parameters that it declares.
    pub fn rounds(&mut self, given: &[ParameterValues]) -> Result<Vec<Round>, Diagnostic> {
        let (mut config_files, given) = (ConfigFiles::allowing_unmatched(), latest(given));
        let (mut configured, mut declared, mut notices) = (Vec::new(), Vec::new(), Vec::new());
        for file in self.files.iter().rev() {
            if file.is_dir() {
                let message =
                    format!("{} is a folder; this command takes two files", file.display());
                return Err(Diagnostic::error(message));
            }
            let mut config = config_files.config_for(file)?;
            notices.extend(config.drop_ranges(&given));
            self.setup = config.fill_in(&self.setup);
            configured.insert(0, config.parameters);
        }
        for file in self.files.iter().filter(|_| !given.is_empty()) {
            // A limit that stops this stops the reading too, which reports it.
            declared.push(declared_within(file, given.clone(), &self.limits().0).unwrap_or(None));
        }
        require_declared_somewhere(&given, &declared)?;
        notices.dedup_by(|later, earlier| later.message == earlier.message);
        notices.splice(..0, config_files.warnings);
        let round = |setting: Setting| {
            let defines = [0, 1].map(|side| {
                let is_open =
                    |set: &&ParameterValues| given.iter().all(|define| define.name != set.name);
                let own = configured[side].iter().filter(is_open);
                own.map(|set| (set.name.clone(), set.values[0])).chain(setting.clone()).collect()
            });
            let varied = setting.into_iter().zip(&given).filter(|pair| pair.1.varies());
            Round {
                defines,
                varied: varied.map(|pair| pair.0).collect(),
                notices: std::mem::take(&mut notices),
            }
        };
        Ok(combinations(&given).map_err(Diagnostic::error)?.into_iter().map(round).collect())
    }

    fn limits(&self) -> (Limits, Option<Diagnostic>) {
        let (memory, lowered) = MemoryShare::new(self.threads, 1).limit(self.setup.memory);
        (Limits::new(self.setup.timeout, memory).stopped_by(&self.interrupt), lowered)
    }

    pub fn run(&self, Round { defines, varied, notices }: Round) -> Finished {
        let (started, (limits, lowered)) = (Instant::now(), self.limits());
        let mut finished =
            catch_unwind(AssertUnwindSafe(|| self.read_and_compare(&defines, &limits)))
                .unwrap_or_else(|_| failed([Diagnostic::error(INTERNAL_ERROR)]));
        let outcome = &mut finished.outcome;
        outcome.file.clone_from(&self.names[1]);
        outcome.fixed_parameters =
            defines[1].iter().filter(|set| !varied.contains(set)).cloned().collect();
        outcome.parameters = varied;
        outcome.notices.splice(..0, notices.into_iter().chain(lowered).map(Notice::from));
        Finished { time: started.elapsed(), time_left: limits.time_left(), ..finished }
    }

    fn read_and_compare(&self, defines: &[Setting; 2], limits: &Limits) -> Finished {
        let names = &self.names;
        let (mut diagnostics, mut models, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for (((file, access), name), defines) in
            self.files.iter().zip(&self.access).zip(names).zip(defines)
        {
            let overrides = Overrides {
                defines: defines.clone(),
                access: access.clone(),
                ..Overrides::default()
            };
            let reading: Reading = match import::read_within(file, &overrides, limits) {
                Ok(reading) => reading,
                Err(stop) => {
                    return Finished { outcome: Outcome::unread(stop), ..Finished::default() };
                }
            };
            diagnostics
                .extend(reading.diagnostics.into_iter().map(|found| naming_its_file(found, name)));
            sources.push(reading.sources);
            match reading.content {
                Content::Machines(network) => {
                    models.push((network.name.clone(), ComparedModel::Machines(network)))
                }
                Content::Program(program) => {
                    models.push((program.name.clone(), ComparedModel::Program(program)))
                }
                Content::Library => diagnostics.push(only_templates(file)),
                Content::Invalid => {}
            }
        }
        let Ok([(_, old), (model_name, new)]) = <[_; 2]>::try_from(models) else {
            return failed(diagnostics);
        };
        let files = [(0, old), (1, new)].map(|(side, model)| ComparedFile {
            name: &names[side],
            sources: &sources[side],
            model,
        });
        let options =
            Options { threads: self.threads, ..Options::plain(Engines::only(Vec::new())) };
        let (mut outcome, shown) =
            compare(files, &self.request, CompareTuning::default(), &options, limits);
        outcome.model = Some(model_name);
        outcome.notices.splice(..0, diagnostics.into_iter().map(Notice::from));
        let machines =
            if let Some(ComparedModel::Machines(network)) = shown { Some(network) } else { None };
        Finished { outcome, machines, ..Finished::default() }
    }
}
