//! Checks the steps before the cluster: the person, and getting the role's credentials.

use crate::access::graph::{Assumer, AssumerKind};
use crate::access::who::diagnosis::{Diagnosis, Fault, Stage};
use crate::access::{Decision, Existence, Routes};
use crate::model::{PersonStatus, Principal};

pub(super) fn person(diagnosis: &mut Diagnosis, name: &str, status: Option<PersonStatus>) {
    if status == Some(PersonStatus::Disabled) {
        let reason = format!("{name} is disabled in Identity Center");
        diagnosis.fail(Stage::Person, Fault::Disabled, reason);
    } else {
        diagnosis.pass(Stage::Person, format!("{name} is a user in Identity Center"));
    }
}

/// Checks that the assumer can get the credentials of `role`.
pub(super) fn through(diagnosis: &mut Diagnosis, assumer: &Assumer, role: &Principal) {
    let (name, target) = (assumer.label(), role.short());
    let is_assigned = matches!(assumer.kind, AssumerKind::Person | AssumerKind::Group);
    if assumer.kind == AssumerKind::Person {
        person(diagnosis, &assumer.name, assumer.status());
    }
    let (passes, mut reason, conditions) = if is_assigned {
        let first = assumer.role();
        let set = first.permission_set().unwrap_or(&first.name);
        let group = assumer.group().map(|it| format!(" through group {it}")).unwrap_or_default();
        let mut reason = format!("{name} is assigned {set} in account {}{group}", first.account);
        if first.key() != role.key() {
            reason.extend([", and from there must assume ", &target]);
        }
        let passes = if assumer.hop.is_certain() { Decision::Yes } else { Decision::Unknown };
        (passes, reason, assumer.hop.conditions())
    } else {
        let verb = match assumer.can_assume {
            Decision::Yes => "can",
            Decision::Unknown => "may be able to",
            Decision::No => "cannot",
        };
        let via = assumer.via();
        let through = if via.is_empty() {
            String::new()
        } else {
            format!(" through {}", via.join(", then "))
        };
        (
            assumer.can_assume,
            format!("{name} {verb} assume {target}{through}"),
            assumer.conditions(),
        )
    };
    reason.extend(conditions.iter().flat_map(|condition| ["; ", condition]));
    if passes == Decision::No {
        diagnosis.fail(Stage::Role, Fault::CannotAssume, reason);
    } else {
        diagnosis.add(Stage::Role, passes, reason);
    }
}

/// Checks a role or user that was asked about by name. `is_in_use` says that the ticket shows a
/// session of it. Returns false if it does not exist.
pub(super) fn own(
    diagnosis: &mut Diagnosis,
    role: &Principal,
    is_in_use: bool,
    routes: Routes<'_>,
) -> bool {
    let (name, account, graph) = (role.short(), role.account, routes.graph);
    let mapped = routes.access.get(&role.key()).map(|who| who.existence.clone());
    match mapped.unwrap_or_else(|| Existence::of(role, None, graph.fleet)) {
        Existence::Deleted => {
            let reason = format!("IAM has no {name} in account {account}");
            diagnosis.fail(Stage::Role, Fault::NotInIam, reason);
            return false;
        }
        Existence::Unknown if !is_in_use => {
            let reason = format!("the scan did not see whether account {account} has {name}");
            diagnosis.doubt(Stage::Role, reason);
        }
        Existence::Undecided => {
            diagnosis.doubt(Stage::Role, format!("{name} may have changed during the scan"));
        }
        Existence::Unknown => diagnosis.pass(Stage::Role, format!("the caller has {name}")),
        Existence::Exists(real) => {
            let is_unassigned = graph.fleet.people().is_some_and(|it| it.is_unassigned(&real.arn));
            let refusal = if real.arn.is_of_identity_center() {
                is_unassigned.then_some("no enabled person is assigned it")
            } else {
                graph.admits_nobody(&real.arn).then_some("its trust policy admits nobody")
            };
            let exists = format!("{name} exists in account {account}");
            match refusal.filter(|_| !is_in_use) {
                Some(why) => {
                    diagnosis.fail(
                        Stage::Role,
                        Fault::CannotAssume,
                        format!("{exists}, but {why}"),
                    );
                }
                None => diagnosis.pass(Stage::Role, exists),
            }
        }
    }
    true
}
