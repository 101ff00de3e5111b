//! A timeout for reading a request's headers, measured from their first byte.
//!
//! hyper's timeout also includes the idle time before a request, and an agent may be idle for a minute. This
//! timeout needs no timer for each request: it polls the connection's state every `POLL_INTERVAL`.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, ReadBuf};

/// The effective header timeout is between one and two of these intervals.
const POLL_INTERVAL: Duration = Duration::from_secs(4);

#[derive(Default, Clone, Copy, PartialEq)]
enum HeaderReadState {
    Idle,
    /// Headers are being read. A new connection starts here, so it must send its first request immediately.
    #[default]
    Reading,
    /// The state was already `Reading` at the previous poll.
    Overdue,
    Complete,
}

#[derive(Default)]
pub(super) struct HeaderTimer(Mutex<HeaderReadState>);

/// Wraps a connection's input, and notifies the timer when a request's first byte arrives.
pub(super) struct HeaderTimeoutReader<'a, R>(pub R, pub &'a HeaderTimer);

impl HeaderTimer {
    /// Suspends the timeout while `handler` processes a request whose headers are complete.
    pub async fn pause_during<T>(&self, handler: impl Future<Output = T>) -> T {
        *self.0.lock() = HeaderReadState::Complete;
        let response = handler.await;
        *self.0.lock() = HeaderReadState::Idle;
        response
    }

    pub async fn wait_for_expiry(&self) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            match &mut *self.0.lock() {
                HeaderReadState::Overdue => return,
                state @ HeaderReadState::Reading => *state = HeaderReadState::Overdue,
                HeaderReadState::Idle | HeaderReadState::Complete => {}
            }
        }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for HeaderTimeoutReader<'_, R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let result = ready!(Pin::new(&mut self.0).poll_read(context, buffer));
        if let state @ HeaderReadState::Idle = &mut *self.1.0.lock() {
            *state = HeaderReadState::Reading;
        }
        Poll::Ready(result)
    }
}
