//! Random bounded models with data, delays and interleaving. The symbolic engine and the simulator
//! are compared with the reference semantics, and the SMV export with the engine.

use std::collections::{BTreeSet, HashMap};

use super::oracle::{Oracle, OracleStep};
use super::random::{Logic, TestRng};
use super::reference_graph::ReferenceGraph;
use super::{check_every_way, check_text, machines_of, seeds};
use crate::base::limits::Limits;
use crate::check::Subject;
use crate::export;
use crate::import::Format;
use crate::model::semantics::{NetworkRun, NetworkTransition, Semantics, State, Trace, replay_of};
use crate::model::{Atom, EdgeFairness, Fairness, Formula, NO_FAULT, Network, StepInputs, Verdict};
use crate::simulate::{Experiment, simulate};
use crate::system::lower_machines;

struct ExtendedGenerator {
    rng: TestRng,
    avoids_faults: bool,
}

impl ExtendedGenerator {
    fn number(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self
                .rng
                .one_of(&["x", "x", "y", "a[0]", "a[x % 2]", "1", "2", "-1"])
                .to_owned();
        }
        let (a, b) = (self.number(depth - 1), self.number(0));
        match self.rng.below(if self.avoids_faults { 8 } else { 10 }) {
            0 | 1 => format!("({a} {} {b})", self.rng.one_of(&["+", "-", "*", "&", "|"])),
            2 => format!(
                "({a} {} {})",
                self.rng.one_of(&["/", "%"]),
                self.rng.one_of(&["2", "3", "-2", "(x + 1)", "(-1 - x)"])
            ),
            3 => format!("{}({a}, {b})", self.rng.one_of(&["min", "max", "gap"])),
            4 => format!("({} ? {a} : {b})", self.truth(depth - 1)),
            5 => format!("{}({a} * 0.5)", self.rng.one_of(&["floor", "ceil", "round"])),
            6 => format!("abs({a})"),
            7 => b,
            // A fault among constants would be refused by the reader.
            8 => format!(
                "({a} {} {})",
                self.rng.one_of(&["/", "%", "<<"]),
                if b == "-1" { "y" } else { &b }
            ),
            _ => format!("a[{a}]"),
        }
    }

    fn truth(&mut self, depth: usize) -> String {
        let comparison = format!(
            "{} {} {}",
            self.number(depth),
            self.rng.one_of(&["<", "<=", ">", ">=", "==", "!="]),
            self.number(0)
        );
        if self.rng.one_in(4) {
            format!("({comparison} {} !b)", self.rng.one_of(&["&&", "||"]))
        } else {
            format!("({comparison})")
        }
    }

    fn statement(&mut self, targets: &[&str], depth: usize) -> String {
        let (target, value) = (self.rng.one_of(targets), self.number(1));
        let drawn = self.rng.one_of(&["", "", "", " + randint(0, x)", " + bernoulli(x / 2)"]);
        let assignment = match self.avoids_faults || !self.rng.one_in(4) {
            true => format!(
                "{target} = ({value}{drawn}) % 2 + {};",
                if target == "x" { "b" } else { "0" }
            ),
            false => format!("{target} {} {value};", self.rng.one_of(&["=", "+="])),
        };
        match self.rng.below(if depth == 0 { 1 } else { 7 }) {
            1 => format!(
                "if {} {assignment} else {}",
                self.truth(1),
                self.statement(targets, depth - 1)
            ),
            2 => format!("{{ {assignment} {} }}", self.statement(targets, depth - 1)),
            3 => {
                let jump = self.rng.one_of(&["break", "continue", "return"]);
                format!(
                    "for (int k = 0; k < min(x + 1, 2); k++) {{ if {} {jump}; {assignment} }}",
                    self.truth(0)
                )
            }
            4 if !self.avoids_faults => format!("while (y == {}) {{}}", self.rng.below(3)),
            _ => assignment,
        }
    }

    fn guard(&mut self, machines: usize) -> String {
        let (data, node) = (
            format!("{{{}}}", self.truth(1)),
            format!("M{}.n{}", self.rng.below(machines), self.rng.below(2)),
        );
        let atoms = [data.as_str(), &data, &node, "i", "!i", "1"];
        let (a, b) = (self.rng.one_of(&atoms), self.rng.one_of(&atoms));
        if self.rng.one_in(3) {
            format!("{a} {} {b}", self.rng.one_of(&["*", "+", "^", "->"]))
        } else {
            a.to_owned()
        }
    }
}

pub fn project(seed: u64) -> String {
    let mut generator =
        ExtendedGenerator { rng: TestRng::new(seed), avoids_faults: !seed.is_multiple_of(4) };
    let (machines, is_interleaved) = (1 + generator.rng.below(3), generator.rng.one_in(2));
    let mut text = r#"<input name="i" probability="0.5"/><var name="x" min="0" max="2" init="1"/><var name="y" min="-1" max="1"/>
        <var name="b" type="bool"/><var name="a" size="2" min="0" max="1"/>
        <function>int gap(int p, int q) { if (p > q) return p - q; return q - p; }</function>"#.to_owned();
    for machine in 0..machines {
        let by_machine: [&[&str]; 3] = [&["x", "b"], &["y"], &["a[0]", "a[b]"]];
        let targets = if is_interleaved || !generator.avoids_faults {
            by_machine.concat()
        } else {
            by_machine[machine].to_vec()
        };
        let nodes = 2 + generator.rng.below(2);
        let otherwise =
            if !generator.avoids_faults && generator.rng.one_in(6) { "error" } else { "stay" };
        text += &format!("\n<machine name=\"M{machine}\" otherwise=\"{otherwise}\">");
        for node in 0..nodes {
            let delay = generator.rng.one_of(&[
                "",
                "",
                "",
                "",
                r#"delay="2""#,
                r#"delay="1..3""#,
                r#"delay="x""#,
                r#"delay="uniform(0.5, 2)""#,
            ]);
            let entry = if generator.rng.one_in(5) {
                generator.statement(&targets, 0)
            } else {
                String::new()
            };
            text += &format!(
                "\n<node name=\"n{node}\" {delay} final=\"{}\" entry=\"{entry}\"/>",
                generator.rng.one_in(8)
            );
            for nth in 0..generator.rng.one_of(&[0, 1, 1, 1, 2, 2, 2, 3]) {
                let to = if nth == 0 { (node + 1) % nodes } else { generator.rng.below(nodes) };
                let guard = if generator.rng.one_in(6) {
                    "else".to_owned()
                } else {
                    generator.guard(machines)
                };
                let action = if generator.rng.one_in(2) {
                    generator.statement(&targets, 2)
                } else {
                    String::new()
                };
                let extra = generator.rng.one_of(&[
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
        let [p, q] = [
            format!("{{{}}}", generator.truth(0)),
            format!("M{}.n1", generator.rng.below(machines)),
        ];
        let fairness = generator.rng.one_of(&["none", "strong", "strong"]);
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

pub struct NumberedTransition {
    pub from: usize,
    pub inputs: StepInputs,
    /// By machine.
    pub edges: Vec<Option<usize>>,
    pub to: usize,
    pub is_fault: bool,
}

pub struct StateSpace {
    pub states: Vec<State>,
    pub initial: usize,
    pub steps: Vec<NumberedTransition>,
}

/// All that the environment can do in a step, whatever the assumptions.
pub fn every_input(model: &Network) -> Vec<StepInputs> {
    let mut all = vec![StepInputs::default()];
    for signal in model.inputs() {
        let mut raising = all.clone();
        raising.iter_mut().for_each(|inputs| inputs.raised.push(signal));
        all.extend(raising);
    }
    for input in &model.extension.inputs {
        let with = |value: i64, inputs: &StepInputs| StepInputs {
            values: [&inputs.values[..], &[value]].concat(),
            ..inputs.clone()
        };
        let values = input.ends[0]..=input.ends[1];
        all = values.flat_map(|value| all.iter().map(move |inputs| with(value, inputs))).collect();
    }
    all
}

impl NumberedTransition {
    /// Whether its inputs are those that a trace lists for a step.
    pub fn has_inputs(&self, model: &Network, listed: &[std::sync::Arc<str>]) -> bool {
        let raised = self.inputs.raised.iter().map(|&id| model.signals[id].name.clone());
        let typed = model.extension.inputs.iter().zip(&self.inputs.values);
        let texts = raised.chain(typed.map(|(input, &value)| input.text(value)));
        texts.eq(listed.iter().map(ToString::to_string))
    }
}

/// The reachable states and steps, unless there are too many for the oracle.
pub fn list(model: &Network) -> Option<StateSpace> {
    let semantics = Semantics::new(model);
    let states = semantics.initial().list();
    let mut numbers: HashMap<State, usize> = states.iter().cloned().zip(0..).collect();
    let (mut graph, mut from) =
        (StateSpace { initial: states.len(), states, steps: Vec::new() }, 0);
    while let Some(state) = graph.states.get(from).cloned() {
        for inputs in every_input(model) {
            for NetworkTransition { edges, target, is_fault } in
                semantics.transitions(&state, &inputs)
            {
                let to = *numbers.entry(target).or_insert_with_key(|target| {
                    graph.states.push(target.clone());
                    graph.states.len() - 1
                });
                graph.steps.push(NumberedTransition {
                    from,
                    inputs: inputs.clone(),
                    edges,
                    to,
                    is_fault,
                });
            }
        }
        from += 1;
        (graph.steps.len() < 1500).then_some(())?;
    }
    Some(graph)
}

impl StateSpace {
    pub fn is_deadlock(&self, model: &Network, state: usize) -> bool {
        let ending = model
            .machines
            .iter()
            .zip(&self.states[state].nodes)
            .filter(|(machine, _)| machine.nodes.iter().any(|node| node.is_final));
        let ends: Vec<bool> = ending.map(|(machine, &node)| machine.nodes[node].is_final).collect();
        let is_move = |step: &NumberedTransition| {
            let takes_an_edge = step.edges.iter().any(Option::is_some);
            step.to != state || step.is_fault || model.extension.steps_take_edges && takes_an_edge
        };
        (ends.is_empty() || ends.contains(&false))
            && !self.steps.iter().any(|step| step.from == state && is_move(step))
    }

    pub fn atom(&self, model: &Network, atom: Atom, step: &NumberedTransition) -> bool {
        let state = &self.states[step.from];
        match atom {
            Atom::Deadlock => self.is_deadlock(model, step.from),
            Atom::Takes(id, name) => step.edges[id.index()].is_some_and(|position| {
                let edge = &model.machines[id].nodes[state.nodes[id.index()]].edges[position];
                model.is_named(edge, name)
            }),
            _ => {
                Semantics::new(model).configuration(state, &step.inputs).holds(&Formula::Atom(atom))
            }
        }
    }

    /// Its steps, each with the conditions of fairness that it triggers and answers.
    pub fn fair_steps(&self, model: &Network, fairness: Fairness) -> Vec<OracleStep> {
        let configuration = |step: &NumberedTransition| {
            Semantics::new(model).configuration(&self.states[step.from], &step.inputs)
        };
        let fair_step = |transition: &NumberedTransition| {
            let mut step = OracleStep {
                from: transition.from,
                to: transition.to,
                triggers: Vec::new(),
                answers: Vec::new(),
            };
            for id in model.machine_ids().filter(|_| fairness == Fairness::Strong) {
                let enabled = configuration(transition).enabled(id).unwrap();
                for (node, position, edge) in
                    model.machines[id].nodes.iter().enumerate().flat_map(|(at, node)| {
                        node.edges
                            .iter()
                            .enumerate()
                            .map(move |(position, edge)| (at, position, edge))
                    })
                {
                    let is_enabled = self.states[transition.from].nodes[id.index()].index() == node
                        && enabled.contains(&position);
                    let (number, is_weak) = (
                        1000 * id.index() + 100 * node + position,
                        edge.fairness == EdgeFairness::Weak,
                    );
                    step.triggers.extend(
                        (is_weak || is_enabled && edge.fairness != EdgeFairness::None)
                            .then_some(number),
                    );
                    step.answers.extend(
                        if is_enabled {
                            transition.edges[id.index()] == Some(position)
                        } else {
                            is_weak
                        }
                        .then_some(number),
                    );
                }
            }
            step
        };
        self.steps.iter().map(fair_step).collect()
    }

    pub fn holds(&self, model: &Network, formula: &Formula<Atom>, fairness: Fairness) -> bool {
        let atom = |atom: &Atom, step: usize| self.atom(model, *atom, &self.steps[step]);
        let oracle = Oracle {
            states: self.states.len(),
            steps: self.fair_steps(model, fairness),
            atom: &atom,
        };
        !oracle.holds(formula)[..self.initial].contains(&false)
    }
}

pub fn one_recorded_run(seed: u64) -> Experiment {
    Experiment {
        runs: 1,
        until: 60.0,
        warmup: 0.0,
        seed,
        precision: None,
        runs_before: None,
        records: true,
    }
}

pub fn compare(seed: u64, text: &str, seen: &mut BTreeSet<String>) {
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
        outcome
            .answers
            .iter()
            .any(|answer| answer.name == NO_FAULT && answer.verdict == Verdict::Fails),
        has_fault
    );
    seen.insert(format!("fault: {has_fault}"));
    let answers = outcome.answers.iter().filter(|answer| answer.name != NO_FAULT && !has_fault);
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
        exported.size.as_ref().map(|size| &size.states),
        Some(&size.states),
        "{:?}",
        exported.notices
    );
    for answer in &exported.answers {
        let original =
            outcome.answers.iter().find(|original| original.name == answer.name).unwrap();
        assert!(
            original.verdict == answer.verdict || original.verdict == Verdict::Unknown,
            "{}",
            answer.name
        );
    }

    let unwatched = Network { properties: Vec::new(), ..model.clone() };
    let experiment = one_recorded_run(seed);
    let simulation = simulate(&unwatched, &experiment, &Limits::default(), &|_, _| {});
    let run = simulation.recording.unwrap();
    let number = |values: &Vec<_>| {
        graph.states.iter().position(|state| state.shown(&model) == *values).unwrap()
    };
    let states: Vec<usize> = run.states.iter().map(number).collect();
    assert!(states[0] < graph.initial);
    for (step, inputs) in run.inputs.iter().enumerate() {
        let is_fault = simulation.violation.is_some() && step + 1 == run.inputs.len();
        let fits = |transition: &NumberedTransition| {
            (transition.from, transition.to, transition.is_fault)
                == (states[step], states[step + 1], is_fault)
                && transition.has_inputs(&model, inputs)
        };
        assert!(graph.steps.iter().any(fits), "step {step} of {run:?}");
        seen.insert(format!("simulated fault: {is_fault}"));
    }
    assert_eq!(replay.follow(&run).divergence, None);
    let watched = simulate(&model, &experiment, &Limits::default(), &|_, _| {});
    let only_deadlock = Network { properties: vec![crate::model::no_deadlock()], ..model.clone() };
    let ended = simulate(&only_deadlock, &experiment, &Limits::default(), &|_, _| {});
    let last = number(ended.recording.as_ref().unwrap().states.last().unwrap());
    assert_eq!(
        ended.violation.is_some_and(|violation| violation.property != NO_FAULT),
        graph.is_deadlock(&model, last)
    );
    for violation in watched.violation.iter() {
        let answer =
            outcome.answers.iter().find(|answer| answer.name == violation.property).unwrap();
        assert!(answer.verdict == Verdict::Fails || has_fault, "{violation:?}");
    }
}

#[test]
fn engine_export_and_simulator_agree_with_the_reference() {
    let mut seen = BTreeSet::new();
    for seed in seeds(150) {
        let text = project(seed);
        let compared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            compare(seed, &text, &mut seen)
        }));
        assert!(compared.is_ok(), "seed {seed}:\n{text}");
    }
    assert_eq!(seen.len(), 7, "{seen:?}");
}

/// Replay tests membership without listing successors, so it is compared with the list.
#[test]
fn replay_accepts_exactly_the_listed_successors() {
    let mut answers = BTreeSet::new();
    let in_dve = seeds(30).map(|seed| (seed, super::dve::project(seed)));
    for (seed, text) in seeds(120).map(|seed| (seed, project(seed))).chain(in_dve) {
        let (model, _) = machines_of(&text);
        let Some(graph) = list(&model) else { continue };
        let (replay, states) = (replay_of(&model), graph.states.len().min(20));
        for (from, to) in (0..states * states).map(|pair| (pair / states, pair % states)) {
            let run = NetworkRun {
                states: [from, to].map(|state| graph.states[state].clone()).into(),
                inputs: vec![StepInputs::default()],
                ..NetworkRun::default()
            };
            // A trace that is cut from a longer run need not start in an initial state.
            let divergence =
                replay.follow(&Trace { first_step: 1, ..run.named(&model) }).divergence;
            let mut without_inputs =
                graph.steps.iter().filter(|step| step.inputs.raised.is_empty());
            let is_listed = without_inputs.any(|step| (step.from, step.to) == (from, to));
            assert_eq!(
                divergence.is_none(),
                is_listed,
                "seed {seed}, {from} to {to}: {divergence:?}"
            );
            answers.insert(is_listed);
        }
    }
    assert_eq!(answers.len(), 2);
}

/// Returns the length of the run.
fn simulate_and_follow(model: &Network, seed: u64, text: &str) -> usize {
    let simulation = simulate(model, &one_recorded_run(seed), &Limits::default(), &|_, _| {});
    let run = simulation.recording.unwrap();
    assert_eq!(replay_of(model).follow(&run).divergence, None, "seed {seed}:\n{text}");
    run.inputs.len()
}

/// These models have `else` edges, emitted signals and assumptions, which the extended ones lack.
#[test]
fn simulated_runs_of_plain_models_are_runs_of_the_reference() {
    let mut steps = 0;
    for seed in seeds(200) {
        let text = super::random::project(seed, Logic::Ctl);
        let model = Network { properties: Vec::new(), ..machines_of(&text).0 };
        // Where no inputs meet the assumptions, the simulator reports that and takes no step.
        let semantics = Semantics::new(&model);
        let all_inputs = StepInputs::from(Vec::from_iter(model.inputs()));
        if ReferenceGraph::of(&model)
            .states
            .into_iter()
            .any(|nodes| semantics.transitions(&State::at(&model, nodes), &all_inputs).is_empty())
        {
            continue;
        }
        steps += simulate_and_follow(&model, seed, &text);
    }
    assert!(steps > 1000, "{steps}");
}

#[test]
fn simulated_runs_in_continuous_time_are_runs_of_the_reference() {
    let mut steps = 0;
    for seed in seeds(100) {
        // Every node gets a positive delay that nothing interrupts, so that time always passes.
        let text = project(seed)
            .replace("<cxl ", r#"<cxl time="continuous" "#)
            .replace(r#"probability="0.5""#, r#"every="exponential(1)""#)
            .replace(r#"delay="x""#, r#"delay="x + 1""#)
            .replace("  final=", r#" delay="exponential(1)" final="#)
            .replace(r#"interrupt="true""#, "");
        let model = Network { properties: Vec::new(), ..machines_of(&text).0 };
        steps += simulate_and_follow(&model, seed, &text);
    }
    assert!(steps > 1000, "{steps}");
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
