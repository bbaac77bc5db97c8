//! Finds the machines and earlier phases that each `<phase>` lists, and resolves its assumption.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::declare::Declarations;
use super::names::starting_like;
use super::recording::Written;
use super::resolve::Resolver;
use crate::base::nearest;
use crate::lang::symbols::SymbolKind;
use crate::model::{Assumption, Member, Phase, matches_indices};

pub fn resolve(declarations: &Declarations, resolver: &mut Resolver<'_>) -> Vec<Phase> {
    let model = &declarations.model;
    let machines = model.machines.iter().zip(model.machine_ids());
    let mut known: BTreeMap<String, Member> =
        machines.map(|(machine, id)| (machine.name.clone(), Member::Machine(id))).collect();
    let (mut phases, mut owners) = (Vec::new(), FxHashMap::default());
    for (name, list, assumed, scope) in &declarations.phases {
        let assumption = assumed.as_ref().map(|guard| Assumption {
            guard: resolver.guard(guard, scope),
            span: guard.text.span(),
        });
        let evaluator = &mut *resolver.evaluator;
        let Some(phase_name) = evaluator.declared_name(SymbolKind::Phase, name, scope) else {
            continue;
        };
        let mut members = Vec::new();
        if known.contains_key(&phase_name) {
            let message = format!("there is already a machine or phase `{phase_name}`");
            evaluator.diagnostics.error(name.text.span(), message);
        }
        if list.tree.is_empty() {
            evaluator.diagnostics.error(list.text.span(), "a phase must list at least one machine");
        }
        for listed in &list.tree {
            let Some(pattern) = evaluator.expand_name(listed, &list.text, scope) else { continue };
            let span = list.text.span_of(&listed.range);
            let found =
                pattern.candidates().find_map(|full| Some((matching(&known, &full)?, full)));
            let full = || found.as_ref().map(|(_, full)| (SymbolKind::Machine, full.clone()));
            evaluator.note_use(
                Written { name: listed, text: &list.text, scope },
                full,
                &[SymbolKind::Machine],
            );
            let Some((found, _)) = found else {
                let message =
                    format!("no machine, instance or earlier phase is `{}`", pattern.text);
                let help = || nearest(&pattern.text, known.keys());
                evaluator.diagnostics.error_with_help(span, message, help);
                continue;
            };
            for (name, member) in found {
                match owners.insert(*member, phase_name.clone()) {
                    Some(owner) => {
                        let message = format!("`{name}` is already in the phase `{owner}`");
                        evaluator.diagnostics.error(span, message);
                    }
                    None => members.push(*member),
                }
            }
        }
        known.insert(phase_name.clone(), Member::Phase(phases.len()));
        phases.push(Phase { name: phase_name, members, assumption, span: name.text.span() });
    }
    phases
}

/// The machines and phases that match `pattern`, or else the machines inside the instances that do.
fn matching<'a>(
    known: &'a BTreeMap<String, Member>,
    pattern: &str,
) -> Option<Vec<(&'a String, &'a Member)>> {
    let is_inside =
        |name: &str| name.match_indices('.').any(|(dot, _)| matches_indices(pattern, &name[..dot]));
    let mut found: Vec<_> =
        starting_like(known, pattern).filter(|known| matches_indices(pattern, known.0)).collect();
    if found.is_empty() {
        let machines =
            starting_like(known, pattern).filter(|known| matches!(known.1, Member::Machine(_)));
        found.extend(machines.filter(|known| is_inside(known.0)));
    }
    found.sort_by_key(|known| known.1);
    Some(found).filter(|found| !found.is_empty())
}
