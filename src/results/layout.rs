//! Finds the parts of a raw tool result, and indexes their text, in one pass.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::file::PartInfo;
use super::segment::{self, Segment, Segments, index_string, index_verbatim, total_bytes};
use super::tokens::estimate_segments;
use crate::wire::json;
use crate::wire::scan::{skip_space, string_end, value_end};

pub const TEXT: &str = "text";
pub const STRUCTURED: &str = "structured";
/// Links, and blocks of kinds that we do not know, as JSON, one a line.
const BLOCKS: &str = "blocks";

#[derive(Debug, Default)]
pub struct Layout<'a> {
    pub result: &'a str,
    /// The text blocks, joined by line feeds.
    pub text: Segments,
    /// How many of those segments belong to the first block.
    first_block: usize,
    pub structured: Segments,
    /// Every content block, in order.
    pub blocks: SmallVec<[Block<'a>; 2]>,
    /// The payloads of resources, images and audio.
    attachments: Vec<Attachment<'a>>,
    pub meta: Option<&'a str>,
    /// The other members: `isError`, and whatever else the server sent.
    pub rest: SmallVec<[(Cow<'a, str>, &'a str); 2]>,
}

#[derive(Debug, Clone, Copy)]
pub struct Block<'a> {
    pub raw: &'a str,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// Images and audio, which hosts do not give to the model as text.
    Media,
    Resource,
    Other,
}

#[derive(Debug)]
struct Attachment<'a> {
    block: Range<usize>,
    kind: Kind,
    noun: &'static str,
    fields: Fields<'a>,
}

/// What a block, or the resource inside it, says of itself.
#[derive(Debug, Default)]
struct Fields<'a> {
    kind: Option<&'a str>,
    uri: Option<&'a str>,
    mime_type: Option<&'a str>,
    payload: Segments,
    is_base64: bool,
}

/// One readable part of a result that is still in memory.
#[derive(Debug)]
pub struct Part<'a> {
    pub info: PartInfo,
    pub segments: Cow<'a, [Segment]>,
}

impl<'a> Layout<'a> {
    /// `None` if `result` is not a JSON object.
    pub fn of(result: &'a str) -> Option<Self> {
        let mut layout = Self { result, ..Self::default() };
        each_member(result, skip_space(result.as_bytes(), 0), &mut |key, start| {
            if key == "content" && result.as_bytes().get(start) == Some(&b'[') {
                // Of duplicate keys the last counts, as it does in hosts.
                layout.text.clear();
                layout.blocks.clear();
                layout.attachments.clear();
                return each_entry(result, start, b']', &mut |start| layout.add_block(start));
            }
            let end = value_end(result.as_bytes(), start)?;
            match (&*key, result.get(start..end)?) {
                ("_meta", raw) => layout.meta = Some(raw),
                ("structuredContent", raw) if raw != "null" => {
                    layout.structured = index_verbatim(result, start..end);
                }
                (_, raw) => layout.rest.push((key, raw)),
            }
            Some(end)
        })?;
        Some(layout)
    }

    fn add_block(&mut self, start: usize) -> Option<usize> {
        let mut fields = Fields::default();
        let end = fields.read(self.result, start, true)?;
        let is_media = |mime: &str| mime.starts_with("\"image") || mime.starts_with("\"audio");
        let (kind, noun) = match fields.kind.and_then(json::string).as_deref() {
            _ if fields.payload.is_empty() => (Kind::Other, ""),
            Some("text") if !fields.is_base64 => (Kind::Text, ""),
            Some("image") if fields.is_base64 => (Kind::Media, "image"),
            Some("audio") if fields.is_base64 => (Kind::Media, "audio"),
            Some("resource") if fields.is_base64 && fields.mime_type.is_some_and(is_media) => {
                (Kind::Media, "resource")
            }
            Some("resource") => (Kind::Resource, "resource"),
            _ => (Kind::Other, ""),
        };
        self.blocks.push(Block { raw: self.result.get(start..end)?, kind });
        if kind == Kind::Text {
            if self.text.is_empty() {
                self.first_block = fields.payload.len();
            }
            segment::join(&mut self.text, fields.payload);
        } else {
            if kind == Kind::Other {
                fields.payload = index_verbatim(self.result, start..end);
            }
            self.attachments.push(Attachment { block: start..end, kind, noun, fields });
        }
        Some(end)
    }

    /// The first text block.
    pub fn first_text(&self) -> &[Segment] {
        self.text.get(..self.first_block).unwrap_or_default()
    }

    /// How many bytes a host could show to the model as text.
    pub fn visible_bytes(&self) -> u64 {
        let attached: u64 = self.visible_attachments().map(total_bytes).sum();
        total_bytes(&self.text) + total_bytes(&self.structured) + attached
    }

    /// Hosts show the text or `structuredContent`, seldom both, so the larger of the two counts.
    pub fn tokens(&self) -> u64 {
        let estimate = |segments: &[Segment]| estimate_segments(self.result, segments);
        let attached: u64 = self.visible_attachments().map(estimate).sum();
        (estimate(&self.text) + attached).max(estimate(&self.structured))
    }

    fn visible_attachments(&self) -> impl Iterator<Item = &[Segment]> {
        let visible = self.attachments.iter().filter(|attachment| attachment.kind != Kind::Media);
        visible.map(|attachment| &*attachment.fields.payload)
    }

    /// Every part that can be read. There is always one, and the first is read by default.
    pub fn parts(&self) -> Vec<Part<'_>> {
        let mut parts = Vec::new();
        for (name, segments) in [(TEXT, &self.text), (STRUCTURED, &self.structured)] {
            if total_bytes(segments) > 0 {
                parts.push(self.part(name.to_owned(), Cow::Borrowed(segments)));
            }
        }
        let mut others = Segments::new();
        let mut counts = std::collections::HashMap::new();
        for Attachment { block, kind, noun, fields } in &self.attachments {
            if *kind == Kind::Other {
                segment::join(&mut others, fields.payload.clone());
                continue;
            }
            let count = counts.entry(noun).and_modify(|count| *count += 1).or_insert(1_usize);
            let mut part = self.part(format!("{noun}-{count}"), Cow::Borrowed(&fields.payload));
            let short = |raw: Option<&str>| {
                let text = json::string(raw?)?;
                Some(text[..text.floor_char_boundary(120)].to_owned())
            };
            part.info.uri = short(fields.uri);
            part.info.mime_type = short(fields.mime_type);
            part.info.base64 = fields.is_base64;
            part.info.media = (*kind == Kind::Media).then_some([block.start, block.end]);
            parts.push(part);
        }
        if !others.is_empty() {
            parts.push(self.part(BLOCKS.to_owned(), Cow::Owned(others.into_vec())));
        }
        if parts.is_empty() {
            parts.push(self.part(TEXT.to_owned(), Cow::Borrowed(&[])));
        }
        parts
    }

    fn part<'s>(&self, name: String, segments: Cow<'s, [Segment]>) -> Part<'s> {
        let mut end = String::new();
        if let Some(last) = segments.iter().rfind(|segment| segment.bytes() > 0) {
            last.append_to(&mut end, self.result);
        }
        let line_feeds: u64 = segments.iter().map(Segment::line_feeds).sum();
        let lines = line_feeds + u64::from(!end.is_empty() && !end.ends_with('\n'));
        let (bytes, count) = (total_bytes(&segments), segments.len() as u64);
        Part {
            info: PartInfo { name, bytes, lines, segments: count, ..PartInfo::default() },
            segments,
        }
    }
}

impl<'a> Fields<'a> {
    /// Reads the value at `start`, and gives its end.
    fn read(&mut self, result: &'a str, start: usize, is_block: bool) -> Option<usize> {
        let raw = result.as_bytes();
        if raw.get(start) != Some(&b'{') {
            return value_end(raw, start);
        }
        each_member(result, start, &mut |key, start| {
            let slot = match &*key {
                "text" | "data" | "blob" if raw.get(start) == Some(&b'"') => {
                    // A stray `data` beside a block's `text` must not take its place.
                    if key != "text" && !self.payload.is_empty() && !self.is_base64 {
                        return string_end(raw, start);
                    }
                    self.is_base64 = key != "text";
                    self.payload.clear();
                    return index_string(result, start, &mut self.payload);
                }
                "resource" if is_block => return self.read(result, start, false),
                "type" if is_block => &mut self.kind,
                "uri" => &mut self.uri,
                "mimeType" => &mut self.mime_type,
                _ => return value_end(raw, start),
            };
            let end = value_end(raw, start)?;
            *slot = result.get(start..end);
            Some(end)
        })
    }
}

/// Calls `member` with each key of the object at `open` and the start of its value; it answers
/// with the value's end. Unlike `json::Object`, this lets the caller descend as it goes.
fn each_member<'a>(
    text: &'a str,
    open: usize,
    member: &mut dyn FnMut(Cow<'a, str>, usize) -> Option<usize>,
) -> Option<usize> {
    let raw = text.as_bytes();
    (raw.get(open) == Some(&b'{')).then_some(())?;
    each_entry(text, open, b'}', &mut |start| {
        let end = string_end(raw, start)?;
        member(json::string(text.get(start..end)?)?, skip_space(raw, skip_space(raw, end) + 1))
    })
}

fn each_entry(
    text: &str,
    open: usize,
    close: u8,
    entry: &mut dyn FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    let raw = text.as_bytes();
    let mut at = skip_space(raw, open + 1);
    while *raw.get(at)? != close {
        at = skip_space(raw, entry(at)?);
        if raw.get(at) == Some(&b',') {
            at = skip_space(raw, at + 1);
        }
    }
    Some(at + 1)
}
