//! The relay: a function inside a cluster's VPC that makes the hub's reads for it. This file has
//! the protocol between the two.
//!
//! Relays are upgraded later than the hub. A change that an older relay would misread takes a new
//! version; one that it would refuse, such as a new read, does not.

mod client;
mod function;

use serde::{Deserialize, Serialize};

pub(super) use client::Relay;
pub(crate) use function::Endpoints;

use super::https::Read;

const PROTOCOL: u32 = 1;
/// Lambda's limit is 6 MB, with the reply's other fields.
const LARGEST_REPLY_MIB: usize = 5;

/// It has no `Debug`, so that the token cannot be logged.
#[derive(Serialize, Deserialize)]
struct Request {
    protocol: u32,
    endpoint: String,
    certificate_authority: String,
    token: String,
    read: Read,
}

#[derive(Serialize, Deserialize)]
struct Reply<Outcome> {
    /// The relay's own version, whichever was asked for.
    protocol: u32,
    outcome: Outcome,
}

#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum Outcome<Body> {
    /// The body is null unless it was JSON.
    Answered {
        status: u16,
        body: Body,
    },
    /// The version or the read is not one that this relay knows.
    Unsupported,
    /// The relay was not deployed with this endpoint and CA.
    UnknownEndpoint,
    TooLarge,
    Unreachable,
    UntrustedCertificate,
    ConnectionLost,
}
