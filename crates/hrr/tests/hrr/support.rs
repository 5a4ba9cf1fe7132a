//! Builds, copies and inspects archives.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wavetrap_hrr::{Archive, Argument, Call, Event, Format, Launch, Process, Summary, Writer};

pub const ADDRESS: u64 = 0x7f40_1220_0000;

/// An archive of `testdata/archives`, by its name without `.hrr`.
pub fn recording(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../testdata/archives/{name}.hrr"))
}

/// Every archive of `testdata/archives`.
pub fn recordings() -> Vec<PathBuf> {
    let entries = fs::read_dir(recording("any").parent().unwrap()).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let archives: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|end| end == "hrr"))
        .collect();
    assert!(archives.len() >= 16);
    archives
}

pub fn scratch() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// Every file below `folder`, by its path from there.
pub fn tree(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, path) = (PathBuf::from(entry.file_name()), entry.path());
        if path.is_dir() {
            files.extend(
                tree(&path)
                    .into_iter()
                    .map(|(inner, bytes)| (name.join(inner), bytes)),
            );
        } else {
            files.insert(name, fs::read(path).unwrap());
        }
    }
    files
}

pub fn copy_of(name: &str) -> TempDir {
    let copy = scratch();
    for (path, bytes) in tree(&recording(name)) {
        let path = copy.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    copy
}

/// The one process at `path`.
#[track_caller]
pub fn open(path: impl AsRef<Path>) -> Process {
    let [process] = Archive::open(path).unwrap().processes.try_into().unwrap();
    process
}

pub fn summary(path: impl AsRef<Path>) -> Summary {
    Summary::of(&open(path), |_| {}).unwrap()
}

/// What `see` makes of each event.
pub fn each<T>(process: &Process, mut see: impl FnMut(&Event) -> T) -> Vec<T> {
    let mut events = process.events().unwrap();
    std::iter::from_fn(|| events.next_event().unwrap().map(|event| see(&event))).collect()
}

/// A finished archive of whatever `write` writes.
pub fn written(format: Format, write: impl FnOnce(&mut Writer)) -> TempDir {
    let folder = scratch();
    let mut writer = Writer::create(folder.path(), format).unwrap();
    write(&mut writer);
    writer.finish().unwrap();
    folder
}

pub fn launch_on(address: u64) -> Launch<'static> {
    let arguments = vec![
        Argument::pointer(address),
        Argument::value(4u32.to_le_bytes()),
    ];
    Launch::new("k", [3, 1, 1], [4, 1, 1], arguments)
}

/// The calls of [`write_program`].
pub const PROGRAM: [&str; 7] = [
    "__hipRegisterFatBinary",
    "hipMalloc",
    "hipMemcpy",
    "hipModuleLoadData",
    "__hipPopCallConfiguration",
    "hipModuleLaunchKernel",
    "hipFree",
];

pub fn write_program(writer: &mut Writer) {
    let (bundle, data) = (
        writer.blob(b"bundle").unwrap(),
        writer.blob(&[7; 16]).unwrap(),
    );
    let module = writer.code_object(b"\x7fELF").unwrap();
    for call in [
        Call::new(PROGRAM[0])
            .hash("blob_hash", bundle)
            .set("blob_size", 6),
        Call::new(PROGRAM[1]).set("ptr", ADDRESS).set("size", 16),
        Call::new(PROGRAM[2])
            .set("dst", ADDRESS)
            .set("sizeBytes", 16)
            .set("kind", 1)
            .hash("blob_hash", data),
        Call::new(PROGRAM[3]).hash("co_hash", module),
        Call::new(PROGRAM[4]),
    ] {
        writer.write(&call).unwrap();
    }
    writer.launch(&launch_on(ADDRESS)).unwrap();
    writer.call(PROGRAM[6], &[("ptr", ADDRESS)]).unwrap();
}

/// Changes the events file of the process in `folder`.
pub fn edit_events(folder: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let path = folder.join("events.bin");
    let mut bytes = fs::read(&path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}
