//! Makes every read of AWS and Kubernetes. A read that fails is recorded as an `Unread`, and does
//! not stop the scan.

mod account;
mod cloudtrail;
mod cluster;
mod cluster_log;
mod collector;
mod context;
mod control_policies;
mod credentials;
mod doctor;
mod eks;
mod endpoint;
mod iam;
mod identity_center;
mod kubernetes;
mod logs;
mod organization;
mod pod_identities;
mod probe;
mod readings;
mod regions;
mod scan;
mod session;
mod watch;

pub(crate) use collector::{CollectError, Collector};
pub(crate) use context::{PreviousRead, PreviousScan, Progress};
pub(crate) use doctor::Check;
pub(crate) use kubernetes::RelayEndpoints;
