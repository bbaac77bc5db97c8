//! Reads the client's messages while the server works, and stops work that they make pointless.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use lsp_server::{Message, RequestId};

use crate::base::limits::Interrupt;

pub enum Event {
    Message(Message),
    /// No message is waiting. The next one interrupts what is done meanwhile.
    Idle,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Message>,
    /// The requests that have no answer yet, oldest first.
    requests: VecDeque<(RequestId, Interrupt)>,
    is_in_a_request: bool,
    idle_work: Interrupt,
    is_closed: bool,
}

#[derive(Clone, Default)]
pub struct Inbox(Arc<(Mutex<State>, Condvar)>);

impl Inbox {
    pub fn of_standard_input() -> io::Result<Inbox> {
        let inbox = Inbox::default();
        let filled = inbox.clone();
        std::thread::Builder::new().spawn(move || {
            loop {
                match std::panic::catch_unwind(|| Message::read(&mut io::stdin().lock())) {
                    Ok(Ok(Some(message))) => filled.add(message),
                    // The next message may be in order, and has the whole text again.
                    Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                        eprintln!("csmv: a message was skipped: {:.200}", error.to_string());
                    }
                    _ => break,
                }
            }
            let mut state = filled.state();
            state.is_closed = true;
            state.idle_work.raise();
            filled.0.1.notify_one();
        })?;
        Ok(inbox)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, message: Message) {
        let mut state = self.state();
        match &message {
            Message::Notification(note) if note.method == "$/cancelRequest" => {
                let id = serde_json::from_value(note.params["id"].clone()).ok();
                let cancelled =
                    state.requests.iter().filter(|request| Some(&request.0) == id.as_ref());
                return cancelled.for_each(|request| _ = request.1.raise());
            }
            Message::Request(request) => {
                state.requests.push_back((request.id.clone(), Interrupt::default()))
            }
            _ => {}
        }
        state.idle_work.raise();
        state.waiting.push_back(message);
        self.0.1.notify_one();
    }

    /// What to do next, and what is raised if that is no longer wanted. `None` at the end of the input.
    pub fn next(&self, has_idle_work: bool) -> Option<(Event, Interrupt)> {
        let is_quiet =
            |state: &mut State| state.waiting.is_empty() && !state.is_closed && !has_idle_work;
        let mut state =
            self.0.1.wait_while(self.state(), is_quiet).unwrap_or_else(PoisonError::into_inner);
        if std::mem::take(&mut state.is_in_a_request) {
            state.requests.pop_front();
        }
        match state.waiting.pop_front() {
            Some(request @ Message::Request(_)) => {
                state.is_in_a_request = true;
                Some((Event::Message(request), state.requests[0].1.clone()))
            }
            Some(other) => Some((Event::Message(other), Interrupt::default())),
            None if state.is_closed => None,
            None => {
                state.idle_work = Interrupt::default();
                Some((Event::Idle, state.idle_work.clone()))
            }
        }
    }
}
