//! The Markdown and HTML forms, and the scene that a replay gives them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use wavetrap_testkit::{Browser, Build, toolchain};

use super::recorder::{BUFFER, FAR, JUST_PAST, Recorder, record};
use super::{finding, triage};
use crate::support::{recording, wavetrap};

const FAULT: &str = "illegal_memory_access";
const KERNEL: &str = "kernel void poke(global int *buffer, long index) { buffer[index] = 7; }";

/// Records, in `job.hrr` of a new folder, a crash in `poke`.
fn crash(build: Build) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let archive = folder.path().join("job.hrr");
    let mut recorder = Recorder::new(&archive, "gfx942");
    recorder.load(&build.line_tables().code_object("gfx942").bytes());
    recorder.launch("poke", FAR);
    recorder.crash();
    (folder, archive)
}

/// The same, where the line tables give `path` as the kernel's file.
fn crash_naming(path: &str) -> (TempDir, PathBuf) {
    crash(Build::new(
        "poke.cl",
        &format!("#line 1 \"{path}\"\n{KERNEL}"),
    ))
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn quoted(archive: &Path, options: &[&str]) -> Value {
    finding(archive, options, FAULT)["scene"]["source"]["lines"].take()
}

fn texts(browser: &mut Browser, selector: &str) -> Value {
    browser.evaluate(&format!(
        "[...document.querySelectorAll('{selector}')].map(e => e.textContent)"
    ))
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

#[test]
fn the_scene_is_that_of_the_violation_and_not_of_the_end() {
    let (archive, (freed, launches)) = record(Recorder::exit, |recorder| {
        let neighbour = [("ptr", BUFFER + 0x1000), ("size", 32)];
        recorder.0.call("hipMalloc", &neighbour).unwrap();
        let freed = recorder.0.call("hipFree", &neighbour[..1]).unwrap();
        let launches = [
            recorder.launch("load", 0),
            recorder.launch("store", JUST_PAST),
        ];
        recorder.launch("load", 1);
        recorder.0.call("hipFree", &[("ptr", BUFFER)]).unwrap();
        (freed, launches)
    });
    let finding = finding(archive.path(), &[], FAULT);
    let scene = &finding["scene"];
    assert_eq!(column(&scene["launches"], "seq"), json!(launches));
    assert_eq!(column(&scene["launches"], "failed"), json!([false, true]));
    assert_eq!(column(&scene["buffers"], "size"), json!([64, 32]));
    assert_eq!(
        column(&scene["buffers"], "freed_event_seq"),
        json!([null, freed])
    );
    let (violation, listed) = (
        &finding["violations"][0],
        scene["instructions"].as_array().unwrap(),
    );
    let at = listed
        .iter()
        .position(|line| line["pc"] == violation["pc"])
        .unwrap();
    assert_eq!(listed[at]["instruction"], violation["instruction"]);
    assert!(at > 0 && at + 1 < listed.len(), "{scene:#}");
}

#[test]
fn embedded_source_comes_before_any_file() {
    let build = Build::new(
        "poke.cl",
        "// The kernel is in the header.\n#include \"poke.h\"",
    );
    let (folder, archive) = crash(
        build
            .header("poke.h", KERNEL)
            .flags(["-gdwarf-5", "-gembed-source"]),
    );
    write(&folder.path().join("poke.h"), "edited since");
    assert_eq!(quoted(&archive, &[]), json!([KERNEL]));
}

#[test]
fn source_is_found_beside_the_archive_or_by_the_likest_path() {
    let (folder, archive) = crash_naming("/build/ops/poke.hip");
    assert_eq!(quoted(&archive, &[]), Value::Null);
    write(&folder.path().join("poke.hip"), "\u{feff}beside\r\n");
    assert_eq!(quoted(&archive, &[]), json!(["beside"]));

    let tree = TempDir::new().unwrap();
    let option = ["--source-dir", tree.path().to_str().unwrap()];
    write(&tree.path().join("tests/poke.hip"), "a namesake");
    write(&tree.path().join("src/ops/poke.hip"), "the likest");
    assert_eq!(quoted(&archive, &option), json!(["the likest"]));
    let markdown = triage(&archive, &[&option[..], &["--format", "markdown"]].concat()).exits(1);
    assert!(markdown.stdout.contains("may have changed since the build"));
    let missing = triage(&archive, &["--source-dir", "no-such-folder"]).exits(2);
    assert!(missing.stderr.contains("no-such-folder"));
}

#[test]
fn a_recording_cannot_pull_a_private_file_into_the_report() {
    for name in [
        "notes.txt",
        ".netrc",
        "settings.py",
        "private/a.hip",
        "../private/a.hip",
    ] {
        let (folder, archive) = crash_naming(name);
        write(
            &folder.path().join(name.trim_start_matches("../")),
            "private",
        );
        assert_eq!(quoted(&archive, &[]), Value::Null, "{name}");
    }
    let elsewhere = TempDir::new().unwrap();
    let private = elsewhere.path().join("a.hip");
    write(&private, "private");
    let (folder, archive) = crash_naming(private.to_str().unwrap());
    symlink(&private, folder.path().join("a.hip")).unwrap();
    symlink(elsewhere.path(), folder.path().join("linked")).unwrap();
    let option = ["--source-dir", folder.path().to_str().unwrap()];
    assert_eq!(quoted(&archive, &option), Value::Null);
}

#[test]
fn only_triage_and_replay_have_the_forms_and_they_keep_the_exit_status() {
    let archive = recording("use_after_free.hrr");
    for (format, opening) in [
        ("markdown", "# HRR replay finding\n"),
        ("html", "<!DOCTYPE html>"),
    ] {
        for command in ["triage", "replay"] {
            let run = wavetrap(&[&command, &archive, &"--format", &format]).exits(1);
            assert!(run.stdout.starts_with(opening), "{}", run.stdout);
        }
        wavetrap(&[&"info", &archive, &"--format", &format]).exits(2);
    }
}

#[test]
fn a_browser_shows_the_example_crash() {
    let folder = TempDir::new().unwrap();
    let page = folder.path().join("report.html");
    let example = toolchain::workspace().join("examples/gather.hrr");
    triage(
        &example,
        &["--format", "html", "-o", page.to_str().unwrap()],
    )
    .exits(1);
    let mut browser = Browser::start();
    browser.open(&page);
    let expected = json!([
        "gather(float*, float const*, int const*, int)",
        "  float value = table[id];",
        "global_load_dword v2, v[2:3], off         ; line 11",
        "argument 1: 3,600 bytes",
        "4-byte read",
        "Event 46 · grid 4x1x1, block 64x1x1",
    ]);
    assert_eq!(
        texts(
            &mut browser,
            "h1 code, #code mark, .blamed .name, .access .name, .failed small"
        ),
        expected
    );
}

#[test]
fn markup_in_a_log_and_its_kernel_name_stays_text_in_a_browser() {
    let kernel = "<script>document.title='ran'</script>";
    let neighbour = "loss=0.3 </table><img src=x onerror=alert(1)>";
    let fault = "Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address 0x7f0000200000. Reason: Unknown.";
    let launch =
        format!(":3:rocvirtual.cpp :3075: 1000 us: [pid:1 tid:0x7f] ShaderName : {kernel}");
    let folder = TempDir::new().unwrap();
    let [log, page] = ["job.log", "report.html"].map(|name| folder.path().join(name));
    write(&log, &format!("{launch}\n{neighbour}\n{fault}\n"));
    triage(&log, &["--format", "html", "-o", page.to_str().unwrap()]).exits(1);
    let mut browser = Browser::start();
    browser.open(&page);
    assert_eq!(texts(&mut browser, "script, img"), json!([]));
    assert_eq!(texts(&mut browser, "#launches code"), json!([kernel]));
    assert_eq!(texts(&mut browser, "#evidence mark"), json!([fault]));
    assert!(
        texts(&mut browser, "#evidence td")
            .as_array()
            .unwrap()
            .contains(&json!(neighbour))
    );
}
