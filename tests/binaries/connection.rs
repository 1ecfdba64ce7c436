//! The ways in that a user already has: a profile, a kubeconfig's tunnel, and a proxy.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{Api, Cluster, Fake, HUB, Identity, MEMBER, Mode, REGION, When};

const SCAN: &str = "scan --region us-east-1";

#[test]
fn a_profile_outranks_the_credentials_in_the_environment() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("hub", Mode::Api));
    fake.add(Cluster::healthy_in(MEMBER, REGION, "member", Mode::Api));
    fake.profile("team", &Identity::new(MEMBER, "Ops"));
    fake.write("auditor.yaml", "profile: team\n");
    for flags in ["--profile team", "--config auditor.yaml"] {
        fake.cli(&format!("{SCAN} {flags}")).json().exits(0).prints("member").never_mentions(HUB);
    }
    fake.cli("who --profile team").run().exits(0).prints("cluster/member");
    fake.cli(&format!("{SCAN} --profile tema"))
        .run()
        .exits(2)
        .complains("no profile with the name");

    let config = fake.bucket("settings") + "/auditor.yaml";
    fake.world().bucket("settings").put("auditor.yaml", "profile: team\n");
    fake.cli(&format!("{SCAN} --config {config}")).run().exits(2).complains("use --profile");
}

fn kubeconfig(fake: &Fake, cluster: &Value, user: &Value) {
    let config = json!({
        "current-context": "bastion",
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "me", "user": user}],
        "contexts": [{"name": "bastion", "context": {"cluster": "a", "user": "me"}}],
    });
    fake.write(".kube/config", config.to_string());
}

/// A credential plugin that prints a token of the role `Operator`.
fn plugin(fake: &Fake, cluster: &str) -> Value {
    let token = crate::support::token_of(&Identity::new(HUB, "Operator"), cluster);
    let version = "client.authentication.k8s.io/v1beta1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
    let file = fake.write("credential.json", credential.to_string());
    json!({"exec": {"apiVersion": version, "command": "/bin/cat", "args": [file]}})
}

#[test]
fn a_context_is_used_for_its_own_cluster_with_its_own_credentials() {
    let fake = Fake::start();
    let prod = fake.add(Cluster::healthy("prod", Mode::Dual).private().api(Api::Healthy));
    fake.add(Cluster::healthy("dev", Mode::Dual));
    let (endpoint, ca) = fake.endpoint_of(&prod);
    let tunnel = fake.port_forward(&endpoint);
    let server = format!("https://localhost:{}", tunnel.address.port());
    kubeconfig(
        &fake,
        &json!({"server": server, "certificate-authority-data": ca}),
        &plugin(&fake, "prod"),
    );
    let skipping = format!("{SCAN} --private-endpoints skip");
    fake.cli(&skipping).json().exits(3);

    for flags in ["--context bastion", "--kubeconfig .kube/config"] {
        fake.take_calls();
        let scan = fake.cli(&format!("{skipping} {flags} --save-snapshot s.json"));
        // As with kubectl, a proxy is not asked for a tunnel on this machine.
        let scan = scan.env("HTTPS_PROXY", fake.endpoint()).env("NO_PROXY", "127.0.0.1");
        scan.json().exits(0).never_mentions("k8s-aws-v1");
        let calls = fake.calls().into_iter().filter(|call| call.service == "kubernetes");
        for call in calls {
            assert_eq!(call.role == "Operator", call.cluster.as_deref() == Some("prod"));
        }
        // Only `dev` shows whether the auditor itself gets in.
        assert_eq!(fake.read("s.json").matches("\"sign_in\"").count(), 1);
    }
    assert_eq!(tunnel.requests().len(), 2);
}

#[test]
fn a_context_that_leads_elsewhere_gets_no_request() {
    let fake = Fake::start();
    let [prod, dev] = ["prod", "dev"].map(|name| fake.add(Cluster::healthy(name, Mode::Dual)));
    let ((_, prod_ca), (dev_url, dev_ca)) = (fake.endpoint_of(&prod), fake.endpoint_of(&dev));
    let to_dev = format!("https://{}", fake.port_forward(&dev_url).address);
    let scan = |cluster: Value| {
        kubeconfig(&fake, &cluster, &plugin(&fake, "dev"));
        fake.cli(&format!("{SCAN} --cluster prod --context bastion")).json()
    };
    for claim in [
        json!({"server": to_dev, "certificate-authority-data": prod_ca}),
        json!({"server": to_dev, "insecure-skip-tls-verify": true}),
    ] {
        scan(claim).exits(3).prints("the context bastion does not lead to this cluster");
    }
    scan(json!({"server": fake.endpoint()})).exits(3).prints("does not use TLS");
    assert_eq!(fake.count(When::service("kubernetes")), 0);
    scan(json!({"server": to_dev, "certificate-authority-data": dev_ca}))
        .exits(2)
        .complains("the context bastion is for another cluster");
    assert_eq!(fake.count(When::service("kubernetes").cluster("dev")), 0);
}

#[test]
fn a_kubeconfig_that_cannot_be_used_is_explained_and_never_quoted() {
    let fake = Fake::start();
    let prod = fake.add(Cluster::healthy("prod", Mode::Dual));
    let scan = |flags| fake.cli(&format!("{SCAN} {flags}")).json().never_mentions("s3cret");
    scan("--kubeconfig missing").exits(2).complains("missing");
    fake.write(".kube/config", "users:\n- user: {token: s3cret\n");
    scan("--context bastion").exits(2).complains("not a valid kubeconfig");
    scan("").exits(0);

    let version = "client.authentication.k8s.io/v1beta1";
    let failing =
        json!({"apiVersion": version, "command": "/bin/sh", "args": ["-c", "echo s3cret; exit 1"]});
    let cluster = json!({"server": fake.endpoint_of(&prod).0});
    kubeconfig(&fake, &cluster, &json!({"exec": failing}));
    scan("--context bastoin").exits(2).complains("no context named bastoin");
    scan("--context bastion").exits(3).prints("kubectl auth whoami");
    kubeconfig(&fake, &cluster, &json!({"token": "s3cret"}));
    scan("--context bastion").exits(3).prints("refused the user of the context bastion (401");
}

#[test]
fn kubernetes_is_reached_through_https_proxy_unless_no_proxy_exempts_it() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Dual));
    let proxy = fake.proxy();
    let scan = |url: &str, exempt: &str| {
        fake.cli(SCAN)
            .env("HTTPS_PROXY", url)
            .env("NO_PROXY", exempt)
            .json()
            .never_mentions("s3cret")
    };
    let address = proxy.address.to_string();
    scan(&address, "example.com,127.0.0.0/8,").exits(0);
    assert_eq!(proxy.requests().len(), 0);
    scan(&address, "").exits(0);
    scan(&format!("http://me:s3cret@{address}"), "").exits(0);
    assert!(proxy.requests()[1].contains(&STANDARD.encode("me:s3cret")));

    // The fake AWS refuses CONNECT.
    let refusing = fake.endpoint().replace("//", "//me:s3cret@");
    scan(&refusing, "").exits(3).prints("through the proxy that HTTPS_PROXY names");
}
