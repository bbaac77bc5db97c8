//! State diagrams in PlantUML and Mermaid: each construct is read, ignored or refused.

use crate::support::{Run, check};

/// The machine `M` in PlantUML. `body` starts on line 2, and ` ¶ ` parts its lines.
fn plantuml(body: &str, flags: &[&str]) -> Run {
    check("M.puml", format!("@startuml\n{}\n@enduml\n", body.replace(" ¶ ", "\n")), flags)
}

fn mermaid(body: &str, flags: &[&str]) -> Run {
    check("M.mmd", format!("stateDiagram-v2\n{}\n", body.replace(" ¶ ", "\n")), flags)
}

type Notation = fn(&str, &[&str]) -> Run;
const BOTH: [Notation; 2] = [plantuml, mermaid];

/// Returns what was printed about the diagram.
#[track_caller]
fn assert_holds(notation: Notation, body: &str, formula: &str) -> String {
    let run = notation(body, &["--formula", formula]);
    assert_eq!(run.code, 0, "{body}\n{}{}", run.stdout, run.stderr);
    assert!(run.verdicts().starts_with('h'), "{body}");
    run.stderr
}

const CYCLE: &str = "M.A * AG (M.A + M.B) * AG EF M.A * AG EF M.B";

#[test]
fn plantuml_presentation_adds_no_state_and_hides_no_arrow() {
    let cases = [
        "note \"B is slow\" as N1 ¶ B --> N1",
        "note as N1 ¶ A --> C ¶ end note ¶ N1 .. A",
        "note left of A #pink:start",
        "note left of A #back:pink;line:red ¶ A --> C ¶ endnote",
        "note right of A { ¶ A --> C ¶ }",
        "note on link ¶ !important ¶ end note",
        "right header ¶ draft ¶ endheader ¶ center footer page 1",
        "legend top left ¶ A --> C ¶ end legend",
        "skinparam state { ¶ Font { ¶ Size 3 ¶ } ¶ Color red ¶ }",
        "<style> ¶ state { ¶ } ¶ </style>",
        "state A $tag #red ##[dashed]blue [[http://x.example]] ¶ A -[hidden]-> C",
        "!theme plain ¶ hide empty description ¶ left to right direction ¶ scale 2",
    ];
    for lines in cases {
        let body = format!(
            "[*] --> A ¶ {lines} ¶ A --> B : go ¶ B --> A : back ¶ note right of B ¶ text ¶ end note"
        );
        assert_holds(plantuml, &body, CYCLE);
    }
}

#[test]
fn mermaid_presentation_adds_no_state_and_hides_no_arrow() {
    let cases = [
        "accTitle:Door ¶ accDescr : a door ¶ #A --> Z : old",
        "accDescr{ ¶ Z --> A ¶ }",
        "note left of A:start ¶ note right of B ¶ Z --> A ¶ end note",
        "classDef hot fill:#f00,color:white; ¶ class A hot ¶ style B fill:red ¶ direction LR",
        "A:::hot --> A:::hot : stay ¶ A --> A # --> Z",
    ];
    for lines in cases {
        assert_holds(mermaid, &format!("{lines} ¶ A --> B : go; B --> A : back;"), CYCLE);
    }
    assert_holds(mermaid, "[*] --> P ¶ state P ¶ { [*] --> A; A --> B } ¶ B --> A", CYCLE);
}

#[test]
fn plantuml_arrows_have_many_shapes() {
    let body = "[*] --> A ¶ A -Down-> B : a ¶ B -->o C : b ¶ D <-[#red]- C : c ¶ state K begin ¶ [*] --> o ¶ end state ¶ D x-[bold]le-> K : d";
    assert_holds(plantuml, body, "EF (M.B * EX (M.C * EX (M.D * EX AG M.o)))");
}

#[test]
fn a_plantuml_state_lies_where_it_is_declared() {
    let running = "[*] --> Running ¶ state Running { ¶ [*] --> Work ¶ Work --> Fault : err ¶ } ¶ Running --> Off : stop";
    let notes = assert_holds(
        plantuml,
        &format!("{running} ¶ state Fault #red"),
        "EF M.Fault * AG (M.Fault -> AX M.Fault)",
    );
    assert!(notes.contains("`Fault` is named in `Running`, but lies at the top"), "{notes}");
    assert_holds(plantuml, running, "AG (M.Fault -> EX M.Off)");
    assert_holds(plantuml, &format!("{running} ¶ Fault : dead"), "AG (M.Fault -> AX M.Fault)");
    let stopping =
        "state Stopping { ¶ [*] --> Fault ¶ state Fault ¶ } ¶ Stopping --> Running : reset";
    assert_holds(
        plantuml,
        &format!("{running} ¶ {stopping}"),
        "AG (M.Fault -> EX M.Work * AX !M.Off)",
    );
}

#[test]
fn a_mermaid_state_lies_in_the_last_composite_that_names_it() {
    let body = "[*] --> Running ¶ state Running { ¶ [*] --> Pump ¶ Pump --> Drain : leak ¶ } ¶ state Stopping { ¶ [*] --> Brake ¶ Brake --> Drain : halted ¶ } ¶ Stopping --> Running : reset";
    let notes = assert_holds(mermaid, body, "EF M.Drain * AG EF M.Pump");
    assert!(notes.contains("but lies in `Stopping`"), "{notes}");
}

#[test]
fn a_dot_makes_a_path_in_plantuml_only() {
    let body = "state Day.Open ¶ state Night.Off ¶ [*] --> Day.Open ¶ Day --> Night.Off : dusk ¶ Night --> Day.Open : dawn";
    assert_holds(plantuml, body, "AG EF M.Open * AG EF M.Off");
    let flat = "[*] --> v1 ¶ v1 --> v1.1 : upgrade ¶ v1 --> Retired : drop";
    let formula = "M.v1 * EF M.v1_1 * AG (M.v1_1 -> AX M.v1_1)";
    assert_holds(mermaid, flat, formula);
    assert_holds(plantuml, &format!("set separator none ¶ {flat}"), formula);
}

#[test]
fn paths_tell_states_of_one_name_apart() {
    let both = "state A.Idle ¶ state B.Idle ¶ state A { ¶ [*] --> Idle ¶ Idle --> Busy : go ¶ } ¶ state B { ¶ [*] --> Idle ¶ } ¶ [*] --> A ¶ A.Busy --> B : next";
    let notes = assert_holds(
        plantuml,
        &format!("{both} ¶ B.Idle --> A.Idle : back"),
        "M.A_Idle * G (M.A_Idle * !go -> X M.A_Idle) * G (M.Busy * next -> X M.B_Idle) * G (M.B_Idle -> (back <-> X M.A_Idle))",
    );
    assert!(notes.contains("`Idle` in `B` is called `B_Idle`"), "{notes}");
    let at_the_top = "[*] --> Idle ¶ Idle --> A.Idle : go ¶ A.Idle --> A.B.Idle : on";
    assert_holds(plantuml, at_the_top, "M.Idle * EX (M.A_Idle * EX M.B_Idle)");
    plantuml(&format!("{both} ¶ Idle --> Off"), &[])
        .assert_refused(&["several states are called `Idle`", "M.puml:13"]);
    plantuml("state A.Idle ¶ state B { ¶ state Idle ¶ }", &[])
        .assert_refused(&["`Idle` already lies in `A`", "`Outer.Idle`"]);
}

#[test]
fn composite_states_that_start_at_one_name_each_have_their_own_state() {
    let with = |inside: &str, more: &str| {
        format!(
            "[*] --> A ¶ state A {{ ¶ {inside} ¶ }} ¶ state B {{ ¶ {inside} ¶ }} ¶ A --> B : next{more}"
        )
    };
    let cycle = "Idle --> Busy : go ¶ Busy --> Idle : stop ¶ [*] --> Idle";
    for notation in BOTH {
        let formula = "M.A_Idle * AG (M.A_Idle -> EX M.A_Busy) * EF M.B_Busy * AG (M.B_Idle -> AG (M.B_Idle + M.B_Busy))";
        let notes = assert_holds(notation, &with(cycle, ""), formula);
        assert!(notes.contains("this `Busy` is taken for another state"), "{notes}");
        let nested = with("[*] --> Sub ¶ state Sub { ¶ [*] --> X ¶ }", "");
        assert_holds(notation, &nested, "M.A_Sub_X * G (next -> X G M.B_Sub_X)");
        let regions =
            format!("[*] --> P ¶ state P {{ ¶ {cycle} ¶ -- ¶ {} ¶ }}", cycle.replace("go", "run"));
        assert_holds(notation, &regions, "P_1.Idle * P_2.Idle * EF (P_1.Idle * P_2.Busy)");
        notation(&with(cycle, " ¶ Busy --> Off"), &[])
            .assert_refused(&["several states are called `Busy`", ":14"]);
        notation(&with("[*] --> Idle ¶ Idle --> Done : go", ""), &[])
            .assert_refused(&["`Done` is named in", "declare it in both"]);
    }
    let outward = format!(
        "state Fault ¶ {}",
        with(
            &format!("{cycle} ¶ Busy --> Fault : bad ¶ Fault --> Idle : fix"),
            " ¶ B.Busy --> A.Busy : swap"
        )
    );
    assert_holds(
        plantuml,
        &outward,
        "EF (M.B_Busy * EX M.A_Busy * EX (M.Fault * EX M.A_Idle * EX M.B_Idle))",
    );
}

#[test]
fn a_submachine_state_holds_a_copy_of_another_diagram() {
    let with = |states: &str, more: &str| {
        format!(
            "title M ¶ [*] --> P ¶ P --> Q ¶ Q --> End ¶ {states} ¶ @enduml ¶ @startuml Job ¶ [*] --> X ¶ X --> Y : step ¶ Y --> [*] : done{more}"
        )
    };
    let both = r#"P : include / Job ¶ state "Q : Job" as Q <<submachine>>"#;
    let formula = "M.P_X * G (M.P_X -> (step <-> X M.P_Y)) * G (M.P_Y * done -> X X M.Q_X) * G (M.Q_Y * done -> X X M.End)";
    let notes = assert_holds(plantuml, &with(both, ""), formula);
    assert!(notes.contains("`Job` is a submachine"), "{notes}");
    assert_holds(plantuml, &with("state Job <<submachine>> ¶ End --> Job", ""), "EF M.Job_Y");
    let nested = " ¶ X : include / Pair ¶ @enduml ¶ @startuml Pair ¶ [*] --> L ¶ -- ¶ [*] --> R";
    assert_holds(
        plantuml,
        &with(both, nested),
        "EF (M.Q_X * Q_X_1.Q_X_L * Q_X_2.Q_X_R * P_X_1.Inactive)",
    );
    let refused = [
        (with("P : include / Jobs", ""), "did you mean `Job`"),
        (with(both, " ¶ X : include / M"), "its own submachine"),
        (with("P : include / Job ¶ state P.Inner", ""), "both regions and a submachine"),
        (with("P : include / Job ¶ P : include / M", ""), "a second submachine"),
    ];
    for (body, phrase) in refused {
        plantuml(&body, &[]).assert_refused(&[phrase]);
    }
    let page = "```mermaid\n---\ntitle: M\n---\nstateDiagram-v2\n[*] --> P\nP : include / Job\n```\n```mermaid\n---\ntitle: Job\n---\nstateDiagram-v2\n[*] --> X\nX --> Y : step\n```\n";
    assert_eq!(
        check("M.md", page, &["--formula", "M.P_X * EX M.P_Y"]).verdicts().chars().next(),
        Some('h')
    );
}

#[test]
fn a_submachine_is_entered_and_left_by_the_points_that_its_state_names() {
    let with = |lines: &str, machine: &str| {
        format!("title M ¶ [*] --> A ¶ {lines} ¶ @enduml ¶ @startuml Job ¶ {machine}")
    };
    let job = "state fast <<entryPoint>> ¶ state failed <<exitPoint>> ¶ [*] --> X ¶ fast --> Y ¶ Y --> failed : fail";
    let points = "{ ¶ state fast <<entryPoint>> ¶ state failed <<exitPoint>> ¶ }";
    let twice = format!(
        r#"state P {points} ¶ P : include / Job ¶ P : exit / bye ¶ state "Q : Job" as Q <<submachine>> {points} ¶ A --> P.fast : go ¶ P.failed --> Q.fast ¶ Q.failed --> B ¶ B --> P : again"#
    );
    let formula = "(go <-> X M.P_Y) * G (M.P_Y * fail -> X (bye * X M.Q_Y)) * G (M.Q_Y * fail -> X M.B) * G (M.B * again -> X M.P_X)";
    let notes = assert_holds(plantuml, &with(&twice, job), formula);
    assert!(notes.contains("`Q` is taken to hold the diagram `Job`"), "{notes}");

    let once = format!("state Job <<submachine>> {points} ¶ A --> fast : go ¶ failed --> B");
    let passed_on = "state fast <<entryPoint>> ¶ state failed <<exitPoint>> ¶ state Step <<submachine>> { ¶ state in <<entryPoint>> ¶ state out <<exitPoint>> ¶ } ¶ fast --> in ¶ out --> failed ¶ @enduml ¶ @startuml Step ¶ [*] --> X ¶ in <<entryPoint>> --> Y ¶ Y --> out <<exitPoint>> : fail";
    assert_holds(plantuml, &with(&once, passed_on), "go -> X (M.Job_Step_Y * (fail <-> X M.B))");
    let concurrent = format!(
        "{} ¶ -- ¶ [*] --> L ¶ fast --> R ¶ R --> R2 : r ¶ R2 --> failed",
        job.replace("failed : fail", "Y2 : y ¶ Y2 --> failed")
    );
    let formula = "(go -> X X (Job_1.Job_Y * Job_2.Job_R)) * (G !y + G !r -> G !M.B)";
    assert_holds(plantuml, &with(&once, &concurrent), formula);
    assert_holds(plantuml, &with(&once, &concurrent), "EF M.B");

    let refused = [
        (once.replace("fast", "fasd"), "`Job` has no entry point `fasd`", "M.puml:5"),
        (once.replace("exitPoint", "entryPoint"), "no entry point `failed`", "M.puml:6"),
        (format!("{once} ¶ A --> failed"), "on the wrong side", "M.puml:10"),
        ("A : include / Job".to_owned(), "an exit point that no transition leaves", "M.puml:8"),
        ("A --> B".to_owned(), "outside a composite state or a submachine", "M.puml:7"),
    ];
    for (lines, phrase, place) in refused {
        plantuml(&with(&lines, job), &[]).assert_refused(&[phrase, place]);
    }
}

#[test]
fn deep_history_restores_every_level_and_shallow_history_one() {
    let with = |history: &str| {
        format!(
            "[*] --> Off ¶ state On {{ ¶ [*] --> A ¶ state P {{ ¶ [*] --> X ¶ X --> Y : y ¶ }} ¶ A --> P : p ¶ {history} ¶ }} ¶ On --> Off : off"
        )
    };
    let resumes = |leaf: &str| format!("G (M.Y * X (M.Off * X !M.Off) -> X X M.{leaf})");
    for notation in BOTH {
        let cases = [
            (with("A --> A : a") + " ¶ Off --> On[H*] : on", "A", "Y"),
            (with("A --> A : a") + " ¶ Off --> On[H] : on", "A", "X"),
            (with("[H*] --> P") + " ¶ Off --> On[H*] : on", "X", "Y"),
            (with("state h <<history*>> ¶ h --> P") + " ¶ Off --> h : on", "X", "Y"),
        ];
        for (body, first, resumed) in cases {
            assert_holds(notation, &body, &format!("(on -> X M.{first}) * {}", resumes(resumed)));
            assert_holds(notation, &body, "EF (M.Y * EX (M.Off * EX !M.Off))");
        }
    }
}

#[test]
fn the_history_of_a_concurrent_state_is_that_of_all_its_regions() {
    let with = |history: &str| {
        format!(
            "[*] --> Off ¶ state On {{ ¶ [*] --> A ¶ A --> B : b ¶ state h <<history*>> ¶ -- ¶ [*] --> X ¶ X --> Y : y ¶ }} ¶ On --> Off : off ¶ Off --> {history} : on"
        )
    };
    let resumes = |both: &str| {
        format!(
            "EF (On_1.B * On_2.Y) * AG (M.On * On_1.B * On_2.Y -> A[M.On * On_1.B * On_2.Y + !M.On W M.On * {both}]) * AG (M.On * On_1.B * On_2.Y -> EX (!M.On * E[!M.On U M.On * {both}]))"
        )
    };
    for history in ["On[H*]", "On[H]"] {
        let notes = assert_holds(plantuml, &with(history), &resumes("On_1.B * On_2.Y"));
        assert!(notes.contains("the history of every region of `On`"), "{notes}");
    }
    assert_holds(plantuml, &with("h"), &resumes("On_1.B * On_2.X"));
}

#[test]
fn deep_history_restores_a_branch_that_waits_at_its_join() {
    let body = "[*] --> On ¶ state On { ¶ state f <<fork>> ¶ state j <<join>> ¶ [*] --> f ¶ f --> L ¶ f --> R ¶ L --> j : l ¶ R --> j : r ¶ j --> Done ¶ } ¶ On --> Off : off ¶ Off --> On[H*] : on";
    assert_holds(
        plantuml,
        body,
        "EF (f_1.Final * EF (M.Off * EF f_2.R)) * AG (f_1.Final -> AG !f_1.L)",
    );
}

#[test]
fn entry_and_exit_points_and_pins_lie_on_the_border_of_their_state() {
    for (entry, exit) in [
        ("entryPoint", "exitPoint"),
        ("inputPin", "outputPin"),
        ("expansionInput", "expansionOutput"),
    ] {
        let body = format!(
            "[*] --> A ¶ state P {{ ¶ state in <<{entry}>> ¶ [*] --> X ¶ in --> Y ¶ Y --> out <<{exit}>> : done ¶ }} ¶ P : entry / hello ¶ P : exit / bye ¶ A --> in : go ¶ out --> B ¶ B --> P : back"
        );
        let formula = "G (M.A * go -> X (hello * X M.Y)) * G (M.Y * done -> X (bye * X M.B)) * G (M.B * back -> X X M.X)";
        assert_holds(plantuml, &body, formula);
        let notes = assert_holds(mermaid, &body, formula);
        assert!(notes.contains("Mermaid has no entry or exit points"), "{notes}");
    }
    let from_a_neighbour = "[*] --> Q ¶ state P { ¶ state in <<entryPoint>> ¶ [*] --> X ¶ in --> Y : fast ¶ } ¶ state Q { ¶ [*] --> A ¶ A --> in : go ¶ }";
    for notation in BOTH {
        let notes = assert_holds(notation, from_a_neighbour, "M.A * (go * fast <-> X M.Y)");
        assert!(notes.contains("`fast` follows a pseudostate"), "{notes}");
        notation("state P { ¶ state x <<entryPoint>> ¶ state x <<exitPoint>> ¶ }", &[])
            .assert_refused(&["both an entry and an exit", ":4"]);
        notation("state P { ¶ state x <<entryPoint>> ¶ state x <<end>> ¶ }", &[])
            .assert_refused(&["also another pseudostate", ":3"]);
    }
    plantuml("[*] --> A ¶ state P { ¶ state out <<exitPoint>> ¶ [*] --> X ¶ } ¶ A --> out", &[])
        .assert_refused(&["on the wrong side", "M.puml:7"]);
}

const REGIONS: &str =
    "[*] --> A ¶ state P { ¶ [*] --> L1 ¶ L1 --> L2 : l ¶ -- ¶ [*] --> R1 ¶ R1 --> R2 : r ¶ }";

#[test]
fn a_fork_may_lead_into_the_regions_of_a_state() {
    let body = format!(
        "{REGIONS} ¶ state f <<fork>> ¶ state j <<join>> ¶ A --> f : go ¶ f --> L2 ¶ f --> R2 ¶ A --> P : plain ¶ L2 --> j : x ¶ R2 --> j : y ¶ j --> B"
    );
    for notation in BOTH {
        assert_holds(
            notation,
            &body,
            "(go * !plain -> X X (P_1.L2 * P_2.R2)) * (plain * !go -> X X (P_1.L1 * P_2.R1)) * (G !x + G !y -> G !M.B)",
        );
        assert_holds(notation, &body, "EF M.B");
    }
}

#[test]
fn a_point_forks_and_joins_the_regions_of_a_state_further_in() {
    let with = |more: &str| {
        format!(
            "[*] --> Off ¶ state On {{ ¶ state in <<entryPoint>> ¶ state out <<exitPoint>> ¶ {REGIONS} ¶ in --> L1 ¶ in --> R2 ¶ L2 --> out ¶ R2 --> out{more} ¶ }} ¶ Off --> in : go ¶ out --> B"
        )
    };
    assert_holds(plantuml, &with(""), "(go -> X X (P_1.L1 * P_2.R2)) * (G !l -> G !M.B)");
    assert_holds(plantuml, &with(""), "EF M.B");
    plantuml(&with(" ¶ in --> A"), &[]).assert_refused(&["does not lead into different regions"]);
    plantuml(&with(" ¶ A --> out"), &[]).assert_refused(&["from each region of one state"]);
}

#[test]
fn a_transition_may_cross_the_border_of_a_concurrent_region() {
    let body = format!(
        "{} ¶ A --> L2 : go ¶ L2 --> B : out / told ¶ P --> A : stop",
        REGIONS.replace(": r", ": r ¶ R1 : exit / bye")
    );
    assert_holds(
        plantuml,
        &body,
        "(go -> X X (P_1.L2 * P_2.R1)) * G (M.P * P_1.L2 * P_2.R1 * out * !r -> X X (told * bye * X M.B))",
    );
    let refused = [
        ("L1 --> R2 : e", "between concurrent regions"),
        ("L1 --> c : e ¶ state c <<choice>> ¶ c --> A : [ok]", "a guard just beyond the border"),
        ("A --> U : e ¶ state f <<fork>> ¶ A --> f ¶ f --> U ¶ f --> V", "a fork's branch"),
    ];
    for (lines, phrase) in refused {
        plantuml(&format!("{REGIONS} ¶ {lines}"), &[]).assert_refused(&[phrase, "M.puml:10"]);
    }
}

#[test]
fn a_comparison_is_no_markup_and_a_hyperlink_is_no_guard() {
    for notation in BOTH {
        for guard in [
            "i<size && n>0 && n<=0",
            "a<b && n>0 && n<=0",
            "x**2 > 0 && z && !z && y**2 > 0",
            "n &gt; 0 && n <= 0",
        ] {
            assert_holds(notation, &format!("[*] --> A ¶ A --> B : [{guard}]"), "AG !M.B");
        }
    }
    for label in [
        "go [[http://x.example/spec]]",
        "[[http://x.example{tip} go]]",
        "<size:9>//go//</size>",
        "**go**",
    ] {
        assert_holds(plantuml, &format!("[*] --> A ¶ A --> B : {label}"), "G (M.A * go -> X M.B)");
    }
}

#[test]
fn a_description_is_an_edge_only_if_it_is_code() {
    for notation in BOTH {
        for caption in [
            "read / write disabled",
            "read / write",
            "Internal: tock[hot()]/vent()",
            "key pressed / beep()",
        ] {
            let notes = assert_holds(notation, &format!("[*] --> A ¶ A : {caption}"), "AG M.A");
            assert!(notes.contains("is taken for a caption"), "{notes}");
        }
        for code in ["tick/sample()", "tick [on] / n = 0", "tick / n++"] {
            assert_holds(notation, &format!("[*] --> A ¶ A : {code}"), "EF !M.A * AG EF M.A");
        }
    }
}

#[test]
fn a_slash_splits_a_label_only_where_an_effect_is_plausible() {
    for notation in BOTH {
        let whole = [
            ("I/O error", "I_O_error"),
            ("POST /jobs/ping", "POST_jobs_ping"),
            ("GET /health", "GET_health"),
        ];
        for (label, event) in whole {
            let formula = format!("G (M.A * {event} -> X M.B)");
            let notes = assert_holds(notation, &format!("[*] --> A ¶ A --> B : {label}"), &formula);
            assert!(notes.contains("is taken for one event"), "{notes}");
        }
        let split = [
            ("user starts / timer retries", "timer_retries"),
            ("coin/unlock", "unlock"),
            ("I/O error / log", "log"),
        ];
        for (label, effect) in split {
            let body = format!("[*] --> A ¶ A --> B : {label}");
            let notes = assert_holds(notation, &body, &format!("!{effect} * EF {effect}"));
            assert!(notes.contains("is split at its slash"), "{notes}");
        }
    }
}

#[test]
fn a_star_in_a_message_makes_no_state_diagram() {
    let body =
        "[*] --> S ¶ S --> T : a ¶ @enduml ¶ @startuml Talk ¶ A -> B : a ¶ B -> A : b --> [*]";
    plantuml(body, &[]).assert_refused(&["M.puml:7"]);
}

#[test]
fn a_fork_enters_all_its_branches_and_a_join_waits_for_them() {
    let bar = "[*] --> A ¶ A --> ==split== : go ¶ ==split== --> L ¶ ==split== --> R ¶ L : do / left ¶ R : do / right";
    assert_holds(plantuml, bar, "EF (left * right) * AG (left <-> right)");
    let joined = "state f <<fork>> ¶ state j <<join>> ¶ [*] --> A ¶ A --> f : go ¶ f --> L ¶ f --> R ¶ L --> j : l ¶ R --> S : r ¶ S --> j ¶ j --> Done ¶ Done --> A";
    let nested = "state f <<fork>> ¶ state g <<fork>> ¶ state j <<join>> ¶ state k <<join>> ¶ [*] --> f ¶ f --> L ¶ f --> g ¶ g --> X ¶ g --> Y ¶ X --> k : x ¶ Y --> k : y ¶ k --> j ¶ L --> j ¶ j --> [*]";
    for notation in BOTH {
        assert_holds(
            notation,
            joined,
            "EF (f_1.L * f_2.R) * AG EF M.Done * AG (M.Done -> f_1.Inactive * f_2.Inactive)",
        );
        assert_holds(notation, joined, "(G !l + G !r) -> G !M.Done");
        assert_holds(notation, nested, "EF (g_1.X * g_2.Y) * EF terminated");
        assert_holds(notation, nested, "G !y -> G !terminated");
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line() {
    let fork = "state f <<fork>> ¶ A --> f ¶ f --> L ¶ f --> R";
    let cases = [
        ("A --> B : call [a && (] / go", "this `(` has no partner"),
        ("A --> B : call [a / go", "this `[` has no partner"),
        ("A --> B : call a] / go", "this `]` has no partner"),
        ("A --> B : [a &&] / go", "lacks an operand"),
        ("A --> B : [a || || b]", "lacks an operand"),
        ("A --> B : [n >]", "lacks an operand"),
        ("A --> B : [!]", "lacks an operand"),
        ("A --> Busy : [M.Bussy]", "did you mean `Busy`"),
        ("A --> Two words", "no state, transition"),
        ("A --> in <<entryPoint>>", "an entry or exit point"),
        ("A : include / Other", "a submachine"),
        (&format!("{fork} ¶ L --> R"), "meet without a join"),
        (&format!("f --> Q : e ¶ {fork}"), "an event or a guard"),
        ("state j <<join>> ¶ A --> j ¶ B --> j ¶ j --> C", "a join without a fork"),
    ];
    for (lines, phrase) in cases {
        for notation in BOTH {
            let run = notation(&format!("[*] --> A ¶ {lines}"), &[]);
            run.assert_refused(&[phrase]);
            assert!(
                run.stderr.contains("M.puml:3:") || run.stderr.contains("M.mmd:3:"),
                "{}",
                run.stderr
            );
        }
    }
    for (line, phrase) in
        [("remove A", "removing"), ("A -- B", "no arrowhead"), ("A --> B;", "no state")]
    {
        plantuml(&format!("[*] --> A ¶ {line}"), &[]).assert_refused(&[phrase, "M.puml:3"]);
    }
}

#[track_caller]
fn assert_noted(notation: Notation, body: &str, formula: &str, phrase: &str) {
    let notes = assert_holds(notation, body, formula);
    assert!(notes.contains(phrase), "{body}\n{notes}");
}

#[test]
fn a_region_takes_in_its_states_if_it_would_start_outside_itself() {
    let on = "[*] --> On ¶ state On { ¶ [*] --> A ¶ A --> B : go ¶ B --> A : back ¶ B --> Fault : bad ¶ } ¶ On --> Off : off";
    let formula = "M.A * AG (M.A + M.B -> EX M.Off) * EF M.Fault * AG (M.Fault -> AX M.Fault)";
    for body in [
        format!("state A ¶ state B ¶ state Fault ¶ {on}"),
        format!("{on} ¶ A : idle ¶ Fault : dead"),
    ] {
        assert_noted(plantuml, &body, formula, "`A` is drawn elsewhere");
    }
    let regions = "[*] --> P ¶ state P { ¶ [*] --> L ¶ -- ¶ [*] --> R ¶ L : left ¶ R : right ¶ }";
    assert_noted(mermaid, regions, "P_1.L * P_2.R", "`L` is drawn elsewhere");
    let shared = "state A ¶ [*] --> A ¶ A --> P : go ¶ state P { ¶ [*] --> A ¶ state X ¶ } ¶ P --> Off : off";
    assert_holds(plantuml, shared, "AG !M.Off");
    plantuml("state P { ¶ [*] --> Q ¶ } ¶ state Q { ¶ [*] --> P ¶ }", &[])
        .assert_refused(&["M.puml:"]);
}

#[test]
fn a_state_waits_for_the_events_after_a_join() {
    let forked = "state f <<fork>> ¶ state j <<join>> ¶ [*] --> f ¶ f --> L ¶ f --> R ¶ L --> j : l ¶ R --> j : r";
    let regions = format!("state j <<join>> ¶ {REGIONS} ¶ A --> P ¶ L2 --> j ¶ R2 --> j");
    for notation in BOTH {
        for before in [forked, &regions] {
            let body = format!("{before} ¶ j --> Done : ok ¶ j --> Failed : bad");
            let formula = "(G !l + G !r -> G !M.j) * G (M.j * !bad -> (ok <-> X M.Done))";
            assert_noted(notation, &body, formula, "a state `j` waits");
            assert_holds(notation, &body, "EF M.Done * EF M.Failed");
        }
        for after in ["j --> X : ok ¶ j --> Y : ok", "j --> X : ok ¶ j --> Y"] {
            notation(&format!("{forked} ¶ {after}"), &[]).assert_refused(&["on both sides", ":3"]);
        }
    }
}

#[test]
fn a_state_may_be_called_like_a_keyword() {
    for notation in BOTH {
        assert_holds(notation, "[*] --> Title ¶ Title: entry / beep", "beep * AX M.Title");
        for name in ["Title", "Show", "Hide", "Scale", "Header", "Click", "Style"] {
            notation(&format!("[*] --> {name} ¶ {name} --> Two words : go"), &[])
                .assert_refused(&["no state, transition", ":3"]);
        }
    }
}

#[test]
fn colons_in_plantuml_hide_no_arrow() {
    let paths = "set separator :: ¶ state P { ¶ [*] --> A ¶ } ¶ [*] --> P ¶ P::A --> B : go ¶ B --> P::A : back";
    assert_holds(plantuml, paths, CYCLE);
    assert_noted(plantuml, "[*] --> A ¶ A --> B:go", "go <-> X M.B", "draws a state `B:go`");
    assert_noted(plantuml, "[*] --> A ¶ A:x --> B", "AG M.A", "not for a transition");
    plantuml("[*] --> A ¶ A --> B：go", &[]).assert_refused(&["no state, transition", "M.puml:3"]);
}

#[test]
fn only_a_single_backslash_continues_a_line() {
    assert_holds(plantuml, r"[*] --> A ¶ A --> B : go\\ ¶ B --> A : back", CYCLE);
    plantuml(r"[*] --> A ¶ ' old \ ¶ A --> B", &[]).assert_refused(&["a backslash", "M.puml:3"]);
}

#[test]
fn the_text_of_a_state_is_not_its_name() {
    for notation in BOTH {
        assert_noted(notation, "state Long as A ¶ [*] --> A", "M.A", "`A` is taken for the name");
        notation(r#"state "At rest" as A ¶ [*] --> B ¶ B --> "At rest""#, &[])
            .assert_refused(&["the text of the state `A`", ":4"]);
    }
    for text in ["two ¶ lines", "100%% sure"] {
        let body = format!(r#"state "{text}" as A %% first ¶ A --> B : go ¶ B --> A : back"#);
        assert_holds(mermaid, &body, CYCLE);
    }
    mermaid(r#"[*] --> A ¶ state "open ¶ A --> B"#, &[]).assert_refused(&["M.mmd:3"]);
}

#[test]
fn a_note_tells_where_mermaid_draws_something_else() {
    let cases = [
        ("A --> B : go %% soon", "go <-> X M.B", "taken for a comment"),
        ("A --> B : / x(); y()", "X (x * y)", "after its semicolon"),
        ("A --> c ¶ state c <<choice>> ¶ c --> B", "X M.B", "marked before it is used"),
        (r#"note "slow" as N ¶ A --> N"#, "AG M.A", "taken to attach a note"),
        (
            "state P { ¶ [*] --> X ¶ note left of A : x ¶ } ¶ P --> B",
            "AG M.A",
            "not taken to move `A`",
        ),
    ];
    for (lines, formula, phrase) in cases {
        assert_noted(mermaid, &format!("[*] --> A ¶ {lines}"), formula, phrase);
    }
    let agreed = "state c <<choice>> ¶ [*] --> A %% first ¶ A --> c : n &lt; 1 go; c --> B";
    let notes = assert_holds(mermaid, agreed, "EF M.B");
    assert!(!notes.contains("Mermaid"), "{notes}");
}

#[test]
fn effects_on_several_lines_are_read_or_noted() {
    for effects in [r"open()\nbeep(1, 2)", "open()%newline()beep()", r"open(),\nbeep()"] {
        assert_holds(plantuml, &format!("[*] --> A ¶ A --> B : / {effects}"), "X (open * beep)");
    }
    assert_holds(plantuml, "[*] --> A ¶ A : idle%n()entry / beep", "beep");
    for notation in BOTH {
        assert_noted(notation, "[*] --> A ¶ A : entry / ¶ A : beep()", "AG M.A", "has no effect");
    }
}

#[test]
fn an_exit_point_may_lead_back_into_its_state() {
    let body = "[*] --> P ¶ state P { ¶ state out <<exitPoint>> ¶ [*] --> X ¶ X --> out : go ¶ out --> Y ¶ } ¶ P : exit / bye";
    assert_noted(plantuml, body, "go -> X (bye * X M.Y)", "leaves `P` and enters it again");
}

#[test]
fn a_guard_after_an_effect_reads_the_data_anew() {
    let retry = |kind: &str, lines: &str| {
        format!(
            "state c <<{kind}>> ¶ [*] --> Try ¶ {lines} ¶ c --> GiveUp : [n >= 3] ¶ c --> Try : [else]"
        )
    };
    for lines in [
        "Try --> c : fail [n < 3] / n++",
        "Try --> c : fail [n < 3] ¶ Try : exit / n++",
        "state j <<junction>> ¶ Try --> j : fail / n++ ¶ j --> c : [n < 3]",
        "Try --> Try : fail [n >= 3] ¶ Try --> c : else / n++",
    ] {
        assert_noted(plantuml, &retry("choice", lines), "EF M.GiveUp", "`n_lt_3_after`");
    }
    assert_holds(plantuml, &retry("choice", "Try --> c : fail [n < 3]"), "AG !M.GiveUp");
    assert_holds(plantuml, &retry("junction", "Try --> c : fail [n < 3] / n++"), "AG !M.GiveUp");
    let chained = "state d <<choice>> ¶ Try --> d : [n < 3] / n++ ¶ d --> c : [n < 3]";
    assert_holds(plantuml, &retry("choice", chained), "AG !M.GiveUp");
    let entered = "[*] --> A ¶ state P { ¶ state c <<choice>> ¶ [*] --> c ¶ c --> X : [p] ¶ c --> Y : [else] ¶ } ¶ P : entry / p = true ¶ A --> P : [!p]";
    assert_holds(plantuml, entered, "EF M.X");
    let node = "state c <<choice>> ¶ [*] --> A ¶ A --> c : [M.A] / x() ¶ c --> B : [!M.A] ¶ c --> A : [else]";
    assert_holds(plantuml, node, "AG !M.B");
}

/// `M` holds the submachine `Job`, whose lines start on line 6.
fn with_job(lines: &str) -> String {
    format!("[*] --> J ¶ J : include / Job ¶ @enduml ¶ @startuml Job ¶ {lines}")
}

#[test]
fn a_guard_names_the_copy_of_a_submachine() {
    plantuml(&with_job("[*] --> X ¶ X --> Bad : [!Job.X]"), &[]).assert_refused(&[":7", "`M.J_X`"]);
    let regions = "[*] --> S ¶ state S { ¶ [*] --> X ¶ -- ¶ [*] --> Y ¶ Y --> Z : [S_1.X] ¶ }";
    plantuml(&with_job(regions), &[]).assert_refused(&["`J_S_1.J_X`"]);
    assert_holds(plantuml, &with_job("[*] --> X ¶ X --> Bad : [!M.J_X]"), "AG M.J_X");
}

#[test]
fn no_comment_for_csmv_is_dropped() {
    let property = r#"<property formula="AG !M.A"/>"#;
    for lines in [
        "/' csmv: @@ '/",
        "/' ¶ csmv: @@ ¶ '/",
        "'CSMV: @@",
        "'' csmv: @@",
        "' csmv : @@",
        "A --> A : go ' csmv: @@",
        "@enduml ¶ ' csmv: @@ ¶ @startuml ¶ [*] --> B",
        r#"/' csmv: fair="weak" '/"#,
    ] {
        let body = format!("[*] --> A ¶ {}", lines.replace("@@", property));
        plantuml(&body, &[]).assert_refused(&["misspelt or misplaced"]);
    }
    mermaid(&format!("[*] --> A ¶ %%% csmv: {property}"), &[])
        .assert_refused(&[":3", "`%% csmv:`"]);
    assert_holds(plantuml, &format!("[*] --> A ¶ ' CSMV: a tool ¶ ' off csmv: {property}"), "M.A");
    let otherwise = r#"' csmv: otherwise="error" ¶ [*] --> X"#;
    for body in [with_job(otherwise), format!("[*] --> P ¶ state P {{ ¶ {otherwise} ¶ }}")] {
        plantuml(&body, &[]).assert_refused(&["`otherwise` is for a whole machine"]);
    }
}

#[test]
fn an_effect_sends_its_event_or_says_that_it_does_not() {
    let sending = |lines: &str| {
        format!("[*] --> A ¶ {lines} ¶ @enduml ¶ @startuml L ¶ [*] --> W ¶ W --> Got : ack")
    };
    let sends = "!L.Got * AX !L.Got * AF L.Got";
    for effect in [
        "this->peer->ack()",
        "Peer::ack()",
        r"open()\nack",
        r"n = 0\nack()",
        r"open\nack",
        "peer.ack(a && b)",
    ] {
        assert_holds(plantuml, &sending(&format!("A --> B : / {effect}")), sends);
    }
    assert_holds(plantuml, &sending(r"A --> B ¶ B : entry / open()\nack"), sends);
    for effect in ["ok ? ack() : nak()", "ok ? ack : nak", "ok && peer.ack()", "ok or ack()"] {
        plantuml(&sending(&format!("A --> B : / {effect}")), &[])
            .assert_refused(&[":3", "decides what it sends"]);
    }
    for effect in ["log(ack())", r"wait for the\nack"] {
        let body = sending(&format!("A --> B : / {effect}"));
        assert_noted(plantuml, &body, "EX L.Got", "not taken to send `ack`");
    }
    let quoted = assert_holds(plantuml, &sending(r#"A --> B : / log("ack()")"#), "EX L.Got");
    assert!(!quoted.contains("not taken to send"), "{quoted}");
    assert_holds(plantuml, r"[*] --> A ¶ A --> B : / lamp\non", "X lamp_on");
}

#[test]
fn different_strings_make_different_conditions() {
    for guard in [r#"s == "a b" && s != "a_b""#, "s == 'a b' && s != 'a_b'"] {
        assert_holds(plantuml, &format!("[*] --> A ¶ A --> B : [{guard}]"), "EF M.B");
    }
}

#[test]
fn a_refusal_names_what_was_written() {
    plantuml(&format!("Off --> J[H*] : on ¶ {}", with_job("[*] --> X")), &[])
        .assert_refused(&["history on a submachine state"]);
    let exits = "[*] --> S ¶ state S { ¶ state ex <<exitPoint>> ¶ [*] --> A ¶ A --> ex : a ¶ -- ¶ [*] --> B ¶ B --> ex : b ¶ } ¶ ex --> Done";
    plantuml(exits, &[]).assert_refused(&["make an exit point a join"]);
    for notation in BOTH {
        notation("", &[]).assert_refused(&["this diagram has no state"]);
    }
}
