//! `csmv lsp`, over its standard input and output.

mod client;
mod completion;

use serde_json::{Value, json};

use crate::support::{ROOT, Workspace, repository_file};
use client::{Editor, edited, part};

const LAMP: &str = r#"<cxl version="1">
  <param name="MOST" value="1 + 2" description="How often it may be lit."/>
  <input name="press"/>
  <machine name="Lamp">
    <var name="count" type="0..MOST" init="1"/>
    <node name="Off"/><node name="On" out="lit"/>
    <!-- 💡é --><edge from="Off" to="On" guard="press * {count &lt; MOST}" do="count++;"/>
    <edge from="On" to="Off"/>
  </machine>
  <property name="dark" formula="AG EF Lamp.Off"/>
</cxl>
"#;

const TEXT_LAMP: &str = "system lamp
/// How often it may be lit.
param MOST = 1 + 2
input press, reset

machine Lamp {
  var count: 0..MOST
  node Off
  node On emits lit
  'go on 💡': Off -> On when press && count < MOST do { count++; }
  On -> Off
}

property dark: AG EF Lamp.Off
";

/// `text` with the first `place` replaced by its spelling with a cursor.
fn marked(text: &str, place: &str) -> String {
    assert!(text.contains(&place.replace('‸', "")), "{place}");
    text.replacen(&place.replace('‸', ""), place, 1)
}

fn lines(locations: &Value) -> Vec<String> {
    let line = |location: &Value| {
        let file = location["uri"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{file}:{}", location["range"]["start"]["line"].as_u64().unwrap() + 1)
    };
    locations.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn diagnostics_follow_the_text_in_utf16_and_with_any_line_ends() {
    let mut editor = Editor::new(Workspace::new());
    for line_end in ["\n", "\r\n"] {
        let wrong = LAMP.replace("press *", "pres *").replace('\n', line_end);
        editor.write("lamp.cxl", &wrong);
        let [error] = &editor.diagnostics("lamp.cxl")[..] else { panic!() };
        assert_eq!((part(&wrong, &error["range"]), &error["severity"]), ("pres", &json!(1)));
        assert!(error["message"].as_str().unwrap().contains("\nhelp: did you mean `press`?"));

        let text = LAMP.replace('\n', line_end);
        let edit = editor
            .at("lamp.cxl", &marked(&text, "{co‸unt"), "rename", json!({"newName": "n"}))
            .unwrap();
        assert_eq!(
            edited(&text, &edit["changes"][editor.uri("lamp.cxl")]),
            text.replace("count", "n")
        );
        assert_eq!(editor.diagnostics("lamp.cxl"), [Value::Null; 0]);
    }
}

#[test]
fn a_name_has_a_hover_a_definition_and_references() {
    let mut editor = Editor::new(Workspace::new());
    let mut ask = |place, method, params| {
        editor.at("lamp.cxl", &marked(LAMP, place), method, params).unwrap()
    };
    for (place, expected) in [
        ("&lt; MOST‸", "parameter MOST = 3\n\nHow often it may be lit."),
        ("‸count++", "variable count: 0..3\nstarts at 1"),
        ("to=\"O‸n", "node On\nemits lit"),
        ("pr‸ess *", "input press"),
        ("da‸rk", "property dark\nsays AG EF Lamp.Off"),
    ] {
        assert_eq!(ask(place, "hover", json!({}))["contents"]["value"], expected);
    }
    assert_eq!(ask("<mach‸ine", "hover", json!({})), Value::Null);
    assert_eq!(lines(&ask("Lamp.O‸ff", "definition", json!({}))), ["lamp.cxl:6"]);
    assert_eq!(lines(&ask("La‸mp.Off", "definition", json!({}))), ["lamp.cxl:4"]);
    let uses = ask("Lamp.O‸ff", "references", json!({"context": {"includeDeclaration": false}}));
    assert_eq!(lines(&uses), ["lamp.cxl:7", "lamp.cxl:8", "lamp.cxl:10"]);
    assert_eq!(ask("Lamp.O‸ff", "documentHighlight", json!({})).as_array().unwrap().len(), 4);
    assert_eq!(part(LAMP, &ask("Lamp.O‸ff", "prepareRename", json!({}))), "Off");

    let unfinished = marked(LAMP, "pr‸ess *").replace("MOST}", "");
    assert_eq!(
        lines(&editor.at("lamp.cxl", &unfinished, "definition", json!({})).unwrap()),
        ["lamp.cxl:3"]
    );
    let refusal = editor
        .at("lamp.cxl", &marked(LAMP, "l‸it\"/"), "rename", json!({"newName": "press"}))
        .unwrap_err();
    assert_eq!(refusal.message, "`press` would collide with the input in line 3 of lamp.cxl");
}

#[test]
fn the_text_form_gets_the_same_answers() {
    let mut editor = Editor::new(Workspace::new());
    let text = TEXT_LAMP.replace("  On -> Off", "  On -> Of\n  node (");
    let mut ask =
        |place, method| editor.at("untitled:1", &marked(&text, place), method, json!({})).unwrap();
    assert_eq!(
        ask("< MO‸ST", "hover")["contents"]["value"],
        "parameter MOST = 3\n\nHow often it may be lit."
    );
    assert_eq!(ask("when pr‸ess", "hover")["contents"]["value"], "input press");
    assert_eq!(lines(&ask("Lamp.O‸ff", "definition")), ["untitled:1:8"]);
    assert_eq!(
        headings(&ask("‸system", "documentSymbol")),
        "MOST press reset Lamp(count Off On 'go on 💡') dark"
    );
    let errors = editor.diagnostics("untitled:1");
    assert_eq!(
        errors.iter().map(|error| part(&text, &error["range"])).collect::<Vec<_>>(),
        ["Of", "("]
    );

    for (place, old, new, written) in
        [("go ‸on", "'go on 💡'", "start", "start"), ("Lamp.O‸ff", "Off", "at rest", "'at rest'")]
    {
        let edit = editor
            .at("a.csm", &marked(TEXT_LAMP, place), "rename", json!({"newName": new}))
            .unwrap();
        assert_eq!(
            edited(TEXT_LAMP, &edit["changes"][editor.uri("a.csm")]),
            TEXT_LAMP.replace(old, written)
        );
    }
}

#[test]
fn formatting_keeps_the_line_ends_and_leaves_broken_text_alone() {
    let mut editor = Editor::new(Workspace::new());
    let options = json!({"options": {"tabSize": 8, "insertSpaces": false}});
    for (name, tidy) in [
        ("a.csm", TEXT_LAMP),
        ("a.cxl", &LAMP.replace("<!-- 💡é -->", "").replace("/><node", "/>\n    <node")),
    ] {
        let tidy = tidy.replace('\n', "\r\n");
        let mut format = |text: &str| {
            editor.at(name, &format!("‸{text}"), "formatting", options.clone()).unwrap()
        };
        let untidy = tidy.replace("\n  ", "\n\t ");
        assert_eq!(edited(&untidy, &format(&untidy)), tidy);
        assert_eq!([format(&tidy), format(&(untidy + "<{"))], [json!([]), json!([])]);
    }
}

fn headings(outline: &Value) -> String {
    let heading = |entry: &Value| match &entry["children"] {
        Value::Null => entry["name"].as_str().unwrap().to_owned(),
        children => format!("{}({})", entry["name"].as_str().unwrap(), headings(children)),
    };
    outline.as_array().unwrap().iter().map(heading).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_outline_survives_a_broken_tag() {
    let mut editor = Editor::new(Workspace::new());
    for text in [LAMP.to_owned(), LAMP.replace(r#"to="Off"/>"#, "to=\"")] {
        let outline =
            editor.at("lamp.cxl", &format!("‸{text}"), "documentSymbol", json!({})).unwrap();
        assert_eq!(headings(&outline), "MOST press Lamp(count Off On) dark");
        assert_eq!(part(&text, &outline[2]["selectionRange"]), "Lamp");
        assert!(part(&text, &outline[2]["range"]).ends_with("</machine>"));
    }
}

const PART: &str = r#"<cxl><machine name="M"><node name="A" out="on"/><edge from="A" to="A" guard="go"/></machine></cxl>"#;

fn whole(more: &str) -> String {
    format!(
        "<cxl><input name=\"go\"/><include href=\"parts/p q.cxl\"/>\n<fair guard=\"on\"/>{more}</cxl>"
    )
}

#[test]
fn an_included_file_is_checked_in_its_model_before_it_is_saved() {
    let mut editor =
        Editor::new(Workspace::new().with("main.cxl", whole("")).with("parts/p q.cxl", PART));
    editor.write("parts/p%20q.cxl", PART);
    assert_eq!(editor.diagnostics("parts/p%20q.cxl"), [Value::Null; 0]);

    editor.write("parts/p%20q.cxl", &PART.replace("\"on\"", "\"off\""));
    let errors = editor.diagnostics_once("main.cxl", |all| !all.is_empty());
    assert_eq!(part(&whole(""), &errors[0]["range"]), "on");
    editor.close("parts/p%20q.cxl");
    editor.diagnostics_once("main.cxl", <[Value]>::is_empty);

    editor.write("main.cxl", &whole("").replace("p q", "new"));
    assert!(editor.diagnostics("main.cxl")[0]["message"].as_str().unwrap().contains("cannot read"));
    editor.write("parts/new.cxl", PART);
    editor.diagnostics_once("main.cxl", <[Value]>::is_empty);
}

#[test]
fn a_rename_reaches_every_model_that_shares_the_file() {
    let other = whole("<property formula=\"AG M.A\"/>")
        .replace("parts/", "../../parts/")
        .replace('\n', "\r\n");
    let workspace = Workspace::new().with("main.cxl", whole("")).with("parts/p q.cxl", PART);
    let mut editor = Editor::new(workspace.with("far/away/other.cxl", &other));
    let main = marked(&whole(""), "name=\"g‸o");
    let edit = editor.at("main.cxl", &main, "rename", json!({"newName": "start"})).unwrap();
    for (name, text) in
        [("main.cxl", &*whole("")), ("parts/p%20q.cxl", PART), ("far/away/other.cxl", &other)]
    {
        assert_eq!(
            edited(text, &edit["changes"][editor.uri(name)]),
            text.replace("\"go\"", "\"start\"")
        );
    }
    let uses = editor.at(
        "parts/p%20q.cxl",
        &marked(PART, "o‸n\""),
        "references",
        json!({"context": {"includeDeclaration": true}}),
    );
    assert_eq!(lines(&uses.unwrap()), ["other.cxl:2", "main.cxl:2", "p%20q.cxl:1"]);

    let taken = other.replace("<fair", "<input name=\"start\"/><fair");
    std::fs::write(editor.workspace.path().join("far/away/other.cxl"), taken).unwrap();
    let refusal = editor.at("main.cxl", &main, "rename", json!({"newName": "start"})).unwrap_err();
    assert!(refusal.message.contains("line 2 of other.cxl"), "{}", refusal.message);
}

#[test]
fn a_definition_in_the_library_can_be_opened() {
    let text = r#"<cxl><include href="std:timer"/><instance template="ti‸mer" name="T"/></cxl>"#;
    let mut editor = Editor::new(Workspace::new());
    let found = editor.at("untitled:Untitled-1", text, "definition", json!({})).unwrap();
    let copy =
        std::fs::read_to_string(found[0]["uri"].as_str().unwrap().strip_prefix("file://").unwrap())
            .unwrap();
    assert_eq!(
        (part(&copy, &found[0]["range"]), &copy),
        ("timer", &repository_file("cxl/std/timer.cxl"))
    );
    assert!(
        editor.diagnostics("untitled:Untitled-1")[0]["message"]
            .as_str()
            .unwrap()
            .contains("needs a value")
    );
}

#[test]
fn the_server_outlives_mistakes_in_the_protocol() {
    let mut editor = Editor::unintroduced(Workspace::new());
    assert_eq!(editor.request("textDocument/hover", json!({})).unwrap_err().code, -32002);
    assert!(
        editor.request("initialize", json!({})).unwrap()["capabilities"]["hoverProvider"] == true
    );
    editor.send_bytes(b"Content-Length: 5\r\n\r\n{oops");
    editor.notify("textDocument/didChange", json!(7));
    assert_eq!(editor.request("csmv/unknown", json!({})).unwrap_err().code, -32601);
    assert_eq!(editor.request("textDocument/hover", json!({})).unwrap_err().code, -32602);
    let far = json!({"textDocument": {"uri": editor.uri("a.cxl")}, "position": {"line": 99, "character": 99}});
    assert!(
        editor
            .request("textDocument/hover", far.clone())
            .unwrap_err()
            .message
            .contains("is not open")
    );
    editor.write("a.cxl", LAMP);
    assert_eq!(editor.request("textDocument/hover", far).unwrap(), Value::Null);
    assert_eq!(editor.request("shutdown", Value::Null).unwrap(), Value::Null);
    assert_eq!(editor.exit_code(), Some(0));
    assert_eq!(Editor::new(Workspace::new()).exit_code(), Some(1));
}

#[test]
fn a_slow_reading_gives_way_to_the_next_keystroke() {
    let slow = LAMP.replace(
        "<input",
        r#"<for var="i" from="1" to="600000"><fair guard="press * Lamp.On"/></for><input"#,
    );
    let mut editor = Editor::new(Workspace::new());
    editor.write("a.cxl", &slow);
    let place = json!({"textDocument": {"uri": editor.uri("a.cxl")}, "position": {"line": 1, "character": 16}});
    let id = editor.ask("textDocument/hover", place);
    editor.notify("$/cancelRequest", json!({"id": id}));
    assert_eq!(editor.answer().unwrap_err().code, -32800);
    editor.write("a.cxl", LAMP);
    assert_eq!(editor.diagnostics("a.cxl"), [Value::Null; 0]);
}

/// Asks everything at the end of each beginning of `text`, with and without the lines that follow.
fn type_through(name: &str, text: &str, stride: usize) {
    let mut editor = Editor::new(Workspace::new());
    for (at, _) in text.char_indices().step_by(stride) {
        let later_lines = text[at..].find('\n').map_or("", |end| &text[at + end..]);
        for draft in [format!("{}‸", &text[..at]), format!("{}‸{later_lines}", &text[..at])] {
            for method in ["completion", "hover", "documentSymbol", "rename"] {
                let answer = editor.at(name, &draft, method, json!({"newName": "z"}));
                let is_a_refusal = |error: &lsp_server::ResponseError| {
                    method == "rename"
                        && error.code == -32803
                        && !error.message.contains("internal")
                };
                assert!(
                    answer.as_ref().err().is_none_or(is_a_refusal),
                    "{method}: {answer:?}\n{draft}"
                );
            }
            editor.diagnostics(name);
        }
    }
}

#[test]
fn half_typed_text_always_gets_an_answer() {
    type_through("a.cxl", LAMP, 3);
    type_through("b.cxl", completion::SHOP, 13);
    type_through("c.csm", completion::TEXT_SHOP, 7);
}

#[test]
#[ignore = "it needs Neovim"]
fn neovim_works_with_the_lines_from_the_manual() {
    let page = repository_file("docs/editors.md");
    let (setup, _) = page.split_once("```lua\n").unwrap().1.split_once("```").unwrap();
    let workspace = Workspace::new().with("init.lua", setup).with("lamp.csm", TEXT_LAMP);
    let home = std::path::Path::new(env!("CARGO_BIN_EXE_csmv")).parent().unwrap();
    let mut neovim = std::process::Command::new("nvim");
    neovim.args([
        "--headless",
        "-n",
        "-i",
        "NONE",
        "-u",
        "init.lua",
        "lamp.csm",
        "-S",
        &format!("{ROOT}/tests/cli/lsp/neovim.lua"),
    ]);
    neovim.env("PATH", format!("{}:{}", home.display(), std::env::var("PATH").unwrap()));
    for variable in ["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"] {
        neovim.env(variable, workspace.path());
    }
    let output = neovim.current_dir(workspace.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
