//! Explains why a cluster's API server could not be read, using the cluster's own settings.

use super::api_server::{ApiServer, Transport, refusal};
use crate::aws::call::CallError;
use crate::model::{Cause, ClusterDetails, Mode, Network, Unread};

/// A new route or security group rule does not show in the cluster's settings, so it does not end
/// the backoff.
const BACKOFF: &str = "Scans with --state back off; `doctor` retries at once.";

/// What the failed request asked for.
#[derive(Debug, Clone, Copy)]
pub(in crate::aws::collect) enum Wanted {
    AwsAuth,
    Rbac,
}

impl ApiServer {
    /// Explains a failed request. The cause names no cluster, VPC or address, so that reports can
    /// group clusters by cause.
    pub(in crate::aws::collect) fn explain(
        &self,
        error: &CallError,
        wanted: Wanted,
        cluster: &ClusterDetails,
    ) -> Unread {
        let is_silent = error.is_unreachable() && matches!(wanted, Wanted::AwsAuth);
        let silent = |cause: &str, fix: &str| Unread::new(Cause::Unreachable, cause, fix);
        match (&self.transport, error) {
            (_, CallError::Relay { why, .. }) => why.clone(),
            (Transport::Relay(_), _) if is_silent => silent(
                "the endpoint did not answer the relay",
                &format!(
                    "Check the relay's subnets and the VPC's network ACLs and DNS, and {}",
                    open_port(&cluster.network, "the relay")
                ),
            ),
            (Transport::Proxy(_), _) if is_silent => silent(
                "the endpoint did not answer through the proxy that HTTPS_PROXY names",
                "Check that the proxy is up, takes its credentials and can reach the endpoint, or \
                 add the endpoint to NO_PROXY.",
            ),
            (Transport::Context { name, .. }, _) if is_silent => silent(
                &format!("the context {name} did not answer"),
                "Check that its tunnel or proxy is up.",
            ),
            (Transport::Context { name, .. }, CallError::UntrustedCertificate) => silent(
                &format!(
                    "the context {name} does not lead to this cluster: the certificate there is \
                     not from the cluster's CA"
                ),
                "Check where its tunnel leads, or choose another --context. No token was sent.",
            ),
            (Transport::Context { name, .. }, _) if let Some(refusal) = refusal(error) => {
                Unread::new(
                    Cause::Denied,
                    format!("Kubernetes refused the user of the context {name} ({refusal})"),
                    "Use a context whose user has the rights in infra/rbac.yaml.",
                )
            }
            _ => by_any_route(error, wanted, cluster),
        }
    }
}

/// Explains the failures whose cause and fix do not depend on the route.
fn by_any_route(error: &CallError, wanted: Wanted, cluster: &ClusterDetails) -> Unread {
    const ONBOARD: &str = "`eks-access-auditor onboard` prints the smallest grant.";
    let status = error.rejection().map(|answer| answer.status);
    let denied = |cause, fix| Unread::new(Cause::Denied, cause, format!("{fix} {ONBOARD}"));
    match (error, status, wanted) {
        (_, Some(401), _) => denied(
            "Kubernetes does not know the auditor's role (401 Unauthorized)",
            match cluster.mode {
                Mode::ConfigMap => {
                    "Add a row for the role to aws-auth: a CONFIG_MAP cluster takes no access \
                     entry."
                }
                Mode::ApiAndConfigMap | Mode::Api => "Create an access entry for the role.",
            },
        ),
        (_, Some(403), Wanted::AwsAuth) => denied(
            "Kubernetes knows the auditor's role but does not let it get aws-auth (403 Forbidden)",
            match cluster.mode {
                Mode::ConfigMap => {
                    "Apply the auditor's RBAC manifest, and put its group in the role's aws-auth \
                     row."
                }
                Mode::ApiAndConfigMap | Mode::Api => {
                    "Apply the auditor's RBAC manifest and put its group on the role's access \
                     entry, or associate AmazonEKSViewPolicy scoped to kube-system."
                }
            },
        ),
        (_, Some(403), Wanted::Rbac) => denied(
            "Kubernetes does not let the auditor list roles and bindings (403 Forbidden)",
            "Apply the auditor's RBAC manifest and give the role its group: no access policy \
             allows this without also exposing Secrets.",
        ),
        (CallError::UntrustedCertificate, ..) => Unread::new(
            Cause::Unreachable,
            "the endpoint's TLS certificate does not verify against the cluster's own CA",
            "Exempt the endpoint from any firewall that inspects TLS, and check DNS and this \
             machine's clock. No token was sent.",
        ),
        (_, _, Wanted::AwsAuth) if error.is_unreachable() => unreachable(&cluster.network),
        (CallError::TimedOut, _, Wanted::Rbac) => Unread::new(
            Cause::Unreachable,
            "the API server did not list roles and bindings in time",
            "Scan again. If it persists, check the load on the control plane.",
        ),
        (_, Some(429), _) => Unread::new(
            Cause::Failed,
            "the API server throttled every attempt (429 Too Many Requests)",
            "Scan again. If it persists, check the cluster's API Priority and Fairness settings.",
        ),
        (_, _, Wanted::AwsAuth) => error.explain("the Kubernetes request for aws-auth"),
        (_, _, Wanted::Rbac) => error.explain("the Kubernetes request for roles and bindings"),
    }
}

/// Explains an endpoint that did not answer. The text is the same whether the connection timed out,
/// was refused, or was skipped during a backoff.
pub(in crate::aws::collect) fn unreachable(network: &Network) -> Unread {
    let (cause, fix) = if !network.public_access {
        ("it is private only", format!("{} {BACKOFF}", private_routes(network)))
    } else if network.is_open_to_all() {
        let mut fix = "Check that the auditor can reach the internet on port 443, directly or by \
                       HTTPS_PROXY; inside a VPC, that takes a NAT gateway."
            .to_owned();
        // Inside the cluster's VPC, the endpoint's name resolves to the private endpoint.
        if network.private_access {
            fix += " Inside the cluster's own VPC, ";
            fix += &open_port(network, "the auditor");
        }
        ("it is public, so the fault is on the way or in the control plane", fix)
    } else {
        let other = if network.private_access {
            relay(network)
        } else {
            "merge a snapshot from such a network".to_owned()
        };
        let fix = format!(
            "Its publicAccessCidrs admit only {}. Add the auditor's address (a Lambda needs a NAT \
             gateway), or {other}. {BACKOFF}",
            network.public_access_cidrs.join(", ")
        );
        ("it admits only some addresses", fix)
    };
    Unread::new(Cause::Unreachable, format!("the endpoint did not answer; {cause}"), fix)
}

pub(in crate::aws::collect) fn private_and_skipped(network: &Network) -> Unread {
    Unread::new(
        Cause::Skipped,
        "the endpoint is private only, and the settings skip private endpoints",
        private_routes(network) + " To connect directly, also set `private_endpoints: try`.",
    )
}

fn private_routes(network: &Network) -> String {
    format!(
        "Use a tunnel's --context, or {}. Or run the auditor in a network routed there, and {}",
        relay(network),
        open_port(network, "the auditor")
    )
}

fn relay(network: &Network) -> String {
    let vpc = network.vpc.as_deref().unwrap_or("the cluster's VPC");
    format!(
        "deploy infra/terraform/relay in {vpc} and set --private-endpoints relay (EnableRelays)"
    )
}

fn open_port(network: &Network, caller: &str) -> String {
    let own = network.cluster_security_group.as_ref();
    let own = own.map(|group| format!("the cluster security group {group}"));
    let additional = Some(network.additional_security_groups.join(", "))
        .filter(|groups| !groups.is_empty())
        .map(|groups| format!("an additional security group ({groups})"));
    let groups = match (own, additional) {
        (Some(own), Some(additional)) => format!("{own} or in {additional}"),
        (Some(only), None) | (None, Some(only)) => only,
        (None, None) => "a security group of the control plane's network interfaces".to_owned(),
    };
    format!("allow port 443 from {caller} in {groups}.")
}
