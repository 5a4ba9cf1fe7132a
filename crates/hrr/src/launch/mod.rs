//! Kernel launches and graph kernel nodes: the payloads of variable length.

mod decode;
mod encode;

use std::borrow::Cow;

use crate::Hash;
pub(crate) use decode::Outline;

/// A kernel and the arguments that it was given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel<'a> {
    /// The mangled name. It is empty in a graph node that the recorder could not describe.
    pub name: Cow<'a, str>,
    /// The file in `code_objects/` that holds the kernel. ROCm 7.14 never says.
    pub code_object: Option<Hash>,
    /// The explicit arguments, in order. Their offsets are in the code object's metadata.
    pub arguments: Vec<Argument<'a>>,
}

/// One launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch<'a> {
    /// The stream's handle; 0 is the null stream.
    pub stream: u64,
    /// What runs.
    pub kernel: Kernel<'a>,
    /// Work-groups; but see [`Process::captured_version`](crate::Process::captured_version).
    pub grid: [u32; 3],
    /// Work-items in a group.
    pub block: [u32; 3],
    /// Dynamic LDS.
    pub shared_bytes: u32,
    /// Pinned host memory as the launch saw it, from version 10 on.
    pub snapshots: Vec<Snapshot>,
    /// Each a `hipLaunchAttribute`, all of one size, from version 6 on.
    pub attributes: Vec<Cow<'a, [u8]>>,
}

/// One kernel argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument<'a> {
    /// What the recorder took it for.
    pub kind: ArgumentKind,
    /// Its value.
    pub bytes: Cow<'a, [u8]>,
}

/// What the recorder took an argument for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    /// Plain data. In ROCm 7.14 that includes structs that hold pointers.
    Value,
    /// A pointer, by the kernel's metadata.
    Pointer,
    /// Supplied by the runtime. It has no place among the explicit arguments.
    Hidden,
    /// Data that seemed to hold pointers at these offsets. The recorder guessed.
    Struct(Vec<u16>),
}

/// Bytes of pinned host memory to put in place before a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// Where the pinned allocation starts.
    pub base: u64,
    /// Where the bytes go in it.
    pub offset: u64,
    /// How many there are.
    pub length: u64,
    /// The bytes.
    pub blob: Option<Hash>,
    /// 0 to restore the bytes. One draft of the format used 1 for "leave alone".
    pub direction: u8,
}

impl<'a> Launch<'a> {
    /// A launch on the null stream, with the code object left unsaid.
    pub fn new(
        name: &'a str,
        grid: [u32; 3],
        block: [u32; 3],
        arguments: Vec<Argument<'a>>,
    ) -> Launch<'a> {
        let kernel = Kernel {
            name: name.into(),
            code_object: None,
            arguments,
        };
        Launch {
            kernel,
            grid,
            block,
            ..Launch::default()
        }
    }

    /// A copy that outlives the event.
    pub fn into_owned(self) -> Launch<'static> {
        Launch {
            kernel: self.kernel.into_owned(),
            attributes: self
                .attributes
                .into_iter()
                .map(|bytes| bytes.into_owned().into())
                .collect(),
            ..self
        }
    }
}

impl<'a> Kernel<'a> {
    /// A copy that outlives the event.
    pub fn into_owned(self) -> Kernel<'static> {
        let own = |Argument { kind, bytes }| Argument {
            kind,
            bytes: bytes.into_owned().into(),
        };
        Kernel {
            name: self.name.into_owned().into(),
            code_object: self.code_object,
            arguments: self.arguments.into_iter().map(own).collect(),
        }
    }
}

impl<'a> Argument<'a> {
    /// A pointer argument.
    pub fn pointer(address: u64) -> Argument<'a> {
        Argument {
            kind: ArgumentKind::Pointer,
            ..Argument::value(address.to_le_bytes())
        }
    }

    /// A by-value argument, such as `Argument::value(4u32.to_le_bytes())`.
    pub fn value(bytes: impl Into<Vec<u8>>) -> Argument<'a> {
        Argument {
            kind: ArgumentKind::Value,
            bytes: bytes.into().into(),
        }
    }

    /// The address, if this is a pointer argument.
    pub fn address(&self) -> Option<u64> {
        let bytes = self.bytes.as_ref().try_into().ok()?;
        (self.kind == ArgumentKind::Pointer).then_some(u64::from_le_bytes(bytes))
    }
}
