//! Finds who can take over a role or user, by editing its trust policy or making its credentials.

use std::sync::Arc;

use super::fleet::Graph;
use super::means::{Means, Way};
use crate::access::Existence;
use crate::access::iam::{Action, Caller, Given, Holder, Request, Verdict};
use crate::model::{Confidence, Principal, PrincipalKind};

impl Graph<'_> {
    pub(super) fn takeovers(&self, target: &Principal) -> Arc<[Way]> {
        self.edges.takeovers.get(target, || {
            let holders = self.policies.holders(target.account);
            holders.iter().filter_map(|holder| self.takeover(holder, target)).collect()
        })
    }

    pub(super) fn takeover(&self, holder: &Holder, target: &Principal) -> Option<Way> {
        Way::of(holder, |caller| self.takeover_by(caller, target))
    }

    pub(super) fn takeover_by(&self, caller: &Caller, target: &Principal) -> Option<Means> {
        let actions: &[Action] = match target.kind {
            // IAM lets nobody edit the roles of AWS's services and of Identity Center.
            PrincipalKind::Role
                if !target.has_service_path() && !target.is_of_identity_center() =>
            {
                &[Action::UpdateAssumeRolePolicy]
            }
            PrincipalKind::User => {
                &[Action::CreateAccessKey, Action::CreateLoginProfile, Action::UpdateLoginProfile]
            }
            _ => &[],
        };
        let own = &caller.arn;
        if !actions.iter().any(|action| caller.may(*action))
            || own.account != target.account
            || own == target
            || !matches!(Existence::of(target, None, self.fleet), Existence::Exists(_))
        {
            return None;
        }
        let means = |action| {
            let verdict = self.allows_on(caller, action, target);
            let name = target.short();
            match action {
                Action::UpdateAssumeRolePolicy => {
                    Means::new(verdict, || format!("edit the trust policy of {name} and assume it"))
                }
                Action::CreateAccessKey => {
                    Means::new(verdict, || format!("make an access key for {name}"))
                }
                // The user may have to sign in with MFA.
                _ => Means::new(verdict, || format!("set the console password of {name}"))
                    .map(|means| means.at_most(Confidence::Medium)),
            }
        };
        Means::best(actions.iter().copied().map(means))
    }

    /// Decides a call to IAM about a role or user that exists.
    pub(super) fn allows_on(&self, caller: &Caller, action: Action, target: &Principal) -> Verdict {
        let boundary =
            self.policies.boundary_of(target).filter(|_| target.kind == PrincipalKind::Role);
        let request = Request::about(action, target, self.policies.tags_of(target));
        caller.allows(
            &request.with("iam:PermissionsBoundary", boundary.map_or(Given::ABSENT, Given::text)),
        )
    }
}
