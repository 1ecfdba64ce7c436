//! Compares the evaluator with `iam-simulate`, which decides only whole requests.
//!
//! For each question, that tool gets every request that the caller could choose, in every setting
//! of the keys that we cannot know. Our yes needs an allowed request in each setting. Our no needs
//! every request to be denied.

mod generate;
mod question;

use itertools::Itertools;
use serde_json::json;

use self::question::{Call, Question};
use crate::access::Decision::{self, No, Unknown, Yes};
use crate::access::{ClusterAnalysis, Escalation, Graph};
use crate::testing::iam::{Policies, Scp};
use crate::testing::iam_simulate::{are_allowed, aws_policies};
use crate::testing::rbac::cluster_role_binding;
use crate::testing::{Dice, Fleet, Subject, api, principal, role};

const SEEDS: u64 = 4_000;

/// Each policy of AWS, with whether it lets a role make itself admin of a cluster named `prod`, in
/// which a group is bound to `cluster-admin`. The first answer is for the role on its own, and the
/// second for it as an administrator of the account.
const AWS_POLICIES: [(&str, [Decision; 2]); 13] = [
    ("AdministratorAccess", [No, Yes]),
    ("AdministratorAccess-Amplify", [No, Yes]),
    ("IAMFullAccess", [No, Yes]),
    ("PowerUserAccess", [Yes, No]),
    ("AIDevOpsAgentActionsPolicy", [Yes, No]),
    ("AWSBackupServiceRolePolicyForRestores", [Yes, No]),
    ("AWSBackupServiceRolePolicyForBackup", [Yes, No]),
    ("AWSElasticBeanstalkServiceRolePolicy", [No, No]),
    ("AmazonEKSServiceRolePolicy", [No, No]),
    ("SageMakerStudioProjectProvisioningRolePolicy", [Unknown, No]),
    ("AWSMcpServiceActionsFullAccess", [No, Unknown]),
    ("ReadOnlyAccess", [No, No]),
    ("SecurityAudit", [No, No]),
];

/// Fails on any contradiction. Returns how often ours said no, unknown and yes.
fn compare(questions: &[Question]) -> [usize; 3] {
    let settings: Vec<_> = questions.iter().map(Question::simulations).collect();
    let requests: Vec<_> = settings.iter().flatten().flatten().cloned().collect();
    let mut answers = are_allowed(&requests).into_iter();
    let (mut counts, mut avoidable, mut wrong) = ([0; 3], 0, Vec::new());
    for (question, settings) in questions.iter().zip(&settings) {
        let any_allowed =
            |choices: &Vec<_>| answers.by_ref().take(choices.len()).filter(|it| *it).count() > 0;
        let theirs = match settings.iter().map(any_allowed).collect_vec().iter().all_equal_value() {
            Ok(allowed) => Decision::from(*allowed),
            Err(_) => Unknown,
        };
        let ours = question.ours();
        counts[ours as usize] += 1;
        avoidable += usize::from(ours == Unknown && theirs != Unknown);
        if ours != Unknown && ours != theirs {
            wrong.push(format!("we say {ours} and it says {theirs}: {}", json!(settings[0][0])));
        }
    }
    let [no, unknown, yes] = counts;
    println!(
        "{} questions, {} requests: {yes} yes, {no} no, {unknown} unknown. Of those, {avoidable} \
         had one answer in every setting.",
        questions.len(),
        requests.len()
    );
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} contradictions:\n{}",
        wrong.len(),
        wrong.iter().take(12).join("\n\n")
    );
    counts
}

#[test]
#[ignore = "needs iam-simulate"]
fn no_definite_answer_about_seeded_policies_contradicts_iam_simulate() {
    let questions: Vec<_> = (0..SEEDS).map(|seed| generate::question(&mut Dice(seed))).collect();
    let [no, unknown, yes] = compare(&questions);
    // An evaluator that always said "unknown" would contradict nobody.
    assert!(yes.min(no) > questions.len() / 5 && unknown < questions.len() / 6);
}

#[test]
#[ignore = "needs iam-simulate"]
fn no_definite_answer_about_the_policies_of_aws_contradicts_iam_simulate() {
    let documents = aws_policies(&AWS_POLICIES.map(|(name, _)| name));
    let questions = documents.iter().cartesian_product(Call::ALL);
    let questions = questions.map(|(policy, call)| Question::plain(call, policy.clone()));
    assert!(compare(&questions.collect_vec()).iter().all(|count| *count > 0));

    let cluster =
        api("prod").rbac(cluster_role_binding("ops", "cluster-admin", Subject::Group("ops")));
    for ((name, expected), document) in AWS_POLICIES.into_iter().zip(documents) {
        let managed = [(format!("arn:aws:iam::aws:policy/{name}"), document.to_string())].into();
        let fleet =
            Fleet::new().permitting(&role("Dev"), Policies { managed, ..Policies::default() });
        let snapshot = fleet.with_scps(&[Scp::full_access()]).snapshot([&cluster]);
        let graph = Graph::new(&snapshot);
        let analysis = ClusterAnalysis::new(&snapshot.clusters[0], &graph).unwrap();
        let (routes, dev) = (analysis.routes(), principal(&role("Dev")));
        let found = [routes.by_own_permission(&dev), routes.as_administrator(&dev)];
        assert_eq!(found.each_ref().map(Escalation::decision), expected, "{name}: {found:?}");
    }
}
