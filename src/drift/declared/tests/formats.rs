//! Tests the formats besides Terraform and eksctl. Each fixture declares the same access to `prod`.

use serde_json::{Value, json};

use super::{assert_refused, check, found};
use crate::drift::declared::{Document, Sources, bind};
use crate::model::Mode;
use crate::testing::{Cluster, Entry, Row, dual, fixture, role, user};

/// Each fixture's name, and whether the fixture also declares aws-auth.
const FILES: [(&str, bool); 6] = [
    ("cloudformation.yaml", false),
    ("cdk.template.json", true),
    ("pulumi.json", true),
    ("ack.yaml", false),
    ("crossplane.yaml", false),
    ("cluster-api.yaml", true),
];

pub(super) fn source(name: &str) -> String {
    fixture(&format!("declared/{name}"))
}

fn dev(namespaces: &[&str]) -> Entry {
    Entry::standard(&role("Dev")).groups(&["developers"]).policy("AmazonEKSViewPolicy", namespaces)
}

pub(super) fn prod() -> Cluster {
    dual("prod").entry(dev(&["shop", "cart"])).row(Row::new(&user("ops"), "ops", &["operators"]))
}

pub(super) fn with_eve() -> [Cluster; 1] {
    [prod().entry(Entry::admin(&role("Eve")))]
}

#[test]
fn each_format_matches_its_cluster_and_shows_each_difference() {
    for (name, has_rows) in FILES {
        let text = source(name);
        assert_eq!(found(&[prod()], None, &text), [""; 0], "{name}");
        assert_eq!(found(&with_eve(), None, &text), ["prod: undeclared-access Eve high"], "{name}");
        for (changed, expected) in [
            (prod().without_entry(&role("Dev")).entry(dev(&["shop"])), "Dev medium"),
            (
                prod().without_entry(&role("Dev")).entry(dev(&["shop", "cart"]).username("x")),
                "Dev medium",
            ),
            (prod().mode(Mode::Api), "- medium"),
        ] {
            let expected = format!("prod: declared-access-drift {expected}");
            assert_eq!(found(&[changed], None, &text), [expected], "{name}");
        }
        let edited = prod().without_row(&user("ops")).row(Row::admin(&role("Eve")));
        let rows = ["prod: declared-access-drift ops medium", "prod: undeclared-access Eve high"];
        assert_eq!(found(&[edited], None, &text), rows[..if has_rows { 2 } else { 0 }], "{name}");
    }
}

#[test]
fn utf_16_needs_its_byte_order_mark_and_is_never_skipped() {
    for (name, _) in FILES {
        let text = source(name);
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let encode = |text: &str| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
            let marked = Document::parse(name, &encode(&format!("\u{feff}{text}"))).unwrap();
            assert_eq!(marked, Document::parse(name, text.as_bytes()).unwrap());
            let error = Document::parse(name, &encode(&text)).unwrap_err().to_string();
            assert!(
                error.contains("UTF-16 without a byte order mark; save it as UTF-8"),
                "{error}"
            );
        }
    }
}

#[test]
fn no_secret_reaches_an_extract() {
    for (name, _) in FILES {
        let text = source(name);
        let extract = json!(Document::parse(name, text.as_bytes()).unwrap()).to_string();
        assert!(text.contains("hunter2") && !extract.contains("hunter2"), "{name}");
    }
}

#[test]
fn a_placeholder_in_any_format_is_a_gap_and_makes_nothing_undeclared() {
    for (name, _) in FILES {
        for placeholder in ["${GROUP}", "$(GROUP)", "{{ .Values.group }}"] {
            let text = source(name)
                .replace("[developers]", "[\"developers\"]")
                .replace("developers", placeholder);
            assert_refused(check(&with_eve(), None, &text), "kubernetesGroups is a placeholder");
        }
    }
}

#[test]
fn a_reference_that_leaves_the_file_is_unknown() {
    let other_account = "kind: Role\nspec: {providerConfigRef: {name: other}}";
    let text = source("crossplane.yaml").replace("kind: Role", other_account);
    let (findings, gaps) = check(&with_eve(), None, &text);
    assert_eq!((findings.len(), gaps.len()), (0, 2));
    assert!(gaps.iter().all(|gap| gap.cause.contains("principalArn is")), "{gaps:?}");

    let text = source("ack.yaml").replace("from: {name: main}", "from: {name: elsewhere}");
    let fleet = [with_eve()[0].clone(), dual("staging")];
    assert_refused(check(&fleet, None, &text), "does not say which cluster");
    assert_eq!(found(&fleet, Some("prod"), &text), ["prod: undeclared-access Eve high"]);
}

#[test]
fn a_name_that_no_cluster_can_have_is_unknown() {
    let text =
        source("cluster-api.yaml").replace("eksClusterName: prod", "eksClusterName: '@NAME@'");
    assert_refused(check(&[prod(), dual("staging")], None, &text), "does not say which cluster");
}

#[test]
fn an_object_of_an_unknown_cluster_leaves_all_that_it_declares_unknown() {
    let named = |name| {
        let text = source("cluster-api.yaml");
        text.replace("eksClusterName: prod", &format!("eksClusterName: {name}"))
    };
    let text = ["prod", "$BLUE", "$GREEN"].map(named).join("---\n");
    let (findings, gaps) = check(&with_eve(), Some("prod"), &text);
    assert_eq!(findings, [""; 0]);
    assert!(!gaps.is_empty() && gaps.iter().all(|gap| gap.cause.contains("the cluster's name")));
}

#[test]
fn a_damaged_pulumi_export_is_an_error_with_its_line() {
    let text = source("pulumi.json").replacen("\"magic\"", "magic", 1);
    let error = Document::parse("stack.json", text.as_bytes()).unwrap_err().to_string();
    assert!(error.contains("the JSON is invalid at line 6"), "{error}");
}

#[test]
fn cluster_api_names_a_cluster_for_its_namespace_by_default() {
    let text = source("cluster-api.yaml")
        .replace("  eksClusterName: prod\n", "")
        .replace("name: main", "name: eu.main");
    let findings = found(&[dual("fleet_eu_main"), dual("eu_main")], None, &text);
    assert!(
        !findings.is_empty()
            && findings.iter().all(|finding| finding.starts_with("fleet_eu_main:"))
    );
}

#[test]
fn a_list_and_a_crossplane_object_are_read() {
    let map =
        json!({"kind": "ConfigMap", "metadata": {"name": "aws-auth"}, "data": {"mapRoles": "[]"}});
    let object = json!({"apiVersion": "kubernetes.crossplane.io/v1alpha2", "kind": "Object", "spec": {"forProvider": {"manifest": map}}});
    let text = json!({"kind": "List", "items": [object]}).to_string();
    assert_eq!(
        found(&[crate::testing::config_map("prod")], None, &text),
        [
            "prod: revert-pending Fargate high",
            "prod: revert-pending Nodes high",
            "prod: undeclared-access Admin high"
        ]
    );
}

#[test]
fn what_a_controller_or_helm_has_yet_to_render_is_a_gap() {
    let composition = "---\napiVersion: apiextensions.crossplane.io/v1\nkind: Composition\n\
        spec: {resources: [{base: {apiVersion: eks.aws.upbound.io/v1beta1, kind: AccessEntry}}]}\n";
    let text = source("crossplane.yaml") + composition;
    assert_refused(check(&with_eve(), None, &text), "with Crossplane, in a form that is not read");
    let chart = format!("{{{{- if .Values.enabled }}}}\n{}", source("ack.yaml"));
    assert_refused(check(&with_eve(), None, &chart), "with ACK (the YAML is invalid at line");
}

fn stack() -> Value {
    serde_json::from_str(&source("pulumi.json")).unwrap()
}

#[test]
fn a_pulumi_secret_is_unknown_even_if_it_is_shown() {
    for (index, pointer, field) in [
        (4, "/data/mapUsers", "mapUsers"),
        (4, "/data", "mapRoles"),
        (6, "/principalArn", "principalArn"),
    ] {
        let mut stack = stack();
        let resources = &mut stack["deployment"]["resources"];
        let secret = resources[0]["outputs"]["password"].clone();
        *resources[index]["inputs"].pointer_mut(pointer).unwrap() = secret;
        let text = stack.to_string();
        assert_refused(check(&[prod()], None, &text), field);
        assert!(
            !json!(Document::parse("file", text.as_bytes()).unwrap())
                .to_string()
                .contains("hunter2")
        );
    }
}

#[test]
fn an_interrupted_pulumi_update_is_a_gap() {
    let mut stack = stack();
    let resource = stack["deployment"]["resources"][6].clone();
    stack["deployment"]["pending_operations"] = json!([{"type": "updating", "resource": resource}]);
    assert_refused(check(&with_eve(), None, &stack.to_string()), "unfinished update");
}

#[test]
fn the_later_of_an_export_and_a_checkpoint_counts() {
    let mut later = stack()["deployment"].take();
    later["manifest"]["time"] = "2026-01-01T08:30:00Z".into();
    later["resources"].as_array_mut().unwrap().truncate(6);
    let files = [json!({"version": 3, "checkpoint": {"latest": later}}), stack()];
    let read = |file: &Value| (None, Document::parse("file", file.to_string().as_bytes()).unwrap());
    let sources =
        Sources { documents: files.iter().rev().map(read).collect(), ..Sources::default() };
    let bound = bind(&sources, &prod().snapshot().outline(), []);
    assert_eq!(bound.by_cluster[&prod().arn()].entries.len(), 1);
}
