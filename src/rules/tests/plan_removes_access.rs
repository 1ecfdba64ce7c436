//! Tests the rule `plan-removes-access`.

use super::*;

rule_tests!("plan-removes-access", requires: [Plan]);

fn example() -> Case {
    let [admin, _, fargate] = all_rows();
    let rewrite =
        Resource::map_roles(&all_rows()).updated_to(&Resource::map_roles(&[admin, fargate]));
    config_map("prod").case().planned(&[rewrite])
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.mode(Mode::ApiAndConfigMap).entry(Entry::typed(&role("Nodes"), "EC2_LINUX"))
}

#[test]
fn only_a_policy_that_allows_less_is_a_loss() {
    let dev = role("Dev");
    let replace =
        |name: &str, (old, old_scope): (&str, &[&str]), (new, new_scope): (&str, &[&str])| {
            let cluster = api(name)
                .entry(Entry::standard(&dev).policy(&format!("AmazonEKS{old}Policy"), old_scope));
            let policy = |policy, scope| Resource::policy(name, &dev, policy, scope);
            cluster.case().planned(&[policy(old, old_scope).replaced_by(&policy(new, new_scope))])
        };
    check([
        replace("one-more-namespace", ("View", &["a"]), ("View", &["a", "b"]))
            .stays_quiet()
            .without(RULE),
        replace("view-to-edit", ("View", &["a"]), ("Edit", &["a"])).stays_quiet().without(RULE),
        replace("one-less-namespace", ("View", &["a", "b"]), ("View", &["a"]))
            .has(RULE, "medium")
            .says("loses AmazonEKSViewPolicy in b"),
        replace("edit-to-view", ("Edit", &["a"]), ("View", &["a"]))
            .has(RULE, "medium")
            .says("loses AmazonEKSEditPolicy in a"),
    ]);
}
