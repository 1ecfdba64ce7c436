//! The docs, held against the product.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use wildmatch::WildMatch;

use crate::support::docs::{commands, config_examples, examples_in, pages, repo_file};
use crate::support::{
    Api, Cluster, Fake, HUB, Identity, Mode, Row, cli, repo_path, role, token_of,
};

const STATE: &str = "s3://my-bucket/state";

/// The commands in `sh` blocks that do not exit with 0 on [`stage`]. A `*` matches any text.
const SHELL_CODES: &[(&str, i32)] = &[
    // The role `Unplanned` has become admin. That finding is high until an example acknowledges it.
    ("scan --org --state s3://my-bucket/state", 1),
    ("scan --org --state s3://my-bucket/state --slack-webhook *", 1),
    // The plan erases the Fargate row that `ledger` needs, and the row of `Unplanned` in `prod`.
    ("check-plan plan.json*", 1),
    // This grant leaves out `ledger`, which is in `CONFIG_MAP` mode.
    ("onboard * --grant view-policy *", 3),
];

/// The commands in `console` blocks that do not exit with 0. The first match counts.
const CONSOLE_CODES: &[(&str, i32)] = &[
    // These show findings that are high or critical.
    ("audit *", 1),
    ("check-plan *", 1),
    ("lint *", 1),
    ("diff signed.csv *", 1),
    // The demo cannot read `warehouse`, so an answer is complete only if it leaves that cluster
    // out.
    ("who * --cluster *", 0),
    ("who * --tag team=payments *", 0),
    ("who --snapshot snapshot.json *", 3),
    ("revoke --snapshot snapshot.json *", 3),
    ("guardrails --emit scp *", 3),
];

fn expected_code(codes: &[(&str, i32)], command: &str) -> i32 {
    let found = codes.iter().find(|(pattern, _)| WildMatch::new(pattern).matches(command.trim()));
    found.map_or(0, |(_, code)| *code)
}

/// The clusters, files and history that the examples use.
fn stage() -> Fake {
    let fake = Fake::start();
    fake.bucket("my-bucket");
    fake.world().account(HUB).region("eu-west-1");
    fake.add(Cluster::healthy("ledger", Mode::ConfigMap));
    let prod = fake
        .add(Cluster::healthy("prod", Mode::Dual).tag("env", "prod").private().api(Api::Healthy));
    let platform = Identity::new(HUB, "Platform");
    fake.profile("platform", &platform);
    let kubeconfig = json!({
        "clusters": [{"name": "prod", "cluster": {"server": fake.endpoint_of(&prod).0}}],
        "users": [{"name": "me", "user": {"token": token_of(&platform, "prod")}}],
        "contexts": [{"name": "bastion", "context": {"cluster": "prod", "user": "me"}}],
    });
    fake.write(".kube/config", kubeconfig.to_string());
    fake.cli(&format!(
        "scan --state {STATE} --reports s3://my-bucket/reports --save-snapshot snapshot.json"
    ))
    .run()
    .exits(0);
    for name in ["fleet.json", "live.json", "vpc-a.json", "vpc-b.json"] {
        fake.write(name, fake.read("snapshot.json"));
    }
    fake.write("aws-auth.yaml", repo_file("tests/fixtures/manifests/hand-written.yaml"));
    fake.write("plan.json", repo_file("tests/fixtures/terraform/revert.plan.json"));
    for name in ["eks.yaml", "parameters.json", "repair.yaml"] {
        fake.write(name, repo_file(&format!("docs/examples/{name}")));
    }
    fake.write("terraform.tfstate", repo_file("tests/fixtures/terraform/auth.tfstate"));
    fake.edit(&prod, |cluster| cluster.row(Row::admin(&role("Unplanned"))));
    fake
}

#[test]
fn every_command_in_the_docs_runs() {
    let fake = stage();
    let change = fake.cli(&format!("scan --state {STATE}")).json().exits(1);
    let secret = fake.secret("slack", &fake.slack_webhook("team"));
    let placeholders = [
        ("FINDING_ID", change.finding("access-changed")["id"].as_str().unwrap()),
        ("SECRET_ARN", &secret),
        ("--state STATE", &format!("--state {STATE}")),
        ("--revision 7", "--revision 1"),
    ];
    let all = [commands("eks-access-auditor"), commands("cargo run --")].concat();
    assert!(all.len() > 30, "{all:#?}");
    for command in all {
        let command = placeholders
            .iter()
            .fold(command, |command, (name, value)| command.replace(name, value));
        let piped =
            fake.read(if command.starts_with("lint") { "aws-auth.yaml" } else { "plan.json" });
        let output = fake.cli(&command).stdin(piped).run();
        assert_eq!(output.code, Some(expected_code(SHELL_CODES, &command)), "{command}\n{output}");
    }
}

/// Dates and times become `#`.
fn masked(line: &str) -> String {
    let word = |word: &str| {
        let shape = word.replace(|letter: char| letter.is_ascii_digit(), "9");
        let is_time = ["9999-99-99", "99:99"].iter().any(|part| shape.contains(part));
        if is_time { "#".to_owned() } else { word.to_owned() }
    };
    line.trim_end().split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// A page's `console` blocks run in order, on the demo's snapshot and the files of `docs/examples`.
/// `...` stands for any lines, or for the rest of one.
#[test]
fn the_output_in_the_docs_is_what_the_commands_print() {
    let (mut checked, mut wrong) = (0, Vec::new());
    let snapshot = Fake::start();
    snapshot.cli("demo --save-snapshot snapshot.json").run().exits(0);
    for page in pages() {
        let fake = Fake::start();
        fake.write("snapshot.json", snapshot.read("snapshot.json"));
        for file in std::fs::read_dir(repo_path("docs/examples")).unwrap().map(Result::unwrap) {
            fake.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
        let blocks = format!("\n{}", examples_in(&page, "console").concat());
        for example in blocks.split("\n$ ").skip(1) {
            let mut shown = example.lines();
            let command = shown.next().and_then(|line| line.strip_prefix("eks-access-auditor "));
            let command = command.expect(example);
            let output = fake.cli(command).run();
            let code = expected_code(CONSOLE_CODES, command);
            if output.code != Some(code) {
                wrong.push(format!("{page}: {command:?} exits with {:?}, not {code}", output.code));
            }
            let mut streams =
                [&output.stdout, &output.stderr].map(|stream| stream.lines().map(masked));
            for line in shown.map(masked).filter(|line| !["", "..."].contains(&line.trim())) {
                let matches_line = |printed: String| {
                    line.strip_suffix(" ...")
                        .map_or(printed == line, |start| printed.starts_with(start))
                };
                let found = streams.iter_mut().find(|lines| (**lines).clone().any(matches_line));
                if !found.is_some_and(|lines| lines.any(matches_line)) {
                    wrong.push(format!("{page}: {command:?} does not print {line:?}"));
                }
                checked += 1;
            }
        }
        assert!(fake.calls().is_empty(), "an example in {page} calls AWS");
    }
    assert!(wrong.is_empty() && checked > 100, "{checked} lines: {wrong:#?}");
}

#[test]
fn every_config_example_is_accepted() {
    let fake = Fake::start();
    for config in config_examples() {
        fake.write("auditor.yaml", &config);
        // `doctor` resolves every setting, sends nothing, and exits with 2 only for a bad one.
        // It exits with 3 if the config names a topic or a bucket, since this fake has none.
        let code = if config.contains(":sns:") || config.contains("s3://") { 3 } else { 0 };
        let output = fake.cli("doctor --config auditor.yaml").run();
        assert_eq!(output.code, Some(code), "{config}\n{output}");
    }
}

#[test]
fn every_template_parameter_in_the_docs_exists() {
    let mut checked = 0;
    for command in [commands("sam deploy"), commands("aws cloudformation deploy")].concat() {
        let file =
            command.split_once("--template-file ").and_then(|(_, rest)| rest.split(' ').next());
        let template = repo_file(file.unwrap_or("template.yaml"));
        let (_, overrides) = command.split_once(" --parameter-overrides ").expect(&command);
        for word in overrides.split_whitespace().take_while(|word| !word.starts_with("--")) {
            let (name, _) = word.split_once('=').expect(&command);
            assert!(template.contains(&format!("\n  {name}:\n    Type: ")), "{name} in {command}");
            checked += 1;
        }
    }
    assert!(checked > 5);
}

#[test]
fn every_setting_is_documented_with_its_real_flag_and_variable() {
    let (page, help) =
        (repo_file("docs/configuration.md"), cli("scan --help").run().exits(0).stdout);
    // Both maps go from a key to its flag, so a row that cannot be read shows as a difference.
    let real: BTreeMap<_, _> = (help.split("\n      --"))
        .filter_map(|about| {
            let key = about.split_once("[env: AUDITOR_")?.1.split(']').next()?.to_lowercase();
            Some((key, about.split([' ', '[', '\n']).next()?))
        })
        .filter(|(key, _)| key != "config")
        .collect();
    assert!(real.len() > 25, "{help}");
    let documented: BTreeMap<_, _> = (page.lines())
        .filter_map(|row| {
            let (key, rest) = row.strip_prefix("| `")?.split_once("` | `--")?;
            Some((key.to_owned(), rest.split('`').next()?))
        })
        .collect();
    assert_eq!(documented, real, "docs/configuration.md differs from `scan --help`");

    let schema = cli("schema config").run().exits(0);
    let keys = schema.json()["properties"].as_object().unwrap();
    for key in real.keys() {
        assert!(keys.contains_key(key), "{key} is not a key of the config file");
    }
    for key in keys.keys() {
        assert!(page.contains(&format!("`{key}`")), "{key} is not documented");
    }
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for name in ["config", "report", "sns"] {
        let path = format!("docs/schemas/{name}.json");
        let schema = cli(&format!("schema {name}")).run().exits(0).stdout;
        assert!(schema == repo_file(&path), "run: cargo run -- schema {name} > {path}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (mut files, mut headings) = (0, 0);
    for page in pages() {
        let text = repo_file(&page);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let here = Path::new(&repo_path(&page)).to_owned();
            let target = if file.is_empty() { here } else { here.with_file_name(file) };
            assert!(target.exists(), "{page} links to {link}");
            files += 1;
            if !anchor.is_empty() {
                let slug = |line: &str| {
                    let title =
                        line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                    title.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
                };
                let target = std::fs::read_to_string(target).unwrap();
                let mut titles = target.lines().filter(|line| line.starts_with('#'));
                assert!(titles.any(|line| slug(line) == anchor), "{page} links to {link}");
                headings += 1;
            }
        }
    }
    assert!(files > 30 && headings > 5, "found only {files} links, {headings} to a heading");
}
