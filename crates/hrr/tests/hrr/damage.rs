//! Cut, garbled and disordered archives give what is left of them, and say what is wrong.

use std::fs;
use std::path::Path;

use wavetrap_hrr::{Archive, Ending, Format, Store, Summary};

use crate::support::*;

/// Where each record of the events file starts, and where the last one ends.
fn boundaries(folder: &Path) -> Vec<usize> {
    let ends = each(&open(folder), |event| {
        event.offset as usize + 32 + event.payload.len()
    });
    [vec![8], ends].concat()
}

#[test]
fn a_cut_at_any_byte_keeps_the_events_before_it() {
    for folder in [
        copy_of("module_api"),
        written(Format::new(4), write_program),
    ] {
        let (path, ends) = (folder.path().join("events.bin"), boundaries(folder.path()));
        let names = each(&open(&folder), |event| event.name());
        let file = fs::File::options().write(true).open(&path).unwrap();
        for size in (0..file.metadata().unwrap().len()).rev() {
            file.set_len(size).unwrap();
            let process = open(&folder);
            let whole = ends[1..].iter().filter(|&&end| end as u64 <= size).count();
            assert_eq!(
                each(&process, |event| event.name()),
                names[..whole],
                "cut at {size}"
            );
            let found = process.integrity().unwrap();
            let start = if size < 8 { 0 } else { ends[whole] as u64 };
            let tear = found
                .tear
                .map(|tear| (tear.offset, tear.lost_bytes, tear.garbled));
            assert_eq!(tear, (size > start).then_some((start, size - start, false)));
            assert!(
                !found.is_complete() && found.splice.is_none(),
                "cut at {size}"
            );
        }
    }
}

#[test]
fn any_garbled_byte_gives_a_result_or_an_error_at_an_offset() {
    let folder = written(Format::new(4), write_program);
    let path = folder.path().join("events.bin");
    let original = fs::read(&path).unwrap();
    for place in 0..original.len() {
        let mut bytes = original.clone();
        bytes[place] = !bytes[place];
        fs::write(&path, bytes).unwrap();
        let Ok(archive) =
            Archive::open(&folder).inspect_err(|error| assert_eq!(error.offset, Some(0)))
        else {
            continue;
        };
        let process = &archive.processes[0];
        let decoded = each(process, |event| (event.launch().is_some(), event.status()));
        assert_eq!(
            Summary::of(process, |_| {}).unwrap().integrity.events,
            decoded.len() as u64
        );
    }
}

#[test]
fn events_come_in_sequence_order_however_the_file_has_them() {
    let folder = written(Format::new(4), write_program);
    let ends = boundaries(folder.path());
    edit_events(folder.path(), |bytes| {
        let records = [1, 0, 6, 2, 5, 4, 3]
            .map(|seq| &bytes[ends[seq]..ends[seq + 1]])
            .concat();
        bytes[8..ends[7]].copy_from_slice(&records);
    });
    let process = open(&folder);
    assert_eq!(each(&process, |event| event.name()), PROGRAM);
    let found = process.integrity().unwrap();
    assert_eq!(
        (
            found.is_complete(),
            found.missing_events,
            found.misplaced_events
        ),
        (true, 0, 0)
    );
}

#[test]
fn a_dropped_event_is_counted() {
    let folder = written(Format::new(4), write_program);
    let ends = boundaries(folder.path());
    edit_events(folder.path(), |bytes| drop(bytes.drain(ends[2]..ends[3])));
    assert_eq!(each(&open(&folder), |event| event.seq), [0, 1, 3, 4, 5, 6]);
    let found = summary(&folder).integrity;
    assert_eq!(
        (found.ending, found.missing_events),
        (Ending::Miscounted(7), 1)
    );
}

#[test]
fn only_a_true_trailer_ends_the_events() {
    let folder = written(Format::new(4), |writer| {
        writer.raw(0xffff, &[0; 12]).unwrap();
        write_program(writer);
    });
    edit_events(folder.path(), |bytes| bytes.extend_from_within(8..52));
    let found = summary(&folder).integrity;
    assert_eq!(
        (
            found.events,
            found.records_after_trailer,
            found.is_complete()
        ),
        (8, 1, true)
    );
}

#[test]
fn a_launch_that_does_not_parse_is_named_with_its_offset() {
    let folder = written(Format::new(4), write_program);
    let launch = boundaries(folder.path())[5];
    edit_events(folder.path(), |bytes| bytes[launch + 41] = 0xff);
    let found = summary(&folder);
    assert_eq!((found.launches, found.malformed_events), (0, 1));
    let expected = format!(
        "events.bin: offset {launch}: event 5 (hipModuleLaunchKernel): invalid kernel name"
    );
    assert!(
        found
            .first_malformed
            .unwrap()
            .to_string()
            .ends_with(&expected)
    );
}

#[test]
fn missing_and_short_files_are_named_with_their_events() {
    let folder = written(Format::new(12), write_program);
    let process = open(&folder);
    let data = each(&process, |event| event.hash("blob_hash"))[2].unwrap();
    fs::write(folder.path().join(Store::Blobs.path(data)), [7; 5]).unwrap();
    let module = process.files(Store::CodeObjects).unwrap()[0].hash;
    fs::remove_dir_all(folder.path().join("code_objects")).unwrap();
    let faults = summary(&folder).file_faults;
    let faults: Vec<_> = faults
        .iter()
        .map(|fault| (fault.seq, fault.expected_size, fault.size))
        .collect();
    assert_eq!(faults, [(2, Some(16), Some(5)), (3, None, None)]);
    assert!(
        process
            .open(Store::CodeObjects, module)
            .unwrap_err()
            .is_missing()
    );
    let short = process.open(Store::Blobs, data).unwrap();
    assert_eq!(short.read_at(4, &mut [0; 2]).unwrap_err().offset, Some(4));
}

#[test]
fn a_broken_manifest_is_a_warning() {
    let folder = written(Format::new(4), write_program);
    fs::write(folder.path().join("manifest.json"), "{\n  \"pid\": 1").unwrap();
    let process = open(&folder);
    assert!(process.warnings()[0].contains("manifest.json"));
    assert!(process.integrity().unwrap().is_complete());
}

#[test]
fn the_prototype_format_is_refused_and_spoils_no_other_process() {
    let root = copy_of("two_ranks");
    edit_events(&root.path().join("pid-32662"), |bytes| bytes[4] = 1);
    let archive = Archive::open(&root).unwrap();
    assert_eq!(archive.processes[0].pid(), Some(32663));
    assert!(
        archive.unreadable[0]
            .to_string()
            .contains("events.bin: offset 4: format version 1")
    );
}
