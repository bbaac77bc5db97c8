//! Keeps the editor's diagnostics up to date, and reads only the models that have changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gen_lsp_types::{DiagnosticSeverity, PublishDiagnosticsParams, Range, Uri};

use super::documents::Snapshot;
use super::positions::Lines;
use super::workspace::Workspace;
use crate::base::{Diagnostic, Severity};
use crate::lang::{Unsaved, cxl};

/// A file that many models include is checked as a part of only this many.
const MOST_MODELS: usize = 8;

type Shown = gen_lsp_types::Diagnostic;

/// What one reading of a model has found.
struct Report {
    files: Snapshot,
    messages: Vec<(PathBuf, Shown)>,
}

#[derive(Default)]
pub struct Publisher {
    /// By main file.
    reports: BTreeMap<PathBuf, Report>,
    /// What the editor shows for each file.
    published: BTreeMap<PathBuf, PublishDiagnosticsParams>,
}

fn shown(Diagnostic { severity, message, help, .. }: Diagnostic, range: Range) -> Shown {
    let severity = match severity {
        Severity::Error => DiagnosticSeverity::Error,
        Severity::Warning => DiagnosticSeverity::Warning,
        Severity::Note => DiagnosticSeverity::Information,
    };
    let message =
        help.into_iter().fold(message, |message, help| format!("{message}\nhelp: {help}"));
    Shown {
        range,
        severity: Some(severity),
        source: Some("csmv".to_owned()),
        message: message.into(),
        ..Shown::default()
    }
}

/// `None` if it was interrupted.
fn report(workspace: &Workspace, main: &Path) -> Option<Report> {
    let (files, found) = match workspace.read(cxl::diagnose, main, &Unsaved::new()) {
        Ok(read) => read,
        Err(_) if workspace.interrupt.is_raised() => return None,
        Err(why) => {
            let warning = Diagnostic::new(Severity::Warning, format!("not checked: {why}"), None);
            let messages = vec![(main.to_owned(), shown(warning, Range::default()))];
            return Some(Report { files: workspace.documents.snapshot([main]), messages });
        }
    };
    let mut lines = BTreeMap::new();
    let placed = |(span, mut diagnostic): (Option<crate::base::Span>, Diagnostic)| {
        let Some((span, file)) = span.and_then(|span| Some((span, files.path(span.file)?))) else {
            if let Some(span) = span {
                let (name, line) = (files.sources.name(span.file), files.sources.line(span));
                diagnostic.message = format!("in line {line} of {name}: {}", diagnostic.message);
            }
            return (main.to_owned(), shown(diagnostic, Range::default()));
        };
        let lines =
            lines.entry(span.file).or_insert_with(|| Lines::of(files.sources.text(span.file)));
        (file.to_owned(), shown(diagnostic, lines.range_of(span)))
    };
    let messages = found.into_iter().map(placed).collect();
    Some(Report { files: workspace.documents.snapshot(files.paths().chain([main])), messages })
}

impl Publisher {
    /// A file that a model has missed may be there now.
    pub fn forget_errors(&mut self) {
        let is_an_error =
            |(_, message): &(PathBuf, Shown)| message.severity == Some(DiagnosticSeverity::Error);
        self.reports.retain(|_, report| !report.messages.iter().any(is_an_error));
    }

    /// The messages about all models that `file` is a part of. `None` if the work was interrupted.
    pub fn messages_for(workspace: &mut Workspace, file: &Path) -> Option<Vec<(PathBuf, Shown)>> {
        let mut publisher = Publisher::default();
        let models = publisher.read_models(workspace, vec![file.to_owned()])?;
        let mut messages = Vec::new();
        for message in models.iter().flat_map(|main| &publisher.reports[main].messages) {
            if !messages.contains(message) {
                messages.push(message.clone());
            }
        }
        Some(messages)
    }

    /// The main files of the models that the `open` files are shown as parts of.
    fn read_models(
        &mut self,
        workspace: &mut Workspace,
        open: Vec<PathBuf>,
    ) -> Option<Vec<PathBuf>> {
        self.reports.retain(|_, report| workspace.documents.is_current(&report.files));
        let (mut chosen, mut tried) = (Vec::new(), Vec::new());
        for file in open {
            let mut models: Vec<PathBuf> = Vec::new();
            for main in workspace.main_files(&file) {
                if models.len() == MOST_MODELS
                    || models.iter().any(|model| self.reports[model].files.has(&main))
                {
                    continue;
                } else if !self.reports.contains_key(&main) {
                    self.reports.insert(main.clone(), report(workspace, &main)?);
                }
                models.extend(self.reports[&main].files.has(&file).then(|| main.clone()));
                tried.push(main);
            }
            chosen.extend(models);
        }
        self.reports.retain(|main, _| tried.contains(main));
        Some(chosen)
    }

    /// What the editor must be told. `None` if a message has interrupted the work.
    pub fn renew(&mut self, workspace: &mut Workspace) -> Option<Vec<PublishDiagnosticsParams>> {
        let open = workspace.documents.all().map(|document| document.canonical.clone()).collect();
        let (models, documents) = (self.read_models(workspace, open)?, &workspace.documents);
        let without_messages =
            |uri: Uri, version| PublishDiagnosticsParams { uri, version, diagnostics: Vec::new() };
        let mut current: BTreeMap<PathBuf, PublishDiagnosticsParams> = (documents.all())
            .map(|document| {
                (
                    document.canonical.clone(),
                    without_messages(document.uri.clone(), Some(document.version)),
                )
            })
            .collect();
        for (file, message) in models.iter().flat_map(|main| &self.reports[main].messages) {
            let entry = current
                .entry(file.clone())
                .or_insert_with(|| without_messages(documents.uri_of(file), None));
            if !entry.diagnostics.contains(message) {
                entry.diagnostics.push(message.clone());
            }
        }
        let is_gone = |(file, old): &(&PathBuf, &PublishDiagnosticsParams)| {
            current.get(*file).is_none_or(|new| new.uri != old.uri)
        };
        let cleared = self
            .published
            .iter()
            .filter(is_gone)
            .map(|(_, old)| without_messages(old.uri.clone(), None));
        let changed = current.iter().filter(|(file, new)| self.published.get(*file) != Some(new));
        let news = cleared.chain(changed.map(|(_, new)| new.clone())).collect();
        self.published = current;
        Some(news)
    }
}
