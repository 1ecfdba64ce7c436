//! Models EKS during a migration, and measures access without using the planner's comparison.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::generate::NOW;
use crate::access::{Access, Effective, Purpose};
use crate::model::{
    AccessEntry, Cluster, EntryType, Mode, Principal, PrincipalKey, RbacSubject, Reading, Snapshot,
};
use crate::remediate::migrate::Plan;
use crate::remediate::migrate::step::Action;
use crate::remediate::migrate::translate::admin_binding;

pub(super) struct Model<'a> {
    pub cluster: Cluster,
    plan: &'a Plan,
}

fn value<T>(reading: &mut Reading<T>) -> &mut T {
    let Reading::Read { value, .. } = reading else { panic!("not read") };
    value
}

pub(super) fn set_mode(cluster: &mut Cluster, mode: Mode) {
    value(&mut cluster.details).mode = mode;
}

impl<'a> Model<'a> {
    pub(super) fn new(cluster: Cluster, plan: &'a Plan) -> Self {
        Self { cluster, plan }
    }

    /// Calls `check` after each API call of the step.
    pub(super) fn apply(&mut self, action: Action, check: &mut dyn FnMut(&Cluster)) {
        let plan = self.plan;
        let temporary = plan.temporary_group.as_deref();
        match action {
            Action::BackUp | Action::Verify | Action::ByHand => {}
            Action::EnableEntries => self.enable_entries(),
            Action::Bind => {
                for binding in temporary.map(admin_binding).iter().chain(&plan.bindings) {
                    value(&mut self.cluster.rbac).bindings.push(Arc::new(binding.clone()));
                    check(&self.cluster);
                }
            }
            Action::DeleteEntries => {
                for stale in &plan.stale {
                    let index = self.find(&stale.principal).expect("an entry to delete");
                    value(&mut self.cluster.entries).remove(index);
                    check(&self.cluster);
                }
            }
            Action::CreateEntries => {
                for whole in &plan.new_entries {
                    let mut entry = AccessEntry { policies: Vec::new(), ..whole.clone() };
                    entry.groups.extend(plan.temporary_group_of(whole).map(str::to_owned));
                    self.create(entry);
                    check(&self.cluster);
                }
            }
            Action::AttachPolicies => {
                for whole in plan.new_admins() {
                    self.entry(&whole.principal).policies.clone_from(&whole.policies);
                    check(&self.cluster);
                }
            }
            Action::DropTemporaryGroup => {
                for whole in plan.new_admins() {
                    self.entry(&whole.principal).groups.clone_from(&whole.groups);
                    check(&self.cluster);
                }
                value(&mut self.cluster.rbac)
                    .bindings
                    .retain(|binding| Some(&*binding.name) != temporary);
            }
            Action::RemoveRows => {
                value(&mut self.cluster.aws_auth).data = plan.trimmed_aws_auth.clone().unwrap();
            }
            Action::SwitchToApi => {
                assert_eq!(self.cluster.mode(), Some(Mode::ApiAndConfigMap));
                set_mode(&mut self.cluster, Mode::Api);
            }
        }
        check(&self.cluster);
    }

    fn enable_entries(&mut self) {
        let uses = Access::resolve(&self.cluster, &Snapshot::empty(NOW)).unwrap().node_uses;
        let by_eks = uses.values().map(|uses| AccessEntry::for_nodes(&uses[0].role, uses[0].kind));
        self.cluster.entries = Reading::Read { at: NOW, value: by_eks.collect() };
        set_mode(&mut self.cluster, Mode::ApiAndConfigMap);
    }

    fn find(&self, principal: &Principal) -> Option<usize> {
        self.cluster.entries.items().unwrap().iter().position(|entry| entry.principal == *principal)
    }

    fn entry(&mut self, principal: &Principal) -> &mut AccessEntry {
        let index = self.find(principal).expect("an entry to change");
        &mut value(&mut self.cluster.entries)[index]
    }

    /// Creates an entry, and panics if EKS would refuse it.
    fn create(&mut self, entry: AccessEntry) {
        assert_eq!(self.find(&entry.principal), None, "a second entry");
        assert!(!entry.principal.name.starts_with("AWSServiceRoleFor"));
        if entry.entry_type == EntryType::Standard {
            let (lead, session) = entry.username.split_once("{{").unwrap_or((&entry.username, ""));
            assert!(!lead.is_empty() && !lead.starts_with("system:") && !lead.starts_with("eks:"));
            assert!(
                session.is_empty() || (lead.contains(':') && session.starts_with("SessionName"))
            );
            assert!(
                entry
                    .groups
                    .iter()
                    .all(|group| !group.starts_with("system:") && !group.contains("{{"))
            );
        } else {
            assert_eq!(entry.principal.account, self.cluster.arn.account);
        }
        value(&mut self.cluster.entries).push(AccessEntry { created_at: Some(NOW), ..entry });
    }
}

/// What each principal can do.
pub(super) struct AccessSummary {
    by_principal: BTreeMap<PrincipalKey, BTreeSet<String>>,
    /// The admins who are people, and not nodes or services.
    pub admins: BTreeSet<PrincipalKey>,
    pub node_roles: BTreeSet<PrincipalKey>,
}

const ADMIN: &str = "admin";

impl AccessSummary {
    pub(super) fn of(cluster: &Cluster, fleet: &Snapshot) -> Self {
        let access = Access::resolve(cluster, fleet).unwrap();
        let admins =
            access.working().filter(|(who, now)| who.purpose == Purpose::People && now.is_admin());
        let nodes = access
            .working()
            .filter(|(who, _)| who.row_grant().is_some_and(|row| row.is_for_nodes()))
            .map(|(who, _)| who.principal.key());
        Self {
            by_principal: access
                .working()
                .map(|(who, now)| (who.principal.key(), abilities(now)))
                .collect(),
            admins: admins.map(|(who, _)| who.principal.key()).collect(),
            node_roles: nodes.chain(access.node_uses.keys().cloned()).collect(),
        }
    }

    /// Returns the principals that can do something here that they cannot do in `other`.
    pub(super) fn beyond(&self, other: &Self) -> Vec<PrincipalKey> {
        let has_more = |(key, mine): &(&PrincipalKey, &BTreeSet<String>)| {
            other.by_principal.get(key).is_none_or(|theirs| {
                mine.difference(theirs)
                    .any(|ability| ability.starts_with("node") || !theirs.contains(ADMIN))
            })
        };
        self.by_principal.iter().filter(has_more).map(|(key, _)| key.clone()).collect()
    }
}

fn abilities(effective: &Effective) -> BTreeSet<String> {
    let grant = &effective.grant;
    let has = |group: &str| grant.groups.contains(group);
    let is_whole_node = has("system:nodes") && has("system:bootstrappers");
    let node: &[&str] =
        match (&grant.entry_type, &*grant.username) {
            (Some(EntryType::Ec2Linux), _) => &["linux"],
            (Some(EntryType::Ec2Windows), _) => &["linux", "windows"],
            (Some(EntryType::FargateLinux), _) => &["fargate"],
            (Some(EntryType::HybridLinux), _) => &["hybrid"],
            (None, "system:node:{{EC2PrivateDNSName}}") if is_whole_node => {
                if has("eks:kube-proxy-windows") { &["linux", "windows"] } else { &["linux"] }
            }
            (None, "system:node:{{SessionName}}") if is_whole_node => {
                if has("system:node-proxier") { &["fargate"] } else { &["hybrid"] }
            }
            _ => &[],
        };
    let roles = effective.bindings.iter().map(|bound| match &bound.subject {
        // If the username contains a session name, a binding to it applies only to that session.
        RbacSubject::User(name) if bound.by_session_name => {
            format!("{} as {}", bound.binding.role, name.trim_start_matches("migrated:"))
        }
        _ => format!("{} in {:?}", bound.binding.role, bound.binding.namespace),
    });
    (node.iter().map(|kind| format!("node {kind}")))
        .chain(roles)
        .chain(grant.policies.iter().map(ToString::to_string))
        .chain(effective.is_admin().then(|| ADMIN.to_owned()))
        .collect()
}
