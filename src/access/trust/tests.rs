//! Tests whom a trust policy admits, and when that is too many.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Exposure, TrustIndex};
use crate::access::Graph;
use crate::access::graph::Assumer;
use crate::model::Confidence::{self, High, Medium};
use crate::model::{Mode, Source};
use crate::testing::trust::{
    GITHUB, ORGANIZATION, Statement, allow, deny, issuer, service, subject,
};
use crate::testing::{
    Cluster, Fleet, HUB, ISSUER, MEMBER, SSO_PATH, principal, role, role_in, user,
};

const ORG: &str = "aws:PrincipalOrgID";
const ARN: &str = "aws:PrincipalArn";

fn fleet(statements: &[Value]) -> Fleet {
    Fleet::new().org().account(MEMBER).trusting(&role("Admin"), statements)
}

/// Describes each caller that the trust policies let assume `Admin` in one line: `kind name decision`, then its
/// conditions, then the roles that it goes through.
fn lines(fleet: &Fleet) -> Vec<String> {
    let cluster = Cluster::empty("prod", Mode::Api).unread(Source::PodIdentities);
    let snapshot = fleet.clone().without_identity_policies().snapshot([&cluster]);
    let line = |assumer: Arc<Assumer>| {
        let via = assumer
            .via()
            .into_iter()
            .map(|step| format!("via {}", step.rsplit('/').next().unwrap()));
        let head = format!("{} {} {}", assumer.kind, assumer.name, assumer.can_assume);
        let parts: Vec<_> = [head].into_iter().chain(assumer.conditions()).chain(via).collect();
        parts.join("; ").replace("arn:aws:iam::", "").replace(HUB, "HUB").replace(MEMBER, "MEMBER")
    };
    let graph = Graph::new(&snapshot);
    graph.assumers(&graph.behind(&principal(&role("Admin")))).into_iter().map(line).collect()
}

#[test]
fn each_kind_of_principal_is_named() {
    let saml = json!({
        "Effect": "Allow",
        "Principal": {"Federated": "arn:aws:iam::111111111111:saml-provider/Okta"},
        "Action": "sts:AssumeRoleWithSAML",
    });
    for (statement, expected) in [
        (allow(&user("sam")), "user HUB:user/sam yes"),
        (allow(HUB), "account whoever account HUB allows unknown"),
        (
            allow(&format!("arn:aws:iam::{MEMBER}:root")),
            "account whoever account MEMBER allows unknown",
        ),
        (
            allow(&role_in(MEMBER, "Gone")),
            "role MEMBER:role/Gone unknown; if its policies in account MEMBER allow it",
        ),
        (allow("*"), "anyone anyone with an AWS account unknown"),
        (
            allow(&format!("arn:aws:sts::{HUB}:assumed-role/Gone/ana")),
            "role HUB:role/Gone unknown; if the caller's session name StringEquals ana",
        ),
        (subject(GITHUB, "repo:a/b:*"), "github repo:a/b:* yes"),
        (subject("gitlab.com", "project_path:a/b:*"), "gitlab project_path:a/b:* yes"),
        (subject("app.terraform.io", "organization:a:*"), "terraform-cloud organization:a:* yes"),
        (
            subject(ISSUER, "system:serviceaccount:a:b"),
            "irsa system:serviceaccount:a:b in arn:aws:eks:us-east-1:HUB:cluster/prod yes",
        ),
        (issuer("id.example.com"), "oidc * from id.example.com yes"),
        (
            service("pods.eks.amazonaws.com"),
            "pod-identity the pods that an association in account HUB names yes",
        ),
        (service("lambda.amazonaws.com"), "service lambda.amazonaws.com yes"),
        (saml, "saml whoever HUB:saml-provider/Okta vouches for yes"),
    ] {
        assert_eq!(lines(&fleet(&[statement])), [expected]);
    }
}

#[test]
fn ineffective_or_denied_statements_admit_nobody() {
    let mut wrong_action = allow(HUB);
    wrong_action["Action"] = json!("sts:TagSession");
    let sub = format!("{GITHUB}:sub");
    for statements in [
        vec![allow("AROAEXAMPLEDELETED000")],
        vec![wrong_action],
        vec![issuer(GITHUB).when("StringEquals", &sub, "repo:acme/*")],
        vec![issuer(ISSUER).when(
            "StringEquals",
            "oidc.eks.us-east-1.amazonaws.com/id/OTHER:sub",
            "x",
        )],
        vec![allow(HUB).when("StringEquals", "aws:PrincipalAccount", MEMBER)],
        vec![allow(HUB).when("ArnLike", ARN, format!("arn:aws:sts::{HUB}:assumed-role/Ops/*"))],
        vec![allow(MEMBER).when("StringNotEquals", ORG, ORGANIZATION)],
        vec![allow("*").when("StringEquals", "aws:SourceAccount", HUB)],
        vec![allow(&user("sam")), deny(HUB)],
        vec![allow(&user("sam")), subject(GITHUB, "*"), deny("*")],
        vec![allow(&user("sam")), deny("*").when("ArnNotLike", ARN, role("*"))],
    ] {
        let lines = lines(&fleet(&statements));
        assert!(lines.iter().all(|line| line.contains(" no; ")), "{statements:?}: {lines:?}");
    }
}

#[test]
fn a_condition_is_decided_or_shown() {
    let sam = || allow(&user("sam"));
    let mfa = "aws:MultiFactorAuthPresent";
    for (statements, expected) in [
        (
            vec![sam().when("StringEquals", "AWS:principalorgid", ORGANIZATION)],
            "user HUB:user/sam yes",
        ),
        (vec![sam(), deny(&user("eve")), deny(MEMBER)], "user HUB:user/sam yes"),
        (
            vec![sam().when("StringEquals", "sts:ExternalId", "x")],
            "user HUB:user/sam unknown; if sts:ExternalId StringEquals (withheld)",
        ),
        (
            vec![sam().when("StringSoundsLike", ARN, "x")],
            "user HUB:user/sam unknown; if aws:PrincipalArn StringSoundsLike x",
        ),
        (
            vec![sam().when("StringEquals", ARN, "${x}")],
            "user HUB:user/sam unknown; if aws:PrincipalArn StringEquals ${x}",
        ),
        (
            vec![sam(), deny("*").when("BoolIfExists", mfa, false)],
            "user HUB:user/sam unknown; unless aws:MultiFactorAuthPresent BoolIfExists false",
        ),
        (
            vec![allow(HUB), deny(&user("eve"))],
            "account whoever account HUB allows unknown; \
             unless aws:PrincipalArn StringEquals HUB:user/eve",
        ),
        (
            vec![allow("*").when("StringEquals", "aws:PrincipalAccount", "${aws:ResourceAccount}")],
            "account everyone in account HUB yes",
        ),
        (
            vec![allow("*").when("StringEquals", ORG, ORGANIZATION)],
            "organization whoever an account in o-fake123456 allows unknown; \
             if aws:PrincipalOrgID StringEquals o-fake123456",
        ),
    ] {
        assert_eq!(lines(&fleet(&statements)), [expected]);
    }
}

#[test]
fn a_chain_crosses_accounts_keeps_its_conditions_and_may_loop() {
    let admin = role("Admin");
    let hub = role_in(MEMBER, "Hub");
    let runner = role_in(MEMBER, "ci/Runner");
    let fleet = fleet(&[allow(&hub)])
        .trusting(&hub, &[allow(&runner), allow(&admin)])
        .trusting(&runner, &[subject(GITHUB, "repo:a/b:*"), allow(&hub)]);
    let delegated = "to assume role/Admin: if its policies in account MEMBER allow it";
    let found = lines(&fleet);
    assert_eq!(found.len(), 4, "{found:#?}");
    assert_eq!(found[2], format!("github repo:a/b:* unknown; {delegated}; via Runner; via Hub"));
    let unread = lines(&fleet.unread_in(MEMBER, Source::Iam));
    assert!(
        unread[1]
            .starts_with("unknown whoever can assume role/Hub unknown; the IAM of account MEMBER"),
        "{unread:?}"
    );
}

#[test]
fn a_pattern_for_a_permission_set_leads_to_its_people() {
    let sso = role(&format!("{SSO_PATH}/AWSReservedSSO_Ops_0123456789abcdef"));
    for pattern in [
        role("aws-reserved/sso.amazonaws.com/*/AWSReservedSSO_Ops_*"),
        "*AWSReservedSSO_Ops_*".to_owned(),
    ] {
        let trusting = fleet(&[allow(HUB).when("StringLike", ARN, pattern)]);
        let found = lines(&trusting.clone().assigning(&sso, Some("ops"), &["ana", "disabled-bo"]));
        let heads: Vec<_> =
            found.iter().skip(2).map(|line| line.split(';').next().unwrap()).collect();
        assert_eq!(heads, ["group ops unknown", "person ana unknown", "person disabled-bo no"]);
        assert!(lines(&trusting.trusting(&sso, &[]))[2].contains("scan with --identity-center"));
    }
}

fn strangers(statements: &[Value]) -> Option<Confidence> {
    let snapshot = fleet(statements).snapshot([]);
    let policy = TrustIndex::new(&snapshot).policy(&principal(&role("Admin")));
    let trustees = policy.known_trustees();
    assert!(!trustees.is_empty(), "{statements:?}");
    trustees.iter().filter_map(|trustee| trustee.admits_strangers()).max()
}

#[test]
fn a_wildcard_is_open_unless_a_condition_fails_for_strangers() {
    let anyone = |operator, key, value: &str| allow("*").when(operator, key, value);
    let paths = "aws:PrincipalOrgPaths";
    let outside = |operator| deny("*").when(operator, ORG, ORGANIZATION);
    for (statements, expected) in [
        (vec![anyone("StringEqualsIfExists", ORG, ORGANIZATION)], Some(High)),
        (vec![anyone("ForAllValues:StringLike", paths, "o-1/*")], Some(High)),
        (vec![anyone("StringNotEquals", "aws:PrincipalAccount", MEMBER)], Some(High)),
        (vec![anyone("ArnLike", ARN, "arn:aws:iam::*:role/Ops")], Some(High)),
        (vec![anyone("StringLike", ORG, "o-*")], Some(Medium)),
        (vec![anyone("StringEquals", "sts:ExternalId", "x")], Some(Medium)),
        (vec![anyone("StringEquals", "aws:PrincipalTag/team", "ops")], Some(Medium)),
        (vec![anyone("IpAddress", "aws:SourceIp", "0.0.0.0/0")], Some(Medium)),
        (vec![anyone("StringEquals", ORG, ORGANIZATION)], None),
        (vec![anyone("StringEquals", ORG, "${aws:ResourceOrgID}")], None),
        (vec![anyone("StringEquals", "aws:ResourceOrgID", "${aws:PrincipalOrgID}")], None),
        (vec![anyone("StringEquals", "aws:ResourceAccount", "${aws:PrincipalAccount}")], None),
        (vec![anyone("StringEqualsIgnoreCase", ARN, &role("ops"))], None),
        (vec![anyone("ForAnyValue:StringLike", paths, "o-1/*")], None),
        (vec![anyone("ForAllValues:StringLike", paths, "o-1/*").when("Null", paths, false)], None),
        (vec![anyone("StringEqualsIfExists", "aws:PrincipalAccount", MEMBER)], None),
        (vec![anyone("ArnLike", ARN, &role("Ops*"))], None),
        (vec![anyone("StringLike", "aws:userid", "AROAEXAMPLE:*")], None),
        (vec![anyone("IpAddress", "aws:SourceIp", "192.0.2.0/24")], None),
        (vec![allow("*"), outside("StringNotEquals")], None),
        (
            vec![
                allow("*"),
                outside("StringNotEqualsIfExists").when(
                    "BoolIfExists",
                    "aws:PrincipalIsAWSService",
                    false,
                ),
            ],
            None,
        ),
    ] {
        assert_eq!(strangers(&statements), expected, "{statements:?}");
    }
}

#[test]
fn a_shared_issuer_is_open_unless_a_tenant_is_pinned() {
    let claim = |name, value| issuer(GITHUB).when("StringLike", &format!("{GITHUB}:{name}"), value);
    let pool =
        |amr| {
            let cognito = super::provider::COGNITO;
            (issuer(cognito).when("StringEquals", &format!("{cognito}:aud"), "us-east-1:pool"))
                .when("ForAnyValue:StringLike", &format!("{cognito}:amr"), amr)
        };
    let open =
        ["*", "repo:*", "repo:acme*", "repo:*/app:*", "*acme/app*", "repo:*:environment:prod"];
    let others = [
        claim("aud", "sts.amazonaws.com"),
        subject("gitlab.com", "project_path:*"),
        issuer("app.terraform.io"),
        issuer("scalr.io"),
        pool("unauthenticated"),
    ];
    for statement in open.map(|pattern| subject(GITHUB, pattern)).into_iter().chain(others) {
        assert_eq!(strangers(std::slice::from_ref(&statement)), Some(High), "{statement}");
    }
    let pinned = ["repo:acme/*", "repo:acme@*/app@*:*", "repository_owner_id:7:*", "custom"];
    let others = [
        claim("repository_owner_id", "7"),
        claim("repository", "acme/*"),
        subject("gitlab.com", "project_path:acme/*"),
        subject("app.terraform.io", "organization:acme:*"),
        issuer(&format!("{GITHUB}/acme")),
        issuer("gitlab.example.com"),
        subject("scalr.io", "account:acme:*"),
        pool("authenticated"),
        issuer(ISSUER),
    ];
    for statement in pinned.map(|pattern| subject(GITHUB, pattern)).into_iter().chain(others) {
        assert_eq!(strangers(std::slice::from_ref(&statement)), None, "{statement}");
    }
}

#[test]
fn trust_is_broad_unless_the_branch_or_namespace_is_pinned() {
    let github = |pattern: &str| subject(GITHUB, &format!("repo:acme/{pattern}"));
    let key = |claim| format!("{GITHUB}:{claim}");
    let with = |claim, pattern: &str| github("app:*").when("StringLike", &key(claim), pattern);
    let workspace = |phase| {
        subject(
            "app.terraform.io",
            &format!("organization:a:project:*:workspace:w:run_phase:{phase}"),
        )
    };
    for (statement, expected) in [
        (github("app:*"), Some("any branch")),
        (github("*"), Some("any branch")),
        (github("app:ref:refs/heads/*"), Some("any branch")),
        (github("app:environment:*"), Some("any branch")),
        (github("app:pull_request"), Some("any pull request")),
        (github("app:*").when("StringNotLike", &key("sub"), "*:pull_request"), Some("any branch")),
        (subject("gitlab.com", "project_path:a/b:ref_type:branch:ref:*"), Some("any branch")),
        (workspace("*"), Some("the plan of any pull request")),
        (
            subject("app.terraform.io", "organization:a:*:workspace:w:run_phase:*"),
            Some("the plan of any pull request"),
        ),
        (subject(GITHUB, "repository_owner:acme:*"), Some("any branch")),
        (with("job_workflow_ref", "acme/app/deploy.yml@*"), Some("any branch")),
        (with("job_workflow_ref", "acme/app/deploy.yml*"), Some("any branch")),
        (with("ref", "refs/pull/*/merge"), Some("any branch")),
        (
            subject("gitlab.com", "project_path:a/b:*").when(
                "StringEquals",
                "gitlab.com:ref_protected",
                "false",
            ),
            Some("any branch"),
        ),
        (with("job_workflow_ref", "acme/app/*@refs/heads/main"), None),
        (subject(GITHUB, "repository_owner:acme:environment:prod"), None),
        (issuer(ISSUER), Some("any service account of a cluster")),
        (
            allow("*").when("StringEquals", ORG, "o-other"),
            Some("the external organization o-other"),
        ),
        (github("app:ref:refs/heads/main"), None),
        (github("*:ref:refs/heads/main"), None),
        (github("app:ref:refs/tags/v*"), None),
        (github("app:environment:prod"), None),
        (github("app:*").when("StringEquals", &key("ref"), "refs/heads/main"), None),
        (workspace("apply"), None),
        (subject(ISSUER, "system:serviceaccount:ci:*"), None),
        (allow("*").when("StringEquals", ORG, ORGANIZATION), None),
    ] {
        let snapshot = fleet(std::slice::from_ref(&statement)).snapshot([]);
        let admin = principal(&role("Admin"));
        let policy = TrustIndex::new(&snapshot).policy(&admin);
        assert!(!policy.known_trustees().is_empty(), "{statement}");
        let broad = policy.exposures().find_map(|(_, exposure)| match exposure {
            Exposure::Broad(callers, _) => Some(callers.as_str()),
            Exposure::Strangers(_) | Exposure::Account(_) => None,
        });
        assert_eq!(broad, expected, "{statement}");
    }
}

#[test]
fn threads_share_the_parsed_policies_of_one_index() {
    let snapshot = fleet(&[allow(&user("sam"))]).snapshot([]);
    let trust = TrustIndex::new(&snapshot);
    let policy_of = |arn: String| trust.policy(&principal(&arn));
    let other = std::thread::scope(|scope| scope.spawn(|| policy_of(role("ADMIN"))).join());
    assert!(Arc::ptr_eq(&policy_of(role("Admin")), &other.unwrap()));
}
