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
    first_time: Option<f64>,
}

pub fn whole_step(step: f64) -> Option<u64> {
    ((0.0..LAST_STEP).contains(&step) && step.fract() == 0.0).then_some(step as u64)
}

impl Fields {
    pub fn new(period: Option<Period>) -> Fields {
        Fields { period, clock: None, first_time: None }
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
        // A spreadsheet may write a decimal comma.
        let number = || text.parse().or_else(|_| text.replace(',', ".").parse::<f64>()).ok();
        match role {
            Role::Ignored => {}
            Role::Cell(position) => record.cells[position] = binding.parse(position, text)?,
            Role::Step => {
                let step = integer(text).and_then(|step| whole_step(step as f64));
                record.moment = Moment::Step(
                    step.ok_or_else(|| format!("`{text}` is not the number of a step"))?,
                );
            }
            Role::Time(period) => {
                let time = number()
                    .filter(|time| time.is_finite())
                    .ok_or_else(|| format!("`{text}` is not a time"))?;
                let step =
                    whole_step(((time - *self.first_time.get_or_insert(time)) / period).round());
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
