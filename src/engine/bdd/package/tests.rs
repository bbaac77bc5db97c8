//! Our operations against OxiDD's own, and images against a truth table of the relation.

use oxidd::bcdd::{BCDDFunction, BCDDManagerRef};
use oxidd::{BooleanFunction, BooleanFunctionQuant, Manager as _, ManagerRef};
use rand::seq::SliceRandom;

use super::{Bdd, Layout, Manager, Method, Relation, Tuning, Var, VarRole};
use crate::base::limits::{Limits, Stop};
use crate::crosscheck::random::TestRng;
use crate::engine::graph::Direction;

/// Four pairs, then two inputs.
const VARS: usize = 10;

fn layout(rng: &mut TestRng) -> Layout {
    let roles = [[VarRole::Current, VarRole::Next]; 4]
        .concat()
        .into_iter()
        .chain([VarRole::Input; 2])
        .collect();
    let blocks = [0..2, 2..4, 4..6, 6..8, 8..9, 9..10];
    let mut blocks: Vec<Vec<Var>> = blocks.map(|block| block.map(Var::from_index).collect()).into();
    blocks.shuffle(&mut rng.0);
    Layout { roles, blocks }
}

fn with_manager(seed: u64, job: impl FnOnce(&Manager, &mut TestRng)) {
    let mut rng = TestRng::new(seed);
    let tuning = rng.one_of(&[
        Tuning::default(),
        Tuning { poll_interval: 5, first_collection: 16, first_reordering: 8, ..Tuning::eager() },
    ]);
    Manager::scope(layout(&mut rng), tuning, &Limits::default(), |manager| job(manager, &mut rng));
}

fn table(function: &Bdd) -> Vec<bool> {
    (0..1usize << VARS).map(|row| function.evaluate(|var| row >> var.index() & 1 == 1)).collect()
}

fn random_function(manager: &Manager, rng: &mut TestRng, vars: &[usize], depth: usize) -> Bdd {
    if depth == 0 {
        return manager.cube([(Var::from_index(rng.one_of(vars)), rng.one_in(2))]).unwrap();
    }
    let [a, b] = [(); 2].map(|()| random_function(manager, rng, vars, depth - 1));
    rng.one_of(&[Bdd::and, Bdd::or, Bdd::or, Bdd::xor])(&a, &b).unwrap()
}

#[test]
fn operations_agree_with_oxidd() {
    let reference: BCDDManagerRef = oxidd::bcdd::new_manager(1 << 18, 1 << 12, 1);
    let variables: Vec<BCDDFunction> = reference.with_manager_exclusive(|manager| {
        manager.add_vars(VARS as u32).map(|var| BCDDFunction::var(manager, var).unwrap()).collect()
    });
    for seed in 0..20 {
        with_manager(seed, |manager, rng| {
            let literals = (0..VARS).map(|index| manager.variable(Var::from_index(index)).unwrap());
            let mut pool: Vec<(Bdd, BCDDFunction)> = literals.zip(variables.clone()).collect();
            for _ in 0..60 {
                let [a, b, c] = [(); 3].map(|()| rng.one_of(&pool));
                let [x, y] = [(); 2].map(|()| rng.one_of(&pool[..VARS]));
                let (ours, theirs) = match rng.below(6) {
                    0 => (a.0.and(&b.0), a.1.and(&b.1)),
                    1 => (a.0.or(&b.0.not()), a.1.or(&b.1.not().unwrap())),
                    2 | 3 => (a.0.xor(&b.0), a.1.xor(&b.1)),
                    4 => (a.0.ite(&b.0, &c.0), a.1.ite(&b.1, &c.1)),
                    _ => (
                        a.0.and_exists(&b.0, &x.0.and(&y.0).unwrap()),
                        a.1.and(&b.1).unwrap().exists(&x.1.and(&y.1).unwrap()),
                    ),
                };
                let (ours, theirs) = (ours.unwrap(), theirs.unwrap());
                let expected: Vec<bool> = (0..1u32 << VARS)
                    .map(|row| theirs.eval((0..VARS as u32).map(|var| (var, row >> var & 1 == 1))))
                    .collect();
                assert_eq!(table(&ours), expected);
                assert_eq!(a.0.meets(&b.0).unwrap(), a.1.and(&b.1).unwrap().satisfiable());
                let members = || (0..expected.len()).filter(|&row| expected[row]);
                assert_eq!(ours.count(&manager.order()).unwrap(), members().count().into());
                let fewest = members().map(|row| row.count_ones() as usize).min();
                assert_eq!(ours.differences(|_| false).map(|flipped| flipped.len()), fewest);
                pool.push((ours, theirs));
            }
        });
    }
}

#[test]
fn images_and_closures_agree_with_a_truth_table() {
    let state = |row: usize, half: usize| {
        (0..4).map(|pair| (row >> (2 * pair + half) & 1) << (2 * pair)).sum::<usize>()
    };
    let (all, current): (Vec<usize>, [usize; 4]) = ((0..VARS).collect(), [0, 2, 4, 6]);
    for seed in 0..300 {
        with_manager(seed, |manager, rng| {
            let part = |rng: &mut TestRng, pair: usize| {
                let [now, next] =
                    [0, 1].map(|half| manager.variable(Var::from_index(2 * pair + half)).unwrap());
                let value = if rng.one_in(3) {
                    now
                } else {
                    random_function(manager, rng, &[0, 2, 4, 6, 8, 9], 2)
                };
                if rng.one_in(5) {
                    random_function(manager, rng, &all, 2)
                } else {
                    next.xor(&value).unwrap().not()
                }
            };
            let parts: Vec<Bdd> = (0..4).map(|pair| part(rng, pair)).collect();
            let through = if rng.one_in(2) {
                manager.constant(true)
            } else {
                random_function(manager, rng, &all, 2)
            };
            let steps = table(&manager.all(parts.clone()).unwrap().and(&through).unwrap());
            let relation = Relation::new(
                manager,
                parts,
                rng.one_of(&[Method::Saturation, Method::Saturation, Method::Stepwise]),
            );
            let states = random_function(manager, rng, &current, 2);
            let mut globally = table(&states);
            for _ in 0..16 {
                let going_on: Vec<usize> = (0..steps.len())
                    .filter(|&row| steps[row] && globally[state(row, 1)])
                    .map(|row| state(row, 0))
                    .collect();
                globally = (0..steps.len())
                    .map(|row| globally[row] && going_on.contains(&state(row, 0)))
                    .collect();
            }
            assert_eq!(
                table(&relation.exists_globally(&states, &through).unwrap()),
                globally,
                "seed {seed}"
            );
            for (direction, from, to) in [(Direction::Forward, 0, 1), (Direction::Backward, 1, 0)] {
                let image = |set: &[bool]| {
                    let hit: Vec<usize> = (0..steps.len())
                        .filter(|&row| steps[row] && set[state(row, from)])
                        .map(|row| state(row, to))
                        .collect();
                    (0..steps.len()).map(|row| hit.contains(&state(row, 0))).collect::<Vec<bool>>()
                };
                let mut set = manager
                    .all((0..3).map(|_| random_function(manager, rng, &current, 1)).collect())
                    .unwrap();
                let mut expected = table(&set);
                assert_eq!(
                    table(&relation.image(direction, &set, &through).unwrap()),
                    image(&expected)
                );
                for _ in 0..16 {
                    expected = image(&expected)
                        .into_iter()
                        .zip(expected)
                        .map(|(new, old)| new || old)
                        .collect();
                }
                relation.close(direction, &mut set, &through).unwrap();
                assert_eq!(table(&set), expected, "seed {seed}");
            }
        });
    }
}

/// x = y with all of x above all of y, which is exponential until the two are interleaved.
fn compare_two_words(tuning: Tuning, limits: &Limits) -> Result<usize, Stop> {
    const BITS: usize = 22;
    let layout = Layout {
        roles: vec![VarRole::Input; 2 * BITS],
        blocks: (0..2 * BITS).map(|index| vec![Var::from_index(index)]).collect(),
    };
    Manager::scope(layout, tuning, limits, |manager| {
        let agrees = |bit: usize| {
            Ok(manager
                .variable(Var::from_index(bit))?
                .xor(&manager.variable(Var::from_index(BITS + bit))?)?
                .not())
        };
        let equal =
            (0..BITS).try_fold(manager.constant(true), |all, bit| all.and(&agrees(bit)?))?;
        assert_eq!(equal.count(&manager.order())?, (1u32 << BITS).into());
        Ok(equal.size())
    })
}

#[test]
fn sifting_rescues_a_bad_order() {
    let tuning = Tuning {
        first_collection: 256,
        first_reordering: 128,
        sifting_percent: 1000,
        ..Tuning::default()
    };
    assert!(compare_two_words(tuning, &Limits::default()).unwrap() < 2000);
}

#[test]
fn a_full_store_is_an_answer_not_a_crash() {
    let fixed = Tuning { first_reordering: usize::MAX, ..Tuning::default() };
    assert_eq!(compare_two_words(fixed, &Limits::new(None, 2 << 20)), Err(Stop::Memory));
}

fn with_one_variable<T>(job: impl FnOnce(Bdd) -> T) -> T {
    let var = Var::from_index(0);
    let layout = Layout { roles: vec![VarRole::Input], blocks: vec![vec![var]] };
    Manager::scope(layout, Tuning::default(), &Limits::default(), |manager| {
        job(manager.variable(var).unwrap())
    })
}

#[test]
#[should_panic(expected = "only inside its manager's scope")]
fn a_bdd_that_outlives_its_manager_cannot_reach_the_store() {
    with_one_variable(|variable| variable).size();
}

#[test]
#[should_panic(expected = "only with its own manager")]
fn bdds_of_two_managers_cannot_be_combined() {
    with_one_variable(|outer| with_one_variable(|inner| inner.and(&outer).is_ok()));
}
