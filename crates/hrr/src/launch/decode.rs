//! Reads launches, kernel nodes and snapshots.

use std::borrow::Cow;

use super::{Argument, ArgumentKind, Kernel, Launch, Snapshot};
use crate::cursor::Cursor;
use crate::{Hash, Malformed};

const SNAPSHOT_SIZE: usize = 41;
const STRUCT_KIND: u8 = 3;

/// A launch that has been checked to its end, with its lists still encoded. Making one allocates nothing.
pub(crate) struct Outline<'a> {
    stream: u64,
    pub name: &'a [u8],
    pub code_object: Option<Hash>,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    argument_count: u16,
    arguments: &'a [u8],
    snapshots: &'a [u8],
    attribute_size: usize,
    attributes: &'a [u8],
    /// What follows the launch in its record.
    pub rest: &'a [u8],
}

impl<'a> Outline<'a> {
    #[inline]
    pub fn read(payload: &'a [u8]) -> Result<Outline<'a>, Malformed> {
        let mut cursor = Cursor(payload);
        let stream = cursor.u64("launch stream")?;
        let name = cursor.counted("kernel name")?;
        let code_object = cursor.hash("code object hash")?;
        let grid = cursor.dimensions("launch grid")?;
        let block = cursor.dimensions("launch block")?;
        let shared_bytes = cursor.u32("launch shared memory size")?;
        let argument_count = cursor.u16("argument count")?;
        let snapshot_count = cursor.u16("snapshot count")?;
        let arguments = cursor.0;
        for _ in 0..argument_count {
            split_argument(&mut cursor)?;
        }
        let snapshots = cursor.bytes(
            usize::from(snapshot_count) * SNAPSHOT_SIZE,
            "snapshot count",
        )?;
        let (attribute_size, attributes) = split_attributes(&mut cursor)?;
        Ok(Outline {
            stream,
            name,
            code_object,
            grid,
            block,
            shared_bytes,
            argument_count,
            arguments,
            snapshots,
            attribute_size,
            attributes,
            rest: cursor.0,
        })
    }

    pub fn snapshots(&self) -> impl Iterator<Item = Snapshot> {
        snapshots(self.snapshots)
    }

    pub fn decode(self) -> Result<Launch<'a>, Malformed> {
        let kernel = Kernel {
            name: String::from_utf8_lossy(self.name),
            code_object: self.code_object,
            arguments: read_arguments(Cursor(self.arguments), self.argument_count)?,
        };
        Ok(Launch {
            stream: self.stream,
            kernel,
            grid: self.grid,
            block: self.block,
            shared_bytes: self.shared_bytes,
            snapshots: self.snapshots().collect(),
            attributes: self
                .attributes
                .chunks(self.attribute_size.max(1))
                .map(Cow::from)
                .collect(),
        })
    }
}

impl<'a> Kernel<'a> {
    pub(crate) fn read_node(tail: &'a [u8]) -> Result<Kernel<'a>, Malformed> {
        let mut cursor = Cursor(tail);
        let name = String::from_utf8_lossy(cursor.counted("kernel name")?);
        let code_object = cursor.hash("code object hash")?;
        let count = cursor.u16("argument count")?;
        Ok(Kernel {
            name,
            code_object,
            arguments: read_arguments(cursor, count)?,
        })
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
        Ok(snapshots(cursor.0).collect())
    }

    fn read(mut cursor: Cursor) -> Result<Snapshot, Malformed> {
        Ok(Snapshot {
            base: cursor.u64("snapshot")?,
            offset: cursor.u64("snapshot")?,
            length: cursor.u64("snapshot")?,
            blob: cursor.hash("snapshot")?,
            direction: cursor.u8("snapshot")?,
        })
    }
}

fn snapshots(bytes: &[u8]) -> impl Iterator<Item = Snapshot> {
    bytes
        .chunks_exact(SNAPSHOT_SIZE)
        .flat_map(|bytes| Snapshot::read(Cursor(bytes)))
}

/// The kind, the value and the pointer offsets of the next argument.
#[inline(always)]
fn split_argument<'a>(cursor: &mut Cursor<'a>) -> Result<(u8, &'a [u8], &'a [u8]), Malformed> {
    let kind = cursor.u8("argument kind")?;
    let value = cursor.counted("argument size")?;
    let offsets = match kind {
        ..STRUCT_KIND => &[][..],
        STRUCT_KIND => {
            let count = cursor.u16("pointer offset count")?;
            cursor.bytes(usize::from(count) * 2, "pointer offset count")?
        }
        _ => return Err(Malformed("argument kind")),
    };
    Ok((kind, value, offsets))
}

fn read_arguments(mut cursor: Cursor<'_>, count: u16) -> Result<Vec<Argument<'_>>, Malformed> {
    let arguments = (0..count).map(|_| {
        let (kind, value, offsets) = split_argument(&mut cursor)?;
        let kind = match kind {
            0 => ArgumentKind::Value,
            1 => ArgumentKind::Pointer,
            2 => ArgumentKind::Hidden,
            _ => ArgumentKind::Struct(
                offsets
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(u16::from_le_bytes)
                    .collect(),
            ),
        };
        Ok(Argument {
            kind,
            bytes: value.into(),
        })
    });
    arguments.collect()
}

/// The size of one attribute, and all of them. Before version 6 the record simply ends.
#[inline]
fn split_attributes<'a>(cursor: &mut Cursor<'a>) -> Result<(usize, &'a [u8]), Malformed> {
    if cursor.0.len() < 8 {
        return Ok((0, &[]));
    }
    let count = cursor.u32("attribute count")?;
    let size = cursor.u32("attribute size")? as usize;
    let count = u16::try_from(count).map_err(|_| Malformed("attribute count"))?;
    Ok((
        size,
        cursor.bytes(usize::from(count) * size, "attribute count")?,
    ))
}
