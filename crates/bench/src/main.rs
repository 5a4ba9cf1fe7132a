//! Measures wavetrap beside its peers.

fn main() {}
