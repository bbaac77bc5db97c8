//! A sparse LU factorisation by the multifrontal method (Duff and Reid, 1983), in an approximate
//! minimum degree order. A pivot is the sum of its row, as in `elimination`, so nothing cancels. Unlike
//! there, tiny entries are lost, so its solutions are only estimates.

use ndarray::{ArrayViewMut2, s};

use super::dense::{PRODUCTS_PER_BRANCH, add_multiple, add_product, dot, flushed};
use super::linear::LinearSystem;
use crate::base::limits::Limits;

/// So many pivots update the rest of their front in one product.
const PANEL: usize = 32;
/// A pivot joins the front before it, if that adds so few zeros to each of the front's rows.
const FEW_ZEROS: usize = 2;

/// The order of the pivots, with what it will cost.
pub struct Plan {
    /// By position its state, and by state its position.
    states: Vec<u32>,
    positions: Vec<u32>,
    /// Counted in branches of a sweep.
    pub work: f64,
    pub bytes: f64,
}

/// Pivots that follow each other, with the later positions that they are joined to.
#[derive(Default)]
struct Front {
    /// In rising order, and so with the pivots first.
    members: Vec<u32>,
    pivots: usize,
    children: Vec<usize>,
    /// The pivots' rows, with the chance of leaving on the diagonal and probabilities after it.
    rows: Vec<f64>,
    /// For each later member, its weights towards the pivots.
    columns: Vec<f64>,
}

pub struct Factors {
    states: Vec<u32>,
    fronts: Vec<Front>,
}

/// By position, the entries of its row and its column that join it to later positions.
struct Arrowheads {
    starts: Vec<usize>,
    /// Each with its row and its column.
    entries: Vec<(u32, u32, f64)>,
}

impl Arrowheads {
    fn new(system: &LinearSystem, positions: &[u32]) -> Arrowheads {
        let all = || {
            (0..system.size()).flat_map(|state| {
                system.row(state).map(move |(target, probability)| {
                    (positions[state], positions[target], probability)
                })
            })
        };
        let mut starts = vec![0; system.size() + 1];
        all().for_each(|(row, column, _)| starts[row.min(column) as usize] += 1);
        (1..starts.len()).for_each(|position| starts[position] += starts[position - 1]);
        let mut entries = vec![(0, 0, 0.0); starts[system.size()]];
        all().for_each(|entry| {
            let start = &mut starts[entry.0.min(entry.1) as usize];
            *start -= 1;
            entries[*start] = entry;
        });
        Arrowheads { starts, entries }
    }

    fn of(&self, position: usize) -> &[(u32, u32, f64)] {
        &self.entries[self.starts[position]..self.starts[position + 1]]
    }
}

/// The symbolic factorisation. A front comes after its children.
fn fronts(arrowheads: &Arrowheads, size: usize) -> Vec<Front> {
    let (mut closed, mut open) = (Vec::<Front>::new(), Front::default());
    // By position: the last front that has had it, and the fronts whose first later member it is.
    let (mut front_of, mut waiting) = (vec![usize::MAX; size], vec![Vec::<usize>::new(); size]);
    let mut needed = Vec::new();
    for position in 0..size {
        needed.clear();
        needed.push(position as u32);
        needed.extend(arrowheads.of(position).iter().map(|entry| entry.0.max(entry.1)));
        for child in waiting[position].iter().map(|&child| &closed[child]) {
            needed.extend_from_slice(&child.members[child.pivots..]);
        }
        let is_new = |member: u32| front_of[member as usize] != closed.len();
        let zeros = needed.iter().filter(|&&member| is_new(member)).count();
        let joins = !is_new(position as u32) && zeros * open.pivots <= FEW_ZEROS * PANEL;
        if !joins && open.pivots > 0 {
            open.members.sort_unstable();
            if let Some(&parent) = open.members.get(open.pivots) {
                waiting[parent as usize].push(closed.len());
                needed.extend(
                    open.members[open.pivots..].iter().filter(|_| parent as usize == position),
                );
            }
            closed.push(std::mem::take(&mut open));
        }
        let is_added = |&&member: &&u32| {
            std::mem::replace(&mut front_of[member as usize], closed.len()) != closed.len()
        };
        open.members.extend(needed.iter().filter(is_added));
        open.children.extend(std::mem::take(&mut waiting[position]));
        open.pivots += 1;
    }
    open.members.sort_unstable();
    closed.push(open);
    closed
}

/// Eliminates the first `pivots` states of a dense chain, whose last column has the exits.
fn eliminate(matrix: &mut [f64], size: usize, pivots: usize, limits: &Limits) -> Option<()> {
    let width = size + 1;
    for first in (0..pivots).step_by(PANEL) {
        let end = pivots.min(first + PANEL);
        let is_blocked = (size - end) * (end - first) > 4 * PANEL && end - first > 2;
        for state in first..size {
            let (earlier, row) = matrix[..(state + 1) * width].split_at_mut(state * width);
            let last = if is_blocked && state >= end { end } else { width };
            for pivot in first..end.min(state) {
                let weight = flushed(row[pivot]);
                row[pivot] = weight;
                if weight > 0.0 {
                    add_multiple(
                        &mut row[pivot + 1..last],
                        weight,
                        &earlier[pivot * width + pivot + 1..],
                    );
                }
            }
            if state < end {
                let total: f64 = row[state + 1..].iter().sum();
                row[state] = total.is_normal().then_some(total)?;
                row[state + 1..].iter_mut().for_each(|weight| *weight = flushed(*weight / total));
            }
        }
        if is_blocked {
            limits.poll().ok()?;
            let mut whole = ArrayViewMut2::from_shape((size, width), &mut *matrix).ok()?;
            let (left, right, rest) = whole.multi_slice_mut((
                s![end.., first..end],
                s![first..end, end..],
                s![end.., end..],
            ));
            add_product(left.view(), right.view(), rest);
        }
    }
    Some(())
}

impl Plan {
    pub fn new(system: &LinearSystem) -> Option<Plan> {
        let (mut starts, mut columns) = (vec![0], Vec::new());
        for state in 0..system.size() {
            let first = columns.len();
            columns.extend(system.row(state).map(|entry| entry.0 as u32).chain([state as u32]));
            columns[first..].sort_unstable();
            starts.push(u32::try_from(columns.len()).ok()?);
        }
        let (states, positions, costs) =
            amd::order(system.size() as u32, &starts, &columns, &amd::Control::default()).ok()?;
        let entries = 2.0 * costs.lnz as f64 + 3.0 * (costs.d_max as f64).powi(2);
        Some(Plan {
            states,
            positions,
            work: costs.n_mult_subs_lu as f64 / PRODUCTS_PER_BRANCH + 4.0 * entries,
            bytes: 10.0 * entries + 100.0 * system.work() as f64,
        })
    }

    /// `None` if a state is left too rarely for an `f64`, or a limit is reached.
    pub fn factorise(self, system: &LinearSystem, limits: &Limits) -> Option<Factors> {
        let arrowheads = Arrowheads::new(system, &self.positions);
        let mut fronts = fronts(&arrowheads, system.size());
        // By front, the chain that it leaves on its later members, until its parent takes that.
        let (mut remainders, mut slots) = (Vec::<Vec<f64>>::new(), vec![0; system.size()]);
        for number in 0..fronts.len() {
            let Front { members, pivots, children, .. } = &fronts[number];
            let (size, width, pivots) = (members.len(), members.len() + 1, *pivots);
            let mut matrix = vec![0.0; size * width];
            members.iter().enumerate().for_each(|(slot, &member)| slots[member as usize] = slot);
            for (slot, &pivot) in members[..pivots].iter().enumerate() {
                matrix[slot * width + size] = system.exits[self.states[pivot as usize] as usize];
                for &(row, column, probability) in arrowheads.of(pivot as usize) {
                    matrix[slots[row as usize] * width + slots[column as usize]] += probability;
                }
            }
            for &child in children {
                let later = fronts[child].members[fronts[child].pivots..].iter();
                let places =
                    Vec::from_iter(later.map(|&member| slots[member as usize]).chain([size]));
                for (row, weights) in
                    places.iter().zip(std::mem::take(&mut remainders[child]).chunks(places.len()))
                {
                    let row = &mut matrix[row * width..][..width];
                    places.iter().zip(weights).for_each(|(&column, weight)| row[column] += weight);
                }
            }
            eliminate(&mut matrix, size, pivots, limits)?;
            let block = |rows: std::ops::Range<usize>, columns: std::ops::Range<usize>| {
                let mut entries = Vec::with_capacity(rows.len() * columns.len());
                rows.for_each(|row| {
                    entries.extend_from_slice(&matrix[row * width..][columns.clone()])
                });
                entries
            };
            remainders.push(block(pivots..size, pivots..width));
            (fronts[number].rows, fronts[number].columns) =
                (block(0..pivots, 0..size), block(pivots..size, 0..pivots));
        }
        Some(Factors { states: self.states, fronts })
    }
}

impl Factors {
    pub fn solution(&self, rewards: &[f64]) -> Vec<f64> {
        let mut values = Vec::from_iter(self.states.iter().map(|&state| rewards[state as usize]));
        for Front { members, pivots, rows, columns, .. } in &self.fronts {
            let first = members[0] as usize;
            for (slot, row) in rows.chunks(members.len()).enumerate() {
                values[first + slot] = (values[first + slot]
                    + dot(&row[..slot], &values[first..][..slot]))
                    / row[slot];
            }
            for (&member, weights) in members[*pivots..].iter().zip(columns.chunks(*pivots)) {
                values[member as usize] += dot(weights, &values[first..][..*pivots]);
            }
        }
        let mut gathered = Vec::new();
        for Front { members, rows, .. } in self.fronts.iter().rev() {
            gathered.clear();
            gathered.extend(members.iter().map(|&member| values[member as usize]));
            for (slot, row) in rows.chunks(members.len()).enumerate().rev() {
                gathered[slot] += dot(&row[slot + 1..], &gathered[slot + 1..]);
                values[members[slot] as usize] = gathered[slot];
            }
        }
        let mut by_state = vec![0.0; values.len()];
        self.states.iter().zip(values).for_each(|(&state, value)| by_state[state as usize] = value);
        by_state
    }
}
