//! Values of every kind of type: as a trace shows and reads them, and in generated C.

use rayon::prelude::*;

use super::extended::one_recorded_run;
use super::random::TestRng;
use super::{generated_c, machines_of, seeds};
use crate::base::limits::Limits;
use crate::import::saved_traces;
use crate::model::semantics::{NetworkRun, Trace, Value, replay_of};
use crate::report::json;
use crate::simulate::simulate;

const DECLARATIONS: &str = r#"
<enum name="Colour" values="Red, Reddish, TRUE"/><enum name="Side" values="Left, Right"/>
<record name="Frame"><field name="len" type="1..3"/><field name="colour" type="Colour"/></record>
<record name="Box"><field name="int" type="array[Side] of bool"/><field name="frames" type="queue[2] of Frame"/>
  <field name="marks" type="set of -1..1"/></record>
<var name="c" type="Colour"/><var name="side" type="Side" init="Right"/><var name="n" type="0..2"/>
<var name="f" type="Frame"/><var name="box" type="Box"/><var name="seen" type="set of Frame"/>
<var name="grid" type="array[1..2] of array[3] of Colour"/><var name="links" type="array[Side] of queue[2] of Side"/>
<var name="levels" type="queue[2] of real"/>
<function>int bump() { n = (n + 1) % 3; return n; }</function>"#;

const ACTIONS: [&str; 18] = [
    "n = (n + 1) % 3;",
    "c = c == Red ? Reddish : TRUE;",
    "c = grid[1 + n % 2][n];",
    "c = (Colour)(((int)c + 2) % 3);",
    "side = side != Left ? Left : Right;",
    "f = Frame { len: n + 1, colour: c };",
    "if (!box.frames.full) box.frames.push(f);",
    "if (!box.frames.empty) f = box.frames.pop();",
    "box.frames[n % 2].colour = Reddish;",
    "box.'int'[side] = !box.'int'[Left];",
    "if (box.marks.contains(n - 1)) box.marks.remove(n - 1); else box.marks.add(n - 1);",
    "seen.add(f);",
    "grid[1 + n % 2][2 - n] = c;",
    "f.colour = grid[2][bump()];",
    "grid[n][1] = TRUE;",
    "if (!links[side].full) links[side].push(side);",
    "if (!links[Right].empty) side = links[Right].pop();",
    "if (levels.full) levels.pop(); else levels.push(n / 2.0);",
];

/// With `may_fault`, the machines are in lock step, and any action may be among theirs.
fn project(seed: u64, may_fault: bool) -> String {
    let mut rng = TestRng::new(seed);
    let is_safe =
        |action: &&str| !action.starts_with("grid[n]") && !action.starts_with("box.frames[");
    let actions = Vec::from_iter(ACTIONS.into_iter().filter(|action| may_fault || is_safe(action)));
    let schedule = if may_fault && rng.one_in(2) { "lockstep" } else { "interleaved" };
    let machines = (0..2).map(|machine| {
        let edges = (0..6).map(|_| {
            let action = [rng.one_of(&actions), rng.one_of(&actions)].join(" ");
            format!("<edge from=\"A\" to=\"A\" do=\"{action}\"/>\n")
        });
        format!(
            "<machine name=\"M{machine}\"><node name=\"A\"/>\n{}</machine>",
            String::from_iter(edges)
        )
    });
    format!("<cxl schedule=\"{schedule}\">{DECLARATIONS}{}</cxl>", String::from_iter(machines))
}

#[test]
fn what_a_trace_shows_is_read_back_as_the_same_run() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.json");
    for seed in seeds(20) {
        let model = machines_of(&project(seed, false)).0;
        let simulation = simulate(&model, &one_recorded_run(seed), &Limits::default(), &|_, _| {});
        let trace = simulation.recording.unwrap();
        std::fs::write(&path, json::trace(&trace)).unwrap();
        let saved =
            saved_traces::read(&path, &path, &Vec::new()).unwrap().remove(0).traces.remove(0).1;
        assert!(saved.names.contains(&"links[Right]".to_owned()), "{:?}", saved.names);
        let followed = replay_of(&model).follow(&saved);
        assert_eq!((followed.divergence, &followed.trace.states), (None, &trace.states));

        let columns = trace.columns();
        let in_text = |state: &Vec<Value>| {
            columns.values(state).iter().map(|value| Value::of_text(&value.to_string())).collect()
        };
        let states = trace.states.iter().map(in_text).collect();
        let as_text = Trace { names: columns.names(), states, ..saved };
        let read = NetworkRun::from_trace(&model, &as_text).unwrap();
        assert_eq!(read.named(&model).states, trace.states, "seed {seed}");

        let named = trace.named_state(trace.states.len() - 1);
        let stored: Vec<(String, Value)> =
            serde_json::from_str(&serde_json::to_string(&named).unwrap()).unwrap();
        assert_eq!(stored, named);
    }
}

#[test]
fn generated_c_keeps_typed_values_as_the_reference_does() {
    let count_faults = |seed: u64| generated_c::compare(seed, &project(seed, true));
    assert!(seeds(12).into_par_iter().map(count_faults).sum::<usize>() > 0);
}
