//! Formulas reduced to a few existential operators, with equal subformulas shared.

use rustc_hash::FxHashMap;

use super::paths::{Path, PathId};
use crate::base::index::index_type;
use crate::base::limits::deeper;
use crate::model::{Bounds, Fairness, Formula, Operator};
use crate::system::{Circuit, Label, Wire};

index_type!(
    /// A node's operands have smaller numbers than it has.
    NodeId for Entry
);

/// A set of states, or of steps. A `through` or `step` operand may be of either kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Label(Label),
    Not(NodeId),
    And(Vec<NodeId>),
    Xor(NodeId, NodeId),
    /// Some `step` leads into `target`.
    Next {
        step: NodeId,
        target: NodeId,
    },
    /// `E[through U goal]`
    Until {
        through: NodeId,
        goal: NodeId,
    },
    /// `EG through`
    Forever {
        through: NodeId,
        fairness: Fairness,
    },
    /// `through U goal` with the goal inside the bounds, on all paths or on some.
    Within {
        on_all: bool,
        through: NodeId,
        goal: NodeId,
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
        body: NodeId,
    },
    Recursion(u32),
    /// For some value of the copy.
    SomeCopy(u32, NodeId),
    InCopy(u32),
    AtCopy(u32, NodeId),
    /// The same set, which a witness takes as given.
    Opaque(NodeId),
}

/// What follows from a node's operands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub is_of_a_step: bool,
    /// It is more than labels and Boolean operators.
    pub is_temporal: bool,
    /// It cannot be decided in a state before all that follows the state is known.
    pub looks_far: bool,
    /// A bit for each fixpoint variable that is free in it.
    pub free_variables: u64,
}

impl Traits {
    pub fn joined(self, other: Traits) -> Traits {
        Traits {
            is_of_a_step: self.is_of_a_step || other.is_of_a_step,
            is_temporal: self.is_temporal || other.is_temporal,
            looks_far: self.looks_far || other.looks_far,
            free_variables: self.free_variables | other.free_variables,
        }
    }
}

pub struct Entry {
    pub node: Node,
    pub traits: Traits,
}

/// Why a formula cannot be checked.
#[derive(Clone, Debug)]
pub struct Unfit(pub String);

pub struct Plan<'a> {
    circuit: &'a Circuit,
    pub entries: Vec<Entry>,
    known: FxHashMap<Node, NodeId>,
    pub(super) paths: Vec<(Path, Traits)>,
    pub(super) known_paths: FxHashMap<Path, PathId>,
    /// What the tableaux and state quantifiers planned so far will need.
    pub memory_bits: usize,
    pub copies: usize,
    /// For the formula being planned, by address and sign: `<->` reads its operands in both.
    pub(super) planned_paths: FxHashMap<(usize, bool), PathId>,
    /// Unrolled bounds share their parts, which must not be planned once for each way to them.
    pub(super) existing: FxHashMap<(PathId, Fairness), NodeId>,
    /// From each `Next` of an unrolled bound to that of the bound one less, with whether it implies that one.
    pub(super) shorter: FxHashMap<PathId, (PathId, bool)>,
    pub(super) fairness: Fairness,
    /// Whether temporal state formulas are made opaque.
    is_shallow: bool,
}

impl<'a> Plan<'a> {
    pub fn new(circuit: &'a Circuit) -> Self {
        Plan {
            circuit,
            entries: Vec::new(),
            known: FxHashMap::default(),
            paths: Vec::new(),
            known_paths: FxHashMap::default(),
            memory_bits: 0,
            copies: 0,
            planned_paths: FxHashMap::default(),
            existing: FxHashMap::default(),
            shorter: FxHashMap::default(),
            fairness: Fairness::None,
            is_shallow: false,
        }
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.entries[id].node
    }

    pub fn traits(&self, id: NodeId) -> Traits {
        self.entries[id].traits
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        if let Some(&known) = self.known.get(&node) {
            return known;
        }
        let id = NodeId::from_index(self.entries.len());
        self.entries.push(Entry { traits: self.traits_of(&node), node: node.clone() });
        self.known.insert(node, id);
        id
    }

    fn traits_of(&self, node: &Node) -> Traits {
        let of = |operands: &[NodeId]| {
            operands.iter().fold(Traits::default(), |all, &id| all.joined(self.traits(id)))
        };
        let temporal = |inner: Traits| Traits {
            is_of_a_step: false,
            is_temporal: true,
            looks_far: true,
            ..inner
        };
        match *node {
            Node::Label(Label::Is(wire)) => {
                Traits { is_of_a_step: self.circuit.is_of_a_step(wire), ..Traits::default() }
            }
            Node::Label(label) => {
                Traits { looks_far: matches!(label, Label::CannotEver(_)), ..Traits::default() }
            }
            Node::Not(a) => of(&[a]),
            Node::Opaque(a) => Traits { is_temporal: false, ..of(&[a]) },
            Node::And(ref operands) => of(operands),
            Node::Xor(a, b) => of(&[a, b]),
            Node::Next { step: a, target: b }
            | Node::Until { through: a, goal: b }
            | Node::Within { through: a, goal: b, .. } => temporal(of(&[a, b])),
            Node::Forever { through: a, .. } | Node::SomeCopy(_, a) | Node::AtCopy(_, a) => {
                temporal(of(&[a]))
            }
            Node::Tableau { path, .. } => temporal(self.paths[path.index()].1),
            Node::Fixpoint { variable, body, .. } => temporal(Traits {
                free_variables: self.traits(body).free_variables & !(1 << variable),
                ..Traits::default()
            }),
            Node::Recursion(variable) => {
                temporal(Traits { free_variables: 1 << variable, ..Traits::default() })
            }
            Node::InCopy(_) => temporal(Traits::default()),
        }
    }

    pub fn constant(&mut self, value: bool) -> NodeId {
        let truth = self.add(Node::And(Vec::new()));
        if value { truth } else { self.not(truth) }
    }

    pub fn is_true(&self, id: NodeId) -> bool {
        matches!(self.node(id), Node::And(operands) if operands.is_empty())
    }

    pub fn is_false(&self, id: NodeId) -> bool {
        matches!(*self.node(id), Node::Not(inner) if self.is_true(inner))
    }

    pub fn not(&mut self, id: NodeId) -> NodeId {
        match *self.node(id) {
            Node::Not(inner) => inner,
            _ => self.add(Node::Not(id)),
        }
    }

    pub fn and(&mut self, mut operands: Vec<NodeId>) -> NodeId {
        if operands.iter().any(|&id| self.is_false(id)) {
            return self.constant(false);
        }
        operands.retain(|&id| !self.is_true(id));
        operands.sort_unstable();
        operands.dedup();
        if let [only] = operands[..] { only } else { self.add(Node::And(operands)) }
    }

    pub fn or(&mut self, operands: Vec<NodeId>) -> NodeId {
        let negated = operands.into_iter().map(|id| self.not(id)).collect();
        let none = self.and(negated);
        self.not(none)
    }

    /// If `id` is `EF goal`, the goal.
    pub fn as_eventually(&self, id: NodeId) -> Option<NodeId> {
        match *self.node(id) {
            Node::Until { through, goal } if self.is_true(through) => Some(goal),
            _ => None,
        }
    }

    /// The states in which `formula` is true.
    pub fn formula(
        &mut self,
        formula: &Formula<Label>,
        fairness: Fairness,
    ) -> Result<NodeId, Unfit> {
        self.fairness = fairness;
        self.planned_paths.clear();
        self.state(formula)
    }

    /// Like [`Plan::formula`], for a witness of the outermost operator alone.
    pub fn outermost(
        &mut self,
        formula: &Formula<Label>,
        fairness: Fairness,
    ) -> Result<NodeId, Unfit> {
        (self.fairness, self.is_shallow) = (fairness, true);
        self.planned_paths.clear();
        let id = self.operation(formula);
        self.is_shallow = false;
        id
    }

    pub(super) fn state(&mut self, formula: &Formula<Label>) -> Result<NodeId, Unfit> {
        if !self.is_shallow
            || matches!(formula, Formula::Apply(operator, _) if operator.is_boolean())
        {
            return self.operation(formula);
        }
        self.is_shallow = false;
        let id = self.operation(formula);
        self.is_shallow = true;
        id.map(|id| if self.traits(id).is_temporal { self.add(Node::Opaque(id)) } else { id })
    }

    fn operation(&mut self, formula: &Formula<Label>) -> Result<NodeId, Unfit> {
        let (operator, operands) = match formula {
            Formula::Atom(Label::Is(wire @ (Wire::TRUE | Wire::FALSE))) => {
                return Ok(self.constant(*wire == Wire::TRUE));
            }
            Formula::Atom(label) => return Ok(self.add(Node::Label(*label))),
            Formula::Apply(Operator::AllPaths, path) => {
                return deeper(|| self.quantified(true, &path[0]));
            }
            Formula::Apply(Operator::SomePath, path) => {
                return deeper(|| self.quantified(false, &path[0]));
            }
            Formula::Apply(operator, operands) => (*operator, operands),
        };
        let ids: Vec<NodeId> = operands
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
                self.add(Node::Xor(a, not_b))
            }
            (Operator::Diamond, &[step, target]) => self.add(Node::Next { step, target }),
            (Operator::Box, &[step, target]) => {
                let target = self.not(target);
                let escape = self.add(Node::Next { step, target });
                self.not(escape)
            }
            (
                Operator::Least(variable)
                | Operator::Greatest(variable)
                | Operator::Recursion(variable),
                _,
            ) if variable >= 64 => {
                return Err(Unfit("it nests more than 64 fixpoints".to_owned()));
            }
            (Operator::Least(variable), &[body]) => {
                self.add(Node::Fixpoint { least: true, variable, body })
            }
            (Operator::Greatest(variable), &[body]) => {
                self.add(Node::Fixpoint { least: false, variable, body })
            }
            (Operator::Recursion(variable), _) => self.add(Node::Recursion(variable)),
            (Operator::SomeState(copy), &[filter, body]) => self.some_state(copy, filter, body),
            (Operator::AllStates(copy), &[filter, body]) => {
                let body = self.not(body);
                let exception = self.some_state(copy, filter, body);
                self.not(exception)
            }
            (Operator::InState(copy), _) => self.add(Node::InCopy(copy)),
            (Operator::AtState(copy), &[body]) => self.add(Node::AtCopy(copy, body)),
            _ => unreachable!("readers put {operator:?} under a path quantifier"),
        })
    }

    /// Joins `AG p * AG q` into `AG (p * q)`, which needs one search.
    fn conjunction(&mut self, operands: Vec<NodeId>) -> NodeId {
        let forbidden = |plan: &Self, id: NodeId| match *plan.node(id) {
            Node::Not(inner) => plan.as_eventually(inner),
            _ => None,
        };
        let goals: Vec<NodeId> = operands.iter().filter_map(|&id| forbidden(self, id)).collect();
        let mut others: Vec<NodeId> =
            operands.into_iter().filter(|&id| forbidden(self, id).is_none()).collect();
        if !goals.is_empty() {
            let (through, goal) = (self.constant(true), self.or(goals));
            let reached = self.add(Node::Until { through, goal });
            others.push(self.not(reached));
        }
        self.and(others)
    }

    fn some_state(&mut self, copy: u32, filter: NodeId, body: NodeId) -> NodeId {
        self.copies = self.copies.max(copy as usize + 1);
        let chosen = self.add(Node::AtCopy(copy, filter));
        let both = self.and(vec![chosen, body]);
        self.add(Node::SomeCopy(copy, both))
    }

    fn parity(&mut self, ids: &[NodeId]) -> NodeId {
        if ids.len() <= 1 {
            return self.or(ids.to_vec());
        }
        let (left, right) = ids.split_at(ids.len() / 2);
        let node = Node::Xor(self.parity(left), self.parity(right));
        self.add(node)
    }

    /// Where at least one, and where at least two, of `ids` are true.
    fn one_and_two(&mut self, ids: &[NodeId]) -> (NodeId, NodeId) {
        if ids.len() <= 1 {
            return (self.or(ids.to_vec()), self.constant(false));
        }
        let (left, right) = ids.split_at(ids.len() / 2);
        let (left, right) = (self.one_and_two(left), self.one_and_two(right));
        let both = self.and(vec![left.0, right.0]);
        (self.or(vec![left.0, right.0]), self.or(vec![left.1, right.1, both]))
    }
}
