//! Checks an aws-auth manifest offline.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Standards;
use crate::access::{Access, ClusterAnalysis, Graph};
use crate::model::report::{Loaded, LoadedRow};
use crate::model::{Cluster, Finding, Labels, Mode, Reading, Selects, Snapshot};
use crate::parse::aws_auth::manifest::{self, Manifest};
use crate::parse::aws_auth::{AwsAuth, Row};
use crate::rules::policy::{Policy, Requirement, assess};
use crate::rules::{DELETED, Kind, Quoter, Rule, RuleContext};

pub(crate) struct Linted {
    pub findings: Vec<Finding>,
    /// What the authenticator would load from each aws-auth in the file.
    pub loaded: Vec<Loaded>,
    /// A note for each policy that the file alone cannot decide.
    pub notes: BTreeSet<String>,
}

/// Checks every aws-auth in `text`. An error gives the cause and the fix, and leaves it to the
/// caller to name the file.
pub(crate) fn lint(
    path: &str,
    text: &str,
    standards: &Standards<'_>,
    now: Timestamp,
) -> Result<Linted, String> {
    let mut findings = BTreeMap::new();
    let mut loaded = Vec::new();
    let mut notes = BTreeSet::new();
    for (index, manifest) in
        manifest::read(text).map_err(|error| error.to_string())?.iter().enumerate()
    {
        let (found, aws_auth) =
            evaluate(path, text, manifest, standards.policies, &mut notes, now)?;
        for mut finding in found {
            // The same mistake in a second aws-auth of one file is a second finding.
            if findings.contains_key(&finding.id) {
                finding.id = crate::model::stable_id(&[&finding.id, &index.to_string()]);
            }
            (standards.apply_overrides)(&mut finding, &Labels::default());
            findings.insert(finding.id.clone(), finding);
        }
        loaded.push(Loaded::from(&aws_auth));
    }
    Ok(Linted { findings: findings.into_values().collect(), loaded, notes })
}

/// Runs the rules on a placeholder cluster that has only this aws-auth.
fn evaluate(
    path: &str,
    text: &str,
    manifest: &Manifest,
    policies: &[Policy],
    notes: &mut BTreeSet<String>,
    now: Timestamp,
) -> Result<(Vec<Finding>, AwsAuth), String> {
    let mut cluster = Cluster::placeholder(Mode::ConfigMap, now);
    cluster.aws_auth = Reading::Read { at: now, value: manifest.config_map.clone() };
    let fleet = Snapshot::empty(now);
    let mut access = Access::resolve(&cluster, &fleet).map_err(|unread| unread.cause)?;
    let aws_auth = access.aws_auth.as_mut().map_err(|unread| unread.to_string())?;
    aws_auth.problems.extend(manifest.problems.iter().cloned());
    let aws_auth = aws_auth.clone();
    let graph = Graph::new(&fleet);
    let analysis = ClusterAnalysis::with_access(Cow::Owned(cluster), Cow::Owned(access), &graph);

    let mut policies = assess(policies, &Labels::default(), Some(&analysis), now);
    policies.retain(|assessment| {
        let id = &assessment.policy.id;
        let needs_cluster = assessment.scope != Selects::Yes
            || matches!(assessment.policy.requirement, Requirement::Mode(_));
        if needs_cluster {
            notes.insert(format!(
                "Policy {id} was not applied, since it depends on the cluster. `check-plan` and \
                 `scan` apply it."
            ));
        } else {
            let note = |who| format!("{path} does not settle policy {id} for {who}.");
            notes.extend(assessment.undecided_principals().map(note));
        }
        !needs_cluster
    });
    let cx = RuleContext {
        policies: &policies,
        quoter: Quoter::for_file(path, text, manifest),
        ..RuleContext::new(&analysis)
    };
    // A file does not show its cluster's mode, or who is admin through an access entry. The only
    // change that it shows is that it empties aws-auth.
    let applies = |rule: &Rule| matches!(rule.kind, Kind::Fault) || rule.id == DELETED;
    Ok((cx.evaluate_as(None, applies).into_iter().map(|fired| fired.finding).collect(), aws_auth))
}

impl From<&AwsAuth> for Loaded {
    fn from(aws_auth: &AwsAuth) -> Self {
        let row = |row: &Row| LoadedRow {
            arn: row.arn.clone(),
            username: row.username.clone(),
            groups: row.groups.clone(),
        };
        Self {
            roles: aws_auth.roles.iter().map(row).collect(),
            users: aws_auth.users.iter().map(row).collect(),
            accounts: aws_auth.accounts.iter().map(|row| row.account.clone()).collect(),
        }
    }
}

#[cfg(test)]
mod tests;
