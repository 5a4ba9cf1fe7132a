//! The forms of a finding that are made to be forwarded: Markdown and one HTML page.
//!
//! `outline`, `facts` and `tables` say what a report holds, as plain text. `markdown` and `html` lay
//! that out, and are the only ones that escape.

mod facts;
mod html;
mod markdown;
mod outline;
mod tables;

pub use html::Html;
pub use markdown::Markdown;

use crate::Printable;
use crate::words::abridged;

/// Of one name or one line. The JSON form has all of it.
const MAX_VALUE_CHARS: usize = 400;
/// Of a note.
const MAX_PROSE_CHARS: usize = 1000;

/// A name or a line: on one line, not too long, and with nothing invisible in it.
fn legible(text: &str) -> String {
    abridged(&visible(text), MAX_VALUE_CHARS)
}

fn visible(text: &str) -> String {
    Printable(text.replace('\t', "    ")).to_string()
}

/// A stretch of prose.
enum Span {
    Words(String),
    Code(String),
}

/// Splits prose at the backticks that mark commands in it. One that has no partner is itself.
fn spans(prose: &str) -> Vec<Span> {
    let prose = abridged(&visible(prose), MAX_PROSE_CHARS);
    let (mut spans, mut rest) = (Vec::new(), prose.as_str());
    while let Some((words, opened)) = rest.split_once('`')
        && let Some((code, closed)) = opened.split_once('`')
        && !code.is_empty()
    {
        spans.extend([Span::Words(words.into()), Span::Code(code.into())]);
        rest = closed;
    }
    spans.push(Span::Words(rest.into()));
    spans
}
