//! Recognises an account's administrators: the roles and users that can edit their own permissions.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;

use super::action::Action;
use super::caller::{Caller, Policy, PolicyName};
use super::document::Document;
use super::pattern::{ANY_NAME, instance_of};
use super::request::{Given, Request, Tags};
use super::verdict::Verdict;
use crate::access::permissions::Decision;
use crate::model::{IdentityPolicies, Principal, PrincipalKind, is_aws_policy};

const BOUNDARY_KEY: &str = "iam:PermissionsBoundary";
const POLICY_KEY: &str = "iam:PolicyARN";

static ALLOWS_EVERYTHING: LazyLock<Arc<Document>> = LazyLock::new(|| {
    Arc::new(Document::parse(
        r#"{"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}"#,
    ))
});

pub(in crate::access) struct Administrator {
    /// What lets it edit its permissions. This is never a no.
    pub verdict: Verdict,
    /// The caller once it has given itself all that it can. Its SCPs still apply, and so does a
    /// boundary that it cannot remove.
    pub elevated: Caller,
    /// Whether its policies make it an administrator openly. Otherwise they only fail to prevent
    /// it, as when it may create roles named `app-*` and attach any policy to them.
    pub is_outright: bool,
}

impl Caller {
    pub(super) fn as_administrator(&self, account: &IdentityPolicies) -> Option<Administrator> {
        // A policy that is not understood must not earn its holder the administrators' exemption.
        if self.policies().any(|policy| policy.document.error.is_some()) {
            return None;
        }
        let outright = self.gets_everything_outright(account);
        let is_outright = outright.decision == Decision::Yes;
        let (freeing, freed) = self.freed();
        let otherwise = std::iter::once_with(|| self.makes_unbounded_principal());
        let once_free = std::iter::once_with(|| {
            freeing.clone().and(|| freed.gets_everything_outright(account))
        });
        let verdict = Verdict::best([outright].into_iter().chain(otherwise).chain(once_free));
        let Some(attachment) = verdict.policies().next().cloned() else {
            let administrator = Administrator { verdict: freeing, elevated: freed, is_outright };
            return Some(administrator).filter(|it| !it.verdict.is_no());
        };
        let everything = Policy { attachment, document: Arc::clone(&ALLOWS_EVERYTHING) };
        let mut elevated = Self { identity: vec![everything], ..freed };
        let escapes_boundary = || {
            !elevated.removes_boundary().is_no() || !elevated.makes_unbounded_principal().is_no()
        };
        if elevated.boundary.is_some() && escapes_boundary() {
            elevated.boundary = None;
        }
        Some(Administrator { verdict, elevated, is_outright })
    }

    /// Control Tower and Identity Center keep their roles from being edited. An administrator's
    /// role of theirs can still make another role.
    fn gets_everything_outright(&self, account: &IdentityPolicies) -> Verdict {
        let edits = self.edits_of_own_permissions(account);
        let new_role = std::iter::once_with(|| self.makes(PrincipalKind::Role, ANY_NAME));
        Verdict::best(edits.iter().map(|request| self.allows(request)).chain(new_role))
    }

    /// Returns the caller without the boundary and the denying policies that it can take off
    /// itself, and what allows that. The verdict is no if it can take off none.
    fn freed(&self) -> (Verdict, Self) {
        let mut freed = self.clone();
        let mut steps = vec![self.removes_boundary()];
        freed.boundary.take_if(|_| !steps[0].is_no());
        freed.identity.retain(|policy| {
            let request = match &policy.attachment.policy {
                _ if policy.attachment.group.is_some() || !policy.document.has_deny() => {
                    return true;
                }
                PolicyName::Managed(arn) => self
                    .about_itself(Action::DetachRolePolicy, Action::DetachUserPolicy)
                    .with(POLICY_KEY, Given::text(arn)),
                _ => self.about_itself(Action::DeleteRolePolicy, Action::DeleteUserPolicy),
            };
            let verdict = self.allows(&request);
            let stays = verdict.is_no();
            steps.push(verdict);
            stays
        });
        let allowed = steps.into_iter().filter(|step| !step.is_no());
        (allowed.reduce(|all, next| all.and(|| next)).unwrap_or(Verdict::NO), freed)
    }

    fn removes_boundary(&self) -> Verdict {
        use Action::{
            DeleteRolePermissionsBoundary, DeleteUserPermissionsBoundary,
            PutRolePermissionsBoundary, PutUserPermissionsBoundary,
        };
        let Some(arn) = self.boundary_arn() else { return Verdict::NO };
        let delete =
            self.about_itself(DeleteRolePermissionsBoundary, DeleteUserPermissionsBoundary);
        let replace = self
            .about_itself(PutRolePermissionsBoundary, PutUserPermissionsBoundary)
            .with(BOUNDARY_KEY, self.administrator_access());
        let all = [delete, replace].into_iter().chain(self.rewriting(arn));
        Verdict::best(all.map(|request| self.allows(&request)))
    }

    fn boundary_arn(&self) -> Option<&String> {
        let PolicyName::Managed(arn) = &self.boundary.as_ref()?.attachment.policy else {
            return None;
        };
        Some(arn)
    }

    /// Returns a request with the action for the caller's own kind.
    fn about_itself(&self, of_role: Action, of_user: Action) -> Request<'_> {
        let action = if self.arn.kind == PrincipalKind::Role { of_role } else { of_user };
        let tags = self.tags.as_ref().map_or(Tags::Unknown, Tags::Known);
        let boundary = self.boundary_arn().map_or(Given::ABSENT, Given::text);
        Request::about(action, &self.arn, tags).with(BOUNDARY_KEY, boundary)
    }

    fn on(&self, action: Action, arn: &str) -> Request<'static> {
        Request { resource: arn.to_owned(), ..Request::about(action, &self.arn, Tags::Unknown) }
    }

    /// Returns `None` for a policy of AWS, which nobody can edit.
    fn rewriting(&self, policy: &str) -> Option<Request<'static>> {
        (!is_aws_policy(policy)).then(|| self.on(Action::CreatePolicyVersion, policy))
    }

    fn edits_of_own_permissions(&self, account: &IdentityPolicies) -> Vec<Request<'_>> {
        let mut edits = vec![
            self.about_itself(Action::PutRolePolicy, Action::PutUserPolicy),
            self.about_itself(Action::AttachRolePolicy, Action::AttachUserPolicy),
        ];
        for (group, attached) in
            account.of(&self.arn).into_iter().flat_map(|it| account.with_groups(it))
        {
            let actions = [Action::PutGroupPolicy, Action::AttachGroupPolicy];
            edits.extend(group.iter().flat_map(|group| actions.map(|it| self.on(it, &group.arn))));
            edits.extend(attached.managed.iter().filter_map(|arn| self.rewriting(arn)));
        }
        edits.retain(|request| self.may(request.action));
        edits.into_iter().map(|request| self.attaching_everything(request)).collect()
    }

    /// Decides whether the caller can create a role or user with every permission and no boundary,
    /// under any name that its policies allow.
    fn makes_unbounded_principal(&self) -> Verdict {
        let kinds = [
            (PrincipalKind::Role, Action::CreateRole, ":role/"),
            (PrincipalKind::User, Action::CreateUser, ":user/"),
        ];
        let kinds = kinds.into_iter().filter(|(_, action, _)| self.may(*action));
        Verdict::best(kinds.flat_map(|(kind, action, marker)| {
            let patterns = self.resource_patterns(action).into_iter();
            let named = patterns.filter_map(move |it| Some(instance_of(it.split_once(marker)?.1)));
            let names = [ANY_NAME.to_owned()].into_iter().chain(named).unique();
            names.map(move |name| self.makes(kind, &name))
        }))
    }

    fn makes(&self, kind: PrincipalKind, path_and_name: &str) -> Verdict {
        use Action::{AttachRolePolicy, AttachUserPolicy, PutRolePolicy, PutUserPolicy};
        let (creation, edits): (&[_], _) = match kind {
            PrincipalKind::Role => (&[Action::CreateRole], [PutRolePolicy, AttachRolePolicy]),
            _ => {
                (&[Action::CreateUser, Action::CreateAccessKey], [PutUserPolicy, AttachUserPolicy])
            }
        };
        let (path, name) = path_and_name.split_at(path_and_name.rfind('/').map_or(0, |at| at + 1));
        let new = Principal { kind, path: path.into(), name: name.into(), ..self.arn.clone() };
        if new.has_service_path() || !self.may(creation[0]) {
            return Verdict::NO;
        }
        let allows = |action| {
            self.allows(&self.attaching_everything(Request::about(action, &new, Tags::Chosen)))
        };
        let created = creation.iter().fold(Verdict::YES, |all, next| all.and(|| allows(*next)));
        created.and(|| Verdict::best(edits.into_iter().map(allows)))
    }

    fn attaching_everything<'r>(&self, request: Request<'r>) -> Request<'r> {
        use Action::{AttachGroupPolicy, AttachRolePolicy, AttachUserPolicy};
        if ![AttachGroupPolicy, AttachRolePolicy, AttachUserPolicy].contains(&request.action) {
            return request;
        }
        request.with(POLICY_KEY, self.administrator_access())
    }

    fn administrator_access(&self) -> Given {
        Given::text(&format!("arn:{}:iam::aws:policy/AdministratorAccess", self.arn.partition))
    }
}
