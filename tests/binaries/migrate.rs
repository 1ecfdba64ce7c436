//! The verdict in a scan, and `migrate` on that scan's snapshot.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Entry, Fake, Fault, MEMBER, Mode, NodeGroup, Output, Row, Subject, When, rbac, role,
    role_in, time, user,
};

const SCAN: &str = "scan --region us-east-1 --save-snapshot fleet.json";

fn dual() -> Cluster {
    Cluster::healthy("prod", Mode::Dual)
}

fn fake_with(cluster: Cluster) -> Fake {
    let fake = Fake::start();
    fake.add(cluster);
    fake
}

fn migrate(fake: &Fake, arguments: &str) -> Output {
    fake.cli(&format!("migrate --snapshot fleet.json {arguments}")).run()
}

/// Returns the plan after a scan that exits with 0.
#[track_caller]
fn plan(fake: &Fake, verdict: &str) -> Output {
    plan_after(fake, 0, verdict)
}

/// Scans, checks the scan's exit code and verdict, and returns the plan.
#[track_caller]
fn plan_after(fake: &Fake, scan_code: i32, verdict: &str) -> Output {
    let scan = fake.cli(SCAN).json().exits(scan_code);
    assert_eq!(scan.verdict("prod"), verdict, "{scan}");
    let plan = migrate(fake, "--cluster prod --emit json");
    assert_eq!(plan.json()["migration"], scan.cluster("prod")["migration"]);
    plan
}

fn actions(plan: &Output) -> Vec<&str> {
    plan.list("steps").iter().map(|step| step["action"].as_str().expect("an action")).collect()
}

fn created(plan: &Output) -> &Value {
    &plan.json()["entries"]["create"]
}

#[test]
fn healthy_clusters_are_ranked_by_what_is_left() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("a-done", Mode::Api));
    fake.add(Cluster::healthy("b-hidden", Mode::Dual).forbid("configmaps"));
    fake.add(Cluster::healthy("c-old", Mode::ConfigMap).tag("team", "web"));
    fake.add(Cluster::healthy("d-ready", Mode::Dual));
    fake.add(Cluster::healthy("b-open", Mode::Dual).aws_auth_key(
        "x",
        "mapAccounts",
        "['222222222222']",
    ));
    fake.cli(SCAN).run().exits(3);

    let ranking = migrate(&fake, "--format json").exits(0);
    let order: Vec<_> = (ranking.list("clusters").iter())
        .map(|item| {
            (
                item["arn"].as_str().unwrap().rsplit('/').next().unwrap(),
                item["migration"]["verdict"].as_str().unwrap(),
            )
        })
        .collect();
    let expected = [
        ("d-ready", "ready"),
        ("c-old", "blocked"),
        ("b-open", "blocked"),
        ("b-hidden", "unknown"),
        ("a-done", "done"),
    ];
    assert_eq!(order, expected);
    let totals = &ranking.json()["totals"];
    assert_eq!(
        totals["stages"],
        json!({"done": 1, "ready": 1, "not-started": 1, "needs-decision": 1, "unknown": 1})
    );
    let sheet = migrate(&fake, "--format csv").exits(0).stdout;
    let rows: Vec<BTreeMap<String, String>> =
        csv::Reader::from_reader(sheet.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!([&rows[1]["status"], &rows[1]["tags"]], ["not started", "team=web"]);
    assert!(rows[2]["notes"].starts_with("mapAccounts"), "{sheet}");
    let steps: u64 = rows.iter().filter_map(|row| row["steps_left"].parse::<u64>().ok()).sum();
    assert!(steps > 0 && totals["left"]["steps"] == steps, "{sheet}");
    migrate(&fake, "").exits(0).prints("ENTRIES TO CREATE").prints("5 clusters (done: 1, ready: 1");
    migrate(&fake, "--cluster a-done").exits(0).prints("Nothing is left to do");
}

#[test]
fn a_config_map_cluster_gets_every_step_in_order() {
    let sso = role("aws-reserved/sso.amazonaws.com/AWSReservedSSO_Ops_1a2b");
    let fake = Fake::start();
    fake.world().create_principal(&sso, time("2020-01-01T00:00:00Z"));
    let row = Row::new(
        &role("AWSReservedSSO_Ops_1a2b"),
        "ops:{{SessionName}}",
        &["system:masters", "ops"],
    );
    fake.add(Cluster::healthy("prod", Mode::ConfigMap).row(row).row(Row::node(&role("Karpenter"))));
    let plan = plan(&fake, "blocked").exits(0);

    let steps = "back-up enable-entries bind create-entries attach-policies drop-temporary-group \
                 verify remove-rows switch-to-api";
    assert_eq!(actions(&plan).join(" "), steps);
    let one_way = plan.list("steps").iter().filter(|step| step["one_way"] == true);
    assert_eq!(
        one_way.map(|step| &step["action"]).collect::<Vec<_>>(),
        ["enable-entries", "switch-to-api"]
    );
    let admin = json!([{
        "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
        "accessScope": {"type": "cluster"},
    }]);
    assert_eq!(
        *created(&plan),
        json!([
            {"principalArn": role("Karpenter"), "type": "EC2_LINUX", "policies": []},
            {"principalArn": role("Admin"), "type": "STANDARD", "username": "admin:{{SessionName}}", "policies": admin},
            {"principalArn": sso, "type": "STANDARD", "username": "ops:{{SessionName}}", "kubernetesGroups": ["ops"], "policies": admin},
        ])
    );
    assert_eq!(plan.list("changes"), [] as [Value; 0]);
    migrate(&fake, "--cluster prod")
        .exits(0)
        .prints("Go to API (ONE-WAY")
        .prints(&format!("EKS creates by itself: {}, type FARGATE_LINUX", role("Fargate")))
        .prints("Nobody's access changes");
}

#[test]
fn a_stale_entry_covers_no_row() {
    let fake = fake_with(dual().row(Row::admin(&role("Ops"))).entry(Entry::admin(&role("Ops"))));
    assert_eq!(
        actions(&plan(&fake, "ready").exits(0)),
        ["back-up", "verify", "remove-rows", "switch-to-api"]
    );

    fake.world().delete_principal(&role("Ops"));
    fake.world().create_principal(&role("Ops"), jiff::Timestamp::now());
    let plan = plan_after(&fake, 1, "blocked")
        .exits(0)
        .prints("a deleted principal with the same name")
        .prints("this restores that access");
    assert_eq!(plan.json()["entries"]["delete"], json!([role("Ops")]));
}

#[test]
fn a_role_of_the_same_name_in_another_account_covers_no_row() {
    let theirs = role_in(MEMBER, "Admin");
    let fake = fake_with(dual().row(Row::admin(&theirs)));
    let plan = plan(&fake, "blocked").exits(3).prints("--account 222222222222");
    assert_eq!(plan.json()["migration"]["blockers"][0]["principal"], theirs);
    assert!(actions(&plan).contains(&"by-hand"));
    migrate(&fake, "--cluster prod --emit cli")
        .exits(3)
        .complains("the plan is incomplete")
        .never_mentions("\nremove_rows\n")
        .never_mentions("\nswitch_to_api\n");
}

#[test]
fn an_entry_in_an_account_that_was_not_scanned_is_not_known_to_work() {
    let theirs = role_in(MEMBER, "Ops");
    let fake = Fake::start();
    fake.world().account(MEMBER);
    let prod = fake.add(dual().row(Row::admin(&theirs)).entry(Entry::admin(&theirs)));
    plan(&fake, "unknown").exits(3).prints("That account was not scanned");
    assert_eq!(fake.cli("scan --org --region us-east-1").json().exits(0).verdict("prod"), "ready");

    fake.edit(&prod, |cluster| cluster.without_row(&theirs));
    plan(&fake, "ready").exits(0);
}

#[test]
fn a_row_that_its_entry_overrides_is_shown_and_not_restored() {
    let fake = fake_with(dual().row(Row::admin(&role("Ops"))).entry(Entry::viewer(&role("Ops"))));
    let plan = plan_after(&fake, 1, "ready").exits(0);
    assert_eq!(*created(&plan), json!([]));
    assert_eq!(plan.list("overridden")[0]["principal"], role("Ops"));
    migrate(&fake, "--cluster prod").exits(0).prints("already loses group system:masters");
}

#[test]
fn rows_that_never_worked_block_nothing_and_are_named() {
    let instance = Row::new(&user("bot"), "{{EC2PrivateDNSName}}", &["system:masters"]);
    let rows =
        dual().row(Row::admin(&role("team/Ops"))).row(Row::admin(&role("Gone"))).row(instance);
    let fake = fake_with(rows);
    fake.world().delete_principal(&role("Gone"));
    let plan = plan_after(&fake, 1, "ready").exits(0);
    assert_eq!(*created(&plan), json!([]));
    assert_eq!(plan.list("notes").len(), 3, "{plan}");
    plan.prints("no caller matches").prints("no longer exists").prints("a user has no");
}

#[test]
fn reserved_names_get_replacements_with_the_same_roles() {
    let binding = rbac::role_binding("shop", "ana", "ClusterRole", "edit", Subject::User("ana"));
    let viewers = rbac::cluster_role_binding("viewers", "view", Subject::Group("system:viewers"));
    let row = Row::new(&role("Dev"), "{{SessionName}}", &["system:viewers", "dev"]);
    let fake = fake_with(dual().row(row).rbac(binding).rbac(viewers));
    let plan = plan(&fake, "blocked").exits(0).prints("EKS reserves the group system:viewers");

    assert_eq!(created(&plan)[0]["username"], "migrated:{{SessionName}}");
    assert_eq!(created(&plan)[0]["kubernetesGroups"], json!(["dev", "migrated:system:viewers"]));
    let bound: Vec<_> = (plan.list("bindings").iter())
        .map(|item| {
            json!([
                item["subjects"][0]["name"],
                item["roleRef"]["name"],
                item["metadata"]["namespace"]
            ])
        })
        .collect();
    assert_eq!(
        bound,
        [json!(["migrated:system:viewers", "view", null]), json!(["migrated:ana", "edit", "shop"])]
    );
    migrate(&fake, "--cluster prod").exits(0).prints("same access, other names");
}

#[test]
fn what_no_entry_can_express_is_a_reported_loss_with_a_workaround() {
    let batch = Row::new(&role("AWSServiceRoleForBatch"), "aws-batch", &[]);
    let mut elevated = Row::node(&role("Karpenter"));
    elevated.groups.push("system:masters".into());
    let cluster =
        dual().row(batch).row(elevated).aws_auth_key("x", "mapAccounts", "['222222222222']");
    let plan =
        plan_after(&fake_with(cluster), 1, "blocked").exits(0).prints("Batch compute environment");

    assert_eq!(plan.json()["migration"]["blockers"].as_array().unwrap().len(), 3);
    let lost: Vec<_> = plan
        .list("changes")
        .iter()
        .map(|mapping| json!([mapping["lost"], mapping["workarounds"].as_array().unwrap().len()]))
        .collect();
    assert_eq!(
        lost,
        [json!([["signing in"], 1]), json!([["cluster admin"], 1]), json!([["signing in"], 1])]
    );
}

#[test]
fn a_person_in_the_node_groups_gets_a_standard_entry() {
    let groups = ["system:masters", "system:nodes", "system:bootstrappers"];
    let plan =
        plan(&fake_with(dual().row(Row::new(&role("Ops"), "ops", &groups))), "blocked").exits(0);
    assert_eq!(created(&plan)[0]["type"], "STANDARD");
    assert_eq!(plan.list("changes")[0]["lost"], json!([]));
}

#[test]
fn a_node_role_needs_an_entry_of_its_type() {
    let mut windows = Row::node(&role("Windows"));
    windows.groups.push("eks:kube-proxy-windows".into());
    let custom = NodeGroup::linux(&role("Windows")).ami_type("CUSTOM");
    let cluster = dual()
        .without_entry(&role("Fargate"))
        .row(Row::node(&role("Karpenter")))
        .entry(Entry::standard(&role("Karpenter")))
        .node_group("custom", custom)
        .row(windows)
        .entry(Entry::typed(&role("Windows"), "EC2_LINUX"));
    let plan = plan_after(&fake_with(cluster), 1, "blocked")
        .exits(0)
        .prints("its nodes have only their aws-auth row");
    let types: Vec<_> =
        created(&plan).as_array().unwrap().iter().map(|resource| &resource["type"]).collect();
    assert_eq!(types, ["FARGATE_LINUX", "EC2_LINUX", "EC2_WINDOWS"]);
    assert_eq!(plan.json()["entries"]["delete"], json!([role("Karpenter"), role("Windows")]));
}

#[test]
fn an_admin_must_be_left() {
    let owners = rbac::cluster_role_binding("owners", "cluster-admin", Subject::Group("owners"));
    let fake = Fake::start();
    let prod = fake.add(dual().entry(Entry::standard(&role("Admin")).groups(&["owners"])));
    let blocked = plan_after(&fake, 1, "blocked").exits(0).prints("No admin would be left");
    assert!(actions(&blocked).contains(&"by-hand"));

    fake.edit(&prod, |cluster| cluster.rbac(owners));
    plan(&fake, "ready").exits(0);
    fake.edit(&prod, |cluster| cluster.forbid("clusterrolebindings"));
    plan(&fake, "unknown").exits(3);
    fake.edit(&prod, |cluster| cluster.entry(Entry::admin(&role("Admin"))));
    plan(&fake, "ready").exits(0);
}

#[test]
fn missing_evidence_gives_no_code() {
    for (operation, scan_code) in [
        ("DescribeCluster", 3),
        ("ListAccessEntries", 3),
        ("ListNodegroups", 0),
        ("ListFargateProfiles", 0),
        ("iam", 0),
        ("get configmaps", 3),
    ] {
        let fake = fake_with(dual());
        fake.inject(When::named(operation), Fault::Denied);
        assert_eq!(
            plan_after(&fake, scan_code, "unknown").exits(3).json()["steps"],
            Value::Null,
            "{operation}"
        );
        migrate(&fake, "--cluster prod").exits(3).prints("No safe plan can be made");
        migrate(&fake, "--cluster prod --emit cli --output move.sh")
            .exits(3)
            .complains("no safe plan");
        assert!(!std::path::Path::new(&fake.path("move.sh")).exists());
    }
}

#[test]
fn a_known_blocker_takes_precedence_over_missing_evidence() {
    let fake = fake_with(dual().row(Row::admin(&role("Ops"))));
    fake.inject(When::operation("ListNodegroups"), Fault::Denied);
    plan(&fake, "blocked").exits(3).prints("node-groups could not be read");
}

#[test]
fn terraform_imports_what_exists_and_skips_entries_that_eks_manages() {
    let fake = fake_with(dual().row(Row::admin(&role("Ops"))));
    plan(&fake, "blocked").exits(0);
    let code = migrate(&fake, "--cluster prod --emit terraform").exits(0).stdout;
    let body = hcl::parse(&code).unwrap();
    let values = |kind: &str, name: &str| -> Vec<String> {
        let blocks = body.blocks().filter(|block| block.identifier() == kind);
        let named = blocks
            .flat_map(|block| block.body.attributes())
            .filter(|attribute| attribute.key() == name);
        named
            .filter_map(|attribute| {
                if let hcl::Expression::String(text) = attribute.expr() {
                    Some(text.clone())
                } else {
                    None
                }
            })
            .collect()
    };
    assert_eq!(values("resource", "principal_arn"), [role("Admin"), role("Ops")]);
    let policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";
    assert_eq!(
        values("import", "id"),
        [format!("prod:{}", role("Admin")), format!("prod#{}#{policy}", role("Admin"))]
    );
}

#[test]
fn names_from_a_cluster_cannot_inject_terminal_escapes() {
    let fake =
        fake_with(dual().row(Row::new(&role("Dev"), "system:\u{1b}[2J\nrm", &["\u{202e}x"])));
    plan(&fake, "blocked").exits(0);
    for form in [
        "",
        "--emit terraform",
        "--emit module",
        "--emit cloudformation",
        "--emit cli",
        "--emit json",
    ] {
        migrate(&fake, &format!("--cluster prod {form}"))
            .exits(0)
            .never_mentions("\u{1b}")
            .never_mentions("\u{202e}")
            .never_mentions("\nrm");
    }
}

#[test]
fn the_status_says_whether_the_steps_alone_finish_the_move() {
    let federated = format!("arn:aws:sts::{MEMBER}:federated-user/ann");
    for (cluster, scan_code, stage) in [
        (dual().row(Row::admin(&role("Ops"))), 0, "in-progress"),
        (dual().without_entry(&role("Admin")).row(Row::admin(&role("Admin"))), 0, "in-progress"),
        (dual().row(Row::new(&role("Dev"), "system:dev", &["dev"])), 0, "in-progress"),
        (dual().row(Row::admin(&federated)), 0, "needs-decision"),
        (dual().without_entry(&role("Admin")), 1, "needs-decision"),
    ] {
        let plan = plan_after(&fake_with(cluster), scan_code, "blocked").exits(0);
        assert_eq!(plan.json()["migration"]["stage"], stage, "{plan}");
    }
}

#[test]
fn the_emitted_template_reads_back_as_declared_state() {
    let fake = fake_with(dual().row(Row::new(&role("Ops"), "ops", &["operators"])));
    fake.cli(SCAN).run().exits(0);
    migrate(&fake, "--cluster prod --emit cloudformation --output access.yaml").exits(0);
    let scan = fake.cli("scan --declared access.yaml --fail-on never").json().exits(0);
    assert_eq!(scan.finding("declared-access-drift")["principal"], role("Ops"));
    assert!(scan.gaps().is_empty(), "{scan}");
}

#[test]
fn bad_input_is_refused() {
    let fake = fake_with(dual());
    migrate(&fake, "").exits(2).complains("fleet.json");
    fake.cli(SCAN).run().exits(0);
    migrate(&fake, "--cluster staging").exits(2).complains("no known cluster is named");
    migrate(&fake, "--emit cli").exits(2).complains("add --cluster");
    migrate(&fake, "--cluster prod --emit pulumi").exits(2).complains("cloudformation");
    migrate(&fake, "--cluster prod --emit cli --format json").exits(2).complains("drop --format");
}
