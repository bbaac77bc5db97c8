//! Finds the names that stand for a state of its own in each of several regions.
//!
//! PlantUML and Mermaid draw one state for a name. But a state cannot be declared in two places, nor
//! be the initial state of two, so whoever writes that means two states.

use std::collections::{BTreeMap, BTreeSet};

use super::chart::{Chart, RegionId};
use crate::base::Span;

/// How a statement uses the name of a state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It declares the state, or makes it the initial one.
    Member,
    Source,
    Target,
}

/// The roles that each name has in each region where it is written.
#[derive(Default)]
pub struct NameUses(BTreeMap<String, BTreeMap<RegionId, BTreeSet<Role>>>);

/// Each shared name with the regions that have a state of that name.
#[derive(Default, PartialEq)]
pub struct Namesakes(BTreeMap<String, BTreeSet<RegionKey>>);

/// The place of a region and the name of its state. Unlike its id, they are the same in every reading.
type RegionKey = (Span, String);

fn key(chart: &Chart, region: RegionId) -> RegionKey {
    let region = &chart.regions[region];
    (region.span, region.owner.map_or(String::new(), |owner| chart.vertices[owner].name.clone()))
}

/// Whether there are two of which neither lies within the other.
fn are_apart(chart: &Chart, regions: &[RegionId]) -> bool {
    let encloses = |outer: RegionId, inner: RegionId| {
        let owner = chart.regions[inner].owner;
        let mut around =
            owner.into_iter().chain(owner.into_iter().flat_map(|o| chart.ancestors(o)));
        outer == inner || around.any(|state| chart.vertices[state].region == outer)
    };
    regions.iter().any(|&a| regions.iter().any(|&b| !encloses(a, b) && !encloses(b, a)))
}

impl NameUses {
    pub fn add(&mut self, name: &str, region: RegionId, role: Role) {
        self.0.entry(name.to_owned()).or_default().entry(region).or_default().insert(role);
    }

    fn regions(&self, name: &str, roles: &[Role]) -> Vec<RegionId> {
        let uses = self.0[name].iter();
        let matching = uses.filter(|(_, known)| roles.iter().all(|role| known.contains(role)));
        matching.map(|(&region, _)| region).collect()
    }

    /// A name is shared if it is a member of regions that lie apart. Those regions evidently have
    /// names of their own, so each also has the states that it both enters and leaves.
    pub fn namesakes(&self, chart: &Chart) -> Namesakes {
        let members = |name: &str| self.regions(name, &[Role::Member]);
        let shared = self.0.keys().map(|name| members(name)).filter(|all| are_apart(chart, all));
        let scopes: BTreeSet<RegionId> =
            shared.flatten().filter(|&region| chart.regions[region].owner.is_some()).collect();
        let with_homes = |name: &String| {
            let mut homes = members(name);
            if homes.iter().all(|home| scopes.contains(home)) {
                let passed = self.regions(name, &[Role::Source, Role::Target]);
                homes.extend(passed.into_iter().filter(|region| scopes.contains(region)));
            }
            are_apart(chart, &homes)
                .then(|| (name.clone(), homes.iter().map(|&home| key(chart, home)).collect()))
        };
        Namesakes(self.0.keys().filter_map(with_homes).collect())
    }
}

impl Namesakes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn is_in(&self, name: &str, chart: &Chart, region: RegionId) -> bool {
        self.0.get(name).is_some_and(|homes| homes.contains(&key(chart, region)))
    }
}
