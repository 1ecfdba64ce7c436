//! The names that users' scripts and templates rely on. A build may add to them, and lose none.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{HOUR, Release, configured, files_under, members, text};
use crate::support::docs::repo_file;
use crate::support::{Fake, Output, repo_path};

type Lines = BTreeSet<String>;
pub(super) type Lists = BTreeMap<&'static str, Lines>;

#[test]
fn every_released_name_is_still_offered() {
    for release in Release::all() {
        let mut lost = Lists::new();
        for (name, offered) in lists(&release) {
            lost.insert(name, &release.list(name) - &offered);
        }
        lost.retain(|_, lines| !lines.is_empty());
        assert!(lost.is_empty(), "{} had {lost:#?}", release.0.display());
    }
}

/// What this build offers, given the files of a release.
pub(super) fn lists(release: &Release) -> Lists {
    // Older than `summary_every`, so that a scan sends a summary too.
    let fake = release.install(HOUR * 24 * 8);
    let schema = |name| schema_fields(fake.cli("schema").arg(name).run().exits(0).json());
    let rules = fake.cli("rules").json().exits(0);
    let rules = rules.list("rules").iter().map(|rule| text(&rule["id"]).to_owned());
    let (commands, variables) = command_line(&fake);
    let mut lists = Lists::from([
        ("commands", commands),
        ("variables", &variables | &variables_without_flags()),
        ("rules", rules.collect()),
        ("config-keys", schema("config")),
        ("report-schema", schema("report")),
        ("sns-schema", schema("sns")),
        ("json-fields", json_fields(&fake, release)),
        ("csv-columns", csv_columns(&fake)),
        ("templates", templates()),
        ("terraform-modules", terraform_modules()),
    ]);
    lists.extend(scan_outputs(&fake));
    for (name, lines) in &lists {
        assert!(!lines.is_empty(), "found no {name}");
    }
    lists
}

/// From `-h`: each command, flag, value and default; and each variable, with its flag.
fn command_line(fake: &Fake) -> (Lines, Lines) {
    let help = fake.cli("-h").run().exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let (mut commands, mut variables) = (Lines::new(), Lines::new());
    for command in names.filter(|name| *name != "help").chain([""]) {
        let mut subject = String::new();
        for line in fake.cli(&format!("{command} -h")).run().exits(0).stdout.lines() {
            let words = line.split([' ', ',', '[']).filter(|word| !word.is_empty());
            let flags = words.take_while(|word| word.starts_with('-'));
            for flag in flags.map(|flag| format!("{command} {flag}").trim().to_owned()) {
                subject.clone_from(&flag);
                commands.insert(flag);
            }
            if line.starts_with("Usage:") {
                command.clone_into(&mut subject);
                commands.extend(Some(subject.clone()).filter(|subject| !subject.is_empty()));
            }
            let note = |label: &str| Some(line.split_once(label)?.1.split_once(']')?.0);
            let values = note("[possible values: ").into_iter().flat_map(|list| list.split(", "));
            commands.extend(values.map(|value| format!("{subject} = {value}")));
            commands.extend(note("[default: ").map(|value| format!("{subject} default {value}")));
            variables.extend(note("[env: ").map(|name| format!("{name} {subject}")));
        }
    }
    (commands, variables)
}

/// No help lists these, so each counts if it has its effect.
fn variables_without_flags() -> Lines {
    let fake = Fake::start();
    fake.bucket("hub");
    let environment = [
        ("AUDITOR_ACCOUNTS", "111111111111,222222222222"),
        ("AUDITOR_SHARDS", "s3://hub/shards"),
        ("AUDITOR_SHARD_SIZE", "1"),
    ];
    let plan = fake.lambda(&environment).invoke(&json!({"step": "plan"})).response();
    let log = |level| {
        let run = fake.lambda(&[("AUDITOR_LOG", level)]).invoke(&json!({}));
        run.output.stderr.lines().count()
    };
    let effects = [
        ("AUDITOR_SHARDS", !fake.world().bucket("hub").keys("shards/").is_empty()),
        ("AUDITOR_SHARD_SIZE", plan["shards"] == json!([0, 1])),
    ];
    let effects = effects.into_iter().chain([("AUDITOR_LOG", log("trace") > log("error"))]);
    effects.filter(|(_, works)| *works).map(|(name, _)| name.to_owned()).collect()
}

fn join(path: &str, name: &str) -> String {
    if path.is_empty() || path.ends_with(' ') {
        path.to_owned() + name
    } else {
        format!("{path}.{name}")
    }
}

/// The path of each field of a JSON Schema, and each value of an enum.
fn schema_fields(root: &Value) -> Lines {
    let (mut lines, mut to_visit) = (Lines::new(), vec![(String::new(), root)]);
    while let Some((path, schema)) = to_visit.pop() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                "$ref" => {
                    let target = root.pointer(&text(value)[1..]).expect("a local reference");
                    to_visit.push((path.clone(), target));
                }
                "anyOf" | "oneOf" | "allOf" => {
                    to_visit
                        .extend(members(value).into_iter().map(|member| (path.clone(), member)));
                }
                "items" => to_visit.push((format!("{path}[]"), value)),
                "additionalProperties" => to_visit.push((join(&path, "*"), value)),
                "properties" => {
                    for (name, field) in value.as_object().expect("a map") {
                        lines.insert(join(&path, name));
                        to_visit.push((join(&path, name), field));
                    }
                }
                "enum" => {
                    lines.extend(members(value).iter().map(|choice| format!("{path} = {choice}")));
                }
                "const" => _ = lines.insert(format!("{path} = {value}")),
                _ => {}
            }
        }
    }
    lines
}

/// The path of each field of a document, and again with its type unless it is null.
fn fields(path: &str, value: &Value) -> Lines {
    let (kind, mut lines) = match value {
        Value::Null => return Lines::from([path.to_owned()]),
        Value::Bool(_) => ("boolean", Lines::new()),
        Value::Number(_) => ("number", Lines::new()),
        Value::String(_) => ("string", Lines::new()),
        Value::Array(items) => {
            ("array", items.iter().flat_map(|item| fields(&format!("{path}[]"), item)).collect())
        }
        Value::Object(map) => (
            "object",
            map.iter().flat_map(|(name, field)| fields(&join(path, name), field)).collect(),
        ),
    };
    if !path.ends_with(' ') {
        lines.extend([path.to_owned(), format!("{path}: {kind}")]);
    }
    lines
}

fn json_fields(fake: &Fake, release: &Release) -> Lines {
    let mut commands = Vec::from(
        [
            ("rules", 0),
            ("lint aws-auth.yaml", 0),
            ("check-plan plan-extract.json --snapshot snapshot.json", 1),
            ("who --snapshot snapshot.json --config config.yaml", 3),
            ("migrate --snapshot snapshot.json", 0),
            ("history --state state --cluster shop-eks", 0),
        ]
        .map(|(command, code)| (command.to_owned(), code)),
    );
    let snapshot = release.json("snapshot.json");
    for arn in members(&snapshot["clusters"]).into_iter().map(|cluster| text(&cluster["arn"])) {
        // Evidence is missing for the plans of these clusters.
        let is_incomplete =
            ["/dual-eks", "/exported-eks", "/unread-eks"].iter().any(|name| arn.ends_with(name));
        let code = if is_incomplete { 3 } else { 0 };
        commands.push((format!("migrate --snapshot snapshot.json --cluster {arn}"), code));
    }
    let of_command = |(command, code): &(String, i32)| {
        let name = command.split(' ').next().expect("a command");
        fields(&format!("{name} "), fake.cli(command).json().exits(*code).json())
    };
    let sarif = fake.cli("lint aws-auth.yaml --format sarif").run().exits(0);
    let lambda = Fake::start().lambda(&[]).invoke(&json!({})).response();
    let others = [fields("sarif ", sarif.json()), fields("lambda ", &lambda)];
    commands.iter().map(of_command).chain(others).flatten().collect()
}

/// With their positions, which scripts rely on too.
fn csv_columns(fake: &Fake) -> Lines {
    let columns = |(name, arguments, code): (&str, &str, i32)| -> Lines {
        let Output { stdout, .. } =
            fake.cli(&format!("{name} {arguments} --format csv")).run().exits(code);
        let header = stdout.lines().next().expect("a header").split(',');
        (1..).zip(header).map(|(number, column)| format!("{name} {number:02} {column}")).collect()
    };
    let commands = [("audit", "snapshot.json", 1), ("who", "--snapshot snapshot.json", 3)];
    commands.into_iter().flat_map(columns).collect()
}

/// What a scan prints, publishes and stores.
fn scan_outputs(fake: &Fake) -> Lists {
    let scan = configured(fake, "scan --reports reports", "config.yaml").json().exits(1);
    let (mut bodies, mut attributes) = (Lines::new(), Lines::new());
    for message in fake.take_published(&fake.topic("sns")) {
        let body = message.json();
        let kind = text(&body["type"]);
        bodies.extend(fields(&format!("{kind} "), &body));
        attributes.extend(message.attributes.keys().map(|name| format!("{kind} {name}")));
    }
    // Which rules have findings is data.
    bodies.retain(|line| !line.contains("findings_by_rule."));
    let stored = files_under(fake.path(""), "reports");
    let stored = stored.iter().map(|name| name.replace(|c: char| c.is_ascii_digit(), "0"));
    Lists::from([
        ("report-fields", fields("scan ", scan.json())),
        ("sns-fields", bodies),
        ("sns-attributes", attributes),
        ("report-files", stored.collect()),
    ])
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Template {
    #[serde(default)]
    parameters: BTreeMap<String, Member>,
    resources: BTreeMap<String, Member>,
    #[serde(default)]
    outputs: BTreeMap<String, Option<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Member {
    r#type: String,
    default: Option<IgnoredAny>,
}

/// `infra/rbac.yaml` is a Kubernetes manifest, and has no parameters or logical IDs.
fn templates() -> Lines {
    let mut lines = Lines::new();
    for file in ["template.yaml", "infra/event-forwarding.yaml", "infra/member-role.yaml"] {
        let template: Template = serde_saphyr::from_str(&repo_file(file)).expect(file);
        for (name, parameter) in template.parameters {
            let line = format!("{file} parameter {name}");
            lines.extend(parameter.default.map(|_| format!("{line}: optional")));
            lines.insert(line);
        }
        let resources = template.resources.iter();
        lines.extend(
            resources.map(|(id, resource)| format!("{file} resource {id} {}", resource.r#type)),
        );
        lines.extend(template.outputs.keys().map(|name| format!("{file} output {name}")));
    }
    lines
}

fn terraform_modules() -> Lines {
    let mut lines = Lines::new();
    for file in files_under(repo_path(""), "infra/terraform") {
        let Some((module, _)) = file.strip_suffix(".tf").and_then(|stem| stem.rsplit_once('/'))
        else {
            continue;
        };
        let body = hcl::parse(&repo_file(&file)).expect(&file);
        for block in
            body.blocks().filter(|block| ["variable", "output"].contains(&block.identifier()))
        {
            let line = format!("{module} {} {}", block.identifier(), block.labels[0].as_str());
            let default = block.body.attributes().find(|attribute| attribute.key() == "default");
            lines.extend(default.map(|_| format!("{line}: optional")));
            lines.insert(line);
        }
    }
    lines
}
