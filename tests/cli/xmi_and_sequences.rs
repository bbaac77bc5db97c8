//! Each construct of XMI and of sequence diagrams is read, ignored or refused.

use crate::support::{Run, Workspace, check};

/// A machine with a transition from `A` to `B`, which is on line 5 and holds `transition`.
fn xmi(transition: &str, definitions: &str) -> String {
    format!(
        r#"<uml:Model xmlns:xmi="x" xmlns:uml="u" xmi:id="m">
<packagedElement xmi:type="uml:StateMachine" xmi:id="sm" name="M"><region xmi:id="r">
<subvertex xmi:type="uml:Pseudostate" xmi:id="i"/><transition source="i" target="a"/>
<subvertex xmi:type="uml:State" xmi:id="a" name="A"/><subvertex xmi:type="uml:State" xmi:id="b" name="B"/>
<transition source="a" target="b">{transition}</transition>
<transition source="b" target="a"/></region></packagedElement>
<packagedElement xmi:type="uml:Signal" xmi:id="s" name="go"/><packagedElement xmi:type="uml:SignalEvent" xmi:id="e" signal="s"/>
{definitions}</uml:Model>"#
    )
}

const ON_GO: &str = r#"<trigger event="e"/>"#;
const COMMENT: &str = "<ownedComment><body>checked by the door team</body></ownedComment>";

fn opaque(tag: &str, language: &str, code: &str) -> String {
    let kind = if tag == "effect" { "OpaqueBehavior" } else { "OpaqueExpression" };
    format!(
        r#"<{tag} xmi:type="uml:{kind}" name="unused">{COMMENT}<language>{language}</language><body>{code}</body></{tag}>"#
    )
}

fn expression(tag: &str, symbol: &str, operands: &[&str]) -> String {
    let operand = |text: &&str| {
        if text.starts_with('<') { (*text).to_owned() } else { opaque("operand", "C", text) }
    };
    let operands: String = operands.iter().map(operand).collect();
    format!(r#"<{tag} xmi:type="uml:Expression" symbol="{symbol}">{operands}</{tag}>"#)
}

fn guarded(specification: &str) -> String {
    format!(r#"{ON_GO}<guard name="guard1">{COMMENT}{specification}</guard>"#)
}

#[track_caller]
fn assert_holds(text: &str, formula: &str) -> Run {
    let run = check("m.uml", text, &["--formula", formula]);
    assert!(run.verdicts().starts_with('h'), "{formula}\n{text}\n{}", run.stderr);
    run
}

#[track_caller]
fn assert_taken_when(text: &str, condition: &str) -> Run {
    assert_holds(text, &format!("G (M.A -> (({condition}) <-> X M.B))"))
}

#[test]
fn an_xmi_guard_is_its_specification() {
    let tree = |symbol, operands: &[&str]| expression("specification", symbol, operands);
    let code = |language, text| opaque("specification", language, text);
    let either = expression("operand", "or", &["p", "q"]);
    let cases = [
        (code("C++", "!locked"), "!locked"),
        (code("C", "// p ||\nq /* || r */"), "q"),
        (code("OCL", "p and\nq -- or r"), "p * q"),
        (code("Python", "not p # or q"), "!p"),
        (code("C", "p &amp;&amp; q ? r : s"), "p_q_r_s"),
        (tree("not", &["ok"]), "!ok"),
        (tree("not", &["p || q"]), "!p * !q"),
        (tree("and", &[&either, "r"]), "(p + q) * r"),
        (tree("implies", &["p", "q"]), "!p + q"),
        (tree("xor", &["p", "q"]), "p * !q + q * !p"),
        (tree("&gt;=", &["n", "3"]), "!n_lt_3"),
        (tree("ready", &[]), "ready"),
        (r#"<specification xmi:type="uml:LiteralBoolean" value="true"/>"#.to_owned(), "1"),
        (r#"<specification xmi:type="uml:LiteralBoolean"/>"#.to_owned(), "0"),
    ];
    for (specification, condition) in cases {
        assert_taken_when(&xmi(&guarded(&specification), ""), &format!("go * ({condition})"));
    }
    let precondition = guarded(&code("C", "p")).replace("guard", "preCondition");
    assert_taken_when(&xmi(&precondition, ""), "go * p");
}

#[test]
fn an_xmi_expression_may_be_else() {
    let branch = format!(
        r#"<subvertex xmi:type="uml:Pseudostate" xmi:id="c" kind="choice"/><transition source="a" target="c">{ON_GO}</transition>
        <transition source="c" target="a"><guard>{}</guard></transition><transition source="c" target="b">"#,
        opaque("specification", "C", "ok")
    );
    let guard = format!(r#"<guard name="g">{}</guard>"#, expression("specification", "else", &[]));
    let text = xmi(&guard, "").replace(r#"<transition source="a" target="b">"#, &branch);
    assert_taken_when(&text, "go * !ok");
}

#[test]
fn code_in_a_comment_emits_nothing() {
    let cases = [
        ("C++", "// off(); alarm();\nbeep();"),
        ("C", "/* off();\nalarm(); */ beep(); // if (x) alarm();"),
        ("Python", "beep() # off(); alarm()"),
        ("Lua", "-- off(); alarm()\nbeep()"),
    ];
    let emitted = |transition: &str| {
        let workspace = Workspace::new().with("m.uml", xmi(transition, ""));
        let run = workspace.run(&["convert", "m.uml", "-o", "m.cxl"]);
        assert_eq!(run.code, 0, "{}", run.stderr);
        let text = std::fs::read_to_string(workspace.path().join("m.cxl")).unwrap();
        let outputs = text.split(" out=\"").skip(1);
        outputs.map(|rest| rest.split('"').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    for (language, code) in cases {
        assert_eq!(emitted(&opaque("effect", language, code)), ["beep"], "{code}");
    }
    assert!(emitted(&opaque("effect", "C", "// alarm();")).is_empty());
    let activity = r#"<effect xmi:type="uml:Activity" name="unused"><node xmi:type="uml:SendSignalAction" signal="s"/>
        <node xmi:type="uml:OpaqueAction"><body>beep();</body></node></effect>"#;
    assert_holds(&xmi(activity, ""), "EF (go * beep)");
}

#[test]
fn types_and_references_have_several_spellings() {
    let text = xmi(ON_GO, "");
    let variants = [
        text.replace("xmi:type", "xsi:type"),
        text.replace(ON_GO, r#"<trigger><event xmi:idref="e"/></trigger>"#),
        text.replace(ON_GO, r##"<trigger><event href="#e"/></trigger>"##),
        text.replace(r#"name="B"/>"#, "><name>B</name></subvertex>"),
        xmi(
            ON_GO,
            r#"<xmi:Extension><element xmi:id="e" xmi:type="uml:StateMachine"/></xmi:Extension>"#,
        ),
    ];
    for text in variants {
        assert_taken_when(&text, "go");
    }
}

#[test]
fn any_one_trigger_of_a_transition_is_enough() {
    let both = format!(r#"{ON_GO}<trigger event="other"/>"#);
    let change = format!(
        r#"<packagedElement xmi:type="uml:ChangeEvent" xmi:id="other">{COMMENT}{}</packagedElement>"#,
        opaque("changeExpression", "C", "hot")
    );
    assert_taken_when(&xmi(&both, &change), "go + hot");
    let time = format!(
        r#"<packagedElement xmi:type="uml:TimeEvent" xmi:id="other" isRelative="true">{COMMENT}<when><expr xmi:type="uml:LiteralInteger" value="3"/></when></packagedElement>"#
    );
    assert_holds(&xmi(&both, &time), "(go -> X M.B) * (G !go -> G[0..2] M.A * X X X M.B)");
    let special = r#"<packagedElement xmi:type="uml:Signal" name="rush"><generalization general="s"/></packagedElement>"#;
    assert_taken_when(&xmi(ON_GO, special), "go + rush");
}

#[test]
fn a_guess_about_xmi_is_a_note() {
    let cases = [
        (r#"<trigger name="push"/>"#.to_owned(), "`push` is taken as the event"),
        (guarded(""), "`guard1` is taken as the guard"),
        (r#"<effect xmi:type="uml:Activity" name="beep"/>"#.to_owned(), "taken as the effect"),
        (r#"<trigger event="e" port="p"/>"#.to_owned(), "the port of a trigger"),
        (r#"<ownedRule name="fast"/>"#.to_owned(), "`fast` is no guard"),
        (opaque("effect", "C", "x()</body><body>y()"), "only the first is read"),
    ];
    for (transition, note) in cases {
        let stderr = assert_holds(&xmi(&transition, ""), "EF M.B").stderr;
        assert!(stderr.contains(note) && stderr.contains("m.uml:5"), "{stderr}");
    }
}

#[test]
fn xmi_that_cannot_be_translated_is_an_error_with_its_line() {
    let cases = [
        (r#"<trigger name="T"><event href="lib.uml#e9"/></trigger>"#, "lies in another file"),
        (r#"<trigger name="T" event="lib.uml#e9"/>"#, "lies in another file"),
        (
            r#"<trigger><event name="E"><signal href="lib.uml#s"/></event></trigger>"#,
            "another file",
        ),
        (r#"<guard href="lib.uml#k"/>"#, "lies in another file"),
        (r#"<guard xmi:idref="gone"/>"#, "no element of this file"),
        (r#"<trigger name="T" event="gone"/>"#, "no element of this file"),
        ("<trigger/>", "a trigger without an event"),
        ("<guard/>", "a guard without a text"),
        ("<triger/>", "`<triger>` inside `<transition>`"),
        ("<postCondition/>", "a postcondition"),
        (r#"<redefinedTransition href="base.uml#t"/>"#, "redefines another"),
        (r#"<effect xmi:type="uml:StateMachine"/>"#, "an effect of the type `StateMachine`"),
        (&guarded(&expression("specification", "nand", &["p", "q"])), "`nand` with 2 operands"),
        (&opaque("effect", "Python", "if hot:\n  alarm()"), "decides what it sends"),
        (&opaque("effect", "C", "#if 0\nalarm();\n#endif"), "decides what it sends"),
    ];
    for (transition, phrase) in cases {
        check("m.uml", xmi(transition, ""), &[]).assert_refused(&[phrase, "m.uml:5"]);
    }
}

fn state(name: &str, content: &str) -> String {
    format!(
        r#"<subvertex xmi:type="uml:State" xmi:id="{name}" name="{name}">{content}</subvertex>"#
    )
}

fn pseudostate(tag: &str, id: &str, kind: &str) -> String {
    format!(r#"<{tag} xmi:type="uml:Pseudostate" xmi:id="{id}" kind="{kind}"/>"#)
}

/// `arrows` is a list such as `A B go, B A`. A region starts at `start`, unless that is empty.
fn region(start: &str, vertices: &[String], arrows: &str) -> String {
    let transition = |arrow: &str| {
        let words: Vec<&str> = arrow.split(' ').collect();
        let trigger = words.get(2).map(|event| format!(r#"<trigger name="{event}"/>"#));
        let (source, target, trigger) = (words[0], words[1], trigger.unwrap_or_default());
        format!(r#"<transition source="{source}" target="{target}">{trigger}</transition>"#)
    };
    let mut parts = vertices.concat();
    parts.extend(arrows.split_terminator(", ").map(transition));
    if !start.is_empty() {
        parts += &pseudostate("subvertex", &format!("to{start}"), "initial");
        parts += &transition(&format!("to{start} {start}"));
    }
    format!("<region>{parts}</region>")
}

/// The machine `M`, and the machine `Sub` unless that is empty.
fn machines(main: &str, sub: &str) -> String {
    let machine = |name: &str, content: &str| {
        format!(
            r#"<packagedElement xmi:type="uml:StateMachine" xmi:id="{name}" name="{name}">{content}</packagedElement>"#
        )
    };
    let sub = if sub.is_empty() { String::new() } else { machine("Sub", sub) };
    format!("<uml:Model>{sub}{}</uml:Model>", machine("M", main))
}

#[test]
fn entry_and_exit_points_cross_the_border_of_their_state() {
    let with = |arrows: &str| {
        let content = [
            region("X", &[state("X", ""), state("Y", "")], "in Y, Y out done"),
            pseudostate("connectionPoint", "in", "entryPoint"),
            pseudostate("connectionPoint", "plain", "entryPoint"),
            pseudostate("connectionPoint", "out", "exitPoint"),
            r#"<entry name="hello"/><exit name="bye"/>"#.to_owned(),
        ];
        let states = [state("A", ""), state("B", ""), state("P", &content.concat())];
        machines(&region("A", &states, arrows), "")
    };
    assert_holds(
        &with("A in go, out B, B plain back"),
        "G (M.A * go -> X (hello * X M.Y)) * G (M.Y * done -> X (bye * X M.B)) * G (M.B * back -> X X M.X)",
    );
    check("m.uml", with("A in go"), &[])
        .assert_refused(&["an exit point that no transition leaves"]);
    check("m.uml", with("A out go, out B"), &[]).assert_refused(&["on the wrong side"]);
}

#[test]
fn each_submachine_state_has_a_copy_of_the_machine() {
    let sub = [
        region("X", &[state("X", ""), state("Y", "")], "X Y step, in Y, Y out done"),
        pseudostate("connectionPoint", "in", "entryPoint"),
        pseudostate("connectionPoint", "out", "exitPoint"),
    ]
    .concat();
    let user = |name: &str| {
        let references = format!(
            r#"<submachine xmi:idref="Sub"/><connection xmi:id="{name}in" entry="in"/><connection xmi:id="{name}out" exit="out"/>"#
        );
        state(name, &references)
    };
    let text = machines(&region("P", &[user("P"), user("Q")], "Pout Qin, Qout P"), &sub);
    let run = assert_holds(
        &text,
        "M.P_X * G (M.P_X * step -> X M.P_Y) * G (M.P_Y * done -> X M.Q_Y) * G (M.Q_Y * done -> X M.P_X) * G !M.Q_X",
    );
    assert!(run.stderr.contains("`Sub` is a submachine"), "{}", run.stderr);
    let cycle = machines("", &region("P", &[state("P", r#"<submachine xmi:idref="Sub"/>"#)], ""));
    check("m.uml", cycle, &[]).assert_refused(&["its own submachine"]);
}

#[test]
fn a_fork_starts_concurrent_regions_and_a_join_waits_for_them() {
    let with = |start: &str, arrows: &str| {
        let regions = region(start, &[state("L2", ""), state("L1", "")], "L1 L2 left")
            + &region("", &[state("R2", ""), state("R1", "")], "R1 R2 right");
        let vertices = [
            state("A", ""),
            state("B", ""),
            state("P", &regions),
            pseudostate("subvertex", "f", "fork"),
            pseudostate("subvertex", "j", "join"),
        ];
        machines(&region("A", &vertices, &format!("A f go, f L1, f R1, j B, {arrows}")), "")
    };
    for start in ["", "L1", "L2"] {
        assert_holds(
            &with(start, "L2 j, R2 j"),
            "AG (M.A -> AX (M.P -> AX (P_1.L1 * P_2.R1))) * EF M.B * A[!M.B W P_1.L2] * A[!M.B W P_2.R2]",
        );
    }
    let refused = [
        (with("", "L2 j, R2 j, f L2"), "does not lead into different regions"),
        (with("", "L2 j"), "from each region of one state"),
        (with("", "L2 j, R2 j late"), "a trigger or a guard on a transition to a join"),
        (with("", "L2 j, R2 j, R2 R1 again"), "does more than wait"),
        (with("", "L2 j, R2 j, P A"), "also has a transition without a trigger"),
    ];
    for (text, phrase) in refused {
        check("m.uml", text, &[]).assert_refused(&[phrase]);
    }
}

#[test]
fn the_points_of_a_concurrent_state_fork_and_join() {
    let with = |arrows: &str| {
        let content = [
            region("L1", &[state("L1", ""), state("L2", ""), state("L3", "")], "L2 L3 left"),
            region("R1", &[state("R1", ""), state("R2", ""), state("R3", "")], "R2 R3 right"),
            pseudostate("connectionPoint", "in", "entryPoint"),
            pseudostate("connectionPoint", "out", "exitPoint"),
        ];
        let states = [state("A", ""), state("B", ""), state("P", &content.concat())];
        machines(&region("A", &states, &format!("A in go, out B, {arrows}")), "")
    };
    let both = with("in L2, in R2, L3 out, R3 out");
    assert_holds(&both, "(go -> X X (P_1.L2 * P_2.R2)) * (G !left + G !right -> G !M.B)");
    assert_holds(&both, "EF M.B");
    assert_holds(
        &with("in L2, L2 out quit"),
        "(go -> X X (P_1.L2 * P_2.R1)) * G (P_1.L2 * quit * !left -> X X X M.B)",
    );
}

#[test]
fn terminate_ends_the_machine_and_leaves_only_its_source() {
    let exit = |name: &str| format!(r#"<exit name="{name}"/>"#);
    let first = region(
        "X",
        &[state("X", &exit("x")), pseudostate("subvertex", "t", "terminate")],
        "X t kill",
    );
    let second = region("Y", &[state("Y", &exit("y"))], "") + &exit("p");
    let states = [state("P", &(first.clone() + &exit("p"))), state("B", "")];
    let sequential = machines(&region("P", &states, "P B stop"), "");
    assert_holds(&sequential, "G (M.X * kill -> X (x * X terminated * G !p))");
    let states = [state("P", &(first + &second)), state("A", "")];
    let concurrent = machines(&region("P", &states, "A A stay, A P go"), "");
    let formula = "G (P_1.X * kill -> X (x * X (terminated * P_2.Inactive))) * G !y";
    assert_holds(&concurrent, formula);
}

#[test]
fn a_second_state_of_one_name_gets_a_number_and_a_note() {
    let composite = |name, inner| state(name, &region(inner, &[state(inner, "")], ""));
    let text = machines(&region("P", &[composite("P", "X"), composite("Q", "Y")], "P Q go"), "");
    let run = assert_holds(&text.replace(r#"name="Y""#, r#"name="X""#), "M.X * (go <-> X M.X_2)");
    assert!(run.stderr.contains("so this one is `M.X_2`"), "{}", run.stderr);
}

#[test]
fn a_local_transition_does_not_leave_its_source() {
    let with = |kind: &str, target: &str| {
        let content = region("X", &[state("X", ""), state("Y", "")], "") + r#"<exit name="bye"/>"#;
        let text = machines(
            &region(
                "P",
                &[state("P", &content), state("B", "")],
                &format!("P {target} go, B P, P B stop"),
            ),
            "",
        );
        text.replacen(
            r#"<transition source="P""#,
            &format!(r#"<transition kind="{kind}" source="P""#),
            1,
        )
    };
    assert_holds(&with("local", "Y"), "go * !stop -> X (M.Y * !bye)");
    assert_holds(&with("external", "Y"), "go * !stop -> X (bye * X M.Y)");
    let run = assert_holds(&with("local", "B"), "go -> X (bye * X M.B)");
    assert!(run.stderr.contains("so it is external"), "{}", run.stderr);
    check("m.uml", with("local", "P"), &[]).assert_refused(&["a local transition to its source"]);
}

#[derive(Clone, Copy)]
enum Notation {
    PlantUml,
    Mermaid,
}
use Notation::{Mermaid, PlantUml};

/// Joins a sequence diagram, whose `body` starts on line 2, with a machine that emits `a` to `d`. The
/// text is the formula of the scenario.
fn translate(notation: Notation, body: &str) -> (Run, String) {
    let (name, text) = match notation {
        PlantUml => ("s.puml", format!("@startuml\n{body}\n@enduml\n")),
        Mermaid => ("s.mmd", format!("sequenceDiagram\n{body}\n")),
    };
    let workspace =
        Workspace::new().with("m.puml", "[*] --> S\nS --> S : / a, b, c, d").with(name, text);
    let run = workspace.run(&["convert", "m.puml", name, "--scenarios=required", "-o", "all.cxl"]);
    let project = std::fs::read_to_string(workspace.path().join("all.cxl")).unwrap_or_default();
    (run, project.split("formula=").nth(1).unwrap_or_default().to_owned())
}

/// `plain` is a list such as `a; opt; b; end`.
#[track_caller]
fn assert_means(notation: Notation, body: &str, plain: &str) -> Run {
    let line = |word: &str| {
        if word.len() == 1 { format!("X -> Y : {word}\n") } else { format!("{word}\n") }
    };
    let (_, expected) = translate(PlantUml, &plain.split("; ").map(line).collect::<String>());
    let (run, formula) = translate(notation, body);
    assert!(!formula.is_empty(), "{body}\n{}", run.stderr);
    assert_eq!(formula, expected, "{body}");
    run
}

#[test]
fn every_plantuml_arrow_is_a_message() {
    let arrows = r##"A->B|A <-- B|A ->> B|A -\ B|A //-- B|A ->x B|A x<- B|A o->o B|A <-> B|A -[#red]> B|A -[#00F,bold]-> B
        |[-> A|[o<- A|?-> A|A ->]|A ->o]|A ->?|A ->(10) B|A (10)<- B|A <->(5) B|{t} A -> B|A -> B ++ #gold|A -> B --++|A -> B **|A -> B & C
        |"x: y" -> "z" as Z|A -> xavier|Größe -> a.b|database -> end|note -> title|loop -> B|A -> B [[http://x.y]]"##;
    for arrow in arrows.split('|') {
        assert_means(PlantUml, &format!("{} : a\n{0}:b", arrow.trim()), "a; b");
    }
    let labels = "A -> B : a /' why '/\nreturn b\nA -> B : \\\n  c\nA -> B : [[http://x.y{tip} d]]";
    assert_means(PlantUml, labels, "a; b; c; d");
}

#[test]
fn every_mermaid_arrow_is_a_message() {
    let arrows = r"-> --> ->> -->> <<->> <<-->> -x --x -) --) -|\ --|/ -\\ --// /|- \|-- //- \\-- ->>+ -->>- ()->>()";
    for arrow in arrows.split(' ') {
        assert_means(Mermaid, &format!("A{arrow}B: a\nB {arrow} A:b"), "a; b");
    }
    let names = "Database Server,Control Unit,Note Service,Link Layer,Class Loader,End User,Queue 1,Return Desk,Group A,web-app,C#,loop,options";
    for name in names.split(',') {
        assert_means(Mermaid, &format!("{name}->>B: a\nB->>{name}: b"), "a; b");
    }
    let labels =
        "A->>B:wrap: a; Web App->>B: nowrap: b # why; A->>B: d\nNote over A: x #59; y; A->>B: #99;";
    assert_means(Mermaid, labels, "a; b; c");
}

#[test]
fn what_only_illustrates_a_sequence_changes_nothing() {
    let plantuml = [
        "participant \"Long: name\" as L <<(C,#ADD1B2) db>> order 10 #red",
        "participant P [\n=Title\n----\nclass X\n]",
        "create control C\nactivate C #red\nC ++\ndeactivate C\ndestroy C",
        "note left #aqua: c\nnote over A, B\nA -> B : c\nstate X\nend note",
        "/ hnote over \"A:1\"\nA -> B : c\nendhnote\nrnote across : c",
        "== A -> B : c ==\n...\n... 5 s later ...\n|||\n||45||",
        "box \"In\" #blue\nactor U\nend box\nautonumber 10 \"<b>[0]\"\nnewpage Two\nhide footbox",
        "skinparam sequence {\nArrowColor red\n}\n<style>\na {\n}\n</style>\n!pragma teoz true",
        "legend top left\nA -> B : c\nendlegend\nright footer x\nheader\nx\nend header",
        "skinparam {\nsequence {\nActor {\nFontSize 9\n}\n}\n}\nsprite $s <svg>\n<g/>\n</svg>\n@newpage",
        "' A -> B : c\n/' x\nA -> B : c\n'/",
    ];
    for lines in plantuml {
        assert_means(PlantUml, &format!("A -> B : a\n{lines}\nA -> B : b"), "a; b");
    }
    let mermaid = [
        "participant D as Data: base\nactor Some One\nparticipant Q@{ \"type\": \"queue\" } as Jobs",
        "create participant C\nactivate C;deactivate C\ndestroy C\nautonumber 10 5",
        "box rgb(1,2,3) In\nactor U\nend\nNote over A,B: A->>B: c\nnote left of A: c",
        "link A: Home @ https://x.y/#z\nlinks A: {\"Home\": \"https://x.y\"}",
        "accTitle: x; A->>B: c\naccDescr {\nA->>B: c\n}\n# A->>B: c\n%% A->>B: c\n%%{init: {\n}}%%",
    ];
    for lines in mermaid {
        assert_means(Mermaid, &format!("A->>B: a\n{lines}\nA->>B: b"), "a; b");
    }
}

#[test]
fn fragments_have_several_spellings() {
    let cases = [
        ("A -> B : b\n& A -> C : c\n& A -> D : d", "a; par; b; else; c; else; d; end"),
        ("note over A : x\n& A -> C : b", "a; b"),
        ("par2\nA -> B : b\nalso\nA -> B : c\nend", "a; par; b; else; c; end"),
        ("group opt [ready]\nA -> B : b\nend group", "a; opt; b; end"),
        ("alt#gold #blue x\nA -> B : b\nelse #pink y\nA -> B : c\nend", "a; alt; b; else; c; end"),
        ("partition P\nA -> B : b\nend", "a; b"),
        ("loop [2 times]\nA -> B : b\nend", "a; b; b"),
        ("loop 0 times\nA -> B : b\nend\nA -> B : c", "a; c"),
        ("loop 2 xylophones\nA -> B : b\nend", "a; opt; b; end"),
        ("loop (0, 3)\nA -> B : b\nend", "a; opt; b; end"),
    ];
    for (lines, plain) in cases {
        assert_means(PlantUml, &format!("A -> B : a\n{lines}"), plain);
    }
    let overlapping = "A->>B: a;par_over x;A->>B: b;and y;rect rgb(0,0,0);A->>B: c;end;end";
    assert_means(Mermaid, overlapping, "a; par; b; else; c; end");
}

#[test]
fn a_guess_about_a_sequence_is_a_note() {
    let cases = [
        (PlantUml, "A ->x B : b", "a; b", "has a cross"),
        (Mermaid, "A<<->>B: b", "a; b", "points both ways"),
        (Mermaid, "A->>B: b %% why", "a; b", "taken to start a comment"),
        (PlantUml, "A -[hidden]> B : c\nA -> B : b", "a; b", "is hidden"),
        (PlantUml, "return\nA -> B : b", "a; b", "without a label"),
        (PlantUml, "A -> B : b(1)", "a; b", "\"b(1)\" is called `b`"),
        (PlantUml, "{s} <-> {e} : 5 s\nA -> B : b", "a; b", "is not checked"),
        (Mermaid, "opt ready\nA->>B: b\nend", "a; opt; b; end", "\"ready\" is not read"),
        (Mermaid, "loop daily\nA->>B: b\nend", "a; opt; b; end", "only its first round"),
        (Mermaid, "loop 2..5\nA->>B: b\nend", "a; b; b", "up to round 2"),
        (PlantUml, "par\nA -> B : b\nA -> B : c\nend", "a; b; c", "keeps its messages in order"),
    ];
    for (notation, lines, plain, note) in cases {
        let stderr = assert_means(notation, &format!("A->>B: a\n{lines}"), plain).stderr;
        assert!(stderr.lines().any(|line| line.contains(note) && line.contains(":3:")), "{stderr}");
    }
}

#[test]
fn a_sequence_that_cannot_be_translated_is_an_error_with_its_line() {
    let cases = [
        (PlantUml, "database Server -> B : b", "no message, fragment"),
        (PlantUml, "B -> A : b --> [*]", "no machine emits or hears"),
        (PlantUml, "ref over A, B\nlogin\nend ref", "a reference to another"),
        (PlantUml, "group neg\nend", "the fragment `neg`"),
        (PlantUml, "loop 1,000 times\nend", "more than 20 rounds"),
        (PlantUml, "note over A\nA -> B : b", "never ends"),
        (PlantUml, "/' A -> B : b", "never ends"),
        (PlantUml, "!include more.puml", "`!include`"),
        (PlantUml, "A -> B : b\n!define b c\nA -> B : b", "the macro `b`"),
        (PlantUml, "<style>\n<style>\nA -> B : b\n<style>\n</style>", "no message, fragment"),
        (PlantUml, "skinparam actor {\n} x", "no message, fragment"),
        (PlantUml, "end", "no fragment to close"),
        (Mermaid, "critical\noption\nend", "the fragment `critical`"),
        (Mermaid, "break\nend", "the fragment `break`"),
        (Mermaid, "alt; and; end", "no fragment to divide"),
        (Mermaid, "opt", "has no `end`"),
        (Mermaid, "A=>B: b", "no message, fragment"),
        (Mermaid, "accDescr {\nA->>B: b", "never ends"),
    ];
    for (notation, lines, phrase) in cases {
        let line = if lines.contains("!define") { ":5:" } else { ":3:" };
        translate(notation, &format!("A->>B: a\n{lines}")).0.assert_refused(&[phrase, line]);
    }
}

#[test]
fn a_message_from_a_participant_with_a_space_decides_the_verdict() {
    let text = "```mermaid\nstateDiagram-v2\n[*] --> A\nA --> B : go / work\nB --> C : go / done\nC --> [*]\n```\n\
        ```mermaid\n---\ntitle: order\n---\nsequenceDiagram\nDatabase Server->>Client: done\nClient->>Database Server: work\n```\n";
    assert_eq!(check("m.md", text, &[]).property("order")["verdict"], "fails");
}
