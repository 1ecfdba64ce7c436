//! Tests plans that change roles, trust policies and identity policies.

use serde_json::{Value, json};

use super::dependencies::{alone, assert_silent};
use super::losses;
use crate::drift::declared::Document;
use crate::model::{Mode, Principal, Source};
use crate::rules::offline::{Standards, plan_check};
use crate::testing::iam::{
    ADMINISTRATOR_ACCESS, POWER_USER_ACCESS, Policies, document, forbid, permit,
};
use crate::testing::terraform::{Resource, plan, referring, unknown};
use crate::testing::trust::{GITHUB, Statement, allow, service, subject};
use crate::testing::{
    Cluster, Entry, Fleet, HUB, MEMBER, NOW, Output, api, report, role, role_in, text, user,
};

const GRANTS: &str = "plan-grants-admin";
const OPEN: &str = "role-open-to-outsiders";
const CUSTOM: &str = "arn:aws:iam::111111111111:policy/custom";

fn main_branch() -> Value {
    subject(GITHUB, "repo:acme/infra:ref:refs/heads/main")
}

fn fleet() -> Fleet {
    let lambda = [service("lambda.amazonaws.com")];
    Fleet::new().trusting(&role("Admin"), &[main_branch()]).trusting(&role("App"), &lambda)
}

/// Checks an extract of the plan, to show that an extract keeps all that the check needs.
fn check_in(fleet: &Fleet, clusters: &[Cluster], changes: &[Value]) -> Output {
    let plan = Document::parse("plan.json", plan(changes).to_string().as_bytes()).unwrap();
    let plan = Document::parse("plan.json", json!(plan).to_string().as_bytes()).unwrap();
    let is_trusted_writer = &|who: &Principal| who.name == "Terraform";
    let standards = Standards { is_trusted_writer, ..Standards::NONE };
    let snapshot = fleet.snapshot(clusters);
    report::output(&plan_check::check(&plan, Some(&snapshot), None, &standards, NOW).unwrap())
}

fn check(fleet: &Fleet, changes: &[Value]) -> Output {
    check_in(fleet, &[api("prod")], changes)
}

fn retrust(before: &[Value], after: &[Value]) -> Value {
    Resource::role(&role("Admin"), before).updated_to(&Resource::role(&role("Admin"), after))
}

fn granting() -> Value {
    permit("eks:CreateAccessEntry eks:AssociateAccessPolicy", "*")
}

#[test]
fn opening_the_admin_role_is_critical_and_a_gap_without_a_scan() {
    let opened = [retrust(&[main_branch()], &[allow("*")])];
    let output = check(&fleet(), &opened).exits(1).prints("aws_iam_role.Admin");
    // The account's other roles can now assume it too.
    assert_eq!(output.rules(), ["can-become-admin", "can-become-admin", OPEN]);
    assert_eq!(output.finding(OPEN)["severity"], "critical");
    assert_eq!(alone(&opened).exits(3).gap()["input"], "aws_iam_role.Admin");
    check(&fleet().unread_in(HUB, Source::Iam), &opened).exits(1).finding(OPEN);
}

#[test]
fn another_caller_of_the_admin_role_is_stopped_and_a_narrower_one_is_not() {
    let other = subject(GITHUB, "repo:acme/web:ref:refs/heads/main");
    let output = check(&fleet(), &[retrust(&[main_branch()], &[main_branch(), other])]).exits(1);
    assert!(text(&output.finding(GRANTS)["summary"]).contains("acme/web"), "{output}");
    let named = [retrust(&[main_branch()], &[main_branch(), allow(&role("App"))])];
    assert_eq!(check(&fleet(), &named).exits(1).finding(GRANTS)["principal"], role("Admin"));

    let wide = [subject(GITHUB, "repo:acme/*")];
    assert_silent(check(
        &fleet().trusting(&role("Admin"), &wide),
        &[retrust(&wide, &[main_branch()])],
    ));
    let app = |trusted| Resource::role(&role("App"), &[trusted]);
    assert_silent(check(&fleet(), &[app(main_branch()).updated_to(&app(allow("*")))]));
}

#[test]
fn shutting_everyone_out_of_an_admin_role_is_stopped() {
    let denied = [retrust(
        &[main_branch()],
        &[main_branch(), json!({"Effect": "Deny", "Principal": "*", "Action": "sts:*"})],
    )];
    let output = check(&fleet(), &denied).exits(1);
    assert_eq!(output.rules(), ["no-admin-left", "plan-removes-access"]);

    // IAM does not carry trust in a role over to its replacement.
    let fleet = fleet().trusting(&role("Admin"), &[allow(&role("App"))]);
    let app = Resource::role(&role("App"), &[service("lambda.amazonaws.com")]);
    let output = check(&fleet, &[app.replaced_by(&app)]).exits(1).prints("aws_iam_role.App");
    assert_eq!(losses(&output), ["Admin high"]);
}

#[test]
fn an_external_id_reaches_neither_an_extract_nor_a_report() {
    let vendor =
        |id| allow("arn:aws:iam::999999999999:root").when("StringEquals", "sts:ExternalId", id);
    let changes = [retrust(&[vendor("canary-1")], &[vendor("canary-2"), main_branch()])];
    let extract = Document::parse("plan.json", plan(&changes).to_string().as_bytes()).unwrap();
    assert!(!json!(extract).to_string().contains("canary"));
    let output = check(&fleet().trusting(&role("Admin"), &[vendor("canary-1")]), &changes);
    let summary = text(&output.finding(GRANTS)["summary"]).to_owned();
    assert!(summary.contains("acme/infra") && !summary.contains("999999999999"), "{summary}");
    output.never_mentions("canary");
}

#[test]
fn a_policy_that_lets_a_role_make_itself_admin_is_stopped_however_it_is_attached() {
    let policy = Resource::new(
        "aws_iam_policy",
        json!({"name": "custom", "policy": document(&[granting()])}),
    );
    let app = Resource::role(&role("App"), &[service("lambda.amazonaws.com")]);
    let inline = json!([{"name": "own", "policy": document(&[granting()])}]);
    let fleet =
        fleet().permitting(&role("Other"), Policies::power_user().managed(CUSTOM, &[granting()]));
    let attachment = Resource::attachment("App", "").created();
    let to_many = json!({"roles": ["App"], "policy_arn": CUSTOM});
    let exclusive = json!({"role_name": "App", "policy_arns": [CUSTOM]});
    for changes in [
        vec![Resource::role_policy("App", &[granting()]).created()],
        vec![Resource::attachment("App", POWER_USER_ACCESS).created()],
        vec![Resource::attachment("App", CUSTOM).created()],
        vec![
            unknown(policy.created(), "arn"),
            referring(attachment, "policy_arn", "aws_iam_policy.this.arn"),
        ],
        vec![app.updated_to(&app.clone().with("inline_policy", inline))],
        vec![app.updated_to(&app.clone().with("managed_policy_arns", json!([CUSTOM])))],
        vec![Resource::new("aws_iam_policy_attachment", to_many).created()],
        vec![Resource::new("aws_iam_role_policy_attachments_exclusive", exclusive).created()],
    ] {
        let output = check(&fleet, &changes).exits(1);
        assert_eq!(output.rules(), ["can-grant-access", GRANTS]);
        assert_eq!(output.finding(GRANTS)["principal"], role("App"));
        alone(&changes).exits(3);
    }
}

#[test]
fn lifting_a_limit_or_joining_a_group_is_a_gain_too() {
    let denial = [forbid("eks:*", "*")];
    let limited = fleet().permitting(&role("App"), Policies::power_user().inline("own", &denial));
    check(&limited, &[Resource::role_policy("App", &denial).destroyed()]).exits(1).finding(GRANTS);
    let only = Resource::new(
        "aws_iam_role_policies_exclusive",
        json!({"role_name": "App", "policy_names": []}),
    );
    check(&limited, &[only.created()]).exits(1).finding(GRANTS);

    let bounded = fleet()
        .permitting(&role("App"), Policies::power_user().bounded(CUSTOM, &[permit("s3:*", "*")]));
    let app = Resource::role(&role("App"), &[service("lambda.amazonaws.com")]);
    check(&bounded, &[app.clone().with("permissions_boundary", CUSTOM).updated_to(&app)]).exits(1);

    let fleet = fleet().permitting(
        &user("ann"),
        Policies::default().in_group("admins", Policies::administrator()),
    );
    let fleet = fleet.permitting(&user("sam"), Policies::default());
    let joins = Resource::new(
        "aws_iam_user_group_membership",
        json!({"user": "sam", "groups": ["admins"]}),
    );
    assert_eq!(
        check(&fleet, &[joins.created()]).exits(1).finding(GRANTS)["principal"],
        user("sam")
    );
}

#[test]
fn an_edit_of_a_managed_policy_counts_for_all_who_have_it() {
    let policy = |statement: Value| {
        let values =
            json!({"arn": CUSTOM, "policy": document(&[statement]), "attachment_count": 1});
        Resource::new("aws_iam_policy", values)
    };
    let edit = policy(permit("s3:*", "*")).updated_to(&policy(granting()));
    let attached = Resource::attachment("App", CUSTOM).kept();
    check(&fleet(), &[edit.clone(), attached]).exits(1).finding(GRANTS);
    // A snapshot does not list the holders of a policy that did not matter.
    check(&fleet(), &[edit]).exits(3).prints("who has that policy");
}

#[test]
fn letting_a_role_assume_the_admin_role_is_a_gain() {
    let fleet = fleet().trusting(&role("Admin"), &[allow(HUB)]);
    let assume =
        [Resource::role_policy("App", &[permit("sts:AssumeRole", &role("Admin"))]).created()];
    assert_eq!(check(&fleet, &assume).exits(1).finding(GRANTS)["principal"], role("App"));
    let other =
        [Resource::role_policy("App", &[permit("sts:AssumeRole", &role("Other"))]).created()];
    assert_silent(check(&fleet, &other));
}

#[test]
fn permissions_that_have_nothing_to_do_with_clusters_are_silent_even_offline() {
    let new = Resource::role(&role("Job"), &[service("lambda.amazonaws.com")]);
    let basic = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole";
    let app = Resource::role(&role("App"), &[service("lambda.amazonaws.com")]);
    let changes = [
        unknown(new.created(), "arn"),
        Resource::attachment("Job", basic).created(),
        Resource::role_policy("App", &[permit("s3:* eks:DescribeCluster", "*")]).created(),
        app.updated_to(&app.clone().with("tags", json!({"team": "shop"}))),
    ];
    assert_silent(check(&fleet(), &changes));
    assert_silent(alone(&changes));
}

#[test]
fn a_trusted_writer_may_get_its_permissions() {
    let fleet = fleet().trusting(&role("Terraform"), &[main_branch()]);
    assert_silent(check(&fleet, &[Resource::role_policy("Terraform", &[granting()]).created()]));
}

#[test]
fn a_policy_that_is_not_shown_is_a_gap_if_it_could_matter() {
    let hidden = |name| unknown(Resource::role_policy(name, &[]).created(), "policy");
    let unlisted = Resource::attachment("App", ADMINISTRATOR_ACCESS).created();
    let trust = unknown(retrust(&[main_branch()], &[]), "assume_role_policy");
    for change in [hidden("App"), unlisted, trust] {
        let output = check(&fleet(), std::slice::from_ref(&change)).exits(3);
        assert_eq!(output.gap()["input"], change["address"]);
    }
    let of_service = fleet().trusting(&role("Backup"), &[service("backup.amazonaws.com")]);
    assert_silent(check(&of_service, &[hidden("Backup")]));
    let unmapped = unknown(Resource::role(&role("Job"), &[]).created(), "assume_role_policy");
    assert_silent(check(&fleet(), &[unmapped]));
}

#[test]
fn a_cluster_that_was_not_read_may_depend_on_a_changed_role() {
    let elsewhere = Cluster::healthy_in(MEMBER, "us-east-1", "far", Mode::Api);
    let clusters = [api("prod"), elsewhere.unread(Source::AccessEntries)];
    let destroyed = |name, trusted| [Resource::role(&role(name), &[trusted]).destroyed()];
    let fleet = fleet().trusting(&role("Ops"), &[main_branch()]);
    let output = check_in(&fleet, &clusters, &destroyed("Ops", main_branch())).exits(3);
    assert_eq!(output.gap()["source"], "access-entries");
    assert!(text(&output.gap()["cause"]).starts_with("aws_iam_role.Ops destroys"), "{output}");
    assert_silent(check_in(&fleet, &clusters, &destroyed("App", service("lambda.amazonaws.com"))));
    let outside = Resource::role(&role_in("999999999999", "Ops"), &[]).destroyed();
    check(&fleet, &[outside]).exits(3).prints("account 999999999999");
}

#[test]
fn a_change_counts_in_clusters_that_the_plan_does_not_mention() {
    let far = Cluster::healthy_in(MEMBER, "us-east-1", "far", Mode::Api)
        .entry(Entry::admin(&role("App")));
    let app = |trusted| Resource::role(&role("App"), &[trusted]);
    let opened = app(service("lambda.amazonaws.com")).updated_to(&app(allow("*")));
    let output = check_in(&fleet(), &[api("prod"), far.clone()], &[opened]).exits(1);
    assert_eq!(output.finding(OPEN)["cluster"], far.id.arn());
}

#[test]
fn changes_to_scps_and_identity_center_are_gaps() {
    let scp = |action| {
        let values =
            json!({"type": "SERVICE_CONTROL_POLICY", "content": document(&[forbid(action, "*")])});
        Resource::new("aws_organizations_policy", values)
    };
    for change in [
        scp("eks:*").updated_to(&scp("s3:*")),
        Resource::new("aws_organizations_policy_attachment", json!({})).destroyed(),
        Resource::new("aws_ssoadmin_account_assignment", json!({})).created(),
        Resource::new("aws_identitystore_group_membership", json!({})).created(),
        Resource::new("awscc_iam_role_policy", json!({})).created(),
    ] {
        assert_eq!(
            check(&fleet(), std::slice::from_ref(&change)).exits(3).gap()["input"],
            change["address"]
        );
    }
    assert_silent(check(&fleet(), &[scp("ec2:*").updated_to(&scp("s3:*"))]));
}
