//! The data of a report. The parts that derive `Serialize` exist only to be written, and are public:
//! add fields, never rename them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{ClusterArn, Finding, Gap, Labels, Mode, Severity, word_enum};

#[derive(Debug, Clone)]
pub(crate) struct Report {
    pub generated_at: Timestamp,
    pub coverage: Coverage,
    pub clusters: Vec<ClusterSummary>,
    /// In the order of the config.
    pub policies: Vec<PolicySummary>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
    pub loaded: Option<Loaded>,
    pub changes: Option<Vec<PlannedChange>>,
}

impl Report {
    pub(crate) fn empty(generated_at: Timestamp) -> Self {
        Self {
            generated_at,
            coverage: Coverage::default(),
            clusters: Vec::new(),
            policies: Vec::new(),
            findings: Vec::new(),
            gaps: Vec::new(),
            notes: Vec::new(),
            loaded: None,
            changes: None,
        }
    }

    /// Puts every list in its documented order, so that equal inputs give equal output.
    pub(crate) fn sort(&mut self) {
        self.clusters.sort_by(|a, b| a.arn.cmp(&b.arn));
        self.findings.sort_by(|a, b| {
            let order = |f: &'_ Finding| std::cmp::Reverse(f.severity);
            (order(a), &a.cluster, &a.rule, &a.principal, &a.id).cmp(&(
                order(b),
                &b.cluster,
                &b.rule,
                &b.principal,
                &b.id,
            ))
        });
        self.gaps.sort();
        self.gaps.dedup();
    }

    pub(crate) fn active(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_active())
    }

    /// Whether an active finding has this severity or a higher one.
    pub(crate) fn has_finding_at(&self, least: Severity) -> bool {
        self.active().any(|finding| finding.severity >= least)
    }

    pub(crate) fn active_at(&self, severity: Severity) -> usize {
        self.active().filter(|finding| finding.severity == severity).count()
    }
}

/// How much of what was asked for was read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Coverage {
    pub accounts: usize,
    pub accounts_read: usize,
    /// Counted once for each account.
    pub regions: usize,
    pub regions_read: usize,
    pub clusters: usize,
    /// Clusters whose mode, and every source that grants access in that mode, were read.
    pub clusters_read: usize,
    /// Files checked by `lint` or `check-plan`.
    pub files: usize,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ClusterSummary {
    pub arn: ClusterArn,
    pub account_name: Option<String>,
    /// The IDs of the root and the units above its account. Empty if they were never read.
    pub organizational_units: Vec<String>,
    /// As they were last read. Null if they never were.
    pub tags: Option<BTreeMap<String, String>>,
    /// Null if the cluster could not be described.
    pub authentication_mode: Option<Mode>,
    pub migration: Migration,
    /// The result of each policy that applies to the cluster, or may.
    pub policies: Vec<PolicyResult>,
    /// Present if aws-auth was read from a copy instead of the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws_auth_copy: Option<CopyNote>,
    /// Filled only for the HTML report.
    #[serde(skip)]
    pub principals: Vec<PrincipalSummary>,
}

impl ClusterSummary {
    pub(crate) fn labels(&self) -> Labels {
        Labels {
            arn: Some(self.arn.clone()),
            name: Some(self.arn.name.clone()),
            units: self.organizational_units.clone(),
            tags: self.tags.clone().map(Into::into),
        }
    }
}

/// One of the config's policies, with its number of clusters for each result.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct PolicySummary {
    pub id: String,
    /// What it demands, and of which clusters, in a sentence.
    pub requirement: String,
    pub severity: Severity,
    pub pass: usize,
    pub fail: usize,
    pub unknown: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct PolicyResult {
    /// The policy's ID.
    pub policy: String,
    pub result: Compliance,
    /// What could not be decided, and why.
    pub unknowns: Vec<String>,
}

word_enum! { "lowercase",
    /// A mute does not turn a failure into a pass.
    pub(crate) enum Compliance {
        Pass,
        Unknown,
        Fail,
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct CopyNote {
    /// Completes "taken from …".
    pub origin: String,
    pub as_of: Timestamp,
}

/// Whether the cluster could go to `API` today, with nobody losing access and an admin left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Migration {
    pub verdict: Verdict,
    pub blockers: Vec<Blocker>,
    /// The evidence that is missing.
    pub unknowns: Vec<String>,
}

word_enum! { "lowercase",
    pub(crate) enum Verdict {
        Done,
        Ready,
        Blocked,
        Unknown,
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Blocker {
    pub principal: Option<String>,
    pub reason: String,
    pub fix: String,
}

/// One principal's aws-auth row and access entry, each described in a line.
#[derive(Debug, Clone)]
pub(crate) struct PrincipalSummary {
    pub principal: String,
    pub row: Option<String>,
    pub entry: Option<String>,
    /// The access that results, and which side gives it.
    pub effective: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct Loaded {
    pub roles: Vec<LoadedRow>,
    pub users: Vec<LoadedRow>,
    pub accounts: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct LoadedRow {
    pub arn: String,
    pub username: String,
    pub groups: Vec<String>,
}

/// What applying a plan does to one principal.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "AccessChange")]
pub(crate) struct PlannedChange {
    /// The cluster's ARN, or its name if the plan gives no more.
    pub cluster: Option<String>,
    pub principal: String,
    /// `loses`, `gains` or `changes`.
    pub effect: &'static str,
    /// Null where there is no access.
    pub before: Option<String>,
    pub after: Option<String>,
}
