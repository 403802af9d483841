//! Answers a `query`: chooses the part of a result that it runs on, and pages its matches.

use std::borrow::Cow;
use std::fmt::Write;

use super::document::{Document, Section};
use super::json_path::{STEP, compile, select};
use super::page::{Limit, Page};
use super::request::invalid;
use super::window::Window;
use crate::os::terminal::counted;
use crate::policy::Refusal;
use crate::wire::json::{self, Raw};

/// What a query selected.
pub struct Matches<'a> {
    values: Vec<&'a Raw>,
    /// The path can select no more than one value.
    is_single: bool,
    /// Where it looked, and where else one could.
    searched: String,
}

/// Runs a query on the first text block that is JSON, or on any other part whole.
pub fn run<T>(
    document: &Document,
    path: &str,
    then: impl FnOnce(Matches) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let path = path.trim();
    compile(path)?;
    let sections = document.first_and_rest().map_or(vec![document.whole()], Vec::from);
    let as_json = |section| Some((section, Section::json(section).ok()?));
    let Some((section, json)) = sections.into_iter().find_map(as_json) else {
        if let Some(wrapper) = document.wrapper()? {
            return run(&wrapper, path, then);
        }
        let whole = document.whole();
        return Err(invalid(format!(
            "`query` needs JSON, and {} is not. Use `grep`, or `jq` for CSV.{}",
            whole.title(),
            whole.elsewhere()
        )));
    };
    let found = Matches::of(section, &json, path)?;
    // A leading filter that no row passes could pass the wrapper's one string, so it is not tried.
    let starts_with_step =
        ["$", "$."].iter().any(|root| path.strip_prefix(root).is_some_and(|it| STEP.is_match(it)));
    if found.values.is_empty()
        && starts_with_step
        && let Some(wrapper) = document.wrapper()?
        && let Ok(json) = wrapper.whole().json()
        && let Ok(in_wrapper) = Matches::of(wrapper.whole(), &json, path)
        && !in_wrapper.values.is_empty()
    {
        return then(in_wrapper);
    }
    then(found)
}

impl<'a> Matches<'a> {
    fn of(section: Section, json: &'a Raw, path: &str) -> Result<Self, Refusal> {
        let (values, is_single) = select(json, path)?;
        let searched = format!("The query looked at {}.{}", section.title(), section.elsewhere());
        Ok(Self { values, is_single, searched })
    }

    /// The text of the one string that was selected.
    pub fn string(&self) -> Result<Cow<'_, str>, Refusal> {
        let only = self.values.first().filter(|_| self.values.len() == 1);
        only.and_then(|only| json::string(only)).ok_or_else(|| {
            let found = match only {
                Some(_) => "another kind of value".to_owned(),
                None => counted(self.values.len() as u64, "value"),
            };
            invalid(format!(
                "`grep` and `line` can follow a `query` that selects one string, and this one \
                 selects {found}. {}",
                self.searched
            ))
        })
    }
}

/// A path of names and indexes alone answers with its value, and any other with an array.
pub fn page(found: &Matches, offset: u64, limit: Limit) -> Result<Page, Refusal> {
    let Matches { values, is_single, searched } = found;
    let is_string = found.string().is_ok();
    let matches: Vec<&str> = values.iter().map(|raw| raw.as_str()).collect();
    let mut pieces = Vec::with_capacity(2 * matches.len() + 1);
    for raw in &matches {
        pieces.extend([if pieces.is_empty() { "[" } else { ",\n" }, raw]);
    }
    pieces.push(if matches.is_empty() { "[]" } else { "]" });
    let pieces = if *is_single && !matches.is_empty() { &matches } else { &pieces };

    let total: u64 = pieces.iter().map(|piece| piece.len() as u64).sum();
    if offset > total {
        return Err(invalid(format!("`offset` is past the end: the answer has {total} bytes.")));
    }
    let mut window = Window::new(offset, limit.bytes);
    let _ = pieces.iter().try_for_each(|piece| window.write_str(piece));
    let Window { start, text, .. } = window;
    let text = limit.cut(&text).to_owned();
    let end = start + text.len() as u64;
    let next_offset = (end < total).then_some(end);
    let found = counted(matches.len() as u64, "match");
    let shown = format!("{found}; this is bytes {start} to {end} of {total}");
    let note = match next_offset {
        Some(_) if is_string => format!(
            "[{shown}. Add grep or line to read this string as text, or repeat with offset {end}.]"
        ),
        Some(_) => format!("[{shown}. Narrow the query, or repeat it with offset {end}.]"),
        None if start > 0 => format!("[{shown}. The end.]"),
        None if matches.is_empty() => format!("[{found}. {searched}]"),
        None => format!("[{found}.]"),
    };
    let facts = vec![("matches", matches.len() as u64), ("offset", start), ("bytes", total)];
    Ok(Page { text, note, next_offset, facts })
}
