//! The time that one step of a model takes on a device.

const UNITS: [(&str, f64); 14] = [
    ("seconds", 1.0),
    ("milliseconds", 1e-3),
    ("millis", 1e-3),
    ("microseconds", 1e-6),
    ("micros", 1e-6),
    ("nanoseconds", 1e-9),
    ("s", 1.0),
    ("sec", 1.0),
    ("ms", 1e-3),
    ("us", 1e-6),
    ("µs", 1e-6),
    ("μs", 1e-6),
    ("ns", 1e-9),
    ("ps", 1e-12),
];

#[derive(Clone, Copy, Debug)]
pub struct Period {
    amount: f64,
    /// In seconds. Without one, it has the unit of the log.
    unit: Option<f64>,
}

fn seconds_in(unit: &str) -> Option<f64> {
    UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, seconds)| *seconds)
}

impl Period {
    pub fn parse(text: &str) -> Result<Period, String> {
        let digits = text.trim_end_matches(char::is_alphabetic);
        let (amount, unit) = (
            digits.trim().parse().ok().filter(|amount: &f64| amount.is_normal() && *amount > 0.0),
            &text[digits.len()..],
        );
        match (amount, seconds_in(unit)) {
            (Some(amount), seconds) if seconds.is_some() || unit.is_empty() => {
                Ok(Period { amount, unit: seconds })
            }
            _ => {
                Err("give a time such as 1ms or 20us, or a number in the log's own unit".to_owned())
            }
        }
    }

    /// If `title` is one such as `time`, `Time [ms]`, `timestamp_us` or `millis`: its unit, in seconds.
    pub fn unit_in_title(title: &str) -> Option<f64> {
        let title = title.to_lowercase();
        let Some(rest) =
            ["timestamp", "time"].into_iter().find_map(|word| title.strip_prefix(word))
        else {
            return seconds_in(&title).filter(|_| title.len() > 3);
        };
        match rest.trim_matches([' ', '_', '/', '[', ']', '(', ')']) {
            "" => Some(1.0),
            unit => seconds_in(unit),
        }
    }

    pub fn in_units_of(self, seconds: f64) -> f64 {
        let length = self.unit.map_or(self.amount, |unit| self.amount * unit / seconds);
        // Powers of ten are no exact doubles, but their ratios are meant to be.
        if (length - length.round()).abs() < 1e-12 * length { length.round() } else { length }
    }
}
