//! Writes the recording of one process, in any version.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::archive::EVENTS;
use crate::error::{Error, InFile, Result};
use crate::manifest::MANIFEST;
use crate::process::pid_of_folder;
use crate::records::Header;
use crate::sink::Sink;
use crate::trailer::Trailer;
use crate::{Api, Call, Format, Hash, Launch, Manifest, Region, Store, regions};

/// Writes one process's folder. For a root, make one writer for each `pid-N` folder in it.
///
/// ```
/// use wavetrap_hrr::{Argument, Call, Format, Launch, Writer};
///
/// # let folder = tempfile::tempdir()?;
/// let mut writer = Writer::create(folder.path(), Format::new(12))?;
/// writer.call("hipMalloc", &[("ptr", 0x7f00_0000), ("size", 4)])?;
/// let data = writer.blob(&[1, 2, 3, 4])?;
/// let copy = Call::new("hipMemcpyHtoD").set("dst", 0x7f00_0000).set("sizeBytes", 4);
/// writer.write(&copy.hash("blob_hash", data))?;
/// writer.launch(&Launch::new("scale", [1, 1, 1], [64, 1, 1], vec![Argument::pointer(0x7f00_0000)]))?;
/// writer.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Writer {
    /// The thread of the next event.
    pub thread: u64,
    /// The time of the next event. It starts at 1 s, and each event adds 1 µs.
    pub time_ns: u64,
    folder: PathBuf,
    sink: Sink,
    ids: HashMap<&'static str, (Api, u16)>,
    manifest: Manifest,
    file_count: usize,
}

impl Writer {
    /// Starts a recording in `folder`, which is made if need be and must not hold one already.
    pub fn create(folder: impl AsRef<Path>, format: Format) -> Result<Writer> {
        let folder = folder.as_ref();
        fs::create_dir_all(folder).in_file(folder)?;
        let path = folder.join(EVENTS);
        let sink = Sink::new(File::create_new(&path).in_file(&path)?, &path, format)?;
        let ids = Api::all().zip(format.table.ids());
        let ids = ids
            .filter_map(|(api, id)| Some((api.name(), (api, id?))))
            .collect();
        let mut manifest = Manifest::default();
        if let Some(pid) = folder
            .file_name()
            .and_then(|name| pid_of_folder(name.to_str()?))
            && format.version > 3
        {
            manifest.set("pid", pid);
        }
        Ok(Writer {
            thread: 100,
            time_ns: 1_000_000_000,
            folder: folder.to_owned(),
            sink,
            ids,
            manifest,
            file_count: 0,
        })
    }

    /// What is being written.
    pub fn format(&self) -> Format {
        self.sink.format
    }

    /// Writes a call whose fields are all numbers, and gives its sequence number.
    pub fn call(&mut self, name: &str, fields: &[(&str, u64)]) -> Result<u64> {
        let call = fields
            .iter()
            .fold(Call::new(name), |call, &(field, number)| {
                call.set(field, number)
            });
        self.write(&call)
    }

    /// Writes a call, and gives its sequence number. A field that this version lacks is an error.
    pub fn write(&mut self, call: &Call) -> Result<u64> {
        let (api, id) = self.look_up(call.name)?;
        let payload = call.encode(api, self.format().version);
        self.raw(id, &payload.map_err(|why| self.refusal(call.name, why))?)
    }

    /// Writes a launch under `hipModuleLaunchKernel`, as recorders do with most.
    pub fn launch(&mut self, launch: &Launch) -> Result<u64> {
        self.launch_as("hipModuleLaunchKernel", launch)
    }

    /// Writes a launch under another call, such as `hipLaunchCooperativeKernel`.
    pub fn launch_as(&mut self, name: &str, launch: &Launch) -> Result<u64> {
        let (_, id) = self.look_up(name)?;
        let payload = launch.encode(self.format().version);
        self.raw(id, &payload.map_err(|why| self.refusal(name, why))?)
    }

    /// The id of a call in this archive.
    pub fn id(&self, name: &str) -> Result<u16> {
        Ok(self.look_up(name)?.1)
    }

    /// Writes a record whose payload is already encoded.
    pub fn raw(&mut self, id: u16, payload: &[u8]) -> Result<u64> {
        let seq = self.sink.next_seq;
        let header = Header {
            id,
            seq,
            time_ns: self.time_ns,
            thread: self.thread,
            length: 0,
        };
        self.sink.write(header, payload)?;
        self.time_ns = self.time_ns.saturating_add(1000);
        Ok(seq)
    }

    /// Stores the data of a copy, or a fat binary.
    pub fn blob(&mut self, bytes: &[u8]) -> Result<Hash> {
        self.store(Store::Blobs, bytes)
    }

    /// Stores a module.
    pub fn code_object(&mut self, bytes: &[u8]) -> Result<Hash> {
        self.store(Store::CodeObjects, bytes)
    }

    /// Writes the sidecar `regions/PRODUCER.hrrr`.
    pub fn regions(&mut self, producer: &str, changes: &[Region]) -> Result<()> {
        let path = self.folder.join(format!("regions/{producer}.hrrr"));
        write_file(&path, &regions::encode_sidecar(changes))
    }

    /// Sets a key of the manifest, such as `metadata`.
    pub fn describe(&mut self, key: &str, value: serde_json::Value) {
        self.manifest.set(key, value);
    }

    /// Ends the recording as a process that exits does.
    pub fn finish(self) -> Result<()> {
        self.close(true)
    }

    /// Ends the recording as a process that dies does, but with every event written.
    pub fn crash(self) -> Result<()> {
        self.close(false)
    }

    fn close(mut self, exited: bool) -> Result<()> {
        let has_trailers = self.format().version > 3;
        let count = self.sink.count;
        let trailer = Trailer::new(self.sink.next_seq, self.time_ns, self.thread, count);
        self.sink
            .close((exited && has_trailers).then_some(trailer))?;
        if !exited && !has_trailers {
            return Ok(());
        }
        self.manifest
            .set_ending(has_trailers, exited, count, self.file_count);
        write_file(
            &self.folder.join(MANIFEST),
            self.manifest.to_text().as_bytes(),
        )
    }

    /// The hash is weak, so a name that other bytes have taken gives way to the next free one.
    fn store(&mut self, store: Store, bytes: &[u8]) -> Result<Hash> {
        let mut hash = Hash::of(bytes);
        loop {
            let path = self.folder.join(store.path(hash));
            match fs::read(&path).in_file(&path) {
                Ok(stored) if stored == bytes => return Ok(hash),
                Ok(_) => hash.hi = hash.hi.wrapping_add(1),
                Err(error) if error.is_missing() => {
                    self.file_count += 1;
                    return write_file(&path, bytes).map(|()| hash);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn look_up(&self, name: &str) -> Result<(Api, u16)> {
        let absent = || {
            self.refusal(
                name,
                format_args!("id table {} lacks it", self.format().table),
            )
        };
        self.ids.get(name).copied().ok_or_else(absent)
    }

    fn refusal(&self, name: &str, why: impl std::fmt::Display) -> Error {
        let version = self.format().version;
        Error::invalid(
            &self.sink.path,
            format_args!("cannot write {name} in version {version}: {why}"),
        )
    }
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).in_file(parent)?;
    }
    fs::write(path, bytes).in_file(path)
}
