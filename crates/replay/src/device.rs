//! All that a replay asks of a device. Nothing else in the crate touches the engine.

use std::ops::Range;

pub(crate) use wavetrap_engine::{Backing, Blocks, Protection};
use wavetrap_engine::{MemoryError, Refusal};
use wavetrap_finding::Offset;
use wavetrap_runtime::{Gpu, Launch, RESERVED};
pub(crate) use wavetrap_runtime::{Kernel, Module, Outcome, Running, Status, Variable};

use crate::journal::Problem;
use crate::ledger::Ledger;
use crate::work::Dispatch;
use crate::{GapKind, Options};

/// The addresses that a recorded program's memory can have.
pub(crate) const PROGRAM_ADDRESSES: Range<u64> = 1..RESERVED.start;

/// The memory of all recorded devices, which HIP keeps in one address space, and the CPU engine.
pub(crate) struct Device {
    gpu: Gpu,
    ledger: Ledger,
}

impl Device {
    pub fn new(options: &Options) -> Self {
        let defaults = wavetrap_runtime::Options::default();
        let gpu = Gpu::new(wavetrap_runtime::Options {
            threads: options.threads,
            check_memory: options.checks.memory,
            step_limit: options.step_limit.unwrap_or(defaults.step_limit),
            ..defaults
        });
        let ledger = Ledger::default();
        Self { gpu, ledger }
    }

    /// Makes zeroed memory in place of whatever it overlaps. `seq` is what violations will cite.
    pub fn allocate(&mut self, range: &Range<u64>, seq: u64) -> Result<(), Problem> {
        let (base, size) = placed(range)?;
        self.gpu.memory_mut().allocate(base, size, seq)?;
        self.ledger.add(range, seq);
        Ok(())
    }

    /// Makes a buffer that has no memory until some is mapped.
    pub fn reserve(&mut self, range: &Range<u64>, seq: u64) -> Result<(), Problem> {
        let (base, size) = placed(range)?;
        self.gpu.memory_mut().declare(base, size, seq)?;
        self.ledger.add(range, seq);
        Ok(())
    }

    pub fn free(&mut self, base: u64, seq: u64) {
        if let Some(buffer) = self.gpu.memory_mut().free(base, seq) {
            self.ledger.free(base..buffer.end(), seq);
        }
    }

    pub fn add_block(&mut self, range: &Range<u64>, seq: u64) {
        self.blocks().add(range.start, range.end - range.start, seq);
        self.ledger.add(range, seq);
    }

    pub fn free_block(&mut self, base: u64, seq: u64) {
        self.blocks().remove(base, seq);
        self.ledger.free(base..base.saturating_add(1), seq);
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Makes memory that has no address yet.
    pub fn create(&self, size: u64) -> Result<Backing, Problem> {
        Ok(Backing::new(size)?)
    }

    pub fn map(&mut self, range: &Range<u64>, from: &Backing, offset: u64) -> Result<(), Problem> {
        let (base, size) = placed(range)?;
        Ok(self.gpu.memory_mut().map(base, size, from, offset)?)
    }

    pub fn unmap(&mut self, range: &Range<u64>, seq: u64) -> Result<(), Problem> {
        let (base, size) = placed(range)?;
        self.gpu.memory_mut().unmap(base, size, seq);
        Ok(())
    }

    pub fn protect(&mut self, range: &Range<u64>, protection: Protection) -> Result<(), Problem> {
        let (base, size) = placed(range)?;
        self.gpu.memory_mut().protect(base, size, protection);
        Ok(())
    }

    /// The memory behind an address, and the offset in it.
    pub fn backing_at(&self, address: u64) -> Option<(Backing, u64)> {
        self.gpu.memory().backing_at(address)
    }

    pub fn is_mapped(&self, address: u64) -> bool {
        self.backing_at(address).is_some()
    }

    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Problem> {
        Ok(self.gpu.memory().read(address, into)?)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Problem> {
        Ok(self.gpu.memory().write(address, bytes)?)
    }

    pub fn fill(&mut self, range: &Range<u64>, pattern: &[u8]) -> Result<(), Problem> {
        let size = range.end - range.start;
        Ok(self.gpu.memory().fill(range.start, size, pattern)?)
    }

    pub fn copy(&mut self, to: u64, from: &Range<u64>) -> Result<(), Problem> {
        let size = from.end - from.start;
        Ok(self.gpu.memory().copy(to, from.start, size)?)
    }

    /// The allocator's blocks as they are now.
    pub fn blocks(&mut self) -> &mut Blocks {
        self.gpu.memory_mut().blocks_mut()
    }

    pub fn load(&mut self, code_object: &[u8]) -> Result<Module, Problem> {
        Ok(self.gpu.load(code_object)?)
    }

    pub fn unload(&mut self, module: &Module, seq: u64) {
        self.gpu.unload(module, seq);
    }

    pub fn start(&mut self, dispatch: &Dispatch) -> Result<Running, Problem> {
        let launch = Launch {
            dynamic_lds_bytes: dispatch.shared_bytes,
            cooperative: dispatch.cooperative,
            stack_bytes: dispatch.stack_bytes,
            ..Launch::new(dispatch.grid, dispatch.block, &dispatch.arguments)
        };
        Ok(self.gpu.start(&dispatch.kernel, &launch)?)
    }

    /// Runs a launch as far as it goes, holding it to the blocks that it was recorded with.
    pub fn run(&mut self, running: &mut Running, dispatch: &Dispatch) -> Status {
        let current = std::mem::replace(self.blocks(), dispatch.blocks.clone());
        let status = self.gpu.run(running);
        *self.blocks() = current;
        status
    }

    pub fn finish(&mut self, running: Running) -> Outcome {
        self.gpu.finish(running)
    }

    /// Whether an instruction makes the same accesses whatever its kernel finds in memory.
    pub fn is_independent_of_memory(&self, kernel: &Kernel, pc: Offset) -> bool {
        self.gpu.is_independent_of_memory(kernel, pc.0)
    }
}

/// Whether the engine runs code for a processor such as `gfx942`.
pub(crate) fn executes(processor: &str) -> bool {
    wavetrap_runtime::target_of(processor).is_some()
}

/// The base and size of a range that a recorded program can have used.
pub(crate) fn placed(range: &Range<u64>) -> Result<(u64, u64), Problem> {
    let Range { start, end } = *range;
    if range.is_empty() || start < PROGRAM_ADDRESSES.start || end > PROGRAM_ADDRESSES.end {
        let detail = format!("no program has memory from {start:#x} to {end:#x}");
        return Err(Problem::bad(detail));
    }
    Ok((start, end - start))
}

impl From<MemoryError> for Problem {
    fn from(error: MemoryError) -> Self {
        match error {
            MemoryError::BadRange { .. } => Self::bad(error),
            MemoryError::Unmapped(_) => Self::gap(GapKind::UnknownObject, error),
            _ => Self::Unsupported(format!("that much memory ({error})")),
        }
    }
}

impl From<wavetrap_runtime::Error> for Problem {
    fn from(error: wavetrap_runtime::Error) -> Self {
        use wavetrap_runtime::Error;
        match error {
            Error::UnsupportedTarget(processor) => {
                Self::Unsupported(format!("code for {processor}"))
            }
            Error::Unsupported(what) => Self::Unsupported(what),
            _ if error.is_unsupported() => Self::Unsupported(error.to_string()),
            Error::Memory(error) => error.into(),
            Error::ArgumentCount { .. }
            | Error::ArgumentSize { .. }
            | Error::Refused(Refusal::OutOfRange { .. }) => Self::bad(error),
            _ => Self::gap(GapKind::MissingCode, error),
        }
    }
}
