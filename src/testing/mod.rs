//! Builds clusters and snapshots for tests of pure code, as a scan would have read them.
//!
//! The names match those of the fake AWS in `tests/support`.
//!
//! ```ignore
//! let prod = dual("prod").row(Row::admin(&role("Ops"))).unread(Source::Rbac);
//! let cluster: model::Cluster = prod.build();
//! let snapshot = prod.snapshot();              // every principal that it names exists in IAM
//! let snapshot = Fleet::new().org().delete_principal(&role("Ops")).snapshot([&prod]);
//! ```

#![allow(dead_code, unused_imports, reason = "each feature set uses a part")]

mod aws_auth;
mod cluster;
mod entry;
mod fleet;
pub(crate) mod logs;
#[path = "../../tests/support/output.rs"]
mod output;
pub(crate) mod rbac;
pub(crate) mod report;
mod simulation;
#[path = "../../tests/support/terraform.rs"]
pub(crate) mod terraform;
#[path = "../../tests/support/trust.rs"]
pub(crate) mod trust;

use jiff::Timestamp;

pub(crate) use aws_auth::Row;
pub(crate) use cluster::{Cluster, NodeGroup};
pub(crate) use entry::Entry;
pub(crate) use fleet::Fleet;
pub(crate) use output::{Output, text};
pub(crate) use rbac::{Subject, bind};

use crate::model::{Cause, Mode, Principal, Unread};
use crate::rules::policy::{Policy, PolicyOptions};

pub(crate) const HUB: &str = "111111111111";
pub(crate) const MEMBER: &str = "222222222222";
pub(crate) const REGION: &str = "us-east-1";
/// The path of the roles that IAM Identity Center creates.
pub(crate) const SSO_PATH: &str = "aws-reserved/sso.amazonaws.com/eu-west-1";

/// Of every cluster's service accounts.
pub(crate) const ISSUER: &str = "oidc.eks.us-east-1.amazonaws.com/id/0A1B";

/// 1 January 2025.
pub(crate) const PRINCIPALS_CREATED: Timestamp = Timestamp::constant(1_735_689_600, 0);
/// 1 June 2025, also for entries, node groups and Fargate profiles.
pub(crate) const CLUSTERS_CREATED: Timestamp = Timestamp::constant(1_748_736_000, 0);
/// 1 January 2026: the time of the scan, unless a test gives another.
pub(crate) const NOW: Timestamp = Timestamp::constant(1_767_225_600, 0);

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

/// The ARN of a role in [`HUB`]. The name may start with a path.
pub(crate) fn role(name: &str) -> String {
    role_in(HUB, name)
}

pub(crate) fn role_in(account: &str, name: &str) -> String {
    format!("arn:aws:iam::{account}:role/{name}")
}

/// The ARN of a user in [`HUB`].
pub(crate) fn user(name: &str) -> String {
    format!("arn:aws:iam::{HUB}:user/{name}")
}

/// A file under `tests/fixtures`.
pub(crate) fn fixture(name: &str) -> String {
    std::fs::read_to_string(repo_path(&format!("tests/fixtures/{name}"))).unwrap()
}

fn repo_path(relative: &str) -> String {
    format!("{}/{relative}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn principal(arn: &str) -> Principal {
    arn.parse().unwrap()
}

pub(crate) fn time(rfc_3339: &str) -> Timestamp {
    rfc_3339.parse().unwrap()
}

pub(crate) fn days_ago(days: i64) -> Timestamp {
    NOW - jiff::SignedDuration::from_hours(days * 24)
}

/// Why the builders leave a source unread.
pub(crate) fn denied() -> Unread {
    Unread::new(Cause::Denied, "the call was denied", "Allow the call.")
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// Each as an item of `policies`, on one line.
pub(crate) fn policies(all: &[&str]) -> Vec<Policy> {
    let config = format!("policies: [{}]", all.join(", "));
    serde_saphyr::from_str::<PolicyOptions>(&config).unwrap().validate().unwrap()
}
