//! The strategies for SMV programs, each alone on the kind of model that it is there for. The limits
//! are in counted work, which is the same in every run.

use super::options;
use crate::base::limits::Limits;
use crate::check::{Options, Outcome, Subject, check};
use crate::engine::bdd::{Arrangement, Strategy};
use crate::engine::portfolio::Schedule;
use crate::import::smv;
use crate::lang::{Content, Origin, Overrides};
use crate::model::Verdict;
use crate::model::semantics::ProgramReplay;
use crate::system::lower_program;

fn check_within(text: &str, strategy: Strategy, work: u64) -> Outcome {
    let reading = smv::read(Origin::Text(text), &Overrides::default());
    let Content::Program(program) = &reading.content else { panic!("{:?}", reading.diagnostics) };
    let (system, count) = (lower_program(program), !strategy.is_backward);
    let strategy = Strategy { schedule: Schedule::FIRST, ..strategy };
    check(
        Subject { system: &system, model: &ProgramReplay { program }, sources: &reading.sources },
        &Options { count, depth: false, ..options(vec![strategy]) },
        &Limits::default().allowing(work),
    )
}

fn arranged(arrangement: Arrangement) -> Strategy {
    Strategy { arrangement, ..Strategy::first() }
}

fn verdicts(outcome: &Outcome) -> Vec<Verdict> {
    outcome.answers.iter().map(|answer| answer.verdict).collect()
}

#[test]
fn the_data_flow_order_pairs_the_cells_of_two_memories() {
    const CELLS: usize = 24;
    let mut text = format!("MODULE main\nVAR data : boolean; address : 0..{};\n", CELLS - 1);
    for memory in ["main", "copy"] {
        for index in 0..CELLS {
            let name = format!("{memory}{index}");
            text += &format!(
                "VAR {name} : boolean; ASSIGN init({name}) := FALSE;
                next({name}) := address = {index} ? data : {name};\n"
            );
        }
    }
    text += "INVARSPEC main7 = copy7";
    let outcome = check_within(&text, arranged(Arrangement::DataFlow), 50_000);
    assert_eq!(verdicts(&outcome), [Verdict::Holds]);
    assert_eq!(outcome.size.unwrap().states, Some(((2 * CELLS) << CELLS).into()));
}

#[test]
fn the_sequential_order_keeps_the_elements_of_a_sorted_array_apart() {
    let ascending: Vec<String> = (1..30).map(|at| format!("a[{}] <= a[{at}]", at - 1)).collect();
    let text = format!(
        "MODULE main FROZENVAR a : array 0..29 of 0..15; INIT {} INVARSPEC a[0] <= a[29]",
        ascending.join(" & ")
    );
    let outcome = check_within(&text, arranged(Arrangement::Sequential), 100_000);
    assert_eq!(verdicts(&outcome), [Verdict::Holds]);
    // 45 choose 15.
    assert_eq!(outcome.size.unwrap().states, Some(344_867_425_584u64.into()));
}

#[test]
fn a_backward_search_gives_its_own_shortest_run() {
    let text = "MODULE main
        VAR phase : 0..5; hit : boolean; key : unsigned word[4];
        ASSIGN init(phase) := 0; next(phase) := (phase + 1) mod 4;
          init(hit) := FALSE; next(hit) := phase = 2 & key = 0ud4_9 | phase = 5;
        INVARSPEC !hit
        INVARSPEC hit -> phase = 3";
    let [stepwise, _] = Strategy::backward_for_programs();
    let outcome = check_within(text, stepwise, 50_000);
    assert_eq!(verdicts(&outcome), [Verdict::Fails, Verdict::Holds]);
    let trace = &outcome.answers[0].counterexamples[0].trace;
    let column = trace.names.iter().position(|name| name == "hit").unwrap();
    let hits: Vec<String> = trace.states.iter().map(|state| state[column].to_string()).collect();
    assert_eq!(hits.len(), 4);
    assert!(hits[..3].iter().all(|earlier| *earlier != hits[3]), "{hits:?}");
}

#[test]
fn a_constraint_on_the_next_state_need_not_hold_at_the_start() {
    let head = "MODULE main VAR a : boolean; b : boolean; TRANS !(next(a) & next(b))
        SPEC AG EX TRUE SPEC AG AX !(a & b) SPEC EF (a & b) SPEC AG EF (a & !b)";
    for (start, states, can_meet) in [("a & b", 4u8, Verdict::Holds), ("!a", 3, Verdict::Fails)] {
        let outcome = check_within(&format!("{head} INIT {start}"), Strategy::first(), 50_000);
        assert_eq!(verdicts(&outcome), [Verdict::Holds, Verdict::Holds, can_meet, Verdict::Holds]);
        assert_eq!(outcome.size.unwrap().states, Some(states.into()));
    }
}

#[test]
fn the_structural_order_puts_a_subscript_above_its_array() {
    let mut text = "MODULE main VAR a : array 0..11 of 0..3; i : 0..11; ASSIGN\n".to_owned();
    for at in 0..12 {
        text += &format!("init(a[{at}]) := {}; next(a[{at}]) := max(a[{at}], a[i]);\n", at % 4);
    }
    text += "SPEC AG EF a[0] = 3";
    let outcome = check_within(&text, Strategy::first(), 100_000);
    assert_eq!(verdicts(&outcome), [Verdict::Holds]);
}
