//! A cluster's OIDC identity providers, and its version.

use serde_json::json;

use super::scan;
use crate::support::{Cluster, Fake, Fault, Mode, When};

#[test]
fn every_page_of_providers_is_read_in_every_mode() {
    let fake = Fake::start();
    let okta = json!({
        "identityProviderConfigName": "okta", "issuerUrl": "https://okta.example.com",
        "clientId": "eks", "usernameClaim": "email", "usernamePrefix": "-", "groupsClaim": "groups",
        "groupsPrefix": "okta:", "requiredClaims": {"tenant": "acme"}, "status": "CREATING",
    });
    let modes = [("old", Mode::ConfigMap), ("dual", Mode::Dual), ("new", Mode::Api)];
    for (name, mode) in modes {
        let cluster = Cluster::healthy(name, mode).version("1.32").oidc_provider(okta.clone());
        fake.add(cluster.oidc_provider(json!({"usernamePrefix": "", "groupsPrefix": ""})));
    }
    (fake.world().paging.size, fake.world().paging.empty_pages) = (Some(1), true);

    let scan = scan(&fake, "--eks-burst 200").exits(0).complete();
    let expected = json!([
        {
            "name": "corp", "issuer_url": "https://login.example.com", "client_id": "kubernetes",
            "username_claim": null, "username_prefix": null, "groups_claim": null,
            "groups_prefix": null, "status": "ACTIVE",
        },
        {
            "name": "okta", "issuer_url": "https://okta.example.com", "client_id": "eks",
            "username_claim": "email", "username_prefix": "-", "groups_claim": "groups",
            "groups_prefix": "okta:", "required_claims": {"tenant": "acme"}, "status": "CREATING",
        },
    ]);
    for (name, _) in modes {
        assert_eq!(scan.cluster(name)["oidc_providers"]["value"], expected, "{name}");
        assert_eq!(scan.cluster(name)["details"]["value"]["version"], "1.32");
    }
}

#[test]
fn a_provider_that_is_deleted_during_the_scan_is_left_out() {
    let fake = Fake::start();
    let cluster = Cluster::healthy("prod", Mode::Api).oidc_provider(json!({}));
    fake.add(cluster.oidc_provider(json!({"identityProviderConfigName": "x"})).vanishing("corp"));
    let scan = scan(&fake, "").exits(0).complete();
    let providers = scan.cluster("prod")["oidc_providers"]["value"].as_array().unwrap();
    assert_eq!(providers.iter().map(|provider| &provider["name"]).collect::<Vec<_>>(), ["x"]);
}

#[test]
fn a_provider_of_an_unknown_type_is_a_gap() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api));
    let reply = r#"{"identityProviderConfigs": [{"type": "saml", "name": "corp"}]}"#;
    fake.inject(When::operation("ListIdentityProviderConfigs"), Fault::Reply(200, reply));
    scan(&fake, "").exits(0).has_gap("oidc-providers", "failed", &["unknown type \"saml\""]);
}
