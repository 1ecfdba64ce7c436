//! Holds everything that a rule may look at, and the queries that several rules share.

use super::{FindingBuilder, Quoter, command};
use crate::access::{Access, Bound, ClusterAnalysis, Effective, NodeUse, PrincipalAccess};
use crate::drift::changes::{Changes, NewAdminBinding};
use crate::drift::declared::Declared;
use crate::drift::plan::Simulation;
use crate::model::{
    AccountId, Cluster, Confidence, ConfigMap, Consequence, Evidence, Principal, PrincipalKind,
    Severity, Snapshot, Source,
};
use crate::parse::aws_auth::Row;
use crate::rules::policy::Assessment;

pub(crate) struct RuleContext<'a> {
    pub analysis: &'a ClusterAnalysis<'a>,
    /// This and the next two fields are shortcuts into `analysis`.
    pub cluster: &'a Cluster,
    pub access: &'a Access,
    pub fleet: &'a Snapshot,
    pub trusted_accounts: &'a [AccountId],
    pub is_trusted_writer: &'a dyn Fn(&Principal) -> bool,
    pub is_emergency_role: &'a dyn Fn(&Principal) -> bool,
    pub policies: &'a [Assessment<'a>],
    pub declared: Option<&'a Declared>,
    /// The changes of access that have not been accepted yet. This is `None` for a file or a plan.
    pub changes: Option<&'a Changes>,
    /// The location of the state, which the commands of a fix pass as `--state`.
    pub state: Option<&'a str>,
    /// The plan that `check-plan` simulates. If there is one, `cluster` and `access` describe the
    /// cluster after the plan is applied.
    pub plan: Option<&'a Simulation<'a>>,
    pub quoter: Quoter<'a>,
}

impl<'a> RuleContext<'a> {
    /// Builds a context with no state, policies, declared access or plan.
    pub(crate) fn new(analysis: &'a ClusterAnalysis<'a>) -> Self {
        let cluster = analysis.cluster();
        let quoter = Quoter::new(cluster.aws_auth.value());
        Self {
            analysis,
            cluster,
            access: analysis.access(),
            fleet: analysis.graph.fleet,
            trusted_accounts: &[],
            is_trusted_writer: &|_| false,
            is_emergency_role: &|_| false,
            policies: &[],
            changes: None,
            state: None,
            declared: None,
            plan: None,
            quoter,
        }
    }

    /// Returns the aws-auth ConfigMap, if it was read and the authentication mode uses it.
    pub(crate) fn live_config_map(&self) -> Option<&'a ConfigMap> {
        self.access.live_aws_auth().and(self.cluster.aws_auth.value())
    }

    /// Whether all of the cluster's access was read, and EKS manages no nodes with this role. The
    /// roles of managed nodes are left to the node rules, which know more about them.
    pub(crate) fn is_unmanaged(&self, role: &Principal) -> bool {
        role.kind == PrincipalKind::Role
            && self.access.complete().is_ok()
            && !self.access.node_uses.contains_key(&role.key())
    }

    /// Whether the role is unmanaged, and has no row or access entry that lets nodes join.
    pub(crate) fn lacks_node_grant(&self, role: &Principal) -> bool {
        let effective = self.access.get(&role.key()).and_then(|who| who.effective.as_ref());
        self.is_unmanaged(role) && !effective.is_some_and(|access| access.grant.admits_nodes())
    }

    /// Returns the binding that has lately made this grant admin, if one has.
    pub(crate) fn new_admin_binding(&self, access: &Effective) -> Option<&'a NewAdminBinding> {
        self.changes?.admin_bindings.behind(access.bindings.iter())
    }

    /// Returns the `revoke` command for a principal, unless the cluster is only a file or a plan.
    pub(crate) fn revoke(&self, principal: &Principal) -> Option<String> {
        self.is_real().then(|| command::revoke(&self.cluster.arn, principal))
    }

    fn is_real(&self) -> bool {
        self.quoter.file().is_none() && self.plan.is_none()
    }

    pub(crate) fn row_evidence(&self, row: &Row) -> Evidence {
        let text = format!("{} row: {}", row.key, crate::access::Grant::from(row));
        self.quoter.quote(row.key.as_str(), row.span, Some(&row.lines), text)
    }

    /// Returns evidence for the principal's aws-auth row and for its access entry, where it has
    /// them.
    pub(crate) fn both_sides(&self, who: &PrincipalAccess) -> Vec<Evidence> {
        let entry = who.entry.iter().map(|entry| {
            let grant = crate::access::Grant::from(entry);
            Evidence::new(Source::AccessEntries, format!("{} has {grant}", entry.principal))
        });
        who.row.iter().map(|row| self.row_evidence(row)).chain(entry).collect()
    }
}

impl FindingBuilder {
    /// Ends the fix with the command that prints the steps to remove the principal's access.
    pub(crate) fn revoking(self, cx: &RuleContext<'_>, principal: &Principal) -> Self {
        self.ending_with("This prints the steps to remove its access", cx.revoke(principal))
    }

    /// Ends the fix with the command that takes a binding or an access policy away from a
    /// principal. `by` describes that binding or policy, as the evidence does.
    pub(crate) fn taking_away(
        self,
        cx: &RuleContext<'_>,
        who: Option<&PrincipalAccess>,
        by: &str,
    ) -> Self {
        let Some(who) = who.filter(|_| cx.is_real()) else { return self };
        let arn = &cx.cluster.arn;
        let mut bindings = who.effective.iter().flat_map(|access| access.bindings.iter());
        if let Some(Bound { binding, .. }) = bindings.find(|bound| bound.to_string() == by) {
            let edit =
                command::on_binding("edit", arn, binding.namespace.as_deref(), &binding.name);
            return self.ending_with("This opens that binding in an editor", Some(edit));
        }
        let command = who.entry.as_ref().and_then(|entry| {
            let policy = entry.policies.iter().find(|policy| policy.to_string() == by)?;
            Some(command::disassociate(arn, &entry.principal, policy))
        });
        self.ending_with("This disassociates the whole policy", command)
    }

    /// Ends the fix with the command that edits a role's trust policy.
    pub(crate) fn editing_trust_of(self, role: &Principal) -> Self {
        let edit = command::edit_trust_policy(role);
        self.ending_in_account(role.account, "opens the policy in an editor", Some(edit))
    }

    /// Ends the fix with an IAM command, which runs only in the given account.
    pub(crate) fn ending_in_account(
        self,
        account: AccountId,
        does: &str,
        command: Option<String>,
    ) -> Self {
        let checked = command.map(|it| format!("{} && {it}", command::check_account(account)));
        self.ending_with(&format!("In account {account}, this {does}"), checked)
    }

    /// Marks a finding that is raised, or rated higher, because no node group or Fargate profile
    /// uses its role. If either list is unread, reading it may clear the finding.
    pub(crate) fn unless_managed(self, cx: &RuleContext<'_>) -> Self {
        let lists = [Source::NodeGroups, Source::FargateProfiles];
        let unread = cx
            .cluster
            .sources()
            .find(|status| lists.contains(&status.source) && status.at.is_none());
        match unread {
            Some(list) => self.unless_cleared_by(list.source),
            None => self,
        }
    }

    /// Makes the finding critical, because it keeps nodes that EKS does not manage from joining. If
    /// `confidence` is `None`, no nodes are cut off and the finding stays as it is.
    pub(crate) fn cutting_off_nodes(
        self,
        cx: &RuleContext<'_>,
        confidence: Option<Confidence>,
    ) -> Self {
        match confidence {
            Some(confidence) => (self.severity(Severity::Critical))
                .consequence(Consequence::Outage)
                .confidence(confidence)
                .unless_managed(cx),
            None => self,
        }
    }

    /// Adds as evidence the node groups and Fargate profiles that use the role, with the health
    /// issues that EKS reports for them.
    pub(crate) fn used_by<'a>(self, uses: impl IntoIterator<Item = &'a NodeUse>) -> Self {
        self.evidence(uses.into_iter().map(|used| {
            let mut text = format!("{used} ({}) uses {}", used.status, used.role);
            for issue in &used.health_issues {
                text.extend(["; health: ", &issue.text]);
            }
            Evidence::new(used.source(), text)
        }))
    }
}
