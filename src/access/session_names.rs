//! Decides whether a role's callers can have a session with a given name.
//!
//! Most callers choose their session name. Identity Center chooses it for its own roles, and uses
//! the person's username.

use std::collections::BTreeSet;

use super::Existence;
use super::permissions::Decision;
use super::template::Template;
use crate::model::{Principal, PrincipalKey, Snapshot};

/// The control plane's users whose names are also valid session names.
const CONTROL_PLANE: [&str; 3] =
    ["kube-apiserver", "kube-apiserver-kubelet-client", "kubernetes-admin"];

#[derive(Debug, Clone, Default)]
pub(super) struct SessionNames {
    /// The bound names that are also the username of a person, or `None` if Identity Center was not
    /// read.
    people: Option<BTreeSet<String>>,
    /// The mapped roles that are named like Identity Center's, but that IAM shows not to be.
    imitations: BTreeSet<PrincipalKey>,
}

impl SessionNames {
    pub(super) fn new<'a>(
        bound_names: impl Iterator<Item = &'a str>,
        mapped: impl Iterator<Item = Principal>,
        fleet: &Snapshot,
    ) -> Self {
        let bound: BTreeSet<_> = bound_names.filter(|name| is_ambiguous(name)).collect();
        let people = fleet.people().map(|directory| {
            let names = directory.users.values().map(|person| &person.name);
            let names = names.take_while(|_| !bound.is_empty());
            names.filter(|name| bound.contains(name.as_str())).cloned().collect()
        });
        let is_imitation = |role: &Principal| {
            role.permission_set().is_some()
                && matches!(
                    Existence::of(role, None, fleet),
                    Existence::Exists(real) if !real.arn.is_of_identity_center()
                )
        };
        Self { people, imitations: mapped.filter(is_imitation).map(|role| role.key()).collect() }
    }

    /// Decides whether the template, which matches `name`, turns into it for some caller.
    pub(super) fn can_be(&self, role: &Principal, template: &Template, name: &str) -> Decision {
        let callers_choose =
            role.permission_set().is_none() || self.imitations.contains(&role.key());
        // A bound name that has the template's fixed text was written for this mapping.
        if callers_choose || template.has_fixed_text() {
            return Decision::Yes;
        }
        match &self.people {
            _ if CONTROL_PLANE.contains(&name) => Decision::No,
            _ if !is_ambiguous(name) => Decision::Yes,
            Some(people) => people.contains(name).into(),
            None => Decision::Unknown,
        }
    }
}

/// Whether the name may equally be a person's or a program's. An email address is a person's, and
/// so is a name such as `jane.doe`.
fn is_ambiguous(name: &str) -> bool {
    !name.contains([':', '@', '.']) && !CONTROL_PLANE.contains(&name)
}
