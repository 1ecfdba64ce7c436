//! Sends requests to a cluster's API server: directly, through a relay, or through a context.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use tokio::time::timeout;

use super::https::{Https, Read, Response, lacking};
use super::kubeconfig::{self, Context};
use super::relay::Relay;
use super::target::Target;
use super::token;
use crate::aws::call::{CallError, Rejection, RetryPolicy, required};
use crate::aws::collect::session::Session;
use crate::model::{ConfigMap, Refusal, Unread};

/// One request and all its retries must finish within this time, however slowly the bytes arrive.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(14);

#[derive(Clone, Copy)]
pub(in crate::aws::collect) enum Route<'a> {
    /// Connects to the endpoint, through the proxy that the environment names if there is one.
    Direct,
    Relay {
        vpc: &'a str,
    },
    Context(&'a Context),
}

pub(super) enum Transport {
    Direct(Https),
    Proxy(Https),
    Context { name: String, https: Https },
    Relay(Relay),
}

pub(in crate::aws::collect) struct ApiServer {
    pub(super) transport: Transport,
    retry: RetryPolicy,
}

impl ApiServer {
    /// Builds a client that trusts only the certificates in the cluster's CA bundle. This sends
    /// nothing to the cluster yet.
    pub(in crate::aws::collect) async fn new(
        target: Target<'_>,
        route: Route<'_>,
        session: &Session,
    ) -> Result<Self, Unread> {
        let server = target.server()?;
        let region = &target.arn.region;
        let token = async {
            let credentials = session.credentials().await?;
            let audience = &target.identity.token_audience;
            token::mint(credentials, region, audience, SystemTime::now())
                .ok_or_else(|| lacking("name or ID"))
        };
        let transport = match route {
            Route::Context(context) => Transport::Context {
                name: context.name.clone(),
                https: context.connect(server).await?,
            },
            Route::Relay { vpc } => {
                Transport::Relay(Relay::new(&session.sdk_in(region), target, vpc, token.await?))
            }
            Route::Direct => {
                let mut config = kube::Config::new(server.url.clone());
                config.auth_info.token = Some(token.await?);
                config.proxy_url = kubeconfig::proxy_for(&server.url);
                let transport =
                    if config.proxy_url.is_some() { Transport::Proxy } else { Transport::Direct };
                transport(Https::new(config, server).map_err(|_| lacking("certificate authority"))?)
            }
        };
        Ok(Self { transport, retry: session.caller.retry })
    }

    /// Reads aws-auth. Returns `None` only if Kubernetes itself says that there is none.
    pub(in crate::aws::collect) async fn aws_auth(&self) -> Result<Option<ConfigMap>, CallError> {
        self.get(&Read::AwsAuth, |status, body| {
            let object: Value = serde_json::from_slice(body).unwrap_or_default();
            match status {
                200 => required(ConfigMap::from_served_aws_auth(&object)).map(Some),
                404 if says_aws_auth_is_missing(&object) => Ok(None),
                _ => Err(rejected(status, body)),
            }
        })
        .await
    }

    pub(super) async fn get<T>(
        &self,
        read: &Read,
        parse: impl Fn(u16, &[u8]) -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let parse = |Response { status, body }| parse(status, &body);
        match &self.transport {
            // The SDK already limits each attempt. A timeout here would blame the endpoint for a
            // slow relay.
            Transport::Relay(relay) => {
                self.retry.run(|| async { parse(relay.send(read).await?) }).await
            }
            Transport::Direct(https)
            | Transport::Proxy(https)
            | Transport::Context { https, .. } => {
                let retried = self.retry.run(|| async { parse(https.send(read).await?) });
                timeout(REQUEST_TIMEOUT, retried).await.unwrap_or(Err(CallError::TimedOut))
            }
        }
    }
}

pub(in crate::aws::collect) fn refusal(error: &CallError) -> Option<Refusal> {
    // A response without Kubernetes' `reason` field came from a proxy.
    match error.rejection().filter(|answer| !answer.code.is_empty())?.status {
        401 => Some(Refusal::Unauthorized),
        403 => Some(Refusal::Forbidden),
        _ => None,
    }
}

/// Whether a 404 is about aws-auth itself. A proxy's 404 names no object, and neither does the 404
/// that Kubernetes gives for a path that it does not serve.
fn says_aws_auth_is_missing(status: &Value) -> bool {
    let mut texts = [&status["details"]["name"], &status["message"]].into_iter();
    status["reason"] == "NotFound"
        && texts.any(|text| text.as_str().is_some_and(|text| text.contains("aws-auth")))
}

pub(super) fn rejected(status: u16, body: &[u8]) -> CallError {
    let object: Value = serde_json::from_slice(body).unwrap_or_default();
    let code = object["reason"].as_str().unwrap_or_default().to_owned();
    CallError::Rejected(Rejection { status, code, message: String::new() })
}
