//! Memory for device `malloc`.
//!
//! The device library does the allocating. It needs a zeroed structure for its state, and asks the
//! host for 2 MiB slabs and for any block above 3 KiB. The address space cannot change while waves
//! run, so all of these are carved from one sparse buffer.

use std::collections::HashMap;

use wavetrap_engine::AddressSpace;

use crate::Error;
use crate::addresses::{PAGE_BYTES, Region};

const HEAP_BYTES: u64 = 16 << 30;
const STATE_BYTES: u64 = 128 << 10;
/// The device library takes a pointer with this alignment for one of the host's blocks.
const LEAST_BLOCK_BYTES: u64 = 4096;
/// More than any GPU has, so the request failed there too.
const IMPOSSIBLE_BYTES: u64 = 1 << 40;

pub(super) struct Heap {
    /// The start of the buffer, where the device library's state lies.
    pub address: u64,
    used: u64,
    /// The size of each live block.
    live: HashMap<u64, u64>,
    /// Freed blocks by size.
    freed: HashMap<u64, Vec<u64>>,
}

impl Heap {
    pub fn new(memory: &mut AddressSpace, region: &mut Region) -> Result<Self, Error> {
        Ok(Self {
            address: region.allocate(memory, HEAP_BYTES)?,
            used: STATE_BYTES,
            live: HashMap::new(),
            freed: HashMap::new(),
        })
    }

    /// Frees `block`, or if that is null allocates `size` bytes.
    pub fn serve(&mut self, block: u64, size: u64) -> Result<u64, String> {
        if block != 0 {
            if let Some(size) = self.live.remove(&block) {
                self.freed.entry(size).or_default().push(block);
            }
            return Ok(0);
        }
        if size >= IMPOSSIBLE_BYTES {
            return Ok(0);
        }
        let size = size.next_power_of_two().max(LEAST_BLOCK_BYTES);
        let block = self
            .freed
            .get_mut(&size)
            .and_then(Vec::pop)
            .or_else(|| self.carve(size));
        // Null would send the kernel down a path that it may not have taken on a GPU.
        let block =
            block.ok_or_else(|| format!("a device heap of more than {} GiB", HEAP_BYTES >> 30))?;
        self.live.insert(block, size);
        Ok(block)
    }

    fn carve(&mut self, size: u64) -> Option<u64> {
        // A slab is found from a pointer into it by rounding down.
        let offset = self.used.next_multiple_of(size.min(PAGE_BYTES));
        self.used = Some(offset + size).filter(|end| *end <= HEAP_BYTES)?;
        Some(self.address + offset)
    }
}
