//! The OIDC names and the anonymous user that the auditor lists, against a real API server.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::rbac::cluster_role_binding;
use crate::support::{CALLER_ROLE, Cluster, Entry, Fake, Issuer, Mode, Output, Subject, role};
use crate::tools::ApiServer;

/// Each member of EKS's API, and the flag of the API server that it stands for.
const FLAGS: [(&str, &str); 6] = [
    ("issuerUrl", "--oidc-issuer-url"),
    ("clientId", "--oidc-client-id"),
    ("usernameClaim", "--oidc-username-claim"),
    ("usernamePrefix", "--oidc-username-prefix"),
    ("groupsClaim", "--oidc-groups-claim"),
    ("groupsPrefix", "--oidc-groups-prefix"),
];

fn cluster() -> Cluster {
    let auditor = Entry::standard(&role(CALLER_ROLE)).groups(&["system:masters"]);
    Cluster::empty("prod", Mode::Api).version("1.31").entry(auditor)
}

/// Returns the admins that `who` lists as getting in this way.
fn admins(fake: &Fake, via: &str) -> BTreeSet<String> {
    let answer = fake.cli("who --admin --cluster prod").json().exits(0);
    let rows = answer.list("access").iter().filter(|row| row["via"] == via);
    rows.map(|row| row["principal"].as_str().expect("a name").to_owned()).collect()
}

/// Runs kubectl with this token in place of the admin's.
fn with_token(server: &ApiServer, token: &str, command: &str) -> Output {
    server.tool(&format!("kubectl --token {token} {command}")).run()
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_oidc_admins_are_the_bound_names_that_a_token_can_have() {
    for mut provider in [
        json!({}),
        json!({"usernamePrefix": "-", "groupsClaim": "teams"}),
        json!({"usernameClaim": "email", "groupsPrefix": "corp:"}),
        json!({
            "usernameClaim": "email", "usernamePrefix": "corp:",
            "groupsClaim": "teams", "groupsPrefix": "corp:",
        }),
    ] {
        let fake = Fake::start();
        let issuer = Issuer::start(&fake);
        provider["issuerUrl"] = json!(issuer.url);
        provider["clientId"] = json!(Issuer::CLIENT_ID);
        let given = FLAGS
            .iter()
            .filter_map(|(member, flag)| Some(format!("{flag}={} ", provider[member].as_str()?)));
        let ca = format!("--oidc-ca-file {}", fake.write("issuer.crt", &issuer.ca_pem));
        let flags: String = given.chain([ca]).collect();
        let id = fake.add(cluster().oidc_provider(provider.clone()));
        let server = ApiServer::start_with(&fake, &id, "env", &flags);

        let by_default = format!("{}#ana", issuer.url);
        let users = ["ana", "corp:ana", &by_default, "bo@example.com", "corp:bo@example.com"];
        let groups = ["ops", "corp:ops"];
        let subjects = users.map(Subject::User).into_iter().chain(groups.map(Subject::Group));
        let bind = |(number, subject)| {
            cluster_role_binding(&format!("b{number}"), "cluster-admin", subject)
        };
        server.kubectl("create", &subjects.enumerate().map(bind).collect::<Vec<_>>());

        let mut asserted = BTreeSet::new();
        for name in users {
            let email = if name.contains('@') { name } else { "nobody@example.org" };
            let token = issuer.token(&json!({"sub": name, "email": email, "teams": groups}));
            // The API server fetches the issuer's keys some seconds after it starts.
            server.wait_until(|| with_token(&server, &token, "auth whoami").code == Some(0));
            let review = with_token(&server, &token, "auth whoami -o json");
            let user = &review.json()["status"]["userInfo"];
            let names =
                user["groups"].as_array().expect("groups").iter().chain([&user["username"]]);
            let bound = names
                .filter_map(Value::as_str)
                .filter(|it| users.contains(it) || groups.contains(it));
            asserted.extend(bound.map(str::to_owned));
        }
        assert!(!asserted.is_empty(), "{provider}");
        assert_eq!(admins(&fake, "oidc"), asserted, "{provider}");
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_anonymous_user_is_reported_exactly_when_it_is_let_in() {
    let fake = Fake::start();
    let server = ApiServer::start(&fake, &fake.add(cluster()));
    let check = |is_admin: bool| {
        assert_eq!(server.anonymous_status("/api/v1/secrets"), if is_admin { 200 } else { 403 });
        assert_eq!(admins(&fake, "anonymous").len(), usize::from(is_admin));
        let scan = fake.cli("scan").json();
        let severities = scan.findings("anonymous-access").into_iter().map(|it| &it["severity"]);
        assert_eq!(severities.collect::<Vec<_>>(), vec!["critical"; is_admin.into()]);
    };
    // Kubernetes' own bindings raise nothing, and neither does one for those who sign in.
    let open = |subject| [cluster_role_binding("open", "cluster-admin", subject)];
    check(false);
    for (subject, is_anonymous) in [
        (Subject::Group("system:unauthenticated"), true),
        (Subject::User("system:anonymous"), true),
        (Subject::Group("system:anonymous"), false),
        (Subject::Group("system:authenticated"), false),
    ] {
        server.kubectl("create", &open(subject));
        check(is_anonymous);
        server.kubectl("delete", &open(subject));
    }
}
