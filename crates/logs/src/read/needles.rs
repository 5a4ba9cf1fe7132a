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

const LANES: usize = 8;
/// From one lane to the next. A power of two would put all of them in one set of the cache.
pub const STRIDE: usize = 4096 + 64;
/// What is walked at once. Fixed sizes leave the walk with no bounds checks and no spills.
const STRETCH: usize = LANES * STRIDE + REACH;
/// Room for some 20,000 bytes of needles. What is not used is never touched.
const TABLE_SIZE: usize = 1 << 21;
/// Set in a state at which needles end.
const ENDS: u32 = 1 << 31;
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
    table: Box<[u32; TABLE_SIZE]>,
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
            table: vec![0; TABLE_SIZE].try_into().expect("the size is right"),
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
        let row = |(index, &state): (usize, _)| {
            let flag = if automaton.is_match(state) { ENDS } else { 0 };
            (state, (index * self.class_count) as u32 | flag)
        };
        let rows: HashMap<_, _> = states.iter().enumerate().map(row).collect();
        let mut table = Vec::new();
        for &state in &states {
            table.extend([rows[&state] & !ENDS, 0]);
            let next = alphabet.iter().map(|&byte| step(state, byte));
            table.extend(next.map(|next| if next == start { 0 } else { rows[&next] }));
            if automaton.is_match(state) {
                let needle = |index| automaton.match_pattern(state, index).as_usize();
                let ended = (0..automaton.match_len(state)).map(needle);
                self.ended.push(ended.collect());
            }
        }
        self.table[..table.len()].copy_from_slice(&table);
        self.first_end = table.len() - self.ended.len() * self.class_count;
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
        let mut ends = Vec::new();
        let mut steps = Vec::with_capacity(STRIDE + REACH);
        for base in (from.saturating_sub(REACH)..text.len()).step_by(LANES * STRIDE) {
            match text[base..].first_chunk() {
                Some(stretch) => self.walk(stretch, &mut steps),
                None => {
                    let mut padded = [0; STRETCH];
                    padded[..text.len() - base].copy_from_slice(&text[base..]);
                    self.walk(&padded, &mut steps);
                }
            }
            for (offset, states) in steps.drain(..) {
                for lane in (0..LANES).filter(|&lane| states[lane] & ENDS != 0) {
                    let end = base + lane * STRIDE + offset + 1;
                    let row = (states[lane] & !ENDS) as usize;
                    let ended = self.ended[(row - self.first_end) / self.class_count].iter();
                    let wanted = ended.filter(|&&needle| end > from && is_wanted(needle));
                    ends.extend(wanted.map(|&needle| (end, needle)));
                }
            }
        }
        ends.sort_unstable();
        ends.dedup();
        let confirm = |(end, needle)| self.confirm(&text[..end], needle);
        ends.into_iter().filter_map(confirm).collect()
    }

    /// Notes each step at which a needle ends in some lane. The lanes overlap by [`REACH`].
    #[inline(never)]
    fn walk(&self, text: &[u8; STRETCH], steps: &mut Vec<(usize, [u32; LANES])>) {
        let (table, classes) = (&*self.table, &self.classes);
        let (mut offset, mut states) = (0, [0; LANES]);
        while offset < STRIDE + REACH {
            let mut flags = 0;
            // The inner loop calls nothing, so the states stay in registers.
            while offset < STRIDE + REACH && flags & ENDS == 0 {
                for (lane, state) in states.iter_mut().enumerate() {
                    let class = classes[usize::from(text[lane * STRIDE + offset])];
                    *state = table[(*state + u32::from(class)) as usize % TABLE_SIZE];
                    flags |= *state;
                }
                offset += 1;
            }
            steps.push((offset - 1, states));
        }
    }

    /// Finds the start of the needle that ends `text`.
    fn confirm(&self, text: &[u8], needle: usize) -> Option<Candidate> {
        let length = solid(&self.texts[needle]).count();
        let near = text.iter().enumerate().rev().take(REACH);
        let mut solid = near.filter(|(_, byte)| !byte.is_ascii_whitespace());
        let (start, _) = solid.nth(length.checked_sub(1)?)?;
        let (found, spelling) = (&text[start..], self.texts[needle].trim_ascii().as_bytes());
        let is_wrapped = || length >= LOOSE_LENGTH && differs_by_wrapping(found, spelling);
        (found == spelling || is_wrapped()).then_some(Candidate {
            span: start..text.len(),
            needle,
        })
    }
}

/// Wrapping and pasting widen a space or break a line. They never join words, or part them on a line.
fn differs_by_wrapping(found: &[u8], spelling: &[u8]) -> bool {
    let gaps = |text| <[u8]>::split(text, |byte| !byte.is_ascii_whitespace());
    gaps(found).zip(gaps(spelling)).all(|gaps| match gaps {
        (found, []) => found.is_empty() || found.contains(&b'\n'),
        (found, _) => !found.is_empty(),
    })
}

fn solid(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| !byte.is_ascii_whitespace())
}
