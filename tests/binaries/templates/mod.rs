//! The shipped templates, held against what the Lambda really does.

mod cloudformation;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use self::cloudformation::{Stack, each, text};
use crate::support::{
    Call, Cluster, Entry, Fake, HUB, MEMBER, Mode, REGION, Row, When, eventbridge_event, role,
    trail_event,
};

/// Each action with each resource pattern that it is allowed on.
fn allowed(policy: &Value) -> BTreeSet<(String, String)> {
    let mut pairs = BTreeSet::new();
    for statement in each(&policy["PolicyDocument"]["Statement"]) {
        assert_eq!(statement["Effect"], "Allow");
        for action in each(&statement["Action"]) {
            pairs.extend(each(&statement["Resource"]).iter().map(|on| (text(action), text(on))));
        }
    }
    pairs
}

fn assert_exactly_enough(permissions: &BTreeSet<(String, String)>, calls: &[&Call]) {
    assert!(!calls.is_empty(), "the function made no call");
    for call in calls {
        let permits = |(action, on): &(String, String)| {
            *action == call.action && WildMatch::new(on).matches(&call.resource)
        };
        assert!(
            permissions.iter().any(permits),
            "{} on {} is not allowed",
            call.action,
            call.resource
        );
    }
    for (action, _) in permissions {
        assert!(calls.iter().any(|call| call.action == *action), "{action} is never used");
    }
}

/// The hub with every option on.
fn hub_stack(fake: &Fake) -> Stack {
    let [findings, email, chat] = ["findings", "email", "chat"].map(|name| fake.topic(name));
    let secret = fake.secret("slack", &fake.slack_webhook("team"));
    fake.bucket("hub");
    fake.world().bucket("settings").put("auditor.yaml", "alert_on: medium\n");
    let security_hub = cfg!(feature = "security-hub").to_string();
    let values = [
        ("OrganizationId", "o-0123456789"),
        ("ConfigUrl", "s3://settings/auditor.yaml"),
        ("AlertEmail", "team@example.com"),
        ("EnableChatTopic", "true"),
        ("EnableSecurityHub", &security_hub),
        ("SlackWebhookSecretArn", &secret),
        ("ShardSize", "1"),
        ("Bucket", "hub"),
        ("Bucket.Arn", "arn:aws:s3:::hub"),
        ("FindingsTopic", &findings),
        ("EmailTopic", &email),
        ("ChatTopic", &chat),
    ];
    Stack::new("template.yaml", HUB, &values)
}

fn function_variables(stack: &Stack) -> Vec<(String, String)> {
    let variables = stack.get("/Resources/Function/Properties/Environment/Variables");
    variables
        .as_object()
        .expect("a map of variables")
        .iter()
        .map(|(name, value)| (name.clone(), text(value)))
        .collect()
}

#[test]
fn the_policies_allow_every_call_and_nothing_that_is_never_called() {
    let fake = Fake::start();
    let stack = hub_stack(&fake);
    let clusters = [HUB, MEMBER].map(|account| {
        let cluster = Cluster::healthy_in(account, REGION, "prod", Mode::Dual);
        let argo = cluster.id.role("Argo");
        fake.add(cluster.capability("argo", "ARGOCD", &argo).audited(&role("Admin"), "ana"))
    });
    let variables = function_variables(&stack);
    let lambda =
        fake.lambda(&variables.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>());
    lambda.invoke(&json!({})).response();
    for id in &clusters {
        let (row, entry) = (Row::admin(&id.role("New")), Entry::viewer(&id.role("Newer")));
        fake.edit(id, |cluster| cluster.row(row).entry(entry).audited(&role("Admin"), "ana"));
    }
    let run = &lambda.invoke(&json!({"step": "plan"})).response()["run"];
    for shard in [0, 1] {
        lambda.invoke(&json!({"step": "shard", "run": run, "shard": shard})).response();
    }
    assert_eq!(lambda.invoke(&json!({"step": "merge", "run": run})).response()["gaps"], 0);

    // Kubernetes and Slack are not IAM's to allow, and GetCallerIdentity needs no permission.
    let calls = fake.calls();
    let by = |account: &str| -> Vec<_> {
        let needs_permission =
            |call: &&Call| !["", "sts:GetCallerIdentity"].contains(&&*call.action);
        calls.iter().filter(needs_permission).filter(|call| call.account == account).collect()
    };
    let policies = each(&stack.template["Resources"]["HubRole"]["Properties"]["Policies"]);
    let own = policies.iter().filter(|policy| policy["PolicyName"] != "aws-on-behalf");
    assert_exactly_enough(
        &own.flat_map(|policy| allowed(&stack.evaluate(policy))).collect(),
        &by(HUB),
    );
    let member = Stack::new("infra/member-role.yaml", MEMBER, &[]);
    let policies = member.get("/Resources/MemberRole/Properties/Policies");
    assert_exactly_enough(&each(&policies).iter().flat_map(allowed).collect(), &by(MEMBER));
}

#[test]
fn a_deployment_with_no_parameters_scans_its_own_account() {
    let fake = Fake::start();
    fake.bucket("hub");
    fake.add(Cluster::healthy("prod", Mode::ConfigMap));
    let topic = fake.topic("findings");
    let variables = function_variables(&Stack::new(
        "template.yaml",
        HUB,
        &[("Bucket", "hub"), ("FindingsTopic", &topic)],
    ));
    let lambda =
        fake.lambda(&variables.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>());
    let answer = lambda.invoke(&json!({})).response();
    assert_eq!((&answer["clusters_read"], &answer["gaps"]), (&json!(1), &json!(0)));
    assert_eq!(fake.take_events(&topic)[0]["finding"]["rule"], "config-map-only");
    assert_eq!(fake.count(When::service("organizations")), 0);
}

#[test]
fn the_member_role_trusts_only_the_hub_role_inside_the_organization() {
    let given =
        [("HubAccountId", HUB), ("OrganizationId", "o-0123456789"), ("ExternalId", "s3cret")];
    let member = Stack::new("infra/member-role.yaml", MEMBER, &given);
    let statements =
        member.get("/Resources/MemberRole/Properties/AssumeRolePolicyDocument/Statement");
    let [trust] = each(&statements) else { panic!("one statement") };
    assert_eq!(trust["Principal"], json!({"AWS": format!("arn:aws:iam::{HUB}:root")}));
    let condition = json!({
        "ArnLike": {"aws:PrincipalArn": role("EksAccessAuditorHub")},
        "StringEquals": {"aws:PrincipalAccount": HUB, "aws:PrincipalOrgID": "o-0123456789", "sts:ExternalId": "s3cret"},
    });
    assert_eq!(trust["Condition"], condition);
}

#[test]
fn every_event_that_the_rules_forward_starts_a_rescan() {
    let forwarding = Stack::new("infra/event-forwarding.yaml", MEMBER, &[]);
    let fake = Fake::start();
    let prod = fake.add(Cluster::healthy("prod", Mode::Api));
    let lambda = fake.lambda(&[]);
    let names =
        forwarding.get("/Resources/ForwardingRule/Properties/EventPattern/detail/eventName");
    assert_eq!(each(&names).len(), 10);
    for name in each(&names) {
        let event =
            eventbridge_event(&trail_event(&prod, &text(name), &role("Admin"), "ana", json!({})));
        assert_eq!(lambda.invoke(&event).response()["clusters"], 1, "{name}");
    }
}
