//! llvm-mc as an oracle, asked in batches.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Stdio;
use std::thread;

use wavetrap_isa::Target;
use wavetrap_testkit::toolchain;

/// Follows every case, so that the answers can be told apart whichever cases fail.
const MARKER: &str = "s_sethalt 0x7abc";
const MARKER_BYTES: [u8; 4] = 0xbf8d_7abc_u32.to_le_bytes();

/// The instructions in each run of bytes, up to the first invalid one.
pub fn disassemble(target: Target, cases: &[Vec<u8>]) -> Vec<Vec<String>> {
    let mut input = String::new();
    for case in cases {
        writeln!(input, "{case:?}\n{MARKER_BYTES:?}").unwrap();
    }
    answers(target, "--disassemble", &input, cases.len())
}

/// The encoding of each instruction; empty where the assembler refuses it.
pub fn assemble(target: Target, texts: &[&str]) -> Vec<Vec<u8>> {
    let input: String = texts
        .iter()
        .map(|text| format!("{text}\n{MARKER}\n"))
        .collect();
    let encoding = |line: &String| {
        let list = line.split_once("encoding: [")?.1.trim_end_matches(']');
        list.split(',')
            .map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok())
            .collect()
    };
    let answers = answers(target, "--show-encoding", &input, texts.len());
    answers
        .iter()
        .map(|lines| lines.first().and_then(encoding).unwrap_or_default())
        .collect()
}

fn answers(target: Target, mode: &str, input: &str, count: usize) -> Vec<Vec<String>> {
    let mut child = toolchain::tool("llvm-mc")
        .args(["-triple=amdgcn-amd-amdhsa", "-mcpu", target.name(), mode])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("llvm-mc starts");
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let (mut answers, mut answer) = (Vec::new(), Vec::new());
    for line in str::from_utf8(&output.stdout)
        .unwrap()
        .lines()
        .map(str::trim)
    {
        if line.starts_with(MARKER) {
            answers.push(std::mem::take(&mut answer));
        } else if !line.is_empty() && !line.starts_with('.') {
            answer.push(line.to_owned());
        }
    }
    assert_eq!(
        answers.len(),
        count,
        "llvm-mc ended early: {}",
        output.status
    );
    answers
}
