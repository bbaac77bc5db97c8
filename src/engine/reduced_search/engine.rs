//! The searches on events as a member of a portfolio.

use super::layout::{Layout, WINDOW_RADII};
use super::meter::{Halt, Meter, Result};
use super::questions::Questions;
use super::rounds::Rounds;
use super::stepper::Stepper;
use super::tuning::SearchChoice;
use super::verdicts::Verdicts;
use crate::base::cancellation::enforcing;
use crate::base::limits::{self, Stop};
use crate::engine::Engine;
use crate::engine::portfolio::Board;
use crate::engine::problem::{Obligation, Problem};
use crate::model::Network;
use crate::system::events::EventLowering;

/// How often it waits twice as long for another engine to rule out faults.
const MOST_WAITS: usize = 24;

/// It runs the model itself, and needs no circuit.
#[derive(Clone, Copy)]
pub struct ReducedSearchEngine<'a> {
    pub model: &'a Network,
    pub choice: SearchChoice,
    /// Its answers are provisional until the clocks of the other engines show this much.
    pub patience: u64,
}

impl<'a> ReducedSearchEngine<'a> {
    /// `None` for a model that is plainly not one for it.
    pub fn of(model: &'a Network, patience: u64) -> Option<Self> {
        let choice = SearchChoice::default();
        EventLowering::suits(model).then_some(ReducedSearchEngine { model, choice, patience })
    }

    fn search(&self, verdicts: &mut Verdicts<'_>, meter: &Meter, layout: Layout) -> Result<()> {
        let (questions, board) = (verdicts.questions, verdicts.board);
        let stepper =
            enforcing(&board.limits(), || Stepper::new(&questions.model, meter, layout))??;
        Rounds::new(&stepper, questions, verdicts, self.choice).run()?;
        meter.other_bytes.set(0);
        verdicts.wait_and_release()?;
        // A witness, or a search that has found no run, may lack only that verdict.
        for _ in 0..MOST_WAITS {
            if verdicts.open_questions().next().is_none() || !board.is_open(Obligation::NoFault)? {
                break;
            }
            board.stand_by(2)?;
            verdicts.update(&stepper, "another engine")?;
            verdicts.wait_and_release()?;
        }
        Ok(())
    }
}

impl Engine for ReducedSearchEngine<'_> {
    fn name(&self) -> String {
        "search of the events".to_owned()
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> limits::Result<()> {
        let questions = match enforcing(&board.limits(), || Questions::new(self.model, problem)) {
            Ok(Some(questions)) if !questions.asked.is_empty() => questions,
            Ok(_) | Err(Stop::Memory) => return Ok(()),
            Err(stop) => return Err(stop),
        };
        board.end_phase("events");
        let meter = Meter::new(board.limits());
        let mut verdicts =
            Verdicts::new(&questions, problem, board, [self.patience, self.choice.shortening]);
        for radius in WINDOW_RADII {
            match self.search(&mut verdicts, &meter, Layout::new(&questions.model.system, radius)) {
                Err(Halt::Overflow) => {}
                // The other engines have the same limit, and report it.
                Ok(()) | Err(Halt::Stopped(Stop::Memory | Stop::Inexact)) => break,
                Err(Halt::Stopped(stop)) => return Err(stop),
            }
        }
        board.end_phase("search");
        verdicts.wait_and_release()
    }
}
