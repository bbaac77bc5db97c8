//! Traces: how they read, and how they replay.

use serde_json::json;

use crate::support::{BLINKER, Workspace, check, check_cxl, csmv, repository_file};

#[test]
fn json_has_the_documented_shape() {
    let run = csmv(&[
        "check",
        "tests/cases/arbiter.cxl",
        "-D",
        "N=2",
        "--fairness",
        "none",
        "--property",
        "served[0]",
        "--format",
        "json",
    ]);
    let (property, result) = (run.property("served[0]"), run.result());
    assert_eq!(
        (&result["model"], &result["states"], &result["deadlocks"]),
        (&json!("arbiter"), &json!("20"), &json!("0"))
    );
    for (field, value) in [
        ("formula", "AG (req[0] -> AF busy[0])"),
        ("fairness", "none"),
        ("verdict", "fails"),
        ("expected", "holds"),
    ] {
        assert_eq!(property[field], value);
    }
    let trace = &property["trace"];
    assert_eq!(
        trace["states"][0],
        json!({"Client[0]": "Idle", "Client[1]": "Idle", "Arbiter": "Poll[0]"})
    );
    assert_eq!(
        trace["states"].as_array().unwrap().len(),
        trace["inputs"].as_array().unwrap().len()
    );
    assert!(trace["loop"].is_u64() && property["vacuous"] == false);
}

#[test]
fn it_says_which_initial_states_fail() {
    let model = format!(
        "<cxl>{}<property formula=\"AX on\"/></cxl>",
        BLINKER.replace("name=\"M\"", "name=\"M\" initial=\"Off On\"")
    );
    let text = Workspace::new().with("m.cxl", model).run(&["check", "m.cxl"]).stdout;
    assert!(text.contains("It fails in 1 of 2 initial states:\n             M=On\n"), "{text}");
}

#[test]
fn a_ticking_clock_does_not_hide_a_stuck_machine() {
    let waiter = r#"<machine name="W"><node name="Ask"/><node name="Wait"/><node name="Done" out="never"/>
        <edge from="Ask" to="Wait"/><edge from="Wait" to="Done" guard="never"/></machine>"#;
    let run = check_cxl(&format!("{BLINKER}{waiter}"), &[]);
    assert_eq!(run.code, 0);
    assert!(
        run.stderr.contains("`W` can be stuck") && run.stderr.contains("W waits at Wait for never"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_property_with_an_unreachable_premise_is_vacuous() {
    let property =
        check_cxl(BLINKER, &["--formula", "AG (on * M.Off -> AF on)"]).property("formula-1");
    assert_eq!((&property["vacuous"], &property["premise"]), (&json!(true), &json!("on * M.Off")));
}

#[test]
fn the_search_stops_at_the_first_violation() {
    let run = csmv(&[
        "check",
        "benches/models/counter.cxl",
        "-D",
        "N=60",
        "--formula",
        "AG !one[2]",
        "--format",
        "json",
    ]);
    assert_eq!(run.property("formula-1")["trace"]["states"].as_array().unwrap().len(), 5);
    assert!(run.result()["states"].is_null());
}

#[test]
fn replay_follows_a_trace_or_says_where_the_model_parts_from_it() {
    let model = repository_file("examples/sender-receiver.cxl");
    let saved = csmv(&["check", "examples/sender-receiver.cxl", "--format", "json"]);
    let changed = model.replace(r#"to="Active" guard="eqN2""#, r#"to="Active" guard="eqN2 * put""#);
    let workspace = Workspace::new()
        .with("same.cxl", &model)
        .with("changed.cxl", changed)
        .with("renamed.cxl", model.replace("\"Write\"", "\"Put\""))
        .with("all.json", &saved.stdout)
        .with("bare.json", saved.property("buffer-access")["trace"].to_string())
        .with("broken.json", r#"{"states": [{"Sender": "Think"}], "inputs": [[]], "loop": 5}"#);
    let same = workspace.run(&["replay", "same.cxl", "all.json"]);
    assert_eq!((same.code, same.stdout.matches("the model follows all").count()), (0, 4));
    let parted = workspace.run(&["replay", "changed.cxl", "bare.json"]);
    assert!(
        parted.code == 1
            && parted.stdout.contains("after step 4: `Receiver` cannot go from `Dorm` to `Active`"),
        "{}",
        parted.stdout
    );
    let renamed = workspace.run(&["replay", "renamed.cxl", "all.json", "--property", "buffer-*"]);
    assert!(
        renamed.code == 1 && renamed.stdout.contains("after step 0: `Sender` has no node `Write`"),
        "{}",
        renamed.stdout
    );
    workspace.run(&["replay", "same.cxl", "broken.json"]).assert_refused(&["state 5"]);
    workspace.run(&["replay", "same.cxl", "same.cxl"]).assert_refused(&["same.cxl:1:1"]);
}

#[test]
fn a_critical_tree_has_a_branch_for_each_subformula() {
    let body = r#"<machine name="M"><node name="S"/><node name="L" out="p"/><node name="R" out="q"/>
        <edge from="S" to="L"/><edge from="S" to="R"/></machine>"#;
    let tree = check_cxl(body, &["--formula", "AF p + AF q"]).property("formula-1")["tree"].clone();
    let ends = [0, 1].map(|branch| tree["children"][branch]["run"]["states"][1]["M"].clone());
    assert_eq!(ends, ["R", "L"]);
    let witness = check_cxl(body, &["--formula", "EF q", "--witness"]).property("formula-1");
    assert_eq!(
        (&witness["verdict"], &witness["trace"]["states"][1]["M"]),
        (&"holds".into(), &"R".into())
    );
}

#[test]
fn vacuity_can_be_denied() {
    let codes = [&[][..], &["--deny", "vacuous"]].map(|flags| {
        check_cxl(BLINKER, &[&["--formula", "AG (on * !on -> AF on)"], flags].concat()).code
    });
    assert_eq!(codes, [0, 1]);
}

#[test]
fn state_quantifiers_finish_on_ten_philosophers() {
    let formulas = [
        "--formula",
        "forall s where initial: AG EF in s",
        "--formula",
        "forall s where eat[0]: at s: EX EF in s",
    ];
    let run = csmv(
        &[
            &["check", "benches/models/philosophers.cxl", "-D", "N=10", "--format", "json"],
            &formulas[..],
        ]
        .concat(),
    );
    assert_eq!(run.verdicts(), "hh");
}

#[test]
fn a_requirement_that_is_written_wrongly_says_what_it_takes() {
    let with = |attributes: &str| check_cxl(&format!("{BLINKER}<require {attributes}/>"), &[]);
    with(r#"pattern="precedence" if="on" then="on""#)
        .assert_refused(&["takes `first`, `then`, not `if`"]);
    with(r#"pattern="absence" guard="on" until="on""#)
        .assert_refused(&["`until` goes with `after`"]);
    with(r#"pattern="absence" guard="on" before="on" fairness="global""#)
        .assert_refused(&["CTL only", "use `strong` or `none`"]);
}

#[test]
fn a_run_may_settle_in_either_of_two_ways() {
    let formulas = ["E ((F G a + F G b) * G F c)", "E ((F G a + G F d + F G b) * G F c)"];
    for (reached, verdicts) in [("A", "hh"), ("B", "hh"), ("Neither", "ff")] {
        let machine = format!(
            r#"<machine name="M" initial="{reached}"><node name="A" out="a c"/><node name="B" out="b c"/>
            <node name="Neither" out="c"/><node name="D" out="d"/></machine>"#
        );
        let flags = formulas.map(|formula| ["--formula", formula]);
        assert_eq!(check_cxl(&machine, flags.as_flattened()).verdicts(), verdicts, "{reached}");
    }
}

#[test]
fn a_long_bound_may_stand_in_a_premise() {
    let formula = |steps: u32| format!("G F[0..{steps}] on -> F G !on");
    let clock = r#"<machine name="M"><for var="i" from="0" to="40"><node name="n[i]"/><edge from="n[i]" to="n[i + 1]"/></for>
        <node name="n[41]" out="on"/><edge from="n[41]" to="n[0]"/></machine>"#;
    assert_eq!(
        check_cxl(clock, &["--formula", &formula(40), "--formula", &formula(41)]).verdicts(),
        "hf"
    );
}

#[test]
fn a_predicate_with_no_value_gets_a_warning_with_its_run() {
    let model = r#"<cxl><var name="slot" min="0" max="1" size="2" init="1"/><var name="k" min="0" max="2"/>
        <machine name="M"><node name="A"/><edge from="A" to="A" do="k = (k + 1) % 3;"/></machine>
        <property name="never-clear" formula="AG !{slot[k] == 0}"/>
        <property name="guarded" formula="AG ({k != 2} -> {slot[k] == 1} * AF {k == 0})"/>
        <property name="excused" formula="AG ({k == 2} + {slot[k] == 1})"/></cxl>"#;
    for flag in ["--engine=symbolic", "--engine=explicit", "--reduce"] {
        let run = check("m.cxl", model, &[flag]);
        assert_eq!((run.code, run.verdicts().as_str()), (0, "hhhh"), "{}", run.stdout);
        let warnings = run.result()["diagnostics"].as_array().unwrap().clone();
        let message = warnings[0]["message"].as_str().unwrap();
        assert!(message.contains("`never-clear`") && message.contains("index 2 is outside `slot`"));
        assert_eq!((warnings.len(), warnings[0]["trace"]["states"][2]["k"].as_u64()), (1, Some(2)));
    }
}

#[test]
fn both_engines_list_no_fault_only_for_a_loop_that_can_fault() {
    for (modulus, verdicts) in [(4, "h"), (5, "hf")] {
        let model = format!(
            r#"<cxl><var name="x" min="0" max="3"/><machine name="A"><node name="S"/><node name="T"/><edge from="T" to="S"/>
            <edge from="S" to="T" do="for (int i = 0; i != 1; i++) x = (x + 1) % {modulus};"/></machine></cxl>"#
        );
        let [symbolic, explicit] = ["symbolic", "explicit"]
            .map(|engine| check("m.cxl", &model, &["--engine", engine]).verdicts());
        assert_eq!((symbolic.len(), &symbolic), (verdicts.len(), &explicit));
    }
}

#[test]
fn an_exclusion_and_its_parts_read_back() {
    let machine = |name: &str, signals: &str| {
        format!(
            r#"<machine name="{name}"><node name="Off"/><node name="On" out="{signals}"/><edge from="Off" to="On"/><edge from="On" to="Off"/></machine>"#
        )
    };
    let model = machine("M", "x[0] 'a-b'")
        + &machine("N", "x[1] 'a-b' y")
        + r#"<exclusive name="p" signals="x[*]"/><exclusive name="q" signals="'a-b'"/><exclusive name="r" signals="y"/>"#;
    let run = check_cxl(&model, &[]);
    for (name, verdict) in [("p", "f"), ("q", "f"), ("r", "h")] {
        let printed = run.property(name)["formula"].as_str().unwrap().to_owned();
        assert_eq!(check_cxl(&model, &["--formula", &printed]).verdicts(), verdict, "{printed}");
    }
    for (formula, verdict) in [
        ("AG exclusive('a-b' from M)", "h"),
        ("AG exclusive('a-b' from M, x[*] from N)", "f"),
        ("AG ('a-b' from N <-> y) * EF !exclusive(x[*])", "h"),
    ] {
        for engine in ["symbolic", "explicit"] {
            let run = check_cxl(&model, &["--formula", formula, "--engine", engine]);
            assert_eq!(run.verdicts(), verdict, "{formula}");
        }
    }
    check_cxl(&model, &["--formula", "EF y from M"]).assert_refused(&["never emits `y`"]);
}

#[test]
fn an_smv_fixpoint_without_atoms_reads_back() {
    for (formula, verdict) in [("nu Z0: diamond(Z0)", "h"), ("box(0)", "f"), ("AX diamond(1)", "h")]
    {
        let run = check("m.smv", "MODULE main VAR a : boolean;", &["--formula", formula]);
        assert_eq!(run.verdicts(), verdict, "{formula}");
    }
}

#[test]
fn the_product_and_the_export_mention_a_fault() {
    for (action, is_fault) in [("n += 1;", true), ("n = (n + 1) % 3;", false)] {
        let model = format!(
            r#"<cxl><var name="n" min="0" max="2"/><machine name="A"><node name="S"/><edge from="S" to="S" do="{action}"/></machine></cxl>"#
        );
        let workspace = Workspace::new().with("m.cxl", model);
        for flags in ["--threads 1", "--engine explicit", "-o p.dot", "--reduce"] {
            let run = workspace
                .run(&Vec::from_iter(["product", "m.cxl"].into_iter().chain(flags.split(' '))));
            assert_eq!(
                (run.code, run.stderr.contains("step is a fault")),
                (0, is_fault),
                "{flags}: {}",
                run.stderr
            );
        }
        workspace.run(&["convert", "m.cxl", "-o", "m.smv"]);
        let export = std::fs::read_to_string(workspace.path().join("m.smv")).unwrap();
        assert!(!is_fault || export.contains("is a fault in the model"));
    }
}
