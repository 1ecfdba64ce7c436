//! Reading a cluster's own API server.

mod diagnosis;
mod rbac;
mod token;

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::time::timeout;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

pub(super) use diagnosis::{Wanted, explain, private_and_skipped, unreachable};
pub(super) use rbac::BindingPool;

use crate::aws::call::{CallError, Rejection, RetryPolicy, required};
use crate::model::{Cause, ConfigMap, Refusal, ServerIdentity, Unread};

const AWS_AUTH_PATH: &str = "/api/v1/namespaces/kube-system/configmaps/aws-auth";
/// An endpoint that times out is tried twice, and so costs twice this.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);
/// For one request with all its retries, however slowly the bytes come.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(14);
/// Room for a ConfigMap of 1 MiB in which JSON escapes every byte.
const LARGEST_REPLY_MIB: usize = 16;

pub(super) struct ApiServer {
    client: kube::Client,
    retry: RetryPolicy,
}

impl ApiServer {
    /// Trusts the certificates of the cluster's CA bundle, and no others. Sends nothing yet.
    pub(super) fn new(
        endpoint: Option<&str>,
        identity: Option<&ServerIdentity>,
        region: &str,
        credentials: Credentials,
        retry: RetryPolicy,
    ) -> Result<Self, Unread> {
        let lacking = |what: &str| {
            let cause = format!("eks:DescribeCluster gave no usable {what}");
            Unread::new(Cause::Failed, cause, "Scan again, and check the cluster's health in EKS.")
        };
        let endpoint = endpoint.and_then(|url| url.parse().ok());
        // Over plain HTTP the token would be anyone's.
        let endpoint = endpoint.filter(|url: &http::Uri| url.scheme_str() == Some("https"));
        let mut config = kube::Config::new(endpoint.ok_or_else(|| lacking("HTTPS endpoint"))?);
        let identity = identity.ok_or_else(|| lacking("certificate authority"))?;
        let roots = certificates(&identity.certificate_authority);
        config.root_cert = Some(roots.ok_or_else(|| lacking("certificate authority"))?);
        let token = token::mint(credentials, region, &identity.token_audience, SystemTime::now());
        config.auth_info.token = Some(token.ok_or_else(|| lacking("name or ID"))?);
        config.default_retry = false;
        let client = config.try_into().map_err(|_| lacking("certificate authority"))?;
        Ok(Self { client, retry })
    }

    /// `None` if Kubernetes itself says that there is no aws-auth.
    pub(super) async fn aws_auth(&self) -> Result<Option<ConfigMap>, CallError> {
        self.get(AWS_AUTH_PATH, |status, body| {
            let object: Value = serde_json::from_slice(body).unwrap_or_default();
            match status {
                200 => required(ConfigMap::from_served_aws_auth(&object)).map(Some),
                404 if says_aws_auth_is_missing(&object) => Ok(None),
                _ => Err(rejected(status, body)),
            }
        })
        .await
    }

    async fn get<T>(
        &self,
        path: &str,
        read: impl Fn(u16, &[u8]) -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let attempt = || async {
            let request = http::Request::get(path).header("accept", "application/json");
            let request = required(request.body(Body::empty()).ok())?;
            // kube logs each failed attempt as an error, without saying which cluster it was.
            let sending = self.client.send(request).with_subscriber(Dispatch::none());
            let reply = timeout(ANSWER_TIMEOUT, sending).await.map_err(|_| CallError::TimedOut)?;
            let reply = reply.map_err(|error| CallError::from_transport(&error))?;
            let status = reply.status().as_u16();
            match Limited::new(reply.into_body(), LARGEST_REPLY_MIB << 20).collect().await {
                Ok(body) => read(status, &body.to_bytes()),
                Err(error) if error.is::<LengthLimitError>() => {
                    Err(CallError::Unusable(format!("is larger than {LARGEST_REPLY_MIB} MiB")))
                }
                Err(_) => Err(CallError::ConnectionLost),
            }
        };
        timeout(REQUEST_TIMEOUT, self.retry.run(attempt)).await.unwrap_or(Err(CallError::TimedOut))
    }
}

pub(super) fn refusal(error: &CallError) -> Option<Refusal> {
    // Without Kubernetes' own reason, it is a proxy's answer.
    match error.rejection().filter(|answer| !answer.code.is_empty())?.status {
        401 => Some(Refusal::Unauthorized),
        403 => Some(Refusal::Forbidden),
        _ => None,
    }
}

/// A proxy's 404, or Kubernetes' own for a path that it does not serve, names no object.
fn says_aws_auth_is_missing(status: &Value) -> bool {
    let mut texts = [&status["details"]["name"], &status["message"]].into_iter();
    status["reason"] == "NotFound"
        && texts.any(|text| text.as_str().is_some_and(|text| text.contains("aws-auth")))
}

fn rejected(status: u16, body: &[u8]) -> CallError {
    let object: Value = serde_json::from_slice(body).unwrap_or_default();
    let code = object["reason"].as_str().unwrap_or_default().to_owned();
    CallError::Rejected(Rejection { status, code, message: String::new() })
}

/// While a CA is being rotated, the bundle holds both the old one and the new.
fn certificates(bundle: &str) -> Option<Vec<Vec<u8>>> {
    let pem = STANDARD.decode(bundle.trim()).ok()?;
    let all = CertificateDer::pem_slice_iter(&pem).map(|der| Some(der.ok()?.to_vec()));
    all.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}
