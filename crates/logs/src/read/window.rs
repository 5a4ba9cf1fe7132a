//! The stretch of the log that is in memory, and the records in it.
//!
//! A record is a line of the file with its line end, or several lines that a terminal or a
//! container runtime made of one. Where no record ends within [`RECORD_LIMIT`], a piece stands in.

use std::cell::OnceCell;
use std::iter;

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::layout::Layout;
use super::{Line, record};

pub const RECORD_LIMIT: usize = 64 << 10;
/// How much of an endless line is kept in front of a needle.
pub const LEAD: usize = 512;
/// The size of the pieces of an endless line that serve as its neighbours.
const PIECE_SIZE: usize = 4 << 10;

/// An offset in the window, and the number of the line there.
#[derive(Clone, Copy)]
pub struct Place {
    pub offset: usize,
    pub line: u64,
}

#[derive(Default)]
pub struct Window {
    pub text: Vec<u8>,
    layout: OnceCell<Layout>,
}

impl Window {
    /// Judged once, from the text that is at hand at the first hit.
    pub fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| Layout::of(&self.text))
    }

    /// The place at `offset`, counted from a known one.
    pub fn place(&self, known: Place, offset: usize) -> Place {
        let count = |text| memchr_iter(b'\n', text).count() as u64;
        let line = match offset < known.offset {
            true => known.line - count(&self.text[offset..known.offset]),
            false => known.line + count(&self.text[known.offset..offset]),
        };
        Place { offset, line }
    }

    /// The start of the record that holds the byte at `offset`, not before `floor`.
    pub fn record_start(&self, offset: usize, floor: usize) -> usize {
        let bound = offset.saturating_sub(RECORD_LIMIT).max(floor);
        let line_start = |end: usize| match memrchr(b'\n', &self.text[bound..end]) {
            Some(index) => Some(bound + index + 1),
            None => (bound == floor).then_some(bound),
        };
        let Some(mut start) = line_start(offset) else {
            return offset - LEAD;
        };
        while start > bound
            && let Some(previous) = line_start(start - 1)
            && self.is_continued(previous, start)
        {
            start = previous;
        }
        start
    }

    /// The end of the record that holds the byte before `offset`, if it is near enough.
    pub fn record_end(&self, offset: usize) -> Option<usize> {
        let bound = self.text.len().min(offset + RECORD_LIMIT);
        let line_end = |start: usize| match memchr(b'\n', &self.text[start..bound]) {
            Some(index) => Some(start + index + 1),
            None => (bound == self.text.len()).then_some(bound),
        };
        let mut end = line_end(offset - 1)?;
        let near = offset.saturating_sub(RECORD_LIMIT);
        let before = memrchr(b'\n', &self.text[near..offset - 1]);
        let mut start = before.map_or(near, |index| near + index + 1);
        while end < bound
            && self.is_continued(start, end)
            && let Some(next) = line_end(end)
        {
            (start, end) = (end, next);
        }
        Some(end)
    }

    fn is_continued(&self, start: usize, end: usize) -> bool {
        record::is_continued(&self.text[start..end], &self.text[end..], self.layout())
    }

    /// The lines before `end` that hold `text`, nearest first.
    pub fn lines_before(&self, mut end: Place, text: &str) -> impl Iterator<Item = Line> {
        let finder = memmem::FinderRev::new(text);
        let records = iter::from_fn(move || {
            let last = end.offset.checked_sub(text.len().max(1))?;
            let found = finder.rfind(&self.text[..last + text.len()])?;
            let after = found + text.len().max(1);
            let stop = self.record_end(after).unwrap_or(after + PIECE_SIZE);
            let stop = stop.min(end.offset);
            end = self.place(end, self.record_start(found, 0));
            let record = &self.text[end.offset..stop];
            Some(record::lines(record, end.line, self.layout()))
        });
        records
            .flat_map(|lines| lines.into_iter().rev())
            .filter(move |line| line.text.contains(text))
    }

    /// The lines from `start` on.
    pub fn lines_after(&self, mut start: Place) -> impl Iterator<Item = Line> {
        let records = iter::from_fn(move || {
            self.text.get(start.offset)?;
            let end = self.record_end(start.offset + 1);
            let end = end.unwrap_or(start.offset + PIECE_SIZE);
            let lines = record::lines(&self.text[start.offset..end], start.line, self.layout());
            start = self.place(start, end);
            Some(lines)
        });
        records.flatten()
    }
}
