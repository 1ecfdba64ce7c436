//! Summarises permissions as an access review does: read, write, Secrets and exec, each in a scope.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;

use super::bindings::MOST_LISTED;
use super::permissions::{Decision, Permission, Permissions, Rules};
use super::{Bindings, Bound, Grant, is_reserved_name};
use crate::model::{AccessPolicy, PolicyRule, RoleRef};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Right {
    Read,
    Write,
    /// Reading or writing Secrets.
    #[strum(to_string = "Secrets")]
    Secrets,
    Exec,
}

/// The rights in each namespace. The key `None` is the whole cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Rights(BTreeMap<Option<String>, BTreeSet<Right>>);

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];
/// The API groups of workloads, their configuration and RBAC. No CRD is in these groups.
const CORE_GROUPS: [&str; 5] = ["*", "", "apps", "batch", "rbac.authorization.k8s.io"];
/// Requests that do not count as a right. Everyone may ask who they are and what they may do, and
/// many may list namespaces.
const HARMLESS: [(&str, &[&str]); 4] = [
    ("selfsubjectreviews", WRITE),
    ("selfsubjectaccessreviews", WRITE),
    ("selfsubjectrulesreviews", WRITE),
    ("namespaces", READ),
];

/// A grant's permissions, rule by rule.
pub(crate) struct GrantPermissions<'a> {
    /// Each permission, with its role if that role is built in. Upgrades and CRDs add rules to the
    /// built-in roles.
    permissions: Vec<(Permission<'a>, Option<&'a RoleRef>)>,
}

impl<'a> GrantPermissions<'a> {
    pub(crate) fn new(grant: &'a Grant, bindings: impl IntoIterator<Item = &'a Bound>) -> Self {
        let policies = grant.policies.iter().flat_map(AccessPolicy::permissions);
        let bound = bindings.into_iter().map(Bound::permission_and_role);
        Self { permissions: policies.map(|permission| (permission, None)).chain(bound).collect() }
    }

    pub(crate) fn of_bindings(bindings: &'a [Bound]) -> Self {
        Self { permissions: bindings.iter().map(Bound::permission_and_role).collect() }
    }

    pub(crate) fn rights(&self) -> Rights {
        self.rights_of(|_, _, _| true)
    }

    /// Returns the rights that are new since `before`. A right is not new if the rules of `before`
    /// cover it, or if an upgrade may have added it to a built-in role.
    pub(crate) fn beyond(&self, before: &GrantPermissions<'_>) -> Rights {
        let had = before.rights();
        let held: Permissions<'_> =
            before.permissions.iter().map(|(permission, _)| *permission).collect();
        self.rights_of(|right, permission, built_in| {
            let namespace = permission.namespace;
            let was_bound = built_in.is_some()
                && before
                    .permissions
                    .iter()
                    .any(|(earlier, role)| (*role, earlier.namespace) == (built_in, namespace));
            // No upgrade lets `view` write, or gives a role Secrets or exec.
            let is_view = matches!(built_in, Some(RoleRef::ClusterRole(name)) if name == "view");
            let is_widened =
                was_bound && (right == Right::Read || (right == Right::Write && !is_view));
            // An upgrade may also bind a new role to nodes, or to every caller.
            let is_like_earlier = built_in.is_some_and(has_system_name)
                && matches!(right, Right::Read | Right::Write)
                && had.0.get(&namespace.map(str::to_owned)).is_some_and(|all| all.contains(&right));
            let may_be_upgrade = is_widened || is_like_earlier;
            !may_be_upgrade && held.covers(&permission.into()) != Decision::Yes
        })
    }

    fn rights_of(
        &self,
        counts: impl Fn(Right, Permission<'_>, Option<&RoleRef>) -> bool,
    ) -> Rights {
        let mut rights = Rights::default();
        for &(permission, built_in) in &self.permissions {
            let namespace = permission.namespace;
            for rule in permission.known_rules() {
                for (right, part) in parts(rule, built_in) {
                    let rules = Rules::Exactly(std::slice::from_ref(&part));
                    if counts(right, Permission { rules, namespace }, built_in) {
                        rights.0.entry(namespace.map(str::to_owned)).or_default().insert(right);
                    }
                }
            }
        }
        rights
    }
}

/// A grant's rights as text for people lists them, at a cost that does not grow with its bindings.
#[derive(Default)]
pub(crate) struct RightsInBrief {
    listed: Rights,
    /// How many bindings `listed` leaves out, and which rights those give.
    unlisted: usize,
    more: BTreeSet<Right>,
}

impl RightsInBrief {
    pub(super) fn new(grant: &Grant, bindings: &Bindings) -> Self {
        let is_given_later = |right: &Right| {
            let mut long = bindings.subjects.iter().filter(|it| it.bound.len() > MOST_LISTED);
            let gives = |bound: &Bound| bound.rights().iter().any(|given| given == *right);
            long.any(|subject| subject.positions(right, gives).last() >= Some(&MOST_LISTED))
        };
        let all = [Right::Read, Right::Write, Right::Secrets, Right::Exec];
        Self {
            listed: GrantPermissions::new(grant, bindings.listed()).rights(),
            unlisted: bindings.unlisted(),
            more: all.into_iter().filter(is_given_later).collect(),
        }
    }

    /// Returns every right that the grant has in any scope.
    pub(crate) fn anywhere(&self) -> BTreeSet<Right> {
        self.listed.iter().chain(self.more.iter().copied()).collect()
    }
}

impl fmt::Display for RightsInBrief {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = (!self.listed.is_empty()).then(|| self.listed.to_string());
        let more = (!self.more.is_empty()).then(|| {
            format!("{} through {} more bindings", self.more.iter().join(", "), self.unlisted)
        });
        f.write_str(&listed.into_iter().chain(more).join("; "))
    }
}

impl Bound {
    pub(crate) fn rights(&self) -> Rights {
        GrantPermissions::of_bindings(std::slice::from_ref(self)).rights()
    }

    fn permission_and_role(&self) -> (Permission<'_>, Option<&RoleRef>) {
        let role = &self.binding.role;
        let is_default = matches!(role, RoleRef::ClusterRole(name) if matches!(&**name, "view" | "edit" | "admin"));
        // Anyone can give a role such a name, and Kubernetes binds its own only to reserved names.
        let is_of_system = has_system_name(role) && is_reserved_name(self.subject.name());
        (self.permission(), Some(role).filter(|_| is_default || is_of_system))
    }
}

fn has_system_name(role: &RoleRef) -> bool {
    let (RoleRef::ClusterRole(name) | RoleRef::Role(name)) = role;
    name.starts_with("system:") || name.starts_with("eks:")
}

/// Whether a built-in role's rules in an API group count as rights.
///
/// Outside [`CORE_GROUPS`] they usually do not: upgrades add Kubernetes' and AWS's groups, and CRDs
/// add any group to `view`, `edit` and `admin`. But a `system:` or `eks:` role with rules for a
/// third party's group is built in only by name, so those rules count.
fn counts_in(role: &RoleRef, group: &str) -> bool {
    let (RoleRef::ClusterRole(name) | RoleRef::Role(name)) = role;
    let is_third_party = group.contains('.')
        && ![".k8s.io", ".k8s.aws", ".amazonaws.com"].iter().any(|suffix| group.ends_with(suffix));
    CORE_GROUPS.contains(&group) || (is_third_party && name.contains(':'))
}

/// Each right that a rule gives, with the part of the rule that gives it.
fn parts(rule: &PolicyRule, built_in: Option<&RoleRef>) -> Vec<(Right, PolicyRule)> {
    let owned = |all: &[&str]| all.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    let part = |verbs: &[&str], resources: Vec<String>| {
        let allowed = verbs
            .iter()
            .filter(|verb| rule.verbs.iter().any(|listed| listed == "*" || listed == *verb));
        let verbs: Vec<_> = allowed.map(|&verb| verb.to_owned()).collect();
        (!verbs.is_empty() && !resources.is_empty()).then(|| PolicyRule {
            verbs,
            resources,
            non_resource_urls: Vec::new(),
            ..rule.clone()
        })
    };
    let general = |verbs: &[&str]| {
        let counts = |resource: &&String| !HARMLESS.contains(&(resource, verbs));
        part(verbs, rule.resources.iter().filter(counts).cloned().collect()).filter(|_| {
            built_in.is_none_or(|role| rule.api_groups.iter().any(|group| counts_in(role, group)))
        })
    };
    let core = |verbs: &[&str], resources: &[&str]| {
        let named: Vec<_> = resources
            .iter()
            .copied()
            .filter(|resource| rule.allows_some(verbs, "", &[resource]))
            .collect();
        Some(PolicyRule { api_groups: owned(&[""]), ..part(verbs, owned(&named))? })
    };
    let parts = [
        (Right::Read, general(READ)),
        (Right::Write, general(WRITE)),
        (Right::Write, general(&["impersonate", "bind", "escalate", "approve", "sign"])),
        (Right::Secrets, core(&[READ, WRITE].concat(), &["secrets"])),
        (Right::Exec, core(&["create", "get"], &["pods/exec", "pods/attach"])),
    ];
    parts.into_iter().filter_map(|(right, part)| Some((right, part?))).collect()
}

impl Rights {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether both have some right in the same scope.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0
            .iter()
            .any(|(scope, own)| other.0.get(scope).is_some_and(|theirs| !theirs.is_disjoint(own)))
    }

    /// Lists each right once for each scope that has it.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Right> {
        self.0.values().flatten().copied()
    }
}

/// Writes text such as "read on the whole cluster; write, Secrets in payments, shop".
impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |rights: &BTreeSet<Right>| rights.iter().join(", ");
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for (namespace, rights) in &self.0 {
            if let Some(namespace) = namespace {
                namespaces.entry(rights).or_default().push(namespace.as_str());
            }
        }
        let everywhere =
            self.0.get(&None).map(|rights| format!("{} on the whole cluster", list(rights)));
        let scoped = namespaces
            .iter()
            .map(|(rights, names)| format!("{} in {}", list(rights), names.join(", ")));
        f.write_str(&everywhere.into_iter().chain(scoped).join("; "))
    }
}
