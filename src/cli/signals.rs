//! Shutdown signals.

use std::io;

use tokio_util::sync::CancellationToken;

/// Returns a token that Ctrl-C, SIGTERM or SIGHUP cancels. After this call, those signals no longer
/// terminate the process.
pub fn create_shutdown_token() -> io::Result<CancellationToken> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        let hangup = should_handle_hangup().then(SignalKind::hangup);
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
        kinds.map(signal).collect::<io::Result<Vec<_>>>()?
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()?];

    let stop = CancellationToken::new();
    for mut signal in signals {
        let stop = stop.clone();
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// A handler would override `nohup`, which starts a process with SIGHUP ignored. Only Linux reports that
/// without `unsafe`, so on other systems SIGHUP keeps its inherited disposition.
#[cfg(unix)]
fn should_handle_hangup() -> bool {
    const HANGUP_BIT: u64 = 1;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored_mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored_mask.is_some_and(|mask| mask & HANGUP_BIT == 0)
}
