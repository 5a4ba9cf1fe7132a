//! The two readings of a version 3 grid.
//!
//! ROCm 7.14 records `hipExtModuleLaunchKernel`, whose grid counts work-items, exactly like a launch
//! whose grid counts work-groups. Kernels cannot be undone, so the recording is replayed with every
//! such grid read as work-groups, and only if something then goes wrong that rests on one of them,
//! again with that one read as work-items. What only one reading shows is a lead, unless the
//! recording rules the other reading out.

use indexmap::IndexSet;

use crate::journal::{Certain, Journal};
use crate::{Doubt, Report, StopReason};

/// Replays beyond the first. What is still open after them is a lead.
const RETRY_LIMIT: usize = 8;
/// All shapes from the 64th on share a bit, and so are never told apart.
const SHARED_BIT: Guesses = 1 << 63;

pub(crate) const ITEMS_NOTE: &str = "Some launch grids were read as work-items, as hipExtModuleLaunchKernel counts them. This recording does not say which launches that call made.";
const ONLY_GROUPS: &str = "it shows only if a launch's grid counts work-groups; this recording does not say whether that grid counts work-items";
const ONLY_ITEMS: &str = "it shows only if a launch's grid counts work-items; this recording does not say whether that grid counts work-groups";

/// A set of launch shapes whose reading is a guess, one bit each.
pub(crate) type Guesses = u64;

/// What a recorded grid counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Groups,
    Items,
}

/// The reading of each doubtful shape. Launches of one kernel with one grid and block share it.
#[derive(Default)]
pub(crate) struct Readings {
    shapes: IndexSet<(String, [u32; 3], [u32; 3])>,
    as_items: Guesses,
    /// The shapes that are a whole number of groups when read as work-items, as nearly all such are.
    whole: Guesses,
}

impl Readings {
    /// How to read this shape in the current pass, and its bit.
    pub fn read(&mut self, kernel: &str, grid: [u32; 3], block: [u32; 3]) -> (Unit, Guesses) {
        let shape = (kernel.to_owned(), grid, block);
        let bit = match self.shapes.get_index_of(&shape) {
            Some(index) => 1 << index,
            None if self.shapes.len() < 63 => 1 << self.shapes.insert_full(shape).0,
            None => SHARED_BIT,
        };
        if is_whole(grid, block) {
            self.whole |= bit;
        }
        match self.as_items & bit {
            0 => (Unit::Groups, bit),
            _ => (Unit::Items, bit),
        }
    }
}

/// Whether a grid of work-items is a whole number of groups.
pub(crate) fn is_whole(grid: [u32; 3], block: [u32; 3]) -> bool {
    (0..3).all(|axis| grid[axis].is_multiple_of(block[axis]))
}

/// Replays until the readings that matter are settled. `last_wait` is the last successful wait.
pub(crate) fn settle<E>(
    last_wait: Option<u64>,
    mut replay: impl FnMut(&mut Readings) -> Result<Journal, E>,
) -> Result<Report, E> {
    let mut readings = Readings::default();
    let mut best = replay(&mut readings)?;
    let (mut tried, mut doubted, mut unconfirmed) = (Vec::new(), Vec::new(), Vec::new());
    while tried.len() < RETRY_LIMIT {
        let mut suspects = suspects(&best, &readings);
        let Some(suspect) = suspects.find(|set| *set != 0 && !tried.contains(set)) else {
            break;
        };
        drop(suspects);
        tried.push(suspect);
        let before = readings.as_items;
        readings.as_items |= suspect;
        let other = replay(&mut readings)?;
        let (vanished, is_cured) = improvements(&best, &other, suspect);
        if rules_out_items(&best, &other, suspect, before) || (vanished.is_empty() && !is_cured) {
            readings.as_items = before;
            continue;
        }
        let previous = std::mem::replace(&mut best, other);
        if !is_cured {
            if !outlived_its_fault(&previous, &vanished, last_wait) {
                unconfirmed.push((suspect, previous));
            }
            doubted.extend(vanished);
        }
    }
    let settled = readings.as_items | union(tried.into_iter().filter(|set| set.is_power_of_two()));
    let open = |_: &_, certain: &mut Certain| certain.own & !settled != 0;
    doubted.extend(best.violations.extract_if(.., open).map(|(_, open)| open));
    for certain in doubted {
        best.violation_lead(certain.sighting, Doubt::GridReading, ONLY_GROUPS.into());
    }
    for (suspect, previous) in unconfirmed {
        demote_novelties(&mut best, &previous, suspect);
    }
    if readings.as_items != 0 {
        best.note(ITEMS_NOTE);
    }
    Ok(best.into_report())
}

fn union(sets: impl Iterator<Item = Guesses>) -> Guesses {
    sets.fold(0, |all, set| all | set)
}

/// The sets of shapes that are worth reading the other way, the likeliest first.
fn suspects(journal: &Journal, readings: &Readings) -> impl Iterator<Item = Guesses> {
    let open = !readings.as_items;
    let violations = || journal.violations.values();
    let failed = union(journal.failures.iter().map(|failure| failure.upstream)) & open;
    let upstream = (union(violations().map(|certain| certain.upstream)) | failed) & readings.whole;
    let own = violations().map(move |certain| certain.own & open);
    let each_failed = (0..Guesses::BITS).rev().map(move |bit| failed & 1 << bit);
    own.chain([upstream & open]).chain(each_failed)
}

fn fails(journal: &Journal, seq: u64) -> bool {
    let mut failures = journal.failures.iter();
    failures.any(|failure| failure.mismatch.call.seq == seq)
}

fn gets_past(journal: &Journal, seq: u64) -> bool {
    let stop = journal.report.stop.as_ref();
    stop.is_none_or(|stop| stop.call.seq > seq)
}

/// The violations that the work-item reading makes vanish, and whether it makes a failed check pass.
fn improvements(groups: &Journal, items: &Journal, suspect: Guesses) -> (Vec<Certain>, bool) {
    let vanished = groups.violations.iter().filter(|(site, certain)| {
        let still = items.violations.get(*site);
        (certain.own | certain.upstream) & suspect != 0
            && still.is_none_or(|still| still.sighting.call != certain.sighting.call)
    });
    let is_cured = groups.failures.iter().any(|failure| {
        let seq = failure.mismatch.call.seq;
        failure.upstream & suspect != 0 && gets_past(items, seq) && !fails(items, seq)
    });
    let vanished = vanished.map(|(_, certain)| certain.clone());
    (vanished.collect(), is_cured)
}

/// Whether a check fails for no other reason than that `suspect` was read as work-items.
fn rules_out_items(groups: &Journal, items: &Journal, suspect: Guesses, before: Guesses) -> bool {
    let is_new = |seq| !fails(groups, seq);
    suspect != SHARED_BIT
        && items.failures.iter().any(|failure| {
            let seq = failure.mismatch.call.seq;
            let is_only_guess = failure.upstream & !before == suspect;
            failure.upstream & suspect != 0
                && is_new(seq)
                && (gets_past(groups, seq) || is_only_guess)
        })
}

/// Whether the host found the device well after the point where this pass has it fault.
fn outlived_its_fault(journal: &Journal, vanished: &[Certain], last_wait: Option<u64>) -> bool {
    journal.report.stop.as_ref().is_some_and(|stop| {
        stop.reason == StopReason::Fault
            && last_wait > Some(stop.call.seq)
            && vanished.iter().any(|gone| gone.sighting.call == stop.call)
    })
}

/// Makes leads of what rests on reading `suspect` as work-items and did not show before.
fn demote_novelties(items: &mut Journal, groups: &Journal, suspect: Guesses) {
    let violations = items.violations.extract_if(.., |site, certain| {
        (certain.own | certain.upstream) & suspect != 0 && !groups.violations.contains_key(site)
    });
    for (_, certain) in violations.collect::<Vec<_>>() {
        items.violation_lead(certain.sighting, Doubt::GridReading, ONLY_ITEMS.into());
    }
    items.excuse_failures(Doubt::GridReading, ONLY_ITEMS, |failure| {
        failure.upstream & suspect != 0 && !fails(groups, failure.mismatch.call.seq)
    });
}
