//! The function's side of the relay: makes one of the fixed reads, and only from an endpoint that
//! the relay was deployed with.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use super::protocol::{LARGEST_REPLY_MIB, Outcome, PROTOCOL, Reply, Request};
use crate::aws::call::CallError;
use crate::aws::collect::kubernetes::https::{Https, Read, Response, Server};

/// Even with a cold start added, this is less than the hub waits for one call.
const READ_TIMEOUT: Duration = Duration::from_secs(7);

/// The clusters that a relay may read, each as the SHA-256 digest of `ENDPOINT CA`. Lambda allows 4
/// KB of environment variables, which would hold only two whole CAs.
pub(crate) struct Endpoints(BTreeSet<Vec<u8>>);

impl FromStr for Endpoints {
    type Err = &'static str;

    fn from_str(list: &str) -> Result<Self, Self::Err> {
        let digest =
            |text| STANDARD.decode(text).ok().filter(|bytes| bytes.len() == Sha256::output_size());
        let digests = list.split(',').map(digest).collect::<Option<_>>();
        digests.map(Self).ok_or("it must list SHA-256 digests in Base64, with commas between them")
    }
}

impl Endpoints {
    /// Answers one request from the hub. The log gets the outcome and, if the endpoint is on the
    /// list, the endpoint. Nothing else of the request is logged.
    pub(crate) async fn answer(&self, payload: Value) -> impl serde::Serialize + use<> {
        let request = serde_json::from_value::<Request>(payload).ok();
        let (endpoint, outcome) = match request.filter(|request| request.protocol == PROTOCOL) {
            None => (None, Outcome::Unsupported),
            Some(request) if !self.has(&request) => (None, Outcome::UnknownEndpoint),
            Some(request) => (Some(request.endpoint.clone()), read(request).await),
        };
        tracing::info!(endpoint, outcome = <&str>::from(&outcome), "relayed");
        Reply { protocol: PROTOCOL, outcome }
    }

    fn has(&self, Request { endpoint, certificate_authority, .. }: &Request) -> bool {
        self.0.contains(&Sha256::digest(format!("{endpoint} {certificate_authority}"))[..])
    }
}

async fn read(request: Request) -> Outcome<Box<RawValue>> {
    let Ok(server) = Server::new(&request.endpoint, &request.certificate_authority) else {
        return Outcome::UnknownEndpoint;
    };
    let mut config = kube::Config::new(server.url.clone());
    config.auth_info.token = Some(request.token.into());
    let Ok(https) = Https::new(config, server) else { return Outcome::Unsupported };
    match timeout(READ_TIMEOUT, https.send(&request.read)).await.unwrap_or(Err(CallError::TimedOut))
    {
        Ok(response) => answered(&response, &request.read),
        Err(CallError::TooLarge { .. }) => Outcome::TooLarge,
        Err(CallError::UntrustedCertificate) => Outcome::UntrustedCertificate,
        Err(error) if error.is_unreachable() => Outcome::Unreachable,
        Err(_) => Outcome::ConnectionLost,
    }
}

fn answered(Response { status, body }: &Response, read: &Read) -> Outcome<Box<RawValue>> {
    let body = match read {
        // aws-auth cannot be split into pages, so it is encoded again to shrink it. Kubernetes
        // spends six bytes on each `<`, `>` and `&`.
        Read::AwsAuth => {
            serde_json::from_slice::<Value>(body).and_then(|object| to_raw_value(&object))
        }
        Read::List { .. } => serde_json::from_slice(body),
    };
    match body.unwrap_or_default() {
        body if body.get().len() > LARGEST_REPLY_MIB << 20 => Outcome::TooLarge,
        body => Outcome::Answered { status: *status, body },
    }
}
