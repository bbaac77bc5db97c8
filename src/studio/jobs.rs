//! The questions that are being answered, so that the page can watch and cancel them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::base::limits::{Interrupt, Limits};

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Default)]
pub struct Job {
    pub interrupt: Interrupt,
    progress: Arc<Mutex<String>>,
}

impl Job {
    pub fn limits(&self) -> Limits {
        Limits::new(None, crate::base::host::usable_memory()).stopped_by(&self.interrupt)
    }

    pub fn say(&self, message: &str) {
        message.clone_into(&mut locked(&self.progress));
    }

    pub fn progress(&self) -> String {
        locked(&self.progress).clone()
    }
}

/// By the names that the page gave them.
#[derive(Default)]
pub struct Jobs(Mutex<HashMap<String, Job>>);

impl Jobs {
    pub fn find(&self, id: &str) -> Option<Job> {
        locked(&self.0).get(id).cloned()
    }

    pub fn while_listed<T>(&self, id: &str, job: &Job, work: impl FnOnce() -> T) -> T {
        locked(&self.0).insert(id.to_owned(), job.clone());
        let result = work();
        locked(&self.0).remove(id);
        result
    }
}
