//! Finding the code object that a kernel came from, in the list that ROCr keeps for debuggers.
//!
//! The runtime may be changing the list, so it is read through `/proc/self/mem`, where a stale
//! pointer is an error and no crash.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering;

use wavetrap_codeobj::CodeObject;

use crate::driver::Driver;
use crate::fields::Fields;

const LONGEST_URI_BYTES: usize = 4096 + 128;
const MOST_CODE_OBJECTS: usize = 1 << 20;

/// A code object that the runtime has loaded.
pub struct Loaded {
    pub base: u64,
    /// The address of `file://PATH#offset=N&size=N` or `memory://PID#offset=0xN&size=N`.
    uri: u64,
}

impl Loaded {
    /// The last one that is loaded at or below an address. It need not reach that far.
    pub fn below(driver: &Driver, address: u64) -> Option<Self> {
        let memory = File::open("/proc/self/mem").ok()?;
        // An entry is its load address, its name, its dynamic section and the next entry.
        let read = |at: u64| {
            let mut entry = [0; 32];
            memory.read_exact_at(&mut entry, at).ok().map(|()| entry)
        };
        let head = read(driver.loaded_code.load(Ordering::Relaxed))?;
        let entries = std::iter::successors(read(head.u64(8)), |entry| read(entry.u64(24)));
        let loaded = entries.take(MOST_CODE_OBJECTS).map(|entry| Self {
            base: entry.u64(0),
            uri: entry.u64(8),
        });
        loaded
            .filter(|loaded| loaded.base <= address)
            .max_by_key(|loaded| loaded.base)
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        let memory = File::open("/proc/self/mem").ok()?;
        let mut uri = vec![0; LONGEST_URI_BYTES];
        memory.read_at(&mut uri, self.uri).ok()?;
        let uri = CStr::from_bytes_until_nul(&uri).ok()?.to_str().ok()?;
        let (source, range) = uri.split_once('#').unwrap_or((uri, ""));
        let file = match source.strip_prefix("file://") {
            Some(path) => {
                let path: Vec<u8> = percent_encoding::percent_decode_str(path).collect();
                File::open(OsStr::from_bytes(&path)).ok()?
            }
            None => memory,
        };
        let size = parameter(range, "size=").or_else(|| Some(file.metadata().ok()?.len()))?;
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, parameter(range, "offset=").unwrap_or(0))
            .ok()?;
        Some(bytes)
    }
}

fn parameter(parameters: &str, key: &str) -> Option<u64> {
    let value = parameters
        .split('&')
        .find_map(|part| part.strip_prefix(key))?;
    match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => value.parse().ok(),
    }
}

/// The mangled names, by descriptor, of all kernels in the code object that would hold this descriptor.
/// ROCr's own kernels are in none.
pub fn kernel_symbols(driver: &Driver, descriptor: u64) -> Option<HashMap<u64, String>> {
    let loaded = Loaded::below(driver, descriptor)?;
    let bytes = loaded.bytes()?;
    let symbols = CodeObject::parse(&bytes).ok()?.symbols().ok()?;
    // In reverse, so that the first of several names for one descriptor is kept.
    let kernels = symbols.iter().rev().filter_map(|symbol| {
        let name = symbol.name.strip_suffix(".kd")?;
        Some((loaded.base.checked_add(symbol.address)?, name.to_owned()))
    });
    Some(kernels.collect())
}
