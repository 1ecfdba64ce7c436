//! Tests the whole path from a file to the findings of the cluster that the file describes.

mod cloudformation;
mod formats;
mod parameters;
mod refused;
mod skipped;
mod versions;

use serde_json::json;

use super::{Document, Sources, bind};
use crate::model::{Gap, Mode, Snapshot, Source};
use crate::testing::terraform::{Resource, manifest, plan, rows, state};
use crate::testing::{
    Cluster, Entry, Fleet, HUB, REGION, Row, api, config_map, dual, fixture, report, role, user,
};

const REVERT: [&str; 1] = ["prod: revert-pending Fargate high"];

/// What the rules about declared state find.
#[derive(Default)]
struct Audit {
    /// Each finding, as `CLUSTER: RULE NAME SEVERITY`.
    found: Vec<String>,
    summaries: Vec<String>,
    /// The texts and commands of all fixes.
    fixes: String,
    gaps: Vec<Gap>,
}

impl Audit {
    /// The files are named `1.json`, `2.json` and so on.
    fn of(cluster: &Cluster, files: &[String]) -> Self {
        let files = files.iter().zip(1..);
        let documents = files.map(|(text, n)| (None, extracted(&format!("{n}.json"), text)));
        Self::with(cluster, &Sources { documents: documents.collect(), ..Sources::default() })
    }

    fn with(cluster: &Cluster, sources: &Sources) -> Self {
        Self::in_fleet(std::slice::from_ref(cluster), sources)
    }

    fn in_fleet(clusters: &[Cluster], sources: &Sources) -> Self {
        let fleet = Fleet::new().snapshot(clusters);
        let bindings = bind(sources, &fleet.outline(), []);
        let rules =
            ["competing-owners", "declared-access-drift", "revert-pending", "undeclared-access"];
        let mut audit = Self { gaps: bindings.gaps, ..Self::default() };
        for cluster in &fleet.clusters {
            let findings = report::findings(cluster, &fleet, bindings.by_cluster.get(&cluster.arn));
            for finding in findings.iter().filter(|finding| rules.contains(&&*finding.rule)) {
                let name = finding.principal.as_deref().unwrap_or("-").rsplit('/').next().unwrap();
                let (cluster, rule) = (&cluster.arn.name, &finding.rule);
                audit.found.push(format!("{cluster}: {rule} {name} {}", finding.severity));
                audit.summaries.push(finding.summary.clone());
                audit.fixes.extend([finding.fix.text.clone(), finding.fix.commands.concat()]);
            }
        }
        audit.found.sort();
        audit
    }

    fn offers_removal(&self) -> bool {
        ["delete-access-entry", "disassociate-access-policy"]
            .iter()
            .any(|it| self.fixes.contains(it))
    }
}

/// Whatever is read must survive `extract`.
fn extracted(name: &str, text: &str) -> Document {
    let extract = serde_json::to_vec(&Document::parse(name, text.as_bytes()).unwrap()).unwrap();
    Document::parse(name, &extract).unwrap()
}

fn check(clusters: &[Cluster], given: Option<&str>, text: &str) -> (Vec<String>, Vec<Gap>) {
    let documents = vec![(given.map(str::to_owned), extracted("file", text))];
    let audit = Audit::in_fleet(clusters, &Sources { documents, ..Sources::default() });
    (audit.found, audit.gaps)
}

/// Returns a cluster `prod` that has only the entries that EKS makes.
fn nodes_only() -> Cluster {
    api("prod").without_entry(&role("Admin"))
}

/// `fields` are more fields of the `spec`.
fn ack_entry(arn: &str, fields: &str) -> String {
    format!(
        "apiVersion: eks.services.k8s.aws/v1alpha1\nkind: AccessEntry\nmetadata: {{name: this}}\n\
         spec: {{clusterName: prod, principalARN: '{arn}', {fields}}}\n"
    )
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
    let map_roles = Row::admin(arn).yaml() + &rows(&all_rows()[1..]);
    for text in [eksctl(arn), manifest(&map_roles).to_string()] {
        assert_refused(
            check(&[dual("prod").row(Row::admin(&role("Ops")))], None, &text),
            "placeholder",
        );
    }
}

#[test]
fn aws_auth_belongs_to_the_one_cluster_of_its_nearest_module() {
    let fleet = ["blue", "green"].map(config_map);
    let clusters = fleet.each_ref().map(|Cluster { id, .. }| {
        Resource::cluster(&id.arn(), Mode::ConfigMap)
            .in_module(&format!("module.{}.module.eks", id.name))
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

/// Returns the undeclared principals of the fixture snapshot, and the causes of the gaps.
fn undeclared(files: &[&str]) -> (Vec<String>, Vec<String>) {
    let fleet: Snapshot = serde_json::from_str(&fixture("accidents/snapshot.json")).unwrap();
    let document = |name: &&str| {
        (None, Document::parse(name, fixture(&format!("accidents/{name}")).as_bytes()).unwrap())
    };
    let bindings = bind(
        &Sources { documents: files.iter().map(document).collect(), ..Sources::default() },
        &fleet.outline(),
        [],
    );
    let findings = fleet.clusters.iter().flat_map(|cluster| {
        report::findings(cluster, &fleet, bindings.by_cluster.get(&cluster.arn))
    });
    let undeclared = findings
        .filter(|finding| finding.rule == "undeclared-access")
        .filter_map(|finding| finding.principal);
    (undeclared.collect(), bindings.gaps.iter().map(|gap| gap.cause.clone()).collect())
}

#[test]
fn an_entry_of_another_tool_is_declared_and_an_inline_patch_is_a_gap() {
    let plan = "terraform-beside-ack/plan.json";
    assert_eq!(undeclared(&[plan]).0.len(), 1);
    assert_eq!(undeclared(&[plan, "terraform-beside-ack/entry.json"]), (Vec::new(), Vec::new()));
    let gap = "flux-inline-patch.yaml declares access with Flux, in a form that is not read";
    assert_eq!(undeclared(&[plan, "flux-inline-patch.yaml"]), (Vec::new(), vec![gap.to_owned()]));
}

#[test]
fn eksctl_declares_the_entries_of_its_node_groups_and_no_others() {
    assert_eq!(undeclared(&["eksctl-node-group.yaml"]), (Vec::new(), Vec::new()));
    let text = eksctl(&user("ops")) + "nodeGroups: [{name: a, iam: {instanceRoleName: Own}}]\n";
    let node = |name| Entry::typed(&role(name), "EC2_LINUX");
    let cluster = dual("prod")
        .row(Row::new(&user("ops"), "ops", &["system:masters"]))
        .entry(node("Own"))
        .entry(node("Other"));
    assert_eq!(found(&[cluster], None, &text), ["prod: undeclared-access Other medium"]);
}

#[test]
fn eksctl_declares_karpenters_entry_and_a_profile_explains_no_change() {
    let role = role("eksctl-KarpenterNodeRole-prod");
    let cluster =
        Cluster::empty("prod", Mode::ApiAndConfigMap).entry(Entry::typed(&role, "EC2_LINUX"));
    let fleet = cluster.snapshot();
    let access = crate::access::Access::resolve(&fleet.clusters[0], &fleet).unwrap();
    let who = access.principals().next().unwrap();
    for (setting, explains) in [
        ("karpenter: {version: v1}", true),
        ("nodeGroups: [{iam: {instanceProfileARN: x}}]", false),
    ] {
        let text = format!("{}{setting}\n", eksctl(&user("ops")));
        let documents = vec![(None, Document::parse("eksctl.yaml", text.as_bytes()).unwrap())];
        let bound = bind(&Sources { documents, ..Sources::default() }, &fleet.outline(), []);
        let declared = &bound.by_cluster[&cluster.arn()];
        assert!(declared.may_imply(&who.principal, &who.configured().1));
        assert_eq!(declared.explains(&who.principal, Some(who), None, &access), explains);
    }
}

#[test]
fn a_group_that_the_code_omits_is_not_declared_by_its_plan() {
    let cluster =
        Cluster::empty("prod", Mode::Api).entry(Entry::standard(&role("Dev")).groups(&["by-hand"]));
    let entry = Resource::entry("prod", &role("Dev")).with("kubernetes_groups", json!(["by-hand"]));
    let check = |expressions| {
        let mut file = plan(&[entry.kept()]);
        let block = json!({"address": "aws_eks_access_entry.Dev", "expressions": expressions});
        file["configuration"] = json!({"root_module": {"resources": [block]}});
        found(std::slice::from_ref(&cluster), None, &file.to_string())
    };
    assert_eq!(check(json!({"principal_arn": {}})), ["prod: declared-access-drift Dev medium"]);
    assert!(check(json!({"kubernetes_groups": {"constant_value": ["by-hand"]}})).is_empty());
}
