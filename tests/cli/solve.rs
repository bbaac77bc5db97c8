//! `csmv solve`, requirements on measures, and the export to PRISM.

use serde_json::{Value, json};

use crate::support::{Run, Workspace, csmv, repository_file};

fn solve(text: &str, flags: &[&str]) -> Run {
    Workspace::new()
        .with("m.csm", text)
        .run(&[&["solve", "m.csm", "--format", "json"], flags].concat())
}

fn measure(run: &Run, name: &str) -> Value {
    let result = run.result();
    let measures = result["measures"].as_array().unwrap_or_else(|| panic!("{}", run.stderr));
    measures.iter().find(|measure| measure["name"] == name).unwrap().clone()
}

/// `expected` may be rounded to twelve digits.
#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    let [low, high] =
        ["low", "high"].map(|end| value[end].as_f64().unwrap_or_else(|| panic!("{value}")));
    let rounding = 1e-11 * expected.abs();
    assert!(
        low - rounding <= expected && expected <= high + rounding,
        "{expected} is not in {value}"
    );
    assert!(high - low <= 1e-6 * expected.abs(), "{value}");
}

#[test]
fn the_known_values_lie_within_the_bounds() {
    let table = repository_file("tests/cases/chance/expected.tsv");
    let rows = Vec::from_iter(table.lines().skip(1).map(|line| Vec::from_iter(line.split('\t'))));
    for of_model in rows.chunk_by(|a, b| a[..2] == b[..2]) {
        let file = format!("tests/cases/chance/{}", of_model[0][0]);
        let defines = if of_model[0][1] == "-" { vec![] } else { vec!["-D", of_model[0][1]] };
        let run = csmv(&[&["solve", &file, "--format", "json"], &defines[..]].concat());
        assert_eq!(run.code, 0, "{}", run.stdout);
        of_model
            .iter()
            .for_each(|row| assert_near(&measure(&run, row[2]), row[3].parse().unwrap()));
    }
}

#[test]
fn models_of_the_quantitative_verification_benchmark_set_give_its_values() {
    // As Storm has computed them for qcomp.org, to six digits or more.
    let published = [
        ("crowds", "exposed", 0.052_962_535_1),
        ("nand", "reliable", 0.286_419_046),
        ("tandem", "customers", 5.679_250_991),
    ];
    for (model, name, value) in published {
        let run = csmv(&["solve", &format!("benches/chance/{model}.csm"), "--format", "json"]);
        let found = measure(&run, name)["mean"].as_f64().unwrap();
        assert!((found / value - 1.0).abs() < 1e-6, "{model}: {found}");
    }
}

/// It ends in a cycle of two steps, in one of three, or at rest.
const FORK: &str = "machine M {
  node Start
  node A0 emits on
  node A1
  node B0 emits on
  node B1
  node B2
  node End emits on final
  Start -> A0
  Start -> B0 weight 2
  Start -> End
  A0 -> A1
  A1 -> A0
  B0 -> B1
  B1 -> B2
  B2 -> B0
}
measure share: average on
measure rises: rate on
measure ends: time-to terminated
";

#[test]
fn each_closed_class_counts_with_its_probability() {
    let run = solve(FORK, &[]);
    assert_near(&measure(&run, "share"), 0.25 / 2.0 + 0.5 / 3.0 + 0.25);
    assert_near(&measure(&run, "rises"), 0.25 / 2.0 + 0.5 / 3.0);
    assert_eq!((&measure(&run, "ends")["mean"], run.code), (&json!("infinity"), 0));
}

#[test]
fn an_adversary_gives_extremes_and_its_choices_are_named() {
    let run = solve(FORK, &["--free", "M.Start"]);
    let (share, ends) = (measure(&run, "share"), measure(&run, "ends"));
    assert_near(&share["min"], 1.0 / 3.0);
    assert_near(&share["max"], 1.0);
    assert_near(&ends["min"], 1.0);
    assert_eq!(share["min"]["choices"], json!([{"state": "M=Start", "choice": "M: Start -> B0"}]));
    solve(FORK, &["--free", "M.Strat"]).assert_refused(&["M.Start"]);
    solve(FORK, &["--free", "schedule"]).assert_refused(&["lock step"]);
}

#[test]
fn the_adversary_sees_the_inputs_of_a_step_and_not_its_other_draws() {
    let guess = |coin: &str| {
        let model = format!(
            "input heads probability 0.3
            machine Coin {{ node Up; node Heads; node Tails\n {coin} }}
            machine Player {{ node Wait; node Heads; node Tails\n Wait -> Heads\n Wait -> Tails }}
            measure wins: probability F (Coin.Heads && Player.Heads || Coin.Tails && Player.Tails)"
        );
        measure(&solve(&model, &["--free", "Player"]), "wins")["max"].clone()
    };
    assert_near(&guess("Up -> Heads weight 3\n Up -> Tails weight 7"), 0.7);
    assert_near(&guess("Up -> Heads when heads\n Up -> Tails when !heads"), 1.0);
}

#[test]
fn the_adversary_does_not_foresee_the_end_of_a_random_delay() {
    let model = "machine Alarm { node Armed delay 3..6; node Rings; node Over\n Armed -> Rings\n Rings -> Over }
        machine Thief { node Wait; node Run; node Enter; node Gone\n Wait -> Wait\n Wait -> Run\n Run -> Enter\n Enter -> Gone }
        measure caught: probability F (Alarm.Rings && Thief.Enter)";
    let run = solve(model, &["--free", "Thief"]);
    assert_near(&measure(&run, "caught")["max"], 0.25);
    assert_eq!(run.result()["diagnostics"].as_array().map_or(0, Vec::len), 0);
}

#[test]
fn the_adversary_picks_the_inputs_of_a_step_before_a_delay_ends_in_it() {
    for delay in ["1..10", "geometric(0.1)"] {
        let model = format!(
            "input shoot
            machine Target {{ node Hidden delay {delay}; node Open; node Gone\n Hidden -> Open\n Open -> Gone }}
            machine Gun {{ node Armed; node Fire; node Spent\n Armed -> Fire when shoot\n Fire -> Spent }}
            measure hit: probability F (Target.Open && Gun.Fire)"
        );
        assert_near(&measure(&solve(&model, &["--free", "inputs"]), "hit")["max"], 0.1);
    }
}

#[test]
fn a_fault_of_an_input_that_no_measure_depends_on_is_found() {
    let measured =
        "machine M { node A emits on; node B\n A -> B\n B -> A }\nmeasure share: average on\n";
    for other in [
        "var n: 0..1\ninput tick every 6 / n",
        "input level: 0..3 distribution randint(0, 9)\nmachine N { node A; node B\n A -> B when level > 1 }",
    ] {
        solve(&format!("{measured}{other}"), &[]).assert_refused(&["is a fault"]);
    }
}

#[test]
fn runs_that_end_too_soon_decide_no_requirement() {
    let model = |measure: &str| {
        format!(
            "machine M {{ node A delay 1..100; node B\n A -> B }}\ndeadlock check false\nmeasure m: {measure}"
        )
    };
    let cases = [
        ("time-to M.B at-most 20", 3),
        ("time-to M.B at-least 40", 3),
        ("time-to M.B at-most 2", 1),
        ("probability F[0..90] M.B at-most 0.5", 3),
    ];
    for (measure, code) in cases {
        let run = Workspace::new()
            .with("m.csm", model(measure))
            .run(&["simulate", "m.csm", "--runs", "300", "--until", "20", "--seed", "1"]);
        assert_eq!(run.code, code, "{measure}: {}", run.stdout);
    }
}

#[test]
fn slips_in_a_requirement_or_in_free_get_a_warning() {
    let warns = |measure: &str, flags: &[&str], words: &str| {
        let run = solve(&FORK.replace("average on", measure), flags);
        assert!(run.stderr.contains(words), "{measure}: {}", run.stderr);
    };
    warns("average on <= 1e-4", &[], "`at-most`");
    warns("average on at-most 20", &[], "between 0 and 1");
    warns("average on", &["--free", "M.A0"], "no choice");
}

#[test]
fn an_adversary_in_continuous_time_chooses_by_the_time_that_is_left() {
    let model = "system s continuous
        machine M {
          node Start delay exponential(1)
          node Pick
          node Risky delay exponential(4)
          node Safe delay exponential(1)
          node Done
          node Lost
          Start -> Pick
          Pick -> Risky
          Pick -> Safe
          Risky -> Done
          Risky -> Lost
          Safe -> Done
        }
        measure done: probability F[0..2] M.Done";
    let density = |time: f64| {
        let (risky, safe) = (0.5 - 0.5 * (4.0 * (time - 2.0)).exp(), 1.0 - (time - 2.0).exp());
        (-time).exp() * risky.max(safe)
    };
    let integral: f64 =
        (0..200_000).map(|slice| density((f64::from(slice) + 0.5) * 1e-5) * 1e-5).sum();
    let best =
        measure(&solve(model, &["--free", "M.Pick", "--precision", "1e-4"]), "done")["max"].clone();
    let [low, mean, high] = ["low", "mean", "high"].map(|field| best[field].as_f64().unwrap());
    assert!(
        low <= integral && integral <= high && (mean - integral).abs() < 1e-4,
        "{integral} {best}"
    );
}

#[test]
fn a_tiny_long_run_value_beside_a_long_wait_is_precise_against_an_adversary() {
    let model = "machine M {
          node Up delay 1000000
          node Test
          node Down emits down delay 10
          node Fix emits down delay 5
          node Pick
          Up -> Test
          Test -> Up weight 999999
          Test -> Pick
          Pick -> Down
          Pick -> Fix
          Down -> Up
          Fix -> Up
        }
        measure outage: average down";
    let outage = measure(&solve(model, &["--free", "M.Pick"]), "outage");
    assert_near(&outage["min"], 5.0 / (1_000_001e6 + 6.0));
    assert_near(&outage["max"], 10.0 / (1_000_001e6 + 11.0));
}

#[test]
fn a_mission_of_billions_of_steps_is_solved() {
    let in_steps = "machine M {
          node Idle delay 9
          node Poll
          node Failed
          Idle -> Poll
          Poll -> Idle weight 999999999999999
          Poll -> Failed
        }
        measure lost: probability F[0..30000000000] M.Failed";
    assert_near(&measure(&solve(in_steps, &[]), "lost"), -(-3e9 * 1e-15f64).exp_m1());
    let continuous = "system s continuous
        input fault every exponential(1e-12)
        machine M {
          node A delay exponential(1000)
          node B delay exponential(3000)
          node Failed
          A -> B
          B -> A
          A -> Failed when fault interrupt
          B -> Failed when fault interrupt
        }
        measure lost: probability F[0..1000000] M.Failed";
    assert_near(&measure(&solve(continuous, &[]), "lost"), -(-1e-6f64).exp_m1());
}

#[test]
fn independent_machines_do_not_multiply_the_states() {
    let machine = |number: usize| {
        format!(
            "machine M{number} {{ var n: 0..9; node A\n A -> A do {{ n = (n + 1) % 10; }} }}
            measure level{number}: average M{number}.n\n"
        )
    };
    let model = String::from_iter((0..30).map(machine)).replace("n + 1", "n + randint(0, 1)");
    let run = solve(&model, &[]);
    assert_eq!(run.result()["states"], "300");
    assert_near(&measure(&run, "level29"), 4.5);
    let faulty = "machine Other { var n: 0..3; node A\n A -> A do { n++; } }";
    solve(&(model + faulty), &[]).assert_refused(&["is a fault"]);
}

#[test]
fn a_long_delay_and_a_counter_cost_no_states() {
    let model = "var jobs: int
        machine M {
          node Sleep delay 100000
          node Work emits busy delay 2
          Sleep -> Work weight 3
          Sleep -> Sleep
          Work -> Sleep do { jobs += 5; }
        }
        measure throughput: count jobs
        measure late: probability G[0..200000] !busy";
    let run = solve(model, &[]);
    assert_eq!(run.result()["states"], "4");
    assert_near(&measure(&run, "throughput"), 0.75 * 5.0 / 100_001.5);
    assert_near(&measure(&run, "late"), 0.0625);
}

#[test]
fn a_state_that_is_astronomically_unlikely_does_no_harm() {
    let model = "machine Q {
          var n: 0..4000
          node Run
          Run -> Run when n < 4000 do { n++; }
          Run -> Run weight 2 do { n = max(n - 1, 0); }
        }
        measure length: average Q.n
        measure rare: average Q.n == 300";
    let run = solve(model, &[]);
    assert_near(&measure(&run, "length"), 1.0);
    assert_near(&measure(&run, "rare"), 0.5f64.powi(301));
}

#[test]
fn a_requirement_decides_the_exit_code_in_both_commands() {
    for (limits, code) in [
        ("at-most 0.9", 0),
        ("at-most 1/10", 1),
        ("at-least 1/10 at-most 0.9", 0),
        ("at-least 0.9", 1),
    ] {
        let model = FORK.replace("average on", &format!("average on {limits}"));
        let workspace = Workspace::new().with("m.csm", model);
        assert_eq!(workspace.run(&["solve", "m.csm"]).code, code, "{limits}");
        assert_eq!(
            workspace
                .run(&["simulate", "m.csm", "--runs", "200", "--until", "60", "--seed", "1"])
                .code,
            code,
            "{limits}"
        );
        assert_eq!(workspace.run(&["convert", "m.csm", "-o", "m.cxl"]).code, 0);
        let junit = workspace.run(&["solve", "m.cxl", "--format", "junit"]).stdout;
        assert_eq!(junit.contains("<failure"), code == 1, "{junit}");
    }
    assert_eq!(
        solve(&FORK.replace("average on", "average on at-most 0.9"), &["--free", "M"]).code,
        1
    );
}

#[test]
fn what_has_no_markov_chain_is_refused_at_its_place() {
    let queue = "system q continuous
        var n: 0..3
        machine M {
          node A delay exponential(2)
          A -> A when n < 3 do { n++; }
        }
        measure length: average n";
    assert_eq!(solve(queue, &[]).code, 0);
    solve(&queue.replace("exponential(2)", "2"), &[])
        .assert_refused(&["m.csm:4", "Erlang", "simulate"]);
    solve(&queue.replace("0..3", "int"), &[]).assert_refused(&[
        "m.csm:2",
        "`n` has no bounds",
        "simulate",
    ]);
    solve(&queue.replace("n++", "n = poisson(1)"), &[])
        .assert_refused(&["m.csm:5", "infinitely many"]);
    solve(&queue.replace("n < 3", "n < 4"), &[]).assert_refused(&["m.csm:5", "is a fault"]);
    let zeno = queue
        .replace(" delay exponential(2)", "")
        .replace("when n < 3 do { n++; }", "do { n = 1; }");
    solve(&zeno, &[]).assert_refused(&["no time passes"]);
}

#[test]
fn small_amounts_survive_beside_large_ones() {
    let model = "var total: int = 1152921504606846976
        machine M {
          var level: -1000000..1 = -1000000
          node A
          A -> A do { total++; level = bernoulli(1e-8) ? 1 : 0; }
        }
        measure growth: count total
        measure level: average M.level";
    let run = solve(model, &[]);
    assert_near(&measure(&run, "growth"), 1.0);
    assert_near(&measure(&run, "level"), 1e-8);
}

#[test]
fn an_adversary_does_not_win_by_stopping_time() {
    let model = "system s interleaved
        clock x
        machine M { node A invariant x <= 3; node B\n A -> B when x == 3 }
        machine Spin { node X; node Y\n X -> Y\n Y -> X }
        measure wait: time-to M.B at-most 5";
    let run = solve(model, &["--free", "schedule"]);
    assert_near(&measure(&run, "wait")["min"], 3.0);
    assert_eq!((run.code, &measure(&run, "wait")["max"]["mean"]), (3, &Value::Null));
}

#[test]
fn a_limit_leaves_the_values_unknown() {
    let run = csmv(&[
        "solve",
        "benches/chance/line.csm",
        "-D",
        "K=100",
        "--memory",
        "16M",
        "--format",
        "json",
    ]);
    let value = measure(&run, "time-to-jam");
    assert_eq!((run.code, &value["mean"]), (3, &Value::Null));
    assert!(value["reason"].as_str().unwrap().contains("memory"));
}

#[test]
fn a_sweep_can_be_plotted_cached_and_split() {
    let workspace = Workspace::new().with("m.cxl", repository_file("tests/cases/chance/brp.cxl"));
    let sweep = |flags: &[&str]| {
        workspace.run(&[&["solve", "m.cxl", "-D", "loss=0.1,0.2,0.3"], flags].concat())
    };
    let whole =
        sweep(&["--format", "csv", "--plot", "p.svg", "--report", "r.html", "--cache", "c"]);
    assert_eq!(whole.stdout.lines().count(), 7);
    for file in ["p.svg", "r.html"] {
        assert!(std::fs::read_to_string(workspace.path().join(file)).unwrap().contains("p-fail"));
    }
    let again = sweep(&["--format", "csv", "--cache", "c"]);
    assert!(again.stdout == whole.stdout && again.stderr.contains("3 jobs taken from the cache"));
    assert!(!sweep(&["--cache", "c", "--precision", "1e-3"]).stderr.contains("cache"));
    for (file, part) in [("1.json", "1/2"), ("2.json", "2/2")] {
        std::fs::write(
            workspace.path().join(file),
            sweep(&["--shard", part, "--format", "json"]).stdout,
        )
        .unwrap();
    }
    assert_eq!(
        workspace.run(&["merge", "1.json", "2.json", "--format", "csv"]).stdout,
        whole.stdout
    );
}

#[test]
fn the_prism_export_has_the_weights_and_the_measures() {
    let workspace = Workspace::new().with("m.csm", FORK);
    assert_eq!(workspace.run(&["convert", "m.csm", "-o", "m.prism"]).code, 0);
    let text = std::fs::read_to_string(workspace.path().join("m.prism")).unwrap();
    assert!(text.starts_with("dtmc") && text.contains("2.0 / (1.0 + 2.0 + 1.0)"), "{text}");
    assert_eq!(text.lines().filter(|line| line.starts_with("// \"measure_")).count(), 3);
    let timed = Workspace::new()
        .with("m.csm", "clock x\nmachine M { node A\n A -> A when x > 3 do { x = 0; } }");
    timed.run(&["convert", "m.csm", "-o", "m.prism"]).assert_refused(&["m.csm:1", "clock"]);
}
