//! Why a module cannot be loaded or a kernel started.

use wavetrap_engine::{MemoryError, Refusal};

/// Why a module cannot be loaded or a kernel started.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The bytes are no readable code object.
    #[error(transparent)]
    CodeObject(#[from] wavetrap_codeobj::Error),
    /// The code is for a processor that the engine does not run.
    #[error("code for {0} is not supported")]
    UnsupportedTarget(String),
    /// Something else that a GPU's runtime does and this one does not.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The code object is readable, and no GPU's runtime would load it.
    #[error("the code object cannot be loaded: {0}")]
    Unloadable(String),
    /// The module has no kernel of this name.
    #[error("the code object has no kernel named {0}")]
    NoKernel(String),
    /// The kernel takes another number of arguments.
    #[error("the kernel takes {expected} arguments, and {given} are given")]
    ArgumentCount {
        /// How many its metadata lists.
        expected: usize,
        /// How many the caller passed.
        given: usize,
    },
    /// An argument has another size.
    #[error("argument {index} takes {expected} bytes, and {given} are given")]
    ArgumentSize {
        /// Its place among the explicit arguments.
        index: usize,
        /// Its size in the metadata.
        expected: u32,
        /// Its size as passed.
        given: usize,
    },
    /// No GPU would take the launch.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Memory could not be set up.
    #[error(transparent)]
    Memory(#[from] MemoryError),
}

impl Error {
    /// Whether the input may be sound, and it is wavetrap that falls short.
    pub fn is_unsupported(&self) -> bool {
        matches!(
            self,
            Self::UnsupportedTarget(_)
                | Self::Unsupported(_)
                | Self::CodeObject(wavetrap_codeobj::Error::UnsupportedVersion(_))
        )
    }
}
