//! Tests the figures and groups of the page. The tests that need a browser are in
//! `tests/real/html.rs`.

use jiff::ToSpan;
use jiff::civil::date;

use super::{gaps, trend, write};
use crate::model::report::{Day, Progress, Report, Stage};
use crate::model::{Cause, Finding, Gap, Severity, Source, Unread};
use crate::output::report::tests::sample::{PLAIN, arn, empty};
use crate::output::report::wording;

fn page(report: &Report) -> String {
    let mut out = Vec::new();
    write(report, &[], &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn the_first_screen_is_no_all_clear_while_anything_is_unread() {
    let page = page(&Report { findings: Vec::new(), ..PLAIN.fleet() });
    assert!(page.contains("<h2>No findings in what could be read.</h2>"));
    assert!(page.contains("<strong>INCOMPLETE: could not see who has access in 2 clusters"));
}

#[test]
fn a_policy_that_selects_no_cluster_says_so() {
    let shown = r#"<strong class="if-none">This policy selects none"#;
    let mut report = PLAIN.fleet();
    assert!(!page(&report).contains(shown));
    (report.policies[0].fail, report.policies[0].unknown) = (0, 0);
    assert!(page(&report).contains(shown));
}

#[test]
fn the_people_behind_a_role_are_written_once_for_all_clusters() {
    let page = page(&PLAIN.fleet());
    // The name is once in the script's data, and once in the markup for a browser without it.
    assert_eq!(page.matches("person1@example.com").count(), 2);
    let row = "6 names</a> (none since 2026-01-01), except person6@example.com (2026-03-09)";
    assert_eq!(page.matches(row).count(), 4);
}

#[test]
fn units_are_named_and_those_of_other_accounts_are_left_out() {
    let names = [("ou-ab12-retail01", "Shops"), ("ou-ab12-other001", "Acquisitions")];
    let unit_names = names.map(|(id, name)| (id.to_owned(), name.to_owned())).into();
    let page = page(&Report { unit_names, ..PLAIN.fleet() });
    assert!(page.contains("<dt>Units<dd>Shops<") && !page.contains("Acquisitions"));
}

#[test]
fn a_note_has_code_and_a_command_has_no_final_newline() {
    let page = page(&Report { notes: vec!["Check its `where`.".to_owned()], ..PLAIN.fleet() });
    assert!(page.contains("Check its <code>where</code>."));
    assert!(page.contains("role/fargate-pods</kbd>"));
}

#[test]
fn the_command_that_accepts_a_change_is_a_block_of_its_own() {
    let mut report = PLAIN.fleet();
    let finding = report.findings.iter_mut().find(|it| !it.fix.commands.is_empty()).unwrap();
    let ack = format!("eks-access-auditor ack --state state {}", finding.id);
    finding.rule = "access-changed".to_owned();
    finding.fix.offer("If it was intended, accept it", ack.clone());
    assert!(page(&report).contains(&format!("accept it:<pre><kbd>{ack}</kbd>")));
}

#[test]
fn a_cluster_that_needs_a_decision_names_it_in_its_first_line() {
    let mut report = PLAIN.fleet();
    let shop = report.clusters.iter_mut().find(|it| it.arn.name == "shop").unwrap();
    shop.migration.blockers[0].needs_decision = true;
    assert!(page(&report).contains("<b>Decide:</b> Its row has no entry."));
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
fn gaps_that_differ_only_in_ids_are_one_cause_and_each_cluster_has_its_whole_fix() {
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
    assert_eq!([&shared.cause, &alone.cause], ["it admits only … (403)", "No answer in 15 s."]);
    assert!(shared.worst.essential);
    let sources: Vec<_> = shared.lines.iter().map(gaps::Line::sources).collect();
    assert_eq!(sources, ["aws-auth, rbac", "aws-auth"]);
    let page = page(&report);
    for expected in [
        "Fix: Run it in vpc-a, with <code>--cluster a</code>.",
        "Fix: Run it in vpc-b, with <code>--cluster it</code>.",
        "Cause: it admits only 10.1.0.0/16, 10.2.0.0/16 (403)",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[test]
fn the_gaps_that_hide_access_are_in_as_many_clusters_as_the_banner_says() {
    let all = [("a", Source::AwsAuth), ("a", Source::Rbac), ("b", Source::Rbac)];
    let report = Report { gaps: all.map(|(at, source)| PLAIN.gap(at, source)).into(), ..empty() };
    let groups = gaps::by_cause(&report);
    assert_eq!(
        groups.iter().map(|it| (it.worst.essential, it.extent())).collect::<Vec<_>>(),
        [(true, "2 gaps in 1 cluster".to_owned()), (false, "1 gap in 1 cluster".to_owned())]
    );
    assert!(wording::gaps(&report).unwrap().ends_with("in 1 cluster (3 gaps in all)."));
}

fn day(ago: i32, done: usize) -> Day {
    Day {
        date: date(2026, 3, 31) - ago.days(),
        scope: String::new(),
        clusters_read: 9,
        stages: [(Stage::Done, done), (Stage::NotStarted, 9 - done)].into(),
        findings: [].into(),
        policy_results: [].into(),
        teams: Some([("web".to_owned(), Progress(done, 10))].into()),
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

#[test]
fn the_chart_of_findings_has_every_severity() {
    let today = Day { findings: [(Severity::Info, 3), (Severity::High, 1)].into(), ..day(0, 5) };
    let [_, findings] = trend::charts(&[day(1, 4)], &today);
    assert_eq!((findings.height, findings.series.len()), (4, 5));
}

#[test]
fn a_team_has_a_line_from_the_first_day_that_recorded_it() {
    let earlier = [Day { teams: None, ..day(9, 0) }, day(8, 2), day(7, 2), day(1, 4)];
    let mut today = day(0, 5);
    today.teams.as_mut().unwrap().insert("new".to_owned(), Progress(1, 1));
    let teams = trend::teams(&earlier, &today);
    let line = |it: &trend::TeamTrend<'_>| {
        let change = it.change.as_ref().map(trend::Change::difference);
        format!("{} {change:?}: {}", it.team, it.points)
    };
    assert_eq!(
        teams.iter().map(line).collect::<Vec<_>>(),
        [r#"web Some("+3"): 5,20 7,20 12,40 13,40 13,50 14,50"#, "new None: 13,100 14,100"]
    );
}
