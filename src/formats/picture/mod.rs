//! A machine as a drawing, in DOT or SVG.

mod dot;
mod svg;

pub use dot::dot;
pub use svg::{svg, svg_to_embed};

use crate::model::{Machine, Model, NodeId};
use crate::syntax::Formula;

/// A line of a label wraps at this many characters.
const LABEL_WIDTH: usize = 28;
const MOST_LABEL_LINES: usize = 12;

pub struct Picture {
    title: String,
    boxes: Vec<Shape>,
    /// Their ends and labels.
    arrows: Vec<(usize, usize, Vec<String>)>,
    /// By arrow.
    edge_keys: Vec<String>,
}

struct Shape {
    /// As a trace has it.
    key: String,
    name: String,
    details: Vec<String>,
    is_initial: bool,
    is_final: bool,
    is_shaded: bool,
}

fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || ('\u{FFFE}'..='\u{FFFF}').contains(&c), "")
}

fn wrapped(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        let word = printable(word);
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < LABEL_WIDTH => {
                line.extend([" ", &word])
            }
            _ => lines.push(word),
        }
    }
    if lines.len() > MOST_LABEL_LINES {
        lines.splice(MOST_LABEL_LINES - 1.., ["…".to_owned()]);
    }
    lines
}

impl Picture {
    /// How a script finds an edge in the SVG.
    pub fn edge_key(from: NodeId, position: usize) -> String {
        format!("{}.{position}", from.index())
    }

    /// It has the first nodes of the machine, one for each entry of `shaded`.
    pub fn of(model: &Model, machine: &Machine, shaded: &[bool]) -> Picture {
        let mut order = machine.nodes_by_distance();
        order.retain(|node| node.index() < shaded.len());
        let mut places = vec![0; machine.nodes.len()];
        order.iter().zip(0..).for_each(|(node, place)| places[node.index()] = place);
        let mut picture = Picture {
            title: wrapped(&machine.name).join(" "),
            boxes: Vec::new(),
            arrows: Vec::new(),
            edge_keys: Vec::new(),
        };
        for id in order {
            let node = &machine.nodes[id];
            let signals: Vec<&str> =
                node.emits.iter().map(|&id| model.signals[id].name.as_str()).collect();
            let signals =
                if signals.is_empty() { String::new() } else { format!("/ {}", signals.join(" ")) };
            picture.boxes.push(Shape {
                key: printable(&node.name),
                name: wrapped(&node.name).join(" "),
                details: [
                    wrapped(node.description.as_deref().unwrap_or_default()),
                    wrapped(&signals),
                ]
                .concat(),
                is_initial: machine.initial.contains(&id),
                is_final: node.is_final,
                is_shaded: shaded[id.index()],
            });
            for (position, edge) in node.edges.iter().enumerate() {
                picture.edge_keys.push(Picture::edge_key(id, position));
                let is_free = edge.guards.contains(&Formula::constant(true));
                let guards = edge.guards.iter().map(|guard| model.text(guard));
                let guards: Vec<String> =
                    guards.chain(edge.is_else.then(|| "else".to_owned())).collect();
                let label = if is_free { Vec::new() } else { wrapped(&guards.join(" + ")) };
                picture.arrows.push((places[id.index()], places[edge.to.index()], label));
            }
        }
        picture
    }
}
