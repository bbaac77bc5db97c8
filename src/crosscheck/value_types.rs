//! Random machines over enums, records, arrays, queues and sets. The reader takes these apart into
//! numbers before the reference semantics sees them, so they are held against Rust's own types.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use rayon::prelude::*;

use super::notations::converted;
use super::random::TestRng;
use super::{extended, generated_c, machines_of, seeds};
use crate::model::{Atom, Formula, Notation};

const COLOURS: [&str; 3] = ["White", "Red", "Blue"];
/// The oracle gives up on a model with more states.
const MOST_STATES: usize = 120;

/// A number from 0 to 2, and a colour.
type Frame = (i64, i64);

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Data {
    n: i64,
    colour: i64,
    frame: Frame,
    queue: VecDeque<Frame>,
    set: BTreeSet<i64>,
    /// By colour, and by a number from 1.
    matrix: [[bool; 2]; 3],
}

/// Text, and what it gives for some data and the `k` of an edge. `None` is a fault.
#[derive(Clone)]
struct Term<T>(String, Meaning<T>);

type Meaning<T> = Rc<dyn Fn(&Data, i64) -> Option<T>>;

fn term<T>(text: impl Into<String>, value: impl Fn(&Data, i64) -> Option<T> + 'static) -> Term<T> {
    Term(text.into(), Rc::new(value))
}

fn within(value: i64, most: i64) -> Option<i64> {
    (0..=most).contains(&value).then_some(value)
}

struct Generator {
    rng: TestRng,
    capacity: usize,
    /// Whether a term may be a fault.
    is_partial: bool,
}

impl Generator {
    /// From 0 to 2, unless it is partial.
    fn number(&mut self) -> Term<i64> {
        match self.rng.below(if self.is_partial { 11 } else { 8 }) {
            0 | 1 => term("k", |_, k| Some(k)),
            2 => term("n", |data, _| Some(data.n)),
            3 => term("(n + 1) % 3", |data, _| Some((data.n + 1) % 3)),
            4 => term("frame.seq", |data, _| Some(data.frame.0)),
            5 => term("queue.len % 3", |data, _| Some(data.queue.len() as i64 % 3)),
            6 => term("min(len(members), 2)", |data, _| Some(data.set.len().min(2) as i64)),
            7 => term("(int) colour", |data, _| Some(data.colour)),
            8 => term("n + k", |data, k| Some(data.n + k)),
            9 => term("queue[k].seq", |data, k| Some(data.queue.get(k as usize)?.0)),
            _ => term("(int) (k * 0.9 - 0.5)", |_, k| Some((k as f64 * 0.9 - 0.5) as i64)),
        }
    }

    fn colour(&mut self) -> Term<i64> {
        let (Term(text, number), constant) = (self.number(), self.rng.below(3));
        match self.rng.below(4) {
            0 => term("colour", |data, _| Some(data.colour)),
            1 => term("frame.colour", |data, _| Some(data.frame.1)),
            2 => term(format!("(Colour) ({text})"), move |data, k| within(number(data, k)?, 2)),
            _ => term(COLOURS[constant], move |_, _| Some(constant as i64)),
        }
    }

    fn frame(&mut self) -> Term<Frame> {
        let (Term(seq_text, seq), Term(colour_text, colour)) = (self.number(), self.colour());
        match self.rng.below(5) {
            0 => term("frame", |data, _| Some(data.frame)),
            1 => term("swapped(frame)", |data, _| Some((data.frame.1, data.frame.0))),
            2 => term("(queue.empty ? frame : queue[queue.len - 1])", |data, _| {
                Some(*data.queue.back().unwrap_or(&data.frame))
            }),
            _ => term(
                format!("Frame {{ colour: {colour_text}, seq: ({seq_text}) % 3 }}"),
                move |data, k| Some((seq(data, k)? % 3, colour(data, k)?)),
            ),
        }
    }

    fn condition(&mut self) -> Term<bool> {
        let (Term(number_text, number), Term(colour_text, colour)) = (self.number(), self.colour());
        let (Term(frame_text, frame), capacity) = (self.frame(), self.capacity);
        match self.rng.below(10) {
            0 => term("!queue.full", move |data, _| Some(data.queue.len() < capacity)),
            1 => term("!queue.empty", |data, _| Some(!data.queue.is_empty())),
            2 => term(format!("!members.contains({number_text})"), move |data, k| {
                Some(!data.set.contains(&number(data, k)?))
            }),
            3 => term(format!("frame != {frame_text}"), move |data, k| {
                Some(data.frame != frame(data, k)?)
            }),
            4 => term(format!("!matrix[{colour_text}][1 + k % 2]"), move |data, k| {
                Some(!data.matrix[colour(data, k)? as usize][k as usize % 2])
            }),
            5 => term("!queue.contains(frame)", |data, _| Some(!data.queue.contains(&data.frame))),
            6 => term("members != [0, n]", |data, _| Some(data.set != [0, data.n].into())),
            7 => term("matrix[Red] == matrix[colour]", |data, _| {
                Some(data.matrix[1] == data.matrix[data.colour as usize])
            }),
            8 => term("queue != [frame]", |data, _| Some(data.queue != [data.frame])),
            _ => term(format!("k <= {number_text}"), move |data, k| Some(k <= number(data, k)?)),
        }
    }

    fn statement(&mut self) -> Term<Data> {
        fn changing(
            text: String,
            change: impl Fn(&mut Data, i64) -> Option<()> + 'static,
        ) -> Term<Data> {
            term(text, move |data, k| {
                let mut changed = data.clone();
                change(&mut changed, k).map(|()| changed)
            })
        }
        let (Term(number_text, number), Term(colour_text, colour)) = (self.number(), self.colour());
        let (Term(frame_text, frame), capacity) = (self.frame(), self.capacity);
        let is_partial = self.is_partial;
        let unless = |test: &str| if is_partial { String::new() } else { format!("if (!{test}) ") };
        match self.rng.below(if is_partial { 14 } else { 13 }) {
            0 => changing(format!("n = {number_text};"), move |data, k| {
                within(number(data, k)?, 2).map(|value| data.n = value)
            }),
            1 => changing(format!("colour = {colour_text};"), move |data, k| {
                colour(data, k).map(|value| data.colour = value)
            }),
            2 => changing(format!("frame = {frame_text};"), move |data, k| {
                frame(data, k).map(|value| data.frame = value)
            }),
            3 | 4 => changing(
                format!("{}queue.push({frame_text});", unless("queue.full")),
                move |data, k| match data.queue.len() < capacity {
                    true => frame(data, k).map(|value| data.queue.push_back(value)),
                    false => (!is_partial).then_some(()),
                },
            ),
            5 => changing(
                format!("{}frame = queue.pop();", unless("queue.empty")),
                move |data, _| {
                    data.queue
                        .pop_front()
                        .map(|head| data.frame = head)
                        .or((!is_partial).then_some(()))
                },
            ),
            6 => changing(format!("members.add({number_text});"), move |data, k| {
                within(number(data, k)?, 2).map(|member| _ = data.set.insert(member))
            }),
            7 => changing(format!("members.remove({number_text});"), move |data, k| {
                number(data, k).map(|member| _ = data.set.remove(&member))
            }),
            8 => changing(format!("matrix[{colour_text}][2] = k == 1;"), move |data, k| {
                colour(data, k).map(|row| data.matrix[row as usize][1] = k == 1)
            }),
            9 => changing(
                "matrix[colour] = [!matrix[colour][2], matrix[colour][1]];".to_owned(),
                |data, _| {
                    let row = &mut data.matrix[data.colour as usize];
                    *row = [!row[1], row[0]];
                    Some(())
                },
            ),
            10 => changing(
                format!(
                    "switch ({colour_text}) {{ case Red: n = 2; default: frame.seq = n; break; case White: queue.clear(); }}"
                ),
                move |data, k| {
                    match colour(data, k)? {
                        0 => data.queue.clear(),
                        1 => (data.n, data.frame.0) = (2, 2),
                        _ => data.frame.0 = data.n,
                    }
                    Some(())
                },
            ),
            11 => changing(
                "{ int order[3] = {2, 0}; order[k] = 1; n = order[n]; }".to_owned(),
                |data, k| {
                    let mut order = [2, 0, 0];
                    order[k as usize] = 1;
                    data.n = order[data.n as usize];
                    Some(())
                },
            ),
            12 => changing(
                "for (int i = 0; i < queue.len; i++) queue[i].seq = k;".to_owned(),
                |data, k| {
                    data.queue.iter_mut().for_each(|frame| frame.0 = k);
                    Some(())
                },
            ),
            _ => {
                let Term(text, condition) = self.condition();
                changing(format!("assert({text});"), move |data, k| {
                    condition(data, k)?.then_some(())
                })
            }
        }
    }
}

struct Edge {
    choices: std::ops::RangeInclusive<i64>,
    guard: Term<bool>,
    priority: usize,
    action: Vec<Term<Data>>,
}

struct Sample {
    text: String,
    edges: Vec<Edge>,
    invariant: Term<bool>,
}

fn sample(seed: u64) -> Sample {
    let mut rng = TestRng::new(seed);
    // The longest is emptied by a loop, and the others without one.
    let (capacity, has_faults) = (rng.one_of(&[1, 2, 2, 3, 18]), rng.one_in(3));
    let mut generator = Generator { rng, capacity, is_partial: false };
    let mut edge = |_| {
        generator.is_partial = false;
        let (guard, first) = (generator.condition(), generator.rng.below(3) as i64);
        generator.is_partial = has_faults;
        Edge {
            choices: first..=(first + generator.rng.below(2) as i64).min(2),
            priority: generator.rng.one_of(&[0, 0, 0, 1]),
            action: (0..1 + generator.rng.below(2)).map(|_| generator.statement()).collect(),
            guard,
        }
    };
    let edges: Vec<Edge> = (0..2 + seed % 3).map(&mut edge).collect();
    generator.is_partial = false;
    let invariant = generator.condition();
    let line = |Edge { choices, guard, priority, action }: &Edge| {
        let statements: Vec<&str> = action.iter().map(|statement| statement.0.as_str()).collect();
        let clause = if priority % 2 == 0 { "when" } else { "where" };
        format!(
            "  Run -> Run for k in {}..{} {clause} {} priority {priority} do {{ {} }}\n",
            choices.start(),
            choices.end(),
            guard.0,
            statements.join(" ")
        )
    };
    let text = format!(
        "system {}
type Seq = 0..2
enum Colour {{ White, Red, Blue }}
record Frame {{ seq: Seq, colour: Colour }}
var n: Seq
var colour: Colour
var frame: Frame
var queue: queue[{capacity}] of Frame
var members: set of Seq
var matrix: array[Colour][1..2] of bool
Frame swapped(Frame given) {{ return Frame {{ seq: (int) given.colour, colour: (Colour) given.seq }}; }}
machine M0 {{
  node Run
{}}}
property safe: AG forall k in 0..2: {}
",
        if seed.is_multiple_of(2) { "interleaved" } else { "lockstep" },
        edges.iter().map(line).collect::<String>(),
        invariant.0,
    );
    Sample { text, edges, invariant }
}

/// The reachable data, and whether a step from some of them is a fault.
fn explore(edges: &[Edge]) -> Option<(BTreeSet<Data>, bool)> {
    let (mut seen, mut pending, mut has_fault) = (BTreeSet::new(), vec![Data::default()], false);
    while let Some(data) = pending.pop() {
        if !seen.insert(data.clone()) {
            continue;
        }
        (seen.len() <= MOST_STATES).then_some(())?;
        let choices = edges.iter().flat_map(|edge| edge.choices.clone().map(move |k| (edge, k)));
        let enabled: Vec<_> =
            choices.filter(|(edge, k)| edge.guard.1(&data, *k).unwrap()).collect();
        let highest = enabled.iter().map(|(edge, _)| edge.priority).max();
        for (edge, k) in enabled.into_iter().filter(|(edge, _)| Some(edge.priority) == highest) {
            let next =
                edge.action.iter().try_fold(data.clone(), |data, statement| statement.1(&data, k));
            has_fault |= next.is_none();
            pending.extend(next);
        }
    }
    Some((seen, has_fault))
}

/// Returns the kinds of case that it met.
fn compare(seed: u64) -> BTreeSet<String> {
    let (Sample { text, edges, invariant }, mut seen) = (sample(seed), BTreeSet::new());
    let Some((states, has_fault)) = explore(&edges) else { return seen };
    let cxl = converted(&text, Notation::Cxl);
    let (model, _) = machines_of(&cxl);
    let Some(graph) = extended::list(&model) else { return seen };
    assert_eq!(graph.states.len(), states.len());
    assert_eq!(graph.steps.iter().any(|step| step.is_fault), has_fault);
    let holds = states.iter().all(|data| (0..3).all(|k| invariant.1(data, k).unwrap()));
    let body: &Formula<Atom> = &model.properties[1].formula.operands()[0].operands()[0];
    let is_true = |step| body.evaluate(&|atom| graph.atom(&model, *atom, step));
    assert_eq!(graph.steps.iter().all(is_true), holds);
    seen.insert(format!("invariant: {holds}"));
    match seed % 8 {
        // The cramped settings of the BDD engine take minutes on the long queue.
        0..4 if model.extension.initial.len() > 30 => {}
        0 => extended::compare(seed, &cxl, &mut BTreeSet::new()),
        2 => _ = super::explicit::compare(seed, &cxl, 2),
        4 | 5 => _ = super::zones::compare(&cxl, seed),
        6 if seed < 100 => _ = generated_c::compare(seed, &cxl),
        _ => {}
    }
    seen.insert(format!("fault: {has_fault}, many states: {}", states.len() > 10));
    seen
}

pub fn project(seed: u64) -> String {
    sample(seed).text
}

#[test]
fn values_behave_as_the_types_of_rust_do_in_every_engine() {
    let compare = |seed: u64| {
        let compared =
            std::panic::catch_unwind(|| crate::base::limits::with_stack(8 << 20, || compare(seed)));
        compared.unwrap_or_else(|_| panic!("seed {seed}:\n{}", project(seed)))
    };
    let seen: BTreeSet<String> = seeds(200).into_par_iter().flat_map_iter(compare).collect();
    assert_eq!(seen.len(), 6, "{seen:?}");
}
