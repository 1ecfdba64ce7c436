//! Decides whether a mapped role or user exists in IAM.
//!
//! IAM and a cluster are read at different times. A principal counts as deleted only if IAM was
//! listed after the mapping was seen.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::{
    AccessEntry, Cluster, Identity, Principal, PrincipalKey, PrincipalKind, Reading, Snapshot,
    Source,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Existence {
    /// The account's IAM was not read, or the principal is neither a role nor a user.
    Unknown,
    /// The principal may have been created, or its access entry replaced, between the reading of
    /// IAM and the reading of the cluster.
    Undecided,
    /// IAM has a role or user of that name. The identity has its real path.
    Exists(Identity),
    Deleted,
}

/// The existence to assume for some principals, whatever the snapshot says.
pub(crate) type Assumed = BTreeMap<PrincipalKey, Existence>;

impl Existence {
    /// Looks up a principal that was in use at the time `since`. If IAM was listed before that
    /// time, a missing principal may be new and not deleted.
    pub(crate) fn of(principal: &Principal, since: Option<Timestamp>, fleet: &Snapshot) -> Self {
        let iam = fleet.accounts.get(&principal.account).map(|account| &account.iam);
        let (Some(Reading::Read { at, value: iam }), PrincipalKind::Role | PrincipalKind::User) =
            (iam, principal.kind)
        else {
            return Self::Unknown;
        };
        match iam.by_name(principal) {
            Some(real) if real.arn.partition == principal.partition => Self::Exists(real),
            _ if since > Some(*at) => Self::Undecided,
            _ => Self::Deleted,
        }
    }

    /// Anyone can give a role the name of a service-linked one, so it must also have the service's
    /// path. Rows and logs leave the path out, and the name has to do while IAM is unread.
    pub(super) fn may_be_service_linked(&self, principal: &Principal) -> bool {
        principal.is_service_linked()
            && !matches!(self, Self::Exists(real) if !real.arn.has_service_path())
    }

    pub(crate) fn is_known(&self) -> bool {
        matches!(self, Self::Exists(_) | Self::Deleted)
    }
}

/// The times at which a cluster's mappings were seen.
pub(super) struct MappingTimes {
    rows: Option<Timestamp>,
    accounts: Option<Timestamp>,
    entries: Option<Timestamp>,
}

impl MappingTimes {
    pub(super) fn of(cluster: &Cluster, fleet: &Snapshot) -> Self {
        let seen = |source| match cluster.read_by(source) {
            until if cluster.read_until.contains_key(&source) => until,
            // The reading is a copy, or comes from a release that listed IAM only at the start of a
            // scan.
            at => at.map(|at| at.min(cluster.merged_from.unwrap_or(fleet.taken_at))),
        };
        let managers = cluster.aws_auth.value().into_iter().flat_map(|map| &map.managers);
        let written = managers.filter_map(|manager| manager.time).max();
        let rows = seen(Source::AwsAuth).max(written.min(cluster.read_by(Source::AwsAuth)));
        let entries = cluster.read_by(Source::AccessEntries);
        Self { rows, accounts: rows.max(seen(Source::Rbac)), entries }
    }

    /// Decides whether a mapped principal exists. A principal with neither a row nor an entry is
    /// one that `mapAccounts` admits and a binding names.
    pub(super) fn existence(
        &self,
        principal: &Principal,
        has_row: bool,
        entry: Option<&AccessEntry>,
        fleet: &Snapshot,
    ) -> Existence {
        let Some(entry) = entry else {
            return Existence::of(
                principal,
                if has_row { self.rows } else { self.accounts },
                fleet,
            );
        };
        // A row also works for a principal that is recreated under the same name. An entry does
        // not.
        match Existence::of(principal, entry.created_at.max(self.rows.filter(|_| has_row)), fleet) {
            Existence::Exists(real) if self.entries.is_some_and(|read| real.created_at > read) => {
                Existence::Undecided
            }
            existence => existence,
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::access::Access;
    use crate::testing::{Fleet, MEMBER, NOW, Row, config_map, role};

    #[test]
    fn a_later_snapshot_of_another_account_leaves_a_deleted_role_deleted() {
        let after = |minutes| NOW + SignedDuration::from_mins(minutes);
        let cluster = config_map("prod").row(Row::admin(&role("Gone")));
        let mut first = Fleet::new().delete_principal(&role("Gone")).snapshot([&cluster]);
        if let Reading::Read { at, .. } = &mut first.clusters[0].aws_auth {
            *at = after(1);
        }
        let mut second = Fleet::new().account(MEMBER).at(after(10)).snapshot([]);
        second.accounts.retain(|id, _| id.to_string() == MEMBER);
        let both = Snapshot::merge(vec![first, second], SignedDuration::MAX, after(20)).unwrap();
        let access = Access::resolve(&both.clusters[0], &both).unwrap();
        assert!(access.principals().any(|who| who.existence == Existence::Deleted));
    }
}
