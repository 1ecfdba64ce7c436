//! The forms of file that declare access, and `extract`.

use std::fs;

use serde_json::json;

use super::{admin_entry, all_rows, found, prod};
use crate::support::terraform::{Resource, fixture, rows, state};
use crate::support::{Cluster, Entry, Fake, Mode, Output, cli, repo_path, role};

const REVERT: [&str; 1] = ["revert-pending Fargate high"];

fn scan_file(cluster: Cluster, name: &str, contents: impl AsRef<[u8]>) -> Output {
    let fake = Fake::start();
    fake.add(cluster);
    fake.cli("scan --declared").arg(fake.write(name, contents)).json()
}

fn real(name: &str) -> String {
    fs::read_to_string(fixture(name)).expect("a fixture")
}

fn extracted(name: &str) -> String {
    cli("extract").arg(fixture(name)).run().exits(0).never_mentions("canary").stdout
}

#[test]
fn real_states_plans_and_their_extracts_show_the_pending_revert() {
    for name in [
        "auth.tfstate",
        "config-map.tfstate",
        "manifest.tfstate",
        "revert.plan.json",
        "manifest-revert.plan.json",
        "move.plan.json",
        "extract-v1.json",
    ] {
        for text in [real(name), extracted(name)] {
            let output =
                scan_file(prod(Mode::ConfigMap), name, text).exits(1).never_mentions("canary");
            assert_eq!(found(&output), REVERT, "{name}");
        }
    }
}

#[test]
fn real_entries_in_nested_modules_are_read_from_either_layout_of_state() {
    for name in ["eks.tfstate", "eks.show.json"] {
        let cluster = prod(Mode::Dual).entry(Entry::admin(&role("Deployer")));
        let output = scan_file(cluster, name, real(name)).exits(1);
        assert_eq!(found(&output), ["undeclared-access Admin high"]);
        let output =
            scan_file(prod(Mode::Api).without_entry(&role("Admin")), name, extracted(name))
                .exits(1);
        assert_eq!(
            found(&output),
            ["declared-access-drift - medium", "declared-access-drift Deployer medium"]
        );
        output.prints(r#"module.cluster.module.access[\"Deployer\"].aws_eks_access_entry.this"#);
    }
}

#[test]
fn a_state_saved_by_windows_reads_like_any_other() {
    let text = format!("\u{feff}{}", real("auth.tfstate").replace('\n', "\r\n"));
    let utf_16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf_16] {
        assert_eq!(found(&scan_file(prod(Mode::ConfigMap), "a.tfstate", bytes).exits(1)), REVERT);
    }
}

#[test]
fn utf_16_without_a_byte_order_mark_is_not_skipped_in_a_folder() {
    let fake = Fake::start();
    fake.write("code/terraform.tfstate", real("auth.tfstate"));
    let unmarked: Vec<u8> = "mapRoles: []\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fake.write("code/aws-auth.yaml", unmarked);
    let refused = fake.cli("scan --declared code").run().exits(2).complains("aws-auth.yaml");
    refused.complains("UTF-16 without a byte order mark; save it as UTF-8");
}

#[test]
fn folders_and_prefixes_are_read_without_their_clutter() {
    let stale = state(&[Resource::kubectl(&[])]).to_string();
    let files = [
        ("eks/terraform.tfstate", real("auth.tfstate")),
        ("eks/terraform.tfstate.backup", stale.clone()),
        ("eks/.terraform/modules/eks/example.json", stale),
        ("eks/main.tf", "resource {".into()),
        ("eks/old/terraform.tfstate", String::new()),
        ("vpc/terraform.tfstate", state(&[]).to_string()),
        (
            "chart/templates/role.yaml",
            "{{- if .Values.x }}\nresourceNames: [aws-auth]\n{{- end }}".into(),
        ),
        ("tsconfig.json", "{ // a comment\n}".into()),
    ];
    let fake = Fake::start();
    fake.add(prod(Mode::ConfigMap));
    let bucket = fake.bucket("states");
    for (name, text) in &files {
        fake.write(&format!("code/{name}"), text);
        fake.world().bucket("states").put(&format!("code/{name}"), text.as_bytes());
    }
    for source in ["code".to_owned(), format!("{bucket}/code/")] {
        assert_eq!(found(&fake.cli("scan --declared").arg(source).json().exits(1)), REVERT);
    }
}

#[test]
fn a_bad_file_is_refused_by_name_and_nothing_in_it_is_quoted() {
    let secret = real("auth.tfstate");
    let entry = Resource::entry("prod", &role("Admin")).with("kubernetes_groups", "canary");
    for (text, cause) in [
        (secret[..secret.len() - 20].to_owned(), "ends early"),
        (secret.replace("\"canary-do-not-quote\"", "canary"), "invalid at line"),
        (json!({"version": 4, "resources": ["canary"]}).to_string(), "not laid out as expected"),
        (json!({"version": 3, "lineage": "canary", "modules": []}).to_string(), "version 3"),
        (secret.replace("\"version\":4", "\"version\":\"4\""), "its version"),
        (json!({"encrypted_data": "canary", "serial": 1}).to_string(), "encrypted"),
        (json!({"schema_version": 2, "extracted_from": "canary"}).to_string(), "upgrade"),
        (json!({"schema_version": 1, "extracted_from": "canary"}).to_string(), "`extract`"),
        (state(&[entry]).to_string(), "kubernetes_groups is not a list"),
    ] {
        let fake = Fake::start();
        fake.write("bad.tfstate", text);
        for command in ["scan --declared bad.tfstate", "extract bad.tfstate"] {
            let output = fake.cli(command).run().exits(2).complains(cause).never_mentions("canary");
            assert_eq!(output.stderr.matches("bad.tfstate").count(), 1, "{output}");
        }
    }
}

#[test]
fn extract_keeps_nothing_but_access() {
    let data = json!({"mapRoles": rows(&all_rows()), "note": "canary"});
    let secret =
        json!({"kind": "Secret", "metadata": {"name": "aws-auth"}, "data": {"mapRoles": "canary"}});
    let resources = [
        Resource::config_map("kubernetes_config_map", &data),
        Resource::entry("prod", &role("Admin")).with("tags", json!({"a": "canary"})),
        Resource::new("kubectl_manifest", json!({"yaml_body": secret.to_string()})),
        Resource::new("kubernetes_manifest", json!({"manifest": secret})),
    ];
    let output = cli("extract -").stdin(state(&resources).to_string()).run().exits(0);
    assert_eq!(output.never_mentions("canary").list("resources").len(), 2);
}

#[test]
fn extract_says_when_it_has_nothing_or_no_cluster() {
    let extract =
        |input: String, options: &str| cli(&format!("extract - {options}")).stdin(input).run();
    extract(state(&[]).to_string(), "").exits(0).complains("declares no cluster access");
    extract("hello".into(), "").exits(2).complains("declares no cluster access");
    extract(real("auth.tfstate"), "").exits(0).complains("--cluster");
    extract(real("eks.tfstate"), "--cluster other").exits(2).complains("but describes");
}

#[test]
fn a_skipped_file_that_may_declare_an_entry_withholds_the_delete_command() {
    let code = r#"resource "aws_eks_access_entry" "dev" {}"#;
    for (name, text, is_withheld) in [
        ("dev/main.tf", code, true),
        (".deploy/main.tf", code, true),
        ("dev/terraform.tfstate", "", true),
        (".terraform/modules/eks/main.tf", code, false),
        ("README.md", code, false),
    ] {
        let fake = Fake::start();
        fake.add(prod(Mode::Api).entry(Entry::viewer(&role("Dev"))));
        fake.write("code/eks.tfstate", state(&admin_entry()).to_string());
        fake.write(&format!("code/{name}"), text);
        let output = fake.cli("scan --declared code").json().exits(0);
        let fix = output.finding("undeclared-access")["fix"].to_string();
        assert_eq!(fix.contains(name), is_withheld, "{fix}");
        assert_eq!(fix.contains("delete-access-entry"), !is_withheld, "{fix}");
    }
}

#[test]
fn a_template_takes_the_parameters_beside_it_or_those_given_to_extract() {
    let template =
        fs::read(repo_path("tests/fixtures/declared/parameters.template")).expect("read");
    let parameters = json!([format!("Principal={}", role("Dev")), "Password=canary"]).to_string();
    let fake = Fake::start();
    fake.add(prod(Mode::Api));
    let bucket = fake.bucket("stacks");
    for (name, bytes) in
        [("eks.yaml", &template[..]), ("eks.parameters.json", parameters.as_bytes())]
    {
        fake.write(&format!("code/{name}"), bytes);
        fake.world().bucket("stacks").put(&format!("code/{name}"), bytes);
    }
    fake.write("alone.yaml", &template);
    for (name, arguments) in [
        ("flag.json", "alone.yaml --parameters code/eks.parameters.json"),
        ("beside.json", "code/eks.yaml"),
    ] {
        let extract = fake.cli(&format!("extract {arguments}")).run().exits(0);
        fake.write(name, extract.never_mentions("canary").stdout);
    }
    let in_s3 = [format!("{bucket}/code/"), format!("{bucket}/code/eks.yaml")];
    for source in ["flag.json", "beside.json", "code", "code/eks.yaml", &in_s3[0], &in_s3[1]] {
        let output = fake.cli("scan --declared").arg(source).json().never_mentions("canary");
        assert_eq!(found(&output), ["declared-access-drift Dev medium"], "{source}");
        assert!(output.gaps().is_empty(), "{output}");
    }
    fake.cli("extract alone.yaml").run().exits(0).complains("is not known");
    fake.cli("scan --declared alone.yaml").json().prints("NAME.parameters.json");
    fake.write("code/eks.parameters.json", "Password=canary");
    let refused = fake.cli("scan --declared code").run().exits(2).never_mentions("canary");
    refused.complains("eks.parameters.json: the JSON is invalid");
}
