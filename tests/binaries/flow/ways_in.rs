//! A fleet with every way into a cluster, from the scan to each answer and alert.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;
use crate::support::rbac::{cluster_role, cluster_role_binding, role_binding, rule};
use crate::support::trust::{allow, pods};
use crate::support::{MEMBER, REGION, Subject, role_in};

const POLICY: &str = "policies: [{id: admins, access: admin, only: ['arn:aws:iam::*:role/Admin']}]";

fn provider() -> Value {
    json!({"groupsClaim": "groups", "groupsPrefix": "corp:", "usernamePrefix": "corp:"})
}

fn admin(name: &str, subject: Subject<'_>) -> Value {
    cluster_role_binding(name, "cluster-admin", subject)
}

fn fleet() -> Scans {
    let scans = Scans::on(Store::Folder);
    let flux = [rule(&["kustomize.toolkit.fluxcd.io"], &["kustomizations"], &["create"])];
    let writer = |name| role_binding("shop", name, "ClusterRole", "flux", Subject::Group(name));
    let prod = Cluster::healthy("prod", Mode::Api)
        .version("1.31")
        .oidc_provider(provider())
        .entry(Entry::standard(&role("Dev")).groups(&["devs"]))
        .entry(Entry::viewer(&role("Lead")))
        .entry(Entry::viewer(&role("Reader")))
        .rbac(cluster_role("flux", &flux))
        .rbac(writer("devs"))
        .rbac(writer("corp:shop"))
        .rbac(admin("flux", Subject::ServiceAccount("flux-system", "kustomize-controller")))
        .rbac(admin("sre", Subject::Group("corp:sre")))
        .rbac(admin("open", Subject::Group("system:unauthenticated")))
        .rbac(cluster_role_binding("jane", "view", Subject::User("corp:jane")));
    let runner = role_in(MEMBER, "Pod");
    let tools = Cluster::empty_in(MEMBER, REGION, "tools", Mode::Api)
        .entry(Entry::admin(&role("Admin")))
        .entry(Entry::standard(&role_in(MEMBER, "Builder")).policy("AmazonEKSEditPolicy", &["ci"]))
        .pod_identity(json!({"namespace": "ci", "disableSessionTags": true}));
    scans.add(prod);
    scans.add(tools);
    scans.world().trust(&runner, &[pods()]);
    scans.world().let_assume(&runner);
    scans.world().trust(&role("Admin"), &[allow(&runner), allow(&role("Lead"))]);
    scans.write("policy.yaml", POLICY);
    scans
}

/// Returns the last part of the principal of each item that is about `prod`.
fn in_prod<'a>(items: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    let items = items.into_iter().filter(|item| text(&item["cluster"]).ends_with("/prod"));
    items.filter_map(|item| text(&item["principal"]).rsplit('/').next().map(Into::into)).collect()
}

#[test]
fn every_answer_names_the_same_admins() {
    let fake = fleet();
    let report = fake.cli("scan --org --config policy.yaml --save-snapshot s.json").json().exits(1);
    let of_rule = |id| in_prod(report.findings(id));
    let set = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect::<BTreeSet<_>>();
    let outright = ["corp:sre", "system:anonymous"];
    let by_route = ["Builder", "Dev", "Lead", "corp:shop"];

    let who = fake.cli("who --snapshot s.json --admin").json().exits(0);
    assert_eq!(in_prod(who.list("access")), &set(&outright) | &set(&["Admin"]));
    assert_eq!(in_prod(who.list("indirect")), set(&by_route));
    assert_eq!(of_rule("can-become-admin"), set(&by_route));
    assert_eq!(of_rule("anonymous-access"), set(&["system:anonymous"]));
    assert_eq!(of_rule("policy-violation"), &set(&outright) | &set(&by_route));

    let sheet = fake.cli("who --snapshot s.json --sign-off --cluster prod").run().exits(0);
    for (name, level) in [
        ("corp:sre,oidc-group,", ",admin,yes,"),
        ("system:anonymous,anonymous,", ",admin,yes,"),
        ("corp:shop,oidc-group,", ",can become admin,yes,"),
        ("corp:jane,oidc-user,", ",read,yes,"),
    ] {
        let is_row = |line: &str| line.starts_with(name) && line.contains(level);
        assert!(sheet.stdout.lines().any(is_row), "{name}\n{sheet}");
    }
    fake.cli("revoke --snapshot s.json --principal corp:sre")
        .run()
        .exits(3)
        .prints("remove the group corp:sre from the ClusterRoleBinding sre");
}

#[test]
fn a_new_provider_and_its_admin_alert_until_they_are_acknowledged() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    let slack = format!("--slack-webhook {}", scans.slack_webhook("ops"));
    scans.edit(&prod, |cluster| {
        cluster.oidc_provider(provider()).rbac(admin("sre", Subject::Group("corp:sre")))
    });
    let report = scans.scan(&slack).exits(1);
    assert_eq!(report.rules_above_low(), ["access-changed", "access-changed"]);
    assert_eq!(scans.alerts().len(), 2);
    let messages = json!(scans.take_slack("ops")).to_string();
    assert!(messages.contains("login.example.com") && messages.contains("corp:sre"), "{messages}");

    scans.scan("").exits(1);
    assert_eq!(scans.alerts(), NOTHING);
    scans.command("ack --all --cluster prod --reason CHG-1").run().exits(0);
    scans.scan("").exits(0);
}
