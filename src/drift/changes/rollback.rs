//! Works out what to write to restore an earlier revision of aws-auth.

use std::collections::BTreeMap;

use super::rows::Data;
use super::{Changes, Revision};
use crate::access::{Grant, StandardGrant, winning_rows};
use crate::model::Principal;
use crate::parse::aws_auth::{AwsAuth, DataKey, Row, render_rows};

/// The field manager under which a printed rollback writes. The admission policy of `guardrails`
/// lets such a write through.
pub(crate) const ROLLBACK_MANAGER: &str = "rollback";

pub(crate) struct Rollback {
    /// The revision's data, with the rows of the `kept` roles added.
    pub data: Data,
    /// The data keys that were added after the revision, and that the rollback removes.
    pub removed_keys: Vec<String>,
    /// The node roles that EKS mapped after the revision. The rollback keeps their rows.
    pub kept: Vec<Principal>,
    /// The principals who get back a row that is not their accepted access.
    pub unaccepted: Vec<Principal>,
}

fn parse(data: Option<&Data>) -> AwsAuth {
    data.and_then(|data| AwsAuth::parse(data).ok()).unwrap_or_default()
}

impl Changes {
    pub(crate) fn rollback(&self, revision: &Revision) -> Rollback {
        let mut data = revision.data().cloned().unwrap_or_default();
        let latest = self.timeline.revisions.last().and_then(Revision::data);
        let old = parse(Some(&data));
        let new = parse(latest);
        let old_rows = winning_rows(&old);
        let new_rows = winning_rows(&new);

        // Look for EKS's node rows in every later revision, because a typo may hide them in the
        // latest one.
        let since = self.timeline.revisions.iter().filter(|later| later.number > revision.number);
        let mut added = BTreeMap::new();
        for later in since.map(|later| parse(later.data())) {
            for (key, (role, row)) in winning_rows(&later) {
                let is_by_eks = self.accepted(&key).is_some_and(|accepted| accepted.made_by_aws);
                if is_by_eks
                    && !old_rows.contains_key(&key)
                    && StandardGrant::Node.covers(&role, &row.into())
                {
                    added.insert(key, (role, row.clone()));
                }
            }
        }
        let (mut kept, rows): (Vec<_>, Vec<_>) = added.into_values().unzip();
        if !rows.is_empty() && !append(&mut data, &old, &rows) {
            kept.clear();
        }

        let restored = old_rows.iter().filter(|(key, (_, row))| {
            let grant = Grant::from(*row);
            let is_harmless = |accepted: &super::RecordedAccess| {
                accepted.grant.entry_type.is_some() || accepted.grant == grant
            };
            new_rows.get(*key).is_none_or(|(_, now)| Grant::from(*now) != grant)
                && (self.first_edit.is_some() || !self.accepted(key).is_some_and(is_harmless))
        });
        let keys = latest.into_iter().flat_map(Data::keys);
        Rollback {
            removed_keys: keys.filter(|key| !data.contains_key(*key)).cloned().collect(),
            unaccepted: restored.map(|(_, (principal, _))| principal.clone()).collect(),
            kept,
            data,
        }
    }
}

/// Adds the rows to `mapRoles`. The existing text is kept if the rows can be appended to it, and is
/// rendered afresh otherwise. Returns false, and changes nothing, if the rows load in neither form.
fn append(data: &mut Data, old: &AwsAuth, rows: &[Row]) -> bool {
    let key = DataKey::Roles;
    let text = data.get(key.as_str()).map_or("", |text| text.trim_end());
    let appended =
        format!("{text}\n{}", render_rows(key, rows)).trim_start_matches('\n').to_owned();
    let loads = |text: &String| {
        parse(Some(&Data::from([(key.as_str().to_owned(), text.clone())]))).roles.len()
            == old.roles.len() + rows.len()
    };
    let text = [appended, render_rows(key, old.roles.iter().chain(rows))].into_iter().find(loads);
    text.map(|text| data.insert(key.as_str().to_owned(), text)).is_some()
}
