//! Defines the messages between the hub and a relay.
//!
//! A relay is deployed separately from the hub, so the two can be of different releases. A change
//! that the other side would misread needs a new version. A change that it would refuse, such as a
//! new kind of read, does not.

use serde::{Deserialize, Serialize};

use crate::aws::collect::kubernetes::https::Read;

pub(super) const PROTOCOL: u32 = 1;
/// Lambda limits a reply to 6 MB, including the fields around the body.
pub(super) const LARGEST_REPLY_MIB: usize = 5;

/// A request has no `Debug`, so that its token cannot be logged.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub protocol: u32,
    pub endpoint: String,
    pub certificate_authority: String,
    pub token: String,
    pub read: Read,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply<Outcome> {
    /// The relay's own protocol version, whichever version the request had.
    pub protocol: u32,
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Outcome<Body> {
    /// The API server answered. The body is null if the answer was not JSON.
    Answered {
        status: u16,
        body: Body,
    },
    /// The relay does not know the request's version, or its kind of read.
    Unsupported,
    /// The relay was not deployed with this endpoint and CA.
    UnknownEndpoint,
    TooLarge,
    Unreachable,
    UntrustedCertificate,
    ConnectionLost,
}
