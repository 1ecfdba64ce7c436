//! Tests the figures and groups of the page. The tests that need a browser are in
//! `tests/real/html.rs`.

use jiff::ToSpan;
use jiff::civil::date;

use super::places::Places;
use super::totals::Totals;
use super::{gaps, overview, trend};
use crate::model::report::{Compliance, Day, Report, Stage};
use crate::model::{Cause, Finding, Gap, Severity, Source, Unread};
use crate::output::report::tests::sample::{PLAIN, arn, empty};

#[test]
fn the_sentence_is_no_all_clear_while_anything_is_unread() {
    let mut report = PLAIN.fleet();
    let migrated = "1 of 4 clusters migrated.";
    assert_eq!(
        overview::sentence(&report),
        format!("1 critical finding in 1 cluster; 1 cluster fails a policy; {migrated}")
    );
    report.findings.clear();
    let none = "No critical or high findings in what could be read";
    for (from, expected) in [
        (Compliance::Fail, "compliance is unknown in 1 cluster"),
        (Compliance::Unknown, "every policy passes where it could be checked"),
    ] {
        let results = report.clusters.iter_mut().flat_map(|cluster| &mut cluster.policies);
        results
            .filter(|policy| policy.result == from)
            .for_each(|policy| policy.result = Compliance::Pass);
        assert_eq!(overview::sentence(&report), format!("{none}; {expected}; {migrated}"));
    }
}

#[test]
fn one_fault_in_many_clusters_leaves_room_for_the_others() {
    let mut report = PLAIN.fleet();
    let common = Finding {
        severity: Severity::High,
        rule: "dual-conflict".into(),
        ..report.active().next().unwrap().clone()
    };
    report.findings.extend(vec![common; 300]);
    report.sort();
    let causes = crate::output::causes::rank(report.open());
    assert_eq!(
        causes.iter().map(|cause| (cause.lead.severity, cause.findings.len())).collect::<Vec<_>>(),
        [(Severity::Critical, 1), (Severity::High, 300), (Severity::Low, 1), (Severity::Info, 1)]
    );
}

#[test]
fn totals_keep_untagged_and_unread_clusters_apart() {
    let mut report = PLAIN.fleet();
    report.clusters[0].tags = Some([].into());
    report.clusters[1].tags = None;
    let totals = Totals::of(&report, &Places::of(&report));
    let rows = totals.groupings.iter().flat_map(|(by, rows)| {
        rows.iter()
            .map(move |(label, total)| (*by, &**label, total.clusters, total.serious, total.gaps))
    });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            ("team", "payments", 2, 1, 1),
            ("team", "(not read)", 1, 0, 2),
            ("team", "(no tag)", 1, 0, 0),
            ("account", "retail (111122223333)", 4, 1, 3),
            ("unit", "ou-ab12-retail01", 4, 1, 3),
        ]
    );
}

#[test]
fn gaps_that_differ_only_in_ids_are_one_cause_with_a_line_for_each_cluster() {
    let gap = |name, source, cidrs: &str, vpc: &str| {
        let cause = format!("it admits only {cidrs} (403)");
        let fix = format!("Run it in {vpc}, with `--cluster {name}`.");
        Gap::in_cluster(&arn(name), source, &Unread::new(Cause::Unreachable, cause, fix))
    };
    let all = vec![
        PLAIN.gap("a", Source::Iam),
        gap("a", Source::Rbac, "10.0.0.0/8", "vpc-a"),
        gap("a", Source::AwsAuth, "10.0.0.0/8", "vpc-a"),
        gap("it", Source::AwsAuth, "10.1.0.0/16, 10.2.0.0/16", "vpc-b"),
    ];
    let report = Report { gaps: all, ..empty() };
    let [shared, alone] = &gaps::by_cause(&report)[..] else { panic!("not two causes") };
    assert_eq!(
        [&shared.cause, &shared.fix, &alone.cause],
        ["it admits only … (403)", "Run it in …, with `--cluster …`.", "No answer in 15 s."]
    );
    assert!(shared.worst.essential);
    assert_eq!(
        shared
            .lines
            .iter()
            .map(|line| format!("{}: {}", line.sources(), line.details))
            .collect::<Vec<_>>(),
        ["aws-auth, rbac: 10.0.0.0/8, vpc-a, a", "aws-auth: 10.1.0.0/16, 10.2.0.0/16, vpc-b, it"]
    );
}

fn day(ago: i32, done: usize) -> Day {
    Day {
        date: date(2026, 3, 31) - ago.days(),
        scope: String::new(),
        clusters_read: 9,
        stages: [(Stage::Done, done), (Stage::NotStarted, 9 - done)].into(),
        findings: [].into(),
        policy_results: [].into(),
    }
}

#[test]
fn today_is_compared_with_a_week_ago_or_the_nearest_day_that_is_named() {
    let since = |earlier: &[Day]| {
        let (when, changes) = trend::since(earlier, &day(0, 5))?;
        let migrated = changes.iter().find(|change| change.label == "Clusters migrated")?;
        Some(format!("{when}: {} {}", migrated.difference(), migrated.tone()))
    };
    assert_eq!(since(&[day(8, 1), day(7, 2), day(6, 3)]).unwrap(), "a week ago: +3 better");
    assert_eq!(since(&[day(30, 1), day(9, 6), day(6, 3)]).unwrap(), "2026-03-22: −1 worse");
    assert_eq!(since(&[day(2, 5), day(1, 3)]).unwrap(), "2026-03-29: 0 none");
    assert_eq!(since(&[]), None);
}

#[test]
fn a_day_without_a_scan_is_blank_in_the_chart() {
    let [migration, findings] = trend::charts(&[day(20, 1), day(1, 4)], &day(0, 5));
    assert_eq!(migration.bars.iter().map(|bar| bar.x).collect::<Vec<_>>(), [0, 19, 20]);
    assert_eq!((migration.from, migration.height, findings.height), (date(2026, 3, 11), 9, 1));
}
