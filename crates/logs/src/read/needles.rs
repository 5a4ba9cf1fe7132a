//! The search that every byte goes through.
//!
//! It is an Aho-Corasick automaton with two changes. White space leaves the state as it is, so a
//! needle is found wherever a line was wrapped. And several stretches of the text are walked side
//! by side, because a single walk spends most of its time waiting for the previous table load.

use std::array;
use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;
use aho_corasick::{AhoCorasick, Anchored};

const LANES: usize = 6;
/// The longest that a needle may be, with the white space that wrapping put in it.
const REACH: usize = 256;
/// A shorter needle must match exactly: `nan` is not in `in an`.
const LOOSE_LENGTH: usize = 10;
const SPACE_CLASS: u8 = 0;
const OTHER_CLASS: u8 = 1;

/// Signs of a record in which a needle cannot be seen before decoding: a Kubernetes line that is
/// continued, and a journal message written as an array of numbers.
const OPAQUE: [&str; 3] = ["stdout P ", "stderr P ", "\"MESSAGE\":["];

/// The strings that make a line worth decoding. Case matters.
pub struct Needles {
    /// The caller's needles, then [`OPAQUE`].
    texts: Vec<String>,
    in_clean_text: AhoCorasick,
    classes: [u8; 256],
    /// A state is the index of its row, which has a column for each class. The start is 0.
    table: Vec<u32>,
    /// From this row on, each state ends the needles that `ended` lists.
    first_end: usize,
    ended: Vec<Vec<usize>>,
    class_count: usize,
}

/// Where a needle stands in bytes that are not decoded yet.
pub struct Candidate {
    pub span: Range<usize>,
    pub needle: usize,
}

impl Needles {
    /// A needle is known by its index in `needles`. It should not be blank, nor hold a character
    /// that JSON writers escape: `"`, `\`, `<`, `>`, `&` and all beyond ASCII.
    pub fn new<S: AsRef<str>>(needles: impl IntoIterator<Item = S>) -> Self {
        let own = |needle: S| needle.as_ref().to_owned();
        let mut texts: Vec<_> = needles.into_iter().map(own).collect();
        let in_clean_text = AhoCorasick::new(&texts).expect("the needles are few");
        texts.extend(OPAQUE.map(String::from));
        let solid: Vec<Vec<u8>> = texts.iter().map(|text| solid(text).collect()).collect();
        let automaton = DFA::builder().prefilter(false).build(&solid);

        let mut alphabet = solid.concat();
        alphabet.sort_unstable();
        alphabet.dedup();
        let classes = array::from_fn(|byte| match alphabet.binary_search(&(byte as u8)) {
            Ok(index) => OTHER_CLASS + 1 + index as u8,
            Err(_) if (byte as u8).is_ascii_whitespace() => SPACE_CLASS,
            Err(_) => OTHER_CLASS,
        });
        let mut needles = Self {
            texts,
            in_clean_text,
            classes,
            table: Vec::new(),
            first_end: 0,
            ended: Vec::new(),
            class_count: alphabet.len() + 2,
        };
        needles.tabulate(&automaton.expect("the needles are few"), &solid, &alphabet);
        needles
    }

    fn tabulate(&mut self, automaton: &DFA, solid: &[Vec<u8>], alphabet: &[u8]) {
        let start = automaton.start_state(Anchored::No).expect("it has a start");
        let step = |state, byte| automaton.next_state(Anchored::No, state, byte);
        let mut states = vec![start];
        for needle in solid {
            states.extend(needle.iter().scan(start, |state, &byte| {
                *state = step(*state, byte);
                Some(*state)
            }));
        }
        states.sort_by_key(|&state| (state != start, automaton.is_match(state), state));
        states.dedup();
        let starts = (0..).step_by(self.class_count);
        let rows: HashMap<_, u32> = states.iter().copied().zip(starts).collect();
        for &state in &states {
            self.table.extend([rows[&state], 0]);
            let next = alphabet.iter().map(|&byte| step(state, byte));
            self.table
                .extend(next.map(|next| if next == start { 0 } else { rows[&next] }));
            if automaton.is_match(state) {
                let needle = |index| automaton.match_pattern(state, index).as_usize();
                let ended = (0..automaton.match_len(state)).map(needle);
                self.ended.push(ended.collect());
            }
        }
        self.first_end = self.table.len() - self.ended.len() * self.class_count;
    }

    pub(super) fn count(&self) -> usize {
        self.texts.len()
    }

    pub(super) fn text(&self, needle: usize) -> &str {
        &self.texts[needle]
    }

    /// The caller's needles that a decoded line holds, in ascending order.
    pub(super) fn held_by(&self, text: &str) -> Vec<usize> {
        let found = self.in_clean_text.find_overlapping_iter(text);
        let mut needles: Vec<_> = found.map(|found| found.pattern().as_usize()).collect();
        needles.sort_unstable();
        needles.dedup();
        needles
    }

    /// The wanted needles whose last byte is in `text[from..]`.
    pub(super) fn search(
        &self,
        text: &[u8],
        from: usize,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Vec<Candidate> {
        let base = from.saturating_sub(REACH);
        let mut ends = Vec::new();
        for (last, state) in self.walk(&text[base..]) {
            let last = base + last;
            if last >= from && !text[last].is_ascii_whitespace() {
                let ended = self.ended[(state - self.first_end) / self.class_count].iter();
                let wanted = ended.filter(|&&needle| is_wanted(needle));
                ends.extend(wanted.map(|&needle| (last + 1, needle)));
            }
        }
        ends.sort_unstable();
        ends.dedup();
        let confirm = |(end, needle)| self.confirm(&text[..end], needle);
        ends.into_iter().filter_map(confirm).collect()
    }

    /// Each position at which a needle has ended, and the state there. The lanes overlap.
    fn walk(&self, text: &[u8]) -> Vec<(usize, usize)> {
        let stride = text.len().div_ceil(LANES);
        let length = text.len().min(stride + REACH);
        let starts: [_; LANES] = array::from_fn(|lane| (lane * stride).min(text.len() - length));
        let lanes = starts.map(|start| &text[start..][..length]);
        let (table, first_end) = (&self.table[..], self.first_end);
        let mut states = [0; LANES];
        let mut found = Vec::new();
        for offset in 0..length {
            for (lane, state) in states.iter_mut().enumerate() {
                let class = self.classes[usize::from(lanes[lane][offset])];
                *state = table[*state + usize::from(class)] as usize;
                if *state >= first_end {
                    record(&mut found, starts[lane] + offset, *state);
                }
            }
        }
        found
    }

    /// Finds the start of the needle that ends `text`.
    fn confirm(&self, text: &[u8], needle: usize) -> Option<Candidate> {
        let length = solid(&self.texts[needle]).count();
        let near = text.iter().enumerate().rev().take(REACH);
        let mut solid = near.filter(|(_, byte)| !byte.is_ascii_whitespace());
        let (start, _) = solid.nth(length.checked_sub(1)?)?;
        let is_exact = &text[start..] == self.texts[needle].trim_ascii().as_bytes();
        (is_exact || length >= LOOSE_LENGTH).then_some(Candidate {
            span: start..text.len(),
            needle,
        })
    }
}

/// Out of line, so that the walk keeps its states in registers.
#[cold]
#[inline(never)]
fn record(found: &mut Vec<(usize, usize)>, position: usize, state: usize) {
    found.push((position, state));
}

fn solid(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| !byte.is_ascii_whitespace())
}
