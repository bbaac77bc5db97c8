//! A log as a Value Change Dump. Step k has the values at k periods, after all changes at that time.

use std::collections::BTreeMap;
use std::io::BufRead;

use rustc_hash::FxHashMap;
use vcd::{Command, IdCode, ParseError, Parser, ReferenceIndex, Value, VarType};

use super::binding::Binding;
use super::period::Period;
use super::record::{Moment, Record, Records, whole_step};
use crate::base::{Diagnostic, Severity};
use crate::model::code::Word;
use crate::model::log::Cell;

/// A variable of the dump, or one of its bits.
#[derive(Clone, Copy, PartialEq)]
struct Source {
    code: IdCode,
    width: u32,
    is_integer: bool,
    /// Counted from the least significant.
    bit: Option<u32>,
}

pub struct Waveform<R> {
    parser: Parser<R>,
    /// By code, each cell that it fills.
    cells_of: FxHashMap<IdCode, Vec<(usize, Source)>>,
    period: f64,
    cells: Vec<Cell>,
    /// The last time and its line, unless the dump has ended.
    now: Option<(u64, u64)>,
    /// The last record, for the steps up to the end of the dump.
    sampled: Option<(u64, Vec<Cell>)>,
}

fn misread(cause: &std::io::Error, binding: &Binding<'_>) -> Diagnostic {
    match cause.get_ref().and_then(|inner| inner.downcast_ref::<ParseError>()) {
        Some(error) => binding.error_at(error.line(), format!("this is not VCD: {}", error.kind())),
        None => binding.unreadable(cause),
    }
}

/// The name in the model of the variable at `path`, which is its longest end that the model has, and
/// a rank: 0 if the user has given it that name, and else higher the more scopes lie above.
fn model_name(path: &[String], index: &str, binding: &Binding<'_>) -> Option<(String, usize)> {
    (0..path.len()).find_map(|above| {
        let name = path[above..].join(".") + index;
        let (rank, name) =
            (if binding.renamed(&name) == name { above + 1 } else { 0 }, binding.renamed(&name));
        // An index is often written in round brackets, since square ones select bits.
        let in_square_brackets = name.replace('(', "[").replace(')', "]");
        let of_delay = in_square_brackets.replace("[delay]", "(delay)");
        [name.to_owned(), of_delay]
            .into_iter()
            .find(|name| binding.find(name).is_some())
            .map(|name| (name, rank))
    })
}

/// Each name in the model that a variable has, with its depth.
fn sources_in(
    path: &[String],
    whole: Source,
    index: Option<ReferenceIndex>,
    binding: &Binding<'_>,
) -> Vec<(String, usize, Source)> {
    let named = |index: &str, source: Source| {
        model_name(path, index, binding).map(|(name, depth)| (name, depth, source))
    };
    let [high, low] = match index {
        Some(ReferenceIndex::BitSelect(bit)) => {
            return Vec::from_iter(named(&format!("[{bit}]"), whole));
        }
        Some(ReferenceIndex::Range(high, low)) => [high, low].map(i64::from),
        None => [i64::from(whole.width) - 1, 0],
    };
    let bit = |bit: u32| {
        named(
            &format!("[{}]", low + i64::from(bit) * if high < low { -1 } else { 1 }),
            Source { bit: Some(bit), ..whole },
        )
    };
    named("", whole).map_or_else(
        || (0..whole.width.min(1 << 12)).filter_map(bit).collect(),
        |found| vec![found],
    )
}

impl<R: BufRead> Waveform<R> {
    pub fn new(
        text: R,
        period: Option<Period>,
        binding: &mut Binding<'_>,
    ) -> Result<Self, Diagnostic> {
        let (mut parser, mut path, mut unit) = (Parser::new(text), Vec::new(), 1.0);
        let mut candidates = BTreeMap::<String, Vec<(usize, String, Source)>>::new();
        while let Some(command) =
            parser.next().transpose().map_err(|cause| misread(&cause, binding))?
        {
            match command {
                Command::Timescale(amount, scale) => unit = f64::from(amount) * scale.fraction(),
                Command::ScopeDef(_, name) => path.push(name),
                Command::Upscope => _ = path.pop(),
                Command::VarDef(kind, width, code, name, index) if kind != VarType::Parameter => {
                    // Verilog escapes a name that has other characters than an identifier.
                    path.push(name.strip_prefix('\\').unwrap_or(&name).to_owned());
                    let found = sources_in(
                        &path,
                        Source { code, width, is_integer: kind == VarType::Integer, bit: None },
                        index,
                        binding,
                    );
                    if found.is_empty() {
                        binding.ignore(&name);
                    }
                    for (name, depth, source) in found {
                        candidates.entry(name).or_default().push((depth, path.join("."), source));
                    }
                    path.pop();
                }
                Command::Enddefinitions => break,
                _ => {}
            }
        }
        let mut cells_of = FxHashMap::<IdCode, Vec<_>>::default();
        for (name, mut found) in candidates {
            found.sort_by_key(|candidate| candidate.0);
            let (depth, first, source) = &found[0];
            if let Some((_, second, _)) =
                found.iter().find(|other| other.0 == *depth && other.2 != *source)
            {
                let help = format!("`--column '{first}={name}'` picks one");
                return Err(Diagnostic::error(format!(
                    "both `{first}` and `{second}` could be `{name}`"
                ))
                .with_help(Some(help)));
            }
            let position = binding.bind(&name).map_err(Diagnostic::error)?;
            cells_of
                .entry(source.code)
                .or_default()
                .extend(position.map(|position| (position, *source)));
        }
        let period = match period {
            Some(period) => period.in_units_of(unit),
            None if unit == 1.0 || binding.bound.is_empty() => {
                binding.hint = Some(Diagnostic::new(
                    Severity::Warning,
                    "each unit of the dump's time counts as a step; `--period` gives another length",
                    None,
                ));
                1.0
            }
            None => {
                return Err(Diagnostic::error(
                    "a VCD file needs the time of a step, as in `--period 10ns`",
                ));
            }
        };
        let now = Some((0, parser.line()));
        Ok(Waveform {
            parser,
            cells_of,
            period,
            cells: vec![None; binding.bound.len()],
            now,
            sampled: None,
        })
    }

    /// `bits` has the most significant first. An unknown bit leaves its cell unobserved.
    fn change_bits(
        &mut self,
        code: IdCode,
        bits: &[Value],
        binding: &Binding<'_>,
    ) -> Result<(), String> {
        let digit = |value: &Value| {
            [Value::V0, Value::V1]
                .iter()
                .position(|known| known == value)
                .map(|digit| digit as i128)
        };
        for &(position, Source { width, is_integer, bit, .. }) in
            self.cells_of.get(&code).into_iter().flatten()
        {
            let column = binding.column(position);
            let number = match bit {
                None => bits.iter().try_fold(0i128, |number, bit| {
                    Some(number.saturating_mul(2).saturating_add(digit(bit)?))
                }),
                // Leading zeros are left out, and so are leading bits that are unknown like the first.
                Some(bit) => bits
                    .iter()
                    .rev()
                    .nth(bit as usize)
                    .map_or_else(|| digit(bits.first()?).and(Some(0)), digit),
            };
            let is_negative = |number: i128| {
                column.least.map_or(is_integer || width == 64, |least| least < 0)
                    && bit.is_none()
                    && (2..=64).contains(&width)
                    && number >> (width - 1) == 1
            };
            let number = number
                .map(|number| if is_negative(number) { number - (1 << width) } else { number });
            self.cells[position] = number
                .map(Word::try_from)
                .transpose()
                .map_err(|_| format!("`{}` has more than 64 bits", column.name))?;
        }
        Ok(())
    }

    fn change_text(
        &mut self,
        code: IdCode,
        text: &str,
        binding: &Binding<'_>,
    ) -> Result<(), String> {
        for &(position, _) in self.cells_of.get(&code).into_iter().flatten() {
            let other_ways = |message: String| match text {
                "x" | "z" | "NaN" => Ok(None),
                _ => binding
                    .parse(position, &text.replace('(', "[").replace(')', "]"))
                    .or(Err(message)),
            };
            self.cells[position] = binding.parse(position, text).or_else(other_ways)?;
        }
        Ok(())
    }

    /// Applies the changes up to the next time, and gives that.
    fn next_time(&mut self, binding: &Binding<'_>) -> Result<Option<u64>, Diagnostic> {
        while let Some(command) =
            self.parser.next().transpose().map_err(|cause| misread(&cause, binding))?
        {
            match command {
                Command::Timestamp(time) => return Ok(Some(time)),
                Command::ChangeScalar(code, bit) => self.change_bits(code, &[bit], binding),
                Command::ChangeVector(code, bits) => {
                    self.change_bits(code, &Vec::from_iter(bits.iter()), binding)
                }
                Command::ChangeReal(code, number) => {
                    self.change_text(code, &number.to_string(), binding)
                }
                Command::ChangeString(code, text) => self.change_text(code, &text, binding),
                _ => Ok(()),
            }
            .map_err(|message| binding.error_at(self.parser.line() - 1, message))?;
        }
        Ok(None)
    }
}

impl<R: BufRead> Records for Waveform<R> {
    fn read(&mut self, record: &mut Record, binding: &mut Binding<'_>) -> Result<bool, Diagnostic> {
        while let Some((time, line)) = self.now {
            self.now = self.next_time(binding)?.map(|next| (next, self.parser.line() - 1));
            let periods = time as f64 / self.period;
            let step = whole_step(periods.ceil()).ok_or_else(|| {
                binding.error_at(line, "this time is too many periods after the start")
            })?;
            let (step, cells) = match (self.now, &self.sampled) {
                (Some((next, line)), _) if next < time => {
                    return Err(binding.error_at(line, "this time is before the last"));
                }
                (Some((next, _)), _) if next as f64 / self.period <= step as f64 => continue,
                (Some(_), Some((_, cells))) if *cells == self.cells => continue,
                (Some(_), _) => (step, &self.cells),
                (None, _) if periods == step as f64 => (step, &self.cells),
                // The dump ends before the next step.
                (None, Some((last, cells))) if last + 1 < step => (step - 1, cells),
                (None, _) => break,
            };
            (record.moment, record.line) = (Moment::Sample(step), line);
            record.cells.clone_from(cells);
            self.sampled = Some((step, record.cells.clone()));
            return Ok(true);
        }
        Ok(false)
    }
}
