//! The text that the model sees in place of a stored result.

use super::id::Id;
use super::layout::{Layout, Part, STRUCTURED, TEXT};
use super::outline::Outline;
use super::page::{wire_bytes, wire_prefix, wire_suffix};
use super::segment::Segment;
use crate::os::terminal::counted;
use crate::os::terminal::{one_line, printable};

const LISTED_PARTS: usize = 6;
/// What the line between head and tail takes.
const GAP_BYTES: usize = 64;

/// A preview that takes about `budget` bytes as JSON. The id and how to read on are always there.
pub fn write(layout: &Layout, parts: &[Part], id: Option<&Id>, budget: usize) -> String {
    let Some(main) = parts.first() else { return String::new() };
    let outline = id.and_then(|_| outline_of(layout));
    let size = format!("{} bytes, {}", main.info.bytes, counted(main.info.lines, "line"));
    let mut text = match id {
        Some(id) => format!(
            "[Large result, stored whole: {size}. This is a preview. To read on, free of charge, \
             call gateway__read_result with id \"{id}\" and {}grep (regex), line and lines, or \
             offset and length.]\n",
            if outline.is_some() { "query (JSONPath), " } else { "" },
        ),
        None => format!(
            "[This result ({size}) was too large to send and could not be stored, so it was cut. \
             Only what follows is left. Ask the tool for less.]\n"
        ),
    };
    if id.is_some() && (parts.len() > 1 || main.info.name != TEXT) {
        text += &format!("[Parts, to name in `part`: {}]\n", list(parts.iter()));
    }
    let room = |text: &str| budget.saturating_sub(wire_bytes(text));
    if let Some((title, outline)) = &outline {
        let lines = outline.render((room(&text) * 3 / 5).saturating_sub(title.len()));
        if !lines.is_empty() {
            text.extend([*title, &lines]);
        }
    }
    // A short text often only introduces the part that made the result large.
    let bulk = parts.iter().skip(1).filter(|part| !part.info.base64);
    let bulk = bulk.max_by_key(|part| part.info.bytes);
    let bulk = bulk.filter(|bulk| bulk.info.bytes / 4 > main.info.bytes);
    if !main.info.base64 {
        let share = room(&text) / if bulk.is_some() { 2 } else { 1 };
        text += &excerpt(layout.result, main, share);
    }
    if let Some(bulk) = bulk {
        let title = format!("\n[Part {}:]\n", bulk.info.name);
        let excerpt = excerpt(layout.result, bulk, room(&text).saturating_sub(title.len() + 2));
        if !excerpt.is_empty() {
            text.extend([title, excerpt]);
        }
    }
    text
}

/// What is said when only images or audio were left out.
pub fn media_notice(parts: &[Part], id: Option<&Id>) -> String {
    let cause = "Images or audio were left out, because the message would pass 8 MiB.";
    match id {
        Some(id) => format!(
            "[{cause} The whole result is stored: call gateway__read_result with id \"{id}\" and \
             one of these as `part`: {}]",
            list(parts.iter().filter(|part| part.info.media.is_some())),
        ),
        None => format!("[{cause} They could not be stored, so they were cut.]"),
    }
}

/// The outline of what `query` looks at, with its title.
fn outline_of(layout: &Layout) -> Option<(&'static str, Outline)> {
    let of = |segments: &[Segment]| {
        let (first, last) = segments.first().zip(segments.last())?;
        Outline::of(&layout.result[first.start..last.span().end], first.escaped)
    };
    let title = "[JSON outline:]\n";
    if layout.structured.is_empty() {
        return Some((title, of(layout.first_text())?));
    }
    let structured = of(&layout.structured)?;
    // Many servers give JSON as text, and as structured data only that same string in a wrapper.
    if structured.is_one_string()
        && let Some(text) = of(layout.first_text())
    {
        return Some(("[JSON outline; query it with part \"text\":]\n", text));
    }
    Some((title, structured))
}

fn list<'a>(mut parts: impl Iterator<Item = &'a Part<'a>>) -> String {
    let describe = |Part { info, .. }: &Part| {
        let mut facts = Vec::from_iter(info.uri.iter().chain(&info.mime_type).cloned());
        facts.extend((info.name == STRUCTURED).then(|| "JSON".to_owned()));
        facts.push(format!("{} bytes{}", info.bytes, if info.base64 { " of base64" } else { "" }));
        format!("{} ({})", info.name, one_line(&facts.join(", ")))
    };
    let mut listed: Vec<String> = parts.by_ref().take(LISTED_PARTS).map(describe).collect();
    let rest: Vec<&Part> = parts.collect();
    if let Some(last) = rest.last() {
        listed.push(format!("and {} more, up to {}", rest.len(), last.info.name));
    }
    listed.join(", ")
}

/// The whole part if it fits in `budget`, else its head and tail.
fn excerpt(result: &str, part: &Part, budget: usize) -> String {
    let mut head = String::new();
    for segment in part.segments.iter() {
        if head.len() > budget {
            break;
        }
        segment.append_to(&mut head, result);
    }
    if head.len() <= budget && wire_bytes(&harmless(&head)) <= budget {
        return harmless(&head);
    }
    let Some(budget) = budget.checked_sub(GAP_BYTES) else { return String::new() };
    let mut bytes = 0;
    let enough = part.segments.iter().rposition(|segment| {
        bytes += segment.bytes();
        bytes > budget as u64
    });
    let mut tail = String::new();
    for segment in &part.segments[enough.unwrap_or(0)..] {
        segment.append_to(&mut tail, result);
    }

    let head = shrink_to_fit(&head, budget * 2 / 3, wire_prefix);
    let head = head.rfind('\n').filter(|at| *at >= head.len() / 2).map_or(head, |at| &head[..=at]);
    let tail = shrink_to_fit(&tail, budget / 3, wire_suffix);
    let tail = tail.find('\n').filter(|at| *at < tail.len() / 2).map_or(tail, |at| &tail[at + 1..]);
    let left_out = part.info.bytes.saturating_sub((head.len() + tail.len()) as u64);
    let gap = format!("[… {left_out} bytes left out, from offset {} …]\n", head.len());
    let end_of_head = if head.ends_with('\n') { "" } else { "\n" };
    [&harmless(head), end_of_head, &gap, &harmless(tail)].concat()
}

/// Cuts `text` until it fits in `budget` even with its control characters spelt out.
fn shrink_to_fit(text: &str, budget: usize, cut: fn(&str, usize) -> &str) -> &str {
    let mut kept = cut(text, budget);
    while wire_bytes(&harmless(kept)) > budget {
        kept = cut(kept, wire_bytes(kept) * 7 / 8);
    }
    kept
}

fn harmless(text: &str) -> String {
    printable(&text.replace("\r\n", "\n")).into_owned()
}
