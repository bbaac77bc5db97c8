//! Builds the studio's game on random models. Building it checks that each claim of the checker is true.

use super::random::{Logic, project};
use super::reference_graph::ReferenceGraph;
use super::{machines_of, options, seeds};
use crate::base::limits::Limits;
use crate::check::{GameTurn, Options, Subject, check_and_then, play};
use crate::engine::bdd::Strategy;
use crate::model::semantics::{NetworkReplay, Trace};
use crate::model::{Network, Verdict};
use crate::system::lower_machines;

#[test]
fn every_failed_property_has_a_game_whose_moves_are_steps_of_the_model() {
    let mut steps = 0;
    for seed in seeds(150) {
        let (all, sources) =
            machines_of(&project(seed, [Logic::Ctl, Logic::Everything][seed as usize % 2]));
        let graph = ReferenceGraph::of(&all);
        for property in
            all.properties.iter().filter(|_| !graph.moves.iter().any(|step| step.is_fault))
        {
            let model = &Network { properties: vec![property.clone()], ..all.clone() };
            let subject = Subject {
                system: &lower_machines(model),
                model: &NetworkReplay { model },
                sources: &sources,
            };
            let options = Options { explain: true, ..options(vec![Strategy::first()]) };
            let (outcome, found) = check_and_then(
                subject,
                &options,
                &Limits::default(),
                &|checker, reached, found| {
                    *found = play(checker, reached, None)
                        .unwrap_or_else(|why| panic!("seed {seed}, {}: {why:?}", property.text));
                    Ok(())
                },
            );
            let fails = outcome.answers.iter().any(|answer| answer.verdict == Verdict::Fails);
            assert_eq!(found.is_some(), fails, "seed {seed}, {}", property.text);
            let Some(game) = found.map(|play| play.game) else { continue };
            let states = game
                .states
                .iter()
                .map(|state| state.iter().map(|part| part.1.clone()).collect())
                .collect();
            let numbers = graph.states_of(&Trace { states, ..Trace::default() });
            for position in &game.positions {
                assert!(
                    position.moves.len() == 1
                        || !matches!(position.turn, GameTurn::Winner | GameTurn::Forced)
                );
                for &to in &position.moves {
                    let ends = (numbers[position.state], numbers[game.positions[to].state]);
                    assert!(
                        ends.0 == ends.1
                            || graph.moves.iter().any(|step| (step.from, step.to) == ends),
                        "seed {seed}"
                    );
                    steps += usize::from(ends.0 != ends.1);
                }
            }
        }
    }
    assert!(steps > 100);
}
