//! Reads an account's roles, users, groups and policies with `GetAccountAuthorizationDetails`.

use std::sync::Arc;

use aws_sdk_iam::Client;
use aws_sdk_iam::types::{
    AttachedPermissionsBoundary, AttachedPolicy, EntityType, GroupDetail, ManagedPolicyDetail,
    PolicyDetail, RoleDetail, Tag, UserDetail,
};

use super::listing::{PAGE_SIZE, decode, identity, page};
use crate::access::iam::{ListedPolicies, statements_that_matter};
use crate::aws::call::{ActionError, CallError, required};
use crate::aws::collect::session::Session;
use crate::model::{Attached, Iam, IamGroup, Identity, PrincipalKind};

/// One item of the listing, with its documents already shortened.
enum Item {
    Principal(Identity, Option<String>, Attached),
    Group(String, IamGroup),
    Policy(String, Option<Arc<str>>),
}

pub(super) async fn read(
    session: &Session,
    client: &Client,
) -> Result<(Iam, ListedPolicies), ActionError> {
    // AWS's own policies are the same in every account, and are most of the listing.
    let kinds =
        [EntityType::User, EntityType::Group, EntityType::Role, EntityType::LocalManagedPolicy];
    let request = client
        .get_account_authorization_details()
        .set_filter(Some(kinds.into()))
        .max_items(PAGE_SIZE);
    let items = session.caller.list(
        "iam:GetAccountAuthorizationDetails",
        |marker| request.clone().set_marker(marker).send(),
        |reply| {
            let items = (reply.role_detail_list().iter().map(role))
                .chain(reply.user_detail_list().iter().map(user))
                .chain(reply.group_detail_list().iter().map(group))
                .chain(reply.policies().iter().map(policy));
            page(items, reply.is_truncated, reply.marker.clone())
        },
    );
    let mut identities = Vec::new();
    let mut listed = ListedPolicies::default();
    for item in items.await? {
        match item {
            Item::Principal(identity, trust_policy, attached) => {
                let all = &mut listed.policies;
                let is_role = identity.arn.kind == PrincipalKind::Role;
                let by_name = if is_role { &mut all.roles } else { &mut all.users };
                by_name.insert(identity.arn.name.to_ascii_lowercase(), attached);
                identities.push((identity, trust_policy));
            }
            Item::Group(name, group) => _ = listed.policies.groups.insert(name, group),
            Item::Policy(arn, document) => listed.add_managed(arn, document),
        }
    }
    Ok((identities.into_iter().collect(), listed))
}

fn role(role: &RoleDetail) -> Result<Item, CallError> {
    let policies = attached(role.role_policy_list(), role.attached_managed_policies())?;
    Ok(Item::Principal(
        identity(required(role.arn())?, required(role.create_date)?)?,
        role.assume_role_policy_document().map(decode),
        of_principal(policies, role.permissions_boundary(), role.tags())?,
    ))
}

fn user(user: &UserDetail) -> Result<Item, CallError> {
    let policies = attached(user.user_policy_list(), user.attached_managed_policies())?;
    let policies = Attached { groups: user.group_list().to_vec(), ..policies };
    Ok(Item::Principal(
        identity(required(user.arn())?, required(user.create_date)?)?,
        None,
        of_principal(policies, user.permissions_boundary(), user.tags())?,
    ))
}

fn group(group: &GroupDetail) -> Result<Item, CallError> {
    let policies = attached(group.group_policy_list(), group.attached_managed_policies())?;
    let arn = required(group.arn.clone())?;
    Ok(Item::Group(required(group.group_name.clone())?, IamGroup { arn, policies }))
}

fn policy(policy: &ManagedPolicyDetail) -> Result<Item, CallError> {
    let default = policy.policy_version_list().iter().find(|version| version.is_default_version);
    let document = required(default.and_then(|version| version.document()))?;
    Ok(Item::Policy(required(policy.arn.clone())?, statements_that_matter(&decode(document))))
}

fn attached(inline: &[PolicyDetail], managed: &[AttachedPolicy]) -> Result<Attached, CallError> {
    let mut all = Attached::default();
    for policy in inline {
        let name = required(policy.policy_name.clone())?;
        let kept = statements_that_matter(&decode(required(policy.policy_document())?));
        all.inline.extend(kept.map(|document| (name, document)));
    }
    all.managed = required(managed.iter().map(|policy| policy.policy_arn.clone()).collect())?;
    Ok(all)
}

fn of_principal(
    policies: Attached,
    boundary: Option<&AttachedPermissionsBoundary>,
    tags: &[Tag],
) -> Result<Attached, CallError> {
    let boundary = boundary.map(|it| required(it.permissions_boundary_arn.clone())).transpose()?;
    let tags = Some(tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect());
    Ok(Attached { boundary, tags, ..policies })
}
