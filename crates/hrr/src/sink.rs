//! Frames records into an events file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, InFile, Result};
use crate::records::{HEADER_SIZE, Header};
use crate::trailer::Trailer;
use crate::{Event, Format};

pub(crate) struct Sink {
    out: BufWriter<File>,
    pub path: PathBuf,
    pub format: Format,
    /// How many events have been written.
    pub count: u64,
    /// One more than the highest sequence number among them.
    pub next_seq: u64,
}

impl Sink {
    pub fn new(file: File, path: &Path, format: Format) -> Result<Sink> {
        let mut out = BufWriter::with_capacity(256 << 10, file);
        out.write_all(&format.file_header()).in_file(path)?;
        Ok(Sink {
            out,
            path: path.to_owned(),
            format,
            count: 0,
            next_seq: 0,
        })
    }

    /// Writes one record. The length in `header` is ignored.
    pub fn write(&mut self, header: Header, payload: &[u8]) -> Result<()> {
        let length = HEADER_SIZE + payload.len();
        if length > self.format.record_limit() as usize {
            let (seq, version) = (header.seq, self.format.version);
            let why =
                format_args!("event {seq} has {length} bytes, which version {version} cannot hold");
            return Err(Error::invalid(&self.path, why));
        }
        let header = Header {
            length: length as u32,
            ..header
        };
        self.out.write_all(&header.to_bytes()).in_file(&self.path)?;
        self.out.write_all(payload).in_file(&self.path)?;
        self.count += 1;
        self.next_seq = self.next_seq.max(header.seq.saturating_add(1));
        Ok(())
    }

    /// Writes a record with the number, time and thread of `event`.
    pub fn write_as(&mut self, event: &Event, id: u16, payload: &[u8]) -> Result<()> {
        let Event {
            seq,
            time_ns,
            thread,
            ..
        } = *event;
        self.write(
            Header {
                id,
                seq,
                time_ns,
                thread,
                length: 0,
            },
            payload,
        )
    }

    pub fn close(mut self, trailer: Option<Trailer>) -> Result<File> {
        if let Some(trailer) = trailer {
            self.out
                .write_all(&trailer.to_bytes())
                .in_file(&self.path)?;
        }
        self.out
            .into_inner()
            .map_err(|error| Error::new(&self.path, error.into_error()))
    }
}
