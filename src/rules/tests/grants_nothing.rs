//! Tests the rule `grants-nothing`.

use super::*;

rule_tests!("grants-nothing", requires: [AwsAuth, AccessEntries, Rbac]);

fn example() -> Case {
    dual("prod").row(Row::new(&role("Dev"), "dev", &["Devs"])).rbac(bind("devs", "view")).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.rbac(bind("Devs", "view"))
}

#[test]
fn a_mapping_that_nothing_binds_grants_nothing() {
    let dev = role("Dev");
    let entry = || Entry::standard(&dev);
    let granted =
        [
            api("policy").entry(Entry::viewer(&dev)),
            api("group").entry(entry().groups(&["devs"])).rbac(role_binding(
                "dev",
                "devs",
                "ClusterRole",
                "view",
                Subject::Group("devs"),
            )),
            api("username").entry(entry().username("dev")).rbac(cluster_role_binding(
                "dev",
                "view",
                Subject::User("dev"),
            )),
            api("session")
                .entry(entry().username("dev:{{SessionName}}"))
                .rbac(cluster_role_binding("ana", "view", Subject::User("dev:ana"))),
        ];
    let unbound = [
        api("bare")
            .entry(entry())
            .has(RULE, "low")
            .about(&dev)
            .fix("Attach an access policy")
            .cites(&["rbac", "access-entries"]),
        dual("misspelt")
            .row(Row::new(&dev, "dev", &["Devs"]))
            .rbac(bind("devs", "view"))
            .has(RULE, "low"),
    ];
    check(granted.map(|cluster| cluster.stays_quiet().without(RULE)).into_iter().chain(unbound));
}

#[test]
fn a_binding_to_the_text_of_a_template_is_named() {
    let name = "build:{{SessionName}}";
    let cluster = dual("prod")
        .row(Row::new(&role("Builder"), name, &[]))
        .rbac(cluster_role_binding("builders", "edit", Subject::User(name)));
    check([cluster
        .has(RULE, "low")
        .fix("ClusterRoleBinding builders has the subject build:{{SessionName}}")]);
}
