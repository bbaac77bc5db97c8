//! A claim as the tree of subformulas that the user wrote, each with its node in the formula graph.

use super::evaluator::Evaluator;
use super::formula_dag::{FormulaDag, FormulaId};
use crate::base::limits::{Result, deeper};
use crate::engine::evidence::Subformula;
use crate::engine::graph::Graph;
use crate::model::{Fairness, Formula, Notation, Operator, Spelling};
use crate::system::{Dialect, Term};

/// Past this many, subformulas are not listed.
const MOST_SUBFORMULAS: usize = 2000;

pub struct FormulaTree<'a> {
    pub formula: &'a Formula<Term>,
    /// `None` for a path formula.
    pub node: Option<FormulaId>,
    /// For a path quantifier or a modality, its node with opaque operands.
    pub outermost: Option<FormulaId>,
    /// It has no temporal operator, modality or binder.
    pub is_plain: bool,
    /// It has a fixpoint's variable, free or bound.
    pub recurs: bool,
    /// It depends on a state quantifier around it.
    pub has_free_state: bool,
    /// It has a node, which does not depend on the step that leaves a state.
    pub is_of_states: bool,
    tests_steps: bool,
    pub parts: Vec<FormulaTree<'a>>,
}

impl<'a> FormulaTree<'a> {
    /// A plain formula is taken apart only with `to_the_atoms`.
    pub fn new(
        formula: &'a Formula<Term>,
        dag: &mut FormulaDag<'_>,
        fairness: Fairness,
        to_the_atoms: bool,
    ) -> Self {
        FormulaTree::within(formula, dag, fairness, to_the_atoms, 0)
    }

    fn within(
        formula: &'a Formula<Term>,
        dag: &mut FormulaDag<'_>,
        fairness: Fairness,
        to_the_atoms: bool,
        states: u32,
    ) -> Self {
        use Operator::*;
        let has = |test: &dyn Fn(Operator) -> bool| {
            formula.any(&|part| matches!(part, Formula::Apply(operator, _) if test(*operator)))
        };
        let is_plain = !has(&|operator| !operator.is_boolean());
        let operator = formula.operator();
        let inner_states =
            states + u32::from(matches!(operator, Some(AllStates(_) | SomeState(_))));
        let operands = formula.operands().iter().filter(|_| to_the_atoms || !is_plain);
        let part = |operand: &'a Formula<Term>| {
            let is_inner = formula.speaks_of_paths() || !operator.is_some_and(Operator::is_boolean);
            if is_inner && operand.looks_back() && !operand.speaks_of_paths() {
                return FormulaTree::of_the_run_so_far(operand);
            }
            deeper(|| FormulaTree::within(operand, dag, fairness, to_the_atoms, inner_states))
        };
        let mut parts: Vec<FormulaTree<'a>> = operands.map(part).collect();
        let has_free_state =
            has(&|operator| matches!(operator, InState(n) | AtState(n) if n < states));
        if has_free_state && matches!(operator, Some(Least(_) | Greatest(_))) {
            parts.iter_mut().for_each(FormulaTree::depend_through_recursion);
        }
        let meaning =
            (!formula.speaks_of_paths() && operator != Some(Invariant)).then(|| formula.meaning());
        let takes_steps = matches!(operator, Some(AllPaths | SomePath | Diamond | Box));
        let node = meaning.as_ref().and_then(|meaning| dag.formula(meaning, fairness).ok());
        let is_of_a_step = node.is_some_and(|node| dag.attributes(node).is_of_a_step);
        FormulaTree {
            formula,
            node,
            tests_steps: is_of_a_step || parts.iter().any(|part| part.tests_steps),
            outermost: meaning
                .filter(|_| takes_steps)
                .and_then(|meaning| dag.outermost(&meaning, fairness).ok()),
            is_plain,
            recurs: has(&|operator| matches!(operator, Recursion(_))),
            has_free_state,
            is_of_states: node.is_some() && !is_of_a_step,
            parts,
        }
    }

    /// An inner quantifier with a past operator is true of no set of states, and is not taken apart.
    fn of_the_run_so_far(formula: &'a Formula<Term>) -> Self {
        FormulaTree {
            formula,
            node: None,
            outermost: None,
            is_plain: false,
            recurs: false,
            has_free_state: false,
            is_of_states: false,
            tests_steps: true,
            parts: Vec::new(),
        }
    }

    /// The variable of a fixpoint that depends on a state quantifier does so too.
    fn depend_through_recursion(&mut self) {
        if self.recurs {
            self.has_free_state = true;
            self.parts.iter_mut().for_each(|part| deeper(|| part.depend_through_recursion()));
        }
    }

    pub fn text(&self, dialect: Dialect, is_explicit: bool) -> String {
        let spelling = Spelling {
            is_smv: dialect == Dialect::Program && self.formula.fits_smv(),
            is_explicit,
            joins_quantifiers: !self.tests_steps,
            notation: if let Dialect::Machines(notation) = dialect {
                notation
            } else {
                Notation::Cxl
            },
        };
        self.formula.spelled(spelling, &|term| term.text.clone())
    }

    /// Lists it and all its parts, each with the states in which it is true. A fixpoint's variable
    /// has the value of its fixpoint.
    pub fn list<G: Graph>(
        &self,
        evaluator: &mut Evaluator<'_, G>,
        dialect: Dialect,
        depth: usize,
        rows: &mut Vec<(Subformula, Option<G::Set>)>,
    ) -> Result<()> {
        if rows.len() == MOST_SUBFORMULAS {
            return Ok(());
        }
        if let (Some(Operator::AllPaths), [only]) = (self.formula.operator(), &self.parts[..])
            && only.node == self.node
        {
            return only.list(evaluator, dialect, depth, rows);
        }
        let of_states = self.node.filter(|_| !self.has_free_state && self.is_of_states);
        let set = of_states.map(|node| evaluator.exact(node)).transpose()?;
        let states = set.as_ref().map(|set| evaluator.graph.count(set)).transpose()?;
        rows.push((Subformula { depth, formula: self.text(dialect, true), states }, set));
        let parts = match (self.formula.operator(), self.node, &self.parts[..]) {
            (Some(Operator::Least(variable) | Operator::Greatest(variable)), Some(node), parts) => {
                let value = evaluator.exact(node)?;
                evaluator.assign(variable, value);
                parts
            }
            (Some(Operator::AllPaths | Operator::SomePath), _, [path]) if path.node.is_none() => {
                &path.parts
            }
            (_, _, parts) => parts,
        };
        let is_constant = |part: &&FormulaTree<'_>| matches!(part.formula, Formula::Apply(Operator::And | Operator::Or, none) if none.is_empty());
        let mut parts = parts.iter().filter(|part| !is_constant(part));
        parts.try_for_each(|part| deeper(|| part.list(evaluator, dialect, depth + 1, rows)))
    }
}
