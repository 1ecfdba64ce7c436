//! Recognises an account's administrators: the roles and users that can edit their own permissions.

use std::sync::{Arc, LazyLock};

use super::action::Action;
use super::caller::{Caller, Policy, PolicyName};
use super::document::Document;
use super::pattern::ANY_NAME;
use super::request::{Given, Request, Tags};
use super::verdict::Verdict;
use crate::access::permissions::Decision;
use crate::model::{IdentityPolicies, Principal, PrincipalKind};

static ALLOWS_EVERYTHING: LazyLock<Arc<Document>> = LazyLock::new(|| {
    Arc::new(Document::parse(
        r#"{"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}"#,
    ))
});

pub(in crate::access) struct Administrator {
    /// What lets it edit its permissions. This is never a no.
    pub verdict: Verdict,
    /// The caller once it has given itself every permission. Its SCPs still apply, and so does a
    /// boundary that it cannot remove.
    pub elevated: Caller,
}

impl Caller {
    pub(super) fn as_administrator(&self, account: &IdentityPolicies) -> Option<Administrator> {
        let on_itself = |action| self.allows(&self.about_itself(action));
        let is_role = self.arn.kind == PrincipalKind::Role;
        let edits = self.edits_of_own_permissions(account);
        let edits_itself = Verdict::best(edits.iter().map(|request| self.allows(request)));
        // Control Tower and Identity Center keep their roles from being edited. An administrator's
        // role of theirs can still make another role.
        let makes_role = if edits_itself.decision == Decision::Yes {
            Verdict::NO
        } else {
            self.makes_unbounded_role()
        };
        let is_new_role = makes_role.decision > edits_itself.decision;
        let verdict = if is_new_role { makes_role } else { edits_itself };
        let attachment = Arc::clone(verdict.policies().next()?);
        let document = Arc::clone(&ALLOWS_EVERYTHING);
        let mut elevated = Self { identity: vec![Policy { attachment, document }], ..self.clone() };
        let removal = if is_role {
            Action::DeleteRolePermissionsBoundary
        } else {
            Action::DeleteUserPermissionsBoundary
        };
        let escapes_boundary = || {
            let ways = [on_itself(removal), elevated.allows(&self.about_itself(removal))];
            !Verdict::best(ways).is_no() || !elevated.makes_unbounded_role().is_no()
        };
        if self.boundary.is_some() && escapes_boundary() {
            elevated.boundary = None;
        }
        Some(Administrator { verdict, elevated })
    }

    fn about_itself(&self, action: Action) -> Request<'_> {
        let tags = self.tags.as_ref().map_or(Tags::Unknown, Tags::Known);
        let boundary = match self.boundary.as_ref().map(|policy| &policy.attachment.policy) {
            Some(PolicyName::Managed(arn)) => Given::text(arn),
            _ => Given::ABSENT,
        };
        Request::about(action, &self.arn, tags).with("iam:PermissionsBoundary", boundary)
    }

    fn edits_of_own_permissions(&self, account: &IdentityPolicies) -> Vec<Request<'_>> {
        let own = if self.arn.kind == PrincipalKind::Role {
            [Action::PutRolePolicy, Action::AttachRolePolicy]
        } else {
            [Action::PutUserPolicy, Action::AttachUserPolicy]
        };
        let mut edits = Vec::from(own.map(|action| self.about_itself(action)));
        let on = |action, arn: &String| Request {
            resource: arn.clone(),
            ..Request::about(action, &self.arn, Tags::Unknown)
        };
        for (group, attached) in
            account.of(&self.arn).into_iter().flat_map(|it| account.with_groups(it))
        {
            let actions = [Action::PutGroupPolicy, Action::AttachGroupPolicy];
            edits.extend(group.into_iter().flat_map(|group| actions.map(|it| on(it, &group.arn))));
            let editable = attached.managed.iter().filter(|arn| !arn.contains(":aws:policy/"));
            edits.extend(editable.map(|arn| on(Action::CreatePolicyVersion, arn)));
        }
        edits.retain(|request| self.may(request.action));
        edits.into_iter().map(|request| self.attaching_everything(request)).collect()
    }

    /// Decides whether the caller can create a role with every permission and no boundary.
    fn makes_unbounded_role(&self) -> Verdict {
        if !self.may(Action::CreateRole) {
            return Verdict::NO;
        }
        let (path, name) = (String::new(), ANY_NAME.to_owned());
        let role = Principal { kind: PrincipalKind::Role, path, name, ..self.arn.clone() };
        let allows = |action| {
            self.allows(&self.attaching_everything(Request::about(action, &role, Tags::Chosen)))
        };
        let edits = [Action::PutRolePolicy, Action::AttachRolePolicy];
        allows(Action::CreateRole).and(|| Verdict::best(edits.into_iter().map(allows)))
    }

    fn attaching_everything<'r>(&self, request: Request<'r>) -> Request<'r> {
        use Action::{AttachGroupPolicy, AttachRolePolicy, AttachUserPolicy};
        if ![AttachGroupPolicy, AttachRolePolicy, AttachUserPolicy].contains(&request.action) {
            return request;
        }
        let policy = format!("arn:{}:iam::aws:policy/AdministratorAccess", self.arn.partition);
        request.with("iam:PolicyARN", Given::text(&policy))
    }
}
