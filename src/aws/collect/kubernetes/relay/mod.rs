//! A relay is a Lambda function inside a cluster's VPC that reads the API server for the hub.

mod client;
mod function;
mod protocol;

pub(super) use client::Relay;
pub(crate) use function::Endpoints;
