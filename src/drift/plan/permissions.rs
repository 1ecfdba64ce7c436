//! Applies a plan to the identity policies of a snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::iam_changes::{Concern, IamChanges};
use super::unapplied::Unapplied;
use crate::access::iam::is_harmless_aws_policy;
use crate::drift::declared::{
    DependencyKind, Edit, Holder, HolderKind, Home, Permission, PlannedPolicy, UNKNOWN_DOCUMENT,
};
use crate::model::{Attached, IamGroup, IdentityPolicies, Reading, Snapshot};

/// The managed policies by ARN, at one time. `None` is one with no statement that matters.
type Documents<'a> = BTreeMap<&'a str, Option<Arc<str>>>;

fn policies_of<'f>(fleet: &'f mut Snapshot, home: &Home) -> Option<&'f mut IdentityPolicies> {
    match &mut fleet.accounts.get_mut(&home.account())?.identity_policies {
        Reading::Read { value, .. } => Some(value),
        _ => None,
    }
}

fn attached<'p>(policies: &'p mut IdentityPolicies, holder: &Holder) -> &'p mut Attached {
    let Holder { home, kind, name } = holder;
    match kind {
        HolderKind::Role => policies.roles.entry(name.to_lowercase()).or_default(),
        HolderKind::User => policies.users.entry(name.to_lowercase()).or_default(),
        HolderKind::Group => {
            let new =
                || IamGroup { arn: format!("{home}group/{name}"), policies: Attached::default() };
            &mut policies.groups.entry(name.clone()).or_insert_with(new).policies
        }
    }
}

/// Returns the document of a managed policy, which is empty if neither the plan nor the snapshot
/// has it.
fn document(arn: &str, planned: &Documents<'_>, fleet: &Snapshot) -> Option<Arc<str>> {
    if let Some(document) = planned.get(arn) {
        return document.clone();
    }
    let mut read =
        fleet.accounts.iter().filter_map(|(id, it)| Some((id, it.identity_policies.value()?)));
    let own =
        Home::of_arn(arn).and_then(|home| read.clone().find(|(id, _)| **id == home.account()));
    match own {
        Some((_, policies)) => policies.managed.get(arn).cloned(),
        None => (read.find_map(|(_, policies)| policies.managed.get(arn).cloned()))
            .or_else(|| (!is_harmless_aws_policy(arn)).then(|| UNKNOWN_DOCUMENT.into())),
    }
}

impl Permission {
    fn policy(&self) -> Option<&String> {
        if let Self::Managed(arn) | Self::Boundary(arn) = self { Some(arn) } else { None }
    }

    fn remove_from(&self, own: &mut Attached) {
        match self {
            Self::Inline { name, .. } => _ = own.inline.remove(name),
            Self::Managed(arn) => own.managed.retain(|other| other != arn),
            Self::Boundary(arn) => _ = own.boundary.take_if(|other| other == arn),
            Self::Group(name) => own.groups.retain(|other| other != name),
        }
    }

    fn add_to(&self, own: &mut Attached) {
        self.remove_from(own);
        match self.clone() {
            Self::Inline { name, document } => _ = own.inline.insert(name, document),
            Self::Managed(arn) => own.managed.push(arn),
            Self::Boundary(arn) => own.boundary = Some(arn),
            Self::Group(name) => own.groups.push(name),
        }
    }
}

impl<'a> IamChanges<'a> {
    fn permissions(
        &self,
        edit: Edit,
    ) -> impl Iterator<Item = (&'a str, Option<&'a Holder>, &'a Permission)> {
        self.all.iter().filter(move |it| it.edit() == edit).filter_map(|it| match &it.kind {
            DependencyKind::Permission { holder, permission } => {
                Some((&*it.address, holder.as_ref(), permission))
            }
            _ => None,
        })
    }

    fn policies(&self, edit: Edit) -> impl Iterator<Item = (&'a str, &'a PlannedPolicy)> {
        self.all.iter().filter(move |it| it.edit() == edit).filter_map(|it| match &it.kind {
            DependencyKind::ManagedPolicy(policy) => Some((&*it.address, policy)),
            _ => None,
        })
    }

    fn documents(&self, edits: &[Edit]) -> Documents<'a> {
        let policies = edits.iter().flat_map(|edit| self.policies(*edit));
        policies.map(|(_, policy)| (&*policy.arn, policy.document.clone())).collect()
    }

    /// Applies the policies and attachments. Returns the changes that bear on access, and those
    /// that could not be applied.
    pub(super) fn change_permissions(
        &self,
        fleet: &mut Snapshot,
    ) -> (Vec<Concern<'a>>, Vec<Unapplied>) {
        let (mut concerns, mut unapplied) = (Vec::new(), Vec::new());
        let [old, new] =
            [&[Edit::Keep][..], &[Edit::Keep, Edit::Write]].map(|it| self.documents(it));

        // A snapshot does not list who has a policy that did not matter, so the plan has to.
        for (_, holder, permission) in self.permissions(Edit::Keep) {
            let is_recreated = |who| self.deletion_of(&who).is_some();
            if let Some(holder) = holder.filter(|it| !it.principal().is_some_and(is_recreated))
                && let Some(policies) = policies_of(fleet, &holder.home)
            {
                permission.add_to(attached(policies, holder));
            }
        }
        for (address, policy) in self.policies(Edit::Write) {
            if old.get(&*policy.arn).is_some_and(|before| *before != policy.document) {
                let holders = self.holders_of(&policy.arn, fleet);
                let is_unknown = policy.document.as_deref() == Some(UNKNOWN_DOCUMENT);
                concerns
                    .extend(holders.iter().map(|it| Concern::of_holder(address, it, is_unknown)));
                if holders.len() < policy.attachments && policy.document.is_some() {
                    let cause = "changes a policy, and it is not known who has that policy";
                    unapplied.push(Unapplied::new(address, cause, Unapplied::REVIEW));
                }
            }
            let account = Home::of_arn(&policy.arn).and_then(|home| policies_of(fleet, &home));
            if let Some(policies) = account {
                policies.managed.remove(&policy.arn);
                policies.managed.extend(policy.document.clone().map(|it| (policy.arn.clone(), it)));
            }
        }

        for (edit, documents) in [(Edit::Remove, &old), (Edit::Write, &new)] {
            for (address, holder, permission) in self.permissions(edit) {
                let document = match permission {
                    Permission::Inline { document, .. } => Some(Arc::clone(document)),
                    other => other.policy().and_then(|arn| document(arn, documents, fleet)),
                };
                let matters = document.is_some()
                    || matches!(permission, Permission::Boundary(_) | Permission::Group(_));
                let Some(holder) = holder else {
                    let cause = "gives permissions to a principal that is known only after apply";
                    unapplied.extend(
                        matters.then(|| Unapplied::new(address, cause, Unapplied::APPLY_FIRST)),
                    );
                    continue;
                };
                let is_unknown =
                    edit == Edit::Write && document.as_deref() == Some(UNKNOWN_DOCUMENT);
                // A boundary on a new role can only narrow what its policies allow.
                let only_narrows = matches!(permission, Permission::Boundary(_))
                    && holder.principal().is_some_and(|who| self.creates(&who));
                if matters && !only_narrows {
                    concerns.push(Concern::of_holder(address, holder, is_unknown));
                }
                let Some(policies) = policies_of(fleet, &holder.home) else { continue };
                if edit == Edit::Remove {
                    permission.remove_from(attached(policies, holder));
                } else {
                    permission.add_to(attached(policies, holder));
                    policies.managed.extend(permission.policy().cloned().zip(document));
                }
            }
        }
        concerns.extend(self.remove_unlisted(fleet));
        (concerns, unapplied)
    }

    fn remove_unlisted(&self, fleet: &mut Snapshot) -> Vec<Concern<'a>> {
        let mut concerns = Vec::new();
        for dependency in &self.all {
            let DependencyKind::OnlyPolicies { holder, are_inline, names } = &dependency.kind
            else {
                continue;
            };
            let own = policies_of(fleet, &holder.home).map(|policies| attached(policies, holder));
            let is_changed = own.is_none_or(|own| {
                let before = own.clone();
                own.inline.retain(|name, _| !are_inline || names.contains(name));
                own.managed.retain(|arn| *are_inline || names.contains(arn));
                *own != before
            });
            let is_new = holder.principal().is_some_and(|who| self.creates(&who));
            concerns.extend(
                (is_changed && !is_new)
                    .then(|| Concern::of_holder(&dependency.address, holder, false)),
            );
        }
        concerns
    }

    /// Lists who has a managed policy, as an identity policy or as a boundary.
    fn holders_of(&self, arn: &str, fleet: &Snapshot) -> BTreeSet<Holder> {
        let holder = |home: &Home, kind, name: &str| Holder {
            home: home.clone(),
            kind,
            name: name.to_lowercase(),
        };
        let edits = [Edit::Keep, Edit::Remove].into_iter().flat_map(|edit| self.permissions(edit));
        let planned =
            edits.filter(|(.., permission)| permission.policy().is_some_and(|it| it == arn));
        let mut all: BTreeSet<_> = planned
            .filter_map(|(_, it, _)| it)
            .map(|it| holder(&it.home, it.kind, &it.name))
            .collect();
        let Some(home) = Home::of_arn(arn) else { return all };
        let account = fleet.accounts.get(&home.account());
        let Some(policies) = account.and_then(|it| it.identity_policies.value()) else {
            return all;
        };
        let listed = (policies.roles.iter().map(|(name, own)| (HolderKind::Role, name, own)))
            .chain(policies.users.iter().map(|(name, own)| (HolderKind::User, name, own)))
            .chain(
                policies.groups.iter().map(|(name, it)| (HolderKind::Group, name, &it.policies)),
            );
        let having =
            listed.filter(|(.., own)| own.managed.iter().chain(&own.boundary).any(|it| it == arn));
        all.extend(having.map(|(kind, name, _)| holder(&home, kind, name)));
        all
    }
}
