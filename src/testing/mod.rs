//! Builds clusters and snapshots for tests of pure code, as a scan would have read them.
//!
//! The fake AWS uses the same builders, from `tests/support/builders`. `convert.rs` turns what they
//! build into the model.
//!
//! ```ignore
//! let prod = dual("prod").row(Row::admin(&role("Ops"))).unread(Source::Rbac);
//! let cluster: model::Cluster = prod.build();
//! let snapshot = prod.snapshot();              // every principal that it names exists in IAM
//! let snapshot = Fleet::new().org().delete_principal(&role("Ops")).snapshot([&prod]);
//! ```

#![allow(dead_code, unused_imports, reason = "each feature set uses a part")]

#[path = "../../tests/support/builders/mod.rs"]
mod builders;
mod conditions;
mod convert;
mod fleet;
#[cfg(feature = "aws")]
#[path = "../../tests/support/iam_simulate.rs"]
pub(crate) mod iam_simulate;
mod identity_policies;
pub(crate) mod logs;
#[path = "../../tests/support/output.rs"]
mod output;
pub(crate) mod report;
mod simulation;
mod suite;
#[path = "../../tests/support/terraform.rs"]
pub(crate) mod terraform;
mod ticket;
#[path = "../../tests/support/trust.rs"]
pub(crate) mod trust;

pub(crate) use builders::policies as iam;
use builders::repo_path;
pub(crate) use builders::{
    CLUSTERS_CREATED, Cluster, Entry, HUB, MEMBER, NodeGroup, PRINCIPALS_CREATED, REGION, Row,
    Subject, days_ago, rbac, role, role_in, time, user,
};
pub(crate) use convert::{ISSUER, declaring, denied, principal};
pub(crate) use fleet::Fleet;
pub(crate) use output::{Output, text};
pub(crate) use rbac::bind;
pub(crate) use simulation::dice::Dice;
pub(crate) use suite::NOW;
pub(crate) use ticket::ticket;

use crate::model::Mode;
use crate::rules::policy::{Policy, PolicyOptions};

/// The path of the roles that IAM Identity Center creates.
pub(crate) const SSO_PATH: &str = "aws-reserved/sso.amazonaws.com/eu-west-1";

/// A [`Cluster::healthy`] in `CONFIG_MAP` mode.
pub(crate) fn config_map(name: &str) -> Cluster {
    Cluster::healthy(name, Mode::ConfigMap)
}

/// A [`Cluster::healthy`] in `API_AND_CONFIG_MAP` mode.
pub(crate) fn dual(name: &str) -> Cluster {
    Cluster::healthy(name, Mode::ApiAndConfigMap)
}

/// A [`Cluster::healthy`] in `API` mode.
pub(crate) fn api(name: &str) -> Cluster {
    Cluster::healthy(name, Mode::Api)
}

/// Reads a file under `tests/fixtures`.
pub(crate) fn fixture(name: &str) -> String {
    std::fs::read_to_string(repo_path(&format!("tests/fixtures/{name}"))).unwrap()
}

/// Parses each text as one item of the config's `policies`, written on one line.
pub(crate) fn policies(all: &[&str]) -> Vec<Policy> {
    let config = format!("policies: [{}]", all.join(", "));
    serde_saphyr::from_str::<PolicyOptions>(&config).unwrap().validate().unwrap()
}
