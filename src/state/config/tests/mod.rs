//! What the config's mutes, accepted gaps, routes and trusted writers match.

mod clusters;
mod principals;

use super::Overrides;
use crate::model::{ClusterArn, Confidence, Finding, Labels, Severity, Status};
use crate::testing::NOW;

fn overrides(yaml: &str) -> Overrides {
    let overrides: Overrides = serde_saphyr::from_str(yaml).unwrap();
    overrides.validate(&[]).unwrap();
    overrides
}

/// Returns the error for a config that cannot be read.
fn refusal<T: serde::de::DeserializeOwned + std::fmt::Debug>(yaml: &str) -> String {
    serde_saphyr::from_str::<T>(yaml).unwrap_err().without_snippet().to_string()
}

fn finding(cluster: Option<&ClusterArn>, principal: Option<&str>) -> Finding {
    Finding {
        id: "1".to_owned(),
        rule: "dual-conflict".to_owned(),
        policy: None,
        cause: None,
        place_to_fix: None,
        own_consequence: None,
        short_summary: None,
        known: None,
        worsening: None,
        severity: Severity::High,
        confidence: Confidence::High,
        status: Status::New,
        cluster: cluster.cloned(),
        principal: principal.map(str::to_owned),
        summary: String::new(),
        evidence: Vec::new(),
        fix: "Fix the cluster.".parse().unwrap(),
        changed_by: None,
        first_seen: None,
        last_seen: None,
        mute: None,
    }
}

/// Whether a mute with these fields silences the finding.
fn mutes(fields: &str, finding: &Finding, labels: &Labels) -> bool {
    let config = overrides(&format!("mutes: [{{{fields}, reason: known, owner: platform}}]"));
    config.mute_for(finding, labels, NOW).is_some()
}
