//! The helpers that firmware calls. A file defines only those that it needs.

/// Each uses only those before it. `$w` is 32 or 64, and `$p` and `$P` are the prefix of the public names.
const HELPERS: &[(&str, &str)] = &[
    ("fail", "
/* The first fault is kept. The step goes on with harmless values, and its result is dropped. */
static void fail(work *s, $p_fault fault)
{
    if (s->fault == $P_OK) {
        s->fault = fault;
    }
}"),
    ("is_bool", "
/* A corrupt bool may be read only as a byte. */
static bool is_bool(const bool *flag)
{
    const unsigned char *const byte = (const unsigned char *)flag;
    return *byte <= 1U;
}"),
    ("as_number", "
static int32_t as_number(bool flag)
{
    return flag ? 1 : 0;
}"),
    ("in_range$w", "
static int$w_t in_range$w(work *s, int$w_t value, int$w_t low, int$w_t high)
{
    int$w_t result = value;
    if ((value < low) || (value > high)) {
        fail(s, $P_OUT_OF_RANGE);
        result = low;
    }
    return result;
}"),
    ("below$w", "
static int$w_t below$w(work *s, int$w_t value, int$w_t limit, $p_fault fault)
{
    int$w_t result = value;
    if ((value < 0) || (value >= limit)) {
        fail(s, fault);
        result = 0;
    }
    return result;
}"),
    ("nonzero$w", "
static int$w_t nonzero$w(work *s, int$w_t divisor)
{
    int$w_t result = divisor;
    if (divisor == 0) {
        fail(s, $P_DIVISION_BY_ZERO);
        result = 1;
    }
    return result;
}"),
    ("quotient$w", "
/* Rounds down. */
static int$w_t quotient$w(int$w_t a, int$w_t b)
{
    int$w_t result = a / b;
    if (((a % b) != 0) && ((a < 0) != (b < 0))) {
        result--;
    }
    return result;
}"),
    ("modulo$w", "
/* Has the sign of the divisor. */
static int$w_t modulo$w(int$w_t a, int$w_t b)
{
    int$w_t result = (b == -1) ? 0 : (a % b);
    if ((result != 0) && ((a < 0) != (b < 0))) {
        result += b;
    }
    return result;
}"),
    ("least$w", "
static int$w_t least$w(int$w_t a, int$w_t b)
{
    return (a < b) ? a : b;
}"),
    ("greatest$w", "
static int$w_t greatest$w(int$w_t a, int$w_t b)
{
    return (a > b) ? a : b;
}"),
    ("bit_and$w", "
static int$w_t bit_and$w(int$w_t a, int$w_t b)
{
    const uint$w_t bits = (uint$w_t)a & (uint$w_t)b;
    return (int$w_t)bits;
}"),
    ("bit_or$w", "
static int$w_t bit_or$w(int$w_t a, int$w_t b)
{
    const uint$w_t bits = (uint$w_t)a | (uint$w_t)b;
    return (int$w_t)bits;
}"),
    ("bit_xor$w", "
static int$w_t bit_xor$w(int$w_t a, int$w_t b)
{
    const uint$w_t bits = (uint$w_t)a ^ (uint$w_t)b;
    return (int$w_t)bits;
}"),
    ("shifted_left$w", "
static int$w_t shifted_left$w(int$w_t a, int$w_t places)
{
    const uint$w_t bits = (uint$w_t)a << (uint$w_t)places;
    return (int$w_t)bits;
}"),
    ("shifted_right$w", "
/* Rounds down. */
static int$w_t shifted_right$w(int$w_t a, int$w_t places)
{
    const int$w_t positive = (a < 0) ? (-1 - a) : a;
    const uint$w_t bits = (uint$w_t)positive >> (uint$w_t)places;
    return (a < 0) ? (-1 - (int$w_t)bits) : (int$w_t)bits;
}"),
    ("fits", "
static bool fits(work *s, bool overflows)
{
    if (overflows) {
        fail(s, $P_OVERFLOW);
    }
    return !overflows;
}"),
    ("checked_sum", "
static int64_t checked_sum(work *s, int64_t a, int64_t b)
{
    return fits(s, (b > 0) ? (a > (INT64_MAX - b)) : (a < (INT64_MIN - b))) ? (a + b) : 0;
}"),
    ("checked_difference", "
static int64_t checked_difference(work *s, int64_t a, int64_t b)
{
    return fits(s, (b > 0) ? (a < (INT64_MIN + b)) : (a > (INT64_MAX + b))) ? (a - b) : 0;
}"),
    ("checked_product", "
static int64_t checked_product(work *s, int64_t a, int64_t b)
{
    bool overflows;
    if (a > 0) {
        overflows = (b > 0) ? (a > (INT64_MAX / b)) : (b < (INT64_MIN / a));
    } else {
        overflows = (b > 0) ? (a < (INT64_MIN / b)) : ((a != 0) && (b < (INT64_MAX / a)));
    }
    return fits(s, overflows) ? (a * b) : 0;
}"),
    ("checked_quotient", "
static int64_t checked_quotient(work *s, int64_t a, int64_t b)
{
    return fits(s, (a == INT64_MIN) && (b == -1)) ? quotient64(a, b) : 0;
}"),
    ("checked_shift", "
static int64_t checked_shift(work *s, int64_t a, int64_t places)
{
    const int64_t result = shifted_left64(a, places);
    return fits(s, shifted_right64(result, places) != a) ? result : 0;
}"),
    ("may_repeat", "
static bool may_repeat(work *s, int32_t rounds)
{
    if (rounds > 100000) {
        fail(s, $P_ENDLESS_LOOP);
    }
    return s->fault == $P_OK;
}"),
    ("real_least", "
static double real_least(double a, double b)
{
    return (a < b) ? a : b;
}"),
    ("real_greatest", "
static double real_greatest(double a, double b)
{
    return (a > b) ? a : b;
}"),
    ("real_finite", "
static double real_finite(work *s, double value)
{
    return fits(s, !((value >= -DBL_MAX) && (value <= DBL_MAX))) ? value : 0.0;
}"),
    ("real_nonzero", "
static double real_nonzero(work *s, double divisor)
{
    double result = divisor;
    if (!((divisor < 0.0) || (divisor > 0.0))) {
        fail(s, $P_DIVISION_BY_ZERO);
        result = 1.0;
    }
    return result;
}"),
    ("real_in_range", "
static double real_in_range(work *s, double value, double low, double high)
{
    double result = value;
    if ((value < low) || (value > high)) {
        fail(s, $P_OUT_OF_RANGE);
        result = low;
    }
    return result;
}"),
    ("truncated", "
static int64_t truncated(work *s, double value)
{
    return fits(s, (value <= -9223372036854775808.0) || (value >= 9223372036854775808.0)) ? (int64_t)value : 0;
}"),
    ("rounded_down", "
static int64_t rounded_down(work *s, double value)
{
    const int64_t whole = truncated(s, value);
    return ((double)whole > value) ? (whole - 1) : whole;
}"),
    ("rounded_up", "
static int64_t rounded_up(work *s, double value)
{
    const int64_t whole = truncated(s, value);
    return ((double)whole < value) ? (whole + 1) : whole;
}"),
    ("rounded", "
static int64_t rounded(work *s, double value)
{
    const int64_t whole = truncated(s, value);
    const double rest = value - (double)whole;
    return (rest >= 0.5) ? (whole + 1) : ((rest <= -0.5) ? (whole - 1) : whole);
}"),
    ("truth", "
/* A test that faults has no value. That matters only if the rest of its guard is undecided. */
typedef enum { NO, UNKNOWN, YES } truth;"),
    ("known", "
static truth known(bool value)
{
    return value ? YES : NO;
}"),
    ("truth_of", "
static truth truth_of(work *s, $p_fault before, bool value)
{
    truth result = known(value);
    if (s->fault != $P_OK) {
        s->doubt = s->fault;
        result = UNKNOWN;
    }
    s->fault = before;
    return result;
}"),
    ("negated", "
static truth negated(truth a)
{
    return (a == UNKNOWN) ? a : known(a == NO);
}"),
    ("both", "
static truth both(truth a, truth b)
{
    return (a < b) ? a : b;
}"),
    ("either", "
static truth either(truth a, truth b)
{
    return (a > b) ? a : b;
}"),
    ("differ", "
static truth differ(truth a, truth b)
{
    return either(both(a, negated(b)), both(negated(a), b));
}"),
    ("decided", "
static bool decided(work *s, truth a)
{
    if (a == UNKNOWN) {
        fail(s, s->doubt);
    }
    return a == YES;
}"),
];

/// The name and the definition of each, in both widths where it has two.
pub fn helpers() -> impl Iterator<Item = (String, String)> {
    HELPERS.iter().flat_map(|(name, definition)| {
        let widths = if name.contains("$w") { &["32", "64"][..] } else { &[""] };
        widths.iter().map(move |width| {
            (name.replace("$w", width), definition.trim_start().replace("$w", width) + "\n")
        })
    })
}
