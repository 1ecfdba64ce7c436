//! Remembers which tool owns `mapRoles`, and which rows have outlasted one of its applies.
//! `managedFields` forgets both as soon as EKS writes the key again.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Observation;
use super::rows::Rows;
use super::timeline::Revision;
use crate::model::{ConfigMap, FieldManager, WriterKind};
use crate::parse::aws_auth::DataKey;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptRows {
    /// The rows' ARNs, in lower case.
    arns: BTreeSet<String>,
    /// The last tool that a scan found to have written `mapRoles`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<FieldManager>,
}

fn last_apply(config_map: &ConfigMap) -> Option<Timestamp> {
    let tools = config_map.managers.iter().filter(|it| it.kind() == WriterKind::Declarative);
    tools.filter_map(|manager| manager.time).max()
}

impl KeptRows {
    pub(crate) fn has(&self, arn: &str) -> bool {
        self.arns.contains(&arn.to_lowercase())
    }

    /// Records the rows that a trusted writer's logged write left.
    pub(super) fn record_apply(&mut self, rows: &Rows) {
        self.arns.extend(rows.arns.iter().cloned());
    }

    /// `previous` is the revision that the last scan saw.
    pub(super) fn observe(&mut self, seen: Observation<'_>, previous: Option<&Revision>) {
        let (Some(config_map), Some(aws_auth)) =
            (seen.cluster.aws_auth.value(), seen.access.live_aws_auth())
        else {
            return;
        };
        let present: BTreeSet<_> = aws_auth.roles.iter().map(|it| it.arn.to_lowercase()).collect();
        let writer = config_map.last_writer(DataKey::Roles.as_str());
        if let Some(tool) = writer.filter(|writer| writer.kind() == WriterKind::Declarative) {
            self.owner = Some(tool.clone());
            self.arns.clone_from(&present);
        } else if let Some(previous) = previous
            && let Some(earlier) = &previous.config_map
            && !earlier.managers.is_empty()
            && earlier.resource_version.is_some()
            && earlier.resource_version != config_map.resource_version
            && last_apply(config_map) > last_apply(earlier)
        {
            self.arns.extend(previous.rows(&seen.cluster.arn.partition).arns);
        }
        self.arns.retain(|arn| present.contains(arn));
    }
}
