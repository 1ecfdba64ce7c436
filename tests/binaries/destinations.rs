//! What each destination receives, and what happens when it fails.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{
    Cli, Cluster, ClusterId, Entry, Fake, Fault, HUB, MEMBER, Message, Mode, REGION, Row,
    WEBHOOK_SECRET, When, role,
};

/// Gives the cluster one high finding: an admin in aws-auth whose entry only lets it view.
fn with_conflict(cluster: Cluster, name: &str) -> Cluster {
    let arn = cluster.id.role(name);
    cluster.row(Row::admin(&arn)).entry(Entry::viewer(&arn))
}

fn fake_with_conflicts(count: usize) -> (Fake, ClusterId) {
    let fake = Fake::start();
    let names = (0..count).map(|number| format!("Ops{number}"));
    let healthy = Cluster::healthy("prod", Mode::Dual);
    let prod = fake.add(names.fold(healthy, |cluster, name| with_conflict(cluster, &name)));
    (fake, prod)
}

fn scan(fake: &Fake, destination: &str) -> Cli {
    fake.cli(&format!("scan --state state --alert-on high {destination}"))
}

fn event_ids(messages: &[Message]) -> BTreeSet<String> {
    messages.iter().map(|message| message.json()["event_id"].to_string()).collect()
}

#[test]
fn sns_gets_the_finding_of_the_report_with_attributes_to_filter_on() {
    let (fake, prod) = fake_with_conflicts(1);
    let topic = fake.topic("alerts");
    let report = scan(&fake, &format!("--topic-arn {topic}")).json().exits(1);

    let [message] = fake.take_published(&topic).try_into().unwrap();
    assert_eq!(&message.json()["finding"], report.finding("dual-conflict"));
    assert_eq!(message.json()["cluster"], prod.arn());
    for (name, value) in [("severity", "high"), ("rule", "dual-conflict"), ("account", HUB)] {
        assert_eq!(message.attributes[name], value);
    }
}

#[test]
fn a_topic_and_a_secret_are_called_in_their_own_regions() {
    let (fake, _) = fake_with_conflicts(1);
    let topic = fake.topic("alerts").replace(REGION, "eu-west-1");
    let secret = fake.secret("slack", "").replace(REGION, "eu-west-2");
    let value = json!({ "url": fake.slack_webhook("ops") }).to_string();
    fake.world().topics.entry(topic.clone()).or_default();
    fake.world().secrets.insert(secret.clone(), value);

    scan(&fake, &format!("--topic-arn {topic} --slack-webhook {secret}")).run().exits(1);
    assert_eq!((fake.take_published(&topic).len(), fake.take_slack("ops").len()), (1, 1));
}

#[test]
fn many_alerts_each_arrive_once_through_failed_entries_and_failed_calls() {
    let (fake, _) = fake_with_conflicts(120);
    let topic = fake.topic("alerts");
    fake.world().topics.get_mut(&topic).unwrap().failing_entries = 3;
    fake.inject(When::service("sns").nth(3), Fault::Throttled);
    fake.inject(When::service("sns").nth(6), Fault::ServerError);
    scan(&fake, &format!("--topic-arn {topic}")).run().exits(1);

    let messages = fake.take_published(&topic);
    assert_eq!((messages.len(), event_ids(&messages).len()), (120, 120));
    assert!(fake.count(When::service("sns")) < 20, "they go in batches");
}

#[test]
fn what_arrived_before_a_topic_failed_is_not_sent_again() {
    let (fake, _) = fake_with_conflicts(25);
    let topic = fake.topic("alerts");
    let destination = format!("--topic-arn {topic}");
    fake.inject(When::service("sns").starting_at(2), Fault::Denied);
    scan(&fake, &destination).run().exits(2).complains("Allow the auditor sns:Publish");
    let first = event_ids(&fake.take_published(&topic));

    fake.heal();
    scan(&fake, &destination).run().exits(1);
    let second = event_ids(&fake.take_published(&topic));
    assert_eq!((first.len(), second.len()), (10, 15));
    assert!(first.is_disjoint(&second));
}

#[test]
fn a_fifo_topic_keeps_order_and_drops_a_repeat() {
    let (fake, prod) = fake_with_conflicts(1);
    let topic = fake.topic("alerts.fifo");
    let destination = format!("--topic-arn {topic}");
    fake.inject(When::service("sns"), Fault::Error(400, "KMSAccessDenied"));
    scan(&fake, &destination).run().exits(2).complains("kms:GenerateDataKey");

    fake.heal();
    fake.edit(&prod, |cluster| cluster.without_row(&role("Ops0")));
    fake.world().topics.get_mut(&topic).unwrap().failing_entries = 1;
    fake.inject(When::service("sns").nth(2), Fault::CutShort);
    scan(&fake, &destination).run().exits(0);

    let [new, resolved] = fake.take_published(&topic).try_into().unwrap();
    assert_eq!([&new.attributes["event"], &resolved.attributes["event"]], ["new", "resolved"]);
    assert_eq!(new.group_id, resolved.group_id);
}

#[test]
fn people_get_a_digest_first_and_then_one_message_for_one_cause() {
    let (fake, _) = fake_with_conflicts(8);
    let others = ["a", "b", "c"].map(|name| fake.add(Cluster::healthy(name, Mode::Dual)));
    let (email, chat, slack) = (fake.topic("email"), fake.topic("chat"), fake.slack_webhook("ops"));
    let all = format!("--email-topic-arn {email} --chat-topic-arn {chat} --slack-webhook {slack}");
    let each_gets_one_titled = |title: &str| {
        scan(&fake, &all).run().exits(1);
        let [email] = fake.take_published(&email).try_into().unwrap();
        let [chat] = fake.take_published(&chat).try_into().unwrap();
        let [slack]: [Value; 1] = fake.take_slack("ops").try_into().unwrap();
        assert_eq!(email.subject.unwrap(), format!("[EKS access] {title}"));
        assert_eq!(chat.json()["metadata"]["summary"], title);
        assert_eq!(slack["text"], title);
    };

    each_gets_one_titled("First scan: 8 findings from 8 causes");
    for id in &others {
        fake.edit(id, |cluster| cluster.row(Row::admin(&id.role("Ops0"))));
    }
    each_gets_one_titled("New (high) in 3 clusters: role/Ops0 became cluster admin");
}

#[test]
fn text_from_a_cluster_mentions_nobody() {
    let fake = Fake::start();
    let row = Row::new(&role("Ops"), "<!channel>", &["<!here>", "system:masters"]);
    fake.add(Cluster::healthy("prod", Mode::Dual).row(row).entry(Entry::viewer(&role("Ops"))));
    scan(&fake, &format!("--slack-webhook {}", fake.slack_webhook("ops"))).run().exits(1);

    let posted = Value::from(fake.take_slack("ops")).to_string();
    assert!(posted.contains("&lt;!") && !posted.contains("<!"), "{posted}");
}

#[test]
fn slack_is_left_alone_for_as_long_as_it_asks() {
    let (fake, _) = fake_with_conflicts(1);
    fake.inject(When::service("slack").times(1), Fault::Throttled);
    scan(&fake, &format!("--slack-webhook {}", fake.slack_webhook("ops"))).run().exits(1);

    let posts: Vec<_> = fake.calls().into_iter().filter(|call| call.service == "slack").collect();
    assert!(posts[1].at - posts[0].at >= Duration::from_secs(1));
    assert_eq!(fake.take_slack("ops").len(), 1);
}

#[test]
fn slack_failures_name_the_cause_but_never_the_webhook() {
    for (fault, cause, posts) in [
        (Fault::Error(410, "channel_is_archived"), "channel_is_archived", 1),
        (Fault::Error(400, "invalid_payload"), "invalid_payload", 1),
        (Fault::Error(404, WEBHOOK_SECRET), "HTTP 404", 1),
        (Fault::Garbage, "HTTP 200", 1),
        (Fault::CutShort, "no answer from Slack", 4),
    ] {
        let (fake, _) = fake_with_conflicts(1);
        let secret = fake.secret("slack", &fake.slack_webhook("ops"));
        fake.inject(When::service("slack"), fault);
        let scan = scan(&fake, &format!("--slack-webhook {secret}")).env("AUDITOR_LOG", "trace");
        scan.run().exits(2).complains(cause).never_mentions(WEBHOOK_SECRET);
        assert_eq!(fake.count(When::service("slack")), posts, "{cause}");
    }
}

#[test]
fn a_secret_that_holds_no_url_is_named_but_not_shown() {
    let (fake, _) = fake_with_conflicts(1);
    let secret = fake.secret("slack", WEBHOOK_SECRET);
    let failed = scan(&fake, &format!("--slack-webhook {secret}")).run().exits(2);
    failed.complains(&format!("{secret} does not hold")).never_mentions(WEBHOOK_SECRET);
}

#[test]
fn a_malformed_destination_is_refused_before_any_call() {
    let fake = Fake::start();
    let webhook = fake.slack_webhook("ops");
    for (destination, complaint) in [
        (format!("--topic-arn {webhook}"), "not the ARN of an SNS topic"),
        (format!("--chat-topic-arn {}:subscription", fake.topic("a")), "not the ARN of an SNS"),
        (format!("--slack-webhook {}", webhook.replace("http:", "ftp:")), "nor an https URL"),
    ] {
        let refused = scan(&fake, &destination).run().exits(2);
        refused.complains(complaint).never_mentions(WEBHOOK_SECRET);
    }
    assert_eq!(fake.count(When::any()), 0);
}

#[test]
fn a_destination_that_never_answers_is_given_up_and_holds_up_no_other() {
    let (fake, _) = fake_with_conflicts(1);
    let (topic, slack) = (fake.topic("alerts"), fake.slack_webhook("ops"));
    fake.inject(When::service("sns"), Fault::Hang);
    let failed = scan(&fake, &format!("--topic-arn {topic} --slack-webhook {slack}")).run();
    failed.exits(2).complains("did not answer in time");
    assert_eq!(fake.take_slack("ops").len(), 1);
}

#[test]
#[cfg_attr(not(feature = "security-hub"), ignore = "needs the security-hub feature")]
fn security_hub_gets_a_members_finding_once_it_is_enabled_and_archives_it() {
    let fake = Fake::start();
    let prod = Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Dual);
    let prod = fake.add(with_conflict(prod, "Ops"));
    fake.add(Cluster::healthy("unread", Mode::Dual).forbid("configmaps"));
    let imported = || {
        let all: Vec<_> = fake.world().security_hub.findings.values().cloned().collect();
        let [only]: [Value; 1] = all.try_into().unwrap();
        only
    };

    fake.world().security_hub.disabled = true;
    scan(&fake, "--org --security-hub").run().exits(2).complains("Enable Security Hub");

    fake.world().security_hub.disabled = false;
    scan(&fake, "--org --security-hub").run().exits(1);
    let finding = imported();
    assert_eq!([&finding["AwsAccountId"], &finding["RecordState"]], [HUB, "ACTIVE"]);
    assert_eq!(finding["Resources"][0]["Id"], prod.arn());

    fake.edit(&prod, |cluster| cluster.without_row(&prod.role("Ops")));
    scan(&fake, "--org --security-hub").run().exits(3);
    assert_eq!(imported()["RecordState"], "ARCHIVED");
}

#[test]
#[cfg_attr(not(feature = "security-hub"), ignore = "needs the security-hub feature")]
fn security_hub_takes_more_findings_than_fit_in_a_call() {
    let (fake, _) = fake_with_conflicts(101);
    scan(&fake, "--security-hub").run().exits(1);
    assert_eq!(fake.world().security_hub.findings.len(), 101);
}

#[test]
fn doctor_tries_every_destination_and_alerts_nobody() {
    let (fake, _) = fake_with_conflicts(1);
    let (topic, secret) = (fake.topic("alerts"), fake.secret("slack", &fake.slack_webhook("ops")));
    let hub = if cfg!(feature = "security-hub") { "--security-hub" } else { "" };
    let doctor = format!("doctor --topic-arn {topic} --slack-webhook {secret} {hub}");
    fake.cli(&doctor)
        .run()
        .exits(0)
        .prints("as invalid, not as denied")
        .prints("refused an empty test message, as a live");
    assert!(fake.take_published(&topic).is_empty() && fake.take_slack("ops").is_empty());
    assert!(fake.world().security_hub.findings.is_empty());

    fake.inject(When::service("sns"), Fault::Denied);
    fake.world().slack.clear();
    let failing = fake.cli(&doctor).run().exits(3);
    failing.prints("sns:Publish").prints("no_service").never_mentions(WEBHOOK_SECRET);
}
