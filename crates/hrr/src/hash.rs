//! The names of blobs and code objects.

use std::fmt;

/// The name of a stored file. Readers treat it as opaque; all zeros means "no file".
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Hash {
    /// The first half of the name.
    pub lo: u64,
    /// The second half.
    pub hi: u64,
}

impl Hash {
    /// AMD's hash: 64-bit FNV-1a, beside a second lane with the two constants swapped. It is weak.
    pub fn of(bytes: &[u8]) -> Hash {
        const BASIS: u64 = 0xcbf2_9ce4_8422_2325;
        const PRIME: u64 = 0x0000_0100_0000_01b3;
        let start = Hash {
            lo: BASIS,
            hi: PRIME,
        };
        bytes.iter().fold(start, |hash, &byte| Hash {
            lo: (hash.lo ^ u64::from(byte)).wrapping_mul(PRIME),
            hi: (hash.hi ^ u64::from(byte)).wrapping_mul(BASIS),
        })
    }

    pub(crate) fn from_halves(lo: u64, hi: u64) -> Option<Hash> {
        (lo | hi != 0).then_some(Hash { lo, hi })
    }

    pub(crate) fn to_bytes(hash: Option<Hash>) -> [u8; 16] {
        let both = hash.map_or(0, |hash| u128::from(hash.hi) << 64 | u128::from(hash.lo));
        both.to_le_bytes()
    }

    /// Parses the 32 lower-case digits of a file name.
    pub(crate) fn from_name(name: &str) -> Option<Hash> {
        let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        if name.len() != 32 || !name.bytes().all(is_digit) {
            return None;
        }
        let both = u128::from_str_radix(name, 16).ok()?;
        Hash::from_halves((both >> 64) as u64, both as u64)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}{:016x}", self.lo, self.hi)
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
