//! Lists every step that an identity can take inside one cluster.
//!
//! The steps follow Kubernetes' "Role Based Access Control Good Practices". `tests/real` carries
//! out those that need only the API server.

use std::collections::BTreeSet;

use super::impersonation;
use super::permissions::{
    ADMISSION, CHANGE, Holder, MUTATING_BINDINGS, MUTATING_POLICIES, Object, WEBHOOKS, WRITE,
};
use super::places::{Step, Target};
use super::roles::{self, BoundRoles};
use super::service_accounts::{self, BoundAccounts};
use crate::access::{Access, RbacIndex};
use crate::model::Confidence;

pub(super) struct StepFinder<'a> {
    pub rbac: Option<&'a RbacIndex>,
    pub accounts: BoundAccounts,
    pub roles: BoundRoles<'a>,
    /// Whether aws-auth exists, or `None` if the mode ignores it.
    aws_auth_exists: Option<bool>,
}

impl<'a> StepFinder<'a> {
    pub(super) fn new(access: &'a Access) -> Self {
        let rbac = access.rbac.as_ref();
        Self {
            rbac,
            accounts: BoundAccounts::new(rbac),
            roles: BoundRoles::new(rbac),
            aws_auth_exists: access.mode.uses_aws_auth().then_some(access.aws_auth_exists),
        }
    }

    /// Lists the identity's steps on the whole cluster, and those in each of `scopes`.
    pub(super) fn steps(&self, holder: &Holder, scopes: &BTreeSet<&str>) -> Vec<Step> {
        let rewrite = self.aws_auth_exists.and_then(|exists| holder.may_write_aws_auth(exists));
        let mut steps =
            Vec::from_iter(Step::to(Target::AdminByAwsAuth, "rewrite aws-auth", rewrite));
        steps.extend(interception(holder));
        steps.extend(impersonation::steps(holder, self.rbac));
        steps.extend(impersonation::constrained_steps(holder, self.rbac));
        let with_cluster: Vec<_> = scopes.iter().copied().map(Some).chain([None]).collect();
        for scope in &with_cluster {
            steps.extend(self.roles.binding_steps(holder, *scope));
            steps.extend(roles::new_role_step(holder, *scope));
        }
        steps.extend(roles::escalation_steps(holder, &with_cluster));
        for scope in scopes {
            steps.extend(service_accounts::steps(holder, scope));
            steps.extend(self.accounts.through_controllers(holder, scope));
        }
        steps
    }
}

/// Lists the steps in which the identity takes over what someone else runs or writes. Each needs
/// such a victim, so its confidence is low.
fn interception(holder: &Holder) -> impl Iterator<Item = Step> {
    let admission =
        |verbs, resources: &[&str]| holder.may(verbs, ADMISSION, resources, Object::Some, None);
    // A new policy does nothing until it is bound.
    let new_policy = admission(&["create"], &[MUTATING_POLICIES])
        .and_then(|policy| policy.and(admission(WRITE, &[MUTATING_BINDINGS])));
    let steps = [
        (
            "run commands in any pod through nodes/proxy, and take its token",
            holder.may(&["get", "create"], "", &["nodes/proxy"], Object::Some, None),
        ),
        (
            "register an admission webhook, which sees or alters every write",
            admission(WRITE, WEBHOOKS),
        ),
        (
            "write a mutating admission policy, which alters every write from Kubernetes 1.36",
            new_policy.or_else(|| admission(CHANGE, &[MUTATING_POLICIES])),
        ),
    ];
    steps.into_iter().filter_map(|(action, allowed)| {
        Step::to(Target::Admin, action, allowed.map(|allowed| allowed.at_most(Confidence::Low)))
    })
}
