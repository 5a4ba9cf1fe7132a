//! One dword for each lane.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

pub(crate) const LANES: usize = 64;
pub(crate) const ALL_LANES: u64 = u64::MAX;

/// The lanes of one host vector.
pub(crate) const CHUNK_LANES: usize = 8;
pub(crate) const CHUNKS: usize = LANES / CHUNK_LANES;
pub(crate) type Chunk = [u32; CHUNK_LANES];

/// All ones in the lanes of a chunk that a mask has. A table, because LLVM turns a blend by a
/// mask that it can see through into a masked store, which is several times slower on Zen.
#[inline(always)]
pub(crate) fn spread(mask: u64, chunk: usize) -> Chunk {
    #[repr(align(64))]
    struct Table([Chunk; 256]);
    static TABLE: Table = {
        let (mut table, mut entry) = ([[0; CHUNK_LANES]; 256], 0);
        while entry < 256 * CHUNK_LANES {
            let (bits, lane) = (entry / CHUNK_LANES, entry % CHUNK_LANES);
            table[bits][lane] = (bits as u32 >> lane & 1).wrapping_neg();
            entry += 1;
        }
        Table(table)
    };
    TABLE.0[usize::from((mask >> (chunk * CHUNK_LANES)) as u8)]
}

/// The bits of `set` where `mask` has them, and of `clear` elsewhere.
#[inline(always)]
pub(crate) fn mix(mask: Chunk, set: Chunk, mut clear: Chunk) -> Chunk {
    for lane in 0..CHUNK_LANES {
        clear[lane] ^= (clear[lane] ^ set[lane]) & mask[lane];
    }
    clear
}

/// A vector register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Row(pub [u32; LANES]);

impl Row {
    pub const ZERO: Self = Self::splat(0);

    #[inline(always)]
    pub const fn splat(value: u32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> u32) -> Self {
        Self::from_chunks(
            #[inline(always)]
            |chunk| {
                let mut lanes = [0; CHUNK_LANES];
                for (at, lane) in lanes.iter_mut().enumerate() {
                    *lane = value(chunk * CHUNK_LANES + at);
                }
                lanes
            },
        )
    }

    /// Written out, so that the row can live in registers and need not be cleared first.
    #[inline(always)]
    pub fn from_chunks(of: impl Fn(usize) -> Chunk) -> Self {
        bytemuck::cast([of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7)])
    }

    #[inline(always)]
    pub fn chunk(&self, chunk: usize) -> Chunk {
        self.as_chunks().0[chunk]
    }

    /// Takes the lanes in `mask` from `new`.
    #[inline(always)]
    pub fn blend(&mut self, mask: u64, new: &Self) {
        if mask == ALL_LANES {
            *self = *new;
            return;
        }
        for (chunk, old) in self.as_chunks_mut().0.iter_mut().enumerate() {
            *old = mix(spread(mask, chunk), new.chunk(chunk), *old);
        }
    }

    #[inline(always)]
    pub fn map(&self, change: impl Fn(u32) -> u32) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| change(self[lane]),
        )
    }
}

impl Deref for Row {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The lanes of a mask, lowest first.
#[inline(always)]
pub(crate) fn active_lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
