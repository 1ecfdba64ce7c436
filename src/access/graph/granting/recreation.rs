//! Finds how a caller can create a role or user under a name that aws-auth maps.
//!
//! A row matches a role in any letter case and under any path. An access entry is tied to one
//! principal's ID, so it gives nothing to a new one.

use itertools::Itertools;

use super::offers::Offers;
use crate::access::graph::means::Means;
use crate::access::iam::pattern::{ANY_NAME, instance_of};
use crate::access::iam::{Action, Caller, Given, Request, Tags, Verdict};
use crate::access::{Existence, PrincipalAccess};
use crate::model::{Confidence, Principal, PrincipalKind};

pub(super) fn best(offers: &Offers<'_>, caller: &Caller) -> Option<Means> {
    if ![Action::CreateRole, Action::CreateUser, Action::UpdateUser]
        .iter()
        .any(|it| caller.may(*it))
    {
        return None;
    }
    let rows = offers.access.principals();
    let rows = rows.filter(|who| who.row.is_some() && who.principal.account == caller.arn.account);
    Means::best(rows.map(|who| {
        let means = recreate(offers, caller, who)?;
        let offer = offers.rows().iter().find(|offer| offer.what.key() == who.principal.key())?;
        Some(offer.taken_by(means))
    }))
}

fn recreate(offers: &Offers<'_>, caller: &Caller, who: &PrincipalAccess) -> Option<Means> {
    let named = &who.principal;
    let name = named.short();
    match (named.kind, &who.existence) {
        (PrincipalKind::Role, Existence::Deleted) => create_role(caller, named),
        (PrincipalKind::Role, Existence::Exists(real))
            if !real.arn.has_service_path()
                && !real.arn.is_of_identity_center()
                && real.arn != caller.arn =>
        {
            let deletion = offers.graph.allows_on(caller, Action::DeleteRole, &real.arn);
            let deletion = Some(deletion).filter(|verdict| !verdict.is_no())?;
            // IAM deletes a role only once its policies are detached.
            Some(
                create_role(caller, named)?
                    .after(deletion, &format!("delete {name}"))?
                    .at_most(Confidence::Medium),
            )
        }
        (PrincipalKind::User, Existence::Deleted) => create_user(offers, caller, named),
        (PrincipalKind::User, Existence::Exists(real)) if real.arn != caller.arn => {
            let renaming = offers.graph.allows_on(caller, Action::UpdateUser, &real.arn);
            create_user(offers, caller, named)?.after(renaming, &format!("rename {name}"))
        }
        _ => None,
    }
}

fn create_user(offers: &Offers<'_>, caller: &Caller, named: &Principal) -> Option<Means> {
    let allows = |action| caller.allows(&creating(action, named));
    let credentials = [Action::CreateAccessKey, Action::CreateLoginProfile];
    let created = allows(Action::CreateUser).and(|| Verdict::best(credentials.map(allows)));
    let name = format!("{}, which aws-auth maps", named.short());
    Means::or(Means::new(created, || format!("create {name}")), || {
        let own = (caller.arn.kind == PrincipalKind::User).then_some(&caller.arn)?;
        let renaming = offers.graph.allows_on(caller, Action::UpdateUser, own);
        Means::new(renaming.and(|| allows(Action::UpdateUser)), || {
            format!("rename itself to {name}")
        })
    })
}

pub(super) fn creating(action: Action, who: &Principal) -> Request<'static> {
    let request = Request::about(action, who, Tags::Chosen);
    // A boundary does not limit what a principal may do inside a cluster.
    if matches!(action, Action::CreateRole | Action::CreateUser) {
        request.with("iam:PermissionsBoundary", Given::Choice)
    } else {
        request
    }
}

fn create_role(caller: &Caller, named: &Principal) -> Option<Means> {
    let patterns = caller.resource_patterns(Action::CreateRole);
    let mut paths = vec![String::new(), format!("{ANY_NAME}/")];
    let mut names = vec![named.name.clone(), named.name.to_lowercase(), named.name.to_uppercase()];
    for rest in patterns.iter().filter_map(|pattern| Some(pattern.split_once(":role/")?.1)) {
        // A wildcard takes a slash too, so `role/app-*` matches `role/app-x/NAME`.
        let (path, name) = rest.split_at(rest.rfind('/').map_or(0, |slash| slash + 1));
        paths.extend([instance_of(path), format!("{}/", instance_of(rest))]);
        paths.extend(
            rest.rsplit_once('*').map(|(head, _)| format!("{}{ANY_NAME}/", instance_of(head))),
        );
        names.extend(name.eq_ignore_ascii_case(&named.name).then(|| name.to_owned()));
    }
    let spellings =
        paths.into_iter().unique().cartesian_product(names.into_iter().unique().collect_vec());
    let roles = spellings.map(|(path, name)| Principal { path, name, ..named.clone() });
    // IAM keeps these paths for itself.
    let roles =
        roles.filter(|role| !role.has_service_path() && !role.path.starts_with("aws-reserved/"));
    let verdict =
        Verdict::best(roles.map(|role| caller.allows(&creating(Action::CreateRole, &role))));
    let means =
        Means::new(verdict, || format!("create a role named {}, which aws-auth maps", named.name))?;
    // IAM may refuse a name like those of its own roles.
    let is_reserved = named.is_service_linked() || named.permission_set().is_some();
    Some(if is_reserved { means.at_most(Confidence::Low) } else { means })
}
