//! Reports a cluster in which no person or pipeline is mapped as cluster admin.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext, config_map_only};
use crate::access::{Admin, Purpose};
use crate::model::{Evidence, Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "no-admin-left",
    family: Family::Principals,
    kind: Kind::ClusterFault,
    severity: Severity::High,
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
    let grant = "create an access entry with AmazonEKSClusterAdminPolicy for a role that your \
        team can assume";
    let finding = if cx.access.mode == Mode::ConfigMap {
        let command = command::set_mode(&cx.cluster.arn, Mode::ApiAndConfigMap);
        FindingBuilder::new(
            "No admin is left except the cluster's hidden creator",
            format!(
                "Turn on access entries, which needs no cluster access{}; then {grant}.",
                config_map_only::exception(cx)
            ),
        )
        .commands([command])
    } else {
        FindingBuilder::new(
            "No IAM principal that can sign in is cluster admin",
            format!("Through the EKS API, {grant}."),
        )
    };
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
