//! Kernel launches and graph kernel nodes: the payloads of variable length, read and written.

use std::borrow::Cow;

use crate::cursor::Cursor;
use crate::{Hash, Malformed};

const SNAPSHOT_SIZE: usize = 41;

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

    /// Whether `payload` is a launch to its last byte.
    pub(crate) fn fills(payload: &[u8]) -> bool {
        let mut cursor = Cursor(payload);
        Launch::read(&mut cursor).is_ok() && cursor.0.is_empty()
    }

    pub(crate) fn read(cursor: &mut Cursor<'a>) -> Result<Launch<'a>, Malformed> {
        let stream = cursor.u64("launch stream")?;
        let mut kernel = Kernel::read_identity(cursor)?;
        let grid = cursor.dimensions("launch grid")?;
        let block = cursor.dimensions("launch block")?;
        let shared_bytes = cursor.u32("launch shared memory size")?;
        let argument_count = cursor.u16("argument count")?;
        let snapshot_count = cursor.u16("snapshot count")?;
        kernel.arguments = read_list(cursor, argument_count.into(), Argument::read)?;
        let snapshots = read_list(cursor, snapshot_count.into(), Snapshot::read)?;
        let attributes = read_attributes(cursor)?;
        Ok(Launch {
            stream,
            kernel,
            grid,
            block,
            shared_bytes,
            snapshots,
            attributes,
        })
    }

    pub(crate) fn encode(&self, version: u16) -> Result<Vec<u8>, Malformed> {
        let mut out = self.stream.to_le_bytes().to_vec();
        self.kernel.write_identity(&mut out)?;
        for number in self
            .grid
            .iter()
            .chain(&self.block)
            .chain([&self.shared_bytes])
        {
            out.extend(number.to_le_bytes());
        }
        write_count(&mut out, self.kernel.arguments.len(), "argument count")?;
        write_count(&mut out, self.snapshots.len(), "snapshot count")?;
        self.kernel.write_arguments(&mut out)?;
        if version < 10 && !self.snapshots.is_empty() {
            return Err(Malformed(
                "launch: snapshots of pinned memory need version 10",
            ));
        }
        self.snapshots
            .iter()
            .for_each(|snapshot| snapshot.write(&mut out));
        if version >= 6 {
            write_attributes(&mut out, &self.attributes)?;
        } else if !self.attributes.is_empty() {
            return Err(Malformed("launch: attributes need version 6"));
        }
        Ok(out)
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

    pub(crate) fn read_node(cursor: &mut Cursor<'a>) -> Result<Kernel<'a>, Malformed> {
        let mut kernel = Kernel::read_identity(cursor)?;
        let count = cursor.u16("argument count")?;
        kernel.arguments = read_list(cursor, count.into(), Argument::read)?;
        Ok(kernel)
    }

    pub(crate) fn write_node(&self, out: &mut Vec<u8>) -> Result<(), Malformed> {
        self.write_identity(out)?;
        write_count(out, self.arguments.len(), "argument count")?;
        self.write_arguments(out)
    }

    fn read_identity(cursor: &mut Cursor<'a>) -> Result<Kernel<'a>, Malformed> {
        Ok(Kernel {
            name: String::from_utf8_lossy(cursor.counted("kernel name")?),
            code_object: cursor.hash("code object hash")?,
            arguments: Vec::new(),
        })
    }

    fn write_identity(&self, out: &mut Vec<u8>) -> Result<(), Malformed> {
        write_count(out, self.name.len(), "kernel name")?;
        out.extend(self.name.as_bytes());
        out.extend(Hash::to_bytes(self.code_object));
        Ok(())
    }

    fn write_arguments(&self, out: &mut Vec<u8>) -> Result<(), Malformed> {
        self.arguments
            .iter()
            .try_for_each(|argument| argument.write(out))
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

    fn read(cursor: &mut Cursor<'a>) -> Result<Argument<'a>, Malformed> {
        let code = cursor.u8("argument kind")?;
        let bytes = cursor.counted("argument size")?.into();
        let kind = match code {
            0 => ArgumentKind::Value,
            1 => ArgumentKind::Pointer,
            2 => ArgumentKind::Hidden,
            3 => {
                let count = cursor.u16("pointer offset count")?;
                ArgumentKind::Struct(read_list(cursor, count.into(), |cursor| {
                    cursor.u16("pointer offset")
                })?)
            }
            _ => return Err(Malformed("argument kind")),
        };
        Ok(Argument { kind, bytes })
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<(), Malformed> {
        out.push(match self.kind {
            ArgumentKind::Value => 0,
            ArgumentKind::Pointer => 1,
            ArgumentKind::Hidden => 2,
            ArgumentKind::Struct(_) => 3,
        });
        write_count(out, self.bytes.len(), "argument size")?;
        out.extend_from_slice(&self.bytes);
        if let ArgumentKind::Struct(offsets) = &self.kind {
            write_count(out, offsets.len(), "pointer offset count")?;
            out.extend(offsets.iter().flat_map(|offset| offset.to_le_bytes()));
        }
        Ok(())
    }
}

impl Snapshot {
    /// The snapshots after a graph launch's fields. How they are counted is unconfirmed, so a count of 16 or
    /// 32 bits is accepted, and so is none: the length tells which.
    pub(crate) fn read_tail(tail: &[u8]) -> Result<Vec<Snapshot>, Malformed> {
        let mut cursor = Cursor(tail);
        let count = match tail.len() % SNAPSHOT_SIZE {
            0 => tail.len() / SNAPSHOT_SIZE,
            2 => cursor.u16("snapshot count")?.into(),
            4 => cursor.u32("snapshot count")? as usize,
            _ => return Err(Malformed("snapshot list")),
        };
        if count != tail.len() / SNAPSHOT_SIZE {
            return Err(Malformed("snapshot count"));
        }
        read_list(&mut cursor, count, Snapshot::read)
    }

    fn read(cursor: &mut Cursor) -> Result<Snapshot, Malformed> {
        Ok(Snapshot {
            base: cursor.u64("snapshot")?,
            offset: cursor.u64("snapshot")?,
            length: cursor.u64("snapshot")?,
            blob: cursor.hash("snapshot")?,
            direction: cursor.u8("snapshot")?,
        })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend(
            [self.base, self.offset, self.length]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        out.extend(Hash::to_bytes(self.blob));
        out.push(self.direction);
    }
}

fn read_list<'a, T>(
    cursor: &mut Cursor<'a>,
    count: usize,
    read: impl Fn(&mut Cursor<'a>) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    let mut list = Vec::with_capacity(count.min(cursor.0.len()));
    for _ in 0..count {
        list.push(read(cursor)?);
    }
    Ok(list)
}

fn read_attributes<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<Cow<'a, [u8]>>, Malformed> {
    if cursor.0.len() < 8 {
        return Ok(Vec::new());
    }
    let count = cursor.u32("attribute count")?;
    let stride = cursor.u32("attribute size")? as usize;
    let count = u16::try_from(count).map_err(|_| Malformed("attribute count"))?;
    read_list(cursor, count.into(), |cursor| {
        cursor.bytes(stride, "attribute").map(Cow::from)
    })
}

fn write_attributes(out: &mut Vec<u8>, attributes: &[Cow<[u8]>]) -> Result<(), Malformed> {
    let stride = attributes.first().map_or(0, |first| first.len());
    if attributes.iter().any(|attribute| attribute.len() != stride) {
        return Err(Malformed("attribute size"));
    }
    out.extend((attributes.len() as u32).to_le_bytes());
    out.extend((stride as u32).to_le_bytes());
    out.extend(attributes.concat());
    Ok(())
}

fn write_count(out: &mut Vec<u8>, count: usize, part: &'static str) -> Result<(), Malformed> {
    out.extend(
        u16::try_from(count)
            .map_err(|_| Malformed(part))?
            .to_le_bytes(),
    );
    Ok(())
}
