//! Relations that are unfolded level by level, and only for the values that turn up.
//!
//! A relation is a union of commands over the variables from some level down. Putting a value in for
//! the top variable leaves a simpler command over the rest, as in the partial evaluation of Colange,
//! Baarir, Kordon and Thierry-Mieg (2013). Equal remainders are shared. Here a variable's number is
//! its level.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::limits::{Result, Stop, deeper};
use crate::system::events::{Command, Term, TermId, Terms};

pub type Relation = u32;
pub type CommandId = u32;

pub const NO_STEPS: Relation = 0;
pub const IDENTITY: Relation = 1;

const UNKNOWN: [u32; 2] = [u32::MAX; 2];

/// What a relation does with one value of its top variable.
#[derive(Clone, Copy)]
pub enum Move {
    /// The variable gets the value, and the relation applies below.
    To(i32, Relation),
    /// The new value depends on lower variables. [`Relations::yielding`] gives the relation for each.
    Open(TermId, CommandId),
}

/// A union, as a list of groups with one level each, the highest first.
#[derive(PartialEq, Eq, Hash)]
struct Group {
    commands: Box<[CommandId]>,
    rest: Relation,
}

/// What the inner loops read of a [`Group`].
#[derive(Clone)]
struct Summary {
    level: u32,
    rest: Relation,
    /// By value from 0, the ends of its moves in [`Relations::moves`], or [`UNKNOWN`]. It is at most a
    /// few times as long as there are values that have been `unfolded`.
    direct: Vec<[u32; 2]>,
    unfolded: usize,
}

pub struct Relations {
    pub terms: Terms,
    commands: IndexSet<Command, FxBuildHasher>,
    groups: IndexSet<Group, FxBuildHasher>,
    summaries: Vec<Summary>,
    moves: Vec<Move>,
    moves_by_value: FxHashMap<(Relation, i32), [u32; 2]>,
    assigned: FxHashMap<(TermId, i32), TermId>,
    yields: FxHashMap<(TermId, CommandId, i32), Relation>,
    /// The effort so far, in operands and updates visited.
    pub work: u64,
    listed_parts: usize,
}

impl Relations {
    pub fn new(terms: Terms) -> Relations {
        let level = terms.domains().len() as u32;
        let group = |rest: Relation| Group { commands: [].into(), rest };
        let summary = Summary { level, rest: NO_STEPS, direct: Vec::new(), unfolded: 0 };
        Relations {
            terms,
            commands: IndexSet::default(),
            groups: [NO_STEPS, IDENTITY].map(group).into_iter().collect(),
            summaries: vec![summary; 2],
            moves: Vec::new(),
            moves_by_value: FxHashMap::default(),
            assigned: FxHashMap::default(),
            yields: FxHashMap::default(),
            work: 0,
            listed_parts: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        let entries = self.moves_by_value.len() + self.assigned.len() + self.yields.len();
        self.terms.bytes()
            + 80 * (self.commands.len() + self.groups.len())
            + size_of_val(&*self.summaries)
            + 32 * entries
            + 16 * (self.moves.len() + self.listed_parts)
    }

    pub fn command(&mut self, command: Command) -> CommandId {
        let parts = command.updates.len();
        let (id, is_new) = self.commands.insert_full(command);
        self.listed_parts += usize::from(is_new) * parts;
        id as CommandId
    }

    pub fn command_at(&self, id: CommandId) -> &Command {
        &self.commands[id as usize]
    }

    /// The highest level that a command reads or writes; `usize::MAX` if there is none.
    pub fn top_of(&self, id: CommandId) -> usize {
        let Command { guard, updates } = self.command_at(id);
        let tops =
            updates.iter().map(|&(level, value)| level.min(self.terms.first_variable(value)));
        tops.fold(self.terms.first_variable(*guard), usize::min)
    }

    pub fn union(&mut self, commands: impl IntoIterator<Item = CommandId>) -> Relation {
        let possible =
            commands.into_iter().filter(|&id| self.command_at(id).guard != TermId::FALSE);
        let mut by_level = Vec::from_iter(possible.map(|id| (self.top_of(id), id)));
        by_level.sort_unstable();
        by_level.dedup();
        self.work += by_level.len() as u64;
        let mut rest = NO_STEPS;
        for same_level in by_level.chunk_by(|a, b| a.0 == b.0).rev() {
            let level = same_level[0].0;
            if level == usize::MAX {
                rest = IDENTITY;
                continue;
            }
            let commands = same_level.iter().map(|command| command.1).collect();
            let (group, is_new) = self.groups.insert_full(Group { commands, rest });
            if is_new {
                self.summaries.push(Summary {
                    level: level as u32,
                    rest,
                    direct: Vec::new(),
                    unfolded: 0,
                });
                self.listed_parts += same_level.len() / 4;
            }
            rest = group as Relation;
        }
        rest
    }

    /// Whether some commands of `relation` begin at `level`, and the union of those that begin lower.
    #[inline]
    pub fn split_at(&self, relation: Relation, level: usize) -> (bool, Relation) {
        let summary = &self.summaries[relation as usize];
        if summary.level as usize == level { (true, summary.rest) } else { (false, relation) }
    }

    #[inline]
    pub fn move_at(&self, position: u32) -> Move {
        self.moves[position as usize]
    }

    /// The positions of the moves that the relation's highest commands make from `value`.
    #[inline]
    pub fn moves(&mut self, relation: Relation, value: i32) -> Result<std::ops::Range<u32>> {
        let ends = match self.summaries[relation as usize].direct.get(value as usize) {
            Some(&ends) if ends != UNKNOWN => ends,
            _ => self.look_up(relation, value)?,
        };
        Ok(ends[0]..ends[1])
    }

    #[inline(never)]
    fn look_up(&mut self, relation: Relation, value: i32) -> Result<[u32; 2]> {
        let known = self.moves_by_value.get(&(relation, value)).copied();
        let ends = known.map_or_else(|| self.unfold(relation, value), Ok)?;
        let Summary { direct, unfolded, .. } = &mut self.summaries[relation as usize];
        *unfolded += usize::from(known.is_none());
        match usize::try_from(value).ok().filter(|&index| index < 4 * (*unfolded + 1)) {
            Some(index) => {
                self.listed_parts += (index + 1).saturating_sub(direct.len());
                direct.resize(direct.len().max(index + 1), UNKNOWN);
                direct[index] = ends;
            }
            None => {
                self.moves_by_value.extend(known.is_none().then_some(((relation, value), ends)))
            }
        }
        Ok(ends)
    }

    fn unfold(&mut self, relation: Relation, value: i32) -> Result<[u32; 2]> {
        let (level, first) = (self.summaries[relation as usize].level as usize, self.moves.len());
        let mut targets = Vec::new();
        for id in self.groups[relation as usize].commands.clone() {
            let guard = self.assign(self.command_at(id).guard, level, value);
            if guard == TermId::FALSE {
                continue;
            }
            let (mut updates, mut own) = (Vec::new(), None);
            for (written, term) in self.command_at(id).updates.clone() {
                let term = self.assign(term, level, value);
                match self.terms[term] {
                    _ if written == level => own = Some(term),
                    Term::Variable(read) if read == written => {}
                    _ => updates.push((written, term)),
                }
            }
            let rest = self.command(Command { guard, updates: updates.into() });
            match own.map(|term| (term, self.terms.value(term))) {
                None => targets.push((value, rest)),
                Some((_, Some(target))) => {
                    targets.push((target.try_into().map_err(|_| Stop::Unsupported)?, rest))
                }
                Some((term, None)) => self.moves.push(Move::Open(term, rest)),
            }
        }
        targets.sort_unstable();
        for same_target in targets.chunk_by(|a, b| a.0 == b.0) {
            let below = self.union(same_target.iter().map(|target| target.1));
            self.moves.push(Move::To(same_target[0].0, below));
        }
        if self.terms.may_overflow {
            return Err(Stop::Unsupported);
        }
        Ok([first as u32, self.moves.len() as u32])
    }

    /// The steps of a [`Move::Open`] in which its term has `value`.
    pub fn yielding(&mut self, term: TermId, id: CommandId, value: i32) -> Relation {
        if let Some(&known) = self.yields.get(&(term, id, value)) {
            return known;
        }
        let Command { guard, updates } = self.command_at(id).clone();
        let has_value = self.terms.equals(term, value.into());
        let guard = self.terms.all(&[guard, has_value]);
        let narrowed = self.command(Command { guard, updates });
        let relation = self.union([narrowed]);
        self.yields.insert((term, id, value), relation);
        self.work += 8;
        relation
    }

    /// `term`, which reads nothing above `level`, with `value` for the variable there.
    pub fn assign(&mut self, term: TermId, level: usize, value: i32) -> TermId {
        self.work += 1;
        if self.terms.first_variable(term) != level {
            return term;
        } else if let Some(&known) = self.assigned.get(&(term, value)) {
            return known;
        }
        let result = match self.terms[term].clone() {
            Term::Variable(_) => self.terms.constant(value.into()),
            compound => {
                let operands = compound.operands();
                let assign = |operand: TermId| deeper(|| self.assign(operand, level, value));
                let mut assigned = Vec::from_iter(operands.map(assign)).into_iter();
                self.listed_parts += assigned.len() / 4;
                self.work += 8;
                self.terms.rebuild(&compound, |_, operand| assigned.next().unwrap_or(operand))
            }
        };
        self.assigned.insert((term, value), result);
        result
    }
}
