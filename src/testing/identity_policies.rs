//! Converts the builders' identity policies and SCPs to what a scan keeps of them.

use std::collections::{BTreeMap, BTreeSet};

use super::builders::policies::{Policies, ROOT, Scp};
use crate::access::iam::{ListedPolicies, statements_that_matter};
use crate::model::{
    AccountId, Attached, ControlPolicies, ControlPolicy, Iam, IamGroup, IdentityPolicies,
    PrincipalKey, PrincipalKind,
};

pub(super) fn identity_policies(
    iam: &Iam,
    set: &BTreeMap<PrincipalKey, Policies>,
) -> IdentityPolicies {
    let mut listed = ListedPolicies::default();
    for who in iam.matching(|_| true) {
        let own = set.get(&who.key()).cloned().unwrap_or_default();
        for (arn, document) in own.documents() {
            listed.add_managed(arn.clone(), statements_that_matter(document));
        }
        let all = &mut listed.policies;
        all.groups.extend(own.groups.iter().map(|(name, policies)| {
            let arn = format!("arn:aws:iam::{}:group/{name}", who.account);
            (name.clone(), IamGroup { arn, policies: attached(policies) })
        }));
        let by_name = if who.kind == PrincipalKind::Role { &mut all.roles } else { &mut all.users };
        by_name.insert(who.name.to_lowercase(), attached(&own));
    }
    listed.kept(iam)
}

fn attached(own: &Policies) -> Attached {
    let inline = own.inline.iter();
    Attached {
        inline: inline
            .filter_map(|(name, it)| Some((name.clone(), statements_that_matter(it)?)))
            .collect(),
        managed: own.managed.keys().cloned().collect(),
        groups: own.groups.keys().cloned().collect(),
        boundary: own.boundary.as_ref().map(|(arn, _)| arn.clone()),
        tags: Some(own.tags.clone()),
    }
}

pub(super) fn control_policies(scps: &[Scp], members: &BTreeSet<AccountId>) -> ControlPolicies {
    let targets = members.iter().map(ToString::to_string).chain([ROOT.to_owned()]);
    let attached = targets.map(|target| {
        let ids = scps.iter().filter(|scp| scp.is_attached_to(&target)).map(Scp::id).collect();
        (target, ids)
    });
    let policies = scps.iter().map(|scp| {
        let document = statements_that_matter(&scp.document);
        (scp.id(), ControlPolicy { name: scp.name.clone(), document })
    });
    ControlPolicies {
        management_account: AccountId::NONE,
        are_enabled: true,
        attached: attached.collect(),
        policies: policies.collect(),
    }
}
