//! Runs of models with enums, records, queues and sets: how they are shown, saved and replayed.

use serde_json::{Value, json};

use crate::support::{Run, Workspace, check_cxl};

const LINK: &str = r#"<cxl version="1" schedule="interleaved">
<enum name="Colour" values="White, Red"/>
<record name="Frame"><field name="seq" type="0..1"/><field name="colour" type="Colour"/></record>
<var name="data" type="queue[2] of Frame"/>
<machine name="Sender"><var name="next" type="0..1"/><node name="Run"/>
  <edge name="send" for="c in Colour" from="Run" to="Run" guard="{!data.full}"
    do="data.push(Frame { seq: next, colour: c }); next = 1 - next;"/></machine>
<machine name="Receiver"><var name="last" type="Frame"/><var name="seen" type="set of Colour"/>
  <node name="Listen"/><node name="Busy"/>
  <edge name="take" from="Listen" to="Busy" guard="{data.full}" do="last = data.pop(); seen.add(last.colour);"/>
  <edge from="Busy" to="Listen"/></machine>
<property name="calm" formula="AG !{Receiver.last.colour == Red &amp;&amp; data.len == 1 &amp;&amp; data[0].colour == White}"/>
</cxl>"#;

fn words(run: &Run) -> String {
    run.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no `{phrase}` in:\n{text}"));
}

/// The model, and its counterexample in `t.json`.
fn link() -> (Workspace, Value) {
    let folder = Workspace::new().with("m.cxl", LINK);
    let trace =
        folder.run(&["check", "m.cxl", "--format", "json"]).property("calm")["trace"].clone();
    (folder.with("t.json", trace.to_string()), trace)
}

fn read(folder: &Workspace, name: &str) -> String {
    std::fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn a_table_shows_values_by_their_types_and_only_what_changed() {
    let folder = link().0;
    for engine in ["symbolic", "explicit"] {
        let text = words(&folder.run(&["check", "m.cxl", "--engine", engine]));
        let phrases = [
            "Receiver.seen={}",
            "Sender.send(c=Red)",
            "data=[{seq: 0, colour: Red}, {seq: 1, colour: White}]",
            "Receiver.last.colour=Red",
            "Receiver.seen={Red}",
        ];
        assert_has(&text, &phrases);
        assert!(!text.contains("last.seq") && !text.contains("data.len="), "{text}");
    }
}

#[test]
fn json_has_lists_and_objects_which_replay_reads() {
    let (folder, trace) = link();
    let last = json!({
        "Sender": "Run", "Receiver": "Busy", "Sender.next": 0, "data": [{"seq": 1, "colour": "White"}],
        "Receiver.last": {"seq": 0, "colour": "Red"}, "Receiver.seen": ["Red"],
    });
    assert_eq!(trace["states"][3], last);
    assert_eq!(
        trace["edges"],
        json!([["Sender.send(c=Red)"], ["Sender.send(c=White)"], ["Receiver.take"]])
    );
    assert_has(&folder.run(&["replay", "m.cxl", "t.json"]).stdout, &["follows all 3 steps"]);

    let replayed_with = |pointer: &str, value: Value| {
        let mut changed = trace.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        std::fs::write(folder.path().join("t.json"), changed.to_string()).unwrap();
        folder.run(&["replay", "m.cxl", "t.json"])
    };
    assert_eq!(replayed_with("/states/3/data", json!("[{seq: 1, colour: White}]")).code, 0);
    let frame = &last["Receiver.last"];
    let mistakes = [
        ("/states/3/data", json!([frame, frame, frame]), "`data` has no value"),
        ("/states/3/data/0/colour", json!("Blue"), "`data` has no value [{"),
        ("/states/3/Receiver.last", json!({"seq": 0}), "`Receiver.last` has no value {seq: 0}"),
        ("/states/3/Receiver.seen", json!([7]), "`Receiver.seen` has no value [7]"),
        ("/states/3/Sender.next", json!([]), "`Sender.next` has no value []"),
        ("/edges/0/0", json!("Sender.send(c=White)"), "not by `Sender.send(c=White)`"),
    ];
    for (pointer, value, reason) in mistakes {
        let run = replayed_with(pointer, value);
        assert_eq!(run.code, 1);
        assert_has(&run.stdout, &[reason]);
    }
}

#[test]
fn a_result_from_the_cache_reads_the_same() {
    let folder = link().0;
    let flags = ["check", "m.cxl", "--cache", "cache", "--formula", "AG EF {Receiver.seen.empty}"];
    let [first, second] = [0, 1].map(|_| folder.run(&flags));
    assert_has(&second.stderr, &["from the cache"]);
    assert_has(&first.stdout, &["Receiver.seen={White}"]);
    assert_eq!(first.stdout, second.stdout);
}

#[test]
fn a_timer_in_a_record_is_folded_and_replayed() {
    let model = r#"<cxl><enum name="Mode" values="Wait, Ring"/>
      <record name="Alarm"><field name="mode" type="Mode"/><field name="age" type="0..1000000"/></record>
      <machine name="M"><var name="a" type="Alarm"/><node name="On"/>
      <edge from="On" to="On" guard="{a.age &lt; 1000000}" do="a.age++"/>
      <edge from="On" to="On" guard="{a.age == 1000000}" do="a.mode = Ring"/></machine>
      <deadlock check="false"/><property name="quiet" formula="AG {M.a.mode == Wait}"/></cxl>"#;
    let folder = Workspace::new().with("m.cxl", model);
    let run = folder.run(&["check", "m.cxl", "--format", "json"]);
    let trace = &run.property("quiet")["long_trace"];
    assert_eq!(trace["values"][2], json!(["On", {"mode": "Ring", "age": 1_000_000}]));
    let replayed = folder.with("t.json", run.stdout).run(&["replay", "m.cxl", "t.json"]);
    assert_has(&replayed.stdout, &["follows all 1000001 steps", "each with M.a.age +1"]);
}

#[test]
fn waveforms_reports_and_simulations_name_the_values() {
    let folder = link().0;
    folder.run(&["replay", "m.cxl", "t.json", "-o", "t.vcd"]);
    let phrases =
        [" Receiver.last.colour $end", "\nsRed v", "\ns[{seq:0,colour:Red}] v", "\ns{Red} v"];
    assert_has(&read(&folder, "t.vcd"), &phrases);
    folder.run(&["check", "m.cxl", "--report", "r.html"]);
    let phrases =
        [r#"[1,"[{seq: 0, colour: Red}]"]"#, r#""messages":[["data",1,"{seq: 0, colour: Red}"]]"#];
    assert_has(&read(&folder, "r.html"), &phrases);
    let run = folder.run(&["simulate", "m.cxl", "--until", "500", "--trace", "s.json"]);
    assert_has(&run.stdout, &["colour: Red}", "Sender.send(c="]);
    assert_has(&folder.run(&["replay", "m.cxl", "s.json"]).stdout, &["follows all"]);
}

#[test]
fn a_run_through_a_queue_is_a_sequence_chart() {
    let folder = link().0;
    let chart = "
  step  Sender                       data                       Receiver
        ● Run                        │                          ● Listen
     0  ● send(c=Red)                │                          │
        ├─ {seq: 0, colour: Red} ───▶│                          │
     1  ● send(c=White)              │                          │
        ├─ {seq: 1, colour: White} ─▶│                          │
     2  │                            ├─ {seq: 0, colour: Red} ─▶│
        │                            │                          ● take → Busy
";
    assert_has(&folder.run(&["replay", "m.cxl", "t.json", "--chart"]).stdout, &[chart]);
    assert_has(&words(&folder.run(&["check", "m.cxl", "--chart"])), &["● take → Busy"]);
    folder.run(&["check", "m.cxl", "--chart", "--format", "json"]).assert_refused(&["--chart"]);
    folder.run(&["replay", "m.cxl", "t.json", "-o", "t.mmd"]);
    let lines =
        ["Sender->>data: {seq: 0, colour: Red}\n", "data->>Receiver: {seq: 0, colour: Red}\n"];
    assert_has(&read(&folder, "t.mmd"), &lines);
    folder.run(&["replay", "m.cxl", "t.json", "-o", "t.puml"]);
    assert_has(
        &read(&folder, "t.puml"),
        &["queue \"data\" as data", "hnote over Receiver: take → Busy"],
    );
}

#[test]
fn a_chart_tells_messages_from_other_changes() {
    let actions = [
        "q.push(1); q.push(1);",
        "int x = q.pop(); q.push(x);",
        "q[0] = 0;",
        "net.add(2);",
        "net.clear();",
    ];
    let edges = actions.iter().enumerate().map(|(at, action)| {
        format!(r#"<node name="n{at}"/><edge from="n{at}" to="n{}" do="{action}"/>"#, at + 1)
    });
    let model = format!(
        r#"<cxl><var name="q" type="queue[2] of 0..1"/><var name="net" type="set of 0..2"/>
        <machine name="M">{}<node name="n5"/></machine><machine name="Idle"><node name="A"/></machine></cxl>"#,
        String::from_iter(edges)
    );
    let run = Workspace::new().with("m.cxl", model).run(&["check", "m.cxl", "--chart"]);
    let arrow = |line: &str| {
        let value = line.split("─ ").nth(1).or(line.split("◀ ").nth(1))?.chars().next()?;
        Some(format!("{}{value}", if line.contains('▶') { '+' } else { '-' }))
    };
    let arrows = Vec::from_iter(run.stdout.lines().filter_map(arrow));
    assert_eq!(arrows, ["+1", "+1", "-1", "+1", "+2", "-2"], "{}", run.stdout);
}

#[test]
fn a_rendezvous_is_an_arrow_between_two_machines() {
    let model = r#"<cxl schedule="interleaved"><enum name="Job" values="Print, Scan"/>
      <chan name="order" type="Job"/><var name="log" type="queue[1] of Job"/>
      <machine name="Client"><node name="Ask"/><node name="Wait"/>
        <edge name="ask" for="j in Job" where="{j != Print}" from="Ask" to="Wait" send="order(j)"/></machine>
      <machine name="Server"><node name="Idle"/><node name="Busy"/>
        <edge from="Idle" to="Busy" receive="order(job)" do="log.push(job);"/></machine>
      <property name="served" formula="G (Server.Busy -> O Client.ask)"/>
      <compute name="wait" min="Client.ask" to="Server.Busy"/></cxl>"#;
    let run = Workspace::new().with("m.cxl", model).run(&["check", "m.cxl", "--chart"]);
    let chart = "0 ├─ order(Scan) ───────▶│ │ ● ask(j=Scan) → Wait ● Busy │ │ ├─ Scan ─▶│";
    let squeezed = |text: &str| text.replace('─', "");
    assert_has(&squeezed(&words(&run)), &[&squeezed(chart), "holds served", ": 1 step"]);
}

#[test]
fn a_fault_names_its_queue_and_its_line() {
    let faults = [
        ("q[1].push(1);", "m.cxl:4: the queue `q[1]` is full"),
        ("q[n].pop();", "m.cxl:4: the queue `q[0]` is empty"),
        ("n = q[0][n];", "m.cxl:4: the queue `q[0]` has no element 0, since its length is 0"),
        ("n = q[n + 2].len;", "m.cxl:4: an index is outside `q`"),
        ("n = 1 - n;\n\nassert(n == 1);", "m.cxl:6: the assertion is false"),
    ];
    for (action, reason) in faults {
        let model = format!(
            r#"<var name="q" type="array[2] of queue[1] of 0..1"/><var name="n" type="0..1"/>
            <machine name="M"><node name="A"/>
            <edge from="A" to="A" do="{action}"/></machine>"#
        );
        let property = check_cxl(&model, &[]).property("no-fault");
        assert_has(property["reason"].as_str().unwrap(), &[reason]);
    }
}

#[test]
fn c_and_smv_have_the_names_of_the_types() {
    let folder = link().0;
    folder.run(&["convert", "m.cxl", "-o", "m.c"]);
    let phrases = ["M_COLOUR_RED\n} m_Colour;", "m_Colour colour;", "m_Frame items[2]; } data;"];
    assert_has(&read(&folder, "m.h"), &phrases);
    assert_has(&read(&folder, "m.c"), &["].colour = M_COLOUR_RED;", "return \"White\";"]);
    folder.run(&["convert", "m.cxl", "-o", "m.smv"]);
    assert_has(&read(&folder, "m.smv"), &["data_0_colour : {White, Red};"]);
    let [original, exported] =
        ["m.cxl", "m.smv"].map(|file| folder.run(&["check", file, "--count", "--format", "json"]));
    assert_eq!(original.result()["states"], exported.result()["states"]);
    assert_eq!(exported.property("calm")["verdict"], "fails");
}
