//! Writes the fix for whatever stops a principal from using a cluster.
//!
//! Where a rule reports the same fault, the fix is that rule's. A command gives only the access
//! that was asked about, or that a row, an entry or a policy already describes.

use std::cell::LazyCell;

use serde_json::json;

use super::migrate::entry_like;
use crate::access::listing::{Action, Level};
use crate::access::who::{Diagnosis, Fault};
use crate::access::{ClusterAnalysis, Effective, Grant, Graph, Limit, Via};
use crate::model::text_safety::some_of;
use crate::model::{
    AccessEntry, AccessPolicy, Binding, ClusterArn, EntryType, Fix, Mode, PolicyScope, Principal,
    PrincipalKind, RbacSubject, Snapshot,
};
use crate::rules::RuleContext;
use crate::rules::command::{self, word};

/// AWS's policies for people, from the one that allows least.
const POLICIES: [&str; 4] = [
    "AmazonEKSViewPolicy",
    "AmazonEKSSecretReaderPolicy",
    "AmazonEKSEditPolicy",
    "AmazonEKSAdminPolicy",
];

const IN_THE_CODE: &str = "Do it in the code that owns aws-auth, or the next apply undoes it.";

/// Fills in the fix of each diagnosis that has a fault. `level` is the access that was asked about.
pub(crate) fn add_fixes(diagnoses: &mut [Diagnosis], level: &Level, fleet: &Snapshot) {
    let graph = LazyCell::new(|| Graph::new(fleet));
    for all in diagnoses.chunk_by_mut(|left, right| left.cluster == right.cluster) {
        let cluster = fleet.clusters.iter().find(|cluster| cluster.arn == all[0].cluster);
        let cluster = cluster.filter(|_| all.iter().any(|it| it.fault.is_some()));
        let Some(Ok(analysis)) = cluster.map(|it| ClusterAnalysis::new(it, &graph)) else {
            continue;
        };
        for diagnosis in all {
            let fixer = Fixer { analysis: &analysis, role: diagnosis.role.as_ref(), level };
            diagnosis.fix = diagnosis.fault.as_ref().and_then(|fault| fixer.fix(fault));
        }
    }
}

fn advice(text: impl Into<String>) -> Fix {
    Fix { text: text.into(), commands: Vec::new() }
}

fn with_commands(text: impl Into<String>, commands: impl IntoIterator<Item = String>) -> Fix {
    Fix { text: text.into(), commands: Vec::from_iter(commands) }
}

struct Fixer<'a> {
    analysis: &'a ClusterAnalysis<'a>,
    role: Option<&'a Principal>,
    level: &'a Level,
}

impl Fixer<'_> {
    fn fix(&self, fault: &Fault) -> Option<Fix> {
        Some(match fault {
            Fault::UnknownName => advice(
                "Check the spelling, or ask for the ARN that `aws sts get-caller-identity` prints. \
                 A scan lists a person only if they are assigned a role that leads to a cluster, \
                 so they may lack an assignment in Identity Center.",
            ),
            Fault::NoWayIn => advice(
                "Ask for the ARN that `aws sts get-caller-identity` prints, and give that as \
                 --principal.",
            ),
            Fault::NoCredentials => with_commands(
                "Give kubectl a context that signs in with the caller's AWS credentials:",
                [self.update_kubeconfig()],
            ),
            Fault::Disabled => advice(
                "Find out why the person was disabled. If they should have access, enable them in \
                 Identity Center, or in the identity provider that provisions it.",
            ),
            Fault::Unassigned(sets) if sets.is_empty() => advice(
                "This cluster maps no Identity Center role. If the person should have access, map \
                 one of their roles, or let it assume a mapped role.",
            ),
            Fault::Unassigned(sets) => advice(format!(
                "If the person should have access, add them to a group in Identity Center that is \
                 assigned a permission set that this cluster maps: {}.",
                some_of(sets)
            )),
            Fault::CannotAssume if self.role?.is_of_identity_center() => {
                advice("Assign its permission set in Identity Center to those who should use it.")
            }
            Fault::CannotAssume => advice(
                "If the caller should have this role, name it in the role's trust policy, and \
                 allow it sts:AssumeRole on that role.",
            ),
            Fault::NotInIam => self.of_rule("principal-deleted").unwrap_or_else(|| {
                advice("Check the spelling and the account, or scan again if it is new.")
            }),
            Fault::Unmapped | Fault::UnmappedCapability => self.map()?,
            Fault::MustAssume(host) => {
                let host = self.analysis.graph.trust.true_arn(host.clone()).to_string();
                let update = format!("{} --role-arn {}", self.update_kubeconfig(), word(&host));
                with_commands("Have kubectl assume the mapped role:", [update])
            }
            Fault::NeverMatches(arn) => self.of_rule_about("mapping-never-matches", arn).or_else(|| self.map())?,
            Fault::Malformed(fix) => advice(format!("{fix} {IN_THE_CODE}")),
            Fault::IgnoredRow(row) => self.entry_for(row)?,
            Fault::IgnoredEntry => advice(format!(
                "Give it a row in aws-auth, or switch the cluster to {} mode, which cannot be \
                 undone.",
                Mode::ApiAndConfigMap
            )),
            Fault::Recreated => self.of_rule("principal-recreated")?,
            Fault::Replaced(old) => self.move_mapping(old)?,
            Fault::Misspelt(written) => advice(format!(
                "If the mapping of {written} was meant for {}, write it again with that ARN. \
                 Otherwise give it a mapping of its own.",
                self.role?.short()
            )),
            Fault::Overridden => self.restore_row()?,
            Fault::Duplicate => self.of_rule("mapping-duplicate")?,
            Fault::WrongNodeGrant => self.of_rule("node-role-misconfigured").unwrap_or_else(|| {
                advice("Give a node the row of its kind, and anyone else a row without a node's names.")
            }),
            Fault::MissingRole(binding) => advice(format!(
                "Create the {}, or give it rules. If its name is misspelt in {binding}, delete \
                 that binding and create it again, because a binding's role cannot be edited.",
                binding.role
            )),
            Fault::WrongSubject(binding, meant) => self.correct_subject(binding, meant),
            Fault::ScopedElsewhere(policy) => self.widen(policy)?,
            Fault::NotAllowed(subject) => self.allow(subject.as_ref()),
            Fault::CannotHandOut => advice(
                "If it should hand out a role, bind one of its groups to that role with RBAC, or \
                 allow that group the verb bind on it.",
            ),
        })
    }

    fn cluster(&self) -> &ClusterArn {
        &self.analysis.cluster().arn
    }

    fn entry(&self) -> Option<&AccessEntry> {
        let who = self.analysis.access().get(&self.role?.key())?;
        who.entry.as_ref().filter(|_| !who.entry_is_stale())
    }

    fn update_kubeconfig(&self) -> String {
        let ClusterArn { region, name, .. } = self.cluster();
        format!("aws eks update-kubeconfig --region {region} --name {name}")
    }

    fn of_rule(&self, rule: &str) -> Option<Fix> {
        self.of_rule_about(rule, &self.role?.to_string())
    }

    fn of_rule_about(&self, rule: &str, principal: &str) -> Option<Fix> {
        let raised =
            RuleContext::new(self.analysis).evaluate_as(Some(self.cluster()), |it| it.id == rule);
        raised.into_iter().map(|it| it.finding).find(|it| it.is_about(principal)).map(|it| it.fix)
    }

    /// Lets an unmapped role sign in, and leaves its permissions to be chosen.
    fn map(&self) -> Option<Fix> {
        let role = self.role?;
        if let Some(fix) = self.of_rule("node-role-unmapped") {
            return Some(fix);
        }
        if self.analysis.access().mode == Mode::ConfigMap {
            let key = if role.kind == PrincipalKind::Role { "mapRoles" } else { "mapUsers" };
            return Some(advice(format!(
                "If it should have access, add a row for {} to {key}, with a group that RBAC \
                 binds. {IN_THE_CODE}",
                role.as_caller()
            )));
        }
        Some(match Limit::of_principal(role, &EntryType::Standard, None) {
            Some(limit) => advice(limit.fix()),
            None => with_commands(
                "If it should have access, create an entry. That allows nothing until you \
                 associate an access policy or add a group:",
                [command::eks("create-access-entry", self.cluster(), role)],
            ),
        })
    }

    /// Creates the entry that `migrate` would have made for a row.
    fn entry_for(&self, row: &Grant) -> Option<Fix> {
        let (role, rbac) = (self.role?, self.analysis.access().rbac.as_ref());
        let is_plain =
            !row.is_for_nodes() && Limit::of_principal(role, &EntryType::Standard, None).is_none();
        let given = Effective::new(role, Via::AwsAuth, row.clone(), rbac);
        let Some(entry) = entry_like(&given, role, rbac).filter(|_| is_plain) else {
            return self.map();
        };
        Some(with_commands(
            format!("If it should still have what the row gave ({row}), create an entry:"),
            command::copy_entry(self.cluster(), role, &entry),
        ))
    }

    /// Gives the role the mapping of the one that it replaced. `principal-deleted` is about the old
    /// role, and would only remove that mapping.
    fn move_mapping(&self, old: &Principal) -> Option<Fix> {
        let condition = "everyone who has the permission set should have the old role's access";
        let (role, cluster) = (self.role?, self.cluster());
        let Some(entry) = &self.analysis.access().get(&old.key())?.entry else {
            let arn = role.as_caller();
            return Some(advice(format!(
                "If {condition}, change the row's ARN to {arn}. {IN_THE_CODE}"
            )));
        };
        Some(with_commands(
            format!("If {condition}, copy the entry to the new role:"),
            command::copy_entry(cluster, role, entry),
        ))
    }

    /// Adds to the fix of `dual-conflict` the command that gives the entry its row's groups.
    fn restore_row(&self) -> Option<Fix> {
        let (entry, fix) = (self.entry()?, self.of_rule("dual-conflict")?);
        let row = self.analysis.access().get(&entry.principal.key())?.row_grant()?;
        let is_new =
            |group: &&String| !entry.groups.contains(group) && Limit::of_group(group).is_none();
        let groups: Vec<_> = entry.groups.iter().chain(row.groups.iter().filter(is_new)).collect();
        if !fix.commands.is_empty()
            || !entry.entry_type.takes_names()
            || groups.len() == entry.groups.len()
        {
            return Some(fix);
        }
        let update = command::eks("update-access-entry", self.cluster(), &entry.principal);
        Some(with_commands(
            format!("{} If it should have the row's groups:", fix.text),
            [format!("{update} --kubernetes-groups {}", word(&json!(groups).to_string()))],
        ))
    }

    fn correct_subject(&self, binding: &Binding, meant: &RbacSubject) -> Fix {
        let subject = if meant.name().contains("{{") {
            "a fixed group that the mapping gives".to_owned()
        } else {
            format!("the {meant}")
        };
        let Binding { namespace, name, .. } = binding;
        with_commands(
            format!("If {binding} was meant for this caller, make it name {subject}:"),
            [command::on_binding("edit", self.cluster(), namespace.as_deref(), name)],
        )
    }

    /// Adds the namespace to a policy's scope. Associating a policy again replaces its scope, so
    /// the command repeats the namespaces that it has.
    fn widen(&self, policy: &AccessPolicy) -> Option<Fix> {
        let Level::Can(action) = self.level else { return None };
        let name = &policy.name;
        Some(match (action.namespace(), &policy.scope, self.entry()) {
            // Whoever can change kube-system can become admin.
            (Some(namespace), PolicyScope::Namespaces(names), Some(entry))
                if namespace != "kube-system" =>
            {
                let names = names.iter().cloned().chain([namespace.to_owned()]).collect();
                let wider =
                    AccessPolicy { name: name.clone(), scope: PolicyScope::Namespaces(names) };
                with_commands(
                    format!(
                        "If it should have all of {name} in {namespace} too, add that namespace:"
                    ),
                    [command::associate(self.cluster(), &entry.principal, &wider)],
                )
            }
            _ => advice(format!(
                "If it should be able to {action}, give the entry a group, and bind that group to \
                 a role that allows only that. Widening {name} would give far more."
            )),
        })
    }

    fn allow(&self, subject: Option<&RbacSubject>) -> Fix {
        let action = if let Level::Can(action) = self.level { Some(action) } else { None };
        let opening = match action {
            Some(action) => format!("If it should be able to {action}"),
            None => format!("If it should {}", self.level),
        };
        if let Some((subject, command)) =
            subject.zip(action).and_then(|(subject, it)| Some((subject, self.bind(it, subject)?)))
        {
            return with_commands(
                format!("{opening}, this allows the {subject} only that:"),
                [command],
            );
        }
        let bind = match subject {
            Some(subject) => format!("bind the {subject} to a role that allows it"),
            None => "give its mapping a group that is bound to a role that allows it".to_owned(),
        };
        let allows = |name: &&str| {
            let policy = AccessPolicy { name: (*name).to_owned(), scope: PolicyScope::Cluster };
            action.is_some_and(|action| action.is_allowed_by_policy(&policy))
        };
        let policy = match (self.entry(), self.level) {
            (None, _) => None,
            (_, Level::Any) => Some("an access policy".to_owned()),
            (_, Level::Admin) => Some(AccessPolicy::cluster_admin().name),
            (_, Level::Can(_)) => POLICIES.into_iter().find(allows).map(str::to_owned),
        };
        let or_policy = policy.map(|it| format!(", or associate {it} with its entry"));
        advice(format!("{opening}, {bind}{}.", or_policy.unwrap_or_default()))
    }

    /// Creates a role that allows only the request, and binds the subject to it. The binding is
    /// made only if the role is new.
    fn bind(&self, action: &Action, subject: &RbacSubject) -> Option<String> {
        let (verb, resource) = action.as_rule()?;
        let words =
            [subject.name().rsplit('/').next()?, verb, resource.split('.').next()?].join("-");
        let name = words.to_ascii_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
        let name = name.trim_start_matches('-');
        let (kind, place) = match action.namespace() {
            Some(namespace) => ("role", format!(" --namespace={}", word(namespace))),
            None => ("clusterrole", String::new()),
        };
        let flag = if matches!(subject, RbacSubject::Group(_)) { "group" } else { "user" };
        let (resource, subject) = (word(&resource), word(subject.name()));
        let commands = [
            format!("create {kind} {name}{place} --verb={verb} --resource={resource}"),
            format!("create {kind}binding {name}{place} --{kind}={name} --{flag}={subject}"),
        ];
        Some(commands.map(|it| command::kubectl(self.cluster(), &it)).join(" && "))
    }
}
