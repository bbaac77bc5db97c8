//! `csmv studio`: a workspace in a browser. The page holds the text that is being edited, and sends
//! it with each question, so the server keeps nothing but the running jobs.

mod asking;
mod checking;
mod document;
mod jobs;
mod server;
mod stepping;
mod view;
mod workspace;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use server::serve;

use jobs::{Job, Jobs};
use workspace::Workspace;

/// The error is a sentence for the user.
type Reply<T = Value> = Result<T, String>;

struct Studio {
    workspace: Workspace,
    jobs: Jobs,
}

fn parsed<T: DeserializeOwned>(request: &Value) -> Reply<T> {
    T::deserialize(request).map_err(|error| format!("this request is malformed: {error}"))
}

impl Studio {
    /// `None` for a question that there is not.
    fn answer(&self, question: &str, request: &Value, job: &Job) -> Option<Reply> {
        let (workspace, id) = (&self.workspace, request["job"].as_str().unwrap_or_default());
        let document = || document::Document::new(workspace, parsed(request)?);
        let answer: &dyn Fn() -> Reply = match question {
            "files" => &|| Ok(workspace.list()),
            "open" => &|| workspace.open(&parsed::<String>(&request["file"])?),
            "save" => &|| workspace.save(parsed(request)?),
            "view" => &|| Ok(view::view(&document()?)),
            "edit" => &|| view::edit(document()?, &parsed(&request["edit"])?),
            "check" => &|| checking::check(&document()?, parsed(request)?, job),
            "product" => &|| checking::product(&document()?, parsed(request)?, job),
            "options" => &|| stepping::options(&document()?, parsed(request)?),
            "step" => &|| stepping::step(&document()?, parsed(request)?),
            "trace" => &|| stepping::trace(&document()?, parsed(request)?),
            "why" => &|| asking::why(&document()?, parsed(request)?, job),
            "game" => &|| asking::game(&document()?, parsed(request)?, job),
            "progress" => return Some(Ok(json!(self.jobs.find(id).map(|job| job.progress())))),
            "cancel" => {
                return Some(Ok(json!(
                    self.jobs.find(id).map(|job| job.interrupt.raise()).is_some()
                )));
            }
            _ => return None,
        };
        Some(self.jobs.while_listed(id, job, answer))
    }
}
