//! Recognises CSV and TSV, and finds the names and types of their columns.

use std::collections::HashSet;
use std::sync::LazyLock;

use csv::{Reader, ReaderBuilder, StringRecord};
use regex::Regex;

/// How much of a text is looked at to tell whether it is a table.
pub const HEAD_BYTES: usize = 16 * 1024;
const LONGEST_NAME: usize = 200;
/// Of two that read a text equally well, the later wins. Files with semicolons have them because
/// their cells hold commas.
const DELIMITERS: [u8; 3] = *b",;\t";

#[derive(Debug)]
pub struct Table {
    dialect: Dialect,
    pub quoting: Quoting,
    pub columns: Vec<Column>,
    pub rows: u64,
}

#[derive(Debug, Default)]
pub struct Column {
    /// No other column has it.
    pub name: String,
    /// The row, from 1, and the text of the first cell that is neither empty nor a JSON number.
    first_text: Option<(u64, String)>,
    /// How many more of its cells look like numbers than do not.
    lead_of_numbers: i64,
}

#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    delimiter: u8,
    has_quoting: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Unused,
    WellFormed,
    /// A cell on this line starts with a quote, and does not end with the one that closes it.
    Broken {
        line: usize,
    },
}

impl Table {
    /// `None` if `text` does not start like a table, and the reason if it only starts like one.
    pub fn of(text: &str) -> Option<Result<Self, String>> {
        let readings = DELIMITERS.into_iter().filter_map(|delimiter| Self::split(text, delimiter));
        // Quotes that end at a delimiter are better evidence for it than the number of columns.
        let rank = |table: &Self| (table.quoting == Quoting::WellFormed, table.columns.len());
        readings.max_by_key(|table| table.as_ref().ok().map(rank))
    }

    fn split(text: &str, delimiter: u8) -> Option<Result<Self, String>> {
        let [plain, quoted] = Dialect::both(delimiter);
        let quoting = Quoting::of(text.as_bytes(), delimiter);
        let Quoting::Broken { line } = quoting else {
            let survey = || quoted.survey(text, quoting).map_err(|error| error.to_string());
            return quoted.width(text).map(|_| survey());
        };
        // Many programs write no quoting, and a stray quote must not swallow the rows after it.
        plain.width(text).or(quoted.width(text))?;
        let why = |_| format!("a quote on line {line} is not closed at the end of its cell");
        Some(plain.survey(text, quoting).map_err(why))
    }

    /// `CSV` or `TSV`.
    pub fn format(&self) -> &'static str {
        self.dialect.format()
    }

    /// A reader of the rows of the text that this table was made from.
    pub fn reader<'a>(&self, text: &'a str) -> Reader<&'a [u8]> {
        self.dialect.reader(text)
    }
}

impl Column {
    /// Every cell that is not empty is a number as JSON writes it. So `007` keeps its column text.
    pub fn is_numeric(&self) -> bool {
        self.first_text.is_none()
    }

    /// The row and the cell that make it text, if a reader would take it for numbers.
    pub fn odd_cell(&self) -> Option<&(u64, String)> {
        self.first_text.as_ref().filter(|_| self.lead_of_numbers >= 0)
    }

    fn count(&mut self, row: u64, cell: &str) {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$")
                .expect("the pattern is valid")
        });
        static LIKE_A_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^[-+(\p{Sc} ]*[.,]?[0-9][0-9.,' ]*[%)\p{Sc}]?$")
                .expect("the pattern is valid")
        });
        if cell.is_empty() {
            return;
        }
        let is_number = NUMBER.is_match(cell);
        self.lead_of_numbers += if is_number || LIKE_A_NUMBER.is_match(cell) { 1 } else { -1 };
        if !is_number {
            self.first_text.get_or_insert_with(|| (row, cell.to_owned()));
        }
    }
}

impl Quoting {
    /// The csv crate accepts any quoting, so it cannot tell.
    fn of(text: &[u8], delimiter: u8) -> Self {
        let is_edge = |byte: &u8| [delimiter, b'\n', b'\r'].contains(byte);
        let (mut quotes, mut found) = (memchr::memchr_iter(b'"', text), Self::Unused);
        while let Some(open) = quotes.find(|at| text[..*at].last().is_none_or(is_edge)) {
            let mut close = quotes.next();
            while close.is_some_and(|at| text.get(at + 1) == Some(&b'"')) {
                close = quotes.nth(1);
            }
            if !close.is_some_and(|at| text.get(at + 1).is_none_or(is_edge)) {
                return Self::Broken {
                    line: 1 + memchr::memchr_iter(b'\n', &text[..open]).count(),
                };
            }
            found = Self::WellFormed;
        }
        found
    }
}

impl Dialect {
    /// The likely dialect of the table that `head` is the start of.
    pub fn of(head: &str) -> Option<Self> {
        let fitting = DELIMITERS.into_iter().filter_map(|delimiter| {
            let [plain, quoted] = Self::both(delimiter);
            let is_broken =
                matches!(Quoting::of(head.as_bytes(), delimiter), Quoting::Broken { .. });
            Some((quoted, quoted.width(head).or(plain.width(head).filter(|_| is_broken))?))
        });
        fitting.max_by_key(|(_, width)| *width).map(|(dialect, _)| dialect)
    }

    fn both(delimiter: u8) -> [Self; 2] {
        [false, true].map(|has_quoting| Self { delimiter, has_quoting })
    }

    pub fn format(self) -> &'static str {
        if self.delimiter == b'\t' { "TSV" } else { "CSV" }
    }

    /// The number of columns, if `text` starts with two names or more and rows of that width.
    fn width(self, text: &str) -> Option<usize> {
        let head = &text[..text.floor_char_boundary(HEAD_BYTES)];
        // Building a reader takes far longer than this search.
        memchr::memchr(self.delimiter, head.as_bytes())?;
        let mut reader = self.reader(head);
        let names = reader.headers().ok()?.clone();
        // Logs start with a time, and printed lists with a bracket. Both often have commas.
        let is_header = names.len() > 1
            && !names[0]
                .starts_with(|first: char| first.is_ascii_digit() || "[{(<".contains(first))
            && names.iter().all(|name| name.len() <= LONGEST_NAME)
            && names.iter().skip(1).any(|name| !name.trim().is_empty());
        let mut rows: Vec<bool> = reader.records().take(20).map(|row| row.is_ok()).collect();
        // The head may end in the middle of a row.
        rows.pop_if(|is_whole| !*is_whole);
        (is_header && !rows.is_empty() && !rows.contains(&false)).then_some(names.len())
    }

    fn survey(self, text: &str, quoting: Quoting) -> csv::Result<Table> {
        let mut reader = self.reader(text);
        let mut columns = named_columns(reader.headers()?);
        let (mut row, mut rows) = (StringRecord::new(), 0);
        while reader.read_record(&mut row)? {
            rows += 1;
            for (column, cell) in columns.iter_mut().zip(&row) {
                column.count(rows, cell.trim());
            }
        }
        Ok(Table { dialect: self, quoting, columns, rows })
    }

    fn reader(self, text: &str) -> Reader<&[u8]> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(self.delimiter).quoting(self.has_quoting).from_reader(text.as_bytes())
    }
}

/// A column with no name, or with the name of an earlier one, gets its position added.
fn named_columns(header: &StringRecord) -> Vec<Column> {
    let mut taken = HashSet::new();
    let column = |(name, position): (&str, usize)| {
        let mut name = name.trim().to_owned();
        while name.is_empty() || !taken.insert(name.clone()) {
            name = format!("{name}_{position}");
        }
        Column { name, ..Column::default() }
    };
    header.iter().zip(1..).map(column).collect()
}
