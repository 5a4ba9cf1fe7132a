//! The project's own HIP programs. Each is compiled once, and linked to each runtime.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use wavetrap_testkit::{Build, Compression, toolchain};

use super::case::{Case, Expected};
use super::runtime::Runtime;

const TARGETS: [&str; 2] = ["gfx942", "gfx950"];

const FEATURES: &str = "testdata/programs/features.hip";
const BUGS: &str = "testdata/programs/bugs.hip";
const SAMPLE_SOURCES: &str = "testdata/archives/src";

/// The kind of violation that a planted bug must be, by the start of its name.
const KINDS: [(&str, &str); 8] = [
    ("overrun", "out_of_bounds"),
    ("underrun", "out_of_bounds"),
    ("use-after", "use_after_free"),
    ("null", "unmapped"),
    ("wild", "unmapped"),
    ("peer", "unmapped"),
    ("assert", "trap"),
    ("hang", "hang"),
];

/// The programs that made the recordings in `testdata/archives`, with their arguments.
const SAMPLES: [(&str, Expected); 9] = [
    ("vector_add", Expected::Computes),
    ("pipeline", Expected::Computes),
    ("graph_twice", Expected::Computes),
    ("symbols", Expected::Computes),
    ("module_api", Expected::Computes),
    ("module_ext_grid", Expected::Computes),
    ("row_overrun", bug("out_of_bounds", 9)),
    ("use_after_free", bug("use_after_free", 8)),
    ("gather 3 2 wait", bug("unmapped", 11)),
];

const fn bug(kind: &'static str, line: u64) -> Expected {
    Expected::Bug { kind, line }
}

/// Where a recording cannot show what its run does, and the class that it gets instead.
const LOST_IN_RECORDING: [(&str, &str); 5] = [
    // The recorder keeps too little of these calls.
    ("feature shaped-copies", "inconclusive"),
    ("feature cooperative", "inconclusive"),
    // The host writes the flag with no call.
    ("feature host-flag", "inconclusive"),
    // The stale pointer is also the new buffer's.
    ("bug use-after-reuse", "replay_pass"),
    // A replay has one address space for all GPUs.
    ("bug peer", "replay_pass"),
];

pub fn cases(runtime: &'static Runtime, folder: &Path) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let mut add = |name: String, program: &Path, arguments: &str, expected: Expected| {
        let mut command = vec![program.into()];
        command.extend(arguments.split_whitespace().map(Into::into));
        cases.extend(TARGETS.map(|target| Case {
            runtime,
            target,
            name: name.clone(),
            expected: expected.clone(),
            command: command.clone(),
            is_recorded: false,
        }));
    };
    let features = build(FEATURES, runtime, folder);
    for name in scenarios(&features)? {
        add(format!("feature {name}"), &features, &name, Expected::Right);
    }
    let bugs = build(BUGS, runtime, folder);
    for name in scenarios(&bugs)? {
        let expected = planted(&name).with_context(|| format!("the bug {name} is not marked"))?;
        add(format!("bug {name}"), &bugs, &name, expected);
    }
    let module = Build::file(format!("{SAMPLE_SOURCES}/module_kernels.hip"));
    let bundle = module.bundle(&TARGETS, Compression::None);
    fs::copy(bundle.path(), folder.join("module_kernels.co"))?;
    for (words, expected) in SAMPLES {
        let (name, arguments) = words.split_once(' ').unwrap_or((words, ""));
        let program = build(&format!("{SAMPLE_SOURCES}/{name}.hip"), runtime, folder);
        add(format!("sample {name}"), &program, arguments, expected);
    }
    Ok(cases)
}

/// The same run, recorded by the runtime and then triaged.
pub fn recorded(case: &Case) -> Case {
    let lost = LOST_IN_RECORDING.iter().find(|it| it.0 == case.name);
    let expected = match (lost, &case.expected) {
        (Some((_, class)), _) => Expected::Class(class),
        (None, bug @ Expected::Bug { .. }) => bug.clone(),
        (None, _) => Expected::Class("replay_pass"),
    };
    Case {
        expected,
        is_recorded: true,
        ..case.clone()
    }
}

fn build(source: &str, runtime: &Runtime, folder: &Path) -> PathBuf {
    let object = Build::file(source)
        .line_tables()
        .flags((source == FEATURES && !runtime.has_hiprtc).then_some("-DWITHOUT_HIPRTC"))
        .hip_object(&TARGETS);
    let name = Path::new(source).file_stem().unwrap_or_default();
    let program = folder.join(format!("{}-{}", name.display(), runtime.version));
    runtime.link(object.path(), &[], &program);
    program
}

fn scenarios(program: &Path) -> Result<Vec<String>> {
    let list = String::from_utf8(toolchain::run(Command::new(program).arg("list")))?;
    let names = list.lines().filter(|line| *line != "list: ok");
    Ok(names.map(str::to_owned).collect())
}

/// The source marks the line of each bug with its name.
fn planted(name: &str) -> Option<Expected> {
    let source = fs::read_to_string(toolchain::workspace().join(BUGS)).ok()?;
    let is_marked = |line: &str| {
        line.split_once("// bug:")
            .is_some_and(|(_, names)| names.split_whitespace().any(|it| it == name))
    };
    Some(Expected::Bug {
        kind: KINDS.iter().find(|(start, _)| name.starts_with(start))?.1,
        line: source.lines().position(is_marked)? as u64 + 1,
    })
}
