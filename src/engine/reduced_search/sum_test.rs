//! Necessary enabling sets for a test of a sum, such as a count of votes. For a quorum that is two
//! votes short, all missing votes but one are enough to wait for.

use super::dependence::{Commands, Dependence};
use super::program::Program;
use super::stepper::Stepper;
use crate::model::code::Word;
use crate::system::events::{Interval, Term, TermId};

struct Addend {
    factor: Word,
    range: Interval,
    /// The events that may lower the sum by it, and those that may raise it.
    movers: [Commands; 2],
}

pub struct SumTest {
    ends: Interval,
    addends: Vec<Addend>,
    /// Its roots are the addends' terms, and then the sum.
    program: Program,
}

impl SumTest {
    /// `None` for another kind of condition.
    pub fn of(
        stepper: &Stepper<'_>,
        dependence: &Dependence<'_>,
        condition: TermId,
    ) -> Option<SumTest> {
        let terms = &stepper.model.system.terms;
        let Term::Within(sum, ends) = terms[condition] else { return None };
        let Term::Sum(_, addends) = &terms[sum] else { return None };
        let addend = |&(id, factor): &(TermId, Word)| {
            let movers =
                [factor < 0, factor > 0].map(|raises| dependence.movers(id, raises).into());
            Addend { factor, range: terms.range(id), movers }
        };
        let roots = Vec::from_iter(addends.iter().map(|addend| addend.0).chain([sum]));
        let program = Program::new(terms, &stepper.layout, &roots);
        Some(SumTest { ends, addends: addends.iter().map(addend).collect(), program })
    }

    /// For a state in which the test is false. It leaves out the addends whose events `cost` most,
    /// as long as those cannot close the gap by themselves.
    pub fn enablers(
        &self,
        stepper: &Stepper<'_>,
        state: &[u64],
        cost: impl Fn(&[u32]) -> usize,
    ) -> Commands {
        self.program.run(state, stepper.meter);
        stepper.meter.add(32 + 8 * self.addends.len());
        let sum = self.program.result(self.addends.len());
        let must_rise = sum < self.ends[0];
        let mut gap = if must_rise { self.ends[0] - sum } else { sum - self.ends[1] };
        let helpers = self.addends.iter().enumerate().filter_map(|(position, addend)| {
            let end = addend.range[usize::from(must_rise == (addend.factor > 0))];
            let gain = (end - self.program.result(position))
                .saturating_mul(addend.factor)
                .saturating_abs();
            let movers = &addend.movers[usize::from(must_rise)];
            (gain > 0).then(|| (cost(movers), gain, movers))
        });
        let mut helpers = Vec::from_iter(helpers);
        helpers.sort_by_key(|helper| std::cmp::Reverse(helper.0));
        helpers.retain(|&(_, gain, _)| {
            let is_needed = gain >= gap;
            gap -= if is_needed { 0 } else { gain };
            is_needed
        });
        helpers.iter().flat_map(|helper| helper.2.iter().copied()).collect()
    }
}
