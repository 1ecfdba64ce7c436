//! Checks the steps that give Forbidden: the groups, and the binding or access policy.

use std::sync::Arc;

use itertools::Itertools;

use crate::access::listing::{Action, Level};
use crate::access::who::diagnosis::{Diagnosis, Fault, Stage};
use crate::access::{
    Bound, Decision, Difference, Effective, Grant, MASTERS, NodeUse, PrincipalAccess,
    RightsInBrief, Routes, Via, caller_of, everything, is_reserved_name,
};
use crate::model::text_safety::some_of;
use crate::model::{AccessPolicy, Binding, PolicyScope, RbacSubject};
use crate::parse::aws_auth::AwsAuth;

struct Check<'a> {
    own: &'a Effective,
    /// `None` unless a row or an entry names the caller.
    mapped: Option<&'a PrincipalAccess>,
    level: &'a Level,
    routes: Routes<'a>,
}

/// Adds the last two steps. `doubt` says why the caller may have more than `own`.
pub(super) fn check(
    diagnosis: &mut Diagnosis,
    own: &Effective,
    level: &Level,
    doubt: Option<&str>,
    routes: Routes<'_>,
) {
    let mapped = diagnosis.role.as_ref().and_then(|role| routes.access.get(&role.key()));
    let check = Check { own, mapped, level, routes };
    if let Some(faults) = check.node_faults() {
        return diagnosis.fail(Stage::Groups, Fault::WrongNodeGrant, faults);
    }
    let doubt = doubt.or((own.grant.is_for_nodes() && matches!(level, Level::Can(_)))
        .then_some("the node authorizer, which is not checked, may allow it"));
    let (decision, reasons) = check.decide(own);
    let is_bare = own.grant.policies.is_empty() && bindings(own).next().is_none();
    if decision == Decision::No && doubt.is_none() && is_bare {
        let (fault, reason) = check.lost_grant().unwrap_or_else(|| check.unbound());
        return diagnosis.fail(Stage::Groups, fault, reason);
    }
    diagnosis.pass(Stage::Groups, names(&own.grant));
    let reasons = some_of(&reasons);
    match (decision, doubt) {
        (Decision::Yes, _) => check.allowed(diagnosis, reasons),
        (Decision::Unknown, _) => diagnosis.doubt(Stage::Binding, reasons),
        (Decision::No, Some(doubt)) => {
            diagnosis.doubt(Stage::Binding, format!("no binding lets it {level}, but {doubt}"));
        }
        (Decision::No, None) => {
            let (fault, reason) = check.lost_grant().unwrap_or_else(|| check.refusal());
            diagnosis.fail(Stage::Binding, fault, reason);
            diagnosis.nearest_miss = check.nearest_miss();
        }
    }
}

/// Lists the bindings that say something about this caller, and not about every caller.
fn bindings(own: &Effective) -> impl Iterator<Item = &Bound> {
    own.bindings.iter().filter(|bound| !bound.is_default_discovery() && !bound.is_for_masters())
}

fn names(grant: &Grant) -> String {
    let groups = match grant.groups.len() {
        0 => "no group".to_owned(),
        1 => format!("the group {}", grant.groups.iter().join("")),
        _ => format!("the groups {}", grant.groups.iter().join(", ")),
    };
    match &*grant.username {
        "" => format!("it has {groups}"),
        username => format!("it has the username {username} and {groups}"),
    }
}

impl Check<'_> {
    /// Returns whether the access reaches the level, with what gives it or why that is unknown.
    fn decide(&self, access: &Effective) -> (Decision, Vec<String>) {
        let rbac = self.routes.access.rbac.as_ref();
        let gives: Vec<_> = match self.level {
            Level::Can(action) => {
                let verdict = action.verdict(access, rbac);
                return (verdict.decision, verdict.reasons);
            }
            _ if access.is_admin() => {
                vec![format!("it is admin by {}", some_of(&access.admin_reasons()))]
            }
            Level::Admin if access.admin == Decision::No => return (Decision::No, Vec::new()),
            Level::Admin => Vec::new(),
            Level::Any if access.grant.admits_nodes() => {
                vec!["the node authorizer lets a node run its own pods".to_owned()]
            }
            Level::Any => {
                let policies = access.grant.policies.iter().map(|it| format!("it has {it}"));
                let working = bindings(access).filter(|bound| !bound.binding.rules.is_empty());
                policies.chain(working.map(ToString::to_string)).collect()
            }
        };
        let unknowns = access.unknowns(rbac);
        match (gives.is_empty(), unknowns.is_empty()) {
            (false, _) => (Decision::Yes, gives),
            (true, false) => (Decision::Unknown, unknowns),
            (true, true) => (Decision::No, Vec::new()),
        }
    }

    fn allowed(&self, diagnosis: &mut Diagnosis, reasons: String) {
        match self.level {
            Level::Can(action) => {
                let Some(caveat) = action.caveat(self.own) else {
                    return diagnosis.pass(Stage::Binding, reasons);
                };
                diagnosis.doubt(Stage::Binding, format!("{reasons}, but {caveat}"));
                diagnosis.fault.get_or_insert(Fault::CannotHandOut);
            }
            // With no request to go by, the ticket may be about anything that the row gave.
            Level::Any => match self.narrowed_by_entry() {
                Some(lost) => {
                    diagnosis.pass(Stage::Binding, format!("{reasons}, but {lost}"));
                    diagnosis.fault.get_or_insert(Fault::Overridden);
                }
                None => diagnosis.pass(Stage::Binding, reasons),
            },
            Level::Admin => diagnosis.pass(Stage::Binding, reasons),
        }
    }

    fn with(&self, grant: Grant) -> Option<Effective> {
        let rbac = self.routes.access.rbac.as_ref();
        Some(Effective::new(&self.mapped?.principal, Via::AwsAuth, grant, rbac))
    }

    fn would_do(&self, grant: &Grant) -> bool {
        self.with(grant.clone()).is_some_and(|it| self.decide(&it).0 == Decision::Yes)
    }

    /// Returns the row that the entry overrides, if that row would reach the level.
    fn overridden_row(&self) -> Option<Grant> {
        let row = self.mapped?.row_grant().filter(|_| self.own.via == Via::AccessEntry)?;
        self.would_do(&row).then_some(row)
    }

    fn narrowed_by_entry(&self) -> Option<String> {
        let (who, row) = (self.mapped?, self.overridden_row()?);
        let rbac = self.routes.access.rbac.as_ref();
        let change =
            Difference::between(&who.principal, Some(&row), Some(&who.configured().1), rbac);
        let is_narrower = change.is_certain() && !change.lost.is_empty();
        (is_narrower && !self.own.is_admin() && !self.own.grant.is_for_nodes()).then(|| {
            format!("the access entry wins over the aws-auth row, which gives more: {row}")
        })
    }

    /// Finds a row that would reach the level, or was meant to, and says why it does not apply.
    fn lost_grant(&self) -> Option<(Fault, String)> {
        let (level, access) = (self.level, self.routes.access);
        if let Some(row) = self.overridden_row() {
            let reason = format!(
                "the access entry wins over the aws-auth row, and only the row would let it \
                 {level}: {row}"
            );
            return Some((Fault::Overridden, reason));
        }
        let who = self.mapped.filter(|_| self.own.via == Via::AwsAuth)?;
        if who.entry_is_stale() && self.would_do(&who.configured().1) {
            let reason =
                format!("only its entry would let it {level}, and {}", who.why_no_access());
            return Some((Fault::Recreated, reason));
        }
        let rows = access.live_aws_auth().into_iter().flat_map(AwsAuth::rows);
        let rows =
            rows.filter(|row| caller_of(row).is_some_and(|it| it.key() == who.principal.key()));
        let mut ignored = rows.filter(|row| Some(*row) != who.row.as_ref()).map(Grant::from);
        if let Some(row) = ignored.find(|row| self.would_do(row)) {
            let reason =
                format!("only its last row applies, and another would let it {level}: {row}");
            return Some((Fault::Duplicate, reason));
        }
        let arn = Some(&who.row.as_ref()?.arn);
        let problem =
            access.problems().find(|it| it.arn.as_ref() == arn && !it.is_missing_username())?;
        let reason = format!(
            "nothing lets it {level}, and its row has a mistake on line {} of {}: {}",
            problem.span.line,
            problem.data_key,
            problem.message.trim_end_matches('.')
        );
        Some((Fault::Malformed(problem.fix.clone()), reason))
    }

    /// Lists what keeps the role's nodes from joining, if it is a node role.
    fn node_faults(&self) -> Option<String> {
        let who = self.mapped?;
        let (_, grant) = who.configured();
        let uses = self.routes.access.node_uses.get(&who.principal.key());
        let kind = uses.and_then(NodeUse::deciding).map(|it| it.kind).or(grant.row_node_kind())?;
        let faults = kind.faults(&grant);
        (!faults.is_empty()).then(|| format!("{kind} nodes cannot join: {}", faults.join("; ")))
    }

    /// Explains a caller that has no policy and no binding.
    fn unbound(&self) -> (Fault, String) {
        let has = names(&self.own.grant);
        match self.wrong_subject() {
            Some((fault, reason)) => (fault, format!("{has}, but {reason}")),
            None if self.own.via == Via::AccessEntry => (
                Fault::NotAllowed(self.subject()),
                format!("{has}, which no binding names, and it has no access policy"),
            ),
            None => (Fault::NotAllowed(self.subject()), format!("{has}, which no binding names")),
        }
    }

    /// Finds a binding that has one of the caller's names in another case, as another kind of
    /// subject, or with its variables not filled in.
    fn wrong_subject(&self) -> Option<(Fault, String)> {
        let (rbac, grant) = (self.routes.access.rbac.as_ref()?, &self.own.grant);
        let groups = grant.groups.iter().cloned().map(RbacSubject::Group);
        let own: Vec<_> = groups.chain([RbacSubject::User(grant.username.clone())]).collect();
        let template = self.mapped.map(|who| who.configured().1.username);
        rbac.subjects().find_map(|written| {
            let is_template = written.name().contains("{{");
            let meant = if is_template && Some(written.name()) == template.as_deref() {
                own.last()?
            } else {
                let is_alike =
                    |it: &&RbacSubject| it.name().eq_ignore_ascii_case(written.name().trim());
                own.iter().find(is_alike).filter(|_| is_template || !own.contains(&written))?
            };
            let all = rbac.bindings_of(&written)?;
            let binding = &all.bound.iter().find(|it| self.is_enough(&it.binding))?.binding;
            let how = if is_template {
                "which Kubernetes takes as plain text".to_owned()
            } else {
                format!("and not the {meant}")
            };
            let reason = format!("{binding} names the {written}, {how}");
            Some((Fault::WrongSubject(Arc::clone(binding), meant.clone()), reason))
        })
    }

    fn is_enough(&self, binding: &Binding) -> bool {
        match self.level {
            Level::Any => true,
            Level::Admin => binding.is_admin(),
            Level::Can(action) => action.is_allowed_by(binding),
        }
    }

    /// Explains a caller whose policies and bindings do not reach the level.
    fn refusal(&self) -> (Fault, String) {
        let missing = bindings(self.own).find(|Bound { binding, .. }| {
            binding.rules.is_empty()
                && self
                    .is_enough(&Binding { rules: everything().into(), ..Binding::clone(binding) })
        });
        if let Some(bound) = missing {
            return (Fault::MissingRole(Arc::clone(&bound.binding)), bound.to_string());
        }
        let elsewhere = || match self.level {
            Level::Can(action) => self.elsewhere(action),
            Level::Any | Level::Admin => None,
        };
        self.wrong_subject().or_else(elsewhere).unwrap_or_else(|| {
            let policies = self.own.grant.policies.iter().map(ToString::to_string);
            let roles =
                bindings(self.own).map(|it| format!("{} ({})", it.binding, it.binding.role));
            let all: Vec<_> = policies.chain(roles).unique().collect();
            let verb = if all.len() == 1 { "does" } else { "do" };
            let reason = format!("{} {verb} not let it {}", some_of(&all), self.level);
            (Fault::NotAllowed(self.subject()), reason + &self.unbound_groups())
        })
    }

    fn unbound_groups(&self) -> String {
        let is_unbound = |group: &&String| {
            *group != MASTERS && !self.own.bindings.iter().any(|it| *it.held_as == **group)
        };
        let groups: Vec<_> = self.own.grant.groups.iter().filter(is_unbound).cloned().collect();
        if groups.is_empty() {
            return String::new();
        }
        format!(", and no binding names the group {}", groups.join(" or "))
    }

    /// Finds a policy or binding that would allow the request, if it applied in its place.
    fn elsewhere(&self, action: &Action) -> Option<(Fault, String)> {
        let is_wide_enough = |policy: &&AccessPolicy| {
            let scope = PolicyScope::Cluster;
            action.is_allowed_by_policy(&AccessPolicy { scope, name: policy.name.clone() })
        };
        let reason = |origin: &dyn std::fmt::Display| {
            format!("it has {origin}, which would let it {action} if it applied there")
        };
        if let Some(policy) = self.own.grant.policies.iter().find(is_wide_enough) {
            return Some((Fault::ScopedElsewhere(policy.clone()), reason(policy)));
        }
        let bound = bindings(self.own).find(|Bound { binding, .. }| {
            action.is_allowed_by(&Binding { namespace: None, ..Binding::clone(binding) })
        })?;
        let origin = format!("the {} by {}", bound.binding.role, bound.binding);
        let is_own = !is_reserved_name(bound.subject.name());
        Some((Fault::NotAllowed(is_own.then(|| bound.subject.clone())), reason(&origin)))
    }

    /// Returns the caller's only group or, if it has none, a username that is the same every time.
    fn subject(&self) -> Option<RbacSubject> {
        let Grant { username, groups, .. } = &self.own.grant;
        let subject = match Vec::from_iter(groups)[..] {
            [] => RbacSubject::User(username.clone()),
            [group] => RbacSubject::Group(group.clone()),
            _ => return None,
        };
        let name = subject.name();
        (!name.is_empty() && !name.contains("{{") && !is_reserved_name(name)).then_some(subject)
    }

    fn nearest_miss(&self) -> Option<String> {
        let Level::Can(action) = self.level else { return None };
        action.nearest_miss(self.own).or_else(|| {
            let rights = RightsInBrief::new(&self.own.grant, &self.own.bindings).to_string();
            (!rights.is_empty()).then(|| format!("it has {rights}"))
        })
    }
}
