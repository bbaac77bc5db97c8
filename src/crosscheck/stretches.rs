//! Replay of a series of equal steps against replay of each of its steps, on random counters.

use super::random::TestRng;
use super::{machines_of, seeds};
use crate::model::Network;
use crate::model::semantics::{NetworkRun, Semantics, State, Trace, replay_of};

const VARIABLES: [&str; 4] = ["a", "b", "r[0]", "r[1]"];

fn number(rng: &mut TestRng) -> String {
    format!("({})", rng.below(70) as i64 - 20)
}

fn term(rng: &mut TestRng, depth: usize) -> String {
    if depth == 0 || rng.one_in(4) {
        return rng.one_of(&VARIABLES).to_owned();
    }
    let x = term(rng, depth - 1);
    let y = if rng.one_in(3) { number(rng) } else { term(rng, depth - 1) };
    let divisor = rng.one_of(&["2", "7", "16", "25", "(-9)"]);
    match rng.below(17) {
        0 | 1 => format!("({x} + {y})"),
        2 => format!("({x} - {y})"),
        3 => format!("({x} * {y})"),
        4 => format!("({x} / {divisor})"),
        5 => format!("({x} % {divisor})"),
        6 => format!("({} / {x})", number(rng)),
        7 => format!("{}({x}, {y})", rng.one_of(&["min", "max"])),
        8 => format!("abs({x})"),
        9 => format!("({x} {} {})", rng.one_of(&["&amp;", "|", "^"]), rng.one_of(&[15, 31, 20])),
        10 => format!("({x} >> {})", rng.below(6)),
        11 => format!("({x} &lt;&lt; {})", rng.one_of(&[1, 3, 58])),
        12 => format!("({} ? {x} : {y})", test(rng, depth - 1)),
        13 => format!("r[{x} / 30]"),
        14 => format!("floor({x} * 0.3)"),
        15 => format!("tens({x})"),
        _ => format!("({x} * {divisor})"),
    }
}

fn test(rng: &mut TestRng, depth: usize) -> String {
    let comparison = rng.one_of(&["&lt;", "&lt;=", ">", ">=", "==", "!=", "!=", "!="]);
    let bound = if rng.one_in(3) { term(rng, depth) } else { number(rng) };
    format!("({} {comparison} {bound})", term(rng, depth))
}

fn action(rng: &mut TestRng, own: &[&str]) -> String {
    let (x, step) = (rng.one_of(own), rng.one_of(&[1, 1, 2, -1, -3]));
    match rng.below(11) {
        0..3 => format!("{x} += {step};"),
        3 => format!("if {} {x} += {step};", test(rng, 2)),
        4 => format!("{x} = min({x} + {step}, {});", term(rng, 1)),
        5 => format!("{x} = ({x} + {step}) % 37;"),
        6 => format!("{x} += randint(0, {});", rng.one_of(&["2", "2", "abs(b - 9)"])),
        7 => format!("{x} = {};", term(rng, 2)),
        8 => format!("{x} += {} ? {step} : 0;", test(rng, 2)),
        9 => format!("{x} += {step}; if {} {x} += {step};", test(rng, 1)),
        _ => format!("{x} += {step}; {} += 1;", rng.one_of(own)),
    }
}

fn machine(rng: &mut TestRng, name: &str, own: &[&str], further_edges: &str) -> String {
    let edge = |rng: &mut TestRng, to: &str| {
        let guard = match rng.below(3) {
            0 if to == "A" => "!back".to_owned(),
            _ => format!("!back * {{{}}}", test(rng, 2)),
        };
        let (fair, action) = (rng.one_of(&["strong", "weak", "none"]), action(rng, own));
        format!(r#"<edge from="A" to="{to}" guard="{guard}" fair="{fair}" do="{action}"/>"#)
    };
    let targets = ["A", "B", "A"].into_iter().take(1 + rng.below(3));
    let edges: String = targets.map(|to| edge(rng, to)).collect();
    format!(
        r#"<machine name="{name}"><node name="A"/><node name="B"/>{edges}{further_edges}</machine>"#
    )
}

/// The input `back` leads to the initial values, and so closes a loop.
fn project(rng: &mut TestRng) -> String {
    let back = r#"<edge from="A" to="A" guard="back" do="a = 3; b = 10; r[0] = 0; r[1] = 0;"/>"#;
    let mut parts = machine(rng, "M", &["a", "r[0]"], back);
    let choices = [
        machine(rng, "N", &["b", "r[1]"], ""),
        format!(
            r#"<machine name="T"><node name="A" delay="40"/><node name="B"/><edge from="A" to="B"/>
               <edge from="A" to="B" interrupt="true" guard="{{{}}}"/></machine>"#,
            test(rng, 1)
        ),
        format!(r#"<assume guard="{{{}}}"/>"#, test(rng, 1)),
        format!(r#"<fair guard="{{{}}}"/>"#, test(rng, 2)),
    ];
    parts.extend(choices.into_iter().zip([2, 5, 6, 2]).filter(|c| rng.one_in(c.1)).map(|c| c.0));
    format!(
        r#"<cxl version="1"{}><input name="back"/>
           <var name="a" min="-50" max="90" init="3"/><var name="b" min="-50" max="90" init="10"/>
           <var name="r" size="2" min="-50" max="90" init="0"/>
           <function name="tens" params="int x" returns="int">
             int n = 0; while (x >= 10) {{ x -= 10; n++; if (n == 4) break; }} return n;
           </function>{parts}</cxl>"#,
        if rng.one_in(3) { r#" schedule="interleaved""# } else { "" }
    )
}

/// Claims that the step from `source` to `next` is repeated, and that one more leads back.
fn lasso(model: &Network, source: &State, next: &State, steps: i64) -> Trace {
    let extended = |from: &[i64], to: &[i64]| {
        from.iter().zip(to).map(|(from, to)| from + (to - from) * steps).collect()
    };
    let end = State {
        nodes: source.nodes.clone(),
        values: extended(&source.values, &next.values),
        waits: extended(&source.waits, &next.waits),
    };
    let run = NetworkRun {
        states: vec![source.clone(), end],
        inputs: vec![Default::default(), Vec::from_iter(model.inputs()).into()],
        loop_to: Some(0),
        edges: Vec::new(),
        repeats: vec![steps as u64, 1],
    };
    run.named(model)
}

#[test]
fn equal_steps_are_judged_as_they_are_one_by_one() {
    let (mut fair, mut unfair, mut broken_midway) = (0, 0, 0);
    for seed in seeds(1500) {
        let mut rng = TestRng::new(seed);
        let text = project(&mut rng);
        let model = machines_of(&text).0;
        let (semantics, replay) = (Semantics::new(&model), replay_of(&model));
        let source = semantics.initial().list().remove(0);
        let mut steps = semantics.transitions(&source, &Default::default());
        steps.retain(|step| step.target.nodes == source.nodes && step.target != source);
        for step in steps.iter().take(3) {
            for length in [2 + rng.below(25), 100] {
                let trace = lasso(&model, &source, &step.target, length as i64);
                let (folded, each) = (replay.follow(&trace), replay.follow(&trace.unfolded()));
                assert_eq!(folded.divergence, each.divergence, "seed {seed}\n{text}");
                assert_eq!(folded.unfairness, each.unfairness, "seed {seed}\n{text}");
                assert_eq!(*folded.trace.unfolded(), each.trace, "seed {seed}\n{text}");
                match (each.divergence, each.unfairness) {
                    (None, None) => fair += 1,
                    (None, Some(_)) => unfair += 1,
                    _ => {
                        broken_midway += usize::from((3..length).contains(&each.trace.states.len()))
                    }
                }
            }
        }
    }
    assert!(fair.min(unfair).min(broken_midway) > 50, "{fair} {unfair} {broken_midway}");
}
