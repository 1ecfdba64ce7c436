//! Writes the RBAC objects as a manifest. The manifest never includes aws-auth, because applying
//! that ConfigMap would replace every row.

use itertools::Itertools;

use super::grant::{ClusterGrant, GROUP, Membership, Onboarding, RBAC};
use crate::remediate::code::comment;

pub(super) fn emit(onboarding: &Onboarding) -> String {
    let usage = "Apply this to each cluster, and put the principal in the group as shown for it.";
    let clusters = onboarding.grants.iter().map(|grant| grant.heading() + &membership(grant));
    let mut parts =
        [onboarding.preface(usage)].into_iter().chain(clusters).chain([RBAC.to_owned()]);
    parts.join("\n")
}

fn membership(grant: &ClusterGrant) -> String {
    let principal = &grant.principal;
    match &grant.membership {
        Membership::NewEntry => {
            comment(&format!("Create an access entry for {principal} with the group {GROUP}."))
        }
        Membership::ExistingEntry(entry) if !entry.groups.iter().any(|group| group == GROUP) => {
            comment(&format!("Add the group {GROUP} to the access entry of {principal}."))
        }
        Membership::NewEntryIfNoRow => grant.unread_row_advice(),
        Membership::NewRow => grant.row_advice(),
        Membership::ExistingEntry(_) | Membership::ExistingRow | Membership::MappedAccount => {
            String::new()
        }
    }
}
