//! Reads, writes, repairs and converts HIP Record and Replay archives.
