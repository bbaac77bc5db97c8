//! `csmv studio`: a workspace in a browser. The page holds the text that is being edited and sends
//! it with each request, so the server has no state but the requests that are running.

mod checking;
mod document;
mod explaining;
mod renaming;
mod running;
mod server;
mod stepping;
mod view;
mod workspace;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use server::serve;

use running::{RequestHandle, RunningRequests};
use workspace::Workspace;

/// The error is a sentence for the user.
type Reply<T = Value> = Result<T, String>;

struct Studio {
    workspace: Workspace,
    running: RunningRequests,
}

fn parsed<T: DeserializeOwned>(request: &Value) -> Reply<T> {
    T::deserialize(request).map_err(|error| format!("this request is malformed: {error}"))
}

impl Studio {
    /// `None` for an unknown route.
    fn answer(&self, route: &str, request: &Value, handle: &RequestHandle) -> Option<Reply> {
        let (workspace, id) = (&self.workspace, request["job"].as_str().unwrap_or_default());
        let document = || document::Document::new(workspace, parsed(request)?);
        let answer: &dyn Fn() -> Reply = match route {
            "files" => &|| Ok(workspace.list()),
            "open" => &|| workspace.open(&parsed::<String>(&request["file"])?),
            "save" => &|| workspace.save(parsed(request)?),
            "view" => &|| Ok(view::view(&document()?)),
            "edit" => &|| view::edit(document()?, &parsed(&request["edit"])?),
            "check" => &|| checking::check(&document()?, parsed(request)?, handle),
            "product" => &|| checking::product(&document()?, parsed(request)?, handle),
            "options" => &|| stepping::options(&document()?, parsed(request)?),
            "step" => &|| stepping::step(&document()?, parsed(request)?),
            "trace" => &|| stepping::trace(&document()?, parsed(request)?),
            "why" => &|| explaining::why(&document()?, parsed(request)?, handle),
            "game" => &|| explaining::game(&document()?, parsed(request)?, handle),
            "progress" => {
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
