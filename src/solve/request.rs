//! What is left to an adversary, and why a model may have no solution.

use crate::base::limits::Stop;
use crate::base::{Span, nearest};
use crate::model::semantics::Fault;
use crate::model::{Network, matches_indices};

/// The choices that are not made by chance.
#[derive(Default)]
pub struct Freedom {
    pub inputs: bool,
    pub schedule: bool,
    /// By node, through all machines: whether the choice of its edge is free.
    pub nodes: Vec<bool>,
}

pub enum Refusal {
    Stopped(Stop),
    Error { span: Option<Span>, message: String, help: Option<String> },
}

impl Refusal {
    pub fn unsolvable(span: Span, why: impl std::fmt::Display) -> Refusal {
        let help = Some("`csmv simulate` estimates the measures of such a model".to_owned());
        Refusal::Error {
            span: Some(span),
            message: format!("this model cannot be solved: {why}"),
            help,
        }
    }

    pub fn fault(Fault { span, message }: Fault) -> Refusal {
        let help = Some("`csmv check` or `csmv simulate` shows a run to it".to_owned());
        Refusal::Error {
            span: Some(span),
            message: format!("a step that can happen is a fault: {message}"),
            help,
        }
    }
}

impl From<Stop> for Refusal {
    fn from(stop: Stop) -> Refusal {
        Refusal::Stopped(stop)
    }
}

impl Freedom {
    /// Each of `names` is `inputs`, `schedule`, a node or a machine.
    pub fn new(model: &Network, names: &[String]) -> Result<Freedom, Refusal> {
        let nodes = model.machines.iter().flat_map(|machine| {
            machine
                .nodes
                .iter()
                .map(move |node| (&machine.name, format!("{}.{}", machine.name, node.name)))
        });
        let nodes = Vec::from_iter(nodes);
        let mut freedom = Freedom { nodes: vec![false; nodes.len()], ..Freedom::default() };
        for name in names {
            let refused = |why: &str, help| {
                Err(Refusal::Error { span: None, message: format!("--free {name}: {why}"), help })
            };
            match name.as_str() {
                "inputs" if model.extension.continuous.is_some() => {
                    return refused(
                        "in continuous time an input comes after a random time, and is no choice",
                        None,
                    );
                }
                "inputs" => freedom.inputs = true,
                "schedule" if !model.extension.is_interleaved => {
                    return refused("the machines run in lock step, so there is no schedule", None);
                }
                "schedule" => freedom.schedule = true,
                _ => {
                    let is_named = |(machine, node): &(&String, String)| {
                        matches_indices(name, node) || matches_indices(name, machine)
                    };
                    if !nodes.iter().any(is_named) {
                        let known =
                            nodes.iter().map(|pair| pair.1.as_str()).chain(["inputs", "schedule"]);
                        if model.inputs().any(|input| model.signals[input].name == *name) {
                            let help = "`--free inputs` frees all inputs; noise that is to stay random can be a machine with weights";
                            return refused(
                                "one input alone cannot be freed",
                                Some(help.to_owned()),
                            );
                        }
                        return refused(
                            "that is neither `inputs`, `schedule`, a machine nor a node",
                            nearest(name, known),
                        );
                    }
                    freedom
                        .nodes
                        .iter_mut()
                        .zip(&nodes)
                        .for_each(|(is_free, node)| *is_free |= is_named(node));
                }
            }
        }
        Ok(freedom)
    }

    pub fn is_any(&self) -> bool {
        self.inputs || self.schedule || self.nodes.contains(&true)
    }
}
