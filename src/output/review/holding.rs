//! Defines what a review decides on: one holder's access to one cluster, at one level.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::Itertools;

use super::names::{HolderId, holder_id, relative};
use crate::access::graph::AssumerKind;
use crate::access::listing::AccessRow;
use crate::access::trust::Callers;
use crate::access::who::Answer;
use crate::access::{Decision, Entrance, LastUse};
use crate::model::{AccountId, ClusterArn, Snapshot, word_enum};
use crate::output::who::{Holder, ReviewLevel};

word_enum! { "lowercase",
    /// What shows that a holder has access, and so what a later scan must read to show it gone.
    pub(super) enum Basis {
        /// An access entry or aws-auth.
        Mapping,
        /// RBAC alone, as for an OIDC user.
        Rbac,
        /// The authenticator's log.
        Log,
        /// A way in through IAM permissions or another cluster.
        Route,
    }
}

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
    /// A person's ID in Identity Center, which outlasts a change of their name.
    pub person_id: String,
    pub basis: BTreeSet<Basis>,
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
        let Self {
            status,
            person_id,
            basis,
            people,
            rights,
            roles,
            groups,
            via,
            conditions,
            last_uses,
        } = other;
        (self.status, self.person_id) = (status, person_id);
        self.basis.extend(basis);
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
pub(super) fn holdings(answer: &Answer, fleet: &Snapshot, by_group: bool) -> Vec<Holding> {
    let users = fleet.people().into_iter().flat_map(|directory| &directory.users);
    let person_ids: BTreeMap<_, _> = users.map(|(id, person)| (&*person.name, id)).collect();
    let mut all = BTreeMap::<_, Holding>::new();
    for (row, is_indirect) in answer.all_rows().filter(|(row, _)| row.works) {
        let shared = Review::of(row);
        for holder in row.holders() {
            // The auditor is one of the user's own system accounts, which a review must cover.
            if holder.is_routine() && !row.is_auditor() {
                continue;
            }
            let own = (!std::ptr::eq(holder.row, row)).then(|| Review::of(holder.row));
            let review = own.as_ref().unwrap_or(&shared);
            let mut holding = Holding::new(&holder, review, row, is_indirect);
            if let Some(id) =
                person_ids.get(&*holder.name).filter(|_| holder.kind == AssumerKind::Person)
            {
                holding.details.person_id.clone_from(id);
            }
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

#[derive(PartialEq)]
struct Review {
    level: ReviewLevel,
    rights: BTreeSet<Rc<str>>,
}

impl Review {
    fn of(row: &AccessRow) -> Self {
        let rights = row.review_rights(AccessRow::rights).into_iter().map(Rc::from).collect();
        Self { level: row.review_level(), rights }
    }
}

impl Holding {
    fn new(holder: &Holder<'_>, review: &Review, row: &AccessRow, is_indirect: bool) -> Self {
        // The access is in doubt if the answer to `--can` is unknown, or if it is indirect access
        // of a role that the person must first assume.
        let is_sure = row.can != Some(Decision::Unknown)
            && !(row.visit.is_none() && is_indirect && row.is_assumed);
        let has_it = holder.has_it().min(if is_sure { Decision::Yes } else { Decision::Unknown });
        let basis = match row.via {
            Entrance::Mapping(_) => Basis::Mapping,
            Entrance::Oidc | Entrance::PossiblyOidc | Entrance::Anonymous => Basis::Rbac,
            Entrance::Log => Basis::Log,
            Entrance::OtherCluster | Entrance::IamPermission | Entrance::Administrator => {
                Basis::Route
            }
        };
        let mut details = Details {
            basis: [basis].into(),
            rights: review.rights.clone(),
            roles: match row.administrators() {
                [] => [row.principal.clone()].into(),
                members => members.iter().map(ToString::to_string).collect(),
            },
            conditions: row.reasons.first().filter(|_| is_indirect).cloned().into_iter().collect(),
            last_uses: [[holder.last_use].into(), [row.last_use].into()],
            ..Details::default()
        };
        let (kind, who) = (holder.kind, holder.name.to_string());
        let standing_role = holder.standing_role().map(ToString::to_string);
        if let Some(assumer) = holder.assumer {
            details.status = assumer.status().map(|it| it.to_string()).unwrap_or_default();
            details.groups.extend(assumer.group().map(str::to_owned));
            details.conditions.extend(assumer.conditions());
            let via =
                holder.service.map(str::to_owned).into_iter().chain(assumer.via()).join(", then ");
            details.via.extend(Some(via).filter(|via| !via.is_empty()));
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

    pub(super) fn add(&mut self, other: Self) {
        self.has_it = self.has_it.max(other.has_it);
        if other.kind == AssumerKind::Unknown {
            (self.kind, self.who, self.standing_role) =
                (other.kind, other.who, other.standing_role);
        }
        self.details.add(other.details);
    }

    /// Returns one member's share of a group's holding.
    pub(super) fn of_member(&self, kind: AssumerKind, name: &str) -> Self {
        let mut details = Details { people: BTreeSet::new(), ..self.details.clone() };
        details.groups.extend((self.kind == AssumerKind::Group).then(|| self.who.clone()));
        Self {
            holder: holder_id(kind, name, None, &self.cluster),
            cluster: self.cluster.clone(),
            kind,
            who: name.to_owned(),
            standing_role: None,
            details,
            ..*self
        }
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
