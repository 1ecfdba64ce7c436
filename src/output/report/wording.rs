//! Phrases that every format shares. Each format still escapes what it gets from here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use strum::VariantArray;

use crate::model::report::{
    ClusterSummary, Compliance, CopyNote, Migration, PlannedChange, PolicySummary, Report, Verdict,
};
use crate::model::text_safety::some_of;
use crate::model::{AccountId, Confidence, Finding, Gap, MuteNote, Severity, Status};
pub(super) use crate::output::message::count;

/// Whether the lack of a finding proves nothing, for some part of what was asked for.
pub(super) fn is_incomplete(report: &Report) -> bool {
    !report.gaps.is_empty()
        || report.coverage.clusters_read < report.coverage.clusters
        || report.policies.iter().any(|policy| policy.unknown > 0)
}

/// The whole result in one line.
pub(super) fn outcome(report: &Report) -> String {
    let sentences =
        [Some(findings(report)), policies(report), Some(coverage(report)), gaps(report)];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

pub(super) fn findings(report: &Report) -> String {
    let with_status = |status| report.findings.iter().filter(|f| f.status == status).count();
    let inactive = tally([Status::Muted, Status::Resolved].map(|s| (with_status(s), s)));
    let active = match report.active().count() {
        0 => {
            let kind = if inactive.is_empty() { "" } else { " active" };
            let limit = if is_incomplete(report) { " in what could be read" } else { "" };
            format!("No{kind} findings{limit}")
        }
        total => {
            let severities = Severity::VARIANTS.iter().rev().map(|&s| (report.active_at(s), s));
            format!("{} ({})", count(total, "finding"), tally(severities))
        }
    };
    if inactive.is_empty() { format!("{active}.") } else { format!("{active}; {inactive}.") }
}

/// Counts a cluster once for each of its policies.
fn policies(report: &Report) -> Option<String> {
    let sum = |count: fn(&PolicySummary) -> usize| report.policies.iter().map(count).sum();
    let results = [
        (sum(|it| it.fail), "fail"),
        (sum(|it| it.unknown), "unknown"),
        (sum(|it| it.pass), "pass"),
    ];
    Some(tally(results)).filter(|it| !it.is_empty()).map(|it| format!("Policy results: {it}."))
}

pub(super) const POLICY_HEADERS: [&str; 6] =
    ["Policy", "Severity", "Pass", "Fail", "Unknown", "Requirement"];

pub(super) fn policy_row(policy: &PolicySummary) -> Vec<String> {
    let PolicySummary { id, requirement, severity, pass, fail, unknown } = policy;
    let cells: [&dyn ToString; 6] = [id, severity, pass, fail, unknown, requirement];
    cells.map(ToString::to_string).into()
}

/// For each policy and reason, a line that names the clusters whose result is unknown.
pub(super) fn unknown_results(report: &Report) -> Vec<String> {
    const REASONS_SHOWN: usize = 5;
    let mut lines = Vec::new();
    for PolicySummary { id, .. } in &report.policies {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for cluster in &report.clusters {
            let own = cluster
                .policies
                .iter()
                .filter(|it| it.policy == *id && it.result == Compliance::Unknown);
            for why in own.filter_map(|it| it.unknowns.first()) {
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

pub(super) fn gaps(report: &Report) -> Option<String> {
    let total = report.gaps.len();
    let hiding = report.gaps.iter().filter(|gap| gap.blocks_all_clear()).count();
    let accepted = report.gaps.iter().filter(|gap| gap.accepted.is_some()).count();
    let gaps = count(total, "gap");
    match (total, hiding, accepted) {
        (0, ..) => None,
        (_, 0, 0) => Some(format!("Not everything was checked: {gaps}.")),
        (_, 0, _) => Some(format!("Not everything was checked: {gaps}, {accepted} accepted.")),
        _ if hiding == total => Some(format!("INCOMPLETE: {gaps} hiding who has access.")),
        _ => Some(format!("INCOMPLETE: {gaps}, {hiding} hiding who has access.")),
    }
}

/// `2 high, 1 low`, without the zeros.
fn tally(counts: impl IntoIterator<Item = (usize, impl std::fmt::Display)>) -> String {
    let present = counts.into_iter().filter(|(number, _)| *number > 0);
    present.map(|(number, label)| format!("{number} {label}")).collect::<Vec<_>>().join(", ")
}

pub(super) fn verdicts(clusters: &[&ClusterSummary]) -> String {
    let with = |verdict| clusters.iter().filter(|c| c.migration.verdict == verdict).count();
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

/// The status and confidence, where they are not the usual `new` and `high`.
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

/// Completes "muted …" or "accepted …".
pub(super) fn mute(note: &MuteNote) -> String {
    let until = note.expires.map(|date| format!(" until {date}")).unwrap_or_default();
    format!("by {}{until}: {}", note.owner, note.reason)
}

/// The effect of a gap.
pub(super) fn gap_weight(gap: &Gap) -> &'static str {
    match (&gap.accepted, gap.essential) {
        (Some(_), _) => "accepted",
        (None, true) => "hides who has access",
        (None, false) => "limits the checks",
    }
}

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
    if is_incomplete(report) {
        "No change in access was found, but not everything could be read."
    } else if !report.findings.is_empty() {
        "No row or entry changes what it grants, but see the findings."
    } else {
        "Nobody loses or gains access in what was checked."
    }
}

/// Headers and rows, losses first. The cluster has a column only if the plan names one.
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

/// The parts of `text`, each with whether a pair of `marker` encloses it. If one marker lacks its
/// partner, they are all just text.
pub(super) fn enclosed<'a>(
    text: &'a str,
    marker: &'a str,
) -> impl Iterator<Item = (&'a str, bool)> {
    let parts = if text.matches(marker).count().is_multiple_of(2) { usize::MAX } else { 1 };
    text.splitn(parts, marker).zip([false, true].into_iter().cycle())
}
