//! The `guardrails` command: what it prints, what it says of its effect, and when it refuses.

use serde_json::json;

use crate::support::policies::{Policies, Scp, permit};
use crate::support::trust::allow;
use crate::support::{
    Cluster, Entry, Fake, Fault, MEMBER, Mode, Output, REGION, Row, When, role, role_in,
    trail_event,
};

const CONFIG: &str = "
trusted_writers: ['arn:aws:iam::*:role/deployer']
emergency_roles: ['arn:aws:iam::*:role/BreakGlass']
";
const SCP: &str = "guardrails --emit scp --config auditor.yaml";
const POLICY: &str = "guardrails --emit admission-policy --config auditor.yaml";
const THIRD: &str = "333333333333";

fn member(name: &str) -> String {
    role_in(MEMBER, name)
}

fn fleet() -> Fake {
    let fake = Fake::start();
    fake.write("auditor.yaml", CONFIG);
    fake.world().account(MEMBER);
    fake.world().permit(&member("ci/Deployer"), Policies::power_user());
    fake
}

/// The lines under one heading of standard error, without their wrapping.
fn section(output: &Output, heading: &str) -> String {
    let found = output.stderr.split("\n\n").find(|part| part.starts_with(heading));
    let words = found.unwrap_or_else(|| panic!("no {heading}\n{output}")).split_whitespace();
    words.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn says(output: &Output, heading: &str, words: &str) {
    assert!(section(output, heading).contains(words), "{heading} lacks {words:?}\n{output}");
}

#[test]
fn can_grant_access_ends_once_the_scp_is_attached() {
    let fake = fleet();
    for (name, mode) in [("a", Mode::Api), ("b", Mode::Dual), ("c", Mode::ConfigMap)] {
        fake.add(Cluster::healthy_in(MEMBER, REGION, name, mode));
    }
    fake.world().permit(&member("Dev"), Policies::power_user());
    let scan = || fake.cli("scan --org --config auditor.yaml --save-snapshot s.json").json();
    assert_eq!(scan().findings("can-grant-access").len(), 3);

    let printed = fake.cli(&format!("{SCP} --snapshot s.json")).run().exits(0);
    let restrained = "role/Dev can grant admin with the IAM policy PowerUserAccess, in 3 clusters";
    says(&printed, "It restrains", restrained);
    says(&printed, "It would have blocked", "No history was read");
    says(&printed, "Check first", "role/BreakGlass matches no role or user");
    assert!(!section(&printed, "It cannot stop").contains("role/Dev"), "{printed}");

    let statements = printed.json()["Statement"].as_array().unwrap();
    fake.world().scps = Some(vec![Scp::full_access(), Scp::on(MEMBER, "guardrails", statements)]);
    let after = scan().exits(0);
    assert!(after.findings("can-grant-access").is_empty() && after.gaps().is_empty(), "{after}");
    let admins = fake.cli("who --snapshot s.json --admin").run().exits(0);
    admins.prints("role/ci/Deployer").never_mentions("role/Dev ");
}

#[test]
fn the_ways_round_the_scp_are_named() {
    let fake = fleet();
    fake.add(Cluster::healthy("hub", Mode::Api));
    fake.add(Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Api));
    fake.add(Cluster::healthy_in(THIRD, REGION, "bare", Mode::Api));
    fake.world().trust(&member("ci/Deployer"), &[allow(MEMBER)]);
    fake.world().permit(&member("Dev"), Policies::power_user());
    fake.world().permit(&member("Iam"), Policies::of(&[permit("iam:UpdateAssumeRolePolicy", "*")]));
    let printed = fake.cli(&format!("{SCP} --org")).run().exits(0);
    for words in [
        "role/Dev can still assume role/Deployer, which is exempt",
        "role/Iam can still edit the trust policy of role/Admin",
        "management account: 111111111111/us-east-1/hub",
    ] {
        says(&printed, "It cannot stop", words);
    }
    assert!(!printed.stderr.contains("trust policy of role/Deployer"), "{printed}");
    says(&printed, "Check first", "Nobody is exempt in 1 account with clusters");
    fake.cli(&format!("{SCP} --org --cluster bare")).run().exits(2).complains("exempt nobody");
}

#[test]
fn the_history_names_whom_the_scp_would_have_blocked() {
    let fake = fleet();
    let prod = fake.add(Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Api));
    let scan = || fake.cli("scan --org --state state --fail-on never").run().exits(0);
    scan();
    for (writer, name) in [("Admin", "Eve"), ("ci/Deployer", "App")] {
        let entry = json!({"principalArn": member(name)});
        fake.trail(&prod, trail_event(&prod, "CreateAccessEntry", &member(writer), "s", entry));
    }
    for name in ["Eve", "App", "Unlogged"] {
        fake.edit(&prod, |cluster| cluster.entry(Entry::viewer(&member(name))));
    }
    scan();
    let printed = fake.cli(&format!("{SCP} --org --state state")).run().exits(0);
    let past = section(&printed, "It would have blocked");
    assert!(past.contains("role/Admin made 1 change in 222222222222/us-east-1/prod"), "{past}");
    assert!(past.contains("1 change with no known author") && !past.contains("Deployer"), "{past}");

    let elsewhere = fake.cli(&format!("{SCP} --org --state elsewhere")).run().exits(3);
    says(&elsewhere, "It would have blocked", "unknown");
    says(&elsewhere, "Not seen", "The state has no history of 222222222222/us-east-1/prod");
}

#[test]
fn an_scp_that_exempts_nobody_is_not_printed_and_unread_iam_is_said() {
    let fake = fleet();
    fake.add(Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Api));
    fake.write("typo.yaml", "trusted_writers: ['arn:aws:iam::*:role/deplyer']");
    for (flags, words) in [
        ("", "list your pipelines"),
        ("--config typo.yaml", "role/deplyer"),
        ("--config auditor.yaml --deny", "drop --deny"),
    ] {
        let refused = fake.cli(&format!("guardrails --emit scp --org {flags}")).run().exits(2);
        assert_eq!(refused.complains(words).stdout, "");
    }
    for operation in ["GetAccountAuthorizationDetails", "ListRoles"] {
        fake.inject(When::operation(operation), Fault::Denied);
    }
    let unread = fake.cli(&format!("{SCP} --org")).run().exits(3);
    says(&unread, "Check first", "IAM was not read in 1 account");
}

#[test]
fn gaps_of_one_kind_share_a_line_until_all_are_asked_for() {
    let fake = fleet();
    for name in ["a", "b", "c"] {
        fake.add(Cluster::healthy_in(MEMBER, REGION, name, Mode::Dual).forbid("configmaps"));
    }
    let brief = fake.cli(&format!("{SCP} --org")).run().exits(3).never_mentions("cluster/c");
    says(&brief, "Not seen", "--all lists 2 more like this");
    fake.cli(&format!("{SCP} --org --all")).run().exits(3).complains("cluster/c");
}

#[test]
fn the_admission_policy_warns_until_it_is_told_to_deny() {
    let fake = fleet();
    fake.add(Cluster::healthy("prod", Mode::Dual));
    fake.add(Cluster::healthy("new", Mode::Api));
    fake.add(Cluster::healthy("old", Mode::Dual).version("1.29"));
    fake.add(Cluster::healthy("closed", Mode::Dual).forbid("configmaps"));
    fake.cli("scan --save-snapshot s.json").run().exits(3);
    let print = |flags: &str| fake.cli(&format!("{POLICY} --snapshot s.json {flags}")).run();
    print("--cluster prod").exits(0).prints("validationActions: [Warn, Audit]");
    print("--cluster prod --deny").exits(0).prints("validationActions: [Deny, Audit]");
    says(&print("--cluster closed").exits(3), "Check first", "aws-auth was not read");
    for (flags, words) in
        [("", "name one with --cluster"), ("--cluster new", "API mode"), ("--cluster old", "1.30")]
    {
        assert_eq!(print(flags).exits(2).complains(words).stdout, "");
    }
}

#[test]
fn the_history_names_whom_the_admission_policy_would_have_blocked() {
    let fake = fleet();
    let names = ["A", "B", "C", "D"];
    let cluster = Cluster::healthy("prod", Mode::ConfigMap);
    let cluster = names.iter().fold(cluster, |cluster, name| cluster.row(Row::node(&role(name))));
    let prod = fake.add(cluster.audited(&role("Admin"), "founder"));
    let scan = || fake.cli("scan --state state --fail-on never --skip cloudtrail").run().exits(0);
    let print = || fake.cli(&format!("{POLICY} --cluster prod --state state")).run().exits(0);
    scan();
    says(&print(), "It would have blocked", "shows no write that the policy would have refused");

    let eks = role_in("999999999999", "AWSWesleyClusterManagerLambda-NodeManagerRole-1");
    for (name, writer) in names.iter().zip([role("deployer"), role("BreakGlass"), eks]) {
        fake.edit(&prod, |cluster| cluster.without_row(&role(name)).audited(&writer, "s"));
        scan();
    }
    fake.edit(&prod, |cluster| cluster.without_row(&role("D")).audited(&role("Admin"), "ann"));
    fake.edit(&prod, |cluster| cluster.row(Row::node(&role("D"))).audited(&role("Admin"), "ann"));
    scan();
    fake.edit(&prod, |cluster| cluster.without_aws_auth().audited(&role("Admin"), "ben"));
    scan();
    let past = section(&print(), "It would have blocked");
    let lines: Vec<_> = past.split(" - ").skip(1).collect();
    let expected = [("/ben", "deleted aws-auth."), ("/ann", "role/d."), ("deployer/s", "role/a.")];
    assert_eq!(lines.len(), expected.len(), "{past}");
    for (line, (writer, what)) in lines.iter().zip(expected) {
        assert!(line.contains(writer) && line.to_lowercase().ends_with(what), "{past}");
    }
}
