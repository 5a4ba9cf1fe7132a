//! Host pages behind device memory.

use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};

use super::{Bytes, MemoryError};

const PAGE_BYTES: usize = 4096;

/// Below this, writing zeros is cheaper than dropping pages and faulting them in again.
const DROP_PAGES_FROM_BYTES: usize = 64 << 10;

/// Zeroed bytes that cost nothing until they are written. Clones share them.
#[derive(Clone, Debug)]
pub struct Backing(Arc<MmapRaw>);

impl Backing {
    /// Reserves `size` bytes.
    pub fn new(size: u64) -> Result<Self, MemoryError> {
        let pages = MmapOptions::new()
            .len(size as usize)
            .no_reserve_swap()
            .map_anon()
            .map_err(|source| MemoryError::Reserve { size, source })?;
        Ok(Self(Arc::new(pages.into())))
    }

    pub(super) fn bytes(&self) -> Bytes<'_> {
        // SAFETY: the mapping lives as long as `self`, and no reference to its contents is ever made.
        unsafe { Bytes::from_raw(self.0.as_mut_ptr(), self.0.len()) }
    }

    /// Zeroes a range, giving its whole pages back to the host.
    pub(super) fn zero(&self, offset: usize, size: usize) {
        let bytes = self.bytes().slice(offset, size);
        if size < DROP_PAGES_FROM_BYTES {
            return bytes.zero();
        }
        let head = offset.next_multiple_of(PAGE_BYTES) - offset;
        let body = (size - head) / PAGE_BYTES * PAGE_BYTES;
        // SAFETY: the range is inside this private anonymous mapping, whose dropped pages read as zeros.
        let dropped = unsafe {
            self.0
                .unchecked_advise_range(UncheckedAdvice::DontNeed, offset + head, body)
        };
        if dropped.is_err() {
            return bytes.zero();
        }
        bytes.slice(0, head).zero();
        bytes.slice(head + body, size - head - body).zero();
    }
}

impl PartialEq for Backing {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The host's physical memory.
pub(super) fn host_memory_bytes() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    (pages as u64).saturating_mul(PAGE_BYTES as u64)
}
