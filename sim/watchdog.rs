//! Runs code on a thread of its own, so that a panic or a hang anywhere in it is reported with its schedule.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::fmt::{self, Display, Formatter};
use std::panic::PanicHookInfo;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::history::HistoryRecorder;

/// The timeout is counted in ticks, so a suspension of the process counts as one tick however long it is.
const TICK_INTERVAL: Duration = Duration::from_millis(100);
const MAX_BACKTRACE_FRAMES: usize = 12;

thread_local! {
    static CURRENT_RUN: RefCell<Option<Arc<WatchedRun>>> = const { RefCell::new(None) };
    /// The thread that completed this thread's last watched function. Reusing it keeps its allocator's pages warm.
    static IDLE_THREAD: Cell<Option<JobSender>> = const { Cell::new(None) };
}

type JobSender = mpsc::Sender<Box<dyn FnOnce() + Send>>;

/// The state that a run's threads share with their watchdog.
#[derive(Default)]
pub(super) struct WatchedRun {
    pub first_panic: OnceLock<Arc<PanicReport>>,
    /// The recorder of the run's first simulation.
    pub recorder: OnceLock<Arc<HistoryRecorder>>,
    /// The ticks since the run's latest simulation started.
    tick_count: AtomicUsize,
}

#[derive(Debug)]
pub struct PanicReport {
    pub message: String,
    /// The file, line and column.
    pub location: String,
    backtrace: Backtrace,
}

/// The reason that a watched function returned no value.
pub(super) enum RunFailure {
    Panicked,
    /// Its thread cannot be stopped, and keeps running.
    TimedOut,
    Cancelled,
}

impl WatchedRun {
    /// Calls `function` on another thread, and waits for its result.
    pub fn watch_function<T: Send + 'static>(
        self: &Arc<Self>,
        timeout: Duration,
        cancellation: &CancellationToken,
        function: impl FnOnce() -> T + Send + 'static,
    ) -> std::io::Result<Result<T, RunFailure>> {
        install_panic_hook();
        let (run, (sender, receiver)) = (self.clone(), mpsc::sync_channel(1));
        let run_thread = IDLE_THREAD.take().map_or_else(spawn_run_thread, Ok)?;
        _ = run_thread.send(Box::new(move || {
            CURRENT_RUN.set(Some(run));
            _ = sender.send(function());
            CURRENT_RUN.set(None);
        }));
        loop {
            return Ok(match receiver.recv_timeout(TICK_INTERVAL) {
                Ok(value) => {
                    IDLE_THREAD.set(Some(run_thread));
                    Ok(value)
                }
                Err(RecvTimeoutError::Disconnected) => Err(RunFailure::Panicked),
                Err(_) if cancellation.is_cancelled() => Err(RunFailure::Cancelled),
                Err(_) if TICK_INTERVAL * (self.tick_count.fetch_add(1, Relaxed) as u32 + 1) >= timeout => {
                    Err(RunFailure::TimedOut)
                }
                Err(_) => continue,
            });
        }
    }

    pub fn get_current() -> Option<Arc<Self>> {
        CURRENT_RUN.try_with(|run| run.borrow().clone()).ok().flatten()
    }

    /// Adds the current thread to this run, and restarts the timeout.
    pub fn enter_simulation(self: Arc<Self>) {
        self.tick_count.store(0, Relaxed);
        CURRENT_RUN.set(Some(self));
    }
}

/// The thread exits when the sender is dropped.
fn spawn_run_thread() -> std::io::Result<JobSender> {
    let (sender, jobs): (JobSender, _) = mpsc::channel();
    std::thread::Builder::new().name("redeal-run".into()).spawn(move || jobs.into_iter().for_each(|job| job()))?;
    Ok(sender)
}

/// The hook prints nothing for a run's threads, since shrinking repeats a panic hundreds of times.
fn install_panic_hook() {
    static INSTALLATION: Once = Once::new();
    INSTALLATION.call_once(|| {
        let previous_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match WatchedRun::get_current() {
            Some(run) => _ = run.first_panic.get_or_init(|| PanicReport::new(panic).into()),
            None => previous_hook(panic),
        }));
    });
}

impl PanicReport {
    fn new(panic: &PanicHookInfo<'_>) -> Self {
        Self {
            message: panic.payload_as_str().unwrap_or("no message").into(),
            location: panic.location().map_or_default(|location| shorten_path(&location.to_string())),
            backtrace: Backtrace::force_capture(),
        }
    }

    /// Returns the frames from the panic outwards, without those of dependencies or of this module.
    pub fn format_backtrace(&self) -> String {
        let text = shorten_path(&self.backtrace.to_string());
        let mut frames: Vec<String> = Vec::new();
        for line in text.lines().map(str::trim) {
            match line.split_once(": ").filter(|_| !line.starts_with("at ")) {
                Some((_, function)) => frames.push(function.into()),
                None => frames.last_mut().into_iter().for_each(|frame| *frame += &format!("\n      {line}")),
            }
        }
        let has_own_source =
            |frame: &str| frame.contains(".rs:") && !frame.contains("/rustc/") && !frame.contains("/registry/src/");
        // A release build has only symbol names.
        let has_locations = frames.iter().any(|frame| has_own_source(frame));
        let is_own = |frame: &&String| if has_locations { has_own_source(frame) } else { frame.contains("redeal::") };
        let frames_below_hook = frames.iter().skip_while(|frame| !frame.contains("panicking"));
        frames_below_hook.filter(is_own).take(MAX_BACKTRACE_FRAMES).map(|frame| format!("  {frame}\n")).collect()
    }
}

/// The compiler names the simulator's files relative to `src`.
fn shorten_path(text: &str) -> String {
    text.replace("src/../sim/", "sim/")
}

impl Display for PanicReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "panicked at {}: {}", self.location, self.message)
    }
}
