//! The record that ends the events of a process that exited.

use crate::cursor::Cursor;
use crate::records::Header;

const MAGIC: u32 = u32::from_le_bytes(*b"HEOF");
const LENGTH: u32 = 44;
/// Stands in for the thread id, so that a repair shows even if the manifest is lost.
const REPAIR_MARK: u64 = u64::from_le_bytes(*b"REPAIRED");

#[derive(Clone, Copy, Debug)]
pub(crate) struct Trailer {
    pub header: Header,
    /// How many records precede it.
    pub count: u64,
}

impl Trailer {
    pub const ID: u16 = 0xffff;

    pub fn new(seq: u64, time_ns: u64, thread: u64, count: u64) -> Trailer {
        let header = Header {
            id: Trailer::ID,
            seq,
            time_ns,
            thread,
            length: LENGTH,
        };
        Trailer { header, count }
    }

    pub fn of_repair(seq: u64, count: u64) -> Trailer {
        Trailer::new(seq, 0, REPAIR_MARK, count)
    }

    /// `None` for any other record, which may have the trailer's id.
    pub fn parse(header: Header, payload: &[u8]) -> Option<Trailer> {
        let mut cursor = Cursor(payload);
        let (count, magic) = (cursor.u64("count").ok()?, cursor.u32("magic").ok()?);
        ((header.id, header.length, magic) == (Trailer::ID, LENGTH, MAGIC))
            .then_some(Trailer { header, count })
    }

    pub fn marks_repair(&self) -> bool {
        self.header.thread == REPAIR_MARK
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [
            &self.header.to_bytes()[..],
            &self.count.to_le_bytes(),
            &MAGIC.to_le_bytes(),
        ]
        .concat()
    }
}
