//! Tests the formats that programs read: the JSON message, ASFF and the metrics.

use serde_json::{Value, json};

use super::*;
use crate::model::AlertKind::{New, Resolved};
use crate::model::report::Report;
use crate::output::json::{schema_of, sns as json};
use crate::output::message::{FleetMetrics, Metrics, TopicMessage, asff, metrics_line};

fn body(message: &TopicMessage) -> Value {
    serde_json::from_str(&message.body).unwrap()
}

fn one_of_each_type() -> [TopicMessage; 3] {
    [
        json::alert(&new(conflict(0))),
        json::alert(&raise_alert(Resolved, gap(0))),
        json::summary(&summary_of(&[about(conflict(0)), about(conflict(1)), gap(2)], 1)),
    ]
}

#[test]
fn the_json_message_of_each_type() {
    let shown = one_of_each_type().map(|message| {
        assert!(message.attributes.len() <= 10);
        format!("{}\n{:?}\n{:#}", message.subject, message.attributes, body(&message))
    });
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn the_schema_requires_exactly_the_fields_of_each_type() {
    let schema = schema_of::<json::SnsMessage<'_>>().to_value();
    for (message, variant) in one_of_each_type().iter().zip(schema["oneOf"].as_array().unwrap()) {
        let body = body(message);
        assert_eq!(variant["properties"]["type"]["const"], body["type"]);
        let required = [&schema, variant].map(|part| part["required"].as_array().unwrap().clone());
        let mut required = required.concat();
        required.sort_by_key(Value::to_string);
        let mut present: Vec<_> = body.as_object().unwrap().keys().cloned().collect();
        present.sort();
        assert_eq!(required, present);
    }
}

#[test]
fn json_carries_hostile_text_unchanged() {
    let message = json::alert(&filled_with(HOSTILE, conflict(0)));
    assert!(!message.body.contains('\u{ffff}'), "SQS refuses it");
    assert_eq!(body(&message)["finding"]["summary"], HOSTILE);
    assert_eq!(body(&message).get("truncated"), None);
}

#[test]
fn too_much_evidence_is_shed_and_counted() {
    let evidence = vec![Evidence::new(Source::AwsAuth, "運".repeat(400)); 1000];
    let message = json::alert(&new(Finding { evidence, ..conflict(0) }));
    assert!(message.bytes() <= TopicMessage::MAX_BYTES);
    let body = body(&message);
    let kept = body["finding"]["evidence"].as_array().unwrap().len();
    assert!(kept > 100);
    assert_eq!(body["truncated"], json!({ "evidence_omitted": 1000 - kept, "text_cut": false }));
}

#[test]
fn huge_texts_are_cut_and_the_message_says_so() {
    let message = json::alert(&filled_with(&"\u{1}".repeat(60_000), conflict(0)));
    assert!(message.bytes() <= TopicMessage::MAX_BYTES);
    assert_eq!(body(&message)["truncated"], json!({ "evidence_omitted": 6, "text_cut": true }));
}

#[test]
fn the_shortest_form_exists_only_if_it_is_shorter() {
    let shortest = json::shortest(&new(conflict(0))).unwrap();
    assert_eq!(body(&shortest)["truncated"]["evidence_omitted"], 2);
    assert_eq!(json::shortest(&raise_alert(New, gap(0))), None);
}

#[test]
fn security_hub_gets_each_finding_once_in_its_latest_state() {
    let pending =
        [new(conflict(0)), raise_alert(New, gap(0)), raise_alert(Resolved, about(conflict(0)))];
    let sent_at = "2026-03-03T00:00:00.123456Z".parse().unwrap();
    let [(finding, event_ids)] = asff::findings(&pending, sent_at).try_into().unwrap();
    assert_eq!(event_ids, [pending[0].event_id.as_str(), &pending[2].event_id]);
    insta::assert_debug_snapshot!(finding);
}

#[test]
fn asff_limits_hold_for_any_text() {
    for text in [HOSTILE.repeat(200), "運".repeat(9000), " ".into()] {
        let (finding, _) = asff::findings(&[filled_with(&text, conflict(0))], noon()).remove(0);
        assert!(finding.product_fields.len() <= 50);
        let fields = finding.product_fields.values().map(|value| (value, 2048));
        let texts =
            [(&finding.title, 256), (&finding.description, 1024), (&finding.remediation, 512)];
        for (text, limit) in fields.chain(texts) {
            assert!(!text.trim().is_empty() && text.len() <= limit, "{text:?}");
        }
    }
}

#[test]
fn fleet_gauges_appear_only_with_a_report_and_count_only_what_is_active() {
    let metrics = Metrics {
        completed: true,
        failed: false,
        delivery_failures: 1,
        seconds: 2.5,
        fleet: None,
        watch: None,
    };
    let mut report = Report::empty(noon());
    report.coverage.clusters = 3;
    report.findings = vec![
        conflict(0),
        finding(1, "no-admin-left", Severity::Critical),
        Finding { status: Status::Muted, ..conflict(1) },
        Finding { status: Status::Resolved, ..conflict(2) },
    ];
    let lines = [Some(FleetMetrics::of(&report)), None]
        .map(|fleet| metrics_line("auditor", noon(), &Metrics { fleet, ..metrics }));
    insta::assert_snapshot!(lines.join("\n"));
}
