//! Recounts every counter from the journal and the holds.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::Ledger;
use super::counters::Counter;
use super::db::Connection;
use super::error::Result;
use super::meter::{Draw, Meter};
use crate::policy::Amount;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Verification {
    pub entries: u64,
    pub in_flight: u64,
    pub counters: u64,
    /// Empty if the books add up.
    pub faults: Vec<String>,
}

#[derive(Default)]
struct Recount {
    spent: i64,
    reserved: i64,
}

impl Ledger {
    pub async fn verify(&self) -> Result<Verification> {
        self.read(|tx| {
            let mut found = Verification { faults: tx.db.storage_faults()?, ..Default::default() };
            if found.faults.is_empty() {
                check_entries(tx.db, &mut found)?;
                let recounts = recount(tx.db, &mut found)?;
                compare(tx.db, recounts, &mut found)?;
            }
            Ok(found)
        })
        .await
    }
}

fn check_entries(db: &mut dyn Connection, found: &mut Verification) -> Result<()> {
    let checks = [
        (
            "SELECT call_id FROM journal \
             WHERE charged < 0 OR (kind = 'call' AND amount <> charged) LIMIT 20",
            "is not counted at its charge",
        ),
        (
            "SELECT call_id FROM journal WHERE kind = 'call' AND draws IS NOT NULL \
             GROUP BY call_id HAVING count(*) > 1 LIMIT 20",
            "is charged more than once",
        ),
    ];
    for (sql, fault) in checks {
        let calls = db.all(sql, &[], |row| row.take::<String>())?;
        found.faults.extend(calls.iter().map(|call| format!("call {call} {fault}")));
    }
    Ok(())
}

/// Sums wrap, so that their order cannot matter: the true total always fits.
fn recount(db: &mut dyn Connection, found: &mut Verification) -> Result<BTreeMap<Draw, Recount>> {
    // Many entries name the same counters, so each list is parsed once.
    let mut by_list = HashMap::<String, (i64, i64)>::new();
    db.each("SELECT draws, amount, calls FROM journal", &[], |row| {
        found.entries += 1;
        if let Some(list) = row.take()? {
            let (amount, calls) = by_list.entry(list).or_default();
            (*amount, *calls) = (amount.wrapping_add(row.take()?), calls.wrapping_add(row.take()?));
        }
        Ok(())
    })?;
    let mut recounts = BTreeMap::<Draw, Recount>::new();
    for (list, (amount, calls)) in by_list {
        for draw in Draw::parse_list(&list)? {
            let share = draw.share(Amount::from_nanos(amount), calls);
            let recount = recounts.entry(draw).or_default();
            recount.spent = recount.spent.wrapping_add(share);
        }
    }
    db.each("SELECT draws, price FROM holds", &[], |row| {
        found.in_flight += 1;
        let (draws, price) = (Draw::parse_list(&row.take::<String>()?)?, row.take()?);
        for draw in draws {
            let share = draw.share(price, 1);
            let recount = recounts.entry(draw).or_default();
            recount.reserved = recount.reserved.wrapping_add(share);
        }
        Ok(())
    })?;
    Ok(recounts)
}

fn compare(
    db: &mut dyn Connection,
    mut recounts: BTreeMap<Draw, Recount>,
    found: &mut Verification,
) -> Result<()> {
    let sql = format!("SELECT budget, measure, subject, {} FROM counters", Counter::COLUMNS);
    db.each(&sql, &[], |row| {
        found.counters += 1;
        let meter = Meter { budget: row.take()?, measure: row.take()?, subject: row.take()? };
        let counter = Counter::read(row)?;
        let draw = Draw(meter, counter.starts, counter.ends);
        let recount = recounts.remove(&draw).unwrap_or_default();
        found.faults.extend(differences(&draw, &counter, &recount));
        Ok(())
    })?;
    for (draw, recount) in &recounts {
        found.faults.extend(differences(draw, &Counter::default(), recount));
    }
    Ok(())
}

fn differences(draw: &Draw, counter: &Counter, recount: &Recount) -> Vec<String> {
    let sides = [
        ("spent", counter.spent, recount.spent.wrapping_add(counter.pruned)),
        ("reserved", counter.reserved, recount.reserved),
    ];
    let differing = sides.into_iter().filter(|(_, counted, explained)| counted != explained);
    differing
        .map(|(what, counted, explained)| {
            let Draw(Meter { budget, subject, .. }, starts, _) = draw;
            let key = if subject.is_empty() { String::new() } else { format!(" for {subject}") };
            let start = Timestamp::from_millisecond(*starts).ok().filter(|_| *starts != 0);
            let window = start.map(|start| format!(" from {start}")).unwrap_or_default();
            let (counted, explained) = (Amount::from_nanos(counted), Amount::from_nanos(explained));
            format!(
                "budget \"{budget}\"{key}{window} counts {counted} as {what}, but its entries add \
                 up to {explained}"
            )
        })
        .collect()
}
