//! Recognizes the time at which something was written. Any other time, such as an expiry, is data.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

/// A server may round a time down to the minute.
const ROUNDING_TOLERANCE: Duration = Duration::from_mins(1);
const CLOCK_TOLERANCE: Duration = Duration::from_secs(5);
const MAX_ZONE_OFFSET: Duration = Duration::from_hours(14);
const DATE_LENGTH: usize = "2027-01-01".len();

/// The period in which the observed writes were made.
pub(super) struct WritePeriod {
    times: RangeInclusive<SystemTime>,
    /// A time with no time zone is in UTC or in this zone, which a server inherits.
    local_zone: TimeZone,
}

impl WritePeriod {
    pub fn new(start: SystemTime, end: SystemTime) -> Self {
        Self { times: start - ROUNDING_TOLERANCE..=end + CLOCK_TOLERANCE, local_zone: TimeZone::system() }
    }

    /// Removes each ISO 8601 date and time that is in this period.
    pub fn remove_times(&self, text: &str) -> String {
        let (start, end) = (*self.times.start(), *self.times.end());
        [start - MAX_ZONE_OFFSET, end, end + MAX_ZONE_OFFSET].into_iter().fold(text.into(), |text, time| {
            let timestamp = humantime::format_rfc3339_seconds(time).to_string();
            let date = &timestamp[..DATE_LENGTH];
            let mut parts = text.split(date);
            let mut result = String::from(parts.next().unwrap_or_default());
            for part in parts {
                let (time, rest) = split_leading_time(part);
                if !time.is_empty() && self.contains_date_time(&[date, time].concat()) {
                    result += rest;
                } else {
                    result.extend([date, part]);
                }
            }
            result
        })
    }

    /// Whether `number` is a Unix time in this period, in seconds or a fraction of them.
    pub fn contains_epoch(&self, number: f64) -> bool {
        let durations = [1.0, 1e3, 1e6, 1e9].into_iter().flat_map(|scale| Duration::try_from_secs_f64(number / scale));
        durations
            .flat_map(|duration| SystemTime::UNIX_EPOCH.checked_add(duration))
            .any(|time| self.times.contains(&time))
    }

    fn contains_date_time(&self, text: &str) -> bool {
        let contains = |time: Timestamp| time.try_into().is_ok_and(|time: SystemTime| self.times.contains(&time));
        if let Ok(time) = text.parse() {
            return contains(time);
        }
        text.parse().is_ok_and(|time: civil::DateTime| {
            [&TimeZone::UTC, &self.local_zone].iter().flat_map(|zone| zone.to_timestamp(time)).any(contains)
        })
    }
}

/// Splits `text`, which follows a date, after its time of day. The first part is empty if there is none.
fn split_leading_time(text: &str) -> (&str, &str) {
    let Some(time) = text.strip_prefix(['T', ' ']).filter(|time| time.as_bytes().get(2) == Some(&b':')) else {
        return ("", text);
    };
    let rest = time.trim_start_matches(|character: char| character.is_ascii_digit() || ":.+-Z".contains(character));
    text.split_at(text[..text.len() - rest.len()].trim_end_matches([':', '.', '+', '-']).len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_period() -> WritePeriod {
        let [start, end] =
            ["2027-03-01T11:58:00Z", "2027-03-01T12:00:00Z"].map(|time| humantime::parse_rfc3339(time).unwrap());
        WritePeriod { local_zone: TimeZone::fixed(jiff::tz::offset(9)), ..WritePeriod::new(start, end) }
    }

    #[test]
    fn time_is_removed_only_if_it_is_in_the_period() {
        for (text, is_removed) in [
            ("2027-03-01 11:59:58", true),
            ("2027-03-01T20:59:58.123456", true),
            ("2027-03-01T13:00:00+01:00", true),
            ("2027-03-01T12:30:00", false),
            ("2027-03-01T13:00:00", false),
            ("2027-03-01T21:30", false),
            ("2027-03-01T11:30:00Z", false),
            ("2027-03-01T13:00:00Z", false),
        ] {
            assert_eq!(create_period().remove_times(text), if is_removed { "" } else { text });
        }
    }

    #[test]
    fn punctuation_and_dates_remain() {
        let text = create_period().remove_times("Due 2027-03-01. Closed 2027-03-01 11:59:58.");
        assert_eq!(text, "Due 2027-03-01. Closed .");
    }
}
