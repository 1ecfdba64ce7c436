//! The data that a report shows.
//!
//! The types that derive `JsonSchema` are part of the public JSON report. Their fields may be added
//! to, but never renamed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::roster::Roster;
use crate::model::{
    AccountId, CisHolders, ClusterArn, Finding, Fix, Gap, Labels, Mode, Severity, word_enum,
};

#[derive(Debug, Clone)]
pub(crate) struct Report {
    pub generated_at: Timestamp,
    /// When the scan began. This is set only if that was an hour or more before the report.
    pub as_of: Option<Timestamp>,
    pub coverage: Coverage,
    pub clusters: Vec<ClusterSummary>,
    /// The policies are in the same order as in the config.
    pub policies: Vec<PolicySummary>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
    /// Those of `notes` that are about one cluster.
    pub cluster_notes: BTreeMap<ClusterArn, Vec<String>>,
    /// The commands that close the gaps. Only the text and HTML reports show them.
    pub next_steps: Vec<Fix>,
    /// What the authenticator would load from aws-auth. Only `lint` of a single file sets this.
    pub loaded: Option<Loaded>,
    /// The changes of access that a Terraform plan makes. Only `check-plan` sets this.
    pub changes: Option<Vec<PlannedChange>>,
    /// Every account in scope, whether or not it was read.
    pub accounts: BTreeMap<AccountId, AccountSummary>,
    /// The name of each organizational unit, by its ID. A unit whose name was not read is missing.
    pub unit_names: BTreeMap<String, String>,
    /// The selectors that narrowed the report to some clusters, in words.
    pub selection: Option<String>,
    /// The tag that names a cluster's team.
    pub team_tag: String,
    /// This is `None` for a report on files, or on only some of the clusters.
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
            cluster_notes: BTreeMap::new(),
            next_steps: Vec::new(),
            loaded: None,
            changes: None,
            accounts: BTreeMap::new(),
            unit_names: BTreeMap::new(),
            selection: None,
            team_tag: String::new(),
            trend: None,
        }
    }

    /// Puts every list in its documented order, so that equal inputs give equal output.
    pub(crate) fn sort(&mut self) {
        self.clusters.sort_unstable_by(|a, b| a.arn.cmp(&b.arn));
        self.findings.sort_unstable_by(|a, b| {
            let order = |finding: &'_ Finding| std::cmp::Reverse(finding.severity);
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

    /// Lists the findings that are active or known.
    pub(crate) fn open(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_open())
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
    /// `earlier` has the oldest day first, and may be empty.
    Days { earlier: Vec<Day>, today: Day },
}

/// The totals of a day's last scan. The state stores this type, so a new field must be optional and
/// no field may be renamed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Day {
    /// The date in UTC.
    pub date: Date,
    /// A hash of the accounts and Regions that the scan was asked to cover.
    pub scope: String,
    pub clusters_read: usize,
    pub stages: BTreeMap<Stage, usize>,
    /// The number of open findings of each severity.
    pub findings: BTreeMap<Severity, usize>,
    /// A cluster is counted once for each policy that applies to it.
    pub policy_results: BTreeMap<Compliance, usize>,
    /// The progress of each team's migration. This is `None` if no cluster had the team tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub teams: Option<BTreeMap<String, Progress>>,
}

/// The number of a team's clusters that are migrated, and the number of all its clusters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress(pub usize, pub usize);

impl Day {
    pub(crate) fn clusters(&self) -> usize {
        self.stages.values().fold(0, |sum, count| sum.saturating_add(*count))
    }
}

/// Counts how often each item occurs.
pub(crate) fn counts<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

/// How much of the requested scope was read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Coverage {
    pub accounts: usize,
    pub accounts_read: usize,
    /// The number of Regions in scope. A Region is counted once for each account.
    pub regions: usize,
    pub regions_read: usize,
    /// The number of different Regions, however many accounts use each.
    #[serde(skip)]
    pub distinct_regions: usize,
    pub clusters: usize,
    /// The number of clusters for which the authentication mode was read, along with every source
    /// that grants access in that mode.
    pub clusters_read: usize,
    /// The number of files that `lint` or `check-plan` checked.
    pub files: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ClusterSummary {
    pub arn: ClusterArn,
    pub account_name: Option<String>,
    /// The IDs of the root and the organizational units above the cluster's account. The list is
    /// empty if they were never read.
    pub organizational_units: Vec<String>,
    /// The cluster's tags, as they were last read. This is null if they were never read.
    pub tags: Option<BTreeMap<String, String>>,
    /// This is null if the cluster could not be described.
    pub authentication_mode: Option<Mode>,
    pub migration: Migration,
    /// The result of each policy that applies, or may apply, to the cluster.
    pub policies: Vec<PolicyResult>,
    #[serde(default)]
    pub cis: CisHolders,
    /// This is present if aws-auth was read from a copy instead of from the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws_auth_copy: Option<CopyNote>,
    /// This is filled in only for the HTML report.
    #[serde(skip)]
    pub principals: Vec<PrincipalSummary>,
    /// This is filled in only for the HTML report.
    #[serde(skip)]
    pub roster: Roster,
}

/// Serialises a summary together with `principals` and `roster`, which the public JSON leaves out.
/// A shard stores its summaries in this form.
#[derive(Clone, Deserialize)]
#[serde(from = "(ClusterSummary, Vec<PrincipalSummary>, Roster)")]
pub(crate) struct WholeSummary(pub ClusterSummary);

impl Serialize for WholeSummary {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (&self.0, &self.0.principals, &self.0.roster).serialize(to)
    }
}

impl From<(ClusterSummary, Vec<PrincipalSummary>, Roster)> for WholeSummary {
    fn from(stored: (ClusterSummary, Vec<PrincipalSummary>, Roster)) -> Self {
        let (summary, principals, roster) = stored;
        Self(ClusterSummary { principals, roster, ..summary })
    }
}

/// The team of a cluster that lacks the team tag. No real team has this name, because AWS allows no
/// brackets in a tag.
pub(crate) const NO_TEAM: &str = "(no tag)";

impl ClusterSummary {
    /// Returns the value of the team tag, or `None` if the tags were never read.
    pub(crate) fn team(&self, tag: &str) -> Option<&str> {
        let team = self.tags.as_ref()?.get(tag).filter(|team| !team.is_empty());
        Some(team.map_or(NO_TEAM, String::as_str))
    }

    pub(crate) fn labels(&self) -> Labels {
        Labels {
            arn: Some(self.arn.clone()),
            name: Some(self.arn.name.clone()),
            units: self.organizational_units.clone(),
            tags: self.tags.clone().map(Into::into),
        }
    }
}

/// One of the config's policies, with the number of clusters that got each result.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct PolicySummary {
    pub id: String,
    /// A sentence that says what the policy requires, and of which clusters.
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
    /// The administrators of accounts who can get the access, and whom the policy did not judge.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub account_admins: Vec<String>,
}

word_enum! { "lowercase",
    /// Whether a cluster complies with a policy. Muting a finding does not turn a failure into a
    /// pass.
    pub(crate) enum Compliance {
        Pass,
        Unknown,
        Fail,
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CopyNote {
    /// Where the copy came from. The text completes the phrase "taken from …".
    pub origin: String,
    pub as_of: Timestamp,
}

/// Whether the cluster could switch to `API` mode today, so that nobody loses access and at least
/// one admin remains.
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
    /// Whether a person has to decide how to remove the blocker. `migrate` writes the steps for
    /// every other blocker.
    pub needs_decision: bool,
}

/// One principal's aws-auth row and access entry, each described in one line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PrincipalSummary {
    pub principal: String,
    pub row: Option<String>,
    pub entry: Option<String>,
    /// The access that the principal ends up with, and whether the row or the entry gives it.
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

/// How one principal's access changes if a Terraform plan is applied.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "AccessChange")]
pub(crate) struct PlannedChange {
    /// The cluster's ARN, or its name if the plan does not give the ARN.
    pub cluster: Option<String>,
    pub principal: String,
    /// One of `loses`, `gains` and `changes`.
    pub effect: &'static str,
    /// The access before the plan is applied. This is null if the principal had none.
    pub before: Option<String>,
    /// The access after the plan is applied. This is null if the principal will have none.
    pub after: Option<String>,
}
