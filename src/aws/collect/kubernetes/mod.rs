//! Reads aws-auth and RBAC from a cluster's own API server.

mod api_server;
mod diagnosis;
mod https;
mod kubeconfig;
mod rbac;
mod relay;
mod target;
mod token;

pub(super) use api_server::{ApiServer, Route, refusal};
pub(super) use diagnosis::{Wanted, private_and_skipped, unreachable};
pub(super) use kubeconfig::{Contexts, https_proxy};
pub(super) use rbac::BindingPool;
pub(crate) use relay::Endpoints as RelayEndpoints;
pub(super) use target::Target;
