//! The stack's alarms, from CloudWatch's notification to each destination.

use serde_json::{Value, json};

use super::cloudformation::{Stack, each, text};
use super::{allowed, assert_exactly_enough, hub_stack, variables_of};
use crate::support::{Fake, Fault, HUB, Lambda, WEBHOOK_SECRET, When, slack_text};

const DESCRIPTION: &str = "No scan has succeeded. <!channel> See <https://example.com|the log>.";

/// The forwarder of a stack with every option on. Its config file adds the channel `payments`.
fn forwarder(fake: &Fake, more_config: &str) -> Lambda {
    let stack = hub_stack(fake);
    let config = format!(
        "{more_config}\ndestinations:\n  payments: {{slack: '{}'}}\n  same: {{email: '{}'}}\n",
        fake.slack_webhook("payments"),
        fake.topic("email"),
    );
    fake.world().bucket("settings").put("auditor.yaml", config);
    let mut variables = variables_of(&stack, "AlarmFunction");
    let handler = text(&stack.get("/Resources/AlarmFunction/Properties/Handler"));
    variables.push(("_HANDLER".to_owned(), handler));
    fake.lambda(&variables.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>())
}

fn notification(fake: &Fake, from: &str, to: &str) -> Value {
    let message = json!({
        "AlarmName": "hub-scan-missing",
        "AlarmDescription": DESCRIPTION,
        "OldStateValue": from,
        "NewStateValue": to,
        "StateChangeTime": "2026-03-02T12:00:00.123+0000",
    });
    json!({"Records": [{"Sns": {"TopicArn": fake.topic("alarms"), "Message": message.to_string()}}]})
}

/// How many messages the two channels, and the JSON, email and chat topics got.
fn received(fake: &Fake) -> ([usize; 2], [usize; 3]) {
    (
        ["team", "payments"].map(|channel| fake.take_slack(channel).len()),
        ["findings", "email", "chat"].map(|name| fake.take_published(&fake.topic(name)).len()),
    )
}

#[test]
fn every_alarm_and_its_recovery_go_to_the_forwarder_which_no_alarm_watches() {
    let given = [("AlarmTopic", "alarms"), ("AlarmFunction.Arn", "forwarder")];
    let stack = Stack::new("template.yaml", HUB, &given);
    let subscription = stack.get("/Resources/AlarmSubscription/Properties");
    assert_eq!([&subscription["TopicArn"], &subscription["Endpoint"]], ["alarms", "forwarder"]);
    let resources = stack.template["Resources"].as_object().expect("resources").values();
    let alarms: Vec<_> = resources.filter(|it| it["Type"] == "AWS::CloudWatch::Alarm").collect();
    assert_eq!(alarms.len(), 4);
    for alarm in alarms {
        for actions in ["AlarmActions", "OKActions"] {
            assert_eq!(stack.evaluate(&alarm["Properties"][actions]), json!(["alarms"]), "{alarm}");
        }
        assert!(!alarm["Properties"].to_string().contains("AlarmFunction"), "{alarm}");
    }
}

#[test]
fn an_alarm_and_its_recovery_reach_each_destination_once() {
    let fake = Fake::start();
    let lambda = forwarder(&fake, "");
    lambda.invoke(&notification(&fake, "INSUFFICIENT_DATA", "OK")).response();
    assert_eq!(received(&fake), ([0, 0], [0, 0, 0]));
    lambda.invoke(&notification(&fake, "OK", "ALARM")).response();
    assert_eq!(received(&fake), ([1, 1], [1, 0, 0]), "CloudWatch itself tells email and chat");
    lambda.invoke(&notification(&fake, "ALARM", "OK")).response();
    assert_eq!(received(&fake), ([1, 1], [1, 1, 1]));

    let stack = hub_stack(&fake);
    let policies = each(&stack.template["Resources"]["AlarmRole"]["Properties"]["Policies"]);
    let calls = fake.calls();
    let calls: Vec<_> = calls.iter().filter(|call| !call.action.is_empty()).collect();
    assert_exactly_enough(&allowed(&stack.evaluate(&policies[0])), &calls);
}

#[test]
fn an_alarm_says_what_is_wrong_and_its_text_stays_text() {
    let fake = Fake::start();
    forwarder(&fake, "").invoke(&notification(&fake, "OK", "ALARM")).response();
    let message = &fake.take_slack("team")[0];
    assert!(slack_text(message).contains("No scan has succeeded."), "{message}");
    assert!(!message.to_string().contains('<'), "{message}");
    let event = &fake.take_events(&fake.topic("findings"))[0];
    let fields = ["type", "event", "time"].map(|field| &event[field]);
    assert_eq!(fields, ["alarm", "new", "2026-03-02T12:00:00.123Z"]);
    assert_eq!(event["alarm"], json!({"name": "hub-scan-missing", "description": DESCRIPTION}));
}

#[test]
fn a_broken_config_file_keeps_no_alarm_from_the_destinations_that_can_be_read() {
    let fake = Fake::start();
    let alarm = notification(&fake, "OK", "ALARM");
    for broken in ["no_such_key: 1", "mutes: [{rule: 'unclosed"] {
        forwarder(&fake, broken).invoke(&alarm).response();
        assert_eq!(received(&fake), ([1, 1], [1, 0, 0]), "{broken}");
    }
    let lambda = forwarder(&fake, "");
    fake.world().bucket("settings").objects.clear();
    assert_eq!(lambda.invoke(&alarm).error()["errorType"], "BadConfiguration");
    assert_eq!(received(&fake), ([1, 0], [1, 0, 0]));
}

#[test]
fn a_retry_sends_an_alarm_only_where_it_did_not_arrive() {
    let fake = Fake::start();
    let (lambda, alarm) = (forwarder(&fake, ""), notification(&fake, "OK", "ALARM"));
    fake.inject(When::service("slack"), Fault::Denied);
    let failed = lambda.invoke(&alarm);
    assert_eq!(failed.error()["errorType"], "DeliveryFailed");
    assert!(!format!("{}{}", failed.error(), failed.output).contains(WEBHOOK_SECRET));
    assert_eq!(received(&fake), ([0, 0], [1, 0, 0]));
    fake.heal();
    lambda.invoke(&alarm).response();
    assert_eq!(received(&fake), ([1, 1], [0, 0, 0]));
}
