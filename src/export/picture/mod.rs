//! A machine as a drawing, in DOT or SVG. For SVG, `place` positions the boxes and `route` bends
//! the arrows round them.

mod declarations;
mod dot;
mod geometry;
mod place;
mod route;
mod svg;

pub use declarations::declarations;
pub use dot::dot;
pub use svg::{svg, svg_to_embed};

use crate::lang::csm::without_comments;
use crate::model::{Formula, Machine, Network, NodeId, Notation};

/// A line of a label wraps at this many characters.
const LABEL_WIDTH: usize = 28;
const MOST_LABEL_LINES: usize = 12;
const MOST_LEGIBLE_NODES: usize = 60;
const MOST_LEGIBLE_EDGES: usize = 150;

pub struct Picture {
    title: String,
    boxes: Vec<Shape>,
    arrows: Vec<Arrow>,
}

struct Arrow {
    /// See [`Picture::edge_key`].
    key: String,
    from: usize,
    to: usize,
    label: Vec<String>,
}

struct Shape {
    /// The node's name as a trace gives it, by which a script finds the box.
    key: String,
    name: String,
    details: Vec<String>,
    is_initial: bool,
    is_final: bool,
    is_shaded: bool,
    position: Option<[f32; 2]>,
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

/// Once its lines are joined, a `//` comment would seem to go on over the code after it.
fn wrapped_code(code: &str) -> Vec<String> {
    wrapped(&without_comments(code, &mut Vec::new()))
}

impl Picture {
    /// How a script finds an edge in the SVG.
    pub fn edge_key(from: NodeId, position: usize) -> String {
        format!("{}.{position}", from.index())
    }

    /// Draws the first `shaded.len()` nodes of the machine, and shades those that `shaded` marks.
    pub fn of(model: &Network, machine: &Machine, shaded: &[bool]) -> Picture {
        let mut order = machine.nodes_by_distance();
        order.retain(|node| node.index() < shaded.len());
        let mut box_of = vec![0; machine.nodes.len()];
        order.iter().zip(0..).for_each(|(node, index)| box_of[node.index()] = index);
        let mut picture = Picture {
            title: wrapped(&machine.name).join(" "),
            boxes: Vec::new(),
            arrows: Vec::new(),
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
                    node.captions.iter().flat_map(|caption| wrapped_code(caption)).collect(),
                ]
                .concat(),
                is_initial: machine.initial.contains(&id),
                is_final: node.is_final,
                is_shaded: shaded[id.index()],
                position: node.position,
            });
            for (position, edge) in node.drawn_edges() {
                let is_unguarded = edge.written_guards().contains(&Formula::constant(true));
                let guards = edge.written_guards().iter().map(|guard| model.text(guard));
                let guards: Vec<String> =
                    guards.chain(edge.is_else.then(|| "else".to_owned())).collect();
                let label = if is_unguarded {
                    Vec::new()
                } else {
                    wrapped(&guards.join(if model.notation == Notation::Csm {
                        " || "
                    } else {
                        " + "
                    }))
                };
                picture.arrows.push(Arrow {
                    key: Picture::edge_key(id, position),
                    from: box_of[id.index()],
                    to: box_of[edge.to.index()],
                    label: (edge
                        .name
                        .as_ref()
                        .and(edge.label())
                        .iter()
                        .flat_map(|name| wrapped(&format!("{name}:"))))
                    .chain(label)
                    .chain(edge.captions.iter().flat_map(|caption| wrapped_code(caption)))
                    .collect(),
                });
            }
        }
        picture
    }

    /// All of a machine, unless it is too large for a page; the error says so.
    pub fn legible(model: &Network, machine: &Machine) -> Result<Picture, String> {
        let (nodes, edges) =
            (machine.nodes.len(), machine.nodes.iter().flat_map(|node| node.drawn_edges()).count());
        match nodes <= MOST_LEGIBLE_NODES && edges <= MOST_LEGIBLE_EDGES {
            true => Ok(Picture::of(model, machine, &vec![false; nodes])),
            false => Err(format!("It is too large to draw. Nodes: {nodes}; edges: {edges}.")),
        }
    }

    pub fn relabel(&mut self, key: &str, label: &str) {
        self.arrows
            .iter_mut()
            .filter(|arrow| arrow.key == key)
            .for_each(|arrow| arrow.label = wrapped(label));
    }
}

#[cfg(test)]
mod tests {
    use super::geometry::{Point, Rectangle};
    use super::*;
    use crate::import::read;
    use crate::lang::{Content, Overrides};

    #[test]
    fn a_label_has_the_operators_of_its_file_and_no_comment() {
        let text = "input a, b\nvar n: 0..2\nmachine M {\nnode A, B\nA -> B when a\nA -> B when b\nB -> A do {\nn = 1; // first\nn = 2;\n}\n}";
        let reading = crate::import::read_from(
            crate::lang::Origin::Unsaved("m.csm".as_ref(), text),
            &Overrides::default(),
        );
        let Content::Machines(model) = reading.content else { panic!("{:?}", reading.diagnostics) };
        let labels = Picture::legible(&model, &model.machines[0])
            .unwrap()
            .arrows
            .into_iter()
            .map(|arrow| arrow.label.join(" "));
        assert_eq!(Vec::from_iter(labels), ["a || b", "/ n = 1; n = 2;"]);
    }

    #[test]
    fn nothing_in_the_examples_covers_anything_else() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap() {
            let path = entry.unwrap().path();
            let Content::Machines(model) = read(&path, &Overrides::default()).content else {
                continue;
            };
            for machine in &model.machines {
                let picture = Picture::legible(&model, machine).unwrap();
                let mut areas = place::place(&picture);
                let routes = route::route(&picture, &areas);
                areas.extend(routes.iter().flat_map(|route| route.label));
                let points = routes.iter().flat_map(|route| route.curve.points(2.0));
                let dots: Vec<Rectangle> =
                    points.map(|centre| Rectangle { centre, size: Point::zero() }).collect();
                for (at, area) in areas.iter().enumerate() {
                    let is_covered =
                        areas[..at].iter().chain(&dots).any(|other| area.grown(-2.0).meets(*other));
                    assert!(!is_covered, "{}: {}", path.display(), machine.name);
                }
            }
        }
    }
}
