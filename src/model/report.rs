//! The data of a report. The parts that derive `Serialize` exist only to be written, and are public:
//! add fields, never rename them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{AccountId, ClusterArn, Finding, Fix, Gap, Labels, Mode, Severity, word_enum};

#[derive(Debug, Clone)]
pub(crate) struct Report {
    pub generated_at: Timestamp,
    /// When the scan began, if that was not just now.
    pub as_of: Option<Timestamp>,
    pub coverage: Coverage,
    pub clusters: Vec<ClusterSummary>,
    /// In the order of the config.
    pub policies: Vec<PolicySummary>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
    /// What to run to close the gaps. Only text shows it.
    pub next_steps: Vec<Fix>,
    pub loaded: Option<Loaded>,
    pub changes: Option<Vec<PlannedChange>>,
    /// Read or not.
    pub accounts: BTreeMap<AccountId, AccountSummary>,
    /// The tag that names a cluster's team.
    pub team_tag: String,
    /// `None` for a report on files, or on some clusters only.
    pub trend: Option<Trend>,
}

impl Report {
    pub(crate) fn empty(generated_at: Timestamp) -> Self {
        Self {
            generated_at,
            as_of: None,
            coverage: Coverage::default(),
            clusters: Vec::new(),
            policies: Vec::new(),
            findings: Vec::new(),
            gaps: Vec::new(),
            notes: Vec::new(),
            next_steps: Vec::new(),
            loaded: None,
            changes: None,
            accounts: BTreeMap::new(),
            team_tag: String::new(),
            trend: None,
        }
    }

    /// Puts every list in its documented order, so that equal inputs give equal output.
    pub(crate) fn sort(&mut self) {
        self.clusters.sort_unstable_by(|a, b| a.arn.cmp(&b.arn));
        self.findings.sort_unstable_by(|a, b| {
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

#[derive(Debug, Clone)]
pub(crate) struct AccountSummary {
    pub name: Option<String>,
    pub units: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Trend {
    /// No state is kept, so there will never be an earlier day.
    NoState,
    /// `earlier` is in order, and may be empty.
    Days { earlier: Vec<Day>, today: Day },
}

/// The totals of a day's last scan. The state stores these: add optional fields, never rename one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Day {
    /// In UTC.
    pub date: Date,
    /// A digest of the accounts and Regions that the scan was asked for.
    pub scope: String,
    pub clusters_read: usize,
    pub stages: BTreeMap<Stage, usize>,
    /// The active ones.
    pub findings: BTreeMap<Severity, usize>,
    /// Counts a cluster once for each of its policies.
    pub policy_results: BTreeMap<Compliance, usize>,
}

impl Day {
    pub(crate) fn clusters(&self) -> usize {
        self.stages.values().fold(0, |sum, count| sum.saturating_add(*count))
    }
}

/// How often each item occurs.
pub(crate) fn counts<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

/// How much of what was asked for was read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Coverage {
    pub accounts: usize,
    pub accounts_read: usize,
    /// Counted once for each account.
    pub regions: usize,
    pub regions_read: usize,
    /// Each Region once, however many accounts have it.
    #[serde(skip)]
    pub distinct_regions: usize,
    pub clusters: usize,
    /// Clusters whose mode, and every source that grants access in that mode, were read.
    pub clusters_read: usize,
    /// Files checked by `lint` or `check-plan`.
    pub files: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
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
    /// Filled only for the HTML report.
    #[serde(skip)]
    pub roster: Roster,
}

/// A summary that is stored with the fields that the public JSON leaves out.
#[derive(Clone, Deserialize)]
#[serde(from = "(ClusterSummary, Vec<PrincipalSummary>, Roster)")]
pub(crate) struct WholeSummary(pub ClusterSummary);

impl Serialize for WholeSummary {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (&self.0, &self.0.principals, &self.0.roster).serialize(to)
    }
}

impl From<(ClusterSummary, Vec<PrincipalSummary>, Roster)> for WholeSummary {
    fn from(
        (summary, principals, roster): (ClusterSummary, Vec<PrincipalSummary>, Roster),
    ) -> Self {
        Self(ClusterSummary { principals, roster, ..summary })
    }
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CopyNote {
    /// Completes "taken from …".
    pub origin: String,
    pub as_of: Timestamp,
}

/// Whether the cluster could go to `API` today, with nobody losing access and an admin left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Migration {
    pub verdict: Verdict,
    pub stage: Stage,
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

word_enum! { "kebab-case",
    /// The verdict, with `blocked` divided into `in-progress`, `not-started` and `needs-decision`.
    pub(crate) enum Stage {
        Done,
        Ready,
        InProgress,
        NotStarted,
        NeedsDecision,
        Unknown,
    }
}

impl Stage {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Ready => "ready",
            Self::InProgress => "in progress",
            Self::NotStarted => "not started",
            Self::NeedsDecision => "needs a decision",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Blocker {
    pub principal: Option<String>,
    pub reason: String,
    pub fix: String,
    /// Whether someone has to choose how to remove it. `migrate` writes the steps for any other.
    pub needs_decision: bool,
}

/// Who gets in to one cluster, apart from nodes, AWS services and the auditor with their usual access.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Roster {
    /// Admins first.
    pub holders: Vec<RosterRow>,
    /// Each reason why someone may be missing.
    pub missing: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RosterRow {
    pub principal: String,
    /// Such as `admin`, `write` or `read`.
    pub level: Cow<'static, str>,
    pub rights: String,
    /// How it is admin, can become admin, or may be.
    pub admin: Option<AdminRoute>,
    /// The people and pipelines that can assume it, up to a limit.
    pub behind: Vec<String>,
    /// How many more there are.
    pub more_behind: usize,
    pub last_use: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct AdminRoute {
    pub level: AdminLevel,
    pub steps: Vec<String>,
}

/// How close a principal is to cluster admin. The roster lists admins in this order.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
pub(crate) enum AdminLevel {
    #[serde(rename = "admin")]
    #[strum(to_string = "admin")]
    Admin,
    #[serde(rename = "can become admin")]
    #[strum(to_string = "can become admin")]
    CanBecomeAdmin,
    #[serde(rename = "may be admin")]
    #[strum(to_string = "may be admin")]
    MayBeAdmin,
}

/// One principal's aws-auth row and access entry, each described in a line.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
