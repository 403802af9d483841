//! The figures of one row of a report.

use serde::Serialize;

use crate::policy::{Amount, same_currency};

/// Corrections and adjustments count on the day of their call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Sums {
    /// Tool calls that were, or may have been, sent.
    pub calls: i64,
    pub errors: i64,
    /// All the others: those that a gate stopped, and those that could not be sent.
    pub refused: i64,
    pub spent: Amount,
    /// `None` if no call had a reservation or needed one.
    pub currency: Option<String>,
    pub tokens: i64,
    pub tokens_saved: i64,
    /// Resources and prompts that were read. They count in none of the figures above.
    pub reads: i64,
    pub read_tokens: i64,
}

/// [`Sums`] while they are being added up.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub calls: i64,
    pub errors: i64,
    pub refused: i64,
    /// In billionths. It is wide so that an absurd charge and its adjustment cancel out exactly.
    pub spent: i128,
    pub tokens: i64,
    pub tokens_saved: i64,
    pub reads: i64,
    pub read_tokens: i64,
}

/// One sum for each currency, in their alphabetical order. Two currencies are never added up, and
/// free calls, which have none, join the first.
pub fn by_currency(mut parts: Vec<Sums>) -> Vec<Sums> {
    parts.sort_by_cached_key(|part| {
        let currency = part.currency.clone();
        (currency.is_none(), currency.as_deref().map(str::to_uppercase), currency)
    });
    let mut sums: Vec<Sums> = Vec::with_capacity(1);
    for part in parts {
        let joins = |sum: &&mut Sums| match (&part.currency, &sum.currency) {
            (Some(ours), Some(theirs)) => same_currency(ours, theirs),
            _ => true,
        };
        match sums.iter_mut().find(joins) {
            Some(sum) => sum.add(&part),
            None => sums.push(part),
        }
    }
    sums
}

impl Sums {
    fn add(&mut self, other: &Self) {
        let mut counts = self.counts();
        counts.add(&other.counts());
        *self = counts.into_sums(self.currency.take());
    }

    fn counts(&self) -> Counts {
        let Self { calls, errors, refused, tokens, tokens_saved, reads, read_tokens, .. } = *self;
        let spent = i128::from(self.spent.nanos());
        Counts { calls, errors, refused, spent, tokens, tokens_saved, reads, read_tokens }
    }
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.errors = self.errors.saturating_add(other.errors);
        self.refused = self.refused.saturating_add(other.refused);
        self.spent = self.spent.saturating_add(other.spent);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.tokens_saved = self.tokens_saved.saturating_add(other.tokens_saved);
        self.reads = self.reads.saturating_add(other.reads);
        self.read_tokens = self.read_tokens.saturating_add(other.read_tokens);
    }

    pub fn into_sums(self, currency: Option<String>) -> Sums {
        let Self { calls, errors, refused, spent, tokens, tokens_saved, reads, read_tokens } = self;
        let spent = Amount::from_nanos(spent.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
        Sums { calls, errors, refused, spent, currency, tokens, tokens_saved, reads, read_tokens }
    }
}
