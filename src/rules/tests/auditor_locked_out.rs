//! Tests the rule `auditor-locked-out`.

use super::*;
use crate::model::Refusal::{self, Forbidden, Unauthorized};

rule_tests!("auditor-locked-out", requires: []);

fn example() -> Case {
    // Another network's snapshot supplies aws-auth, so that there is no gap.
    by_row().case().then(|cluster| refused(cluster.without_row(&auditor()), Unauthorized))
}

fn near_miss(cluster: Cluster) -> Cluster {
    // Someone who never had access scans by hand.
    cluster.answering(&role("Dev"), Some(Unauthorized))
}

fn auditor() -> String {
    role("EksAccessAuditor")
}

fn by_row() -> Cluster {
    let row = Row::new(&auditor(), "eks-access-auditor", &["eks-access-auditor"]);
    config_map("prod").row(row).answering(&auditor(), None)
}

fn refused(cluster: Cluster, refusal: Refusal) -> Cluster {
    cluster.answering(&auditor(), Some(refusal))
}

#[test]
fn the_cause_depends_on_how_the_auditor_was_mapped() {
    let unread = |refusal| move |cluster| refused(cluster, refusal).unread(Source::AwsAuth);
    let entry = Entry::standard(&auditor()).groups(&["eks-access-auditor"]);
    let by_entry = dual("prod").entry(entry).answering(&auditor(), None);
    for (case, says, fix) in [
        (
            by_row().case().then(unread(Unauthorized)),
            "probably overwritten, which may also cut off role/Fargate (Fargate profile \
            pods), role/Nodes",
            "--revision 1",
        ),
        (by_row().case().then(unread(Forbidden)), "403 Forbidden", "RBAC manifest"),
        (
            by_entry.case().then(unread(Unauthorized)),
            "its access entry is gone",
            "onboard --cluster",
        ),
        (
            by_row().case().then(|cluster| unread(Unauthorized)(cluster.mode(Mode::Api))),
            "which API mode ignores",
            "onboard --cluster",
        ),
    ] {
        let outcome = case.run();
        let has = |field: &str, part| outcome.finding(RULE)[field].as_str().unwrap().contains(part);
        assert!(has("summary", says) && has("fix", fix), "{outcome}");
    }
}

#[test]
fn a_cluster_that_never_admitted_the_auditor_is_only_a_gap() {
    let never = refused(config_map("prod"), Unauthorized).unread(Source::AwsAuth);
    let outcome = never.case().then(|same| same).run();
    assert!(outcome.findings_of(RULE).is_empty() && outcome.is_incomplete(), "{outcome}");
}
