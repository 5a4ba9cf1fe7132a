//! Puts together the `printf` calls that lanes send, seven words at a time.
//!
//! Each piece starts with a descriptor: bit 0 begins a message, bit 1 ends it, bits 7:5 count the
//! words that follow, and bits 63:8 are the id that the host gave the message when it began.

use std::collections::HashMap;

use super::format::take_string;
use super::hostcall::Slots;
use super::output::Output;

const BEGIN: u64 = 1;
const END: u64 = 2;

/// The most that unfinished messages may hold: 128 MiB.
const MAX_PENDING_WORDS: usize = 16 << 20;
/// What keeping a message costs beyond its words.
const OVERHEAD_WORDS: usize = 8;

#[derive(Default)]
pub(super) struct Messages {
    pending: HashMap<u64, Vec<u64>>,
    pending_words: usize,
    last_id: u64,
}

impl Messages {
    /// Takes a piece. Gives the descriptor for the next one, or after the last what `printf` returns.
    pub fn receive(&mut self, [descriptor, words @ ..]: &Slots, output: &mut Output) -> u64 {
        let words = &words[..(descriptor >> 5 & 7) as usize];
        let (id, message) = if descriptor & BEGIN == 0 {
            (descriptor >> 8, self.take(descriptor >> 8))
        } else {
            self.last_id += 1;
            (self.last_id, Some(Vec::new()))
        };
        let next = id << 8 | descriptor & 0xff & !BEGIN;
        let Some(mut message) =
            message.filter(|m| self.pending_words + m.len() < MAX_PENDING_WORDS)
        else {
            output.is_incomplete = true;
            return if descriptor & END == 0 { next } else { 0 };
        };
        message.extend(words);
        if descriptor & END != 0 {
            return print(&message, output);
        }
        self.pending_words += message.len() + OVERHEAD_WORDS;
        self.pending.insert(id, message);
        next
    }

    fn take(&mut self, id: u64) -> Option<Vec<u64>> {
        let message = self.pending.remove(&id)?;
        self.pending_words -= message.len() + OVERHEAD_WORDS;
        Some(message)
    }
}

/// A message is a word that picks the stream, the format, and the arguments.
fn print(message: &[u64], output: &mut Output) -> u64 {
    let mut arguments = bytemuck::cast_slice(message.get(1..).unwrap_or_default());
    let format = take_string(&mut arguments).unwrap_or_default();
    output.print(format, arguments) as u64
}
