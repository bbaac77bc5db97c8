//! A UML state machine in any notation: a tree of regions and vertices, and the transitions between
//! the vertices.

use rustc_hash::FxHashMap;

use super::blocks::Annotations;
use super::excerpt::Phrase;
use super::label::TransitionLabel;
use crate::base::Span;
use crate::base::index::index_type;

pub const MOST_NESTING: usize = 100;
pub const ONE_STATE_FOR_A_NAME: &str = "a name stands for one state in the whole diagram";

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
    History,
}

#[derive(Default)]
pub struct Region {
    pub owner: Option<VertexId>,
    pub name: Option<String>,
    pub span: Span,
    pub annotations: Annotations,
    /// Filled by [`Chart::finish`], as is a vertex's `outgoing`.
    pub members: Vec<VertexId>,
    pub states: Vec<VertexId>,
    first_by_kind: FxHashMap<VertexKind, VertexId>,
}

pub struct Vertex {
    pub name: String,
    /// What the names of its generated variables and signals are made from. `naming` makes each
    /// unique.
    pub variable_stem: String,
    pub signal_stem: String,
    /// Its position in its region's `states`, from 1. It is 0 for any other kind of vertex.
    pub number: usize,
    pub kind: VertexKind,
    pub region: RegionId,
    pub regions: Vec<RegionId>,
    pub entry: Vec<Phrase>,
    pub exit: Vec<Phrase>,
    pub during: Vec<Phrase>,
    pub descriptions: Vec<String>,
    pub outgoing: Vec<usize>,
    pub annotations: Annotations,
    pub span: Span,
}

pub struct Transition {
    pub from: VertexId,
    /// `None` for an internal one.
    pub to: Option<VertexId>,
    pub label: TransitionLabel,
    pub annotations: Annotations,
    pub span: Span,
}

#[derive(Default)]
pub struct Chart {
    pub name: String,
    pub span: Span,
    pub vertices: Vec<Vertex>,
    pub regions: Vec<Region>,
    pub transitions: Vec<Transition>,
}

impl Vertex {
    pub fn is_state(&self) -> bool {
        matches!(self.kind, VertexKind::State | VertexKind::Final)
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
            kind,
            region,
            regions,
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
            label,
            annotations: Annotations::default(),
            span,
        })
    }

    pub fn parent(&self, vertex: VertexId) -> Option<VertexId> {
        self.regions[self.vertices[vertex].region].owner
    }

    /// The innermost first.
    pub fn ancestors(&self, vertex: VertexId) -> impl Iterator<Item = VertexId> {
        std::iter::successors(self.parent(vertex), |&state| self.parent(state))
    }

    pub fn is_concurrent(&self, state: VertexId) -> bool {
        self.vertices[state].regions.len() > 1
    }

    /// The first vertex of that kind in the region.
    pub fn member(&self, region: RegionId, kind: VertexKind) -> Option<VertexId> {
        self.regions[region].first_by_kind.get(&kind).copied()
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
            region.states.extend((vertex.kind == VertexKind::State).then_some(id));
            vertex.number = if vertex.kind == VertexKind::State { region.states.len() } else { 0 };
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
