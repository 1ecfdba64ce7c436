//! A rule's definition, and the registry of them all.

use std::sync::LazyLock;

use super::{FindingBuilder, RuleContext};
use crate::drift::changes::Changes;
use crate::model::{Finding, Severity, Source};

pub(crate) struct Rule {
    /// Public: users mute, route and filter by it.
    pub id: &'static str,
    pub family: Family,
    pub kind: Kind,
    /// A finding may set another; `finds` then says when.
    pub severity: Severity,
    pub title: &'static str,
    /// The explanation that `explain` and `docs/rules.md` show, in Markdown.
    pub finds: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
    /// The rule is skipped unless these were read.
    pub needs: &'static [Source],
    /// The rule also runs without these. A finding raised with one is not resolved without it.
    pub uses: &'static [Source],
    /// Whether its findings rest on routes to admin. If so, a snapshot that lacks the bindings of
    /// service accounts cannot resolve them.
    pub uses_service_accounts: bool,
    pub check: fn(&RuleContext<'_>) -> Vec<FindingBuilder>,
}

inventory::collect!(Rule);

/// What a rule's findings are about, which decides where it runs and how they end.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// A fault in the sources that it needs. It ends when the fault does.
    Fault,
    /// A fault that depends on the mode or on all of a cluster's access, which `lint` cannot know.
    ClusterFault,
    /// A change of access. It also ends when `ack` or its age accepts it, with this function.
    Change(fn(&mut Changes, &Finding)),
}

impl Finding {
    /// How to accept it, if it is about a change.
    pub(crate) fn acceptance(&self) -> Option<fn(&mut Changes, &Self)> {
        match Rule::all().iter().find(|rule| rule.id == self.rule)?.kind {
            Kind::Change(accept) => Some(accept),
            Kind::Fault | Kind::ClusterFault => None,
        }
    }

    pub(crate) fn is_about_a_change(&self) -> bool {
        self.acceptance().is_some()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(crate) enum Family {
    Mode,
    #[strum(to_string = "Dual configuration")]
    Dual,
    #[strum(to_string = "aws-auth")]
    AwsAuth,
    Nodes,
    Principals,
    #[strum(to_string = "Out-of-band changes")]
    Changes,
    Policies,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "there is no rule {given:?}; did you mean {nearest}? `eks-access-auditor rules` lists them"
)]
pub(crate) struct UnknownRule {
    given: String,
    nearest: &'static str,
}

impl Rule {
    /// By family, then by ID.
    pub(crate) fn all() -> &'static [&'static Self] {
        static ALL: LazyLock<Vec<&Rule>> = LazyLock::new(|| {
            let mut rules: Vec<_> = inventory::iter::<Rule>.into_iter().collect();
            rules.sort_by_key(|rule| (rule.family, rule.id));
            rules
        });
        &ALL
    }

    pub(crate) fn named(id: &str) -> Result<&'static Self, UnknownRule> {
        Self::all().iter().copied().find(|rule| rule.id == id).ok_or_else(|| {
            let ids = Self::all().iter().map(|rule| rule.id);
            let nearest = ids.min_by_key(|known| strsim::damerau_levenshtein(known, id));
            UnknownRule { given: id.to_owned(), nearest: nearest.unwrap_or_default() }
        })
    }

    /// Markdown paragraphs, without a heading.
    pub(crate) fn explanation(&self) -> String {
        let Self { finds, why, fix, .. } = self;
        let mut text =
            format!("**What it finds.** {finds}\n\n**Why it matters.** {why}\n\n**Fix.** {fix}\n");
        if !self.needs.is_empty() {
            let needs: Vec<_> = self.needs.iter().map(|source| format!("`{source}`")).collect();
            text.extend(["\n**Requires** ", &needs.join(", "), ".\n"]);
        }
        text
    }
}
