//! Why bytes could not be read.

use std::fmt::Display;

/// Why bytes could not be read. The caller adds the name of the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes are of no format that holds GPU code.
    #[error("not a code object, an offload bundle or an ELF file that holds one")]
    UnknownFormat,
    /// A host program or library without GPU code.
    #[error("an ELF file with no GPU code: its .hip_fatbin section is missing or empty")]
    NoDeviceCode,
    /// A valid code object of a version that is not read.
    #[error("code object v{0} is not supported; v3 to v6 are")]
    UnsupportedVersion(u16),
    /// The bytes break their format.
    #[error("bad {what} at offset {offset:#x}: {cause}")]
    Malformed {
        /// The structure at fault.
        what: &'static str,
        /// Where it starts, in the bytes that were passed in.
        offset: u64,
        /// What is wrong with it.
        cause: String,
    },
}

impl Error {
    pub(crate) fn malformed(what: &'static str, offset: u64, cause: impl Display) -> Self {
        let cause = cause.to_string();
        Self::Malformed {
            what,
            offset,
            cause,
        }
    }
}

/// Says which structure a failed read was of.
pub(crate) trait Locate<T> {
    fn reading(self, what: &'static str, offset: u64) -> Result<T, Error>;
}

impl<T, E: Display> Locate<T> for Result<T, E> {
    fn reading(self, what: &'static str, offset: u64) -> Result<T, Error> {
        self.map_err(|cause| Error::malformed(what, offset, cause))
    }
}

impl<T> Locate<T> for Option<T> {
    fn reading(self, what: &'static str, offset: u64) -> Result<T, Error> {
        self.ok_or("it is cut short").reading(what, offset)
    }
}
