//! A conversion keeps what the events mean, says what it could not carry over, or writes nothing.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use wavetrap_hrr::{Archive, ArgumentKind, Call, Ending, Format, Hash, Snapshot, Writer, convert};

use crate::support::*;
use crate::versions::formats;

fn converted(source: impl AsRef<Path>, version: u16) -> (TempDir, String) {
    let out = scratch();
    let remarks = convert(&Archive::open(source).unwrap(), out.path(), version, None).unwrap();
    (out, remarks.join("\n"))
}

fn events_file(folder: impl AsRef<Path>) -> Vec<u8> {
    fs::read(folder.as_ref().join("events.bin")).unwrap()
}

#[track_caller]
fn assert_refused(
    from: u16,
    to: u16,
    reason: &str,
    write: impl FnOnce(&mut Writer) -> wavetrap_hrr::Result<u64>,
) {
    let source = written(Format::new(from), |writer| {
        write_program(writer);
        write(writer).unwrap();
    });
    let parent = scratch();
    let error = convert(
        &Archive::open(&source).unwrap(),
        &parent.path().join("out"),
        to,
        None,
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("event 7") && error.to_string().contains(reason),
        "{error}"
    );
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
}

#[test]
fn a_real_recording_returns_from_every_format_byte_for_byte() {
    let source = recording("pipeline");
    for format in formats() {
        let there = scratch();
        convert(
            &Archive::open(&source).unwrap(),
            there.path(),
            format.version,
            Some(format.table),
        )
        .unwrap();
        let found = summary(&there);
        assert_eq!(found.calls, summary(&source).calls);
        assert!(found.integrity.is_complete() && found.file_faults.is_empty());
        assert_eq!(
            events_file(converted(&there, 3).0),
            events_file(&source),
            "{format:?}"
        );
    }
}

#[test]
fn the_result_is_what_that_version_would_have_recorded() {
    let write = |writer: &mut Writer| {
        write_program(writer);
        writer
            .call(
                "hipPointerGetAttribute",
                &[("attribute", 3), ("ptr", ADDRESS)],
            )
            .unwrap();
        writer
            .call("hipMemcpy2D", &[("dst", ADDRESS), ("kind", 3)])
            .unwrap();
        writer
            .call("hipGraphAddKernelNode", &[("graph", 5)])
            .unwrap();
        writer.call("hipGraphLaunch", &[("graphExec", 6)]).unwrap();
    };
    for (from, to) in [(4, 6), (6, 4), (15, 3), (13, 12)] {
        let source = written(Format::new(from), write);
        let (out, remarks) = converted(&source, to);
        let recorded = written(Format::new(to), write);
        let records = |folder| each(&open(folder), |event| (event.id, event.payload.to_vec()));
        assert_eq!(records(&out), records(&recorded), "{from} to {to}");
        assert_eq!(remarks, "");
    }
}

#[test]
fn crashes_and_splices_survive() {
    for path in recordings() {
        let before = tree(&path);
        let (out, _) = converted(&path, 12);
        let (back, _) = converted(&out, 3);
        let states = |path: &Path| {
            let processes = Archive::open(path).unwrap().processes.into_iter();
            let state = |process: wavetrap_hrr::Process| {
                let found = process.integrity().unwrap();
                (
                    process.pid(),
                    process.captured_version(),
                    found.ending,
                    found.events,
                    found.splice,
                )
            };
            processes.map(state).collect::<Vec<_>>()
        };
        assert_eq!(states(out.path()), states(&path));
        assert_eq!(states(back.path()), states(&path));
        assert_eq!(tree(&path), before);
    }
    let repaired = copy_of("gather_run_ahead");
    wavetrap_hrr::repair(&Archive::open(&repaired).unwrap()).unwrap();
    let (out, _) = converted(&repaired, 6);
    assert_eq!(summary(&out).integrity.ending, Ending::Repaired);
}

#[test]
fn only_a_grid_with_two_readings_is_remarked_on() {
    let (_, remarks) = converted(recording("module_ext_grid"), 6);
    assert!(
        remarks.contains("1 x hipModuleLaunchKernel, first at event 2")
            && remarks.contains("work-items")
    );
    assert_eq!(converted(recording("vector_add"), 6).1, "");
}

#[test]
fn a_record_keeps_its_layout_rather_than_lose_or_invent_data() {
    let named = written(Format::new(6), |writer| {
        write_program(writer);
        writer
            .write(&Call::new("__hipRegisterVar").pointee("deviceVar", b"counter"))
            .unwrap();
    });
    let (out, remarks) = converted(&named, 4);
    assert!(remarks.contains("__hipRegisterVar") && remarks.contains("the newer one is kept"));
    assert!(
        each(&open(&out), |event| event
            .pointee("deviceVar")
            .is_some_and(|name| name.starts_with(b"counter")))[7]
    );

    let blind = written(Format::new(4), |writer| {
        write_program(writer);
        writer.call("hipMemset3D", &[]).unwrap();
        writer.call("hipLaunchKernel_spt", &[]).unwrap();
    });
    let (out, remarks) = converted(&blind, 6);
    assert_eq!(remarks.matches("the older one is kept").count(), 2);
    let described = each(&open(&out), |event| {
        event.bytes("extent_bytes").is_some() || event.launch().is_some()
    });
    assert_eq!(described[7..], [false, false]);
}

#[test]
fn launches_take_the_form_of_older_versions() {
    let mut launch = launch_on(ADDRESS);
    launch.kernel.arguments[1].kind = ArgumentKind::Struct(vec![0]);
    let source = written(Format::new(6), |writer| {
        writer.launch_as("hipLaunchKernel_spt", &launch).unwrap();
    });
    let (out, remarks) = converted(&source, 3);
    assert!(remarks.contains("offsets of pointers"));
    let read = each(&open(&out), |event| {
        (event.name(), event.launch().unwrap().unwrap().into_owned())
    });
    assert_eq!(read, [("hipModuleLaunchKernel", launch_on(ADDRESS))]);
}

#[test]
fn what_cannot_be_represented_is_refused_and_nothing_is_written() {
    let snapshots = [Snapshot {
        base: 1,
        offset: 0,
        length: 1,
        blob: None,
        direction: 0,
    }];
    let mut launches = [launch_on(0), launch_on(0), launch_on(0)];
    launches[0].snapshots = snapshots.into();
    launches[1].attributes = vec![vec![0; 72].into()];
    launches[2].kernel.name = "k".repeat(65_500).into();
    assert_refused(10, 9, "need version 10", |writer| {
        writer.launch(&launches[0])
    });
    assert_refused(6, 5, "need version 6", |writer| writer.launch(&launches[1]));
    assert_refused(4, 3, "too long", |writer| writer.launch(&launches[2]));
    assert_refused(6, 5, "cooperative", |writer| {
        writer.launch_as("hipLaunchCooperativeKernel", &launch_on(0))
    });
    assert_refused(13, 12, "need version 13", |writer| {
        writer.write(&Call::new("hipGraphLaunch").snapshots(&snapshots))
    });
    assert_refused(7, 6, "need version 7", |writer| {
        writer.write(&Call::new("hipMemcpy2D").hash("d2h_hash", Hash::of(b"x")))
    });
    assert_refused(6, 4, "no place", |writer| writer.call("hipMemset3D", &[]));
    assert_refused(6, 4, "T551 lacks", |writer| {
        writer.raw(writer.id("hipInitDevice")?, &[])
    });
    assert_refused(4, 15, "means another call", |writer| writer.raw(555, &[]));
}

#[test]
fn nothing_is_overwritten_and_nothing_is_added_to_the_input() {
    let (source, taken) = (copy_of("vector_add"), copy_of("pipeline"));
    let archive = Archive::open(&source).unwrap();
    for out in [
        taken.path(),
        source.path(),
        &source.path().join("blobs/inner"),
    ] {
        assert!(convert(&archive, out, 6, None).is_err());
    }
    assert_eq!(tree(source.path()), tree(&recording("vector_add")));
    assert_eq!(tree(taken.path()), tree(&recording("pipeline")));
}

#[test]
fn sidecars_and_metadata_are_copied_and_a_stale_signature_is_not() {
    let source = written(Format::new(12), |writer| {
        writer.regions("torch", &[]).unwrap();
        writer.describe("metadata", serde_json::json!({ "schema_version": 1 }));
    });
    fs::write(source.path().join("hrr.sig"), [0; 64]).unwrap();
    let (out, remarks) = converted(&source, 8);
    assert!(remarks.ends_with("hrr.sig is left out"));
    assert!(out.path().join("regions/torch.hrrr").exists());
    assert_eq!(
        open(&out).manifest().metadata(),
        open(&source).manifest().metadata()
    );
}
