//! Reads a plan's roles and users, with their trust policies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::change::Change;
use super::nodes::lost_trust;
use crate::drift::declared::fields::text;
use crate::drift::declared::{
    Dependency, DependencyKind, Edit, Home, PlannedIdentity, UNKNOWN_DOCUMENT,
};
use crate::model::Principal;
use crate::parse::iam_policy::without_external_ids;

pub(super) const IDENTITIES: &[&str] =
    &["aws_iam_role", "aws_iam_user", "awscc_iam_role", "awscc_iam_user"];

/// `is_needed` says whether another change mentions a name, which it gets in lower case.
pub(super) fn read(all: &[&Change<'_>], is_needed: impl Fn(&str) -> bool) -> Vec<Dependency> {
    let key = |it: &PlannedIdentity| (it.home.clone(), it.is_user, it.name.to_lowercase());
    let created = all.iter().filter(|change| change.does("create"));
    let created: BTreeSet<_> =
        created.filter_map(|change| Some(key(&identity(change, &change.after.known)?))).collect();
    let mut found = Vec::new();
    for change in all {
        let mut add = |edit, identity| found.push(change.edit(edit, identity));
        let old = identity(change, &change.before);
        let new = identity(change, &change.after.known).filter(|_| change.writes());
        // A user can be renamed in place, after which its row no longer matches.
        let is_renamed = (old.as_ref().zip(new.as_ref()))
            .is_some_and(|(old, new)| (&old.name, &old.path) != (&new.name, &new.path));
        let is_gone = change.does("delete") || is_renamed;
        if let Some(old) = old.as_ref().filter(|_| is_gone) {
            let arn = change.before["arn"].as_str().and_then(|arn| arn.parse::<Principal>().ok());
            let principal = arn.unwrap_or_else(|| old.principal());
            // A resource that is destroyed may not show which provider had it.
            let is_recreated = [old.home.clone(), Home::default()]
                .into_iter()
                .any(|home| created.contains(&(home, old.is_user, old.name.to_lowercase())));
            add(Edit::Remove, DependencyKind::Identity { principal, is_recreated });
        }
        let written = new.and_then(|new| {
            let trust_policy = new.trust_policy.or_else(|| unknown_trust(change));
            let is_hidden = change.after.is_partly_unknown("/tags")
                || ["/tags", "/tags_all"].iter().any(|it| change.planned.is_sensitive(it));
            let tags = tags(&change.after.known).filter(|_| !is_hidden);
            match old.as_ref().filter(|_| !is_gone) {
                None => Some(PlannedIdentity { is_new: true, trust_policy, tags, ..new }),
                Some(old) => {
                    let trust_policy =
                        trust_policy.filter(|it| old.trust_policy.as_ref() != Some(it));
                    let tags = tags.filter(|it| self::tags(&change.before).as_ref() != Some(it));
                    (trust_policy.is_some() || tags.is_some()).then_some(PlannedIdentity {
                        trust_policy,
                        tags,
                        ..new
                    })
                }
            }
        });
        let is_listed = |old: &PlannedIdentity| {
            !is_gone && (written.is_some() || is_needed(&old.name.to_lowercase()))
        };
        if let Some(old) = old.filter(is_listed) {
            add(Edit::Keep, DependencyKind::ManagedIdentity(old));
        }
        if let Some(written) = written {
            add(Edit::Write, DependencyKind::ManagedIdentity(written));
        }
        lost_trust(change).filter(|_| !is_gone).into_iter().for_each(|it| add(Edit::Write, it));
    }
    found
}

pub(super) fn name_in(values: &Value) -> Option<String> {
    ["name", "role_name", "user_name"].iter().find_map(|field| text(&values[field]))
}

fn identity(change: &Change<'_>, values: &Value) -> Option<PlannedIdentity> {
    let of_arn = values["arn"].as_str().and_then(|arn| arn.parse::<Principal>().ok());
    let path = values["path"].as_str().map(|path| path.trim_start_matches('/').to_owned());
    let mut policies = ["assume_role_policy", "assume_role_policy_document"].into_iter();
    let trust_policy = policies.find_map(|field| values[field].as_str());
    Some(PlannedIdentity {
        name: name_in(values).or_else(|| Some(of_arn.as_ref()?.name.clone()))?,
        is_user: change.planned.type_name.ends_with("_user"),
        is_new: false,
        home: values["arn"]
            .as_str()
            .and_then(Home::of_arn)
            .filter(Home::is_known)
            .unwrap_or_else(|| change.home.clone()),
        path: path.or(of_arn.map(|arn| arn.path)).unwrap_or_default(),
        trust_policy: trust_policy.map(|policy| without_external_ids(policy).into()),
        tags: None,
    })
}

fn unknown_trust(change: &Change<'_>) -> Option<Arc<str>> {
    let mut pointers = ["/assume_role_policy", "/assume_role_policy_document"].into_iter();
    pointers.any(|pointer| change.after.is_unknown(pointer)).then(|| UNKNOWN_DOCUMENT.into())
}

/// `tags_all` adds the provider's default tags.
fn tags(values: &Value) -> Option<BTreeMap<String, String>> {
    let maps = ["tags", "tags_all"].into_iter().filter_map(|field| values[field].as_object());
    let pairs = maps.flatten().map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())));
    pairs.collect()
}
