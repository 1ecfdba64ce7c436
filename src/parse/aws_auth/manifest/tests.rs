//! Tests how aws-auth is found in each form of file, and how other files are refused.

use super::*;
use crate::parse::aws_auth::data::MAX_CONFIG_MAP_BYTES;
use crate::parse::aws_auth::{AwsAuth, Loss, Span};

const HEAD: &str = "kind: ConfigMap\nmetadata:\n  name: aws-auth\n  namespace: kube-system\n";
const ROLE: &str = "arn:aws:iam::111122223333:role/admin";
const USER: &str = "arn:aws:iam::111122223333:user/sam";

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!("../../../../tests/fixtures/manifests/", $name))
    };
}

fn only(text: &str) -> (Manifest, AwsAuth) {
    let [manifest] = <[Manifest; 1]>::try_from(read(text).unwrap()).unwrap();
    let auth = AwsAuth::parse(&manifest.config_map.data).unwrap();
    (manifest, auth)
}

fn text_at(file: &str, span: Span) -> String {
    file.lines()
        .nth(span.line - 1)
        .unwrap()
        .chars()
        .skip(span.column - 1)
        .take(span.length)
        .collect()
}

#[test]
fn every_form_loads_the_same_rows_and_points_at_them() {
    let forms = [
        (fixture!("hand-written.yaml"), false),
        (fixture!("export.yaml"), false),
        (fixture!("manifest.json"), false),
        (fixture!("documents.yaml"), false),
        (fixture!("list.yaml"), false),
        (fixture!("config-map-list.json"), false),
        (fixture!("patch.yaml"), true),
        (fixture!("json-patch.json"), true),
        (fixture!("fragment.yaml"), true),
    ];
    for (form, is_patch) in forms {
        let variants = [
            form.into(),
            form.replace('\n', "\r\n"),
            form.trim_end().into(),
            format!("\u{feff}{form}"),
        ];
        for file in &variants {
            let (manifest, auth) = only(file);
            let rows: Vec<_> =
                auth.rows().map(|row| (&*row.arn, &*row.username, row.groups.join(","))).collect();
            let admin = (ROLE, "admin:{{SessionName}}", "system:masters".into());
            assert_eq!(rows, [admin, (USER, "sam", String::new())], "{file}");
            assert_eq!((&manifest.problems, &auth.problems), (&vec![], &vec![]), "{file}");
            assert_eq!(manifest.is_patch, is_patch, "{file}");
            for row in auth.rows() {
                let shown = text_at(file, manifest.locate(row.key.as_str(), row.span));
                assert_eq!(shown.trim_matches(['"', '\\']), row.arn, "{file}");
            }
        }
    }
}

#[test]
fn an_export_keeps_its_field_managers_labels_and_last_applied_data() {
    let config_map = only(fixture!("export.yaml")).0.config_map;
    assert_eq!(config_map.last_writer("mapRoles").unwrap().name, "vpcLambda");
    assert_eq!(config_map.labels["app.kubernetes.io/managed-by"], "Terraform");
    assert_eq!(config_map.last_applied.unwrap()["mapRoles"], "[]\n");
}

#[test]
fn each_aws_auth_of_a_file_is_returned() {
    let file = format!("{HEAD}data: {{mapRoles: a}}\n---\n{HEAD}data: {{mapRoles: b}}\n");
    let manifests = read(&file).unwrap();
    assert_eq!(
        manifests.iter().map(|manifest| &manifest.config_map.data["mapRoles"]).collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn positions_survive_blanks_quotes_and_aliases() {
    let position = |data: &str| {
        let (manifest, auth) = only(&format!("{HEAD}{data}"));
        let span = auth.problems.first().map_or_else(|| auth.roles[0].span, |problem| problem.span);
        let span = manifest.locate("mapRoles", span);
        (span.line, span.column)
    };
    assert_eq!(position("data:\n  mapRoles: |\n\n    - rolearn: a\n    \tusername: b\n"), (9, 5));
    assert_eq!(position("data:\n  mapRoles: '[{username: ''a'', rolearn: b}]'\n"), (6, 42));
    assert_eq!(position("text: &a '[{rolearn: b}]'\ndata:\n  mapRoles: *a\n"), (7, 13));
    assert_eq!(position("arn: &a b\ndata:\n  mapRoles:\n  - rolearn: *a\n"), (8, 3));
}

#[test]
fn bare_rows_are_a_fragment() {
    let (manifest, auth) = only(&format!("- userarn: {USER}\n"));
    assert!(manifest.is_patch);
    assert_eq!(auth.users[0].arn, USER);
}

#[test]
fn mistakes_in_the_outer_file_are_problems() {
    let rows = "|\n    - rolearn: a\n";
    let cases = [
        (
            format!("{HEAD}data:\n  mapRoles: b\n  mapRoles: {rows}"),
            "repeated-data-key",
            Loss::Part,
            7,
            1,
        ),
        (
            format!("{HEAD}data: {{}}\ndata:\n  mapRoles: {rows}"),
            "repeated-data-key",
            Loss::Part,
            6,
            1,
        ),
        (
            format!("{HEAD}data:\n  mapRoles:\n    - rolearn: a\n"),
            "data-not-text",
            Loss::Part,
            7,
            1,
        ),
        (
            format!("kind: ConfigMap\nname: aws-auth\ndata:\n  mapRoles: {rows}"),
            "missing-name",
            Loss::Part,
            1,
            1,
        ),
        (format!("{HEAD}data:\nmapRoles: {rows}"), "outside-data", Loss::WholeKey, 6, 0),
        (format!("{HEAD}Data:\n  mapRoles: {rows}"), "outside-data", Loss::WholeKey, 6, 0),
        (format!("{HEAD}  data:\n   mapRoles: {rows}"), "outside-data", Loss::WholeKey, 6, 0),
        (format!("{HEAD}data: |\n  mapRoles: {rows}"), "data-not-a-map", Loss::WholeKey, 5, 0),
    ];
    for (file, tag, loss, line, loaded) in cases {
        let (manifest, auth) = only(&file);
        let found: Vec<_> = manifest
            .problems
            .iter()
            .map(|problem| (&*problem.tag, problem.loss, problem.span.line))
            .collect();
        assert_eq!((found, auth.roles.len()), (vec![(tag, loss, line)], loaded), "{file}");
    }
}

#[test]
fn a_file_that_is_not_yaml_is_named() {
    use ManifestError::{Describe, HelmTemplate, TerraformCode, TerraformTemplate};
    let data = |text: &str| format!("{HEAD}data:\n  mapRoles: |\n    {text}\n");
    let cases = [
        (fixture!("describe.txt").into(), Describe),
        (fixture!("helm.yaml.tpl").into(), HelmTemplate { line: 8 }),
        (fixture!("terraform.yaml.tpl").into(), TerraformTemplate { line: 8 }),
        ("metadata:\n  name: {{ .Values.name }}\n".into(), HelmTemplate { line: 2 }),
        (data("{{- toYaml .Values.roles | nindent 4 }}"), HelmTemplate { line: 7 }),
        (data("- rolearn: {{ .Values.arn }}"), HelmTemplate { line: 7 }),
        (data("- rolearn: a\n    ${more_roles}"), TerraformTemplate { line: 8 }),
        ("resource \"a\" \"b\" {\n  c = <<E\n- a: b\nE\n}\n".into(), TerraformCode),
    ];
    for (file, expected) in cases {
        assert_eq!(read(&file).unwrap_err(), expected, "{file}");
    }
}

#[test]
fn utf_16_without_a_byte_order_mark_is_refused_and_is_no_template() {
    let bytes = fixture!("export.yaml").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = String::from_utf8(bytes).unwrap();
    assert!(read(&file).unwrap_err().to_string().contains("UTF-16 without a byte order mark"));
    assert!(!is_template(&file));
}

#[test]
fn placeholders_and_live_mistakes_are_not_called_templates() {
    let tags = |metadata: &str, rows: &str| {
        let auth = only(&format!("{HEAD}{metadata}data:\n  mapRoles: |\n    {rows}\n")).1;
        auth.problems.into_iter().map(|problem| problem.tag).collect::<Vec<_>>()
    };
    assert_eq!(
        tags("", "- rolearn: ${ARN}\n      username: ${NAME}"),
        ["placeholder-username:${NAME}"]
    );
    assert_eq!(tags("", "- rolearn: ${ARN}\n    \tusername: a"), ["tab"]);
    assert_eq!(tags("", "- rolearn: a\n      username: {{SessionName}}"), ["unquoted-braces"]);
    assert_eq!(tags("  uid: a\n", "{{- toYaml .Values.roles }}"), ["template"]);
}

#[test]
fn broken_yaml_gets_a_position_and_advice() {
    let cases = [
        ("data:\n  mapRoles: |\n  - rolearn: a\n", "line 7, column 3", "deeper than its key"),
        ("data: {}\nkubectl apply -f aws-auth.yaml\n", "line 6, column 1", "shell command"),
        ("data:\n\tmapRoles: a\n", "line 6, column 1", "tab"),
        ("data:\n  mapRoles: \"a\n", "line 6, column 13", "quotes"),
    ];
    for (rest, position, advice) in cases {
        let message = read(&format!("{HEAD}{rest}")).unwrap_err().to_string();
        assert!(message.contains(position) && message.contains(advice), "{message}");
    }
}

#[test]
fn look_alikes_are_not_aws_auth() {
    let rows = "data:\n  mapRoles: '[]'\n";
    let cases = [
        (HEAD.replace("kube-system", "default") + rows, "`default`"),
        (HEAD.replace("aws-auth", "aws-auth-7f9k2") + rows, "`aws-auth-7f9k2`"),
        (HEAD.replace("ConfigMap", "AWSAuthItem") + "spec:\n  mapRoles: []\n", "`AWSAuthItem`"),
        (
            HEAD.replace("aws-auth", "a") + "data:\n  config.yaml: 'server: {mapRoles: []}'",
            "self-hosted",
        ),
        ("configMapGenerator:\n- name: aws-auth\n".into(), "kustomize build"),
    ];
    for (file, expected) in cases {
        let error = read(&file).unwrap_err();
        assert!(
            matches!(&error, ManifestError::LookAlike(what) if what.contains(expected)),
            "{error}"
        );
    }
    let others = [HEAD.replace("ConfigMap", "Role"), HEAD.replace("aws-auth", "coredns")];
    for file in ["", "# a", "words", "[]", "maxUsers: 5", "- name: a", &others[0], &others[1]] {
        assert_eq!(read(file).unwrap_err(), ManifestError::NoAwsAuth, "{file}");
    }
}

#[test]
fn the_data_of_a_manifest_is_limited_as_in_kubernetes() {
    let file = |size| format!("{HEAD}data:\n  mapRoles: {}\n", "a".repeat(size));
    assert!(read(&file(MAX_CONFIG_MAP_BYTES)).is_ok());
    assert!(read(&file(MAX_CONFIG_MAP_BYTES + 1)).unwrap_err().to_string().contains("1 MiB"));
    assert!(read(&file(MAX_FILE_BYTES)).unwrap_err().to_string().contains("8 MiB"));
}
