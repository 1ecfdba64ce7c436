//! Finds the steps by which one identity gets the permissions of another.
//!
//! The steps follow Kubernetes' "Role Based Access Control Good Practices". `tests/real` carries
//! out those that need only the API server.

use std::collections::BTreeSet;

use super::irsa::{Irsa, IrsaRole};
use super::permissions::{
    ADMISSION, Allowed, CHANGE, CONTROLLERS, EscalationPermissions, Object, RBAC, READ, WEBHOOKS,
    WRITE, surest,
};
use super::service_accounts::ServiceAccountNames;
use super::stock::{STOCK_CONTROLLER, STOCK_USER};
use crate::access::trust::TrustIndex;
use crate::access::{MASTERS, RbacIndex};
use crate::model::{Binding, Confidence, Principal, RbacSubject, RoleRef, SERVICE_ACCOUNT};

/// Finds the steps that are possible in one cluster.
pub(super) struct StepFinder<'a> {
    pub rbac: Option<&'a RbacIndex>,
    /// Whether aws-auth exists, or `None` if rewriting it does not count as a step.
    pub aws_auth_exists: Option<bool>,
    pub service_accounts: &'a ServiceAccountNames,
    /// `None` if assuming a mapped role does not count as a step.
    pub irsa: Option<(&'a Irsa, &'a TrustIndex<'a>)>,
}

/// What a step leads to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target<'a> {
    Admin,
    Subject(RbacSubject),
    /// The principal keeps its permissions and gains this role in one namespace or all.
    Role(RoleRef, Option<&'a str>),
    /// The mapped IAM role at this position in [`Irsa::roles`].
    Mapped(usize),
}

pub(super) struct Edge<'a> {
    pub to: Target<'a>,
    /// The words that follow "it can", such as "rewrite aws-auth".
    pub action: String,
    pub allowed: Allowed<'a>,
}

const IMPERSONATE: &[&str] = &["impersonate"];

/// A way to act as a service account.
#[derive(Clone, Copy)]
struct Way<'a> {
    /// The words that come before the service account's name, such as "run a workload as".
    action: &'static str,
    allowed: Allowed<'a>,
    needs_running_pod: bool,
    /// Whether this way gives a token that STS accepts.
    reaches_iam: bool,
}

impl<'a> StepFinder<'a> {
    pub(super) fn irsa_role(&self, position: usize) -> Option<&'a IrsaRole> {
        self.irsa?.0.roles.get(position)
    }

    /// Lists every step that an identity can take. `bindings` are all of the identity's bindings,
    /// including those with no rule that can be a step.
    pub(super) fn edges(
        &self,
        permissions: &EscalationPermissions<'a>,
        bindings: &[&'a Binding],
    ) -> Vec<Edge<'a>> {
        let mut edges = Vec::new();
        let mut add = |to, action: &str, allowed: Option<Allowed<'a>>| {
            edges.extend(allowed.map(|allowed| Edge { to, action: action.to_owned(), allowed }));
        };
        if let Some(exists) = self.aws_auth_exists {
            add(Target::Admin, "rewrite aws-auth", surest(permissions.aws_auth_writers(exists)));
        }
        let low =
            |allowed: Option<Allowed<'a>>| allowed.map(|allowed| allowed.at_most(Confidence::Low));
        let proxy = permissions.may(&["get", "create"], "", &["nodes/proxy"], Object::Some, None);
        add(
            Target::Admin,
            "run commands in any pod through nodes/proxy, and take its token",
            low(proxy),
        );
        let webhook = permissions.may(WRITE, ADMISSION, WEBHOOKS, Object::Some, None);
        add(
            Target::Admin,
            "register an admission webhook, which sees or alters every write",
            low(webhook),
        );

        let namespaces = permissions.namespaces(self.service_accounts.namespaces());
        edges.extend(self.impersonation(permissions, &namespaces));
        for scope in namespaces.iter().copied().map(Some).chain([None]) {
            edges.extend(self.binding(permissions, scope));
            edges.extend(new_role(permissions, scope));
        }
        edges.extend(bindings.iter().filter_map(|own| escalation(permissions, own)));
        for namespace in namespaces {
            edges.extend(self.service_accounts(permissions, namespace));
        }
        edges
    }

    fn impersonation(
        &self,
        permissions: &EscalationPermissions<'a>,
        namespaces: &BTreeSet<&'a str>,
    ) -> Vec<Edge<'a>> {
        let may = |resource, object: Object<'_>, namespace| {
            permissions.may(IMPERSONATE, "", &[resource], object, namespace)
        };
        let some_user = may("users", Object::Some, None);
        let some_account = || {
            namespaces
                .iter()
                .find_map(|namespace| may("serviceaccounts", Object::Some, Some(namespace)))
        };
        // The API server lets a caller impersonate a group only together with a user.
        let Some(user) = some_user.or_else(some_account) else { return Vec::new() };
        let bound = self.rbac.into_iter().flat_map(RbacIndex::subjects);
        let stock =
            [RbacSubject::Group(MASTERS.to_owned()), RbacSubject::User(STOCK_USER.to_owned())];
        let edge = |subject: RbacSubject| {
            let allowed = match &subject {
                RbacSubject::User(name) if name.starts_with(SERVICE_ACCOUNT) => None,
                RbacSubject::User(name) => may("users", Object::Named(name), None),
                RbacSubject::Group(name) => {
                    may("groups", Object::Named(name), None)?.and(Some(user))
                }
            };
            let allowed = allowed?;
            let action = format!("impersonate the {subject}");
            let is_masters = matches!(&subject, RbacSubject::Group(name) if name == MASTERS);
            Some(Edge {
                to: if is_masters { Target::Admin } else { Target::Subject(subject) },
                action,
                allowed,
            })
        };
        stock.into_iter().chain(bound).filter_map(edge).collect()
    }

    /// Lists the steps in which the identity binds itself to a role that it does not have.
    fn binding(
        &self,
        permissions: &EscalationPermissions<'a>,
        scope: Option<&'a str>,
    ) -> Vec<Edge<'a>> {
        let may_bind = |resource, object: Object<'_>| {
            permissions.may(&["bind"], RBAC, &[resource], object, scope)
        };
        if may_bind("clusterroles", Object::Some)
            .or_else(|| may_bind("roles", Object::Some))
            .is_none()
        {
            return Vec::new();
        }
        let resource = if scope.is_some() { "rolebindings" } else { "clusterrolebindings" };
        let may_write = |verbs: &[&str], object: Object<'_>| {
            permissions.may(verbs, RBAC, &[resource], object, scope)
        };
        let bindings = self.rbac.into_iter().flat_map(RbacIndex::bindings);
        let in_scope: Vec<_> =
            bindings.filter(|binding| binding.namespace.as_deref() == scope).collect();
        let named =
            ["cluster-admin"].into_iter().chain(permissions.names(&["bind"], RBAC, "clusterroles"));
        let mut roles: Vec<_> = named.map(|name| RoleRef::ClusterRole(name.to_owned())).collect();
        roles.extend(in_scope.iter().map(|binding| binding.role.clone()));
        let edge = |role: RoleRef| {
            let allowed = match &role {
                RoleRef::ClusterRole(name) => may_bind("clusterroles", Object::Named(name)),
                RoleRef::Role(name) => may_bind("roles", Object::Named(name)),
            };
            // An existing binding's role cannot be changed, but its subjects can.
            let mut existing = in_scope.iter().filter(|binding| binding.role == role);
            let write = may_write(&["create"], Object::Some).or_else(|| {
                existing.find_map(|binding| may_write(CHANGE, Object::Named(&binding.name)))
            });
            let action = format!("bind itself to the {role} {}", describe_scope(scope));
            Some(Edge { allowed: allowed?.and(write)?, to: Target::Role(role, scope), action })
        };
        roles.into_iter().filter_map(edge).collect()
    }

    fn service_accounts(
        &self,
        permissions: &EscalationPermissions<'a>,
        namespace: &'a str,
    ) -> Vec<Edge<'a>> {
        let for_any = ways_to_any(permissions, namespace);
        let bound = self.service_accounts.in_namespace(namespace);
        let mut edges = Vec::new();
        // Every namespace has a `default` service account, which gets whatever is bound to the
        // service account groups.
        for name in bound.chain(["default"]) {
            let named = |verbs, resource| {
                permissions.may(verbs, "", &[resource], Object::Named(name), Some(namespace))
            };
            let way = |action, reaches_iam, allowed: Option<_>| {
                Some(Way { action, allowed: allowed?, needs_running_pod: false, reaches_iam })
            };
            let token =
                way("request a token for", true, named(&["create"], "serviceaccounts/token"));
            let impersonate = way("impersonate", false, named(IMPERSONATE, "serviceaccounts"));
            let ways: Vec<_> =
                token.into_iter().chain(for_any.iter().copied()).chain(impersonate).collect();
            let subject = RbacSubject::User(format!("{SERVICE_ACCOUNT}{namespace}:{name}"));
            let has_pods = !self.is_controller(&subject);
            let best = |needs_iam: bool| {
                let usable = ways.iter().filter(|way| way.reaches_iam || !needs_iam).map(|way| {
                    let limit = if way.needs_running_pod && !has_pods {
                        Confidence::Low
                    } else {
                        Confidence::High
                    };
                    (format!("{} the {subject}", way.action), way.allowed.at_most(limit))
                });
                usable.min_by_key(|(_, allowed)| std::cmp::Reverse(allowed.confidence))
            };
            let assumable =
                self.irsa.map(|(irsa, trust)| irsa.assumable_by(namespace, name, trust));
            for (index, roles, limit) in assumable.unwrap_or_default() {
                let roles: Vec<_> = roles.iter().map(Principal::short).collect();
                edges.extend(best(true).map(|(action, allowed)| Edge {
                    to: Target::Mapped(index),
                    action: format!("{action}, and assume {}", roles.join(" and then ")),
                    allowed: allowed.at_most(limit),
                }));
            }
            if let Some((action, allowed)) = best(false) {
                edges.push(Edge { to: Target::Subject(subject), action, allowed });
            }
        }
        edges
    }

    /// Whether the service account belongs to one of Kubernetes' own controllers. Those run in the
    /// control plane, so no pod has their token.
    fn is_controller(&self, account: &RbacSubject) -> bool {
        let mut bindings = self.rbac.into_iter().flat_map(|rbac| rbac.bindings_of(account));
        matches!(account, RbacSubject::User(name) if name == STOCK_CONTROLLER)
            || bindings.any(|binding| binding.name.starts_with("system:controller:"))
    }
}

/// Whether the identity may impersonate `system:masters`. That is only half of a step, because it
/// must also be allowed to impersonate a user.
pub(super) fn may_impersonate_masters(permissions: &EscalationPermissions<'_>) -> bool {
    permissions.may(IMPERSONATE, "", &["groups"], Object::Named(MASTERS), None).is_some()
}

/// The ways that work for every service account of a namespace.
fn ways_to_any<'a>(permissions: &EscalationPermissions<'a>, namespace: &str) -> Vec<Way<'a>> {
    let may = |verbs, group, resources: &[&str]| {
        permissions.may(verbs, group, resources, Object::Some, Some(namespace))
    };
    let controllers =
        CONTROLLERS.iter().filter_map(|(group, resources)| may(WRITE, group, resources));
    let workload = surest(may(&["create"], "", &["pods"]).into_iter().chain(controllers));
    // The response to an update or a patch also contains the Secret.
    let read = may(READ, "", &["secrets"]).or_else(|| may(CHANGE, "", &["secrets"]));
    let read_any = permissions.may(
        &[READ, CHANGE].concat(),
        "",
        &["secrets"],
        Object::Named(""),
        Some(namespace),
    );
    let create = may(&["create"], "", &["secrets"]);
    let exec = ["pods/exec", "pods/attach"];
    let change_pod = may(CHANGE, "", &["pods", "pods/ephemeralcontainers"]);
    // These ways start from a Secret, whose token STS does not accept.
    let by_secret = |action, allowed: Option<Allowed<'a>>, limit| {
        let allowed = allowed?.at_most(limit);
        Some(Way { action, allowed, needs_running_pod: false, reaches_iam: false })
    };
    let in_running_pod = |action, allowed: Option<Allowed<'a>>, limit| {
        let allowed = allowed?.at_most(limit);
        Some(Way { action, allowed, needs_running_pod: true, reaches_iam: true })
    };
    let ways = [
        workload.map(|allowed| Way {
            action: "run a workload as",
            allowed,
            needs_running_pod: false,
            reaches_iam: true,
        }),
        by_secret(
            "create a token Secret for",
            create.and_then(|create| create.and(read)),
            Confidence::High,
        ),
        in_running_pod("exec into a pod of", may(&["create"], "", &exec), Confidence::Medium),
        in_running_pod("change the containers of a pod of", change_pod, Confidence::Medium),
        // Before Kubernetes 1.35, `get` is enough over WebSocket.
        in_running_pod("exec into a pod of", may(&["get"], "", &exec), Confidence::Low),
        // Since Kubernetes 1.24, a token Secret exists only if somebody created one.
        by_secret("read any token Secret of", read_any, Confidence::Low),
        by_secret("have a pod mount a new token Secret for", create, Confidence::Low),
    ];
    ways.into_iter().flatten().collect()
}

/// Returns the step in which the identity adds rules to a role that it is already bound to.
fn escalation<'a>(permissions: &EscalationPermissions<'a>, own: &'a Binding) -> Option<Edge<'a>> {
    let scope = own.namespace.as_deref();
    let (resource, name, namespace) = match &own.role {
        RoleRef::ClusterRole(name) => ("clusterroles", name, None),
        RoleRef::Role(name) => ("roles", name, scope),
    };
    let may =
        |verbs, name| permissions.may(verbs, RBAC, &[resource], Object::Named(name), namespace);
    let direct = may(&["escalate"], name).and_then(|escalate| escalate.and(may(CHANGE, name)));
    // These three roles aggregate the rules of any new ClusterRole that has the right label.
    let is_aggregated = namespace.is_none() && matches!(&**name, "view" | "edit" | "admin");
    let by_label = || may(&["escalate"], "")?.and(may(&["create"], "")).filter(|_| is_aggregated);
    let action =
        format!("add any rule to the {}, which it has {}", own.role, describe_scope(scope));
    Some(Edge { to: everything(scope), action, allowed: direct.or_else(by_label)? })
}

/// Returns the step in which the identity creates a role and binds itself to it. Without `bind`, it
/// can bind the role while that is empty, and add the rules afterwards.
fn new_role<'a>(
    permissions: &EscalationPermissions<'a>,
    scope: Option<&'a str>,
) -> Option<Edge<'a>> {
    let (roles, bindings) = if scope.is_some() {
        ("roles", "rolebindings")
    } else {
        ("clusterroles", "clusterrolebindings")
    };
    let may = |verbs, resource| permissions.may(verbs, RBAC, &[resource], Object::Named(""), scope);
    let allowed = (may(&["escalate"], roles)?.and(may(&["create"], roles))?)
        .and(may(&["create"], bindings))?
        .and(may(&["bind", "update", "patch"], roles))?;
    let action = format!("give itself a new role that allows everything {}", describe_scope(scope));
    Some(Edge { to: everything(scope), action, allowed })
}

fn everything(scope: Option<&str>) -> Target<'_> {
    Target::Role(RoleRef::ClusterRole("cluster-admin".to_owned()), scope)
}

fn describe_scope(scope: Option<&str>) -> String {
    scope.map_or("on the whole cluster".to_owned(), |namespace| format!("in {namespace}"))
}
