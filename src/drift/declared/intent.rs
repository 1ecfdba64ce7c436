//! Holds everything that the sources of one cluster declare, and compares live access with it.

use std::collections::{BTreeMap, BTreeSet};

use wildmatch::WildMatch;

use super::doubts::Doubts;
use super::refusal::{Refusal, Refused};
use super::{Body, Entry, Side};
use crate::access::{
    Access, Difference, Grant, Limit, PrincipalAccess, Relation, StandardGrant, Via, is_node_group,
};
use crate::model::{
    AccessPolicy, EntryType, Freshness, Mode, Principal, PrincipalKey, PrincipalKind,
};
use crate::parse::aws_auth::{AwsAuth, DataKey, Row};

/// Names a resource and its file.
pub(crate) type Label = String;

#[derive(Debug, Clone, Default)]
pub(crate) struct Declared {
    pub modes: BTreeMap<Mode, Label>,
    /// Whether EKS was asked to create an admin entry for the cluster's creator. This is `None` if
    /// no source declares the cluster.
    creator_is_admin: Option<bool>,
    pub doubts: Doubts,
    /// The resources that EKS refuses, whatever else is declared.
    pub(super) refused: Vec<Refusal>,
    pub owners: Vec<Owner>,
    pub entries: BTreeMap<PrincipalKey, Vec<(Entry, Label)>>,
    pub policies: BTreeMap<PrincipalKey, Vec<(Principal, AccessPolicy, Label)>>,
    /// The type and the role name pattern of each entry that eksctl creates for nodes.
    node_entries: Vec<(EntryType, WildMatch)>,
    /// The files that manage each side.
    pub(super) files: BTreeMap<Side, BTreeSet<String>>,
    /// The sides for which something is declared but unknown.
    pub(super) incomplete: BTreeSet<Side>,
}

/// A resource that writes one key of aws-auth.
#[derive(Debug, Clone)]
pub(crate) struct Owner {
    pub label: Label,
    pub key: DataKey,
    /// Whether the resource replaces the key's whole text. eksctl and Cluster API only add rows.
    pub overwrites: bool,
    /// What the authenticator would load from the key, or `None` if that is unknown.
    pub content: Option<AwsAuth>,
    /// The rows of `content`, by ARN in lower case.
    pub rows: BTreeMap<String, Row>,
    /// If `content` is unknown only in the ARNs or usernames of some rows, these are their grants.
    /// An unknown username is empty.
    pub(super) unknown_rows: Vec<Grant>,
}

/// Maps each ARN, as written but in lower case, to the row that takes precedence. Unlike effective
/// access, this keeps the rows that no caller matches, such as a row with a node role's path.
pub(crate) fn rows_by_arn(aws_auth: &AwsAuth) -> BTreeMap<String, &Row> {
    let by_precedence = aws_auth.users.iter().chain(&aws_auth.roles);
    by_precedence.map(|row| (row.arn.to_lowercase(), row)).collect()
}

impl Declared {
    /// Returns `None` if no source declares a mode, or if two sources disagree.
    pub(crate) fn mode(&self) -> Option<Mode> {
        self.modes.keys().next().copied().filter(|_| self.modes.len() == 1)
    }

    /// EKS makes an admin entry for the cluster's creator, unless the code turns that off.
    pub(crate) fn expects_creators_entry(&self) -> bool {
        self.creator_is_admin != Some(false)
    }

    /// Whether the owner surely writes no row that lets the nodes of this live row join.
    pub(crate) fn lacks_node_row(&self, owner: &Owner, live: &Row) -> bool {
        let may_serve = |grant: &Grant| {
            let mut needed = live.groups.iter().filter(|group| is_node_group(group));
            needed.all(|group| grant.groups.contains(group))
                && (grant.username.is_empty() || grant.username == live.username)
        };
        // The known rows of a partly unknown key belong to a second owner with the same label.
        (owner.content.is_some() || !owner.unknown_rows.is_empty())
            && !self.rows(&live.arn).any(|(_, of)| of.label == owner.label && of.key == owner.key)
            && !owner.unknown_rows.iter().any(may_serve)
    }

    /// If a part is unknown, the rest can raise findings but must not resolve any.
    pub(crate) fn freshness(&self) -> Freshness {
        if self.incomplete.is_empty() { Freshness::Current } else { Freshness::Copy }
    }

    /// Returns the files that manage this side, unless part of the side is unknown. Access that
    /// these files leave out is undeclared.
    pub(crate) fn covering(&self, side: Side) -> Option<&BTreeSet<String>> {
        self.files.get(&side).filter(|_| !self.incomplete.contains(&side))
    }

    /// Yields the resources that write the whole text of this key.
    pub(crate) fn overwriters(&self, key: DataKey) -> impl Iterator<Item = &Owner> {
        self.owners.iter().filter(move |owner| owner.key == key && owner.overwrites)
    }

    /// Yields every declared row with this ARN.
    pub(crate) fn rows(&self, arn: &str) -> impl Iterator<Item = (&Row, &Owner)> {
        let arn = arn.to_lowercase();
        self.owners.iter().filter_map(move |owner| Some((owner.rows.get(&arn)?, owner)))
    }

    pub(crate) fn maps_account(&self, account: &str) -> bool {
        let contents = self.owners.iter().filter_map(|owner| owner.content.as_ref());
        contents.flat_map(|content| &content.accounts).any(|row| row.account == account)
    }

    pub(crate) fn policies_of(&self, key: &PrincipalKey) -> impl Iterator<Item = &AccessPolicy> {
        self.policies.get(key).into_iter().flatten().map(|(_, policy, _)| policy)
    }

    /// Lists what EKS refuses. Anything that the cluster has as it is declared is left out, because
    /// a manifest may be an export of an entry that AWS made.
    pub(crate) fn refusals(&self, access: &Access) -> Vec<Refusal> {
        let live = |who: &Principal| access.get(&who.key())?.entry.as_ref();
        let by_itself = self.refused.iter().filter(|refusal| {
            !refusal.principal().and_then(live).is_some_and(|it| refusal.is_disproved_by(it))
        });
        let associations = self.policies.values().flatten().filter_map(|(who, policy, label)| {
            let live = live(who);
            if live.is_some_and(|entry| entry.policies.contains(policy)) {
                return None;
            }
            let declared = self.entries.get(&who.key()).and_then(|entries| entries.first());
            let kind = declared.map(|(entry, _)| &entry.kind).or(live.map(|it| &it.entry_type));
            Some(Refusal {
                label: label.clone(),
                limit: Limit::of_association(kind.unwrap_or(&EntryType::Standard), policy)?,
                subject: Refused::Policy(who.clone(), policy.name.clone()),
            })
        });
        by_itself.cloned().chain(associations).collect()
    }

    /// Whether the sources account for this principal's present access. `now` is `None` if the
    /// principal has neither a row nor an entry. `was` is where its earlier access came from; only
    /// a source that covers that side can explain a loss.
    pub(crate) fn explains(
        &self,
        principal: &Principal,
        now: Option<&PrincipalAccess>,
        was: Option<Via>,
        access: &Access,
    ) -> bool {
        let now = now.map(PrincipalAccess::configured);
        let holds_what_is_declared = match &now {
            Some((Via::AccessEntry, grant)) => return self.declares_entry(principal, grant),
            Some((Via::AwsAuth, grant)) => {
                self.rows(principal.key().as_str()).any(|(row, _)| Grant::from(row) == *grant)
            }
            Some((Via::MapAccounts, _)) => self.maps_account(&principal.account.to_string()),
            None => was.is_some(),
        };
        // If the principal's earlier source of access took precedence over its present one, the
        // principal has lost the earlier one. The files must explain that loss too.
        let via = now.map(|(via, _)| via);
        let lost =
            was.filter(|was| Some(*was) != via && via.is_none_or(|_| *was != Via::MapAccounts));
        holds_what_is_declared
            && !self.entries.contains_key(&principal.key())
            && lost.is_none_or(|lost| self.removes(principal, lost, access))
    }

    /// Whether `live` may be the standard entry that eksctl creates for its declared nodes.
    pub(crate) fn may_imply(&self, role: &Principal, live: &Grant) -> bool {
        self.node_entry_patterns(role, live).next().is_some()
    }

    /// Yields the role name patterns of the node entries that match this role and grant.
    fn node_entry_patterns(
        &self,
        role: &Principal,
        live: &Grant,
    ) -> impl Iterator<Item = &WildMatch> {
        let fitting = self.node_entries.iter().filter(|(kind, name)| {
            live.entry_type.as_ref() == Some(kind)
                && name.matches(&role.name)
                && StandardGrant::Node.covers(role, live)
        });
        fitting.map(|(_, name)| name)
    }

    fn declares_entry(&self, principal: &Principal, live: &Grant) -> bool {
        let key = principal.key();

        let entry_matches = match self.entries.get(&key) {
            Some(entries) => entries.iter().any(|(entry, _)| entry.matches(live)),
            None => self.policies.contains_key(&key) && live.groups.is_empty(),
        };
        let policies = Difference::of_policies(principal, self.policies_of(&key), &live.policies);
        // A file that does not name the role of its nodes explains no change.
        let is_implied =
            self.node_entry_patterns(principal, live).any(|name| name.pattern() != "*");
        (entry_matches && policies.relation() == Relation::Same) || is_implied
    }

    /// Whether the files manage the source of the principal's earlier access, and leave the
    /// principal out.
    fn removes(&self, principal: &Principal, was: Via, access: &Access) -> bool {
        let key = match was {
            Via::AccessEntry => return self.covering(Side::Entries).is_some(),
            _ if !access.mode.uses_aws_auth() => return self.mode() == Some(access.mode),
            Via::MapAccounts => DataKey::Accounts,
            Via::AwsAuth if principal.kind == PrincipalKind::Role => DataKey::Roles,
            Via::AwsAuth => DataKey::Users,
        };
        let is_declared = self.rows(principal.key().as_str()).next().is_some()
            || (was == Via::MapAccounts && self.maps_account(&principal.account.to_string()));
        // eksctl leaves node rows implicit, so leaving a principal out removes nothing.
        self.covering(Side::AwsAuth).is_some()
            && self.overwriters(key).next().is_some()
            && !is_declared
    }

    pub(super) fn mark_incomplete(&mut self) {
        self.incomplete.extend([Side::Mode, Side::AwsAuth, Side::Entries]);
    }

    /// Adds what a resource declares. A writer of aws-auth is ignored here, because `add_owner`
    /// adds it.
    pub(super) fn add(&mut self, body: &Body, label: Label) {
        match body {
            Body::Cluster { mode, creator_is_admin, .. } => {
                self.modes.extend(mode.map(|mode| (mode, label)));
                self.creator_is_admin = self.creator_is_admin.max(Some(*creator_is_admin));
            }
            Body::Entry(entry) => {
                let entries = self.entries.entry(entry.principal.key()).or_default();
                entries.push((entry.as_coded(), label));
            }
            Body::Policy { principal, policy } => {
                let policies = self.policies.entry(principal.key()).or_default();
                policies.push((principal.clone(), policy.clone(), label));
            }
            Body::NodeEntry { entry_type, role_name } => {
                self.node_entries
                    .push((entry_type.clone(), WildMatch::new_case_insensitive(role_name)));
            }
            Body::AwsAuth(_) | Body::Nodes { .. } | Body::Refused { .. } | Body::Unknown { .. } => {
            }
        }
    }
}
