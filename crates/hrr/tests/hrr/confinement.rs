//! Nothing outside an archive is read, and nothing in it can block or exhaust the reader.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use wavetrap_hrr::{Archive, ErrorKind, Format, Hash, Store, convert};

use crate::support::*;

/// Moves `name` from `folder` to `elsewhere`, and leaves a link to it.
fn link_away(folder: &Path, name: impl AsRef<Path>, elsewhere: &Path) {
    let moved = elsewhere.join("moved");
    fs::rename(folder.join(&name), &moved).unwrap();
    symlink(moved, folder.join(name)).unwrap();
}

fn replace_with_pipe(path: &Path) {
    fs::remove_file(path).unwrap();
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

fn data() -> Hash {
    Hash::of(&[7; 16])
}

#[test]
fn a_link_out_is_refused_at_any_depth() {
    let blob = Store::Blobs.path(data());
    for name in blob.ancestors().take(3) {
        let (folder, outside) = (written(Format::new(4), write_program), scratch());
        link_away(folder.path(), name, outside.path());
        let error = open(&folder).open(Store::Blobs, data()).unwrap_err();
        assert!(matches!(error.kind, ErrorKind::Escapes), "{error}");
        assert!(
            summary(&folder)
                .file_faults
                .iter()
                .any(|fault| fault.path == blob)
        );
        let out = outside.path().join("out");
        let copied = convert(&Archive::open(&folder).unwrap(), &out, 5, None).is_ok()
            && out.join(&blob).exists();
        assert!(!copied);
    }
}

#[test]
fn events_manifests_sidecars_and_processes_are_confined_too() {
    let escaped = |name: &str| {
        let (root, outside) = (copy_of("two_ranks"), scratch());
        fs::create_dir(root.path().join("pid-32662/regions")).unwrap();
        link_away(root.path(), name, outside.path());
        let archive = Archive::open(&root).unwrap();
        let process = &archive.processes[0];
        format!(
            "{:?} {:?} {:?}",
            archive.unreadable,
            process.regions().problems,
            process.warnings()
        )
    };
    for name in ["pid-32662", "pid-32662/events.bin", "pid-32662/regions"] {
        assert!(escaped(name).contains("Escapes"), "{name}");
    }
    assert!(escaped("pid-32662/manifest.json").contains("out of the archive"));
}

#[test]
fn links_within_the_archive_and_to_it_are_followed() {
    let (folder, outside) = (written(Format::new(4), write_program), scratch());
    link_away(folder.path(), Store::Blobs.path(data()), folder.path());
    symlink(folder.path(), outside.path().join("link")).unwrap();
    let found = summary(outside.path().join("link"));
    assert_eq!((found.blobs.count, found.file_fault_count), (2, 0));
}

#[test]
fn a_pipe_is_never_waited_for() {
    let folder = written(Format::new(4), write_program);
    replace_with_pipe(&folder.path().join(Store::Blobs.path(data())));
    replace_with_pipe(&folder.path().join("manifest.json"));
    assert_eq!(summary(&folder).file_fault_count, 1);
    let events = folder.path().join("events.bin");
    replace_with_pipe(&events);
    for path in [folder.path(), &events] {
        assert!(matches!(
            Archive::open(path).unwrap_err().kind,
            ErrorKind::NotAFile
        ));
    }
}

#[test]
fn an_absurdly_large_file_is_not_loaded() {
    let folder = written(Format::new(4), write_program);
    let file = fs::File::create(folder.path().join(Store::Blobs.path(data()))).unwrap();
    file.set_len(1 << 36).unwrap();
    let error = open(&folder)
        .open(Store::Blobs, data())
        .unwrap()
        .read_all()
        .unwrap_err();
    assert!(error.to_string().contains("too many to load"));
}
