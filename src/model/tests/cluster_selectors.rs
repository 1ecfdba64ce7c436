//! Which clusters `where`, the flags of a question and the flags of a scan select.

use itertools::Itertools;

use super::{ALL, SCAN_FLAGS, clusters_where, four_clusters, nickname, scope, values};
use crate::model::{ClusterFilter, Labels, SelectError, Selection, Selects, Snapshot, Source};
use crate::testing::{Fleet, HUB};

fn filter(yaml: &str) -> ClusterFilter {
    serde_saphyr::from_str(yaml).unwrap()
}

#[test]
fn where_takes_wildcards_and_leaves_unread_labels_undecided() {
    let fleet = four_clusters(&Fleet::new());
    for (yaml, selected, undecided) in [
        ("{}", ALL, ""),
        ("{accounts: ['222222222222', '333333333333']}", "member china", ""),
        ("{organizational_units: [ou-ab12-dev]}", "member", "china"),
        ("{organizational_units: [ou-x, r-ab12]}", "eu hub member", "china"),
        ("{clusters: [prod]}", "hub member", ""),
        ("{clusters: ['prod*']}", "eu hub member", ""),
        ("{clusters: ['pro?']}", "hub member", ""),
        ("{clusters: [dev, PROD, pro]}", "", ""),
        ("{clusters: [Dev, prod-eu]}", "eu china", ""),
        ("{clusters: ['arn:aws:eks:*:*:*']}", "eu hub member", ""),
        ("{clusters: ['arn:*:eks:*:222222222222:cluster/*']}", "member", ""),
        // Only a pattern with a colon is compared with the ARN.
        ("{clusters: ['*222222222222*', '*eks*', 'arn*']}", "", ""),
        ("{tags: {env: prod}}", "hub", "china"),
        ("{tags: {env: 'pro*'}}", "eu hub member", "china"),
        ("{tags: {env: 'pro?'}}", "hub member", "china"),
        ("{tags: {env: Prod}}", "", "china"),
        ("{tags: {Env: prod}}", "", "china"),
        ("{tags: {env: '*', team: '*'}}", "hub", "china"),
        ("{clusters: [prod], tags: {env: '*'}}", "hub member", ""),
    ] {
        let filter = filter(yaml);
        let answer = |cluster: &_| filter.selects(&Labels::of(cluster, &fleet));
        assert_eq!(
            clusters_where(&fleet, |cluster| answer(cluster) == Selects::Yes),
            selected,
            "{yaml}"
        );
        let unknown =
            clusters_where(&fleet, |cluster| matches!(answer(cluster), Selects::Unknown(_)));
        assert_eq!(unknown, undecided, "{yaml}");
    }
}

#[test]
fn where_says_why_it_does_not_select_a_cluster_that_has_only_a_name() {
    let planned = Labels { name: Some("prod".to_owned()), ..Labels::default() };
    for (yaml, expected) in [
        ("{clusters: ['pro*']}", Selects::Yes),
        ("{clusters: [dev]}", Selects::No("it is not listed".to_owned())),
        ("{clusters: [dev, 'arn:*:*:*:*:*']}", Selects::Unknown("its name or ARN is not known")),
        ("{clusters: [prod, 'arn:*:*:*:*:*']}", Selects::Yes),
        ("{accounts: ['111111111111']}", Selects::Unknown("its account is not known")),
        ("{tags: {env: prod}}", Selects::Unknown("its tags are not known")),
        (
            "{organizational_units: [ou-x]}",
            Selects::Unknown("its organizational units are not known"),
        ),
    ] {
        assert_eq!(filter(yaml).selects(&planned), expected, "{yaml}");
    }
}

#[test]
fn where_refuses_what_can_match_nothing_and_shows_the_right_form() {
    for (field, advice) in [
        ("clusters: ['arn:*:cluster/sh*']", "write arn:*:eks:*:*:cluster/sh*"),
        ("clusters: ['*:111122223333:*']", "write arn:*:eks:*:111122223333:cluster/*"),
        ("clusters: ['arn:aws:eks:eu-*']", "write arn:aws:eks:eu-*:*:cluster/*"),
        ("clusters: ['*:eu-west-1:*']", "write arn:*:eks:eu-west-1:*:cluster/*"),
        ("clusters: ['*/prod']", "write arn:*:eks:*:*:cluster/prod"),
        ("clusters: ['*:prod-eu']", "like arn:aws:eks:REGION:ACCOUNT:cluster/NAME"),
        ("clusters: ['prod, dev']", "matches no cluster"),
        ("clusters: ['arn:aws:iam:*:*:cluster/prod']", "is not a whole cluster ARN"),
        ("clusters: ['arn:gcp:eks:*:*:cluster/prod']", "has no valid partition"),
        ("clusters: ['arn:aws:eks::*:cluster/prod']", "has no valid Region"),
        ("clusters: ['arn:aws:eks:*:1111:cluster/prod']", "has no valid account"),
        ("clusters: ['arn:aws:eks:*:*:*luster*']", "must end in cluster/NAME"),
        ("organizational_units: ['ou-*']", "like ou-ab12-cdef3456"),
        ("organizational_units: [ou-AB12-DEV]", "like ou-ab12-cdef3456"),
        ("tags: {'e*': prod}", "write the whole key"),
    ] {
        let error = serde_saphyr::from_str::<ClusterFilter>(&format!("{{{field}}}")).unwrap_err();
        assert!(error.without_snippet().to_string().contains(advice), "{field}: {error}");
    }
}

#[test]
fn where_prints_as_it_was_written() {
    let full = filter(
        "{accounts: ['111111111111', '222222222222'], organizational_units: [ou-a, ou-b], \
        clusters: ['a**', 'arn:*:*:*:*:*'], tags: {env: 'prod*', team: pay}}",
    );
    assert_eq!(
        full.to_string(),
        "clusters named a** or arn:*:*:*:*:* tagged env=prod* and team=pay in account \
        111111111111 or 222222222222 under ou-a or ou-b"
    );
    assert_eq!(filter("{}").to_string(), "every cluster");
}

fn selection(flags: &str) -> Selection {
    Selection {
        accounts: values(flags, "--account").iter().map(|id| id.parse().unwrap()).collect(),
        clusters: values(flags, "--cluster"),
        tags: values(flags, "--tag").iter().map(|tag| tag.parse().unwrap()).collect(),
        units: values(flags, "--ou"),
    }
}

#[test]
fn a_question_keeps_the_clusters_that_may_match_and_refuses_to_select_nothing() {
    let fleet = four_clusters(&Fleet::new());
    for (flags, expected) in [
        ("", ALL),
        ("--cluster prod-eu", "eu"),
        ("--cluster Dev --cluster prod-eu --cluster *-eu", "eu china"),
        ("--cluster prod", "ambiguous"),
        ("--cluster prod --tag team=pay", "ambiguous"),
        ("--cluster prod --account 222222222222", "member"),
        ("--account 999999999999", "unknown account"),
        ("--cluster dev", "unknown name"),
        ("--cluster prod-eu --cluster test*", "unknown name"),
        ("--cluster prod*", "eu hub member"),
        ("--cluster prod-e?", "eu"),
        ("--cluster *d-e?", "eu"),
        ("--cluster arn:aws:eks:us-east-1:222222222222:cluster/prod", "member"),
        ("--cluster arn:aws-cn:eks:*:*:cluster/*", "china"),
        ("--cluster arn:aws-cn:*", "bad pattern"),
        ("--cluster *222222222222*", "unknown name"),
        ("--tag env=prod", "hub china"),
        ("--tag env=pro*", ALL),
        ("--tag env=pro?", "hub member china"),
        ("--tag env=prod --tag env=prod-eu", "eu hub china"),
        ("--tag env=* --tag team=pay", "hub china"),
        ("--tag env=Prod", "china"),
        ("--tag env=", "china"),
        ("--tag Env=prod --cluster prod*", "none left"),
        ("--ou ou-ab12-dev", "member china"),
        ("--ou ou-ab12-dev --ou ou-ab12-prod", ALL),
        ("--ou ou-*", "unknown unit"),
        ("--ou ou-ab12-dev --cluster prod-eu", "none left"),
    ] {
        let outcome = match selection(flags).select(&fleet) {
            Ok(selected) => {
                selected.clusters.iter().map(|cluster| nickname(&cluster.arn)).join(" ")
            }
            Err(SelectError::Ambiguous { .. }) => "ambiguous".to_owned(),
            Err(SelectError::Unknown(_)) => "unknown name".to_owned(),
            Err(SelectError::UnknownUnit(_)) => "unknown unit".to_owned(),
            Err(SelectError::UnknownAccount(_)) => "unknown account".to_owned(),
            Err(SelectError::BadPattern(_)) => "bad pattern".to_owned(),
            Err(SelectError::NoneLeft) => "none left".to_owned(),
        };
        assert_eq!(outcome, expected, "{flags}");
    }
}

#[test]
fn a_question_keeps_the_gaps_that_may_hide_a_selected_cluster() {
    let unread = Fleet::new()
        .org_unread()
        .unread_in(HUB, Source::Iam)
        .unread_in("444444444444", Source::Account);
    let fleet = four_clusters(&unread);
    let every_gap = &[Source::Organization, Source::Iam, Source::Account][..];
    for (flags, expected) in [
        ("", every_gap),
        ("--tag team=pay", every_gap),
        ("--cluster D*", every_gap),
        ("--ou ou-ab12-prod", every_gap),
        ("--ou ou-ab12-dev", &[Source::Organization, Source::Account]),
        ("--cluster prod-eu", &[Source::Iam]),
        ("--cluster Dev", &[]),
    ] {
        let gaps = selection(flags).select(&fleet).unwrap().gaps;
        assert_eq!(gaps.iter().map(|gap| gap.source).collect_vec(), expected, "{flags}");
    }
}

fn narrowed_scan(flags: &str) -> Snapshot {
    let scope = scope(flags);
    Snapshot {
        only_accounts: scope.accounts,
        only_regions: scope.regions,
        only_clusters: scope.clusters,
        ..Snapshot::empty(crate::testing::NOW)
    }
}

#[test]
fn a_narrowed_scan_takes_only_whole_names_and_arns() {
    let fleet = four_clusters(&Fleet::new());
    for (flags, expected) in SCAN_FLAGS {
        let scan = narrowed_scan(flags);
        assert_eq!(
            clusters_where(&fleet, |cluster| scan.wanted(&cluster.arn)),
            *expected,
            "{flags}"
        );
        let mut narrowed = fleet.clone();
        narrowed.narrow_like(&scan);
        assert_eq!(clusters_where(&narrowed, |_| true), *expected, "{flags}");
    }
}

#[test]
fn narrowing_by_cluster_keeps_every_account_and_region() {
    for (flags, expected) in [
        ("--cluster Dev", "eu-west-1 us-east-1; us-east-1; cn-north-1 us-east-1"),
        ("--account 111111111111", "eu-west-1 us-east-1"),
        ("--region eu-west-1", "eu-west-1; ; "),
    ] {
        let mut fleet = four_clusters(&Fleet::new());
        fleet.narrow_like(&narrowed_scan(flags));
        let mut regions = fleet.accounts.values().map(|account| account.regions.keys().join(" "));
        assert_eq!(regions.join("; "), expected, "{flags}");
    }
}

#[test]
fn an_event_is_in_scope_only_if_the_scheduled_scan_covers_its_cluster() {
    let fleet = four_clusters(&Fleet::new());
    let in_scope = |flags: &str| {
        clusters_where(&fleet, |cluster| scope(flags).covers(&cluster.arn, HUB.parse().unwrap()))
    };
    for (flags, expected) in SCAN_FLAGS {
        assert_eq!(in_scope(&format!("--org {flags}")), *expected, "{flags}");
    }
    for (flags, expected) in [
        ("", "eu hub"),
        ("--cluster prod", "hub"),
        ("--account 222222222222", "member"),
        ("--cluster Dev --cluster arn:aws:eks:us-east-1:222222222222:cluster/prod", "member"),
        ("--account 111111111111 --cluster arn:aws:eks:us-east-1:222222222222:cluster/prod", ""),
    ] {
        assert_eq!(in_scope(flags), expected, "{flags}");
    }
}
