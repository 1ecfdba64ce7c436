//! The first scan after an upgrade, against the fleet as the release left it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    HAS_SECURITY_HUB, HOUR, Release, assert_same, configured, files_under, members, parse, scan,
    text,
};
use crate::support::{Fake, Message, Output, When};

const JSON_TOPICS: [&str; 2] = ["sns", "pager"];
const TEXT_TOPICS: [&str; 4] = ["email", "chat", "team-email", "team-chat"];
const SLACK_CHANNELS: [&str; 2] = ["slack", "team-slack"];

/// The state files, as they are before the scan.
struct Stored(Vec<Value>);

impl Stored {
    fn clusters(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|file| file["cluster"].as_str())
    }

    fn pending(&self, destination: &str) -> Vec<&Value> {
        let all = self.0.iter().flat_map(|file| members(&file["ledger"]["outbox"]["owed"]));
        let pending = all.filter(|alert| members(&alert["to"]).contains(&&json!(destination)));
        pending.map(|alert| &alert["announcement"]).collect()
    }
}

fn subject(alert: &Value) -> &Value {
    members(&alert["subject"])[0]
}

fn fields(value: &Value, names: &[&str]) -> String {
    names.iter().map(|name| value[name].to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_first_scan_resends_resolves_and_invents_nothing() {
    for release in Release::all() {
        let fake = release.install(HOUR);
        let mut names = files_under(&release.0, "state/clusters");
        names.push("state/fleet.json".to_owned());
        let stored = Stored(names.iter().map(|name| parse(&fake.read(name))).collect());
        let timelines = timelines(&fake, &stored);

        let first = scan(&fake).exits(1);
        assert_same_report(&release.json("report.json"), &first);
        assert_same_first_seen(&stored, &first);
        assert_same("the timelines", &timelines, &self::timelines(&fake, &stored));
        assert_pending_json_is_sent(&fake, &stored);
        assert_pending_text_is_sent(&fake, &stored);
        if HAS_SECURITY_HUB {
            assert_pending_imports_are_sent(&fake, &stored);
        }

        fake.take_calls();
        assert_same_report(&release.json("report.json"), &scan(&fake).exits(1));
        for service in ["sns", "slack", "securityhub"] {
            assert_eq!(fake.count(When::service(service)), 0, "the second scan called {service}");
        }
    }
}

/// What was new in the release's last report is open now, and what it resolved is gone.
fn assert_same_report(pinned: &Value, scan: &Output) {
    let finding = |finding: &Value| {
        fields(finding, &["id", "rule", "cluster", "principal", "status", "mute"])
    };
    let unresolved =
        members(&pinned["findings"]).into_iter().filter(|finding| finding["status"] != "resolved");
    let expected =
        unresolved.map(|pinned| finding(pinned).replace("\"new\"", "\"open\"")).collect();
    assert_same("the findings", &expected, &scan.list("findings").iter().map(finding).collect());

    let gap = |gap: &Value| {
        fields(gap, &["account", "region", "cluster", "source", "kind", "essential", "accepted"])
    };
    let expected = members(&pinned["gaps"]).into_iter().map(gap).collect();
    assert_same("the gaps", &expected, &scan.gaps().iter().map(gap).collect());
}

fn assert_same_first_seen(stored: &Stored, scan: &Output) {
    let origin = |finding: &Value| {
        let author = fields(&finding["changed_by"], &["who", "source"]);
        format!("{} {author}", fields(finding, &["id", "first_seen"]))
    };
    let open = stored.0.iter().flat_map(|file| members(&file["ledger"]["findings"]));
    let expected = open.map(|record| origin(&record["finding"])).collect();
    assert_same(
        "dates and authors",
        &expected,
        &scan.list("findings").iter().map(origin).collect(),
    );
}

fn timelines(fake: &Fake, stored: &Stored) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for cluster in stored.clusters() {
        let history = configured(fake, "history --cluster", "config.yaml").arg(cluster).json();
        let moments = history.exits(0).list("timeline").to_vec();
        lines.extend(
            (0..).zip(moments).map(|(index, moment)| format!("{cluster} {index} {moment}")),
        );
    }
    lines
}

fn assert_pending_json_is_sent(fake: &Fake, stored: &Stored) {
    for name in JSON_TOPICS {
        let pending = |alert: &Value| {
            let event = fields(alert, &["event_id", "kind", "at"]);
            format!("{event} {}", fields(subject(alert), &["id", "rule", "source", "cluster"]))
        };
        let sent = |message: &Message| {
            let body = message.json();
            let subject = fields(&body[text(&body["type"])], &["id", "rule", "source", "cluster"]);
            format!("{} {subject}", fields(&body, &["event_id", "event", "time"]))
        };
        let expected = stored.pending(name).into_iter().map(pending).collect();
        let messages = fake.take_published(&fake.topic(name));
        assert_same(name, &expected, &messages.iter().map(sent).collect());
        assert_eq!(messages.len(), expected.len(), "{name} got an alert twice");
    }
}

/// Messages for people are grouped and have no event ID, so this goes by the clusters they name.
fn assert_pending_text_is_sent(fake: &Fake, stored: &Stored) {
    let topics = TEXT_TOPICS.map(|name| {
        (
            name,
            fake.take_published(&fake.topic(name))
                .into_iter()
                .map(|message| message.body)
                .collect(),
        )
    });
    let channels = SLACK_CHANNELS
        .map(|name| (name, fake.take_slack(name).iter().map(Value::to_string).collect::<String>()));
    for (name, sent) in topics.into_iter().chain(channels) {
        let pending = stored.pending(name);
        assert_eq!(sent.is_empty(), pending.is_empty(), "{name} got {sent:?}");
        for arn in stored.clusters() {
            let is_pending = pending.iter().any(|alert| subject(alert)["cluster"] == arn);
            let cluster = arn.rsplit('/').next().expect("a name");
            assert_eq!(sent.contains(cluster), is_pending, "{cluster} in what {name} got: {sent}");
        }
    }
}

/// Security Hub gets each finding once, as of its latest alert.
fn assert_pending_imports_are_sent(fake: &Fake, stored: &Stored) {
    let pending = stored.pending("security-hub");
    let latest = pending.iter().filter_map(|alert| {
        pending.iter().rfind(|later| subject(later)["id"] == subject(alert)["id"])
    });
    let expected = latest.map(|alert| text(&alert["event_id"]).to_owned()).collect();
    let event_id =
        |finding: &Value| text(&finding["ProductFields"]["eks-access-auditor/EventId"]).to_owned();
    let imported = fake.world().security_hub.findings.values().map(event_id).collect();
    assert_same("security-hub", &expected, &imported);
}
