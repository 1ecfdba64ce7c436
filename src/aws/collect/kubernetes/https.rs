//! Defines the only requests that the auditor makes of Kubernetes, and sends them over HTTPS.

use std::num::NonZeroU16;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

use crate::aws::call::{CallError, required};
use crate::model::{Cause, Unread};

/// An endpoint that times out is tried twice, so it costs twice this time.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);
/// This leaves room for a ConfigMap of 1 MiB in which JSON escapes every byte.
const LARGEST_REPLY_MIB: usize = 16;

/// A request to the API server. Its serialised form is part of the relay's protocol.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) enum Read {
    AwsAuth,
    List { kind: RbacKind, limit: NonZeroU16, r#continue: Option<String> },
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, strum::Display)]
pub(super) enum RbacKind {
    ClusterRoleBinding,
    RoleBinding,
    ClusterRole,
    Role,
}

impl Read {
    fn path(&self) -> String {
        let Self::List { kind, limit, r#continue } = self else {
            return "/api/v1/namespaces/kube-system/configmaps/aws-auth".to_owned();
        };
        let resource = kind.to_string().to_ascii_lowercase();
        let first = format!("/apis/rbac.authorization.k8s.io/v1/{resource}s?limit={limit}");
        match r#continue {
            Some(at) => format!("{first}&continue={}", utf8_percent_encode(at, NON_ALPHANUMERIC)),
            None => first,
        }
    }
}

/// A cluster's endpoint, and the only certificates that may vouch for it.
pub(super) struct Server {
    pub url: http::Uri,
    pub roots: Vec<Vec<u8>>,
}

impl Server {
    pub(super) fn new(endpoint: &str, certificate_authority: &str) -> Result<Self, Unread> {
        // Over plain HTTP, anyone on the path could read the token.
        let url = endpoint.parse().ok().filter(|url: &http::Uri| url.scheme_str() == Some("https"));
        Ok(Self {
            url: url.ok_or_else(|| lacking("HTTPS endpoint"))?,
            roots: certificates(certificate_authority)
                .ok_or_else(|| lacking("certificate authority"))?,
        })
    }
}

pub(super) fn lacking(what: &str) -> Unread {
    let cause = format!("eks:DescribeCluster gave no usable {what}");
    Unread::new(Cause::Failed, cause, "Scan again, and check the cluster's health in EKS.")
}

/// Decodes a CA bundle. While a CA is being rotated, the bundle holds both the old and the new one.
fn certificates(bundle: &str) -> Option<Vec<Vec<u8>>> {
    let pem = STANDARD.decode(bundle.trim()).ok()?;
    let all = CertificateDer::pem_slice_iter(&pem).map(|der| Some(der.ok()?.to_vec()));
    all.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

pub(super) struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

/// A client for one API server. It follows no redirects.
pub(super) struct Https(kube::Client);

impl Https {
    /// Builds a client that sends requests only to a peer that proves to be `server`, whichever
    /// address `config` has. This sends nothing yet, but it runs the config's credential plugin.
    pub(super) fn new(mut config: kube::Config, server: Server) -> Result<Self, Box<kube::Error>> {
        config.root_cert = Some(server.roots);
        config.tls_server_name = server.url.host().map(str::to_owned);
        config.accept_invalid_certs = false;
        config.default_retry = false;
        Ok(Self(config.try_into()?))
    }

    /// Sends the request once, without retrying.
    pub(super) async fn send(&self, read: &Read) -> Result<Response, CallError> {
        let request = http::Request::get(read.path()).header("accept", "application/json");
        let request = required(request.body(Body::empty()).ok())?;
        // kube's logging is off, because it logs every failed attempt as an error without naming
        // the cluster.
        let sending = self.0.send(request).with_subscriber(Dispatch::none());
        let reply = timeout(ANSWER_TIMEOUT, sending).await.map_err(|_| CallError::TimedOut)?;
        let reply = reply.map_err(|error| CallError::from_transport(&error))?;
        let status = reply.status().as_u16();
        match Limited::new(reply.into_body(), LARGEST_REPLY_MIB << 20).collect().await {
            Ok(body) => Ok(Response { status, body: body.to_bytes().into() }),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(CallError::TooLarge { limit_mib: LARGEST_REPLY_MIB })
            }
            Err(_) => Err(CallError::ConnectionLost),
        }
    }
}
