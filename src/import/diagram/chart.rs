//! A UML state machine in any notation: a tree of regions and vertices, and the transitions between
//! the vertices.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::blocks::Annotations;
use super::excerpt::Phrase;
use super::label::TransitionLabel;
use crate::base::Span;
use crate::base::index::index_type;

pub const MOST_NESTING: usize = 100;
/// How many vertices and transitions the copies of submachines may bring a chart to.
pub const MOST_PARTS: usize = 20_000;
pub const ONE_STATE_FOR_A_NAME: &str = "a name stands for one state in the whole diagram";

/// The number of the entrance by which a deep history further out restores a region.
pub const RESUMPTION: usize = 0;

index_type!(VertexId for Vertex);
index_type!(RegionId for Region);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum VertexKind {
    #[default]
    State,
    Initial,
    Final,
    /// A choice or a junction.
    Choice,
    ShallowHistory,
    DeepHistory,
    /// Where a concurrent region ends the part of a transition that lies within it. See `borders`.
    Departure,
}

impl VertexKind {
    pub fn is_history(self) -> bool {
        matches!(self, VertexKind::ShallowHistory | VertexKind::DeepHistory)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum TransitionKind {
    #[default]
    External,
    /// It leads into its source, which stays active.
    Local,
    /// It ends the machine, and runs no exit behaviour.
    Terminating,
}

#[derive(Clone, Default)]
pub struct Region {
    pub owner: Option<VertexId>,
    pub name: Option<String>,
    pub span: Span,
    pub annotations: Annotations,
    /// It was made of a branch of a fork, so the diagram draws no border around it.
    pub is_branch: bool,
    /// The ways to enter its state other than by default, by their numbers, each with the vertex at
    /// which this region then starts. For any other number it starts by default.
    pub entrances: BTreeMap<usize, VertexId>,
    /// Filled by [`Chart::finish`], as is a vertex's `outgoing`.
    pub members: Vec<VertexId>,
    /// The members that history can restore.
    pub states: Vec<VertexId>,
    first_by_kind: FxHashMap<VertexKind, VertexId>,
}

#[derive(Clone)]
pub struct Vertex {
    pub name: String,
    /// What the names of its generated variables and signals are made from. `naming` makes each
    /// unique.
    pub variable_stem: String,
    pub signal_stem: String,
    /// Its position in its region's `states`, from 1. It is 0 for any other vertex.
    pub number: usize,
    /// A final state that stands for a join, and that history therefore restores.
    pub waits_at_a_join: bool,
    /// A choice whose guards are tested before the effects that lead to it.
    pub is_junction: bool,
    pub kind: VertexKind,
    pub region: RegionId,
    pub regions: Vec<RegionId>,
    /// The name of the chart that `submachines` copies into it.
    pub submachine: Option<Phrase>,
    pub entry: Vec<Phrase>,
    pub exit: Vec<Phrase>,
    pub during: Vec<Phrase>,
    pub descriptions: Vec<String>,
    pub outgoing: Vec<usize>,
    pub annotations: Annotations,
    pub span: Span,
}

#[derive(Clone)]
pub struct Transition {
    pub from: VertexId,
    /// `None` for an internal one.
    pub to: Option<VertexId>,
    pub kind: TransitionKind,
    /// The entrance by which it enters a concurrent state. On an internal transition, the region of
    /// the source that has this entrance starts again.
    pub entrance: Option<usize>,
    /// The departure from a region of its source, which triggers it.
    pub departure: Option<VertexId>,
    pub label: TransitionLabel,
    pub annotations: Annotations,
    pub span: Span,
}

/// An entry or exit point of a text diagram.
#[derive(Clone)]
pub struct ConnectionPoint {
    pub vertex: VertexId,
    /// As it is written. By it a submachine state refers to a point of its submachine.
    pub name: String,
    pub is_entry: bool,
    /// `None` for a point of the whole chart.
    pub state: Option<VertexId>,
}

#[derive(Clone, Default)]
pub struct Chart {
    pub name: String,
    pub span: Span,
    pub vertices: Vec<Vertex>,
    pub regions: Vec<Region>,
    pub transitions: Vec<Transition>,
    /// Those of the whole chart and of its submachine states, which `submachines` connects.
    pub open_points: Vec<ConnectionPoint>,
    /// What the machines of its submachines would be named after, if those ran on their own.
    pub copied_machines: BTreeSet<String>,
}

impl Vertex {
    pub fn is_state(&self) -> bool {
        matches!(self.kind, VertexKind::State | VertexKind::Final | VertexKind::Departure)
    }
}

impl Transition {
    /// Whether it is taken when its source is complete.
    pub fn is_completion(&self) -> bool {
        !self.label.has_trigger() && self.to.is_some() && self.departure.is_none()
    }
}

impl Chart {
    pub fn add_region(&mut self, owner: Option<VertexId>, span: Span) -> RegionId {
        let id = RegionId::from_index(self.regions.len());
        self.regions.push(Region { owner, span, ..Region::default() });
        owner.inspect(|&owner| self.vertices[owner].regions.push(id));
        id
    }

    pub fn add_vertex(
        &mut self,
        name: &str,
        kind: VertexKind,
        region: RegionId,
        span: Span,
    ) -> VertexId {
        let (regions, entry, exit, during, descriptions, outgoing, annotations) =
            Default::default();
        self.vertices.push(Vertex {
            name: name.to_owned(),
            variable_stem: String::new(),
            signal_stem: String::new(),
            number: 0,
            waits_at_a_join: false,
            is_junction: false,
            kind,
            region,
            regions,
            submachine: None,
            entry,
            exit,
            during,
            descriptions,
            outgoing,
            annotations,
            span,
        });
        VertexId::from_index(self.vertices.len() - 1)
    }

    pub fn connect(
        &mut self,
        from: VertexId,
        to: Option<VertexId>,
        label: TransitionLabel,
        span: Span,
    ) -> &mut Transition {
        self.transitions.push_mut(Transition {
            from,
            to,
            kind: TransitionKind::External,
            entrance: None,
            departure: None,
            label,
            annotations: Annotations::default(),
            span,
        })
    }

    /// Adds the vertex at which `region` starts when its state is entered by the entrance `number`.
    pub fn add_entrance(
        &mut self,
        region: RegionId,
        number: usize,
        kind: VertexKind,
        span: Span,
    ) -> VertexId {
        let start = self.add_vertex("", kind, region, span);
        self.regions[region].entrances.insert(number, start);
        start
    }

    pub fn unused_entrance(&self, state: VertexId) -> usize {
        let regions = self.vertices[state].regions.iter();
        let lasts = regions.filter_map(|&region| self.regions[region].entrances.keys().next_back());
        lasts.max().unwrap_or(&RESUMPTION) + 1
    }

    pub fn parent(&self, vertex: VertexId) -> Option<VertexId> {
        self.regions[self.vertices[vertex].region].owner
    }

    /// The innermost first.
    pub fn ancestors(&self, vertex: VertexId) -> impl Iterator<Item = VertexId> {
        std::iter::successors(self.parent(vertex), |&state| self.parent(state))
    }

    pub fn is_inside(&self, vertex: VertexId, state: VertexId) -> bool {
        self.ancestors(vertex).any(|ancestor| ancestor == state)
    }

    /// The region of `state` in which `vertex` lies, at any depth.
    pub fn region_around(&self, vertex: VertexId, state: VertexId) -> Option<RegionId> {
        let outward = [vertex].into_iter().chain(self.ancestors(vertex));
        outward
            .map(|inner| self.vertices[inner].region)
            .find(|&region| self.regions[region].owner == Some(state))
    }

    pub fn is_concurrent(&self, state: VertexId) -> bool {
        self.vertices[state].regions.len() > 1
    }

    /// The first vertex of that kind in the region.
    pub fn member(&self, region: RegionId, kind: VertexKind) -> Option<VertexId> {
        self.regions[region].first_by_kind.get(&kind).copied()
    }

    /// A history pseudostate of the region. Only a region with one remembers its last state.
    pub fn history(&self, region: RegionId) -> Option<VertexId> {
        self.member(region, VertexKind::ShallowHistory)
            .or(self.member(region, VertexKind::DeepHistory))
    }

    pub fn outgoing(&self, vertex: VertexId) -> impl Iterator<Item = &Transition> + Clone {
        self.vertices[vertex].outgoing.iter().map(|&at| &self.transitions[at])
    }

    /// Computes the members of each region and the transitions of each vertex, and drops empty
    /// regions from their states. Call it again after a change.
    pub fn finish(&mut self) {
        for region in &mut self.regions {
            (region.members, region.states, region.first_by_kind) = Default::default();
        }
        for (at, vertex) in self.vertices.iter_mut().enumerate() {
            let (region, id) = (&mut self.regions[vertex.region], VertexId::from_index(at));
            region.members.push(id);
            let is_restored = vertex.kind == VertexKind::State || vertex.waits_at_a_join;
            region.states.extend(is_restored.then_some(id));
            vertex.number = if is_restored { region.states.len() } else { 0 };
            region.first_by_kind.entry(vertex.kind).or_insert(id);
            vertex.outgoing.clear();
        }
        self.vertices.iter_mut().for_each(|vertex| {
            vertex.regions.retain(|&region| !self.regions[region].members.is_empty())
        });
        self.transitions
            .iter()
            .enumerate()
            .for_each(|(at, transition)| self.vertices[transition.from].outgoing.push(at));
    }
}
