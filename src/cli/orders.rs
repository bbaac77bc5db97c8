//! Turns paths, parameters and `csmv.toml` into the jobs of a batch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::args::EngineArgs;
use super::batch::Batch;
use super::discover::{Found, discover};
use super::values::{Choice, combinations};
use super::workspace;
use super::workspace::{Wishes, Workspaces};
use crate::base::{Diagnostic, nearest};
use crate::import;
use crate::job::{Checking, Setup, Task};
use crate::lang::Overrides;
use crate::lang::syntax::code::Setting;

const MOST_JOBS: usize = 1_000_000;

pub struct Order {
    pub path: PathBuf,
    pub setup: Setup,
    /// Those that differ between the jobs of its file.
    pub parameters: Setting,
    /// Why it cannot be done, if that is known already.
    pub problem: Option<Diagnostic>,
}

fn first_values(choices: &[Choice]) -> Setting {
    choices.iter().map(|(name, values)| (name.clone(), values[0])).collect()
}

fn refuse_unknown<'a>(
    mut names: impl Iterator<Item = &'a String>,
    known: &BTreeSet<String>,
    lacking: &str,
) -> Result<(), Diagnostic> {
    match names.find(|name| !known.contains(*name)) {
        Some(name) => {
            Err(Diagnostic::error(format!("{lacking} `{name}`")).with_help(nearest(name, known)))
        }
        None => Ok(()),
    }
}

/// Those of the file, or `None` if it is too broken to tell. One may exist only for some values of another.
fn parameters_of(path: &Path, choices: &[Choice]) -> Option<BTreeSet<String>> {
    let under = |setting: &[_]| {
        let defines = [&first_values(choices)[..], setting].concat();
        import::glance(path, &Overrides { defines, ..Overrides::default() }).parameters
    };
    let (mut known, mut varied) = (BTreeSet::from_iter(under(&[])?), 0);
    while choices.iter().any(|own| !known.contains(&own.0)) {
        let open: Vec<Choice> = choices
            .iter()
            .filter(|own| own.1.len() > 1 && known.contains(&own.0))
            .cloned()
            .collect();
        if open.len() == std::mem::replace(&mut varied, open.len()) {
            break;
        }
        known.extend(combinations(&open).iter().flatten().filter_map(|own| under(own)).flatten());
    }
    Some(known)
}

/// Refuses a `-D` that no file has a parameter for.
pub fn check_defines<'a>(
    files: impl ParallelIterator<Item = &'a Path>,
    choices: &[Choice],
) -> Result<(), Diagnostic> {
    if choices.is_empty() {
        return Ok(());
    }
    // A file that is too broken to tell gets its own errors.
    let known: Option<Vec<_>> = files.map(|path| parameters_of(path, choices)).collect();
    known.map_or(Ok(()), |known| {
        refuse_unknown(
            choices.iter().map(|own| &own.0),
            &known.into_iter().flatten().collect(),
            "no file has a parameter",
        )
    })
}

impl Batch {
    /// A job for each combination of the parameters that the file has.
    fn orders_for(&self, found: &Found, wishes: &Wishes) -> Result<Vec<Order>, Diagnostic> {
        let EngineArgs { timeout, memory, engine, store, .. } = self.engine;
        let mut setup = wishes.complete(&Setup {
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
        // These flags speak of the unreduced model, and go before `csmv.toml`.
        setup.reduce &= setup.order.is_none()
            && !matches!(self.task, Task::Check(Checking { explain: true, .. }));
        let (mut choices, mut problem) = (
            [&wishes.parameters[..], &self.defines].concat(),
            found.problem.as_ref().map(Diagnostic::error),
        );
        if !wishes.parameters.is_empty() || choices.iter().any(|own| own.1.len() > 1) {
            match parameters_of(&found.path, &choices) {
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

    pub fn orders(&self) -> Result<Vec<Order>, Diagnostic> {
        let (files, mut workspaces, mut orders) =
            (discover(&self.paths), Workspaces::default(), Vec::new());

        check_defines(files.par_iter().map(|found| found.path.as_path()), &self.defines)?;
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
}
