//! Random DVE models. The reader is compared with a direct statement of DVE's steps and of accepting
//! cycles, and every engine with the reference semantics of a model whose steps take edges.

use std::collections::{BTreeSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Bfs, Walker};

use super::every_engine::{self, filled, hold_to_the_reference};
use super::random::TestRng;
use super::{STEPS_TAKE_EDGES, extended, machines_of, options, seeds};
use crate::base::limits::Limits;
use crate::check::check_explicitly;
use crate::engine::explicit::ExplicitSettings;
use crate::model::Verdict;

const VARIABLES: [&str; 2] = ["x", "y"];
const CHANNELS: [&str; 3] = ["plain", "typed", "buffered"];
const TYPED: usize = 1;
const BUFFERED: usize = 2;
const CAPACITY: usize = 2;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
struct Valuation {
    states: Vec<usize>,
    values: [i64; 2],
    buffer: VecDeque<i64>,
}

type Expression = (&'static str, fn(&Valuation) -> i64);

const GUARDS: [Expression; 9] = [
    ("true", |_| 1),
    ("true", |_| 1),
    ("true", |_| 1),
    ("x", |at| at.values[0]),
    ("x == y", |at| (at.values[0] == at.values[1]).into()),
    ("y < 1 or P0.s1", |at| (at.values[1] < 1 || at.states[0] == 1).into()),
    ("not P1.s0", |at| (at.states[1] != 0).into()),
    ("P1.s1 imply x > 0", |at| (at.states[1] != 1 || at.values[0] > 0).into()),
    ("P0.s0 + P1.s0 + y == 2", |at| {
        (i64::from(at.states[0] == 0) + i64::from(at.states[1] == 0) + at.values[1] == 2).into()
    }),
];

/// The last one can leave a byte's range.
const VALUES: [Expression; 6] = [
    ("0", |_| 0),
    ("1", |_| 1),
    ("x", |at| at.values[0]),
    ("y", |at| at.values[1]),
    ("(x + y + 1) % 3", |at| (at.values[0] + at.values[1] + 1) % 3),
    ("(x > 0) - 1", |at| i64::from(at.values[0] > 0) - 1),
];

#[derive(Clone, Copy)]
enum Sync {
    Send(usize, Expression),
    Receive(usize, usize),
}

struct Transition {
    ends: [usize; 2],
    guard: Expression,
    sync: Option<Sync>,
    effects: Vec<(usize, Expression)>,
}

struct Process {
    /// By state.
    is_marked: Vec<bool>,
    transitions: Vec<Transition>,
}

/// The marked states of a process are committed, and those of the property are accepting.
struct System {
    processes: Vec<Process>,
    property: Option<Process>,
}

impl Process {
    fn random(rng: &mut TestRng, is_property: bool, values: &[Expression]) -> Process {
        let states = 2 + rng.below(if is_property { 4 } else { 2 });
        let is_marked = (0..states).map(|_| rng.one_in(if is_property { 2 } else { 7 })).collect();
        let transitions = 0..states + rng.below(3);
        let transition = |number: usize| {
            let ends = match number < states && !rng.one_in(4) {
                true => [number, (number + 1) % states],
                false => [rng.below(states), rng.below(states)],
            };
            let sync = match rng.below(if is_property { 1 } else { 4 }) {
                1 => Some(Sync::Send(rng.below(3), rng.one_of(values))),
                2 => Some(Sync::Receive(rng.below(3), rng.below(2))),
                _ => None,
            };
            let effects = 0..rng.below(if is_property { 1 } else { 3 });
            let effects = effects.map(|_| (rng.below(2), rng.one_of(values))).collect();
            Transition { ends, guard: rng.one_of(&GUARDS), sync, effects }
        };
        Process { is_marked, transitions: transitions.map(transition).collect() }
    }

    fn text(&self, name: &str, mark: &str) -> String {
        let states = Vec::from_iter((0..self.is_marked.len()).map(|state| format!("s{state}")));
        let marked = states.iter().zip(&self.is_marked).filter(|state| *state.1);
        let marked = String::from_iter(marked.map(|(state, _)| format!(" {mark} {state};")));
        let transition = |Transition { ends: [from, to], guard, sync, effects }: &Transition| {
            let sync = sync.map(|sync| match sync {
                Sync::Send(channel, value) => format!("sync {}!{};", CHANNELS[channel], value.0),
                Sync::Receive(channel, to) => {
                    format!("sync {}?{};", CHANNELS[channel], VARIABLES[to])
                }
            });
            let effects =
                effects.iter().map(|(to, value)| format!("{} = {}", VARIABLES[*to], value.0));
            let effects = Some(Vec::from_iter(effects).join(", ")).filter(|text| !text.is_empty());
            let effects = effects.map(|text| format!("effect {text};"));
            let rest = String::from_iter(sync.into_iter().chain(effects));
            format!("\n  s{from} -> s{to} {{ guard {}; {rest} }}", guard.0)
        };
        let transitions = Vec::from_iter(self.transitions.iter().map(transition)).join(",");
        let states = states.join(", ");
        format!("process {name} {{ state {states}; init s0;{marked} trans{transitions};\n}}\n")
    }

    fn enabled<'a>(
        &'a self,
        state: usize,
        at: &'a Valuation,
    ) -> impl Iterator<Item = &'a Transition> {
        self.transitions.iter().filter(move |it| it.ends[0] == state && it.guard.1(at) != 0)
    }
}

/// The state after a message is stored and `movers` have run in this order. `None` for a fault.
fn after(
    mut at: Valuation,
    message: Option<(usize, i64)>,
    movers: &[(usize, &Transition)],
) -> Option<Valuation> {
    let store = |at: &mut Valuation, to: usize, value: i64| {
        (0..256).contains(&value).then(|| at.values[to] = value)
    };
    message.map_or(Some(()), |(to, value)| store(&mut at, to, value))?;
    for &(process, transition) in movers {
        at.states[process] = transition.ends[1];
        for &(to, value) in &transition.effects {
            let value = value.1(&at);
            store(&mut at, to, value)?;
        }
    }
    Some(at)
}

impl System {
    fn random(seed: u64) -> System {
        let rng = &mut TestRng::new(seed);
        let values = &VALUES[..VALUES.len() - usize::from(!seed.is_multiple_of(4))];
        let processes =
            (0..2 + rng.below(2)).map(|_| Process::random(rng, false, values)).collect();
        System { processes, property: (seed % 2 == 1).then(|| Process::random(rng, true, values)) }
    }

    fn text(&self) -> String {
        let mut text = format!(
            "byte x, y;\nchannel plain;\nchannel {{byte}} typed[0], buffered[{CAPACITY}];\n"
        );
        let processes = self.processes.iter().enumerate();
        text.extend(processes.map(|(number, it)| it.text(&format!("P{number}"), "commit")));
        text + &match &self.property {
            Some(property) => property.text("Never", "accept") + "system async property Never;\n",
            None => "system async;\n".to_owned(),
        }
    }

    /// One for each enabled transition or pair. A fault leaves the state as it is.
    fn successors(&self, at: &Valuation) -> Vec<Valuation> {
        let is_committed = |&id: &usize| self.processes[id].is_marked[at.states[id]];
        let all = 0..self.processes.len();
        let may_move =
            all.clone().filter(|id| is_committed(id) || !all.clone().any(|it| is_committed(&it)));
        let enabled =
            |id: usize| self.processes[id].enabled(at.states[id], at).map(move |it| (id, it));
        let (enabled, mut targets) = (Vec::from_iter(may_move.flat_map(enabled)), Vec::new());
        for &mover in &enabled {
            let mut next = at.clone();
            match mover.1.sync {
                None => targets.push(after(next, None, &[mover])),
                Some(Sync::Send(BUFFERED, value)) if at.buffer.len() < CAPACITY => {
                    next.buffer.push_back(value.1(at).rem_euclid(256));
                    targets.push(after(next, None, &[mover]));
                }
                Some(Sync::Receive(BUFFERED, to)) if let Some(value) = next.buffer.pop_front() => {
                    targets.push(after(next, Some((to, value)), &[mover]));
                }
                Some(Sync::Send(channel @ ..BUFFERED, value)) => {
                    let value =
                        if channel == TYPED { value.1(at).rem_euclid(256) } else { value.1(at) };
                    for &other in enabled.iter().filter(|other| other.0 != mover.0) {
                        if let Some(Sync::Receive(own, to)) = other.1.sync
                            && own == channel
                        {
                            targets.push(after(at.clone(), Some((to, value)), &[other, mover]));
                        }
                    }
                }
                _ => {}
            }
        }
        targets.into_iter().map(|target| target.unwrap_or_else(|| at.clone())).collect()
    }
}

pub fn project(seed: u64) -> String {
    System::random(seed).text()
}

/// Whether the product of `steps` with the property process has a reachable accepting cycle.
fn has_accepting_cycle(property: &Process, states: &[Valuation], steps: &[[usize; 2]]) -> bool {
    let mut product = DiGraphMap::<(usize, usize), ()>::new();
    product.add_node((0, 0));
    let own_states = 0..property.is_marked.len();
    for (&[from, to], own) in
        steps.iter().flat_map(|it| own_states.clone().map(move |own| (it, own)))
    {
        for transition in property.enabled(own, &states[from]) {
            product.add_edge((from, own), (to, transition.ends[1]), ());
        }
    }
    let reached = BTreeSet::from_iter(Bfs::new(&product, (0, 0)).iter(&product));
    kosaraju_scc(&product).iter().any(|component| {
        reached.contains(&component[0])
            && (component.len() > 1 || product.contains_edge(component[0], component[0]))
            && component.iter().any(|state| property.is_marked[state.1])
    })
}

#[test]
fn the_reader_gives_the_steps_and_the_accepting_cycles_of_dve() {
    let mut seen = BTreeSet::new();
    for seed in seeds(120) {
        let (system, text) = (System::random(seed), project(seed));
        let (model, sources) = machines_of(&text);
        let Some(graph) = extended::list(&model) else { continue };
        let states = Vec::from_iter(graph.states.iter().map(|state| Valuation {
            states: state.nodes.iter().map(|node| node.index()).collect(),
            values: [state.values[0], state.values[1]],
            buffer: state.values[3..][..state.values[2] as usize].iter().copied().collect(),
        }));
        assert_eq!(BTreeSet::from_iter(&states).len(), states.len(), "seed {seed}:\n{text}");
        for (number, state) in states.iter().enumerate() {
            let mut expected = BTreeSet::from_iter(system.successors(state));
            assert_eq!(graph.is_deadlock(&model, number), expected.is_empty(), "{state:?}\n{text}");
            seen.insert(format!("{:?}", expected.iter().next().map(|first| first == state)));
            expected.extend(expected.is_empty().then(|| state.clone()));
            let steps = graph.steps.iter().filter(|step| step.from == number);
            let found = BTreeSet::from_iter(steps.map(|step| states[step.to].clone()));
            assert_eq!(found, expected, "seed {seed}, {state:?}\n{text}");
        }
        if let Some(property) = &system.property {
            let steps = Vec::from_iter(graph.steps.iter().map(|step| [step.from, step.to]));
            let settings = ExplicitSettings { room: 100, ..ExplicitSettings::default() };
            let (options, limits) = (options(Vec::new()), Limits::default());
            let outcome = check_explicitly(&model, &sources, settings, &options, &limits).unwrap();
            let verdict = outcome.answers.last().unwrap().verdict;
            if verdict != Verdict::Unknown {
                let accepts = has_accepting_cycle(property, &states, &steps);
                assert_eq!(verdict == Verdict::Fails, accepts, "seed {seed}:\n{text}");
                seen.insert(format!("{accepts}, {} inputs", model.extension.inputs.len()));
            }
        }
    }
    assert_eq!(seen.len(), 7, "{seen:?}");
}

/// Interleaved machines with an input, named edges and fairness, and without delays.
fn with_inputs(seed: u64) -> String {
    let rng = &mut TestRng::new(seed);
    let shapes = ["AG AF @", "EG @", "AG (@ -> AX @)", "G F #", "G (# -> X #)", "EF deadlock"];
    let property = |shape: &str| {
        let fairness = rng.one_of(&["none", "strong"]);
        format!(r#"<property fairness="{fairness}" formula="{}"/>"#, filled(rng, shape))
    };
    let claims = shapes.map(property).concat();
    every_engine::project(rng, &claims)
        .replace("lockstep", "interleaved")
        .replace("<cxl ", &format!(r#"<cxl name="{STEPS_TAKE_EDGES}" "#))
        .replace(r#"delay="3""#, "")
        .replace(r#"delay="1..2""#, "")
}

#[test]
fn every_engine_takes_an_edge_in_each_step_that_can() {
    let text = |seed: u64| if seed.is_multiple_of(10) { project(seed) } else { with_inputs(seed) };
    let seen =
        BTreeSet::from_iter(seeds(20).flat_map(|seed| hold_to_the_reference(&text(seed), seed)));
    for verdict in ["BDDs: Holds", "BDDs: Fails", "search: Holds", "search: Fails"] {
        assert!(seen.contains(verdict), "{seen:?}");
    }
}
