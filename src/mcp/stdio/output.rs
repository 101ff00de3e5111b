//! Writes lines of standard output. A response holds its request's permit until it has been written, so a slow
//! reader applies backpressure to the input.

use std::io;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;

use crate::jsonrpc::encode_batch;

#[derive(Clone)]
pub(super) struct OutputQueue(mpsc::UnboundedSender<(Bytes, Vec<OwnedSemaphorePermit>)>);

/// The responses to one line of input. They are written when the last `Arc` of this line is dropped.
pub(super) struct ResponseLine {
    output: OutputQueue,
    is_batch: bool,
    responses: Mutex<Vec<(Bytes, OwnedSemaphorePermit)>>,
}

/// One message's entry in a [`ResponseLine`]. If it is dropped unset, that message gets no response.
pub(super) struct ResponseSlot {
    line: Arc<ResponseLine>,
    permit: OwnedSemaphorePermit,
}

impl OutputQueue {
    /// Returns the queue and the writer future, which cancels `stop` when it ends.
    pub fn new<W: AsyncWrite + Unpin>(
        pipe: W,
        stop: CancellationToken,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let (sender, mut receiver) = mpsc::unbounded_channel::<(Bytes, _)>();
        let writer = async move {
            let (mut pipe, _stop_on_exit) = (BufWriter::new(pipe), stop.drop_guard());
            while let Some((text, _permits)) = receiver.recv().await {
                pipe.write_all_buf(&mut text.chain(&b"\n"[..])).await?;
                if receiver.is_empty() {
                    pipe.flush().await?;
                }
            }
            Ok(())
        };
        (Self(sender), writer)
    }

    pub fn start_line(&self, is_batch: bool) -> Arc<ResponseLine> {
        Arc::new(ResponseLine { output: self.clone(), is_batch, responses: Mutex::default() })
    }

    /// Writes a message that is not a response to a request.
    pub fn send_message(&self, text: Bytes) {
        _ = self.0.send((text, Vec::new()));
    }
}

impl ResponseSlot {
    pub fn new(line: Arc<ResponseLine>, permit: OwnedSemaphorePermit) -> Self {
        Self { line, permit }
    }

    pub fn set_response(self, response: Bytes) {
        self.line.responses.lock().push((response, self.permit));
    }
}

impl Drop for ResponseLine {
    fn drop(&mut self) {
        let (mut responses, permits): (Vec<_>, _) = self.responses.get_mut().drain(..).unzip();
        if let Some(text) = if self.is_batch { encode_batch(&responses) } else { responses.pop() } {
            // `send` fails only after the writer has failed, and the writer reports that error.
            _ = self.output.0.send((text, permits));
        }
    }
}
