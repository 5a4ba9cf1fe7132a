//! A zstd file as a stream: all its frames, and all that precedes any damage.

use std::io::{self, BufRead, ErrorKind, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// An empty block marked as the last, and room for the checksum that may follow it.
const LAST_BLOCK: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

pub struct Decoder<Input> {
    input: Input,
    frame: FrameDecoder,
    /// Reported once the text before it has been read.
    damage: Option<io::Error>,
}

impl<Input: BufRead> Decoder<Input> {
    pub fn new(input: Input) -> Self {
        Self {
            input,
            frame: FrameDecoder::new(),
            damage: None,
        }
    }

    fn start_frame(&mut self) -> io::Result<()> {
        match self.frame.init(&mut self.input) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => io::copy(&mut (&mut self.input).take(length.into()), &mut io::sink()).map(drop),
            started => started.map_err(|error| self.cause(error)),
        }
    }

    fn decode_block(&mut self) -> io::Result<()> {
        let one = || BlockDecodingStrategy::UptoBlocks(1);
        if let Err(error) = self.frame.decode_blocks(&mut self.input, one()) {
            self.damage = Some(self.cause(error));
            // The decoder holds back a window of text until its frame ends.
            let ended = self.frame.decode_blocks(&LAST_BLOCK[..], one());
            ended.map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn verify_frame(&self) -> io::Result<()> {
        match self.frame.get_checksum_from_data() {
            stored @ Some(_) if stored != self.frame.get_calculated_checksum() => {
                Err(io::Error::other("the checksum is wrong"))
            }
            _ => Ok(()),
        }
    }

    fn cause(&mut self, error: FrameDecoderError) -> io::Error {
        match self.input.fill_buf() {
            Ok([]) => ErrorKind::UnexpectedEof.into(),
            _ => io::Error::other(error),
        }
    }
}

impl<Input: BufRead> Read for Decoder<Input> {
    fn read(&mut self, text: &mut [u8]) -> io::Result<usize> {
        loop {
            let size = self.frame.read(text)?;
            if size > 0 || text.is_empty() {
                return Ok(size);
            }
            if let Some(damage) = self.damage.take() {
                return Err(damage);
            }
            if !self.frame.is_finished() {
                self.decode_block()?;
                continue;
            }
            self.verify_frame()?;
            if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            self.start_frame()?;
        }
    }
}
