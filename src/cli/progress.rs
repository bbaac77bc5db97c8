//! Shows what the running jobs do: in a bar on a terminal, and otherwise in a line now and then.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::console;

/// A job that ends sooner adds nothing to a log.
const QUIET_TIME: Duration = Duration::from_secs(15);

pub struct ProgressDisplay {
    pub bar: Option<ProgressBar>,
    /// By running file: when it began, and what it said last.
    messages: Mutex<BTreeMap<String, (Instant, String)>>,
}

impl ProgressDisplay {
    pub fn new(jobs: usize) -> ProgressDisplay {
        ProgressDisplay { bar: console::progress_bar(jobs), messages: Mutex::default() }
    }

    fn messages(&self) -> MutexGuard<'_, BTreeMap<String, (Instant, String)>> {
        self.messages.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn show(&self, file: &Path, message: &str) {
        if let Some(bar) = &self.bar {
            return bar.set_message(format!("{}: {message}", file.display()));
        }
        let mut messages = self.messages();
        let entry = messages.entry(file.display().to_string());
        message.clone_into(&mut entry.or_insert_with(|| (Instant::now(), String::new())).1);
    }

    pub fn end(&self, file: &str) {
        self.messages().remove(file);
    }

    /// Keeps the display going while `jobs` runs.
    pub fn during<T>(&self, jobs: impl FnOnce() -> T) -> T {
        let (running, ended) = channel::<()>();
        let log = move || {
            while ended.recv_timeout(QUIET_TIME / 3) == Err(RecvTimeoutError::Timeout) {
                for (file, (since, message)) in self.messages().iter() {
                    let time = since.elapsed();
                    if is_due(time) {
                        console::print_to_stderr(&format!(
                            "{file}, after {} s: {message}\n",
                            time.as_secs()
                        ));
                    }
                }
            }
        };
        let result = std::thread::scope(|scope| {
            // Without this thread only the log is lost.
            _ = std::thread::Builder::new().stack_size(1 << 16).spawn_scoped(scope, log);
            let _running = running;
            jobs()
        });
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        result
    }
}

/// Once after each quiet time in the first minute, and then once a minute.
fn is_due(time: Duration) -> bool {
    let (seconds, quiet) = (time.as_secs(), QUIET_TIME.as_secs());
    seconds >= quiet && seconds % (if seconds < 60 { quiet } else { 60 }) < quiet / 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_gets_few_lines() {
        let looks = (0..200).step_by(5);
        let due = looks.filter(|&seconds| is_due(Duration::from_secs(seconds)));
        assert_eq!(Vec::from_iter(due), [15, 30, 45, 60, 120, 180]);
    }
}
