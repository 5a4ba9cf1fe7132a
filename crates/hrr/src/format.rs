//! Format versions, and the tables that number the calls.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::api::{Api, COMPILER_APIS};

/// The versions whose layouts are known. A higher one is read as the last of these.
pub const VERSIONS: RangeInclusive<u16> = 3..=15;

/// The first bytes of an events file.
pub(crate) const MAGIC: &[u8; 4] = b"EHRR";
/// The size of the header of an events file or a sidecar.
pub(crate) const FILE_HEADER_SIZE: u64 = 8;

const DECLARATION_COUNTS: [u16; 5] = [529, 550, 551, 552, 553];
/// Wide enough for builds that are older or newer than any that was seen.
const DISPATCH_COUNTS: RangeInclusive<u16> = 535..=767;

/// How to read the records of one events file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The version in the file's header.
    pub version: u16,
    /// The flags in the file's header.
    pub flags: u16,
    /// How calls are numbered, which the file does not say.
    pub table: IdTable,
}

impl Format {
    /// Flag: the blob of a 2-D or 3-D copy holds only the rows, with no padding between them.
    pub const PACKED_BLOBS: u16 = 0x1;
    /// Flag: the start and stop events of an extended launch are records of their own.
    pub const LAUNCH_EVENTS: u16 = 0x2;

    /// What the usual build of `version` writes.
    pub fn new(version: u16) -> Format {
        let flags = match version {
            ..7 => 0,
            7..12 => Format::PACKED_BLOBS,
            12.. => Format::PACKED_BLOBS | Format::LAUNCH_EVENTS,
        };
        Format {
            version,
            flags,
            table: IdTable::known_for(version)[0],
        }
    }

    /// Whether [`Format::PACKED_BLOBS`] is set.
    pub fn packs_blobs(self) -> bool {
        self.flags & Format::PACKED_BLOBS != 0
    }

    /// The size of the longest record.
    pub(crate) fn record_limit(self) -> u32 {
        match self.version {
            3 => u16::MAX.into(),
            _ => 64 << 20,
        }
    }

    pub(crate) fn file_header(self) -> Vec<u8> {
        [
            &MAGIC[..],
            &self.version.to_le_bytes(),
            &self.flags.to_le_bytes(),
        ]
        .concat()
    }
}

/// A numbering of the calls. It belongs to the build of the runtime, not to the format version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdTable {
    /// `T550`, in versions 3 and 4: this many calls in all, the compiler's first, then in order of declaration.
    Declaration(u16),
    /// `R548`, from version 5 on: this many calls in dispatch-table order, then the compiler's.
    Dispatch(u16),
}

impl IdTable {
    /// The tables that builds of `version` are known to use, the usual one first.
    pub fn known_for(version: u16) -> &'static [IdTable] {
        use IdTable::{Declaration as T, Dispatch as R};
        match version {
            ..=3 => &[T(550), T(529)],
            4 => &[T(551), T(550), T(552), T(553)],
            5 => &[R(544), R(543)],
            6 => &[R(544), R(545), R(546), R(547), R(548)],
            7 => &[R(547), R(546), R(545)],
            8 => &[R(547)],
            9 | 10 => &[R(548)],
            11 => &[R(549)],
            12 | 13 => &[R(550)],
            14 => &[R(553)],
            15.. => &[R(558), R(557)],
        }
    }

    /// Every table that a build of `version` might use.
    pub(crate) fn possible_for(version: u16) -> Vec<IdTable> {
        match version {
            ..5 => DECLARATION_COUNTS.map(IdTable::Declaration).into(),
            5.. => DISPATCH_COUNTS.map(IdTable::Dispatch).collect(),
        }
    }

    /// The call of each id.
    pub fn apis(self) -> Vec<Option<Api>> {
        let mut apis: Vec<Api> = Api::all().collect();
        match self {
            IdTable::Declaration(count) => {
                apis.retain(|api| api.declared(count).is_some());
                apis.sort_by_cached_key(|api| api.declared(count));
                apis.into_iter().map(Some).collect()
            }
            IdTable::Dispatch(count) => {
                let compiler = apis.split_off(apis.len() - COMPILER_APIS);
                let runtime = (0..count.into()).map(|id: usize| apis.get(id).copied());
                runtime.chain(compiler.into_iter().map(Some)).collect()
            }
        }
    }

    /// The id of each call, by [`Api::index`].
    pub(crate) fn ids(self) -> Vec<Option<u16>> {
        let mut ids = vec![None; Api::all().len()];
        for (api, id) in self.apis().into_iter().zip(0..=u16::MAX) {
            if let Some(api) = api {
                ids[api.index()] = Some(id);
            }
        }
        ids
    }
}

impl fmt::Display for IdTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            IdTable::Declaration(count) => write!(formatter, "T{count}"),
            IdTable::Dispatch(count) => write!(formatter, "R{count}"),
        }
    }
}

impl FromStr for IdTable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<IdTable, Self::Err> {
        let mut tables = VERSIONS.flat_map(IdTable::possible_for);
        tables
            .find(|table| table.to_string().eq_ignore_ascii_case(text))
            .ok_or("expected T529, T550 to T553, or R535 to R767")
    }
}
