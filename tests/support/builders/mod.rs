//! Builds clusters for every kind of test. The fake AWS serves them over HTTP, and `src/testing`
//! converts them to the model.
//!
//! These files use none of the product's types, and build without the `aws` feature. Whoever
//! includes them supplies a sibling module `suite`, with `Mode`, `Conditions` and `now`.

mod aws_auth;
mod cluster;
mod entry;
mod names;
mod node_group;
pub(crate) mod policies;
pub(crate) mod rbac;
mod times;

use super::suite;

pub(crate) use aws_auth::{AwsAuth, Row};
pub(crate) use cluster::{Cluster, VERSION, merge};
pub(crate) use entry::Entry;
pub(crate) use names::{
    ClusterId, HUB, MEMBER, REGION, UUID, account_of, owned, partition, principal_name, repo_path,
    role, role_in, user,
};
pub(crate) use node_group::NodeGroup;
pub(crate) use rbac::Subject;
pub(crate) use times::{CLUSTERS_CREATED, PRINCIPALS_CREATED, days_ago, time};
