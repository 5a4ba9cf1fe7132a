//! Turns a record into the lines that programs printed.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::layout::{self, Layout};
use super::prefix::{self, pattern};
use super::{Line, json};

/// JSON within JSON is common: a structured logger inside a container.
const NESTING_LIMIT: usize = 3;
/// A line inherits no more prefixes than this many bytes, however many came before it.
const INHERITED_LIMIT: usize = 512;

static CRI: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d{4}-\S{15,31} std(?:out|err) [FP] "));
/// Line ends, also as rsyslog and `cat -v` spell them.
static LINE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\r\n]+|#01[25]|\^M"));
/// A colour whose escape character was lost in a paste.
static BARE_COLOUR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\xEF\xBF\xBD)?\[(?:[01];)?(?:0|[39]\d)m"));
/// What starts a line even in the middle of another, which happens when writers share a stream.
/// ROCr's words do so only with no space before them, as a logger may quote them.
static GLUED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\[rank\d+\]:|\(\w+ pid=\d+\) |:[0-5]:\w+\.[ch]pp *:\d|\[ *\d+\.\d{6}\] amdgpu",
        r"|Memory access fault by GPU|HW Exception by GPU",
    ))
});

/// Whether `line`, given with its line end, goes on at the start of `rest`.
pub fn is_continued(line: &[u8], rest: &[u8], layout: &Layout) -> bool {
    let is_wrapped = |width| layout::width(line) == width && !prefix::is_prefixed(rest);
    CRI.find(line)
        .is_some_and(|found| found.as_bytes().ends_with(b"P "))
        || json::is_partial(line)
        || layout.wrap_width.is_some_and(is_wrapped)
}

/// The lines of a record that starts on line `number`. There is at least one.
pub fn lines(record: &[u8], number: u64, layout: &Layout) -> Vec<Line> {
    let stream = Line {
        number,
        ..Line::default()
    };
    let mut lines = Vec::new();
    split(&join(record, layout), &stream, layout, 0, &mut lines);
    if lines.is_empty() {
        lines.push(stream);
    }
    lines
}

/// Takes out the breaks that [`is_continued`] passed over.
fn join<'record>(record: &'record [u8], layout: &Layout) -> Cow<'record, [u8]> {
    if memchr::memchr(b'\n', record.trim_ascii_end()).is_none() {
        return record.into();
    }
    let mut joined = Vec::new();
    let (mut rest, mut is_continuation) = (record, false);
    for line in record.split_inclusive(|&byte| byte == b'\n') {
        rest = &rest[line.len()..];
        let tag = CRI.find(line).filter(|_| is_continuation);
        joined.extend_from_slice(&line[tag.map_or(0, |tag| tag.end())..]);
        is_continuation = is_continued(line, rest, layout);
        while is_continuation && joined.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
    }
    joined.into()
}

fn split(text: &[u8], outer: &Line, layout: &Layout, depth: usize, lines: &mut Vec<Line>) {
    let mut stream = outer.clone();
    for part in LINE_END.split(text).filter(|part| !part.is_empty()) {
        let part = BARE_COLOUR.replace_all(part, b"");
        let mut rest = &part[..];
        while !rest.is_empty() {
            // A part with a stream prefix of its own owes nothing to the parts before it.
            let mut fresh = outer.clone();
            let (mut line, mut text) = prefix::strip(rest, &mut fresh, layout);
            if fresh.prefix == outer.prefix && stream.prefix != outer.prefix {
                (line, text) = prefix::strip(rest, &mut stream, layout);
            } else if fresh.prefix.len() <= INHERITED_LIMIT {
                stream = fresh;
            }
            if depth < NESTING_LIMIT
                && line.prefix.len() <= INHERITED_LIMIT
                && let Some(inner) = json::unwrap(text, &mut line)
            {
                split(inner.as_bytes(), &line, layout, depth + 1, lines);
                break;
            }
            (text, rest) = text.split_at(own_length(text));
            line.text = String::from_utf8_lossy(text).into();
            prefix::add_hints(&mut line);
            lines.push(line);
        }
    }
}

/// How much of `text` comes before a line that is glued to it.
fn own_length(text: &[u8]) -> usize {
    let mut starts = GLUED.find_iter(text).map(|found| found.start());
    let is_quoted =
        |start: usize| text[start].is_ascii_alphabetic() && b" \"'".contains(&text[start - 1]);
    starts
        .find(|&start| start > 0 && !is_quoted(start))
        .unwrap_or(text.len())
}
