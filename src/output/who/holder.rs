//! Finds who holds the access of a row: the people and pipelines behind its role, or else the role
//! itself. The sign-off sheet, `diff` and the HTML report all list these holders.

use std::borrow::Cow;
use std::cell::LazyCell;

use serde::Serialize;

use crate::access::graph::{Assumer, AssumerKind, Origin};
use crate::access::listing::AccessRow;
use crate::access::{Admin, Decision, LastUse, Purpose, Right};
use crate::model::Principal;

/// The levels of access that a review tells apart, from the lowest to the highest.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(into = "String")]
#[strum(serialize_all = "lowercase")]
pub(in crate::output) enum ReviewLevel {
    Unknown,
    #[strum(to_string = "sign-in only")]
    SignInOnly,
    Node,
    Read,
    Write,
    #[strum(to_string = "can become admin")]
    CanBecomeAdmin,
    Admin,
}

impl From<ReviewLevel> for String {
    fn from(level: ReviewLevel) -> Self {
        level.to_string()
    }
}

/// Someone who has the access of one row.
pub(in crate::output) struct Holder<'a> {
    pub kind: AssumerKind,
    pub name: Cow<'a, str>,
    /// The AWS service that assumes the role, if the holder is a role that stands for that service.
    pub service: Option<&'a str>,
    /// `None` if the holder is the row's own identity.
    pub assumer: Option<&'a Assumer>,
    /// The row as this holder has it. A binding may name one person's session of a shared role.
    pub row: &'a AccessRow,
    /// The holder's own last sign-in, which is never a colleague's.
    pub last_use: LastUse,
}

impl Holder<'_> {
    /// Whether the holder can use the row.
    pub(in crate::output) fn has_it(&self) -> Decision {
        let is_sure = self.row.visit.as_ref().is_none_or(|visit| visit.way_in.route().is_some());
        let most = if is_sure { Decision::Yes } else { Decision::Unknown };
        self.assumer.map_or(most, |assumer| assumer.can_assume.min(most))
    }

    /// Whether the holder is a node, an AWS service or the auditor, with its usual access. A person
    /// or pipeline that can assume such a role is not.
    pub(in crate::output) fn is_routine(&self) -> bool {
        self.row.has_only_standard_grant()
            && (self.assumer.is_none()
                || self.service.is_some()
                || matches!(self.kind, AssumerKind::Unknown | AssumerKind::AccountAdmins))
    }

    /// Returns the role that stands for this holder, if the holder is no particular person or
    /// pipeline. Two roles that trust one account are different holders.
    pub(in crate::output) fn standing_role(&self) -> Option<&Principal> {
        use AssumerKind as Kind;
        let assumer = self.assumer.filter(|_| self.service.is_none())?;
        let is_named = match assumer.kind {
            Kind::PodIdentity => matches!(assumer.origin, Origin::Association { .. }),
            Kind::Person | Kind::User | Kind::AccountAdmins => true,
            kind => matches!(
                kind,
                Kind::Github | Kind::Gitlab | Kind::TerraformCloud | Kind::Irsa | Kind::Oidc
            ),
        };
        (!is_named).then(|| assumer.role())
    }
}

impl AccessRow {
    pub(in crate::output) fn review_level(&self) -> ReviewLevel {
        let rights = LazyCell::new(|| self.rights_in_brief().anywhere());
        let has = |wanted| rights.contains(&wanted);
        match self.whole_escalation().decision() {
            _ if self.admin() == Admin::Yes => ReviewLevel::Admin,
            _ if self.as_administrator.as_ref().unwrap_or(&self.escalation).route().is_some() => {
                ReviewLevel::CanBecomeAdmin
            }
            _ if self.admin() == Admin::Unknown => ReviewLevel::Unknown,
            _ if has(Right::Write) || has(Right::Exec) => ReviewLevel::Write,
            _ if self.purpose == Purpose::Node => ReviewLevel::Node,
            _ if !rights.is_empty() => ReviewLevel::Read,
            Decision::Yes | Decision::Unknown => ReviewLevel::Unknown,
            Decision::No => ReviewLevel::SignInOnly,
        }
    }

    /// Lists the ends of the chains of roles that lead to this row. The row's own identity is
    /// listed too if none of them can use it, or only the administrators of an account. Those stand
    /// as one, unless the question is about someone among them.
    pub(in crate::output) fn holders(&self) -> Vec<Holder<'_>> {
        let is_end = |it: &Assumer| !matches!(it.kind, AssumerKind::Role | AssumerKind::Group);
        let has_ends = self.assumers().any(is_end);
        let is_one_group = !self.administrators().is_empty() && !self.is_assumed;
        let mut holders: Vec<_> = (self.assumable_by.iter())
            .filter(|(assumer, _)| !is_one_group && (is_end(assumer) || !has_ends))
            .map(|(assumer, last_use)| self.holder(assumer, *last_use))
            .collect();
        let has_own_use =
            |it: &Holder<'_>| it.has_it() != Decision::No && it.kind != AssumerKind::AccountAdmins;
        if !self.is_assumed && !holders.iter().any(has_own_use) {
            let (kind, name, last_use) = (self.kind(), Cow::from(&self.principal), self.last_use);
            holders.push(Holder { kind, name, service: None, assumer: None, row: self, last_use });
        }
        holders
    }

    fn holder<'a>(&'a self, assumer: &'a Assumer, last_use: LastUse) -> Holder<'a> {
        let holder = Holder {
            kind: assumer.kind,
            name: Cow::from(&assumer.name),
            service: None,
            assumer: Some(assumer),
            row: self.as_used_by(assumer),
            last_use,
        };
        if assumer.kind != AssumerKind::Service {
            return holder;
        }
        // A service's name does not tell a reviewer which of its roles is meant.
        Holder {
            kind: AssumerKind::Role,
            name: assumer.role().to_string().into(),
            service: Some(&assumer.name),
            last_use: if self.is_of(assumer.role()) { self.last_use } else { last_use },
            ..holder
        }
    }
}
