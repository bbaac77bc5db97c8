//! A state diagram, whatever its notation.

use rustc_hash::FxHashMap;

use super::blocks::Marks;
use super::label::Label;
use crate::base::Span;
use crate::base::index::index_type;

index_type!(VertexId for Vertex);
index_type!(RegionId for Region);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    State,
    Initial,
    Final,
    /// A junction too.
    Choice,
    History,
}

#[derive(Default)]
pub struct Region {
    pub owner: Option<VertexId>,
    pub name: Option<String>,
    pub marks: Marks,
    /// Filled by [`Chart::finish`], as is a vertex's `outgoing`.
    pub members: Vec<VertexId>,
    pub states: Vec<VertexId>,
    first_by_kind: FxHashMap<Kind, VertexId>,
}

pub struct Vertex {
    pub name: String,
    /// For the names of its variables, and of its signals. `naming` makes each unique.
    pub variable_stem: String,
    pub signal_stem: String,
    /// Among the proper states of its region, from 1; otherwise 0.
    pub number: usize,
    pub kind: Kind,
    pub region: RegionId,
    pub regions: Vec<RegionId>,
    pub entry: Vec<String>,
    pub exit: Vec<String>,
    pub during: Vec<String>,
    pub descriptions: Vec<String>,
    pub outgoing: Vec<usize>,
    pub marks: Marks,
    pub span: Span,
}

pub struct Transition {
    pub from: VertexId,
    /// `None` for an internal one.
    pub to: Option<VertexId>,
    pub label: Label,
    pub marks: Marks,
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

pub fn mark<'a>(marks: &'a Marks, key: &str) -> Option<&'a str> {
    marks.iter().rfind(|own| own.0 == key).map(|own| own.1.as_str())
}

impl Vertex {
    pub fn is_state(&self) -> bool {
        matches!(self.kind, Kind::State | Kind::Final)
    }
}

impl Chart {
    pub fn add_region(&mut self, owner: Option<VertexId>) -> RegionId {
        let id = RegionId::from_index(self.regions.len());
        self.regions.push(Region { owner, ..Region::default() });
        owner.inspect(|&owner| self.vertices[owner].regions.push(id));
        id
    }

    pub fn add_vertex(&mut self, name: &str, kind: Kind, region: RegionId, span: Span) -> VertexId {
        let (regions, entry, exit, during, descriptions, outgoing, marks) = Default::default();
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
            marks,
            span,
        });
        VertexId::from_index(self.vertices.len() - 1)
    }

    pub fn connect(
        &mut self,
        from: VertexId,
        to: Option<VertexId>,
        label: Label,
        span: Span,
    ) -> &mut Transition {
        self.transitions.push_mut(Transition { from, to, label, marks: Marks::new(), span })
    }

    pub fn parent(&self, vertex: VertexId) -> Option<VertexId> {
        self.regions[self.vertices[vertex].region].owner
    }

    /// The innermost first.
    pub fn ancestors(&self, vertex: VertexId) -> impl Iterator<Item = VertexId> {
        std::iter::successors(self.parent(vertex), |&own| self.parent(own))
    }

    pub fn member(&self, region: RegionId, kind: Kind) -> Option<VertexId> {
        self.regions[region].first_by_kind.get(&kind).copied()
    }

    pub fn outgoing(&self, vertex: VertexId) -> impl Iterator<Item = &Transition> + Clone {
        self.vertices[vertex].outgoing.iter().map(|&at| &self.transitions[at])
    }

    /// Fills the lists, and forgets regions with nothing in them. It may be called again.
    pub fn finish(&mut self) {
        for region in &mut self.regions {
            (region.members, region.states, region.first_by_kind) = Default::default();
        }
        for (at, vertex) in self.vertices.iter_mut().enumerate() {
            let (region, id) = (&mut self.regions[vertex.region], VertexId::from_index(at));
            region.members.push(id);
            region.states.extend((vertex.kind == Kind::State).then_some(id));
            vertex.number = if vertex.kind == Kind::State { region.states.len() } else { 0 };
            region.first_by_kind.entry(vertex.kind).or_insert(id);
            vertex.outgoing.clear();
        }
        self.vertices
            .iter_mut()
            .for_each(|vertex| vertex.regions.retain(|&own| !self.regions[own].members.is_empty()));
        self.transitions
            .iter()
            .enumerate()
            .for_each(|(at, own)| self.vertices[own.from].outgoing.push(at));
    }
}
