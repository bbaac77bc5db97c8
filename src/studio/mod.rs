//! `csmv studio`: a workspace in a browser. The page holds the texts that are not saved and sends
//! them with each request, so the server has no state but caches and the requests that are running.

mod checking;
mod document;
mod editing;
mod explaining;
mod jobs;
mod language;
mod origins;
mod run_moves;
mod running;
mod server;
mod stepping;
mod view;
mod workspace;

use std::sync::{Mutex, MutexGuard};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use server::serve;

use document::Document;
use running::{RequestHandle, RunningRequests, locked};
use workspace::Workspace;

use crate::lsp::Analysis;

/// The error is a sentence for the user.
type Reply<T = Value> = Result<T, String>;

struct Studio {
    workspace: Workspace,
    running: RunningRequests,
    analysis: Mutex<Analysis>,
}

fn parsed<T: DeserializeOwned>(request: &Value) -> Reply<T> {
    T::deserialize(request).map_err(|error| format!("this request is malformed: {error}"))
}

impl Studio {
    fn new(workspace: Workspace) -> Studio {
        let analysis = Mutex::new(Analysis::within(&workspace.root));
        Studio { workspace, running: RunningRequests::default(), analysis }
    }

    fn analysis_of(&self, document: &Document, handle: &RequestHandle) -> MutexGuard<'_, Analysis> {
        let mut analysis = locked(&self.analysis);
        analysis.open(document.texts(), &handle.interrupt);
        analysis
    }

    /// `None` for an unknown route.
    fn answer(&self, route: &str, request: &Value, handle: &RequestHandle) -> Option<Reply> {
        let (workspace, id) = (&self.workspace, request["job"].as_str().unwrap_or_default());
        let document = || Document::new(workspace, parsed(request)?);
        let with_analysis = |work: &dyn Fn(Document, &mut Analysis) -> Reply| {
            let document = document()?;
            let mut analysis = self.analysis_of(&document, handle);
            work(document, &mut analysis)
        };
        let answer: &dyn Fn() -> Reply = match route {
            "files" => &|| Ok(workspace.list()),
            "open" => &|| workspace.open(&parsed::<String>(&request["file"])?),
            "save" => &|| workspace.save(parsed(request)?),
            "view" => &|| with_analysis(&|document, analysis| Ok(view::view(&document, analysis))),
            "edit" => &|| {
                with_analysis(&|document, analysis| {
                    editing::edit(document, analysis, parsed(&request["edit"])?, handle)
                })
            },
            "complete" => &|| {
                with_analysis(&|document, analysis| {
                    language::completions(&document, analysis, parsed(&request["position"])?)
                })
            },
            "definition" => &|| {
                with_analysis(&|document, analysis| {
                    language::definition(&document, analysis, parsed(&request["position"])?)
                })
            },
            "analyze" => &|| jobs::analyze(&document()?, parsed(request)?, handle),
            "solve" => &|| jobs::solve(&document()?, parsed(request)?, handle),
            "simulate" => &|| jobs::simulate(&document()?, parsed(request)?, handle),
            "compare" => &|| jobs::compare(&document()?, workspace, parsed(request)?, handle),
            "conform" => &|| jobs::conform(&document()?, parsed(request)?, handle),
            "check" => &|| checking::check(&document()?, parsed(request)?, handle),
            "product" => &|| checking::product(&document()?, parsed(request)?, handle),
            "options" => &|| stepping::options(&document()?, parsed(request)?),
            "step" => &|| stepping::step(&document()?, parsed(request)?),
            "trace" => &|| stepping::trace(&document()?, parsed(request)?),
            "why" => &|| explaining::why(&document()?, parsed(request)?, handle),
            "game" => &|| explaining::game(&document()?, parsed(request)?, handle),
            "progress" => {
                return Some(Ok(json!(
                    self.running.find(id).map(|handle| handle.progress().activity)
                )));
            }
            "status" => {
                return Some(Ok(json!(self.running.find(id).map(|handle| handle.progress()))));
            }
            "cancel" => {
                return Some(Ok(json!(
                    self.running.find(id).map(|handle| handle.interrupt.raise()).is_some()
                )));
            }
            _ => return None,
        };
        Some(self.running.while_listed(id, handle, answer))
    }
}
