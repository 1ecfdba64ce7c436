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
        let output = fake.cli(&format!("scan --declared auth.tfstate {options}")).json().exits(0);
        assert_refused(&output.prints("CLUSTER=auth.tfstate"), "does not say which cluster");
    }
    fake.cli("extract auth.tfstate --cluster green --output green.json").run().exits(0);
    for source in ["green=auth.tfstate", &format!("{}=auth.tfstate", green.arn()), "green.json"] {
        let output = fake.cli("scan --declared").arg(source).json().exits(1);
        assert_eq!(output.finding("revert-pending")["cluster"], green.arn());
    }
    fake.cli("scan --declared gren=auth.tfstate")
        .run()
        .exits(0)
        .prints("gren, which this scan did not find");
}

#[test]
fn a_source_is_not_bound_to_a_cluster_that_it_contradicts() {
    let (fake, [blue, _]) = two_clusters();
    let resources = [Resource::cluster(&blue.arn(), Mode::ConfigMap.name()), without_fargate()];
    fake.write("blue.tfstate", state(&resources).to_string());
    assert_refused(
        &fake.cli("scan --declared green=blue.tfstate").json().exits(0),
        "but describes",
    );
    let narrowed = fake.cli("scan --declared blue.tfstate --cluster green").json().exits(0);
    assert!(narrowed.gaps().is_empty() && found(&narrowed).is_empty(), "{narrowed}");
}

#[test]
fn clusters_with_one_name_need_an_arn_even_in_a_narrowed_scan() {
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
            assert_refused(&fake.cli(&scan).json().exits(0), "the name of several clusters");
        }
        let output = fake
            .cli(&format!("scan --org --declared {}=entries.tfstate", ours.arn()))
            .json()
            .exits(1);
        assert_eq!(found(&output), ["undeclared-access Eve high"]);
    }
}
