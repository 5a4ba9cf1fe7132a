//! What ROCm 7.14 itself wrote.

use std::fs;

use wavetrap_hrr::{Archive, Ending, Hash, IdTable, Store, Summary};

use crate::support::*;

#[test]
fn every_record_fits_its_layout_and_every_file_its_name() {
    for path in recordings() {
        for process in Archive::open(&path).unwrap().processes {
            assert_eq!(
                process.format().table,
                IdTable::Declaration(550),
                "{path:?}"
            );
            each(&process, |event| match event.launch() {
                Some(launch) => assert!(!launch.unwrap().kernel.name.is_empty()),
                None => assert_eq!(
                    event.payload.len(),
                    event.layout().unwrap().size,
                    "{event:?}"
                ),
            });
            for store in [Store::Blobs, Store::CodeObjects] {
                for file in process.files(store).unwrap() {
                    let bytes = process.open(store, file.hash).unwrap().read_all().unwrap();
                    assert_eq!(
                        (Hash::of(&bytes), bytes.len() as u64),
                        (file.hash, file.size)
                    );
                }
            }
            let summary = Summary::of(&process, |_| {}).unwrap();
            assert_eq!(
                (summary.file_fault_count, summary.malformed_events),
                (0, 0),
                "{path:?}"
            );
            assert_eq!(
                summary.integrity.splice.is_some(),
                path.ends_with("same_folder.hrr")
            );
        }
    }
}

#[test]
fn endings_are_those_of_the_runs() {
    for (name, ending, tear) in [
        ("vector_add", Ending::Exited, None),
        ("gather_error_return", Ending::Exited, None),
        ("gather_empty", Ending::Crashed, None),
        ("gather_run_ahead", Ending::Crashed, Some((12164, 124))),
        ("gather_tail_lost", Ending::Crashed, Some((8121, 71))),
    ] {
        let found = open(recording(name)).integrity().unwrap();
        assert_eq!(
            (
                found.ending,
                found.tear.map(|tear| (tear.offset, tear.lost_bytes))
            ),
            (ending, tear),
            "{name}"
        );
    }
}

#[test]
fn a_root_gives_each_process() {
    let archive = Archive::open(recording("two_ranks")).unwrap();
    let states = archive.processes.iter().map(|process| {
        let found = process.integrity().unwrap();
        (process.pid().unwrap(), found.events, found.is_complete())
    });
    assert_eq!(
        states.collect::<Vec<_>>(),
        [(32662, 130, true), (32663, 94, false)]
    );
}

#[test]
fn an_events_file_opens_with_what_lies_beside_it() {
    let found = summary(recording("two_ranks").join("pid-32662/events.bin"));
    assert!(found.integrity.is_complete());
    assert_eq!((found.blobs.count, found.file_fault_count), (4, 0));
}

#[test]
fn files_outlive_the_events_that_a_crash_lost() {
    let found = summary(recording("gather_empty"));
    assert_eq!((found.integrity.events, found.blobs.unreferenced), (0, 6));
}

#[test]
fn archives_are_told_from_other_inputs() {
    let root = recording("two_ranks");
    for path in [
        root.clone(),
        root.join("pid-32663"),
        recording("gather_empty").join("events.bin"),
    ] {
        assert!(Archive::is_at(&path), "{path:?}");
    }
    for path in [
        root.with_extension("log"),
        root.with_file_name("src"),
        root.join("absent"),
    ] {
        assert!(
            !Archive::is_at(&path) && Archive::open(&path).is_err(),
            "{path:?}"
        );
    }
}

#[test]
fn a_manifest_saved_by_an_editor_reads_the_same() {
    let copy = copy_of("vector_add");
    let path = copy.path().join("manifest.json");
    let text = fs::read_to_string(&path).unwrap();
    fs::write(path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert!(summary(&copy).integrity.is_complete());
}
