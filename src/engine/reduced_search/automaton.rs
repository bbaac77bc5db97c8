//! A Büchi automaton, with acceptance on its edges, for the runs that satisfy a linear formula: the
//! tableau of Couvreur ("On-the-fly verification of linear temporal logic", 1999).
//!
//! A state, here called a *phase*, is the set of subformulas that are due. A run is accepted if it
//! reaches the phase in which none is, or if it postpones no `until` for ever.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::engine::linear::Linear;
use crate::model::{Atom, Formula, Guard, Network, edges_in};
use crate::system::events::{EventLowering, EventSystem, TermId, Terms};

const MOST_PHASES: usize = 256;
const MOST_COVERS: usize = 50_000;
const LONGEST_WAIT: i64 = 16;

/// By class of steps, the states in which it is true of such a step.
type Condition = Vec<TermId>;

/// Steps are of one class if they have the same inputs, and no formula can tell their edges apart.
pub struct StepClasses {
    /// By step of a path.
    pub of_step: Vec<usize>,
    /// The environment, and the atoms about edges that are true.
    classes: IndexSet<(usize, Vec<Atom>)>,
}

impl StepClasses {
    pub fn new(model: &Network, system: &EventSystem) -> StepClasses {
        let tested = edges_in(model.properties.iter().map(|property| &property.formula));
        let atom = |(id, name): (_, usize)| ((id, &model.edge_names[name]), Atom::Takes(id, name));
        let tested = BTreeMap::from_iter(tested.map(atom));
        let of_events = system.events.iter().map(|event| {
            let names =
                event.edges(model).filter_map(|id| Some((id.machine, id.of(model).name.as_ref()?)));
            (event.environment, names.filter_map(|name| tested.get(&name).copied()).collect())
        });
        let stays = (0..system.environments.len()).map(|environment| (environment, Vec::new()));
        let mut classes = IndexSet::new();
        let of_step = of_events.chain(stays).map(|class| classes.insert_full(class).0).collect();
        StepClasses { of_step, classes }
    }

    fn condition(&self, lowering: &mut EventLowering<'_>, guard: &Guard) -> Option<Condition> {
        let of_class = |(environment, taken): &(usize, Vec<Atom>)| {
            let guard = guard.map(&mut |atom| match atom {
                Atom::Takes(..) => Formula::constant(taken.contains(atom)),
                _ => Formula::Atom(*atom),
            });
            lowering.holds(&guard, *environment)
        };
        self.classes.iter().map(of_class).collect()
    }
}

/// A subformula, whose operands are positions among all parts.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Part {
    Now(Condition),
    And(Vec<usize>),
    Or(Vec<usize>),
    Next(usize),
    Until([usize; 2]),
    Release([usize; 2]),
}

/// One way to meet the subformulas of a phase in a step.
#[derive(Clone, Default)]
struct Cover {
    to_do: Vec<usize>,
    done: BTreeSet<usize>,
    condition: Condition,
    next: BTreeSet<usize>,
    postponed: u64,
}

struct Tableau<'t> {
    terms: &'t mut Terms,
    parts: IndexSet<Part>,
    /// The `until` parts, in the order of their bits.
    eventualities: Vec<usize>,
    covers_left: usize,
}

fn add_part(
    parts: &mut IndexSet<Part>,
    formula: &Linear,
    condition: &mut impl FnMut(&Guard) -> Option<Condition>,
) -> Option<usize> {
    let mut add = |operand: &Linear| deeper(|| add_part(parts, operand, condition));
    let part = match formula {
        Linear::Now(guard) => Part::Now(condition(guard)?),
        Linear::And(all) => Part::And(all.iter().map(add).collect::<Option<_>>()?),
        Linear::Or(any) => Part::Or(any.iter().map(add).collect::<Option<_>>()?),
        Linear::After(steps @ ..=LONGEST_WAIT, then) => {
            let then = add(then)?;
            return Some((0..*steps).fold(then, |later, _| parts.insert_full(Part::Next(later)).0));
        }
        Linear::Until(both, None) => Part::Until([add(&both[0])?, add(&both[1])?]),
        Linear::Release(both, None) => Part::Release([add(&both[0])?, add(&both[1])?]),
        _ => return None,
    };
    Some(parts.insert_full(part).0)
}

impl Tableau<'_> {
    /// Demands that a part has this value now, if it is a condition.
    fn demand(&mut self, cover: &mut Cover, part: usize, value: bool) {
        let Part::Now(condition) = &self.parts[part] else { return };
        for (so_far, &more) in cover.condition.iter_mut().zip(condition) {
            let more = self.terms.equals(more, value.into());
            *so_far = self.terms.all(&[*so_far, more]);
        }
    }

    /// By the next phase and what is postponed, the condition for going there.
    fn edges_from(&mut self, first: Cover) -> Option<BTreeMap<(BTreeSet<usize>, u64), Condition>> {
        let (mut covers, mut edges) = (vec![first], BTreeMap::new());
        while let Some(mut cover) = covers.pop() {
            self.covers_left = self.covers_left.checked_sub(1)?;
            checkpoint(0);
            if cover.condition.iter().all(|&term| term == TermId::FALSE) {
                continue;
            }
            let Some(part) = cover.to_do.pop() else {
                let known = edges.entry((cover.next, cover.postponed));
                let known = known.or_insert_with(|| cover.condition.clone());
                for (so_far, more) in known.iter_mut().zip(cover.condition) {
                    *so_far = self.terms.any(&[*so_far, more]);
                }
                continue;
            };
            let with = |cover: &Cover, more: &[usize]| Cover {
                to_do: [&cover.to_do, more].concat(),
                ..cover.clone()
            };
            match self.parts[part].clone() {
                _ if !cover.done.insert(part) => {}
                Part::Now(_) => self.demand(&mut cover, part, true),
                Part::And(all) => cover.to_do.extend(all),
                Part::Or(any) => {
                    covers.extend(any.iter().map(|&option| with(&cover, &[option])));
                    continue;
                }
                Part::Next(then) => drop(cover.next.insert(then)),
                Part::Until([hold, goal]) => {
                    covers.push(with(&cover, &[goal]));
                    self.demand(&mut cover, goal, false);
                    cover.to_do.push(hold);
                    cover.next.insert(part);
                    cover.postponed |= 1 << self.eventualities.partition_point(|&it| it < part);
                }
                Part::Release([release, hold]) => {
                    covers.push(with(&cover, &[release, hold]));
                    self.demand(&mut cover, release, false);
                    cover.to_do.push(hold);
                    cover.next.insert(part);
                }
            }
            covers.push(cover);
        }
        Some(edges)
    }
}

pub struct AutomatonEdge {
    pub condition: Condition,
    pub target: u32,
    /// A bit for each `until`.
    pub postponed: u64,
}

pub struct Phase {
    /// Those that lead nearer to acceptance come last.
    pub edges: Vec<AutomatonEdge>,
    /// Nothing is due any more. Such a phase has no edges.
    pub is_final: bool,
    /// Whether an accepted run may stay among this phase and those that lead back to it.
    pub may_accept: bool,
}

pub struct Automaton {
    /// It starts in the first.
    pub phases: Vec<Phase>,
    /// All that its conditions are made of.
    pub observed: Vec<TermId>,
    /// It has no `X`, so it cannot tell how often a step repeats that changes nothing observed.
    pub ignores_stuttering: bool,
}

impl Automaton {
    /// `None` for a formula with bounds or past operators, and for a large one.
    pub fn new(
        formula: &Linear,
        classes: &StepClasses,
        lowering: &mut EventLowering<'_>,
    ) -> Option<Automaton> {
        let mut parts = IndexSet::new();
        let root = add_part(&mut parts, formula, &mut |it| classes.condition(lowering, it))?;
        let is_until = |&part: &usize| matches!(parts[part], Part::Until(_));
        let eventualities = Vec::from_iter((0..parts.len()).filter(is_until));
        (eventualities.len() <= u64::BITS as usize).then_some(())?;
        let terms = &mut lowering.system.terms;
        let mut tableau = Tableau { terms, parts, eventualities, covers_left: MOST_COVERS };
        let (mut due, mut phases) = (IndexSet::from([BTreeSet::from([root])]), Vec::new());
        while let Some(to_do) = due.get_index(phases.len()) {
            (due.len() <= MOST_PHASES).then_some(())?;
            let (is_final, to_do) = (to_do.is_empty(), to_do.iter().copied().collect());
            let condition = vec![TermId::TRUE; classes.classes.len()];
            let edges = tableau.edges_from(Cover { to_do, condition, ..Cover::default() })?;
            let edge = |((next, postponed), condition)| AutomatonEdge {
                condition,
                target: due.insert_full(next).0 as u32,
                postponed,
            };
            let edges = edges.into_iter().filter(|_| !is_final).map(edge).collect();
            phases.push(Phase { edges, is_final, may_accept: is_final });
        }
        mark_accepting(&mut phases);
        let conditions = tableau.parts.iter().filter_map(|part| match part {
            Part::Now(condition) => Some(condition),
            _ => None,
        });
        let tests_steps = conditions.clone().any(|it| it.iter().any(|&term| term != it[0]));
        let has_next = tableau.parts.iter().any(|part| matches!(part, Part::Next(_)));
        let observed = conditions.map(|condition| condition[0]).collect();
        Some(Automaton { phases, observed, ignores_stuttering: !has_next && !tests_steps })
    }
}

fn mark_accepting(phases: &mut [Phase]) {
    let arcs = phases
        .iter()
        .zip(0..)
        .flat_map(|(phase, from)| phase.edges.iter().map(move |edge| (from, edge.target)));
    for component in kosaraju_scc(&DiGraphMap::<u32, ()>::from_iter(arcs)) {
        let edges = component.iter().flat_map(|&phase| &phases[phase as usize].edges);
        let inner = edges.filter(|edge| component.contains(&edge.target));
        if inner.map(|edge| edge.postponed).reduce(|a, b| a & b) == Some(0) {
            component.iter().for_each(|&phase| phases[phase as usize].may_accept = true);
        }
    }
    let may_accept = Vec::from_iter(phases.iter().map(|phase| phase.may_accept));
    for phase in phases {
        let rank =
            |edge: &AutomatonEdge| (may_accept[edge.target as usize], edge.postponed.count_zeros());
        phase.edges.sort_by_key(rank);
    }
}
