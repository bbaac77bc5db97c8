//! Rewrites formulas into existential normal form, as a graph in which equal subformulas are shared.
//!
//! The result has only Boolean operators, `EX`, `EU`, `EG`, their bounded forms, fixpoints, state
//! quantifiers, and `E path` for what needs a tableau (Clarke, Grumberg and Peled, *Model Checking*,
//! chapter 3). `path_formula.rs` is the other half of this recursive definition.
//!
//! Invariant: a node's operands have smaller numbers than the node.

use rustc_hash::FxHashMap;

use super::path_formula::{PathFormula, PathId};
use crate::base::index::index_type;
use crate::base::limits::deeper;
use crate::model::{Bounds, Fairness, Formula, Operator};
use crate::system::{Circuit, Label, Wire};

index_type!(
    /// A node of a [`FormulaDag`].
    FormulaId for DagEntry
);

/// A set of states, or of steps. A `through` or `step` operand may be of either kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StateFormula {
    Label(Label),
    Not(FormulaId),
    And(Vec<FormulaId>),
    Xor(FormulaId, FormulaId),
    /// Some `step` leads into `target`.
    Next {
        step: FormulaId,
        target: FormulaId,
    },
    /// `E[through U goal]`
    Until {
        through: FormulaId,
        goal: FormulaId,
    },
    /// `EG through`
    Forever {
        through: FormulaId,
        fairness: Fairness,
    },
    /// `through U goal` with the goal inside the bounds, on all paths or on some.
    Within {
        on_all: bool,
        through: FormulaId,
        goal: FormulaId,
        bounds: Bounds,
    },
    /// `E path`, for what only a tableau can decide.
    Tableau {
        path: PathId,
        fairness: Fairness,
    },
    Fixpoint {
        least: bool,
        variable: u32,
        body: FormulaId,
    },
    Recursion(u32),
    /// For some value of the copy.
    SomeCopy(u32, FormulaId),
    InCopy(u32),
    AtCopy(u32, FormulaId),
    /// The same set, which a witness takes as given.
    Opaque(FormulaId),
}

/// What is known of a formula from its syntax.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    pub is_of_a_step: bool,
    /// It is more than labels and Boolean operators.
    pub is_temporal: bool,
    /// Its value in a state is known only when everything reachable from that state is.
    pub needs_all_successors: bool,
    /// A bit for each fixpoint variable that is free in it.
    pub free_variables: u64,
}

impl Attributes {
    pub fn joined(self, other: Attributes) -> Attributes {
        Attributes {
            is_of_a_step: self.is_of_a_step || other.is_of_a_step,
            is_temporal: self.is_temporal || other.is_temporal,
            needs_all_successors: self.needs_all_successors || other.needs_all_successors,
            free_variables: self.free_variables | other.free_variables,
        }
    }
}

pub struct DagEntry {
    pub node: StateFormula,
    pub attributes: Attributes,
}

/// Why a formula cannot be checked.
#[derive(Clone, Debug)]
pub struct Uncheckable(pub String);

pub struct FormulaDag<'a> {
    circuit: &'a Circuit,
    pub entries: Vec<DagEntry>,
    known: FxHashMap<StateFormula, FormulaId>,
    pub(super) paths: Vec<(PathFormula, Attributes)>,
    pub(super) known_paths: FxHashMap<PathFormula, PathId>,
    /// The extra state bits that the largest tableau needs, and the copies of the state that the
    /// state quantifiers need.
    pub memory_bits: usize,
    pub copies: usize,
    /// For the formula being added, by address, sign and overlap. `<->` reads its operands in both signs.
    pub(super) converted_paths: FxHashMap<(usize, bool, bool), PathId>,
    /// Shared parts would otherwise be converted once for each path to them.
    pub(super) existential_forms: FxHashMap<(PathId, Fairness), FormulaId>,
    /// Whether one run can need the path formula that is being converted in several steps.
    pub(super) may_overlap: bool,
    pub(super) fairness: Fairness,
    /// Whether temporal state formulas are made opaque.
    is_shallow: bool,
}

impl<'a> FormulaDag<'a> {
    pub fn new(circuit: &'a Circuit) -> Self {
        FormulaDag {
            circuit,
            entries: Vec::new(),
            known: FxHashMap::default(),
            paths: Vec::new(),
            known_paths: FxHashMap::default(),
            memory_bits: 0,
            copies: 0,
            converted_paths: FxHashMap::default(),
            existential_forms: FxHashMap::default(),
            may_overlap: false,
            fairness: Fairness::None,
            is_shallow: false,
        }
    }

    pub fn node(&self, id: FormulaId) -> &StateFormula {
        &self.entries[id].node
    }

    pub fn attributes(&self, id: FormulaId) -> Attributes {
        self.entries[id].attributes
    }

    pub fn add(&mut self, node: StateFormula) -> FormulaId {
        if let Some(&known) = self.known.get(&node) {
            return known;
        }
        let id = FormulaId::from_index(self.entries.len());
        self.entries.push(DagEntry { attributes: self.attributes_of(&node), node: node.clone() });
        self.known.insert(node, id);
        id
    }

    fn attributes_of(&self, node: &StateFormula) -> Attributes {
        let of = |operands: &[FormulaId]| {
            operands.iter().fold(Attributes::default(), |all, &id| all.joined(self.attributes(id)))
        };
        let temporal = |inner: Attributes| Attributes {
            is_of_a_step: false,
            is_temporal: true,
            needs_all_successors: true,
            ..inner
        };
        match *node {
            StateFormula::Label(Label::Is(wire)) => Attributes {
                is_of_a_step: self.circuit.is_of_a_step(wire),
                ..Attributes::default()
            },
            StateFormula::Label(label) => Attributes {
                needs_all_successors: matches!(label, Label::CannotEver(_)),
                ..Attributes::default()
            },
            StateFormula::Not(a) => of(&[a]),
            StateFormula::Opaque(a) => Attributes { is_temporal: false, ..of(&[a]) },
            StateFormula::And(ref operands) => of(operands),
            StateFormula::Xor(a, b) => of(&[a, b]),
            StateFormula::Next { step: a, target: b }
            | StateFormula::Until { through: a, goal: b }
            | StateFormula::Within { through: a, goal: b, .. } => temporal(of(&[a, b])),
            StateFormula::Forever { through: a, .. }
            | StateFormula::SomeCopy(_, a)
            | StateFormula::AtCopy(_, a) => temporal(of(&[a])),
            StateFormula::Tableau { path, .. } => temporal(self.paths[path.index()].1),
            StateFormula::Fixpoint { variable, body, .. } => temporal(Attributes {
                free_variables: self.attributes(body).free_variables & !(1 << variable),
                ..Attributes::default()
            }),
            StateFormula::Recursion(variable) => {
                temporal(Attributes { free_variables: 1 << variable, ..Attributes::default() })
            }
            StateFormula::InCopy(_) => temporal(Attributes::default()),
        }
    }

    pub fn constant(&mut self, value: bool) -> FormulaId {
        let truth = self.add(StateFormula::And(Vec::new()));
        if value { truth } else { self.not(truth) }
    }

    pub fn is_true(&self, id: FormulaId) -> bool {
        matches!(self.node(id), StateFormula::And(operands) if operands.is_empty())
    }

    pub fn is_false(&self, id: FormulaId) -> bool {
        matches!(*self.node(id), StateFormula::Not(inner) if self.is_true(inner))
    }

    pub fn not(&mut self, id: FormulaId) -> FormulaId {
        match *self.node(id) {
            StateFormula::Not(inner) => inner,
            _ => self.add(StateFormula::Not(id)),
        }
    }

    pub fn and(&mut self, mut operands: Vec<FormulaId>) -> FormulaId {
        if operands.iter().any(|&id| self.is_false(id)) {
            return self.constant(false);
        }
        operands.retain(|&id| !self.is_true(id));
        operands.sort_unstable();
        operands.dedup();
        if let [only] = operands[..] { only } else { self.add(StateFormula::And(operands)) }
    }

    pub fn or(&mut self, operands: Vec<FormulaId>) -> FormulaId {
        let negated = operands.into_iter().map(|id| self.not(id)).collect();
        let none = self.and(negated);
        self.not(none)
    }

    /// If `id` is `EF goal`, the goal.
    pub fn as_eventually(&self, id: FormulaId) -> Option<FormulaId> {
        match *self.node(id) {
            StateFormula::Until { through, goal } if self.is_true(through) => Some(goal),
            _ => None,
        }
    }

    /// The states in which `formula` is true.
    pub fn formula(
        &mut self,
        formula: &Formula<Label>,
        fairness: Fairness,
    ) -> Result<FormulaId, Uncheckable> {
        self.fairness = fairness;
        self.converted_paths.clear();
        self.state(formula)
    }

    /// Like [`FormulaDag::formula`], but temporal operands are opaque, so that a witness shows only
    /// the outermost operator.
    pub fn outermost(
        &mut self,
        formula: &Formula<Label>,
        fairness: Fairness,
    ) -> Result<FormulaId, Uncheckable> {
        (self.fairness, self.is_shallow) = (fairness, true);
        self.converted_paths.clear();
        let id = self.operation(formula);
        self.is_shallow = false;
        id
    }

    pub(super) fn state(&mut self, formula: &Formula<Label>) -> Result<FormulaId, Uncheckable> {
        if !self.is_shallow
            || matches!(formula, Formula::Apply(operator, _) if operator.is_boolean())
        {
            return self.operation(formula);
        }
        self.is_shallow = false;
        let id = self.operation(formula);
        self.is_shallow = true;
        id.map(|id| {
            if self.attributes(id).is_temporal { self.add(StateFormula::Opaque(id)) } else { id }
        })
    }

    fn operation(&mut self, formula: &Formula<Label>) -> Result<FormulaId, Uncheckable> {
        let (operator, operands) = match formula {
            Formula::Atom(Label::Is(wire @ (Wire::TRUE | Wire::FALSE))) => {
                return Ok(self.constant(*wire == Wire::TRUE));
            }
            Formula::Atom(label) => return Ok(self.add(StateFormula::Label(*label))),
            Formula::Apply(Operator::AllPaths, path) => {
                return deeper(|| self.quantified(true, &path[0]));
            }
            Formula::Apply(Operator::SomePath, path) => {
                return deeper(|| self.quantified(false, &path[0]));
            }
            Formula::Apply(operator, operands) => (*operator, operands),
        };
        let ids: Vec<FormulaId> = operands
            .iter()
            .map(|operand| deeper(|| self.state(operand)))
            .collect::<Result<_, _>>()?;
        Ok(match (operator, &ids[..]) {
            (Operator::Not, &[a]) => self.not(a),
            (Operator::And, _) => self.conjunction(ids),
            (Operator::Or, _) => self.or(ids),
            (Operator::Xor, _) => self.parity(&ids),
            (Operator::AtMostOne, _) => {
                let two = self.one_and_two(&ids).1;
                self.not(two)
            }
            (Operator::Implies, &[a, b]) => {
                let not_a = self.not(a);
                self.or(vec![not_a, b])
            }
            (Operator::Iff, &[a, b]) => {
                let not_b = self.not(b);
                self.add(StateFormula::Xor(a, not_b))
            }
            (Operator::Diamond, &[step, target]) => self.add(StateFormula::Next { step, target }),
            (Operator::Box, &[step, target]) => {
                let target = self.not(target);
                let escape = self.add(StateFormula::Next { step, target });
                self.not(escape)
            }
            (
                Operator::Least(variable)
                | Operator::Greatest(variable)
                | Operator::Recursion(variable),
                _,
            ) if variable >= 64 => {
                return Err(Uncheckable("it nests more than 64 fixpoints".to_owned()));
            }
            (Operator::Least(variable), &[body]) => {
                self.add(StateFormula::Fixpoint { least: true, variable, body })
            }
            (Operator::Greatest(variable), &[body]) => {
                self.add(StateFormula::Fixpoint { least: false, variable, body })
            }
            (Operator::Recursion(variable), _) => self.add(StateFormula::Recursion(variable)),
            (Operator::SomeState(copy), &[filter, body]) => self.some_state(copy, filter, body),
            (Operator::AllStates(copy), &[filter, body]) => {
                let body = self.not(body);
                let exception = self.some_state(copy, filter, body);
                self.not(exception)
            }
            (Operator::InState(copy), _) => self.add(StateFormula::InCopy(copy)),
            (Operator::AtState(copy), &[body]) => self.add(StateFormula::AtCopy(copy, body)),
            _ => unreachable!("readers put {operator:?} under a path quantifier"),
        })
    }

    /// Joins `AG p * AG q` into `AG (p * q)`, which needs one search.
    fn conjunction(&mut self, operands: Vec<FormulaId>) -> FormulaId {
        let forbidden = |dag: &Self, id: FormulaId| match *dag.node(id) {
            StateFormula::Not(inner) => dag.as_eventually(inner),
            _ => None,
        };
        let goals: Vec<FormulaId> = operands.iter().filter_map(|&id| forbidden(self, id)).collect();
        let mut others: Vec<FormulaId> =
            operands.into_iter().filter(|&id| forbidden(self, id).is_none()).collect();
        if !goals.is_empty() {
            let (through, goal) = (self.constant(true), self.or(goals));
            let reached = self.add(StateFormula::Until { through, goal });
            others.push(self.not(reached));
        }
        self.and(others)
    }

    fn some_state(&mut self, copy: u32, filter: FormulaId, body: FormulaId) -> FormulaId {
        self.copies = self.copies.max(copy as usize + 1);
        let chosen = self.add(StateFormula::AtCopy(copy, filter));
        let both = self.and(vec![chosen, body]);
        self.add(StateFormula::SomeCopy(copy, both))
    }

    fn parity(&mut self, ids: &[FormulaId]) -> FormulaId {
        if ids.len() <= 1 {
            return self.or(ids.to_vec());
        }
        let (left, right) = ids.split_at(ids.len() / 2);
        let node = StateFormula::Xor(self.parity(left), self.parity(right));
        self.add(node)
    }

    /// Where at least one, and where at least two, of `ids` are true.
    fn one_and_two(&mut self, ids: &[FormulaId]) -> (FormulaId, FormulaId) {
        if ids.len() <= 1 {
            return (self.or(ids.to_vec()), self.constant(false));
        }
        let (left, right) = ids.split_at(ids.len() / 2);
        let (left, right) = (self.one_and_two(left), self.one_and_two(right));
        let both = self.and(vec![left.0, right.0]);
        (self.or(vec![left.0, right.0]), self.or(vec![left.1, right.1, both]))
    }
}
