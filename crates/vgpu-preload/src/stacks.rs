//! Host call stacks: taken as addresses on every allocation and launch, and named only for a report.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Mutex;

use crate::lock;

/// The id of a stack that is not known.
pub const NO_STACK: u64 = u64::MAX;

const DEEPEST: usize = 48;

/// The libraries between a program and us.
const RUNTIME: [&str; 3] = ["libhsa-runtime64", "libamdhip64", "/proc/"];

#[derive(Default)]
pub struct Stacks(Mutex<HashMap<Box<[usize]>, u64>>);

impl Stacks {
    /// The id of the caller's stack.
    pub fn capture(&self) -> u64 {
        let (mut frames, mut depth) = ([0; DEEPEST], 0);
        backtrace::trace(|frame| {
            frames[depth] = frame.ip().expose_provenance();
            depth += 1;
            depth < DEEPEST
        });
        let mut known = lock(&self.0);
        let next = known.len() as u64;
        let id = known.get(&frames[..depth]).copied();
        id.unwrap_or_else(|| *known.entry(frames[..depth].into()).or_insert(next))
    }

    /// The program's frames of a stack, innermost first, down to `main`.
    pub fn describe(&self, id: u64) -> Vec<String> {
        let frames = lock(&self.0)
            .iter()
            .find(|(_, known)| **known == id)
            .map(|(frames, _)| frames.clone());
        let placed = frames
            .iter()
            .flatten()
            .filter_map(|&address| Some((address, place(address)?)));
        let own =
            placed.skip_while(|(_, (file, _))| RUNTIME.iter().any(|part| file.contains(part)));
        let mut lines = Vec::new();
        for (address, (file, offset)) in own {
            let place = format!("{}+{offset:#x}", file.rsplit('/').next().unwrap_or(&file));
            let before = lines.len();
            let mut is_main = false;
            backtrace::resolve(ptr::with_exposed_provenance_mut(address), |symbol| {
                let Some(name) = symbol.name().and_then(|name| name.as_str()) else {
                    return;
                };
                let source = symbol.filename().zip(symbol.lineno());
                let source = source.map(|(file, line)| format!("{}:{line}", file.display()));
                is_main |= name == "main";
                lines.push(format!(
                    "{} at {}",
                    wavetrap_finding::readable_name(name),
                    source.as_ref().unwrap_or(&place)
                ));
            });
            if lines.len() == before {
                lines.push(place);
            }
            if is_main {
                break;
            }
        }
        lines
    }
}

/// The file that holds an address, and how far into it that is.
fn place(address: usize) -> Option<(String, usize)> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address, and if it succeeds fills `info`, with a C string for the name.
    unsafe {
        if libc::dladdr(
            ptr::with_exposed_provenance::<c_void>(address),
            info.as_mut_ptr(),
        ) == 0
        {
            return None;
        }
        let info = info.assume_init();
        let file = CStr::from_ptr(info.dli_fname)
            .to_string_lossy()
            .into_owned();
        Some((file, address - info.dli_fbase.addr()))
    }
}
