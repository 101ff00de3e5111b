//! Injects network faults in real time, and records each fault that occurs.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::interceptor::ProxyMessage;
use super::upstream::{Upstream, buffer_response};
use crate::harness::fault::{DeliveryPlan, NetworkFault};

#[derive(Default)]
pub struct FaultInjector {
    injected_faults: Arc<Mutex<Vec<NetworkFault>>>,
    held_deliveries: Mutex<Vec<(Instant, BoxFuture<'static, ()>)>>,
}

impl FaultInjector {
    /// Returns the faults that have occurred. For example, a response is not lost if the server sent none.
    pub fn list_injected_faults(&self) -> Vec<NetworkFault> {
        self.injected_faults.lock().clone()
    }

    /// Sends `message` to `upstream` under `fault`, and returns the response unless it is lost. With a fault, the
    /// response is buffered instead of streamed.
    pub async fn forward_message(
        &self,
        upstream: &Arc<impl Upstream>,
        message: ProxyMessage,
        fault: Option<NetworkFault>,
    ) -> Option<Response> {
        if fault.is_none() {
            return upstream.send_message(message).await.ok();
        }
        let deliver_copy = |_| {
            let (upstream, message) = (upstream.clone(), message.clone());
            async move { buffer_response(upstream.send_message(message).await.ok()?).await.ok() }
        };
        Some(self.deliver_request(fault, deliver_copy).await?.map(Body::from))
    }

    /// Runs the deliveries of one request under `fault`, and returns the first response that reaches the client.
    ///
    /// `create_delivery` is called at once with the index of each copy: 0, and 1 for a duplicate. Its future sends that
    /// copy, and runs to completion even if the client has stopped waiting.
    pub async fn deliver_request<T: Send + 'static, F: Future<Output = Option<T>> + Send + 'static>(
        &self,
        fault: Option<NetworkFault>,
        create_delivery: impl Fn(usize) -> F,
    ) -> Option<T> {
        let plan = DeliveryPlan::new(fault);
        let response_fault = fault.filter(|fault| fault.affects_response());
        if response_fault.is_none() && plan.client_timeout.is_none() {
            self.injected_faults.lock().extend(fault);
        }
        let spawn_delivery = |copy_index, request_delay, response_delay: Option<Duration>| {
            let (delivery, injected_faults) = (create_delivery(copy_index), self.injected_faults.clone());
            tokio::spawn(async move {
                sleep_unless_zero(request_delay).await;
                let response = delivery.await?;
                injected_faults.lock().extend(response_fault);
                sleep_unless_zero(response_delay?).await;
                Some(response)
            })
        };
        let original = plan.request_delay.map(|delay| spawn_delivery(0, delay, plan.response_delay));
        let duplicate = plan.duplicate_delay.map(|delay| spawn_delivery(1, delay, Some(Duration::ZERO)));
        let mut responses = FuturesUnordered::from_iter(original.into_iter().chain(duplicate))
            .filter_map(|result| std::future::ready(result.ok().flatten()));
        let Some(client_timeout) = plan.client_timeout else { return responses.next().await };
        timeout(client_timeout, responses.next())
            .await
            .inspect_err(|_| self.injected_faults.lock().extend(fault))
            .ok()?
    }

    /// Delays `delivery` until [`Self::release_held_requests`], which gives it an exact position among other requests.
    pub fn hold_request(&self, delivery: impl Future<Output = ()> + Send + 'static) {
        self.held_deliveries.lock().push((Instant::now(), delivery.boxed()));
    }

    /// Runs the held deliveries in order, and records each as [`NetworkFault::RequestDelayed`].
    pub async fn release_held_requests(&self) {
        let held_deliveries = std::mem::take(&mut *self.held_deliveries.lock());
        for (held_at, delivery) in held_deliveries {
            let ms = held_at.elapsed().as_millis().try_into().unwrap_or(u16::MAX);
            self.injected_faults.lock().push(NetworkFault::RequestDelayed { ms });
            delivery.await;
        }
    }
}

/// tokio rounds even a zero sleep up to its next timer tick.
async fn sleep_unless_zero(duration: Duration) {
    if !duration.is_zero() {
        sleep(duration).await;
    }
}
