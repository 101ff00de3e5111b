//! The faults that apply to any system: those of the network, and those of a process.

use std::fmt::{self, Debug, Display, Formatter};
use std::time::Duration;

use arbitrary::Arbitrary;
use serde::{Deserialize, Serialize};

/// A fault in the delivery of one request or its response.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary, strum::IntoStaticStr, strum::VariantNames,
)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
pub enum NetworkFault {
    RequestLost,
    ResponseLost,
    /// A second copy of the request is delivered after `after_ms`.
    Duplicated {
        after_ms: u16,
    },
    RequestDelayed {
        ms: u16,
    },
    ResponseDelayed {
        ms: u16,
    },
    /// The client disconnects if it has no response after `ms`. The request is still delivered.
    ClientTimeout {
        ms: u8,
    },
}

/// A fault of a server's process tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProcessFault {
    /// SIGKILL, with no chance to clean up.
    Kill,
    /// A kill, if the process is running, and then a new start with the same command.
    Restart,
}

/// An injector was given a fault that it cannot inject. Ignoring the fault would let a test pass without it.
#[derive(Debug, thiserror::Error)]
#[error("{injector} cannot inject {fault}")]
pub struct UnsupportedFault {
    injector: &'static str,
    fault: String,
}

/// The deliveries of one request. The simulated network and the proxy both execute this plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeliveryPlan {
    /// The delay before the request is sent, or `None` if it is lost.
    pub request_delay: Option<Duration>,
    /// The delay before that request's response is sent, or `None` if it is lost.
    pub response_delay: Option<Duration>,
    /// The delay before a second copy is sent, if there is one. Its response has no fault.
    pub duplicate_delay: Option<Duration>,
    /// Replaces the client's own timeout.
    pub client_timeout: Option<Duration>,
}

impl NetworkFault {
    /// Whether the fault occurs only once the server has responded.
    pub fn affects_response(self) -> bool {
        matches!(self, Self::ResponseLost | Self::ResponseDelayed { .. })
    }
}

impl DeliveryPlan {
    pub const NO_FAULT: Self = Self {
        request_delay: Some(Duration::ZERO),
        response_delay: Some(Duration::ZERO),
        duplicate_delay: None,
        client_timeout: None,
    };

    pub fn new(fault: Option<NetworkFault>) -> Self {
        let (mut plan, to_delay) = (Self::NO_FAULT, |ms: u16| Some(Duration::from_millis(ms.into())));
        match fault {
            None => {}
            Some(NetworkFault::RequestLost) => plan.request_delay = None,
            Some(NetworkFault::ResponseLost) => plan.response_delay = None,
            Some(NetworkFault::Duplicated { after_ms }) => plan.duplicate_delay = to_delay(after_ms),
            Some(NetworkFault::RequestDelayed { ms }) => plan.request_delay = to_delay(ms),
            Some(NetworkFault::ResponseDelayed { ms }) => plan.response_delay = to_delay(ms),
            Some(NetworkFault::ClientTimeout { ms }) => plan.client_timeout = to_delay(ms.into()),
        }
        plan
    }
}

impl UnsupportedFault {
    pub fn new(injector: &'static str, fault: impl Debug) -> Self {
        Self { injector, fault: format!("{fault:?}") }
    }
}

impl Display for NetworkFault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::RequestLost => write!(f, "the request is lost"),
            Self::ResponseLost => write!(f, "the response is lost"),
            Self::Duplicated { after_ms } => write!(f, "the request is duplicated, {after_ms} ms later"),
            Self::RequestDelayed { ms } => write!(f, "the request is delayed by {ms} ms"),
            Self::ResponseDelayed { ms } => write!(f, "the response is delayed by {ms} ms"),
            Self::ClientTimeout { ms } => write!(f, "the client's timeout is {ms} ms"),
        }
    }
}
