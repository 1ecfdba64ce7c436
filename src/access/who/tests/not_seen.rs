//! Tests which gaps an answer about one principal has.

use super::*;
use crate::access::Graph;
use crate::access::who::answer_exactly;
use crate::model::Gap;
use crate::testing::trust::allow;
use crate::testing::{HUB, api, dual};

const OTHER: &str = "333333333333";

fn sources(gaps: &[Gap]) -> String {
    let name = |gap: &Gap| match gap.account.filter(|_| gap.cluster.is_none()) {
        Some(account) => format!("{}:{:.1}", gap.source, account.to_string()),
        None => gap.source.to_string(),
    };
    gaps.iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_gap_in_a_cluster_counts_only_if_it_could_change_the_answer() {
    let (dev, idle, admin) = (role("Dev"), role("Idle"), role("Admin"));
    let all = [Source::Rbac, Source::NodeGroups, Source::OidcProviders, Source::AwsAuth];
    let fleet = |cluster: Cluster| {
        let cluster = all.into_iter().fold(cluster.entry(Entry::viewer(&dev)), Cluster::unread);
        Fleet::new().trusting(&idle, &[]).snapshot([&cluster])
    };
    for (cluster, who, expected) in [
        (api("a"), &*dev, "rbac"),
        (api("a"), &idle, ""),
        (api("a"), "ana", "rbac oidc-providers"),
        (dual("a"), &idle, "aws-auth rbac"),
        (dual("a"), &admin, ""),
    ] {
        assert_eq!(sources(&ticket(&fleet(cluster), who, "").gaps), expected, "{who}");
    }
    // Deleting the entry would revive a row, so `revoke` needs aws-auth.
    let fleet = fleet(dual("a"));
    let question =
        Question { principal: PrincipalQuery::parse(&admin).ok(), ..Question::default() };
    let selected = Selection::default().select(&fleet).unwrap();
    let gaps = answer_exactly(&question, &selected, &Graph::new(&fleet)).gaps;
    assert_eq!(sources(&gaps), "aws-auth rbac");
}

#[test]
fn another_account_counts_only_if_it_may_hold_a_cluster_or_a_way_in() {
    let (dev, far) = (role("Dev"), role_in(MEMBER, "Far"));
    let cluster = api("a").entry(Entry::viewer(&dev));
    let fleet = Fleet::new().org().trusting(&dev, &[allow(HUB)]).unread_in(MEMBER, Source::Iam);
    let gaps = |fleet: &Fleet, cluster: &Cluster, who: &str, only: &[&str]| {
        let fleet = fleet.snapshot([cluster]);
        let clusters = only.iter().map(|&name| name.into()).collect();
        let selected = Selection { clusters, ..Selection::default() }.select(&fleet).unwrap();
        let question =
            Question { principal: PrincipalQuery::parse(who).ok(), ..Question::default() };
        answer(&question, &selected, &fleet).gaps
    };
    assert_eq!(sources(&gaps(&fleet, &cluster, &dev, &[])), "");
    assert_eq!(sources(&gaps(&fleet, &cluster, &far, &["a"])), "iam:2");
    assert_eq!(sources(&gaps(&fleet, &cluster, "Far", &[])), "iam:2");
    // The trust policy of a mapped role there may admit it.
    assert_eq!(
        sources(&gaps(&fleet, &cluster.clone().entry(Entry::admin(&far)), &dev, &[])),
        "iam:2"
    );

    let fleet = fleet.unread_in(OTHER, Source::Account);
    assert!(gaps(&fleet, &cluster, &dev, &[])[0].blocks_all_clear());
    assert_eq!(sources(&gaps(&fleet, &cluster, &dev, &["a"])), "");
    let own = gaps(&fleet, &cluster, &role_in(OTHER, "Far"), &["a"]);
    assert_eq!((&*sources(&own), own[0].blocks_all_clear()), ("account:3", false));
}

#[test]
fn what_many_places_have_in_common_is_said_once() {
    let private = |number| dual(&format!("c{number}")).unread(Source::AwsAuth).unread(Source::Rbac);
    let clusters: Vec<_> = (0..20).map(private).collect();
    let fleet = (10..30).fold(Fleet::new().org(), |fleet, number| {
        fleet.unread_in(&format!("9999999999{number}"), Source::Account)
    });
    let answer = ticket(&fleet.snapshot(&clusters), &role("Nodes"), "");
    let shown = shown(&answer);
    let footer: Vec<_> = shown.lines().skip_while(|line| !line.contains("Not seen")).collect();
    assert!(answer.gaps.len() >= 60 && footer.len() < 9, "{shown}");
    for words in ["more): aws-auth could not be read, nor could rbac", "20 accounts"] {
        assert_eq!(shown.matches(words).count(), 1, "{words}: {shown}");
    }
}
