//! A limit that is reached outside the search: while a circuit is built, or inside one action.

use crate::support::{Workspace, check};

const WIDE_WORDS: &str = "MODULE main VAR a : unsigned word[2048]; b : unsigned word[2048];
    ASSIGN next(a) := a * b; next(b) := b / (a | 0ud2048_1); INVARSPEC a != b";

fn reason(run: &crate::support::Run, property: &str) -> String {
    run.property(property)["reason"].as_str().unwrap().to_owned()
}

#[test]
fn a_circuit_is_given_up_at_the_memory_limit_or_the_time_limit() {
    for (flags, limit) in [(["--memory", "20M"], "memory"), (["--timeout", "0.1"], "time")] {
        let run = check("m.smv", WIDE_WORDS, &flags);
        assert_eq!((run.code, run.verdicts().as_str()), (3, "u"));
        assert!(reason(&run, "spec-1").contains(limit));
    }
}

#[test]
fn every_command_says_that_it_gave_up_on_a_circuit() {
    let array = r#"<cxl><var name="a" min="0" max="255" size="20000"/><var name="i" min="0" max="19999"/>
        <machine name="A"><node name="S"/><edge from="S" to="S" do="a[i] = 1; i = (i + 1) % 20000;"/></machine></cxl>"#;
    let workspace = Workspace::new().with("m.cxl", array);
    for command in ["check", "product", "analyze"] {
        let run = workspace.run(&[command, "m.cxl", "--memory", "10M"]);
        assert_eq!(run.code, 3, "{command}: {}", run.stderr);
        assert!((run.stdout + &run.stderr).contains("memory limit"), "{command}");
    }
}

#[test]
fn the_outcomes_of_one_action_count_against_the_memory() {
    let draws = r#"<cxl><var name="a" min="0" max="999"/><var name="b" min="0" max="999"/>
        <machine name="A"><node name="S"/><node name="T" final="true"/>
        <edge from="S" to="T" do="a = randint(0, 999); b = randint(0, 999) % 2;"/></machine></cxl>"#;
    let run = check("m.cxl", draws, &["--engine", "explicit", "--memory", "100M"]);
    assert!(reason(&run, "no-deadlock").contains("memory"));
}

#[test]
fn reading_keeps_to_the_limits() {
    let nodes = r#"<cxl><machine name="A"><for var="i" from="0" to="600000"><node name="S[i]"/>
        <edge from="S[i]" to="S[0]"/></for></machine><property name="p" formula="AG EF A.S[0]"/></cxl>"#;
    let cells =
        "MODULE main VAR a : array 0..900 of array 0..900 of boolean; INVARSPEC NAME p := a[0][0]";
    let workspace = Workspace::new().with("m.cxl", nodes).with("m.smv", cells);
    for line in [
        "check m.cxl --property p",
        "check m.smv",
        "product m.cxl",
        "analyze m.cxl",
        "simulate m.cxl",
    ] {
        let arguments = Vec::from_iter(line.split(' ').chain(["--memory", "5M"]));
        let run = workspace.run(&arguments);
        assert_eq!(run.code, 3, "{line}: {}", run.stderr);
        assert!((run.stdout + &run.stderr).contains("reading is unfinished: the memory"), "{line}");
    }
    assert_eq!(workspace.run(&["check", "m.cxl", "--timeout", "0.01"]).code, 3);
    let configured = workspace.with("csmv.toml", "[[model]]\npath = \"m.cxl\"\nmemory = \"5M\"");
    assert!(configured.run(&["simulate", "m.cxl"]).stderr.contains("memory limit"));
}

/// A self-loop that runs `loops` loops of nine million rounds each, and then `rest`.
fn heavy_action(loops: usize, rest: &str) -> Workspace {
    let work =
        "for (int i = 0; i != 3000; i++) for (int j = 0; j != 3000; j++) s = (s + i * j) % 7;";
    let action = format!("int s = 0; {} {rest}", work.repeat(loops));
    let model = format!(
        r#"<cxl><var name="a"/><machine name="A"><node name="S"/><edge from="S" to="S"><do>{action}</do></edge></machine>
        <measure name="m" average="{{a}}"/></cxl>"#
    );
    Workspace::new().with("m.cxl", model)
}

#[test]
fn a_heavy_action_is_given_up_at_the_time_limit() {
    let workspace = heavy_action(1500, "a += 1;");
    for line in ["simulate", "simulate --trace t.json --plot p.svg", "check --engine explicit"] {
        let run =
            workspace.run(&Vec::from_iter(line.split(' ').chain(["m.cxl", "--timeout", "2"])));
        assert_eq!(run.code, 3, "{line}: {}", run.stderr);
        assert!((run.stdout + &run.stderr).contains("time limit"), "{line}");
    }
}

#[test]
fn the_search_for_a_simulated_deadlock_is_given_up_at_the_time_limit() {
    let workspace = heavy_action(1, "a = randint(0, 4000) / 5000;");
    let run =
        workspace.run(&["simulate", "m.cxl", "--until", "1", "--runs", "1", "--timeout", "3"]);
    assert_eq!(run.code, 3, "{}{}", run.stdout, run.stderr);
}

#[test]
fn a_trace_counts_against_the_memory() {
    let counter = r#"<cxl><var name="a" min="0" max="1" size="1000"/><var name="n" min="0" max="3000"/>
        <machine name="A"><node name="S"/><edge from="S" to="S" do="n = (n + 1) % 3001;"/></machine>
        <property name="p" formula="AG {n != 3000}"/></cxl>"#;
    let run =
        check("m.cxl", counter, &["--engine", "explicit", "--memory", "40M", "--property", "p"]);
    assert_eq!(run.code, 1);
    assert!(reason(&run, "p").contains("memory"));
}

#[test]
fn diagrams_and_tables_are_read_within_the_memory() {
    let arrows: String = (0..5000).map(|n| format!("S{n} --> S{} : go / a()\n", n + 1)).collect();
    let diagram =
        format!("@startuml\n' csmv: <param name=\"N\" value=\"1\"/>\n[*] --> S0\n{arrows}@enduml");
    let rows = "s,l,s\n".repeat(100_000);
    let workspace = Workspace::new()
        .with("m.puml", diagram)
        .with("m.csv", format!("state,labels,next\n{rows}"));
    for line in ["m.puml", "m.puml -D N=1..3", "m.puml --cache kept", "m.csv"] {
        let arguments = ["check", "--memory", "5M"].into_iter().chain(line.split(' '));
        let run = workspace.run(&Vec::from_iter(arguments));
        assert_eq!(run.code, 3, "{line}: {}", run.stderr);
        assert!(
            run.stdout.contains("expected, 1 model not read to the end"),
            "{line}: {}",
            run.stdout
        );
    }
}

#[test]
fn a_result_that_lost_its_trace_to_a_limit_is_not_cached() {
    let counter = r#"<cxl><var name="n" min="0" max="30000"/><var name="a" min="0" max="1" size="60"/>
        <machine name="A"><node name="S"/><edge from="S" to="S" do="n = (n + 1) % 30000;"/></machine>
        <property name="p" formula="AG {n != 29000}"/></cxl>"#;
    let workspace = Workspace::new().with("m.cxl", counter);
    let run = workspace
        .run(&["check", "m.cxl", "--engine", "explicit", "--memory", "10M", "--cache", "kept"]);
    assert!(run.stdout.contains("no trace: the memory limit"), "{}", run.stdout);
    assert_eq!(workspace.path().join("kept").read_dir().unwrap().count(), 0);
}

#[test]
fn a_trace_that_cannot_be_stored_within_the_memory_is_neither_cached_nor_put_in_a_shard() {
    // In memory the states share the node's name, and stored they each have a copy.
    let node = "S".repeat(10_000);
    let counter = format!(
        r#"<cxl><var name="n" min="0" max="5000"/><var name="a" min="0" max="1" size="60"/>
        <machine name="A"><node name="{node}"/><edge from="{node}" to="{node}" do="n = (n + 1) % 5000;"/></machine>
        <property name="p" formula="AG {{n != 4000}}"/></cxl>"#
    );
    let workspace = Workspace::new().with("m.cxl", counter);
    let run = |flags: &str| {
        let line = format!("check m.cxl --engine explicit --property p --memory 30M {flags}");
        workspace.run(&Vec::from_iter(line.split(' ')))
    };
    let cached = run("--cache kept");
    assert!(cached.stderr.contains("not stored in the cache: the memory"), "{}", cached.stderr);
    assert!(!cached.stdout.contains("no trace"));
    assert_eq!(workspace.path().join("kept").read_dir().unwrap().count(), 0);

    let shard = run("--shard 1/1 --format json");
    assert!(reason(&shard, "p").starts_with("no trace: the memory limit"));
    let merged =
        workspace.with("1.json", &shard.stdout).run(&["merge", "1.json", "--format", "json"]);
    assert_eq!((merged.code, merged.property("p")), (1, shard.property("p")));
}

#[test]
fn large_json_is_printed_whole_between_small_results() {
    let counter = r#"<cxl><param name="N" value="1"/><var name="n" min="0" max="5000"/><var name="a" min="0" max="1" size="60"/>
        <machine name="A"><node name="S"/><edge from="S" to="S" do="n = (n + 1) % 5000;"/></machine>
        <property name="p" formula="AG {n != N}"/></cxl>"#;
    let run =
        check("m.cxl", counter, &["--engine", "explicit", "--property", "p", "-D", "N=2,4000,3"]);
    let last = |result: &serde_json::Value| {
        let answer = result["properties"].as_array().unwrap().last().unwrap();
        answer["trace"]["states"].as_array().unwrap().last().unwrap()["n"].as_u64().unwrap()
    };
    assert_eq!(Vec::from_iter(run.results().iter().map(last)), [2, 4000, 3]);
}

#[test]
fn a_shard_takes_its_digests_within_the_limits() {
    let padding = "' padding\n".repeat(400_000);
    let diagram = format!("@startuml\n{padding}[*] --> S\n@enduml");
    for command in ["check", "simulate --seed 1"] {
        let mut workspace = Workspace::new().with("m.puml", &diagram);
        for (name, shard) in [("1.json", "1/2"), ("2.json", "2/2")] {
            let line = format!("{command} m.puml --format json --shard {shard} --memory 5M");
            let run = workspace.run(&Vec::from_iter(line.split(' ')));
            workspace = workspace.with(name, run.stdout);
        }
        let merged = workspace.run(&["merge", "1.json", "2.json"]);
        assert_eq!(merged.code, 3, "{command}: {}", merged.stderr);
        assert!((merged.stdout + &merged.stderr).contains("reading is unfinished: the memory"));

        let workspace = workspace.with("m.puml", "@startuml\n[*] --> S\n@enduml");
        let line = format!("{command} m.puml --format json --shard 2/2 --memory 5M");
        let read = workspace.run(&Vec::from_iter(line.split(' '))).stdout;
        let merged = workspace.with("2.json", read).run(&["merge", "1.json", "2.json"]);
        merged.assert_refused(&["a limit kept 1.json from reading a model"]);
    }
}
