//! Turns evidence into one finding.
