//! Tests the changes of a cluster's OIDC providers and OIDC admins, and the upgrade to the graph.

use serde_json::json;

use super::*;
use crate::testing::rbac::{cluster_role, cluster_role_binding, role_binding, rule};
use crate::testing::trust::{Statement, allow};
use crate::testing::{SSO_PATH, Subject, api, bind, policies};

fn with_provider(cluster: Cluster) -> Cluster {
    cluster.oidc_provider(json!({"groupsClaim": "groups", "groupsPrefix": "corp:"}))
}

fn with_oidc_admin(cluster: Cluster) -> Cluster {
    cluster.rbac(bind("corp:ops", "cluster-admin"))
}

#[test]
fn a_new_provider_and_a_new_oidc_admin_each_stay_open_until_acknowledged() {
    let mut scans = Scans::baseline(&api("prod").rbac(bind("corp:devs", "view")));
    assert_eq!(changes(&scans.after(with_provider)), ["new medium access-changed"]);
    assert_eq!(scans.alerts(), ["new access-changed"]);
    scans.after(with_oidc_admin).prints("The OIDC group corp:ops became cluster admin");
    assert!(scans.alerts().contains(&"new access-changed corp:ops".to_owned()));
    for unread in [Source::OidcProviders, Source::Rbac] {
        assert_eq!(changes(&scans.scan_without(&[unread])).len(), 2);
        assert_eq!(scans.alerts(), NOTHING);
    }

    let at = scans.now;
    scans.state.acknowledge(|finding| finding.principal.is_none(), "", at);
    let open = "open high access-changed corp:ops";
    assert_eq!(changes(&scans.scan()), [open, "resolved high access-changed"]);
    scans.acknowledge_all();
    scans.scan();
    assert_eq!(changes(&scans.scan()), NOTHING);
}

#[test]
fn a_provider_that_is_associated_again_with_another_issuer_is_a_change() {
    let mut scans = Scans::baseline(&with_oidc_admin(with_provider(api("prod"))));
    let settings = |status, issuer| {
        json!({
            "groupsClaim": "groups", "groupsPrefix": "corp:", "status": status, "issuerUrl": issuer,
        })
    };
    let deleting = settings("DELETING", "https://login.example.com");
    assert_eq!(changes(&scans.after(|cluster| cluster.oidc_provider(deleting))), NOTHING);
    let other = settings("ACTIVE", "https://evil.example.com");
    assert_eq!(changes(&scans.after(|it| it.oidc_provider(other))), ["new high access-changed"]);
}

#[test]
fn the_first_reading_of_the_providers_is_a_baseline() {
    let mut scans = Scans::new(&with_oidc_admin(with_provider(api("prod"))));
    scans.scan_without(&[Source::OidcProviders]);
    scans.alerts();
    assert_eq!(changes(&scans.scan()), NOTHING);
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn what_an_earlier_release_could_not_see_is_no_change() {
    let sso = role(&format!("{SSO_PATH}/AWSReservedSSO_Viewer_0123456789abcdef"));
    let flux = [rule(&["kustomize.toolkit.fluxcd.io"], &["kustomizations"], &["create"])];
    let controller = Subject::ServiceAccount("flux-system", "kustomize-controller");
    let cluster = api("prod")
        .entry(Entry::standard(&role("Dev")).groups(&["devs"]))
        .entry(Entry::standard(&sso).username("{{SessionName}}"))
        .rbac(cluster_role("flux", &flux))
        .rbac(role_binding("shop", "devs", "ClusterRole", "flux", Subject::Group("devs")))
        .rbac(cluster_role_binding("flux", "cluster-admin", controller));
    for (rules_version, expected) in [(2, 0), (3, 2)] {
        let mut scans = Scans::baseline(&cluster);
        let mut stored = json!(scans.state);
        stored["rules_version"] = json!(rules_version);
        for (key, recorded) in stored["changes"]["accepted"].as_object_mut().unwrap() {
            if key.ends_with("/dev") {
                recorded["route"] = json!("none");
            } else if key.contains("awsreservedsso") {
                recorded["admin"] = json!("yes");
            }
        }
        scans.state = serde_json::from_value(stored).unwrap();
        crate::state::upgrade::cluster_state(&mut scans.state);
        assert_eq!(changes(&scans.scan()).len(), expected, "rules version {rules_version}");
    }
}

#[test]
fn a_route_that_becomes_undecided_is_not_resolved() {
    let trusting = |statement| Fleet::new().trusting(&role("Admin"), &[statement]);
    let mut scans = Scans::new(&api("prod").entry(Entry::viewer(&role("Dev"))));
    scans.config.policies =
        Some(policies(&["{id: p, access: admin, never: ['arn:*:iam::*:role/Dev']}"]));
    scans.fleet = trusting(allow(&role("Dev")));
    assert_eq!(scans.alerts_after(1), ["new can-become-admin Dev", "new policy-violation Dev"]);
    scans.fleet = trusting(allow(&role("Dev")).when("Bool", "aws:MultiFactorAuthPresent", true));
    assert_eq!(scans.alerts_after(1), NOTHING);
    scans.fleet = trusting(allow("AROAEXAMPLEDELETED000"));
    assert!(scans.alerts_after(1).contains(&"resolved can-become-admin Dev".to_owned()));
}
