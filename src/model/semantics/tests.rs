//! Replay of runs with repeated steps.

use super::{Ending, NetworkRun, State, Trace, replay_of, replay_states};
use crate::crosscheck::machines_of;
use crate::model::{Fairness, Network, NodeId};

const LONG: i64 = 3_000_000_000_000;
const FAIR: Ending = Ending::Plain(Fairness::Strong);

fn model(machine: &str) -> Network {
    machines_of(&format!(r#"<cxl version="1"><machine name="M">{machine}</machine></cxl>"#)).0
}

/// Each state is a node, the values and the remaining delay. No input is raised.
fn run(states: &[(usize, &[i64], i64)], repeats: &[i64], loop_to: Option<usize>) -> NetworkRun {
    let state = |&(node, values, wait): &(usize, &[i64], i64)| State {
        nodes: vec![NodeId::from_index(node)],
        values: values.to_vec(),
        waits: vec![wait],
    };
    NetworkRun {
        states: states.iter().map(state).collect(),
        inputs: vec![Default::default(); repeats.len()],
        loop_to,
        repeats: repeats.iter().map(|&steps| steps as u64).collect(),
        ..NetworkRun::default()
    }
}

#[test]
fn a_wait_is_replayed_at_once_whatever_its_length_and_its_range() {
    let model = model(&format!(
        r#"<node name="A" delay="1..{LONG}"/><node name="B" delay="7..{LONG}"/>
           <edge from="A" to="B"/><edge from="B" to="A"/>"#
    ));
    let replayed = |first: i64, second: i64, repeats: i64| {
        let states = [(0, &[][..], first), (0, &[], 0), (1, &[], second), (1, &[], 0)];
        replay_states(&model, run(&states, &[repeats, 1, second, 1], Some(0)), FAIR)
    };
    let trace = replayed(LONG - 1, LONG - 2, LONG - 1).unwrap();
    assert_eq!(trace.repeats, [LONG as u64 - 1, 1, LONG as u64 - 2, 1]);
    let stored: Trace = serde_json::from_str(&serde_json::to_string(&trace).unwrap()).unwrap();
    assert_eq!(stored, trace);
    assert!(replayed(LONG, 6, LONG).unwrap_err().contains("does not start with that delay"));
    for (second, repeats) in [(LONG, 10), (5, 10), (6, 5), (6, 11), (6, 0)] {
        assert!(replayed(10, second, repeats).is_err(), "{second} {repeats}");
    }
    let below_zero = run(&[(0, &[], 10), (0, &[], -5)], &[15], None);
    assert!(replay_states(&model, below_zero, FAIR).is_err());
}

#[test]
fn a_delay_that_is_drawn_again_is_replayed_in_every_step() {
    let model = model(
        r#"<node name="A" delay="bernoulli(0.5) ? randint(1, 3) : randint(5, 9)"/>
           <edge from="A" to="A" interrupt="true"/>"#,
    );
    let down_to = |end| run(&[(0, &[], 8), (0, &[], end)], &[8 - end], None);
    assert!(replay_states(&model, down_to(4), FAIR).is_ok());
    assert!(replay_states(&model, down_to(1), FAIR).is_err());
}

#[test]
fn a_counter_stops_where_its_guard_does() {
    let model = model(
        r#"<var name="n" min="0" max="999"/><node name="A"/>
           <edge from="A" to="A" guard="{n != 500}" do="n = n + 2"/>"#,
    );
    let up_to = |end| run(&[(0, &[0], 0), (0, &[end], 0)], &[end / 2], None);
    assert!(replay_states(&model, up_to(500), FAIR).is_ok());
    assert!(replay_states(&model, up_to(900), FAIR).is_err());
    let followed = replay_of(&model).follow(&up_to(900).named(&model));
    assert!(followed.divergence.is_some());
    assert_eq!(followed.trace.states, up_to(500).named(&model).states);
    assert_eq!(followed.trace.repeats, [250, 1]);
}

#[test]
fn fairness_sees_the_middle_of_a_repeated_step_that_closes_a_loop() {
    let replayed = |fairness: &str| {
        let model = model(&format!(
            r#"<var name="n" min="0" max="9"/><node name="A"/><node name="B"/>
               <edge from="A" to="A" guard="{{n != 9}}" do="n = n + 1"/>
               <edge from="A" to="A" guard="{{n != 0}}" do="n = n - 1"/>
               <edge from="A" to="B" guard="{{n == 4}}" fair="{fairness}"/>"#
        ));
        replay_states(&model, run(&[(0, &[0], 0), (0, &[9], 0)], &[9, 9], Some(0)), FAIR)
    };
    assert!(replayed("weak").is_ok());
    assert_eq!(replayed("strong").unwrap_err(), "the loop never takes `M` from `A` to `B`");
}

#[test]
fn timers_that_are_written_by_hand_are_replayed_at_once() {
    let model = model(&format!(
        r#"<var name="t" min="0" max="{LONG}"/><var name="left" min="0" max="{LONG}" init="{LONG}"/>
           <var name="seen" min="0" max="{LONG}"/><node name="A"/><node name="B"/>
           <edge from="A" to="A" guard="{{t &lt; {LONG} - 5}}"
                 do="t++; left = max(left - 1, 0); if (seen &lt; {LONG}) seen = (seen + 1) % {LONG};"/>
           <edge from="A" to="B" guard="{{t / 1000000000000 == 2}}"/>"#
    ));
    let up_to = |t| run(&[(0, &[0, LONG, 0], 0), (0, &[t, LONG - t, t], 0)], &[t], None);
    assert!(replay_states(&model, up_to(LONG - 5), FAIR).is_ok());
    let error = replay_states(&model, up_to(LONG - 4), FAIR).unwrap_err();
    assert!(error.starts_with(&format!("after {} states", LONG - 4)), "{error}");
}

#[test]
fn a_large_draw_beside_a_timer_does_not_slow_its_replay() {
    let model = model(&format!(
        r#"<var name="t" min="0" max="{LONG}"/><var name="x" min="0" max="9999"/><node name="A"/>
           <edge from="A" to="A" do="t++"/><edge from="A" to="A" do="x = randint(0, 9999)"/>"#
    ));
    let up_to = |t| run(&[(0, &[0, 0], 0), (0, &[t, 0], 0)], &[t], None);
    assert!(replay_states(&model, up_to(LONG), FAIR).is_ok());
    assert!(replay_states(&model, up_to(LONG + 1), FAIR).is_err());
}

#[test]
fn a_large_draw_that_a_counter_takes_part_in_is_replayed_in_every_step() {
    let model = model(
        r#"<var name="t" min="0" max="99"/><node name="A"/>
           <edge from="A" to="A" do="t = randint(0, 1500) == 1400 ? min(t + 1, 4) : 0"/>"#,
    );
    let up_to = |t| run(&[(0, &[0], 0), (0, &[t], 0)], &[t], None);
    assert!(replay_states(&model, up_to(4), FAIR).is_ok());
    assert!(replay_states(&model, up_to(5), FAIR).is_err());
}
