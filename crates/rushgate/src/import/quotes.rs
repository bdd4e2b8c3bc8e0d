//! Finding misplaced quotation marks, which the CSV reader would silently drop or keep.

use std::io::{self, Read};

#[derive(Clone, Copy)]
enum State {
    ValueStart,
    LeadingSpace,
    Unquoted,
    Quoted,
    /// After a mark that either ends a quoted value or is the first of a pair.
    AfterQuote,
}

/// Passes bytes through, and remembers the first line with a misplaced mark.
pub struct QuoteCheck<R> {
    bytes: R,
    state: State,
    line: u64,
    first_fault: Option<u64>,
}

impl<R> QuoteCheck<R> {
    pub fn new(bytes: R) -> Self {
        Self {
            bytes,
            state: State::ValueStart,
            line: 1,
            first_fault: None,
        }
    }

    pub fn has_stray_quote_up_to(&self, line: u64) -> bool {
        self.first_fault.is_some_and(|fault| fault <= line)
    }

    fn step(&mut self, byte: u8) {
        use State::*;
        self.state = match (self.state, byte) {
            (_, b'\n') => {
                self.line += 1;
                ValueStart
            }
            (Quoted, b'"') => AfterQuote,
            (Quoted, _) | (ValueStart | AfterQuote, b'"') => Quoted,
            (_, b',') => ValueStart,
            (ValueStart | LeadingSpace, b' ' | b'\t') => LeadingSpace,
            (AfterQuote, b' ' | b'\t' | b'\r') => AfterQuote,
            (AfterQuote, _) | (LeadingSpace, b'"') => {
                self.first_fault.get_or_insert(self.line);
                Unquoted
            }
            _ => Unquoted,
        };
    }
}

impl<R: Read> Read for QuoteCheck<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        buffer[..count].iter().for_each(|byte| self.step(*byte));
        Ok(count)
    }
}
