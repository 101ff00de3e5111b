//! Reads lines of standard input in bounded memory.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::arena::MAX_BODY_BYTES;

/// The number of bytes of an oversized line that are retained, to find the request id for the error response.
const MAX_LINE_BYTES: usize = 16 * MAX_BODY_BYTES;

pub(super) struct LineReader<R> {
    input: BufReader<R>,
    /// The partial line read so far, which survives a cancelled [`Self::read_line`].
    line: Vec<u8>,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::new(input), line: Vec::new() }
    }

    /// Returns `None` at the end of input, or after a read error.
    pub async fn read_line(&mut self) -> Option<Vec<u8>> {
        while !self.line.ends_with(b"\n") {
            self.line.truncate(MAX_LINE_BYTES);
            let mut chunk = (&mut self.input).take(MAX_BODY_BYTES as u64);
            if chunk.read_until(b'\n', &mut self.line).await.ok()? == 0 {
                break;
            }
        }
        Some(std::mem::take(&mut self.line)).filter(|line| !line.is_empty())
    }
}
