//! Tests which OIDC users and groups `who` lists.

use super::*;
use crate::access::listing::Action;
use crate::testing::{api, bind};

fn cluster(provider: Value) -> Cluster {
    let users =
        ["corp:ana", "bo@example.com", "https://login.example.com#123", "eks:manager", "cy"];
    let cluster = api("prod").entry(Entry::standard(&role("Dev")).groups(&["devs"]));
    let cluster = ["corp:ops", "devs", "system:nodes"]
        .iter()
        .fold(cluster, |it, name| it.rbac(bind(name, "edit")));
    let bound =
        |it: Cluster, name: &&str| it.rbac(cluster_role_binding(name, "view", Subject::User(name)));
    users.iter().fold(cluster, bound).oidc_provider(provider)
}

#[test]
fn a_provider_asserts_the_bound_names_under_its_prefixes() {
    for (provider, expected) in [
        (json!({}), "https://login.example.com#123"),
        (json!({"usernameClaim": "email"}), "bo@example.com"),
        (json!({"usernamePrefix": "corp:"}), "corp:ana"),
        (
            json!({"usernamePrefix": "-"}),
            "bo@example.com corp:ana cy https://login.example.com#123",
        ),
        (json!({"usernamePrefix": "x:", "groupsPrefix": "corp:"}), ""),
        (json!({"usernamePrefix": "x:", "groupsClaim": "g", "groupsPrefix": "corp:"}), "corp:ops"),
        (json!({"usernamePrefix": "x:", "groupsClaim": "g"}), "corp:ops devs"),
    ] {
        let answer = ask(&cluster(provider.clone()).snapshot(), None, false);
        let oidc = answer.access.iter().filter(|row| json!(row)["via"] == "oidc");
        let names: Vec<_> = oidc.map(|row| row.principal.as_str()).collect();
        assert_eq!(names.join(" "), expected, "{provider}");
        assert_eq!(shown(&answer).contains("can collide"), expected.contains("devs"), "{provider}");
    }
}

#[test]
fn an_oidc_group_has_rights_and_routes_and_may_hold_anyone() {
    let fleet = cluster(json!({"groupsClaim": "groups", "groupsPrefix": "corp:"})).snapshot();
    let row = only_row(&ask(&fleet, Some("ops"), false));
    assert_eq!((text(&row["kind"]), &row["can_become_admin"]), ("oidc-group", &json!(true)));
    assert!(text(&row["rights"]).contains("write"), "{row}");
    assert_eq!(json!(ask(&fleet, Some("zed"), false).no_access[0])["has_access"], "unknown");
    let sheet = crate::testing::report::sheet(&ask(&fleet, None, false), &fleet);
    assert!(sheet.contains("\ncorp:ops,oidc-group,"));
}

#[test]
fn unread_providers_leave_the_bound_names_that_no_mapping_gives_in_doubt() {
    let answer = ask(&cluster(json!({})).unread(Source::OidcProviders).snapshot(), None, true);
    assert!(shown(&answer).contains("signs anyone in as corp:ops, which RBAC binds"), "{answer:?}");
}

#[test]
fn a_resource_may_have_a_version_but_not_a_wrong_group() {
    let action = |resource| Action::new("delete", resource, None).map(|action| action.to_string());
    for (written, meant) in [
        ("deployments.v1.apps", "deployments.apps"),
        ("deployments.v1.apps/scale", "deployments/scale.apps"),
        ("pods.v1", "pods"),
        ("pods.v1.", "pods"),
        ("certificates.v1beta1.cert-manager.io", "certificates.cert-manager.io"),
        ("services.serving.knative.dev", "services.serving.knative.dev"),
        ("pods.metrics.k8s.io", "pods.metrics.k8s.io"),
    ] {
        assert_eq!(action(written), Ok(format!("delete {meant}")));
    }
    for wrong in [
        "deployments.apps.k8s.io",
        "deployment.apps.k8s.io",
        "netpol.networking.k8s.io",
        "*.app",
        "kustomizations.kustomize.toolkit.fluxcd.io/v1",
        "kustomizations.kustomize.toolkit.fluxcd.io.v1",
        "secrets.core.k8s.io",
        "roles.rbac.authorisation.k8s.io",
        "deployments.apps.v1",
    ] {
        assert!(action(wrong).is_err_and(|error| error.contains("did you mean")), "{wrong}");
    }
}
