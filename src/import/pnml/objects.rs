//! The places, transitions and arcs of all pages, with references resolved.

use rustc_hash::FxHashMap;

use super::document::{Element, Result};
use super::labels::{self, ArcKind, is_annotation, text_of};
use crate::base::cancellation::checkpoint;
use crate::base::unique_names::Names;

/// What editors keep beside the net: notes, the classes of tokens, and markings to look for.
const BESIDE_THE_NET: [&str; 6] =
    ["labels", "token", "tokenclass", "definition", "stategroup", "finalmarkings"];

#[derive(Default)]
pub struct Objects<'a> {
    pub name: Option<&'a str>,
    pub places: Vec<Object<'a>>,
    pub transitions: Vec<Object<'a>>,
    /// By transition.
    pub arcs: Vec<Vec<Arc<'a>>>,
    /// The `<declaration>` labels.
    pub declarations: Vec<Element<'a>>,
}

/// A place or a transition.
pub struct Object<'a> {
    pub element: Element<'a>,
    pub id: &'a str,
    /// No other of its kind has it.
    pub name: String,
    /// Its `<name>`, if another of its kind has that too.
    pub shared_name: Option<&'a str>,
}

pub struct Arc<'a> {
    pub element: Element<'a>,
    pub place: usize,
    /// It leads from the place to the transition.
    pub is_input: bool,
    pub kind: ArcKind,
}

#[derive(Clone, Copy)]
enum Node<'a> {
    Place(usize),
    Transition(usize),
    Reference(Element<'a>),
}

struct Nodes<'a>(FxHashMap<&'a str, Node<'a>>);

impl<'a> Objects<'a> {
    pub fn of(root: Element<'a>) -> Result<Objects<'a>> {
        let net = only_net(root)?;
        let (mut places, mut transitions, mut arcs) = (Vec::new(), Vec::new(), Vec::new());
        let (mut nodes, mut declarations) = (Nodes(FxHashMap::default()), Vec::new());
        let mut pages = vec![net.children()];
        while let Some(page) = pages.last_mut() {
            let Some(element) = page.next() else {
                pages.pop();
                continue;
            };
            checkpoint(size_of::<Object>());
            match element.name() {
                "page" => pages.push(element.children()),
                "place" => {
                    labels::ON_A_PLACE.check(element)?;
                    nodes.declare(element, Node::Place(places.len()))?;
                    places.push(element);
                }
                "transition" => {
                    labels::ON_A_TRANSITION.check(element)?;
                    nodes.declare(element, Node::Transition(transitions.len()))?;
                    transitions.push(element);
                }
                "referencePlace" | "referenceTransition" => {
                    labels::ON_A_REFERENCE.check(element)?;
                    nodes.declare(element, Node::Reference(element))?;
                }
                "arc" => arcs.push(element),
                "declaration" => declarations.push(element),
                name if is_annotation(element) || BESIDE_THE_NET.contains(&name) => {}
                _ => return Err(element.unsupported("in a net or a page")),
            }
        }
        refuse_priorities(&transitions)?;
        let mut by_transition = Vec::from_iter(transitions.iter().map(|_| Vec::new()));
        for element in arcs {
            let (transition, arc) = nodes.arc(element)?;
            by_transition[transition].push(arc);
        }
        Ok(Objects {
            name: net.child("name").map(text_of).filter(|name| is_usable(name)),
            places: named(&places),
            transitions: named(&transitions),
            arcs: by_transition,
            declarations,
        })
    }

    pub fn is_coloured(&self) -> bool {
        let objects = self.places.iter().chain(&self.transitions).map(|object| object.element);
        objects
            .flat_map(Element::children)
            .any(|label| matches!(label.name(), "type" | "hlinitialMarking" | "condition"))
            || self.arcs.iter().flatten().any(|arc| arc.element.child("hlinscription").is_some())
    }
}

fn only_net(root: Element<'_>) -> Result<Element<'_>> {
    if root.name() != "pnml" {
        return Err(root.refusal(format!("expected `<pnml>`, found `<{}>`", root.name())));
    }
    let mut net = None;
    for child in root.children().filter(|child| !is_annotation(*child)) {
        if child.name() != "net" {
            return Err(child.unsupported("beside a net"));
        } else if net.replace(child).is_some() {
            return Err(
                child.refusal("a second `<net>` is not supported; give each net its own file")
            );
        }
    }
    net.ok_or_else(|| root.refusal("this file has no `<net>`"))
}

/// PIPE gives every transition these labels. They matter only where they differ.
fn refuse_priorities(transitions: &[Element<'_>]) -> Result<()> {
    for (label, default) in [("priority", "1"), ("timed", "false")] {
        let value =
            |transition: Element<'_>| transition.child(label).map_or(default, text_of).to_owned();
        let Some(first) = transitions.first().map(|&first| value(first)) else { break };
        if let Some(&other) = transitions.iter().find(|&&other| value(other) != first) {
            return Err(other.child(label).unwrap_or(other).refusal(format!(
                "priorities are not supported, and this transition differs from the first in `<{label}>`"
            )));
        }
    }
    Ok(())
}

impl<'a> Nodes<'a> {
    fn declare(&mut self, element: Element<'a>, node: Node<'a>) -> Result<()> {
        let id = element.required("id")?;
        match self.0.insert(id, node) {
            _ if id.is_empty() => Err(element.refusal("an id cannot be empty")),
            Some(_) => Err(element.refusal(format!("the id `{id}` is used twice"))),
            None => Ok(()),
        }
    }

    /// The place or transition that an attribute of `user` names, through any references.
    fn resolve(&mut self, user: Element<'a>, attribute: &str) -> Result<Node<'a>> {
        let (mut user, mut id, mut references) = (user, user.required(attribute)?, Vec::new());
        let node = loop {
            match self.0.get(id) {
                None => {
                    return Err(user.refusal(format!("no place or transition has the id `{id}`")));
                }
                Some(_) if references.len() > self.0.len() => {
                    return Err(user.refusal("this reference leads back to itself"));
                }
                Some(&Node::Reference(reference)) => {
                    references.push((id, reference));
                    (user, id) = (reference, reference.required("ref")?);
                }
                Some(&node) => break node,
            }
        };
        for (id, reference) in references {
            if matches!(node, Node::Place(_)) != (reference.name() == "referencePlace") {
                return Err(reference.refusal("this refers to a node of the other kind"));
            }
            self.0.insert(id, node);
        }
        Ok(node)
    }

    /// With its transition.
    fn arc(&mut self, element: Element<'a>) -> Result<(usize, Arc<'a>)> {
        checkpoint(size_of::<Arc>());
        labels::ON_AN_ARC.check(element)?;
        let (transition, place, is_input) =
            match (self.resolve(element, "source")?, self.resolve(element, "target")?) {
                (Node::Place(place), Node::Transition(transition)) => (transition, place, true),
                (Node::Transition(transition), Node::Place(place)) => (transition, place, false),
                _ => return Err(element.refusal("an arc must join a place and a transition")),
            };
        let kind = ArcKind::of(element)?;
        if kind == ArcKind::Inhibitor && !is_input {
            return Err(element.refusal("an inhibitor arc must lead from a place to a transition"));
        }
        Ok((transition, Arc { element, place, is_input, kind }))
    }
}

/// Whether a line of a trace can show it, and a formula can quote it.
fn is_usable(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_control() || c == '\'')
}

/// Each is called by its name if that is usable and no other has it, and else by its id.
pub fn named<'a>(elements: &[Element<'a>]) -> Vec<Object<'a>> {
    let words = |element: Element<'a>| {
        let id = element.attribute("id").unwrap_or_default();
        let name = element.child("name").map(text_of).or_else(|| element.attribute("name"));
        (id, name.filter(|name| is_usable(name)))
    };
    // Names are what the author sees, so an id gives way to a name that is spelled like it.
    let (mut uses, mut taken) = (FxHashMap::<&str, usize>::default(), Names::default());
    for name in elements.iter().filter_map(|&element| words(element).1) {
        *uses.entry(name).or_default() += 1;
        if uses[name] == 1 {
            taken.fresh(name);
        }
    }
    let object = |&element: &Element<'a>| {
        let (id, name) = words(element);
        let shared_name = name.filter(|name| uses[name] > 1);
        let own_name = name.filter(|_| shared_name.is_none());
        let name = own_name.map_or_else(|| taken.fresh(id), str::to_owned);
        Object { element, id, name, shared_name }
    };
    elements.iter().map(object).collect()
}
