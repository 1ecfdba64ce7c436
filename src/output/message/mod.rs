//! Builds the messages for each destination. `aws::publish` sends them.

pub(crate) mod alarm;
#[cfg(any(test, feature = "security-hub"))]
#[cfg_attr(
    not(feature = "security-hub"),
    allow(dead_code, reason = "only the Security Hub publisher reads every field")
)]
pub(crate) mod asff;
pub(crate) mod chat;
pub(super) mod console;
mod content;
pub(crate) mod digest;
pub(crate) mod email;
mod metrics;
pub(crate) mod slack;
#[cfg(test)]
mod tests;
mod text;
mod topic;

pub(crate) use content::{Locations, Message, RouteLink};
pub(crate) use metrics::{FleetMetrics, Metrics, WatchMetrics, metrics_line};
pub(crate) use text::line;
pub(crate) use topic::TopicMessage;

const PRODUCT: &str = "eks-access-auditor";
