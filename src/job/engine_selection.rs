//! Which engines a job uses, given its task, its flags and its model.

use super::product;
use super::task::{Checking, EngineChoice, Setup, Task};
use crate::check::Engines;
use crate::engine::explicit::{store, suits_the_explicit_engine};
use crate::import::Format;
use crate::lang::Content;
use crate::model::{Atom, Formula, Network, Operator};
use crate::system::System;

pub struct EngineSelection<'a> {
    pub task: &'a Task,
    pub setup: &'a Setup,
}

impl EngineSelection<'_> {
    /// Whether the job needs something that only the BDD engine has.
    pub fn needs_bdds(&self) -> bool {
        let only_searches = matches!(
            self.task,
            Task::Check(_) | Task::Product(product::Request { reduce: false, form: None, .. }, _)
        );
        self.setup.reduce || self.setup.order.is_some() || !only_searches
    }

    /// Whether the explicit engine works alone. The error is a conflict between the settings.
    pub fn is_explicit_alone(
        &self,
        content: &Content,
        format: Option<Format>,
    ) -> Result<bool, &'static str> {
        let Setup { engine, store, overrides, .. } = self.setup;
        let (is_implied, needs_bdds) =
            (store.is_some() || overrides.sweep.is_some(), self.needs_bdds());
        match (engine, content) {
            (Some(EngineChoice::Symbolic), _) if is_implied => {
                Err("`--store` and `--sweep` belong to the explicit engine")
            }
            (_, Content::Machines(Network { net: Some(_), .. }))
                if needs_bdds || self.setup.wants_order =>
            {
                Err(
                    "`analyze`, `--reduce`, `--order`, `--save-order` and `product -o` work on machines, and a Petri net has none",
                )
            }
            (Some(EngineChoice::Symbolic), _) => Ok(false),
            (None, Content::Machines(model)) if !is_implied => {
                let is_a_graph = matches!(format, Some(Format::Csv | Format::Kripke));
                Ok(is_a_graph
                    && !needs_bdds
                    && !self.setup.wants_order
                    && suits_the_explicit_engine(model))
            }
            (None, _) if !is_implied => Ok(false),
            (_, Content::Program(_)) => {
                Err("the explicit engine takes machines and graphs, and not SMV")
            }
            _ if needs_bdds => Err(
                "the explicit engine checks and counts; `analyze`, `--reduce`, `--order` and `product -o` need the symbolic one",
            ),
            _ if overrides.sweep.is_some()
                && store.is_some_and(|store| store != store::Kind::Exact) =>
            {
                Err("a sweep keeps whole states, so it takes no other `--store`")
            }
            (_, Content::Machines(model))
                if overrides.sweep.is_some() && model.extension.progress.is_none() =>
            {
                Err("a sweep needs a CXL model")
            }
            _ => Ok(true),
        }
    }

    /// Whether the job does without a circuit, where the explicit engine does not work alone. A net
    /// has none, and BDDs seldom win on DVE.
    pub fn skips_circuit(&self, model: &Network) -> bool {
        let suits_bdds = |part: &Formula<Atom>| {
            use Operator::*;
            matches!(
                part.operator(),
                Some(
                    AllStates(_)
                        | SomeState(_)
                        | Finally(Some(_))
                        | Globally(Some(_))
                        | Until(Some(_))
                )
            )
        };
        model.net.is_some()
            || model.extension.steps_take_edges
                && self.setup.engine.is_none()
                && !(self.needs_bdds() || self.setup.wants_order)
                && !model.formulas().any(|formula| formula.any(&suits_bdds))
    }

    pub fn engines_without_circuit<'m>(&self, model: &'m Network) -> Engines<'m> {
        Engines::without_circuit(model, self.setup.engine == Some(EngineChoice::Symbolic))
    }

    /// The portfolio, where the explicit engine does not work alone.
    pub fn engines<'m>(&self, system: &System, machines: Option<&'m Network>) -> Engines<'m> {
        let needs_sets_of_states =
            matches!(self.task, Task::Analyze { .. } | Task::Check(Checking { explain: true, .. }));
        if needs_sets_of_states || self.setup.wants_order {
            return Engines::on_whole_system(system, self.task.counts());
        }
        let beside_bdds = machines.filter(|_| self.setup.engine.is_none() && !self.needs_bdds());
        Engines::usual(system, beside_bdds, self.task.counts())
    }
}
