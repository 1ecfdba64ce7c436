//! Suggests the `onboard` commands that would close a scan's gaps, with the same scope as the scan.

use itertools::Itertools;

use crate::model::report::Report;
use crate::model::{Cluster, DEFAULT_ROLE_NAME, Fix, Scope, Selection, Snapshot, Source};
use crate::rules::command::{selector_flags, word};

pub(super) fn after(
    report: &Report,
    fleet: &Snapshot,
    scope: &Scope,
    selection: Option<&Selection>,
    profile: Option<&str>,
) -> Vec<Fix> {
    let gaps =
        report.gaps.iter().filter(|gap| gap.source == Source::AwsAuth && gap.blocks_all_clear());
    let arns: Vec<_> = gaps.filter_map(|gap| gap.cluster.as_ref()).collect();
    let unread: Vec<_> =
        fleet.clusters.iter().filter(|cluster| arns.contains(&&cluster.arn)).collect();
    // aws-auth was not read, so any answer from the API server was a refusal.
    let was_refused = |cluster: &&Cluster| cluster.probe.sign_in.is_some();
    let needs_relay = |cluster: &&Cluster| {
        let network = cluster.details.value().map(|details| &details.network);
        !was_refused(cluster)
            && !cluster.probe.relayed
            && network.is_some_and(|network| network.relay_vpc().is_some())
    };
    let step = |text: &str, flags| Fix {
        text: text.to_owned(),
        commands: vec![format!(
            "eks-access-auditor onboard {}{}{flags}",
            scope_flags(scope, profile),
            selection.iter().flat_map(|it| selector_flags(it)).map(|flag| flag + " ").join("")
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

/// Writes the scan's scope as command-line flags, with a space after each.
fn scope_flags(scope: &Scope, profile: Option<&str>) -> String {
    let role_name = Some(&scope.role_name).filter(|name| *name != DEFAULT_ROLE_NAME);
    let flags = [
        ("profile", profile.unwrap_or_default().to_owned()),
        ("account", scope.accounts.iter().join(",")),
        ("region", scope.regions.join(",")),
        ("cluster", scope.clusters.join(",")),
        ("role-name", role_name.cloned().unwrap_or_default()),
        ("external-id", scope.external_id.clone().unwrap_or_default()),
    ];
    let flags = flags.into_iter().filter(|(_, value)| !value.is_empty());
    let flags = flags.map(|(name, value)| format!("--{name} {} ", word(&value)));
    scope.org.then(|| "--org ".to_owned()).into_iter().chain(flags).collect()
}
