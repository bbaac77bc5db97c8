//! Ranges of parameters, `csmv.toml`, the result cache and shards.

use crate::support::{ROOT, Run, Workspace, repository_file};

fn models() -> Workspace {
    let names =
        ["philosophers", "sender-receiver", "peterson-broken", "retransmission", "two-servers"];
    let all = names.iter().fold(Workspace::new(), |all, name| {
        all.with(&format!("m/{name}.cxl"), repository_file(&format!("examples/{name}.cxl")))
    });
    all.with("m/broken.cxl", "<cxl><machine/></cxl>")
}

fn run(workspace: &Workspace, line: &str) -> Run {
    workspace.run(&line.split(' ').collect::<Vec<_>>())
}

fn jobs(run: &Run) -> Vec<String> {
    run.results()
        .iter()
        .map(|result| {
            format!("{} {}", result["file"].as_str().unwrap(), result["parameters"])
                .replace(['"', '\\'], "")
        })
        .collect()
}

#[test]
fn each_file_is_checked_for_the_combinations_of_its_own_parameters() {
    let checked = run(
        &models(),
        "check m/philosophers.cxl m/peterson-broken.cxl -D N=2..3 -D LEFT_HANDED=0,1 --format json",
    );
    let expected = ["0,N:2", "1,N:2", "0,N:3", "1,N:3"]
        .map(|values| format!("m/philosophers.cxl {{LEFT_HANDED:{values}}}"));
    assert_eq!(
        jobs(&checked),
        [&expected[..], &["m/peterson-broken.cxl null".to_owned()]].concat()
    );
    run(&models(), "check m -D N=3..2").assert_refused(&["rising range"]);
    run(&models(), "check m/philosophers.cxl -D N=1..99999999999")
        .assert_refused(&["combinations"]);
    run(&models(), "convert m/philosophers.cxl -D N=2,3 -o x.smv").assert_refused(&["one value"]);
}

#[test]
fn a_workspace_file_sets_what_the_command_line_does_not() {
    let settings = "[[model]]\npath = '*'\nskip = true\n[[model]]\npath = 'phil*'\nskip = false\nengine = 'explicit'\nparameters = { N = [2, 3] }\n";
    let workspace =
        models().with("m/csmv.toml", format!("\u{FEFF}{}", settings.replace('\n', "\r\n")));
    let configured = run(&workspace, "check . --format json --stats");
    assert_eq!(
        (
            configured.code,
            configured.results().len(),
            configured.stderr.contains("explicit search")
        ),
        (0, 2, true)
    );
    let overridden =
        run(&workspace, "check m/philosophers.cxl -D N=4 --engine symbolic --format json --stats");
    assert_eq!(
        (overridden.results().len(), overridden.stderr.contains("explicit search")),
        (1, false)
    );
    let mistakes = [
        ("engine", "engin", "csmv.toml:7"),
        ("phil*", "fil*", "no model is `fil*`"),
        ("N =", "M =", "does not have: `M`"),
        ("[2, 3]", "'x'", "csmv.toml:8"),
        ("[2, 3]", "2..3", "a range goes in quotes"),
        ("[[model]]\npath = '*'\n", "", "settings go under `[[model]]`"),
        (settings, "[model]\npath = '*'", "settings go under `[[model]]`"),
    ];
    for (right, wrong, phrase) in mistakes {
        run(&models().with("m/csmv.toml", settings.replace(right, wrong)), "check m")
            .assert_refused(&[phrase]);
    }
}

#[test]
fn the_cache_notices_a_change_of_model_include_or_option() {
    let part = |guard: &str| {
        format!(
            r#"<cxl><machine name="M"><node name="A"/><edge from="A" to="A"/><node name="B"/><edge from="A" to="B" guard="{guard}"/></machine></cxl>"#
        )
    };
    let workspace = models().with("parts/p.cxl", part("0")).with(
        "m/broken.cxl",
        r#"<cxl><include href="../parts/p.cxl"/><property formula="EF M.B"/></cxl>"#,
    );
    let (first, again) =
        (run(&workspace, "check m --cache c"), run(&workspace, "check m --cache c"));
    assert_eq!((&first.stdout, first.code), (&again.stdout, again.code));
    assert!(
        !first.stderr.contains("cache") && again.stderr.contains("5 jobs taken from the cache"),
        "{}",
        again.stderr
    );
    assert!(!run(&workspace, "check m --cache c --fairness none").stderr.contains("cache"));
    let workspace = workspace.with("parts/p.cxl", part("1"));
    let changed = run(&workspace, "check m --cache c");
    assert!(
        changed.stderr.contains("4 jobs taken")
            && changed.stdout == run(&workspace, "check m").stdout
    );
    for entry in workspace.path().join("c").read_dir().unwrap().flatten() {
        std::fs::write(
            entry.path(),
            std::fs::read_to_string(entry.path()).unwrap().replace("\"fails\"", "\"holds\""),
        )
        .unwrap();
    }
    assert_eq!(run(&workspace, "check m --cache c").stdout, changed.stdout);
}

fn sharded(workspace: Workspace, line: &str) -> Workspace {
    (1..=3).fold(workspace, |workspace, number| {
        let part = run(&workspace, &format!("{line} --shard {number}/3 --format json")).stdout;
        workspace.with(&format!("{number}.json"), part)
    })
}

fn without_times(junit: &str) -> String {
    regex_lite::Regex::new(r#" time="[0-9.]+""#).unwrap().replace_all(junit, "").into_owned()
}

#[test]
fn merged_shards_are_one_run() {
    let workspace = || {
        models().with(
            "m/race.cxl",
            repository_file("examples/two-servers.cxl").replace(r#" schedule="interleaved""#, ""),
        )
    };
    let lines = [
        ("check m -D N=2..4", "junit"),
        ("check m --property served* --explain --witness", "junit"),
        (
            "simulate m/retransmission.cxl --seed 5 --runs 8 --until 500 --warmup 0 -D loss=0.1,0.3",
            "csv",
        ),
        ("simulate m/two-servers.cxl --seed 5 --runs 2 --until 2000", "csv"),
        ("simulate m/race.cxl --seed 5 --runs 6 --until 2000", "csv"),
    ];
    for (line, third) in lines {
        let workspace = sharded(workspace(), line);
        for format in ["text", "json", third] {
            let whole = run(&workspace, &format!("{line} --format {format} --report a.html"));
            let merged = run(
                &workspace,
                &format!("merge 3.json 1.json 2.json --format {format} --report b.html"),
            );
            assert_eq!(
                (merged.code, without_times(&merged.stdout), merged.stderr),
                (whole.code, without_times(&whole.stdout), whole.stderr),
                "{line}"
            );
        }
        let page = |name: &str| {
            let text = std::fs::read_to_string(workspace.path().join(name)).unwrap();
            text.lines()
                .filter(|line| {
                    !line.contains("<header>")
                        && !line.contains(" s</td>")
                        && !line.contains("Strategy")
                })
                .collect::<String>()
        };
        assert!(page("a.html") == page("b.html"), "{line}");
    }
}

#[test]
fn merge_refuses_shards_that_are_not_those_of_one_run() {
    let workspace = sharded(models(), "check m");
    let other = run(&workspace, "check m --fairness none --shard 3/3 --format json").stdout;
    let damaged =
        std::fs::read_to_string(workspace.path().join("3.json")).unwrap().replace("holds", "fails");
    let workspace = workspace
        .with("other.json", other)
        .with("damaged.json", damaged)
        .with("m/broken.cxl", "<cxl/>");
    let (edited, whole) = (
        run(&workspace, "check m --shard 3/3 --format json").stdout,
        run(&workspace, "check m --format json").stdout,
    );
    let workspace =
        workspace.with("edited.json", edited).with("whole.json", whole).with("empty.json", "");
    let cases = [
        ("2.json", "both shard 2"),
        ("other.json", "different"),
        ("edited.json", "different"),
        ("damaged.json", "damaged"),
        ("whole.json", "--shard"),
        ("empty.json", "whole output"),
    ];
    for (third, phrase) in cases {
        run(&workspace, &format!("merge 1.json 2.json {third}")).assert_refused(&[phrase]);
    }
    run(&workspace, "merge 1.json 3.json").assert_refused(&["shard 2 of 3 is missing"]);
}

#[test]
fn shards_that_were_stored_still_merge() {
    for (name, phrase) in [("check", "Deadlock 1 of 2"), ("simulate", "utilisation")] {
        let merged = crate::support::csmv(&["merge", &format!("tests/stored/{name}-shard.json")]);
        assert!(merged.stdout.contains(phrase), "{}", merged.stderr);
    }
}

#[test]
#[ignore = "it needs GNU parallel"]
fn the_recipe_for_gnu_parallel_gives_what_one_run_does() {
    let (workspace, home) =
        (models(), std::path::Path::new(env!("CARGO_BIN_EXE_csmv")).parent().unwrap());
    let path = format!("{}:{}", home.display(), std::env::var("PATH").unwrap());
    let mut command = std::process::Command::new("sh");
    command
        .args([&format!("{ROOT}/examples/recipes/parallel.sh"), "m", "4"])
        .env("PATH", path)
        .current_dir(workspace.path());
    let (output, whole) = (command.output().unwrap(), run(&workspace, "check m"));
    assert_eq!(
        (output.status.code(), String::from_utf8(output.stdout).unwrap()),
        (Some(whole.code), whole.stdout)
    );
}

#[test]
fn replay_uses_the_parameters_of_each_saved_result() {
    let model = r#"<cxl><param name="N" value="1"/><param name="K" value="1"/><deadlock check="false"/>
        <for var="i" from="1" to="N + K"><machine name="M[i]"><node name="A"/></machine></for>
        <property name="p" formula="AG !M[1].A"/></cxl>"#;
    let settings = "[[model]]\npath = \"m.cxl\"\nparameters = { K = 2 }";
    let workspace = Workspace::new().with("m.cxl", model).with("csmv.toml", settings);
    let saved = run(&workspace, "check m.cxl -D N=2,3 --format json");
    assert_eq!(saved.result()["fixed_parameters"]["K"], 2);
    let workspace = workspace.with("r.json", saved.stdout);
    let both = run(&workspace, "replay m.cxl r.json");
    assert_eq!((both.code, both.stdout.matches("follows all").count()), (0, 2), "{}", both.stdout);
    let one = run(&workspace, "replay m.cxl r.json -D N=3");
    assert_eq!((one.code, one.stdout.matches("follows all").count()), (0, 1), "{}", one.stdout);
    run(&workspace, "replay m.cxl r.json -D N=4").assert_refused(&["no result for N=4"]);
    let alone = run(&workspace, "check m.cxl --format json").stdout;
    let workspace = workspace.with("r.json", alone);
    assert_eq!(run(&workspace, "replay m.cxl r.json").code, 0);
    let changed =
        run(&workspace.with("csmv.toml", settings.replace('2', "1")), "replay m.cxl r.json");
    assert!(changed.code == 1 && changed.stderr.contains("made with -D K=2"), "{}", changed.stderr);
}

const FAILS_FROM_FOUR: &str =
    r#"<param name="N" value="1"/><property name="p" formula="AG {N &lt; 4}"/>"#;

fn project(body: &str) -> String {
    format!("<cxl>{}{body}</cxl>", crate::support::BLINKER)
}

#[test]
fn no_setting_is_dropped_in_silence() {
    let hidden = project(&format!(
        r#"<param name="MODE" value="0"/><if test="MODE">{FAILS_FROM_FOUR}</if>"#
    ));
    let workspace = Workspace::new().with("m.cxl", hidden);
    assert_eq!(run(&workspace, "check m.cxl -D MODE=0,1 -D N=4").code, 1);
    run(&workspace, "check m.cxl -D N=4").assert_refused(&["no file has a parameter `N`"]);
    let workspace = workspace.with("csmv.toml", "[[model]]\npath = '*'\nparameters.MODE = 1");
    assert_eq!(run(&workspace, "check m.cxl -D N=4").code, 1);

    let workspace =
        Workspace::new().with("p/a.cxl", project("")).with("p/m.cxl", project(FAILS_FROM_FOUR));
    let entry = |path: &str, rest: &str| {
        format!("[[model]]\npath = '{path}'\nparameters = {{ N = 4 }}\n{rest}")
    };
    let absolute = workspace.path().join("p/m.cxl").display().to_string();
    let workspace = workspace.with("p/csmv.toml", entry(&absolute, ""));
    assert_eq!(run(&workspace, "check p").code, 1);
    let workspace = workspace.with("p/csmv.toml", entry("m.cxl", "skip = true"));
    assert_eq!((run(&workspace, "check p").code, run(&workspace, "check p p/m.cxl").code), (0, 1));
    #[cfg(unix)]
    {
        let workspace = workspace
            .with("q/m.cxl", project(FAILS_FROM_FOUR))
            .with("p/csmv.toml", entry("link/m.cxl", ""));
        std::os::unix::fs::symlink("../q", workspace.path().join("p/link")).unwrap();
        assert_eq!(run(&workspace, "check p/link").code, 1);
    }
}

#[test]
fn no_output_replaces_what_the_user_wrote() {
    let workspace = Workspace::new()
        .with("top.cxl", r#"<cxl><include href="part.cxl"/></cxl>"#)
        .with("part.cxl", project(""))
        .with("driver.h", "int mine;");
    run(&workspace, "check --save-order part.cxl top.cxl").assert_refused(&["name of a model"]);
    run(&workspace, "convert top.cxl -o part.cxl").assert_refused(&["over itself"]);
    run(&workspace, "product top.cxl -o part.cxl").assert_refused(&["over itself"]);
    run(&workspace, "convert top.cxl -o driver.c").assert_refused(&["not written by csmv"]);
    assert_eq!(std::fs::read_to_string(workspace.path().join("part.cxl")).unwrap(), project(""));
    assert_eq!([0, 1].map(|_| run(&workspace, "convert top.cxl -o fresh.c").code), [0, 0]);
}

#[test]
fn an_unfinished_shard_does_not_hide_the_violation_of_a_later_one() {
    let model = r#"<cxl><machine name="M"><node name="S"/><node name="A"/><node name="B"/><node name="Bad"/>
        <edge from="S" to="A"/><edge from="S" to="Bad"/><edge from="A" to="B"/><edge from="B" to="A"/></machine>
        <deadlock check="false"/><property name="safe" formula="AG !M.Bad"/></cxl>"#;
    let mut workspace = Workspace::new().with("m.cxl", model);
    // The first run is endless, and the second breaks the property at once.
    for (shard, time, code) in [(1, "0.2", 3), (2, "600", 1)] {
        let simulated = run(
            &workspace,
            &format!(
                "simulate m.cxl --runs 2 --until 1e12 --timeout {time} --seed 13 --shard {shard}/2 --format json"
            ),
        );
        assert_eq!(simulated.code, code);
        workspace = workspace.with(&format!("{shard}.json"), simulated.stdout);
    }
    assert_eq!(run(&workspace, "merge 1.json 2.json").code, 1);
}

/// The same diagram in each notation that has `csmv:` comments, by file name.
fn diagrams_with(elements: &[&str]) -> [(&'static str, String); 3] {
    let body = |mark: &str| {
        let comments: String =
            elements.iter().map(|element| format!("{mark} csmv: {element}\n")).collect();
        comments + "[*] --> X\nX --> Y\nY --> X\n"
    };
    let mermaid = format!("stateDiagram-v2\n{}", body("%%"));
    [
        ("d.puml", format!("@startuml D\n{}@enduml\n", body("'"))),
        ("d.md", format!("# D\n\n```mermaid\n{mermaid}```\n")),
        ("d.mmd", mermaid),
    ]
}

#[test]
fn the_cache_and_merge_notice_a_change_of_what_a_diagram_includes() {
    let part = |target: &str| {
        format!(
            r#"<cxl><machine name="A"><node name="S" out="a"/><node name="T"/><edge from="S" to="{target}"/></machine></cxl>"#
        )
    };
    let elements = [r#"<include href="outer.cxl"/>"#, r#"<property name="p" formula="AG a"/>"#];
    let outer = r#"<cxl><if test="1"><include href="parts/part.cxl"/></if></cxl>"#;
    for (name, text) in diagrams_with(&elements) {
        let mut workspace = Workspace::new().with(name, text).with("outer.cxl", outer);
        for (shard, target, verdict) in [(1, "S", "holds"), (2, "T", "fails")] {
            workspace = workspace.with("parts/part.cxl", part(target));
            for is_cached in [false, true] {
                let checked = run(&workspace, &format!("check {name} --cache c --format json"));
                assert_eq!(checked.property("p")["verdict"], verdict, "{name}");
                assert_eq!(checked.stderr.contains("from the cache"), is_cached);
            }
            let output = run(&workspace, &format!("check {name} --shard {shard}/2 --format json"));
            workspace = workspace.with(&format!("{shard}.json"), output.stdout);
        }
        run(&workspace, "merge 1.json 2.json").assert_refused(&["different models"]);
    }
}

#[test]
fn a_define_reaches_the_parameters_that_a_diagram_declares_or_includes() {
    let (parameter, property) =
        (r#"<param name="N" value="1"/>"#, r#"<property name="p" formula="AG {N==1}"/>"#);
    let declarations = [parameter, r#"<include href="part.cxl"/>"#];
    for (name, text) in declarations.iter().flat_map(|first| diagrams_with(&[first, property])) {
        let workspace = Workspace::new().with(name, text).with("part.cxl", project(parameter));
        for others in ["", " part.cxl"] {
            let checked = run(&workspace, &format!("check {name}{others} -D N=1..2 --format json"));
            let verdicts =
                [0, 1].map(|job| checked.results()[job]["properties"][1]["verdict"].clone());
            assert_eq!(verdicts, ["holds", "fails"], "{name}");
        }
    }
}

#[test]
fn merge_refuses_shards_between_which_the_order_file_changed() {
    let model = "MODULE main VAR a : boolean; b : boolean; INVARSPEC a | !a";
    let mut workspace = Workspace::new().with("m.smv", model);
    for (shard, order) in [(1, "a\nb\n"), (2, "b\na\n")] {
        workspace = workspace.with("m.ord", order);
        let line = format!("check m.smv --order m.ord --shard {shard}/2 --format json");
        let output = run(&workspace, &line).stdout;
        workspace = workspace.with(&format!("{shard}.json"), output);
    }
    run(&workspace, "merge 1.json 2.json").assert_refused(&["different"]);
}

#[test]
#[cfg(target_os = "linux")]
fn builds_of_the_same_size_are_told_apart() {
    let mut workspace = Workspace::new().with("m.cxl", project(""));
    let run_build = |workspace: &Workspace, build: u8, line: &str| {
        let script = format!("./csmv-{build} {line}");
        crate::support::run_program("sh", workspace.path(), &["-c", &script])
    };
    for build in [1, 2] {
        // A byte after the end of a program does not change how it runs.
        let script = format!("cp \"$0\" csmv-{build} && printf {build} >> csmv-{build}");
        let arguments = ["-c", &script, env!("CARGO_BIN_EXE_csmv")];
        assert_eq!(crate::support::run_program("sh", workspace.path(), &arguments).code, 0);
        for is_cached in [false, true] {
            let checked = run_build(&workspace, build, "check m.cxl --cache c");
            assert_eq!((checked.code, checked.stderr.contains("from the cache")), (0, is_cached));
        }
        let line = format!("check m.cxl --shard {build}/2 --format json");
        let output = run_build(&workspace, build, &line).stdout;
        workspace = workspace.with(&format!("{build}.json"), output);
    }
    let merged = run(&workspace, "merge 1.json 2.json");
    assert!(merged.code == 0 && merged.stderr.contains("different builds"), "{}", merged.stderr);
}

/// `N` machines of two nodes, with these lines in their entry of `csmv.toml`.
fn configured(entry: &str) -> Workspace {
    let model = r#"<cxl><param name="N" value="1"/><for var="i" from="1" to="N">
        <machine name="M[i]"><node name="A"/><node name="B"/><edge from="A" to="B"/><edge from="B" to="A"/></machine>
        </for></cxl>"#;
    let settings = format!("[[model]]\npath = 'm.cxl'\n{entry}");
    Workspace::new().with("m.cxl", model).with("csmv.toml", settings)
}

fn written(workspace: &Workspace, name: &str) -> String {
    std::fs::read_to_string(workspace.path().join(name)).unwrap()
}

#[test]
fn the_settings_file_applies_to_every_command_that_reads_a_model() {
    for engine in ["engine = 'explicit'", "reduce = true"] {
        let workspace = configured(&format!("parameters.N = 3\n{engine}"));
        for line in ["product m.cxl", "product m.cxl -o graph.dot", "analyze m.cxl"] {
            let done = run(&workspace, line);
            assert!(done.stdout.contains("3 machines"), "{line}: {}{}", done.stdout, done.stderr);
            assert!(run(&workspace, &format!("{line} -D N=2")).stdout.contains("2 machines"));
        }
        for (flags, has_third) in [("", true), (" -D N=2", false)] {
            run(&workspace, &format!("convert m.cxl -o m.dot{flags}"));
            run(&workspace, &format!("simulate m.cxl --until 2 --trace run.json{flags}"));
            for name in ["m.dot", "run.json"] {
                assert_eq!(written(&workspace, name).contains("M[3]"), has_third, "{name}");
            }
            assert_eq!(run(&workspace, &format!("replay m.cxl run.json{flags}")).code, 0);
        }
    }
    assert_eq!(run(&configured("timeout = 0.1"), "simulate m.cxl --until 1e15").code, 3);
    for command in ["product", "analyze", "simulate"] {
        run(&configured("parameters.K = 1"), &format!("{command} m.cxl"))
            .assert_refused(&["does not have: `K`"]);
    }
}

#[test]
fn a_configured_range_is_run_where_it_can_be_and_noted_elsewhere() {
    let workspace = configured("parameters.N = '2..4'");
    for line in ["product m.cxl", "analyze m.cxl", "simulate m.cxl --until 2"] {
        let results =
            |flags: &str| run(&workspace, &format!("{line} --format json{flags}")).results();
        assert_eq!([results("").len(), results(" -D N=2").len()], [3, 1], "{line}");
    }
    for line in ["product m.cxl -o m.dot", "convert m.cxl -o m.dot"] {
        let done = run(&workspace, line);
        assert!(done.code == 0 && done.stderr.contains("`N` several values"), "{}", done.stderr);
        assert!(!run(&workspace, &format!("{line} -D N=2")).stderr.contains("several values"));
    }
}

#[test]
fn an_entry_may_name_the_model_that_is_about_to_be_written() {
    for command in ["convert", "product"] {
        let workspace = configured("[[model]]\npath = 'new.cxl'\ntimeout = 5");
        let done = run(&workspace, &format!("{command} m.cxl -o new.cxl"));
        assert!(done.code == 0 && done.stderr.contains("warning: no model is"), "{}", done.stderr);
    }
}
