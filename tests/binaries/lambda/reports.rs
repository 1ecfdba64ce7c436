//! The reports that a scheduled scan stores.

use serde_json::{Value, json};

use super::Hub;
use crate::support::{Entry, Fault, HUB, MEMBER, When, role};

impl Hub {
    pub(super) fn last_stored(&self, name: &str) -> String {
        let key = self.reports().into_iter().rfind(|key| key.ends_with(name));
        self.fake.world().bucket("hub").text(&key.expect("a stored file"))
    }

    /// Without state, they are those that the CLI makes of the stored snapshot.
    pub(super) fn assert_reports_follow_from_the_snapshot(&self) {
        self.fake.write("stored.json", self.last_stored("snapshot.json"));
        let without_digits = |text: &str| text.replace(|letter: char| letter.is_ascii_digit(), "");
        for format in ["json", "html"] {
            let again =
                self.fake.cli(&format!("audit stored.json --format {format}")).run().exits(1);
            let stored = self.last_stored(&format!("report.{format}"));
            assert!(stored.contains("role/Ops"));
            assert_eq!(without_digits(&stored), without_digits(&again.stdout), "{format}");
        }
    }
}

#[test]
fn a_report_is_whole_with_or_without_room_for_its_temporary_file() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "a");
    hub.add_conflicted(MEMBER, "b");
    hub.lambda(&[("AUDITOR_STATE", "")]).invoke(&json!({})).response();
    hub.assert_reports_follow_from_the_snapshot();

    hub.alerts();
    let no_room = [("AUDITOR_STATE", ""), ("AUDITOR_REPORTS", ""), ("TMPDIR", "missing")];
    assert_eq!(hub.lambda(&no_room).invoke(&json!({})).response()["by_severity"]["high"], 2);
    assert_eq!(hub.alerts(), ["new dual-conflict a", "new dual-conflict b"]);
}

#[test]
fn with_report_every_they_are_stored_on_a_change_or_after_that_period() {
    let hub = Hub::start();
    let prod = hub.add_conflicted(HUB, "prod");
    let scan = || hub.lambda(&[("AUDITOR_REPORT_EVERY", "1d")]).invoke(&json!({}));
    let stores = || {
        hub.fake.world().bucket("hub").objects.retain(|key, _| key.starts_with("state/"));
        scan().response();
        hub.reports().len()
    };
    assert_eq!([stores(), stores()], [3, 0]);

    hub.fake.edit(&prod, |cluster| cluster.entry(Entry::viewer(&role("Eve"))));
    hub.fake.inject(When::operation("PutObject").resource("/reports/"), Fault::Denied);
    assert_eq!(scan().error()["errorType"], "StorageFailed");
    hub.fake.heal();
    assert_eq!([stores(), stores()], [3, 0], "a report that failed is still due");

    let mut state: Value = hub.fake.world().bucket("hub").text("state/fleet.json").parse().unwrap();
    state["last_report"]["at"] = json!(crate::support::days_ago(1));
    hub.fake.world().bucket("hub").put("state/fleet.json", state.to_string());
    assert_eq!([stores(), stores()], [3, 0]);

    let stateless = hub.lambda(&[("AUDITOR_REPORT_EVERY", "1d"), ("AUDITOR_STATE", "")]);
    assert_eq!(stateless.invoke(&json!({})).error()["errorType"], "BadConfiguration");
}

#[test]
fn each_route_that_selects_clusters_gets_a_report_that_its_messages_link_to() {
    let hub = Hub::start();
    let ledger = hub.add_conflicted(HUB, "ledger");
    hub.fake.edit(&ledger, |cluster| cluster.tag("team", "pay"));
    hub.add_conflicted(HUB, "plain");
    hub.add_conflicted(MEMBER, "lake");
    let topics = ["pay", "data"].map(|name| hub.fake.topic(name));
    let config = json!({
        "destinations": {"pay": {"email": topics[0]}, "data": {"email": topics[1]}},
        "routes": [
            {"tags": {"team": "pay"}, "to": ["pay"]},
            {"tags": {"team": "pay"}, "severity": "critical", "to": ["pay"]},
            {"accounts": [MEMBER], "to": ["data"]},
            {"rules": ["config-map-only"], "to": ["data"]},
        ],
    });
    hub.fake.write("routes.yaml", config.to_string());
    let config = hub.fake.path("routes.yaml");
    hub.lambda(&[("AUDITOR_CONFIG", &config)]).invoke(&json!({})).response();

    let of_routes: Vec<_> =
        hub.reports().into_iter().filter(|key| key.contains("Z-route-")).collect();
    assert_eq!(of_routes.len(), 2, "{of_routes:?}");
    for (topic, name, own) in [(&topics[0], "team-pay", "ledger"), (&topics[1], MEMBER, "lake")] {
        let key = of_routes.iter().find(|key| key.contains(name)).expect(name);
        let report = hub.fake.world().bucket("hub").text(key);
        for cluster in ["ledger", "plain", "lake"] {
            assert_eq!(report.contains(&format!("cluster/{cluster}")), cluster == own, "{key}");
        }
        let messages = hub.fake.take_published(topic);
        assert!(!messages.is_empty());
        for message in messages {
            let links: Vec<_> =
                message.body.lines().filter(|line| line.contains("s3://hub/reports")).collect();
            assert!(matches!(links[..], [link] if link.contains(key)), "{}", message.body);
        }
    }
}
