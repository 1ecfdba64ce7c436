use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::plan::Refusal;
use super::{Scope, plan};
use crate::access::Graph;
use crate::model::{Selection, Snapshot};
use crate::remediate::guardrails::{Guardrail, Known};
use crate::testing::{Fleet, HUB, PRINCIPALS_CREATED, SSO_PATH, api, role, role_in};

fn fleet(arns: &[String]) -> Snapshot {
    let add = |fleet: Fleet, arn: &String| {
        fleet.account(&arn[13..25]).create_principal(arn, PRINCIPALS_CREATED)
    };
    arns.iter().fold(Fleet::new(), add).snapshot([&api("prod")])
}

fn scp(writers: &[String], selection: &Selection, fleet: &Snapshot) -> Result<Guardrail, Refusal> {
    let config = &serde_json::from_value(json!({"trusted_writers": writers})).unwrap();
    let known = Known { graph: &Graph::new(fleet), config, histories: None };
    plan(&Scope::of(selection, fleet).unwrap(), known)
}

fn exempt(guardrail: &Guardrail) -> Vec<String> {
    let policy: Value = serde_json::from_str(&guardrail.document).unwrap();
    let arns = &policy["Statement"][0]["Condition"]["ArnNotLike"]["aws:PrincipalArn"];
    serde_json::from_value(arns.clone()).unwrap()
}

fn accounts() -> impl Iterator<Item = String> {
    (0..300).map(|number| format!("5{number:011}"))
}

#[test]
fn the_scp_and_the_config_agree_on_every_role_that_exists() {
    let names = [
        "Deploy",
        "ci/deploy-web",
        "CI/Deploy-Api",
        "ci/deploy-x/evil",
        "deploy-y/other",
        "deploy-z",
        "a/b/ops",
        "ops/stranger",
        "*/Star",
        "${aws:username}/dollar",
    ];
    let arns = names.map(role);
    let fleet = fleet(&arns);
    for written in [
        "deploy",
        "DEPLOY*",
        "deploy-*",
        "ci/*",
        "ci/deploy-*",
        "*ops*",
        "*/ops",
        "de?loy",
        "star",
        "dollar",
        "a/*/o*",
    ] {
        for account in [HUB, "*"] {
            let written = role_in(account, written);
            let pattern = crate::access::PrincipalPattern::parse(&written).unwrap();
            let guardrail = scp(&[written], &Selection::default(), &fleet).unwrap();
            let spelled = exempt(&guardrail);
            assert!(!guardrail.document.contains("${"), "{spelled:?}");
            for arn in &arns {
                let is_exempt = spelled.iter().any(|it| WildMatch::new(it).matches(arn));
                assert_eq!(is_exempt, pattern.matches_arn(arn), "{arn} in {spelled:?}");
            }
        }
    }
}

#[test]
fn a_permission_set_in_300_accounts_is_one_pattern_in_its_real_case() {
    let of_set = |id: String| role_in(&id, &format!("{SSO_PATH}/AWSReservedSSO_Ops_{id}"));
    let fleet = fleet(&accounts().map(of_set).collect::<Vec<_>>());
    let written = [role_in("*", "awsreservedsso_ops_*")];
    let spelled = exempt(&scp(&written, &Selection::default(), &fleet).unwrap());
    assert_eq!(spelled[2..], [role_in("*", "*/AWSReservedSSO_Ops_*")]);
}

#[test]
fn an_scp_is_shortened_to_fit_or_is_refused() {
    let arns: Vec<_> = accounts().map(|id| role_in(&id, "deployer")).chain([role("ci")]).collect();
    let (fleet, everything) = (fleet(&arns), Selection::default());
    let shortened = scp(&arns[..45], &everything, &fleet).unwrap();
    assert!(shortened.document.len() <= 10_240);
    assert_eq!(exempt(&shortened), arns[..45]);
    assert!(matches!(scp(&arns, &everything, &fleet), Err(Refusal::TooLong(_))));

    let one = Selection { clusters: vec!["prod".to_owned()], ..everything };
    assert_eq!(exempt(&scp(&arns, &one, &fleet).unwrap()), [role("ci"), role("*/ci")]);
}

#[test]
fn a_pattern_for_another_account_or_partition_exempts_nobody() {
    let fleet = fleet(&[role("ci")]);
    for written in [role_in("999999999999", "ci"), role("ci").replace(":aws:", ":aws-cn:")] {
        let refusal = scp(&[written], &Selection::default(), &fleet).err();
        assert!(matches!(refusal, Some(Refusal::NoMatches(_))));
    }
}
