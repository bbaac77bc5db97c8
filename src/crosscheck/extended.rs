//! Random bounded models with data, delays and interleaving: the engine against the stepper, the
//! export against the engine, and the simulator against the stepper.

use std::collections::{BTreeSet, HashMap};

use super::listing::combinations;
use super::oracle::{Oracle, Step};
use super::random::Dice;
use super::{check_every_way, check_text, machines_of, seeds};
use crate::base::limits::Limits;
use crate::check::Subject;
use crate::export;
use crate::import::Format;
use crate::model::semantics::{ExtendedStepper, Move, State, first_waits, replay_of};
use crate::model::{
    Atom, EdgeFairness, Fairness, Formula, MachineId, NO_FAULT, Network, SignalId, Verdict,
};
use crate::simulate::{Experiment, simulate};
use crate::system::lower_machines;

struct Author {
    dice: Dice,
    /// Whether it keeps clear of faults.
    is_careful: bool,
}

impl Author {
    fn number(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self
                .dice
                .one_of(&["x", "x", "y", "a[0]", "a[x % 2]", "1", "2", "-1"])
                .to_owned();
        }
        let (a, b) = (self.number(depth - 1), self.number(0));
        match self.dice.below(if self.is_careful { 8 } else { 10 }) {
            0 | 1 => format!("({a} {} {b})", self.dice.one_of(&["+", "-", "*", "&", "|"])),
            2 => format!(
                "({a} {} {})",
                self.dice.one_of(&["/", "%"]),
                self.dice.one_of(&["2", "3", "-2", "(x + 1)", "(-1 - x)"])
            ),
            3 => format!("{}({a}, {b})", self.dice.one_of(&["min", "max", "gap"])),
            4 => format!("({} ? {a} : {b})", self.truth(depth - 1)),
            5 => format!("{}({a} * 0.5)", self.dice.one_of(&["floor", "ceil", "round"])),
            6 => format!("abs({a})"),
            7 => b,
            // A fault among constants would be refused by the reader.
            8 => format!(
                "({a} {} {})",
                self.dice.one_of(&["/", "%", "<<"]),
                if b == "-1" { "y" } else { &b }
            ),
            _ => format!("a[{a}]"),
        }
    }

    fn truth(&mut self, depth: usize) -> String {
        let own = format!(
            "{} {} {}",
            self.number(depth),
            self.dice.one_of(&["<", "<=", ">", ">=", "==", "!="]),
            self.number(0)
        );
        if self.dice.one_in(4) {
            format!("({own} {} !b)", self.dice.one_of(&["&&", "||"]))
        } else {
            format!("({own})")
        }
    }

    fn statement(&mut self, targets: &[&str], depth: usize) -> String {
        let (target, value) = (self.dice.one_of(targets), self.number(1));
        let drawn = self.dice.one_of(&["", "", "", " + randint(0, x)", " + bernoulli(x / 2)"]);
        let assignment = match self.is_careful || !self.dice.one_in(4) {
            true => format!(
                "{target} = ({value}{drawn}) % 2 + {};",
                if target == "x" { "b" } else { "0" }
            ),
            false => format!("{target} {} {value};", self.dice.one_of(&["=", "+="])),
        };
        match self.dice.below(if depth == 0 { 1 } else { 7 }) {
            1 => format!(
                "if {} {assignment} else {}",
                self.truth(1),
                self.statement(targets, depth - 1)
            ),
            2 => format!("{{ {assignment} {} }}", self.statement(targets, depth - 1)),
            3 => {
                let jump = self.dice.one_of(&["break", "continue", "return"]);
                format!(
                    "for (int k = 0; k < min(x + 1, 2); k++) {{ if {} {jump}; {assignment} }}",
                    self.truth(0)
                )
            }
            4 if !self.is_careful => format!("while (y == {}) {{}}", self.dice.below(3)),
            _ => assignment,
        }
    }

    fn guard(&mut self, machines: usize) -> String {
        let (data, node) = (
            format!("{{{}}}", self.truth(1)),
            format!("M{}.n{}", self.dice.below(machines), self.dice.below(2)),
        );
        let atoms = [data.as_str(), &data, &node, "i", "!i", "1"];
        let (a, b) = (self.dice.one_of(&atoms), self.dice.one_of(&atoms));
        if self.dice.one_in(3) {
            format!("{a} {} {b}", self.dice.one_of(&["*", "+", "^", "->"]))
        } else {
            a.to_owned()
        }
    }
}

pub fn project(seed: u64) -> String {
    let mut author = Author { dice: Dice::new(seed), is_careful: !seed.is_multiple_of(4) };
    let (machines, is_interleaved) = (1 + author.dice.below(3), author.dice.one_in(2));
    let mut text = r#"<input name="i" probability="0.5"/><var name="x" min="0" max="2" init="1"/><var name="y" min="-1" max="1"/>
        <var name="b" type="bool"/><var name="a" size="2" min="0" max="1"/>
        <function>int gap(int p, int q) { if (p > q) return p - q; return q - p; }</function>"#.to_owned();
    for machine in 0..machines {
        let own: [&[&str]; 3] = [&["x", "b"], &["y"], &["a[0]", "a[b]"]];
        let targets =
            if is_interleaved || !author.is_careful { own.concat() } else { own[machine].to_vec() };
        let nodes = 2 + author.dice.below(2);
        let otherwise = if !author.is_careful && author.dice.one_in(6) { "error" } else { "stay" };
        text += &format!("\n<machine name=\"M{machine}\" otherwise=\"{otherwise}\">");
        for node in 0..nodes {
            let delay = author.dice.one_of(&[
                "",
                "",
                "",
                "",
                r#"delay="2""#,
                r#"delay="1..3""#,
                r#"delay="x""#,
                r#"delay="uniform(0.5, 2)""#,
            ]);
            let entry =
                if author.dice.one_in(5) { author.statement(&targets, 0) } else { String::new() };
            text += &format!(
                "\n<node name=\"n{node}\" {delay} final=\"{}\" entry=\"{entry}\"/>",
                author.dice.one_in(8)
            );
            for nth in 0..author.dice.one_of(&[0, 1, 1, 1, 2, 2, 2, 3]) {
                let to = if nth == 0 { (node + 1) % nodes } else { author.dice.below(nodes) };
                let guard =
                    if author.dice.one_in(6) { "else".to_owned() } else { author.guard(machines) };
                let action = if author.dice.one_in(2) {
                    author.statement(&targets, 2)
                } else {
                    String::new()
                };
                let extra = author.dice.one_of(&[
                    "",
                    "",
                    "",
                    r#"interrupt="true""#,
                    r#"weight="x / 2""#,
                    r#"fair="weak""#,
                    r#"fair="none""#,
                ]);
                text += &format!(
                    "\n<edge from=\"n{node}\" to=\"n{to}\" guard=\"{guard}\" do=\"{action}\" {extra}/>"
                );
            }
        }
        text += "</machine>";
    }
    for shape in
        ["AG (P -> AF Q)", "EG P", "AG EF P", "G F P", "AG (P + Q)", "AG (P -> AF[0..2] Q)"]
    {
        let [p, q] =
            [format!("{{{}}}", author.truth(0)), format!("M{}.n1", author.dice.below(machines))];
        let fairness = author.dice.one_of(&["none", "strong", "strong"]);
        text += &format!(
            "\n<property fairness=\"{fairness}\" formula=\"{}\"/>",
            shape.replace('P', &p).replace('Q', &q)
        );
    }
    format!(
        "<cxl schedule=\"{}\">{text}</cxl>",
        if is_interleaved { "interleaved" } else { "lockstep" }
    )
}

struct Transition {
    from: usize,
    inputs: Vec<SignalId>,
    /// By machine.
    edges: Vec<Option<usize>>,
    to: usize,
    is_fault: bool,
}

struct Graph {
    states: Vec<State>,
    initial: usize,
    steps: Vec<Transition>,
}

pub fn initial_states(model: &Network) -> Vec<State> {
    let starts = model.machines.iter().map(|machine| {
        let waits = |&node| {
            first_waits(model, &machine.nodes[node]).map(move |own| (node, own.unwrap().unwrap()))
        };
        machine.initial.iter().flat_map(waits).collect::<BTreeSet<_>>().into_iter().collect()
    });
    let state = |own: Vec<_>| {
        let (nodes, waits) = own.into_iter().unzip();
        State { nodes, values: model.extension.initial.clone(), waits }
    };
    combinations(starts).into_iter().map(state).collect()
}

/// Each with a move for every machine; `None` for a fault of the whole step.
pub fn ways(model: &Network, stepper: &ExtendedStepper<'_>) -> Vec<Option<Vec<Move>>> {
    let alone = |(id, own): (MachineId, Vec<Move>)| {
        own.into_iter().map(move |own| {
            model
                .machine_ids()
                .map(|other| if other == id { own.clone() } else { stepper.stay(other) })
                .collect()
        })
    };
    match stepper.moves() {
        Err(_) => vec![None],
        Ok(moves) if model.extension.is_interleaved => {
            model.machine_ids().zip(moves).flat_map(alone).map(Some).collect()
        }
        Ok(moves) => combinations(moves.into_iter()).into_iter().map(Some).collect(),
    }
}

fn list(model: &Network) -> Option<Graph> {
    let states = initial_states(model);
    let mut numbers: HashMap<State, usize> = states.iter().cloned().zip(0..).collect();
    let (mut graph, mut from) = (Graph { initial: states.len(), states, steps: Vec::new() }, 0);
    while let Some(state) = graph.states.get(from).cloned() {
        for inputs in [Vec::new(), model.inputs().collect()] {
            let stepper = ExtendedStepper::new(model, &state, &inputs);
            for moves in ways(model, &stepper) {
                let next = moves.as_ref().and_then(|moves| stepper.after(moves).ok());
                let is_fault = next.is_none();
                let to = *numbers.entry(next.unwrap_or(state.clone())).or_insert_with_key(|next| {
                    graph.states.push(next.clone());
                    graph.states.len() - 1
                });
                let edges = moves.iter().flatten().map(|own| own.edge).collect();
                graph.steps.push(Transition { from, inputs: inputs.clone(), edges, to, is_fault });
            }
        }
        from += 1;
        (graph.steps.len() < 1500).then_some(())?;
    }
    Some(graph)
}

impl Graph {
    fn is_deadlock(&self, model: &Network, state: usize) -> bool {
        let ending = model
            .machines
            .iter()
            .zip(&self.states[state].nodes)
            .filter(|own| own.0.nodes.iter().any(|node| node.is_final));
        let ends: Vec<bool> = ending.map(|(machine, &node)| machine.nodes[node].is_final).collect();
        (ends.is_empty() || ends.contains(&false))
            && self.steps.iter().all(|step| step.from != state || step.to == state)
    }

    fn holds(&self, model: &Network, formula: &Formula<Atom>, fairness: Fairness) -> bool {
        let stepper =
            |step: &Transition| ExtendedStepper::new(model, &self.states[step.from], &step.inputs);
        let fair_step = |own: &Transition| {
            let mut step =
                Step { from: own.from, to: own.to, triggers: Vec::new(), answers: Vec::new() };
            for id in model.machine_ids().filter(|_| fairness == Fairness::Strong) {
                let enabled = stepper(own).enabled(id).unwrap();
                for (node, position, edge) in
                    model.machines[id].nodes.iter().enumerate().flat_map(|(at, node)| {
                        node.edges.iter().enumerate().map(move |own| (at, own.0, own.1))
                    })
                {
                    let is_enabled = self.states[own.from].nodes[id.index()].index() == node
                        && enabled.contains(&position);
                    let (number, is_weak) =
                        (100 * id.index() + 10 * node + position, edge.owed == EdgeFairness::Weak);
                    step.triggers.extend(
                        (is_weak || is_enabled && edge.owed != EdgeFairness::None)
                            .then_some(number),
                    );
                    step.answers.extend(
                        if is_enabled { own.edges[id.index()] == Some(position) } else { is_weak }
                            .then_some(number),
                    );
                }
            }
            step
        };
        let atom = |atom: &Atom, step: usize| match atom {
            Atom::Deadlock => self.is_deadlock(model, self.steps[step].from),
            _ => stepper(&self.steps[step]).holds(&Formula::Atom(*atom)),
        };
        let oracle = Oracle {
            states: self.states.len(),
            steps: self.steps.iter().map(fair_step).collect(),
            atom: &atom,
        };
        !oracle.holds(formula)[..self.initial].contains(&false)
    }
}

fn compare(seed: u64, text: &str, seen: &mut BTreeSet<String>) {
    let (model, sources) = machines_of(text);
    let Some(graph) = list(&model) else { return };
    let (system, replay) = (lower_machines(&model), replay_of(&model));
    let outcome =
        check_every_way(Subject { system: &system, model: &*replay, sources: &sources }, seed);
    assert!(!outcome.has_errors(), "{:?}", outcome.notices);
    let (size, has_fault) =
        (outcome.size.as_ref().unwrap(), graph.steps.iter().any(|step| step.is_fault));
    assert_eq!(size.states, Some(graph.states.len().into()));
    assert_eq!(
        size.deadlocks,
        Some(
            (0..graph.states.len())
                .filter(|&state| graph.is_deadlock(&model, state))
                .count()
                .into()
        )
    );
    assert_eq!(
        outcome.answers.iter().any(|own| own.name == NO_FAULT && own.verdict == Verdict::Fails),
        has_fault
    );
    seen.insert(format!("fault: {has_fault}"));
    let answers = outcome.answers.iter().filter(|own| own.name != NO_FAULT && !has_fault);
    for (answer, property) in answers.zip(&model.properties) {
        assert_eq!(
            answer.verdict == Verdict::Holds,
            graph.holds(&model, &property.formula, property.fairness),
            "{}",
            property.text
        );
        seen.insert(format!("{:?} {}", answer.verdict, answer.needs_fair_choice));
    }

    let exported = check_text(Format::Smv, &export::smv::write(&model).unwrap().text);
    assert_eq!(
        exported.size.as_ref().map(|own| &own.states),
        Some(&size.states),
        "{:?}",
        exported.notices
    );
    for answer in &exported.answers {
        let own = outcome.answers.iter().find(|own| own.name == answer.name).unwrap();
        assert!(
            own.verdict == answer.verdict || own.verdict == Verdict::Unknown,
            "{}",
            answer.name
        );
    }

    let unwatched = Network { properties: Vec::new(), ..model.clone() };
    let experiment = Experiment {
        runs: 1,
        until: 60.0,
        warmup: 0.0,
        seed,
        precision: None,
        runs_before: None,
        records: true,
    };
    let simulation = simulate(&unwatched, &experiment, &Limits::default(), &|_, _| {});
    let run = simulation.recording.unwrap();
    let number = |values: &Vec<_>| {
        graph.states.iter().position(|state| state.shown(&model) == *values).unwrap()
    };
    let states: Vec<usize> = run.states.iter().map(number).collect();
    assert!(states[0] < graph.initial);
    for (step, inputs) in run.inputs.iter().enumerate() {
        let is_fault = simulation.violation.is_some() && step + 1 == run.inputs.len();
        let fits = |own: &Transition| {
            (own.from, own.inputs.len(), own.to, own.is_fault)
                == (states[step], inputs.len(), states[step + 1], is_fault)
        };
        assert!(graph.steps.iter().any(fits), "step {step} of {run:?}");
        seen.insert(format!("simulated fault: {is_fault}"));
    }
    assert_eq!(replay.follow(&run).divergence, None);
    let watched = simulate(&model, &experiment, &Limits::default(), &|_, _| {});
    for violation in watched.violation.iter() {
        let answer = outcome.answers.iter().find(|own| own.name == violation.property).unwrap();
        assert!(answer.verdict == Verdict::Fails || has_fault, "{violation:?}");
    }
}

#[test]
fn engine_export_and_simulator_agree_with_the_stepper() {
    let mut seen = BTreeSet::new();
    for seed in seeds(250) {
        let text = project(seed);
        let compared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            compare(seed, &text, &mut seen)
        }));
        assert!(compared.is_ok(), "seed {seed}:\n{text}");
    }
    assert_eq!(seen.len(), 7, "{seen:?}");
}

#[test]
fn intervals_cover_the_true_value_about_95_times_in_100() {
    let (model, _) = machines_of(
        r#"<cxl time="continuous"><machine name="M"><node name="Off" delay="exponential(1)"/><node name="On" out="on" delay="0..4"/>
        <edge from="Off" to="On"/><edge from="On" to="Off"/></machine>
        <measure name="share" average="on"/><measure name="rate" rate="on"/><measure name="first" time-to="on"/>
        <measure name="early" probability="F[0..0.5] on"/><measure name="stay" latency="on" to="!on * M.Off" cancel="0"/></cxl>"#,
    );
    let truths = [2.0 / 3.0, 1.0 / 3.0, 1.0, 1.0 - (-0.5f64).exp(), 2.0];
    let mut covered = [0; 5];
    for seed in 0..200 {
        let experiment = Experiment {
            runs: 30,
            until: 600.0,
            warmup: 20.0,
            seed,
            precision: None,
            runs_before: None,
            records: false,
        };
        let estimates = simulate(&model, &experiment, &Limits::default(), &|_, _| {}).estimates;
        for ((estimate, truth), covered) in estimates.iter().zip(truths).zip(&mut covered) {
            *covered += usize::from(
                estimate.interval.is_some_and(|[low, high]| (low..=high).contains(&truth)),
            );
            assert!(!estimate.is_drifting);
        }
    }
    assert!(covered.iter().all(|count| (180..=198).contains(count)), "{covered:?}");
}
