//! Puts path formulas into negation normal form, and turns `E path` into a node of the formula graph.
//!
//! Whatever `EX`, `EU` and `EG` can express becomes those operators, even if it was written as LTL,
//! since their fixpoints need no extra state. The rest becomes a tableau node.
//!
//! A bound that `E[p U q]` can carry stays one node, which costs images until its set stops changing.
//! Any other bound becomes a binary counter in the tableau.

use std::collections::BTreeSet;

use super::formula_dag::{Attributes, FormulaDag, FormulaId, StateFormula, Uncheckable};
use crate::base::index::index_type;
use crate::base::limits::deeper;
use crate::model::{Bounds, Fairness, Formula, Operator};
use crate::system::Label;

/// The wait of `F[a..b]` is a counter only if it is required once. Otherwise it is a nested `X`.
const MOST_OVERLAPPING_STEPS: u64 = 10_000;

index_type!(PathId);

/// A path formula with its negations pushed down to the atoms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathFormula {
    /// Of the first state or step.
    Now(FormulaId),
    And(Vec<PathId>),
    Or(Vec<PathId>),
    Next(PathId),
    Until(PathId, PathId),
    Release(PathId, PathId),
    /// With the most steps to the goal.
    UntilWithin(PathId, PathId, u64),
    /// With the number of steps after which it asks nothing more.
    ReleaseWithin(PathId, PathId, u64),
    /// After this many steps. It is never shared, since its counter can serve only one occurrence;
    /// the last field tells occurrences apart.
    After(PathId, u64, usize),
    /// With its value at the start.
    Previous(PathId, bool),
    Since(PathId, PathId),
    Triggered(PathId, PathId),
}

impl PathFormula {
    pub fn operands(&self) -> Vec<PathId> {
        match *self {
            PathFormula::Now(_) => Vec::new(),
            PathFormula::And(ref all) | PathFormula::Or(ref all) => all.clone(),
            PathFormula::Next(a) | PathFormula::Previous(a, _) | PathFormula::After(a, ..) => {
                vec![a]
            }
            PathFormula::Until(a, b)
            | PathFormula::Release(a, b)
            | PathFormula::UntilWithin(a, b, _)
            | PathFormula::ReleaseWithin(a, b, _)
            | PathFormula::Since(a, b)
            | PathFormula::Triggered(a, b) => {
                vec![a, b]
            }
        }
    }

    pub fn looks_back(&self) -> bool {
        matches!(
            self,
            PathFormula::Previous(..) | PathFormula::Since(..) | PathFormula::Triggered(..)
        )
    }

    /// How many bits a tableau spends on it.
    pub fn memory_bits(&self) -> usize {
        match *self {
            PathFormula::Now(_) | PathFormula::And(_) | PathFormula::Or(_) => 0,
            PathFormula::UntilWithin(.., steps)
            | PathFormula::ReleaseWithin(.., steps)
            | PathFormula::After(_, steps, _) => steps.ilog2() as usize + 1,
            _ => 1,
        }
    }
}

/// `F G settles`, or `G F` one of `recurs`.
pub struct Recurrence {
    pub settles: Option<FormulaId>,
    pub recurs: Vec<FormulaId>,
}

/// Whether a run needs this operand in only one step, if it needs the operator in only one.
fn is_required_once(operator: Operator, sign: bool, position: usize) -> bool {
    match operator {
        Operator::Next | Operator::NextChange => true,
        Operator::Finally(_) => sign,
        Operator::Globally(_) => !sign,
        Operator::Until(None) => sign == (position == 1),
        Operator::Release => sign == (position == 0),
        _ => operator.is_boolean(),
    }
}

impl FormulaDag<'_> {
    pub fn path(&self, id: PathId) -> &PathFormula {
        &self.paths[id.index()].0
    }

    /// `roots` and all their parts, each after its operands.
    pub fn subpaths(&self, roots: &[PathId]) -> BTreeSet<PathId> {
        let (mut found, mut pending) = (BTreeSet::new(), roots.to_vec());
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self.path(id).operands());
            }
        }
        found
    }

    /// Splits off the conjuncts of the form `F G p + G F q`. They become Streett pairs, and need no
    /// tableau bits.
    pub fn split_recurrences(&self, root: PathId) -> (Vec<Recurrence>, Vec<PathId>) {
        let conjuncts =
            if let PathFormula::And(parts) = self.path(root) { parts.clone() } else { vec![root] };
        let recurrences = conjuncts.iter().filter_map(|&part| self.as_recurrence(part)).collect();
        (
            recurrences,
            conjuncts.into_iter().filter(|&part| self.as_recurrence(part).is_none()).collect(),
        )
    }

    fn as_recurrence(&self, id: PathId) -> Option<Recurrence> {
        let finally = |id: PathId| match *self.path(id) {
            PathFormula::Until(a, b) if self.is_true(self.as_now(a)?) => Some(b),
            _ => None,
        };
        let globally = |id: PathId| match *self.path(id) {
            PathFormula::Release(a, b) if self.is_false(self.as_now(a)?) => Some(b),
            _ => None,
        };
        let mut recurrence = Recurrence { settles: None, recurs: Vec::new() };
        for disjunct in if let PathFormula::Or(disjuncts) = self.path(id) {
            disjuncts.clone()
        } else {
            vec![id]
        } {
            match globally(disjunct).and_then(finally) {
                Some(inner) => recurrence.recurs.push(self.as_now(inner)?),
                None if recurrence.settles.is_none() => {
                    recurrence.settles = Some(self.as_now(globally(finally(disjunct)?)?)?)
                }
                None => return None,
            }
        }
        Some(recurrence)
    }

    fn add_path(&mut self, path: PathFormula) -> PathId {
        if let Some(&known) = self.known_paths.get(&path) {
            return known;
        }
        let of_atom = if let PathFormula::Now(node) = path {
            self.attributes(node)
        } else {
            Attributes::default()
        };
        let attributes = path
            .operands()
            .into_iter()
            .fold(of_atom, |all, id| all.joined(self.paths[id.index()].1));
        let id = PathId::from_index(self.paths.len());
        self.paths.push((path.clone(), attributes));
        self.known_paths.insert(path, id);
        id
    }

    fn path_constant(&mut self, value: bool) -> PathId {
        let node = self.constant(value);
        self.add_path(PathFormula::Now(node))
    }

    fn as_now(&self, id: PathId) -> Option<FormulaId> {
        if let PathFormula::Now(node) = *self.path(id) { Some(node) } else { None }
    }

    /// A conjunction, or a disjunction, flattened and with its present parts joined into one.
    fn junction(&mut self, is_and: bool, operands: Vec<PathId>) -> PathId {
        let flatten = |id: PathId| match (self.path(id), is_and) {
            (PathFormula::And(inner), true) | (PathFormula::Or(inner), false) => inner.clone(),
            _ => vec![id],
        };
        let (present, mut later): (Vec<PathId>, Vec<PathId>) =
            operands.into_iter().flat_map(flatten).partition(|&id| self.as_now(id).is_some());
        let present: Vec<FormulaId> =
            present.into_iter().filter_map(|id| self.as_now(id)).collect();
        let present = if is_and { self.and(present) } else { self.or(present) };
        let (neutral, decisive) = (self.constant(is_and), self.constant(!is_and));
        if present == decisive {
            later.clear();
        }
        if present != neutral || later.is_empty() {
            later.push(self.add_path(PathFormula::Now(present)));
        }
        later.sort_unstable();
        later.dedup();
        if let [only] = later[..] {
            only
        } else {
            self.add_path(if is_and { PathFormula::And(later) } else { PathFormula::Or(later) })
        }
    }

    /// `A path` or `E path`.
    pub(super) fn quantified(
        &mut self,
        on_all: bool,
        path: &Formula<Label>,
    ) -> Result<FormulaId, Uncheckable> {
        let is_ctl = self.is_ctl(path)?;
        if self.fairness == Fairness::Global && !is_ctl {
            if path.looks_back() {
                let why =
                    "`global` fairness is for CTL only, which has no past; use `strong` or `none`";
                return Err(Uncheckable(why.to_owned()));
            }
            let advice = "put `A` or `E` on each temporal operator and test no input, or use `strong` or `none`";
            return Err(Uncheckable(format!("`global` fairness is for CTL only; {advice}")));
        }
        if let (true, Formula::Apply(operator, operands)) = (is_ctl, path)
            && let Operator::Finally(Some(bounds))
            | Operator::Globally(Some(bounds))
            | Operator::Until(Some(bounds)) = *operator
        {
            let through =
                if operands.len() == 2 { self.state(&operands[0])? } else { self.constant(true) };
            let goal = self.state(&operands[operands.len() - 1])?;
            if !matches!(operator, Operator::Globally(_)) {
                return Ok(self.add(StateFormula::Within { on_all, through, goal, bounds }));
            }
            let goal = self.not(goal);
            let broken = self.add(StateFormula::Within { on_all: !on_all, through, goal, bounds });
            return Ok(self.not(broken));
        }
        let may_overlap = std::mem::take(&mut self.may_overlap);
        let witness = self.signed(path, !on_all);
        self.may_overlap = may_overlap;
        let witness = witness?;
        let exists = if self.subpaths(&[witness]).iter().any(|&id| self.path(id).looks_back()) {
            self.tableau(witness)
        } else {
            self.exists(witness)
        };
        Ok(if on_all { self.not(exists) } else { exists })
    }

    /// Whether it is one future operator over state formulas.
    fn is_ctl(&mut self, path: &Formula<Label>) -> Result<bool, Uncheckable> {
        let operands = match path {
            Formula::Apply(operator, _) if operator.looks_back() => return Ok(false),
            Formula::Apply(Operator::NextChange, operands) => &operands[1..],
            Formula::Apply(operator, operands) if operator.is_temporal() => operands,
            _ => std::slice::from_ref(path),
        };
        for operand in operands {
            if operand.speaks_of_paths() {
                return Ok(false);
            }
            let now = self.signed(operand, true)?;
            if self.paths[now.index()].1.is_of_a_step {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The formula, or its negation.
    fn signed(&mut self, formula: &Formula<Label>, sign: bool) -> Result<PathId, Uncheckable> {
        let may_overlap = self.may_overlap && formula.speaks_of_paths();
        let key = (std::ptr::from_ref(formula) as usize, sign, may_overlap);
        if let Some(&known) = self.converted_paths.get(&key) {
            return Ok(known);
        }
        let id = match formula {
            Formula::Apply(operator, operands) if formula.speaks_of_paths() => {
                deeper(|| self.signed_operator(*operator, operands, sign))?
            }
            _ if sign => {
                let node = self.state(formula)?;
                self.add_path(PathFormula::Now(node))
            }
            _ => {
                let positive = self.signed(formula, true)?;
                let node = self
                    .as_now(positive)
                    .map(|node| self.not(node))
                    .expect("a state formula is about now");
                self.add_path(PathFormula::Now(node))
            }
        };
        self.converted_paths.insert(key, id);
        Ok(id)
    }

    fn signed_operator(
        &mut self,
        operator: Operator,
        operands: &[Formula<Label>],
        sign: bool,
    ) -> Result<PathId, Uncheckable> {
        match operator {
            Operator::Not => return self.signed(&operands[0], !sign),
            Operator::Xor | Operator::Iff => {
                return self.path_parity(operands, sign == (operator == Operator::Xor));
            }
            _ => {}
        }
        let (mut ids, may_overlap) = (Vec::new(), self.may_overlap);
        for (position, operand) in operands.iter().enumerate() {
            self.may_overlap = may_overlap || !is_required_once(operator, sign, position);
            let id = self.signed(operand, sign != (operator == Operator::Implies && position == 0));
            self.may_overlap = may_overlap;
            ids.push(id?);
        }
        Ok(match (operator, &ids[..]) {
            (Operator::And, _) => self.junction(sign, ids),
            (Operator::Or | Operator::Implies, _) => self.junction(!sign, ids),
            (Operator::Next, &[a]) => self.add_path(PathFormula::Next(a)),
            (Operator::Finally(bounds) | Operator::Globally(bounds), &[a]) => {
                let is_until = sign == matches!(operator, Operator::Finally(_));
                let trivial = self.path_constant(is_until);
                self.until_or_release(is_until, trivial, a, bounds)?
            }
            (Operator::Until(bounds), &[a, b]) => self.until_or_release(sign, a, b, bounds)?,
            (Operator::Release, &[a, b]) => self.until_or_release(!sign, a, b, None)?,
            // a W b is b R (a + b).
            (Operator::WeakUntil, &[a, b]) => {
                let either = self.junction(!sign, vec![a, b]);
                self.until_or_release(!sign, b, either, None)?
            }
            // X@M p is !changes U (changes * X p).
            (Operator::NextChange, &[_, after]) => {
                let [changes, stays] =
                    [self.signed(&operands[0], true)?, self.signed(&operands[0], false)?];
                let next = self.add_path(PathFormula::Next(after));
                let change = self.junction(true, vec![changes, next]);
                let (first_change, never) =
                    (self.add_path(PathFormula::Until(stays, change)), self.path_constant(false));
                let no_change =
                    if sign { never } else { self.add_path(PathFormula::Release(never, stays)) };
                self.junction(false, vec![first_change, no_change])
            }
            (Operator::Previous, &[a]) => self.add_path(PathFormula::Previous(a, !sign)),
            (Operator::WeakPrevious, &[a]) => self.add_path(PathFormula::Previous(a, sign)),
            (Operator::Since | Operator::Triggered, &[a, b]) => {
                self.add_path(if sign == (operator == Operator::Since) {
                    PathFormula::Since(a, b)
                } else {
                    PathFormula::Triggered(a, b)
                })
            }
            _ => unreachable!("{operator:?} has no operand that speaks of paths"),
        })
    }

    /// An odd, or an even, number of `operands` hold.
    fn path_parity(
        &mut self,
        operands: &[Formula<Label>],
        odd: bool,
    ) -> Result<PathId, Uncheckable> {
        let mut by_parity = [self.path_constant(true), self.path_constant(false)];
        for operand in operands {
            let (holds, fails) = (self.signed(operand, true)?, self.signed(operand, false)?);
            by_parity = [0, 1].map(|parity| {
                let disjuncts = vec![
                    self.junction(true, vec![by_parity[parity], fails]),
                    self.junction(true, vec![by_parity[1 - parity], holds]),
                ];
                self.junction(false, disjuncts)
            });
        }
        Ok(by_parity[usize::from(odd)])
    }

    fn until_or_release(
        &mut self,
        is_until: bool,
        a: PathId,
        b: PathId,
        bounds: Option<Bounds>,
    ) -> Result<PathId, Uncheckable> {
        let Some(Bounds { from, to }) = bounds else {
            return Ok(self.add_path(if is_until {
                PathFormula::Until(a, b)
            } else {
                PathFormula::Release(a, b)
            }));
        };
        let in_window = self.within(is_until, a, b, to - from);
        if from == 0 {
            return Ok(in_window);
        }
        let trivial = self.path_constant(!is_until);
        let meanwhile = if a == self.path_constant(is_until) {
            a
        } else {
            self.within(!is_until, trivial, a, from - 1)
        };
        let later = self.after(from, in_window)?;
        Ok(self.junction(is_until, vec![meanwhile, later]))
    }

    /// Its first step is unrolled, so that what it says of the present can join its neighbours.
    fn within(&mut self, is_until: bool, a: PathId, b: PathId, steps: u64) -> PathId {
        let rest = match steps {
            0 => return b,
            1 => b,
            _ if is_until => self.add_path(PathFormula::UntilWithin(a, b, steps - 1)),
            _ => self.add_path(PathFormula::ReleaseWithin(a, b, steps - 1)),
        };
        let next = self.add_path(PathFormula::Next(rest));
        let goes_on = self.junction(is_until, vec![a, next]);
        self.junction(!is_until, vec![b, goes_on])
    }

    fn after(&mut self, steps: u64, mut then: PathId) -> Result<PathId, Uncheckable> {
        let mut unrolled = steps;
        if !self.may_overlap && steps > 1 {
            (then, unrolled) =
                (self.add_path(PathFormula::After(then, steps - 1, self.paths.len())), 1);
        } else if steps > MOST_OVERLAPPING_STEPS {
            return Err(Uncheckable(format!(
                "a run that breaks it may have to start a wait of {steps} steps in every step, and more than {MOST_OVERLAPPING_STEPS} cannot be tracked at once; a bound that starts at 0 has no limit"
            )));
        }
        Ok((0..unrolled).fold(then, |later, _| self.add_path(PathFormula::Next(later))))
    }

    /// `E path`, for a path formula with no past operator. It assumes that every finite path extends
    /// to a fair run.
    fn exists(&mut self, id: PathId) -> FormulaId {
        if let Some(&known) = self.existential_forms.get(&(id, self.fairness)) {
            return known;
        }
        let truth = self.constant(true);
        let node = deeper(|| match self.path(id).clone() {
            PathFormula::Now(now) if self.attributes(now).is_of_a_step => {
                self.add(StateFormula::Next { step: now, target: truth })
            }
            PathFormula::Now(now) => now,
            PathFormula::Or(disjuncts) => {
                let disjuncts =
                    disjuncts.into_iter().map(|disjunct| self.exists(disjunct)).collect();
                self.or(disjuncts)
            }
            PathFormula::And(parts) => self.exists_all(id, &parts),
            PathFormula::Next(rest) => {
                let target = self.exists(rest);
                self.add(StateFormula::Next { step: truth, target })
            }
            PathFormula::Until(a, b) if let Some(through) = self.as_now(a) => {
                let goal = self.exists(b);
                self.add(StateFormula::Until { through, goal })
            }
            PathFormula::Release(a, b) if let Some(through) = self.as_now(b) => {
                let forever = self.add(StateFormula::Forever { through, fairness: self.fairness });
                let released = self.junction(true, vec![a, b]);
                let goal = self.exists(released);
                let until = if self.is_false(goal) {
                    goal
                } else {
                    self.add(StateFormula::Until { through, goal })
                };
                self.or(vec![until, forever])
            }
            PathFormula::After(then, steps, _) => self.exists_within(truth, then, steps, steps),
            PathFormula::UntilWithin(a, b, steps) if let Some(through) = self.as_now(a) => {
                self.exists_within(through, b, 0, steps)
            }
            PathFormula::ReleaseWithin(a, b, steps) if let Some(through) = self.as_now(b) => {
                let released = self.junction(true, vec![a, b]);
                let ways = [(released, 0), (b, steps)]
                    .map(|(goal, from)| self.exists_within(through, goal, from, steps));
                self.or(ways.into())
            }
            _ => self.tableau(id),
        });
        self.existential_forms.insert((id, self.fairness), node);
        node
    }

    fn exists_within(&mut self, through: FormulaId, goal: PathId, from: u64, to: u64) -> FormulaId {
        let (goal, bounds) = (self.exists(goal), Bounds { from, to });
        if self.is_false(goal) {
            return goal;
        }
        self.add(StateFormula::Within { on_all: false, through, goal, bounds })
    }

    fn exists_all(&mut self, whole: PathId, parts: &[PathId]) -> FormulaId {
        let present =
            parts.iter().find_map(|&part| self.as_now(part)).unwrap_or_else(|| self.constant(true));
        let later: Vec<PathId> =
            parts.iter().copied().filter(|&part| self.as_now(part).is_none()).collect();
        let after = |&part: &PathId| {
            if let PathFormula::Next(rest) = *self.path(part) { Some(rest) } else { None }
        };
        if let Some(rests) = later.iter().map(after).collect::<Option<Vec<PathId>>>() {
            let rest = self.junction(true, rests);
            let target = self.exists(rest);
            return self.add(StateFormula::Next { step: present, target });
        } else if self.attributes(present).is_of_a_step {
            return self.tableau(whole);
        }
        let rest = self.junction(true, later);
        let rest = if rest == whole { self.tableau(rest) } else { self.exists(rest) };
        self.and(vec![present, rest])
    }

    fn tableau(&mut self, path: PathId) -> FormulaId {
        let parts = self.subpaths(&self.split_recurrences(path).1);
        let bits: usize = parts.into_iter().map(|id| self.path(id).memory_bits()).sum();
        // One more bit holds the formula itself.
        self.memory_bits = self.memory_bits.max(bits + 1);
        self.add(StateFormula::Tableau { path, fairness: self.fairness })
    }
}
