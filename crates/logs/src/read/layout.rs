//! What one line cannot tell and the log around it can.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::prefix::pattern;

const SAMPLE_SIZE: usize = 512 << 10;

static CTEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"Test project |Test command: |Test timeout computed|Test +#\d+: |Start +\d+: ")
});
static SLURM: LazyLock<Regex> = LazyLock::new(|| pattern("srun[: ]|slurmstepd|SLURM_"));
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?:\S+Z |> )?( {0,3}\d{1,6}): "));

pub struct Layout {
    /// `srun -l` and `ctest -V` both start a line with `9: `.
    pub labels_are_ranks: bool,
    /// The width of the terminal that the log was copied from, if it broke lines mid-word.
    pub wrap_width: Option<usize>,
    /// The width of the widest line of several words, if an editor might wrap there.
    pub margin: Option<usize>,
}

impl Layout {
    pub fn of(text: &[u8]) -> Self {
        let sample = &text[text.len().saturating_sub(SAMPLE_SIZE)..];
        Self {
            labels_are_ranks: !CTEST.is_match(sample)
                && (SLURM.is_match(sample) || has_task_labels(sample)),
            wrap_width: wrap_width(sample),
            margin: margin(sample),
        }
    }
}

/// Only `srun` pads its labels or counts from 0, and one test has only one number.
fn has_task_labels(text: &[u8]) -> bool {
    let mut labels = LABEL
        .captures_iter(text)
        .map(|found| found.extract::<1>().1[0]);
    labels.next().is_some_and(|first| {
        matches!(first, [b' ' | b'0', ..]) || labels.any(|label| label != first)
    })
}

/// In characters, without the line end.
pub fn width(line: &[u8]) -> usize {
    let is_character = |&&byte: &&u8| !matches!(byte, 0x80..=0xbf | b'\r' | b'\n');
    line.iter().filter(is_character).count()
}

fn margin(text: &[u8]) -> Option<usize> {
    let lines = text.split(|&byte| byte == b'\n');
    let breakable = lines.filter(|line| line.trim_ascii().contains(&b' '));
    let widest = breakable.map(width).max();
    widest.filter(|widest| (60..=200).contains(widest))
}

/// A terminal shows as unlike lines that all have the greatest width, with few just short of it.
/// Wrapping at spaces leaves many just short, and a repeated message is one line over again.
fn wrap_width(text: &[u8]) -> Option<usize> {
    let lines = || text.split(|&byte| byte == b'\n');
    let widest = lines().map(width).max()?;
    let needed = match widest {
        80 | 100 | 120 | 132 => 2,
        60..=400 => 3,
        _ => return None,
    };
    let wording = |line: &[u8]| -> Vec<u8> {
        let is_word = |byte: &u8| byte.is_ascii_alphabetic() && !byte.is_ascii_hexdigit();
        line.iter().copied().filter(is_word).collect()
    };
    let full = || lines().filter(|line| width(line) == widest);
    let wordings: HashSet<_> = full().map(wording).collect();
    let nearly_full = lines().filter(|line| (widest - 8..widest).contains(&width(line)));
    (wordings.len() >= needed && nearly_full.count() * 2 <= full().count()).then_some(widest)
}
