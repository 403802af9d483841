//! The flags with which `log` and `report` choose calls.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::call::project;
use crate::ledger::{Filter, parse_time};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only calls to this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only calls of this tool, by the name that its server gives it: TOOL or SERVER/TOOL
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only calls with this label
    #[arg(long)]
    label: Option<String>,
    /// Only calls by this principal (an authenticated caller of `gateway serve`)
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,
    /// Only calls from this host, by the name that it gives itself, such as claude-code
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Only calls made in this project folder; `.` is the current folder
    #[arg(long, value_name = "FOLDER", value_parser = folder)]
    project: Option<String>,
    /// Only calls of this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only calls by principals in this group
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Only calls made in this month, in local time, such as 2026-03
    #[arg(long, value_name = "YYYY-MM", value_parser = month)]
    month: Option<Range<Timestamp>>,
    /// Only calls since this time: `today`, an age (90m, 7d), a local date or time, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Only calls before this time, written as for --since
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

impl From<FilterArgs> for Filter {
    fn from(args: FilterArgs) -> Self {
        let FilterArgs {
            server,
            tool,
            label,
            principal,
            host,
            project,
            session,
            group,
            month,
            since,
            until,
        } = args;
        Self {
            server,
            tool,
            label,
            principal,
            host,
            project,
            session,
            group,
            since: since.max(month.as_ref().map(|month| month.start)),
            until: until.into_iter().chain(month.map(|month| month.end)).min(),
            ..Self::default()
        }
    }
}

/// Spells a folder as entries do. One that is gone, or on another machine, is taken as typed.
fn folder(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(project::name_of(text.as_ref()))
}

fn month(text: &str) -> Result<Range<Timestamp>, &'static str> {
    month_in(text, &TimeZone::system()).ok_or("expected a month such as 2026-03")
}

fn month_in(text: &str, zone: &TimeZone) -> Option<Range<Timestamp>> {
    let first: Date = format!("{text}-01").parse().ok()?;
    let start = |day: Date| zone.to_timestamp(day.into()).ok();
    Some(start(first)?..start(first.checked_add(1.month()).ok()?)?)
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    parse_time(text, Timestamp::now(), &TimeZone::system())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_is_local() {
        let zone = TimeZone::fixed(jiff::tz::offset(9));
        let december = month_in("2026-12", &zone).unwrap();
        assert_eq!(december.start.to_string(), "2026-11-30T15:00:00Z");
        assert_eq!(december.end.to_string(), "2026-12-31T15:00:00Z");
        assert!(
            ["2026-13", "2026-12-01", "9999-12"].iter().all(|it| month_in(it, &zone).is_none())
        );
    }
}
