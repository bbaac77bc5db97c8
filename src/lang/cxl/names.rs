//! Finds the signal, machine or node that a name in a guard or formula refers to.

use std::collections::{BTreeMap, BTreeSet};

use super::declare::Declarations;
use super::scope::ExpandedName;
use crate::base::{Diagnostics, Span, nearest};
use crate::lang::symbols::SymbolKind;
use crate::model::{Atom, MachineId, Network, Notation, SignalId, matches_indices};

/// The entries whose names agree with `pattern` up to its first `[*]`.
pub fn starting_like<'a, T>(
    by_name: &'a BTreeMap<String, T>,
    pattern: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> {
    let start = pattern.split("*]").next().unwrap_or_default();
    by_name.range(start.to_owned()..).take_while(move |(name, _)| name.starts_with(start))
}

impl Declarations {
    /// Each way to read `full` as a machine, a dot and a rest.
    fn machine_prefixes<'a>(&self, full: &'a str) -> impl Iterator<Item = (MachineId, &'a str)> {
        full.match_indices('.')
            .filter_map(|(dot, _)| Some((*self.machines.get(&full[..dot])?, &full[dot + 1..])))
    }

    pub fn has_signal(&self, name: &ExpandedName) -> bool {
        name.candidates().any(|full| self.signals.contains_key(&full))
    }

    pub fn atom(
        &self,
        name: &ExpandedName,
        span: Span,
        diagnostics: &mut Diagnostics,
    ) -> Option<Atom> {
        for full in name.candidates() {
            let signal = self.signals.get(&full).map(|&id| Atom::Signal(id));
            let nodes = self.machine_prefixes(&full).filter_map(|(machine, node)| {
                Some(Atom::At(machine, *self.nodes[machine.index()].get(node)?))
            });
            let edges = self.machine_prefixes(&full).filter_map(|(machine, edge)| {
                Some(Atom::Takes(machine, self.edge_names.get(&(machine, edge.to_owned()))?.0))
            });
            let mut readings = signal.into_iter().chain(nodes).chain(edges);
            if let Some(atom) = readings.next() {
                if readings.next().is_some() {
                    diagnostics.error(
                        span,
                        format!(
                            "`{full}` names two things, such as a signal and a node; rename one"
                        ),
                    );
                }
                return Some(atom);
            }
        }
        if !diagnostics.is_muted {
            self.report_unknown(name, span, diagnostics);
        }
        None
    }

    /// The kind and the full name of what a name in a guard has been found to mean.
    pub fn symbol_of(&self, atom: Atom) -> Option<(SymbolKind, String)> {
        let Network { signals, machines, edge_names, .. } = &self.model;
        let (kind, own) = match atom {
            Atom::Signal(id) => return Some((SymbolKind::Signal, signals[id].name.clone())),
            Atom::At(machine, node) => (SymbolKind::Node, &machines[machine].nodes[node].name),
            Atom::Takes(_, edge) => (SymbolKind::Edge, &edge_names[edge]),
            _ => return None,
        };
        Some((kind, format!("{}.{own}", machines[atom.machine()?].name)))
    }

    fn report_unknown(&self, name: &ExpandedName, span: Span, diagnostics: &mut Diagnostics) {
        let (text, model) = (&name.text, &self.model);
        for full in name.candidates() {
            if let Some((id, node)) = self.machine_prefixes(&full).last() {
                let machine = &model.machines[id];
                let edges = self.edge_names.keys().filter(|key| key.0 == id).map(|key| &key.1);
                let kind = if edges.clone().next().is_some() { "node or edge" } else { "node" };
                let own = self.variables.iter().filter(|variable| variable.2 == Some(id));
                let own = own.map(|(variable, ..)| &variable.name.text.value);
                let help = || {
                    nearest(
                        node,
                        machine.nodes.iter().map(|node| &node.name).chain(edges).chain(own),
                    )
                };
                return diagnostics.error_with_help(
                    span,
                    format!("the machine `{}` has no {kind} `{node}`", machine.name),
                    help,
                );
            }
        }
        let signals = model.signals.iter().map(|signal| name.shorten(&signal.name).to_owned());
        let data = self.variables.iter().flat_map(|(variable, scope, _)| {
            let own = &variable.name.text.value;
            scope
                .machine()
                .map(|machine| format!("{}.{own}", name.shorten(machine)))
                .into_iter()
                .chain([own.clone()])
        });
        let typed_inputs = self.typed_inputs.iter().map(|input| name.shorten(&input.0));
        let data = data.chain(typed_inputs.clone().map(str::to_owned));
        if text.contains('.') {
            let nodes = model.machines.iter().flat_map(|machine| {
                machine
                    .nodes
                    .iter()
                    .map(|node| format!("{}.{}", name.shorten(&machine.name), node.name))
            });
            let message = format!("`{text}` is neither a node of a known machine nor a signal");
            return diagnostics.error_with_help(span, message, || {
                nearest(text, signals.chain(nodes).chain(data))
            });
        }
        let is_csm = model.notation == Notation::Csm;
        let help = || {
            let owner =
                model.machines.iter().zip(&self.nodes).find(|(_, nodes)| nodes.contains_key(text));
            match owner {
                Some((machine, _)) => Some(format!(
                    "the node of that name is `{}.{text}`",
                    name.shorten(&machine.name)
                )),
                None if text == "else" => Some("`else` must be a whole guard".to_owned()),
                None if let Some(inner) = model
                    .signals
                    .iter()
                    .find(|signal| signal.name.ends_with(&format!(".{text}"))) =>
                {
                    Some(format!(
                        "did you mean `{}`? A template's signals carry the name of their instance",
                        name.shorten(&inner.name)
                    ))
                }
                None if !is_csm
                    && self
                        .variables
                        .iter()
                        .any(|(variable, ..)| variable.name.text.value == *text) =>
                {
                    Some(format!(
                        "`{text}` is a variable, and is tested in braces: `{{{text} > 0}}`"
                    ))
                }
                None if !is_csm && typed_inputs.clone().any(|input| input == text) => Some(
                    format!("`{text}` is a typed input, and is tested in braces: `{{{text} > 0}}`"),
                ),
                None if let Some(listed) = model.signals.iter().find(|signal| {
                    signal.is_input && signal.name.split([' ', ',']).any(|word| word == text)
                }) =>
                {
                    Some(format!(
                        "`{}` is one name; each input needs an `input` of its own",
                        listed.name
                    ))
                }
                None => {
                    let stem =
                        text.split('[').next().filter(|&stem| self.signals.contains_key(stem));
                    let similar = stem
                        .map(|stem| format!("`{stem}` has no index"))
                        .or_else(|| nearest(text, signals.chain(data.filter(|_| is_csm))));
                    let advice = match is_csm {
                        true => format!("an input is declared with `input {text}`"),
                        false => format!("an input is declared with `<input name=\"{text}\"/>`"),
                    };
                    Some(similar.map_or(advice.clone(), |similar| format!("{similar} ({advice})")))
                }
            }
        };
        let message = match is_csm {
            true => format!("`{text}` is no variable, no input, and no signal that a node emits"),
            false => format!("nothing emits the signal `{text}`, and no `<input>` declares it"),
        };
        diagnostics.error_with_help(span, message, help);
    }

    pub fn machine(
        &self,
        name: &ExpandedName,
        span: Span,
        diagnostics: &mut Diagnostics,
    ) -> Option<MachineId> {
        let found = name.candidates().find_map(|full| self.machines.get(&full).copied());
        if found.is_none() {
            let help = || {
                nearest(
                    &name.text,
                    self.model.machines.iter().map(|machine| name.shorten(&machine.name)),
                )
            };
            diagnostics.error_with_help(span, format!("unknown machine `{}`", name.text), help);
        }
        found
    }

    /// The signals that `pattern` names, where each `[*]` stands for any index.
    pub fn matching_signals(
        &self,
        pattern: &ExpandedName,
        span: Span,
        diagnostics: &mut Diagnostics,
    ) -> Vec<SignalId> {
        let signals = &self.model.signals;
        for full in pattern.candidates() {
            let found: Vec<SignalId> = if full.contains("[*]") {
                let by_name =
                    self.signals_by_name.get_or_init(|| self.signals.clone().into_iter().collect());
                let candidates =
                    starting_like(by_name, &full).filter(|(name, _)| matches_indices(&full, name));
                candidates.map(|(_, id)| *id).collect::<BTreeSet<_>>().into_iter().collect()
            } else {
                self.signals.get(&full).copied().into_iter().collect()
            };
            if !found.is_empty() {
                return found;
            }
        }
        let help =
            || nearest(&pattern.text, signals.iter().map(|signal| pattern.shorten(&signal.name)));
        diagnostics.error_with_help(
            span,
            format!("nothing emits a signal that matches `{}`", pattern.text),
            help,
        );
        Vec::new()
    }
}
