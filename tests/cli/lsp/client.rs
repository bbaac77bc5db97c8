//! An editor, as far as the server can tell.

use std::collections::BTreeMap;
use std::io::{BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use lsp_server::{Message, Notification, Request, ResponseError};
use serde_json::{Value, json};

use crate::support::Workspace;

/// Only keeps a server that hangs from holding up the suite.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Editor {
    pub workspace: Workspace,
    server: Child,
    input: ChildStdin,
    output: Receiver<Message>,
    /// By URI, the last version and text that were sent.
    open: BTreeMap<String, (i32, String)>,
    /// By URI, the last that were published.
    published: BTreeMap<String, Value>,
    requests: i32,
}

/// The position of `‸`, and the text without it.
fn cursor_in(marked: &str) -> (Value, String) {
    let (before, after) = marked.split_once('‸').unwrap();
    let line = before.rsplit('\n').next().unwrap();
    let position =
        json!({"line": before.matches('\n').count(), "character": line.encode_utf16().count()});
    (position, [before, after].concat())
}

fn offset(text: &str, position: &Value) -> usize {
    let [line, character] =
        ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    start
        + String::from_utf16(&text[start..].encode_utf16().take(character).collect::<Vec<_>>())
            .unwrap()
            .len()
}

pub fn part<'t>(text: &'t str, range: &Value) -> &'t str {
    &text[offset(text, &range["start"])..offset(text, &range["end"])]
}

pub fn edited(text: &str, edits: &Value) -> String {
    let mut result = text.to_owned();
    for edit in edits.as_array().unwrap().iter().rev() {
        let [start, end] = ["start", "end"].map(|end| offset(text, &edit["range"][end]));
        result.replace_range(start..end, edit["newText"].as_str().unwrap());
    }
    result
}

impl Editor {
    pub fn unintroduced(workspace: Workspace) -> Editor {
        let mut command = Command::new(env!("CARGO_BIN_EXE_csmv"));
        let mut server = command
            .args(["lsp", "--stdio"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (input, mut stdout) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        let (sender, output) = channel();
        std::thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut stdout).unwrap())
                .try_for_each(|message| sender.send(message))
        });
        Editor {
            workspace,
            server,
            input,
            output,
            open: BTreeMap::new(),
            published: BTreeMap::new(),
            requests: 0,
        }
    }

    pub fn new(workspace: Workspace) -> Editor {
        let mut editor = Editor::unintroduced(workspace);
        editor
            .request("initialize", json!({"capabilities": {}, "rootUri": editor.uri("")}))
            .unwrap();
        editor.notify("initialized", json!({}));
        editor
    }

    /// A name with a colon is a URI already.
    pub fn uri(&self, name: &str) -> String {
        let folder = self.workspace.path().canonicalize().unwrap();
        if name.contains(':') {
            name.to_owned()
        } else {
            format!("file://{}/{name}", folder.display())
        }
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.input.write_all(bytes).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.to_owned(), params)).write(&mut self.input).unwrap();
    }

    fn receive(&mut self) -> Message {
        let message = self.output.recv_timeout(PATIENCE).unwrap();
        if let Message::Notification(Notification { params, .. }) = &message {
            assert!(!params.to_string().contains("internal error"), "{:?}", self.open);
            self.published.insert(params["uri"].as_str().unwrap().to_owned(), params.clone());
        }
        message
    }

    /// Returns the request's id.
    pub fn ask(&mut self, method: &str, params: Value) -> i32 {
        self.requests += 1;
        Message::from(Request::new(self.requests.into(), method.to_owned(), params))
            .write(&mut self.input)
            .unwrap();
        self.requests
    }

    pub fn answer(&mut self) -> Result<Value, ResponseError> {
        loop {
            if let Message::Response(response) = self.receive() {
                assert_eq!(response.id, self.requests.into());
                return response.response_result;
            }
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        self.ask(method, params);
        self.answer()
    }

    /// Opens the file with this text, or changes it.
    pub fn write(&mut self, name: &str, text: &str) {
        let uri = self.uri(name);
        let version = self.open.get(&uri).map_or(1, |open| open.0 + 1);
        let language = if text.trim_start().starts_with('<') { "xml" } else { "csm" };
        if self.open.insert(uri.clone(), (version, text.to_owned())).is_some() {
            let changes = json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]});
            return self.notify("textDocument/didChange", changes);
        }
        let document =
            json!({"uri": uri, "version": version, "languageId": language, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    pub fn close(&mut self, name: &str) {
        self.open.remove(&self.uri(name));
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": self.uri(name)}}));
    }

    /// Waits until the last text of the file has been checked, and `is_expected` of its diagnostics.
    pub fn diagnostics_once(
        &mut self,
        name: &str,
        is_expected: impl Fn(&[Value]) -> bool,
    ) -> Vec<Value> {
        let uri = self.uri(name);
        loop {
            if let Some(last) = self.published.get(&uri)
                && last["version"] == json!(self.open.get(&uri).map(|open| open.0))
                && let Some(diagnostics) =
                    last["diagnostics"].as_array().filter(|all| is_expected(all))
            {
                return diagnostics.clone();
            }
            self.receive();
        }
    }

    pub fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        self.diagnostics_once(name, |_| true)
    }

    /// Gives the file the text `marked`, and asks about the place of the `‸` in it.
    pub fn at(
        &mut self,
        name: &str,
        marked: &str,
        method: &str,
        mut params: Value,
    ) -> Result<Value, ResponseError> {
        let (position, text) = cursor_in(marked);
        self.write(name, &text);
        (params["textDocument"], params["position"]) = (json!({"uri": self.uri(name)}), position);
        self.request(&format!("textDocument/{method}"), params)
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = Message::from(Notification::new("exit".to_owned(), ())).write(&mut self.input);
        if std::thread::panicking() {
            _ = self.server.kill();
        }
        _ = self.server.wait();
    }
}
