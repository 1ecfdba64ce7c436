//! Reports a cluster whose authentication mode is `CONFIG_MAP`.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, NodeKind, PrincipalAccess};
use crate::model::{Consequence, ControlArea, Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "config-map-only",
    family: Family::Mode,
    kind: Kind::ClusterFault,
    severity: Severity::Medium,
    consequence: Consequence::Migration,
    controls: &[ControlArea::AccessEntries],
    title: "The cluster uses only aws-auth",
    finds: "The authentication mode is `CONFIG_MAP`.",
    why: "One bad edit of aws-auth locks people out, and no AWS API can undo it. The principal \
        that created the cluster has admin access that is not listed anywhere and cannot be \
        revoked.",
    fix: "Switch to `API_AND_CONFIG_MAP`. The switch is one-way, removes nobody's access, and \
        turns the creator into an entry that you can see and delete. `migrate` prints the \
        remaining steps.",
    needs: &[],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    if cx.access.mode != Mode::ConfigMap {
        return Vec::new();
    }
    let summary = "The cluster uses only aws-auth: one bad edit locks people out, and the \
        cluster's creator is a hidden admin";
    let fix = "Turn on access entries. This is one-way, and removes nobody's access";
    let finding = FindingBuilder::new(summary, format!("{fix}{}.", exception(cx)))
        .headline("Only aws-auth grants access, so one bad edit locks people out")
        .commands([command::set_mode(&cx.cluster.arn, Mode::ApiAndConfigMap)]);
    vec![finding.note(Source::Cluster, "the authentication mode is CONFIG_MAP")]
}

/// Returns a clause that names the node roles that would lose access if access entries were turned
/// on, or an empty string if none would. EKS gives each managed node role an entry, which overrides
/// anything else that the role's row grants.
pub(crate) fn exception(cx: &RuleContext<'_>) -> String {
    let is_narrowed = |who: &PrincipalAccess, access: &Effective| {
        let uses = cx.access.node_uses.get(&who.principal.key());
        let is_windows = uses.into_iter().flatten().any(|used| used.kind == NodeKind::Windows);
        uses.is_some()
            && (!who.is_standard(&access.grant)
                || (access.grant.row_node_kind() == Some(NodeKind::Windows) && !is_windows))
    };
    let names: Vec<_> = cx
        .access
        .working()
        .filter(|(who, access)| is_narrowed(who, access))
        .map(|(who, _)| who.principal.short())
        .collect();
    if names.is_empty() {
        return String::new();
    }
    format!(
        ", except that EKS then overrides the row of {} with a plain node entry: see \
            `migrate` first",
        names.join(" and ")
    )
}
