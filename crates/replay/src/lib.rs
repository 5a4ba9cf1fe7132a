//! Replays the HIP calls of a recording.
