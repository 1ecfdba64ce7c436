//! The scripts of the release workflow and of the GitHub Action, on the binaries under test.

use serde_json::Value;

use crate::support::docs::repo_file;
use crate::support::{Cli, Fake, Output, repo_path};
use crate::tools::tool;

fn package(fake: &Fake, arguments: &str) {
    let script = repo_path(".github/scripts/package.sh");
    tool(fake, &format!("bash {script} {arguments}")).run().exits(0);
}

/// Runs the steps of `action.yml` as a runner would, up to the first that fails.
fn run_action(fake: &Fake, inputs: &[(&str, &str)]) -> Output {
    let action: Value = serde_saphyr::from_str(&repo_file("action.yml")).expect("YAML");
    let evaluate = |expression: &str| {
        let name = expression.trim_matches(['$', '{', '}', ' ']).strip_prefix("inputs.")?;
        let given = inputs.iter().find(|(given, _)| *given == name).map(|(_, value)| *value);
        Some(given.or(action["inputs"][name]["default"].as_str()).expect(name).to_owned())
    };
    let files = ["GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"]
        .map(|name| (name, fake.write(name, "")));
    let mut output = None;
    for step in action["runs"]["steps"].as_array().expect("steps") {
        let script =
            format!("PATH=$(cat GITHUB_PATH):$PATH; {}", step["run"].as_str().expect("a script"));
        let mut bash = tool(fake, "bash -e -c").arg(script);
        bash = bash.env("GITHUB_ACTION_PATH", repo_path("")).env("RUNNER_TEMP", fake.path(""));
        bash = files.iter().fold(bash, |bash, (name, path)| bash.env(name, path));
        for (name, expression) in step["env"].as_object().expect("variables") {
            bash = bash.env(
                name,
                evaluate(expression.as_str().expect("an expression")).unwrap_or_default(),
            );
        }
        if output.insert(bash.run()).code != Some(0) {
            break;
        }
    }
    output.expect("a step")
}

#[test]
#[ignore = "needs curl, tar and shasum"]
fn the_action_runs_the_packaged_cli_unless_its_checksum_is_wrong() {
    let fake = Fake::start();
    let target = format!("{}-unknown-linux-musl", std::env::consts::ARCH);
    // The debug build itself would take a minute to compress.
    let cli = fake.write("cli", format!("#!/bin/sh\nexec '{}' \"$@\"\n", Cli::program().display()));
    package(&fake, &format!("cli dist {cli} {target}"));
    package(&fake, "checksums dist");
    tool(&fake, "bash -c 'cd dist && shasum -c SHA256SUMS'").run().exits(0);
    let url = format!("file://{}", fake.path("dist"));
    let action = |inputs: &[_]| run_action(&fake, &[inputs, &[("download-url", &*url)]].concat());

    for name in ["a b.yaml", "$(touch x).yaml"] {
        fake.write(name, repo_file("tests/fixtures/manifests/hand-written.yaml"));
    }
    let lint =
        [("command", "lint"), ("files", "a b.yaml\n$(touch x).yaml\n"), ("fail-on", "never")];
    action(&lint).exits(0).prints("Read 2 files");

    fake.write("plan.json", repo_file("tests/fixtures/terraform/revert.plan.json"));
    let check = [("command", "check-plan"), ("files", "plan.json"), ("args", "--cluster\n  prod")];
    action(&check).exits(1).prints("plan-removes-access");
    assert!(fake.read("GITHUB_STEP_SUMMARY").contains("plan-removes-access"));
    assert!(fake.read("GITHUB_OUTPUT").starts_with("exit-code=1\nreport=/"));
    action(&[("command", "scan"), ("files", "")]).exits(2).prints("lint or check-plan");

    fake.write(&format!("dist/eks-access-auditor-{target}.tar.gz"), "another file");
    action(&lint).exits(1).prints("does not match SHA256SUMS");
}

#[test]
#[ignore = "needs zip, tar and the AWS CLI"]
fn the_bundle_deploys_its_zip_with_no_build() {
    let fake = Fake::start();
    fake.bucket("artifacts");
    package(&fake, &format!("lambda dist {}", fake.write("built", "the binary")));
    tool(&fake, "tar -xzf dist/eks-access-auditor-deploy.tar.gz --strip-components 1")
        .run()
        .exits(0);
    let (source, bundled) = (repo_file("template.yaml"), fake.read("template.yaml"));
    assert!(!bundled.contains("BuildMethod"));
    assert_eq!(source.lines().count() - bundled.lines().count(), 9);
    assert_eq!(
        fake.read("infra/terraform/relay/main.tf"),
        repo_file("infra/terraform/relay/main.tf")
    );

    let upload = "aws cloudformation package --template-file template.yaml --s3-bucket artifacts \
                  --output-template-file packaged.yaml";
    tool(&fake, upload).run().exits(0);
    let packaged = fake.read("packaged.yaml");
    let code = packaged.split("CodeUri: ").nth(1).and_then(|rest| rest.lines().next()).unwrap();
    let key = code.strip_prefix("s3://artifacts/").unwrap();
    tool(&fake, &format!("aws s3api get-object --bucket artifacts --key {key} uploaded.zip"))
        .run()
        .exits(0);
    tool(&fake, "cmp uploaded.zip dist/eks-access-auditor-lambda.zip").run().exits(0);
    let list = "import zipfile; [print(it.filename, oct(it.external_attr >> 16)) for it in zipfile.ZipFile('uploaded.zip').infolist()]";
    assert_eq!(tool(&fake, "python3 -c").arg(list).run().stdout, "bootstrap 0o100755\n");
}
