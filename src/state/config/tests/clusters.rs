//! Which clusters a mute, an accepted gap and a route apply to.

use std::sync::Arc;

use super::{finding, mutes, overrides, refusal};
use crate::model::tests::{ALL, clusters_where, four_clusters};
use crate::model::{Gap, Labels, RoutingLabels, Severity, Source, Subject};
use crate::state::config::{Overrides, RouteOptions, Routing};
use crate::testing::{Fleet, HUB, NOW, denied};

/// The fields that mutes and accepted gaps share, and the clusters that they match.
const SHARED_FIELDS: &[(&str, &str)] = &[
    ("account: '111111111111'", "eu hub"),
    ("cluster: prod", "hub member"),
    ("cluster: pro", ""),
    ("cluster: dev", ""),
    ("cluster: 'prod*'", "eu hub member"),
    ("cluster: 'pro?'", "hub member"),
    ("cluster: '*'", ALL),
    ("cluster: 'arn:aws:eks:us-east-1:222222222222:cluster/prod'", "member"),
    ("cluster: 'arn:aws:eks:cn-north-1:333333333333:cluster/Dev'", ""),
    ("cluster: 'arn:aws:eks:*:*:*'", "eu hub member"),
    ("cluster: 'arn:*:eks:us-*:1111*:cluster/p*'", "hub"),
    // A pattern without a colon is compared with the name alone.
    ("cluster: '*222222222222*'", ""),
    ("cluster: '*eks*'", ""),
    ("cluster: '*east*'", ""),
    ("cluster: 'a*'", ""),
    ("account: '222222222222', cluster: 'prod*'", "member"),
];

#[test]
fn a_mute_matches_a_cluster_by_name_or_by_the_fields_of_its_arn() {
    let fleet = four_clusters(&Fleet::new());
    let with_where = [
        ("where: {clusters: ['*222222222222*']}", ""),
        ("where: {tags: {env: '*'}}", "eu hub member"),
        ("where: {organizational_units: [r-ab12]}", "eu hub member"),
        ("where: {clusters: [prod, Dev]}, cluster: 'prod*'", "hub member"),
        ("where: {accounts: ['111111111111']}, account: '222222222222'", ""),
    ];
    for (fields, expected) in SHARED_FIELDS.iter().chain(&with_where) {
        let muted = clusters_where(&fleet, |cluster| {
            mutes(fields, &finding(Some(&cluster.arn), None), &Labels::of(cluster, &fleet))
        });
        assert_eq!(muted, *expected, "{fields}");
    }
}

#[test]
fn a_mute_compares_cluster_and_account_with_the_finding_and_where_with_the_labels() {
    let fleet = four_clusters(&Fleet::new());
    let cluster = &fleet.clusters[0];
    for (fields, without_labels, without_cluster) in [
        ("rule: dual-conflict", true, true),
        ("cluster: '*'", true, false),
        ("account: '111111111111'", true, false),
        ("where: {clusters: ['*']}", false, true),
        ("where: {accounts: ['111111111111']}", false, true),
    ] {
        let muted = mutes(fields, &finding(Some(&cluster.arn), None), &Labels::default());
        assert_eq!(muted, without_labels, "{fields}");
        let muted = mutes(fields, &finding(None, None), &Labels::of(cluster, &fleet));
        assert_eq!(muted, without_cluster, "{fields}");
    }
}

fn accepts(fields: &str, mut gap: Gap) -> bool {
    overrides(&format!("accepted_gaps: [{{{fields}, reason: known, owner: platform}}]"))
        .accept(&mut gap, NOW);
    gap.accepted.is_some()
}

#[test]
fn an_accepted_gap_matches_clusters_as_a_mute_does_and_takes_a_region() {
    let fleet = four_clusters(&Fleet::new());
    let with_region = [("region: 'us-*'", "hub member"), ("region: eu-west-1, cluster: prod", "")];
    for (fields, expected) in SHARED_FIELDS.iter().chain(&with_region) {
        let accepted = clusters_where(&fleet, |cluster| {
            accepts(fields, Gap::in_cluster(&cluster.arn, Source::AwsAuth, &denied()))
        });
        assert_eq!(accepted, *expected, "{fields}");
    }
}

#[test]
fn an_accepted_gap_does_not_match_on_a_field_that_the_gap_lacks() {
    let in_account = Gap::in_account(HUB.parse().unwrap(), Source::Account, &denied());
    let in_region = Gap { region: Some("us-east-1".to_owned()), ..in_account.clone() };
    let in_file = Gap::in_input(&"infra/prod.tfstate", Source::Declared, &denied());
    for (fields, expected) in [
        ("account: '111111111111'", [true, true, false]),
        ("region: '*'", [false, true, false]),
        ("cluster: '*'", [false, false, false]),
        ("input: 'infra/*'", [false, false, true]),
        ("input: 'Infra/*'", [false, false, false]),
    ] {
        let accepted = [&in_account, &in_region, &in_file].map(|gap| accepts(fields, gap.clone()));
        assert_eq!(accepted, expected, "{fields}");
    }
}

fn routes(fields: &str, subject: &Subject, labels: &RoutingLabels) -> bool {
    let yaml =
        format!("{{destinations: {{team: {{sns: a}}}}, routes: [{{to: [team], {fields}}}]}}");
    let routing = Routing::new(Vec::new(), serde_saphyr::from_str(&yaml).unwrap(), Severity::Low);
    routing
        .unwrap()
        .audience(subject, labels)
        .every_alert
        .iter()
        .any(|key| key.starts_with("team#"))
}

#[test]
fn a_route_selects_clusters_as_where_does() {
    let fleet = four_clusters(&Fleet::new());
    for (fields, expected) in [
        ("severity: low", ALL),
        ("accounts: ['222222222222', '333333333333']", "member china"),
        ("organizational_units: [ou-x, ou-ab12-prod]", "eu hub"),
        ("organizational_units: [r-ab12]", "eu hub member"),
        ("tags: {env: prod}", "hub"),
        ("tags: {env: 'pro*'}", "eu hub member"),
        ("tags: {env: '*'}", "eu hub member"),
        ("tags: {env: 'pro?'}", "hub member"),
        ("tags: {env: Prod}", ""),
        ("tags: {env: prod-eu, team: pay}", ""),
        ("accounts: ['222222222222'], tags: {env: prod}", ""),
    ] {
        let routed = clusters_where(&fleet, |cluster| {
            let labels = RoutingLabels {
                tags: cluster
                    .details
                    .value()
                    .map(|details| details.tags.clone())
                    .unwrap_or_default(),
                ..fleet.outline().labels_of(Some(cluster.arn.account))
            };
            routes(fields, &Subject::Finding(Arc::new(finding(Some(&cluster.arn), None))), &labels)
        });
        assert_eq!(routed, expected, "{fields}");
    }
}

#[test]
fn a_route_matches_a_gap_above_a_cluster_by_its_account() {
    let fleet = four_clusters(&Fleet::new());
    let in_account = Gap::in_account(HUB.parse().unwrap(), Source::Account, &denied());
    let in_organization = Gap::new(Source::Organization, &denied());
    for (fields, expected) in [
        ("severity: low", [true, true]),
        ("accounts: ['111111111111']", [true, false]),
        ("organizational_units: [ou-ab12-prod]", [true, false]),
        ("tags: {env: prod}", [false, false]),
    ] {
        let routed = [&in_account, &in_organization].map(|gap| {
            let labels = fleet.outline().labels_of(gap.account);
            routes(fields, &Subject::Gap(Box::new(gap.clone())), &labels)
        });
        assert_eq!(routed, expected, "{fields}");
    }
}

#[test]
fn every_part_of_the_config_refuses_a_field_that_can_match_nothing() {
    for (key, field, problem) in [
        ("mutes", "cluster: 'arn:aws:*'", "write arn:aws:eks:*:*:cluster/*"),
        ("accepted_gaps", "cluster: 'arn:aws:*'", "write arn:aws:eks:*:*:cluster/*"),
        ("accepted_gaps", "region: US-EAST-1", "matches no Region"),
        ("accepted_gaps", "region: europe", "matches no Region"),
    ] {
        let error = refusal::<Overrides>(&format!("{key}: [{{{field}, reason: a, owner: b}}]"));
        assert!(error.contains(problem), "{error}");
    }
    for (field, problem) in [
        ("organizational_units: [Production]", "is not the ID of an organizational unit"),
        ("tags: {'e*': prod}", "matches no tag"),
    ] {
        let error = refusal::<RouteOptions>(&format!("routes: [{{{field}, to: [a]}}]"));
        assert!(error.contains(problem), "{error}");
    }
}
