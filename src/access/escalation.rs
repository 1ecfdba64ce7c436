//! Whether a grant may lead to admin. It errs toward yes.

use super::permissions::{Decision, Permission, Request, Rules};
use super::{Admin, Bound, Effective};
use crate::model::AccessPolicy;

const WRITE: &[&str] = &["create", "update", "patch"];
const READ_OR_WRITE: &[&str] = &["get", "list", "watch", "create", "update", "patch"];

/// The API group, resources and verbs of each first step. They count in `kube-system`, whose
/// service accounts are admins or nearly so, and on the whole cluster.
const STEPS: [(&str, &[&str], &[&str]); 9] = [
    ("", &["users", "groups", "serviceaccounts"], &["impersonate"]),
    ("", &["secrets"], READ_OR_WRITE),
    ("", &["pods/exec", "pods/attach", "nodes/proxy"], &["get", "create"]),
    (
        "",
        &[
            "configmaps",
            "pods",
            "pods/ephemeralcontainers",
            "replicationcontrollers",
            "serviceaccounts/token",
        ],
        WRITE,
    ),
    ("apps", &["daemonsets", "deployments", "replicasets", "statefulsets"], WRITE),
    ("batch", &["cronjobs", "jobs"], WRITE),
    ("rbac.authorization.k8s.io", &["roles", "clusterroles"], &["bind", "escalate"]),
    ("admissionregistration.k8s.io", &["mutatingwebhookconfigurations"], WRITE),
    ("admissionregistration.k8s.io", &["validatingwebhookconfigurations"], WRITE),
];

impl Effective {
    /// Also true if unread RBAC or an unknown policy leaves it open.
    pub(crate) fn may_lead_to_admin(&self) -> bool {
        let policies = self.grant.policies.iter().flat_map(AccessPolicy::permissions);
        let mut permissions = policies.chain(self.bindings.iter().map(Bound::permission));
        self.admin != Admin::No || permissions.any(|permission| allows_a_step(&permission))
    }
}

fn allows_a_step(permission: &Permission<'_>) -> bool {
    let (Rules::Exactly(rules) | Rules::AtMost(_, rules)) = permission.rules else { return true };
    // A rule that is limited to names may name the one that matters, such as `system:masters`.
    let mut names = rules
        .iter()
        .map(|rule| rule.resource_names.first().map_or("", String::as_str))
        .collect::<Vec<_>>();
    names.sort_unstable();
    names.dedup();
    let allows = |group, resource, verb| {
        names.iter().any(|name| {
            let namespace = Some("kube-system");
            permission.allows(Request::Resource { verb, group, resource, name, namespace })
                != Decision::No
        })
    };
    STEPS.iter().any(|(group, resources, verbs)| {
        resources.iter().any(|resource| verbs.iter().any(|verb| allows(group, resource, verb)))
    })
}
