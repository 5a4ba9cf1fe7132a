//! What stands at a code address: the instruction and its source line.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Mutex, PoisonError};

use wavetrap_codeobj::{CodeObject, Frame, SourceMap};
use wavetrap_engine::AddressSpace;
use wavetrap_finding::SourceLine;
use wavetrap_isa::{Instruction, Target};

use crate::dependence::independent_accesses;
use crate::kernel::Descriptor;

/// Parts of the paths of headers that come with the compiler or with ROCm.
const SYSTEM_FOLDERS: [&str; 8] = [
    "/usr/include/",
    "/opt/rocm",
    "lib/clang/",
    "include/c++/",
    "include/hip/",
    "include/hipcub/",
    "include/rocprim/",
    "include/thrust/",
];

/// Looks sites up when they are first needed, and keeps them: a harmless over-read can recur in each
/// of a million launches.
pub(crate) struct Sites {
    file: Box<[u8]>,
    target: Target,
    base: u64,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    sites: HashMap<u64, Site>,
    lines: Option<SourceMap>,
    /// By the address of a kernel's descriptor.
    independent: HashMap<u64, BTreeSet<u64>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    pub instruction: Option<String>,
    pub source: Option<SourceLine>,
    pub in_assert_handler: bool,
}

impl Sites {
    pub fn new(file: &[u8], target: Target, base: u64) -> Self {
        Self {
            file: file.into(),
            target,
            base,
            cache: Mutex::default(),
        }
    }

    pub fn at(&self, pc: u64, memory: &AddressSpace) -> Site {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let Cache { sites, lines, .. } = &mut *cache;
        let look_up = || Site {
            instruction: instruction_at(self.target, pc, memory)
                .map(|found| found.display(self.target).to_string()),
            ..self.in_file(pc, lines).unwrap_or_default()
        };
        sites.entry(pc).or_insert_with(look_up).clone()
    }

    pub fn is_independent(&self, kernel: &Descriptor, pc: u64, memory: &AddressSpace) -> bool {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let decode = |pc| instruction_at(self.target, pc, memory);
        let analyse = || {
            independent_accesses(kernel.entry, kernel.launch_pointers(), decode).unwrap_or_default()
        };
        cache
            .independent
            .entry(kernel.address)
            .or_insert_with(analyse)
            .contains(&pc)
    }

    fn in_file(&self, pc: u64, lines: &mut Option<SourceMap>) -> Option<Site> {
        let address = pc.checked_sub(self.base)?;
        let object = CodeObject::parse(&self.file).ok()?;
        if lines.is_none() {
            *lines = SourceMap::new(&object);
        }
        let symbols = object.symbols().ok()?;
        let handler = symbols.iter().find(|symbol| symbol.name == "__assert_fail");
        Some(Site {
            instruction: None,
            source: lines
                .as_ref()
                .and_then(|lines| users_line(lines.frames(address))),
            // A stripped file does not say, and a message of a failed assertion is then evidence enough.
            in_assert_handler: handler.is_none_or(|f| address.wrapping_sub(f.address) < f.size),
        })
    }
}

impl fmt::Debug for Sites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sites").finish_non_exhaustive()
    }
}

/// The innermost line in the user's own files: the call of `atomicAdd`, not its body.
fn users_line(frames: Vec<Frame>) -> Option<SourceLine> {
    let lines = frames
        .into_iter()
        .filter_map(|Frame { file, line, .. }| Some(SourceLine { file, line: line? }));
    lines.min_by_key(|line| {
        SYSTEM_FOLDERS
            .iter()
            .any(|folder| line.file.contains(folder))
    })
}

fn instruction_at(target: Target, pc: u64, memory: &AddressSpace) -> Option<Instruction> {
    const LONGEST_BYTES: usize = 16;
    let mut bytes = [0; LONGEST_BYTES];
    let mut lengths = (4..=LONGEST_BYTES).rev().step_by(4);
    let length = lengths.find(|length| memory.read(pc, &mut bytes[..*length]).is_ok())?;
    wavetrap_isa::decode(target, &bytes[..length]).ok()
}
