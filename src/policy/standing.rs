//! Where one counter of a budget stands.

use std::sync::Arc;

use jiff::Timestamp;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Amount, Budget, Per};

#[derive(Debug, Clone)]
pub struct Standing {
    pub budget: Arc<Budget>,
    pub key: Option<String>,
    pub spent: Amount,
    /// Held by calls in flight.
    pub reserved: Amount,
    pub resets_at: Option<Timestamp>,
}

impl Standing {
    /// What new calls may still take. Zero after an overrun.
    pub fn remaining(&self) -> Amount {
        self.budget.limit.saturating_sub(self.spent.saturating_add(self.reserved))
    }

    /// Whether the budget's `warn_at` has been reached.
    pub fn is_warning(&self) -> bool {
        let threshold = self.budget.limit.times(self.budget.warn_at.into());
        threshold.is_some_and(|threshold| self.spent.saturating_add(self.reserved) >= threshold)
    }

    /// The counter's name for a sentence: `budget "matters" for label M-1`.
    pub(super) fn title(&self) -> String {
        let name = &self.budget.name;
        match (self.budget.per, &self.key) {
            (Some(Per::Arguments), _) => format!("budget \"{name}\" for these exact arguments"),
            (Some(per), Some(key)) => format!("budget \"{name}\" for {per} {key}"),
            _ => format!("budget \"{name}\""),
        }
    }
}

impl Serialize for Standing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let budget = &self.budget;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &budget.name)?;
        map.serialize_entry("unit", &budget.unit)?;
        map.serialize_entry("window", &budget.window)?;
        map.serialize_entry("mode", &budget.mode)?;
        if let Some(per) = &budget.per {
            map.serialize_entry("per", per)?;
        }
        if let Some(key) = &self.key {
            map.serialize_entry("key", key)?;
        }
        map.serialize_entry("limit", &budget.unit.number(budget.limit))?;
        map.serialize_entry("spent", &budget.unit.number(self.spent))?;
        map.serialize_entry("reserved", &budget.unit.number(self.reserved))?;
        map.serialize_entry("remaining", &budget.unit.number(self.remaining()))?;
        map.serialize_entry("resets_at", &self.resets_at)?;
        map.end()
    }
}
