//! Device-to-host checks.

use wavetrap_replay::{Doubt, Options, Report};

use crate::recording::*;

fn inputs() -> Vec<f32> {
    (0..64).map(|i| i as f32 / 9.0).collect()
}

/// Runs `exponential`, and records results that are `factor` times the host's.
fn exponentials(factor: f32) -> Recording {
    let mut r = Recording::new();
    r.buffer(A, &inputs());
    r.launch("exponential", 64, &[A]);
    r.malloc(B, 256);
    r.copy(B, A, 256, WITHIN);
    r.expect(
        B,
        &Vec::from_iter(inputs().iter().map(|x| x.exp() * factor)),
    );
    r
}

/// Exact, within tolerance, failed, unverifiable.
fn counts(report: &Report) -> [u64; 4] {
    let c = &report.comparisons;
    [c.exact, c.within_tolerance, c.failed, c.unverifiable]
}

#[test]
fn a_failure_shows_its_place_and_values_and_is_not_counted_twice() {
    let mut r = Recording::new();
    r.buffer(A, &[1, 2, 3, 4]);
    r.expect(A, &[1, 2, 259, 4]);
    r.launch("add", 4, &[A, 1]);
    r.expect(A, &[2, 3, 260, 5]);
    let report = r.replay();
    assert_eq!(counts(&report), [1, 0, 1, 0]);
    let first = report.comparisons.first_failure.unwrap();
    assert_eq!(
        (first.call.seq, first.address, first.offset, first.differing),
        (3, A, 8, 1)
    );
    assert_eq!(
        (&first.recorded[..], &first.replayed[..]),
        (bytes(&[259, 4]), bytes(&[3, 4]))
    );
}

#[test]
fn approximate_results_pass_within_the_tolerance_and_no_further() {
    assert_eq!(counts(&exponentials(1.0001).replay()), [0, 1, 0, 0]);
    assert_eq!(counts(&exponentials(1.01).replay()), [0, 0, 1, 0]);
    let exact = Options {
        tolerance: None,
        ..Options::default()
    };
    assert_eq!(
        counts(&exponentials(1.0001).replay_with(&exact)),
        [0, 0, 1, 0]
    );
}

#[test]
fn floats_that_no_approximation_reached_must_be_equal() {
    let mut r = exponentials(1.0001);
    r.upload(A, &inputs());
    r.expect(A, &Vec::from_iter(inputs().iter().map(|x| x * 1.0001)));
    r.expect(
        B,
        &Vec::from_iter(inputs().iter().map(|x| x.exp() * 1.0002)),
    );
    assert_eq!(counts(&r.replay()), [0, 1, 2, 0]);
}

#[test]
fn a_wrong_small_integer_fails_even_after_approximate_arithmetic() {
    let mut r = Recording::new();
    r.buffer(A, &[0.5_f32, 1.0, 2.0]);
    r.malloc(B, 12);
    r.launch("quantize", 3, &[B, A]);
    r.expect(B, &[1, 2, 8]);
    assert_eq!(counts(&r.replay()), [0, 0, 1, 0]);
}

#[test]
fn another_order_of_atomics_is_no_divergence() {
    let mut r = Recording::new();
    r.buffer(A, &[0]);
    r.malloc(B, 16);
    r.launch("take_tickets", 4, &[A, B]);
    r.expect(B, &[2, 0, 3, 1]);
    r.replay().only_suspects(Doubt::InexactArithmetic, "order");
}

#[test]
fn only_bytes_that_nothing_wrote_may_hold_garbage() {
    let replay = |recorded: [i32; 4]| {
        let mut r = Recording::new();
        r.malloc(A, 16);
        r.launch("iota", 2, &[A, 0]);
        r.expect(A, &recorded);
        r.replay()
    };
    replay([0, 1, 77, 78]).only_suspects(Doubt::UnknownMemory, "nothing wrote");
    assert_eq!(counts(&replay([9, 1, 77, 78])), [0, 0, 1, 0]);
}
