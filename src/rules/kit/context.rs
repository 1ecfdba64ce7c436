//! Everything that a rule may look at.

use super::{FindingBuilder, Quoter};
use crate::access::{Access, ClusterAnalysis, NodeUse, PrincipalAccess};
use crate::drift::changes::Changes;
use crate::drift::declared::Declared;
use crate::drift::plan::Simulation;
use crate::model::{
    AccountId, Cluster, Confidence, ConfigMap, Evidence, Principal, PrincipalKind, Severity,
    Snapshot, Source,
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
    pub policies: &'a [Assessment<'a>],
    pub declared: Option<&'a Declared>,
    /// The open changes. `None` for a file or a plan.
    pub changes: Option<&'a Changes>,
    /// Where the state is, for the commands of a fix.
    pub state: Option<&'a str>,
    /// From `check-plan`, for which `cluster` and `access` are as the plan leaves them.
    pub plan: Option<&'a Simulation<'a>>,
    pub quoter: Quoter<'a>,
}

impl<'a> RuleContext<'a> {
    /// With no state, policies, declared access or plan.
    pub(crate) fn new(analysis: &'a ClusterAnalysis<'a>) -> Self {
        let cluster = analysis.cluster();
        let quoter = Quoter::new(cluster.aws_auth.value());
        Self {
            analysis,
            cluster,
            access: analysis.access(),
            fleet: analysis.trust.fleet,
            trusted_accounts: &[],
            policies: &[],
            changes: None,
            state: None,
            declared: None,
            plan: None,
            quoter,
        }
    }

    /// The ConfigMap, if it was read and the mode lets it grant anything.
    pub(crate) fn live_config_map(&self) -> Option<&'a ConfigMap> {
        self.access.live_aws_auth().and(self.cluster.aws_auth.value())
    }

    /// Whether all access is known, and EKS manages no nodes with this role. For the roles of
    /// managed nodes, the node rules know more.
    pub(crate) fn is_unmanaged(&self, role: &Principal) -> bool {
        role.kind == PrincipalKind::Role
            && self.access.complete().is_ok()
            && !self.access.node_uses.contains_key(&role.key())
    }

    /// Whether nodes that EKS does not manage would have nothing to join with as this role.
    pub(crate) fn lacks_node_grant(&self, role: &Principal) -> bool {
        let effective = self.access.get(&role.key()).and_then(|who| who.effective.as_ref());
        self.is_unmanaged(role) && !effective.is_some_and(|it| it.grant.admits_nodes())
    }

    pub(crate) fn row_evidence(&self, row: &Row) -> Evidence {
        let text = format!("{} row: {}", row.key, crate::access::Grant::from(row));
        self.quoter.quote(row.key.as_str(), row.span, Some(&row.lines), text)
    }

    /// The principal's row and its entry, whichever it has.
    pub(crate) fn both_sides(&self, who: &PrincipalAccess) -> Vec<Evidence> {
        let entry = who.entry.iter().map(|entry| {
            let grant = crate::access::Grant::from(entry);
            Evidence::new(Source::AccessEntries, format!("{} has {grant}", entry.principal))
        });
        who.row.iter().map(|row| self.row_evidence(row)).chain(entry).collect()
    }
}

impl FindingBuilder {
    /// For a finding that is raised, or rated higher, because no node group or profile has its
    /// role.
    pub(crate) fn unless_managed(self, cx: &RuleContext<'_>) -> Self {
        let lists = [Source::NodeGroups, Source::FargateProfiles];
        let unread = cx.cluster.sources().find(|it| lists.contains(&it.source) && it.at.is_none());
        match unread {
            Some(list) => self.unless_cleared_by(list.source),
            None => self,
        }
    }

    /// Rates a finding by which nodes that EKS does not manage cannot join.
    pub(crate) fn cutting_off_nodes(
        self,
        cx: &RuleContext<'_>,
        confidence: Option<Confidence>,
    ) -> Self {
        match confidence {
            Some(it) => self.severity(Severity::Critical).confidence(it).unless_managed(cx),
            None => self,
        }
    }

    /// Adds the node groups and Fargate profiles that use the role, with what EKS says of their health.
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
