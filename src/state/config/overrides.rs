//! What the config says about findings and gaps: mutes, accepted gaps, severities and trusted
//! writers.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::model::{
    AccountId, Cause, ClusterArn, Finding, Gap, MuteNote, Principal, Severity, Source, Status,
};
use crate::rules::Rule;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Overrides {
    /// A muted finding stays in reports, and reaches no destination or exit code.
    mutes: Vec<Mute>,
    /// An accepted gap stays in reports, and reaches no destination or exit code.
    accepted_gaps: Vec<AcceptedGap>,
    /// The severity of every finding of a rule, by rule ID.
    severities: BTreeMap<String, Severity>,
    /// The ARNs of the roles and users that may change access, such as pipelines. `*` stands for
    /// any text. What a log proves to be theirs goes to the timeline without an alert, unless it
    /// may give admin, or cuts off nodes or the last admin.
    trusted_writers: Vec<String>,
}

/// Matches a finding if every field that is given does.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mute {
    rule: Option<String>,
    account: Option<AccountId>,
    /// A name or ARN. `*` stands for any text.
    cluster: Option<String>,
    /// An ARN, in any case and with or without a role's path. `*` stands for any text.
    principal: Option<String>,
    reason: String,
    owner: String,
    /// The last day on which it applies, in UTC.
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
    expires: Option<Date>,
}

/// A mute or an accepted gap.
trait Exception {
    type Item;
    const KEY: &str;

    fn matches(&self, item: &Self::Item) -> bool;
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
    type Item = Finding;
    const KEY: &str = "mutes";

    fn matches(&self, finding: &Finding) -> bool {
        let (cluster, principal) = (finding.cluster.as_ref(), finding.principal.as_deref());
        self.rule.as_ref().is_none_or(|rule| *rule == finding.rule)
            && self.account.is_none_or(|account| cluster.is_some_and(|arn| arn.account == account))
            && cluster_matches(self.cluster.as_deref(), cluster)
            && (self.principal.as_ref())
                .is_none_or(|pattern| principal.is_some_and(|arn| principal_matches(pattern, arn)))
    }

    fn matches_everything(&self) -> bool {
        matches!(self, Self { rule: None, account: None, cluster: None, principal: None, .. })
    }

    fn note(&self) -> MuteNote {
        MuteNote { reason: self.reason.clone(), owner: self.owner.clone(), expires: self.expires }
    }
}

impl Exception for AcceptedGap {
    type Item = Gap;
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

fn active<E: Exception>(all: &[E], item: &E::Item, now: Timestamp) -> Option<MuteNote> {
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

fn notes<E: Exception>(all: &[E], items: &[E::Item], now: Timestamp) -> Vec<String> {
    let describe = |(number, exception): (usize, &E)| {
        let note = exception.note();
        let problem = match expired_on(&note, now) {
            Some(last_day) => format!("expired after {last_day}"),
            None if items.iter().any(|item| exception.matches(item)) => return None,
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
    pub(crate) fn validate(&self) -> Result<(), String> {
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
    pub(crate) fn apply(&self, finding: &mut Finding, now: Timestamp) {
        finding.severity = self.severity_of(finding);
        finding.mute = self.mute_for(finding, now);
        if finding.mute.is_some() {
            finding.status = Status::Muted;
        }
    }

    pub(crate) fn mute_for(&self, finding: &Finding, now: Timestamp) -> Option<MuteNote> {
        active(&self.mutes, finding, now)
    }

    pub(crate) fn severity_of(&self, finding: &Finding) -> Severity {
        self.severities.get(&finding.rule).copied().unwrap_or(finding.severity)
    }

    pub(crate) fn accept(&self, gap: &mut Gap, now: Timestamp) {
        gap.accepted = active(&self.accepted_gaps, gap, now);
    }

    /// A note for each mute or accepted gap that has expired or matches nothing.
    pub(crate) fn notes(&self, findings: &[Finding], gaps: &[Gap], now: Timestamp) -> Vec<String> {
        [notes(&self.mutes, findings, now), notes(&self.accepted_gaps, gaps, now)].concat()
    }
}
