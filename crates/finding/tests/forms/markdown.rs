use pulldown_cmark::{Event, Options, Parser, Tag};
use wavetrap_finding::{
    Completeness, Evidence, FaultClass, Finding, HostStacks, Markdown, Position,
};

use crate::hostile::finding_full_of;
use crate::overrun_finding;

/// A document as a parser sees it.
#[derive(Default)]
struct Parsed {
    /// Its elements, less the text.
    structure: Vec<String>,
    /// What is outside of code, where GitHub looks for things to link.
    prose: String,
    /// Each code span and code block.
    code: Vec<String>,
}

fn parse(finding: &Finding) -> Parsed {
    let markdown = Markdown(finding).to_string();
    assert!(!markdown.contains(|c: char| c.is_control() && c != '\n'));
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_MATH
        | Options::ENABLE_GFM;
    let (mut parsed, mut in_block) = (Parsed::default(), false);
    for event in Parser::new_ext(&markdown, options) {
        match event {
            Event::Code(text) => {
                parsed.prose.push(' ');
                parsed.code.push(text.to_string());
            }
            Event::Text(text) if in_block => parsed.code.push(text.to_string()),
            Event::Text(text) => parsed.prose.push_str(&text),
            element => {
                in_block = matches!(element, Event::Start(Tag::CodeBlock(_)));
                parsed.prose.push('\n');
                parsed.structure.push(format!("{element:?}"));
            }
        }
    }
    parsed
}

#[test]
fn no_text_becomes_markup_a_link_or_a_mention() {
    let harmless = parse(&finding_full_of("word")).structure;
    for text in [
        "<img src=x onerror=alert(1)> </details> <!-- &amp;",
        "[a](http://a.test) ![b](b) <http://a.test> [^1] [c]: d",
        "@octocat #12 GH-12 a/b#1 www.a.test a@a.test :smile:",
        "*a* **b** _c_ ~~d~~ $e$ \\",
        "a | b \\| c \\\\| d |",
        "`@a` `` @b ``` @c ```` @d",
        "``",
        "```",
        "`@a",
        "@a`@b`@c",
        "a\n\n# @b\r\n---\n\u{1b}[31m \u{202e}\u{2028}",
        "# a",
        "> [!NOTE]",
        "- [ ] a",
        "1. a",
        "1) a",
        "    a",
        "---",
    ] {
        let parsed = parse(&finding_full_of(text));
        assert_eq!(parsed.structure, harmless, "{text}");
        for bait in ["@", "#", "GH-", "a.test", ":smile", "<", "&", "$"] {
            assert!(
                !parsed.prose.contains(bait),
                "{bait} of {text} in {}",
                parsed.prose
            );
        }
    }
}

#[test]
fn a_literal_reads_back_as_it_was_in_a_list_and_in_a_table() {
    let copies = |text| {
        parse(&finding_full_of(text))
            .code
            .iter()
            .filter(|code| *code == text)
            .count()
    };
    for text in ["f<a|b>(*c, `d`)", "`", " a\\|b "] {
        // Ten labels, the source and the sweep's four cells are among them.
        assert!(copies(text) >= 15, "{text}");
    }
}

#[test]
fn the_verdict_comes_first_and_only_known_values_get_amds_labels() {
    let markdown = Markdown(&overrun_finding()).to_string();
    let opening = "# HRR replay finding\n\n**Illegal memory access** in `scale_rows(float*, int, int)`. \
                   4-byte write at `0x7f4012204000`, 0 bytes past the end of argument 0";
    assert!(markdown.starts_with(opening), "{markdown}");
    for line in [
        "## Summary",
        "- **Outcome**: `MAF`",
        "- **Fault class**: `illegal_memory_access`",
        "- **Kernel**: `_Z10scale_rowsPfii`",
        "## Fault details",
        "- **Failing event seq**: `1412`",
        "- **Grid / workgroup**: `16384, 1, 1 / 256, 1, 1`",
        "## Archive / capture",
    ] {
        assert!(
            markdown.lines().any(|found| found == line),
            "{line} in {markdown}"
        );
    }
    for absent in ["GPU node", "Replay progress", "## Notes", "Multi-run sweep"] {
        assert!(!markdown.contains(absent), "{absent}");
    }
}

#[test]
fn a_pass_has_a_result_and_keeps_its_reservation() {
    let finding = Finding {
        fault_class: FaultClass::ReplayPass,
        archive_complete: Some(Completeness::No),
        sources: vec!["capture.hrr".into()],
        d2h_pass: Some(2),
        d2h_fail: Some(0),
        d2h_attempted: Some(2),
        ..Finding::default()
    };
    let markdown = Markdown(&finding).to_string();
    assert!(
        markdown.contains("does not clear the program"),
        "{markdown}"
    );
    assert!(markdown.contains("## Replay result\n\n- **D2H**: `pass=2 fail=0 attempted=2`"));
    assert!(!markdown.contains("Fault details"));
}

#[test]
fn a_run_shows_its_host_stacks_and_speaks_of_no_replay() {
    let mut finding = Finding {
        archive_kernels: None,
        failing_event_seq: None,
        kernels_launched: Some(97),
        ..overrun_finding()
    };
    finding.violations[0].host_stacks = Some(HostStacks {
        allocated: vec!["hipMalloc".into(), "main at rows.cpp:9".into()],
        ..HostStacks::default()
    });
    let markdown = Markdown(&finding).to_string();
    let stack = "`allocated from`\n\n```text\n  #0  hipMalloc\n  #1  main at rows.cpp:9\n```";
    assert!(markdown.contains(stack), "{markdown}");
    for absent in ["freed from", "eplay", "rchive", "--source-dir"] {
        assert!(!markdown.contains(absent), "{absent} in {markdown}");
    }
}

#[test]
fn overlapping_contexts_show_each_line_once() {
    let cite = |line: u64| Evidence {
        source: "job.log".into(),
        position: Some(Position::Line(line)),
        text: format!("L{line}"),
        before: vec![format!("L{}", line - 1)],
        after: vec![format!("L{}", line + 1)],
    };
    let finding = Finding {
        evidence: vec![cite(8), cite(2), cite(3)],
        ..Finding::default()
    };
    let block = "  1  L1\n> 2  L2\n> 3  L3\n  4  L4\n  ⋮\n  7  L7\n> 8  L8\n  9  L9\n";
    assert!(parse(&finding).code.iter().any(|code| code == block));
}

#[test]
fn a_thousand_ranks_and_long_names_fit_a_github_issue() {
    const ISSUE_CHARS: usize = 65_536;
    let one = finding_full_of(&"x".repeat(5000));
    let finding = Finding {
        groups: vec![one.groups[0].clone(); 1000],
        sources: vec![one.sources[0].clone(); 1000],
        violations: vec![one.violations[0].clone(); 1000],
        ..one
    };
    let markdown = Markdown(&finding).to_string();
    assert!(markdown.len() < ISSUE_CHARS, "{}", markdown.len());
    assert!(markdown.contains("And 988 more rows") && markdown.contains("`ranks 0-2 5`"));
}
