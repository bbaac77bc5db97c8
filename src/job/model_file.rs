//! One model of machines, with its `csmv.toml`, for the commands that run it step by step.

use std::path::Path;

use super::Setup;
use super::config::ConfigFiles;
use super::parameters::{ParameterValues, declared_within, latest, require_declared_somewhere};
use super::settings::MemoryShare;
use crate::base::limits::{Interrupt, Limits};
use crate::base::{Diagnostic, Sources};
use crate::engine::explicit::Rules;
use crate::import;
use crate::lang::{Content, Reading, only_templates};
use crate::model::Network;
use crate::system::not_finite_error;

pub struct ModelFile {
    /// `None` if it has errors.
    pub model: Option<Network>,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    /// With the parameters and the limits of `csmv.toml` filled in.
    pub setup: Setup,
}

impl ModelFile {
    pub fn read(
        path: &Path,
        given: &[ParameterValues],
        setup: &Setup,
        interrupt: &Interrupt,
    ) -> Result<ModelFile, Diagnostic> {
        let (mut config_files, given) = (ConfigFiles::allowing_unmatched(), latest(given));
        if let Some(range) = given.iter().find(|define| define.varies()) {
            return Err(Diagnostic::error(format!(
                "-D {}: this command takes one value for each parameter",
                range.name
            )));
        }
        let mut config = config_files.config_for(path)?;
        let mut diagnostics =
            Vec::from_iter(config_files.warnings.into_iter().chain(config.drop_ranges(&given)));
        let mut setup = config.fill_in(setup);
        let limits = Limits::new(setup.timeout, MemoryShare::new(1, 1).limit(setup.memory).0)
            .stopped_by(interrupt);
        if !given.is_empty() {
            require_declared_somewhere(
                &given,
                &[declared_within(path, given.clone(), &limits).unwrap_or(None)],
            )?;
        }
        let configured = config
            .parameters
            .iter()
            .filter(|set| given.iter().all(|define| define.name != set.name));
        setup.overrides.defines =
            configured.chain(&given).map(|set| (set.name.clone(), set.values[0])).collect();
        let Reading { content, sources, diagnostics: of_reading } =
            import::read_within(path, &setup.overrides, &limits).map_err(|stop| {
                Diagnostic::about_file(format!("{} is not read: {stop}", path.display()))
            })?;
        diagnostics.extend(of_reading);
        let model = match content {
            Content::Machines(model) => Some(model),
            Content::Invalid => None,
            Content::Library => return Err(only_templates(path)),
            Content::Program(_) => {
                return Err(Diagnostic::error(
                    "this command works on machines, and an SMV model has none",
                ));
            }
        };
        Ok(ModelFile { model, sources, diagnostics, setup })
    }
}

pub fn rules_of<'a>(model: &'a Network, sources: &Sources) -> Result<Rules<'a>, Diagnostic> {
    Rules::of(model).map_err(|error| not_finite_error(sources, &error).with_help(None))
}
