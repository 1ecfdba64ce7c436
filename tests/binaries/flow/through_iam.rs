//! People who can let themselves in with their IAM permissions, from the scan to the revocation.

use serde_json::json;

use super::*;
use crate::support::policies::{POWER_USER_ACCESS, Policies, permit};
use crate::support::trust::allow;
use crate::support::{Fault, HUB, MEMBER, REGION, When, role_in, slack_text};

const PEOPLE: &str = "--org --identity-center 111111111111";
const POLICY: &str = "policies: [{id: admins, access: admin, only: ['arn:aws:iam::*:role/Admin']}]";

/// Three clusters in two accounts, each of which has an administrator.
fn fleet() -> Scans {
    let scans = Scans::on(Store::Folder);
    for (account, name) in [(HUB, "prod"), (MEMBER, "ci"), (MEMBER, "tools")] {
        scans.add(Cluster::healthy_in(account, REGION, name, Mode::Api));
        scans.world().permit(&role_in(account, "Owner"), Policies::administrator());
    }
    scans.world().directory.home = Some((HUB.to_owned(), REGION.to_owned()));
    scans.write("policy.yaml", POLICY);
    scans
}

/// Gives a person a permission set that no cluster maps.
fn assign(fake: &Fake, person: &str, set: &str, policies: Policies) -> String {
    let role = fake.world().permission_set(HUB, set);
    fake.world().assign(&role, None, &[person]);
    fake.world().permit(&role, policies);
    role
}

fn policy_results(report: &Output) -> Vec<&str> {
    report.list("clusters").iter().map(|it| text(&it["policies"][0]["result"])).collect()
}

#[test]
fn a_power_user_is_in_every_answer_and_an_administrator_raises_nothing() {
    let fake = fleet();
    let scan = || fake.cli(&format!("scan {PEOPLE} --config policy.yaml --save-snapshot s.json"));
    let quiet = scan().json().exits(0);
    assert!(quiet.list("findings").is_empty(), "{quiet}");
    assert_eq!(policy_results(&quiet), ["pass"; 3]);

    let power = assign(&fake, "jane@example.com", "PowerUser", Policies::power_user());
    let report = scan().json().exits(1);
    assert_eq!(policy_results(&report), ["fail", "pass", "pass"]);
    assert_eq!(report.finding("can-grant-access")["principal"], power);
    assert!(text(&report.finding("can-grant-access")["summary"]).contains("PowerUserAccess"));

    let jane = fake.cli("who --snapshot s.json --admin --principal jane@example.com").json();
    assert_eq!(jane.exits(0).list("indirect")[0]["principal"], power);
    let admins = fake.cli("who --snapshot s.json --admin --cluster prod").json().exits(0);
    let kinds: Vec<_> = admins.list("indirect").iter().map(|row| text(&row["kind"])).collect();
    assert_eq!(kinds, ["role", "account-admins"]);
    fake.cli("who --snapshot s.json --sign-off").run().exits(0).prints("jane@example.com");
}

#[test]
fn trust_in_an_account_becomes_the_people_whose_policies_allow_it() {
    let fake = fleet();
    fake.world().trust(&role("Admin"), &[allow(HUB)]);
    let assuming = |role: &str| Policies::of(&[permit("sts:AssumeRole", role)]);
    assign(&fake, "jane@example.com", "Platform", assuming(&role("Admin")));
    assign(&fake, "john@example.com", "Billing", assuming(&role("Invoices")));
    let who = fake.cli(&format!("who {PEOPLE} --cluster prod --principal Admin")).run().exits(0);
    let who = who.prints("jane@example.com").prints("the administrators of account 111111111111");
    who.never_mentions("john@example.com").never_mentions("whoever account");
}

#[test]
fn one_policy_is_one_message_and_revoke_names_its_attachment() {
    let scans = fleet();
    let arguments = format!("--org --slack-webhook {}", scans.slack_webhook("ops"));
    scans.baseline(&arguments).exits(0);
    scans.take_slack("ops");

    for role in [role("Dev"), role_in(MEMBER, "Dev"), role_in(MEMBER, "Tester")] {
        scans.world().permit(&role, Policies::power_user());
    }
    assert_eq!(scans.scan(&arguments).exits(1).findings("access-changed").len(), 5);
    let messages = scans.take_slack("ops");
    assert_eq!(messages.len(), 1, "{messages:#?}");
    for part in ["PowerUserAccess", "in 3 clusters", "role/Tester gained a way to admin"] {
        assert!(slack_text(&messages[0]).contains(part), "{messages:#?}");
    }

    let revoke = scans.cli(&format!("revoke --org --principal {}", role_in(MEMBER, "Tester")));
    let revoke = revoke.run().exits(0);
    let detach = format!("detach-role-policy --role-name Tester --policy-arn {POWER_USER_ACCESS}");
    assert_eq!(revoke.stdout.matches(&detach).count(), 1, "{revoke}");

    scans.world().permit(&role_in(MEMBER, "Tester"), Policies::default());
    assert_eq!(scans.scan(&arguments).exits(1).findings("access-changed").len(), 5);
    assert_eq!(scans.scan(&arguments).exits(1).findings("access-changed").len(), 3);
}

#[test]
fn a_message_names_every_principal_whose_gain_its_command_accepts() {
    let scans = fleet();
    for number in 0..12 {
        scans.add(Cluster::healthy(&format!("c{number}"), Mode::Api));
    }
    let arguments = format!("--org --eks-burst 500 --slack-webhook {}", scans.slack_webhook("ops"));
    scans.baseline(&arguments).exits(0);
    scans.take_slack("ops");
    for role in [role("Dev"), role_in(MEMBER, "Intruder")] {
        scans.world().permit(&role, Policies::power_user());
    }
    scans.scan(&arguments).exits(1);
    let messages = scans.take_slack("ops");
    assert!(slack_text(&messages[0]).contains("role/Intruder"), "{messages:#?}");
}

#[test]
fn without_identity_policies_there_is_one_gap_and_no_answer_is_no() {
    let fake = fleet();
    fake.inject(When::operation("GetAccountAuthorizationDetails"), Fault::Denied);
    fake.world().permit(&role("Dev"), Policies::power_user());
    for _ in 0..3 {
        let report = fake.scan("--org --config policy.yaml --save-snapshot s.json").exits(0);
        let gap = report.gap();
        assert_eq!(
            [&gap["source"], &gap["essential"]],
            [&json!("identity-policies"), &json!(false)]
        );
        assert_eq!(policy_results(&report), ["unknown"; 3]);
        assert_eq!(fake.alerts(), NOTHING);
    }
    let dev = fake.cli("who --snapshot s.json --cluster prod --principal").arg(role("Dev"));
    assert_eq!(dev.json().exits(0).list("no_access")[0]["has_access"], "unknown");

    // The first reading is the baseline, so upgrading the member role announces no change.
    fake.heal();
    let report = fake.scan("--org").exits(0);
    assert_eq!(report.rules(), ["can-grant-access"]);
}
