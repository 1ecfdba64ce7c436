//! `lint`, on files as people and tools write them.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Fake, Output, Row, cli, repo_path, role};

const HEAD: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: aws-auth\n  namespace: kube-system\n";

/// Its rows start at line 8, column 5.
fn manifest(roles: &str) -> String {
    let rows: Vec<_> = roles.lines().map(|line| format!("    {line}\n")).collect();
    format!("{HEAD}data:\n  mapRoles: |\n{}", rows.concat())
}

fn fixture(name: &str) -> String {
    fs::read_to_string(repo_path(&format!("tests/fixtures/{name}"))).expect("a fixture")
}

fn lint(input: impl Into<Vec<u8>>) -> Output {
    cli("lint -").stdin(input).json()
}

#[test]
fn every_form_and_encoding_of_a_manifest_loads_the_same() {
    let loaded = json!({
        "roles": [{"arn": "arn:aws:iam::111122223333:role/admin", "username": "admin:{{SessionName}}", "groups": ["system:masters"]}],
        "users": [{"arn": "arn:aws:iam::111122223333:user/sam", "username": "sam", "groups": []}],
        "accounts": [],
    });
    let forms = [
        "config-map-list.json",
        "documents.yaml",
        "export.yaml",
        "fragment.yaml",
        "hand-written.yaml",
        "json-patch.json",
        "list.yaml",
        "manifest.json",
        "patch.yaml",
    ];
    let fake = Fake::start();
    for form in forms {
        let text = fixture(&format!("manifests/{form}"));
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into_bytes(), windows.into_bytes(), utf_16] {
            fake.write(form, bytes);
            let linted = fake.cli(&format!("lint {form} --fail-on info")).json().exits(0);
            assert_eq!(linted.json()["loaded"], loaded, "{form}");
        }
    }
}

#[test]
fn a_fault_of_the_file_is_shown_with_the_lines_before_it() {
    let linted =
        lint(format!("{}mapUsers: x\n", manifest("- rolearn: a:b\n  username: c"))).exits(1);
    let at = &linted.finding("aws-auth-unparsable")["evidence"][0]["excerpt"];
    assert_eq!(at["lines"], json!(["    - rolearn: a:b", "      username: c", "mapUsers: x"]));
    assert_eq!(at["file"], "<stdin>");
    let text = manifest("- rolearn: a:b\nusername: c");
    cli("lint -").stdin(text).run().exits(1).prints("<stdin>:9:5");
}

#[test]
fn a_bad_file_does_not_hide_the_faults_of_the_others() {
    let fake = Fake::start();
    fake.write("good.yaml", manifest(&Row::admin(&role("Ops")).yaml()));
    let unmatchable = manifest(&Row::admin(&role("team/Ops")).yaml());
    fake.write("one.yaml", &unmatchable);
    fake.write("two.yaml", format!("{unmatchable}---\n{unmatchable}"));
    let linted = fake.cli("lint good.yaml one.yaml two.yaml").json().exits(0);
    assert_eq!(linted.rules(), ["mapping-never-matches"; 3]);
    assert_eq!(linted.json()["loaded"], Value::Null);
    fake.cli("lint one.yaml --fail-on medium").run().exits(1);
    let partly = fake.cli("lint missing.yaml one.yaml").json().exits(2).complains("missing.yaml");
    assert_eq!(partly.rules(), ["mapping-never-matches"]);
}

#[test]
fn what_is_not_a_manifest_is_named_for_what_it_is() {
    let row = "- rolearn: a:b";
    let cases = [
        (fixture("manifests/helm.yaml.tpl"), "line 8: this is a Helm template"),
        (fixture("manifests/terraform.yaml.tpl"), "line 8: this is a Terraform or shell template"),
        (fixture("manifests/describe.txt"), "`kubectl describe`"),
        (
            "resource \"kubernetes_config_map\" \"auth\" {\n  data = { a: b }\n}\n".into(),
            "check-plan",
        ),
        (String::new(), "no aws-auth ConfigMap"),
        ("kind: Deployment\n".into(), "no aws-auth ConfigMap"),
        (manifest(row).replace("kube-system", "default"), "this one is in `default`"),
        (manifest(row).replace("aws-auth", "aws-auth-7g5kc"), "named `aws-auth-7g5kc`"),
        ("kind: ConfigMap\ndata:\n  config.yaml: 'server: {mapRoles: []}'\n".into(), "self-hosted"),
        (format!("{HEAD}data:\n  mapRoles: |\n  {row}\n"), "Indent the text after `|`"),
        (format!("{}kubectl apply -f aws-auth.yaml\n", manifest(row)), "shell command"),
        (format!("```yaml\n{}```\n", manifest(row)), "Markdown code fence"),
        (manifest(row).replace("ConfigMap", "configmap"), "must be exactly `ConfigMap`"),
    ];
    for (text, message) in cases {
        let refused = lint(text).exits(2).complains("<stdin>").complains(message);
        assert_eq!(refused.stdout, "");
    }
    lint(*b"data: caf\xe9").exits(2).complains("save it as UTF-8");
    let unmarked: Vec<u8> = manifest(row).encode_utf16().flat_map(u16::to_le_bytes).collect();
    lint(unmarked).exits(2).complains("UTF-16 without a byte order mark; save it as UTF-8");
}

#[test]
fn input_past_the_limits_is_refused() {
    let level = |n| format!("- &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let aliases = format!("- &a0 [x]\n{}", (1..12).map(level).collect::<String>());
    let nested = "[".repeat(10_000);
    let cases = [
        (manifest(&aliases), "alias"),
        (aliases, "alias"),
        (manifest(&nested), "deep"),
        (nested, "deep"),
        (manifest(&"#".repeat(1 << 20)), "1 MiB"),
        (" ".repeat((8 << 20) + 1), "8 MiB"),
    ];
    for (text, limit) in cases {
        lint(text).exits(2).complains(limit);
    }
}

#[test]
fn the_hook_passes_over_templates_and_says_everything_once() {
    let hooks = fs::read_to_string(repo_path(".pre-commit-hooks.yaml")).unwrap();
    let entry = hooks.lines().find_map(|line| line.strip_prefix("  entry: eks-access-auditor "));
    let fake = Fake::start();
    fake.write("chart.yaml", fixture("manifests/helm.yaml.tpl"));
    fake.write("quoted.yaml", manifest("- rolearn: '{{ .Values.role }}'\n  username: a"));
    fake.write("good.yaml", manifest(&Row::admin(&role("Ops")).yaml()));
    fake.write(
        "typo.yaml",
        manifest(&Row::admin(&role("Ops")).yaml().replace("  groups", " groups")),
    );
    fake.write("other.yaml", "kind: Deployment\n");
    let hook = |files: &str| fake.cli(&format!("{} {files}", entry.unwrap())).run();
    let says_once = |output: Output, text: &str| {
        assert_eq!((output.stdout.clone() + &output.stderr).matches(text).count(), 1, "{output}");
    };
    says_once(hook("chart.yaml quoted.yaml").exits(0).never_mentions("No findings"), "Skipped");
    says_once(hook("chart.yaml good.yaml").exits(0).prints("Read 1 file"), "chart.yaml");
    hook("chart.yaml typo.yaml").exits(1);
    fake.write("braces.yaml", manifest("- rolearn: a\n  username: {{sessionName}}"));
    hook("braces.yaml").exits(2);
    says_once(hook("other.yaml good.yaml").exits(2), "no aws-auth ConfigMap");
    fake.cli("lint chart.yaml").run().exits(2);
}
