//! Who has access to one cluster, as the HTML report lists it.
//!
//! A permission set may be assigned to thousands of people in every cluster. So a roster describes
//! what the people behind a role have in common, and all rosters share one copy of their names.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::stable_id;

/// Nodes, AWS services and the auditor are left out if they have only their standard grant.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Roster {
    /// Admins come first.
    pub rows: Vec<RosterRow>,
    /// The reasons why the list may be incomplete.
    pub missing: Vec<String>,
}

/// A role, user or other identity that gets in to the cluster.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RosterRow {
    /// The identity as a finding names it.
    pub identity: String,
    /// The identity's name, which is short if it is in the cluster's account.
    pub principal: String,
    /// The members, if the row is for the administrators of an account.
    pub members: Vec<String>,
    pub privilege: Privilege,
    /// The last sign-in by anyone through this identity.
    pub last_use: SignIn,
    /// Those who hold the access.
    pub parties: Vec<Party>,
}

/// What an identity can do in the cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Privilege {
    /// The level of access, such as `admin`, `write` or `read`.
    pub level: Cow<'static, str>,
    pub rights: String,
    /// This is set if the identity is admin, can become admin, or may be admin.
    pub admin: Option<AdminLevel>,
    /// The route to admin, if one is known.
    pub steps: Vec<RouteStep>,
    /// What could not be decided about being admin.
    pub doubts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RouteStep {
    /// The words that follow "it can".
    pub action: String,
    /// The policy or binding that allows the step.
    pub by: String,
}

/// How close a principal is to cluster admin. The roster lists admins in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AdminLevel {
    Admin,
    CanBecomeAdmin,
    MayBeAdmin,
}

/// The holders who reach a row's identity in the same way, such as the members of one group.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Party {
    pub way: Way,
    pub names: NameList,
    /// What applies to every holder who is not among the exceptions.
    pub usual: Personal,
    /// Each exception has the holder's position in `names`.
    pub exceptions: Vec<(usize, Personal)>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Way {
    pub usable: Usable,
    /// The service that assumes the role, if the holder is a role that stands for itself.
    pub caller: Option<String>,
    /// The links end at the row's identity. There are none if that identity is the holder.
    pub links: Vec<Link>,
    /// What could not be decided, or why the way cannot be used.
    pub conditions: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Usable {
    Yes,
    Unknown,
    No,
}

/// One step to a group or a role.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Link {
    pub step: Cow<'static, str>,
    pub to: String,
}

/// What may differ between the holders in a party.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Personal {
    pub last_use: SignIn,
    /// This is set if it differs from the row's, because a binding names one person's session.
    pub privilege: Option<Box<Privilege>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "state", content = "date", rename_all = "kebab-case")]
pub(crate) enum SignIn {
    On(Date),
    NoneSince(Date),
    Unknown,
}

impl fmt::Display for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::On(date) => write!(f, "{date}"),
            Self::NoneSince(date) => write!(f, "none since {date}"),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Name {
    pub name: String,
    pub kind: HolderKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::IntoStaticStr)]
pub(crate) enum HolderKind {
    Person,
    IamUser,
    Pipeline,
    Workload,
    Role,
    /// Any set of callers, such as an OIDC group or the administrators of an account.
    Group,
}

/// A list of holders. Lists that went through one [`NamePool`] must be stored in that order, and go
/// through another when they are loaded, because only the first of equal lists stores its names.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "StoredNames", into = "StoredNames")]
pub(crate) struct NameList {
    /// A hash of the names.
    pub id: String,
    names: Arc<[Name]>,
    is_repeat: bool,
}

type StoredNames = (String, Option<Arc<[Name]>>);

impl NameList {
    pub(crate) fn new(names: Vec<Name>) -> Self {
        let parts: Vec<_> = names.iter().flat_map(|it| [it.kind.into(), &*it.name]).collect();
        Self { id: stable_id(&parts), names: names.into(), is_repeat: false }
    }
}

impl Deref for NameList {
    type Target = [Name];

    fn deref(&self) -> &[Name] {
        &self.names
    }
}

impl From<NameList> for StoredNames {
    fn from(list: NameList) -> Self {
        (list.id, (!list.is_repeat).then_some(list.names))
    }
}

impl From<StoredNames> for NameList {
    fn from((id, names): StoredNames) -> Self {
        Self { id, is_repeat: names.is_none(), names: names.unwrap_or_default() }
    }
}

/// The lists of names that have been seen, by ID.
#[derive(Default)]
pub(crate) struct NamePool(BTreeMap<String, Arc<[Name]>>);

impl NamePool {
    /// Replaces each of the roster's lists with an equal one that was seen before, if there is one.
    pub(crate) fn share(&mut self, roster: &mut Roster) {
        for party in roster.rows.iter_mut().flat_map(|row| &mut row.parties) {
            let list = &mut party.names;
            match self.0.entry(list.id.clone()) {
                Entry::Occupied(seen) => (list.names, list.is_repeat) = (seen.get().clone(), true),
                Entry::Vacant(new) => _ = new.insert(Arc::clone(&list.names)),
            }
        }
    }
}
