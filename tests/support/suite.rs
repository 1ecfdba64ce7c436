//! What the shared builders need from the tests that run against the fake.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

pub(crate) fn now() -> Timestamp {
    Timestamp::now()
}

/// How the fake's servers answer for one cluster.
#[derive(Clone, Default)]
pub(crate) struct Conditions {
    pub api: Api,
    /// The API server answers 403 for these resources.
    pub forbidden: BTreeSet<&'static str>,
    /// EKS lists these names and ARNs, and then answers 404 for them.
    pub vanishing: BTreeSet<String>,
    /// The reply of `DescribeUpdate`, by the update's ID.
    pub updates: BTreeMap<String, Value>,
    /// Each line is a string. The log is off while it has no lines.
    pub authenticator_log: Vec<(Timestamp, Value)>,
    pub log_group: LogGroup,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::EnumString)]
pub(crate) enum Mode {
    #[strum(serialize = "CONFIG_MAP")]
    ConfigMap,
    #[strum(serialize = "API_AND_CONFIG_MAP")]
    Dual,
    #[strum(serialize = "API")]
    Api,
}

impl Mode {
    pub(crate) const ALL: [Self; 3] = [Self::ConfigMap, Self::Dual, Self::Api];

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// How the Kubernetes API server behaves.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Api {
    #[default]
    Healthy,
    /// The server is healthy, and its CA comes second in a bundle of two.
    RotatingCa,
    Unauthorized,
    WrongCa,
    /// The server accepts a connection and never answers. Each attempt is logged as `connect`.
    Hanging,
    Refused,
    /// A server that the test started itself.
    External {
        url: String,
        ca_pem: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum LogGroup {
    #[default]
    Standard,
    InfrequentAccess,
    /// The log group has a customer managed key that the caller may not use.
    Encrypted,
    /// The log group is so large that each page of a search covers only this many seconds.
    Slow(i64),
}
