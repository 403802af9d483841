//! Chooses entries of the journal, for the log and for reports.

use jiff::Timestamp;

use super::db::Value;

/// Which entries to look at. Names match exactly.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub server: Option<String>,
    /// `tool` or `server/tool`.
    pub tool: Option<String>,
    pub label: Option<String>,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub project: Option<String>,
    pub session: Option<String>,
    /// One of the principal's groups.
    pub group: Option<String>,
    /// An outcome, or a refusal's code.
    pub outcome: Option<String>,
    pub call_id: Option<String>,
    /// Of when the call was made, inclusive.
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
}

impl Filter {
    /// The filter as SQL. Its values are added to `parameters`, never to the text.
    pub(super) fn condition<'a>(&'a self, parameters: &mut Vec<Value<'a>>) -> String {
        let tests = [
            ("server = ?", Value::from(&self.server)),
            ("(tool = ? OR server || '/' || tool = ?)", Value::from(&self.tool)),
            ("label = ?", Value::from(&self.label)),
            ("principal = ?", Value::from(&self.principal)),
            ("host = ?", Value::from(&self.host)),
            ("project = ?", Value::from(&self.project)),
            ("session = ?", Value::from(&self.session)),
            ("replace(groups, '\n' || ? || '\n', '') <> groups", Value::from(&self.group)),
            ("(outcome = ? OR code = ?)", Value::from(&self.outcome)),
            ("call_id = ?", Value::from(&self.call_id)),
            ("called_at >= ?", Value::from(self.since)),
            ("called_at < ?", Value::from(self.until)),
        ];
        let mut condition = String::from("TRUE");
        for (test, value) in tests.into_iter().filter(|(_, value)| !matches!(value, Value::Null)) {
            parameters.push(value);
            condition.extend([" AND ", &test.replace('?', &format!("?{}", parameters.len()))]);
        }
        condition
    }
}
