//! The explicit engine from the command line: its stores, the sweep-line method and its limits.

use crate::support::{Workspace, check_cxl, csmv, repository_file};

const COLLATZ: &str = r#"<var name="n" init="27"/><machine name="M"><node name="A"/><node name="End" final="true"/>
<edge from="A" to="A" guard="{n > 1}" do="n = n % 2 ? 3 * n + 1 : n / 2;"/><edge from="A" to="End" guard="else"/></machine>
<property name="low" formula="AG {n != 9232}"/><property name="ends" formula="AF M.End"/>"#;

#[test]
fn an_unbounded_integer_is_followed_to_its_end_or_to_a_limit() {
    check_cxl(COLLATZ, &[]).assert_refused(&["--engine explicit"]);
    let run = check_cxl(COLLATZ, &["--engine", "explicit"]);
    assert_eq!((run.verdicts(), run.result()["states"].as_str()), ("hhfh".to_owned(), Some("113")));
    assert_eq!(run.property("low")["trace"]["inputs"].as_array().unwrap().len(), 77);
    let endless = check_cxl(
        &COLLATZ.replace("n % 2 ? 3 * n + 1 : n / 2", "n + 1"),
        &["--engine", "explicit", "--memory", "1M"],
    );
    assert_eq!(endless.verdicts(), "uufu");
    assert!(endless.property("ends")["reason"].as_str().unwrap().contains("--memory"));
}

#[test]
fn inputs_that_no_guard_of_a_state_tests_are_not_enumerated() {
    let body = r#"<for var="i" from="0" to="199"><input name="go[i]"/></for><machine name="M"><for var="i" from="0" to="199">
        <node name="N[i]"/><edge from="N[i]" to="N[(i+1) % 200]" guard="go[i] + go[(i+7) % 200]"/></for></machine>"#;
    assert_eq!(check_cxl(body, &["--engine", "explicit"]).result()["states"], "200");
}

#[test]
fn a_wide_delay_range_is_listed_once_for_all_the_states_that_draw_it() {
    // One by one, its 400 million steps would not fit in the memory.
    let body = r#"<input name="k"/><machine name="A"><node name="S" delay="1..20000"/><node name="T" out="t"/>
        <edge from="S" to="T"/><edge from="S" to="S" guard="k" interrupt="true"/><edge from="T" to="S"/></machine>
        <property name="p" formula="G F t"/><property name="q" formula="AG EF t"/>"#;
    let run = |threads| {
        check_cxl(body, &["--engine", "explicit", "--memory", "64M", "--threads", threads])
    };
    let [one, two] = ["1", "2"].map(run);
    assert_eq!(one.result()["states"], "20001");
    assert!(one.verdicts().ends_with("hfh"), "{}", one.verdicts());
    assert!(one.property("p")["trace"].is_object());
    assert_eq!(one.property("p")["trace"], two.property("p")["trace"]);
}

#[test]
fn the_stores_agree_on_a_model_that_spills_and_is_shared_out() {
    let run = |flags: &str| {
        let words =
            format!("check benches/explicit/mixers.cxl -D P=67 --format json --count {flags}");
        csmv(
            &words
                .split(' ')
                .chain(["--formula", "AG {x + y != 132 || z != 66}", "--formula", "AG {x < P}"])
                .collect::<Vec<_>>(),
        )
    };
    let exact = run("--engine explicit --threads 2");
    assert_eq!(exact.verdicts(), "fh");
    assert!(exact.result()["states"].as_str().unwrap().parse::<u32>().unwrap() > 200_000);
    assert_eq!(run("--engine explicit --threads 1").stdout, exact.stdout);
    for flags in ["--store comback", "--store disk --memory 2M"] {
        let frugal = run(flags);
        assert_eq!(
            (frugal.verdicts(), &frugal.result()["states"], &frugal.result()["depth"]),
            (exact.verdicts(), &exact.result()["states"], &exact.result()["depth"])
        );
    }
    for flags in ["--store compact", "--store bitstate --memory 4M"] {
        let lossy = run(flags);
        assert_eq!((lossy.verdicts(), lossy.result()["states"].is_null()), ("fu".to_owned(), true));
        assert!(lossy.property("formula-2")["reason"].as_str().unwrap().contains("chance"));
    }
}

#[test]
fn a_sweep_fits_where_the_whole_set_does_not() {
    let body = r#"<var name="t" min="0" max="3000"/><var name="x" min="0" max="99"/><machine name="M"><node name="A"/>
        <edge from="A" to="A" guard="{t &lt; 3000}" do="t++;"/><edge from="A" to="A" do="x = (x + 1) % 100;"/></machine>"#;
    let run = |body: &str, flags: &[&str]| {
        check_cxl(body, &[&["--engine", "explicit", "--memory", "200K"], flags].concat())
    };
    assert_eq!(run(body, &[]).code, 3);
    assert_eq!(run(body, &["--sweep", "t"]).result()["states"], "300100");
    let round = run(
        &body.replace(
            "</machine>",
            r#"<edge from="A" to="A" guard="{t == 3000}" do="t = 0;"/></machine>"#,
        ),
        &["--sweep", "t"],
    );
    assert_eq!((round.code, round.result()["states"].is_null()), (0, true));
    run(body, &["--sweep", "tt"]).assert_refused(&["did you mean `t`"]);
    run(body, &["--sweep", "1 / x"]).assert_refused(&["division by zero"]);
}

#[test]
fn a_folder_that_takes_no_states_is_a_clear_error() {
    let workspace = Workspace::new().with("m.cxl", repository_file("benches/explicit/mixers.cxl"));
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_csmv"));
    command
        .args(["check", "m.cxl", "-D", "P=67", "--store", "disk", "--memory", "2M"])
        .current_dir(workspace.path());
    let output = command
        .envs(["TMPDIR", "TMP"].map(|name| (name, workspace.path().join("none"))))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot keep the states in"));
}

#[test]
fn the_symbolic_engine_points_here_when_it_gives_up() {
    let run = csmv(&["check", "benches/explicit/mixers.cxl", "--memory", "2M"]);
    assert!(run.code == 3 && run.stderr.contains("`--engine explicit` suits"), "{}", run.stderr);
}

#[test]
fn a_graph_is_searched_explicitly_where_the_formula_allows() {
    let workspace = Workspace::new().with("g.csv", "state,labels,next\na,p,b\nb,,a");
    let is_explicit = |formula: &str| {
        workspace
            .run(&["check", "g.csv", "--stats", "--formula", formula])
            .stderr
            .contains("explicit search")
    };
    assert_eq!([is_explicit("AG EF p"), is_explicit("forall s where p: EF in s")], [true, false]);
}
