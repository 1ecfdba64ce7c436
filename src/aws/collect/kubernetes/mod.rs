//! Reading a cluster's own API server.

mod diagnosis;
mod https;
mod kubeconfig;
mod rbac;
mod relay;
mod token;

use std::time::{Duration, SystemTime};

use serde_json::Value;
use tokio::time::timeout;

pub(super) use diagnosis::{Wanted, private_and_skipped, unreachable};
pub(super) use kubeconfig::{Context, Contexts, https_proxy};
pub(super) use rbac::BindingPool;
pub(crate) use relay::Endpoints as RelayEndpoints;

use self::https::{Https, Read, Response, Server, lacking};
use self::relay::Relay;
use super::session::Session;
use crate::aws::call::{CallError, Rejection, RetryPolicy, required};
use crate::model::{ClusterArn, ClusterDetails, ConfigMap, Refusal, ServerIdentity, Unread};

/// For one request with all its retries, however slowly the bytes come.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(14);

/// A cluster's API server, as EKS describes it.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub arn: &'a ClusterArn,
    pub endpoint: &'a str,
    pub identity: &'a ServerIdentity,
}

impl<'a> Target<'a> {
    pub(super) fn of(arn: &'a ClusterArn, details: &'a ClusterDetails) -> Result<Self, Unread> {
        let endpoint = details.endpoint.as_ref().ok_or_else(|| lacking("HTTPS endpoint"))?;
        let identity = details.server_identity.as_ref();
        Ok(Self {
            arn,
            endpoint,
            identity: identity.ok_or_else(|| lacking("certificate authority"))?,
        })
    }

    fn server(self) -> Result<Server, Unread> {
        Server::new(self.endpoint, &self.identity.certificate_authority)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Route<'a> {
    /// To the endpoint, or to the proxy that the environment names.
    Direct,
    Relay {
        vpc: &'a str,
    },
    Context(&'a Context),
}

enum Transport {
    Direct(Https),
    Proxy(Https),
    Context { name: String, https: Https },
    Relay(Relay),
}

pub(super) struct ApiServer {
    transport: Transport,
    retry: RetryPolicy,
}

impl ApiServer {
    /// Trusts the certificates of the cluster's CA bundle, and no others. Sends nothing yet.
    pub(super) async fn new(
        target: Target<'_>,
        route: Route<'_>,
        session: &Session,
    ) -> Result<Self, Unread> {
        let (server, region) = (target.server()?, &target.arn.region);
        let token = async {
            let (credentials, audience) =
                (session.credentials().await?, &target.identity.token_audience);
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

    /// `None` if Kubernetes itself says that there is no aws-auth.
    pub(super) async fn aws_auth(&self) -> Result<Option<ConfigMap>, CallError> {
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

    async fn get<T>(
        &self,
        read: &Read,
        parse: impl Fn(u16, &[u8]) -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let parse = |Response { status, body }| parse(status, &body);
        match &self.transport {
            // The SDK bounds each attempt, and its timeout is not the endpoint's fault.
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
