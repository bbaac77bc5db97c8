//! The random stream of one run, and the distributions.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, Gamma, Geometric, Poisson, StandardNormal, Triangular, Weibull};

use crate::model::code::{Distribution, Word, real, word};
use crate::model::semantics::DrawSource;

/// Xoshiro256++, seeded from the run's ChaCha8 stream. Both generators keep their output across
/// versions of `rand`, so a seed stays reproducible.
pub struct RandomStream {
    generator: Xoshiro256PlusPlus,
    has_drawn: bool,
}

impl RandomStream {
    pub fn new(seed: u64, run: u64) -> RandomStream {
        let mut seeder = ChaCha8Rng::seed_from_u64(seed);
        seeder.set_stream(run);
        RandomStream { generator: Xoshiro256PlusPlus::from_rng(&mut seeder), has_drawn: false }
    }

    pub fn has_drawn(&self) -> bool {
        self.has_drawn
    }

    #[inline]
    fn generator(&mut self) -> &mut Xoshiro256PlusPlus {
        self.has_drawn = true;
        &mut self.generator
    }

    /// From 0 up to but not including 1.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        self.generator().random()
    }

    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        if bound == 1 { 0 } else { self.generator().random_range(0..bound as u64) as usize }
    }
}

impl DrawSource for RandomStream {
    #[inline]
    fn draw(&mut self, law: Distribution, arguments: [Word; 3]) -> Option<Word> {
        let (rng, [a, b, c]) = (self.generator(), arguments.map(real));
        let value = match law {
            Distribution::Randint => return Some(rng.random_range(arguments[0]..=arguments[1])),
            Distribution::Bernoulli => return Some((rng.random::<f64>() < a).into()),
            Distribution::Poisson if a == 0.0 => return Some(0),
            Distribution::Poisson => return Some(rng.sample(Poisson::new(a).ok()?) as Word),
            // The crate counts the failures; this counts the trials.
            Distribution::Geometric => {
                return Word::try_from(rng.sample(Geometric::new(a).ok()?)).ok()?.checked_add(1);
            }
            Distribution::Uniform => b - (b - a) * rng.random::<f64>(),
            Distribution::Exponential => rng.sample::<f64, _>(Exp1) / a,
            Distribution::Normal => a + b * rng.sample::<f64, _>(StandardNormal),
            Distribution::Lognormal => (a + b * rng.sample::<f64, _>(StandardNormal)).exp(),
            Distribution::Erlang => rng.sample(Gamma::new(a, 1.0 / b).ok()?),
            Distribution::Gamma => rng.sample(Gamma::new(a, b).ok()?),
            Distribution::Weibull => rng.sample(Weibull::new(b, a).ok()?),
            Distribution::Triangular => rng.sample(Triangular::new(a, c, b).ok()?),
        };
        value.is_finite().then(|| word(value))
    }
}
