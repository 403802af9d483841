impl crate::policy::Policy {
    /// Whether any call is priced, counted or restricted.
    pub fn governs(&self) -> bool {
        let has_rules = self.describe_rules().as_array().is_some_and(|rules| !rules.is_empty());
        has_rules || !self.budgets().is_empty() || self.error().is_some()
    }
}

impl crate::policy::Standing {
    /// Whether the budget's `warn_at` has been reached.
    pub fn is_warning(&self) -> bool {
        let threshold = self.budget.limit.times(self.budget.warn_at.into());
        threshold.is_some_and(|threshold| self.spent.saturating_add(self.reserved) >= threshold)
    }
}
