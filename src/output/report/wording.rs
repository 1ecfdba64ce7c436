//! Builds the phrases that the formats share. They are not escaped, so each format must do that.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use strum::VariantArray;

use crate::model::report::{
    ClusterSummary, Compliance, CopyNote, Migration, PlannedChange, PolicySummary, Report, Verdict,
};
pub(super) use crate::model::text_safety::count;
use crate::model::text_safety::some_of;
use crate::model::{AccountId, Confidence, Finding, Gap, MuteNote, Severity, Status};

/// Whether some of the requested scope was not checked, so that having no findings proves nothing.
pub(super) fn is_incomplete(report: &Report) -> bool {
    !report.gaps.is_empty()
        || report.coverage.clusters_read < report.coverage.clusters
        || report.policies.iter().any(|policy| policy.unknown > 0)
}

/// Sums up the whole report in one line.
pub(super) fn outcome(report: &Report) -> String {
    let sentences =
        [Some(findings(report)), policies(report), Some(coverage(report)), gaps(report)];
    sentences.into_iter().flatten().join(" ")
}

pub(super) fn findings(report: &Report) -> String {
    let with_status =
        |status| report.findings.iter().filter(|finding| finding.status == status).count();
    let inactive = tally(
        [Status::Known, Status::Muted, Status::Resolved]
            .map(|status| (with_status(status), status)),
    );
    let active = match report.active().count() {
        0 => {
            let kind = if inactive.is_empty() { "" } else { " active" };
            let limit = if is_incomplete(report) { " in what could be read" } else { "" };
            format!("No{kind} findings{limit}")
        }
        total => {
            let severities = Severity::VARIANTS
                .iter()
                .rev()
                .map(|&severity| (report.active_at(severity), severity));
            format!("{} ({})", count(total, "finding"), tally(severities))
        }
    };
    if inactive.is_empty() { format!("{active}.") } else { format!("{active}; {inactive}.") }
}

/// Totals the policy results. A cluster counts once for each policy that selects it.
fn policies(report: &Report) -> Option<String> {
    let sum = |count: fn(&PolicySummary) -> usize| report.policies.iter().map(count).sum();
    let results = [
        (sum(|policy| policy.fail), "fail"),
        (sum(|policy| policy.unknown), "unknown"),
        (sum(|policy| policy.pass), "pass"),
    ];
    Some(tally(results))
        .filter(|totals| !totals.is_empty())
        .map(|totals| format!("Policy results: {totals}."))
}

pub(super) const POLICY_HEADERS: [&str; 6] =
    ["Policy", "Severity", "Pass", "Fail", "Unknown", "Requirement"];

pub(super) fn policy_row(policy: &PolicySummary) -> Vec<String> {
    let PolicySummary { id, requirement, severity, pass, fail, unknown } = policy;
    let cells: [&dyn ToString; 6] = [id, severity, pass, fail, unknown, requirement];
    cells.map(ToString::to_string).into()
}

/// Returns a line for each policy and reason, which names the clusters whose result is unknown.
pub(super) fn unknown_results(report: &Report) -> Vec<String> {
    const REASONS_SHOWN: usize = 5;
    let mut lines = Vec::new();
    for PolicySummary { id, .. } in &report.policies {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for cluster in &report.clusters {
            let own = cluster
                .policies
                .iter()
                .filter(|result| result.policy == *id && result.result == Compliance::Unknown);
            for why in own.filter_map(|result| result.unknowns.first()) {
                by_reason.entry(why).or_default().push(cluster.arn.name.clone());
            }
        }
        let mut reasons = Vec::from_iter(by_reason);
        reasons.sort_by_key(|(_, clusters)| Reverse(clusters.len()));
        let rest = reasons.split_off(reasons.len().min(REASONS_SHOWN));
        lines.extend(
            reasons
                .iter()
                .map(|(why, names)| format!("{id} is unknown in {}: {why}.", some_of(names))),
        );
        let more: usize = rest.iter().map(|(_, clusters)| clusters.len()).sum();
        lines.extend(
            (more > 0)
                .then(|| format!("{id} is unknown in {more} more, which --format csv lists.")),
        );
    }
    lines
}

pub(super) fn coverage(report: &Report) -> String {
    let read = &report.coverage;
    let mut parts = Vec::new();
    if read.clusters > 0 || read.files == 0 {
        parts.push(format!("{} of {}", read.clusters_read, count(read.clusters, "cluster")));
    }
    if read.accounts > 0 {
        let mut accounts = count(read.accounts, "account");
        if read.accounts_read < read.accounts {
            accounts = format!("{} of {accounts}", read.accounts_read);
        }
        let regions = count(read.distinct_regions, "Region");
        let unlisted = match read.regions.saturating_sub(read.regions_read) {
            0 => String::new(),
            failed => format!(" ({} failed)", count(failed, "cluster listing")),
        };
        parts.push(format!("from {regions} in {accounts}{unlisted}"));
    }
    if read.files > 0 {
        parts.push(count(read.files, "file"));
    }
    format!("Read {}.", parts.join(", "))
}

/// Says where gaps hide who has access, or else counts the gaps.
pub(super) fn gaps(report: &Report) -> Option<String> {
    let total = report.gaps.len();
    let hiding: Vec<_> = report.gaps.iter().filter(|gap| gap.blocks_all_clear()).collect();
    let gaps = count(total, "gap");
    if hiding.is_empty() {
        let accepted = match report.gaps.iter().filter(|gap| gap.accepted.is_some()).count() {
            0 => String::new(),
            accepted => format!(", {accepted} accepted"),
        };
        return (total > 0).then(|| format!("Not everything was checked: {gaps}{accepted}."));
    }
    let unseen = match places(&hiding) {
        Some(places) if hiding.iter().all(|gap| gap.account.is_some()) => {
            format!("who has access in {places}")
        }
        Some(places) => format!("who has access in {places}, and perhaps elsewhere"),
        None => "everyone who has access".to_owned(),
    };
    Some(format!("INCOMPLETE: could not see {unseen} ({gaps} in all)."))
}

/// Counts the clusters that the gaps are in, and the accounts that have gaps outside any cluster.
pub(super) fn places(gaps: &[&Gap]) -> Option<String> {
    let clusters = gaps.iter().filter_map(|gap| gap.cluster.as_ref()).unique().count();
    let outside = gaps.iter().filter(|gap| gap.cluster.is_none());
    let accounts = outside.filter_map(|gap| gap.account).unique().count();
    let present = [(clusters, "cluster"), (accounts, "account")].into_iter().filter(|it| it.0 > 0);
    Some(present.map(|(number, noun)| count(number, noun)).join(" and "))
        .filter(|places| !places.is_empty())
}

/// Formats counts as `2 high, 1 low`, and leaves out the zeros.
fn tally(counts: impl IntoIterator<Item = (usize, impl std::fmt::Display)>) -> String {
    let present = counts.into_iter().filter(|(number, _)| *number > 0);
    present.map(|(number, label)| format!("{number} {label}")).join(", ")
}

/// Counts the clusters with each migration verdict.
pub(super) fn verdicts(clusters: &[&ClusterSummary]) -> String {
    let with =
        |verdict| clusters.iter().filter(|cluster| cluster.migration.verdict == verdict).count();
    tally(Verdict::VARIANTS.iter().map(|&verdict| (with(verdict), verdict)))
}

pub(super) fn migration(migration: &Migration) -> String {
    match migration.blockers.len() {
        0 => migration.verdict.to_string(),
        blockers => format!("{} ({})", migration.verdict, count(blockers, "blocker")),
    }
}

pub(super) fn mode(cluster: &ClusterSummary) -> String {
    cluster.authentication_mode.map_or("unknown".to_owned(), |mode| mode.to_string())
}

pub(super) fn account(cluster: &ClusterSummary) -> String {
    named_account(cluster.arn.account, cluster.account_name.as_deref())
}

pub(super) fn named_account(id: AccountId, name: Option<&str>) -> String {
    name.map_or_else(|| id.to_string(), |name| format!("{name} ({id})"))
}

/// Returns the finding's status unless it is `new`, and its confidence unless it is `high`.
pub(super) fn qualifiers(finding: &Finding) -> Vec<String> {
    let status = match (finding.status, finding.first_seen) {
        (Status::New, _) => None,
        (Status::Open, Some(since)) => Some(format!("open since {}", since.strftime("%F"))),
        (status, _) => Some(status.to_string()),
    };
    let doubt = (finding.confidence != Confidence::High)
        .then(|| format!("{} confidence", finding.confidence));
    status.into_iter().chain(doubt).collect()
}

/// Returns the words that follow "muted" or "accepted": by whom, until when and why.
pub(super) fn mute(note: &MuteNote) -> String {
    let until = note.expires.map(|date| format!(" until {date}")).unwrap_or_default();
    format!("by {}{until}: {}", note.owner, note.reason)
}

/// Says why a finding is muted or known, if it is.
pub(super) fn silenced(finding: &Finding) -> Option<String> {
    let known = || {
        let known = finding.known.as_ref()?;
        Some(format!("known since {}: {}", known.since.strftime("%F"), known.reason))
    };
    finding.mute.as_ref().map(|note| format!("muted {}", mute(note))).or_else(known)
}

/// Says how a gap affects the result.
pub(super) fn gap_effect(gap: &Gap) -> &'static str {
    match (&gap.accepted, gap.essential) {
        (Some(_), _) => "accepted",
        (None, true) => "hides who has access",
        (None, false) => "limits the checks",
    }
}

/// Says that aws-auth comes from a copy, and gives the copy's age and origin.
pub(super) fn copy(note: &CopyNote, now: Timestamp) -> String {
    let minutes = usize::try_from(now.duration_since(note.as_of).as_mins()).unwrap_or(0);
    let age = match minutes {
        0..120 => count(minutes, "minute"),
        120..2880 => count(minutes / 60, "hour"),
        _ => count(minutes / 1440, "day"),
    };
    format!("aws-auth is a copy, {age} old ({}), taken from {}.", time(note.as_of), note.origin)
}

pub(super) fn time(at: Timestamp) -> String {
    at.strftime("%F %H:%M UTC").to_string()
}

pub(super) fn no_changes(report: &Report) -> &'static str {
    match (report.findings.is_empty(), is_incomplete(report)) {
        (true, false) => "Nobody loses or gains access in what was checked.",
        (true, true) => "No change in access was found, but not everything could be read.",
        (false, false) => "No row or entry changes what it grants, but see the findings.",
        (false, true) => "See the findings. There may be more: not everything could be read.",
    }
}

/// Returns the headers and rows of the table of planned changes, with losses first. The table has a
/// cluster column only if the plan names a cluster.
pub(super) fn change_table(
    changes: &[PlannedChange],
) -> (&'static [&'static str], Vec<Vec<String>>) {
    const HEADERS: [&str; 5] = ["Effect", "Principal", "Before", "After", "Cluster"];
    let columns = if changes.iter().any(|change| change.cluster.is_some()) { 5 } else { 4 };
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|change| (change.after.is_some(), change.before.is_none()));
    let rows = changes.into_iter().map(|change| {
        let [before, after] =
            [&change.before, &change.after].map(|side| side.as_deref().unwrap_or("no access"));
        let cluster = change.cluster.as_deref().unwrap_or_default();
        let cells = [change.effect, &change.principal, before, after, cluster];
        cells.into_iter().take(columns).map(str::to_owned).collect()
    });
    (&HEADERS[..columns], rows.collect())
}

/// Splits `text` at `marker`, and says of each part whether a pair of markers encloses it. If the
/// number of markers is odd, the whole text is returned as one plain part.
pub(super) fn enclosed<'a>(
    text: &'a str,
    marker: &'a str,
) -> impl Iterator<Item = (&'a str, bool)> {
    let parts = if text.matches(marker).count().is_multiple_of(2) { usize::MAX } else { 1 };
    text.splitn(parts, marker).zip([false, true].into_iter().cycle())
}
