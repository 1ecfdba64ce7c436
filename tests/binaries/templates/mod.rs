//! The shipped templates, held against what the Lambda really does.

mod alarms;
mod cloudformation;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use self::cloudformation::{Stack, each, text};
use crate::support::docs::repo_file;
use crate::support::iam_simulate::{are_allowed, simulation};
use crate::support::policies::Policies;
use crate::support::trust::pods;
use crate::support::{
    Api, Call, Cluster, Entry, Fake, Fault, HUB, MEMBER, Mode, REGION, Row, When,
    eventbridge_event, role, trail_event,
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
        ("EnableRelays", "true"),
        ("Bucket", "hub"),
        ("Bucket.Arn", "arn:aws:s3:::hub"),
        ("IdentityCenterAccountId", HUB),
        ("FindingsTopic", &findings),
        ("EmailTopic", &email),
        ("ChatTopic", &chat),
    ];
    Stack::new("template.yaml", HUB, &values)
}

fn variables_of(stack: &Stack, function: &str) -> Vec<(String, String)> {
    let variables = stack.get(&format!("/Resources/{function}/Properties/Environment/Variables"));
    variables
        .as_object()
        .expect("a map of variables")
        .iter()
        .map(|(name, value)| (name.clone(), text(value)))
        .collect()
}

/// Makes the function use every permission. Returns its calls that need one, and the policies of its
/// role.
fn every_call() -> (Vec<Call>, Vec<Value>) {
    let fake = Fake::start();
    let stack = hub_stack(&fake);
    let clusters = [HUB, MEMBER].map(|account| {
        let cluster = Cluster::healthy_in(account, REGION, "prod", Mode::Dual);
        let argo = cluster.id.role("Argo");
        let people = fake.world().permission_set(account, "Ops");
        fake.world().assign(&people, Some("ops"), &["ana"]);
        let cluster = cluster.entry(Entry::viewer(&people)).logging_sign_ins(0..2);
        let cluster = cluster.private().api(Api::Healthy);
        let pod = cluster.id.role("Pod");
        fake.world().trust(&pod, &[pods()]);
        let cluster = cluster.entry(Entry::viewer(&pod)).pod_identity(json!({}));
        fake.world().permit(&cluster.id.role("Power"), Policies::power_user());
        let cluster = cluster.oidc_provider(json!({}));
        fake.add(cluster.capability(&argo).audited(&role("Admin"), "ana"))
    });
    let _relays = clusters.each_ref().map(|cluster| fake.relay(&[cluster]));
    let variables = variables_of(&stack, "Function");
    let lambda =
        fake.lambda(&variables.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>());
    for account in [HUB, MEMBER] {
        let details = When::operation("GetAccountAuthorizationDetails").account(account);
        fake.inject(details.times(1), Fault::Denied);
    }
    lambda.invoke(&json!({})).response();
    // With this many units, SCPs are listed by policy and not by target.
    fake.world().account(MEMBER).units =
        "abcdefghijk".chars().map(|it| &*format!("ou-{it}").leak()).collect();
    for id in &clusters {
        let (row, entry) = (Row::admin(&id.role("New")), Entry::viewer(&id.role("Newer")));
        fake.edit(id, |cluster| cluster.row(row).entry(entry).audited(&role("Admin"), "ana"));
    }
    let long_gone = include_str!("../../fixtures/state/v1/deleted.json");
    fake.world()
        .bucket("hub")
        .put(&format!("state/clusters/aws/{HUB}/{REGION}/gone.json"), long_gone);
    let run = &lambda.invoke(&json!({"step": "plan"})).response()["run"];
    for shard in [0, 1] {
        lambda.invoke(&json!({"step": "shard", "run": run, "shard": shard})).response();
    }
    assert_eq!(lambda.invoke(&json!({"step": "merge", "run": run})).response()["gaps"], 0);

    // Kubernetes and Slack are not IAM's to allow, and GetCallerIdentity needs no permission.
    let mut calls = fake.calls();
    calls.retain(|call| !["", "sts:GetCallerIdentity"].contains(&&*call.action));
    let policies = each(&stack.template["Resources"]["HubRole"]["Properties"]["Policies"]);
    let own = policies.iter().filter(|policy| policy["PolicyName"] != "aws-on-behalf");
    (calls, own.map(|policy| stack.evaluate(policy)).filter(Value::is_object).collect())
}

fn member_policies(administrator: &str, relays: &str) -> Vec<Value> {
    let given = [("IdentityCenterAccountId", administrator), ("EnableRelays", relays)];
    let member = Stack::new("infra/member-role.yaml", MEMBER, &given);
    each(&member.get("/Resources/MemberRole/Properties/Policies")).to_vec()
}

/// iam-simulate also refuses a resource whose ARN is not of a kind that the action takes.
#[test]
#[ignore = "needs iam-simulate"]
fn iam_simulate_agrees_that_the_roles_allow_every_call() {
    let (calls, of_hub) = every_call();
    let of_member = member_policies(HUB, "true");
    let distinct: BTreeSet<_> =
        calls.iter().map(|it| (&it.account, &it.action, &it.resource)).collect();
    let mut simulations = Vec::new();
    for (account, action, resource) in &distinct {
        let policies = if *account == HUB { &of_hub } else { &of_member };
        let documents: Vec<_> = policies.iter().map(|it| it["PolicyDocument"].clone()).collect();
        let caller = format!("arn:aws:iam::{account}:role/Auditor");
        // The other account's consent is its trust policy, which another test checks.
        let is_assuming = *action == "sts:AssumeRole";
        let owner = resource.split(':').nth(4).filter(|_| is_assuming).unwrap_or(account);
        let mut call = simulation(&caller, action, (resource, owner), &documents);
        if is_assuming {
            let trust = crate::support::trust::allow(&caller);
            call["resourcePolicy"] = json!({"Version": "2012-10-17", "Statement": [trust]});
            call["request"]["contextVariables"] = json!({"aws:ResourceOrgID": "o-0123456789"});
        }
        simulations.push(call);
    }
    let answers = distinct.iter().zip(are_allowed(&simulations));
    let refused: Vec<_> = answers.filter(|(_, is_allowed)| !is_allowed).collect();
    assert!(refused.is_empty() && distinct.len() > 50, "{refused:?}");
    let write = simulation(
        &role("Auditor"),
        "iam:CreateUser",
        (&crate::support::user("x"), HUB),
        &[of_hub[0]["PolicyDocument"].clone()],
    );
    assert_eq!(are_allowed(&[write]), [false]);
}

#[test]
fn the_policies_allow_every_call_and_nothing_that_is_never_called() {
    let (calls, of_hub) = every_call();
    let by =
        |account: &str| -> Vec<_> { calls.iter().filter(|call| call.account == account).collect() };
    assert_exactly_enough(&of_hub.iter().flat_map(allowed).collect(), &by(HUB));
    let of_member = |administrator, relays| -> BTreeSet<_> {
        member_policies(administrator, relays).iter().flat_map(allowed).collect()
    };
    assert_exactly_enough(&of_member(HUB, "true"), &by(MEMBER));
    let least = of_member("", "false");
    assert_eq!(of_member(HUB, "false"), least);
    assert_eq!(of_member(MEMBER, "false").len(), least.len() + 7);
    assert_eq!(of_member("", "true").len(), least.len() + 1);
}

#[test]
fn a_deployment_with_no_parameters_scans_its_own_account() {
    let fake = Fake::start();
    fake.bucket("hub");
    fake.add(Cluster::healthy("prod", Mode::ConfigMap));
    let topic = fake.topic("findings");
    let stack = Stack::new("template.yaml", HUB, &[("Bucket", "hub"), ("FindingsTopic", &topic)]);
    let variables = variables_of(&stack, "Function");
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

#[test]
fn the_triggers_are_created_last_with_any_options() {
    let options = [
        ("OrganizationId", "o-0123456789"),
        ("AccountIds", MEMBER),
        ("ChangeAlertRegions", REGION),
        ("AlertEmail", "team@example.com"),
        ("EnableChatTopic", "true"),
        ("StackSetTargets", "r-a1b2"),
        ("ShardSize", "1"),
    ];
    for bits in 0..(1_u32 << options.len()) {
        let chosen = (0..options.len()).filter(|index| (bits >> index) & 1 == 1);
        let given: Vec<_> = chosen.map(|index| options[index]).collect();
        let graph = Stack::new("template.yaml", HUB, &given).dependencies();
        for name in graph.values().flatten() {
            assert!(graph.contains_key(name), "{name} is needed but absent with {given:?}");
        }
        let not_created_before = |id: &str| -> Vec<String> {
            let mut rest = graph.clone();
            let mut pending = graph[id].clone();
            while let Some(name) = pending.pop_first() {
                pending.extend(rest.remove(&name).unwrap_or_default());
            }
            rest.into_keys().collect()
        };
        assert_eq!(not_created_before("Schedule"), ["Schedule"], "{given:?}");
        if graph.contains_key("ChangeMapping") {
            let triggers = ["ChangeMapping", "Schedule"];
            assert_eq!(not_created_before("ChangeMapping"), triggers, "{given:?}");
        }
    }
}

/// Lambda timestamps an error with the start of its invocation.
#[test]
fn the_failure_alarm_covers_an_invocation_that_times_out() {
    let stack = Stack::new("template.yaml", HUB, &[]);
    let seconds = |pointer: &str| text(&stack.get(pointer)).parse::<u32>().expect("a number");
    let timeout = seconds("/Resources/Function/Properties/Timeout");
    assert!(seconds("/Resources/ScanFailedAlarm/Properties/Period") >= timeout + 300);
}

fn machine_states() -> Value {
    let definition = repo_file("infra/state-machine.asl.json");
    serde_json::from_str::<Value>(&definition).expect("JSON")["States"].take()
}

#[test]
fn every_step_retries_lambda_service_errors_and_timeouts() {
    let states = machine_states();
    let shard = &states["ScanShards"]["ItemProcessor"]["States"]["ScanShard"];
    for step in [&states["Plan"], shard, &states["Merge"]] {
        let retriers = each(&step["Retry"]).iter();
        let retried: BTreeSet<_> =
            retriers.flat_map(|retrier| each(&retrier["ErrorEquals"])).map(text).collect();
        for error in [
            "Lambda.AWSLambdaException",
            "Lambda.ClientExecutionTimeoutException",
            "Lambda.SdkClientException",
            "Lambda.ServiceException",
            "Lambda.TooManyRequestsException",
            "Lambda.Unknown",
            "Sandbox.Timedout",
        ] {
            assert!(retried.contains(error), "{error} is not retried in {step}");
        }
    }
}

/// A Distributed Map collects its children's outputs even if `ResultPath` discards them.
#[test]
fn the_size_of_the_map_result_cannot_prevent_the_merge() {
    let states = machine_states();
    let map = &states["ScanShards"];
    assert_eq!(map["ItemProcessor"]["States"]["ScanShard"]["OutputPath"], "$.shard");
    let to_merge = each(&map["Catch"]).iter().filter(|catcher| catcher["Next"] == "Merge");
    let caught: Vec<_> =
        to_merge.flat_map(|catcher| each(&catcher["ErrorEquals"])).map(text).collect();
    assert_eq!(caught, ["States.DataLimitExceeded", "States.ALL"]);
}

#[test]
fn the_deployment_page_says_where_an_opt_in_region_must_be_enabled() {
    let page = repo_file("docs/deployment.md");
    let mut lines = page.lines().filter(|line| line.contains("opt-in Region"));
    assert!(lines.any(|line| line.contains("enabled in the management account")));
}
