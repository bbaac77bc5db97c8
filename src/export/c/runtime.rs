//! The helpers that generated code calls. A file defines only those that it needs, because C
//! compilers warn of an unused static function.

use std::collections::BTreeSet;

/// The functions of `math.h` that generated code may call.
pub const MATHS: [&str; 10] =
    ["sqrt", "exp", "log", "sin", "cos", "tan", "pow", "floor", "fabs", "isfinite"];

/// The names that the runtime takes, which no name from the model may hide.
pub fn reserved_names<'a>() -> impl Iterator<Item = &'a str> {
    let others = ["s", "work", "hand_over", "NO", "YES", "UNKNOWN"];
    Helper::ALL.iter().map(|helper| helper.name()).chain(others).chain(MATHS)
}

/// The helpers in `called` and all that they use, in the order in which C needs their definitions.
pub fn with_dependencies(mut called: BTreeSet<Helper>) -> BTreeSet<Helper> {
    for helper in Helper::ALL.iter().rev() {
        if called.contains(helper) {
            called.extend(helper.uses());
        }
    }
    called
}

impl Helper {
    /// Whether it can record a fault. Such a helper takes `work *s` before its other arguments.
    pub fn can_fault(self) -> bool {
        use Helper::*;
        !matches!(
            self,
            Number
                | Least
                | Greatest
                | RealLeast
                | RealGreatest
                | Truth
                | Negated
                | Both
                | Either
                | Differ
        )
    }

    /// Whether it needs `math.h`. The callers of `real_in_range` pass `HUGE_VAL` for an open end.
    pub fn needs_maths(self) -> bool {
        matches!(self, Helper::Checked | Helper::RealModulo | Helper::RealInRange)
    }
}

macro_rules! helpers {
    ($($variant:ident $name:literal uses [$($used:ident),*] $definition:literal)*) => {
        /// A function or type of the runtime. Each uses only those before it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Helper {
            $($variant),*
        }

        impl Helper {
            const ALL: &[Helper] = &[$(Helper::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Helper::$variant => $name),*
                }
            }

            fn uses(self) -> &'static [Helper] {
                match self {
                    $(Helper::$variant => &[$(Helper::$used),*]),*
                }
            }

            /// Its C code, with `$p` and `$P` for the prefix of the public names.
            pub fn definition(self) -> &'static str {
                match self {
                    $(Helper::$variant => $definition.trim_start()),*
                }
            }
        }
    };
}

helpers! {
    Fail "fail" uses [] r"
/* The first fault is kept. The work goes on with harmless values, and its result is dropped. */
static int fail(work *s, $p_fault fault)
{
    if (s->fault == $P_OK) s->fault = fault;
    return 0;
}"

    Choose "choose" uses [Fail] r"
static int64_t choose(work *s, const char *what, int64_t low, int64_t high)
{
    if (low == high || s->fault != $P_OK || !s->chooser || !s->chooser->choose) return low;
    const int64_t choice = s->chooser->choose(s->chooser->context, what, low, high);
    if (low <= choice && choice <= high) return choice;
    fail(s, $P_BAD_CHOICE);
    return low;
}"

    Pick "pick" uses [Choose] r"
/* The position of an enabled edge, or -1 if there is none. */
static int pick(work *s, const char *machine, int edges, const bool enabled[])
{
    int count = 0;
    for (int edge = 0; edge < edges; edge++) count += enabled[edge];
    int64_t skipped = count > 0 ? choose(s, machine, 0, count - 1) : 0;
    for (int edge = 0; edge < edges; edge++) {
        if (enabled[edge] && skipped-- == 0) return edge;
    }
    return -1;
}"

    Number "number" uses [] r"
static int64_t number(int64_t value)
{
    return value;
}"

    InRange "in_range" uses [Fail] r"
static int64_t in_range(work *s, int64_t value, int64_t low, int64_t high)
{
    if (low <= value && value <= high) return value;
    fail(s, $P_OUT_OF_RANGE);
    return low;
}"

    RealInRange "real_in_range" uses [Fail] r"
static double real_in_range(work *s, double value, double low, double high)
{
    if (value < low || value > high) fail(s, $P_OUT_OF_RANGE);
    return value;
}"

    InArray "in_array" uses [Fail] r"
static int64_t in_array(work *s, int64_t index, int64_t size)
{
    return 0 <= index && index < size ? index : fail(s, $P_BAD_INDEX);
}"

    Below "below_limit" uses [Fail] r"
static int64_t below_limit(work *s, int64_t value, int64_t limit)
{
    return 0 <= value && value < limit ? value : fail(s, $P_OUT_OF_RANGE);
}"

    Asserted "asserted" uses [Fail] r"
static int64_t asserted(work *s, bool condition)
{
    return condition ? 0 : fail(s, $P_FALSE_ASSERTION);
}"

    Plus "plus" uses [Fail] r"
static int64_t plus(work *s, int64_t a, int64_t b)
{
    return (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b) ? fail(s, $P_OVERFLOW) : a + b;
}"

    Minus "minus" uses [Fail] r"
static int64_t minus(work *s, int64_t a, int64_t b)
{
    return (b > 0 ? a < INT64_MIN + b : a > INT64_MAX + b) ? fail(s, $P_OVERFLOW) : a - b;
}"

    Product "product" uses [Fail] r"
static int64_t product(work *s, int64_t a, int64_t b)
{
    const bool overflows = a > 0 ? (b > 0 ? a > INT64_MAX / b : b < INT64_MIN / a)
                                 : (b > 0 ? a < INT64_MIN / b : a != 0 && b < INT64_MAX / a);
    return overflows ? fail(s, $P_OVERFLOW) : a * b;
}"

    Quotient "quotient" uses [Fail] r"
/* Rounds down. */
static int64_t quotient(work *s, int64_t a, int64_t b)
{
    if (b == 0) return fail(s, $P_DIVISION_BY_ZERO);
    if (b == -1 && a == INT64_MIN) return fail(s, $P_OVERFLOW);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}"

    Modulo "modulo" uses [Fail] r"
/* Has the sign of the divisor. */
static int64_t modulo(work *s, int64_t a, int64_t b)
{
    if (b == 0) return fail(s, $P_DIVISION_BY_ZERO);
    if (b == -1) return 0;
    return a % b != 0 && (a < 0) != (b < 0) ? a % b + b : a % b;
}"

    Magnitude "magnitude" uses [Minus] r"
static int64_t magnitude(work *s, int64_t a)
{
    return a < 0 ? minus(s, 0, a) : a;
}"

    ShiftedLeft "shifted_left" uses [Fail, Product] r"
static int64_t shifted_left(work *s, int64_t a, int64_t places)
{
    if (places < 0 || places > 63) return fail(s, $P_OUT_OF_RANGE);
    while (places-- > 0) a = product(s, a, 2);
    return a;
}"

    ShiftedRight "shifted_right" uses [Fail] r"
static int64_t shifted_right(work *s, int64_t a, int64_t places)
{
    if (places < 0 || places > 63) return fail(s, $P_OUT_OF_RANGE);
    return a < 0 ? ~(~a >> places) : a >> places;
}"

    Least "least" uses [] r"
static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}"

    Greatest "greatest" uses [] r"
static int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}"

    RealLeast "real_least" uses [] r"
static double real_least(double a, double b)
{
    return a < b ? a : b;
}"

    RealGreatest "real_greatest" uses [] r"
static double real_greatest(double a, double b)
{
    return a > b ? a : b;
}"

    Checked "checked" uses [Fail] r"
static double checked(work *s, double value)
{
    return isfinite(value) ? value : fail(s, $P_OVERFLOW);
}"

    RealQuotient "real_quotient" uses [Fail, Checked] r"
static double real_quotient(work *s, double a, double b)
{
    return b == 0 ? fail(s, $P_DIVISION_BY_ZERO) : checked(s, a / b);
}"

    RealModulo "real_modulo" uses [Checked, RealQuotient] r"
static double real_modulo(work *s, double a, double b)
{
    return checked(s, a - b * floor(real_quotient(s, a, b)));
}"

    Truncated "truncated" uses [Fail] r"
static int64_t truncated(work *s, double value)
{
    return -0x1p63 < value && value < 0x1p63 ? (int64_t)value : fail(s, $P_OVERFLOW);
}"

    RoundedDown "rounded_down" uses [Truncated] r"
static int64_t rounded_down(work *s, double value)
{
    const int64_t whole = truncated(s, value);
    return whole - ((double)whole > value);
}"

    RoundedUp "rounded_up" uses [RoundedDown] r"
static int64_t rounded_up(work *s, double value)
{
    return -rounded_down(s, -value);
}"

    Rounded "rounded" uses [Truncated] r"
static int64_t rounded(work *s, double value)
{
    const int64_t whole = truncated(s, value);
    return whole + (value - (double)whole >= 0.5) - (value - (double)whole <= -0.5);
}"

    HasWeight "has_weight" uses [Fail] r"
static bool has_weight(work *s, double weight)
{
    return weight < 0 ? fail(s, $P_OUT_OF_RANGE) : weight > 0;
}"

    Randint "randint" uses [Fail, Choose] r#"
static int64_t randint(work *s, int64_t low, int64_t high)
{
    if (low > high) fail(s, $P_BAD_DRAW);
    return choose(s, "randint", low, high);
}"#

    Bernoulli "bernoulli" uses [Fail, Choose] r#"
static bool bernoulli(work *s, double chance)
{
    if (chance < 0 || chance > 1) return fail(s, $P_BAD_DRAW);
    return choose(s, "bernoulli", chance == 1, chance > 0) != 0;
}"#

    Drawn "drawn" uses [Fail, Checked] r"
static double drawn(work *s, const char *law, bool is_valid, double a, double b, double c)
{
    if (!is_valid || !s->chooser || !s->chooser->draw) return fail(s, $P_BAD_DRAW);
    return checked(s, s->chooser->draw(s->chooser->context, law, a, b, c));
}"

    Remaining "remaining" uses [Fail] r"
/* What is left of a delay after the step that starts it. */
static int64_t remaining(work *s, int64_t steps)
{
    return steps < 0 ? fail(s, $P_OUT_OF_RANGE) : steps - (steps > 0);
}"

    RealRemaining "real_remaining" uses [RoundedUp, Remaining] r"
static int64_t real_remaining(work *s, double steps)
{
    return remaining(s, steps < 0 ? -1 : rounded_up(s, steps));
}"

    MayRepeat "may_repeat" uses [Fail] r"
static bool may_repeat(work *s, int32_t *rounds)
{
    if (s->fault == $P_OK && (++*rounds > 100000 || ++s->rounds > 10000000)) fail(s, $P_ENDLESS_LOOP);
    return s->fault == $P_OK;
}"

    Truth "truth" uses [] r"
/* A test that faults has no value. That matters only if the rest of its guard is undecided. */
typedef enum { NO, UNKNOWN, YES } truth;"

    TruthOf "truth_of" uses [Truth] r"
static truth truth_of(work *s, $p_fault before, bool value)
{
    const $p_fault fault = s->fault;
    s->fault = before;
    if (fault == $P_OK) return value ? YES : NO;
    s->doubt = fault;
    return UNKNOWN;
}"

    Negated "negated" uses [Truth] r"
static truth negated(truth a)
{
    return (truth)(YES - a);
}"

    Both "both" uses [Truth] r"
static truth both(truth a, truth b)
{
    return a < b ? a : b;
}"

    Either "either" uses [Truth] r"
static truth either(truth a, truth b)
{
    return a > b ? a : b;
}"

    Differ "differ" uses [Truth, Negated, Both, Either] r"
static truth differ(truth a, truth b)
{
    return either(both(a, negated(b)), both(negated(a), b));
}"

    Decided "decided" uses [Fail, Truth] r"
static bool decided(work *s, truth a)
{
    return a == UNKNOWN ? fail(s, s->doubt) : a == YES;
}"
}

#[cfg(test)]
mod tests {
    use super::Helper;

    #[test]
    fn the_table_says_what_each_definition_does() {
        for &helper in Helper::ALL {
            let code: Vec<&str> =
                helper.definition().lines().filter(|line| !line.starts_with("/*")).collect();
            let code = code.join("\n");
            let words: Vec<&str> = code.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
            let is_mentioned = |other: &Helper| *other != helper && words.contains(&other.name());
            let mentioned: Vec<Helper> = Helper::ALL.iter().copied().filter(is_mentioned).collect();
            assert_eq!(helper.uses(), mentioned, "{helper:?}");
            assert!(mentioned.iter().all(|&used| used < helper), "{helper:?}");
            assert!(words.contains(&helper.name()), "{helper:?}");
            assert_eq!(helper.can_fault(), code.contains("(work *s"), "{helper:?}");
            let calls_maths = super::MATHS.iter().any(|function| words.contains(function));
            assert!(!calls_maths || helper.needs_maths(), "{helper:?}");
        }
    }
}
