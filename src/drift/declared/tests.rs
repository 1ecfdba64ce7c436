//! From a file to the findings of the cluster that it is for.

use serde_json::json;

use super::{Document, bind};
use crate::model::{Gap, Mode, Source};
use crate::testing::terraform::{Resource, manifest, rows, state};
use crate::testing::{
    Cluster, Entry, Fleet, HUB, REGION, Row, api, config_map, dual, report, role, user,
};

const REVERT: [&str; 1] = ["prod: revert-pending Fargate high"];

/// Each finding that cites the file, as `CLUSTER: RULE NAME SEVERITY`, and the gaps.
fn check(clusters: &[Cluster], given: Option<&str>, text: &str) -> (Vec<String>, Vec<Gap>) {
    let fleet = Fleet::new().snapshot(clusters);
    let document = Document::parse("file", text.as_bytes()).unwrap();
    let bindings = bind(&[(given.map(str::to_owned), document)], &fleet, []);
    let rules =
        ["competing-owners", "declared-access-drift", "revert-pending", "undeclared-access"];
    let mut found = Vec::new();
    for cluster in &fleet.clusters {
        let findings = report::findings(cluster, &fleet, bindings.by_cluster.get(&cluster.arn));
        for it in findings.iter().filter(|it| rules.contains(&&*it.rule)) {
            let name = it.principal.as_deref().unwrap_or("-").rsplit('/').next().unwrap();
            found.push(format!("{}: {} {name} {}", cluster.arn.name, it.rule, it.severity));
        }
    }
    found.sort();
    (found, bindings.gaps)
}

#[track_caller]
fn found(clusters: &[Cluster], given: Option<&str>, text: &str) -> Vec<String> {
    let (found, gaps) = check(clusters, given, text);
    assert_eq!(gaps, []);
    found
}

#[track_caller]
fn assert_refused((found, gaps): (Vec<String>, Vec<Gap>), cause: &str) {
    let [gap] = gaps.try_into().unwrap();
    assert_eq!((found, gap.source), (Vec::new(), Source::Declared));
    assert!(gap.cause.contains(cause), "{}", gap.cause);
}

fn all_rows() -> [Row; 3] {
    [Row::admin(&role("Admin")), Row::node(&role("Nodes")), Row::fargate(&role("Fargate"))]
}

fn eksctl(admin: &str) -> String {
    format!(
        "apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {{name: prod, region: {REGION}}}
iamIdentityMappings:
  - {{arn: '{admin}', username: ops, groups: [system:masters], noDuplicateARNs: true}}
  - {{serviceName: emr-containers, namespace: emr}}
accessConfig:
  authenticationMode: API_AND_CONFIG_MAP
  bootstrapClusterCreatorAdminPermissions: false
  accessEntries:
    - principalARN: {}
      accessPolicies:
        - policyARN: arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy
          accessScope: {{type: cluster}}
",
        role("Admin")
    )
}

#[test]
fn manifests_count_inside_terraform_and_on_their_own() {
    let object = manifest(&rows(&all_rows()[..2]));
    let yaml = serde_saphyr::to_string(&object).unwrap();
    // CDK writes one line of JSON, and Pulumi has its own spelling.
    let compact = json!(
        all_rows()[..2]
            .iter()
            .map(|row| {
                json!({"roleArn": row.arn, "username": row.username, "groups": row.groups})
            })
            .collect::<Vec<_>>()
    );
    for (name, text) in [
        ("aws-auth.yaml", format!("kind: Namespace\n---\n{yaml}")),
        ("list.json", json!({"kind": "List", "items": [object]}).to_string()),
        ("compact.json", manifest(&compact.to_string()).to_string()),
        ("a.tfstate", state(&[Resource::kubectl(&all_rows()[..2])]).to_string()),
        (
            "b.tfstate",
            state(&[Resource::new("k8s_manifest", json!({"content": yaml}))]).to_string(),
        ),
    ] {
        assert_eq!(found(&[config_map("prod")], None, &text), REVERT, "{name}");
    }
}

#[test]
fn eksctl_declares_rows_entries_and_the_mode_and_leaves_node_rows_implicit() {
    let ops = Row::new(&user("ops"), "ops", &["system:masters"]);
    let cluster = dual("prod").row(Row::node(&role("SelfManaged")));
    let scan = |cluster| found(&[cluster], None, &eksctl(&ops.arn));
    assert!(scan(cluster.clone().row(ops.clone())).is_empty());
    assert_eq!(
        scan(cluster.row(Row::admin(&role("Eve"))).entry(Entry::viewer(&role("Dev")))),
        [
            "prod: declared-access-drift ops medium",
            "prod: undeclared-access Dev medium",
            "prod: undeclared-access Eve high"
        ]
    );
}

#[test]
fn a_placeholder_is_a_gap_and_makes_nothing_undeclared() {
    let arn = "arn:aws:iam::${ACCOUNT}:role/Ops";
    for text in [eksctl(arn), manifest(&Row::admin(arn).yaml()).to_string()] {
        assert_refused(
            check(&[dual("prod").row(Row::admin(&role("Ops")))], None, &text),
            "placeholder",
        );
    }
}

#[test]
fn aws_auth_belongs_to_the_one_cluster_of_its_nearest_module() {
    let fleet = ["blue", "green"].map(config_map);
    let clusters = fleet.each_ref().map(|Cluster { arn, .. }| {
        Resource::cluster(arn, Mode::ConfigMap)
            .in_module(&format!("module.{}.module.eks", arn.name))
    });
    let file = |writers: &[Resource]| state(&[&clusters[..], writers].concat()).to_string();
    let without_fargate = || Resource::map_roles(&all_rows()[..2]);
    let nested = file(&[
        without_fargate().in_module("module.green.module.auth"),
        Resource::map_roles(&all_rows()).in_module("module.blue"),
    ]);
    for given in [None, Some("blue")] {
        assert_eq!(found(&fleet, given, &nested), ["green: revert-pending Fargate high"]);
    }
    let at_the_root = file(&[without_fargate()]);
    assert_refused(check(&fleet, None, &at_the_root), "does not say which cluster");
    assert_eq!(found(&fleet, Some("blue"), &at_the_root), ["blue: revert-pending Fargate high"]);
    let both = file(&[without_fargate(), without_fargate().named("other")]);
    assert_refused(
        check(&fleet, Some("blue"), &both),
        "which of its clusters each aws-auth is for",
    );
}

#[test]
fn the_arn_of_one_entry_identifies_the_cluster_of_the_others() {
    let fleet = [api("prod"), Cluster::empty_in(HUB, "eu-west-1", "prod", Mode::Api)];
    let arn = format!("arn:aws:eks:{REGION}:{HUB}:access-entry/prod/role/{HUB}/Admin/1");
    let resources = [
        Resource::entry("prod", &role("Admin")).with("access_entry_arn", arn),
        Resource::policy("prod", &role("Admin"), "ClusterAdmin", &[]),
    ];
    assert!(found(&fleet, None, &state(&resources).to_string()).is_empty());
}
