//! `printf` as `-mprintf-kind=buffered` compiles it: records in a buffer, read after the launch.
//!
//! The buffer starts with two 32-bit words, the bytes used and the bytes it has. A record starts with
//! a 32-bit word: its size from bit 2 up, and in bit 1 whether a hash stands in for the format.

use std::collections::HashMap;

use wavetrap_engine::{AddressSpace, MemoryError};

use super::format::{take_string, take_word};
use super::output::Output;
use crate::Error;
use crate::addresses::Region;

/// As in HIP. A call that does not fit prints nothing.
const BUFFER_BYTES: u32 = 4 << 20;
const HEADER_BYTES: u64 = 8;
const HASHED: u32 = 2;

/// A module's constant formats.
#[derive(Debug)]
pub(crate) struct Formats {
    by_hash: HashMap<u64, String>,
    /// OpenCL's `printf` uses the same buffer, with records of another layout.
    is_opencl: bool,
}

impl Formats {
    /// Reads the metadata's entries, which for HIP are `0:0:hash,format`.
    pub fn new(entries: Vec<String>) -> Self {
        let by_hash = entries.iter().filter_map(|entry| {
            let (hash, format) = entry.strip_prefix("0:0:")?.split_once(',')?;
            Some((u64::from_str_radix(hash, 16).ok()?, format.to_owned()))
        });
        Self {
            by_hash: by_hash.collect(),
            is_opencl: entries.iter().any(|entry| !entry.starts_with("0:0:")),
        }
    }

    /// Takes one record off `records`, and gives its format and its arguments.
    fn take_call<'a>(&'a self, records: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let control = u32::from_le_bytes(*records.first_chunk().filter(|_| !self.is_opencl)?);
        let mut record = records.split_off(..control as usize >> 2)?.get(4..)?;
        let format = match control & HASHED {
            0 => take_string(&mut record)?,
            _ => self.by_hash.get(&take_word(&mut record)?)?.as_bytes(),
        };
        Some((format, record))
    }
}

pub(super) struct PrintfBuffer {
    pub address: u64,
}

impl PrintfBuffer {
    pub fn new(memory: &mut AddressSpace, region: &mut Region) -> Result<Self, Error> {
        let address = region.allocate(memory, HEADER_BYTES + u64::from(BUFFER_BYTES))?;
        Ok(Self { address })
    }

    pub fn reset(&self, memory: &AddressSpace) -> Result<(), MemoryError> {
        memory.write(self.address, bytemuck::bytes_of(&[0, BUFFER_BYTES]))
    }

    pub fn print(&self, formats: &Formats, memory: &AddressSpace, output: &mut Output) {
        let Ok(records) = self.records(memory) else {
            output.is_incomplete = true;
            return;
        };
        let mut records = records.as_slice();
        while !records.is_empty() && !output.is_incomplete {
            match formats.take_call(&mut records) {
                Some((format, arguments)) => _ = output.print(format, arguments),
                None => output.is_incomplete = true,
            }
        }
    }

    fn records(&self, memory: &AddressSpace) -> Result<Vec<u8>, MemoryError> {
        let mut used = [0; 4];
        memory.read(self.address, &mut used)?;
        let mut records = vec![0; u32::from_le_bytes(used).min(BUFFER_BYTES) as usize];
        if !records.is_empty() {
            memory.read(self.address + HEADER_BYTES, &mut records)?;
        }
        Ok(records)
    }
}
