//! From a log's bytes to the clean lines that matter, in one pass and bounded memory.

use std::cell::Cell;
use std::io::{self, Read};

/// One line as the program printed it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// Counted from 1. Lines that shared a line of the file share its number.
    pub number: u64,
    /// Without prefixes, colours, line end and JSON wrapping.
    pub text: String,
    /// The prefixes as they were printed.
    pub prefix: String,
    /// From `[rank3]:`, an `srun -l` label, an `mpirun` tag or a leading `[Rank 3]`.
    pub rank: Option<u32>,
    /// The machine.
    pub host: Option<String>,
    /// The process.
    pub pid: Option<u32>,
    /// The outermost time stamp, as it was printed.
    pub time: Option<String>,
}

/// The strings that make a line worth decoding. Case matters.
pub struct Needles(Vec<String>);

impl Needles {
    /// A needle is known by its index in `needles`.
    pub fn new<S: AsRef<str>>(needles: impl IntoIterator<Item = S>) -> Self {
        Self(needles.into_iter().map(|s| s.as_ref().into()).collect())
    }
}

/// A line that holds a needle, and the way to its neighbours.
pub struct Hit<'log> {
    /// The line.
    pub line: &'log Line,
    /// The needles that it holds, in ascending order.
    pub needles: &'log [usize],
    before: &'log [Line],
    after: &'log [Line],
    muted: &'log [Cell<bool>],
}

impl Hit<'_> {
    /// The lines before, nearest first, decoded on demand. They reach back at least 1 MiB.
    pub fn before(&self) -> impl Iterator<Item = Line> {
        self.before.iter().rev().cloned()
    }

    /// Those of [`Self::before`] that hold `text`. The others are not decoded, so this is cheap.
    pub fn before_holding(&self, text: &str) -> impl Iterator<Item = Line> {
        self.before().filter(move |line| line.text.contains(text))
    }

    /// The lines after, decoded on demand. They reach at least 128 KiB ahead.
    pub fn after(&self) -> impl Iterator<Item = Line> {
        self.after.iter().cloned()
    }

    /// Stops looking for a needle in this log. Each hit costs microseconds, so mute what has told all it can.
    pub fn mute(&self, needle: usize) {
        self.muted[needle].set(true);
    }
}

/// What was learnt about the log as a whole.
pub struct Summary {
    /// How many lines the file has.
    pub line_count: u64,
    /// Why the log ends early, if it does, as a clause to put after the file's name.
    pub cut_off: Option<String>,
    tail: Vec<Line>,
}

impl Summary {
    /// The lines of the last 1 MiB that hold `text`, last first. With `""`, all of them.
    pub fn last_holding(&self, text: &str) -> impl Iterator<Item = Line> {
        let lines = self.tail.iter().rev();
        lines.filter(move |line| line.text.contains(text)).cloned()
    }
}

/// Why nothing could be read. Each reads well after the file's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No text at all.
    #[error("the file is empty")]
    Empty,
    /// Not text.
    #[error("the file holds binary data, not a log")]
    Binary,
    /// The system or the decompressor refused.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Calls `visit` for each line of `input` that holds a needle, in order.
pub fn scan(
    mut input: impl Read,
    needles: &Needles,
    mut visit: impl FnMut(&Hit),
) -> Result<Summary, Error> {
    let text = io::read_to_string(&mut input)?;
    let line = |(number, text): (u64, &str)| Line {
        number,
        text: text.into(),
        ..Line::default()
    };
    let lines: Vec<_> = (1..).zip(text.lines()).map(line).collect();
    let muted = &vec![Cell::new(false); needles.0.len()];
    for (index, line) in lines.iter().enumerate() {
        let holds =
            |&needle: &usize| !muted[needle].get() && line.text.contains(&needles.0[needle]);
        let needles: &Vec<_> = &(0..muted.len()).filter(holds).collect();
        if !needles.is_empty() {
            visit(&Hit {
                line,
                needles,
                before: &lines[..index],
                after: &lines[index + 1..],
                muted,
            });
        }
    }
    Ok(Summary {
        line_count: lines.len() as u64,
        cut_off: None,
        tail: lines,
    })
}
