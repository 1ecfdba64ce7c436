//! What we publish for other tools, read by those tools.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::docs::{commands, config_examples, examples, repo_file};
use crate::support::{Fake, repo_path};
use crate::tools::{Moto, tool};

#[test]
#[ignore = "needs moto and the AWS CLI"]
fn the_aws_cli_understands_every_command_in_the_docs() {
    let fake = Fake::start();
    let moto = Moto::start(&fake);
    let all = commands("aws");
    assert!(all.len() > 5);
    // moto has none of what the examples name, so only a usage error counts.
    let usage_error = |command: &str| {
        let command = command.replace("infra/", &repo_path("infra/")).replace("$BUCKET", "bucket");
        let aws = moto.tool(&format!("aws --endpoint-url {} {command}", moto.endpoint()));
        let output = aws.env("AWS_MAX_ATTEMPTS", "1").run().to_string();
        let errors = ["usage:", "Unknown options", "Parameter validation"];
        errors.iter().any(|error| output.contains(error)).then_some(output)
    };
    for command in all {
        assert_eq!(usage_error(&command), None, "{command}");
    }
    for wrong in [
        "organizations list-rootz",
        "organizations list-roots --no-such-flag",
        "cloudformation list-stack-instances --stack-set-name a --filters Nome=b",
    ] {
        assert!(usage_error(wrong).is_some(), "{wrong} was not recognised as wrong");
    }
}

#[test]
#[ignore = "needs OpenTofu"]
fn the_module_examples_in_the_deployment_guide_validate() {
    let fake = Fake::start();
    let modules: Vec<_> =
        examples("hcl").into_iter().filter(|example| example.contains("./infra/")).collect();
    assert_eq!(modules.len(), 2);
    fake.write("eks-access-auditor-lambda.zip", "Only its digest is read.");
    std::os::unix::fs::symlink(repo_path("infra"), fake.path("infra")).unwrap();
    fake.write("main.tf", modules.concat());
    tool(&fake, "tofu init -backend=false").run().exits(0);
    tool(&fake, "tofu validate").run().exits(0);
}

/// cfn-lint has AWS's list of actions, but skips it in a template with the SAM transform.
#[test]
#[ignore = "needs cfn-lint"]
fn every_action_in_the_hub_template_is_one_that_aws_lists() {
    let template = repo_file("template.yaml");
    let is_action = |word: &&str| {
        word.split_once(':').is_some_and(|(service, name)| {
            service.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
                && name.starts_with(|c: char| c.is_ascii_uppercase())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'*')
        })
    };
    // Condition keys look like actions, but a colon follows them.
    let actions: BTreeSet<_> =
        template.split([' ', '\n', ',', '[', ']']).filter(is_action).collect();
    assert!(actions.len() > 35, "{actions:?}");
    let fake = Fake::start();
    let lint = |actions: Vec<&str>| {
        let statement = json!({"Effect": "Allow", "Action": actions, "Resource": "*"});
        let properties =
            json!({"PolicyDocument": {"Version": "2012-10-17", "Statement": [statement]}});
        let policy = json!({"Type": "AWS::IAM::ManagedPolicy", "Properties": properties});
        fake.write("policy.json", json!({"Resources": {"Policy": policy}}).to_string());
        tool(&fake, "cfn-lint policy.json").run()
    };
    lint(actions.into_iter().collect()).exits(0);
    lint(vec!["eks:ListNodeGroupz"]).prints("W3037");
}

#[test]
#[ignore = "needs jsonschema"]
fn reports_messages_and_configs_fit_their_schemas() {
    let fake = Fake::start();
    let topic = fake.topic("findings");
    fake.cli("demo --save-snapshot demo.json").run().exits(0);
    let audit = format!(
        "audit demo.json --state state --topic-arn {topic} --format json --output report.json"
    );
    fake.cli(&audit).run().exits(1);
    let check = |schema: &str, instance: String| {
        fake.write("instance.json", instance);
        let schema = repo_path(&format!("docs/schemas/{schema}.json"));
        tool(&fake, &format!("jsonschema --instance instance.json {schema}")).run()
    };
    check("report", fake.read("report.json")).exits(0);
    check("report", fake.read("report.json").replace("\"high\"", "\"severe\"")).exits(1);
    let messages = fake.take_published(&topic);
    assert_eq!(messages.len(), 10);
    for message in messages {
        check("sns", message.body).exits(0);
    }
    for example in config_examples() {
        check("config", serde_saphyr::from_str::<serde_json::Value>(&example).unwrap().to_string())
            .exits(0);
    }
    check("config", json!({"alert-on": "high"}).to_string()).exits(1);
}
