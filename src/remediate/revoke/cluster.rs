//! Plans the removal of some principals' rows and entries from one cluster, and checks the plan by
//! simulating it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::commands::{Edit, chain};
use super::{Part, rows};
use crate::access::graph::AssumerKind;
use crate::access::{
    Access, Admin, ClusterAnalysis, Decision, Difference, Effective, PrincipalAccess, Purpose,
    StandardGrant, Via,
};
use crate::drift::declared::{Declared, Owner};
use crate::model::text_safety::some_of;
use crate::model::{Cluster, EntryType, Mode, Principal, PrincipalKey, WriterKind};
use crate::parse::aws_auth::{AwsAuth, DataKey, Row};

pub(super) struct ClusterPlanner<'a> {
    analysis: &'a ClusterAnalysis<'a>,
    cluster: &'a Cluster,
    access: &'a Access,
    /// The principals whose access is revoked. This file calls them the targets.
    principals: &'a BTreeMap<PrincipalKey, Principal>,
    part: Part,
    edits: Vec<Edit>,
}

impl<'a> ClusterPlanner<'a> {
    pub(super) fn new(
        analysis: &'a ClusterAnalysis<'a>,
        principals: &'a BTreeMap<PrincipalKey, Principal>,
    ) -> Self {
        let cluster = analysis.cluster();
        let part = Part::new(&cluster.arn, vec![cluster.arn.clone()]);
        Self { analysis, cluster, access: analysis.access(), principals, part, edits: Vec::new() }
    }

    fn is_target(&self, principal: &Principal) -> bool {
        self.principals.contains_key(&principal.key())
    }

    /// Whether the row names a target. The row counts even if it is overridden, or if its ARN is
    /// written so that no caller matches it.
    fn names_target(&self, row: &Row) -> bool {
        row.arn.parse().is_ok_and(|named| self.is_target(&named))
    }

    fn targets(&self) -> impl Iterator<Item = &PrincipalAccess> {
        self.access.principals().filter(|who| self.is_target(&who.principal))
    }

    /// Returns `None` if the scan found nothing in this cluster that maps or admits a target.
    pub(super) fn plan(mut self, declared: Option<&Declared>) -> Option<Part> {
        let has = self.targets().map(|who| match &who.effective {
            Some(effective) => format!("{}: {effective}", who.principal),
            None => {
                format!("{}: a mapping with no effect, as {}", who.principal, who.why_no_access())
            }
        });
        self.part.has = has.collect();
        let are_rows_gone = self.remove_rows();
        self.remove_entries(are_rows_gone);
        if self.part.steps.is_empty() && self.manual_steps(self.access).is_empty() {
            return None;
        }
        let mut edited = self.cluster.clone();
        self.edits.iter().for_each(|edit| edit.apply(&mut edited));
        let edited = ClusterAnalysis::new(&edited, self.analysis.graph).ok()?;
        let after = edited.access();
        let manual_steps = self.manual_steps(after);
        self.part.steps.extend(manual_steps.iter().cloned());
        self.warn(&edited);
        self.part.declared_in = self.declared_in(declared);
        let (is_revoked, result) = match self.side_effect(after) {
            Some(effect) => {
                self.edits.clear();
                (
                    Decision::No,
                    format!(
                        "No commands are given, because in a simulation {effect}. Do the steps by \
                         hand."
                    ),
                )
            }
            None if !manual_steps.is_empty() => (
                Decision::No,
                "The principal can sign in until the manual steps are done.".to_owned(),
            ),
            None if !are_rows_gone
                || self.access.complete().is_err()
                || self.cluster.entries.live().is_err() =>
            {
                (
                    Decision::Unknown,
                    "The simulation cannot confirm that the access is gone. Scan again after \
                     these steps."
                        .to_owned(),
                )
            }
            None => (
                Decision::Yes,
                "In a simulation, these steps remove this principal's mappings and change nobody \
                 else's access."
                    .to_owned(),
            ),
        };
        let commands = self.edits.iter().flat_map(|edit| edit.commands(self.cluster)).collect();
        Some(Part {
            is_revoked,
            result,
            commands: chain(self.cluster.arn.account, commands),
            ..self.part
        })
    }

    /// Plans the removal of the targets' rows. Returns whether the commands are known to leave
    /// none, which matters because deleting an entry makes its principal's row apply again.
    fn remove_rows(&mut self) -> bool {
        let Some(aws_auth) = self.access.live_aws_auth() else {
            return !self.access.mode.uses_aws_auth();
        };
        let mut texts = Vec::new();
        let mut is_done = self.cluster.aws_auth.live().is_ok();
        for key in [DataKey::Roles, DataKey::Users] {
            let count =
                aws_auth.rows().filter(|row| row.key == key && self.names_target(row)).count();
            let rows = if count == 1 { "its row".to_owned() } else { format!("its {count} rows") };
            let text = self
                .cluster
                .aws_auth
                .live()
                .ok()
                .flatten()
                .and_then(|config_map| config_map.data.get(key.as_str()));
            match text.and_then(|text| rows::without(key, text, |row| self.names_target(row))) {
                _ if count == 0 => {}
                Some(text) => {
                    texts.push((key, text));
                    self.part.steps.push(format!("Remove {rows} from {key} in aws-auth."));
                }
                None => {
                    is_done = false;
                    self.part.steps.push(format!("By hand: remove {rows} from {key} in aws-auth."));
                }
            }
        }
        for problem in self.access.hidden_rows() {
            if problem.lost.iter().any(|row| self.names_target(row)) {
                is_done = false;
                self.part.steps.push(format!(
                    "By hand: remove its row from {}. That row does not load now, but will once \
                     aws-auth is repaired.",
                    problem.data_key
                ));
            }
        }
        self.edits.extend((!texts.is_empty()).then_some(Edit::Rows(texts)));
        is_done
    }

    /// Plans the deletion of the targets' entries. An entry that may be overriding a row is kept.
    fn remove_entries(&mut self, are_rows_gone: bool) {
        let entries: Vec<_> = self.targets().filter_map(|who| who.entry.clone()).collect();
        for entry in entries {
            let name = entry.principal.short();
            let (step, edit) = if are_rows_gone {
                (
                    format!("Delete the access entry of {name}."),
                    Some(Edit::DeleteEntry(entry.principal)),
                )
            } else if entry.entry_type == EntryType::Standard {
                let step = format!(
                    "Empty the access entry of {name}, and keep it until aws-auth is known to \
                     have no row for it: deleting the entry would revive that row."
                );
                (step, Some(Edit::EmptyEntry(entry)))
            } else {
                (
                    format!(
                        "By hand: check that aws-auth has no row for {name}, then delete its \
                         access entry."
                    ),
                    None,
                )
            };
            self.part.steps.push(step);
            self.edits.extend(edit);
        }
    }

    /// Returns a manual step for each way in that the edits leave open: `mapAccounts`, being the
    /// cluster's creator, or a mapping that the scan could not read.
    fn manual_steps(&self, after: &Access) -> Vec<String> {
        let mut steps = Vec::new();
        let accounts: BTreeSet<_> = after.mapped_accounts().iter().map(|it| it.account).collect();
        let log = self.cluster.sign_in_log();
        // A pattern may name a role in every account, and few of those matter to this cluster.
        let relevant = self.principals.iter().filter(|(key, principal)| {
            accounts.contains(&principal.account)
                || log.is_some_and(|log| log.callers.contains_key(key))
        });
        for (key, principal) in relevant {
            let name = principal.short();
            if self.access_by_account(principal, after).is_some() {
                steps.push(format!(
                    "By hand: mapAccounts admits all of account {}, including {name}. Remove the \
                     bindings to its ARN, and map the account's other principals one by one.",
                    principal.account
                ));
            }
            let last = log.and_then(|log| log.callers.get(key));
            let username = self.access.get(key).map(|who| who.configured().1.username);
            match last {
                Some(last)
                    if last.is_creator_in(self.access.mode)
                        && username.as_ref() != Some(&last.username) =>
                {
                    steps.push(format!(
                        "By hand: {name} is the cluster's creator. Change the mode to {}, which \
                         cannot be undone, and delete the entry that EKS then makes for it.",
                        Mode::ApiAndConfigMap
                    ));
                }
                Some(last) if username.is_none() && self.access.complete().is_err() => {
                    steps.push(format!(
                        "By hand: {name} signed in on {} through a mapping that was not read. \
                         Find and remove that mapping.",
                        last.at.strftime("%F")
                    ));
                }
                _ => {}
            }
        }
        steps
    }

    /// Returns the access that `mapAccounts` gives the principal once its rows and entry are gone.
    fn access_by_account(&self, principal: &Principal, after: &Access) -> Option<Effective> {
        match after.get(&principal.key()) {
            Some(who) => {
                who.effective.clone().filter(|effective| effective.via == Via::MapAccounts)
            }
            None => (after.maps_account(principal.account)
                && !self.access.is_out_of_reach(principal))
            .then(|| after.unnamed(&principal.as_caller())),
        }
    }

    /// Describes the first harm that the edits would do, if any: someone else's access would
    /// change, or a target would gain access.
    fn side_effect(&self, after: &Access) -> Option<String> {
        let grant = |access: &Access, who: &Principal| {
            Some(access.get(&who.key())?.effective.as_ref()?.grant.clone())
        };
        let mut everyone =
            self.access.principals().chain(after.principals()).map(|who| &who.principal);
        everyone.find_map(|who| {
            let before = grant(self.access, who);
            let now = grant(after, who);
            if !self.is_target(who) {
                return (before != now).then(|| format!("the access of {who} would change"));
            }
            let difference =
                Difference::between(who, before.as_ref(), now.as_ref(), after.rbac.as_ref());
            (!difference.gained.is_empty())
                .then(|| format!("{who} would gain access: it {difference}"))
        })
    }

    /// Warns about the nodes, services and people that depend on a target, and about removing the
    /// last admin.
    fn warn(&mut self, after: &ClusterAnalysis<'_>) {
        let mut warnings = Vec::new();
        for who in self.targets().filter(|who| who.effective.is_some()) {
            let name = who.principal.short();
            let mut uses = self.access.node_uses.get(&who.principal.key()).into_iter().flatten();
            let uses = uses.join(", ");
            warnings.extend(match who.purpose {
                Purpose::Node if uses.is_empty() => Some(format!(
                    "{name} is a node role. Any nodes that use it will lose access to the cluster."
                )),
                Purpose::Node => Some(format!(
                    "The nodes of {uses} use {name}, and will lose access to the cluster."
                )),
                Purpose::Service => Some(format!(
                    "An AWS service uses {name}, and may stop working or map it again."
                )),
                Purpose::People => (who.standard == Some(StandardGrant::Auditor))
                    .then(|| format!("The auditor reads the cluster as {name}.")),
            });
        }
        for who in self.targets().filter(|who| who.effective.is_some()) {
            let hops = self.analysis.routes().behind(&who.principal);
            let mut behind = self.analysis.graph.assumers(&hops);
            behind.retain(|assumer| {
                !matches!(
                    assumer.kind,
                    AssumerKind::Service | AssumerKind::Group | AssumerKind::Unknown
                ) && assumer.can_assume != Decision::No
            });
            let names: BTreeSet<_> = behind.iter().map(|assumer| assumer.label()).collect();
            if !names.is_empty() {
                let names = some_of(&Vec::from_iter(names));
                warnings.push(format!(
                    "All who assume {} lose this access: {names}.",
                    who.principal.short()
                ));
            }
        }
        if self.targets().any(PrincipalAccess::is_admin) {
            let recovery = match self.access.mode {
                Mode::ConfigMap => "Only the cluster's creator could then get in.",
                _ => "Someone would have to create an access entry to get in.",
            };
            match after.has_spare_admin(|_| true) {
                Admin::Yes => {}
                Admin::Unknown => {
                    warnings.push(format!("This principal may be the last admin. {recovery}"));
                }
                Admin::No => warnings.push(format!("This principal is the last admin. {recovery}")),
            }
        }
        self.part.warnings = warnings;
    }

    /// Returns the declared resources that would bring the access back. If none is known, it names
    /// the declarative tools that write the targets' rows, from the managed fields of aws-auth.
    fn declared_in(&self, declared: Option<&Declared>) -> Vec<String> {
        let mut places = BTreeSet::new();
        if let Some(declared) = declared {
            let writes_row = |owner: &&Owner| owner.rows.values().any(|row| self.names_target(row));
            places
                .extend(declared.owners.iter().filter(writes_row).map(|owner| owner.label.clone()));
            for key in self.principals.keys() {
                places.extend(
                    declared.entries.get(key).into_iter().flatten().map(|(_, label)| label.clone()),
                );
                places.extend(
                    declared
                        .policies
                        .get(key)
                        .into_iter()
                        .flatten()
                        .map(|(.., label)| label.clone()),
                );
            }
        }
        let rows = self.access.live_aws_auth().into_iter().flat_map(AwsAuth::rows);
        for row in
            rows.filter(|row| places.is_empty() && self.names_target(row)).collect::<Vec<_>>()
        {
            let managers = self
                .cluster
                .aws_auth
                .value()
                .into_iter()
                .flat_map(|config_map| &config_map.managers);
            let tools = managers.filter(|manager| {
                manager.kind() == WriterKind::Declarative && manager.keys.contains(row.key.as_str())
            });
            places.extend(tools.map(|tool| {
                format!("probably the source of {}, which writes {}", tool.name, row.key)
            }));
        }
        places.into_iter().collect()
    }
}
