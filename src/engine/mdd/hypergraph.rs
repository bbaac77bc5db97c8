//! Linear arrangements of a weighted hypergraph in which the hyperedges have short spans.
//!
//! The method is multilevel (Safro, Ron and Brandt, 2006): contract pairs of close vertices, arrange
//! the smaller hypergraph, and improve the result by moving single vertices.

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::base::cancellation::checkpoint;

/// Longer moves are made with whole clusters.
const LONGEST_MOVE: usize = 100;
/// A larger hyperedge spans much of any order, and would make each move slow.
const LARGEST_EDGE: usize = 500;
const MOST_SWEEPS: usize = 6;
/// A larger hyperedge says little about which two of its vertices belong together.
const LARGEST_MATCHED_EDGE: usize = 64;

pub struct Hyperedge {
    /// In rising order.
    pub vertices: Vec<usize>,
    pub weight: i64,
}

pub struct Hypergraph {
    /// By vertex, how many levels it takes.
    sizes: Vec<i64>,
    edges: Vec<Hyperedge>,
    /// By vertex.
    incident: Vec<Vec<usize>>,
}

/// By vertex, its place in `order`.
pub fn positions_in(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&vertex, position)| positions[vertex] = position);
    positions
}

/// The first and the last of some positions.
pub fn span(positions: impl Iterator<Item = usize>) -> [usize; 2] {
    positions.fold([usize::MAX, 0], |[top, bottom], at| [top.min(at), bottom.max(at)])
}

/// Counts the work of visiting so many entries of lists.
fn charge(entries: usize) {
    (0..=entries / 64).for_each(|_| checkpoint(0));
}

impl Hypergraph {
    /// Equal hyperedges become one, with the sum of their weights.
    pub fn new(sizes: Vec<i64>, mut listed: Vec<Hyperedge>) -> Hypergraph {
        listed.retain(|edge| (2..=LARGEST_EDGE).contains(&edge.vertices.len()) && edge.weight > 0);
        listed.sort_unstable_by(|a, b| a.vertices.cmp(&b.vertices));
        let (mut edges, mut incident) = (Vec::<Hyperedge>::new(), vec![Vec::new(); sizes.len()]);
        for edge in listed {
            charge(64 + 16 * edge.vertices.len());
            match edges.last_mut() {
                Some(last) if last.vertices == edge.vertices => last.weight += edge.weight,
                _ => {
                    edge.vertices.iter().for_each(|&vertex| incident[vertex].push(edges.len()));
                    edges.push(edge);
                }
            }
        }
        Hypergraph { sizes, edges, incident }
    }

    /// By gap, of which the first is before the first vertex: the weight of the hyperedges across it.
    pub fn cuts(&self, order: &[usize]) -> Vec<i64> {
        let (positions, mut cuts) = (positions_in(order), vec![0; order.len() + 1]);
        for Hyperedge { vertices, weight } in &self.edges {
            charge(vertices.len());
            let [top, bottom] = span(vertices.iter().map(|&vertex| positions[vertex]));
            cuts[top + 1] += weight;
            cuts[bottom + 1] -= weight;
        }
        (1..cuts.len()).for_each(|gap| cuts[gap] += cuts[gap - 1]);
        cuts
    }

    pub fn arrangement(&self, random: &mut ChaCha8Rng) -> Vec<usize> {
        let clusters = self.matching(random);
        if clusters.len() == self.sizes.len() {
            return (0..self.sizes.len()).collect();
        }
        let coarse = self.contracted(&clusters).arrangement(random);
        let order = coarse.iter().flat_map(|&cluster| clusters[cluster].iter().copied());
        self.improved(order.collect())
    }

    /// Pairs each vertex with the one that shares most of its weight, where that is still free.
    fn matching(&self, random: &mut ChaCha8Rng) -> Vec<Vec<usize>> {
        let count = self.sizes.len();
        let (mut shares, mut pairs) = (vec![0f64; count], Vec::new());
        let mut vertices = Vec::from_iter(0..count);
        vertices.shuffle(random);
        for &vertex in &vertices {
            let mut neighbours = Vec::new();
            for Hyperedge { vertices, weight } in
                self.incident[vertex].iter().map(|&at| &self.edges[at])
            {
                let near = vertices.partition_point(|&other| other < vertex);
                let first = near.saturating_sub(LARGEST_MATCHED_EDGE / 2);
                charge(4 * vertices.len().min(LARGEST_MATCHED_EDGE));
                for &other in vertices[first..].iter().take(LARGEST_MATCHED_EDGE) {
                    neighbours.extend((shares[other] == 0.0 && other != vertex).then_some(other));
                    shares[other] += *weight as f64 / (vertices.len() - 1) as f64;
                }
            }
            shares[vertex] = 0.0;
            neighbours.shuffle(random);
            let rate = |other: usize| {
                let size = (self.sizes[vertex] * self.sizes[other]) as f64;
                (std::mem::take(&mut shares[other]) / size, vertex, other)
            };
            let mut rated = Vec::from_iter(neighbours.into_iter().map(rate));
            rated.sort_by(|a, b| b.0.total_cmp(&a.0));
            let best = rated.first().map_or(0.0, |best| best.0);
            pairs.extend(rated.into_iter().take(8).filter(|pair| 2.0 * pair.0 >= best));
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut clusters = Vec::from_iter((0..count).map(|vertex| vec![vertex]));
        let mut joined = 0;
        for (_, a, b) in pairs.iter().copied() {
            if clusters[a].len() == 1 && clusters[b].len() == 1 && 3 * joined < count {
                (clusters[a], clusters[b]) = (vec![a, b], Vec::new());
                joined += 1;
            }
        }
        clusters.retain(|cluster| !cluster.is_empty());
        // Round a hub, one pair at a time would take as many levels as it has neighbours.
        if joined > 0 && 16 * joined < count && count > 32 {
            let mut hubs = vec![usize::MAX; count];
            pairs.iter().rev().for_each(|pair| hubs[pair.1] = pair.2);
            clusters.sort_by_key(|cluster| hubs[cluster[0]]);
            let same_hub = clusters.chunk_by(|a, b| hubs[a[0]] == hubs[b[0]]);
            return same_hub.flat_map(|same| same.chunks(2)).map(<[_]>::concat).collect();
        }
        clusters
    }

    fn contracted(&self, clusters: &[Vec<usize>]) -> Hypergraph {
        let mut cluster_of = vec![0; self.sizes.len()];
        for (cluster, number) in clusters.iter().zip(0..) {
            cluster.iter().for_each(|&vertex| cluster_of[vertex] = number);
        }
        let contract = |Hyperedge { vertices, weight }: &Hyperedge| {
            let mut vertices = Vec::from_iter(vertices.iter().map(|&vertex| cluster_of[vertex]));
            vertices.sort_unstable();
            vertices.dedup();
            Hyperedge { vertices, weight: *weight }
        };
        let size = |cluster: &Vec<usize>| cluster.iter().map(|&vertex| self.sizes[vertex]).sum();
        Hypergraph::new(
            clusters.iter().map(size).collect(),
            self.edges.iter().map(contract).collect(),
        )
    }

    /// Moves each vertex in turn to where the weighted sum of the spans is least.
    pub fn improved(&self, mut order: Vec<usize>) -> Vec<usize> {
        let (mut cuts, mut positions) = (self.cuts(&order), positions_in(&order));
        for _ in 0..MOST_SWEEPS {
            let mut has_moved = false;
            for vertex in order.clone() {
                let old = positions[vertex];
                let new = self.move_to_best(vertex, &mut order, &positions, &mut cuts);
                (old.min(new)..=old.max(new)).for_each(|at| positions[order[at]] = at);
                has_moved |= new != old;
            }
            if !has_moved {
                break;
            }
        }
        order
    }

    /// Gives the new position of `vertex`, and keeps `all_cuts` up to date.
    fn move_to_best(
        &self,
        vertex: usize,
        whole: &mut [usize],
        positions: &[usize],
        all_cuts: &mut [i64],
    ) -> usize {
        let first = positions[vertex].saturating_sub(LONGEST_MOVE);
        let end = whole.len().min(positions[vertex] + LONGEST_MOVE);
        let (order, cuts) = (&mut whole[first..end], &mut all_cuts[first..=end]);
        let (old, count) = (positions[vertex] - first, end - first);
        // By gap of the window without the vertex, the weight of its own hyperedges that have other
        // vertices above that gap, and below it.
        let (mut above, mut below) = (vec![0; count], vec![0; count]);
        for &edge in &self.incident[vertex] {
            let Hyperedge { vertices, weight } = &self.edges[edge];
            let others = vertices.iter().filter(|&&other| other != vertex);
            let ends = span(others.map(|&other| positions[other]));
            let [top, bottom] = ends.map(|at| at - usize::from(at > positions[vertex]));
            if top + 1 < end {
                above[(top + 1).saturating_sub(first)] += weight;
            }
            if bottom >= first {
                below[(bottom - first).min(count - 1)] += weight;
            }
            charge(vertices.len());
        }
        charge(6 * count);
        (1..count).for_each(|gap| above[gap] += above[gap - 1]);
        (1..count).rev().for_each(|gap| below[gap - 1] += below[gap]);
        // The vertex and its second gap go to the end, and its hyperedges are taken out of the cuts.
        order[old..].rotate_left(1);
        cuts[old + 1..].rotate_left(1);
        (0..count).for_each(|gap| cuts[gap] -= if gap <= old { above[gap] } else { below[gap] });
        let (mut own, mut best) = (0, (i64::MAX, 0, old));
        for gap in 0..count {
            best = best.min((own + self.sizes[vertex] * cuts[gap], gap.abs_diff(old), gap));
            if gap + 1 < count {
                own += self.sizes[order[gap]] * (above[gap + 1] - below[gap]);
            }
        }
        let new = best.2;
        order[new..].rotate_right(1);
        cuts[count] = cuts[new];
        cuts[new..].rotate_right(1);
        (0..=count)
            .for_each(|gap| cuts[gap] += if gap <= new { above[gap] } else { below[gap - 1] });
        first + new
    }
}
