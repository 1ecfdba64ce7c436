//! Security Hub's import of findings, with the rules of the AWS Security Finding Format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::call::{Call, Context, Handler};
use crate::support::wire::{Answer, Protocol, Refusal, Reply, Request, items, text};

#[derive(Default)]
pub(crate) struct SecurityHub {
    /// The latest version of each finding, by ID.
    pub findings: BTreeMap<String, Value>,
    /// Fails every finding, inside a successful reply.
    pub disabled: bool,
}

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    call.operation = "BatchImportFindings".into();
    call.resource = call.arn(&format!("product/{}/default", call.account));
    (request.path == ["findings", "import"]).then_some(import)
}

fn import(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (input, hub) = (request.json(), &mut world.security_hub);
    let findings = items(&input["Findings"]);
    if !(1..=100).contains(&findings.len()) {
        return Err(Refusal::new(400, "InvalidInputException", "A batch holds 1 to 100 findings."));
    }
    if !findings.iter().all(|finding| {
        finding["AwsAccountId"] == call.account && finding["ProductArn"] == call.resource
    }) {
        return Err(call.denied(Protocol::RestJson, ""));
    }
    let mut failed = Vec::new();
    for finding in findings {
        let id = text(&finding["Id"]);
        if hub.disabled {
            let message = format!("Account {} is not subscribed to AWS Security Hub", call.account);
            failed.push(json!({"Id": id, "ErrorCode": "InvalidAccess", "ErrorMessage": message}));
        } else if let Some(field) = invalid_field(finding) {
            let message = format!("Finding does not adhere to Amazon Finding Format: {field}");
            failed.push(json!({"Id": id, "ErrorCode": "InvalidInput", "ErrorMessage": message}));
        } else if hub
            .findings
            .get(id)
            .is_none_or(|old| time(&old["UpdatedAt"]) < time(&finding["UpdatedAt"]))
        {
            hub.findings.insert(id.to_owned(), finding.clone());
        }
    }
    Ok(Reply::json(json!({
        "SuccessCount": findings.len() - failed.len(), "FailedCount": failed.len(), "FailedFindings": failed,
    })))
}

fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}

fn invalid_field(finding: &Value) -> Option<&'static str> {
    let fits =
        |value: &Value, most| !text(value).trim().is_empty() && text(value).chars().count() <= most;
    let one_of =
        |value: &Value, allowed: &[&str]| value.is_null() || allowed.contains(&text(value));
    let provided = |name| finding["FindingProviderFields"].get(name).unwrap_or(&finding[name]);
    let (resources, remediation) =
        (items(&finding["Resources"]), &finding["Remediation"]["Recommendation"]["Text"]);
    let is_resource = |resource: &Value| {
        fits(&resource["Type"], 256)
            && fits(&resource["Id"], 512)
            && one_of(&resource["Partition"], &["aws", "aws-cn", "aws-us-gov"])
    };
    let are_product_fields = finding["ProductFields"].as_object().is_none_or(|fields| {
        fields.len() <= 50
            && fields.iter().all(|(name, value)| name.len() <= 128 && fits(value, 2048))
    });
    let labels = ["INFORMATIONAL", "LOW", "MEDIUM", "HIGH", "CRITICAL"];
    let checks = [
        ("size", finding.to_string().len() <= 240_000),
        ("SchemaVersion", finding["SchemaVersion"] == "2018-10-08"),
        ("Id", fits(&finding["Id"], 512)),
        ("GeneratorId", fits(&finding["GeneratorId"], 512)),
        ("Title", fits(&finding["Title"], 256)),
        ("Description", fits(&finding["Description"], 1024)),
        ("CreatedAt", time(&finding["CreatedAt"]).is_some()),
        ("UpdatedAt", time(&finding["UpdatedAt"]).is_some()),
        ("Severity", labels.contains(&text(&provided("Severity")["Label"]))),
        ("Types", (1..=50).contains(&items(provided("Types")).len())),
        ("Resources", (1..=32).contains(&resources.len()) && resources.iter().all(is_resource)),
        ("Remediation", remediation.is_null() || fits(remediation, 512)),
        ("ProductFields", are_product_fields),
        ("RecordState", one_of(&finding["RecordState"], &["ACTIVE", "ARCHIVED"])),
    ];
    checks.into_iter().find(|(_, is_valid)| !is_valid).map(|(field, _)| field)
}
