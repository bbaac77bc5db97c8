//! The requests that are being answered, so that the page can watch and cancel them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use crate::base::limits::{Interrupt, Limits};

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Default, Serialize)]
pub struct Progress {
    pub activity: String,
    /// The properties that have no verdict yet, once the engines have started.
    undecided: Option<Vec<String>>,
    /// The part of the work that is done, if that is known.
    share: Option<f64>,
}

/// Through this a request reports its progress, and learns that it is cancelled.
#[derive(Clone, Default)]
pub struct RequestHandle {
    pub interrupt: Interrupt,
    progress: Arc<Mutex<Progress>>,
}

impl RequestHandle {
    pub fn limits(&self) -> Limits {
        Limits::new(None, crate::base::host::usable_memory()).stopped_by(&self.interrupt)
    }

    pub fn set_progress(&self, message: &str) {
        message.clone_into(&mut locked(&self.progress).activity);
    }

    pub fn set_undecided(&self, names: &[&str]) {
        locked(&self.progress).undecided =
            Some(names.iter().map(|&name| name.to_owned()).collect());
    }

    pub fn set_share(&self, share: f64) {
        locked(&self.progress).share = Some(share);
    }

    pub fn progress(&self) -> Progress {
        locked(&self.progress).clone()
    }
}

/// By the identifiers that the page gave them.
#[derive(Default)]
pub struct RunningRequests(Mutex<HashMap<String, RequestHandle>>);

impl RunningRequests {
    pub fn find(&self, id: &str) -> Option<RequestHandle> {
        locked(&self.0).get(id).cloned()
    }

    pub fn while_listed<T>(&self, id: &str, handle: &RequestHandle, work: impl FnOnce() -> T) -> T {
        locked(&self.0).insert(id.to_owned(), handle.clone());
        let result = work();
        locked(&self.0).remove(id);
        result
    }
}
