//! Random models with channels. The reader's pairing is compared with a direct statement of what a
//! rendezvous means, and every engine with the reference semantics.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use rayon::prelude::*;

use super::every_engine::hold_to_the_reference;
use super::extended::{every_input, list};
use super::random::TestRng;
use super::{generated_c, machines_of, seeds};
use crate::lang::{Content, Origin, Overrides, cxl};
use crate::model::NodeId;
use crate::model::semantics::{Semantics, State};

/// The models have one variable, `x`, in `0..2`. Each table gives a text and its meaning.
type Guard = (&'static str, fn(i64, bool) -> bool);
const GUARDS: [Guard; 6] = [
    ("1", |_, _| true),
    ("1", |_, _| true),
    ("1", |_, _| true),
    ("{x != 1}", |x, _| x != 1),
    ("{x > 0}", |x, _| x > 0),
    ("i", |_, is_raised| is_raised),
];

type Change = (&'static str, fn(i64) -> i64);
const ACTIONS: [Change; 5] = [
    ("", |x| x),
    ("", |x| x),
    ("x = (x + 1) % 3;", |x| (x + 1) % 3),
    ("x = 2 - x;", |x| 2 - x),
    ("if (x == 1) return; x = x / 2;", |x| if x == 1 { 1 } else { x / 2 }),
];
const MESSAGES: [Change; 3] = [("x", |x| x), ("2", |_| 2), ("(x + 2) % 3", |x| (x + 2) % 3)];

/// What follows `receive d`, the start of the action, and what both do to `x` given the message.
type Receipt = (&'static str, &'static str, fn(i64, i64) -> i64);
const RECEIPTS: [Receipt; 3] = [
    ("(x)", "", |_, message| message),
    ("(m)", "if (m == 0) m = 1; x = (x + m) % 3;", |x, message| (x + message.max(1)) % 3),
    ("(_)", "", |x, _| x),
];

#[derive(Clone, Copy)]
enum Port {
    None,
    /// On `c`, or with a message on `d`.
    Send(Option<Change>),
    Receive(Option<Receipt>),
}

struct SketchEdge {
    machine: usize,
    ends: [usize; 2],
    /// `None` is `else`.
    guard: Option<Guard>,
    port: Port,
    action: Change,
    priority: usize,
    interrupts: bool,
    fair: &'static str,
}

struct SketchNode {
    /// The least and the greatest.
    delay: Option<[i64; 2]>,
    entry: Change,
}

struct Sketch {
    /// By machine.
    nodes: Vec<[SketchNode; 2]>,
    edges: Vec<SketchEdge>,
}

/// An edge by itself, or a sender's and a receiver's.
type Choice<'a> = Vec<&'a SketchEdge>;

impl Sketch {
    fn random(rng: &mut TestRng) -> Sketch {
        let (machines, has_priorities, has_delays) =
            (2 + rng.below(2), rng.one_in(3), rng.one_in(2));
        let mut node = || SketchNode {
            delay: rng.one_of(&[None, None, Some([2, 2]), Some([1, 3])]).filter(|_| has_delays),
            entry: if rng.one_in(4) { rng.one_of(&ACTIONS) } else { ACTIONS[0] },
        };
        let nodes = (0..machines).map(|_| [node(), node()]).collect();
        let mut edges = Vec::new();
        for machine in 0..machines {
            for position in 0..3 + rng.below(2) {
                let [message, receipt] = [rng.below(3), rng.below(3)];
                let port = rng.one_of(&[
                    Port::None,
                    Port::None,
                    Port::Send(None),
                    Port::Receive(None),
                    Port::Send(Some(MESSAGES[message])),
                    Port::Receive(Some(RECEIPTS[receipt])),
                ]);
                let is_else = matches!(port, Port::None) && rng.one_in(3);
                edges.push(SketchEdge {
                    machine,
                    ends: [position % 2, if position < 2 { 1 - position } else { rng.below(2) }],
                    guard: (!is_else).then(|| rng.one_of(&GUARDS)),
                    port,
                    action: rng.one_of(&ACTIONS),
                    priority: if has_priorities && !is_else { rng.below(3) } else { 0 },
                    interrupts: !has_priorities && rng.one_in(5),
                    fair: rng.one_of(&["strong", "strong", "strong", "weak", "none"]),
                });
            }
        }
        Sketch { nodes, edges }
    }

    /// Each machine has the edges `a` and `b`, and others without a name.
    fn text(&self, claims: &str) -> String {
        let mut text = r#"<cxl schedule="interleaved"><input name="i" probability="0.5"/>
            <var name="x" min="0" max="2"/><chan name="c"/><chan name="d" type="0..2"/>"#
            .to_owned();
        for (machine, nodes) in self.nodes.iter().enumerate() {
            _ = write!(text, "\n<machine name=\"M{machine}\">");
            for (at, SketchNode { delay, entry }) in nodes.iter().enumerate() {
                let delay = delay.map(|[least, most]| format!("delay=\"{least}..{most}\""));
                let (delay, entry) = (delay.unwrap_or_default(), entry.0);
                _ = write!(text, "<node name=\"n{at}\" {delay} entry=\"{entry}\"/>");
            }
            let own = self.edges.iter().filter(|edge| edge.machine == machine);
            for (edge, name) in own.zip([r#"name="a""#, "", r#"name="b""#, ""]) {
                let SketchEdge { ends: [from, to], priority, interrupts, fair, .. } = edge;
                let (port, start) = match edge.port {
                    Port::None => (String::new(), ""),
                    Port::Send(None) => (r#"send="c""#.to_owned(), ""),
                    Port::Receive(None) => (r#"receive="c""#.to_owned(), ""),
                    Port::Send(Some((message, _))) => (format!("send=\"d({message})\""), ""),
                    Port::Receive(Some((place, start, _))) => {
                        (format!("receive=\"d{place}\""), start)
                    }
                };
                let (guard, action) = (edge.guard.map_or("else", |guard| guard.0), edge.action.0);
                _ = write!(
                    text,
                    "\n<edge {name} from=\"n{from}\" to=\"n{to}\" guard=\"{guard}\" {port} do=\"{start}{action}\" \
                     priority=\"{priority}\" interrupt=\"{interrupts}\" fair=\"{fair}\"/>"
                );
            }
            text += "</machine>";
        }
        format!("{text}\n{claims}</cxl>")
    }

    /// Those that `machine` takes part in and whose guards hold, whatever its own delay says.
    fn choices(&self, machine: usize, state: &State, is_raised: bool) -> Vec<Choice<'_>> {
        let holds = |edge: &&SketchEdge| {
            state.nodes[edge.machine].index() == edge.ends[0]
                && edge.guard.is_some_and(|guard| guard.1(state.values[0], is_raised))
                && (edge.machine == machine || edge.interrupts || state.waits[edge.machine] == 0)
        };
        let mut choices = Vec::new();
        for edge in self.edges.iter().filter(holds) {
            choices.extend(matches!(edge.port, Port::None).then(|| vec![edge]));
            for other in
                self.edges.iter().filter(holds).filter(|other| other.machine != edge.machine)
            {
                if let (Port::Send(sent), Port::Receive(received)) = (edge.port, other.port)
                    && sent.is_some() == received.is_some()
                {
                    choices.push(vec![edge, other]);
                }
            }
        }
        choices.retain(|choice| choice.iter().any(|edge| edge.machine == machine));
        choices
    }

    /// No enabled choice has a higher priority in any of its machines.
    fn has_precedence(&self, choice: &Choice<'_>, state: &State, is_raised: bool) -> bool {
        choice.iter().all(|edge| {
            !self.choices(edge.machine, state, is_raised).iter().any(|rival| {
                rival.iter().any(|own| own.machine == edge.machine && own.priority > edge.priority)
                    && self.has_precedence(rival, state, is_raised)
            })
        })
    }

    fn successors(&self, state: &State, is_raised: bool) -> HashSet<State> {
        let mut idle = state.clone();
        idle.waits.iter_mut().for_each(|wait| *wait = (*wait - 1).max(0));
        let mut successors = HashSet::new();
        for machine in 0..self.nodes.len() {
            let mut choices = self.choices(machine, state, is_raised);
            choices.retain(|choice| self.has_precedence(choice, state, is_raised));
            if choices.is_empty() {
                let here = |edge: &&SketchEdge| {
                    (edge.machine, edge.ends[0]) == (machine, state.nodes[machine].index())
                };
                let elses = self.edges.iter().filter(here).filter(|edge| edge.guard.is_none());
                choices.extend(elses.map(|edge| vec![edge]));
            }
            choices.retain(|choice| {
                choice.iter().all(|edge| edge.interrupts || state.waits[edge.machine] == 0)
            });
            successors.extend(choices.is_empty().then(|| idle.clone()));
            successors.extend(choices.iter().flat_map(|choice| self.take(choice, idle.clone())));
        }
        successors
    }

    fn take(&self, choice: &Choice<'_>, mut next: State) -> Vec<State> {
        let (x, mut message) = (&mut next.values[0], 0);
        for edge in choice {
            match edge.port {
                Port::Send(Some((_, value))) => message = value(*x),
                Port::Receive(Some((_, _, receive))) => *x = receive(*x, message),
                _ => {}
            }
            *x = self.nodes[edge.machine][edge.ends[1]].entry.1(edge.action.1(*x));
        }
        choice.iter().fold(vec![next], |states, &&SketchEdge { machine, ends: [_, to], .. }| {
            let [least, most] = self.nodes[machine][to].delay.unwrap_or([1, 1]);
            let arrive = |(state, steps): (&State, i64)| {
                let mut state = state.clone();
                (state.nodes[machine], state.waits[machine]) = (NodeId::from_index(to), steps - 1);
                state
            };
            let drawn =
                states.iter().flat_map(|state| (least..=most).map(move |steps| (state, steps)));
            drawn.map(arrive).collect()
        })
    }
}

/// `None` if its priorities go round in a circle.
fn project(seed: u64) -> Option<(Sketch, String)> {
    let mut rng = TestRng::new(seed);
    let sketch = Sketch::random(&mut rng);
    let shapes = [
        "AG (P -> AF Q)",
        "AG EF Q",
        "G F Q",
        "AG !(P * Q)",
        "G (M0.a -> F M1.b)",
        "G !(M0.b * M1.a)",
    ];
    let claims = shapes.map(|shape| {
        let formula = shape.replace('P', rng.one_of(&["{x == 1}", "{x == 2}", "M0.n1"]));
        let formula = formula.replace('Q', rng.one_of(&["M1.n1", "M1.n0"]));
        let fairness = rng.one_of(&["none", "strong", "strong"]);
        format!("<property fairness=\"{fairness}\" formula=\"{formula}\"/>\n")
    });
    let text = sketch.text(&claims.concat());
    let reading = cxl::read(Origin::Text(&text), &Overrides::default());
    let is_circular = !matches!(reading.content, Content::Machines(_))
        && reading.diagnostics.iter().any(|found| found.message.contains("in a circle"));
    (!is_circular).then_some((sketch, text))
}

#[test]
fn paired_edges_make_the_steps_of_a_rendezvous() {
    let mut joint_steps = 0;
    for (sketch, text) in seeds(150).filter_map(project) {
        let (model, _) = machines_of(&text);
        for state in list(&model).iter().flat_map(|graph| &graph.states) {
            for inputs in every_input(&model) {
                let steps = Semantics::new(&model).transitions(state, &inputs);
                joint_steps +=
                    steps.iter().filter(|step| step.edges.iter().flatten().count() == 2).count();
                assert_eq!(
                    steps.into_iter().map(|step| step.target).collect::<HashSet<_>>(),
                    sketch.successors(state, !inputs.raised.is_empty()),
                    "{state:?} with {inputs:?}\n{text}"
                );
            }
        }
    }
    assert!(joint_steps > 1000, "{joint_steps}");
}

/// Some messages are drawn, and some are out of range.
fn with_chance(seed: u64) -> Option<String> {
    let message = ["d(2)", "d(randint(0, 2))", "d(2)", "d(x + 1)"][seed as usize % 4];
    Some(project(seed)?.1.replace("d(2)", message))
}

#[test]
fn every_engine_takes_a_rendezvous_as_one_step() {
    let compare = |seed| Some(hold_to_the_reference(&with_chance(seed)?, seed));
    let seen: BTreeSet<String> = seeds(60).into_par_iter().filter_map(compare).flatten().collect();
    assert_eq!(seen.len(), 10, "{seen:?}");
}

#[test]
fn generated_c_takes_a_rendezvous_as_one_step() {
    let compare = |seed| Some(generated_c::compare(seed, &with_chance(seed)?));
    assert!(seeds(16).into_par_iter().filter_map(compare).sum::<usize>() > 0);
}
