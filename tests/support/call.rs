//! One call: how it is recorded, and what a service needs to answer it.

use std::sync::Arc;
use std::time::Instant;

use super::aws::credentials::Identity;
use super::builders::{ClusterId, partition};
use super::server::Shared;
use super::wire::{Answer, Protocol, Refusal, Request};
use super::world::World;

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The SigV4 signing name, `kubernetes`, `authenticator` or `slack`.
    pub service: &'static str,
    /// `ListClusters`; for Kubernetes, `get configmaps` or `list roles`; for Slack, `Post`.
    pub operation: String,
    /// The caller's account and role. Empty when the call names no valid caller.
    pub account: String,
    pub role: String,
    pub region: String,
    /// The name of the cluster that the call concerns.
    pub cluster: Option<String>,
    /// What IAM would authorise, such as `s3:GetObject`. Empty outside AWS.
    pub action: String,
    /// The ARN that IAM would authorise it on, or `*`. For Slack, the channel.
    pub resource: String,
    pub at: Instant,
}

impl Call {
    pub(crate) fn new(service: &'static str, caller: Identity, region: &str) -> Self {
        Self {
            service,
            operation: String::new(),
            account: caller.account,
            role: caller.role,
            region: region.to_owned(),
            cluster: None,
            action: String::new(),
            resource: "*".to_owned(),
            at: Instant::now(),
        }
    }

    pub(crate) fn partition(&self) -> &'static str {
        partition(&self.region)
    }

    /// An ARN of this service, in the caller's account and Region.
    pub(crate) fn arn(&self, resource: &str) -> String {
        let Self { service, region, account, .. } = self;
        format!("arn:{}:{service}:{region}:{account}:{resource}", self.partition())
    }

    pub(crate) fn caller_arn(&self) -> String {
        format!("arn:{}:sts::{}:assumed-role/{}/session", self.partition(), self.account, self.role)
    }

    pub(crate) fn cluster_id(&self) -> ClusterId {
        ClusterId::new(&self.account, &self.region, self.cluster.as_deref().unwrap_or_default())
    }

    /// AWS's refusal of this call, where `why` ends the sentence.
    pub(crate) fn denied(&self, protocol: Protocol, why: &str) -> Refusal {
        let (status, code) = match protocol {
            Protocol::RestJson => (403, "AccessDeniedException"),
            Protocol::AwsJson => (400, "AccessDeniedException"),
            Protocol::Query if self.service == "sns" => (403, "AuthorizationError"),
            Protocol::Query | Protocol::S3 => (403, "AccessDenied"),
            Protocol::Slack => (403, "action_prohibited"),
            Protocol::Kubernetes => {
                let (verb, resource) = self.operation.split_once(' ').unwrap_or_default();
                let message = format!(
                    "{resource} is forbidden: User \"{}\" cannot {verb} resource \"{resource}\"",
                    self.caller_arn()
                );
                return Refusal::new(403, "Forbidden", message);
            }
        };
        let Self { action, resource, .. } = self;
        let user = self.caller_arn();
        let message = format!(
            "User: {user} is not authorized to perform: {action} on resource: {resource} {why}"
        );
        Refusal::new(status, code, message.trim_end())
    }
}

pub(crate) struct Context<'a> {
    pub world: &'a mut World,
    pub call: &'a Call,
    pub request: &'a Request,
    pub shared: &'a Arc<Shared>,
}

pub(crate) type Handler = fn(&mut Context) -> Answer;

/// A request that is understood but not yet carried out, so that a fault can come first.
pub(crate) struct Routed {
    pub call: Call,
    pub protocol: Protocol,
    pub handler: Handler,
}

pub(crate) fn unsupported(context: &mut Context) -> Answer {
    let Context { call, request, .. } = context;
    let path = request.path.join("/");
    let message =
        format!("the fake lacks {} {} ({} /{path})", call.service, call.operation, request.method);
    eprintln!("{message}");
    Err(Refusal::new(404, "UnknownOperationException", message))
}
