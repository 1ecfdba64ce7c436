//! Tests which alerts share a message, and what the message says.

use super::*;

use crate::testing::config_map;

fn with_admin_rows(admins: usize) -> Scans {
    let add = |cluster: Cluster, number| cluster.row(Row::admin(&role(&format!("Dev{number:02}"))));
    Scans::baseline(&(0..admins).fold(config_map("prod").audit_logging(), add))
}

fn typo(cluster: Cluster) -> Cluster {
    cluster.aws_auth_key("kubectl-edit", "mapRoles", "- [")
}

#[test]
fn a_typo_and_its_repair_are_one_message_each() {
    let mut scans = with_admin_rows(2);
    let good = scans.cluster.clone();
    scans.write("Ann", 0, typo);
    let broken = scans.only_message();
    scans.write("Ben", 0, |_| good);
    insta::assert_snapshot!([broken, scans.only_message()].join("\n\n==========\n\n"));
}

#[test]
fn only_a_message_that_is_cut_short_names_the_report() {
    for (admins, is_cut) in [(2, false), (60, true)] {
        let mut scans = with_admin_rows(admins);
        scans.write("Ann", 0, typo);
        let message = scans.only_message();
        assert_eq!(message.contains("aws s3 cp s3://audit/report.html ."), is_cut, "{message}");
    }
}

#[test]
fn two_authors_are_two_messages_and_their_acknowledgement_is_one() {
    let mut scans = with_admin_rows(0);
    scans.write("Ann", 0, |cluster| {
        cluster.row(Row::admin(&role("Eve"))).row(Row::admin(&role("Bob")))
    });
    scans.write("Ben", 0, |cluster| cluster.row(Row::admin(&role("Cy"))));
    let all = scans.messages();
    let by = |name: &str| {
        all.iter().find(|message| message.contains(&format!("Changed by: {name}"))).unwrap()
    };
    assert_eq!(all.len(), 2);
    assert!(
        by("Ann").contains("The edit added role/Bob, role/Eve.")
            && by("Ben").contains("The edit added role/Cy."),
        "{all:#?}"
    );
    scans.acknowledge_all();
    let message = scans.only_message();
    let title = message.lines().next().unwrap();
    assert!(
        title.starts_with("Acknowledged (high) in prod") && title.contains("2 other"),
        "{title}"
    );
}

#[test]
fn a_rollback_warns_of_what_else_it_would_change() {
    let mut scans = with_admin_rows(0);
    scans.fleet = Fleet::new().trusting(&role("Eve"), &[]);
    scans.write("Ann", 0, |cluster| cluster.row(Row::admin(&role("Eve"))));
    scans.messages();
    let batch = role("Batch");
    scans.write("EKS", 0, |cluster| {
        cluster.fargate_profile("batch", &batch).row(Row::fargate(&batch))
    });
    scans.write("Ann", 0, |cluster| cluster.without_row(&role("Eve")).without_row(&role("Admin")));
    let message = scans.only_message();
    for part in [
        "--revision 2",
        "These commands keep the row that EKS added later for role/Batch.",
        "gives role/Eve access that is not accepted",
    ] {
        assert!(message.contains(part), "{part}\n{message}");
    }
}

#[test]
fn a_typo_is_blamed_on_its_author_and_its_rollback_names_the_other_edit() {
    let mut scans = with_admin_rows(1);
    scans.write("Ann", 0, typo);
    scans.write("Ben", 0, |cluster| cluster.row(Row::admin(&crate::testing::user("cy"))));
    let all = scans.messages();
    let broke: Vec<_> = all.iter().filter(|message| message.contains("broke mapRoles")).collect();
    let [only] = broke[..] else { panic!("{all:#?}") };
    assert!(only.contains("by: Ann"), "{only}");
    assert!(only.contains("another writer's edit, which added user/cy"), "{only}");
}

#[test]
fn terraform_is_named_for_a_row_that_no_scan_saw() {
    let mut scans = with_admin_rows(0);
    let batch = role("Batch");
    scans.write("EKS", 0, |cluster| {
        cluster.fargate_profile("batch", &batch).row(Row::fargate(&batch))
    });
    scans.write("Terraform", 0, |cluster| cluster.without_row(&batch));
    let message = scans.only_message();
    assert!(
        message.contains("removed role/Batch, which had just been added")
            && message.contains("by: Terraform"),
        "{message}"
    );
    assert!(scans.timeline().contains("a write to aws-auth removed role/Batch"));
}

#[test]
fn a_first_scan_reports_no_edit_and_no_loss() {
    let message = Scans::new(&typo(config_map("prod")).unread(Source::Rbac)).only_message();
    assert!(
        message.starts_with("First scan") && !message.to_lowercase().contains("lost"),
        "{message}"
    );
}
