//! The exact bounds of the program's buffers, which the driver never sees.
//!
//! The runtime carves buffers out of larger allocations. So each is made with a red zone after it, and
//! entered in every GPU's address space as a block within a segment. A freed one is held back for a
//! while, so that a stale pointer does not find a new buffer there.
//!
//! A stream-ordered free takes effect when the kernels that were submitted before it have ended. Its
//! pool may hand the memory out again sooner; that memory then has no bounds until they have.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Mutex;

use wavetrap_engine::Blocks;

use crate::driver::Driver;
use crate::lock;
use crate::queue::Backlog;

/// ROCr places buffers a page apart, so a smaller red zone would save nothing.
pub const RED_ZONE_BYTES: usize = 4096;

const QUARANTINE_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Heap(Mutex<State>);

#[derive(Default)]
struct State {
    blocks: Blocks,
    /// What ROCr has allocated through our hook, by address: its size, and whether it is in quarantine.
    buffers: HashMap<u64, (u64, bool)>,
    quarantine: VecDeque<u64>,
    quarantined_bytes: u64,
    /// The size of each live stream-ordered buffer.
    pooled: HashMap<u64, u64>,
    pending: VecDeque<Pending>,
}

/// A stream-ordered allocation or free that has yet to take effect.
struct Pending {
    after: Backlog,
    base: u64,
    size: u64,
    stack: u64,
    is_free: bool,
}

/// What became of a pointer that the program freed.
pub enum Freed {
    /// It is held back. These older ones are to be freed now.
    Held(Vec<u64>),
    Twice,
    NotOurs,
}

impl Heap {
    pub fn allocated(&self, driver: &Driver, base: u64, size: u64) {
        let stack = driver.stacks.capture();
        self.edit(driver, |state| {
            // A pool may have had the memory, and its last free must not strike the new buffer.
            state.forget(&(base..base + padded(size)));
            state.buffers.insert(base, (size, false));
            state.enter(base, size, stack);
        });
    }

    pub fn free(&self, driver: &Driver, base: u64) -> Freed {
        let stack = driver.stacks.capture();
        self.edit(driver, |state| match state.buffers.get_mut(&base) {
            None => Freed::NotOurs,
            Some((_, true)) => Freed::Twice,
            Some((size, is_quarantined)) => {
                *is_quarantined = true;
                state.quarantined_bytes += padded(*size);
                state.quarantine.push_back(base);
                state.blocks.remove(base, stack);
                Freed::Held(state.evict(QUARANTINE_BYTES, 1))
            }
        })
    }

    /// Ends the quarantine of every buffer, and returns them to be freed.
    pub fn release_all(&self, driver: &Driver) -> Vec<u64> {
        self.edit(driver, |state| state.evict(0, 0))
    }

    pub fn allocated_in_stream(&self, driver: &Driver, base: u64, size: u64) {
        let (stack, after) = (driver.stacks.capture(), Backlog::now(driver));
        self.edit(driver, |state| {
            state.pooled.insert(base, size);
            match state.forget(&(base..base + padded(size))) {
                false => state.enter(base, size, stack),
                true => state.pending.push_back(Pending {
                    after,
                    base,
                    size,
                    stack,
                    is_free: false,
                }),
            }
        });
    }

    pub fn freed_in_stream(&self, driver: &Driver, base: u64) {
        let (stack, after) = (driver.stacks.capture(), Backlog::now(driver));
        let mut state = lock(&self.0);
        if let Some(size) = state.pooled.remove(&base) {
            state.pending.push_back(Pending {
                after,
                base,
                size,
                stack,
                is_free: true,
            });
        }
    }

    /// Carries out the stream-ordered changes whose time has come.
    pub fn settle(&self, driver: &Driver) {
        if !lock(&self.0)
            .pending
            .front()
            .is_some_and(|change| change.after.is_done())
        {
            return;
        }
        self.edit(driver, |state| {
            while let Some(change) = state.pending.pop_front_if(|change| change.after.is_done()) {
                match change.is_free {
                    true => state.blocks.remove(change.base, change.stack),
                    false => state.enter(change.base, change.size, change.stack),
                }
            }
        });
    }

    /// Forgets the buffers in memory that has been given back.
    pub fn forget(&self, driver: &Driver, range: Range<u64>) {
        self.edit(driver, |state| state.forget(&range));
    }

    fn edit<R>(&self, driver: &Driver, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = lock(&self.0);
        let result = change(&mut state);
        for gpu in &driver.gpus {
            gpu.edit(|memory| *memory.blocks_mut() = state.blocks.clone());
        }
        result
    }
}

impl State {
    fn enter(&mut self, base: u64, size: u64, stack: u64) {
        self.blocks.add_segment(base, padded(size));
        self.blocks.add(base, size, stack);
    }

    /// Returns whether changes to the range were still pending.
    fn forget(&mut self, range: &Range<u64>) -> bool {
        let before = self.pending.len();
        self.pending
            .retain(|it| it.base >= range.end || it.base + padded(it.size) <= range.start);
        self.blocks.forget(range);
        self.pending.len() < before
    }

    /// Takes out the oldest buffers until the rest fit a budget or are only so many.
    fn evict(&mut self, bytes: u64, keep: usize) -> Vec<u64> {
        let mut evicted = Vec::new();
        while self.quarantined_bytes > bytes && self.quarantine.len() > keep {
            let Some(base) = self.quarantine.pop_front() else {
                break;
            };
            self.quarantined_bytes -= self
                .buffers
                .remove(&base)
                .map_or(0, |(size, _)| padded(size));
            self.blocks.remove_segment(base);
            evicted.push(base);
        }
        evicted
    }
}

fn padded(size: u64) -> u64 {
    size + RED_ZONE_BYTES as u64
}
