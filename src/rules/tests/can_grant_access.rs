//! Tests the rule `can-grant-access`.

use serde_json::Value;

use super::harness::Expectation;
use super::*;
use crate::testing::trust::Statement;

rule_tests!("can-grant-access", requires: [AccessEntries, Iam, IdentityPolicies]);

const CLUSTERS: &str = "arn:aws:eks:*:*:cluster/*";
const ENTRIES: &str = "arn:aws:eks:*:*:access-entry/*";
const CREATE: &str = "eks:CreateAccessEntry";
const ASSOCIATE: &str = "eks:AssociateAccessPolicy";

fn fleet(policies: Policies) -> Fleet {
    Fleet::new().with_scps(&[Scp::full_access()]).permitting(&role("Dev"), policies)
}

fn example() -> Case {
    api("prod").case().in_fleet(&fleet(Policies::power_user()))
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::admin(&role("Dev")))
}

/// `Dev` has these statements.
fn may(cluster: Cluster, statements: &[Value]) -> Case {
    cluster.case().in_fleet(&fleet(Policies::of(statements)))
}

fn fires(case: Case, words: &str) -> Expectation {
    case.has(RULE, "medium").about(&role("Dev")).says(words)
}

fn with_admin_group() -> Cluster {
    api("prod").rbac(cluster_role_binding("ops", "cluster-admin", Subject::Group("ops")))
}

fn policy_arn(name: &str) -> String {
    format!("arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy")
}

#[test]
fn an_entry_needs_a_policy_or_a_name_that_gives_admin() {
    let (create, associate) = (permit(CREATE, CLUSTERS), permit(ASSOCIATE, ENTRIES));
    let viewer = || api("prod").entry(Entry::viewer(&role("Dev")));
    let masters =
        api("prod").rbac(cluster_role_binding("m", "cluster-admin", Subject::Group("system:x")));
    let by_name =
        api("prod").rbac(cluster_role_binding("u", "cluster-admin", Subject::User("kim")));
    let only_devs =
        create.clone().when("ForAllValues:StringEquals", "eks:kubernetesGroups", "devs");
    let update = [permit("eks:UpdateAccessEntry", ENTRIES)];
    check([
        fires(
            may(api("prod"), &[create.clone(), associate.clone()]),
            "AmazonEKSClusterAdminPolicy",
        )
        .confidence("high"),
        may(api("prod"), std::slice::from_ref(&create)).stays_quiet(),
        may(masters, std::slice::from_ref(&create)).stays_quiet(),
        // A cluster's ARN never matches an entry's.
        may(api("prod"), &[permit("eks:*AccessEntry eks:*AccessPolicy", CLUSTERS)]).stays_quiet(),
        may(api("prod"), std::slice::from_ref(&associate)).stays_quiet(),
        fires(may(viewer(), &[associate]), "give its access entry"),
    ]);
    check([
        fires(may(with_admin_group(), std::slice::from_ref(&create)), "with the group ops"),
        fires(may(by_name, &[create]), "with the username kim"),
        may(with_admin_group(), &[only_devs]).stays_quiet(),
        may(with_admin_group(), &update).stays_quiet(),
        fires(may(with_admin_group().entry(Entry::viewer(&role("Dev"))), &update), "the group ops"),
    ]);
}

#[test]
fn any_association_that_leads_to_admin_counts() {
    let create = permit(CREATE, "*");
    let associate = |operator, key, value: Value| {
        [create.clone(), permit(ASSOCIATE, "*").when(operator, key, value)]
    };
    let in_teams = |cluster| {
        let [create, edit] = associate("StringEquals", "eks:accessScope", json!("namespace"));
        may(cluster, &[create, edit.when("ForAllValues:StringLike", "eks:namespaces", "team-*")])
    };
    let strong =
        cluster_role_binding("ci", "cluster-admin", Subject::ServiceAccount("team-a", "ci"));
    let case = |statements: [Value; 2]| may(api("prod"), &statements);
    check([
        case(associate("StringEquals", "eks:policyArn", json!(policy_arn("View")))).stays_quiet(),
        fires(
            case(associate("StringNotEquals", "eks:policyArn", json!(policy_arn("ClusterAdmin")))),
            "AmazonEKSAdminPolicy",
        ),
        // A request for the whole cluster has no namespaces, so it passes `ForAllValues`.
        fires(
            case(associate("ForAllValues:StringLike", "eks:namespaces", json!("team-*"))),
            "on the whole cluster",
        ),
        in_teams(api("prod")).stays_quiet(),
        fires(in_teams(api("prod").rbac(strong)), "in team-a, then"),
    ]);
}

#[test]
fn the_entry_may_be_for_any_principal_that_the_caller_can_use() {
    let only = |arn: &str| {
        [permit(CREATE, "*").when("ArnLike", "eks:principalArn", arn), permit(ASSOCIATE, "*")]
    };
    let not_itself = [
        permit("eks:*Access*", "*"),
        forbid("*", "*").when("ArnEquals", "eks:principalArn", role("Dev")),
    ];
    let app = |trusted: &str| {
        let fleet = fleet(Policies::of(&only(&role("app-*"))));
        api("prod").case().in_fleet(&fleet.trusting(&role("app-1"), &[trust::allow(trusted)]))
    };
    check([
        fires(may(api("prod"), &not_itself), "an account that it controls"),
        fires(may(api("prod"), &only("arn:aws:iam::*:role/app-*")), "an account that it controls"),
        app(&role("Other")).stays_quiet(),
        fires(app(&role("Dev")), "role/app-1, which it can assume"),
    ]);
}

#[test]
fn the_caller_may_send_more_groups_and_namespaces_than_it_needs() {
    let groups = |statement: Value, operator, value: &str| {
        statement.when(operator, "eks:kubernetesGroups", value)
    };
    let (create, deny) = (|| permit(CREATE, "*"), || forbid(CREATE, "*"));
    let in_namespaces = |operator, value: &str| {
        let associate = permit(ASSOCIATE, "*").when("StringEquals", "eks:accessScope", "namespace");
        may(api("prod"), &[create(), associate.when(operator, "eks:namespaces", value)])
    };
    let with = |statements: &[Value]| may(with_admin_group(), statements);
    check([
        fires(with(&[groups(create(), "ForAnyValue:StringEquals", "devs")]), "the group ops"),
        fires(with(&[create(), groups(deny(), "ForAllValues:StringEquals", "ops")]), "group ops"),
        with(&[
            groups(create(), "ForAnyValue:StringLike", "team-*"),
            groups(deny(), "ForAnyValue:StringEquals", "ops"),
        ])
        .stays_quiet(),
        fires(in_namespaces("ForAnyValue:StringEquals", "dev"), "kube-system"),
        fires(in_namespaces("ForAllValues:StringNotLike", "kube-*"), "k*"),
    ]);
}

#[test]
fn deleting_an_entry_revives_its_row_or_makes_room_for_another() {
    let delete = permit("eks:DeleteAccessEntry", "*");
    let viewer = |cluster: Cluster| cluster.entry(Entry::viewer(&role("Dev")));
    let overridden =
        may(viewer(dual("prod")).row(Row::admin(&role("Dev"))), std::slice::from_ref(&delete));
    assert!(
        overridden.run().finding(RULE).to_string().contains("so that its aws-auth row applies")
    );
    check([
        may(viewer(with_admin_group()), std::slice::from_ref(&delete)).stays_quiet(),
        fires(
            may(viewer(with_admin_group()), &[delete, permit(CREATE, "*")]),
            "delete its access entry, then",
        ),
    ]);
}

#[test]
fn the_entry_may_be_of_a_role_that_the_caller_takes_over_creates_or_is_assumed_by() {
    let viewer = || api("prod").entry(Entry::viewer(&role("View")));
    let (associate, teams) = (permit(ASSOCIATE, "*"), role("team-*"));
    let for_teams = permit(CREATE, "*").when("ArnLike", "eks:principalArn", &*teams);
    let behind = fleet(Policies::of(std::slice::from_ref(&associate)))
        .trusting(&role("Dev"), &[trust::allow(&role("View"))]);
    let outcome = viewer().case().in_fleet(&behind).run();
    assert!(outcome.finding("can-become-admin").to_string().contains("which can assume it"));
    check([
        fires(
            may(
                viewer(),
                &[associate.clone(), permit("iam:UpdateAssumeRolePolicy", &role("View"))],
            ),
            "then give the access entry of role/View",
        ),
        may(api("prod"), &[associate.clone(), for_teams.clone()]).stays_quiet(),
        fires(
            may(api("prod"), &[associate, for_teams, permit("iam:CreateRole", &teams)]),
            "create a role, then",
        ),
    ]);
}

#[test]
fn only_a_certain_and_open_administrator_is_exempt() {
    let entries = || permit("eks:*", "*");
    let from_office = |statement: Value| statement.when("IpAddress", "aws:SourceIp", "10.0.0.0/8");
    let by_stacks = permit("iam:*", "*").when(
        "ForAnyValue:StringEquals",
        "aws:CalledVia",
        "cloudformation.amazonaws.com",
    );
    let mut broken = Policies::of(&[entries()]);
    broken.inline.insert("broken".to_owned(), "{".to_owned());
    check([
        fires(may(api("prod"), &[entries(), permit("iam:*", &role("app-*"))]), "access entry"),
        may(api("prod"), &[permit("iam:*", &role("app-*"))]).stays_quiet(),
        may(api("prod"), &[from_office(permit("*", "*"))]).stays_quiet(),
        may(api("prod"), &[from_office(entries()), by_stacks]).stays_quiet().gap("iam"),
        api("prod").case().in_fleet(&fleet(broken)).stays_quiet().gap("iam"),
    ]);
}

#[test]
fn a_mapped_user_can_be_created_or_renamed_away() {
    let cluster = || dual("prod").row(Row::admin(&user("sam")));
    let found = |actions, fleet: fn(Fleet) -> Fleet| {
        let fleet = fleet(self::fleet(Policies::of(&[permit(actions, "*")])));
        cluster().case().in_fleet(&fleet).run().findings_of(RULE).len()
    };
    let deleted: fn(Fleet) -> Fleet = |fleet| fleet.delete_principal(&user("sam"));
    assert_eq!(found("iam:CreateUser", deleted), 0);
    assert_eq!(found("iam:CreateUser iam:CreateLoginProfile", deleted), 1);
    let renaming =
        Fleet::new().permitting(&user("kim"), Policies::of(&[permit("iam:UpdateUser", "*")]));
    let outcome = cluster().case().in_fleet(&renaming).run();
    assert!(outcome.finding(RULE).to_string().contains("rename user/sam, then rename itself"));
}

#[test]
fn a_config_map_cluster_needs_entries_turned_on_or_an_oidc_provider() {
    let entries = permit("eks:*Access*", "*");
    let oidc = permit("eks:AssociateIdentityProviderConfig", "*");
    let old =
        |statements: &[Value]| may(config_map("prod"), statements).has("config-map-only", "medium");
    let own_issuer =
        oidc.clone().when("StringEquals", "eks:issuerUrl", "https://login.example.com");
    check([
        old(std::slice::from_ref(&entries)),
        old(&[entries, permit("eks:UpdateClusterConfig", "*")])
            .and(RULE, "medium")
            .says("turn access entries on, then"),
        old(&[oidc]).and(RULE, "medium").says("OIDC provider").confidence("medium"),
        old(&[own_issuer]),
    ]);
}

#[test]
fn taking_over_counts_if_the_principal_leads_to_admin() {
    let edit = |name: &str| [permit("iam:UpdateAssumeRolePolicy", &role(name))];
    let people = role(&format!("{SSO_PATH}/AWSReservedSSO_Ops_0123456789abcdef"));
    let with = |entry| Cluster::empty("prod", Mode::Api).entry(entry);
    let sam = || with(Entry::admin(&user("sam")));
    let hop = fleet(Policies::of(&edit("Hop")))
        .trusting(&role("Admin"), &[trust::allow(&role("Hop"))])
        .trusting(&role("Hop"), &[trust::service("ec2.amazonaws.com")]);
    let of_sam = |action| {
        may(sam(), &[permit(action, "*")]).has("iam-user-admin", "medium").and(RULE, "medium")
    };
    check([
        fires(may(api("prod"), &edit("*")), "edit the trust policy of role/Admin"),
        may(api("prod").entry(Entry::viewer(&role("View"))), &edit("View")).stays_quiet(),
        may(with(Entry::admin(&people)), &edit("*")).stays_quiet(),
        fires(api("prod").case().in_fleet(&hop), "role/Hop and assume it, then assume role/Admin"),
        of_sam("iam:CreateAccessKey").says("make an access key for user/sam").confidence("high"),
        of_sam("iam:UpdateLoginProfile").confidence("medium"),
    ]);
}

#[test]
fn a_name_in_aws_auth_can_be_created_under_any_path() {
    let case = |cluster: Cluster, statement| {
        let fleet = fleet(Policies::of(&[statement])).delete_principal(&role("Gone"));
        cluster.case().in_fleet(&fleet)
    };
    let row = || dual("prod").row(Row::admin(&role("Gone")));
    let create = |resource: &str| permit("iam:CreateRole", &role(resource));
    for resource in ["*", "sandbox/*", "app-*", "gone"] {
        let outcome = case(row(), create(resource)).run();
        assert!(
            outcome.finding(RULE)["summary"].to_string().contains("a role named Gone"),
            "{resource}"
        );
    }
    for (cluster, statement) in [
        (row(), create("Other")),
        (dual("prod").row(Row::new(&role("Gone"), "gone", &["nobody"])), create("*")),
        (dual("prod").entry(Entry::admin(&role("Gone"))), create("*")),
        (dual("prod").row(Row::admin(&role("Here"))), create("*")),
    ] {
        assert!(case(cluster, statement).run().findings_of(RULE).is_empty());
    }
    let replace = permit("iam:CreateRole iam:DeleteRole", "*");
    case(dual("prod").row(Row::admin(&role("Here"))), replace).run().finding(RULE);
}

#[test]
fn scps_take_away_and_lower_the_confidence_if_unread() {
    let power = || Fleet::new().permitting(&role("Dev"), Policies::power_user());
    let guard = Scp::on(
        ROOT,
        "guard",
        &[forbid("eks:*", "*").when("ArnNotLike", "aws:PrincipalArn", role("Ci"))],
    );
    let guarded = power().with_scps(&[Scp::full_access(), guard]);
    let case = |fleet: &Fleet| api("prod").case().in_fleet(fleet);
    check([
        fires(case(&power()), "PowerUserAccess").confidence("medium").shows("SCPs were not read"),
        case(&guarded).stays_quiet(),
        case(&guarded.permitting(&role("Ci"), Policies::power_user()))
            .has(RULE, "medium")
            .about(&role("Ci")),
    ]);
}

#[test]
fn an_undecided_condition_is_a_gap_and_resolves_nothing() {
    let with_mfa = may(
        api("prod"),
        &[permit("eks:*", "*").when("Bool", "aws:MultiFactorAuthPresent", "true")],
    );
    let outcomes = check([with_mfa.stays_quiet().gap("iam")]);
    assert!(outcomes[0].to_string().contains("aws:MultiFactorAuthPresent"), "{}", outcomes[0]);
}

#[test]
fn administrators_raise_nothing_and_the_services_of_aws_are_low() {
    let eks = role("aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS");
    let used_by = |service| {
        let fleet =
            fleet(Policies::power_user()).trusting(&role("Dev"), &[trust::service(service)]);
        api("prod").case().in_fleet(&fleet)
    };
    let admin = fleet(Policies::administrator()).trusting(&role("Admin"), &[trust::allow(HUB)]);
    check([
        api("prod").entry(Entry::viewer(&role("Dev"))).case().in_fleet(&admin).stays_quiet(),
        api("prod")
            .case()
            .in_fleet(&Fleet::new().permitting(&eks, Policies::power_user()))
            .stays_quiet(),
        used_by("backup.amazonaws.com").has(RULE, "low"),
        used_by("lambda.amazonaws.com").has(RULE, "medium"),
    ]);
}

#[test]
fn a_route_inside_the_cluster_is_still_reported_beside_the_permission() {
    let editor = api("prod")
        .entry(Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", &["kube-system"]));
    let viewer = api("prod").entry(Entry::viewer(&role("Dev")));
    let fleet = fleet(Policies::power_user());
    check([
        editor
            .case()
            .in_fleet(&fleet)
            .has(RULE, "medium")
            .and("can-become-admin", "medium")
            .says("kube-system"),
        viewer.case().in_fleet(&fleet).has(RULE, "medium"),
    ]);
}
