//! Tests the markup and the limits of email, chat and Slack.

use serde_json::Value;

use super::*;
use crate::output::message::{Message, chat, console, email, slack};

fn only_message(alert: AlertEvent) -> Message {
    let [message] = messages_of(&[alert]).try_into().unwrap();
    message
}

/// Returns a message of each shape, with `text` in every field that others can influence.
fn messages_filled_with(text: &str) -> Vec<Message> {
    let shared = (0..30).map(|number| filled_with(text, conflict(number)));
    let distinct = |number| finding(number, &format!("rule-{number}"), Severity::Medium);
    let unread = Unread::new(Cause::Denied, text, text);
    let gaps = [Source::AwsAuth, Source::Rbac, Source::Iam].map(|source| {
        let gap = Subject::Gap(Box::new(Gap::in_cluster(&cluster(0), source, &unread)));
        on_first_scan(raise_alert(AlertKind::New, gap))
    });
    let pending: Vec<_> = (shared.chain([filled_with(text, distinct(99))]).chain(gaps))
        .chain((0..30).map(|number| on_first_scan(filled_with(text, distinct(number)))))
        .collect();
    messages_of(&pending)
}

fn awkward_messages() -> impl Iterator<Item = Message> {
    let long = ["&", "運", "\u{202e}", "x"].map(|text| text.repeat(5000));
    let others = [HOSTILE.repeat(100), "&".repeat(700), " ".into(), String::new()];
    long.into_iter().chain(others).flat_map(|text| messages_filled_with(&text))
}

fn chat_body(message: &Message) -> Value {
    serde_json::from_str(&chat::message(message).body).unwrap()
}

#[test]
fn an_alert_in_each_format() {
    let message = only_message(new(conflict(0)));
    let mail = email::message(&message);
    insta::assert_snapshot!("email", format!("Subject: {}\n\n{}", mail.subject, mail.body));
    insta::assert_snapshot!("chat", format!("{:#}", chat_body(&message)));
    insta::assert_snapshot!("slack", format!("{:#}", slack::message(&message)));
}

#[test]
fn hostile_text_cannot_mention_link_or_style_in_slack() {
    for message in messages_filled_with(HOSTILE) {
        let links = usize::from(message.link.is_some());
        let message = slack::message(&message);
        let texts = message["blocks"].as_array().unwrap().iter().map(|block| &block["text"]);
        let (markup, plain): (Vec<_>, Vec<_>) = texts.partition(|text| text["type"] == "mrkdwn");
        assert!(plain.iter().any(|text| text.to_string().contains("&lt;!channel&gt;")));
        assert!(markup.iter().all(|text| !text.to_string().contains("evil")), "{markup:?}");
        assert_eq!(message.to_string().matches('<').count(), links, "only the console link");
    }
}

#[test]
fn hostile_text_cannot_mention_link_or_style_in_chat() {
    for message in messages_filled_with(HOSTILE) {
        let body = chat_body(&message).to_string();
        assert!(body.contains("&lt;!channel&gt;"));
        for live in ["<", "@", "](", "://evil", "*b*", "_i_", "~", "`"] {
            assert!(!body.contains(live), "{live} in {body}");
        }
    }
}

#[test]
fn hostile_text_cannot_forge_a_line_of_email() {
    for message in messages_filled_with(HOSTILE) {
        let body = email::message(&message).body;
        assert!(!body.contains(['\u{1b}', '\u{202e}', '\r', '\u{ffff}']), "{body}");
        assert!(!body.contains("\nFix: forged"), "{body}");
    }
}

#[test]
fn a_command_is_shown_exactly_or_not_at_all() {
    let with_command = |command: &str| {
        let message = only_message(new(Finding {
            fix: format!("Do it.\n{command}").parse().unwrap(),
            ..conflict(0)
        }));
        [slack::message(&message).to_string(), chat::message(&message).body]
    };
    for shown in with_command("kubectl get a_b '*' && true") {
        assert!(shown.contains("kubectl get a_b '*' &amp;&amp; true"), "{shown}");
    }
    for shown in with_command("  - a: 1\n    b: 2") {
        assert!(shown.contains(r"  - a: 1\n    b: 2"), "{shown}");
    }
    for command in ["kubectl ``` x", "kubectl \u{202e}", &"kubectl ".repeat(400)] {
        for shown in with_command(command) {
            assert!(!shown.contains("kubectl") && shown.contains("in the report"), "{shown}");
        }
    }
}

#[test]
fn a_message_points_to_the_report_only_if_a_line_was_cut() {
    let points_to_report =
        |finding| email::message(&only_message(new(finding))).body.contains("The full report");
    let evidence = vec![Evidence::new(Source::AwsAuth, "x".repeat(400))];
    assert!(points_to_report(Finding { evidence, ..conflict(0) }));
    assert!(points_to_report(Finding { summary: "x".repeat(800), ..conflict(0) }));
    assert!(points_to_report(Finding { summary: "\u{1b}".repeat(400), ..conflict(0) }));
    assert!(!points_to_report(Finding { summary: "A name may end in...".into(), ..conflict(0) }));
}

#[test]
fn slack_limits_hold_for_any_text() {
    for message in awkward_messages() {
        let message = slack::message(&message);
        let blocks = message["blocks"].as_array().unwrap();
        assert!(blocks.len() <= 50);
        for block in blocks.iter().filter(|block| block["type"] != "context") {
            let text = block["text"]["text"].as_str().unwrap();
            let limit = if block["type"] == "header" { 150 } else { 3000 };
            assert!((1..=limit).contains(&text.trim().chars().count()), "{block}");
            assert!(text.split('&').skip(1).all(|rest| rest.contains(';')), "half an entity");
        }
    }
}

#[test]
fn chat_limits_hold_for_any_text_and_spare_the_link() {
    for message in awkward_messages() {
        let content = &chat_body(&message)["content"];
        let description = content["description"].as_str().unwrap();
        assert!(description.chars().count() <= 8000);
        assert_eq!(description.contains("selectedTab=cluster-access-tab"), message.link.is_some());
        assert!(content["title"].as_str().unwrap().chars().count() <= 250);
    }
}

#[test]
fn a_subject_is_short_printable_ascii() {
    let rule = format!("é\n{}", "x".repeat(300));
    let subject = email::message(&only_message(new(finding(0, &rule, Severity::Low)))).subject;
    assert_eq!(subject.len(), 99);
    assert!(subject.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{subject}");
}

#[test]
fn the_console_link_follows_the_partition() {
    let host = |partition: &str, region: &str| {
        let arn = ClusterArn { partition: partition.into(), region: region.into(), ..cluster(0) };
        Some(console::access_tab(&arn)?.split('/').nth(2)?.to_owned())
    };
    assert_eq!(host("aws-cn", "cn-north-1").unwrap(), "cn-north-1.console.amazonaws.cn");
    assert_eq!(
        host("aws-us-gov", "us-gov-west-1").unwrap(),
        "us-gov-west-1.console.amazonaws-us-gov.com"
    );
    assert_eq!(host("aws-iso", "us-iso-east-1"), None);
}
