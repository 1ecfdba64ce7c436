//! Decides when two holdings, from different scans, are the same access.

use std::collections::BTreeSet;

use super::holding::Holding;
use super::names::{holder_id, plain};
use crate::access::Decision;
use crate::access::graph::AssumerKind as Kind;
use crate::model::text_safety::spreadsheet_safe;
use crate::model::{Directory, TextPattern};
use crate::output::who::ReviewLevel;

impl Holding {
    /// Identifies the holding among those of its cluster.
    pub(super) fn key(&self) -> (&str, ReviewLevel) {
        (&self.holder, self.level)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.key() == other.key()
    }

    /// Whether this holder is a pattern of pipelines that matches all of the other.
    pub(super) fn includes(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.who.contains('*')
            && self.who != other.who
            && TextPattern::in_any_case(&self.who).matches(&other.who)
    }

    /// Whether the holder is a set of callers whose members the scan did not read.
    pub(super) fn is_unresolved(&self) -> bool {
        match self.kind {
            Kind::Unknown | Kind::Account => true,
            Kind::PodIdentity => self.has_it == Decision::Unknown,
            _ => false,
        }
    }

    /// Whether the holder is a set of callers that the other holder may be among.
    pub(super) fn may_include(&self, other: &Self) -> bool {
        let can_hold_it = match (self.kind, other.kind) {
            (Kind::Unknown | Kind::Anyone, _) => true,
            (Kind::PodIdentity, Kind::PodIdentity) => self.is_unresolved(),
            // One trusted account does not include another.
            (Kind::Account | Kind::Pattern, Kind::Account)
            | (_, Kind::Organization | Kind::Anyone) => false,
            (kind, _) => matches!(kind, Kind::Account | Kind::Organization | Kind::Pattern),
        };
        can_hold_it
            && match &self.standing_role {
                Some(role) => other.passes_through(role),
                None => self.shares_a_role_with(other),
            }
    }

    fn passes_through(&self, role: &str) -> bool {
        let name = |arn: &str| arn.rsplit('/').next().map(str::to_lowercase);
        let chains = self.details.via.iter().flat_map(|via| via.split([' ', ',']));
        let mut roles = chains.chain(self.details.roles.iter().map(String::as_str));
        // A sheet's column of roles may have been deleted.
        self.details.roles.is_empty() || roles.any(|own| name(own) == name(role))
    }

    pub(super) fn shares_a_role_with(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(Self::plain_roles);
        ours.is_empty() || theirs.is_empty() || !ours.is_disjoint(&theirs)
    }

    pub(super) fn plain_roles(&self) -> BTreeSet<String> {
        self.details.roles.iter().map(|role| plain(role, &self.cluster)).collect()
    }

    /// Compares the texts as a sheet has them, with a quote before whatever could be a formula.
    pub(super) fn has_same_rights(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| {
            let plain = |text: &str| spreadsheet_safe(text).replace('\'', "").to_lowercase();
            it.details.rights.iter().map(|text| plain(text)).collect::<BTreeSet<_>>()
        });
        ours.is_empty() || ours == theirs
    }

    /// Gives a person the name that a later reading of Identity Center has for them.
    pub(super) fn follow_rename(&mut self, later: Option<&Directory>) {
        let person = later.and_then(|directory| directory.users.get(&self.details.person_id));
        if let Some(person) = person.filter(|person| person.name != self.who) {
            self.who.clone_from(&person.name);
            self.holder = holder_id(Kind::Person, &self.who, None, &self.cluster);
        }
    }
}
