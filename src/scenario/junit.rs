//! Verdicts as JUnit XML, which CI systems display.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::run::Verdict;
use crate::os::terminal::{one_line, printable};

/// Writes one suite for each named scenario.
pub fn write(out: impl io::Write, scenarios: &[(String, Vec<Verdict>)]) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").write_inner_content(|xml| {
        scenarios.iter().try_for_each(|(name, verdicts)| suite(xml, &one_line(name), verdicts))
    })?;
    writeln!(xml.get_mut())
}

fn suite(xml: &mut Writer<impl io::Write>, name: &str, verdicts: &[Verdict]) -> io::Result<()> {
    let failures = verdicts.iter().filter(|verdict| !verdict.differences.is_empty()).count();
    let (tests, failures) = (verdicts.len().to_string(), failures.to_string());
    xml.create_element("testsuite")
        .with_attributes([("name", name), ("tests", &tests), ("failures", &failures)])
        .write_inner_content(|xml| verdicts.iter().try_for_each(|verdict| case(xml, name, verdict)))
        .map(drop)
}

/// XML cannot hold control characters even escaped, so they are spelled out.
fn case(xml: &mut Writer<impl io::Write>, suite: &str, verdict: &Verdict) -> io::Result<()> {
    let (title, time) = (one_line(&verdict.title), format!("{:.3}", verdict.took.as_secs_f64()));
    let attributes = [("classname", suite), ("name", &title), ("time", &time)];
    let case = xml.create_element("testcase").with_attributes(attributes);
    let Some(first) = verdict.differences.first() else { return case.write_empty().map(drop) };
    case.write_inner_content(|xml| {
        xml.create_element("failure")
            .with_attribute(("message", &*one_line(first.lines().next().unwrap_or_default())))
            .write_text_content(BytesText::new(&printable(&verdict.differences.join("\n"))))
            .map(drop)
    })
    .map(drop)
}
