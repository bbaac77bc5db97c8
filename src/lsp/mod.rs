//! `csmv lsp`: a language server for both spellings of a model, on standard input and output.
//!
//! One thread answers the messages in their order, and renews the diagnostics whenever none is
//! waiting. Each reading of a model runs on a thread of its own, which is left behind if it takes
//! too long or is no longer wanted.

mod analysis;
mod completion;
mod completion_context;
mod diagnostics;
mod documents;
mod formatting;
mod highlighting;
mod inbox;
mod includers;
mod navigation;
mod outline;
mod positions;
mod uri;
mod workspace;

use std::io;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gen_lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

pub use analysis::{Analysis, Definition};
use diagnostics::Publisher;
use inbox::{Event, Inbox};
pub use positions::Lines;
use workspace::Workspace;

/// A parser has no checkpoints, so this is what ends one that has been left behind.
const MOST_PARSER_CALLS: Option<NonZeroUsize> = NonZeroUsize::new(500_000_000);

type Answer = Result<Value, (ErrorCode, String)>;

#[derive(Default)]
struct Server {
    /// `None` until the client has sent `initialize`.
    workspace: Option<Workspace>,
    publisher: Publisher,
    has_stale_diagnostics: bool,
    is_shut_down: bool,
}

/// Serves until the client leaves. Returns whether it has asked for a shutdown before that.
pub fn serve() -> io::Result<bool> {
    pest::set_call_limit(MOST_PARSER_CALLS);
    crate::lang::syntax::keep_parsed_trees();
    let (inbox, mut server) = (Inbox::of_standard_input()?, Server::default());
    let send = |message: Message| message.write(&mut io::stdout().lock());
    while let Some((event, interrupt)) = inbox.next(server.has_stale_diagnostics) {
        server.workspace.iter_mut().for_each(|workspace| workspace.interrupt = interrupt.clone());
        match event {
            Event::Idle => server.renew_diagnostics().into_iter().try_for_each(send)?,
            Event::Message(Message::Notification(note)) if note.method == "exit" => break,
            Event::Message(Message::Notification(note)) => _ = server.take_note(note),
            Event::Message(Message::Request(Request { id, method, params })) => {
                let answer = catch_unwind(AssertUnwindSafe(|| server.answer(&method, params)));
                let failed =
                    |code: ErrorCode, why: String| Response::new_err(id.clone(), code as i32, why);
                send(Message::Response(match answer {
                    Ok(Ok(result)) => Response::new_ok(id, result),
                    Ok(Err(_)) if interrupt.is_raised() => {
                        failed(ErrorCode::RequestCanceled, "it was cancelled".to_owned())
                    }
                    Ok(Err((code, why))) => failed(code, why),
                    Err(_) => {
                        failed(ErrorCode::InternalError, workspace::INTERNAL_ERROR.to_owned())
                    }
                }))?;
            }
            Event::Message(Message::Response(_)) => {}
        }
    }
    Ok(server.is_shut_down)
}

fn capabilities() -> Value {
    json!({
        "serverInfo": { "name": "csmv", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            // 1 asks for the whole text after each change.
            "textDocumentSync": { "openClose": true, "change": 1, "save": true },
            "completionProvider": { "triggerCharacters": [".", "<"] },
            "hoverProvider": true,
            "definitionProvider": true,
            "referencesProvider": true,
            "documentHighlightProvider": true,
            "renameProvider": { "prepareProvider": true },
            "documentSymbolProvider": true,
            "documentFormattingProvider": true,
        }
    })
}

fn handled<P: DeserializeOwned, R: Serialize>(
    handler: fn(&mut Workspace, P) -> Result<R, String>,
    workspace: &mut Workspace,
    params: Value,
) -> Answer {
    let params =
        from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
    handler(workspace, params)
        .map(|result| json!(result))
        .map_err(|why| (ErrorCode::RequestFailed, why))
}

impl Server {
    fn answer(&mut self, method: &str, params: Value) -> Answer {
        let Some(workspace) = &mut self.workspace else {
            if method != "initialize" {
                return Err((
                    ErrorCode::ServerNotInitialized,
                    "`initialize` comes first".to_owned(),
                ));
            }
            let folders = params["workspaceFolders"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|folder| &folder["uri"]);
            let folders = folders
                .chain([&params["rootUri"]])
                .filter_map(|folder| uri::to_path(folder.as_str()?));
            self.workspace = Some(Workspace::new(folders.collect()));
            return Ok(capabilities());
        };
        match method {
            _ if self.is_shut_down => {
                Err((ErrorCode::InvalidRequest, "the server has been shut down".to_owned()))
            }
            "shutdown" => {
                (self.is_shut_down, self.has_stale_diagnostics) = (true, false);
                Ok(Value::Null)
            }
            "textDocument/completion" => handled(completion::complete, workspace, params),
            "textDocument/hover" => handled(navigation::hover, workspace, params),
            "textDocument/definition" => handled(navigation::definition, workspace, params),
            "textDocument/references" => handled(navigation::references, workspace, params),
            "textDocument/documentHighlight" => handled(navigation::highlights, workspace, params),
            "textDocument/prepareRename" => handled(navigation::prepare_rename, workspace, params),
            "textDocument/rename" => handled(navigation::rename, workspace, params),
            "textDocument/formatting" => handled(formatting::format, workspace, params),
            "textDocument/documentSymbol" => handled(outline::outline, workspace, params),
            _ => Err((ErrorCode::MethodNotFound, format!("csmv does not answer `{method}`"))),
        }
    }

    /// A notification has no answer, so one that makes no sense is dropped.
    fn take_note(&mut self, Notification { method, params }: Notification) -> Option<()> {
        let workspace = self.workspace.as_mut().filter(|_| !self.is_shut_down)?;
        match method.as_str() {
            "textDocument/didChange" => {
                let params: DidChangeTextDocumentParams = from_value(params).ok()?;
                workspace.documents.change(params.text_document, params.content_changes);
            }
            "textDocument/didOpen" => {
                workspace
                    .documents
                    .open(from_value::<DidOpenTextDocumentParams>(params).ok()?.text_document);
            }
            "textDocument/didClose" => {
                workspace.documents.close(
                    &from_value::<DidCloseTextDocumentParams>(params).ok()?.text_document.uri,
                );
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {}
            _ => return None,
        }
        if method != "textDocument/didChange" {
            workspace.look_at_the_disk();
            self.publisher.forget_errors();
        }
        self.has_stale_diagnostics = true;
        Some(())
    }

    fn renew_diagnostics(&mut self) -> Vec<Message> {
        let renewed = self.workspace.as_mut().and_then(|workspace| self.publisher.renew(workspace));
        self.has_stale_diagnostics = renewed.is_none();
        let notification =
            |params| Notification::new("textDocument/publishDiagnostics".to_owned(), params).into();
        renewed.into_iter().flatten().map(notification).collect()
    }
}
