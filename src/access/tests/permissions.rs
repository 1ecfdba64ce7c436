//! Tests `covers` against `allows`, and the access policies against AWS's user guide.
//! `tests/real/permissions.rs` checks `allows` itself against Kubernetes.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::access::permissions::Decision::{No, Unknown, Yes};
use crate::access::permissions::{Decision, Permission, Permissions, Request, Rules};
use crate::model::{AccessPolicy, PolicyRule, PolicyScope};

type Role = (Option<&'static str>, Vec<PolicyRule>);

fn some_of(words: &[&str], most: usize) -> impl Strategy<Value = Vec<String>> + use<> {
    subsequence(words.iter().map(ToString::to_string).collect::<Vec<_>>(), 1..=most)
}

fn rule() -> impl Strategy<Value = PolicyRule> {
    let verbs = || some_of(&["get", "list", "*"], 2);
    let resources = some_of(&["pods", "pods/exec", "pods/scale", "*/scale", "*/exec", "*"], 3);
    let names = prop_oneof![3 => Just(Vec::new()), 1 => some_of(&["", "a", "*"], 3)];
    let groups = some_of(&["", "apps", "*"], 2);
    let of_resources = (verbs(), groups, resources, names, proptest::bool::weighted(0.3)).prop_map(
        |(verbs, api_groups, resources, resource_names, withholds_connections)| PolicyRule {
            verbs,
            api_groups,
            resources,
            resource_names,
            withholds_connections,
            ..PolicyRule::default()
        },
    );
    let of_urls = (verbs(), some_of(&["/api", "/api/v1", "/api/*", "/api*", "*"], 2)).prop_map(
        |(verbs, non_resource_urls)| PolicyRule {
            verbs,
            non_resource_urls,
            ..PolicyRule::default()
        },
    );
    prop_oneof![3 => of_resources, 1 => of_urls]
}

fn roles(count: std::ops::RangeInclusive<usize>) -> impl Strategy<Value = Vec<Role>> {
    let scopes = vec![None, None, Some("dev-a"), Some("dev-*"), Some("dev*"), Some("*")];
    proptest::collection::vec((select(scopes), proptest::collection::vec(rule(), 1..=2)), count)
}

/// Returns a request of every kind that the generated rules can tell apart. `x` stands for any
/// value that no rule names.
fn every_request() -> Vec<Request<'static>> {
    let mut requests = Vec::new();
    for verb in ["get", "list", "x"] {
        let paths = ["/api", "/api/v1", "/api/x", "/apix", "/x"];
        requests.extend(paths.map(|path| Request::Url { verb, path }));
        for group in ["", "apps", "x"] {
            for resource in
                ["pods", "pods/exec", "nodes/proxy", "pods/scale", "x/scale", "x/exec", "x"]
            {
                for name in ["", "a", "*", "x"] {
                    let namespaces = [None, Some("dev-a"), Some("dev-x"), Some("devx"), Some("x")];
                    requests.extend(namespaces.map(|namespace| Request::Resource {
                        verb,
                        group,
                        resource,
                        name,
                        namespace,
                    }));
                }
            }
        }
    }
    requests
}

fn exactly(roles: &[Role]) -> Permissions<'_> {
    roles
        .iter()
        .map(|(namespace, rules)| Permission {
            rules: Rules::Exactly(rules),
            namespace: *namespace,
        })
        .collect()
}

/// Runs `check` on generated pairs of role lists, and counts how often it gives each answer.
fn for_many(check: impl Fn(&[Role], &[Role]) -> Decision) -> BTreeMap<Decision, usize> {
    let config = Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..Config::default()
    };
    let counts = RefCell::new(BTreeMap::new());
    let outcome = TestRunner::new(config).run(&(roles(1..=8), roles(1..=2)), |(own, wanted)| {
        let answer = check(&own, &wanted);
        *counts.borrow_mut().entry(answer).or_default() += 1;
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
    counts.into_inner()
}

fn allows_all_of(own: &[Role], wanted: &[Role], requests: &[Request<'_>]) -> bool {
    let own = exactly(own);
    let wanted = exactly(wanted);
    requests.iter().all(|request| wanted.allows(*request) == No || own.allows(*request) == Yes)
}

#[test]
fn covers_means_allowing_every_request_that_the_other_allows() {
    let requests = every_request();
    let counts = for_many(|own, wanted| {
        let expected = if allows_all_of(own, wanted, &requests) { Yes } else { No };
        assert_eq!(exactly(own).covers(&exactly(wanted)), expected);
        expected
    });
    assert!(counts[&Yes] > 100 && counts[&No] > 100, "{counts:?}");
}

#[test]
fn an_answer_about_rules_in_doubt_holds_whatever_they_allow() {
    fn first_in_doubt<'a>(name: &'a str, roles: &'a [Role]) -> Permissions<'a> {
        let permission = |(index, (namespace, rules)): (usize, &'a Role)| Permission {
            rules: if index == 0 { Rules::AtMost(name, rules) } else { Rules::Exactly(rules) },
            namespace: *namespace,
        };
        roles.iter().enumerate().map(permission).collect()
    }
    let requests = every_request();
    let counts = for_many(|own, wanted| {
        let answer = first_in_doubt("a", own).covers(&first_in_doubt("b", wanted));
        let at_worst = allows_all_of(&own[1..], wanted, &requests);
        let at_best = allows_all_of(own, &wanted[1..], &requests);
        assert_eq!(
            answer,
            if at_worst {
                Yes
            } else if at_best {
                Unknown
            } else {
                No
            }
        );
        answer
    });
    assert!([Yes, Unknown, No].iter().all(|answer| counts[answer] > 50), "{counts:?}");
}

pub(super) fn policy(name: &str, namespaces: &[&str]) -> AccessPolicy {
    let scope = match namespaces {
        [] => PolicyScope::Cluster,
        _ => PolicyScope::Namespaces(namespaces.iter().map(ToString::to_string).collect()),
    };
    AccessPolicy { name: format!("AmazonEKS{name}Policy"), scope }
}

fn allows(policy: &AccessPolicy, request: &str, namespace: Option<&str>) -> Decision {
    let (verb, target) = request.split_once(' ').unwrap();
    let (resource, group) = target.split_once('.').unwrap_or((target, ""));
    let request = Request::Resource { verb, group, resource, name: "", namespace };
    Permissions::from_iter(policy.permissions()).allows(request)
}

#[test]
fn the_policies_allow_what_the_user_guide_says() {
    let requests = [
        "get configmaps",
        "update configmaps",
        "list roles.rbac.authorization.k8s.io",
        "list clusterroles.rbac.authorization.k8s.io",
        "get secrets",
        "create pods/exec",
    ];
    for (name, expected) in [
        ("View", [Yes, No, No, No, No, No]),
        ("Edit", [Yes, Yes, No, No, Yes, Yes]),
        ("Admin", [Yes, Yes, Yes, No, Yes, Yes]),
        ("AdminView", [Yes, No, Yes, Yes, Yes, No]),
        ("ClusterAdmin", [Yes; 6]),
        ("ArgoCD", [Yes, No, No, No, Yes, No]),
        ("Compute", [Unknown, Unknown, Unknown, Unknown, Unknown, No]),
        ("FromNextYear", [Unknown; 6]),
    ] {
        assert_eq!(
            requests.map(|request| allows(&policy(name, &[]), request, None)),
            expected,
            "{name}"
        );
    }
    let leases = ["get", "delete", "deletecollection"].map(|verb| {
        allows(&policy("KRO", &[]), &format!("{verb} leases.coordination.k8s.io"), None)
    });
    assert_eq!(leases, [Yes, Unknown, No]);
}

#[test]
fn only_three_policies_connect_to_pods() {
    let backup = AccessPolicy {
        name: "AWSBackupFullAccessPolicyForBackup".to_owned(),
        scope: PolicyScope::Cluster,
    };
    let connections = ["pods/exec", "pods/attach", "pods/portforward", "pods/proxy", "nodes/proxy"];
    for (policy, expected) in [
        (policy("ClusterAdmin", &[]), [Yes; 5]),
        (policy("Admin", &[]), [Yes, Yes, Yes, Yes, No]),
        (policy("Edit", &[]), [Yes, Yes, Yes, Yes, No]),
        (policy("AdminView", &[]), [No; 5]),
        (backup, [No; 5]),
        (policy("Compute", &[]), [No; 5]),
        (policy("FromNextYear", &[]), [Unknown; 5]),
    ] {
        let answers = connections.map(|resource| allows(&policy, &format!("get {resource}"), None));
        assert_eq!(answers, expected, "{}", policy.name);
    }
    assert_eq!(allows(&policy("AdminView", &[]), "get pods/log", None), Yes);
}

#[test]
fn a_role_with_the_rules_of_admin_view_allows_more_than_that_policy() {
    let rule = AccessPolicy::rules_of("AmazonEKSAdminViewPolicy")[0].clone();
    let role = [(None, vec![PolicyRule { withholds_connections: false, ..rule }])];
    let admin_view = policy("AdminView", &[]);
    let admin_view = Permissions::from_iter(admin_view.permissions());
    assert_eq!([exactly(&role).covers(&admin_view), admin_view.covers(&exactly(&role))], [Yes, No]);
}

#[test]
fn a_scope_limits_a_policy_to_its_namespaces() {
    let namespaces = [Some("dev-a"), Some("dev"), Some("kube-system"), None];
    for (name, pattern, expected) in [
        ("View", "dev-*", [Yes, No, No, No]),
        ("View", "*", [Yes, Yes, Yes, No]),
        ("View", "de?", [No; 4]),
        ("View", "*-system", [No, No, Unknown, No]),
        ("FromNextYear", "dev", [No, Unknown, No, No]),
    ] {
        let policy = policy(name, &[pattern]);
        assert_eq!(
            namespaces.map(|namespace| allows(&policy, "get pods", namespace)),
            expected,
            "{pattern}"
        );
    }
}

#[test]
fn a_rule_too_large_to_compare_is_unknown() {
    let words = |count: usize| (0..count).map(|number| number.to_string()).collect::<Vec<_>>();
    let rule = |size| PolicyRule {
        verbs: words(size),
        api_groups: words(size),
        resources: words(size),
        ..PolicyRule::default()
    };
    let own = [(None, vec![rule(1001)])];
    let wanted = [(None, vec![rule(1000)])];
    assert_eq!(exactly(&own).covers(&exactly(&wanted)), Unknown);
    assert_eq!(exactly(&wanted).covers(&exactly(&wanted)), Yes);
}
