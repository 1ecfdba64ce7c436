//! Whether a trustee takes in strangers, or more of a tenant than an admin role should.

use super::callers::{Callers, PRINCIPAL_ACCOUNT, Place};
use super::pattern::is_exact;
use super::provider::{Provider, tenant_claims};
use super::trustee::Trustee;
use crate::model::Confidence;
use crate::parse::trust_policy::Condition;

/// Keys that a stranger cannot give a chosen value. An external ID is no secret.
const LIMITING_KEYS: [&str; 6] = [
    PRINCIPAL_ACCOUNT,
    "aws:userid",
    "aws:SourceIp",
    "aws:SourceVpc",
    "aws:SourceVpce",
    "aws:VpceAccount",
];
/// The first parts of a subject that are followed by a tenant's name or ID.
const TENANT_PARTS: [&str; 10] = [
    "repo",
    "repository",
    "repository_id",
    "repository_owner",
    "repository_owner_id",
    "job_workflow_ref",
    "workflow_ref",
    "project_path",
    "project_id",
    "organization",
];
/// Claims by which a policy can pin the branch outside the subject.
const BRANCH_CLAIMS: [&str; 6] = [
    "ref",
    "ref_protected",
    "environment",
    "job_workflow_ref",
    "workflow_ref",
    "terraform_run_phase",
];
/// Stands for a branch, a namespace or another name that no policy mentions.
const ANY_NAME: &str = "0f3a9c7e1b";

impl Trustee {
    /// How sure it is that callers with no tie to the organization get in.
    pub(crate) fn admits_strangers(&self) -> Option<Confidence> {
        let is_open = match &self.callers {
            Callers::Iam { account: None, .. } => {
                self.organizations().is_none() && !self.requires.iter().any(|it| self.limits(it))
            }
            Callers::Oidc { issuer, subject } => tenant_claims(issuer).is_some_and(|claims| {
                let pins = |it: &Condition| match self.callers.claim(it) {
                    Some(claim) if claim == "sub" => is_always(it, pins_tenant),
                    Some(claim) => {
                        claims.contains(&&*claim)
                            && self.rejects_absent(it)
                            && is_always(it, starts_exactly)
                    }
                    None => self.limits(it),
                };
                !pins_tenant(subject) && !self.requires.iter().any(pins)
            }),
            _ => false,
        };
        let is_obstacle = |it: &Condition| {
            !it.holds_if_absent()
                && self.callers.claim(it).is_none_or(|it| it != "aud" && it != "amr")
        };
        let has_obstacle =
            self.requires.iter().any(is_obstacle) || self.conditions().len() > self.requires.len();
        is_open.then_some(if has_obstacle { Confidence::Medium } else { Confidence::High })
    }

    fn limits(&self, condition: &Condition) -> bool {
        let is_narrow = |value: &String| {
            value.split(':').next().is_some_and(is_exact) && !value.ends_with("/0")
        };
        LIMITING_KEYS.iter().any(|key| condition.has_key(key))
            && !condition.is_negated
            && condition.operator != "Null"
            && self.rejects_absent(condition)
            && condition.values.iter().all(is_narrow)
    }

    /// What it admits beyond one branch or service account, such as "any branch".
    pub(super) fn breadth(&self, place: Place<'_>) -> Option<(&'static str, Confidence)> {
        let Callers::Oidc { issuer, subject } = &self.callers else { return None };
        let pins_branch = |it: &Condition| {
            let is_pinned = |value: &str| !value.ends_with("/*") && value != "*";
            self.callers.claim(it).is_some_and(|claim| BRANCH_CLAIMS.contains(&&*claim))
                && self.rejects_absent(it)
                && is_always(it, is_pinned)
        };
        if self.requires.iter().any(pins_branch) {
            return None;
        }
        // A real subject with the same tenant, or any name where the pattern has none.
        let part = |index| {
            let part = subject.split(':').nth(index).unwrap_or("*");
            part.replace('*', ANY_NAME).replace('?', "0")
        };
        let (sure, owner) = (Confidence::High, part(1));
        let examples = match Provider::of(issuer) {
            Provider::Github => vec![
                (format!("repo:{owner}:ref:refs/heads/{ANY_NAME}"), "any branch", sure),
                (format!("repo:{owner}:pull_request"), "any pull request", sure),
                // A workflow on any branch makes the environment that it names.
                (format!("repo:{owner}:environment:{ANY_NAME}"), "any branch", sure),
            ],
            Provider::Gitlab => {
                vec![(
                    format!("project_path:{owner}:ref_type:branch:ref:{ANY_NAME}"),
                    "any branch",
                    sure,
                )]
            }
            // A plan runs code, and a workspace plans pull requests unless it is told not to.
            Provider::TerraformCloud => vec![(
                format!(
                    "organization:{owner}:project:{}:workspace:{}:run_phase:plan",
                    part(3),
                    part(5)
                ),
                "any plan, and so any pull request",
                Confidence::Medium,
            )],
            Provider::Eks => vec![(
                format!("system:serviceaccount:{ANY_NAME}:{ANY_NAME}"),
                "any service account of a cluster",
                sure,
            )],
            Provider::Other => Vec::new(),
        };
        let admits = |subject: &String| {
            let one = Callers::Oidc { issuer: issuer.clone(), subject: subject.clone() };
            self.limited_to(one, place).is_some()
        };
        let example = examples.into_iter().find(|(subject, ..)| admits(subject));
        example.map(|(_, what, confidence)| (what, confidence))
    }
}

fn is_always(condition: &Condition, test: impl Fn(&str) -> bool) -> bool {
    condition.patterns().is_some_and(|patterns| patterns.into_iter().all(test))
}

/// Whether the first name in the text has no wildcard. GitHub puts an ID after an `@`.
fn starts_exactly(pattern: &str) -> bool {
    pattern.split(['/', ':', '@']).next().is_some_and(is_exact)
}

/// `repo:acme*` does not pin a tenant: anyone can register `acme-2`.
fn pins_tenant(subject: &str) -> bool {
    let mut parts =
        subject.split(':').take_while(|part| is_exact(part)).zip(subject.split(':').skip(1));
    is_exact(subject)
        || parts.any(|(key, value)| TENANT_PARTS.contains(&key) && starts_exactly(value))
}
