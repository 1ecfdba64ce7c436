//! Defines what a review decides on: one holder's access to one cluster, at one level.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::access::graph::AssumerKind;
use crate::access::listing::AccessRow;
use crate::access::trust::Callers;
use crate::access::who::Answer;
use crate::access::{Decision, Entrance, LastUse};
use crate::model::{AccountId, ClusterArn, Principal, stable_id};
use crate::output::who::{Holder, ReviewLevel};

/// Identifies a holder, and is the same for the copies of one role in the accounts of different
/// clusters. Signed sheets hold these IDs, so what they are made of must never change.
pub(super) type HolderId = String;
const HOLDER_ID_LENGTH: usize = 12;

#[derive(Debug, Clone)]
pub(super) struct Holding {
    pub holder: HolderId,
    pub cluster: ClusterArn,
    pub level: ReviewLevel,
    pub kind: AssumerKind,
    pub who: String,
    /// The role that stands for the holder, if `who` is a set of callers.
    pub standing_role: Option<String>,
    /// The account that the role trusts, if the holder is whoever that account allows.
    pub trusted_account: Option<AccountId>,
    pub has_it: Decision,
    pub details: Details,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Details {
    pub status: String,
    /// The members of a group who can use its access.
    pub people: BTreeSet<String>,
    /// Everyone behind a role shares the text of its rights.
    pub rights: BTreeSet<Rc<str>>,
    pub roles: BTreeSet<String>,
    pub groups: BTreeSet<String>,
    pub via: BTreeSet<String>,
    pub conditions: BTreeSet<String>,
    /// The holder's own last sign-ins through those roles, and those of anyone.
    pub last_uses: [BTreeSet<LastUse>; 2],
}

impl Details {
    pub(super) fn add(&mut self, other: Self) {
        let Self { status, people, rights, roles, groups, via, conditions, last_uses } = other;
        self.status = status;
        self.people.extend(people);
        self.rights.extend(rights);
        self.roles.extend(roles);
        self.groups.extend(groups);
        self.via.extend(via);
        self.conditions.extend(conditions);
        for (ours, theirs) in self.last_uses.iter_mut().zip(last_uses) {
            ours.extend(theirs);
        }
    }
}

/// Lists the holdings of an answer, without the usual access of nodes and AWS's own roles. With
/// `by_group`, an Identity Center group holds the access of its members.
pub(super) fn holdings(answer: &Answer, by_group: bool) -> Vec<Holding> {
    let mut all = BTreeMap::<_, Holding>::new();
    for (row, is_indirect) in answer.all_rows().filter(|(row, _)| row.works) {
        let shared = Review::of(row);
        for holder in row.holders() {
            if is_routine(row, &holder) {
                continue;
            }
            let own = (!std::ptr::eq(holder.row, row)).then(|| Review::of(holder.row));
            let review = own.as_ref().unwrap_or(&shared);
            let mut holding = Holding::new(&holder, review, row, is_indirect);
            // A binding for one person's session is not the group's.
            if by_group && *review == shared {
                holding.give_to_group();
            }
            let key = (holding.holder.clone(), &row.cluster, holding.level);
            match all.get_mut(&key) {
                Some(known) => known.add(holding),
                None => _ = all.insert(key, holding),
            }
        }
    }
    let mut all: Vec<_> = all.into_values().collect();
    // The highest level comes first.
    all.sort_by(|a, b| {
        (a.kind, &a.who, &a.cluster, b.level).cmp(&(b.kind, &b.who, &b.cluster, a.level))
    });
    all
}

/// Whether the holder is a node or an AWS service with its usual access. A person or pipeline that
/// can assume such a role is reviewed, and so is the auditor.
fn is_routine(row: &AccessRow, holder: &Holder<'_>) -> bool {
    use AssumerKind::{AccountAdmins, Service, Unknown};
    row.has_only_standard_grant()
        && !row.is_auditor()
        && (holder.assumer.is_none() || matches!(holder.kind, Service | Unknown | AccountAdmins))
}

#[derive(PartialEq)]
struct Review {
    level: ReviewLevel,
    rights: BTreeSet<Rc<str>>,
}

impl Review {
    fn of(row: &AccessRow) -> Self {
        let rights = row.review_rights(AccessRow::rights).into_iter().map(Rc::from).collect();
        Self { level: row.level_for_review(), rights }
    }
}

impl Holding {
    fn new(holder: &Holder<'_>, review: &Review, row: &AccessRow, is_indirect: bool) -> Self {
        // The access is in doubt if the answer to `--can` is unknown, or if it is indirect access of
        // a role that the person must first assume.
        let is_sure = row.can != Some(Decision::Unknown)
            && !(row.visit.is_none() && is_indirect && row.is_assumed);
        let has_it = holder.has_it().min(if is_sure { Decision::Yes } else { Decision::Unknown });
        let is_unmapped = is_indirect || row.via == Entrance::Log;
        let mut details = Details {
            rights: review.rights.clone(),
            roles: match row.administrators() {
                [] => [row.principal.clone()].into(),
                members => members.iter().map(ToString::to_string).collect(),
            },
            conditions: row.reasons.first().filter(|_| is_unmapped).cloned().into_iter().collect(),
            last_uses: [[holder.last_use].into(), [row.last_use].into()],
            ..Details::default()
        };
        let (mut kind, mut who) = (holder.kind, holder.name.to_owned());
        let mut standing_role = holder.standing_role().map(ToString::to_string);
        if let Some(assumer) = holder.assumer {
            details.status = assumer.status().map(|it| it.to_string()).unwrap_or_default();
            details.groups.extend(assumer.group().map(str::to_owned));
            details.conditions.extend(assumer.conditions());
            let mut via = assumer.via();
            // A service's name does not tell a reviewer which of its roles is meant.
            if let Some(role) = standing_role.take_if(|_| kind == AssumerKind::Service) {
                via.insert(0, std::mem::replace(&mut who, role));
                kind = AssumerKind::Role;
                if row.is_of(assumer.role()) {
                    details.last_uses[0] = [row.last_use].into();
                }
            }
            details.via.extend(Some(via.join(", then ")).filter(|via| !via.is_empty()));
        }
        let trusted_account = match holder.assumer.and_then(|it| Some(&it.trustee()?.callers)) {
            Some(Callers::Iam { account, .. }) if kind == AssumerKind::Account => *account,
            _ => None,
        };
        let cluster = row.cluster.clone();
        let holder = holder_id(kind, &who, standing_role.as_deref(), &cluster);
        Self {
            holder,
            cluster,
            level: review.level,
            kind,
            who,
            standing_role,
            trusted_account,
            has_it,
            details,
        }
    }

    fn give_to_group(&mut self) {
        let Some(group) = self.details.groups.pop_first() else { return };
        self.holder = holder_id(AssumerKind::Group, &group, None, &self.cluster);
        let member = std::mem::replace(&mut self.who, group);
        self.kind = AssumerKind::Group;
        self.details.people.extend((self.has_it != Decision::No).then_some(member));
    }

    fn add(&mut self, other: Self) {
        self.has_it = self.has_it.max(other.has_it);
        if other.is_unresolved() {
            (self.kind, self.who, self.standing_role) =
                (other.kind, other.who, other.standing_role);
        }
        self.details.add(other.details);
    }

    /// Returns one member's share of a group's holding.
    pub(super) fn of_member(&self, name: &str) -> Self {
        let Details { rights, roles, .. } = &self.details;
        let (rights, roles, groups) = (rights.clone(), roles.clone(), [self.who.clone()].into());
        Self {
            holder: holder_id(AssumerKind::Person, name, None, &self.cluster),
            cluster: self.cluster.clone(),
            kind: AssumerKind::Person,
            who: name.to_owned(),
            standing_role: None,
            details: Details { rights, roles, groups, ..Details::default() },
            ..*self
        }
    }

    /// Whether both are the same holder's, at the same level.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.holder == other.holder && self.level == other.level
    }

    pub(super) fn shares_a_role_with(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| {
            let roles = it.details.roles.iter();
            roles.map(|role| plain(role, &it.cluster)).collect::<BTreeSet<_>>()
        });
        // A sheet's column of roles may have been deleted.
        ours.is_empty() || theirs.is_empty() || !ours.is_disjoint(&theirs)
    }

    /// Whether the holder is a set of callers whose members the scan did not read.
    pub(super) fn is_unresolved(&self) -> bool {
        match self.kind {
            AssumerKind::Unknown | AssumerKind::Account => true,
            AssumerKind::PodIdentity => self.has_it == Decision::Unknown,
            _ => false,
        }
    }

    /// Whether the mappings and RBAC of the cluster are enough to show that the access is gone.
    pub(super) fn is_direct(&self) -> bool {
        use AssumerKind::{Anonymous, OidcGroup, OidcUser};
        self.details.conditions.is_empty()
            && self.level != ReviewLevel::CanBecomeAdmin
            && !matches!(self.kind, OidcUser | OidcGroup | Anonymous)
    }

    /// Names the holder in a sentence. The name leaves out the cluster's own account.
    pub(super) fn title(&self) -> String {
        let name = relative(&self.kind.label(&self.who), &self.cluster);
        match &self.standing_role {
            // The name of unknown callers has their role in it already.
            Some(role) if self.kind != AssumerKind::Unknown => {
                format!("{} ({name})", relative(role, &self.cluster))
            }
            _ => name,
        }
    }
}

/// Rewrites the cluster's own ARN and account, so that a text reads alike for all the clusters in
/// which it means the same.
pub(super) fn relative(text: &str, cluster: &ClusterArn) -> String {
    let ClusterArn { partition, account, .. } = cluster;
    match text.parse::<Principal>() {
        Ok(own) if own.account == *account => own.short(),
        _ => (text.replace(&cluster.to_string(), "the same cluster"))
            .replace(&format!("account {account}"), "the cluster's account")
            .replace(&format!("arn:{partition}:iam::{account}:"), ""),
    }
}

/// Returns one spelling of a name. A row of aws-auth has a role without its path, and in any letter
/// case.
fn plain(name: &str, cluster: &ClusterArn) -> String {
    match name.parse::<Principal>() {
        Ok(it) if it.account != cluster.account => format!("{} {}", it.account, it.short()),
        _ => relative(name, cluster),
    }
    .to_lowercase()
}

fn holder_id(kind: AssumerKind, who: &str, role: Option<&str>, cluster: &ClusterArn) -> HolderId {
    let (kind, who, role) = match (kind, role) {
        // A role is the same holder whether or not its callers were read.
        (AssumerKind::Unknown, Some(role)) => (AssumerKind::Role, role, None),
        _ => (kind, who, role),
    };
    let names = [who, role.unwrap_or_default()].map(|name| plain(name, cluster));
    stable_id(&[&kind.to_string(), &names[0], &names[1]])[..HOLDER_ID_LENGTH].to_owned()
}
