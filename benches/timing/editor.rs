//! Times the language server from a keystroke to its answer, on files of 5,000 lines.

use std::io::BufReader;
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::process::CSMV;

const LINES: usize = 5000;

/// A file in one spelling. `#` is a station's number, `@` that of the one before, and `‸` the cursor.
struct Spelling {
    extension: &'static str,
    head: &'static str,
    station: &'static str,
    end: &'static str,
    typed: &'static str,
}

const CSM: Spelling = Spelling {
    extension: "csm",
    head: "system line interleaved
param W = 3
enum Colour { White, Red }
record Frame { seq: 0..W, colour: Colour }
",
    station: "machine S# {
  var inbox: queue[W] of Frame
  var want: 0..W
  var tries: 0..3
  node Idle emits ready#
  node Work emits busy#
  node Wait
  take: Idle -> Work when !inbox.empty && inbox[0].seq == want && !busy@ do {
    if (inbox[0].colour == Red) tries = min(tries + 1, 3);
    want = (want + 1) % (W + 1);
    inbox.pop();
  }
  Idle -> Idle when ready@ && !inbox.full do { inbox.push(Frame { seq: S@.want, colour: White }); }
  Work -> Wait when tries < 3 || S@.Wait‸
  Work -> Idle when tries == 3 do { tries = 0; }
  Wait -> Idle when ready@
}
property served#: AG (S#.Work -> AF (ready# || S#.tries > 0))
",
    end: "",
    typed: " && S0.inbox[0].seq != want",
};

const CXL: Spelling = Spelling {
    extension: "cxl",
    head: r#"<cxl version="1" name="line" schedule="interleaved">
<param name="W" value="3"/>
<enum name="Colour" values="White Red"/>
<record name="Frame"><field name="seq" type="0..W"/><field name="colour" type="Colour"/></record>
"#,
    station: r#"<machine name="S#">
  <var name="inbox" type="queue[W] of Frame"/>
  <var name="want" type="0..W"/>
  <var name="tries" type="0..3"/>
  <node name="Idle" out="ready#"/>
  <node name="Work" out="busy#"/>
  <node name="Wait"/>
  <edge name="take" from="Idle" to="Work" guard="{!inbox.empty &amp;&amp; inbox[0].seq == want} * !busy@"><do>
    if (inbox[0].colour == Red) tries = min(tries + 1, 3);
    want = (want + 1) % (W + 1);
    inbox.pop();
  </do></edge>
  <edge from="Idle" to="Idle" guard="ready@ * {!inbox.full}" do="inbox.push(Frame { seq: S@.want, colour: White });"/>
  <edge from="Work" to="Wait" guard="{tries &lt; 3} + S@.Wait‸"/>
  <edge from="Work" to="Idle" guard="{tries == 3}" do="tries = 0;"/>
  <edge from="Wait" to="Idle" guard="ready@"/>
</machine>
<property name="served#" formula="AG (S#.Work -> AF (ready# + {S#.tries > 0}))"/>
"#,
    end: "</cxl>\n",
    typed: " * {S0.inbox[0].seq != want}",
};

impl Spelling {
    /// The text before and after the cursor, which is in the middle of the file.
    fn halves(&self) -> [String; 2] {
        let count = LINES.div_ceil(self.station.lines().count());
        let station = |number: usize| {
            let text = self
                .station
                .replace('#', &number.to_string())
                .replace('@', &((number + count - 1) % count).to_string());
            if number == count / 2 { text } else { text.replace('‸', "") }
        };
        let text = self.head.to_owned() + &(0..count).map(station).collect::<String>() + self.end;
        <[&str; 2]>::from(text.split_once('‸').expect("one cursor is left")).map(str::to_owned)
    }
}

struct Client {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Client {
    /// Sends `message`, and returns the answer or the diagnostics that follow, with the milliseconds to them.
    fn exchange(&mut self, message: Message) -> (Value, f64) {
        let started = Instant::now();
        message.write(&mut self.input).expect("the server reads");
        let answer = match Message::read(&mut self.output).expect("the server writes") {
            Some(Message::Response(response)) => {
                response.response_result.expect("the request succeeds")
            }
            Some(Message::Notification(mut published)) => published.params["diagnostics"].take(),
            other => panic!("the server has sent {other:?}"),
        };
        (answer, started.elapsed().as_secs_f64() * 1000.0)
    }

    fn notify(&mut self, method: &str, params: Value) -> (Value, f64) {
        self.exchange(Notification::new(format!("textDocument/{method}"), params).into())
    }

    fn request(&mut self, method: &str, params: &Value) -> f64 {
        let (answer, time) =
            self.exchange(Request::new(0.into(), method.to_owned(), params).into());
        assert!(!answer.is_null() && answer != json!([]), "{method} has no answer");
        time
    }
}

fn measure(spelling: &Spelling, scratch: &Path) {
    let mut server = Command::new(CSMV)
        .arg("lsp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("csmv starts");
    let (input, output) = server.stdin.take().zip(server.stdout.take()).expect("both are pipes");
    let mut client = Client { input, output: BufReader::new(output) };
    client.request("initialize", &json!({"capabilities": {}}));

    let ([before, after], uri) =
        (spelling.halves(), format!("file://{}/line.{}", scratch.display(), spelling.extension));
    let document = json!({"uri": uri, "version": 0, "languageId": spelling.extension, "text": format!("{before}{after}")});
    let (mut diagnostics, _) = client.notify("didOpen", json!({"textDocument": document}));
    assert_eq!(diagnostics, json!([]));
    let mut times = Vec::new();
    for typed in 1..=spelling.typed.len() {
        let changes = json!([{"text": format!("{before}{}{after}", &spelling.typed[..typed])}]);
        let time;
        (diagnostics, time) = client.notify(
            "didChange",
            json!({"textDocument": {"uri": uri, "version": typed}, "contentChanges": changes}),
        );
        times.push(time);
    }
    assert_eq!(diagnostics, json!([]));
    times.sort_by(f64::total_cmp);

    let position = json!({"line": before.matches('\n').count(), "character": before.lines().last().map(str::len)});
    let params = json!({"textDocument": {"uri": uri}, "position": position, "newName": "Rest"});
    let [hover, completion, rename] = ["hover", "completion", "rename"]
        .map(|method| client.request(&format!("textDocument/{method}"), &params));
    let (lines, median, slowest) =
        ((before + &after).lines().count(), times[times.len() / 2], times[times.len() - 1]);
    println!(
        "| .{} | {lines} | {median:.0} | {slowest:.0} | {hover:.0} | {completion:.0} | {rename:.0} |",
        spelling.extension
    );
    drop(client);
    server.wait().expect("the server ends with its input");
}

pub fn run(scratch: &Path) {
    println!(
        "| file | lines | diagnostics, median ms | slowest | first hover | completion | rename |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    [CXL, CSM].iter().for_each(|spelling| measure(spelling, scratch));
    println!();
}
