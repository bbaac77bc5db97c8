//! Convex sets of whole, non-negative clock values, as difference-bound matrices (Dill, 1989).

/// Stands for no bound. The sum of a few such numbers still fits in 64 bits.
pub const UNBOUNDED: i64 = 1 << 60;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    /// Every value of a clock.
    pub const ANY: Interval = Interval::at_least(0);

    pub const fn at_least(low: i64) -> Interval {
        Interval { low, high: UNBOUNDED }
    }

    pub const fn point(value: i64) -> Interval {
        Interval { low: value, high: value }
    }

    pub fn is_point(self) -> bool {
        self.low == self.high
    }

    pub fn meet(self, other: Interval) -> Option<Interval> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low <= high).then_some(Interval { low, high })
    }

    /// The values `sum - x`, if any is not negative.
    fn mirrored(self, sum: i64) -> Option<Interval> {
        Interval { low: sum - self.high, high: sum - self.low }.meet(Interval::ANY)
    }

    pub fn includes(self, other: Interval) -> bool {
        self.low <= other.low && other.high <= self.high
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    Add(i64),
    /// To any value of the interval.
    Set(Interval),
    /// To this number less its value. A zone then forgets how it differs from the other clocks.
    Mirror(i64),
}

/// What a transition requires of one clock, and then does to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub guard: Interval,
    pub update: Update,
}

impl Rule {
    pub fn rate(&self) -> i64 {
        if let Update::Add(amount) = self.update { amount } else { 0 }
    }

    pub fn sets(&self) -> bool {
        !matches!(self.update, Update::Add(_))
    }

    /// Whether its update can leave its guard true.
    pub fn may_repeat(&self) -> bool {
        match self.update {
            Update::Add(_) => true,
            Update::Set(values) => values.meet(self.guard).is_some(),
            Update::Mirror(_) => false,
        }
    }
}

/// The greatest `c` in the guards `x >= c` and `x <= c` that matter for a clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constants {
    pub lower: i64,
    pub upper: i64,
}

impl Constants {
    pub const NONE: Constants = Constants { lower: 0, upper: -1 };
}

/// It is never empty, and every bound is tight.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Zone {
    /// One more than the number of clocks: row and column 0 belong to the constant 0.
    size: usize,
    /// At `i * size + j`, the greatest value of `x_i - x_j`.
    bounds: Box<[i64]>,
}

fn sum(a: i64, b: i64) -> i64 {
    if a == UNBOUNDED || b == UNBOUNDED { UNBOUNDED } else { (a + b).min(UNBOUNDED) }
}

impl Zone {
    pub fn point(values: &[i64]) -> Zone {
        let all = || std::iter::once(&0).chain(values);
        let bounds = all().flat_map(|a| all().map(move |b| a - b)).collect();
        Zone { size: values.len() + 1, bounds }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.bounds)
    }

    fn at(&self, i: usize, j: usize) -> i64 {
        self.bounds[i * self.size + j]
    }

    pub fn range(&self, clock: usize) -> Interval {
        Interval { low: -self.at(0, clock + 1), high: self.at(clock + 1, 0) }
    }

    /// Numbers that describe a clock and do not depend on the order of the others.
    pub fn signature(&self, clock: usize) -> [i64; 4] {
        let (Interval { low, high }, i) = (self.range(clock), clock + 1);
        let add = |total: i64, bound: i64| total.saturating_add(bound.min(UNBOUNDED >> 8));
        let row = (0..self.size).map(|j| self.at(i, j)).fold(0, add);
        [low, high, row, (0..self.size).map(|j| self.at(j, i)).fold(0, add)]
    }

    pub fn includes(&self, other: &Zone) -> bool {
        self.bounds.iter().zip(&other.bounds).all(|(own, other)| own >= other)
    }

    /// Adds `x_i - x_j <= bound`. `None` if nothing is left.
    fn constrain(&mut self, i: usize, j: usize, bound: i64) -> Option<()> {
        if bound >= self.at(i, j) {
            return Some(());
        }
        (sum(self.at(j, i), bound) >= 0).then_some(())?;
        for from in 0..self.size {
            let to_j = sum(self.at(from, i), bound);
            if to_j < self.at(from, j) {
                for to in 0..self.size {
                    let through = sum(to_j, self.at(j, to));
                    let entry = &mut self.bounds[from * self.size + to];
                    *entry = through.min(*entry);
                }
            }
        }
        Some(())
    }

    pub fn restrict(&mut self, clock: usize, values: Interval) -> Option<()> {
        self.constrain(clock + 1, 0, values.high)?;
        self.constrain(0, clock + 1, -values.low)
    }

    pub fn restrict_all(&mut self, values: impl IntoIterator<Item = Interval>) -> Option<()> {
        values.into_iter().enumerate().try_for_each(|(clock, values)| self.restrict(clock, values))
    }

    pub fn intersect(&mut self, other: &Zone) -> Option<()> {
        let size = self.size;
        (0..size * size).try_for_each(|at| self.constrain(at / size, at % size, other.bounds[at]))
    }

    fn set(&mut self, clock: usize, values: Interval) {
        let (i, size) = (clock + 1, self.size);
        for j in (0..size).filter(|&j| j != i) {
            self.bounds[i * size + j] = sum(values.high, self.at(0, j));
            self.bounds[j * size + i] = sum(self.at(j, 0), -values.low);
        }
    }

    /// Adds to each clock its rate.
    fn shift(&mut self, rate: impl Fn(usize) -> i64) {
        let rate = |i: usize| if i == 0 { 0 } else { rate(i - 1) };
        for (i, row) in self.bounds.chunks_mut(self.size).enumerate() {
            let own = rate(i);
            row.iter_mut().enumerate().for_each(|(j, bound)| *bound = sum(*bound, own - rate(j)));
        }
    }

    /// Adds any number of times its rate to each clock. The result is too large unless the clocks
    /// that move all have the rate 1 or all -1, and each of the others has one value.
    pub fn elapse(&mut self, rate: impl Fn(usize) -> i64) {
        let rate = |i: usize| if i == 0 { 0 } else { rate(i - 1) };
        for (i, row) in self.bounds.chunks_mut(self.size).enumerate() {
            let own = rate(i);
            let slower = row.iter_mut().enumerate().filter(|&(j, _)| own > rate(j));
            slower.for_each(|(_, bound)| *bound = UNBOUNDED);
        }
    }

    /// Lets each clock that `rules` set take any value of its guard.
    fn free_set_clocks(&mut self, rules: &[Rule]) {
        for (clock, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.sets()) {
            self.set(clock, rule.guard);
        }
    }

    /// The values after one step by `rules`; with `repeats`, after one or more.
    pub fn after(&self, rules: &[Rule], repeats: bool) -> Option<Zone> {
        let guards = || rules.iter().map(|rule| rule.guard);
        guards()
            .enumerate()
            .try_for_each(|(clock, guard)| guard.meet(self.range(clock)).map(drop))?;
        let mut zone = self.clone();
        zone.restrict_all(guards())?;
        if repeats {
            zone.free_set_clocks(rules);
            zone.elapse(|clock| rules[clock].rate());
            zone.restrict_all(guards())?;
        }
        zone.shift(|clock| rules[clock].rate());
        for (clock, rule) in rules.iter().enumerate() {
            match rule.update {
                Update::Set(values) => zone.set(clock, values),
                Update::Add(_) => zone.restrict(clock, Interval::ANY)?,
                Update::Mirror(sum) => zone.set(clock, zone.range(clock).mirrored(sum)?),
            }
        }
        Some(zone)
    }

    /// The values from which one step by `rules` can lead into this zone.
    pub fn before(&self, rules: &[Rule]) -> Option<Zone> {
        let mut zone = self.clone();
        for (clock, rule) in rules.iter().enumerate() {
            if let Update::Set(values) = rule.update {
                zone.restrict(clock, values)?;
            }
        }
        let mirrored = |(clock, rule): (usize, &Rule)| match rule.update {
            Update::Mirror(sum) => zone.range(clock).mirrored(sum)?.meet(rule.guard),
            _ => Some(rule.guard),
        };
        let guards: Vec<Interval> =
            rules.iter().enumerate().map(mirrored).collect::<Option<_>>()?;
        zone.free_set_clocks(rules);
        zone.shift(|clock| -rules[clock].rate());
        zone.restrict_all(guards)?;
        Some(zone)
    }

    /// Given a result of [`Zone::before`], the values from which any number of steps lead into it.
    pub fn before_repeats(mut self, rules: &[Rule]) -> Option<Zone> {
        self.elapse(|clock| -rules[clock].rate());
        self.restrict_all(rules.iter().map(|rule| rule.guard))?;
        Some(self)
    }

    /// The numbers of steps that lead from `point` into this zone, leaving out clocks that are set.
    pub fn steps_from(&self, point: &[i64], rules: &[Rule]) -> Option<Interval> {
        let running = (0..rules.len()).filter(|&clock| !rules[clock].sets());
        let running = running.map(|clock| (clock + 1, point[clock], rules[clock].rate()));
        let lines: Vec<(usize, i64, i64)> = std::iter::once((0, 0, 0)).chain(running).collect();
        let mut steps = Interval::ANY;
        for &(i, value_i, rate_i) in &lines {
            for &(j, value_j, rate_j) in lines.iter().filter(|line| self.at(i, line.0) != UNBOUNDED)
            {
                let (room, gain) = (self.at(i, j) - (value_i - value_j), rate_i - rate_j);
                match gain {
                    0 => (room >= 0).then_some(())?,
                    1.. => steps.high = steps.high.min(room.div_euclid(gain)),
                    _ => steps.low = steps.low.max(-room.div_euclid(-gain)),
                }
            }
        }
        steps.meet(Interval::ANY)
    }

    /// Adds values that can do nothing which those of the zone cannot: the operator Extra⁺_LU of
    /// Behrmann, Bouyer, Larsen and Pelánek (2006), for whole numbers.
    pub fn extrapolate(&mut self, constants: &[Constants]) {
        let (size, mut has_grown) = (self.size, false);
        for i in 1..size {
            let lower = constants[i - 1].lower;
            let is_beyond = -self.at(0, i) >= lower;
            for j in (0..size).filter(|&j| j != i) {
                let bound = self.at(i, j);
                let is_other_beyond = j > 0 && -self.at(0, j) > constants[j - 1].upper;
                if bound != UNBOUNDED && (is_beyond || bound >= lower || is_other_beyond) {
                    (self.bounds[i * size + j], has_grown) = (UNBOUNDED, true);
                }
            }
        }
        for (bound, Constants { upper, .. }) in self.bounds[1..size].iter_mut().zip(constants) {
            if -*bound > upper + 1 {
                (*bound, has_grown) = (-(upper + 1), true);
            }
        }
        if has_grown {
            self.tighten();
        }
    }

    /// The algorithm of Floyd and Warshall.
    fn tighten(&mut self) {
        let size = self.size;
        for k in 0..size {
            for i in (0..size).filter(|&i| i != k) {
                let to_k = self.at(i, k);
                for j in (0..size).filter(|_| to_k != UNBOUNDED) {
                    let through = sum(to_k, self.at(k, j));
                    self.bounds[i * size + j] = through.min(self.at(i, j));
                }
            }
        }
    }

    /// The zone in which each clock has the values of its clock in `sources`.
    pub fn permuted(&self, sources: &[usize]) -> Zone {
        let source = |i: usize| if i == 0 { 0 } else { sources[i - 1] + 1 };
        let mut bounds = Vec::with_capacity(self.bounds.len());
        for i in 0..self.size {
            bounds.extend((0..self.size).map(|j| self.at(source(i), source(j))));
        }
        Zone { size: self.size, bounds: bounds.into() }
    }
}
