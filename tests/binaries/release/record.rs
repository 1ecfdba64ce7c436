//! Writes the fixtures of a release. `tests/fixtures/release-0.1.0/README.md` has the command.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::fleet::{self, Step};
use super::{Release, configured, files, files_under, interface, text};
use crate::support::{Fake, Fault, When, repo_path, role};

#[test]
#[ignore = "writes fixtures; run it once for each release"]
fn record_this_release() {
    let folder = repo_path(concat!("tests/fixtures/release-", env!("CARGO_PKG_VERSION")));
    let release = Release(PathBuf::from(&folder));
    assert!(!release.0.exists(), "{folder} exists, and a release is recorded only once");
    let keep = |name: &str, contents: String| {
        let path = release.0.join(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a writable folder");
        fs::write(path, contents).expect("a writable file");
    };

    let fake = Fake::start();
    write_inputs(&fake);
    let mut last_scan = None;
    fleet::build(&fake, |fake, step| {
        // Not `configured`: a build without Security Hub must fail here.
        let scan = || fake.cli("scan --config config.yaml --save-snapshot snapshot.json").json();
        match step {
            Step::Scan => last_scan = Some(scan().exits(1)),
            Step::ScanInOutage => {
                let is_up = |resource: &str| resource.ends_with(":chat");
                let sns = When::service("sns").and(move |call| !is_up(&call.resource));
                fake.inject(sns, Fault::Denied);
                fake.inject(When::service("slack"), Fault::Error(404, "no_service"));
                fake.world().security_hub.disabled = true;
                last_scan = Some(scan().exits(2));
            }
            Step::ScanByLambda => {
                let scan = fake.lambda(&[("AUDITOR_CONFIG", "config.yaml")]).invoke(&json!({}));
                assert_eq!(scan.error()["errorType"], "DeliveryFailed");
            }
            Step::Ack(name) => {
                let changes = last_scan.as_ref().expect("a scan").findings("access-changed");
                let change = changes.iter().find(|change| change["principal"] == role(name));
                let id = text(&change.expect("an open change")["id"]);
                configured(fake, "ack --reason CHG-1", "config.yaml").arg(id).run().exits(0);
            }
        }
    });
    keep("report.json", last_scan.expect("a scan").stdout);
    let inputs = ["config.yaml", "every-key.yaml", "aws-auth.yaml"];
    let outputs = ["snapshot.json", "extract.json", "plan-extract.json"];
    let state = files_under(fake.path(""), "state");
    let state = state.iter().map(String::as_str).filter(|name| !name.contains("/."));
    for name in inputs.into_iter().chain(outputs).chain(state) {
        keep(name, fake.read(name));
    }

    for (name, lines) in
        files::finding_lists(&release).into_iter().chain(interface::lists(&release))
    {
        // A field that has a type needs no line of its own.
        let has_type =
            |line: &String| lines.iter().any(|other| other.starts_with(&format!("{line}: ")));
        let lines = lines.iter().filter(|line| !has_type(line));
        keep(&format!("lists/{name}.txt"), lines.flat_map(|line| [line, "\n"]).collect());
    }
}

fn write_inputs(fake: &Fake) {
    let yaml = [
        ("config.yaml", fleet::config(fake)),
        ("every-key.yaml", fleet::config_with_every_key(fake)),
        ("aws-auth.yaml", fleet::aws_auth_export()),
    ];
    for (name, value) in yaml {
        fake.write(name, serde_saphyr::to_string(&value).expect("YAML"));
    }
    let terraform = [
        ("extract.json", fleet::terraform_state()),
        ("plan-extract.json", fleet::terraform_plan()),
    ];
    for (name, value) in terraform {
        let extract = fake.cli("extract - --cluster declared-eks --output").arg(name);
        extract.stdin(value.to_string()).run().exits(0);
    }
}
