//! Writes the JSON that an `aws_iam_policy_document` will give. Terraform puts that off until the
//! apply if any part is unknown, but a plan still shows the statements.

use serde_json::{Value, json};

use super::raw::Values;
use crate::access::iam::statements_that_matter;
use crate::drift::declared::fields::text;

const LISTS: [(&str, &str); 4] = [
    ("actions", "Action"),
    ("not_actions", "NotAction"),
    ("resources", "Resource"),
    ("not_resources", "NotResource"),
];
const PRINCIPALS: [(&str, &str); 2] =
    [("principals", "Principal"), ("not_principals", "NotPrincipal")];

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns a JSON pointer to each list that may hold the ARN of a role or user.
pub(super) fn lists_of_principals(values: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    for (number, statement) in items(&values["statement"]).iter().enumerate() {
        let principals = items(&statement["principals"]).iter().enumerate();
        let of_aws = principals.filter(|(_, principal)| principal["type"] == "AWS");
        pointers.extend(
            of_aws.map(|(at, _)| format!("/statement/{number}/principals/{at}/identifiers")),
        );
        let is_about_roles = |action: &Value| {
            action.as_str().is_some_and(|it| it.starts_with("sts:") || it.starts_with("iam:"))
        };
        if items(&statement["actions"]).iter().all(is_about_roles) {
            pointers.push(format!("/statement/{number}/resources"));
        }
    }
    pointers
}

/// Leaves out the statements that are partly unknown and do not bear on access. Returns `None` if
/// any other part is unknown.
pub(super) fn render(values: &Values) -> Option<String> {
    let [sources, overrides] = ["source_policy_documents", "override_policy_documents"];
    let is_unknown = |field| values.is_partly_unknown(&format!("/{field}"));
    if is_unknown(sources) || is_unknown(overrides) || values.is_unknown("/statement") {
        return None;
    }
    let mut statements = statements_in(&values.known[sources])?;
    for (number, written) in items(&values.known["statement"]).iter().enumerate() {
        let statement = statement(written);
        let is_unknown = |field| values.is_partly_unknown(&format!("/statement/{number}{field}"));
        if !is_unknown("") {
            add(&mut statements, statement);
        } else if ["/actions", "/not_actions", "/principals"].into_iter().any(is_unknown)
            || !items(&written["principals"]).is_empty()
            || statements_that_matter(&json!({"Statement": statement}).to_string()).is_some()
        {
            return None;
        }
    }
    for statement in statements_in(&values.known[overrides])? {
        add(&mut statements, statement);
    }
    let version = text(&values.known["version"]).unwrap_or_else(|| "2012-10-17".to_owned());
    // The data source takes `&{…}` for IAM's `${…}`, which Terraform would fill in itself.
    Some(json!({"Version": version, "Statement": statements}).to_string().replace("&{", "${"))
}

/// A statement replaces an earlier one with the same `Sid`.
fn add(statements: &mut Vec<Value>, new: Value) {
    statements.retain(|old| text(&old["Sid"]).is_none() || old["Sid"] != new["Sid"]);
    statements.push(new);
}

fn statements_in(documents: &Value) -> Option<Vec<Value>> {
    let mut statements = Vec::new();
    for document in items(documents).iter().filter_map(text) {
        let document: Value = serde_json::from_str(&document).ok()?;
        let listed = document.get("Statement").map(crate::parse::iam_policy::one_or_many);
        statements.extend_from_slice(listed.unwrap_or_default());
    }
    Some(statements)
}

fn statement(written: &Value) -> Value {
    let effect = text(&written["effect"]).unwrap_or_else(|| "Allow".to_owned());
    let mut statement = json!({"Sid": text(&written["sid"]).unwrap_or_default(), "Effect": effect});
    for (field, element) in
        LISTS.into_iter().filter(|(field, _)| !items(&written[field]).is_empty())
    {
        statement[element] = written[field].clone();
    }
    let extend =
        |list: &mut Value, more: &Value| *list = json!([items(list), items(more)].concat());
    for (field, element) in PRINCIPALS {
        for principal in items(&written[field]) {
            let kind = principal["type"].as_str().filter(|kind| *kind != "*").unwrap_or("AWS");
            extend(&mut statement[element][kind], &principal["identifiers"]);
        }
    }
    for condition in items(&written["condition"]) {
        let [test, key] = ["test", "variable"].map(|it| condition[it].as_str().unwrap_or_default());
        extend(&mut statement["Condition"][test][key], &condition["values"]);
    }
    statement
}
