//! `--suppressions`

use std::fs;

use super::{ABORTED, Trial, assert_has};
use crate::support::wavetrap;

fn with_rules(rules: &str) -> Trial {
    Trial::bugs()
        .file("rules", rules)
        .options("--suppressions rules")
}

#[test]
fn rules_silence_what_they_name_however_the_file_was_saved() {
    for rules in [
        "# known\nout_of_bounds write write_at(int, char*)\n\n* read _Z10read_firs?P*",
        "\u{feff}out_of_bounds\twrite  write_at* \r\n\r\n  # known\r\nuse_after_free * *\r\n",
    ] {
        let (_, finding) = with_rules(rules).passes("overrun use-after-free");
        assert_has(&finding["notes"], "silenced 2 violations");
    }
}

#[test]
fn a_rule_must_match_in_kind_access_and_kernel() {
    let rules = "use_after_free write *\nout_of_bounds read *\n* * read_first*\n* * write\n";
    let (_, finding) = with_rules(rules).exits("overrun", 1);
    assert_eq!(finding["violations"][0]["kind"], "out_of_bounds");
}

#[test]
fn an_access_that_faults_is_never_silenced() {
    let (_, finding) = with_rules("* * *").exits("overrun null", ABORTED);
    assert_eq!(finding["violations"][0]["kind"], "unmapped");
    assert_has(&finding["notes"], "silenced 1 violation.");
}

#[test]
fn a_wrong_rule_is_named_before_the_program_starts() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (rule, complaint) in [
        ("overrun read *", "overrun"),
        ("* load *", "load"),
        ("out_of_bounds read", "KIND ACCESS KERNEL"),
    ] {
        fs::write(&file, format!("# known\n{rule}\n")).unwrap();
        let run = wavetrap(&[&"run", &"--suppressions", &file.path(), &"echo", &"ran"]).exits(2);
        assert_eq!(run.stdout, "");
        assert_has(&run.stderr, &format!("{}: line 2: ", file.path().display()));
        assert_has(&run.stderr, complaint);
    }
}
