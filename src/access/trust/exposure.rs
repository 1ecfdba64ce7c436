//! Decides whether a trustee admits strangers, or more callers than an admin role should.
//!
//! A tenant is one customer of a shared OIDC issuer, such as one organization on GitHub.

use super::callers::{Callers, PRINCIPAL_ACCOUNT, PRINCIPAL_ARN, PolicyContext};
use super::pattern::{covers, is_exact};
use super::provider::{COGNITO, Provider, SHARED_WITH_OWN_SUBJECTS, tenant_claims};
use super::trustee::Trustee;
use crate::model::{AccountId, Confidence};
use crate::parse::trust_policy::Condition;

/// Condition keys whose value a stranger cannot choose. `sts:ExternalId` is not among them, because
/// an external ID is not a secret.
const LIMITING_KEYS: [&str; 7] = [
    PRINCIPAL_ACCOUNT,
    PRINCIPAL_ARN,
    "aws:userid",
    "aws:SourceIp",
    "aws:SourceVpc",
    "aws:SourceVpce",
    "aws:VpceAccount",
];
/// The labels in an OIDC subject that are followed by a tenant's name or ID.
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
/// The claims, other than the subject, with which a policy can restrict the branch.
const BRANCH_CLAIMS: [&str; 6] = [
    "ref",
    "ref_protected",
    "environment",
    "job_workflow_ref",
    "workflow_ref",
    "terraform_run_phase",
];
/// A made-up name that stands for any branch, namespace or other name that no policy mentions.
const ANY_NAME: &str = "0f3a9c7e1b";

/// How a trustee may admit more callers than it should. This is the same for every cluster.
#[derive(Debug)]
pub(crate) enum Exposure {
    /// Callers with no tie to the organization get in.
    Strangers(Confidence),
    /// The callers are in this account, which may be external.
    Account(AccountId),
    /// These callers, such as "any branch", are too many for an admin role.
    Broad(String, Confidence),
}

impl Trustee {
    pub(super) fn exposure(&self, context: PolicyContext<'_>) -> Option<Exposure> {
        if let Some(confidence) = self.admits_strangers() {
            return Some(Exposure::Strangers(confidence));
        }
        match &self.callers {
            Callers::Iam { account: Some(account), .. } => {
                self.organizations().is_none().then_some(Exposure::Account(*account))
            }
            Callers::Iam { account: None, .. } => {
                let own = context.organization?.id.as_deref()?;
                let paths = self.organizations()?.into_iter();
                let mut ids = paths.filter_map(|path| path.split('/').next());
                let other = ids.find(|id| *id != own && id.starts_with("o-"))?;
                Some(Exposure::Broad(
                    format!("the external organization {other}"),
                    Confidence::High,
                ))
            }
            _ => {
                let (callers, confidence) = self.breadth(context)?;
                Some(Exposure::Broad(callers.to_owned(), confidence))
            }
        }
    }

    /// Returns how certain it is that callers with no tie to the organization get in, or `None` if
    /// they do not.
    pub(super) fn admits_strangers(&self) -> Option<Confidence> {
        // Anyone can be a guest of an identity pool, whose ID is public.
        let is_for_guests = |condition: &Condition| {
            self.callers.claim(condition).is_some_and(|claim| claim == "amr")
                && condition.patterns().is_some_and(|patterns| {
                    patterns.iter().any(|pattern| covers(pattern, "unauthenticated"))
                })
        };
        let is_open = match &self.callers {
            Callers::Iam { account: None, .. } => {
                self.organizations().is_none()
                    && !self.requires.iter().any(|condition| self.keeps_strangers_out(condition))
            }
            Callers::Oidc { issuer, .. }
                if issuer == COGNITO && self.requires.iter().any(is_for_guests) =>
            {
                true
            }
            Callers::Oidc { issuer, subject } if SHARED_WITH_OWN_SUBJECTS.contains(&&**issuer) => {
                let is_about_tenant =
                    |condition| self.callers.claim(condition).is_some_and(|claim| claim != "aud");
                subject == "*"
                    && !self.requires.iter().any(|condition| {
                        is_about_tenant(condition) || self.keeps_strangers_out(condition)
                    })
            }
            Callers::Oidc { issuer, subject } => tenant_claims(issuer).is_some_and(|claims| {
                let pins = |condition: &Condition| match self.callers.claim(condition) {
                    Some(claim) if claim == "sub" => all_patterns_pass(condition, pins_tenant),
                    Some(claim) => {
                        claims.contains(&&*claim)
                            && self.rejects_absent(condition)
                            && all_patterns_pass(condition, starts_exactly)
                    }
                    None => self.keeps_strangers_out(condition),
                };
                !pins_tenant(subject) && !self.requires.iter().any(pins)
            }),
            _ => false,
        };
        let is_obstacle = |condition: &Condition| {
            !condition.holds_if_absent()
                && self
                    .callers
                    .claim(condition)
                    .is_none_or(|claim| claim != "aud" && claim != "amr")
        };
        let has_obstacle =
            self.requires.iter().any(is_obstacle) || self.conditions().len() > self.requires.len();
        is_open.then_some(if has_obstacle { Confidence::Medium } else { Confidence::High })
    }

    /// Whether the condition keeps strangers out, by requiring specific values for one of
    /// [`LIMITING_KEYS`].
    fn keeps_strangers_out(&self, condition: &Condition) -> bool {
        let is_narrow = |value: &String| {
            let owner = if condition.has_key(PRINCIPAL_ARN) { 4 } else { 0 };
            value.split(':').nth(owner).is_some_and(is_exact) && !value.ends_with("/0")
        };
        LIMITING_KEYS.iter().any(|key| condition.has_key(key))
            && !condition.is_negated
            && condition.operator != "Null"
            && self.rejects_absent(condition)
            && condition.values.iter().all(is_narrow)
    }

    /// Describes the callers, such as "any branch", if the trustee admits more than a chosen branch
    /// or namespace. It finds out by trying example subjects.
    fn breadth(&self, context: PolicyContext<'_>) -> Option<(&'static str, Confidence)> {
        let Callers::Oidc { issuer, subject } = &self.callers else { return None };
        let pins_branch = |condition: &Condition| {
            let claim =
                self.callers.claim(condition).filter(|claim| BRANCH_CLAIMS.contains(&&**claim));
            claim.is_some_and(|claim| {
                self.rejects_absent(condition)
                    && all_patterns_pass(condition, |value| is_pinned(&claim, value))
            })
        };
        if self.requires.iter().any(pins_branch) {
            return None;
        }
        // The examples take their tenant from the pattern, with a made-up name for each wildcard.
        let part = |index| instance_of(subject.split(':').nth(index).unwrap_or("*"));
        let sure = Confidence::High;
        let owner = part(1);
        let mut examples = match Provider::of(issuer) {
            Provider::Github => vec![
                (format!("repo:{owner}:ref:refs/heads/{ANY_NAME}"), "any branch", sure),
                (format!("repo:{owner}:pull_request"), "any pull request", sure),
                // A workflow on any branch can name a new environment, and GitHub then creates it.
                (format!("repo:{owner}:environment:{ANY_NAME}"), "any branch", sure),
            ],
            Provider::Gitlab => {
                vec![(
                    format!("project_path:{owner}:ref_type:branch:ref:{ANY_NAME}"),
                    "any branch",
                    sure,
                )]
            }
            // A plan runs code, and by default a workspace runs a plan for each pull request.
            Provider::TerraformCloud => {
                let (head, _) = subject.split_once(":run_phase:").unwrap_or((subject, ""));
                let whole =
                    format!("organization:{owner}:project:{}:workspace:{}", part(3), part(5));
                let plan = |head| {
                    (
                        format!("{head}:run_phase:plan"),
                        "the plan of any pull request",
                        Confidence::Medium,
                    )
                };
                vec![plan(whole), plan(instance_of(head))]
            }
            Provider::Eks => vec![(
                format!("system:serviceaccount:{ANY_NAME}:{ANY_NAME}"),
                "any service account of a cluster",
                sure,
            )],
            Provider::Other => Vec::new(),
        };
        // GitHub lets an organization choose the parts of its subjects.
        let names_branch = subject.contains("refs/")
            || subject.split(':').any(|label| BRANCH_CLAIMS.contains(&label));
        if Provider::of(issuer) == Provider::Github
            && TENANT_PARTS.iter().any(|label| subject.split(':').next() == Some(label))
            && !names_branch
        {
            examples.push((instance_of(subject), "any branch", Confidence::Medium));
        }
        let admits = |subject: &String| {
            let one = Callers::Oidc { issuer: issuer.clone(), subject: subject.clone() };
            self.limited_to(one, context).is_some()
        };
        let example = examples.into_iter().find(|(subject, ..)| admits(subject));
        example.map(|(_, what, confidence)| (what, confidence))
    }
}

/// Returns one text that matches the pattern.
fn instance_of(pattern: &str) -> String {
    pattern.replace('*', ANY_NAME).replace('?', "0")
}

/// Whether a pattern for one of [`BRANCH_CLAIMS`] keeps out code that nobody has reviewed.
fn is_pinned(claim: &str, pattern: &str) -> bool {
    let branch = format!("refs/heads/{ANY_NAME}");
    let workflow = instance_of(pattern.split('@').next().unwrap_or_default());
    let unreviewed: &[&str] = match claim {
        "ref_protected" => &["false"],
        "terraform_run_phase" => &["plan"],
        "job_workflow_ref" | "workflow_ref" => &[&format!("{workflow}@{branch}")],
        _ => &[ANY_NAME, &branch, "refs/pull/1/merge"],
    };
    !unreviewed.iter().any(|value| covers(pattern, value))
}

fn all_patterns_pass(condition: &Condition, test: impl Fn(&str) -> bool) -> bool {
    condition.patterns().is_some_and(|patterns| patterns.into_iter().all(test))
}

/// Whether the first name in the pattern has no wildcard. A name also ends at `@`, after which
/// GitHub puts an ID.
fn starts_exactly(pattern: &str) -> bool {
    pattern.split(['/', ':', '@']).next().is_some_and(is_exact)
}

/// Whether a subject pattern matches only one tenant. `repo:acme*` does not, because anyone can
/// register `acme-2`.
fn pins_tenant(subject: &str) -> bool {
    let mut parts =
        subject.split(':').take_while(|part| is_exact(part)).zip(subject.split(':').skip(1));
    is_exact(subject)
        || parts.any(|(key, value)| TENANT_PARTS.contains(&key) && starts_exactly(value))
}
