//! Everything that a rule may look at.

use super::{Draft, Footing, Judged, Quoter, Rule};
use crate::access::{Access, NodeUse, PrincipalAccess};
use crate::drift::changes::Changes;
use crate::drift::declared::Declared;
use crate::drift::plan::Forecast;
use crate::model::{AccountId, Cluster, ClusterArn, ConfigMap, Evidence, Sight, Snapshot, Source};
use crate::parse::aws_auth::Row;

pub(crate) struct Case<'a> {
    pub cluster: &'a Cluster,
    pub access: &'a Access,
    pub fleet: &'a Snapshot,
    pub trusted_accounts: &'a [AccountId],
    pub declared: Option<&'a Declared>,
    /// What history has found changed. `None` without history.
    pub changes: Option<&'a Changes>,
    /// From `check-plan`, for which `cluster` and `access` are as the plan leaves them.
    pub plan: Option<&'a Forecast<'a>>,
    pub quoter: Quoter<'a>,
}

impl<'a> Case<'a> {
    /// A case with nothing but the scan to go on.
    pub(crate) fn new(cluster: &'a Cluster, access: &'a Access, fleet: &'a Snapshot) -> Self {
        let quoter = Quoter::new(cluster.aws_auth.value());
        Self {
            cluster,
            access,
            fleet,
            trusted_accounts: &[],
            changes: None,
            declared: None,
            plan: None,
            quoter,
        }
    }

    /// Runs every rule that has the sources it needs.
    pub(crate) fn judge(&self) -> Vec<Judged> {
        self.judge_as(Some(&self.cluster.arn), |_| true)
    }

    /// For a file, whose findings belong to no cluster.
    pub(crate) fn judge_as(
        &self,
        cluster: Option<&ClusterArn>,
        wanted: impl Fn(&Rule) -> bool,
    ) -> Vec<Judged> {
        let able = |rule: &Rule| rule.needs.iter().all(|s| self.sight(rule, *s) != Sight::Unread);
        let mut judged = Vec::new();
        let mut ids = std::collections::BTreeSet::new();
        for rule in Rule::all().iter().filter(|rule| wanted(rule) && able(rule)) {
            for draft in (rule.check)(self) {
                let footing = Footing::of(self, rule, draft.account());
                let one = draft.finish(rule, cluster, self.quoter.file(), footing);
                if ids.insert(one.finding.id.clone()) {
                    judged.push(one);
                }
            }
        }
        judged
    }

    /// How well a source is known, for the purposes of `rule`. IAM is tracked by account instead.
    pub(super) fn sight(&self, rule: &Rule, source: Source) -> Sight {
        let cluster = self.cluster;
        match source {
            // In API mode aws-auth grants nothing, which is all that the other families ask.
            Source::AwsAuth
                if !self.access.mode.uses_aws_auth() && rule.family != super::Family::Mode =>
            {
                Sight::of(&cluster.details)
            }
            Source::AwsAuth if self.access.aws_auth.is_err() => Sight::Unread,
            Source::AwsAuth => Sight::of(&cluster.aws_auth),
            Source::Cluster => Sight::of(&cluster.details),
            Source::AccessEntries => Sight::of(&cluster.entries),
            Source::NodeGroups => Sight::of(&cluster.node_groups),
            Source::FargateProfiles => Sight::of(&cluster.fargate_profiles),
            Source::Capabilities => Sight::of(&cluster.capability_roles),
            Source::Rbac => Sight::of(&cluster.rbac),
            Source::Organization => {
                self.fleet.organization.as_ref().map_or(Sight::Unread, Sight::of)
            }
            Source::Declared => self.declared.map_or(Sight::Unread, Declared::sight),
            Source::Plan if self.plan.is_none() => Sight::Unread,
            _ => Sight::Current,
        }
    }

    /// The ConfigMap, if it was read and the mode lets it grant anything.
    pub(crate) fn live_config_map(&self) -> Option<&'a ConfigMap> {
        self.access.live_aws_auth().and(self.cluster.aws_auth.value())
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

impl Draft {
    /// Adds the node groups and Fargate profiles at stake, with what EKS says of their health.
    pub(crate) fn used_by<'a>(self, uses: impl IntoIterator<Item = &'a NodeUse>) -> Self {
        self.evidence(uses.into_iter().map(|used| {
            let mut text = format!("{used} ({}) uses {}", used.status, used.role);
            for issue in &used.health_issues {
                text.extend(["; health: ", issue]);
            }
            Evidence::new(used.source(), text)
        }))
    }
}
