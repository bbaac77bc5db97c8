//! Turns Ctrl-C and SIGTERM into an interrupt, so that a command prints what it has decided.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::base::limits::Interrupt;

/// A shell reports this plus the signal's number for a program that a signal has ended.
const SIGNALLED: i32 = 128;

#[derive(Default)]
pub struct Signals {
    /// 0 until a signal arrives.
    exit_code: Arc<AtomicUsize>,
}

impl Signals {
    /// A second Ctrl-C exits at once. A second SIGTERM does not, since `timeout` and others send it
    /// both to the process and to its group.
    pub fn raise_on_arrival(&self, interrupt: &Interrupt) -> std::io::Result<()> {
        // Actions run in the order of their registration, so this sees only earlier signals.
        flag::register_conditional_shutdown(SIGINT, SIGNALLED + SIGINT, interrupt.flag())?;
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, self.exit_code.clone(), (SIGNALLED + signal) as usize)?;
            flag::register(signal, interrupt.flag())?;
        }
        Ok(())
    }

    /// `None` if no signal has arrived.
    pub fn exit_code(&self) -> Option<u8> {
        Some(self.exit_code.load(Ordering::SeqCst) as u8).filter(|&code| code != 0)
    }
}
