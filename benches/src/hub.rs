//! The Lambda as `template.yaml` deploys it, and what a scan of it leaves behind.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::measure::{self, Cost, Table};
use crate::organization::CLUSTERS_IN_AN_ACCOUNT;
use crate::support::{Fake, HUB, Lambda};

const POLICIES: &str = r#"policies:
  - { id: prod-admins, where: { tags: { env: prod } }, access: admin,
      only: ["arn:aws:iam::*:role/Admin", "arn:aws:iam::*:role/*AWSReservedSSO_Platform_*"] }
  - { id: no-iam-users, access: any, never: ["arn:*:iam::*:user/*"] }
  - { id: api-mode, mode: API, by: 2099-12-31 }
"#;

pub(crate) type Variables = Vec<(&'static str, String)>;

/// With state, reports and a topic.
pub(crate) fn variables(fake: &Fake) -> Variables {
    let bucket = fake.bucket("hub");
    vec![
        ("AUDITOR_ORG", "true".to_owned()),
        ("AUDITOR_STATE", format!("{bucket}/state")),
        ("AUDITOR_REPORTS", format!("{bucket}/reports")),
        ("AUDITOR_SNAPSHOTS", format!("{bucket}/snapshots/")),
        ("AUDITOR_TOPIC_ARN", fake.topic("findings")),
        ("AUDITOR_PRIVATE_ENDPOINTS", "skip".to_owned()),
    ]
}

/// Also sign-ins, Identity Center and three policies.
pub(crate) fn with_all_sources(fake: &Fake) -> Variables {
    let more = [
        ("AUDITOR_UNUSED_AFTER", "90d".to_owned()),
        ("AUDITOR_IDENTITY_CENTER", HUB.to_owned()),
        ("AUDITOR_CONFIG", fake.write("auditor.yaml", POLICIES)),
    ];
    variables(fake).into_iter().chain(more).collect()
}

pub(crate) fn borrowed(variables: &Variables) -> Vec<(&str, &str)> {
    variables.iter().map(|(name, value)| (*name, value.as_str())).collect()
}

pub(crate) fn deploy(fake: &Fake) -> Lambda {
    fake.lambda(&borrowed(&variables(fake)))
}

#[track_caller]
pub(crate) fn assert_complete(answer: &Value, accounts: usize) {
    assert_eq!(answer["gaps"], 0, "{answer}");
    assert_eq!(answer["clusters_read"], accounts * CLUSTERS_IN_AN_ACCOUNT, "{answer}");
}

pub(crate) fn scan(lambda: &Lambda, accounts: usize) -> Cost {
    let (cost, answer) = measure::invocation(lambda, &json!({}));
    assert_complete(&answer, accounts);
    cost
}

/// Prints the alerts and the stored bytes, and deletes all but the state.
pub(crate) fn note_output(fake: &Fake) {
    let alerts = fake.take_published(&fake.topic("findings")).len();
    let mut world = fake.world();
    let objects = &mut world.bucket("hub").objects;
    let mut bytes = BTreeMap::<_, usize>::new();
    for (key, body) in &*objects {
        let kind = match key.split('/').collect::<Vec<_>>()[..] {
            ["reports", ..] => key.rsplit('-').next().unwrap_or_default(),
            ["state", name, ..] | [name, ..] => name,
            [] => "",
        };
        *bytes.entry(kind).or_default() += body.len();
    }
    Table::note(&format!("{alerts} alerts; bytes stored: {bytes:?}"));
    objects.retain(|key, _| key.starts_with("state/"));
}

pub(crate) fn count_calls(fake: &Fake) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for call in fake.take_calls() {
        *counts.entry(format!("{}:{}", call.service, call.operation)).or_default() += 1;
    }
    counts
}
