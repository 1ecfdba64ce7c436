//! Tests which conditions keep strangers and unreviewed code out.

use super::*;

const BUILDKITE: &str = "agent.buildkite.com";
const GOOGLE: &str = "accounts.google.com";
const SENTINEL: &str = "sts.windows.net/33e01921-4d64-4f8c-a055-5bdaffd5e33d/";
const AUDIT_LOG: &str = "oidc-configuration.audit-log.githubusercontent.com";
const TURBONOMIC: &str = "oidc.op1.openshiftapps.com/2f785sojlpb85i7402pk3qogugim5nfb";

fn anyone(operator: &str, key: &str, value: &str) -> Value {
    allow("*").when(operator, key, value)
}

fn claim(from: &str, name: &str, value: &str) -> Value {
    issuer(from).when("StringLike", &format!("{from}:{name}"), value)
}

#[track_caller]
fn assert_each(expected: &str, statements: impl IntoIterator<Item = Value>) {
    for statement in statements {
        assert_eq!(verdict(std::slice::from_ref(&statement)), expected, "{statement}");
    }
}

#[test]
fn a_variable_that_depends_on_the_caller_is_no_limit() {
    let own = |key: &str| anyone("StringEquals", key, &format!("${{{key}}}"));
    let keys = [ACCOUNT, ARN, ORG, PATHS, "aws:userid", "aws:SourceVpc", "aws:VpceOrgID"];
    assert_each("strangers", keys.map(own));
    assert_each(
        "strangers",
        [
            anyone("ArnLike", ARN, "arn:aws:iam::${aws:PrincipalAccount}:role/ci"),
            anyone("StringEquals", ARN, "arn:aws:iam::${AWS:principalaccount}:role/ci"),
            anyone("ArnLike", ARN, "arn:aws:iam::${aws:PrincipalTag/home}:role/*"),
            anyone("StringEquals", ACCOUNT, "${sts:ExternalId}"),
            anyone("StringEquals", ACCOUNT, "${aws:PrincipalTag/home, '111111111111'}"),
            anyone("StringLike", ACCOUNT, "${aws:ResourceTag/home, '*'}"),
            anyone("ForAnyValue:StringLike", PATHS, "${aws:PrincipalOrgID}/*"),
            anyone("StringLike", "aws:userid", "${aws:PrincipalTag/id}:*"),
            allow("*").when("StringEquals", ORG, [ORGANIZATION, "${aws:PrincipalOrgID}"]),
            subject(GITHUB, &format!("${{{GITHUB}:sub}}")),
            subject(GITHUB, &format!("repo:${{{GITHUB}:repository}}:ref:refs/heads/main")),
            claim(GITHUB, "repository_owner_id", "${sts:RoleSessionName}"),
            claim("scalr.io", "sub", "${scalr.io:sub}"),
            claim("scalr.io", "sub", "account:${sts:RoleSessionName}:*"),
            claim("scalr.io", "scalr_account_id", "${scalr.io:scalr_account_id}"),
            claim("oidc.vercel.com", "aud", "https://vercel.com/${sts:RoleSessionName}"),
        ],
    );
    let unless_own = deny("*").when("StringNotEquals", ORG, "${aws:PrincipalOrgID}");
    assert_eq!(verdict(&[allow("*"), unless_own]), "strangers");
    let any_ref = format!("${{{GITHUB}:ref}}");
    assert_each(
        "any branch",
        [
            subject(GITHUB, &format!("repo:acme/app:ref:{any_ref}")),
            subject(GITHUB, "repo:acme/app:*").when(
                "StringEquals",
                &format!("{GITHUB}:ref"),
                any_ref,
            ),
        ],
    );
}

#[test]
fn the_text_around_a_variable_and_a_variable_of_the_role_are_limits() {
    assert_each(
        "member",
        [
            anyone("ArnLike", ARN, &role("${aws:PrincipalTag/team}")),
            anyone("StringEquals", ACCOUNT, "${AWS:resourceaccount}"),
        ],
    );
    assert_each(
        "external account",
        [anyone("ArnLike", ARN, &role_in(OUTSIDER, "${aws:username}"))],
    );
    assert_each(
        "limited",
        [
            anyone("StringEquals", ACCOUNT, "${aws:ResourceTag/trusted}"),
            anyone("StringLike", "aws:userid", "AROAEXAMPLE:${sts:RoleSessionName}"),
            subject(GITHUB, "repo:acme/${sts:RoleSessionName}:ref:refs/heads/main"),
        ],
    );
}

#[test]
fn the_callers_own_account_in_an_arn_matches_every_account() {
    let admin = Admin::new();
    let arn = "arn:aws:iam::${aws:PrincipalAccount}:role/ci";
    let trustees = admin.trustees(&[anyone("ArnLike", ARN, arn)]);
    assert!(admin.admitting(&trustees, &role("ci")).unwrap().is_certain());
    assert!(admin.admitting(&trustees, &role_in(OUTSIDER, "ci")).is_some());
    assert_eq!(admin.admitting(&trustees, &role("dev")), None);
}

#[test]
fn a_shared_issuer_is_open_until_its_tenant_is_named() {
    let bare = [
        AUDIT_LOG,
        TURBONOMIC,
        SENTINEL,
        "sandboxes.cloud",
        "graph.facebook.com",
        "www.amazon.com",
    ];
    assert_each("strangers", bare.map(issuer));
    let session = |name| issuer(SENTINEL).when("StringLike", "sts:RoleSessionName", name);
    let tag = |from, name: &str| {
        issuer(from).when("StringEquals", &format!("aws:RequestTag/{name}"), "x")
    };
    assert_each(
        "strangers",
        [
            subject(AUDIT_LOG, "https://github.com/*"),
            subject(TURBONOMIC, "system:serviceaccount:*"),
            subject(SENTINEL, "the-same-for-all"),
            session("MicrosoftSentinel_*"),
            claim("cognito-identity.amazonaws.com", "aud", "us-east-1:*"),
            claim(GOOGLE, "email", "*@gmail.com"),
            claim(GOOGLE, "email", "ana@*"),
            claim(BUILDKITE, "pipeline_slug", "shop"),
            tag(BUILDKITE, "pipeline_slug"),
            tag(GITHUB, "repository"),
            issuer(BUILDKITE).when("StringEqualsIfExists", "aws:RequestTag/organization_id", "x"),
            issuer(GITHUB).when("StringEquals", "sts:RoleSessionName", "ci"),
            issuer("scalr.io").when("StringNotEquals", "scalr.io:sub", "account:rival"),
        ],
    );
    assert_each(
        "limited",
        [
            subject(AUDIT_LOG, "https://github.com/acme"),
            subject(TURBONOMIC, "system:serviceaccount:acme:*"),
            subject("oidc.vercel.com", "owner:acme:project:*"),
            session("MicrosoftSentinel_1234"),
            claim("sandboxes.cloud", "aud", "acme"),
            claim("graph.facebook.com", "app_id", "1234"),
            claim("www.amazon.com", "user_id", "amzn1.account.A"),
            claim(GOOGLE, "google/organization_number", "1234"),
            claim(GOOGLE, "email", "*@acme.iam.gserviceaccount.com"),
            claim(BUILDKITE, "pipeline_id", "1234"),
            claim(BUILDKITE, "cluster_id", "1234"),
            tag(BUILDKITE, "organization_id").when(
                "StringEquals",
                "aws:RequestTag/pipeline_slug",
                "shop",
            ),
        ],
    );
}

#[test]
fn a_network_or_a_resource_of_ones_own_is_a_limit() {
    let from = |blocks: &[&str]| allow("*").when("IpAddress", "aws:SourceIp", blocks);
    assert_each(
        "limited",
        [
            anyone("StringEquals", "aws:VpceOrgID", ORGANIZATION),
            anyone("ForAnyValue:StringLike", "aws:VpceOrgPaths", "o-1/*"),
            anyone("ArnLike", "aws:SourceVpcArn", &format!("arn:aws:ec2:*:{HUB}:vpc/*")),
            from(&["2001:db8::/32", "192.0.2.1"]),
        ],
    );
    assert_each(
        "strangers",
        [
            anyone("StringLike", "aws:VpceOrgID", "o-*"),
            anyone("ArnLike", "aws:SourceVpcArn", "arn:aws:ec2:us-east-1:*:vpc/*"),
            from(&["0.0.0.0/1", "128.0.0.0/1"]),
            from(&["::/0"]),
        ],
    );
    let if_any = anyone("StringEqualsIfExists", ORG, ORGANIZATION);
    assert_eq!(verdict(&[if_any, deny("*").when("Null", ORG, true)]), "limited");
}

#[test]
fn only_a_service_sends_the_keys_of_services() {
    for key in ["aws:SourceOrgID", "aws:SourceOrgPaths", "aws:SourceArn"] {
        let with = |operator| {
            [allow("*"), issuer(GITHUB)].map(|statement| statement.when(operator, key, "x"))
        };
        assert_each("nobody", with("StringEquals"));
        assert_each("strangers", with("StringEqualsIfExists"));
        let service = crate::testing::trust::service("ec2.amazonaws.com");
        assert_each("limited", [service.when("StringEquals", key, "x")]);
    }
}

#[test]
fn any_branch_is_found_on_every_host() {
    let ghe = "token.actions.acme.ghe.com";
    assert_each(
        "any branch",
        [
            subject(ghe, "repo:acme/app:*"),
            issuer(ghe),
            issuer("code.acme.com/_services/token"),
            subject("tokens.acme.com", "repo:acme/app:ref:refs/heads/*"),
            subject("git.acme.com", "project_path:acme/app:*"),
            claim("git.acme.com", "project_path", "acme/app"),
        ],
    );
    assert_each(
        "the plan of any pull request",
        [subject("tfe.acme.com", "organization:a:project:*")],
    );
    assert_each(
        "limited",
        [
            subject(ghe, "repo:acme/app:ref:refs/heads/main"),
            subject("git.acme.com", "project_path:acme/app:ref_type:branch:ref:main"),
            subject(BUILDKITE, "organization:acme:pipeline:*"),
            issuer("id.acme.com"),
        ],
    );
}

#[test]
fn a_wildcard_that_spans_the_account_is_no_limit() {
    assert_each("strangers", [anyone("StringLike", ARN, "*:iam::*:role/ci")]);
}

#[test]
fn requiring_another_organization_leaves_an_account_external() {
    assert_each("external account", [allow(OUTSIDER).when("StringEquals", ORG, "o-other12345")]);
    assert_each("limited", [allow(OUTSIDER).when("StringEquals", ORG, ORGANIZATION)]);
}

#[test]
fn each_exception_to_a_deny_must_be_a_limit() {
    let outside = || deny("*").when("NotIpAddress", "aws:SourceIp", "192.0.2.0/24");
    let unless = |key, value| [allow("*"), outside().when("StringNotEquals", key, value)];
    assert_eq!(verdict(&unless("aws:SourceVpce", "vpce-1")), "limited");
    assert_eq!(verdict(&unless("aws:UserAgent", "ours")), "strangers");
}
