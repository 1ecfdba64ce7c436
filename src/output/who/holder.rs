//! Finds who holds the access of a row: the people and pipelines behind its role, or else the role
//! itself. The sign-off sheet, `diff` and the HTML report all list these holders.

use crate::access::graph::{Assumer, AssumerKind, Origin};
use crate::access::listing::AccessRow;
use crate::access::{Decision, LastUse};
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
    Hash,
    serde::Serialize,
    strum::Display,
    strum::EnumString,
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
    pub name: &'a str,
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

    /// Returns the role that stands for this holder, if the holder is no particular person or
    /// pipeline. Two roles that EC2 can assume are different holders.
    pub(in crate::output) fn standing_role(&self) -> Option<&Principal> {
        use AssumerKind as Kind;
        let assumer = self.assumer?;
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
    pub(in crate::output) fn level_for_review(&self) -> ReviewLevel {
        self.review_level().parse().unwrap_or(ReviewLevel::Unknown)
    }

    /// Lists the ends of the chains of roles that lead to this row. The row's own identity is listed
    /// too if none of them can use it, or only the administrators of an account. Those stand as one,
    /// unless the question is about someone among them.
    pub(in crate::output) fn holders(&self) -> Vec<Holder<'_>> {
        let is_end = |it: &Assumer| !matches!(it.kind, AssumerKind::Role | AssumerKind::Group);
        let has_ends = self.assumers().any(is_end);
        let is_one_group = !self.administrators().is_empty() && !self.is_assumed;
        let mut holders: Vec<_> = (self.assumable_by.iter())
            .filter(|(assumer, _)| !is_one_group && (is_end(assumer) || !has_ends))
            .map(|(assumer, last_use)| Holder {
                kind: assumer.kind,
                name: &assumer.name,
                assumer: Some(assumer),
                row: self.as_used_by(assumer),
                last_use: *last_use,
            })
            .collect();
        let has_own_use =
            |it: &Holder<'_>| it.has_it() != Decision::No && it.kind != AssumerKind::AccountAdmins;
        if !self.is_assumed && !holders.iter().any(has_own_use) {
            let (kind, name, last_use) = (self.kind(), &*self.principal, self.last_use);
            holders.push(Holder { kind, name, assumer: None, row: self, last_use });
        }
        holders
    }
}
