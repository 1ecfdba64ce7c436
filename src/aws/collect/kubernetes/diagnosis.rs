//! Why a cluster's API server could not be read, going by the cluster's own settings.

use crate::aws::call::CallError;
use crate::model::{Cause, ClusterDetails, Mode, Network, Unread};

const FROM_INSIDE: &str = "Or run `scan --save-snapshot` from a network that can reach it, and \
                           merge the result.";

/// A new route or security group rule does not show in the cluster's settings.
const BACKOFF: &str = "Scans with --state try again at growing intervals, up to a day; `doctor` \
                     tries at once.";

#[derive(Debug, Clone, Copy)]
pub(in crate::aws::collect) enum Wanted {
    AwsAuth,
    Rbac,
}

pub(in crate::aws::collect) fn explain(
    error: &CallError,
    wanted: Wanted,
    cluster: &ClusterDetails,
) -> Unread {
    const ONBOARD: &str = "`eks-access-auditor onboard` prints the smallest grant.";
    let status = error.rejection().map(|answer| answer.status);
    let denied = |cause, fix| Unread::new(Cause::Denied, cause, format!("{fix} {ONBOARD}"));
    match (error, status, wanted) {
        (_, Some(401), _) => denied(
            "Kubernetes does not know the auditor's role (401 Unauthorized)",
            match cluster.mode {
                Mode::ConfigMap => {
                    "Add a row for the role to aws-auth: a CONFIG_MAP cluster takes no access entry."
                }
                Mode::ApiAndConfigMap | Mode::Api => "Create an access entry for the role.",
            },
        ),
        (_, Some(403), Wanted::AwsAuth) => denied(
            "Kubernetes knows the auditor's role but does not let it get aws-auth (403 Forbidden)",
            match cluster.mode {
                Mode::ConfigMap => {
                    "Apply the auditor's RBAC manifest, and put its group in the role's aws-auth row."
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

/// The same whether the connection timed out, was refused, or was not tried again yet.
pub(in crate::aws::collect) fn unreachable(network: &Network) -> Unread {
    let (cause, fix) = if !network.public_access {
        (
            "it is private only".to_owned(),
            format!("{} {FROM_INSIDE} {BACKOFF}", private_route(network)),
        )
    } else if network.is_open_to_all() {
        let mut fix = "Check that the auditor can reach the internet on port 443 without a \
                        proxy; inside a VPC, that takes a NAT gateway."
            .to_owned();
        // Inside the cluster's VPC the name resolves to the private endpoint.
        if network.private_access {
            fix += " Inside the cluster's own VPC, ";
            fix += &open_port(network);
        }
        ("it is public, so the fault is on the way or in the control plane".to_owned(), fix)
    } else {
        let cidrs = network.public_access_cidrs.join(", ");
        let mut fix = "Give the auditor a fixed address (a Lambda needs a VPC with a NAT \
                        gateway) and add it to publicAccessCidrs. "
            .to_owned();
        if network.private_access {
            fix += "The private endpoint is another way. ";
            fix += &private_route(network);
            fix += " ";
        }
        (
            format!("its publicAccessCidrs admit only {cidrs}"),
            format!("{fix}{FROM_INSIDE} {BACKOFF}"),
        )
    };
    Unread::new(Cause::Unreachable, format!("the endpoint did not answer; {cause}"), fix)
}

pub(in crate::aws::collect) fn private_and_skipped(network: &Network) -> Unread {
    Unread::new(
        Cause::Skipped,
        "the endpoint is private only, and the settings skip private endpoints",
        format!("Set `private_endpoints` to `try`. {} {FROM_INSIDE}", private_route(network)),
    )
}

fn private_route(network: &Network) -> String {
    let vpc = network.vpc.as_deref().unwrap_or("the cluster's VPC");
    format!("Run the auditor in {vpc} or a network routed to it, and {}", open_port(network))
}

fn open_port(network: &Network) -> String {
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
    format!("allow port 443 from the auditor in {groups}.")
}
