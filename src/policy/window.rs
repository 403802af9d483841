//! The stretch of time over which a budget counts.

use std::ops::Range;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

super::keywords! {
    /// Windows follow the calendar of the budget's time zone. A week starts on Monday.
    Window {
        Minute = "minute",
        Hour = "hour",
        Day = "day",
        Week = "week",
        Month = "month",
        /// Never resets.
        Total = "total",
        /// The life of one gateway process.
        Process = "process",
    }
}

impl Window {
    /// The period that holds `now`, or `None` if the window never resets.
    pub fn period(self, zone: &TimeZone, now: Timestamp) -> Option<Range<Timestamp>> {
        let today = zone.to_datetime(now).date();
        let (first, length) = match self {
            Self::Total | Self::Process => return None,
            Self::Minute => return clock_period(zone, now, 60),
            Self::Hour => return clock_period(zone, now, 3600),
            Self::Day => (today, 1.day()),
            Self::Week => {
                let since_monday = i64::from(today.weekday().to_monday_zero_offset());
                (today.checked_sub(since_monday.days()).ok()?, 1.week())
            }
            Self::Month => (today.first_of_month(), 1.month()),
        };
        let start_of = |date: jiff::civil::Date| zone.to_timestamp(date.into()).ok();
        Some(start_of(first)?..start_of(first.checked_add(length).ok()?)?)
    }
}

/// An hour that the clocks repeat is two periods. A change of offset always ends a period, so that
/// periods cannot overlap where clocks move by half an hour.
fn clock_period(zone: &TimeZone, now: Timestamp, seconds: i64) -> Option<Range<Timestamp>> {
    let at = |second| Timestamp::from_second(second).ok();
    let second = now.as_second();
    let start = second - (second + i64::from(zone.to_offset(now).seconds())).rem_euclid(seconds);
    let (start, end) = (at(start)?, at(start + seconds)?);
    let before = zone.preceding(at(second + 1)?).next().map_or(start, |change| change.timestamp());
    let after = zone.following(now).next().map_or(end, |change| change.timestamp());
    Some(start.max(before)..end.min(after))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn period(window: Window, zone: &str, now: &str) -> String {
        let period = window.period(&TimeZone::get(zone).unwrap(), now.parse().unwrap()).unwrap();
        format!("{} {}", period.start, period.end)
    }

    #[test]
    fn a_day_starts_at_midnight_in_its_zone() {
        let tokyo = |now| period(Window::Day, "Asia/Tokyo", now);
        assert_eq!(tokyo("2026-03-01T14:59:59Z"), "2026-02-28T15:00:00Z 2026-03-01T15:00:00Z");
        assert_eq!(tokyo("2026-03-01T15:00:00Z"), "2026-03-01T15:00:00Z 2026-03-02T15:00:00Z");
    }

    #[test]
    fn a_day_is_23_or_25_hours_when_the_clocks_change() {
        let day = |now| period(Window::Day, "America/New_York", now);
        assert_eq!(day("2026-03-08T12:00:00Z"), "2026-03-08T05:00:00Z 2026-03-09T04:00:00Z");
        assert_eq!(day("2026-11-01T12:00:00Z"), "2026-11-01T04:00:00Z 2026-11-02T05:00:00Z");
    }

    #[test]
    fn hours_weeks_and_months_follow_the_local_calendar() {
        let at = |window| period(window, "Asia/Kolkata", "2024-02-29T10:10:10Z");
        assert_eq!(at(Window::Minute), "2024-02-29T10:10:00Z 2024-02-29T10:11:00Z");
        assert_eq!(at(Window::Hour), "2024-02-29T09:30:00Z 2024-02-29T10:30:00Z");
        assert_eq!(at(Window::Week), "2024-02-25T18:30:00Z 2024-03-03T18:30:00Z");
        assert_eq!(at(Window::Month), "2024-01-31T18:30:00Z 2024-02-29T18:30:00Z");
    }

    proptest! {
        #[test]
        fn periods_meet_without_gap_or_overlap_around_clock_changes(
            zone in prop::sample::select(&["America/Santiago", "America/Havana", "Australia/Lord_Howe", "Europe/Berlin"]),
            window in prop::sample::select(&[Window::Minute, Window::Hour, Window::Day, Window::Week, Window::Month]),
            change in 0..8_usize,
            distance in -7200..7200_i64,
        ) {
            let zone = TimeZone::get(zone).unwrap();
            let change = zone.following("2020-01-01T00:00:00Z".parse().unwrap()).nth(change).unwrap();
            let now = change.timestamp() + distance.seconds();
            let period = window.period(&zone, now).unwrap();
            prop_assert!(period.contains(&now));
            prop_assert_eq!(window.period(&zone, period.start).unwrap(), period.clone());
            prop_assert_eq!(window.period(&zone, period.end).unwrap().start, period.end);
        }
    }
}
