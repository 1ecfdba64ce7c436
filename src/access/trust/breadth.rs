//! Decides whether a trustee admits the tokens of more than a chosen branch or namespace. It finds
//! out by trying example subjects.

use std::borrow::Cow;

use super::budget::Budget;
use super::callers::{Callers, PolicyContext};
use super::provider::{GITHUB_TENANT_LABELS, Provider};
use super::trustee::Trustee;
use crate::access::iam::pattern::{ANY_NAME, instance_of, overlap};
use crate::model::Confidence;
use crate::parse::iam_policy::Condition;

/// The claims, other than the subject, with which a policy can restrict the branch.
const BRANCH_CLAIMS: [&str; 6] = [
    "ref",
    "ref_protected",
    "environment",
    "job_workflow_ref",
    "workflow_ref",
    "terraform_run_phase",
];
/// The claims that only GitLab's tokens have.
const GITLAB_CLAIMS: [&str; 3] = ["namespace_id", "namespace_path", "project_path"];
const ANY_BRANCH: &str = "any branch";
/// The most examples that one pattern has. So many are tried whatever they cost.
const EXAMPLES_OF_ONE_PATTERN: usize = 4;
/// The work that a trustee's further examples may take, in the unit of a [`Budget`].
const STEPS_FOR_EXAMPLES: usize = 200_000;

/// A subject, the callers that it stands for, and how certain it is that they are too many.
type Example = (String, &'static str, Confidence);

impl Trustee {
    /// Describes the callers, such as "any branch", if they are too many for an admin role.
    pub(super) fn breadth(&self, context: PolicyContext<'_>) -> Option<(&'static str, Confidence)> {
        let Callers::Oidc { issuer, subject } = &self.callers else { return None };
        let claim_among = |claims: &[&str], condition: &Condition| {
            self.callers.claim(condition).filter(|claim| claims.contains(&claim.as_str()))
        };
        let pins_branch = |condition: &Condition| {
            claim_among(&BRANCH_CLAIMS, condition)
                .is_some_and(|claim| condition.allows_only(|value| is_pinned(&claim, value)))
        };
        if self
            .enforced(|condition| claim_among(&BRANCH_CLAIMS, condition).is_some())
            .any(pins_branch)
        {
            return None;
        }
        let has_gitlab_claim =
            self.requires.iter().any(|condition| claim_among(&GITLAB_CLAIMS, condition).is_some());
        // A condition on the subject is left if the callers could not be divided by it.
        let undecided =
            self.requires.iter().filter(|condition| self.callers.is_identity(condition));
        let undecided = undecided.filter_map(Condition::patterns).flatten();
        let patterns = [Cow::from(subject)].into_iter().chain(undecided);
        let examples = patterns.flat_map(|pattern| {
            let provider = match Provider::of_subject(issuer, &pattern) {
                Provider::Other if has_gitlab_claim => Provider::Gitlab,
                provider => provider,
            };
            let mut examples = examples(provider, &pattern);
            examples
                .retain(|(example, ..)| overlap(&pattern, example) && overlap(subject, example));
            examples
        });
        let (budget, size) = (Budget::of(STEPS_FOR_EXAMPLES), self.size());
        examples.enumerate().find_map(|(tried, (subject, callers, confidence))| {
            let one = Callers::Oidc { issuer: issuer.clone(), subject };
            if tried >= EXAMPLES_OF_ONE_PATTERN && !budget.spend(size.times((&one).into())) {
                // The example matches a pattern, but another condition may keep it out.
                return Some((callers, Confidence::Low));
            }
            self.limited_to(one, context).map(|_| (callers, confidence))
        })
    }
}

/// Returns subjects that the pattern should not match. They take their tenant from the pattern,
/// with a made-up name for each wildcard.
fn examples(provider: Provider, pattern: &str) -> Vec<Example> {
    let part = |index| instance_of(pattern.split(':').nth(index).unwrap_or("*"));
    let sure = Confidence::High;
    let owner = part(1);
    match provider {
        Provider::Github => {
            let mut examples = vec![
                (format!("repo:{owner}:ref:refs/heads/{ANY_NAME}"), ANY_BRANCH, sure),
                (format!("repo:{owner}:pull_request"), "any pull request", sure),
                // A workflow on any branch can name a new environment, and GitHub then creates it.
                (format!("repo:{owner}:environment:{ANY_NAME}"), ANY_BRANCH, sure),
            ];
            // GitHub lets an organization choose the parts of its subjects.
            let names_branch = pattern.contains("refs/")
                || pattern.split(':').any(|label| BRANCH_CLAIMS.contains(&label));
            if GITHUB_TENANT_LABELS.contains(&part(0).as_str()) && !names_branch {
                examples.push((instance_of(pattern), ANY_BRANCH, Confidence::Medium));
            }
            examples
        }
        Provider::Gitlab => {
            vec![(format!("project_path:{owner}:ref_type:branch:ref:{ANY_NAME}"), ANY_BRANCH, sure)]
        }
        // A plan runs code, and by default a workspace runs a plan for each pull request.
        Provider::TerraformCloud => {
            let (head, _) = pattern.split_once(":run_phase:").unwrap_or((pattern, ""));
            let whole = format!("organization:{owner}:project:{}:workspace:{}", part(3), part(5));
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
    }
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
    !unreviewed.iter().any(|value| overlap(pattern, value))
}
