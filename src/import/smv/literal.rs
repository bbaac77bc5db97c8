//! The values of numbers and word constants. Each error is a message.

use num_bigint::BigInt;

use crate::model::value::{ProgramValue, WordType};

pub const MOST_WORD_BITS: usize = 4096;

pub fn digits(digits: &str, radix: u32) -> Result<BigInt, String> {
    (digits.len() <= MOST_WORD_BITS)
        .then(|| BigInt::parse_bytes(digits.as_bytes(), radix))
        .flatten()
        .ok_or_else(|| {
            format!("this is not a number in base {radix} of at most {MOST_WORD_BITS} digits")
        })
}

/// Such as `0ub4_1010`, `0sd8_5` or `0h_ff`.
pub fn word_constant(text: &str) -> Result<ProgramValue, String> {
    let (head, written) = text.split_once('_').unwrap_or_default();
    let (is_signed, head, written) = (
        head.starts_with("0s"),
        head[1..].trim_start_matches(['u', 's']),
        written.replace('_', ""),
    );
    let radix: u32 = match head.as_bytes()[0].to_ascii_lowercase() {
        b'b' => 2,
        b'o' => 8,
        b'd' => 10,
        _ => 16,
    };
    let number = digits(&written, radix)?;
    let implied = (radix != 10).then(|| written.len() * radix.ilog2() as usize);
    let width = if head.len() > 1 { head[1..].parse().ok() } else { implied };
    let Some(width) = width.filter(|width| (1..=MOST_WORD_BITS).contains(width)) else {
        return Err(format!("a word constant needs a width from 1 to {MOST_WORD_BITS}"));
    };
    // A signed decimal is a magnitude, and the most negative one is written with a minus.
    let fits = if is_signed && radix == 10 {
        number <= BigInt::from(1) << (width - 1)
    } else {
        number.bits() <= width as u64
    };
    if !fits {
        return Err(format!("this does not fit in {width} bits"));
    }
    Ok(WordType { is_signed, width }.wrap(&number))
}
