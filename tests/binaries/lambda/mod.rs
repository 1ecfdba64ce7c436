//! The Lambda, through the Runtime API.

mod changes;
mod narrowed;
mod reports;
mod schedule;
mod shards;
mod state_calls;
mod storage;
mod watch;

use serde_json::Value;

use crate::support::{Cluster, ClusterId, Entry, Fake, Lambda, Mode, REGION, Row};

/// A fake with a bucket and a topic, as the template makes them.
struct Hub {
    fake: Fake,
    topic: String,
}

impl Hub {
    fn start() -> Self {
        let fake = Fake::start();
        fake.bucket("hub");
        Self { topic: fake.topic("findings"), fake }
    }

    fn lambda(&self, more: &[(&str, &str)]) -> Lambda {
        let usual = [
            ("AUDITOR_ORG", "true"),
            ("AUDITOR_STATE", "s3://hub/state"),
            ("AUDITOR_REPORTS", "s3://hub/reports"),
            ("AUDITOR_TOPIC_ARN", &*self.topic),
        ];
        self.fake.lambda(&[&usual, more].concat())
    }

    /// Adds a cluster with one `dual-conflict`.
    fn add_conflicted(&self, account: &str, name: &str) -> ClusterId {
        let cluster = Cluster::healthy_in(account, REGION, name, Mode::Dual);
        let ops = cluster.id.role("Ops");
        self.fake.add(cluster.row(Row::admin(&ops)).entry(Entry::viewer(&ops)))
    }

    /// What was published since the last call, each as `EVENT RULE-OR-SOURCE LOCATION`, sorted.
    fn alerts(&self) -> Vec<String> {
        let line = |event: Value| {
            let what = event["finding"]["rule"].as_str().or(event["gap"]["source"].as_str());
            let cluster = event["cluster"].as_str().and_then(|arn| arn.rsplit('/').next());
            let place = cluster.or(event["account"].as_str()).unwrap_or("-");
            format!("{} {} {place}", event["event"].as_str().unwrap_or("-"), what.unwrap_or("-"))
        };
        let mut alerts: Vec<_> = self.fake.take_events(&self.topic).into_iter().map(line).collect();
        alerts.sort();
        alerts
    }

    fn reports(&self) -> Vec<String> {
        self.fake.world().bucket("hub").keys("reports/")
    }

    fn last_report(&self) -> Value {
        let key = self.reports().into_iter().rfind(|key| key.ends_with("report.json"));
        let json = self.fake.world().bucket("hub").objects[&key.expect("a stored report")].clone();
        serde_json::from_slice(&json).expect("a JSON report")
    }
}
