//! Which clusters `onboard` selects, and what it keeps of their existing access.

use itertools::Itertools;

use super::*;
use crate::model::tests::{SCAN_FLAGS, clusters_where, four_clusters, scope};
use crate::model::{DEFAULT_ROLE_NAME, Reading, Source};
use crate::testing::rbac::{Subject, cluster_role_binding};
use crate::testing::{
    Cluster, Entry, Fleet, HUB, Output, Row, api, denied, dual, principal, report, role,
};

fn request(kind: GrantKind) -> Request {
    Request {
        kind,
        principal: None,
        member_role: DEFAULT_ROLE_NAME.to_owned(),
        admin_role: None,
        own_account: None,
        switches_to_dual_mode: false,
        assumes_no_row: false,
    }
}

fn terraform(kind: GrantKind, cluster: &Cluster) -> Output {
    let onboarding = Onboarding::of(&cluster.snapshot(), &scope(""), request(kind));
    assert!(onboarding.left_out.is_empty());
    report::printed(onboarding.emit(GrantFormat::Terraform).unwrap(), 0)
}

#[test]
fn an_existing_row_is_not_overridden_by_a_new_entry() {
    terraform(
        GrantKind::Rbac,
        &dual("prod").row(Row::new(&role(DEFAULT_ROLE_NAME), "audit", &["readers"])),
    )
    .prints("It has an aws-auth row, which stays")
    .never_mentions("aws_eks_access_entry");
}

#[test]
fn a_binding_that_map_accounts_gives_is_not_overridden() {
    let ops = role("Ops");
    let mapped = dual("prod").aws_auth_key("x", "mapAccounts", &format!("['{HUB}']"));
    let binding = cluster_role_binding("ops", "cluster-admin", Subject::User(&ops));
    let onboard = |kind, cluster: &Cluster| {
        let request = Request { principal: Some(principal(&ops)), ..request(kind) };
        Onboarding::of(&cluster.snapshot(), &scope(""), Request { assumes_no_row: true, ..request })
    };
    let emit = |cluster: &Cluster, format| onboard(GrantKind::Rbac, cluster).emit(format).unwrap();
    for cluster in [mapped.clone().rbac(binding), mapped.clone().unread(Source::Rbac)] {
        let terraform = emit(&cluster, GrantFormat::Terraform);
        assert!(terraform.contains("NOTE mapAccounts") && !terraform.contains("access_entry"));
        assert!(!emit(&cluster, GrantFormat::Manifest).contains("Create an access entry"));
        assert!(onboard(GrantKind::ViewPolicy, &cluster).left_out[0].1.contains("mapAccounts"));
    }
    assert!(emit(&mapped, GrantFormat::Terraform).contains("aws_eks_access_entry"));
}

#[test]
fn an_existing_entry_is_imported_with_its_groups() {
    let auditor = role(DEFAULT_ROLE_NAME);
    terraform(GrantKind::Rbac, &api("prod").entry(Entry::standard(&auditor).groups(&["readers"])))
        .prints(r#"["eks-access-auditor", "readers"]"#)
        .prints(&format!("prod:{auditor}"));
}

#[test]
fn the_flags_select_clusters_from_a_snapshot_as_they_do_in_a_scan() {
    let fleet = four_clusters(&Fleet::new());
    for (flags, expected) in SCAN_FLAGS {
        let onboarding = Onboarding::of(&fleet, &scope(flags), request(GrantKind::Rbac));
        let selected = clusters_where(&fleet, |cluster| {
            onboarding.grants.iter().any(|grant| grant.cluster == cluster.arn)
                || onboarding.left_out.iter().any(|(arn, _)| *arn == cluster.arn.to_string())
        });
        assert_eq!(selected, *expected, "{flags}");
    }
}

#[test]
fn an_unread_account_or_region_is_left_out_only_if_it_may_hold_a_selected_cluster() {
    let mut fleet = four_clusters(&Fleet::new().unread_in("444444444444", Source::Account));
    fleet.clusters.retain(|cluster| cluster.details.value().is_some());
    let hub = fleet.accounts.get_mut(&HUB.parse().unwrap()).unwrap();
    hub.regions.insert("eu-north-1".to_owned(), Reading::Unread(denied()));
    let both = "account 111111111111, eu-north-1; account 444444444444";
    for (flags, expected) in [
        ("", both),
        ("--account 222222222222", ""),
        ("--account 111111111111", "account 111111111111, eu-north-1"),
        ("--region us-east-1", "account 444444444444"),
        ("--cluster prod", ""),
        ("--cluster prod --cluster missing", both),
        ("--cluster prod --region eu-north-1", both),
        ("--cluster arn:aws:eks:us-east-1:222222222222:cluster/missing", both),
    ] {
        let onboarding = Onboarding::of(&fleet, &scope(flags), request(GrantKind::Rbac));
        let mut places = onboarding.left_out.iter().map(|(place, _)| place);
        assert_eq!(places.join("; "), expected, "{flags}");
    }
}
