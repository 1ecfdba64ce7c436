//! Who made a change, and when.

use serde_json::json;

use super::*;
use crate::support::{Fault, LogGroup, When, trail_event};

/// The source, and the last part of the name.
fn author(scan: &Output, finding: &str) -> String {
    let found = scan.list("findings").iter().find(|candidate| name(candidate) == finding);
    let author = &found.unwrap_or_else(|| panic!("no {finding}\n{scan}"))["changed_by"];
    let Some(who) = author["who"].as_str() else { return "nobody".to_owned() };
    assert!(author["at"].is_string(), "{author}");
    format!("{} {}", text(&author["source"]), who.rsplit('/').next().unwrap_or(who))
}

fn by_hand(name: &str) -> impl FnOnce(Cluster) -> Cluster {
    let row = Row::admin(&role(name));
    |cluster| cluster.row_by("kubectl-edit", row)
}

fn with_eve(cluster: Cluster) -> Cluster {
    cluster.row(Row::admin(&role("Eve")))
}

fn with_all_logs(cluster: Cluster) -> (Scans, ClusterId) {
    let (scans, id) = Scans::of(cluster);
    (Scans { skip: "", ..scans }, id)
}

fn logged() -> Cluster {
    Cluster::healthy("prod", Mode::Dual).audited(&role("Admin"), "founder")
}

#[test]
fn the_audit_log_names_the_writer_of_each_row_and_of_a_deletion() {
    let (scans, prod) = with_all_logs(logged());
    scans.edit(&prod, |cluster| by_hand("Eve")(cluster).audited(&role("Admin"), "ann"));
    scans.after(&prod, |cluster| by_hand("Bob")(cluster).audited(&role("Admin"), "ben")).exits(1);
    let messages = scans.messages(&scans.topic);
    let alert = messages.iter().find(|message| headline(message) == "new access-changed Eve");
    assert!(text(&alert.expect("an alert")["finding"]["changed_by"]["who"]).ends_with("/ann"));
    let later = scans.scan("").exits(1);
    assert_eq!(author(&later, "access-changed Eve"), "audit-log ann");
    assert_eq!(author(&later, "access-changed Bob"), "audit-log ben");

    scans.command("ack --all --cluster prod").run().exits(0);
    let scan = scans
        .after(&prod, |cluster| cluster.without_aws_auth().audited(&role("Admin"), "cy"))
        .exits(1);
    assert_eq!(author(&scan, "aws-auth-deleted"), "audit-log cy");
}

#[test]
fn cloudtrail_names_who_changed_an_entry_or_the_mode() {
    let (scans, prod) = with_all_logs(Cluster::healthy("prod", Mode::ConfigMap));
    let other = ClusterId { name: "other".to_owned(), ..prod.clone() };
    let record = |cluster, call, session, parameters| {
        scans.trail(&prod, trail_event(cluster, call, &role("Admin"), session, parameters));
    };
    let eve = json!({"principalArn": role("Eve")});
    let mode = json!({"accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"}});
    record(&prod, "UpdateClusterConfig", "ann", mode);
    record(&prod, "AssociateAccessPolicy", "ben", eve.clone());
    record(&other, "AssociateAccessPolicy", "cy", eve);
    let scan = scans
        .after(&prod, |cluster| with_viewer("Bob")(with_admin("Eve")(cluster.mode(Mode::Dual))))
        .exits(1);
    assert_eq!(author(&scan, "mode-changed"), "cloudtrail ann");
    assert_eq!(author(&scan, "access-changed Eve"), "cloudtrail ben");
    assert_eq!(author(&scan, "access-changed Bob"), "nobody");
    // With a known author, the one new admin is not taken for the creator.
    assert_eq!(changes(&scan)[0], "new high access-changed Eve");
}

#[test]
fn missing_logs_leave_a_hint_and_hide_nothing() {
    for cluster in [Cluster::healthy("prod", Mode::Dual), logged()] {
        let (scans, prod) = with_all_logs(cluster);
        scans.inject(When::operation("FilterLogEvents"), Fault::Denied);
        scans.inject(When::operation("LookupEvents"), Fault::Denied);
        let scan =
            scans.after(&prod, |cluster| with_admin("Bob")(by_hand("Eve")(cluster))).exits(1);
        assert_eq!(author(&scan, "access-changed Eve"), "managed-fields kubectl-edit");
        assert_eq!(author(&scan, "access-changed Bob"), "nobody");
        assert_eq!(scans.alerts()[..2], ["new access-changed Bob", "new access-changed Eve"]);
    }
}

#[test]
fn a_scan_asks_cloudtrail_once_and_the_audit_log_only_where_aws_auth_has_moved() {
    let scans = Scans { skip: "", ..Scans::on(Store::Folder) };
    let prod = scans.add(logged());
    scans.add(Cluster::healthy("calm", Mode::Dual).audited(&role("Admin"), "founder"));
    let asked = || {
        sorted(scans.take_calls().into_iter().filter_map(|call| match &*call.operation {
            "FilterLogEvents" => call.cluster,
            "LookupEvents" => Some("CloudTrail".to_owned()),
            _ => None,
        }))
    };
    scans.baseline("").exits(0);
    assert_eq!(asked(), ["CloudTrail", "calm", "prod"], "the first scan tries each log");
    scans.scan("").exits(0);
    assert_eq!(asked(), ["CloudTrail"]);
    scans.after(&prod, by_hand("Eve")).exits(1);
    assert_eq!(asked(), ["CloudTrail", "prod"]);
}

#[test]
fn an_entry_that_came_and_went_is_found_in_a_quiet_region_and_in_a_busy_one() {
    for (other_writes, lookups) in [(0, 1), (60, 7)] {
        let (scans, prod) = with_all_logs(Cluster::healthy("prod", Mode::Api));
        let eve = json!({"principalArn": role("Eve"), "kubernetesGroups": ["devs"]});
        let calls = ["CreateAccessEntry", "DeleteAccessEntry"]
            .into_iter()
            .chain(std::iter::repeat_n("TagResource", other_writes));
        calls.for_each(|call| {
            scans.trail(&prod, trail_event(&prod, call, &role("Admin"), "ann", eve.clone()));
        });
        std::thread::sleep(std::time::Duration::from_secs(1));
        assert_eq!(author(&scans.scan("").exits(0), "transient-access Eve"), "cloudtrail ann");
        assert_eq!(scans.count(When::operation("LookupEvents")), lookups);
    }
}

#[test]
fn the_replay_of_a_slow_log_goes_on_from_its_cursor() {
    let slow = Cluster::healthy("prod", Mode::Dual).log_group(LogGroup::Slow(100));
    let (scans, prod) = Scans::of(slow.audit_logging());
    scans.rewrite(&key_of(&prod), |state| turn_back(state, SignedDuration::from_mins(70)));
    let write = |cluster: Cluster, minutes_ago| {
        let event = cluster.audit_event(
            &role("Admin"),
            "ann",
            Timestamp::now() - SignedDuration::from_mins(minutes_ago),
        );
        cluster.log(event)
    };
    scans.edit(&prod, |cluster| write(write(with_eve(cluster), 60).without_row(&role("Eve")), 20));
    // Twenty pages of the whole span, eleven of a shorter window, and then no more.
    scans.inject(
        When::service("logs").starting_at(33),
        Fault::Error(400, "InvalidParameterException"),
    );
    let first = scans.scan("").exits(1);
    assert!(first.gaps().iter().any(|gap| gap["source"] == "audit-log"), "{first}");
    assert!(text(&first.finding("transient-access")["summary"]).contains("at most 1h"), "{first}");

    scans.heal();
    assert!(
        text(&scans.scan("").exits(1).finding("transient-access")["summary"]).contains("for 40m")
    );
    assert_eq!(scans.alerts(), ["new transient-access Eve"]);
}

#[test]
fn a_trusted_writer_is_matched_by_its_path_in_iam_and_not_by_its_session() {
    let (scans, prod) = with_all_logs(logged());
    scans
        .world()
        .create_principal(&role("ci/Deploy"), crate::support::time("2025-01-01T00:00:00Z"));
    scans.write("auditor.yaml", "trusted_writers: ['arn:aws:iam::*:role/ci/*']");
    let add = |name: &str, by: &str, session| {
        scans.edit(&prod, |cluster| {
            cluster.row(Row::new(&role(name), name, &[])).audited(&role(by), session)
        });
    };
    add("Bob", "Deploy", "build-7");
    add("Eve", "Admin", "Deploy");
    assert_eq!(
        changes(&scans.scan("--config auditor.yaml").exits(0)),
        ["new medium access-changed Eve"]
    );
    scans.command("history --cluster prod").run().exits(0).prints("Deploy/build-7");
}

#[test]
fn a_write_conflict_does_not_read_the_logs_again() {
    let log_calls = |conflicts: usize| {
        let scans = Scans { skip: "", ..Scans::on(Store::S3) };
        let prod = scans.add(logged());
        scans.baseline("").exits(0);
        let state = || When::operation("PutObject").resource("prod.json");
        scans.inject(state().times(conflicts), Fault::Error(412, "PreconditionFailed"));
        scans.take_calls();
        let edit =
            |cluster| with_admin("Bob")(by_hand("Eve")(cluster)).audited(&role("Admin"), "ann");
        assert_eq!(
            author(&scans.after(&prod, edit).exits(1), "access-changed Eve"),
            "audit-log ann"
        );
        // One write saves the findings, and one records that their alerts were delivered.
        assert_eq!(scans.count(state()), conflicts + 2);
        ["FilterLogEvents", "LookupEvents"].map(|call| scans.count(When::operation(call)))
    };
    assert_eq!([log_calls(0), log_calls(3)], [[1, 1]; 2]);
}

#[test]
fn an_earlier_write_is_not_blamed_while_the_real_one_has_not_been_logged() {
    let (scans, prod) = with_all_logs(Cluster::healthy("prod", Mode::Api));
    scans.wait_days(&prod, 2);
    scans.after(&prod, |cluster| cluster.forbid("configmaps")).exits(1);
    let parameters = json!({"principalArn": role("Eve")});
    let mut old = trail_event(&prod, "DeleteAccessEntry", &role("Admin"), "ann", parameters);
    turn_back(&mut old, SignedDuration::from_hours(24));
    scans.trail(&prod, old);
    assert_eq!(
        author(&scans.after(&prod, with_admin("Eve")).exits(1), "access-changed Eve"),
        "nobody"
    );
}

#[test]
fn the_clusters_of_a_region_share_one_lookup() {
    let scans = Scans { skip: "", ..Scans::on(Store::Folder) };
    let clusters = ["a", "b", "c"].map(|name| scans.add(Cluster::healthy(name, Mode::Api)));
    scans.baseline("").exits(0);
    scans.take_calls();
    for id in &clusters {
        let entry = json!({"principalArn": role(&id.name)});
        scans.trail(id, trail_event(id, "CreateAccessEntry", &role("Admin"), &id.name, entry));
        scans.edit(id, with_admin(&id.name));
    }
    let scan = scans.scan("").exits(1);
    for name in ["a", "b", "c"] {
        assert_eq!(author(&scan, &format!("access-changed {name}")), format!("cloudtrail {name}"));
    }
    assert_eq!(scans.count(When::operation("LookupEvents")), 1);
}

#[test]
fn the_audit_log_names_who_first_bound_a_group_to_admin() {
    let (scans, prod) = with_all_logs(logged().row(Row::new(&role("Dev"), "dev", &["devs"])));
    let binding = crate::support::rbac::bind("devs", "cluster-admin");
    for (session, verb, code) in
        [("refused", "create", 403), ("ann", "create", 201), ("ben", "patch", 200)]
    {
        scans.edit(&prod, |cluster| {
            let mut event = cluster.audit_event(&role("Admin"), session, Timestamp::now());
            event["objectRef"] = json!({"resource": "clusterrolebindings", "name": "devs"});
            event["requestURI"] = json!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings");
            event["verb"] = json!(verb);
            event["responseStatus"]["code"] = json!(code);
            event["requestObject"] = binding.clone();
            event["responseObject"] = binding.clone();
            cluster.log(event)
        });
    }
    let scan = scans.after(&prod, |cluster| cluster.rbac(binding.clone())).exits(1);
    assert_eq!(author(&scan, "access-changed Dev"), "audit-log ann");
}
