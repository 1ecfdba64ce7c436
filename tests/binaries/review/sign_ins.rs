//! `--unused-after`.

use super::*;
use crate::support::{ClusterId, Fault, HUB, LogGroup, When, days_ago, user};

const ON: &str = "--unused-after 90d --state state";
const STATE: &str = "state/clusters/aws/111111111111/us-east-1/prod.json";

fn admin() -> Row {
    Row::new(&role("Admin"), "admin", &["system:masters"])
}

/// `Admin` signed in yesterday, `Dev` 40 days ago and `Idle` never.
fn prod(mode: Mode) -> Cluster {
    let dev = Row::new(&role("Dev"), "dev", &["devs"]);
    (Cluster::healthy("prod", mode).row(dev.clone()).row(Row::admin(&role("Idle"))))
        .signed_in(&admin(), days_ago(1))
        .signed_in(&dev, days_ago(40))
}

fn use_of(fake: &Fake, name: &str) -> String {
    let answer = who(fake, &format!("--principal {name} --format json")).exits(0);
    let days = |at: &Value| {
        at.as_str()
            .map(|at| days_ago(0).duration_since(at.parse().expect("a time")).as_hours() / 24)
    };
    let row = &answer.list("access")[0];
    match (days(&row["last_used"]), days(&row["no_sign_in_since"])) {
        (Some(days), _) => format!("used {days}"),
        (_, Some(days)) => format!("none for {days}"),
        _ => "unknown".to_owned(),
    }
}

fn log_calls(fake: &Fake) -> usize {
    fake.take_calls().iter().filter(|call| call.service == "logs").count()
}

fn edit_stored(fake: &Fake, field: &str, days: i64) {
    let mut state: Value = serde_json::from_str(&fake.read(STATE)).expect("JSON");
    state["sign_ins"][field] = json!(days_ago(days));
    fake.write(STATE, state.to_string());
}

#[test]
fn the_log_is_read_once_and_then_once_a_day_from_its_cursor() {
    let fake = Fake::start();
    let creator = Row::new(&user("founder"), "kubernetes-admin", &["system:masters"]);
    fake.world().create_principal(&user("founder"), days_ago(400));
    let id =
        fake.add(prod(Mode::ConfigMap).logging_sign_ins(0..100).signed_in(&creator, days_ago(3)));
    scan(&fake, "").exits(0);
    assert_eq!((log_calls(&fake), use_of(&fake, "Idle")), (0, "unknown".to_owned()));

    let first = scan(&fake, ON).exits(1);
    assert!(first.gaps().is_empty() && log_calls(&fake) < 20, "{first}");
    assert_eq!(first.finding("access-unused")["principal"], role("Idle"));
    assert_eq!(first.finding("unlisted-access")["principal"], user("founder"));
    assert_eq!(
        ["Admin", "Dev", "Idle", "Nodes"].map(|name| use_of(&fake, name)),
        ["used 1", "used 40", "none for 90", "unknown"]
    );
    who(&fake, "--admin").exits(0).prints("user/founder  admin").never_mentions("Its creator");

    fake.edit(&id, |cluster| cluster.signed_in(&Row::new(&role("Idle"), "idle", &[]), days_ago(0)));
    assert_eq!(scan(&fake, ON).exits(1).finding("access-unused")["status"], "open");
    assert_eq!(log_calls(&fake), 0);
    edit_stored(&fake, "to", 1);
    fake.inject(When::service("logs"), Fault::Denied);
    let denied = scan(&fake, ON).exits(1);
    assert_eq!(
        (&denied.gap()["source"], &denied.gap()["essential"]),
        (&json!("sign-ins"), &json!(false))
    );
    assert_eq!(denied.finding("access-unused")["status"], "open");
    fake.heal();
    fake.take_calls();
    assert_eq!(scan(&fake, ON).exits(1).finding("access-unused")["status"], "resolved");
    assert!(log_calls(&fake) <= 4);
}

#[test]
fn nothing_is_called_unused_where_the_log_does_not_reach() {
    let strange = |cluster: Cluster| {
        cluster.authenticator_line(days_ago(5), "msg=\"access granted\" arn=robot")
    };
    for (cluster, expected, gaps) in [
        (prod(Mode::ConfigMap).logging_sign_ins(0..30), "none for 29", 0),
        (prod(Mode::ConfigMap).logging_sign_ins(0..20).logging_sign_ins(41..100), "none for 19", 0),
        (strange(prod(Mode::ConfigMap).logging_sign_ins(0..100)), "none for 5", 1),
        (prod(Mode::ConfigMap).logging_sign_ins(0..100).created(days_ago(10)), "none for 10", 0),
        (prod(Mode::ConfigMap).log_group(LogGroup::InfrequentAccess), "unknown", 1),
    ] {
        let fake = Fake::start();
        fake.add(cluster);
        let report = scan(&fake, ON).exits(0);
        assert!(report.findings("access-unused").is_empty(), "{report}");
        assert_eq!((use_of(&fake, "Idle"), report.gaps().len()), (expected.to_owned(), gaps));
    }
}

#[test]
fn a_log_that_is_turned_off_is_a_gap_and_resolves_nothing() {
    let fake = Fake::start();
    let id = fake.add(prod(Mode::ConfigMap).logging_sign_ins(0..100));
    scan(&fake, ON).exits(0).finding("access-unused");
    fake.edit(&id, |mut cluster| {
        cluster.conditions.authenticator_log.clear();
        cluster
    });
    let report = scan(&fake, ON).exits(0).prints("control-plane log is turned on in prod");
    assert_eq!(
        (&report.finding("access-unused")["status"], &report.gap()["source"]),
        (&json!("open"), &json!("sign-ins"))
    );
    who(&fake, "").exits(0).prints("Sign-ins are unknown");
    fake.cli(&format!("doctor {ON}")).run().exits(0).prints("Add `authenticator`");
}

#[test]
fn a_slow_log_is_filled_in_over_several_scans() {
    let fake = Fake::start();
    fake.add(prod(Mode::ConfigMap).logging_sign_ins(0..100).log_group(LogGroup::Slow(2 * 86_400)));
    // Stands for the end of the scan's budget, partway through the search.
    fake.inject(When::service("logs").nth(28), Fault::Denied);
    let first = scan(&fake, ON).exits(0);
    assert!(
        first.findings("access-unused").is_empty() && first.gap()["source"] == "sign-ins",
        "{first}"
    );
    assert_eq!(use_of(&fake, "Admin"), "used 1");
    assert!(
        ["none for 1", "none for 2"].contains(&&*use_of(&fake, "Dev")),
        "{}",
        use_of(&fake, "Dev")
    );
    let second = scan(&fake, ON).exits(0);
    assert!(second.gaps().is_empty(), "{second}");
    assert_eq!(
        (&second.finding("access-unused")["principal"], use_of(&fake, "Dev")),
        (&json!(role("Idle")), "used 40".to_owned())
    );
}

#[test]
fn migrate_shows_last_use_and_the_log_never_gives_ready() {
    let fake = Fake::start();
    let caller = Row::new(&role("Caller"), &role("Caller"), &[]);
    let cluster = prod(Mode::Dual).logging_sign_ins(0..100).signed_in(&caller, days_ago(2));
    let id: ClusterId =
        fake.add(cluster.aws_auth_key("eksctl", "mapAccounts", &format!("['{HUB}']")));
    let migrate = || fake.cli("migrate --snapshot fleet.json --cluster prod");
    assert!(scan(&fake, ON).exits(0).findings("unlisted-access").is_empty());
    migrate()
        .run()
        .exits(0)
        .prints("Last use of each row")
        .prints("no sign-in seen since")
        .prints("Who signs in through mapAccounts");
    assert_eq!(
        migrate().json().exits(0).json()["usage"]["through_map_accounts"][0]["principal"],
        role("Caller")
    );

    fake.edit(&id, |cluster| cluster.forbid("configmaps"));
    let report = scan(&fake, "--unused-after 90d").exits(3);
    assert_eq!((report.verdict("prod"), report.findings("unlisted-access").len()), ("unknown", 0));
    migrate().run().exits(3).prints("Mappings seen in use; partial evidence").prints("groups devs");
    who(&fake, "--principal Dev")
        .exits(3)
        .prints("seen in the authenticator's log with groups devs");
}

#[test]
fn a_rescan_reads_neither_sign_ins_nor_people_and_resolves_nothing() {
    let fake = Fake::start();
    let people = fake.world().permission_set(HUB, "Ops");
    let id = fake.add(
        prod(Mode::Dual)
            .entry(Entry::viewer(&people).created(days_ago(1)))
            .logging_sign_ins(0..100),
    );
    let (state, topic) = (fake.bucket("hub") + "/state", fake.topic("findings"));
    let lambda = fake.lambda(&[
        ("AUDITOR_STATE", &state),
        ("AUDITOR_TOPIC_ARN", &topic),
        ("AUDITOR_UNUSED_AFTER", "90d"),
        ("AUDITOR_IDENTITY_CENTER", HUB),
    ]);
    assert_eq!(lambda.invoke(&json!({})).response()["gaps"], 0);
    assert!(
        fake.take_events(&topic).iter().any(|event| event["finding"]["rule"] == "access-unused")
    );
    fake.take_calls();
    fake.edit(&id, |cluster| cluster.row(Row::admin(&role("New"))));
    lambda.invoke(&json!({"step": "watch"})).response();
    assert!(fake.take_calls().iter().all(|call| !["logs", "sso"].contains(&call.service)));
    let rules: Vec<_> =
        fake.take_events(&topic).iter().map(|event| event["finding"]["rule"].clone()).collect();
    assert_eq!(rules, ["access-changed"]);
}

#[test]
fn an_emergency_role_is_checked_at_every_scan_and_its_session_is_named() {
    let fake = Fake::start();
    let id = fake.add(prod(Mode::ConfigMap).signed_in(&Row::admin(&role("Idle")), days_ago(2)));
    fake.write("config.yaml", "emergency_roles: ['arn:aws:iam::*:role/Idle']");
    let flags = "--state state --config config.yaml";
    assert!(scan(&fake, flags).exits(0).findings("emergency-sign-in").is_empty());

    let session = format!("arn:aws:sts::{HUB}:assumed-role/Idle/ann");
    fake.edit(&id, |cluster| {
        let response = format!(r#"msg="STS response" arn="{session}" session=ann"#);
        cluster
            .authenticator_line(days_ago(0), &response)
            .signed_in(&Row::admin(&role("Idle")), days_ago(0))
    });
    let report = scan(&fake, flags).exits(1);
    let finding = report.finding("emergency-sign-in");
    assert!(finding["summary"].to_string().contains("with the session name ann"), "{finding}");
    fake.cli("ack --state state --all --cluster prod").run().exits(0).prints("role/Idle");
    scan(&fake, flags).exits(0);
}
