//! Damaged and hostile recordings give a partial result or an error, and are left as they were.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use wavetrap_testkit::Build;

use super::recorder::{Recorder, record};
use super::{assert_mentions, contents, copy_of, exit_status, finding, triage};

/// An inconclusive finding that accuses nothing, from a run that changed nothing.
#[track_caller]
fn partial_result(archive: &Path) -> Value {
    let before = contents(archive);
    let finding = finding(archive, &[], "inconclusive");
    assert_eq!(finding["violations"], json!([]));
    assert_eq!(contents(archive), before);
    finding
}

fn stored_files(archive: &Path) -> Vec<PathBuf> {
    let files = contents(archive).into_keys();
    let stored = files.filter(|path| path.components().count() > 1);
    stored.map(|path| archive.join(path)).collect()
}

fn stem(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

/// The findings for a recording cut at every `step`th byte.
fn cuts(name: &str, step: usize) -> Vec<Value> {
    let archive = copy_of(name);
    let path = archive.path().join("events.bin");
    let whole = fs::read(&path).unwrap();
    let cut_at = |length| {
        fs::write(&path, &whole[..length]).unwrap();
        let run = triage(archive.path(), &["--format", "json"]);
        let finding = run.json();
        run.exits(exit_status(finding["fault_class"].as_str().unwrap()));
        assert_eq!(finding["archive_complete"], "no", "cut at {length}");
        assert_eq!(fs::read(&path).unwrap(), whole[..length]);
        finding
    };
    (0..whole.len()).step_by(step).map(cut_at).collect()
}

fn classes_in_turn(findings: &[Value]) -> Vec<&str> {
    let mut classes = Vec::from_iter(
        findings
            .iter()
            .map(|finding| finding["fault_class"].as_str().unwrap()),
    );
    classes.dedup();
    classes
}

#[test]
fn a_correct_program_cut_at_any_byte_is_neither_accused_nor_cleared() {
    let findings = cuts("vector_add.hrr", 1);
    assert_eq!(classes_in_turn(&findings), ["inconclusive", "replay_pass"]);
    for finding in &findings {
        assert_mentions(&finding["notes"], "does not clear the program");
    }
}

#[test]
fn a_fault_is_found_as_soon_as_its_launch_survives_the_cut() {
    let findings = cuts("gather_run_ahead.hrr", 151);
    assert_eq!(
        classes_in_turn(&findings),
        ["inconclusive", "replay_pass", "illegal_memory_access"]
    );
    for finding in &findings {
        let holds_the_launch = finding["archive_events"].as_u64().unwrap() > 46;
        assert_eq!(
            finding["failing_event_seq"],
            json!(holds_the_launch.then_some(46))
        );
    }
}

#[test]
fn each_missing_or_short_blob_is_named() {
    let archive = copy_of("vector_add.hrr");
    let blobs = stored_files(archive.path());
    assert_eq!(blobs.len(), 4);
    for blob in blobs {
        let whole = fs::read(&blob).unwrap();
        fs::remove_file(&blob).unwrap();
        assert_mentions(&partial_result(archive.path())["notes"], stem(&blob));
        fs::write(&blob, &whole[..whole.len() / 2]).unwrap();
        assert_mentions(&partial_result(archive.path())["notes"], stem(&blob));
        fs::write(&blob, whole).unwrap();
    }
}

#[test]
fn a_garbage_code_object_is_named() {
    let archive = copy_of("module_ext_grid.hrr");
    let code = stored_files(archive.path()).pop().unwrap();
    let real = fs::read(&code).unwrap();
    let mut noise = fastrand::Rng::with_seed(1);
    for kept in [0, 4, 64] {
        let garbage = real[..kept]
            .iter()
            .copied()
            .chain((kept..real.len()).map(|_| noise.u8(..)));
        fs::write(&code, Vec::from_iter(garbage)).unwrap();
        assert_mentions(&partial_result(archive.path())["notes"][0], stem(&code));
    }
}

#[test]
fn an_absurd_launch_is_left_out_and_named() {
    for (grid, block) in [
        ([u32::MAX; 3], [1; 3]),
        ([1; 3], [u32::MAX; 3]),
        ([0; 3], [0; 3]),
    ] {
        let (folder, launch) = record(Recorder::exit, |process| {
            process.launch_grid("store", 0, grid, block)
        });
        assert_mentions(
            &partial_result(folder.path())["notes"][0],
            &format!("event {launch}"),
        );
    }
}

#[test]
fn an_absurd_allocation_is_left_out_and_named() {
    let allocate = |process: &mut Recorder| {
        process
            .0
            .call("hipMalloc", &[("ptr", 1 << 40), ("size", u64::MAX)])
    };
    let (folder, event) = record(Recorder::exit, allocate);
    assert_mentions(
        &partial_result(folder.path())["notes"][0],
        &format!("event {}", event.unwrap()),
    );
}

#[test]
fn a_link_out_of_the_archive_is_not_followed() {
    let (archive, outside) = (copy_of("vector_add.hrr"), TempDir::new().unwrap());
    let move_out = |path: &Path| {
        let moved = outside.path().join(path.file_name().unwrap());
        fs::rename(path, &moved).unwrap();
        symlink(moved, path).unwrap();
    };
    move_out(&stored_files(archive.path())[0]);
    assert_mentions(
        &partial_result(archive.path())["notes"],
        "leads out of the archive",
    );

    move_out(&archive.path().join("events.bin"));
    let error = triage(archive.path(), &[]).exits(2).stderr;
    assert!(error.contains("events.bin: refusing a link"), "{error}");
}

#[test]
fn a_foreign_events_file_is_an_error_with_its_path_and_offset() {
    let archive = copy_of("vector_add.hrr");
    fs::write(archive.path().join("events.bin"), "PK\x03\x04 and so on").unwrap();
    let run = triage(archive.path(), &[]).exits(2);
    assert!(
        run.stderr.contains("events.bin: offset 0"),
        "{}",
        run.stderr
    );
    assert_eq!(run.stdout, "");
}

#[test]
fn a_hostile_kernel_name_stays_text() {
    const HOSTILE: &str = "\x1b[2J\r\n\u{9b}$(id)'\u{202e}";
    let placeholder = "k".repeat(HOSTILE.len());
    let source = format!("kernel void {placeholder}(global int *out, long i) {{ out[i] = 1; }}");
    let mut code = Build::new("hostile.cl", &source)
        .code_object("gfx942")
        .bytes();
    while let Some(at) = code
        .windows(HOSTILE.len())
        .position(|bytes| bytes == placeholder.as_bytes())
    {
        code[at..][..HOSTILE.len()].copy_from_slice(HOSTILE.as_bytes());
    }
    let (folder, _) = record(Recorder::crash, |process| {
        process.load(&code);
        process.launch(HOSTILE, -1);
        process.launch(&format!("absent{HOSTILE}"), 0);
    });
    assert_eq!(
        finding(folder.path(), &[], "illegal_memory_access")["kernel_name"],
        HOSTILE
    );
    for format in ["text", "json"] {
        let printed = triage(folder.path(), &["--format", format]).exits(1).stdout;
        assert!(printed.contains("absent"));
        assert!(
            printed
                .chars()
                .all(|c| c.is_ascii_graphic() || c == ' ' || c == '\n'),
            "{printed:?}"
        );
    }
}
