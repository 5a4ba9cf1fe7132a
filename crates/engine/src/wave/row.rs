//! One dword for each lane.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

pub(crate) const LANES: usize = 64;
pub(crate) const ALL_LANES: u64 = u64::MAX;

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
        let mut row = Self::ZERO;
        for lane in 0..LANES {
            row[lane] = value(lane);
        }
        row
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
