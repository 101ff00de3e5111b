//! Simulation on SQLite and PostgreSQL: statement batching, and failures of the host.

use std::sync::atomic::Ordering::SeqCst;

use redeal::sim::{Backend, Overrides, Schedule, Simulator, StoreKind, Sweep, Transport};

use crate::common::tcp_proxy::TcpProxy;
use crate::common::{get_postgres_url, poll_until};

#[test]
fn concurrent_loads_and_commits_share_statements_on_both_transports() {
    let simulator = Simulator::new(Backend::new_sqlite().unwrap());
    for transport in [Transport::Direct, Transport::Http] {
        let overrides = Overrides { transport: Some(transport), bug: None };
        let result = Sweep { overrides, ..Sweep::new(simulator.clone(), 0, 10) }.run_seeds().unwrap();
        assert!(result.failures.is_empty(), "over {transport}");
        for point in ["batched_load", "batched_commit"] {
            assert!(result.coverage.reached.contains_key(point), "{point} was not reached over {transport}");
        }
    }
}

#[test]
fn schedule_selects_its_store_unless_the_backend_overrides_it() {
    let mut schedules = (0..).map(Schedule::from_seed);
    let generated =
        schedules.find(|schedule| schedule.settings.store.is_sqlite() && schedule.steps.len() > 100).unwrap();
    let mut schedule = Schedule::from_text(&generated.to_text()).unwrap();
    let runs_sql = |backend, schedule: &Schedule| {
        Simulator::new(backend).run_schedule(schedule).unwrap().coverage.reached.contains_key("batched_load")
    };
    assert!(runs_sql(Backend::default(), &schedule));
    assert!(!runs_sql(Backend::Memory, &schedule));
    schedule.settings.store = StoreKind::Memory;
    assert!(!runs_sql(Backend::default(), &schedule));
    assert!(runs_sql(Backend::new_sqlite().unwrap(), &schedule));
}

#[test]
fn full_database_is_a_setup_error() {
    // SQLite raises this limit to the size of the empty schema.
    let simulator = Simulator::new(Backend::new_sqlite_with_limit(1).unwrap());
    let error = simulator.run_schedule(&Schedule::from_seed(0)).map(|run| run.violation).unwrap_err();
    assert!(format!("{error:?}").contains("database or disk is full"), "{error:?}");
}

#[test]
#[ignore = "needs PostgreSQL: run it under .ci/postgres"]
fn closed_postgres_connection_is_a_setup_error() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (proxy, url) = runtime.block_on(TcpProxy::spawn(&get_postgres_url()));
    let sweep = std::thread::spawn(move || {
        let simulator = Simulator::new(Backend::new_postgres(&url).unwrap());
        Sweep { jobs: 1.try_into().unwrap(), ..Sweep::new(simulator.clone(), 0, 20) }.run_seeds()
    });
    // Creating the first schema takes fewer round trips than this, and the first run takes more.
    poll_until("the first run", || (proxy.round_trip_count.load(SeqCst) > 150).then_some(()));
    proxy.close_connections();
    sweep.join().unwrap().map(|result| result.coverage).unwrap_err();
}

#[cfg(unix)]
mod process {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Output, Stdio};
    use std::time::Duration;

    use redeal::sim::{Backend, Simulator, Sweep};
    use rustix::process::{Pid, Signal, kill_process};
    use serde_json::{Value, json};

    use crate::common::{build_redeal_command, wrap_in_shell};

    /// Longer than the store's call timeout.
    const SUSPENSION: Duration = Duration::from_secs(6);

    fn build_sweep_command(limit_arguments: [&str; 2]) -> Command {
        let mut command = build_redeal_command();
        command.args(["sim", "--store", "sqlite", "--from", "0", "--jobs", "2", "--json"]).args(limit_arguments);
        command
    }

    fn assert_equals_memory_sweep(output: &Output) {
        assert!(output.status.success(), "{output:?}");
        let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
        let sweep = Sweep::new(Simulator::new(Backend::Memory), 0, summary["schedules"].as_u64().unwrap());
        assert_eq!(summary["trace_hash"], json!(sweep.run_seeds().unwrap().trace_hash));
    }

    #[test]
    fn sqlite_run_is_unaffected_when_no_file_can_grow() {
        let mut command = build_sweep_command(["--seeds", "3"]);
        wrap_in_shell("ulimit -f 0", &mut command);
        assert_equals_memory_sweep(&command.output().unwrap());
    }

    #[test]
    fn sqlite_run_is_unaffected_by_suspension() {
        let mut command = build_sweep_command(["--for", "2s"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The first diagnostic announces the sweep.
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        for (delay, signal) in [(Duration::from_millis(500), Signal::STOP), (SUSPENSION, Signal::CONT)] {
            std::thread::sleep(delay);
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
        assert_equals_memory_sweep(&child.wait_with_output().unwrap());
    }
}
