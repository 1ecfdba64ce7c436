//! Holds the fleet and the helpers that the tests of the review share.

mod sheet;
mod signed;
mod snapshots;

use itertools::Itertools;

use super::changes::Change;
use super::{Form, SheetScope, write_sheet};
use crate::access::who::{Question, answer};
use crate::model::{Mode, Reading, Selection, Snapshot};
use crate::testing::trust::{GITHUB, subject};
use crate::testing::{Cluster, Entry, Fleet, HUB, MEMBER, REGION, SSO_PATH, role_in};

fn sso(account: &str, name: &str) -> String {
    role_in(account, &format!("{SSO_PATH}/AWSReservedSSO_{name}_0123{account}"))
}

/// A cluster with nodes, an admin role that EC2 can assume, a pipeline and a permission set.
fn cluster(account: &str, name: &str) -> Cluster {
    Cluster::healthy_in(account, REGION, name, Mode::ApiAndConfigMap)
        .entry(Entry::viewer(&sso(account, "Dev")))
        .entry(
            Entry::standard(&role_in(account, "Deploy")).policy("AmazonEKSEditPolicy", &["shop"]),
        )
}

fn clusters() -> [Cluster; 2] {
    [cluster(HUB, "prod"), cluster(MEMBER, "dev")]
}

/// A fleet in which these people are the group `devs`.
fn fleet(devs: &[&str]) -> Fleet {
    [HUB, MEMBER].into_iter().fold(Fleet::new(), |fleet, account| {
        let pipeline = subject(GITHUB, "repo:acme/shop:environment:prod");
        let fleet = fleet.trusting(&role_in(account, "Deploy"), &[pipeline]);
        fleet.assigning(&sso(account, "Dev"), Some("devs"), devs)
    })
}

fn usual() -> Snapshot {
    fleet(&["ana", "bo"]).snapshot(&clusters())
}

fn with_prod(fleet: &Fleet, edit: impl FnOnce(Cluster) -> Cluster) -> Snapshot {
    let [prod, dev] = clusters();
    fleet.snapshot([&edit(prod), &dev])
}

fn with_bo_renamed() -> Snapshot {
    let mut fleet = usual();
    let Some(Reading::Read { value, .. }) = &mut fleet.directory else { panic!("it was read") };
    value.users.entry("id-bo".to_owned()).and_modify(|bo| "robert".clone_into(&mut bo.name));
    fleet
}

fn write(fleet: &Snapshot, form: Form) -> String {
    let answer = answer(&Question::default(), &Selection::default().select(fleet).unwrap(), fleet);
    let (scope, mut out) = (SheetScope { flags: String::new(), as_of: fleet.taken_at }, Vec::new());
    write_sheet(&answer, fleet, form, &scope, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Describes each change as `WHO BEFORE>AFTER CLUSTERS`.
fn described(changes: &[Change]) -> Vec<String> {
    let line = |Change { who, what, clusters, .. }: &Change| {
        let [before, after] =
            [&what.before, &what.after].map(|all| all.iter().map(|it| it.level).join("+"));
        format!("{who} {before}>{after} {}", clusters.iter().map(|arn| &arn.name).join("+"))
    };
    changes.iter().map(line).collect()
}
