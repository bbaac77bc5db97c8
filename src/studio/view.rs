//! What the page shows of a text: its drawings, its elements, its mistakes and its names.

use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::Reply;
use super::document::{Document, sentence};
use super::renaming::renamed;
use crate::base::{Diagnostic, FileId, Severity, Sources, Span};
use crate::export::picture::{Picture, svg_to_embed};
use crate::lang::cxl::edit;
use crate::lang::cxl::edit::Edit;
use crate::lang::xml::Element;
use crate::lang::{Content, notation_of};
use crate::model::{Atom, Machine, Network, Notation};
use crate::report::html::MOST_DRAWN_MACHINES;

const MOST_CHILDREN: usize = 1000;
const MOST_NAMES: usize = 5000;

struct Viewer<'a> {
    document: &'a Document,
    sources: &'a Sources,
    root: &'a Element,
    has_errors: bool,
}

fn child_at(parent: &Element, span: Span) -> Option<(usize, &Element)> {
    let position = parent.children.partition_point(|child| child.end <= span.start as usize);
    Some((position, parent.children.get(position).filter(|_| span.file == FileId::default())?))
}

impl Viewer<'_> {
    fn line(&self, offset: usize) -> usize {
        self.sources.line(Span::new(FileId::default(), offset, offset))
    }

    /// An element with its children, as deep as the drawing can edit.
    fn outline(&self, element: &Element) -> Value {
        let values: Map<String, Value> = element
            .attributes
            .iter()
            .map(|attribute| (attribute.name.clone(), json!(attribute.value.value)))
            .collect();
        let has_parts = matches!(element.name.as_str(), "cxl" | "machine");
        let children = element.children.iter().take(if has_parts { MOST_CHILDREN } else { 0 });
        json!({
            "tag": element.name,
            "values": values,
            "hasBody": !element.text.value.is_empty() || !element.children.is_empty(),
            "lines": [self.line(element.start()), self.line(element.end)],
            "children": children.map(|child| self.outline(child)).collect::<Value>(),
        })
    }

    /// Where a machine, node or edge is written. It has a `path` in the tree, and can be edited on
    /// the drawing, only if it does not come from a loop, a template or an include.
    fn origin(&self, span: Span, tag: &str, parent: Option<(&[usize], &Element)>) -> Value {
        let path = parent.and_then(|(path, parent)| {
            let (position, _) = child_at(parent, span)
                .filter(|&(position, child)| child.name == tag && position < MOST_CHILDREN)?;
            Some([path, &[position]].concat())
        });
        let file =
            (span.file != FileId::default()).then(|| self.relative(self.sources.name(span.file)));
        json!({ "path": path, "line": self.sources.line(span), "file": file })
    }

    fn relative(&self, file: &str) -> String {
        std::path::Path::new(file)
            .strip_prefix(&self.document.root)
            .map_or_else(|_| file.to_owned(), |path| path.display().to_string())
    }

    fn figure(&self, model: &Network, machine: &Machine) -> Value {
        let origin = self.origin(machine.span, "machine", Some((&[], self.root)));
        let mut picture = match Picture::legible(model, machine) {
            Ok(picture) => picture,
            Err(why) => {
                return json!({ "name": machine.name, "origin": origin, "excuse": why, "nodes": [], "edges": [] });
            }
        };
        let declaration =
            child_at(self.root, machine.span).filter(|(_, child)| child.name == "machine");
        let parent = declaration
            .as_ref()
            .map(|(position, element)| (std::slice::from_ref(position), *element));
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for (id, node) in machine.node_ids().zip(&machine.nodes) {
            nodes.push(json!({ "key": node.name, "name": node.name, "origin": self.origin(node.span, "node", parent) }));
            for (position, edge) in node.drawn_edges() {
                let (key, name) = (
                    Picture::edge_key(id, position),
                    format!("{} to {}", node.name, machine.nodes[edge.to].name),
                );
                // A guard with an error is not in the model, so its label is taken from the text.
                let written =
                    parent.and_then(|(_, element)| child_at(element, edge.span)?.1.value("guard"));
                written
                    .filter(|_| {
                        self.has_errors && edge.guards.len() == 1 && edge.captions.is_empty()
                    })
                    .inspect(|guard| picture.relabel(&key, guard));
                edges.push(json!({ "key": key, "name": name, "origin": self.origin(edge.span, "edge", parent) }));
            }
        }
        json!({ "name": machine.name, "origin": origin, "svg": svg_to_embed(&picture), "nodes": nodes, "edges": edges })
    }
}

fn problem(document: &Document, diagnostic: &Diagnostic) -> Value {
    let place = diagnostic.place.as_ref();
    let elsewhere = place.filter(|place| document.path != std::path::Path::new(&place.file));
    let prefix = elsewhere.map(|place| format!("{}:{}: ", place.file, place.line));
    json!({
        "isError": diagnostic.severity == Severity::Error,
        "message": prefix.unwrap_or_default() + &sentence(diagnostic),
        "line": place.filter(|_| elsewhere.is_none()).map(|place| place.line),
    })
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

/// The reply has no `figures` if the text has too many errors to draw.
pub fn view(document: &Document) -> Value {
    let (content, sources, diagnostics) = document.read_leniently();
    let mut view = json!({ "problems": diagnostics.iter().map(|diagnostic| problem(document, diagnostic)).collect::<Value>() });
    let Some(root) = edit::tree(&document.text, notation_of(&document.path)) else { return view };
    let has_errors = diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
    let viewer = Viewer { document, sources: &sources, root: &root, has_errors };
    view["root"] = viewer.outline(&root);
    match content {
        Content::Machines(model) => {
            let drawn = model.machines.par_iter().take(MOST_DRAWN_MACHINES);
            let figure = |machine| {
                crate::base::limits::with_stack(crate::base::limits::JOB_STACK_BYTES, || {
                    viewer.figure(&model, machine)
                })
            };
            view["figures"] = drawn.map(figure).collect::<Vec<_>>().into();
            view["machines"] = model.machines.len().into();
            view["names"] = names(&model).into();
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

pub fn edit(document: Document, change: &Edit) -> Reply {
    let (text, path) = match (change, notation_of(&document.path)) {
        (Edit::Rename { path, name }, Notation::Csm) => {
            (renamed(&document, path, name)?, path.clone())
        }
        (_, notation) => edit::apply(&document.text, notation, change)?,
    };
    let edited = Document { text, ..document };
    Ok(json!({ "text": edited.text, "path": path, "view": view(&edited) }))
}
