//! `who`: where a principal has access, who has access to a cluster, and what is not seen.

use serde_json::{Value, json};

use crate::support::rbac::{cluster_role_binding, role_binding};
use crate::support::{
    Cluster, Entry, Fake, Fault, HUB, MEMBER, Mode, Output, REGION, Row, Subject, When, role,
    role_in,
};

fn scanned(fake: &Fake, flags: &str, clusters: impl IntoIterator<Item = Cluster>) -> Output {
    for cluster in clusters {
        fake.add(cluster);
    }
    fake.cli(&format!("scan --eks-rate 1000 --eks-burst 1000 --save-snapshot fleet.json {flags}"))
        .run()
}

fn who(fake: &Fake, flags: &str) -> Output {
    fake.cli(&format!("who --snapshot fleet.json {flags}")).run()
}

/// Each row as `cluster principal via admin`, with the ARNs cut short.
fn access_rows(fake: &Fake, flags: &str) -> Vec<String> {
    let answer = who(fake, &format!("{flags} --format json")).exits(0);
    let line = |access_row: &Value| {
        let words = ["cluster", "principal", "via", "admin"]
            .map(|member| access_row[member].as_str().expect("text"));
        words.map(|word| word.rsplit(['/', ':']).next().unwrap_or_default()).join(" ")
    };
    answer.list("access").iter().map(line).collect()
}

/// The only row.
fn access_row(fake: &Fake, flags: &str) -> Value {
    let answer = who(fake, &format!("{flags} --format json")).exits(0);
    assert_eq!(answer.list("access").len(), 1, "{answer}");
    answer.list("access")[0].clone()
}

fn fleet() -> Fake {
    let (fake, ops) = (Fake::start(), role("team/Ops"));
    let row = Row::admin(&role("Ops"));
    let clusters = [
        Cluster::empty("by-policy", Mode::Api)
            .entry(Entry::admin(&ops))
            .entry(Entry::viewer(&role_in(MEMBER, "Ops"))),
        Cluster::empty("by-rbac", Mode::Api)
            .entry(Entry::standard(&ops).groups(&["ops"]))
            .rbac(cluster_role_binding("operators", "cluster-admin", Subject::Group("ops"))),
        Cluster::healthy("by-row", Mode::ConfigMap).row(row.clone()),
        Cluster::empty("inert", Mode::Api).row(row.clone()),
        Cluster::empty("shadowed", Mode::Dual)
            .row(row)
            .entry(
                Entry::standard(&ops).policy("AmazonEKSEditPolicy", &["kube-*"]).groups(&["devs"]),
            )
            .rbac(role_binding("dev", "typo", "Role", "missing", Subject::Group("devs"))),
    ];
    scanned(&fake, "--org", clusters).exits(1);
    fake
}

#[test]
fn says_where_a_role_is_admin_however_it_is_spelt() {
    let fake = fleet();
    let admin = [
        "by-policy Ops access-entry yes",
        "by-rbac Ops access-entry yes",
        "by-row Ops aws-auth yes",
    ];
    let session = format!("arn:aws:sts::{HUB}:assumed-role/Ops/ana");
    for spelling in [&role("Ops"), &role("other/OPS"), &role("Op*"), &session, "ops", "role/O*"] {
        assert_eq!(
            access_rows(&fake, &format!("--admin --principal {spelling}")),
            admin,
            "{spelling}"
        );
    }
    assert_eq!(access_rows(&fake, "--principal Ops").len(), 5);
    assert_eq!(
        access_rows(&fake, &format!("--principal {}", role_in(MEMBER, "Ops"))),
        ["by-policy Ops access-entry no"]
    );
    who(&fake, "--principal Nobody")
        .exits(0)
        .prints("Nobody is named \"Nobody\"")
        .prints("No access matches, in what was read");
}

#[test]
fn a_ticket_gets_the_step_that_fails_and_its_fix() {
    let fake = Fake::start();
    fake.world().directory.home = Some((HUB.to_owned(), REGION.to_owned()));
    let [dev, data] = ["Dev", "Data"].map(|name| fake.world().permission_set(HUB, name));
    fake.world().assign(&dev, Some("devs"), &["jane@example.com"]);
    fake.world().assign(&data, None, &["omar@example.com"]);
    let without_path = |arn: &str| role(arn.rsplit('/').next().expect("a name"));
    // No working mapping leads to Jane's role, and the scan must still read who has it.
    let cluster = Cluster::healthy("prod", Mode::Dual)
        .row(Row::new(&dev, "dev:{{SessionName}}", &["devs"]))
        .row(Row::new(&without_path(&data), "dev:{{SessionName}}", &["data"]))
        .rbac(role_binding("shop", "data", "ClusterRole", "view", Subject::Group("data")));
    scanned(&fake, &format!("--org --identity-center {HUB} --fail-on never"), [cluster]).exits(0);

    who(&fake, "--principal jane@example.com")
        .exits(0)
        .prints("FAILS   mapping")
        .prints(&format!("fix: Change the ARN to {}", without_path(&dev)))
        .never_mentions("omar");

    let error = "pods is forbidden: User \"dev:omar-example.com\" cannot list resource \"pods\" in \
                 API group \"\" in the namespace \"bank\"";
    let answer = fake.cli("who --snapshot fleet.json --principal").arg(error).json().exits(0);
    let diagnosis = &answer.list("diagnoses")[0];
    let steps = diagnosis["steps"].as_array().expect("a list").iter();
    assert_eq!(
        steps.map(|step| json!([step["step"], step["passes"]])).collect::<Value>(),
        json!([
            ["person", "yes"],
            ["role", "yes"],
            ["mapping", "yes"],
            ["groups", "yes"],
            ["binding", "no"]
        ])
    );
    assert_eq!([&diagnosis["principal"], &diagnosis["error"]], [&data, "Forbidden"]);
    assert!(diagnosis["fix"]["commands"][0].to_string().contains("--group=data"), "{answer}");
    assert_eq!(answer.list("no_access")[0]["nearest_miss"], "it can in shop");
}

#[test]
fn says_who_can_get_into_a_cluster_and_why() {
    let fake = fleet();
    assert_eq!(
        access_rows(&fake, "--cluster by-row"),
        [
            "by-row Admin aws-auth yes",
            "by-row Fargate aws-auth no",
            "by-row Nodes aws-auth no",
            "by-row Ops aws-auth yes"
        ]
    );
    who(&fake, "--cluster by-row").exits(0).prints("Its creator").prints("OIDC");
    who(&fake, "--cluster by-rbac")
        .exits(0)
        .prints("role/team/Ops  admin")
        .prints("ClusterRoleBinding operators gives group ops the ClusterRole cluster-admin")
        .never_mentions("system:discovery")
        .never_mentions("Its creator");
    who(&fake, "--cluster shadowed")
        .exits(0)
        .prints("not admin")
        .prints("overrides its aws-auth row: groups system:masters")
        .prints("the Role missing, which is empty or does not exist")
        .prints("step 1: rewrite aws-auth");
    let shadowed = access_row(&fake, "--cluster shadowed");
    assert_eq!(shadowed["groups"], json!(["devs"]));
    assert_eq!(shadowed["policies"], json!(["AmazonEKSEditPolicy in kube-*"]));
    assert_eq!(shadowed["can_write_aws_auth"], true);
}

#[test]
fn the_sheet_has_a_row_for_each_principal_and_for_what_is_not_seen() {
    let sheet = who(&fleet(), "--cluster by-row --admin --format csv").exits(0);
    let mut reader = csv::Reader::from_reader(sheet.stdout.as_bytes());
    let heading =
        ["cluster", "principal", "access", "via", "username", "groups", "policies", "reasons"];
    assert_eq!(Vec::from_iter(reader.headers().expect("a heading"))[..8], heading);
    let rows: Vec<_> = reader.records().map(|row| row.expect("a row")).collect();
    let levels: Vec<_> = rows.iter().map(|row| &row[2]).collect();
    assert_eq!(levels, ["admin", "admin", "not seen", "not seen", "not seen"]);
    assert_eq!(
        [&rows[1][1], &rows[1][3], &rows[1][5]],
        [&role("Ops"), "aws-auth row", "system:masters"]
    );
}

#[test]
fn text_from_a_cluster_stays_text() {
    let (fake, name) = (Fake::start(), "=1+1\u{1b}[2J\nforged, \"line\"\u{202e}");
    let rows = json!([{"rolearn": role("Odd"), "username": name, "groups": ["@group"]}]);
    let cluster = Cluster::empty("odd", Mode::Dual)
        .aws_auth_key("eksctl", "mapRoles", &rows.to_string())
        .rbac(cluster_role_binding(name, "view", Subject::User(name)));
    scanned(&fake, "", [cluster]).exits(1);
    assert_eq!(access_row(&fake, "")["username"], name);
    for flags in ["--format text", "--format csv", "--principal Odd --can delete po -n shop"] {
        let shown = fake
            .cli(&format!("who --snapshot fleet.json {flags}"))
            .env("CLICOLOR_FORCE", "1")
            .run()
            .exits(0);
        shown
            .prints(r"\u{1b}[2J\nforged")
            .never_mentions("\u{1b}[2J")
            .never_mentions("\nforged")
            .never_mentions("\u{202e}");
    }
    who(&fake, "--format csv").exits(0).prints(",\"'=1+1").prints(",'@group,");
}

#[test]
fn an_answer_says_what_the_scan_missed_or_left_out() {
    let fake = Fake::start();
    fake.inject(When::operation("ListAccessEntries").cluster("no-entries"), Fault::Denied);
    fake.world().account(MEMBER).auditor_role = None;
    let clusters = [
        Cluster::healthy("read", Mode::Dual),
        Cluster::healthy("no-rows", Mode::ConfigMap).forbid("configmaps"),
        Cluster::healthy("entry-only", Mode::Dual).forbid("configmaps"),
        Cluster::healthy("no-entries", Mode::Dual).row(Row::admin(&role("Ops"))),
    ];
    scanned(&fake, "--org", clusters).exits(3);
    who(&fake, "--cluster read").exits(0);
    who(&fake, "--cluster no-rows").exits(3).prints("aws-auth could not be read");
    // An entry might override the row.
    who(&fake, "--cluster no-entries")
        .exits(3)
        .prints("access-entries could not be read")
        .never_mentions("role/Ops");
    // An entry that makes the role admin leaves nothing for aws-auth to decide.
    who(&fake, "--cluster entry-only").exits(3);
    who(&fake, "--cluster entry-only --principal Admin").exits(0).never_mentions("aws-auth could");
    who(&fake, "--principal Nobody")
        .exits(3)
        .prints(&format!("account {MEMBER}"))
        .never_mentions("left them out");

    scanned(&fake, "--cluster read --region us-east-1", []).exits(0);
    who(&fake, "--admin")
        .exits(0)
        .prints(&format!("Clusters in accounts other than {HUB}"))
        .prints("Clusters in Regions other than us-east-1")
        .prints("Clusters other than read");
    who(&fake, "--cluster no-rows").exits(2).complains("no known cluster");
    fake.write("fleet.json", "{}");
    who(&fake, "").exits(2).complains("fleet.json");
}

#[test]
fn the_demo_gives_a_snapshot_to_try() {
    let fake = Fake::start();
    fake.cli("demo --save-snapshot fleet.json").run().exits(0);
    assert!(!who(&fake, "--admin --format json").exits(3).list("access").is_empty());
}
