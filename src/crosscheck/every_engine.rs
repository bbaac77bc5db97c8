//! Small models whose edges have names, and each engine by itself on such a model.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::extended::{NumberedTransition, StateSpace};
use super::oracle::{Oracle, OracleStep};
use super::random::TestRng;
use super::{check_every_way, extended, machines_of, options, slicing};
use crate::base::Sources;
use crate::base::limits::Limits;
use crate::check::{Engines, Options, Outcome, Subject, check, check_explicitly, check_reduced};
use crate::engine::bdd::Strategy;
use crate::engine::explicit::ExplicitSettings;
use crate::engine::portfolio::Schedule;
use crate::engine::zones::{ZoneEngine, ZoneTuning};
use crate::model::semantics::{Trace, replay_of};
use crate::model::{Atom, Formula, Network, Verdict};
use crate::system::lower_machines;

/// Two machines with the input `i`, the nodes `n0` and `n1`, and edges `a` and `b`. Many edges are
/// parallel, and half of the models have neither data nor delays. `claims` goes after the machines.
pub fn project(rng: &mut TestRng, claims: &str) -> String {
    let is_plain = rng.one_in(2);
    let schedule = if !is_plain && rng.one_in(2) { "interleaved" } else { "lockstep" };
    let mut text = format!(r#"<cxl schedule="{schedule}"><input name="i"/>"#);
    let is_sparse = rng.one_in(4);
    for machine in 0..2 {
        _ = write!(text, "\n<machine name=\"M{machine}\">");
        text += if is_plain { "" } else { r#"<var name="x" min="0" max="1"/>"# };
        for node in 0..2 {
            let delay = rng.one_of(&["", "", r#"delay="3""#, r#"delay="1..2""#]);
            _ = write!(text, "<node name=\"n{node}\" {}/>", if is_plain { "" } else { delay });
        }
        for position in 0..if is_sparse { 3 } else { 3 + rng.below(4) } {
            let name = match position {
                0 | 1 => ["a", "b"][position],
                _ => rng.one_of(&["a", "b", "c", ""]),
            };
            let name = if name.is_empty() { String::new() } else { format!("name=\"{name}\"") };
            let [from, to] = match position {
                0 | 1 => [position, 1 - position],
                2 if is_sparse => [0, 0],
                _ => [rng.below(2), rng.below(2)],
            };
            let guard = rng.one_of(&["1", "1", "1", "i", "!i", "else", "M0.n1", "M1.n0"]);
            let action = if is_plain { "" } else { rng.one_of(&["", "", "x = 1 - x;", "x = 0;"]) };
            let fair = rng.one_of(&["strong", "strong", "weak", "none"]);
            _ = write!(
                text,
                "\n<edge {name} from=\"n{from}\" to=\"n{to}\" guard=\"{guard}\" do=\"{action}\" fair=\"{fair}\"/>"
            );
        }
        text += "</machine>";
    }
    format!("{text}\n{claims}</cxl>")
}

/// `shape` with a random atom for each `#`, which may speak of a step, and for each `@`.
pub fn filled(rng: &mut TestRng, shape: &str) -> String {
    let atoms = ["M0.n0", "M1.n1", "M0.n1", "M0.a", "M0.b", "M1.a", "M1.b", "i"];
    let fill = |letter: char| match letter {
        '#' | '@' => {
            let atom = rng.one_of(if letter == '#' { &atoms[1..] } else { &atoms[..3] });
            format!("{}{atom}", rng.one_of(&["", "", "!"]))
        }
        _ => letter.to_string(),
    };
    shape.chars().map(fill).collect()
}

/// The first outcome is that of BDDs. The others may leave questions open.
pub fn outcomes(model: &Network, sources: &Sources, seed: u64) -> Vec<(&'static str, Outcome)> {
    let (system, replay, limits) = (lower_machines(model), replay_of(model), Limits::default());
    let subject = Subject { system: &system, model: &*replay, sources };
    let (whole, usual) = (check_every_way(subject, seed), options(vec![Strategy::first()]));
    let tuning = ZoneTuning { fewest_clock_values: 2, longest_exact_count: 0 };
    let zones = Some((ZoneEngine { model, tuning, boost: 1 }, Schedule::FIRST));
    let engines = Engines { zones, ..Engines::only(Vec::new()) };
    let by_zones = Options { count: false, depth: false, engines, ..usual.clone() };
    let settings = ExplicitSettings { room: 100, ..ExplicitSettings::default() };
    let sliced = slicing::compare(subject, seed, &whole).0;
    let outcomes = vec![
        ("BDDs", whole),
        ("slices", sliced),
        ("zones", check(subject, &by_zones, &limits)),
        ("search", check_explicitly(model, sources, settings, &usual, &limits).unwrap()),
        ("reduction", check_reduced(model, sources, &usual, &limits)),
    ];
    for (engine, outcome) in &outcomes {
        assert!(!outcome.has_errors(), "{engine}: {:?}", outcome.notices);
    }
    outcomes
}

/// Holds BDDs, the SMV export and the simulator to the reference semantics, and the other engines to
/// BDDs. Returns the verdicts that each engine gave; none if the model is too large.
pub fn hold_to_the_reference(text: &str, seed: u64) -> BTreeSet<String> {
    let compare = || {
        let ((model, sources), mut seen) = (machines_of(text), BTreeSet::new());
        let Some(graph) = extended::list(&model) else { return seen };
        extended::compare(seed, text, &mut BTreeSet::new());
        let outcomes = outcomes(&model, &sources, seed);
        for (engine, outcome) in &outcomes {
            let counted = outcome.size.as_ref().and_then(|size| size.states.clone());
            assert!(*engine != "search" || counted == Some(graph.states.len().into()));
            for answer in outcome.answers.iter().filter(|found| found.verdict != Verdict::Unknown) {
                let whole = outcomes[0].1.answers.iter().find(|whole| whole.name == answer.name);
                let expected = whole.unwrap().verdict;
                assert!(
                    [answer.verdict, Verdict::Unknown].contains(&expected),
                    "{engine}: {}",
                    answer.name
                );
                seen.insert(format!("{engine}: {:?}", answer.verdict));
                for run in answer.counterexamples.iter().filter(|run| run.trace.fault.is_none()) {
                    assert_eq!(replay_of(&model).follow(&run.trace).divergence, None);
                }
            }
        }
        seen
    };
    std::panic::catch_unwind(compare).unwrap_or_else(|_| panic!("seed {seed}:\n{text}"))
}

impl StateSpace {
    pub fn labels(&self, model: &Network, step: &NumberedTransition) -> Vec<String> {
        let machines = model.machine_ids().zip(&self.states[step.from].nodes).zip(&step.edges);
        machines
            .filter_map(|((id, &node), &edge)| {
                model.edge_label(id, &model.machines[id].nodes[node].edges[edge?])
            })
            .collect()
    }

    /// For each step of an unfolded trace, one with the same states, inputs and named edges.
    pub fn steps_of(&self, model: &Network, trace: &Trace) -> Vec<&NumberedTransition> {
        let shown = Vec::from_iter(self.states.iter().map(|state| state.shown(model)));
        let find = |entry: usize| {
            let fits = |step: &&NumberedTransition| {
                shown[step.from] == trace.states[entry]
                    && shown[step.to] == trace.state_after(entry)
                    && step.has_inputs(model, &trace.inputs[entry])
                    && self
                        .labels(model, step)
                        .iter()
                        .map(String::as_str)
                        .eq(trace.edges[entry].iter().map(|label| &**label))
            };
            self.steps.iter().find(fits).unwrap_or_else(|| panic!("step {entry} of {trace:?}"))
        };
        (0..trace.inputs.len()).map(find).collect()
    }

    /// Whether a linear `formula` is false of the loop of a trace, or of every way to go on from it.
    pub fn is_refuted_by(&self, model: &Network, formula: &Formula<Atom>, trace: &Trace) -> bool {
        let (taken, first) = (self.steps_of(model, trace), self.states.len());
        let Some(last) = taken.last() else { return true };
        let end = trace.loop_to.map_or(last.to, |start| first + start);
        let own = (0..taken.len())
            .map(|at| [first + at, if at + 1 < taken.len() { first + at + 1 } else { end }]);
        let ends = self.steps.iter().map(|step| [step.from, step.to]).chain(own);
        let steps = Vec::from_iter(self.steps.iter().chain(taken.iter().copied()));
        let oracle = Oracle {
            states: first + taken.len(),
            steps: ends
                .map(|[from, to]| OracleStep {
                    from,
                    to,
                    triggers: Vec::new(),
                    answers: Vec::new(),
                })
                .collect(),
            atom: &|atom: &Atom, step: usize| self.atom(model, *atom, steps[step]),
        };
        !oracle.holds(&formula.operands()[0].clone().under(crate::model::Operator::SomePath))[first]
    }
}
