//! CloudTrail's event history, and the events that EKS calls leave in it.

use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use super::eks::epoch;
use super::{page_size, require_region};
use crate::support::builders::{ClusterId, UUID, account_of, principal_name};
use crate::support::call::{Call, Context, Handler};
use crate::support::time;
use crate::support::wire::{Answer, Refusal, Reply, Request, items, text};

/// The record of an EKS call that a session of `role` has just made.
/// `parameters` are those of the request, such as `principalArn`, without the cluster's name.
pub(crate) fn trail_event(
    cluster: &ClusterId,
    name: &str,
    role: &str,
    session: &str,
    mut parameters: Value,
) -> Value {
    const IN_PATH: &AsciiSet = &CONTROLS.add(b':').add(b'/');
    parameters["name"] = json!(cluster.name);
    // Only the creation has the ARN in its body. The others have it in the URL, and log it so.
    if let Some(arn) = parameters["principalArn"].as_str().filter(|_| name != "CreateAccessEntry") {
        parameters["principalArn"] = json!(utf8_percent_encode(arn, IN_PATH).to_string());
    }
    let (now, account, role_name) = (Timestamp::now(), account_of(role), principal_name(role));
    json!({
        "eventVersion": "1.09",
        "userIdentity": {
            "type": "AssumedRole", "principalId": format!("AROAFAKE:{session}"), "accountId": account,
            "arn": format!("arn:{}:sts::{account}:assumed-role/{role_name}/{session}", cluster.partition()),
            "sessionContext": {"sessionIssuer": {"type": "Role", "arn": role, "accountId": account, "userName": role_name}},
        },
        "eventTime": format!("{now:.0}"), "eventSource": "eks.amazonaws.com", "eventName": name,
        "awsRegion": cluster.region, "sourceIPAddress": "192.0.2.10", "userAgent": "aws-cli/2.32.0",
        "requestParameters": parameters, "responseElements": null, "requestID": UUID,
        "eventID": format!("event-{}", now.as_nanosecond()), "readOnly": false, "eventType": "AwsApiCall",
        "managementEvent": true, "recipientAccountId": cluster.account, "eventCategory": "Management",
    })
}

/// A `trail_event` as EventBridge hands it to a Lambda.
pub(crate) fn eventbridge_event(detail: &Value) -> Value {
    json!({
        "version": "0", "id": detail["eventID"], "detail-type": "AWS API Call via CloudTrail", "source": "aws.eks",
        "account": detail["recipientAccountId"], "time": detail["eventTime"], "region": detail["awsRegion"],
        "resources": [], "detail": detail,
    })
}

pub(super) fn route(_: &Request, call: &mut Call) -> Option<Handler> {
    (call.operation == "LookupEvents").then_some(lookup_events)
}

fn lookup_events(Context { world, call, request, .. }: &mut Context) -> Answer {
    require_region(world, call)?;
    let input = request.json();
    let wanted = match items(&input["LookupAttributes"]) {
        [] => None,
        [attribute] => Some((text(&attribute["AttributeKey"]), &attribute["AttributeValue"])),
        _ => {
            return Err(Refusal::new(
                400,
                "InvalidLookupAttributesException",
                "Give one attribute at most.",
            ));
        }
    };
    let range =
        input["StartTime"].as_f64().unwrap_or(0.0)..=input["EndTime"].as_f64().unwrap_or(f64::MAX);
    // EKS's events list no resources, so a search by resource finds nothing.
    let mut events: Vec<Value> = (world.accounts[&call.account].regions[&call.region].trail.iter().rev())
        .map(|event| json!({
            "EventId": event["eventID"], "EventName": event["eventName"], "EventSource": event["eventSource"],
            "ReadOnly": event["readOnly"].to_string(), "EventTime": epoch(time(text(&event["eventTime"]))),
            "Username": principal_name(text(&event["userIdentity"]["arn"])), "Resources": [],
            "CloudTrailEvent": event.to_string(),
        }))
        .filter(|event| wanted.is_none_or(|(key, value)| event[key] == *value))
        .filter(|event| range.contains(&seconds(event)))
        .collect();
    events.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
    let size = page_size(input["MaxResults"].as_u64(), 50, 50)?;
    let (page, next) = world.paging.page(events, input["NextToken"].as_str(), size)?;
    Ok(Reply::json(json!({"Events": page, "NextToken": next})))
}

fn seconds(event: &Value) -> f64 {
    event["EventTime"].as_f64().unwrap_or_default()
}
