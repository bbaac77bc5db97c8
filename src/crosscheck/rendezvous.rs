//! Random models with channels. The reader's pairing is compared with a direct statement of what a
//! rendezvous means, and every engine with the reference semantics.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use rayon::prelude::*;

use super::every_engine::{hold_to_the_reference, outcomes};
use super::extended::{every_input, list, one_recorded_run};
use super::random::TestRng;
use super::{generated_c, machines_of, seeds};
use crate::base::limits::Limits;
use crate::lang::{Content, Origin, Overrides, cxl};
use crate::model::semantics::{Message, NetworkRun, Semantics, State, replay_of};
use crate::model::{Network, NodeId};
use crate::simulate::simulate;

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

/// The attributes of an edge that sends on `d`, and what it can send given `x`.
type Sending = (&'static str, fn(i64) -> Vec<i64>);
const SENDINGS: [Sending; 4] = [
    (r#"send="d(x)""#, |x| vec![x]),
    (r#"send="d(2)""#, |_| vec![2]),
    (r#"send="d((x + 2) % 3)""#, |x| vec![(x + 2) % 3]),
    (r#"for="k in 0..1" send="d(k)""#, |_| vec![0, 1]),
];

/// What follows `receive d`, the start of the guard, and that of the action. Given `x` and the
/// message, they make `x` so, if they accept it.
type Receipt = ([&'static str; 3], fn(i64, i64) -> Option<i64>);
const RECEIPTS: [Receipt; 5] = [
    (["(x)", "", ""], |_, message| Some(message)),
    (["(m)", "", "x = (x + max(m, 1)) % 3;"], |x, message| Some((x + message.max(1)) % 3)),
    (["(_)", "", ""], |x, _| Some(x)),
    (["(1)", "", ""], |x, message| (message == 1).then_some(x)),
    (["(m)", "{m != x} * ", "x = m;"], |x, message| (message != x).then_some(message)),
];

#[derive(Clone, Copy)]
enum Port {
    None,
    /// On `c`, or with a message on `d`.
    Send(Option<Sending>),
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

/// An edge by itself, or a sender's and a receiver's with the message.
struct Choice<'a> {
    edges: Vec<&'a SketchEdge>,
    message: Option<i64>,
}

impl SketchEdge {
    /// Whether it sends on a channel that `other` receives on.
    fn sends_to(&self, other: &SketchEdge) -> bool {
        self.machine != other.machine
            && matches!((self.port, other.port), (Port::Send(sent), Port::Receive(received)) if sent.is_some() == received.is_some())
    }
}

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
                let [message, receipt] = [rng.below(SENDINGS.len()), rng.below(RECEIPTS.len())];
                let port = rng.one_of(&[
                    Port::None,
                    Port::None,
                    Port::Send(None),
                    Port::Receive(None),
                    Port::Send(Some(SENDINGS[message])),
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
        for at in 0..edges.len() {
            if !edges.iter().any(|other| other.sends_to(&edges[at]) || edges[at].sends_to(other)) {
                edges[at].port = Port::None;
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
                let (port, test, start) = match edge.port {
                    Port::None => (String::new(), "", ""),
                    Port::Send(None) => (r#"send="c""#.to_owned(), "", ""),
                    Port::Receive(None) => (r#"receive="c""#.to_owned(), "", ""),
                    Port::Send(Some((attributes, _))) => (attributes.to_owned(), "", ""),
                    Port::Receive(Some(([place, test, start], _))) => {
                        (format!("receive=\"d{place}\""), test, start)
                    }
                };
                let (guard, action) = (edge.guard.map_or("else", |guard| guard.0), edge.action.0);
                _ = write!(
                    text,
                    "\n<edge {name} from=\"n{from}\" to=\"n{to}\" guard=\"{test}{guard}\" {port} do=\"{start}{action}\" \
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
        let (mut choices, x) = (Vec::new(), state.values[0]);
        for edge in self.edges.iter().filter(holds) {
            let alone = Choice { edges: vec![edge], message: None };
            choices.extend(matches!(edge.port, Port::None).then_some(alone));
            for other in self.edges.iter().filter(holds).filter(|other| edge.sends_to(other)) {
                let messages = match (edge.port, other.port) {
                    (Port::Send(Some((_, sent))), Port::Receive(Some((_, receive)))) => {
                        let accepted = sent(x).into_iter().filter(|&m| receive(x, m).is_some());
                        accepted.map(Some).collect()
                    }
                    _ => vec![None],
                };
                let together = |message| Choice { edges: vec![edge, other], message };
                choices.extend(messages.into_iter().map(together));
            }
        }
        choices.retain(|choice| choice.edges.iter().any(|edge| edge.machine == machine));
        choices
    }

    /// No enabled choice has a higher priority in any of its machines.
    fn has_precedence(&self, choice: &Choice<'_>, state: &State, is_raised: bool) -> bool {
        choice.edges.iter().all(|edge| {
            !self.choices(edge.machine, state, is_raised).iter().any(|rival| {
                rival
                    .edges
                    .iter()
                    .any(|own| own.machine == edge.machine && own.priority > edge.priority)
                    && self.has_precedence(rival, state, is_raised)
            })
        })
    }

    /// Each with its rendezvous, as a trace has it.
    fn steps(&self, state: &State, is_raised: bool) -> Vec<(State, Option<Message>)> {
        let mut idle = state.clone();
        idle.waits.iter_mut().for_each(|wait| *wait = (*wait - 1).max(0));
        let mut steps = Vec::new();
        for machine in 0..self.nodes.len() {
            let mut choices = self.choices(machine, state, is_raised);
            choices.retain(|choice| self.has_precedence(choice, state, is_raised));
            if choices.is_empty() {
                let here = |edge: &&SketchEdge| {
                    (edge.machine, edge.ends[0]) == (machine, state.nodes[machine].index())
                };
                let elses = self.edges.iter().filter(here).filter(|edge| edge.guard.is_none());
                choices.extend(elses.map(|edge| Choice { edges: vec![edge], message: None }));
            }
            choices.retain(|choice| {
                choice.edges.iter().all(|edge| edge.interrupts || state.waits[edge.machine] == 0)
            });
            steps.extend(choices.is_empty().then(|| (idle.clone(), None)));
            for choice in &choices {
                let message = choice.edges.get(1).map(|receiver| Message {
                    channel: if choice.message.is_some() { "d" } else { "c" }.to_owned(),
                    sender: format!("M{}", choice.edges[0].machine),
                    receiver: format!("M{}", receiver.machine),
                    values: choice.message.iter().map(i64::to_string).collect(),
                });
                let targets = self.take(choice, idle.clone()).into_iter();
                steps.extend(targets.map(|target| (target, message.clone())));
            }
        }
        steps
    }

    fn take(&self, choice: &Choice<'_>, mut next: State) -> Vec<State> {
        let (before, x) = (next.values[0], &mut next.values[0]);
        for edge in &choice.edges {
            if let (Port::Receive(Some((_, receive))), Some(message)) = (edge.port, choice.message)
            {
                // The guard has accepted it, whatever the sender has done to `x` since.
                *x = receive(*x, message).or(receive(before, message)).unwrap();
            }
            *x = self.nodes[edge.machine][edge.ends[1]].entry.1(edge.action.1(*x));
        }
        choice.edges.iter().fold(
            vec![next],
            |states, &&SketchEdge { machine, ends: [_, to], .. }| {
                let [least, most] = self.nodes[machine][to].delay.unwrap_or([1, 1]);
                let arrive = |(state, steps): (&State, i64)| {
                    let mut state = state.clone();
                    (state.nodes[machine], state.waits[machine]) =
                        (NodeId::from_index(to), steps - 1);
                    state
                };
                let drawn =
                    states.iter().flat_map(|state| (least..=most).map(move |steps| (state, steps)));
                drawn.map(arrive).collect()
            },
        )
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
                    HashSet::from_iter(
                        sketch
                            .steps(state, !inputs.raised.is_empty())
                            .into_iter()
                            .map(|step| step.0)
                    ),
                    "{state:?} with {inputs:?}\n{text}"
                );
            }
        }
    }
    assert!(joint_steps > 1000, "{joint_steps}");
}

#[test]
fn a_trace_shows_what_each_rendezvous_passes() {
    let count_values = |seed| {
        let Some((sketch, text)) = project(seed) else { return 0 };
        let (model, sources) = machines_of(&text);
        let unwatched = Network { properties: Vec::new(), ..model.clone() };
        let simulated =
            simulate(&unwatched, &one_recorded_run(seed), &Limits::default(), &|_, _| {});
        let answers =
            outcomes(&model, &sources, seed).into_iter().flat_map(|(_, found)| found.answers);
        let found = answers.flat_map(|answer| answer.counterexamples).map(|run| run.trace);
        let mut values = 0;
        for trace in found.chain(simulated.recording) {
            // What replay makes of a saved trace must be right too.
            for trace in [&trace, &replay_of(&model).follow(&trace).trace] {
                let trace = trace.unfolded();
                let run = NetworkRun::from_trace(&model, &trace).unwrap();
                for (step, inputs) in run.inputs.iter().enumerate().take(trace.edges.len()) {
                    let target = run.states.get(step + 1).or(run.loop_to.map(|to| &run.states[to]));
                    let made = (target.unwrap().clone(), trace.message_of(step).cloned());
                    let possible = sketch.steps(&run.states[step], !inputs.raised.is_empty());
                    assert!(possible.contains(&made), "step {step} of {trace:?}\n{text}");
                    values += made.1.map_or(0, |message| message.values.len());
                }
            }
        }
        values
    };
    assert!(seeds(20).into_par_iter().map(count_values).sum::<usize>() > 50);
}

#[test]
fn a_simulated_run_in_continuous_time_is_replayed() {
    let mut messages = 0;
    for (seed, (_, text)) in seeds(60).filter_map(|seed| Some((seed, project(seed)?))) {
        let text = text.replacen("<cxl", r#"<cxl time="continuous""#, 1);
        let text = text.replace(r#"probability="0.5""#, r#"every="1..2""#);
        // With a delay at each node, time passes.
        let text =
            text.replace(r#""  entry"#, r#"" delay="1" entry"#).replace(r#"interrupt="true""#, "");
        let model = Network { properties: Vec::new(), ..machines_of(&text).0 };
        let run = simulate(&model, &one_recorded_run(seed), &Limits::default(), &|_, _| {});
        let run = run.recording.unwrap();
        assert_eq!(replay_of(&model).follow(&run).divergence, None, "{text}");
        messages += run.messages.iter().flatten().count();
    }
    assert!(messages > 100, "{messages}");
}

/// Some messages are drawn, and some are out of range.
fn with_chance(seed: u64) -> Option<String> {
    let text = project(seed)?.1;
    let is_tested = text.contains("d(1)") || text.contains("m != x");
    Some(match seed % 3 {
        1 if !is_tested => text.replace("d(2)", "d(randint(0, 2))"),
        2 => text.replace("d(2)", "d(x + 1)").replace("d(k)", "d(x + k + 1)"),
        _ => text,
    })
}

/// Three clients and a server. In some models one client differs only in what it sends.
pub fn clients_and_server(seed: u64) -> String {
    let mut rng = TestRng::new(seed);
    let mut delay = || rng.one_of(&["", r#"delay="4""#, r#"delay="2..5""#]);
    let [thinking, working, serving] = [delay(), delay(), delay()];
    let message = rng.one_of(&["1", "x", "1 - x", "i == 2"]);
    let accepted = rng.one_of(&["_", "x", "x", "1"]);
    let reply = rng.one_of(&[r#"send="done""#, r#"for="k in 0..2" send="own[k]""#]);
    let awaited = if reply.contains("own") { "own[i]" } else { "done" };
    let timeout = rng.one_of(&["", "", r#"<edge from="n1" to="n0" guard="else"/>"#]);
    let fair = rng.one_of(&["strong", "weak", "none"]);
    format!(
        r#"<cxl schedule="interleaved"><var name="x" min="0" max="1" init="1"/>
        <chan name="ask" type="0..1"/><chan name="done"/>
        <for var="i" from="0" to="2"><chan name="own[i]"/><machine name="P[i]">
          <node name="n0" {thinking}/><node name="n1" {working}/>
          <edge from="n0" to="n1" send="ask({message})" fair="{fair}"/>
          <edge from="n1" to="n0" receive="{awaited}"/>{timeout}
        </machine></for>
        <machine name="S"><node name="n0"/><node name="n1" {serving}/>
          <edge from="n0" to="n1" receive="ask({accepted})"/><edge from="n1" to="n0" {reply}/>
        </machine>
        <property formula="AG {{x == 1}}"/><property formula="AG !(P[0].n1 * P[1].n1)"/>
        <property formula="AG (S.n1 -> AF S.n0)"/><property formula="G F P[0].n1"/></cxl>"#
    )
}

#[test]
fn every_engine_takes_a_rendezvous_as_one_step() {
    let compare = |seed| Some(hold_to_the_reference(&with_chance(seed)?, seed));
    let seen: BTreeSet<String> = seeds(30).into_par_iter().filter_map(compare).flatten().collect();
    assert_eq!(seen.len(), 10, "{seen:?}");
}

#[test]
fn generated_c_takes_a_rendezvous_as_one_step() {
    let models =
        |seeds: std::ops::Range<u64>| seeds.filter_map(|seed| Some((seed, with_chance(seed)?)));
    let has_fault = |(_, text): &(u64, String)| {
        list(&machines_of(text).0).is_some_and(|graph| graph.steps.iter().any(|step| step.is_fault))
    };
    let models = Vec::from_iter(models(seeds(6)).chain(models(0..300).filter(has_fault).take(4)));
    let faults = models.par_iter().map(|(seed, text)| generated_c::compare(*seed, text));
    assert!(faults.sum::<usize>() > 0);
}
