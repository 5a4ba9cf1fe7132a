//! `triage --hrr-playback`. AMD's tool is in no package, so a script stands in for it, on a virtual GPU.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::assert_has;
use crate::support::{Run, command, recording, run};

/// A ROCm folder whose `hrr-playback` is this shell script.
fn rocm(script: &str) -> (TempDir, PathBuf) {
    let root = TempDir::new().unwrap();
    for folder in ["bin", "lib"] {
        fs::create_dir(root.path().join(folder)).unwrap();
    }
    let tool = root.path().join("bin/hrr-playback");
    fs::write(&tool, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    (root, tool)
}

fn drive(root: &TempDir, archive: &str, options: &[&str]) -> Run {
    let mut outer = command();
    outer.args([
        "run",
        "-o",
        "/dev/null",
        "--",
        env!("CARGO_BIN_EXE_wavetrap"),
    ]);
    outer
        .args(["triage", "--format", "json"])
        .args(options)
        .arg(recording(archive));
    run(outer
        .env("ROCM_PATH", root.path())
        .env("TMPDIR", root.path())
        .env("HIP_HRR_CAPTURE_OUTPUT", root.path())
        .env("HRR_PLAYBACK", ""))
}

fn finding(script: &str, options: &[&str], status: i32) -> Value {
    drive(&rocm(script).0, "vector_add.hrr", options)
        .exits(status)
        .json()
}

#[test]
fn the_tool_is_found_and_given_its_libraries_and_the_crashed_process() {
    let (root, _) = rocm(
        r#"echo "$LD_LIBRARY_PATH|$*" >> "$ROCM_PATH/calls"
        echo '[HRR sync begin] seq=21 kernel=6 name="store_shard"' >&2
        echo 'Memory access fault by GPU node-1 (Agent handle: 0x1) on address 0x7f0000001000. Reason: Unknown.' >&2
        kill -ABRT $$"#,
    );
    let finding = drive(&root, "two_ranks.hrr", &["--hrr-playback"])
        .exits(1)
        .json();
    let expected = json!({
        "fault_class": "illegal_memory_access",
        "fault_address": "0x7f0000001000",
        "kernel_name": "store_shard",
        "failing_event_seq": 21,
        "replay_signal": 6,
    });
    assert_has(&finding, expected);
    let calls = fs::read_to_string(root.path().join("calls")).unwrap();
    assert!(
        calls.starts_with(root.path().join("lib").to_str().unwrap()),
        "{calls}"
    );
    assert!(
        calls.ends_with("/pid-32663 --sync-after-launch --trace-sync\n"),
        "{calls}"
    );
    assert_eq!(calls.lines().count(), 1);
}

#[test]
fn the_verdict_is_the_tools_and_not_a_replay_of_our_own() {
    let (root, tool) = rocm("echo '[HRR] PASS'");
    let passed = drive(
        &root,
        "row_overrun.hrr",
        &["--hrr-playback", tool.to_str().unwrap()],
    );
    assert_has(
        &passed.exits(0).json(),
        json!({"fault_class": "replay_pass", "violations": []}),
    );
}

#[test]
fn a_tool_that_never_ends_is_stopped() {
    let finding = finding(
        "exec sleep 60",
        &["--playback-timeout", "1", "--hrr-playback"],
        1,
    );
    assert_eq!(finding["fault_class"], "hang");
}

#[test]
fn no_time_at_all_is_refused_and_not_called_a_hang() {
    let options = ["--playback-timeout=0", "--hrr-playback"];
    let refused = drive(&rocm("").0, "vector_add.hrr", &options).exits(2);
    assert!(refused.stderr.contains("--playback-timeout"), "{refused:?}");
}

#[test]
fn the_replay_is_not_recorded() {
    let script = r#"[ -z "$HIP_HRR_CAPTURE_OUTPUT" ] && echo '[HRR] PASS'"#;
    let finding = finding(script, &["--hrr-playback"], 0);
    assert_eq!(finding["fault_class"], "replay_pass");
}

#[test]
fn a_tool_that_gives_no_verdict_clears_nothing() {
    let finding = finding(
        "echo 'error while loading shared libraries'; exit 127",
        &["--hrr-playback"],
        2,
    );
    assert_eq!(finding["fault_class"], "inconclusive");
}

#[test]
fn a_missing_tool_is_named() {
    let refused = drive(
        &rocm("").0,
        "vector_add.hrr",
        &["--hrr-playback", "/no/such/tool"],
    )
    .exits(2);
    assert!(
        refused.stderr.contains("/no/such/tool: No such file"),
        "{}",
        refused.stderr
    );
}

#[test]
fn options_of_our_own_replay_are_refused() {
    let options = ["--repeat", "2", "--hrr-playback"];
    let refused = drive(&rocm("").0, "vector_add.hrr", &options).exits(2);
    assert!(
        refused.stderr.contains("cannot be used with"),
        "{}",
        refused.stderr
    );
}
