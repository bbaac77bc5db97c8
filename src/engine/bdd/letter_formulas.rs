//! Turns sets of letters into short formulas over the input bits, for the guards of a quotient.

use rustc_hash::FxHashMap;

use super::cover::short_formula;
use super::package::{Bdd, Layout, Manager, Tuning, Var, VarRole};
use crate::base::limits::{Limits, Result, Stop};
use crate::engine::lts::Letters;
use crate::model::{Formula, Operator};

pub struct LetterFormulas<'a> {
    manager: &'a Manager,
    letters: Vec<Bdd>,
    known: FxHashMap<(Letters, Option<Letters>), Option<Formula<usize>>>,
}

fn function_of(manager: &Manager, formula: &Formula<usize>) -> Result<Bdd> {
    let (operator, operands) = match formula {
        Formula::Atom(bit) => return manager.variable(Var::from_index(*bit)),
        Formula::Apply(operator, operands) => (operator, operands),
    };
    let operands: Vec<Bdd> =
        operands.iter().map(|operand| function_of(manager, operand)).collect::<Result<_>>()?;
    match operator {
        Operator::And => manager.all(operands),
        Operator::Or => Ok(manager.all(operands.iter().map(Bdd::not).collect())?.not()),
        Operator::Not => Ok(operands[0].not()),
        _ => {
            operands.iter().try_fold(manager.constant(false), |parity, operand| parity.xor(operand))
        }
    }
}

impl LetterFormulas<'_> {
    /// `letters` read the first `bits` input bits, and have only `and`, `or`, `not` and `xor`.
    pub fn scope<T, E: From<Stop>>(
        letters: &[Formula<usize>],
        bits: usize,
        limits: &Limits,
        job: impl FnOnce(&mut LetterFormulas<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let blocks = (0..=bits).map(|bit| vec![Var::from_index(bit)]).collect();
        let layout = Layout { roles: vec![VarRole::Fixed; bits + 1], blocks };
        Manager::scope(
            layout,
            Tuning { first_reordering: usize::MAX, ..Tuning::default() },
            limits,
            |manager| {
                let letters = letters
                    .iter()
                    .map(|letter| function_of(manager, letter))
                    .collect::<Result<_>>()?;
                job(&mut LetterFormulas { manager, letters, known: FxHashMap::default() })
            },
        )
    }

    fn union(&self, letters: Letters) -> Result<Bdd> {
        let members = self.letters.iter().enumerate().filter(|(at, _)| letters >> at & 1 == 1);
        Ok(self.manager.all(members.map(|(_, letter)| letter.not()).collect())?.not())
    }

    /// With `care`, it need be right only for those letters. `None` if it would be too long.
    pub fn formula(
        &mut self,
        letters: Letters,
        care: Option<Letters>,
    ) -> Result<Option<Formula<usize>>> {
        if let Some(known) = self.known.get(&(letters, care)) {
            return Ok(known.clone());
        }
        let cared_for = care.map_or(Ok(self.manager.constant(true)), |care| self.union(care))?;
        let formula = short_formula(&self.union(letters)?, &cared_for)?;
        let formula = formula.map(|formula| formula.map(&mut |var| Formula::Atom(var.index())));
        Ok(self.known.entry((letters, care)).or_insert(formula).clone())
    }
}
