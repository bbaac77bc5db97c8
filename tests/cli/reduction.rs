//! `csmv product`, and compositional reduction with `--reduce`.

use crate::support::{BLINKER, Workspace, check, check_cxl, csmv, repository_file};

const STAGES: &str = "benches/models/stages.cxl";

fn example(name: &str) -> Workspace {
    Workspace::new().with("m.cxl", repository_file(&format!("examples/{name}.cxl")))
}

#[test]
fn private_workings_are_hidden_and_the_verdicts_stay() {
    let [plain, reduced] = [&[][..], &["--reduce"]]
        .map(|flags| csmv(&[&["check", STAGES, "--format", "json"], flags].concat()));
    assert_eq!((plain.verdicts(), reduced.verdicts()), ("hhh".into(), "hhh".into()));
    let result = reduced.result();
    let phases = result["phases"].as_array().unwrap();
    let last = phases.last().unwrap();
    assert!(last["before"].as_str().unwrap().parse::<u32>().unwrap() < 300, "{result}");
    assert_eq!(last["after"], result["reduced"]);
}

#[test]
fn a_hidden_cycle_is_no_deadlock() {
    let run = check_cxl(BLINKER, &["--reduce"]);
    assert_eq!((run.verdicts().as_str(), run.result()["reduced"].as_str()), ("h", Some("1")));
    let workspace = Workspace::new().with("m.cxl", format!("<cxl>{BLINKER}</cxl>"));
    assert_eq!(workspace.run(&["product", "m.cxl", "--reduce", "-o", "p.cxl"]).code, 0);
    assert_eq!(workspace.run(&["check", "p.cxl", "--format", "json"]).verdicts(), "h");
}

#[test]
fn what_reduction_could_change_is_checked_unreduced_and_traces_are_in_the_original_machines() {
    let run = example("sender-receiver").run(&["check", "m.cxl", "--reduce", "--format", "json"]);
    assert_eq!(run.verdicts(), "fff");
    assert_eq!(
        run.property("frames-are-processed")["unreduced"],
        "it is liveness under edge fairness"
    );
    assert_eq!(run.property("buffer-access")["trace"]["states"][5]["Sender"], "Write");
}

#[test]
fn phases_can_be_named_and_their_mistakes_are_reported() {
    let other = BLINKER.replace("\"M\"", "\"K\"");
    let with = |phases: &str| check_cxl(&format!("{BLINKER}{other}{phases}"), &["--reduce"]);
    let phases = with(r#"<phase name="a" machines="M"/><phase name="b" machines="a K"/>"#).result()
        ["phases"]
        .clone();
    assert_eq!(phases[1]["machines"], serde_json::json!(["a", "K"]));
    with(r#"<phase name="a" machines="M b"/><phase name="b" machines="K"/>"#)
        .assert_refused(&["earlier phase is `b`"]);
    with(r#"<phase name="a" machines="M"/><phase name="b" machines="M"/>"#)
        .assert_refused(&["already in the phase `a`"]);
}

#[test]
fn the_written_product_has_the_same_count_and_names_what_it_leaves_out() {
    let workspace = example("sender-receiver");
    let run = workspace.run(&["product", "m.cxl", "-o", "p.cxl"]);
    assert!(run.stderr.contains("`frames-are-processed` is left out"), "{}", run.stderr);
    let copy = workspace.run(&["check", "p.cxl", "--count", "--format", "json"]);
    assert_eq!(
        (copy.verdicts().as_str(), &copy.result()["states"], &copy.result()["deadlocks"]),
        ("ff", &"24".into(), &"2".into())
    );
}

#[test]
fn pictures_shade_deadlocks_and_keep_names_as_text() {
    let model = r#"<cxl><machine name="M"><node name="a&lt;b&amp;&quot;\"/><node name="End"/>
        <edge from="a&lt;b&amp;&quot;\" to="End"/></machine></cxl>"#;
    let workspace = Workspace::new().with("m.cxl", model);
    let [dot, svg] = ["p.dot", "p.svg"].map(|name| {
        assert_eq!(workspace.run(&["product", "m.cxl", "-o", name]).code, 0);
        std::fs::read_to_string(workspace.path().join(name)).unwrap()
    });
    assert!(dot.contains(r#"M=a<b&amp;\"\\""#) && dot.matches("fillcolor").count() == 1, "{dot}");
    assert!(
        svg.contains("M=a&lt;b&amp;&quot;") && svg.matches("node deadlock").count() == 1,
        "{svg}"
    );
}

#[test]
fn a_graph_that_is_too_large_is_refused() {
    let workspace = example("philosophers");
    workspace
        .run(&["product", "m.cxl", "-D", "N=30", "-o", "p.svg"])
        .assert_refused(&["more than 200 states", "--reduce"]);
    workspace
        .run(&["product", "m.cxl", "--reduce", "--keep", "eats[0]"])
        .assert_refused(&["`eats[0]`", "did you mean"]);
    assert!(!workspace.path().join("p.svg").exists());
}

fn classes(arguments: &[&str]) -> u32 {
    let run =
        csmv(&[&["product", "--reduce", "--stutter", "--format", "json"], arguments].concat());
    run.result()["reduced"].as_str().unwrap().parse().unwrap()
}

#[test]
fn each_further_stage_of_a_line_adds_as_many_classes() {
    for line in ["channels", "signals", "elastic"] {
        let file = format!("benches/lines/{line}.csm");
        let sizes = ["N=3", "N=4", "N=5"].map(|size| classes(&[&file, "-D", size]));
        assert_eq!(sizes[1] - sizes[0], sizes[2] - sizes[1], "{line}");
    }
}

#[test]
fn the_written_service_of_a_protocol_behaves_like_it() {
    let workspace = example("alternating-bit");
    let flags = ["--reduce", "--stutter", "--keep", "accept,hand", "--format", "json"];
    let run = workspace.run(&[&["product", "m.cxl", "-o", "service.csm"], &flags[..]].concat());
    assert_eq!(run.result()["reduced"], "6");
    let comparison = ["compare", "m.cxl", "service.csm", "--keep", "accept,hand"];
    assert_eq!(workspace.run(&[&comparison[..], &["--stutter"]].concat()).code, 0);
    assert_eq!(workspace.run(&comparison).code, 1);
}

const CLIENT: &str = "input go
machine Client {
  node Idle
  node Ask emits request
  node Wait
  Idle -> Ask when go
  Ask -> Wait
  Wait -> Idle when done
}
property answered: AG (request -> AF done) fairness none
property slow: AG (request -> AX AX !done) fairness none
";

fn client_and_server(assumption: &str) -> Workspace {
    let server = "machine Server {
      var n: 0..5
      node Free
      node Busy
      node Done emits done
      node Overrun
      Free -> Busy when request do { n = 0; }
      Busy -> Busy when n < 5 && !request do { n++; }
      Busy -> Done when n == 5 && !request
      Busy -> Overrun when request
      Done -> Free
    }";
    Workspace::new()
        .with("m.csm", format!("{CLIENT}{server}\nphase Back: Server assuming {assumption}\n"))
}

#[test]
fn each_verdict_names_the_equivalence_that_was_kept() {
    let run = client_and_server("true").run(&["check", "m.csm", "--reduce", "--format", "json"]);
    assert_eq!(run.verdicts(), "hhhh");
    assert_eq!(run.property("answered")["equivalence"], "stuttering");
    assert_eq!(run.property("slow")["equivalence"], "strong");
}

#[test]
fn a_false_assumption_of_a_phase_is_an_error_with_a_run() {
    for command in ["check", "product"] {
        let run = client_and_server("!request").run(&[command, "m.csm", "--reduce"]);
        run.assert_refused(&["the assumption of the phase `Back` does not hold", "Ask"]);
    }
}

#[test]
fn a_written_phase_takes_the_place_of_its_machines() {
    let workspace = client_and_server("!(request && Server.Busy)")
        .with("new.csm", format!("include \"back.csm\"\n{CLIENT}"));
    let write = ["product", "m.csm", "--reduce", "--phase", "Back", "-o", "back.csm"];
    assert_eq!(workspace.run(&write).code, 0);
    assert_eq!(workspace.run(&["compare", "m.csm", "new.csm"]).code, 0);
    let run = workspace.run(&[&write[..], &["--stutter"]].concat());
    assert!(run.stderr.contains("takes fewer steps"), "{}", run.stderr);
    assert_eq!(workspace.run(&["compare", "m.csm", "new.csm"]).code, 1);
    assert_eq!(workspace.run(&["compare", "m.csm", "new.csm", "--stutter"]).code, 0);
}

#[test]
fn a_phase_is_not_written_without_the_steps_that_its_caller_counts() {
    let workspace = client_and_server("true");
    let text = std::fs::read_to_string(workspace.path().join("m.csm")).unwrap();
    let counting = text
        .replace("Wait -> Idle", "node Late\nWait -> Late when !done\nLate -> Wait\nWait -> Idle");
    let run = workspace.with("m.csm", counting).run(&[
        "product",
        "m.csm",
        "--reduce",
        "--stutter",
        "--phase",
        "Back",
    ]);
    run.assert_refused(&["count its hidden steps"]);
}

#[test]
fn a_written_phase_goes_on_moving_while_it_waits() {
    let boss = "machine Boss { node Idle; node Go emits go\n Go -> Idle }\nproperty p: AG !done\n";
    let group = "machine Worker { node Wait; node Done emits done\n Wait -> Done when go }
        machine Blink { node X; node Y\n X -> Y\n Y -> X }
        phase P: Worker, Blink";
    let workspace = Workspace::new()
        .with("m.csm", format!("{boss}{group}"))
        .with("new.csm", format!("include \"p.csm\"\n{boss}"));
    assert_eq!(
        workspace.run(&["product", "m.csm", "--reduce", "--phase", "P", "-o", "p.csm"]).code,
        0
    );
    assert_eq!(workspace.run(&["check", "new.csm", "--format", "json"]).verdicts(), "hh");
}

#[test]
fn a_delay_that_starts_again_is_no_deadlock() {
    let model = "system beat interleaved
        machine Heart { node Wait delay 2\n Wait -> Wait }
        machine Job { node A; node B\n A -> B }";
    assert_eq!(check("m.csm", model, &["--reduce"]).property("no-deadlock")["verdict"], "holds");
}

#[test]
fn a_kept_variable_becomes_a_signal_for_each_value() {
    for schedule in ["lockstep", "interleaved"] {
        let model = format!(
            "system m {schedule}\nvar n: 0..2
            machine M {{ node A; node B\n A -> B\n B -> A do {{ n = (n + 1) % 3; }} }}"
        );
        let workspace = Workspace::new().with("m.csm", model);
        let flags = ["--reduce", "--stutter", "--keep", "n", "-o", "p.csm", "--format", "json"];
        assert_eq!(
            workspace.run(&[&["product", "m.csm"], &flags[..]].concat()).result()["reduced"],
            "3"
        );
        let formula = "AG ('n=2' -> AX 'n=0')";
        assert_eq!(workspace.run(&["check", "p.csm", "--formula", formula]).code, 0);
    }
}

#[test]
fn hidden_ticks_leave_no_time_lock() {
    let model = "system tick interleaved
        clock x
        machine M {
          node A invariant x <= 2
          node B invariant x <= 2
          A -> B do { x = 0; }
          B -> A do { x = 0; }
        }";
    let workspace = Workspace::new().with("m.csm", model);
    assert_eq!(workspace.run(&["check", "m.csm", "--reduce"]).code, 0);
    assert_eq!(workspace.run(&["product", "m.csm", "--reduce", "--stutter"]).code, 0);
}
