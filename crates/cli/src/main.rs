//! A flight recorder and crash investigator for AMD GPU programs.

fn main() {}
