//! Compares two grants to one principal by what each allows.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

use super::bindings::{Bindings, Bound, EVERYONE};
use super::grant::{Grant, MASTERS};
use super::node::is_node_group;
use super::permissions::{Decision, Permission, Permissions, Rules};
use super::rbac::RbacIndex;
use super::rights::Rights;
use super::template::fill_in;
use crate::model::{AccessPolicy, EntryType, PolicyScope, Principal, RbacSubject};

/// How the second grant compares with the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relation {
    Same,
    Wider,
    Narrower,
    /// The second grant gains some access and loses other access.
    Both,
    /// The answer depends on unread RBAC, or on a policy or type whose rules are unknown.
    Unknown,
}

/// A part of one grant that the other grant does not cover.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Privilege {
    /// Signing in to the cluster. This is listed only for a grant that gives nothing else.
    SignIn,
    Group(String),
    /// A group that allows nothing today, but may be bound to a role later.
    UnboundGroup(String),
    /// An access policy, with its scope cut down to the namespaces that are not covered.
    Policy(AccessPolicy),
    /// An RBAC role that is bound to the username, and the scope of that binding.
    BoundToUsername(String),
    /// Joining the cluster as this type of node.
    Node(EntryType),
    /// The username of a row that is meant for nodes and does not let them join.
    NodeName(String),
    UnknownType(String),
    /// The rights that a change to RBAC added or took away.
    Rights(Rights),
}

/// What a principal loses and gains when one grant replaces another.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "the flags are independent")]
pub(crate) struct Difference {
    pub lost: Vec<Privilege>,
    pub gained: Vec<Privilege>,
    /// The usernames differ, and the bindings of at least one of them were not read.
    pub username_in_doubt: bool,
    pub admin_lost: bool,
    pub admin_gained: bool,
    pub route_gained: bool,
    /// Whether some access is lost, however the unknown parts turn out.
    surely_lost: bool,
    /// Whether some access is gained, however the unknown parts turn out.
    surely_gained: bool,
    /// Whether the first grant is an aws-auth row that is meant for nodes.
    from_node_row: bool,
}

/// A grant at one time, with the RBAC of that time.
#[derive(Clone, Copy)]
pub(crate) struct GrantWithRbac<'a> {
    pub grant: &'a Grant,
    /// `None` if RBAC was not read.
    pub rbac: Option<&'a RbacIndex>,
    /// Whether the grant is known to have given admin, even if `rbac` does not show that.
    pub is_admin: bool,
}

impl Difference {
    /// Compares two grants under the same RBAC. A grant of `None` means no access, and `rbac` is
    /// `None` if it was not read.
    pub(crate) fn between(
        principal: &Principal,
        before: Option<&Grant>,
        after: Option<&Grant>,
        rbac: Option<&RbacIndex>,
    ) -> Self {
        let with_rbac = |grant| GrantWithRbac { grant, rbac, is_admin: false };
        Self::over_time(principal, before.map(with_rbac), after.map(with_rbac))
    }

    /// Compares two grants, each under the RBAC of its own time. Equal grants have no difference,
    /// even if RBAC changed.
    pub(crate) fn over_time(
        principal: &Principal,
        before: Option<GrantWithRbac<'_>>,
        after: Option<GrantWithRbac<'_>>,
    ) -> Self {
        if before.map(|side| side.grant) == after.map(|side| side.grant) {
            return Self::default();
        }
        let side = |grant| Side::new(principal, grant);
        let old = before.map(side);
        let new = after.map(side);
        let beyond = |side: &Option<Side<'_>>, other: &Option<Side<'_>>| {
            side.as_ref().map(|side| side.beyond(other.as_ref())).unwrap_or_default()
        };
        let lost = beyond(&old, &new);
        let gained = beyond(&new, &old);
        let is_sure =
            |parts: &[(_, Decision)]| parts.iter().any(|(_, covered)| *covered == Decision::No);
        let is_admin = |side: &Option<Side<'_>>| side.as_ref().is_some_and(|side| side.is_admin);
        Self {
            surely_lost: is_sure(&lost),
            surely_gained: is_sure(&gained),
            lost: lost.into_iter().map(|(privilege, _)| privilege).collect(),
            gained: gained.into_iter().map(|(privilege, _)| privilege).collect(),
            username_in_doubt: old
                .as_ref()
                .zip(new.as_ref())
                .is_some_and(|(old, new)| old.username_in_doubt(new)),
            admin_lost: is_admin(&old) && !is_admin(&new),
            admin_gained: is_admin(&new) && !is_admin(&old),
            route_gained: false,
            from_node_row: before.and_then(|side| side.grant.row_node_kind()).is_some(),
        }
    }

    /// Adds the gain or loss of admin that RBAC causes, even to a grant that stays the same.
    pub(crate) fn with_admin(mut self, before_and_after: [Decision; 2]) -> Self {
        self.admin_gained |= before_and_after == [Decision::No, Decision::Yes];
        self.admin_lost |= before_and_after == [Decision::Yes, Decision::No];
        self
    }

    /// Adds the rights that RBAC has given to the username and groups that both grants have.
    pub(crate) fn with_rights(mut self, gained: Rights) -> Self {
        self.surely_gained |= !gained.is_empty();
        self.gained.extend((!gained.is_empty()).then_some(Privilege::Rights(gained)));
        self
    }

    /// Adds the rights that RBAC has taken from the username and groups that both grants have.
    pub(crate) fn without_rights(mut self, lost: Rights) -> Self {
        self.surely_lost |= !lost.is_empty();
        self.lost.extend((!lost.is_empty()).then_some(Privilege::Rights(lost)));
        self
    }

    pub(crate) fn rights_gained(&self) -> Option<&Rights> {
        self.gained
            .iter()
            .find_map(|part| if let Privilege::Rights(rights) = part { Some(rights) } else { None })
    }

    /// Compares two sets of access policies, and ignores whatever else their entries give.
    pub(crate) fn of_policies<'a>(
        principal: &Principal,
        before: impl IntoIterator<Item = &'a AccessPolicy>,
        after: impl IntoIterator<Item = &'a AccessPolicy>,
    ) -> Self {
        let grant = |policies| Grant { policies, ..Grant::of_account(principal) };
        let before = grant(before.into_iter().cloned().collect());
        Self::between(
            principal,
            Some(&before),
            Some(&grant(after.into_iter().cloned().collect())),
            None,
        )
    }

    /// Adding a part whose rules are unknown counts as wider, and dropping one counts as narrower.
    /// Replacing such a part with another gives `Unknown`.
    pub(crate) fn relation(&self) -> Relation {
        let loses = self.admin_lost || !self.lost.is_empty();
        match (loses, self.admin_gained || self.route_gained || !self.gained.is_empty()) {
            _ if self.surely_lost && self.surely_gained => Relation::Both,
            _ if self.username_in_doubt => Relation::Unknown,
            (false, false) => Relation::Same,
            (true, false) => Relation::Narrower,
            (false, true) => Relation::Wider,
            (true, true) => Relation::Unknown,
        }
    }

    pub(crate) fn may_gain(&self) -> bool {
        self.admin_gained || self.route_gained || self.username_in_doubt || !self.gained.is_empty()
    }

    pub(crate) fn may_lose(&self) -> bool {
        self.admin_lost || self.username_in_doubt || !self.lost.is_empty()
    }

    /// Whether nodes could join with the first grant, and cannot with the second.
    pub(crate) fn cuts_off_nodes(&self) -> bool {
        self.lost.iter().any(|part| matches!(part, Privilege::Node(_)))
    }

    /// Whether the grants differ, however the unknown parts turn out.
    pub(crate) fn is_certain(&self) -> bool {
        self.surely_lost || self.surely_gained
    }

    /// Whether the second grant can stand in for the first. It can if both allow the same, or if
    /// the first is a node row and the second only adds other types of node.
    pub(crate) fn is_equivalent(&self) -> bool {
        match self.relation() {
            Relation::Same => true,
            Relation::Wider => {
                self.from_node_row
                    && !self.route_gained
                    && matches!(self.gained[..], [Privilege::Node(_)])
            }
            _ => false,
        }
    }
}

/// One grant, with the bindings that apply to it.
struct Side<'a> {
    grant: &'a Grant,
    username: String,
    groups: BTreeSet<String>,
    /// `None` if RBAC is unread.
    bindings: Option<Bindings>,
    is_service_account: bool,
    is_admin: bool,
    node: Option<EntryType>,
}

impl<'a> Side<'a> {
    fn new(principal: &Principal, with_rbac: GrantWithRbac<'a>) -> Self {
        let GrantWithRbac { grant, rbac, is_admin } = with_rbac;
        let bindings = rbac.map(|rbac| rbac.bound_to(principal, grant));
        let groups = grant.groups.iter().filter(|group| *group != EVERYONE);
        Self {
            grant,
            username: fill_in(&grant.username, principal),
            groups: groups.map(|group| fill_in(group, principal)).collect(),
            is_service_account: grant.is_service_account(principal),
            is_admin: is_admin
                || grant.is_admin_outright()
                || bindings.iter().flat_map(Bindings::iter).any(Bound::is_admin),
            node: grant.node_type(),
            bindings,
        }
    }

    /// Whether the change of username may change access in a way that the scan cannot see. A scan
    /// keeps only some of the rules that are bound to service accounts.
    fn username_in_doubt(&self, other: &Self) -> bool {
        let both_for_nodes = self.grant.is_for_nodes() && other.grant.is_for_nodes();
        self.username != other.username
            && [self, other].iter().any(|side| side.bindings.is_none() || side.is_service_account)
            && !(self.is_admin || other.is_admin || both_for_nodes)
    }

    /// Returns what the grant allows. Bindings that need a particular session name are included
    /// only if `any_session` is true.
    fn permissions(&self, any_session: bool) -> Permissions<'_> {
        let bound = self
            .bindings
            .iter()
            .flat_map(Bindings::iter)
            .filter(|bound| any_session || !bound.by_session_name);
        let unread = (self.bindings.is_none() && !self.groups.is_empty())
            .then_some(Permission { rules: Rules::Unknown("unread RBAC"), namespace: None });
        (self.grant.policies.iter().flat_map(AccessPolicy::permissions))
            .chain(bound.map(Bound::permission))
            .chain(unread)
            .collect()
    }

    /// Lists the parts of this grant that `other` may not cover. Each comes with `No` if it is
    /// certainly not covered, and otherwise with `Unknown`.
    fn beyond(&self, other: Option<&Self>) -> Vec<(Privilege, Decision)> {
        let mut parts = Vec::new();
        // An admin has every permission already. Node types are still compared below, because the
        // node authorizer goes by the username.
        if !other.is_some_and(|other| other.is_admin) {
            let held = [false, true]
                .map(|any| other.map(|side| side.permissions(any)).unwrap_or_default());
            let covers = |bound: &Bound| {
                held[usize::from(bound.by_session_name)].covers(&bound.permission().into())
            };
            parts.extend(self.groups_beyond(other, covers));
            parts.extend(
                self.grant.policies.iter().filter_map(|policy| uncovered(policy, &held[0])),
            );
            let by_username = (self.bindings.iter().flat_map(Bindings::iter))
                .filter(|bound| matches!(bound.subject, RbacSubject::User(_)));
            parts.extend(
                by_username.map(|bound| {
                    (Privilege::BoundToUsername(bound.role_in_scope()), covers(bound))
                }),
            );
        }
        parts.extend(self.type_beyond(other));
        parts.retain(|(_, covered)| *covered != Decision::Yes);
        parts.dedup();
        if parts.is_empty() && other.is_none() {
            parts.push((Privilege::SignIn, Decision::No));
        }
        parts
    }

    fn groups_beyond(
        &self,
        other: Option<&Self>,
        covers: impl Fn(&Bound) -> Decision,
    ) -> Vec<(Privilege, Decision)> {
        // An access entry does not report all of a node's groups, so node types are compared
        // instead of those groups.
        let has_node = self.node.is_some() || other.is_some_and(|other| other.node.is_some());
        let is_shared = |group: &String| {
            other.is_some_and(|other| other.groups.contains(group))
                || (has_node && is_node_group(group))
        };
        // If RBAC is unread, a group may allow anything, so the other grant's groups or policies
        // may cover it. For `system:masters`, only another group might.
        let has_groups = other.is_some_and(|other| !other.groups.is_empty());
        let has_policies = other.is_some_and(|other| !other.grant.policies.is_empty());
        let part = |group: &String| {
            let gives = |bound: &&Bound| {
                matches!(bound.subject, RbacSubject::Group(_))
                    && *bound.held_as == **group
                    && !bound.binding.rules.is_empty()
            };
            let covered = match &self.bindings {
                None if has_groups || (has_policies && group != MASTERS) => Decision::Unknown,
                Some(bindings) if group != MASTERS => {
                    match bindings.iter().filter(gives).map(&covers).min() {
                        Some(covered) => covered,
                        None => return (Privilege::UnboundGroup(group.clone()), Decision::No),
                    }
                }
                _ => Decision::No,
            };
            (Privilege::Group(group.clone()), covered)
        };
        self.groups.iter().filter(|group| !is_shared(group)).map(part).collect()
    }

    fn type_beyond(&self, other: Option<&Self>) -> Option<(Privilege, Decision)> {
        let serves = |wanted: &EntryType| other.is_some_and(|other| other.grant.serves(wanted));
        match (&self.node, &self.grant.entry_type) {
            (Some(node), _) => {
                (!serves(node)).then(|| (Privilege::Node(node.clone()), Decision::No))
            }
            (None, own @ Some(EntryType::Other(name))) => {
                let is_shared = other.is_some_and(|other| other.grant.entry_type == *own);
                (!is_shared).then(|| (Privilege::UnknownType(name.clone()), Decision::Unknown))
            }
            (None, _) => {
                let meant_for = self.grant.row_node_kind()?.entry_type();
                let has_name =
                    |side: &Self| side.grant.entry_type.is_none() && side.username == self.username;
                (!serves(&meant_for) && !other.is_some_and(has_name))
                    .then(|| (Privilege::NodeName(self.username.clone()), Decision::No))
            }
        }
    }
}

/// Returns the policy, cut down to the namespaces where `held` may not cover it. Returns `None` if
/// `held` covers all of it.
fn uncovered(policy: &AccessPolicy, held: &Permissions<'_>) -> Option<(Privilege, Decision)> {
    let mut covered = Decision::Yes;
    let mut namespaces = BTreeSet::new();
    for permission in policy.permissions() {
        let decision = held.covers(&permission.into());
        covered = covered.min(decision);
        namespaces
            .extend(permission.namespace.filter(|_| decision != Decision::Yes).map(str::to_owned));
    }
    let scope = match policy.scope {
        PolicyScope::Cluster => PolicyScope::Cluster,
        PolicyScope::Namespaces(_) => PolicyScope::Namespaces(namespaces),
    };
    (covered != Decision::Yes)
        .then(|| (Privilege::Policy(AccessPolicy { name: policy.name.clone(), scope }), covered))
}

impl fmt::Display for Privilege {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SignIn => f.write_str("signing in"),
            Self::Group(name) | Self::UnboundGroup(name) => write!(f, "group {name}"),
            Self::Policy(policy) => policy.fmt(f),
            Self::BoundToUsername(role) => write!(f, "{role} (bound to the username)"),
            Self::Node(entry_type) => write!(f, "joining as {entry_type} nodes"),
            Self::NodeName(name) => write!(f, "node name {name}"),
            Self::UnknownType(name) => write!(f, "type {name}"),
            Self::Rights(rights) => rights.fmt(f),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clause = |verb, parts: &[Privilege]| {
            (!parts.is_empty()).then(|| format!("{verb} {}", parts.iter().join(", ")))
        };
        let doubt = self.username_in_doubt.then(|| "has another username".to_owned());
        let clauses = [clause("loses", &self.lost), clause("gains", &self.gained), doubt];
        f.write_str(&clauses.into_iter().flatten().join("; "))
    }
}
