//! Declares the names of edges, which share a machine's name space with its nodes and variables.

use super::declare::Declarations;
use super::items::EdgeItem;
use super::recording::Written;
use super::scope::{Binding, ConstantEvaluator, Scope};
use crate::base::Diagnostics;
use crate::lang::symbols::SymbolKind;
use crate::model::semantics::Value;
use crate::model::{DataVariable, MachineId};

/// Each variable of an edge's `for`, with the text of its value in `scope`.
pub fn selection(item: &EdgeItem, scope: &Scope) -> Vec<(String, String)> {
    let value = |variable: &String| match scope.find(variable)? {
        Binding::Number(number) => number.map(|number| number.to_string()),
        Binding::Value(known) => {
            Some(Value::typed(&known.ty, &|leaf, at| known.leaves[leaf][at]).to_string())
        }
        _ => None,
    };
    item.selected.iter().filter_map(|variable| Some((variable.clone(), value(variable)?))).collect()
}

impl Declarations {
    pub fn declare_edge_name(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        machine: MachineId,
        item: &EdgeItem,
        scope: &Scope,
    ) {
        let Some(written) = &item.name else { return };
        let Some(name) = evaluator.expand_node_name(&written.tree, &written.text, scope) else {
            return;
        };
        evaluator.note_member_of(
            &self.model.machines[machine].name,
            SymbolKind::Edge,
            &name,
            Written::of(written, scope),
        );
        let names = &mut self.model.edge_names;
        self.edge_names.entry((machine, name)).or_insert_with_key(|(_, name)| {
            names.push(name.clone());
            (names.len() - 1, written.text.span())
        });
    }

    /// `M.x` in a formula must mean one thing.
    pub fn check_edge_names(&self, variables: &[DataVariable], diagnostics: &mut Diagnostics) {
        let mut owned = rustc_hash::FxHashSet::default();
        for variable in variables.iter().filter(|_| !self.edge_names.is_empty()) {
            let Some(owner) = variable.owner else { continue };
            let own = variable.name.strip_prefix(&self.model.machines[owner].name);
            let own = own.and_then(|rest| rest.strip_prefix('.')).unwrap_or_default();
            owned.extend([own, own.split('.').next().unwrap_or(own)].map(|name| (owner, name)));
        }
        for ((machine, name), &(_, span)) in &self.edge_names {
            let kind = if self.nodes[machine.index()].contains_key(name) {
                "node"
            } else if owned.contains(&(*machine, name.as_str())) {
                "variable"
            } else {
                continue;
            };
            let machine = &self.model.machines[*machine].name;
            let message = format!("`{machine}` has both an edge and a {kind} `{name}`; rename one");
            diagnostics.error(span, message);
        }
    }
}
