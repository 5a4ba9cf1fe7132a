//! What every command shares: exit statuses, errors and `-o`.

use crate::support::wavetrap;

#[test]
fn bad_usage_exits_2_and_keeps_stdout_empty() {
    let run = wavetrap(&[&"no-such-command"]).exits(2);
    assert_eq!(run.stdout, "");
    assert!(run.stderr.contains("no-such-command"));
}
