//! Running sums of the journal for one way of grouping.
//!
//! Adding an entry allocates nothing unless its key is new. So a key is the entry's columns as they
//! are stored, packed into bytes, and gets its names only when the tally is drained.

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::ReportRow;
use super::grouping::{Column, Grouping, QUARTER_HOUR};
use super::sums::{Counts, Sums, by_currency};
use crate::ledger::db::Value;
use crate::ledger::error::{LedgerError, Result};
use crate::ledger::journal::parse_groups;

/// Three bytes that UTF-8 never holds.
const END: u8 = 0xff;
const NULL: u8 = 0xfe;
const NUMBER: u8 = 0xfd;

pub struct Tally {
    by: Vec<Grouping>,
    counts: HashMap<Box<[u8]>, Counts>,
    key_bytes: usize,
    /// The buffer in which each key is packed.
    key: Vec<u8>,
}

/// What an entry can be grouped by.
pub struct Keys<'a> {
    pub columns: [Value<'a>; Column::COUNT],
    pub currency: Value<'a>,
}

impl Tally {
    pub fn new(by: &[Grouping]) -> Self {
        Self { by: by.to_vec(), counts: HashMap::default(), key_bytes: 0, key: Vec::new() }
    }

    pub fn add(&mut self, keys: &Keys, counts: &Counts) -> Result<()> {
        self.key.clear();
        pack(&mut self.key, keys.currency)?;
        for column in self.by.iter().flat_map(|grouping| grouping.columns()) {
            pack(&mut self.key, keys.columns[*column as usize])?;
        }
        match self.counts.get_mut(self.key.as_slice()) {
            Some(sum) => sum.add(counts),
            None => {
                self.key_bytes += self.key.len();
                self.counts.insert(self.key.as_slice().into(), *counts);
            }
        }
        Ok(())
    }

    /// Takes in a tally of other entries, with the same groupings.
    pub fn merge(&mut self, other: Self) {
        self.key_bytes += other.key_bytes;
        for (key, counts) in other.counts {
            self.counts.entry(key).or_default().add(&counts);
        }
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.key_bytes + self.counts.len() * size_of::<(Box<[u8]>, Counts)>()
    }

    /// Empties the tally, in no order. Several rows may have the same keys: two quarters of an hour,
    /// two sets of groups that share one, or two currencies.
    pub fn drain(&mut self, zone: &TimeZone) -> impl Iterator<Item = ReportRow> {
        self.key_bytes = 0;
        let by = &self.by;
        self.counts.drain().flat_map(move |(key, counts)| rows(by, &key, counts, zone))
    }

    /// Of a tally without groupings.
    pub fn into_totals(mut self) -> Vec<Sums> {
        by_currency(self.drain(&TimeZone::UTC).map(|row| row.sums).collect())
    }
}

fn pack(key: &mut Vec<u8>, value: Value) -> Result<()> {
    match value {
        Value::Null => key.push(NULL),
        Value::Int(number) => {
            key.push(NUMBER);
            key.extend_from_slice(&number.to_le_bytes());
        }
        Value::Text(text) => {
            key.extend_from_slice(text.as_bytes());
            key.push(END);
        }
        Value::Bytes(_) => return Err(LedgerError::damaged("an entry's name is not text")),
    }
    Ok(())
}

/// Takes the first value off a key.
fn unpack<'a>(key: &mut &'a [u8]) -> Value<'a> {
    let whole: &'a [u8] = key;
    let (value, length) = match *whole {
        [NUMBER, a, b, c, d, e, f, g, h, ..] => {
            (Value::Int(i64::from_le_bytes([a, b, c, d, e, f, g, h])), 9)
        }
        [] | [NULL, ..] => (Value::Null, 1),
        _ => {
            let end = memchr::memchr(END, whole).unwrap_or(whole.len());
            (Value::from(str::from_utf8(&whole[..end]).ok()), end + 1)
        }
    };
    *key = whole.get(length..).unwrap_or_default();
    value
}

/// One row, or one for each of the call's groups.
fn rows(by: &[Grouping], mut key: &[u8], counts: Counts, zone: &TimeZone) -> Vec<ReportRow> {
    let text = |value| if let Value::Text(text) = value { Some(text.to_owned()) } else { None };
    let sums = counts.into_sums(text(unpack(&mut key)));
    let mut groups = None;
    let name = |grouping: &Grouping| match (grouping, unpack(&mut key), grouping.time_format()) {
        (_, Value::Int(quarter), Some(format)) => {
            let start = Timestamp::from_millisecond(quarter.saturating_mul(QUARTER_HOUR)).ok()?;
            Some(zone.to_datetime(start).strftime(format).to_string())
        }
        (Grouping::Tool, server, _) => match (server, unpack(&mut key)) {
            (Value::Text(server), Value::Text(tool)) if !server.is_empty() => {
                Some([server, "/", tool].concat())
            }
            (_, tool) => text(tool),
        },
        (Grouping::Group, value, _) => {
            groups = Some(parse_groups(text(value))).filter(|groups| !groups.is_empty());
            None
        }
        (_, value, _) => text(value),
    };
    let row = ReportRow { keys: by.iter().map(name).collect(), sums };
    let Some(groups) = groups else { return vec![row] };
    let under = |group: &String| {
        let mut row = row.clone();
        for (key, _) in row.keys.iter_mut().zip(by).filter(|(_, by)| **by == Grouping::Group) {
            *key = Some(group.clone());
        }
        row
    };
    groups.iter().map(under).collect()
}
