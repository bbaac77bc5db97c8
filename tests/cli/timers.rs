//! Models with long delays, timers and deadlines.

use crate::support::{ROOT, Run, Workspace, csmv, repository_file};

fn check(file: &str, parameters: &str, flags: &[&str]) -> Run {
    let mut arguments = vec!["check", file, "--format", "json"];
    arguments.extend(parameters.split(' ').flat_map(|parameter| ["-D", parameter]));
    csmv(&[&arguments, flags].concat())
}

fn check_text(model: &str, flags: &[&str]) -> Run {
    Workspace::new()
        .with("m.cxl", model)
        .run(&[&["check", "m.cxl", "--format", "json"], flags].concat())
}

/// The file, and its parameters at a small size and with its longest times.
fn designs() -> Vec<[String; 3]> {
    let table = repository_file("benches/timed/sizes.tsv");
    let rows = table.lines().skip(1).map(|line| Vec::from_iter(line.split('\t')));
    rows.map(|row| [format!("{ROOT}/{}", row[0]), row[1].to_owned(), row[3].to_owned()]).collect()
}

#[test]
fn bdds_confirm_the_expected_verdicts_of_each_design_at_a_small_size() {
    for [file, small, _] in designs() {
        let run = check(&file, &small, &["--no-trace", "--engine", "symbolic"]);
        assert_eq!(run.code, 0, "{file}: {}", run.verdicts());
    }
}

#[test]
fn each_design_has_its_verdicts_and_runs_with_long_times() {
    for [file, _, long] in designs() {
        let long = long.replace("N=8", "N=5").replace("STAT=65535", "STAT=2000");
        let run = check(&file, &long, &[]);
        assert_eq!(run.code, 0, "{file}: {}", run.verdicts());
        for property in run.result()["properties"].as_array().unwrap() {
            let has_run =
                ["trace", "long_trace", "open_loop"].iter().any(|field| !property[field].is_null());
            assert_eq!(has_run, property["verdict"] == "fails", "{file}: {}", property["name"]);
        }
    }
}

const OVEN: &str = r#"<cxl version="1"><input name="go"/>
  <machine name="Oven">
    <node name="Idle"/><node name="Heat" out="hot" delay="2000000..3000000"/><node name="Cool" delay="4000000"/>
    <edge from="Idle" to="Heat" guard="go"/><edge from="Heat" to="Cool"/><edge from="Cool" to="Idle"/>
  </machine>
  <machine name="Lamp"><node name="Off"/><node name="On" delay="500000"/>
    <edge from="Off" to="On" guard="hot"/><edge from="On" to="Off" guard="!hot"/>
  </machine>
  MORE</cxl>"#;

fn oven(more: &str) -> Run {
    check_text(&OVEN.replace("MORE", more), &[])
}

#[test]
fn a_deadline_is_met_or_missed_by_one_step_and_its_run_replays() {
    let deadline = |steps: u32| {
        format!(r#"<property formula="G (go * Oven.Idle -> X F[0..{steps}] Oven.Idle)"/>"#)
    };
    let model = OVEN.replace("MORE", &(deadline(7_000_000) + &deadline(6_999_999)));
    let run = check_text(&model, &[]);
    assert_eq!((run.verdicts().as_str(), run.stderr.as_str()), ("hhf", ""));
    let repeats =
        run.result()["properties"][2]["long_trace"]["repeats"].as_array().unwrap().clone();
    assert_eq!(repeats.iter().map(|steps| steps.as_u64().unwrap()).sum::<u64>(), 7_000_000);
    let workspace = Workspace::new().with("m.cxl", model).with("r.json", run.stdout);
    let replayed = workspace.run(&["replay", "m.cxl", "r.json"]);
    assert_eq!(replayed.code, 0, "{}", replayed.stderr);
}

#[test]
fn recovery_is_proved_and_a_trap_is_found() {
    let recovers = r#"<property formula="AG EF Oven.Idle"/>"#;
    assert_eq!(oven(recovers).verdicts(), "hh");
    let fuse = r#"<machine name="Fuse"><node name="Whole"/><node name="Blown"/><edge from="Whole" to="Blown" guard="Oven.Cool * go"/></machine>
        <property formula="AG EF Fuse.Whole"/>"#;
    let run = oven(fuse);
    assert_eq!(run.verdicts(), "hf");
    assert!(
        run.stderr.contains("`Fuse` can be stuck") && !run.stderr.contains("large"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_fairness_constraint_on_a_state_is_checked_beside_long_times() {
    let run = oven(r#"<fair guard="hot"/><property formula="AG AF Lamp.On"/>"#);
    assert_eq!((run.verdicts().as_str(), run.stderr.as_str()), ("hh", ""));
    let run = oven(r#"<fair guard="Lamp.Off * Oven.Idle"/><property formula="AG AF Lamp.On"/>"#);
    assert_eq!(run.verdicts(), "hf");
}

#[test]
fn an_input_that_a_machine_emits_for_ever_leaves_no_fair_run() {
    let jammer = r#"<machine name="Jam"><node name="Off"/><node name="On" out="go"/><edge from="Off" to="On" guard="Oven.Cool"/></machine>
        <fair guard="!go"/>"#;
    oven(jammer).assert_refused(&["no run is fair"]);
}

#[test]
fn bdds_take_a_long_bound_inside_ltl() {
    let program = "MODULE main VAR x : 0..3; go : boolean; ASSIGN init(x) := 0; next(x) := x = 0 & !go ? 0 : (x + 1) mod 4;
        LTLSPEC G (x = 1 -> F [0,1000000000] x = 0)
        LTLSPEC G F [0,12000] x = 0 -> G (x = 1 -> F [2,1000000] x = 3)
        LTLSPEC G (x = 0 -> F [0,12000] x = 1)";
    let run = Workspace::new().with("m.smv", program).run(&[
        "check",
        "m.smv",
        "--format",
        "json",
        "--no-trace",
    ]);
    assert_eq!(run.verdicts(), "hhf", "{}", run.stderr);
}

#[test]
fn an_unknown_names_what_is_large() {
    let model = r#"<cxl version="1"><input name="go"/><machine name="Mixer">
        <var name="t" min="0" max="60000"/><var name="sum" min="0" max="1000002"/><var name="spare" min="0" max="99999999"/>
        <node name="On"/>
        <edge from="On" to="On" guard="go" do="t = (t + 1) % 60001; sum = (sum * 31 + t) % 1000003;"/>
        <edge from="On" to="On" guard="!go" do="sum = (sum + 1) % 1000003; spare = 0;"/>
      </machine><property name="p" formula="AG EF {Mixer.sum == 77}"/></cxl>"#;
    let run = check_text(model, &["--memory", "30M", "--property", "p"]);
    assert_eq!(run.code, 3, "{}", run.stdout);
    for words in [
        "`Mixer.sum` (1000003 values), `Mixer.t` (60001 values);",
        "`Mixer` (36)",
        "smaller ranges",
    ] {
        assert!(run.stderr.contains(words), "{}", run.stderr);
    }
}

#[test]
fn a_large_explicit_search_for_an_invariant_says_that_it_skips_fair_runs() {
    let model = r#"<cxl version="1" schedule="interleaved">
        <for var="i" from="0" to="2"><machine name="C[i]"><var name="n" min="0" max="49"/><node name="A"/><edge from="A" to="A" do="n = (n + 1) % 50;"/></machine></for>
        <fair if="{C[0].n == 1}" guard="{C[1].n == 2}"/><property name="p" formula="AG {C[0].n + C[1].n != 200}"/></cxl>"#;
    let run = check_text(model, &["--engine", "explicit", "--property", "p"]);
    assert!(
        run.code == 0 && run.stderr.contains("every property holds on all runs"),
        "{}",
        run.stderr
    );
}

#[test]
fn an_implication_that_permutes_an_array_keeps_its_meaning() {
    let program = "MODULE main VAR a : array 0..2 of 0..3; h : 0..2;
        INIT h = 0 & a[0] = 1 & a[1] = 2 & a[2] = 3 ASSIGN next(h) := (h + 1) mod 3;
        TRANS h != 2 -> next(a[h]) = a[(h + 1) mod 3] & next(a[(h + 1) mod 3]) = a[(h + 2) mod 3] & next(a[(h + 2) mod 3]) = a[h]
        TRANS h = 2 -> next(a[0]) = a[0] & next(a[1]) = a[1] & next(a[2]) = a[2]
        INVARSPEC a[0] + a[1] + a[2] = 6 & a[0] != a[1]";
    let run = Workspace::new()
        .with("m.smv", program)
        .run(&["check", "m.smv", "--format", "json", "--count"]);
    assert_eq!(run.verdicts(), "h", "{}", run.stderr);
}

#[test]
fn a_variable_that_guards_an_early_return_matters() {
    let latch = |code: &str| {
        oven(&format!(
            r#"<var name="locked" min="0" max="1" init="1"/><var name="x" min="0" max="1"/>
            <function>void release() {{ {code} }}</function>
            <machine name="M" ><node name="A"/><node name="B"/><edge from="A" to="B" do="release();"/><edge from="B" to="A"/></machine>
            <property formula="AG EF {{x == 1}}"/>"#
        )).verdicts()
    };
    for code in
        ["if (locked == 1) return; x = 1;", "int k = 0; if (locked == 1) k = 1; if (k == 0) x = 1;"]
    {
        assert!(latch(code).ends_with('f'), "{code}");
    }
}

#[test]
fn global_fairness_ignores_a_constraint_beside_long_times() {
    let model = r#"<machine name="M"><node name="A"/><node name="B" out="ok"/><node name="C"/>
        <edge from="A" to="B"/><edge from="A" to="C"/><edge from="B" to="A"/></machine>
        <deadlock check="false"/><fair guard="ok"/><property fairness="global" formula="AG AX EF ok"/>"#;
    let run =
        check_text(&OVEN.replace("000000", "0").replace("00000", "0").replace("MORE", model), &[]);
    assert_eq!(run.verdicts(), "f");
}

#[test]
fn a_day_long_first_delay_with_a_wrapping_tick_and_an_uptime_has_its_run() {
    let model = r#"<cxl version="1">
        <machine name="M"><node name="A" delay="86400000"/><node name="B" delay="1000"/><edge from="A" to="B"/><edge from="B" to="A"/></machine>
        <machine name="Clock"><var name="up" min="0" max="65535"/><var name="ms" min="0" max="9999999"/><node name="On"/>
          <edge from="On" to="On" do="if (up &lt; 65535) up++; ms = (ms + 1) % 10000000;"/></machine>
        <property name="p" formula="AG !(M.B * {Clock.ms > 5})"/></cxl>"#;
    let run = check_text(model, &["--property", "p"]).property("p");
    let last = run["long_trace"]["values"].as_array().unwrap().last().unwrap().clone();
    assert_eq!(
        last.as_array().unwrap()[..4],
        serde_json::json!(["B", "On", 65535, 6_400_000]).as_array().unwrap()[..]
    );
}

#[test]
fn an_unfair_loop_that_a_counter_keeps_open_is_no_counterexample() {
    let model = r#"<for var="i" from="1" to="2"><machine name="P[i]">
          <node name="Wait"/><node name="Done" out="done" final="true"/>
          <edge from="Wait" to="Wait"/><edge from="Wait" to="Done" fair="weak"/></machine></for>
        <machine name="Tally"><var name="n" min="0" max="999"/><node name="A"/><node name="B"/>
          <edge from="A" to="B" do="n = (n + 1) % 1000;"/><edge from="B" to="A"/></machine>
        <property name="p" formula="AF done"/>"#;
    assert_eq!(oven(model).property("p")["verdict"], "holds");
}
