//! Petri nets in PNML.

use serde_json::json;

use crate::support::{Run, Workspace, check, repository_file};

fn pnml(body: &str) -> String {
    format!("<pnml><net id=\"n\"><page id=\"g\">\n{body}\n</page></net></pnml>")
}

/// `places` is like `p=2 q`. Each transition is like `t: p p -> q`, with an arc for each word, and
/// `p?inhibitor` is an arc of that type.
fn objects(places: &str, transitions: &[&str]) -> String {
    let mut xml = String::new();
    for place in places.split_whitespace() {
        let (id, tokens) = place.split_once('=').unwrap_or((place, "0"));
        xml += &format!(
            "<place id=\"{id}\"><initialMarking><text>{tokens}</text></initialMarking></place>\n"
        );
    }
    for transition in transitions {
        let (id, arcs) = transition.split_once(':').unwrap();
        let (inputs, outputs) = arcs.split_once("->").unwrap();
        xml += &format!("<transition id=\"{id}\"/>\n");
        for input in inputs.split_whitespace() {
            let (place, kind) = input.split_once('?').unwrap_or((input, "normal"));
            xml += &format!(
                "<arc source=\"{place}\" target=\"{id}\"><type value=\"{kind}\"/></arc>\n"
            );
        }
        xml.extend(
            outputs
                .split_whitespace()
                .map(|place| format!("<arc source=\"{id}\" target=\"{place}\"/>\n")),
        );
    }
    xml
}

fn net(places: &str, transitions: &[&str]) -> String {
    pnml(&objects(places, transitions))
}

/// The coloured net of the manual.
fn ring() -> String {
    let page = repository_file("docs/nets.md");
    page.split_once("file=ring.pnml\n").unwrap().1.split_once("```").unwrap().0.to_owned()
}

fn product(text: impl AsRef<[u8]>) -> Run {
    Workspace::new().with("n.pnml", text).run(&["product", "n.pnml", "--format", "json"])
}

/// The markings and the deadlocks.
fn counts(text: impl AsRef<[u8]>) -> [u64; 2] {
    let run = product(text);
    ["states", "deadlocks"]
        .map(|field| run.result()[field].as_str().expect(&run.stderr).parse().unwrap())
}

fn check_formulas(text: &str, formulas: &[&str]) -> Run {
    check(
        "n.pnml",
        text,
        &Vec::from_iter(formulas.iter().flat_map(|formula| ["--formula", formula])),
    )
}

#[test]
fn each_kind_of_arc_has_its_meaning() {
    assert_eq!(counts(net("p=5 q", &["t: p p -> q"])), [3, 1]);
    assert_eq!(counts(net("p=5 q", &["t: p q?inhibitor -> q"])), [2, 1]);
    assert_eq!(counts(net("p=2 q r=1", &["t: p r?read -> q"])), [3, 1]);
    assert_eq!(counts(net("p=5 q=1", &["t: q p?reset -> p", "u: p ->"])), [8, 1]);
    // A transition that changes nothing still fires.
    assert_eq!(counts(net("p=1", &["t: p -> p"])), [1, 0]);
    assert_eq!(counts(net("", &[])), [1, 1]);
}

#[test]
fn pages_references_and_the_forms_of_editors_are_read() {
    let paged = pnml(
        r#"<place id="p"><initialMarking><text> 4 </text></initialMarking></place>
        <page id="inner"><referencePlace id="r2" ref="r1"/><referenceTransition id="rt" ref="t"/>
          <arc id="a" source="r2" target="rt"><inscription><text>2</text></inscription></arc></page>
        <referencePlace id="r1" ref="p"/><transition id="t"><toolspecific tool="x"><place id="no"/></toolspecific></transition>"#,
    );
    assert_eq!(counts(&paged), [3, 1]);
    let utf_16 = format!("\u{FEFF}{}", paged.replace('\n', "\r\n"));
    assert_eq!(counts(Vec::from_iter(utf_16.encode_utf16().flat_map(u16::to_le_bytes))), [3, 1]);
    let of_pipe = r#"<pnml><net id="n" type="P/T net"><token id="Default" enabled="true"/>
        <place id="P0"><initialMarking><value>Default,0</value></initialMarking><capacity><value>4</value></capacity></place>
        <transition id="T0"><rate><value>1.0</value></rate><timed><value>false</value></timed><priority><value>1</value></priority></transition>
        <arc id="T0 to P0" source="T0" target="P0"><inscription><value>Default,2</value></inscription>
          <tagged><value>false</value></tagged><arcpath id="0" x="1" y="1"/><type value="normal"/></arc></net></pnml>"#;
    assert_eq!(counts(of_pipe), [3, 1]);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let arc = |inside: &str| format!("<arc source=\"p\" target=\"t\">{inside}</arc>");
    for (more, phrase) in [
        (arc("<type value=\"transport\"/>"), "arcs of the type `transport`"),
        (
            arc("<toolspecific tool=\"x\"><inhibitor/></toolspecific>"),
            "`inhibitor` is not supported in `<toolspecific>`",
        ),
        (arc("<inscription><text>n+1</text></inscription>"), "`n+1` is not a number of tokens"),
        (
            arc("<inscription><value>Default,1,Red,2</value></inscription>"),
            "is not a number of tokens",
        ),
        (arc("<hlinscription><text>x</text></hlinscription>"), "without a `<structure>`"),
        (
            arc("<hlinscription><structure><cardinality/></structure></hlinscription>"),
            "`<cardinality>` is not supported",
        ),
        (
            "<transition id=\"u\"><delay/></transition>".to_owned(),
            "`<delay>` is not supported on a transition",
        ),
        (
            "<transition id=\"u\"><priority><text>2</text></priority></transition>".to_owned(),
            "priorities",
        ),
        ("<place id=\"q\" invariant=\"&lt; 5\"/>".to_owned(), "the attribute `invariant`"),
        (
            "<place id=\"q\"><type><structure><string/></structure></type></place>".to_owned(),
            "`<string>` is not supported as a sort",
        ),
        (
            "<inhibitorArc source=\"p\" target=\"t\"/>".to_owned(),
            "`<inhibitorArc>` is not supported",
        ),
        ("<place id=\"t\"/>".to_owned(), "the id `t` is used twice"),
        ("<arc source=\"p\" target=\"p\"/>".to_owned(), "must join a place and a transition"),
        ("<arc source=\"p\" target=\"x\"/>".to_owned(), "has the id `x`"),
        (
            "<referencePlace id=\"r\" ref=\"r\"/><arc source=\"r\" target=\"t\"/>".to_owned(),
            "leads back to itself",
        ),
        ("<place id=\"q\"></arc>".to_owned(), "not well-formed XML"),
    ] {
        product(pnml(&(objects("p=1", &["t: ->"]) + &more))).assert_refused(&[phrase, "n.pnml:4:"]);
    }
}

#[test]
fn a_net_that_unfolds_too_far_is_refused() {
    let ring = ring()
        .replace("<cyclicenumeration>", "<finiteintrange start=\"1\" end=\"4000000000\"/><!--");
    let huge = ring.replace("</cyclicenumeration>", "-->").replace(
        "<useroperator declaration=\"a\"/>",
        "<all><usersort declaration=\"Node\"/></all>",
    );
    product(huge).assert_refused(&["the net is too large", "n.pnml:"]);
}

#[test]
fn formulas_speak_of_tokens_and_of_enabled_transitions() {
    let text = net(
        "in-tray=2 done a.b=1 deadlock",
        &["do-it: in-tray -> done", "never: deadlock -> done"],
    );
    let formulas = [
        "AG 'in-tray' + done == 2",
        "AG (tokens('in-tray', done, a.b) == 3 && !'deadlock')",
        "AG (enabled('do-it', never) <-> !deadlock)",
        "F G done == 2",
        "EF enabled(never)",
        "G (done -> X done == 1)",
    ];
    assert_eq!(check_formulas(&text, &formulas).verdicts(), "hhhhff");
    check_formulas(&text, &["AG in > 0"]).assert_refused(&["no place `in`", "`'in-tray'`"]);
    check_formulas(&text, &["AG never"]).assert_refused(&["`enabled(never)`"]);
    check_formulas(&text, &["AG done[1] == 0"]).assert_refused(&["has no colours"]);

    let formulas =
        ["AG Token == 1", "AG (Token[b] -> AX Token[c])", "AG enabled(pass)", "AG Token[c] == 0"];
    assert_eq!(check_formulas(&ring(), &formulas).verdicts(), "hhhf");
    check_formulas(&ring(), &["AG Token[d] == 0"]).assert_refused(&["no colour `d`"]);
    let numbered = ring()
        .replace("name=\"a\"", "name=\"0\"")
        .replace("name=\"b\"", "name=\"1\"")
        .replace("name=\"c\"", "name=\"2\"");
    let formulas = [
        "forall i in 0..2: AG (Token[i] -> AX Token[(i + 1) % 3])",
        "exists i in 0..2: AG Token[i]",
    ];
    assert_eq!(check_formulas(&numbered, &formulas).verdicts(), "hf");
}

#[test]
fn transitions_are_fair_only_on_request() {
    let text = net("p=1 q", &["spin: p -> p", "leave: p -> q"]);
    assert_eq!(check_formulas(&text, &["F q"]).verdicts(), "f");
    assert_eq!(
        check("n.pnml", &text, &["--formula", "F q", "--fairness", "strong"]).verdicts(),
        "h"
    );
}

#[test]
fn a_trace_names_what_fires_and_can_be_replayed() {
    let run = check_formulas(&ring(), &["AG Token[c] == 0"]);
    let trace = &run.property("formula-1")["trace"];
    assert_eq!(trace["edges"], json!([["pass(x=a)"], ["pass(x=b)"]]));
    assert_eq!(trace["states"][2], json!({ "Token[a]": 0, "Token[b]": 0, "Token[c]": 1 }));
    let workspace = Workspace::new().with("result.json", &run.stdout).with("n.pnml", ring());
    assert!(
        workspace.run(&["replay", "n.pnml", "result.json"]).stdout.contains("follows all 2 steps")
    );
    let workspace = workspace.with("n.pnml", ring().replace("successor", "predecessor"));
    assert!(
        workspace
            .run(&["replay", "n.pnml", "result.json"])
            .stdout
            .contains("no longer follows it after step 0")
    );
}

#[test]
fn a_wide_marking_is_shown_by_its_changes() {
    let places =
        String::from_iter((0..2000).map(|number| format!("p{number}={} ", u8::from(number < 10))));
    let workspace = Workspace::new().with("n.pnml", net(&places, &["t: p0 -> p1999"]));
    let shown = workspace.run(&["check", "n.pnml", "--report", "report.html"]).stdout;
    assert!(shown.contains("p0=0 p1999=1") && shown.contains("The marking in step 1:"), "{shown}");
    assert!(!shown.contains("p10=") && !shown.contains("machine"), "{shown}");
}

#[test]
fn an_unbounded_net_is_unknown_but_for_what_a_short_run_refutes() {
    let text = net(
        "start=1 idle busy buffer",
        &["go: start -> idle", "make: idle -> busy", "put: busy -> idle buffer"],
    );
    let run = product(&text);
    let reason =
        "the net is unbounded: repeating `make`, `put` adds tokens to `buffer` without end";
    assert_eq!(
        (run.code, &run.result()["reason"], &run.result()["states"]),
        (3, &json!(reason), &json!(null))
    );
    let run = check_formulas(&text, &["AG buffer < 100", "AG idle + busy <= 1", "AG EF idle"]);
    assert_eq!(run.verdicts(), "fuu");
    assert_eq!(run.property("formula-2")["reason"], reason);
}

#[test]
fn a_marking_that_covers_an_earlier_one_is_no_proof_beside_an_inhibitor() {
    let inhibitor = "<arc source=\"p\" target=\"t\" type=\"inhibitor\" weight=\"30000\"/>";
    assert_eq!(counts(pnml(&(objects("p", &["t: -> p"]) + inhibitor))), [30001, 1]);
}

#[test]
fn too_many_tokens_are_a_fault() {
    let arc = "<arc source=\"t\" target=\"p\" weight=\"1000000000000000000\"/>";
    let run = check_formulas(&pnml(&(objects("p fuel=12", &["t: fuel ->"]) + arc)), &["AG p >= 0"]);
    assert_eq!(run.property("no-fault")["verdict"], "fails");
}

#[test]
fn a_net_is_written_as_gal() {
    let text = net("a=2 b c", &["t: a a c?inhibitor -> b", "u: b?reset -> a"]);
    let workspace = Workspace::new().with("n.pnml", text);
    assert_eq!(workspace.run(&["convert", "n.pnml", "-o", "n.gal"]).code, 0);
    let expected = "gal net {
  int p0 = 2; // a
  int p1 = 0; // b
  int p2 = 0; // c
  transition t0 [p0 >= 2 && p2 < 1] { p0 = p0 - 2; p1 = p1 + 1; }
  transition t1 [true] { p0 = p0 + 1; p1 = 0; }
}
";
    assert_eq!(std::fs::read_to_string(workspace.path().join("n.gal")).unwrap(), expected);
    let workspace = workspace.with("n.pnml", net("a=3000000000", &["t: a ->"]));
    workspace.run(&["convert", "n.pnml", "-o", "n.gal"]).assert_refused(&["32 bits"]);
}

#[test]
fn commands_for_machines_refuse_a_net() {
    let workspace = Workspace::new().with("n.pnml", ring());
    for arguments in [
        &["analyze", "n.pnml"][..],
        &["product", "n.pnml", "-o", "graph.dot"],
        &["check", "n.pnml", "--reduce"],
        &["convert", "n.pnml", "-o", "n.smv"],
    ] {
        workspace.run(arguments).assert_refused(&["a Petri net has none"]);
    }
}

#[test]
fn nets_with_too_many_markings_to_list_are_counted() {
    // Each of 25 tokens is at one of three places of its own, and the last of those keeps it.
    let places = String::from_iter((0..25).map(|k| format!("a{k}=1 b{k} c{k} ")));
    let steps =
        (0..25).flat_map(|k| [format!("s{k}: a{k} -> b{k}"), format!("t{k}: b{k} -> c{k}")]);
    let steps = Vec::from_iter(steps);
    let wide = net(&places, &Vec::from_iter(steps.iter().map(String::as_str)));
    assert_eq!(counts(&wide), [3u64.pow(25), 1]);
    let formulas = ["AG (b3 -> AF c3)", "G F a0", "AG EF tokens(c0, c24) == 2"];
    let run = check_formulas(&wide, &formulas);
    let verdicts = (1..=3).map(|k| run.property(&format!("formula-{k}"))["verdict"].clone());
    assert_eq!(Vec::from_iter(verdicts), ["holds", "fails", "holds"]);

    // 20,000 tokens are spread over the four places of a ring in any way.
    let ring = net("a=20000 b c d", &["s: a -> b", "t: b -> c", "u: c -> d", "v: d -> a"]);
    assert_eq!(counts(ring), [20_003 * 20_002 * 20_001 / 6, 0]);
}

#[test]
fn a_count_that_is_missing_has_a_reason() {
    let folder = Workspace::new()
        .with("many.pnml", net("p=10000000 q r", &["t: p -> q r", "u: q ->"]))
        .with("huge.pnml", net("p=3000000000 q", &["t: p -> q"]));
    for flags in [["many.pnml", "--memory", "40M"], ["huge.pnml", "--engine", "symbolic"]] {
        let run = folder.run(&[&["product"], &flags[..]].concat());
        assert!(run.stdout.contains("the count is unfinished"), "{}", run.stdout);
        assert_eq!(run.code, 3);
    }
}

#[test]
fn a_name_comes_before_an_id_and_a_shared_name_is_refused() {
    let place = |id: &str, name: &str, tokens: u8| {
        let marking = format!("<initialMarking><text>{tokens}</text></initialMarking>");
        format!("<place id=\"{id}\"><name><text>{name}</text></name>{marking}</place>")
    };
    let places = [("p1", "p2", 1), ("p2", "p3", 0), ("p7", "idle", 0), ("p8", "idle", 5)];
    let text = pnml(&String::from_iter(places.map(|(id, name, tokens)| place(id, name, tokens))));
    let run = check_formulas(&text, &["AG (p2 == 1 && p3 == 0 && p8 == 5)"]);
    assert_eq!(run.property("formula-1")["verdict"], "holds");
    check_formulas(&text, &["AG idle"])
        .assert_refused(&["more than one place `idle`", "`p7` or `p8`"]);
}
