//! A repair makes a recording well-formed, and loses nothing else.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use wavetrap_hrr::{Archive, Ending, Format, Repair, Writer};

use crate::support::*;

fn repair(path: impl AsRef<Path>) -> Vec<Repair> {
    let repairs = wavetrap_hrr::repair(&Archive::open(path).unwrap()).unwrap();
    repairs.into_iter().map(Result::unwrap).collect()
}

fn manifest(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("manifest.json")).unwrap()).unwrap()
}

/// A root with one process, `pid-7`, that died within its last record.
fn crashed_root() -> TempDir {
    let root = scratch();
    let mut writer = Writer::create(root.path().join("pid-7"), Format::new(12)).unwrap();
    writer.describe("metadata", json!({ "devices": [{ "pid": 1 }] }));
    writer.describe(
        "unreplayable_apis",
        json!({ "hipLaunchHostFunc": ["callback"] }),
    );
    write_program(&mut writer);
    writer.crash().unwrap();
    edit_events(&root.path().join("pid-7"), |bytes| {
        bytes.truncate(bytes.len() - 3)
    });
    let index = json!({ "owner_pid": 7, "processes": [{ "pid": 7, "event_count": 7 }] });
    fs::write(root.path().join("manifest.json"), index.to_string()).unwrap();
    root
}

#[test]
fn a_flat_recording_loses_its_torn_record_and_gains_no_trailer() {
    let copy = copy_of("gather_run_ahead");
    let mut expected = tree(copy.path());
    expected
        .get_mut(Path::new("events.bin"))
        .unwrap()
        .truncate(12164);
    assert!(repair(&copy)[0].changed);
    let mut after = tree(copy.path());
    after.remove(Path::new("manifest.json")).unwrap();
    assert_eq!(after, expected);
    let found = summary(&copy).integrity;
    assert_eq!(
        (found.ending, found.tear, found.is_complete()),
        (Ending::Repaired, None, false)
    );
}

#[test]
fn a_newer_recording_gains_a_trailer_and_keeps_all_else() {
    let root = crashed_root();
    let folder = root.path().join("pid-7");
    fs::set_permissions(folder.join("events.bin"), fs::Permissions::from_mode(0o640)).unwrap();
    let before = manifest(&folder);
    repair(&root);
    let process = open(&root);
    assert_eq!(process.format(), Format::new(12));
    assert_eq!(each(&process, |event| event.name()), PROGRAM[..6]);
    assert!(process.integrity().unwrap().has_trailer);
    assert_eq!(
        process
            .events_path()
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
    for key in ["pid", "metadata", "unreplayable_apis", "complete"] {
        assert_eq!(manifest(&folder)[key], before[key]);
    }
    let entry = json!({ "pid": 7, "event_count": 6, "complete": false, "blob_count": 2 });
    assert_eq!(
        manifest(root.path()),
        json!({ "owner_pid": 7, "processes": [entry] })
    );
    let text = fs::read_to_string(folder.join("manifest.json")).unwrap();
    assert_eq!(
        text.lines()
            .filter(|line| line.trim_start().starts_with("\"pid\":"))
            .count(),
        1
    );
}

#[test]
fn the_crash_shows_even_without_the_manifest() {
    let root = crashed_root();
    repair(&root);
    fs::remove_file(root.path().join("pid-7/manifest.json")).unwrap();
    assert_eq!(summary(&root).integrity.ending, Ending::Repaired);
}

#[test]
fn an_interrupted_repair_is_finished_and_a_finished_one_is_not_repeated() {
    let root = crashed_root();
    let events = root.path().join("pid-7/events.bin");
    let torn = fs::read(&events).unwrap();
    repair(&root);
    let finished = tree(root.path());
    fs::write(&events, torn).unwrap();
    assert!(repair(&root)[0].changed);
    assert!(!repair(&root)[0].changed);
    assert_eq!(tree(root.path()), finished);
}

#[test]
fn what_needs_no_repair_is_not_touched() {
    for name in ["vector_add", "gather_empty", "same_folder"] {
        let copy = copy_of(name);
        assert!(!repair(&copy)[0].changed);
        assert_eq!(tree(copy.path()), tree(&recording(name)));
    }
    let root = copy_of("two_ranks");
    let changed: Vec<_> = repair(&root).iter().map(|repair| repair.changed).collect();
    assert_eq!(changed, [false, true]);
}

#[test]
fn originals_that_may_hold_more_are_kept() {
    let copy = copy_of("gather_run_ahead");
    edit_events(copy.path(), |bytes| bytes[72 + 26] = 0);
    fs::write(copy.path().join("manifest.json"), "{ \"metadata\": ").unwrap();
    let originals =
        ["events.bin", "manifest.json"].map(|name| fs::read(copy.path().join(name)).unwrap());
    let kept: Vec<_> = repair(&copy)[0]
        .kept
        .iter()
        .map(|path| fs::read(path).unwrap())
        .collect();
    assert_eq!(kept, originals);
    assert_eq!(summary(&copy).integrity.events, 1);
}

#[test]
fn a_splice_is_remembered_once_its_garbage_is_gone() {
    let copy = copy_of("gather_tail_lost");
    edit_events(copy.path(), |bytes| bytes[4096..].fill(0));
    let splice = repair(&copy)[0].found.splice;
    assert!(splice.is_some());
    assert_eq!(summary(&copy).integrity.splice, splice);
}
