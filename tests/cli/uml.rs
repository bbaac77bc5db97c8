use crate::support::{Run, Workspace, check};

fn plantuml(body: &str) -> String {
    format!("@startuml M\n{}\n@enduml\n", body.replace("; ", "\n"))
}

#[track_caller]
fn assert_all_hold(name: &str, text: &str, formulas: &[&str]) {
    let flags: Vec<&str> = formulas.iter().flat_map(|formula| ["--formula", formula]).collect();
    let run = check(name, text, &flags);
    assert!(
        run.verdicts().starts_with(&"h".repeat(formulas.len())) && run.code == 0,
        "{} {}",
        run.verdicts(),
        run.stderr
    );
}

#[test]
fn effects_last_one_step_and_prose_becomes_inputs() {
    let text = plantuml(
        "[*] --> A; A --> B : coin inserted [not (stock < 1)] / thank, count; A : exit / bye; B : entry / hello(); B : do / hum; B : ping / pong(); B --> [*] : x, y",
    );
    let formulas = [
        "G (M.A * coin_inserted * !stock_lt_1 <-> X (bye * thank * count * hello))",
        "G (hello -> !hum * X (M.B * !hello))",
        "G (pong -> hum * !hello * X M.B)",
        "G (M.B * y * !ping -> X terminated)",
        "EF pong",
    ];
    assert_all_hold("m.puml", &text, &formulas);
    let stderr = check("m.puml", &text, &[]).stderr;
    assert!(
        stderr.contains("m.puml:3: \"coin inserted\" is called `coin_inserted`")
            && stderr.contains("nothing emits `ping`"),
        "{stderr}"
    );
}

#[test]
fn texts_that_differ_stay_apart_and_no_line_is_lost() {
    let guards = ["x > -1 && x <= 1", "ok(front) && !ok(back)", "a/b > 1 && !(a*b > 1)"];
    for guard in guards {
        assert_all_hold(
            "m.puml",
            &plantuml(&format!("[*] --> Title; Title --> B : [{guard}]")),
            &["EF M.B"],
        );
    }
    let text = plantuml(
        "[*] --> Scale; Scale : entry / w; Scale : key / beep(); Scale --> B : [after(0.2s) and go]; Scale --> C : after(0.9 s); B --> C : e [else]; B --> B : f",
    );
    assert_all_hold(
        "m.puml",
        &text,
        &[
            "w * EF beep * AG[0..2] !M.B * EF[3..3] M.B * AG[0..9] (M.C -> EF M.C) * EF[10..10] M.C",
            "E F (M.B * e * f * X M.C)",
        ],
    );
    assert_all_hold(
        "m.mmd",
        "stateDiagram\nstate Outer {\n[*] --> A\nG --> Dead : kill\nstate G {\nA\n}\n}",
        &["EF m.Dead"],
    );
}

#[test]
fn spaces_from_a_web_page_are_spaces() {
    for space in ["\u{A0}", "\u{202F}", "\u{3000}", "\u{200B} "] {
        let body = "[*] --> A\nA --> B : go\nB --> A : stop".replace(' ', space);
        assert_all_hold("m.puml", &plantuml(&body), &["AG EF M.A", "AG EF M.B"]);
        assert_all_hold("M.mmd", &format!("stateDiagram-v2\n{body}"), &["AG EF M.A", "AG EF M.B"]);
    }
}

#[test]
fn inner_transitions_go_first_and_history_remembers() {
    let text = plantuml(
        "[*] --> On; state On {; [*] --> A; A --> B : e; B --> [*] : f; }; On : exit / left; On --> Off : e; On --> Done; Off --> On[H] : back; Off --> On : anew",
    );
    let formulas = [
        "G (M.A * e -> X M.B)",
        "G (M.B * e * !f -> X (left * X M.Off))",
        "G (M.Off * back * !anew -> X M.B) + F M.Final",
        "G (M.Off * anew * !back -> X M.A)",
        "A[!M.Done W M.Final] * EF M.Done",
    ];
    assert_all_hold("m.puml", &text, &formulas);
}

#[test]
fn waits_count_steps_in_leaves_and_composites() {
    let flat = plantuml("[*] --> A; A --> B : after(3); A --> C : stop");
    assert_all_hold("m.puml", &flat, &["G !stop -> G[0..2] M.A * X X X M.B", "stop -> X M.C"]);
    let nested = plantuml(
        "[*] --> P; state P {; [*] --> A; A --> B : e / x; B --> A : e; }; P --> Out : after 1 min; A --> B : after(58s); Out --> P",
    );
    assert_all_hold(
        "m.puml",
        &nested,
        &[
            "AG[0..57] (M.A -> EX (M.A + M.B)) * EG[0..57] M.A * !EG[0..58] M.A",
            "AG[0..59] !M.Out * EF[60..60] M.Out",
            "AG (M.Out -> AX (M.A * AG[0..59] !M.Out))",
        ],
    );
}

#[test]
fn concurrent_regions_start_and_stop_with_their_state() {
    let text = "stateDiagram-v2\n[*] --> Off\nOff --> On : go\nstate On {\n[*] --> A\nA --> [*] : a / half\n--\n[*] --> B\nB --> [*] : half\nB : exit / gone\n}\nOn --> Done\nOn --> Off : stop\n";
    let formulas = [
        "AG (m.Off + m.Done -> On_1.Inactive * (On_2.Inactive + gone))",
        "G (!m.On * X m.On -> X (On_1.A * On_2.B))",
        "A[!m.Done W On_1.Final * On_2.Final] * EF m.Done",
        "G (m.On * On_1.A * a * stop -> X (m.On * half))",
        "G (m.On * On_1.A * On_2.B * stop * !a -> X X (m.Off * gone))",
    ];
    assert_all_hold("m.mmd", text, &formulas);
    assert_all_hold(
        "m.md",
        &format!(
            "# Title\n````text\n```mermaid\nstateDiagram\nx y z\n```\n````\n```mermaid\n{text}```\n"
        ),
        &formulas,
    );
}

#[test]
fn a_wait_or_history_in_a_concurrent_region_has_priority_over_the_state_around_it() {
    for name in ["On", "Größe"] {
        let text = plantuml(&format!(
            "[*] --> {name}; state {name} {{; [*] --> A; A --> B : after(3); --; [*] --> X; }}; {name} --> Off : stop",
        ));

        // The wait ends in step 3, and `stop` cannot pre-empt it then.
        let waits = format!("G[0..2] !stop -> X X X X (M.{name} * {name}_1.B)");
        assert_all_hold("m.puml", &text, &["EF M.Off", &waits]);
    }
    let history = plantuml(
        "[*] --> On; state On {; [*] --> A; state P {; [*] --> B; }; A --> P[H] : back; --; [*] --> X; }; On --> Off : stop",
    );
    assert_all_hold("m.puml", &history, &["G (M.On * On_1.A * back -> X (M.On * On_1.B))"]);
    let player = crate::support::repository_file("tests/diagrams/player.puml");
    assert_all_hold("m.puml", &player, &["EF next"]);
}

#[test]
fn xmi_has_events_guards_effects_and_times() {
    let text = &crate::support::repository_file("tests/diagrams/papyrus.uml");
    assert_all_hold(
        "m.uml",
        text,
        &[
            "G (M.At_rest * go * is_ok -> X (beep * G[1..2] M.B * G[3..3] M.At_rest))",
            "G (M.At_rest * go * !is_ok -> X terminated)",
        ],
    );
    check("m.uml", text.replace("\"choice\"", "\"fork\""), &[])
        .assert_refused(&["`fork`", "m.uml:10"]);
}

#[test]
fn what_has_meaning_and_no_translation_is_an_error_with_its_line() {
    let cases = [
        ("state f <<fork>>", "a fork"),
        ("A --> B[H*]", "no state of its own"),
        ("A : e / defer", "a deferred event"),
        ("!include more.puml", "`!include`"),
        ("A => B => C", "no state, transition"),
        ("state P {", "never closed"),
        ("note left of A", "never ends"),
        ("X --> Y; state P {; state X; --; state Y; }", "between concurrent regions"),
        ("A --> A : / if (x) go(); A --> A : go", "decides what it sends"),
    ];
    for (lines, phrase) in cases {
        check("m.puml", plantuml(&format!("[*] --> A; {lines}")), &[])
            .assert_refused(&[phrase, "m.puml:3"]);
    }
    check("m.puml", plantuml("state c <<choice>>; [*] --> A; A --> c; c --> c"), &[])
        .assert_refused(&["cycle of pseudostates"]);
}

/// A letter for each of "possible", "required" and "forbidden".
fn scenario(name: &str, text: &str) -> String {
    let machine = plantuml(
        "[*] --> A; A --> B : go / a; B --> C : / b; C --> A : [ok] / c; C --> A : [else] / d, e",
    );
    let workspace = Workspace::new().with("m.puml", machine).with(name, text);
    let verdict = |demand: &str| {
        let joined: Run =
            workspace.run(&["convert", "m.puml", name, "--scenarios", demand, "-o", "all.cxl"]);
        assert_eq!(joined.code, 0, "{}", joined.stderr);
        workspace.run(&["check", "all.cxl", "--format", "json"]).verdicts()[1..].to_owned()
    };
    ["possible", "required", "forbidden"].map(verdict).concat()
}

#[test]
fn sequence_diagrams_become_properties() {
    let cases = [
        ("a; b", "hhf"),
        ("a; b; c", "hff"),
        ("a; c; b", "ffh"),
        ("a; b; alt; c; else; d; end", "hhf"),
        ("b; opt; d; end; go; a", "hff"),
        ("a; opt; c; end; b", "hhf"),
        ("a; par; d; else; e; else; b; end", "hff"),
        ("a; par; c; else; b; end", "hff"),
        ("loop 2 times; a; b; end", "hff"),
        ("a; loop; b; end; alt; c; else; e; end", "hhf"),
        ("go; a; b", "hff"),
    ];
    for (lines, expected) in cases {
        let written = |arrow: &str| -> String {
            let line = |word: &str| {
                if word.len() <= 2 { format!("X {arrow} Y: {word}\n") } else { format!("{word}\n") }
            };
            lines.split("; ").map(line).collect()
        };
        assert_eq!(
            scenario("s.puml", &format!("@startuml\n{}@enduml", written("->"))),
            expected,
            "{lines}"
        );
        assert_eq!(
            scenario("s.mmd", &format!("sequenceDiagram\n{}", written("-->>"))),
            expected,
            "{lines}"
        );
    }
    let workspace = Workspace::new()
        .with("m.puml", plantuml("[*] --> A; A --> A : / ack"))
        .with("s.puml", "X -> Y : akc");
    workspace
        .run(&["convert", "m.puml", "s.puml", "-o", "all.cxl"])
        .assert_refused(&["`akc`", "did you mean `ack`"]);
}

#[test]
fn a_scenario_joins_a_cxl_model_and_a_run_becomes_a_scenario() {
    let workspace = Workspace::new()
        .with("models/m.cxl", crate::support::repository_file("examples/sender-receiver.cxl"));
    let result = workspace.run(&["check", "models/m.cxl", "--format", "json"]).stdout;
    let workspace = workspace
        .with("result.json", result)
        .with("s.mmd", "sequenceDiagram\nS->>B: put\nR->>S: ack");
    workspace.run(&[
        "replay",
        "models/m.cxl",
        "result.json",
        "--property",
        "buffer-access",
        "-o",
        "run.puml",
    ]);
    assert!(
        std::fs::read_to_string(workspace.path().join("run.puml"))
            .unwrap()
            .contains("Sender -> Buffer: put")
    );
    assert_eq!(workspace.run(&["convert", "models/m.cxl", "s.mmd", "-o", "all.cxl"]).code, 0);
    assert_eq!(
        workspace.run(&["check", "all.cxl", "--format", "json"]).property("s")["verdict"],
        "holds"
    );
}

#[test]
fn a_folder_yields_its_state_diagrams_only() {
    let states = plantuml("[*] --> A; A --> [*]");
    let workspace = Workspace::new()
        .with("a.puml", &states)
        .with("b.puml", "@startuml\nclass A\nA --> B\n@enduml")
        .with("c.puml", "A -> B : x")
        .with("d.md", format!("```plantuml\n{states}```"));
    let run = workspace.run(&["check", ".", "--format", "json"]);
    assert_eq!((run.code, run.results().len()), (0, 1));
}

#[test]
fn no_part_of_a_diagram_is_merged_with_another_or_dropped() {
    let regions = |name: &str, first: &str| {
        format!(
            "state {name} {{; [*] --> {first}1; {first}1 : do / in{first}; --; [*] --> {first}2; }}"
        )
    };
    let namesakes =
        format!("[*] --> \"a b\"; {}; {}", regions("\"a b\"", "X"), regions("a_b", "U"));
    let cases = [
        (namesakes.as_str(), "EF inX * AG !inU"),
        (
            "[*] --> Q; state P {; [*] --> X : [a] / hello; [*] --> Y : [!a]; }; Q --> P[H] : back",
            "EF M.Y * EF hello",
        ),
        ("[*] --> A; A --> B : after(3) [true]; A --> C : after(3) [else]", "EF M.B * AG !M.C"),
        ("[*] --> A; A --> B : [(flags & READY) && !(mode & READY) && (mode & BUSY)]", "EF M.B"),
        ("[*] --> A; A --> B : [not x == 1 and x == 1]", "AG !M.B"),
        (
            "[*] --> A; A --> B : [(a || 0) && !a]; A --> C : [x*y && !x_y && x_y_2]",
            "EF M.B * EF M.C",
        ),
        ("[*] --> show; show ..> B : a", "EF M.B"),
    ];
    for (body, formula) in cases {
        assert_all_hold("m.puml", &plantuml(body), &[formula]);
    }
    let twins = plantuml(&format!("[*] --> P; {}", regions("P", "X")))
        + &plantuml(&format!("[*] --> Z; {}", regions("P", "U")));
    assert_all_hold("m.puml", &twins, &["EF inX * AG !inU"]);
    let refused = [
        ("state A.Idle; state B {; state Idle; }", "`Idle` already lies in `A`"),
        (
            "state A {; Idle --> Off; }; state B {; [*] --> Idle; state Busy; }",
            "`B` starts at `Idle`",
        ),
        ("[*] --> A; A : after(3) / beep()", "a wait on an internal transition"),
    ];
    for (body, phrase) in refused {
        check("m.puml", plantuml(body), &[]).assert_refused(&[phrase]);
    }
}

#[test]
fn an_arrow_may_point_either_way_and_name_a_direction() {
    for direction in ["", "up", "down", "d", "left", "right", "[#red]"] {
        let text = plantuml(&format!("[*] --> A; A -{direction}-> B; C <-{direction}- B"));
        assert_all_hold("m.puml", &text, &["AF M.C"]);
    }
}

/// Checks a diagram in which `«` and `»` enclose what the message with `phrase` must underline.
#[track_caller]
fn assert_points_at(name: &str, marked_text: &str, phrase: &str) {
    let (before, rest) = marked_text.split_once('«').unwrap();
    let (marked, after) = rest.split_once('»').unwrap();
    let (line, column) =
        (before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1);
    let workspace = Workspace::new().with(name, format!("{before}{marked}{after}"));
    let expected =
        [format!("--> {name}:{line}:{column}\n"), format!(" {}\n", "^".repeat(marked.len()))];
    for command in [&["check", name][..], &["convert", name, "-o", "out.cxl"]] {
        let stderr = workspace.run(command).stderr;
        let is_the_message = |message: &str| {
            message.contains(phrase)
                && expected.iter().all(|part| format!("{message}\n").contains(part))
        };
        assert!(stderr.split("\n\n").any(is_the_message), "no {expected:?} in:\n{stderr}");
    }
}

#[test]
fn messages_point_into_a_text_diagram() {
    // `%` stands for the start of a comment.
    let cases = [
        (r#"% csmv: <property formula="AG EF «M.Bee»"/>"#, "has no node `Bee`"),
        (r#"% csmv: <assume guard="!(go &amp; «stpo»)"/>"#, "the signal `stpo`"),
        (r#"% csmv: <property formula="AG {«count» > 0}"/>"#, "`count`"),
        (r#"% csmv: <var name="n" type="«itn»"/>"#, "unknown type `itn`"),
        (r#"% csmv: <property formula="«M.A»"/>"#, "in the initial states only"),
        (r#"% csmv: <«propety» formula="1"/>"#, "unknown element"),
        (r#"% csmv: <«if» test="1">"#, "never closed"),
        (r#"% csmv: <include href="«gone.cxl»"/>"#, "cannot read"),
        (
            "% csmv: <if test=\"1\">\nB --> A\n% csmv: <fair guard=\"«late»\"/>\n% csmv: </if>",
            "the signal `late`",
        ),
        ("% csmv: fair=\"«waek»\"\nB --> A", "`fair` cannot be `waek`"),
        ("% csmv: final=\"«yes»\"\nstate B", "`final` cannot be `yes`"),
        (r#"% csmv: otherwise="«halt»""#, "`otherwise` cannot be `halt`"),
        (r#"% csmv: «colour»="red""#, "`colour` in a `csmv:` comment"),
        ("B --> A : / M.B\nB --> B : stop [go && !«M.B»]", "names two things"),
        ("B --> A : / M.B\nB --> B : <b>stop</b>\\n[go and\u{A0}«M.B»]", "names two things"),
        ("B --> A : «after(99999999999999999999)» / beep", "does not fit in 64 bits"),
        ("B --> A : go, «ping» / ping", "cannot hear its own effects"),
        ("B : entry / ping\nB : stop, «ping» / pong()", "cannot hear its own effects"),
        ("B --> A : [go || «every(5 s)»]", "no wait that csmv can count"),
        ("B --> «A[H*]» : back", "no state of its own"),
        ("B : entry «[ready]» / beep", "a guard on an entry"),
    ];
    for (lines, phrase) in cases {
        let body = format!("[*] --> A\n  A --> B : go\n  {lines}\n");
        let plantuml = format!("@startuml M\n{}@enduml\n", body.replace('%', "'"));
        let mermaid = format!("stateDiagram-v2\n{}", body.replace('%', "%%"));
        assert_points_at("M.puml", &plantuml, phrase);
        assert_points_at("M.mmd", &mermaid, phrase);
        assert_points_at("M.md", &format!("# Größe\n\n```mermaid\n{mermaid}```\n"), phrase);
        assert_points_at("M.md", &format!("Text\n```plantuml\n{plantuml}```\n"), phrase);
    }
    let echo = "cannot hear its own effects";
    assert_points_at("m.puml", "[*] --> A\nA --> B : go, \\\n  «ping» / ping\n", echo);
    assert_points_at("m.mmd", "stateDiagram\n[*] --> A : / ping; A --> B : «ping»\n", echo);
    let machine = plantuml("[*] --> A; A --> A : / ack");
    assert_points_at("m.puml", &format!("{machine}@startuml\nakc -> Y : «akc»\n@enduml"), "`akc`");
    assert_points_at(
        "m.puml",
        &format!("{machine}@startuml\n' csmv: scenario=\"«never»\"\nX -> Y : ack\n@enduml"),
        "takes `scenario=`",
    );
}

#[test]
fn messages_point_into_xmi() {
    let text = crate::support::repository_file("tests/diagrams/papyrus.uml");
    let ambiguous =
        text.replace("\"beep\"", "\"M.B\"").replace("is_ok;", "is_ok &amp;&amp; !«M.B»;");
    assert_points_at("m.uml", &ambiguous, "names two things");
    assert_points_at("m.uml", &text.replace("\"2\"", "\"«99999999999999999999»\""), "64 bits");
    let echo = text.replace("\"beep\"", "\"go\"").replace("<trigger xmi", "<«trigger» xmi");
    assert_points_at("m.uml", &echo, "cannot hear its own effects");
}

#[test]
fn findings_and_refusals_about_the_model_point_into_its_diagrams() {
    let workspace = Workspace::new()
        .with("a.puml", plantuml("[*] --> A; A --> B : go / beep; B --> A; Lost --> A"))
        .with("b.mmd", "stateDiagram\n[*] --> X\n%% csmv: <var name=\"level\" type=\"real\"/>\n");
    let findings = workspace.run(&["analyze", "a.puml"]).stdout;
    let is_placed = |place: &str, subject: &str| {
        findings.lines().any(|line| line.contains(place) && line.contains(subject))
    };
    assert!(is_placed("a.puml:5:", "Lost") && is_placed("a.puml:3:", "beep"), "{findings}");
    workspace
        .run(&["convert", "a.puml", "b.mmd", "-o", "all.smv"])
        .assert_refused(&["`level` is a real", "b.mmd:3:21"]);
}

#[test]
fn comments_may_declare_parameters_and_include_files() {
    let comments = r#"' csmv: <param name="N" value="1"/>; ' csmv: <include href="wish.cxl"/>"#;
    let wish = |node: &str| format!(r#"<cxl><property formula="AF[0..N] M.{node}"/></cxl>"#);
    let mut workspace = Workspace::new()
        .with("m.puml", plantuml(&format!("[*] --> A; A --> B; B --> C; C --> A; {comments}")));
    // The cache must notice that the included file has changed.
    for (node, bound, verdicts) in [("B", "N=1", "hh"), ("C", "N=1", "hf"), ("C", "N=2", "hh")] {
        workspace = workspace.with("wish.cxl", wish(node));
        let command = ["check", "m.puml", "-D", bound, "--cache", "cache", "--format", "json"];
        assert_eq!(workspace.run(&command).verdicts(), verdicts, "{node} {bound}");
    }
}
