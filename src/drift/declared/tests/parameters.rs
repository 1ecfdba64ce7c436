//! Tests CloudFormation templates with parameters.

use serde_json::{Value, json};

use super::formats::source;
use super::{Audit, nodes_only};
use crate::drift::declared::{Document, Parameters};
use crate::testing::{Entry, role};

fn template() -> String {
    source("parameters.template")
}

fn extract(template: &str, parameters: &str) -> Result<String, String> {
    let parameters = Parameters::parse("p.json", parameters.as_bytes());
    let document = parameters
        .and_then(|given| Document::parse_with("eks.yaml", template.as_bytes(), Some(&given)));
    let result = document.map(|it| json!(it).to_string()).map_err(|error| error.to_string());
    assert!(!format!("{result:?}").contains("hunter2"), "{result:?}");
    result
}

fn audit(template: &str, parameters: &Value) -> Audit {
    let dev = Entry::standard(&role("Dev")).groups(&["a", "b"]).policy("AmazonEKSViewPolicy", &[]);
    let cluster = nodes_only().entry(dev).entry(Entry::viewer(&role("Eve")));
    Audit::of(&cluster, &[extract(template, &parameters.to_string()).unwrap()])
}

fn item(key: &str, value: &str) -> Value {
    json!({"ParameterKey": key, "ParameterValue": value})
}

#[track_caller]
fn assert_only_eve_is_undeclared(audit: &Audit) {
    assert_eq!(audit.gaps, []);
    assert_eq!(audit.found, ["prod: undeclared-access Eve medium"]);
}

#[track_caller]
fn assert_unknown(audit: &Audit, field: &str) {
    assert_eq!((audit.found.len(), audit.gaps.len()), (0, 1));
    assert!(audit.gaps[0].cause.contains(field), "{:?}", audit.gaps);
}

#[test]
fn every_format_gives_the_values_and_an_omitted_parameter_has_its_default() {
    let dev = role("Dev");
    let list = json!([item("Principal", &dev), item("Password", "hunter2")]);
    for parameters in [
        list.clone(),
        json!([{"ParameterKey": "Principal", "ParameterValue": dev, "UsePreviousValue": false}]),
        json!([format!("Principal={dev}"), "Password=hunter2==", "Groups=b,a"]),
        json!({"Parameters": {"Principal": dev, "WithOps": false}, "Tags": {}}),
        json!({"StackName": "access", "Parameters": list}),
        json!({"Stacks": [{"Parameters": list}]}),
    ] {
        assert_only_eve_is_undeclared(&audit(&template(), &parameters));
    }
    let typed_list = template().replace("CommaDelimitedList", "List<String>");
    assert_only_eve_is_undeclared(&audit(&typed_list, &list));
}

#[test]
fn parameters_decide_conditions() {
    let given = json!([item("Principal", &role("Dev")), item("WithOps", "true")]);
    let expected = ["prod: declared-access-drift Ops medium", "prod: undeclared-access Eve medium"];
    assert_eq!(audit(&template(), &given).found, expected);
}

#[test]
fn a_value_that_only_the_stack_or_systems_manager_has_is_unknown() {
    let principal = item("Principal", &role("Dev"));
    let previous = |key| json!([principal, {"ParameterKey": key, "UsePreviousValue": true}]);
    assert_unknown(&audit(&template(), &json!([])), "principalArn");
    assert_unknown(&audit(&template(), &previous("Groups")), "kubernetesGroups");
    assert_unknown(&audit(&template(), &previous("WithOps")), "Condition");
    let dynamic = json!([item("Principal", "{{resolve:ssm:hunter2}}")]);
    assert_unknown(&audit(&template(), &dynamic), "principalArn");

    let ssm = template().replace("CommaDelimitedList", "AWS::SSM::Parameter::Value<List<String>>");
    let mut groups = item("Groups", "/eks/groups");
    assert_unknown(&audit(&ssm, &json!([principal])), "kubernetesGroups");
    assert_unknown(&audit(&ssm, &json!([principal, groups])), "kubernetesGroups");
    groups["ResolvedValue"] = "a,b".into();
    assert_only_eve_is_undeclared(&audit(&ssm, &json!([principal, groups])));
}

#[test]
fn a_secret_is_unknown_whether_it_is_given_or_a_default() {
    for no_echo in ["true", "'True'"] {
        let template = template()
            .replace("!Ref Principal", "!Ref Password")
            .replace("NoEcho: true", &format!("NoEcho: {no_echo}"));
        for parameters in [json!([]), json!(["Password=hunter2-given"])] {
            assert_unknown(&audit(&template, &parameters), "principalArn");
        }
    }
}

#[test]
fn bad_parameters_are_refused_with_their_cause_and_no_value() {
    for (parameters, cause) in [
        (r#"["Grups=hunter2"]"#, r#"p.json sets "Grups", which is not a parameter"#),
        (r#"["WithOps=hunter2"]"#, "not among its AllowedValues"),
        (r#"["Password=hunter2", "Password=b"]"#, "two values"),
        (r#"["Groups=a", "hunter2"]"#, "parameter 2 lacks"),
        (r#"[{"ParameterKey": "Password", "Value": "hunter2"}]"#, "parameter 1 lacks"),
        (r#"{"Parameters": {"Groups": ["hunter2"]}}"#, "parameter 1 lacks"),
        (r#"{"Password": "hunter2"}"#, "no list of parameters"),
        (r#"{"Stacks": []}"#, "--stack-name"),
        ("Password=hunter2", "invalid at line 1"),
        ("", "it is empty"),
    ] {
        let error = extract(&template(), parameters).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let error = extract(&source("ack.yaml"), "[]").unwrap_err();
    assert!(error.contains("not a CloudFormation template"), "{error}");
}
