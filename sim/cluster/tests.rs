//! Tests that need a database which no schedule can describe.

use std::any::type_name;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use bytes::Bytes;
use futures::executor::block_on;
use http::{Request, StatusCode};

use super::database_middleware::{DatabaseMiddleware, WithMiddleware};
use super::transport::send_http_request;
use super::{ClusterConfig, SqlMirror, simulate_schedule};
use crate::error::ErrorCode;
use crate::sim::schedule::{Schedule, StepKind, Transport};
use crate::store::{BlockingDatabase, CommitOutcome, Database, MemoryStore, Result, StoreError};

/// Makes the first commit fail, or never return if `hangs` is set.
struct FirstCommitFault {
    hangs: bool,
    has_fired: AtomicBool,
}

impl DatabaseMiddleware for FirstCommitFault {
    async fn wrap_call<T: Send>(&self, call: impl Future<Output = Result<T>> + Send) -> Result<T> {
        if type_name::<T>() != type_name::<CommitOutcome>() || self.has_fired.swap(true, Relaxed) {
            return call.await;
        }
        if self.hangs { pending().await } else { Err(StoreError::Unavailable("injected".into())) }
    }
}

fn create_faulty_database(hangs: bool) -> Arc<dyn Database> {
    let fault = FirstCommitFault { hangs, has_fired: AtomicBool::new(false) };
    Arc::new(WithMiddleware(fault, Arc::new(MemoryStore::default())))
}

fn build_schedule(transport: Transport) -> Schedule {
    let mut schedule = Schedule::from_seed(0);
    schedule.settings.transport = transport;
    schedule.steps.retain_mut(|step| match &mut step.kind {
        StepKind::Call(call) => {
            call.faults.clear();
            true
        }
        _ => false,
    });
    schedule
}

#[test]
fn call_times_out_after_five_simulated_seconds_on_both_transports() {
    for transport in [Transport::Direct, Transport::Http] {
        let database = create_faulty_database(true);
        let config = ClusterConfig { database, ..ClusterConfig::default() };
        let (history, _) = simulate_schedule(&build_schedule(transport), config);
        let mut responses = history.iter_responses();
        let (delivery, response) =
            responses.find(|(_, response)| response.parsed.error() == Some(ErrorCode::Unavailable)).unwrap();
        // The timeout starts after authentication, which is one database round trip.
        assert_eq!(response.time.ms - delivery.arrived_at.ms, 5_002, "over {transport}");
    }
}

#[test]
fn mismatch_names_the_method_and_both_results() {
    let database = create_faulty_database(false);
    let sql_mirror = SqlMirror::new(database.clone(), BlockingDatabase::create_sqlite(1 << 30).unwrap().into());
    let config = ClusterConfig { database, sql_mirror: Some(sql_mirror.clone()), ..ClusterConfig::default() };
    simulate_schedule(&build_schedule(Transport::Direct), config);
    let mismatch = sql_mirror.take_result().mismatch.unwrap();
    let results = r#"returned Ok(Written) on the SQL store, but Err(Unavailable("injected")) on the memory store"#;
    assert!(mismatch.starts_with("apply_commit for key Some(") && mismatch.ends_with(results), "{mismatch}");
}

#[test]
fn aborted_download_is_reported_as_unavailable() {
    let chunks = || [Ok(Bytes::from("{")), Err(std::io::Error::other("the store failed"))];
    let router = Router::new().route("/", get(async move || Body::from_stream(futures::stream::iter(chunks()))));
    let response = block_on(send_http_request(&router, Request::new(Body::empty())));
    assert_eq!(response, (StatusCode::SERVICE_UNAVAILABLE, Bytes::new()));
}
