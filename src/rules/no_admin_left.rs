//! Reports a cluster in which no person or pipeline is mapped as cluster admin.

use super::kit::{command, way_in};
use super::{Family, FindingBuilder, Kind, NO_ADMIN, Rule, RuleContext, config_map_only};
use crate::access::{Admin, Purpose};
use crate::model::{Consequence, ControlArea, Evidence, Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: NO_ADMIN,
    family: Family::Principals,
    kind: Kind::ClusterFault,
    severity: Severity::High,
    consequence: Consequence::Outage,
    controls: &[ControlArea::Admins],
    title: "No IAM principal is cluster admin",
    finds: "No IAM principal that can sign in, other than nodes and AWS services, is cluster \
        admin. A role does not count if its trust policy admits nobody, as when it names only \
        deleted principals. The rule does not fire while unread RBAC or an unknown policy might \
        make someone admin. It does not check OIDC users.",
    why: "In `CONFIG_MAP` mode only the cluster's creator can repair access, if that principal \
        still exists. In other modes someone must first create an entry through the EKS API.",
    fix: "Create an access entry with the cluster admin policy for a role that your team can \
        assume.",
    needs: &[Source::AwsAuth, Source::AccessEntries],
    uses: &[
        Source::Rbac,
        Source::Iam,
        Source::NodeGroups,
        Source::FargateProfiles,
        Source::Capabilities,
    ],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    if cx.analysis.has_usable_admin() != Admin::No {
        return Vec::new();
    }
    if let Some(finding) = unusable_admins(cx) {
        return vec![finding];
    }
    let is_config_map = cx.access.mode == Mode::ConfigMap;
    let summary = match way_in::creator(cx) {
        Some(creator) => {
            format!("No admin is left except {}, which created the cluster", creator.short())
        }
        None if is_config_map => "No admin is left except the cluster's hidden creator".to_owned(),
        None => "No IAM principal that can sign in is cluster admin".to_owned(),
    };
    let restoring = way_in::through_eks(cx);
    let grant = match &restoring {
        Some((admin, _)) => format!("make {} admin again:", admin.short()),
        None => {
            "create an access entry with AmazonEKSClusterAdminPolicy for a role that your team \
            can assume."
                .to_owned()
        }
    };
    let fix = if is_config_map {
        let exception = config_map_only::exception(cx);
        format!(
            "Turn on access entries, which cannot be undone and needs no cluster \
             access{exception}; then {grant}"
        )
    } else {
        format!("Through the EKS API, {grant}")
    };
    let set_mode = is_config_map.then(|| command::set_mode(&cx.cluster.arn, Mode::ApiAndConfigMap));
    let commands = restoring.map_or(Vec::from_iter(set_mode), |(_, commands)| commands);
    let finding = FindingBuilder::new(summary, fix).commands(commands);
    let working = cx.access.working().count();
    vec![finding.note(
        Source::Cluster,
        format!("principals that can sign in: {working}; admins among them: 0"),
    )]
}

/// Reports a cluster whose admins are all roles that nobody can assume.
fn unusable_admins(cx: &RuleContext<'_>) -> Option<FindingBuilder> {
    let admins =
        cx.access.principals().filter(|who| who.is_admin() && who.purpose == Purpose::People);
    let admins: Vec<_> = admins.map(|who| &who.principal).collect();
    let first = admins.first()?;
    let notes = admins.iter().map(|role| {
        Evidence::new(Source::Iam, format!("{role} is admin, but its trust policy admits nobody"))
    });
    let behind = admins.iter().flat_map(|role| cx.analysis.graph.behind(role));
    let finding = FindingBuilder::new(
        format!("No admin is left, because nobody can assume {}", first.short()),
        format!("In the trust policy of {first}, name a role or account that your team uses."),
    );
    Some(finding.evidence(notes).relying_on_trust_of(behind.map(|hop| hop.role().clone())))
}
