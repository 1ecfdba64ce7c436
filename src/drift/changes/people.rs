//! Tracks the people whom Identity Center gives a role that is cluster admin.
//!
//! The members of a role are a baseline when that role is first read. Whatever made the role admin
//! has its own finding.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Observation;
use super::tracked::KEPT_UNUSED;
use crate::access::PrincipalAccess;
use crate::model::{Assignment, Directory, Membership, Principal, PrincipalKey, is_default};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AdminPeople {
    /// The time of the latest reading. An overlapping scan may bring an older one, which is
    /// ignored.
    read_at: Option<Timestamp>,
    roles: BTreeMap<PrincipalKey, AdminRole>,
    /// The people who have become admin, by their ID in the identity store.
    #[serde(skip_serializing_if = "is_default")]
    pub open: BTreeMap<String, NewAdmin>,
}

/// An Identity Center role that is admin, or that an admin role's trust policy singles out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct AdminRole {
    role: Principal,
    /// The mapped role that it assumes, if it is not admin itself.
    #[serde(default, skip_serializing_if = "is_default")]
    assumes: Option<Principal>,
    /// The IDs of the enabled people, and of the groups.
    members: BTreeSet<String>,
    groups: BTreeSet<String>,
    /// When the role stopped being admin. Its members are kept in case it is admin again.
    #[serde(default, skip_serializing_if = "is_default")]
    unused_since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct NewAdmin {
    pub name: String,
    pub role: Principal,
    pub assumes: Option<Principal>,
    /// The ID and the name of the group through which the person has the role.
    pub group: Option<(String, String)>,
    /// Whether the whole group was given the role, as opposed to the person joining the group.
    pub is_group_new: bool,
    pub seen_at: Timestamp,
    pub sequence: u64,
}

fn enabled<'a>(
    directory: &'a Directory,
    assignment: &'a Assignment,
) -> impl Iterator<Item = Membership<'a>> {
    directory.members(assignment).filter(|member| member.person.is_enabled())
}

/// Returns each Identity Center role that is admin, with the mapped role that it assumes for that.
fn admin_roles(seen: Observation<'_>) -> BTreeMap<PrincipalKey, (Principal, Option<Principal>)> {
    let mut roles = BTreeMap::new();
    for admin in
        seen.access.principals().filter(|who| who.is_admin()).map(PrincipalAccess::true_arn)
    {
        if admin.permission_set().is_some() {
            roles.insert(admin.key(), (admin.clone(), None));
            continue;
        }
        for hop in seen.routes.behind(admin).iter() {
            if hop.role().is_of_identity_center() && hop.is_certain() && hop.is_singled_out() {
                let role = hop.role().clone();
                roles.entry(role.key()).or_insert((role, Some(admin.clone())));
            }
        }
    }
    roles
}

impl AdminPeople {
    pub(super) fn forget_future(&mut self, latest: Timestamp) {
        self.read_at.take_if(|at| *at > latest);
    }

    pub(super) fn has_role(&self, key: &PrincipalKey) -> bool {
        self.roles.get(key).is_some_and(|known| known.unused_since.is_none())
    }

    /// Returns the people who have become admin since the last reading. `sequence` is the cluster's
    /// counter of changes, and `needs_rbac` says whether earlier scans read RBAC.
    pub(super) fn observe(
        &mut self,
        seen: Observation<'_>,
        needs_rbac: bool,
        sequence: &mut u64,
    ) -> Vec<NewAdmin> {
        let reading = seen.fleet.directory.as_ref().filter(|it| it.at() >= self.read_at);
        let Some((directory, at)) = reading.and_then(|it| it.value().zip(it.at())) else {
            return Vec::new();
        };
        self.read_at = Some(at);
        let earlier_admins = self.admins();
        let is_complete =
            seen.access.complete().is_ok() && (seen.access.rbac.is_some() || !needs_rbac);
        self.update_roles(seen, directory, is_complete);

        let mut new = Vec::new();
        for known in self.roles.values_mut().filter(|known| known.unused_since.is_none()) {
            let Some(assignment) = directory.assignment(&known.role) else { continue };
            for Membership { user_id, person, group } in enabled(directory, assignment) {
                if known.members.contains(user_id)
                    || earlier_admins.contains(user_id)
                    || self.open.contains_key(user_id)
                {
                    continue;
                }
                *sequence = sequence.saturating_add(1);
                let admin = NewAdmin {
                    name: person.name.clone(),
                    role: known.role.clone(),
                    assumes: known.assumes.clone(),
                    group: group.map(|(id, group)| (id.to_owned(), group.name.clone())),
                    is_group_new: group.is_some_and(|(id, _)| !known.groups.contains(id)),
                    seen_at: seen.at,
                    sequence: *sequence,
                };
                self.open.insert(user_id.to_owned(), admin.clone());
                new.push(admin);
            }
            known.read(directory, assignment);
        }
        // A person whose role is cut off for now keeps the finding, because the role may come back.
        let is_member = |id: &String| self.roles.values().any(|known| known.members.contains(id));
        self.open.retain(|id, _| is_member(id));
        new
    }

    fn admins(&self) -> BTreeSet<String> {
        let in_use = self.roles.values().filter(|known| known.unused_since.is_none());
        in_use.flat_map(|known| known.members.iter().cloned()).collect()
    }

    /// Adds the roles that have become admin, and marks those that are known to be admin no more.
    fn update_roles(&mut self, seen: Observation<'_>, directory: &Directory, is_complete: bool) {
        let present = admin_roles(seen);
        let policies = &seen.routes.graph.policies;
        self.roles.retain(|key, known| {
            let would_show = known.assumes.as_ref().is_none_or(|mapped| {
                policies.has_read(known.role.account) && policies.has_read(mapped.account)
            });
            if present.contains_key(key) {
                known.unused_since = None;
            } else if is_complete && would_show {
                known.unused_since.get_or_insert(seen.at);
            }
            known.unused_since.is_none_or(|since| seen.at.duration_since(since) < KEPT_UNUSED)
        });
        for (key, (role, assumes)) in present {
            if let Some(known) = self.roles.get_mut(&key) {
                known.assumes = assumes;
            } else if let Some(assignment) = directory.assignment(&role) {
                let (members, groups) = Default::default();
                let mut known = AdminRole { role, assumes, members, groups, unused_since: None };
                // A recreated role keeps its predecessor's baseline, so that no joiner is missed.
                let place =
                    |role: &Principal| (role.account, role.permission_set().map(str::to_owned));
                match self.roles.values().find(|old| place(&old.role) == place(&known.role)) {
                    Some(old) => {
                        (known.members, known.groups) = (old.members.clone(), old.groups.clone());
                    }
                    None => known.read(directory, assignment),
                }
                self.roles.retain(|_, old| {
                    old.unused_since.is_none() || place(&old.role) != place(&known.role)
                });
                self.roles.insert(key, known);
            }
        }
    }

    /// Lists the open changes of the people who are admin now.
    pub(crate) fn in_effect(&self) -> impl Iterator<Item = (&String, &NewAdmin)> {
        let admins = if self.open.is_empty() { BTreeSet::new() } else { self.admins() };
        self.open.iter().filter(move |(id, _)| admins.contains(*id))
    }
}

impl AdminRole {
    fn read(&mut self, directory: &Directory, assignment: &Assignment) {
        self.members = enabled(directory, assignment).map(|it| it.user_id.to_owned()).collect();
        self.groups.clone_from(&assignment.groups);
    }
}
