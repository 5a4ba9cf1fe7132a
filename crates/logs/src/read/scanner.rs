//! The one pass: read a block, clean it, search it, and visit the needles that have enough text
//! behind them.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::VecDeque;
use std::io::Read;
use std::ops::Range;

use memchr::memchr;

use super::needles::Candidate;
use super::source::Source;
use super::window::{LEAD, Place, RECORD_LIMIT, Window};
use super::{Error, Hit, Needles, Summary, controls, record};

/// Small enough to stay in the processor's cache from reading to searching.
pub const BLOCK_SIZE: usize = 128 << 10;
const BEHIND: usize = (1 << 20) + RECORD_LIMIT;
const AHEAD: usize = (128 << 10) + RECORD_LIMIT;
const WINDOW_LIMIT: usize = 8 << 20;
const SAMPLE_SIZE: usize = 8 << 10;
/// In an endless line, needles closer than this are taken for one message.
const MESSAGE_SIZE: usize = 4 << 10;

/// Calls `visit` for each line of `input` that holds a needle, in order.
pub fn scan(
    input: impl Read,
    needles: &Needles,
    mut visit: impl FnMut(&Hit),
) -> Result<Summary, Error> {
    let mut source = Source::new(input)?;
    let mut scanner = Scanner::new(needles);
    let mut block = vec![0; BLOCK_SIZE];
    let (mut carried, mut has_text, mut ends_in_hole) = (0, false, false);
    let mut lacks_line_feeds = true;
    loop {
        let filled = carried + source.fill(&mut block[carried..]);
        let is_last = filled < BLOCK_SIZE;
        let taken = match is_last {
            true => filled,
            false => controls::safe_length(&block),
        };
        if filled > 0 {
            ends_in_hole = block[..filled].ends_with(&[0; 4]);
        }
        // Carriage returns end the lines of a file that has no line feeds.
        lacks_line_feeds = lacks_line_feeds && memchr(b'\n', &block[..filled]).is_none();
        lacks_line_feeds = lacks_line_feeds && controls::returns_to_line_feeds(&mut block[..taken]);
        let length = controls::remove(&mut block[..taken]);
        if !has_text {
            let text = block[..length].trim_ascii_start();
            has_text = !text.is_empty();
            if controls::is_binary(&text[..text.len().min(SAMPLE_SIZE)]) {
                return Err(Error::Binary);
            }
        }
        scanner.append(&block[..length]);
        scanner.visit_all_but(if is_last { 0 } else { AHEAD }, &mut visit);
        if is_last {
            break;
        }
        block.copy_within(taken.., 0);
        carried = BLOCK_SIZE - taken;
    }
    let hole = "the file ends in NUL bytes: its last lines never reached the disk";
    match (has_text, source.damage) {
        (false, Some(damage)) => Err(damage.into()),
        (false, None) if ends_in_hole => Err(Error::Binary),
        (false, None) => Err(Error::Empty),
        (true, Some(damage)) => Ok(scanner.finish(Some(damage.to_string()))),
        (true, None) => Ok(scanner.finish(ends_in_hole.then(|| hole.into()))),
    }
}

struct Scanner<'needles> {
    needles: &'needles Needles,
    muted: Vec<Cell<bool>>,
    window: Window,
    /// Found and not yet visited, in order of their ends.
    candidates: VecDeque<Candidate>,
    /// Nothing before this will be visited.
    done: Place,
}

impl<'needles> Scanner<'needles> {
    fn new(needles: &'needles Needles) -> Self {
        Self {
            needles,
            muted: vec![Cell::new(false); needles.count()],
            window: Window::default(),
            candidates: VecDeque::new(),
            done: Place { offset: 0, line: 1 },
        }
    }

    fn append(&mut self, text: &[u8]) {
        if self.window.text.len() + text.len() > WINDOW_LIMIT {
            self.slide();
        }
        let from = self.window.text.len();
        self.window.text.extend_from_slice(text);
        let is_wanted = |needle: usize| !self.muted[needle].get();
        let found = self.needles.search(&self.window.text, from, is_wanted);
        self.candidates.extend(found);
    }

    fn slide(&mut self) {
        let dropped = self.window.text.len() - AHEAD - BEHIND;
        self.done = self.window.place(self.done, self.done.offset.max(dropped));
        self.done.offset -= dropped;
        self.window.text.drain(..dropped);
        for Candidate { span, .. } in &mut self.candidates {
            *span = span.start - dropped..span.end - dropped;
        }
    }

    /// Visits the candidates, except those in the last `margin` bytes.
    fn visit_all_but(&mut self, margin: usize, visit: &mut impl FnMut(&Hit)) {
        let limit = self.window.text.len().saturating_sub(margin);
        while let Some(first) = self
            .candidates
            .front()
            .filter(|first| first.span.end <= limit)
        {
            if self.muted[first.needle].get() || first.span.end <= self.done.offset {
                self.candidates.pop_front();
                continue;
            }
            let (range, count) = self.next_record(first);
            let start = self.window.place(self.done, range.start);
            self.done = self.window.place(start, range.end);
            self.visit_record(start..self.done, count, visit);
            self.candidates.drain(..count);
        }
    }

    /// The record of the first candidate, grown over any needle that is wrapped across its end,
    /// and how many candidates it holds.
    fn next_record(&self, first: &Candidate) -> (Range<usize>, usize) {
        let floor = self.done.offset;
        let start = self.window.record_start(first.span.start.max(floor), floor);
        let (mut end, mut count) = (first.span.end, 0);
        let mut is_whole = false;
        let mut rest = self.candidates.iter().map(|next| &next.span).peekable();
        while let Some(span) = rest.next_if(|span| span.start < end) {
            count += 1;
            if (is_whole && span.end <= end) || end - start > RECORD_LIMIT {
                continue;
            }
            let record_end = (is_whole || count == 1).then(|| self.window.record_end(span.end));
            is_whole = record_end.flatten().is_some();
            end = record_end.flatten().unwrap_or_else(|| {
                let piece_end = self.window.text.len().min(span.end + MESSAGE_SIZE);
                piece_end.max(end)
            });
        }
        // Leave the next piece of an endless line the words that lead up to its needle.
        if let Some(next) = rest.next().filter(|_| !is_whole) {
            let last = &self.candidates[count - 1].span;
            end = end.min(next.start.saturating_sub(LEAD).max(last.end));
        }
        (start..end, count)
    }

    fn visit_record(&self, record: Range<Place>, count: usize, visit: &mut impl FnMut(&Hit)) {
        let text = self.mend(record.start.offset..record.end.offset, count);
        let lines = record::lines(&text, record.start.line, self.window.layout());
        for (index, line) in lines.iter().enumerate() {
            let mut needles = self.needles.held_by(&line.text);
            needles.retain(|&needle| !self.muted[needle].get());
            if !needles.is_empty() {
                visit(&Hit {
                    line,
                    needles: &needles,
                    earlier: &lines[..index],
                    later: &lines[index + 1..],
                    record: record.clone(),
                    window: &self.window,
                    muted: &self.muted,
                });
            }
        }
    }

    /// The record with the first `count` candidates spelled as their needles are: wraps and
    /// changed spacing inside them are undone.
    fn mend(&self, record: Range<usize>, count: usize) -> Cow<'_, [u8]> {
        let text = &self.window.text;
        let (mut mended, mut copied) = (Vec::new(), record.start);
        for Candidate { span, needle } in self.candidates.range(..count) {
            let needle = self.needles.text(*needle).trim_ascii().as_bytes();
            if copied <= span.start && span.end <= record.end && &text[span.clone()] != needle {
                mended.extend_from_slice(&text[copied..span.start]);
                mended.extend_from_slice(needle);
                copied = span.end;
            }
        }
        if mended.is_empty() {
            return text[record].into();
        }
        mended.extend_from_slice(&text[copied..record.end]);
        mended.into()
    }

    fn finish(self, cut_off: Option<String>) -> Summary {
        let end = self.window.place(self.done, self.window.text.len());
        let is_ended = self.window.text.ends_with(b"\n");
        Summary {
            line_count: end.line - u64::from(is_ended),
            cut_off,
            ends_inside_line: !is_ended,
            window: self.window,
            end,
        }
    }
}
