//! The faults in a schedule: the harness's network faults, and those that only a simulation can inject.

use std::fmt::{self, Display, Formatter};

use arbitrary::Arbitrary;
use serde::de::value::{EnumAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, EnumAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantNames;

use crate::harness::fault::NetworkFault;

/// A fault that is injected into one attempt of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Arbitrary)]
#[serde(untagged)]
pub enum RequestFault {
    /// A duplicate goes to the next server.
    Network(NetworkFault),
    Store(StoreFault),
}

/// A fault in the load or the commit of one request.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary, strum::IntoStaticStr, strum::VariantNames,
)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
pub enum StoreFault {
    LoadFails,
    CommitFails,
    /// The commit is applied, but the store reports a failure.
    AckLost,
    /// The store reports a failure, and the commit is applied `ms` later.
    LateCommit {
        ms: u8,
    },
    SlowCommit {
        ms: u8,
    },
    KilledBeforeCommit,
    KilledAfterCommit,
    /// The commit is never applied, and the store never responds.
    CommitHangs,
    /// The commit is applied, but the store never responds.
    AckHangs,
}

/// The [`StoreFault`] of the same name, in the commit of an expired deadline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum DeadlineFault {
    CommitFails,
    AckLost,
    LateCommit,
    SlowCommit,
    KilledBeforeCommit,
    KilledAfterCommit,
}

/// Long enough for four retries of a deadline.
pub(super) const MAX_DEADLINE_FAULT_MS: u16 = 4_000;

/// A fault that affects one server, or every server's clock.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary, strum::IntoStaticStr, strum::VariantNames,
)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
pub enum NodeFault {
    /// Kills the server, with each task at its current await point, and restarts it after `ms`.
    Kill { server: u8, ms: u8 },
    /// Drops the server's requests and responses for `ms`.
    Partition { server: u8, ms: u8 },
    /// Fails the server's store calls for `ms`.
    StoreOutage { server: u8, ms: u8 },
    /// Makes the server's store calls ten times slower for `ms`.
    SlowStore { server: u8, ms: u8 },
    /// Injects `fault` into each commit of a deadline that the server starts within `ms`, or at most 4 seconds.
    DeadlineCommit { server: u8, ms: u16, fault: DeadlineFault },
    /// Advances every server's clock by `seconds`, so that deadlines expire.
    ClockJump { seconds: u32 },
}

impl RequestFault {
    /// Yields the serialized name of each kind of request fault.
    pub fn iter_names() -> impl Iterator<Item = &'static str> {
        NetworkFault::VARIANTS.iter().chain(StoreFault::VARIANTS).copied()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Network(fault) => fault.into(),
            Self::Store(fault) => fault.into(),
        }
    }

    pub fn as_network(self) -> Option<NetworkFault> {
        if let Self::Network(fault) = self { Some(fault) } else { None }
    }

    pub fn as_store(self) -> Option<StoreFault> {
        if let Self::Store(fault) = self { Some(fault) } else { None }
    }

    /// Whether the fault occurs before the request reaches a server.
    pub fn is_client_side(self) -> bool {
        self.as_network().is_some_and(|fault| !fault.affects_response())
    }
}

impl StoreFault {
    pub fn is_hang(self) -> bool {
        matches!(self, Self::CommitHangs | Self::AckHangs)
    }
}

impl From<DeadlineFault> for StoreFault {
    fn from(fault: DeadlineFault) -> Self {
        /// Long enough for a client's whole call to run before the commit.
        const DELAY_MS: u8 = 12;
        match fault {
            DeadlineFault::CommitFails => Self::CommitFails,
            DeadlineFault::AckLost => Self::AckLost,
            DeadlineFault::LateCommit => Self::LateCommit { ms: DELAY_MS },
            DeadlineFault::SlowCommit => Self::SlowCommit { ms: DELAY_MS },
            DeadlineFault::KilledBeforeCommit => Self::KilledBeforeCommit,
            DeadlineFault::KilledAfterCommit => Self::KilledAfterCommit,
        }
    }
}

impl From<NetworkFault> for RequestFault {
    fn from(fault: NetworkFault) -> Self {
        Self::Network(fault)
    }
}

impl From<StoreFault> for RequestFault {
    fn from(fault: StoreFault) -> Self {
        Self::Store(fault)
    }
}

/// Selects the type by the fault's name. The derived implementation would report only that no type matches.
impl<'de> Deserialize<'de> for RequestFault {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_enum("RequestFault", &[], RequestFaultVisitor)
    }
}

struct RequestFaultVisitor;

/// A variant whose name has already been read.
struct NamedVariant<'a, V>(&'a str, V);

impl<'de> Visitor<'de> for RequestFaultVisitor {
    type Value = RequestFault;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a request fault")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<RequestFault, A::Error> {
        let (name, content): (String, _) = access.variant()?;
        let variant = EnumAccessDeserializer::new(NamedVariant(&name, content));
        if NetworkFault::VARIANTS.contains(&&*name) {
            NetworkFault::deserialize(variant).map(RequestFault::Network)
        } else if StoreFault::VARIANTS.contains(&&*name) {
            StoreFault::deserialize(variant).map(RequestFault::Store)
        } else {
            let names = Vec::from_iter(RequestFault::iter_names()).join("`, `");
            Err(de::Error::custom(format!("unknown variant `{name}`, expected one of `{names}`")))
        }
    }
}

impl<'de, V: VariantAccess<'de>> EnumAccess<'de> for NamedVariant<'_, V> {
    type Error = V::Error;
    type Variant = V;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, V), V::Error> {
        Ok((seed.deserialize(StrDeserializer::<V::Error>::new(self.0))?, self.1))
    }
}

impl Display for RequestFault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(fault) => fault.fmt(f),
            Self::Store(fault) => fault.fmt(f),
        }
    }
}

impl Display for StoreFault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::LoadFails => write!(f, "the load fails"),
            Self::CommitFails => write!(f, "the commit fails"),
            Self::AckLost => write!(f, "the commit's acknowledgement will be lost"),
            Self::LateCommit { ms } => write!(f, "the commit reports a failure, and is applied {ms} ms later"),
            Self::SlowCommit { ms } => write!(f, "the commit is delayed by {ms} ms"),
            Self::KilledBeforeCommit => write!(f, "the server is killed before its commit"),
            Self::KilledAfterCommit => write!(f, "the server will be killed after its commit"),
            Self::CommitHangs => write!(f, "the commit hangs, and is not applied"),
            Self::AckHangs => write!(f, "the commit's acknowledgement will never arrive"),
        }
    }
}
