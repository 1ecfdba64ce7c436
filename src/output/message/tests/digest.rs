//! Tests how many messages people get, and what the messages say.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::AlertKind::{New, Resolved, Worse};
use crate::output::message::{Message, digest, email};

const CONFLICT: &str = "role/deployer is an admin in aws-auth, but its entry only lets it view";

fn read(messages: &[Message]) -> String {
    let bodies: Vec<_> = messages.iter().map(|message| email::message(message).body).collect();
    bodies.join("\n\n==========\n\n")
}

fn titles(pending: &[AlertEvent]) -> Vec<String> {
    messages_of(pending).into_iter().map(|message| message.title).collect()
}

fn of_its_own_rule(number: usize, severity: Severity) -> AlertEvent {
    new(anonymous(finding(number, &format!("rule-{number:02}"), severity)))
}

/// Gives the finding a summary of its own and no author, since one author's edits are one message.
fn anonymous(finding: Finding) -> Finding {
    Finding { changed_by: None, summary: format!("{} holds", finding.rule), ..finding }
}

#[test]
fn one_cause_in_many_accounts_is_one_message() {
    let pending: Vec<_> = (0..40).map(|number| new(conflict(number))).collect();
    insta::assert_snapshot!(read(&messages_of(&pending)));
}

#[test]
fn another_principal_or_an_end_is_another_message() {
    let principal = Some("arn:aws:iam::111122223001:role/other".into());
    let pending = [
        raise_alert(Resolved, about(anonymous(conflict(3)))),
        raise_alert(Worse, about(anonymous(finding(2, "dual-conflict", Severity::Critical)))),
        new(Finding { principal, severity: Severity::Medium, ..anonymous(conflict(1)) }),
        new(anonymous(conflict(0))),
    ];
    let expected = [
        "Worse (critical) in 2 clusters: dual-conflict holds",
        "New (medium) in prod-1: dual-conflict holds",
        "Resolved (high) in prod-3: \"dual-conflict holds\"",
    ];
    assert_eq!(titles(&pending), expected);
}

#[test]
fn a_first_scan_is_one_digest_in_which_findings_cannot_hide_a_gap() {
    let pending: Vec<_> = (0..8)
        .map(|number| of_its_own_rule(number, Severity::Critical))
        .chain((0..500).map(|number| new(finding(number, "config-map-only", Severity::Medium))))
        .chain([raise_alert(New, gap(7)), raise_alert(New, gap(8))])
        .map(on_first_scan)
        .collect();
    insta::assert_snapshot!(read(&messages_of(&pending)));
}

#[test]
fn what_worsens_after_an_undelivered_first_scan_gets_its_own_message() {
    let mut pending = [0, 1, 2].map(|number| on_first_scan(new(conflict(number)))).to_vec();
    pending.push(raise_alert(Worse, about(finding(0, "dual-conflict", Severity::Critical))));
    pending.push(raise_alert(Resolved, about(conflict(1))));
    let expected = [
        &format!("New (critical) in prod-0: {CONFLICT}"),
        "First scan: 1 finding from 1 cause, 1 ended",
    ];
    assert_eq!(titles(&pending), expected);
}

#[test]
fn causes_past_the_tenth_are_counted_and_the_worst_are_not_among_them() {
    let mut pending: Vec<_> =
        (0..30).map(|number| of_its_own_rule(number, Severity::Medium)).collect();
    pending.push(of_its_own_rule(99, Severity::Critical));
    let titles = titles(&pending);
    assert_eq!(titles.len(), 11);
    assert_eq!(titles[0], "New (critical) in prod-99: rule-99 holds");
    assert_eq!(titles[10], "Also in this run: 21 findings from 21 causes");
}

#[test]
fn a_finding_resolved_while_pending_is_one_message_with_no_fix() {
    let at = "2026-03-02T13:00:00Z".parse().unwrap();
    let pending =
        [new(conflict(0)), AlertEvent { at, ..raise_alert(Resolved, about(conflict(0))) }];
    insta::assert_snapshot!(read(&messages_of(&pending)));
}

#[test]
fn a_finding_that_came_back_while_pending_is_not_called_resolved() {
    let pending = [raise_alert(Resolved, about(conflict(0))), new(conflict(0))];
    assert_eq!(titles(&pending), [format!("New (high) in prod-0: {CONFLICT}")]);
}

#[test]
fn a_gap_says_what_cannot_be_read() {
    let unread = Unread::new(Cause::Denied, "AssumeRole was denied.", "Deploy the member role.");
    let account = Gap::in_account(cluster(5).account, Source::Account, &unread);
    let pending = [
        raise_alert(New, gap(0)),
        raise_alert(New, gap(1)),
        raise_alert(Resolved, gap(2)),
        raise_alert(New, Subject::Gap(Box::new(account))),
    ];
    insta::assert_snapshot!(read(&messages_of(&pending)));
}

#[test]
fn a_summary_names_what_is_open_and_an_empty_one_is_no_all_clear() {
    let open = [about(conflict(0)), about(conflict(1)), gap(2)];
    let all = [summary_of(&open, 1), summary_of(&[], 0), summary_of(&[], 1)];
    insta::assert_snapshot!(read(&all.map(|it| digest::summary(&it, &Locations::default()))));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_alert_is_in_exactly_one_of_a_few_messages(
        events in prop::collection::vec((0..4_usize, 0..20_usize, 0..3_usize, any::<bool>()), 0..120),
    ) {
        let pending: Vec<_> = (events.into_iter().enumerate())
            .map(|(position, (number, rule, kind, first_scan))| {
                let subject = match rule {
                    0 => gap(number),
                    _ => about(finding(number, &format!("rule-{rule}"), Severity::High)),
                };
                let alert = raise_alert([New, Worse, Resolved][kind], subject);
                AlertEvent { event_id: format!("{position:03}"), first_scan, ..alert }
            })
            .collect();
        let messages = messages_of(&pending);
        prop_assert!(messages.len() <= 12);

        let mut notified: Vec<_> = messages.iter().flat_map(|message| &message.event_ids).collect();
        notified.sort();
        prop_assert_eq!(notified, pending.iter().map(|event| &event.event_id).collect::<Vec<_>>());
    }
}
