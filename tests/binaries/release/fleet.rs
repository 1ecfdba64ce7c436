//! The fleet that a release is recorded against, and that later builds scan again.
//!
//! Recorded fixtures depend on every detail here. Add to it only for releases not yet recorded.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::terraform::{self, Resource};
use crate::support::{
    Cluster, ClusterId, Entry, Fake, Fault, HUB, MEMBER, Mode, NodeGroup, REGION, Row, Subject,
    When, rbac, role, role_in, trail_event, user,
};

/// 1 July 2025. The fleet's own dates are no later, and the times of a recording are.
pub(super) const LAST_FIXED_TIME: Timestamp = Timestamp::constant(1_751_328_000, 0);

const LOCKED_OUT: &str = "333333333333";
const TRUSTED: &str = "888888888888";
const OUTSIDE: &str = "999999999999";
const VIEW: &str = "AmazonEKSViewPolicy";
const EDIT: &str = "AmazonEKSEditPolicy";

/// What a user of the release does while the fleet changes.
pub(super) enum Step {
    Scan,
    /// Acknowledge the open change of the role with this name.
    Ack(&'static str),
    /// Scan while every destination but `chat` is down.
    ScanInOutage,
    /// Let the Lambda scan during that outage. Only the Lambda keeps the watch pass's index.
    ScanByLambda,
}

/// Takes the fleet through its history. The recorder acts at each step, and the tests at none.
pub(super) fn build(fake: &Fake, mut act: impl FnMut(&Fake, Step)) {
    config(fake);
    fake.world().account(MEMBER).units = vec!["ou-ab12-cdef3456"];
    fake.world().account(HUB).region("ap-south-1");
    fake.inject(When::operation("ListClusters").region("ap-south-1"), Fault::DeniedByScp);
    add_unchanging(fake);
    let shop = fake.add(shop());
    let moving = fake.add(Cluster::healthy("moving-eks", Mode::ConfigMap).row(builder()));
    let wiped = fake.add(Cluster::healthy("wiped-eks", Mode::Dual).row(Row::admin(&role("Ops"))));
    let contested = fake.add(Cluster::healthy("contested-eks", Mode::ConfigMap));
    let retired = fake.add(Cluster::healthy("retired-eks", Mode::ConfigMap));
    let unread = fake.add(conflicted(Cluster::healthy("unread-eks", Mode::Dual)));
    fake.add(conflicted(Cluster::healthy_in(LOCKED_OUT, REGION, "locked-eks", Mode::Dual)));
    let add_row = |cluster: Cluster| cluster.row_by("Terraform", builder());
    let remove_row = |cluster: Cluster| cluster.without_row(&builder().arn);
    act(fake, Step::Scan);

    change_shop(fake, &shop);
    fake.edit(&moving, |cluster| {
        let mut cluster = cluster.mode(Mode::Dual).entry(Entry::admin(&role("Creator")));
        cluster.create_own_entries(LAST_FIXED_TIME);
        cluster
    });
    fake.edit(&contested, add_row);
    fake.remove(&retired);
    act(fake, Step::Scan);
    act(fake, Step::Ack("Approved"));

    fake.edit(&contested, remove_row);
    fake.edit(&wiped, Cluster::without_aws_auth);
    act(fake, Step::Scan);
    act(fake, Step::Ack("Contractor"));

    fake.edit(&contested, add_row);
    fake.edit(&shop, |cluster| {
        cluster.entry(Entry::admin(&role("Promoted"))).entry(viewer("Visitor"))
    });
    fake.edit(&unread, |cluster| cluster.forbid("configmaps"));
    fake.world().account(LOCKED_OUT).auditor_role = None;
    act(fake, Step::ScanInOutage);

    fake.edit(&contested, remove_row);
    fake.edit(&shop, |cluster| cluster.without_entry(&role("Visitor")));
    act(fake, Step::ScanInOutage);
    act(fake, Step::ScanByLambda);
}

fn viewer(name: &str) -> Entry {
    Entry::viewer(&role(name))
}

fn scoped(name: &str, policy: &str, namespaces: &[&str]) -> Entry {
    Entry::standard(&role(name)).policy(policy, namespaces)
}

fn grouped(name: &str, groups: &[&str]) -> Row {
    Row::new(&role(name), &name.to_lowercase(), groups)
}

fn builder() -> Row {
    grouped("Builder", &["builders"])
}

fn conflicted(cluster: Cluster) -> Cluster {
    let ops = cluster.id.role("Ops");
    cluster.row(Row::admin(&ops)).entry(Entry::viewer(&ops))
}

fn bind(group: &str, cluster_role: &str) -> Value {
    rbac::cluster_role_binding(group, cluster_role, Subject::Group(group))
}

fn shop() -> Cluster {
    Cluster::healthy("shop-eks", Mode::Dual)
        .tag("env", "prod")
        .rbac(bind("readers", "view"))
        .rbac(rbac::role_binding(
            "web",
            "writers",
            "ClusterRole",
            "edit",
            Subject::Group("writers"),
        ))
        .row(grouped("Regrouped", &["readers"]))
        .row(grouped("Unbound", &["readers"]))
        .row(grouped("Moved", &["readers"]))
        .row(grouped("Bound", &["readers", "on-call"]))
        .entry(viewer("Departed"))
        .entry(viewer("Contractor"))
        .entry(viewer("Renamed").username("before"))
        .entry(Entry::admin(&role("Demoted")))
        .entry(scoped("Editor", VIEW, &["web"]))
        .entry(scoped("Wider", VIEW, &["web"]))
        .entry(scoped("Narrower", EDIT, &["web", "dev-*"]))
        .entry(scoped("Elsewhere", EDIT, &["web"]))
        .entry(scoped("Future", "AmazonEKSNotYetKnownPolicy", &[]))
        .audited(&role("Admin"), "setup")
}

/// One change of each kind, named by its role. `Moved` and `Renamed` keep their access.
fn change_shop(fake: &Fake, id: &ClusterId) {
    let regroup = |cluster: Cluster, row: Row| cluster.without_row(&row.arn).row(row);
    fake.edit(id, |cluster| {
        let cluster = regroup(cluster, grouped("Regrouped", &["writers"]));
        regroup(cluster, grouped("Unbound", &["readers", "bound-to-nothing"]))
            .without_row(&role("Moved"))
            .entry(Entry::standard(&role("Moved")).username("moved").groups(&["readers"]))
            .row_by("kubectl-edit", Row::admin(&role("RowAdmin")))
            .audited(&role("Admin"), "console")
            .rbac(bind("on-call", "cluster-admin"))
            .entry(Entry::admin(&role("EntryAdmin")))
            .without_entry(&role("Departed"))
            .without_entry(&role("Contractor"))
            .entry(viewer("Renamed").username("after"))
            .entry(viewer("Demoted"))
            .entry(viewer("Approved"))
            .entry(viewer("Promoted"))
            .entry(viewer("Muted"))
            .entry(scoped("Editor", EDIT, &["web"]))
            .entry(scoped("Wider", VIEW, &["web", "api"]))
            .entry(scoped("Narrower", EDIT, &["web"]))
            .entry(scoped("Elsewhere", EDIT, &["api"]))
    });
    let call = json!({"principalArn": role("EntryAdmin")});
    fake.trail(id, trail_event(id, "AssociateAccessPolicy", &role("Admin"), "pipeline", call));
}

/// Clusters whose findings are all open from the first scan on.
fn add_unchanging(fake: &Fake) {
    let dual = conflicted(Cluster::healthy("dual-eks", Mode::Dual))
        .row(Row::admin(&role("Admin")))
        .row(grouped("Ci", &["builders"]))
        .entry(Entry::admin(&role("Ci")))
        .row(Row::admin(&user("break-glass")))
        .row(Row::admin(&user("legacy")))
        .row(Row::admin(&role("Deleted")))
        .row(Row::admin(&role_in(OUTSIDE, "Vendor")))
        .row(Row::admin(&role_in(TRUSTED, "Partner")))
        .row(Row::new(&role("One"), "shared", &["readers"]))
        .row(Row::new(&role("Two"), "shared", &["readers"]))
        .rbac(bind("readers", "view"))
        .entry(Entry::standard(&role("Idle")))
        .entry(scoped("Deployer", EDIT, &["kube-*"]))
        .entry(viewer("Recreated"));
    fake.add(dual);
    fake.world().delete_principal(&role("Deleted"));
    fake.world().create_principal(&role("Recreated"), LAST_FIXED_TIME);

    let misspelt = format!("- userarn: {}\n  username: typo\n  group: [readers]\n", user("typo"));
    let rows = Cluster::healthy("rows-eks", Mode::ConfigMap)
        .row(builder())
        .row(grouped("Builder", &["others"]))
        .row(Row::admin(&role("team/Pathed")))
        .node_group("pathed", NodeGroup::linux(&role("nodes/PathedNodes")))
        .row(Row::node(&role("PathedNodes")))
        .aws_auth_key("kubectl-edit", "mapUsers", &misspelt)
        .aws_auth_key("kubectl-patch", "mapAccounts", &format!("- \"{MEMBER}\"\n"));
    fake.add(rows);
    fake.add(
        Cluster::healthy("broken-eks", Mode::ConfigMap).aws_auth_key("helm", "mapUsers", "- ["),
    );

    let nodes = Cluster::healthy_in(MEMBER, "eu-west-1", "nodes-eks", Mode::Api);
    let [unmapped, standard, admin] =
        ["Unmapped", "Standard", "Admin"].map(|name| nodes.id.role(name));
    let nodes = (nodes.row(Row::admin(&admin)))
        .node_group("unmapped", NodeGroup::linux(&unmapped))
        .node_group("standard", NodeGroup::linux(&standard))
        .entry(Entry::viewer(&standard))
        .node_group("elevated", NodeGroup::linux(&admin));
    fake.add(nodes);

    let declared = Cluster::healthy("declared-eks", Mode::Dual)
        .row(grouped("Drifted", &["readers", "writers"]))
        .row(grouped("Undeclared", &["readers"]))
        .rbac(bind("readers", "view"))
        .entry(scoped("Wider", VIEW, &["web", "api"]))
        .entry(scoped("Editor", EDIT, &["web"]))
        .entry(Entry::admin(&role("EntryAdmin")).created(LAST_FIXED_TIME));
    fake.add(declared);
    fake.add(Cluster::healthy("healthy-eks", Mode::Api).capability(&role("Argo")));
    fake.add(conflicted(Cluster::healthy("no-rbac-eks", Mode::Dual)).forbid("clusterroles"));
    fake.add(Cluster::healthy("exported-eks", Mode::ConfigMap).forbid("configmaps"));

    let platform = fake.world().permission_set(HUB, "Platform");
    fake.world().assign(&platform, Some("platform"), &["jane@example.com"]);
    let people = Cluster::healthy("people-eks", Mode::Api).entry(Entry::viewer(&platform));
    fake.add(people.logging_sign_ins(0..3));
}

fn declared_resources() -> Vec<Resource> {
    let id = ClusterId::new(HUB, REGION, "declared-eks");
    let rows = [Row::node(&role("Nodes")), grouped("Drifted", &["readers"]), builder()];
    let map_users = |name| {
        let data = json!({"mapUsers": Row::admin(&user(name)).yaml()});
        Resource::config_map("kubernetes_config_map_v1_data", &data).named(name).with("force", true)
    };
    let mut resources = vec![
        Resource::cluster(&id.arn(), Mode::Dual.name()),
        Resource::map_roles(&rows),
        map_users("first"),
        map_users("second"),
    ];
    let policies: [(_, _, &[_]); 3] =
        [("Admin", "ClusterAdmin", &[]), ("Wider", "View", &["web"]), ("Editor", "View", &["web"])];
    for (name, policy, namespaces) in policies {
        resources.push(Resource::entry(&id.name, &role(name)));
        resources.push(Resource::policy(&id.name, &role(name), policy, namespaces));
    }
    resources
}

/// The Terraform state of `declared-eks`.
pub(super) fn terraform_state() -> Value {
    terraform::state(&declared_resources())
}

/// A plan for `declared-eks` that removes an admin and creates an entry that exists.
pub(super) fn terraform_plan() -> Value {
    terraform::plan(&[
        Resource::entry("declared-eks", &role("EntryAdmin")).destroyed(),
        Resource::entry("declared-eks", &role("Editor")).created(),
    ])
}

/// An export of the aws-auth of `exported-eks`.
pub(super) fn aws_auth_export() -> Value {
    let (nodes, fargate) = (Row::node(&role("Nodes")), Row::fargate(&role("Fargate")));
    let rows = [nodes, fargate, Row::admin(&role("Admin")), builder(), builder()];
    let mut manifest = terraform::manifest(&terraform::rows(&rows));
    manifest["metadata"]["managedFields"] = json!([{
        "manager": "Terraform", "operation": "Apply", "time": LAST_FIXED_TIME,
        "fieldsV1": {"f:data": {"f:mapRoles": {}}},
    }]);
    manifest
}

/// The config of every scan. Also creates its destinations.
pub(super) fn config(fake: &Fake) -> Value {
    let slack = |channel| fake.secret(channel, &fake.slack_webhook(channel));
    json!({
        "org": true,
        "state": "state",
        "declared": ["extract.json"],
        "aws_auth_files": ["exported-eks=aws-auth.yaml"],
        "trusted_accounts": [TRUSTED],
        "lapse_after": "30d",
        "identity_center": HUB,
        "unused_after": "90d",
        "policies": [{"id": "no-iam-users", "access": "any", "never": ["arn:*:iam::*:user/*"]}],
        "topic_arn": fake.topic("sns"),
        "email_topic_arn": fake.topic("email"),
        "chat_topic_arn": fake.topic("chat"),
        "slack_webhook": slack("slack"),
        "security_hub": true,
        "alert_on": "low",
        "summary_every": "7d",
        "destinations": {
            "pager": {"sns": fake.topic("pager")},
            "team-email": {"email": fake.topic("team-email")},
            "team-chat": {"chat": fake.topic("team-chat")},
            "team-slack": {"slack": slack("team-slack")},
        },
        "routes": [
            {"tags": {"env": "prod"}, "severity": "high", "to": ["pager"]},
            {"accounts": [MEMBER], "rules": ["node-role-unmapped"], "to": ["pager", "team-email"]},
            {"organizational_units": ["ou-ab12-cdef3456"], "to": ["team-chat", "team-slack"]},
        ],
        "default_route": ["slack", "email", "chat"],
        "mutes": [
            {
                "rule": "iam-user-admin", "account": HUB, "cluster": "dual-*",
                "principal": user("break-glass"),
                "reason": "Emergency access", "owner": "platform", "expires": "9998-12-31",
            },
            {"principal": role("Muted"), "reason": "Granted on demand", "owner": "platform"},
            {"rule": "account-mapped", "reason": "Expired", "owner": "platform", "expires": "2020-01-01"},
        ],
        "accepted_gaps": [
            {
                "source": "region", "kind": "denied", "account": HUB, "region": "ap-*",
                "reason": "Denied by SCP", "owner": "security", "expires": "9998-12-31",
            },
            {"cluster": "exported-eks", "reason": "Exported by hand", "owner": "security"},
        ],
        "severities": {"config-map-only": "low"},
    })
}

/// Adds the keys that would narrow or disturb the scans of [`config`].
pub(super) fn config_with_every_key(fake: &Fake) -> Value {
    let mut config = config(fake);
    let more = json!({
        "accounts": [HUB, MEMBER],
        "regions": [REGION, "eu-west-1"],
        "clusters": ["dual-eks", "nodes-eks", "exported-eks"],
        "role_name": "EksAccessAuditor",
        "external_id": "audit",
        "skip": ["audit-log", "cloudtrail"],
        "private_endpoints": "skip",
        "concurrency": 16,
        "eks_rate": 100,
        "eks_burst": 200,
        "snapshots": ["snapshot.json"],
        "max_snapshot_age": "12h",
        "reports": "reports",
        "shards": "s3://hub/shards",
        "shard_size": 50,
        "report_every": "24h",
        "team_tag": "owner",
        "trusted_writers": [role("Pipeline")],
        // A value for one of these would name a file outside the fixtures.
        "profile": null,
        "kubeconfig": null,
        "context": null,
    });
    config.as_object_mut().expect("a map").extend(more.as_object().expect("a map").clone());
    config
}
