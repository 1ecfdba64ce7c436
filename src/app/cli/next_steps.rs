//! The commands that close the gaps of a scan, for the scope that it had.

use crate::model::report::Report;
use crate::model::{Cluster, DEFAULT_ROLE_NAME, Fix, Scope, Snapshot, Source};
use crate::rules::command::word;

pub(super) fn after(
    report: &Report,
    fleet: &Snapshot,
    scope: &Scope,
    profile: Option<&str>,
) -> Vec<Fix> {
    let gaps =
        report.gaps.iter().filter(|it| it.source == Source::AwsAuth && it.blocks_all_clear());
    let arns: Vec<_> = gaps.filter_map(|gap| gap.cluster.as_ref()).collect();
    let unread: Vec<_> = fleet.clusters.iter().filter(|it| arns.contains(&&it.arn)).collect();
    let was_refused = |it: &&Cluster| it.probe.sign_in.is_some();
    let needs_relay = |it: &&Cluster| {
        let network = it.details.value().map(|details| &details.network);
        !was_refused(it) && !it.probe.relayed && network.is_some_and(|it| it.relay_vpc().is_some())
    };
    let step = |text: &str, flags| Fix {
        text: text.to_owned(),
        commands: vec![format!(
            "eks-access-auditor onboard {}{flags}",
            scope_flags(scope, profile)
        )],
    };
    let grant = unread.iter().any(was_refused).then(|| {
        step(
            "write the script that lets the auditor in, then read and run it:",
            "--output grant.sh",
        )
    });
    let relays = unread.iter().any(needs_relay).then(|| {
        step(
            "write the Terraform for a relay in each private VPC:",
            "--emit relays --output relays.tf",
        )
    });
    grant.into_iter().chain(relays).collect()
}

/// Each is followed by a space.
fn scope_flags(scope: &Scope, profile: Option<&str>) -> String {
    let accounts: Vec<_> = scope.accounts.iter().map(ToString::to_string).collect();
    let role_name = Some(&scope.role_name).filter(|name| *name != DEFAULT_ROLE_NAME);
    let flags = [
        ("profile", profile.unwrap_or_default().to_owned()),
        ("account", accounts.join(",")),
        ("region", scope.regions.join(",")),
        ("cluster", scope.clusters.join(",")),
        ("role-name", role_name.cloned().unwrap_or_default()),
        ("external-id", scope.external_id.clone().unwrap_or_default()),
    ];
    let flags = flags.into_iter().filter(|(_, value)| !value.is_empty());
    let flags = flags.map(|(name, value)| format!("--{name} {} ", word(&value)));
    scope.org.then(|| "--org ".to_owned()).into_iter().chain(flags).collect()
}
