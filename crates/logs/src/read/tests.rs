use std::io::Write;

use super::needles::STRIDE;
use super::scanner::BLOCK_SIZE;
use super::*;

const NEEDLE: &str = "Memory access fault";
const FAULT: &str = "Memory access fault by GPU node-4 (Agent handle: 0x55d0) on address 0x7f06e865a000. Reason: Unknown.";

fn read(log: impl AsRef<[u8]>) -> Result<(Vec<Line>, Summary), Error> {
    let mut lines = Vec::new();
    let needles = Needles::new([NEEDLE, "nan"]);
    let summary = scan(log.as_ref(), &needles, |hit| lines.push(hit.line.clone()))?;
    Ok((lines, summary))
}

fn hits(log: impl AsRef<[u8]>) -> Vec<Line> {
    read(log).unwrap().0
}

/// The log's one hit, which must be the whole fault and nothing else.
#[track_caller]
fn fault(log: impl AsRef<[u8]>) -> Line {
    let lines = hits(&log);
    let texts: Vec<_> = lines.iter().map(|line| &line.text).collect();
    let shown = &log.as_ref()[..log.as_ref().len().min(300)];
    assert_eq!(texts, [FAULT], "in {}", shown.escape_ascii());
    lines[0].clone()
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: &[u8]) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(text, ruzstd::encoding::CompressionLevel::Fastest)
}

fn steps(count: usize) -> String {
    (0..count)
        .map(|step| format!("step {step} done\n"))
        .collect()
}

#[test]
fn prefixes_come_off_and_say_where_the_line_is_from() {
    // The prefix, then rank, host, pid and time.
    let cases = [
        ("[rank3]: ", "3|||"),
        (" 581: ", "581|||"),
        ("0: ", "0|||"),
        ("9: ", "|||"),
        ("[1,12]<stderr>:", "12|||"),
        ("[prterun-n1-77@1,2]<stdout>: ", "2|||"),
        ("nid001234 7: ", "7|nid001234||"),
        ("10.0.0.7: ", "|10.0.0.7||"),
        ("[default0]:", "|||"),
        ("(RayWorker pid=41, ip=10.0.0.2) ", "|10.0.0.2|41|"),
        ("\x1b[36m(pid=41)\x1b[0m ", "||41|"),
        ("[1;36m(Worker_TP2 pid=9)[0;0m ", "||9|"),
        (
            "(EngineCore_DP0 pid=7) ERROR 03-05 22:09:18 [core.py:11] ",
            "||7|03-05 22:09:18",
        ),
        ("[2026-02-17 23:52:12 DP1 TP7] ", "|||2026-02-17 23:52:12"),
        ("[n12:04711] ", "|n12|4711|"),
        ("vllm-1  | ", "|||"),
        ("#12 3.456 ", "|||"),
        ("[pod/train-0/main] ", "|||"),
        (
            "2026-08-31T17:43:36.65Z stderr F ",
            "|||2026-08-31T17:43:36.65Z",
        ),
        ("[2026-08-31T17:43:36.650Z] ", "|||2026-08-31T17:43:36.650Z"),
        (
            "Sep 11 00:45:02 box ollama[3110]: ",
            "|box|3110|Sep 11 00:45:02",
        ),
        (
            "févr. 03 00:45:02 box kernel: [ 12.000001] ",
            "|box||févr. 03 00:45:02",
        ),
        (
            "2024-04-29T14:55:41+0200 box kernel: ",
            "|box||2024-04-29T14:55:41+0200",
        ),
        ("kern  :err   : [ 1200.356630] ", "|||1200.356630"),
        ("kernel: [ 2478.486780] ", "|||2478.486780"),
        ("[Sat Jan  7 14:25:56 2023] ", "|||Sat Jan  7 14:25:56 2023"),
        ("[  +0.000012] ", "|||"),
        ("[  +0,000012] ", "|||"),
        ("16:32:32 ", "|||16:32:32"),
        ("E   ", "|||"),
        ("> >  1: [default3]:[rank11]: ", "11|||"),
        (
            "web | 2026-01-02T03:04:05Z (Worker pid=5) [rank2]: ",
            "2||5|2026-01-02T03:04:05Z",
        ),
    ];
    for (prefix, expected) in cases {
        let line = fault(format!("{prefix}{FAULT}\n"));
        let show = |number: Option<u32>| number.map(|number| number.to_string());
        let fields = [show(line.rank), line.host, show(line.pid), line.time];
        assert_eq!(
            fields.map(Option::unwrap_or_default).join("|"),
            expected,
            "{prefix}"
        );
    }
}

#[test]
fn words_of_a_message_are_not_taken_for_prefixes() {
    for (prefix, text) in [
        ("Nov 14 20:59:09 ", "amdgpu 0000:c3:00.0: nan"),
        ("2026-01-02 03:04:05 ", "HIP error: nan"),
        ("", "kernel: void nan(int)"),
        ("", "step 188/190 | loss nan"),
        ("", r#"{"step": 3, "loss": "nan"}"#),
        ("", r#""/opt/nan.dat""#),
    ] {
        assert_eq!(hits(format!("{prefix}{text}"))[0].text, text);
    }
}

#[test]
fn a_label_is_a_rank_only_under_srun() {
    let rank = |around: &str| fault(format!("9: {FAULT}\n{around}\n")).rank;
    assert_eq!(rank("9: more"), None);
    assert_eq!(rank("8: more"), Some(9));
    assert_eq!(rank("srun: error: n1: task 9: Aborted"), Some(9));
    assert_eq!(rank("8: Test command: /bin/a"), None);
}

#[test]
fn the_rank_of_a_group_yields_to_the_global_one() {
    let rank = |prefix| hits(format!("{prefix}[E a.cpp:4] [Rank 1] nan"))[0].rank;
    assert_eq!((rank(""), rank("[rank9]:")), (Some(1), Some(9)));
}

#[test]
fn colours_vanish_even_inside_a_needle() {
    for escape in ["\x1b", r"\u001b", r"\x1b", r"\033", "^[", "#033", "␛"] {
        fault(FAULT.replace("cess", &format!("{escape}[01;31m{escape}[Kcess{escape}[m")));
    }
    fault(format!("\x1b]0;title\x07\x1b]8;;file:a\x1b\\{FAULT}\x1b(B"));
}

#[test]
fn saved_forms_read_alike() {
    const SKIPPABLE: &[u8] = b"\x50\x2a\x4d\x18\x02\0\0\0ab";
    let log = format!("start\n{FAULT}\nend\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{log}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let (head, tail) = log.as_bytes().split_at(12);
    for form in [
        format!("\u{feff}{log}").into_bytes(),
        log.replace('\n', "\r\n").into_bytes(),
        log.replace(' ', "\u{a0}").into_bytes(),
        log.replace('\n', "^M\n").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        gzip(&utf16(u16::to_le_bytes)),
        [b"caf\xe9 ", log.as_bytes()].concat(),
        [&vec![0; 3 * BLOCK_SIZE], log.as_bytes()].concat(),
        [gzip(head), gzip(tail)].concat(),
        [zstd(head), zstd(tail)].concat(),
        [SKIPPABLE, &zstd(head), SKIPPABLE, &zstd(tail)].concat(),
        log.replace('\n', "\r").into_bytes(),
    ] {
        assert_eq!(fault(&form).number, 2);
        let summary = read(&form).unwrap().1;
        assert_eq!((summary.line_count, summary.cut_off), (3, None));
    }
}

#[test]
fn a_cut_off_stream_gives_what_it_has_and_says_so() {
    let log = format!("{FAULT}\n{}", steps(60_000));
    for (name, packed) in [
        ("gzip", gzip(log.as_bytes())),
        ("zstd", zstd(log.as_bytes())),
    ] {
        let (lines, summary) = read(&packed[..packed.len() * 3 / 4]).unwrap();
        assert_eq!(lines[0].text, FAULT);
        assert!(
            summary
                .cut_off
                .unwrap()
                .contains(&format!("{name} data is cut off"))
        );
        let error = read(&packed[..8]).err().unwrap();
        assert!(
            error.to_string().contains("cut off after 0 bytes"),
            "{error}"
        );
    }
    let mut packed = zstd(FAULT.as_bytes());
    *packed.last_mut().unwrap() ^= 1;
    assert!(
        read(packed)
            .unwrap()
            .1
            .cut_off
            .unwrap()
            .contains("checksum")
    );
    let summary = read(format!("{FAULT}\nst\0\0\0\0\0\0")).unwrap().1;
    assert!(summary.cut_off.unwrap().contains("NUL"));
    assert!(read("step").unwrap().1.ends_inside_line);
}

#[test]
fn what_is_no_log_is_refused_with_the_cause() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<_> = (0..4096).map(|_| random.u8(..)).collect();
    let cases: [(&[u8], _); 6] = [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (&gzip(b""), "empty"),
        (&noise, "binary"),
        (&[0; 100], "binary"),
        (b"\xfd7zXZ\0\0", "xz"),
    ];
    for (bytes, cause) in cases {
        let error = read(bytes).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn json_records_are_unwrapped() {
    let bytes = format!("{:?}", format!("\x1b[31m{FAULT}").as_bytes());
    for record in [
        format!(r#"{{"log":"\u001b[31m{FAULT}\r\n","stream":"stderr"}}"#),
        format!(r#"{{"MESSAGE":{bytes}}}"#),
        format!(r#"{{"message":"failed","exc_text":"Traceback\n{FAULT}\nend"}}"#),
        format!(r#"{{"log":"{{\"msg\":\"{FAULT}\"}}\n"}}"#),
        format!(r#"[pod/a/b] {{"jsonPayload":{{"message":"{FAULT}"}}}}"#),
        format!(r#"{{"log":"{FAULT}"#),
        format!(r#"      "{FAULT}\n","#),
        format!(r#"     "evalue": "{FAULT}","#),
    ] {
        fault(record);
    }
    let line = fault(format!(
        r#"{{"_PID":"7","_HOSTNAME":"n1","MESSAGE":"[rank2]: {FAULT}"}}"#
    ));
    assert_eq!(
        (line.rank, line.pid, line.host),
        (Some(2), Some(7), Some("n1".into()))
    );
}

#[test]
fn partial_records_are_joined() {
    for cut in [9, 75] {
        let (head, tail) = FAULT.split_at(cut);
        let tag = "2026-08-31T17:43:36.65Z stderr";
        assert_eq!(
            fault(format!("{tag} F a\n{tag} P {head}\n{tag} F {tail}\n")).number,
            2
        );
    }
    let (head, tail) = FAULT.split_at(75);
    let record = |text: &str| format!("{{\"log\":\"{text}\",\"stream\":\"stderr\"}}\n");
    let bar = ".".repeat((16 << 10) - head.len());
    fault(record(&format!("{bar}{head}")) + &record(&format!("{tail}\\n")));
}

#[test]
fn glued_lines_come_apart() {
    assert_eq!(
        fault(format!(" 3: 10%\r20%\r30%|#| 1.3it/s]{FAULT}\r40%\n")).rank,
        Some(3)
    );
    assert_eq!(
        fault(format!("[rank0]: loading{FAULT}[rank1]: next\n")).rank,
        None
    );
    assert_eq!(fault(format!("[rank0]: a[rank1]: {FAULT}\n")).rank, Some(1));
    fault(format!("lost\0\0\0\0{FAULT}"));
    fault(format!("May 26 18:09:55 box app[1]: first#012{FAULT}"));
    assert_eq!(hits(FAULT.repeat(3)).len(), 3);
}

#[test]
fn wrapped_lines_are_mended() {
    for wrap in ["access\n    fault", "acc\r\ness fault", "access  fault"] {
        fault(FAULT.replace("access fault", wrap));
    }
    let (head, tail) = FAULT.split_at(80);
    fault(format!("{}\nrest\n{head}\n{tail}\nend\n", "x".repeat(80)));
    assert_eq!(
        hits(format!("{FAULT}\n{FAULT}\n{FAULT}\nend\n"))[2].text,
        FAULT
    );
    assert_eq!(hits("in an hour"), []);
}

#[test]
fn text_that_was_not_wrapped_keeps_its_spelling() {
    let needles = Needles::new(["Out Of Memory", "ErrorLaunch", "hip"]);
    for text in [
        "hipErrorOutOfMemory",
        "hip: Out OfMemory",
        "hip: Error Launching",
    ] {
        let mut lines = Vec::new();
        scan(text.as_bytes(), &needles, |hit| {
            lines.push(hit.line.text.clone())
        })
        .unwrap();
        assert_eq!(lines, [text]);
    }
}

#[test]
fn a_needle_is_found_once_at_every_seam() {
    let coloured = FAULT.replace("cess", "\x1b[31mcess");
    for seam in [STRIDE, 8 * STRIDE, 8 * STRIDE + 256, BLOCK_SIZE] {
        for before in seam - 26..seam + 2 {
            let log = format!(
                "{}\n{coloured}\n{}",
                "x".repeat(before),
                "y".repeat(BLOCK_SIZE)
            );
            assert_eq!(fault(log).number, 2);
        }
    }
}

#[test]
fn neighbours_keep_their_numbers_after_the_window_slides() {
    let log = format!(
        "{}launch a\n{}{FAULT}\n\nend\n",
        steps(450_000),
        steps(50_000)
    );
    let mut seen = Vec::new();
    let summary = scan(log.as_bytes(), &Needles::new([NEEDLE]), |hit| {
        let near = hit.before().take(2).chain(hit.after());
        seen.extend(near.chain(hit.before_holding("launch")));
    });
    seen.extend(summary.unwrap().last_holding("").take(1));
    let seen: Vec<_> = seen
        .iter()
        .map(|line| (line.number, &line.text[..]))
        .collect();
    let expected = [
        (500_001, "step 49999 done"),
        (500_000, "step 49998 done"),
        (500_003, ""),
        (500_004, "end"),
        (450_001, "launch a"),
        (500_004, "end"),
    ];
    assert_eq!(seen, expected);
}

#[test]
fn an_endless_line_gives_each_message_whole_and_once() {
    let gaps = [200_000, 10, 4000, 4090, 4500, 70_000];
    let log = gaps
        .map(|gap| format!("{} {FAULT} ", "x".repeat(gap)))
        .concat()
        + &"x".repeat(200_000);
    let lines = hits(log);
    let count = |line: &Line| line.text.matches(FAULT).count();
    assert_eq!(lines.iter().map(count).sum::<usize>(), gaps.len());
    assert!(
        lines
            .iter()
            .all(|line| line.number == 1 && line.text.len() < 140_000)
    );
}

#[test]
fn a_muted_needle_is_not_visited_again() {
    let mut numbers = Vec::new();
    let log = format!("nan\nnan\n{FAULT}\n");
    let visit = |hit: &Hit| {
        numbers.push(hit.line.number);
        hit.mute(1);
    };
    scan(log.as_bytes(), &Needles::new([NEEDLE, "nan"]), visit).unwrap();
    assert_eq!(numbers, [1, 3]);
}

#[test]
fn no_mix_of_fragments_panics() {
    let long = "é".repeat(35_000);
    let fragments = [
        "Memory access",
        " fault",
        "nan",
        "\n",
        "\r",
        " ",
        "\0\0",
        "\x1b[",
        "\x1b]",
        "[rank1]:",
        "1: ",
        "{\"log\":\"",
        "\"}",
        "\\n",
        "\"",
        "2026-08-31T17:43:36.65Z stderr P ",
        "> ",
        FAULT,
    ];
    let needles = Needles::new([NEEDLE, "access fault", "nan"]);
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let mut log = String::from("start");
        for _ in 0..60 {
            let is_long = random.u8(..) == 0;
            log += if is_long {
                &long
            } else {
                fragments[random.usize(..fragments.len())]
            };
        }
        let visit = |hit: &Hit| {
            assert!(
                hit.before()
                    .take(3)
                    .all(|line| line.number <= hit.line.number)
            );
            assert!(
                hit.after()
                    .take(3)
                    .all(|line| line.number >= hit.line.number)
            );
        };
        scan(log.as_bytes(), &needles, visit).unwrap();
    }
}
