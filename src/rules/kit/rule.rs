//! Defines a rule, and the registry of all rules.

use std::sync::LazyLock;

use itertools::Itertools;

use super::{FindingBuilder, RuleContext};
use crate::drift::changes::{Changes, Topic};
use crate::model::{Consequence, Control, ControlArea, Finding, Fix, Severity, Source};

pub(crate) struct Rule {
    /// The rule's public ID. Users mute, route and filter findings by it, so it never changes.
    pub id: &'static str,
    pub family: Family,
    pub kind: Kind,
    /// The default severity. If a finding can have another, `finds` says when.
    pub severity: Severity,
    /// The usual consequence. A finding may have its own.
    pub consequence: Consequence,
    /// What the rule is evidence about. This decides which compliance controls it names.
    pub controls: &'static [ControlArea],
    pub title: &'static str,
    /// This and the next two fields are the Markdown that `explain` and `docs/rules.md` show.
    pub finds: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
    /// The rule is skipped unless these sources were read.
    pub needs: &'static [Source],
    /// The rule runs even if these sources are unread. If one of them was read when a finding was
    /// raised, only a scan that reads it again can resolve the finding.
    pub uses: &'static [Source],
    /// Whether the rule's findings depend on routes to admin. If so, a snapshot that lacks the
    /// bindings of service accounts cannot resolve them.
    pub uses_service_accounts: bool,
    pub check: fn(&RuleContext<'_>) -> Vec<FindingBuilder>,
}

inventory::collect!(Rule);

/// What a rule's findings are about. This decides where the rule runs and how its findings end.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// A fault in the sources that the rule needs. The finding is resolved when the fault is gone.
    Fault,
    /// A fault that depends on the mode or on all of a cluster's access, which `lint` cannot know.
    ClusterFault,
    /// A change of access. The finding also ends when the change is accepted, by `ack` or because
    /// of its age. The function records that acceptance.
    Change(fn(&mut Changes, &Finding)),
}

impl Finding {
    /// Returns the function that accepts the finding, if the finding is about a change.
    pub(crate) fn acceptance(&self) -> Option<fn(&mut Changes, &Self)> {
        match Rule::all().iter().find(|rule| rule.id == self.rule)?.kind {
            Kind::Change(accept) => Some(accept),
            Kind::Fault | Kind::ClusterFault => None,
        }
    }

    /// Returns the mode or the principal whose change the finding reports. A finding about a trust
    /// policy or an IAM permission has no topic.
    pub(crate) fn topic(&self) -> Option<Topic> {
        match self.rule.as_str() {
            "mode-changed" => Some(Topic::Mode),
            "access-changed" if self.has_tag("") => self.principal_key().map(Topic::Principal),
            _ => None,
        }
    }

    pub(crate) fn is_about_a_change(&self) -> bool {
        self.acceptance().is_some()
    }

    /// Separates the `ack` command, with the words that lead to it, from the rest of the fix.
    pub(crate) fn split_fix(&self) -> (Option<Fix>, Fix) {
        match self.fix.split_offer(&self.id).filter(|_| self.is_about_a_change()) {
            Some((ack, rest)) => (Some(ack), rest),
            None => (None, self.fix.clone()),
        }
    }

    pub(crate) fn consequence(&self) -> Consequence {
        let of_rule = || Some(Rule::all().iter().find(|rule| rule.id == self.rule)?.consequence);
        self.own_consequence.or_else(of_rule).unwrap_or(Consequence::Minor)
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
    /// Returns every rule, sorted by family and then by ID.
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

    /// Returns the rule's explanation as Markdown paragraphs, without a heading.
    pub(crate) fn explanation(&self) -> String {
        let Self { finds, why, fix, .. } = self;
        let mut text =
            format!("**What it finds.** {finds}\n\n**Why it matters.** {why}\n\n**Fix.** {fix}\n");
        if !self.needs.is_empty() {
            let needs = self.needs.iter().map(|source| format!("`{source}`")).join(", ");
            text.extend(["\n**Requires** ", &needs, ".\n"]);
        }
        text.extend([
            "\n**Evidence towards** ",
            &Control::list(&Control::of(self.controls)),
            ".\n",
        ]);
        text
    }
}
