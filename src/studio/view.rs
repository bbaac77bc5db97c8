//! What the page shows of a text: its drawings, its elements, its mistakes and its names.

use rayon::prelude::*;
use serde_json::{Value, json};

use super::document::Document;
use super::language;
use super::origins::Origins;
use super::workspace::version;
use crate::base::Severity;
use crate::base::limits::{JOB_STACK_BYTES, with_stack};
use crate::export::picture::{Picture, declarations, svg_to_embed};
use crate::lang::cxl::{self, edit};
use crate::lang::{Content, Origin, Overrides, notation_of};
use crate::lsp::Analysis;
use crate::model::{Atom, MachineId, Network};
use crate::report::html::MOST_DRAWN_MACHINES;

const MOST_NAMES: usize = 5000;

fn variables(origins: &Origins<'_>, model: &Network, owner: Option<MachineId>) -> Value {
    let part =
        |(text, span)| json!({ "name": text, "origin": origins.origin(span, &["var", "clock"]) });
    declarations(model, owner).into_iter().map(part).collect()
}

fn figure(origins: &Origins<'_>, model: &Network, id: MachineId, has_errors: bool) -> Value {
    let machine = &model.machines[id];
    let mut figure = json!({
        "name": machine.name,
        "origin": origins.origin(machine.span, &["machine"]),
        "variables": variables(origins, model, Some(id)),
    });
    let (mut nodes, mut edges, mut legible) =
        (Vec::new(), Vec::new(), Picture::legible(model, machine));
    for (id, node) in machine.node_ids().zip(&machine.nodes) {
        let Ok(picture) = &mut legible else { break };
        let origin = origins.origin(node.span, &["node"]);
        nodes.push(json!({ "key": node.name, "name": node.name, "origin": origin, "isPlaced": node.position.is_some() }));
        for (position, edge) in node.drawn_edges() {
            let (key, name) = (
                Picture::edge_key(id, position),
                format!("{} to {}", node.name, machine.nodes[edge.to].name),
            );
            // A guard with an error is not in the model, so its label is taken from the text.
            if has_errors
                && edge.guards.len() == 1
                && edge.captions.is_empty()
                && let Some(guard) =
                    origins.element(edge.span, &["edge"]).and_then(|(_, edge)| edge.value("guard"))
            {
                picture.relabel(&key, guard);
            }
            edges.push(
                json!({ "key": key, "name": name, "origin": origins.origin(edge.span, &["edge"]) }),
            );
        }
    }
    match legible {
        Ok(picture) => figure["svg"] = svg_to_embed(&picture).into(),
        Err(why) => figure["excuse"] = why.into(),
    }
    (figure["nodes"], figure["edges"]) = (nodes.into(), edges.into());
    figure
}

/// What a guard may mention.
fn names(model: &Network) -> Vec<String> {
    let nodes = model
        .machine_ids()
        .flat_map(|id| model.machines[id].node_ids().map(move |node| Atom::At(id, node)));
    let atoms =
        model.signal_ids().map(Atom::Signal).chain(nodes).map(|atom| model.atom_text(&atom));
    let variables = model.extension.variables.iter().map(|variable| variable.name.clone());
    variables.chain(atoms).take(MOST_NAMES).collect()
}

/// The parameters that a job can set, each with the value that it has in the drawing.
fn parameters(document: &Document, overrides: &Overrides) -> Value {
    let values = cxl::parameter_values(Origin::Unsaved(&document.path, &document.text), overrides);
    values.into_iter().map(|(name, value)| json!([name, value.to_string()])).collect()
}

/// The reply has no `figures` if the text has too many errors to draw. Its `fingerprint` changes
/// with anything that the model is read from.
pub fn view(document: &Document, analysis: &mut Analysis) -> Value {
    let ((content, sources, diagnostics), overrides) =
        (document.read_leniently(), document.overrides());
    let inputs = (Vec::from_iter(sources.texts()), &overrides.defines, overrides.fairness);
    let mut view = json!({
        "fingerprint": version(format!("{inputs:?}").as_bytes()),
        "problems": language::problems(document, analysis, &diagnostics),
        "highlights": analysis.highlights(&document.path),
        "symbols": language::symbols(document, analysis),
    });
    let Some(root) = edit::tree(&document.text, notation_of(&document.path)) else { return view };
    let has_errors = diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
    let origins = Origins { document, sources: &sources, root: &root };
    view["root"] = origins.outline();
    match content {
        Content::Machines(model) => {
            let drawn = Vec::from_iter(model.machine_ids().take(MOST_DRAWN_MACHINES));
            let figure =
                |id| with_stack(JOB_STACK_BYTES, || figure(&origins, &model, id, has_errors));
            view["figures"] = drawn.into_par_iter().map(figure).collect::<Vec<_>>().into();
            view["machines"] = model.machines.len().into();
            view["shared"] = variables(&origins, &model, None);
            view["names"] = names(&model).into();
            view["parameters"] = parameters(document, &overrides);
            view["properties"] =
                model.properties.iter().map(|property| property.name.as_str()).collect();
        }
        Content::Invalid
            if root.descendants().any(|element| {
                matches!(element.name.as_str(), "machine" | "instance" | "include")
            }) => {}
        _ => view["figures"] = json!([]),
    }
    view
}
