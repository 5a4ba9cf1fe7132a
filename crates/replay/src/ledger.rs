//! Where the program's buffers are and were, to show around a faulting address.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use wavetrap_finding::{Address, Allocation, Scene};

/// Buffers that do not overlap. An allocator's blocks take the place of the allocation that they
/// are carved from, and a freed buffer stays until its addresses are used again.
#[derive(Default)]
pub(crate) struct Ledger(BTreeMap<u64, Allocation>);

impl Ledger {
    pub fn add(&mut self, range: &Range<u64>, seq: u64) {
        if range.is_empty() {
            return;
        }
        while let Some((&base, last)) = self.0.range(..range.end).next_back()
            && last.end() > range.start
        {
            self.0.remove(&base);
        }
        let buffer = Allocation {
            base: Address(range.start),
            size: range.end - range.start,
            event_seq: Some(seq),
            freed_event_seq: None,
        };
        self.0.insert(range.start, buffer);
    }

    /// Frees the buffers that start in a range.
    pub fn free(&mut self, range: Range<u64>, seq: u64) {
        for (_, buffer) in self.0.range_mut(range) {
            buffer.freed_event_seq.get_or_insert(seq);
        }
    }

    pub fn around(&self, Address(address): Address) -> Vec<Allocation> {
        let below = self.0.range(..=address).rev().take(Scene::NEIGHBOURS);
        let above = self.0.range((Bound::Excluded(address), Bound::Unbounded));
        let nearest = below.chain(above.take(Scene::NEIGHBOURS));
        let mut buffers = Vec::from_iter(nearest.map(|(_, buffer)| *buffer));
        buffers.sort_by_key(|buffer| buffer.base);
        buffers
    }

    pub fn all(&self) -> Vec<Allocation> {
        self.0.values().copied().collect()
    }
}
