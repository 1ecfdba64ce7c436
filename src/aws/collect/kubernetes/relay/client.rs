//! The hub's side of the relay: invokes the function, and explains its failures.

use aws_config::SdkConfig;
use aws_sdk_lambda::primitives::Blob;
use secrecy::{ExposeSecret, SecretString};
use serde_json::value::RawValue;

use super::protocol::{LARGEST_REPLY_MIB, Outcome, PROTOCOL, Reply, Request};
use crate::aws::call::{
    ActionError, CallError, Classified, ErrorClass, Rejection, RejectionKind, required,
};
use crate::aws::collect::kubernetes::https::{Read, Response};
use crate::aws::collect::kubernetes::target::Target;
use crate::model::{Cause, ClusterArn, Unread, relay_name};

const MODULE: &str = "infra/terraform/relay";

pub(in crate::aws::collect::kubernetes) struct Relay {
    client: aws_sdk_lambda::Client,
    name: String,
    arn: String,
    endpoint: String,
    certificate_authority: String,
    token: SecretString,
}

impl Relay {
    /// Builds a client for a VPC's relay, which is in the cluster's own account and Region.
    pub(in crate::aws::collect::kubernetes) fn new(
        sdk: &SdkConfig,
        target: Target<'_>,
        vpc: &str,
        token: SecretString,
    ) -> Self {
        let ClusterArn { partition, region, account, .. } = target.arn;
        let name = relay_name(vpc);
        Self {
            client: aws_sdk_lambda::Client::new(sdk),
            arn: format!("arn:{partition}:lambda:{region}:{account}:function:{name}"),
            name,
            endpoint: target.endpoint.to_owned(),
            certificate_authority: target.identity.certificate_authority.clone(),
            token,
        }
    }

    /// Sends the request once, without retrying. A failure of the endpoint gives the same error as
    /// it would without a relay.
    pub(in crate::aws::collect::kubernetes) async fn send(
        &self,
        read: &Read,
    ) -> Result<Response, CallError> {
        let request = Request {
            protocol: PROTOCOL,
            endpoint: self.endpoint.clone(),
            certificate_authority: self.certificate_authority.clone(),
            token: self.token.expose_secret().to_owned(),
            read: read.clone(),
        };
        let payload = Blob::new(required(serde_json::to_vec(&request).ok())?);
        let invoke = self.client.invoke().function_name(&self.arn).payload(payload);
        let output =
            Box::pin(invoke.send()).await.map_err(|error| self.not_invoked(error.into()))?;
        let payload = output.payload().filter(|_| output.function_error().is_none());
        let reply = payload.and_then(|payload| serde_json::from_slice(payload.as_ref()).ok());
        let Reply::<&RawValue> { protocol, outcome } = reply.ok_or_else(|| self.crashed())?;
        let outcome = serde_json::from_str::<Outcome<&RawValue>>(outcome.get()).ok();
        match outcome.filter(|_| protocol == PROTOCOL) {
            Some(Outcome::Answered { status, body }) => {
                Ok(Response { status, body: body.get().into() })
            }
            Some(Outcome::TooLarge) => Err(CallError::TooLarge { limit_mib: LARGEST_REPLY_MIB }),
            Some(Outcome::Unreachable) => Err(CallError::TimedOut),
            Some(Outcome::UntrustedCertificate) => Err(CallError::UntrustedCertificate),
            Some(Outcome::ConnectionLost) => Err(CallError::ConnectionLost),
            Some(Outcome::UnknownEndpoint) => Err(permanent(
                Cause::Unreachable,
                "the relay was not deployed with this cluster's endpoint and CA",
                format!(
                    "Add the cluster to `cluster_names` of {MODULE}, and apply it to {}. That is \
                     also needed after a cluster is recreated or its CA is rotated.",
                    self.name
                ),
            )),
            _ if protocol > PROTOCOL => Err(permanent(
                Cause::Failed,
                "the relay is from a later release than the auditor",
                format!("Upgrade the auditor, or deploy {} from this release's zip.", self.name),
            )),
            Some(Outcome::Unsupported) | None => Err(permanent(
                Cause::Failed,
                "the relay is outdated",
                format!("Apply {MODULE} to {} with this release's zip.", self.name),
            )),
        }
    }

    fn crashed(&self) -> CallError {
        let name = &self.name;
        let fix = format!(
            "See the log group /aws/lambda/{name}, and apply {MODULE} with this release's zip."
        );
        let why =
            Unread::new(Cause::Failed, "the relay failed, or its reply could not be read", fix);
        // Each attempt may cost the function's whole timeout.
        CallError::Relay { why, class: ErrorClass::Unreachable }
    }

    fn not_invoked(&self, error: CallError) -> CallError {
        let name = &self.name;
        let class = error.class();
        let error = ActionError { action: "lambda:InvokeFunction", error };
        let why = match error.code().unwrap_or_default() {
            _ if error.is_not_found() => Unread::new(
                Cause::Unreachable,
                "the cluster's VPC has no relay",
                format!("Deploy {name} with {MODULE}, in the cluster's account and Region."),
            ),
            "ResourceNotReadyException" | "ResourceConflictException" | "ENINotReadyException" => {
                return permanent(
                    Cause::Failed,
                    "the relay was idle or has just been deployed, and Lambda is connecting it to \
                     its VPC",
                    format!(
                        "Scan again in a few minutes. If it persists, see the state of {name} in \
                         Lambda."
                    ),
                );
            }
            // Lambda could not start the function in the VPC, or could not decrypt its environment
            // variables.
            code if ["EC2", "ENI", "InvalidSe", "InvalidSubnet", "KMS", "Subnet"]
                .iter()
                .any(|start| code.starts_with(start)) =>
            {
                let label = error.error.rejection().map(Rejection::label).unwrap_or_default();
                return permanent(
                    Cause::Failed,
                    &format!("Lambda could not start the relay ({label})"),
                    format!(
                        "Check the subnets, security group and role of {name}, or apply {MODULE} \
                         again."
                    ),
                );
            }
            _ if error.kind() == Some(RejectionKind::Throttled) => Unread::new(
                Cause::Failed,
                "Lambda throttled the relay on every attempt",
                format!("Reserve concurrency for {name}, or raise the account's Lambda quota."),
            ),
            _ if error.is_iam_denial() => Unread::new(
                Cause::Denied,
                "IAM does not allow the auditor to invoke relays",
                "Deploy the hub and the member role with EnableRelays=true, or the Terraform \
                 module with enable_relays.",
            ),
            _ => error.into(),
        };
        CallError::Relay { why, class }
    }
}

fn permanent(kind: Cause, cause: &str, fix: String) -> CallError {
    CallError::Relay { why: Unread::new(kind, cause, fix), class: ErrorClass::Permanent }
}
