//! `--identity-center`.

use std::time::Duration;

use super::*;
use crate::support::{Fault, HUB, When};

const ON: &str = "--org --identity-center 222222222222";

/// The instance is administered by a member, in a Region that has no cluster.
fn organization() -> (Fake, String) {
    let fake = Fake::start();
    fake.world().account(MEMBER);
    fake.world().directory.home = Some((MEMBER.to_owned(), "eu-west-1".to_owned()));
    let [admin, unmapped] =
        ["Platform_Admin", "Billing"].map(|name| fake.world().permission_set(HUB, name));
    fake.world().assign(
        &admin,
        Some("platform"),
        &["jane@example.com", "left@example.com", "gone"],
    );
    fake.world().assign(&admin, None, &["own@example.com"]);
    fake.world().assign(&unmapped, Some("finance"), &["finance@example.com"]);
    fake.world().directory.users.insert("left@example.com".to_owned(), false);
    fake.world().directory.users.remove("gone");
    let pathless = role(admin.rsplit('/').next().expect("a name"));
    fake.add(Cluster::healthy("prod", Mode::ConfigMap).row(Row::admin(&pathless)));
    (fake, admin)
}

fn directory_calls(fake: &Fake) -> usize {
    fake.take_calls().iter().filter(|call| ["sso", "identitystore"].contains(&call.service)).count()
}

#[test]
fn a_person_is_found_and_only_id_name_and_status_are_kept() {
    let (fake, _) = organization();
    scan(&fake, "--org").exits(0);
    assert_eq!(directory_calls(&fake), 0);
    who(&fake, "--principal jane@example.com")
        .exits(0)
        .prints("unknown: no aws-auth row")
        .prints("--identity-center");

    (fake.world().paging.size, fake.world().paging.empty_pages) = (Some(1), true);
    assert!(scan(&fake, ON).exits(0).gaps().is_empty());
    who(&fake, "--principal jane@example.com")
        .exits(0)
        .prints("  admin")
        .prints("through group platform");
    assert_eq!(found(&fake, "access", "--principal Platform_Admin").len(), 1);
    assert_eq!(found(&fake, "access", "--principal left@example.com"), [""; 0]);
    let sheet = who(&fake, "--sign-off").exits(0).stdout;
    let people: Vec<_> = sheet
        .lines()
        .filter(|line| line.contains(",person,"))
        .filter_map(|line| line.split(",arn").next())
        .collect();
    assert_eq!(
        people,
        [
            "jane@example.com,person,enabled",
            "left@example.com,person,disabled",
            "own@example.com,person,enabled"
        ]
    );
    let snapshot = fake.read("fleet.json");
    assert!(
        ["Private Name", "555 0100", "finance"].iter().all(|private| !snapshot.contains(private))
    );
}

#[test]
fn a_group_that_a_policy_names_is_read_although_it_has_no_role() {
    let (fake, _) = organization();
    let billing = fake.world().permission_set(HUB, "Billing");
    fake.world().assign(&billing, Some("contractors"), &["own@example.com", "finance@example.com"]);
    fake.write("c.yaml", "policies: [{id: p, access: admin, never: ['group:contract*']}]");
    scan(&fake, &format!("{ON} --state state")).exits(0);
    let audit = fake.cli("audit fleet.json --config c.yaml").json().exits(0);
    audit.prints("group:contract* were not");

    let report = scan(&fake, &format!("{ON} --state state --config c.yaml")).exits(1);
    assert!(report.finding("policy-violation").to_string().contains("own@example.com"));
    assert!(!fake.read("fleet.json").contains("\"name\":\"finance@"));
}

#[test]
fn with_state_it_is_read_once_a_day_and_within_its_rate() {
    let (fake, admin) = organization();
    for number in 0..25 {
        fake.world().permission_set(HUB, &format!("Set{number}"));
    }
    let flags = &format!("{ON} --state state");
    scan(&fake, flags).exits(0);
    let times: Vec<_> = fake
        .take_calls()
        .into_iter()
        .filter(|call| call.service == "sso")
        .map(|call| call.at)
        .collect();
    assert!(
        times.len() > 21
            && times.windows(21).all(|calls| calls[20] - calls[0] >= Duration::from_secs(1))
    );

    fake.world().assign(&admin, None, &["new@example.com"]);
    scan(&fake, flags).exits(0);
    assert_eq!(directory_calls(&fake), 0);
    assert_eq!(found(&fake, "access", "--principal jane@example.com").len(), 1);

    let mut stored: Value = serde_json::from_str(&fake.read("state/people.json")).unwrap();
    stored["read_at"] = json!(crate::support::days_ago(1));
    fake.write("state/people.json", stored.to_string());
    fake.inject(
        When::operation("ListUsers").and(|call| call.service == "identitystore"),
        Fault::Denied,
    );
    assert_eq!(scan(&fake, flags).exits(0).gap()["source"], "identity-center");
    assert_eq!(found(&fake, "access", "--principal jane@example.com").len(), 1);

    fake.heal();
    assert_eq!(
        scan(&fake, flags).exits(1).finding("access-changed")["principal"],
        "new@example.com"
    );
    fake.cli("history --state state --cluster prod")
        .run()
        .exits(0)
        .prints("was given to new@example.com");
}

#[test]
fn a_failure_is_one_gap_that_hides_no_access() {
    let (fake, _) = organization();
    let gap = |flags: &str| {
        let report = scan(&fake, flags).exits(0);
        assert_eq!(
            (&report.gap()["source"], &report.gap()["essential"]),
            (&json!("identity-center"), &json!(false))
        );
        report.gap().to_string()
    };
    assert!(
        gap("--org --identity-center 111111111111")
            .contains("administers no Identity Center instance")
    );
    for operation in
        ["ListInstances", "DescribePermissionSet", "ListAccountAssignments", "ListGroupMemberships"]
    {
        fake.heal();
        fake.inject(When::operation(operation), Fault::Denied);
        assert!(gap(ON).contains("IdentityCenterAccountId"), "{operation}");
        who(&fake, "--principal jane@example.com").exits(0).prints("unknown: no aws-auth row");
        fake.cli(&format!("doctor {ON}")).run().exits(0).prints(operation);
    }
}
