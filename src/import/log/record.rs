//! What the readers of the formats have in common.

use super::binding::{Binding, integer};
use super::period::Period;
use crate::base::Diagnostic;
use crate::model::log::Cell;

/// Beyond this, the number of a step is no exact `f64`.
const LAST_STEP: f64 = 9e15;

#[derive(Clone, Copy, Default)]
pub enum Moment {
    /// The step after that of the record before.
    #[default]
    Next,
    Step(u64),
    /// The step that its time falls in. Others may fall there too.
    Time(u64),
    /// A step of a waveform, in which each step counts as a row.
    Sample(u64),
}

#[derive(Default)]
pub struct Record {
    pub moment: Moment,
    pub line: u64,
    pub cells: Vec<Cell>,
}

pub trait Records {
    /// Fills in `record`, and says whether there was one more.
    fn read(&mut self, record: &mut Record, binding: &mut Binding<'_>) -> Result<bool, Diagnostic>;

    fn has_titles(&self) -> bool {
        true
    }
}

/// What a column of a table, or a key of an object, stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Ignored,
    /// With its position among the cells.
    Cell(usize),
    Step,
    /// With the length of a step in its unit.
    Time(f64),
}

/// Reads the fields of the records of a table.
pub struct Fields {
    period: Option<Period>,
    clock: Option<String>,
    /// Its whole part is kept apart, since nanoseconds since 1970 are no exact `f64`.
    first_time: Option<(i128, f64)>,
    /// A comma in a number is known to be no separator of thousands.
    pub has_decimal_comma: bool,
}

pub fn whole_step(step: f64) -> Option<u64> {
    ((0.0..LAST_STEP).contains(&step) && step.fract() == 0.0).then_some(step as u64)
}

/// Its whole part, and the rest. A spreadsheet may write a decimal comma.
fn time_in(text: &str) -> Option<(i128, f64)> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let is_plain = !text.starts_with('-') && fraction.bytes().all(|digit| digit.is_ascii_digit());
    match whole.parse::<u64>() {
        Ok(whole) if is_plain => Some((
            whole.into(),
            if fraction == "0" { 0.0 } else { format!("0.{fraction}").parse().ok()? },
        )),
        _ => Some((0, text.replace(',', ".").parse().ok().filter(|time: &f64| time.is_finite())?)),
    }
}

impl Fields {
    pub fn new(period: Option<Period>) -> Fields {
        Fields { period, clock: None, first_time: None, has_decimal_comma: false }
    }

    /// `is_repeated` says that a later column has the same title.
    pub fn role(
        &mut self,
        title: &str,
        is_repeated: bool,
        binding: &mut Binding<'_>,
    ) -> Result<Role, String> {
        let title = binding.name_of_title(title).to_owned();
        let clock = match (Period::unit_in_title(&title), self.period) {
            _ if binding.find(&title).is_some() && !is_repeated => None,
            (_, None) if title.eq_ignore_ascii_case("step") => Some(Role::Step),
            (Some(unit), Some(period)) => Some(Role::Time(period.in_units_of(unit))),
            _ => None,
        };
        match (clock, &self.clock) {
            (None, _) => Ok(binding.bind(&title)?.map_or(Role::Ignored, Role::Cell)),
            (Some(_), Some(other)) => Err(format!("both `{other}` and `{title}` tell the time")),
            (Some(clock), None) => {
                self.clock = Some(title);
                Ok(clock)
            }
        }
    }

    pub fn read(
        &mut self,
        role: Role,
        text: &str,
        record: &mut Record,
        binding: &Binding<'_>,
    ) -> Result<(), String> {
        match role {
            Role::Ignored => {}
            Role::Cell(position) => record.cells[position] = binding.parse(position, text)?,
            Role::Step => {
                let step = integer(text).and_then(|step| whole_step(step as f64));
                record.moment = Moment::Step(
                    step.ok_or_else(|| format!("`{text}` is not the number of a step; write all its digits, and nothing else"))?,
                );
            }
            Role::Time(period) => {
                if let Some((whole, rest)) =
                    text.split_once(',').filter(|_| !self.has_decimal_comma)
                {
                    if rest.len() == 3 && whole.len() <= 3 && whole != "0" {
                        return Err(format!(
                            "the comma in `{text}` may be decimal or part thousands; save the times without it"
                        ));
                    }
                    self.has_decimal_comma = true;
                }
                let (whole, fraction) =
                    time_in(text).ok_or_else(|| format!("`{text}` is not a time"))?;
                let first = *self.first_time.get_or_insert((whole, fraction));
                // Half a period rounds up, even where the division has come out just below it.
                let step = whole_step(
                    (((whole - first.0) as f64 + (fraction - first.1)) / period + 0.500001).floor(),
                );
                record.moment = Moment::Time(step.ok_or_else(|| {
                    format!("the time {text} is before the first, or too long after it")
                })?);
            }
        }
        Ok(())
    }

    /// Fails if the record that has been read should have told the time.
    pub fn check_moment(&self, record: &Record) -> Result<(), String> {
        match (&self.clock, record.moment) {
            (Some(clock), Moment::Next) => Err(format!("this row has no `{clock}`")),
            (None, _) if self.period.is_some() => {
                Err("--period needs a column such as `time` or `Time [ms]`".to_owned())
            }
            _ => Ok(()),
        }
    }
}
