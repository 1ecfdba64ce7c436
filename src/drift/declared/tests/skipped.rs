//! Tests that no source or resource is dropped in silence.

use serde_json::json;

use super::{Audit, ack_entry, nodes_only};
use crate::drift::declared::{Document, Folder, Sources, Treatment, may_declare_entries};
use crate::testing::terraform::{Resource, state};
use crate::testing::{Cluster, Entry, role};

const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {annotations: {eks.services.k8s.aws/origin: chart}}
spec:
  names: {kind: AccessEntry}
  versions: [{schema: {openAPIV3Schema: {properties: {apiVersion: {}, principalARN: {}}}}}]
";

fn cluster() -> Cluster {
    nodes_only().entry(Entry::standard(&role("Payments"))).entry(Entry::standard(&role("Search")))
}

fn search() -> String {
    ack_entry(&role("Search"), "")
}

fn payments() -> String {
    ack_entry(&role("Payments"), "")
}

#[test]
fn an_entry_that_cannot_be_read_is_a_gap_even_beside_a_definition() {
    let with_crd = format!("{CRD}---\n{}", payments());
    let whole = Audit::of(&cluster(), &[with_crd.clone(), search()]);
    assert!(whole.found.is_empty() && whole.gaps.is_empty());
    let nested = |kind, field: &str, text: String| {
        state(&[Resource::new(kind, json!({field: text}))]).to_string()
    };
    let template = "{Type: 'AWS::EKS::AccessEntry', Properties: {ClusterName: prod}}".to_owned();
    for (text, cause) in [
        (format!("{with_crd}---\na: {}\n", "x".repeat(9 << 20)), "larger than the limit"),
        (format!("{with_crd}---\na: [\n"), "the YAML is invalid"),
        (format!("{CRD}{}a: [\n", payments()), "the YAML is invalid"),
        (payments().replace("eks.services.k8s.aws", "example.org"), "an unknown API group"),
        (nested("kubectl_manifest", "yaml_body", payments()), "with ACK"),
        (nested("aws_cloudformation_stack", "template_body", template), "with CloudFormation"),
    ] {
        let audit = Audit::of(&cluster(), &[text, search()]);
        assert_eq!(audit.found, [""; 0], "{cause}");
        assert!(audit.gaps[0].cause.contains(cause), "{:?}", audit.gaps);
    }
}

#[test]
fn definitions_alone_declare_nothing_even_if_they_cannot_be_parsed() {
    for text in [CRD.to_owned(), format!("{{{{- if .Values.crds }}}}\n{CRD}---\n{CRD}")] {
        assert!(Document::parse("crds.yaml", text.as_bytes()).unwrap().is_empty());
        assert_eq!(may_declare_entries("crds.yaml", text.as_bytes()), None);
    }
}

#[test]
fn an_entry_that_a_repeated_key_would_lose_is_an_error() {
    let parse = |text: String| Document::parse("file", text.as_bytes());
    for text in [payments() + &search(), payments() + "kind: Secret\n"] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains("put `---` between the two objects"), "{error}");
    }
    assert_eq!(parse(payments() + "metadata: {name: other}\n").unwrap().resources.len(), 1);
}

#[test]
fn a_source_that_is_given_for_the_wrong_cluster_deletes_nothing() {
    let audit = |given: &str, text: String| {
        let read = |text: &str| Document::parse("file", text.as_bytes()).unwrap();
        let documents = vec![(Some(given.to_owned()), read(&text)), (None, read(&search()))];
        Audit::with(&cluster(), &Sources { documents, ..Sources::default() })
    };
    let misspelt = audit("prd", payments().replace("clusterName: prod", "clusterName: $CLUSTER"));
    assert_eq!(misspelt.found, ["prod: undeclared-access Payments medium"]);
    assert!(misspelt.fixes.contains("is for prd") && !misspelt.offers_removal());

    let contradicted = audit("prod", payments().replace("prod", "staging"));
    assert_eq!((contradicted.found.len(), contradicted.gaps.len()), (0, 1));
}

#[test]
fn only_templates_are_read_in_cdks_output_wherever_it_is() {
    for (root, prefix, marker) in [
        ("/app", "cdk.out/", "README"),
        ("/app/cdk.out", "", "README"),
        ("s3://code/cdk.out/assembly-Prod/", "", "README"),
        ("/app", "build/", "build/cdk.out"),
        ("/app/build", "", "cdk.out"),
    ] {
        let names = ["Shop.template.json", "tree.json", "asset.1/index.js"];
        let paths = names.map(|name| format!("{prefix}{name}"));
        let folder = Folder::new(root, paths.iter().map(String::as_str).chain([marker]));
        let treatments = paths.each_ref().map(|path| folder.treatment(path));
        assert_eq!(treatments, [Treatment::Read, Treatment::Skip, Treatment::Skip], "{root}");
        assert!(prefix.is_empty() || folder.treatment("eks.template") == Treatment::Read);
    }
}

#[test]
fn a_file_that_gives_no_document_may_still_declare_entries() {
    let code = br#"resource "aws_eks_access_entry" "this" {}"#;
    for (name, bytes, problem) in [
        ("main.tf", &code[..], Some("mentions access entries")),
        ("entry.yaml.j2", payments().as_bytes(), Some("mentions access entries")),
        ("plan.out", b"PK\x03\x04\xfftfplan", Some("a binary plan")),
        ("prod.json.gz", b"\x1f\x8b", Some("compressed")),
        ("terraform.tfstate", b"", Some("is empty")),
        ("prod.json", b"<Error>AccessDenied</Error>", Some("neither JSON nor YAML")),
        ("prod.yaml", b"version https://git-lfs.github.com/spec/v1", Some("neither JSON")),
        ("vpc.tf", br#"resource "aws_vpc" "this" {}"#, None),
        ("policy.json", br#"{"Action": "eks:CreateAccessEntry"}"#, None),
        ("function.zip", b"PK\x03\x04\xffindex.js", None),
        ("__init__.py", b"", None),
    ] {
        let reason = may_declare_entries(name, bytes);
        assert_eq!(reason.is_some(), problem.is_some(), "{name}");
        assert!(reason.zip(problem).is_none_or(|(reason, it)| reason.contains(it)), "{name}");
    }
}
