//! Finds the turn and the moves with which a run goes on, so that the Step tab can preselect them.

use crate::model::semantics::{Move, State, Successors};
use crate::model::{MachineId, Network};

/// One step of a run.
pub struct RunStep {
    pub target: State,
    /// The named edges that it takes, if the run says.
    pub edges: Option<Vec<(MachineId, usize)>>,
}

fn differences(a: &State, b: &State) -> usize {
    fn count<T: PartialEq>(a: &[T], b: &[T]) -> usize {
        a.iter().zip(b).filter(|(a, b)| a != b).count()
    }
    count(&a.nodes, &b.nodes) + count(&a.values, &b.values) + count(&a.waits, &b.waits)
}

impl RunStep {
    /// Whether `offered` takes just the named edges that the run has for the machines in it.
    fn admits(&self, model: &Network, source: &State, machine: MachineId, offered: &Move) -> bool {
        offered.arrivals(machine).all(|arrival| {
            let id = arrival.machine;
            let edges = &model.machines[id].nodes[source.nodes[id.index()]].edges;
            let edge = arrival.edge.map(|position| &edges[position]);
            let is_labelled_alike = |named: &Vec<(MachineId, usize)>| match named
                .iter()
                .find(|taken| taken.0 == id)
            {
                Some(&(_, taken)) => edge.is_some_and(|edge| edge.is_labelled_like(&edges[taken])),
                None => edge.is_none_or(|edge| !edge.has_label()),
            };
            arrival.node == self.target.nodes[id.index()]
                && self.edges.as_ref().is_none_or(is_labelled_alike)
        })
    }

    /// The first machine of the turn, and by machine a position among its moves. The machines of one
    /// step write different slots, so the best move of each is found by itself (coordinate descent).
    pub fn picks(
        &self,
        model: &Network,
        source: &State,
        successors: &Successors<'_>,
    ) -> Option<(usize, Vec<usize>)> {
        let named_machines = || self.edges.iter().flatten().map(|taken| taken.0);
        successors.turns().find_map(|turn| {
            let admitted = |machine: MachineId| {
                let moves = successors.moves(machine).iter().enumerate();
                moves.filter(move |(_, offered)| self.admits(model, source, machine, offered))
            };
            let mut picked = turn
                .machines()
                .map(|machine| admitted(machine).next())
                .collect::<Option<Vec<_>>>()?;
            let distance = |picked: &[(usize, &Move)]| {
                let reached =
                    successors.pick(&turn, &Vec::from_iter(picked.iter().map(|pick| pick.1)));
                reached.map_or(usize::MAX, |reached| differences(&reached, &self.target))
            };
            let mut least = distance(&picked);
            for (place, machine) in turn.machines().enumerate().chain(turn.machines().enumerate()) {
                for candidate in
                    admitted(machine).skip(1).take(if least == 0 { 0 } else { usize::MAX })
                {
                    let earlier = std::mem::replace(&mut picked[place], candidate);
                    match distance(&picked) {
                        nearer if nearer < least => least = nearer,
                        _ => picked[place] = earlier,
                    }
                }
            }
            let movers = Vec::from_iter(
                turn.machines()
                    .zip(&picked)
                    .flat_map(|(id, pick)| pick.1.arrivals(id).map(|arrival| arrival.machine)),
            );
            let mut picks = vec![0; model.machines.len()];
            turn.machines()
                .zip(&picked)
                .for_each(|(machine, pick)| picks[machine.index()] = pick.0);
            let is_the_step =
                least == 0 && named_machines().all(|machine| movers.contains(&machine));
            Some((turn.machines().next()?.index(), picks)).filter(|_| is_the_step)
        })
    }
}
