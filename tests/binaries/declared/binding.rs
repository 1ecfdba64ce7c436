//! Which cluster a source is for.

use super::{admin_entry, all_rows, assert_quiet, found, prod};
use crate::support::terraform::{Resource, state};
use crate::support::{Cluster, ClusterId, Entry, Fake, HUB, MEMBER, Mode, Output, REGION, role};

fn two_clusters() -> (Fake, [ClusterId; 2]) {
    let fake = Fake::start();
    let ids = ["blue", "green"].map(|name| fake.add(Cluster::healthy(name, Mode::ConfigMap)));
    (fake, ids)
}

fn without_fargate() -> Resource {
    Resource::map_roles(&all_rows()[..2])
}

#[track_caller]
fn assert_refused(output: &Output, cause: &str) {
    assert_quiet(output);
    assert_eq!(output.gap()["source"], "declared");
    assert!(output.gap()["cause"].to_string().contains(cause), "{output}");
}

#[test]
fn a_source_that_names_no_cluster_is_not_guessed_between_two() {
    let (fake, [_, green]) = two_clusters();
    fake.write("auth.tfstate", state(&[without_fargate()]).to_string());
    for options in ["", "--cluster green"] {
        let output = fake.cli(&format!("scan --declared auth.tfstate {options}")).json();
        assert_refused(&output.prints("CLUSTER=auth.tfstate"), "does not say which cluster");
    }
    fake.cli("extract auth.tfstate --cluster green --output green.json").run().exits(0);
    for source in ["green=auth.tfstate", &format!("{}=auth.tfstate", green.arn()), "green.json"] {
        let output = fake.cli("scan --declared").arg(source).json().exits(1);
        assert_eq!(output.finding("revert-pending")["cluster"], green.arn());
    }
    fake.cli("scan --declared gren=auth.tfstate")
        .run()
        .prints("gren, which this scan did not find");
}

#[test]
fn aws_auth_belongs_to_the_one_cluster_of_its_nearest_module() {
    let (fake, [blue, green]) = two_clusters();
    let clusters = [&blue, &green].map(|id| {
        Resource::cluster(id, Mode::ConfigMap).in_module(&format!("module.{}.module.eks", id.name))
    });
    let scan = |writers: &[Resource], source: &str| {
        fake.write("all.tfstate", state(&[&clusters[..], writers].concat()).to_string());
        fake.cli("scan --declared").arg(source).json()
    };
    let nested = [
        without_fargate().in_module("module.green.module.auth"),
        Resource::map_roles(&all_rows()).in_module("module.blue"),
    ];
    for source in ["all.tfstate", "blue=all.tfstate"] {
        assert_eq!(scan(&nested, source).finding("revert-pending")["cluster"], green.arn());
    }
    assert_refused(&scan(&[without_fargate()], "all.tfstate"), "does not say which cluster");
    let output = scan(&[without_fargate()], "blue=all.tfstate");
    assert_eq!(output.finding("revert-pending")["cluster"], blue.arn());
    let both = [without_fargate(), without_fargate().named("other")];
    assert_refused(&scan(&both, "blue=all.tfstate"), "which of its clusters each aws-auth is for");
}

#[test]
fn a_source_is_not_bound_to_a_cluster_that_it_contradicts() {
    let (fake, [blue, _]) = two_clusters();
    let resources = [Resource::cluster(&blue, Mode::ConfigMap), without_fargate()];
    fake.write("blue.tfstate", state(&resources).to_string());
    assert_refused(&fake.cli("scan --declared green=blue.tfstate").json(), "but describes");
    let narrowed = fake.cli("scan --declared blue.tfstate --cluster green").json().exits(0);
    assert!(narrowed.gaps().is_empty() && found(&narrowed).is_empty(), "{narrowed}");
}

#[test]
fn namesakes_need_an_arn_even_in_a_narrowed_scan() {
    for (account, region, narrowing) in [
        (HUB, "eu-west-1", format!("--region {REGION}")),
        (MEMBER, REGION, format!("--account {HUB}")),
    ] {
        let fake = Fake::start();
        let ours = fake.add(prod(Mode::Api).entry(Entry::admin(&role("Eve"))));
        fake.add(Cluster::healthy_in(account, region, "prod", Mode::Api));
        fake.write("entries.tfstate", state(&admin_entry()).to_string());
        for options in ["", &format!("--cluster {}", ours.arn()), &narrowing] {
            let scan = format!("scan --org --state state --declared entries.tfstate {options}");
            assert_refused(&fake.cli(&scan).json(), "the name of several clusters");
        }
        let output =
            fake.cli(&format!("scan --org --declared {}=entries.tfstate", ours.arn())).json();
        assert_eq!(found(&output), ["undeclared-access Eve high"]);
    }
}

#[test]
fn the_arn_of_one_entry_places_its_siblings() {
    let fake = Fake::start();
    fake.add(prod(Mode::Api));
    fake.add(Cluster::empty_in(HUB, "eu-west-1", "prod", Mode::Api));
    let mut resources = admin_entry();
    let arn = format!("arn:aws:eks:{REGION}:{HUB}:access-entry/prod/role/{HUB}/Admin/1");
    resources[0] = resources[0].clone().with("access_entry_arn", arn);
    fake.write("entries.tfstate", state(&resources).to_string());
    let output = fake.cli("scan --declared entries.tfstate").json();
    assert!(output.gaps().is_empty() && found(&output).is_empty(), "{output}");
}
