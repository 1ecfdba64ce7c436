//! What the config says about findings and gaps: mutes, accepted gaps, severities and trusted
//! writers.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::model::report::Report;
use crate::model::{
    AccountId, Cause, ClusterArn, ClusterFilter, Finding, Gap, Labels, MuteNote, Principal,
    Selects, Severity, Source, Status, WordOr,
};
use crate::rules::Rule;
use crate::rules::policy::Policy;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Overrides {
    /// A muted finding stays in reports, and reaches no destination or exit code.
    mutes: Vec<Mute>,
    /// An accepted gap stays in reports, and reaches no destination or exit code.
    accepted_gaps: Vec<AcceptedGap>,
    /// By rule ID, the severity of all its findings, or a list of which the first match counts.
    severities: BTreeMap<String, WordOr<Severity, Vec<SeverityWhere>>>,
    /// The ARNs of the roles and users that may change access, such as pipelines. `*` stands for
    /// any text. What a log proves to be theirs goes to the timeline without an alert, unless it
    /// may give admin, or cuts off nodes or the last admin.
    trusted_writers: Vec<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SeverityWhere {
    /// Default: every cluster.
    #[serde(default, rename = "where")]
    filter: ClusterFilter,
    severity: Severity,
}

/// Matches a finding if every field that is given does.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mute {
    rule: Option<String>,
    /// The ID of the policy that it violates.
    policy: Option<String>,
    #[serde(default, rename = "where")]
    filter: ClusterFilter,
    account: Option<AccountId>,
    /// A name or ARN. `*` stands for any text.
    cluster: Option<String>,
    /// An ARN, in any case and with or without a role's path. `*` stands for any text.
    principal: Option<String>,
    reason: String,
    owner: String,
    /// The last day on which it applies, in UTC.
    #[serde(default, deserialize_with = "crate::model::date::optional")]
    expires: Option<Date>,
}

/// Matches a gap if every field that is given does.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AcceptedGap {
    source: Option<Source>,
    kind: Option<Cause>,
    account: Option<AccountId>,
    /// `*` stands for any text.
    region: Option<String>,
    /// A name or ARN. `*` stands for any text.
    cluster: Option<String>,
    /// The path or URL of a declared source or a snapshot. `*` stands for any text.
    input: Option<String>,
    reason: String,
    owner: String,
    /// The last day on which it applies, in UTC.
    #[serde(default, deserialize_with = "crate::model::date::optional")]
    expires: Option<Date>,
}

/// A mute or an accepted gap.
trait Exception {
    type Item<'a>: Copy;
    const KEY: &str;

    fn matches(&self, item: Self::Item<'_>) -> bool;
    fn matches_everything(&self) -> bool;
    fn note(&self) -> MuteNote;
}

fn cluster_matches(pattern: Option<&str>, cluster: Option<&ClusterArn>) -> bool {
    pattern.map(WildMatch::new).is_none_or(|pattern| {
        cluster.is_some_and(|arn| pattern.matches(&arn.name) || pattern.matches(&arn.to_string()))
    })
}

fn principal_matches(pattern: &str, principal: &str) -> bool {
    let normal = |arn: &str| match arn.parse::<Principal>() {
        Ok(principal) => principal.key().as_str().to_owned(),
        Err(_) => arn.to_lowercase(),
    };
    let pattern = WildMatch::new(&normal(pattern));
    pattern.matches(&normal(principal)) || pattern.matches(&principal.to_lowercase())
}

impl Exception for Mute {
    type Item<'a> = (&'a Finding, &'a Labels);
    const KEY: &str = "mutes";

    fn matches(&self, (finding, labels): Self::Item<'_>) -> bool {
        let (cluster, principal) = (finding.cluster.as_ref(), finding.principal.as_deref());
        self.rule.as_ref().is_none_or(|rule| *rule == finding.rule)
            && (self.policy.is_none() || self.policy == finding.policy)
            && self.filter.selects(labels) == Selects::Yes
            && self.account.is_none_or(|account| cluster.is_some_and(|arn| arn.account == account))
            && cluster_matches(self.cluster.as_deref(), cluster)
            && (self.principal.as_ref())
                .is_none_or(|pattern| principal.is_some_and(|arn| principal_matches(pattern, arn)))
    }

    fn matches_everything(&self) -> bool {
        matches!(
            self,
            Self { rule: None, policy: None, account: None, cluster: None, principal: None, .. }
        ) && self.filter.is_everything()
    }

    fn note(&self) -> MuteNote {
        MuteNote { reason: self.reason.clone(), owner: self.owner.clone(), expires: self.expires }
    }
}

impl Exception for AcceptedGap {
    type Item<'a> = &'a Gap;
    const KEY: &str = "accepted_gaps";

    fn matches(&self, gap: &Gap) -> bool {
        let fits = |pattern: Option<&str>, text: Option<&str>| {
            pattern.is_none_or(|pattern| text.is_some_and(|it| WildMatch::new(pattern).matches(it)))
        };
        self.source.is_none_or(|source| source == gap.source)
            && self.kind.is_none_or(|kind| kind == gap.kind)
            && self.account.is_none_or(|account| Some(account) == gap.account)
            && fits(self.region.as_deref(), gap.region.as_deref())
            && fits(self.input.as_deref(), gap.input.as_deref())
            && cluster_matches(self.cluster.as_deref(), gap.cluster.as_ref())
    }

    fn matches_everything(&self) -> bool {
        matches!(
            self,
            Self {
                source: None,
                kind: None,
                account: None,
                region: None,
                cluster: None,
                input: None,
                ..
            }
        )
    }

    fn note(&self) -> MuteNote {
        MuteNote { reason: self.reason.clone(), owner: self.owner.clone(), expires: self.expires }
    }
}

fn expired_on(note: &MuteNote, now: Timestamp) -> Option<Date> {
    note.expires.filter(|last_day| *last_day < now.to_zoned(TimeZone::UTC).date())
}

fn active<E: Exception>(all: &[E], item: E::Item<'_>, now: Timestamp) -> Option<MuteNote> {
    let matching = all.iter().filter(|exception| exception.matches(item));
    matching.map(E::note).find(|note| expired_on(note, now).is_none())
}

fn check<E: Exception>(all: &[E]) -> Result<(), String> {
    for (number, exception) in (1..).zip(all) {
        let MuteNote { reason, owner, .. } = exception.note();
        if exception.matches_everything() {
            return Err(format!(
                "item {number} of {} would match everything; say what it is for",
                E::KEY
            ));
        }
        if reason.trim().is_empty() || owner.trim().is_empty() {
            return Err(format!("item {number} of {} needs a reason and an owner", E::KEY));
        }
    }
    Ok(())
}

fn check_writer(pattern: &str) -> Result<(), String> {
    let lower = pattern.to_lowercase();
    let name = [":role/", ":user/"].iter().find_map(|kind| lower.split_once(kind));
    let is_account = |head: &str| match head.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, _, _, id] => id.contains('*') || id.parse::<AccountId>().is_ok(),
        _ => false,
    };
    let problem = match name {
        _ if lower.contains(":assumed-role/") => {
            "names a session, which its caller chooses; give the role, as \
            arn:aws:iam::ACCOUNT:role/NAME"
        }
        Some((head, name)) if is_account(head) => {
            if !name.trim_matches(['*', '/']).is_empty() {
                return Ok(());
            }
            "would trust everyone; name the pipeline's role"
        }
        _ => "is not the ARN of a role or user; write it like arn:aws:iam::*:role/terraform",
    };
    Err(format!("{pattern:?} in trusted_writers {problem}"))
}

fn notes<E: Exception>(all: &[E], items: &[E::Item<'_>], now: Timestamp) -> Vec<String> {
    let describe = |(number, exception): (usize, &E)| {
        let note = exception.note();
        let problem = match expired_on(&note, now) {
            Some(last_day) => format!("expired after {last_day}"),
            None if items.iter().any(|item| exception.matches(*item)) => return None,
            None => "matches nothing in this run".to_owned(),
        };
        Some(format!(
            "Item {number} of {} ({}; owner {}) {problem}.",
            E::KEY,
            note.reason,
            note.owner
        ))
    };
    (1..).zip(all).filter_map(describe).collect()
}

impl Overrides {
    pub(crate) fn validate(&self, policies: &[Policy]) -> Result<(), String> {
        for (number, mute) in (1..).zip(&self.mutes) {
            let invalid = |problem| format!("item {number} of mutes: {problem}");
            mute.filter.validate().map_err(invalid)?;
            Policy::check_ids(&mute.policy, policies).map_err(invalid)?;
        }
        for (rule, severities) in &self.severities {
            let WordOr::Long(all) = severities else { continue };
            let checked = all.iter().try_for_each(|it| it.filter.validate());
            checked.map_err(|problem| format!("{rule} in severities: {problem}"))?;
        }
        let muted = self.mutes.iter().filter_map(|mute| mute.rule.as_ref());
        for id in muted.chain(self.severities.keys()).collect::<BTreeSet<_>>() {
            Rule::named(id).map_err(|unknown| unknown.to_string())?;
        }
        self.trusted_writers.iter().try_for_each(|pattern| check_writer(pattern))?;
        check(&self.mutes).and_then(|()| check(&self.accepted_gaps))
    }

    pub(crate) fn has_trusted_writers(&self) -> bool {
        !self.trusted_writers.is_empty()
    }

    pub(crate) fn trusts(&self, writer: &Principal) -> bool {
        self.trusted_writers.iter().any(|pattern| principal_matches(pattern, &writer.to_string()))
    }

    /// Gives a finding its configured severity, and mutes it if an unexpired mute matches.
    /// A `where` that `cluster` cannot decide does not match.
    pub(crate) fn apply(&self, finding: &mut Finding, cluster: &Labels, now: Timestamp) {
        finding.severity = self.severity_of(finding, cluster);
        finding.mute = self.mute_for(finding, cluster, now).map(Box::new);
        if finding.mute.is_some() {
            finding.status = Status::Muted;
        }
    }

    pub(crate) fn mute_for(
        &self,
        finding: &Finding,
        cluster: &Labels,
        now: Timestamp,
    ) -> Option<MuteNote> {
        active(&self.mutes, (finding, cluster), now)
    }

    pub(crate) fn severity_of(&self, finding: &Finding, cluster: &Labels) -> Severity {
        let configured = self.severities.get(&finding.rule).and_then(|it| match it {
            WordOr::Word(severity) => Some(*severity),
            WordOr::Long(all) => {
                Some(all.iter().find(|it| it.filter.selects(cluster) == Selects::Yes)?.severity)
            }
        });
        configured.unwrap_or(finding.severity)
    }

    pub(crate) fn accept(&self, gap: &mut Gap, now: Timestamp) {
        gap.accepted = active(&self.accepted_gaps, gap, now);
    }

    /// A note for each mute or accepted gap that has expired or matches nothing.
    pub(crate) fn notes(&self, report: &Report) -> Vec<String> {
        let labels: BTreeMap<_, _> =
            report.clusters.iter().map(|it| (&it.arn, it.labels())).collect();
        let unknown = Labels::default();
        let labels_of = |it: &Finding| it.cluster.as_ref().and_then(|arn| labels.get(arn));
        let findings: Vec<_> =
            report.findings.iter().map(|it| (it, labels_of(it).unwrap_or(&unknown))).collect();
        let (gaps, now) = (Vec::from_iter(&report.gaps), report.generated_at);
        [notes(&self.mutes, &findings, now), notes(&self.accepted_gaps, &gaps, now)].concat()
    }
}
