//! Finds where a second process took over an events file.
//!
//! ROCm 7.14 has no folder for each process and no lock. Processes that share an output folder each write
//! 4096-byte blocks at their own offset, so the file changes hands at a block boundary.
//!
//! Where both made the same calls, the records still line up and a new thread id appears at the boundary.
//! One new thread in fifty starts there by chance, so that needs a second sign: the clock steps back, the
//! numbering jumps, or the thread uses memory that nothing allocated and none that was allocated before.
//! Where the calls differ, what follows the boundary is garbage.

use std::fmt;
use std::ops::ControlFlow;

use foldhash::HashSet;

use crate::format::FILE_HEADER_SIZE;
use crate::records::Header;
use crate::{Event, Process, Result, Tear};

const BLOCK_SIZE: u64 = 4096;
/// Where the thread id lies in a record.
const THREAD_FIELD: std::ops::Range<u64> = 18..26;
/// Threads of one process race by microseconds between reading the clock and writing.
const CLOCK_SLACK_NS: u64 = 5_000_000;
/// They swap places by far fewer events than this.
const ORDER_SLACK: u64 = 1 << 20;
const THREAD_LIMIT: usize = 1 << 16;
const SUSPECT_LIMIT: usize = 16;
const POINTER_SAMPLE: usize = 64;
const POINTER_SEARCH_BYTES: u64 = 4 << 20;

/// Where an events file stops being the work of one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Splice {
    /// The first event that is not wholly the first process's. Those before it can be trusted.
    pub seq: u64,
    /// The block boundary, in the file as it was recorded.
    pub offset: u64,
}

impl fmt::Display for Splice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Splice { seq, offset } = self;
        write!(
            formatter,
            "from event {seq} (offset {offset}) on, the file seems to be the work of another process that recorded into the same folder"
        )
    }
}

/// Watches the records go by in file order.
#[derive(Default)]
pub(crate) struct ThreadWatch {
    previous: Header,
    previous_offset: u64,
    threads: HashSet<u64>,
    suspects: Vec<Suspect>,
}

/// A thread whose first record is at a block boundary.
struct Suspect {
    splice: Splice,
    thread: u64,
    first_record: u64,
    is_proven: bool,
}

impl ThreadWatch {
    #[inline]
    pub fn see(&mut self, header: &Header, offset: u64) {
        if header.thread != self.previous.thread || self.threads.is_empty() {
            self.see_switch(*header, offset);
        }
        self.previous = *header;
        self.previous_offset = offset;
    }

    pub fn count(&self) -> usize {
        self.threads.len()
    }

    #[cold]
    fn see_switch(&mut self, header: Header, offset: u64) {
        let is_new = self.threads.len() < THREAD_LIMIT && self.threads.insert(header.thread);
        if !is_new || self.threads.len() == 1 || self.suspects.len() == SUSPECT_LIMIT {
            return;
        }
        let Some(boundary) = boundary_between(
            self.previous_offset + THREAD_FIELD.start,
            offset + THREAD_FIELD.end,
        ) else {
            return;
        };
        let previous = self.previous;
        let seq = previous.seq.saturating_add(u64::from(boundary >= offset));
        self.suspects.push(Suspect {
            splice: Splice {
                seq,
                offset: boundary,
            },
            thread: header.thread,
            first_record: offset,
            is_proven: previous.time_ns.saturating_sub(header.time_ns) > CLOCK_SLACK_NS
                || header.seq.abs_diff(previous.seq) > ORDER_SLACK,
        });
    }

    /// The last record is not to be trusted if it crosses a boundary and garbage follows.
    fn before_garbage(&self, tear: Tear) -> Option<Splice> {
        let boundary = boundary_between(self.previous_offset, tear.offset)?;
        tear.garbled.then_some(Splice {
            seq: self.previous.seq,
            offset: boundary,
        })
    }
}

fn boundary_between(after: u64, before: u64) -> Option<u64> {
    Some((after + 1).next_multiple_of(BLOCK_SIZE)).filter(|&boundary| boundary < before)
}

pub(crate) fn find(
    process: &Process,
    watch: &ThreadWatch,
    tear: Option<Tear>,
) -> Result<Option<Splice>> {
    let notes = process.manifest().notes();
    // A conversion moves the records, so it notes what it found beforehand.
    if notes.splice.is_some() || notes.captured_version.is_some() || process.format().version != 3 {
        return Ok(notes.splice);
    }
    for suspect in &watch.suspects {
        if suspect.is_proven || uses_foreign_memory(process, suspect)? {
            return Ok(Some(suspect.splice));
        }
    }
    Ok(tear.and_then(|tear| watch.before_garbage(tear)))
}

fn uses_foreign_memory(process: &Process, suspect: &Suspect) -> Result<bool> {
    let mut unexplained = first_pointers(process, suspect)?;
    let mut shares_memory = false;
    process.visit_from(FILE_HEADER_SIZE, |event| {
        if let Some((base, size)) = allocation(event) {
            let before = unexplained.len();
            unexplained.retain(|pointer| pointer.wrapping_sub(base) > size);
            shares_memory |= unexplained.len() < before && event.offset < suspect.first_record;
        }
        let is_past = event.offset > suspect.first_record + POINTER_SEARCH_BYTES;
        stop_if(shares_memory || unexplained.is_empty() || is_past)
    })?;
    Ok(!shares_memory && !unexplained.is_empty())
}

fn first_pointers(process: &Process, suspect: &Suspect) -> Result<Vec<u64>> {
    let mut pointers = Vec::new();
    process.visit_from(suspect.first_record, |event| {
        if event.thread == suspect.thread {
            pointers.extend(
                device_pointers(event)
                    .into_iter()
                    .filter(|&pointer| pointer != 0),
            );
        }
        stop_if(
            pointers.len() >= POINTER_SAMPLE
                || event.offset > suspect.first_record + POINTER_SEARCH_BYTES,
        )
    })?;
    pointers.truncate(POINTER_SAMPLE);
    Ok(pointers)
}

fn stop_if(condition: bool) -> ControlFlow<()> {
    if condition {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

fn device_pointers(event: &Event) -> Vec<u64> {
    if let Some(Ok(launch)) = event.launch() {
        return launch
            .kernel
            .arguments
            .iter()
            .filter_map(|argument| argument.address())
            .collect();
    }
    let field = match (event.name(), event.get("kind")) {
        ("hipFree", _) => "ptr",
        ("hipMemset" | "hipMemsetAsync", _) | (_, Some(1)) => "dst",
        (_, Some(2)) => "src",
        _ => return Vec::new(),
    };
    event.get(field).into_iter().collect()
}

/// The base and size of the memory that a call handed out. The size is 0 where it was not recorded.
fn allocation(event: &Event) -> Option<(u64, u64)> {
    const GIVERS: [&str; 6] = [
        "Malloc",
        "Alloc",
        "AddressReserve",
        "HostRegister",
        "SymbolAddress",
        "OpenMemHandle",
    ];
    let name = event.name();
    GIVERS.iter().find(|part| name.contains(*part))?;
    let first = |fields: &[&str]| fields.iter().find_map(|field| event.get(field));
    let base = first(&["ptr", "dev_ptr", "dptr", "devPtr", "hostPtr"])?;
    Some((base, first(&["size", "sizeBytes"]).unwrap_or(0)))
}
