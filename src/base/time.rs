//! Points in time. This is the only module that knows chrono.

use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

use crate::testing::seam::seam;
use crate::{Error, Result};

/// A moment in UTC, to the millisecond. It prints as RFC 3339: `2027-01-02T03:04:05.678Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[derive(schemars::JsonSchema)]
#[schemars(with = "String")]
pub struct Timestamp(i64);

impl Timestamp {
    pub(crate) const EPOCH: Self = Self(0);
    /// The last moment with a four-digit year, which is all that RFC 3339 can write.
    const LAST_MILLIS: i64 = 253_402_300_799_999;

    pub(crate) fn now() -> Self {
        seam!(|world| world.now());
        Self::of(SystemTime::now())
    }

    /// A clock that is set before 1970 reads as 1970.
    fn of(time: SystemTime) -> Self {
        let millis = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
        Self::from_unix_millis(millis.try_into().unwrap_or(i64::MAX))
    }

    pub(crate) fn from_unix_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::LAST_MILLIS))
    }

    /// Milliseconds since 1970 began.
    pub fn unix_millis(self) -> i64 {
        self.0
    }

    pub(crate) fn plus_secs(self, secs: u64) -> Self {
        Self::from_unix_millis(self.0.saturating_add_unsigned(secs.saturating_mul(1000)))
    }

    /// The time from `earlier` to this moment; none if a clock ran backwards between them.
    pub(crate) fn since(self, earlier: Self) -> Span {
        Span(u64::try_from(self.0 - earlier.0).unwrap_or(0))
    }

    /// Reads what a person types: a timestamp, or an age such as `90m` counted back from `now`.
    pub(crate) fn parse_relative(text: &str, now: Self) -> Result<Self> {
        match length_secs(text) {
            Some(secs) => Ok(Self::from_unix_millis(now.0 - secs * 1000)),
            None => text.parse().map_err(|error: Error| error.hint("or give an age, such as 2h")),
        }
    }

    /// Reads the next time of day such as `07:00`, by the local clock, or a length of time from `now`.
    pub(crate) fn parse_ahead(text: &str, now: Self) -> Result<Self> {
        let today = now.local().0.date();
        let times = today.iter_days().take(3).filter_map(|day| Day(day).at(text)?.in_local_zone());
        let later =
            length_secs(text.trim()).map(|secs| Self::from_unix_millis(now.0 + secs * 1000));
        later.into_iter().chain(times).find(|time| *time > now).ok_or_else(|| {
            Error::input(format!("{text:?} is no time that is yet to come"))
                .hint("give a time of day such as 07:00, or a length of time such as 90m")
        })
    }

    pub(crate) fn from_unix_secs(secs: f64) -> Self {
        Self::from_unix_millis((secs * 1000.0) as i64)
    }

    /// Whole seconds since 1970 began, in the type that other programs' JSON has them.
    pub(crate) fn unix_secs(self) -> f64 {
        (self.0 / 1000) as f64
    }

    /// What a clock in this machine's time zone shows. Machines are handed the result.
    pub(crate) fn local(self) -> WallClock {
        WallClock(self.utc().with_timezone(&Local).naive_local())
    }

    /// What a clock that keeps UTC shows.
    pub(crate) fn universal(self) -> WallClock {
        WallClock(self.utc().naive_utc())
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).expect("every constructor clamps to chrono's range")
    }
}

/// The seconds in a length of time such as `90m`.
fn length_secs(text: &str) -> Option<i64> {
    let in_unit =
        |(unit, secs)| Some(i64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * secs);
    [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)].into_iter().find_map(in_unit)
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.utc().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

/// Reads RFC 3339, or a date with an optional time of day, which is taken as UTC.
impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let without_offset = || {
            let text = text.trim_end_matches('Z').replace(' ', "T");
            let timed = |format| NaiveDateTime::parse_from_str(&text, format).ok();
            timed("%Y-%m-%dT%H:%M:%S%.f")
                .or_else(|| timed("%Y-%m-%dT%H:%M"))
                .or_else(|| text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0))
        };
        DateTime::parse_from_rfc3339(text)
            .ok()
            .map(|time| time.naive_utc())
            .or_else(without_offset)
            .map(|time| Self::from_unix_millis(time.and_utc().timestamp_millis()))
            .ok_or_else(|| {
                Error::input(format!("{text:?} is not a time"))
                    .hint("write it as 2027-01-02T03:04:05Z, or as a UTC date such as 2027-01-02")
            })
    }
}

/// A date and a time of day, in no time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WallClock(NaiveDateTime);

impl WallClock {
    /// The moment at which this machine's clock shows it, if it ever does.
    pub fn in_local_zone(self) -> Option<Timestamp> {
        Some(Timestamp::from_unix_millis(
            self.0.and_local_timezone(Local).earliest()?.timestamp_millis(),
        ))
    }

    pub fn day(self) -> Day {
        Day(self.0.date())
    }

    /// Spelled by a `strftime` pattern.
    pub fn format(self, pattern: &'static str) -> String {
        self.0.format(pattern).to_string()
    }
}

/// A calendar day. It prints as `2027-01-02`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[derive(schemars::JsonSchema)]
#[schemars(with = "String")]
pub(crate) struct Day(NaiveDate);

impl Day {
    /// Negative if `earlier` is in fact later.
    pub fn days_since(self, earlier: Self) -> i64 {
        (self.0 - earlier.0).num_days()
    }

    /// This day, and then each one before it.
    pub fn and_earlier(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.0), NaiveDate::pred_opt).map(Self)
    }

    /// The moment of this day at `HH:MM`, if that is a time.
    pub fn at(self, time: &str) -> Option<WallClock> {
        Some(WallClock(self.0.and_time(time.trim().parse().ok()?)))
    }

    /// Spelled by a `strftime` pattern.
    pub fn format(self, pattern: &'static str) -> String {
        self.0.format(pattern).to_string()
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Day {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().ok().filter(|_| text.len() == 10).map(Self).ok_or_else(|| {
            Error::input(format!("{text:?} is not a date")).hint("write it as 2027-01-02")
        })
    }
}

crate::base::json::as_text!(Timestamp, Day);

/// A length of time in milliseconds. It prints in its two largest units: `1h 05m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Span(pub u64);

impl Span {
    pub fn from_secs(secs: u64) -> Self {
        Self(secs.saturating_mul(1000))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let secs = self.0 / 1000;
        f.pad(&match secs {
            0..10 => format!("{secs}.{}s", self.0 % 1000 / 100),
            10..60 => format!("{secs}s"),
            60..3600 => format!("{}m {:02}s", secs / 60, secs % 60),
            3600..86_400 => format!("{}h {:02}m", secs / 3600, secs / 60 % 60),
            _ => format!("{}d {:02}h", secs / 86_400, secs / 3600 % 24),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_forms_that_people_type() {
        let now: Timestamp = "2027-01-02T12:00:00Z".parse().unwrap();
        let read = |text| Timestamp::parse_relative(text, now).unwrap().to_string();
        assert_eq!(read("2027-01-02T03:04:05.678+02:00"), "2027-01-02T01:04:05.678Z");
        assert_eq!(read("2027-01-02 03:04"), "2027-01-02T03:04:00.000Z");
        assert_eq!(read("2027-01-02"), "2027-01-02T00:00:00.000Z");
        assert_eq!(read("90m"), "2027-01-02T10:30:00.000Z");
        assert!(Timestamp::parse_relative("2027-02-30", now).is_err());
    }

    #[test]
    fn arithmetic_saturates() {
        let before_1970 = SystemTime::UNIX_EPOCH - std::time::Duration::from_secs(1);
        assert_eq!(Timestamp::of(before_1970), Timestamp::EPOCH);
        assert_eq!(Timestamp::EPOCH.plus_secs(u64::MAX).to_string(), "9999-12-31T23:59:59.999Z");
        assert_eq!(Timestamp::EPOCH.since(Timestamp::EPOCH.plus_secs(1)), Span(0));
        assert_eq!(Span::from_secs(3900).to_string(), "1h 05m");
    }
}
