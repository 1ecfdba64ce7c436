//! Represents permissions in one form for both RBAC rules and access policies.
//!
//! Rules match as in Kubernetes' RBAC authorizer (`pkg/apis/rbac/v1/evaluation_helpers.go`).

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatchPattern;

use crate::model::{Binding, PolicyRule};

/// The API group of roles and bindings.
pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";

/// Past this many combinations in one rule, `covers` answers unknown instead of stalling a scan.
const MAX_COMBINATIONS: usize = 100_000;

/// The subresources that connect to a pod or a node. All are in the core group.
const CONNECTIONS: [&str; 5] =
    ["pods/exec", "pods/attach", "pods/portforward", "pods/proxy", "nodes/proxy"];

/// A yes or no that may be unknown. The variants are ordered so that `max` is "or" and `min` is
/// "and".
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Decision {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Decision {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

impl std::ops::Not for Decision {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
            Self::Yes => Self::No,
        }
    }
}

/// The attributes by which Kubernetes authorizes a request.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Request<'a> {
    Resource {
        verb: &'a str,
        /// Empty for the core group.
        group: &'a str,
        /// The resource, with its subresource if it has one, as in `pods/exec`.
        resource: &'a str,
        /// Empty for a request that names no object, such as `create`.
        name: &'a str,
        /// `None` for a cluster-scoped resource, or for all namespaces at once.
        namespace: Option<&'a str>,
    },
    Url {
        verb: &'a str,
        path: &'a str,
    },
}

/// The rules of a permission, as far as they are known. The string in a variant names the rules, so
/// that two unknown sets with the same name compare as equal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Rules<'a> {
    Exactly(&'a [PolicyRule]),
    /// The permission allows an unknown subset of what these rules allow.
    AtMost(&'a str, &'a [PolicyRule]),
    /// The permission may allow anything or nothing.
    Unknown(&'a str),
}

/// Rules, and where they apply.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Permission<'a> {
    pub rules: Rules<'a>,
    /// A name or a pattern such as `dev-*`. `None` for the whole cluster.
    pub namespace: Option<&'a str>,
}

/// A permission, and the policy or binding that gives it.
#[derive(Clone, Copy)]
pub(crate) struct Granted<'a> {
    pub origin: &'a dyn std::fmt::Display,
    pub permission: Permission<'a>,
}

/// A set of permissions. They only add up, because Kubernetes has no deny rules.
#[derive(Debug, Clone, Default)]
pub(crate) struct Permissions<'a>(Vec<Permission<'a>>);

impl<'a> FromIterator<Permission<'a>> for Permissions<'a> {
    fn from_iter<I: IntoIterator<Item = Permission<'a>>>(permissions: I) -> Self {
        Self(permissions.into_iter().collect())
    }
}

impl<'a> From<Permission<'a>> for Permissions<'a> {
    fn from(permission: Permission<'a>) -> Self {
        Self(vec![permission])
    }
}

impl<'a> From<&'a Binding> for Permission<'a> {
    fn from(binding: &'a Binding) -> Self {
        Self { rules: Rules::Exactly(&binding.rules), namespace: binding.namespace.as_deref() }
    }
}

impl Request<'_> {
    /// The request that only a cluster admin is allowed, because only wildcards match it.
    pub(crate) const ANYTHING: Self =
        Self::Resource { verb: "*", group: "*", resource: "*", name: "", namespace: None };
}

impl<'a> Permission<'a> {
    pub(super) fn known_rules(&self) -> &'a [PolicyRule] {
        if let Rules::Exactly(rules) = self.rules { rules } else { &[] }
    }

    pub(crate) fn allows(&self, request: Request<'_>) -> Decision {
        self.allows_by(request, |_| true)
    }

    /// Decides a request using only the rules for which `counts` is true.
    fn allows_by(&self, request: Request<'_>, counts: impl Fn(&PolicyRule) -> bool) -> Decision {
        let applies = self.applies_in(match request {
            Request::Resource { namespace, .. } => namespace,
            Request::Url { .. } => None,
        });
        let any =
            |rules: &[PolicyRule]| rules.iter().any(|rule| counts(rule) && matches(rule, request));
        match self.rules {
            _ if applies == Decision::No => Decision::No,
            Rules::Exactly(rules) | Rules::AtMost(_, rules) if !any(rules) => Decision::No,
            Rules::Exactly(_) => applies,
            Rules::AtMost(..) | Rules::Unknown(_) => Decision::Unknown,
        }
    }

    /// Whether the permission applies in `namespace`. That may be a pattern too, and then its `*`
    /// is matched only by a `*`.
    pub(super) fn applies_in(&self, namespace: Option<&str>) -> Decision {
        let Some(pattern) = self.namespace else { return Decision::Yes };
        let Some(namespace) = namespace else { return Decision::No };
        let prefix = pattern.strip_suffix('*');
        if pattern == namespace || prefix.is_some_and(|prefix| namespace.starts_with(prefix)) {
            Decision::Yes
        } else if prefix.unwrap_or(pattern).contains('*')
            && WildMatchPattern::<'*', '\0'>::new(pattern).matches(namespace)
        {
            // AWS documents a wildcard only at the end.
            Decision::Unknown
        } else {
            Decision::No
        }
    }
}

impl Permissions<'_> {
    pub(crate) fn allows(&self, request: Request<'_>) -> Decision {
        any(self.0.iter().map(|own| own.allows(request)))
    }

    /// Whether these permissions allow every request that `other` allows.
    pub(crate) fn covers(&self, other: &Permissions<'_>) -> Decision {
        all(other.0.iter().map(|wanted| self.covers_one(wanted)))
    }

    fn covers_one(&self, wanted: &Permission<'_>) -> Decision {
        let is_superset = |own: &Permission<'_>| {
            own.rules == wanted.rules && own.applies_in(wanted.namespace) == Decision::Yes
        };
        let covers_all = |rules: &[PolicyRule]| {
            all(rules.iter().map(|rule| self.covers_rule(rule, wanted.namespace)))
        };
        match wanted.rules {
            _ if self.0.iter().any(is_superset) => Decision::Yes,
            Rules::Exactly(rules) => covers_all(rules),
            Rules::AtMost(_, rules) => covers_all(rules).max(Decision::Unknown),
            Rules::Unknown(_) => covers_all(&everything()).max(Decision::Unknown),
        }
    }

    /// Checks one request for each combination of verb, API group, resource and name in the rule. A
    /// wildcard in the rule is treated as plain text. Only an equally wide wildcard matches that
    /// text, which is right because no list of names adds up to a wildcard. A wildcard may
    /// withhold [`CONNECTIONS`], so those are checked by name.
    fn covers_rule(&self, rule: &PolicyRule, namespace: Option<&str>) -> Decision {
        let PolicyRule { verbs, api_groups, resources, resource_names, non_resource_urls, .. } =
            rule;
        let any_name = resource_names.is_empty();
        let unnamed = [String::new()];
        let names = if any_name { &unnamed[..] } else { resource_names };
        let sizes = [verbs.len(), api_groups.len(), resources.len(), names.len()];
        if sizes.into_iter().fold(1, usize::saturating_mul) > MAX_COMBINATIONS {
            return Decision::Unknown;
        }
        let connections: Vec<_> = CONNECTIONS
            .into_iter()
            .filter(|resource| rule.has_resource("", resource))
            .map(|resource| ("", resource))
            .collect();
        let mut requests = Vec::new();
        for verb in verbs {
            let listed = api_groups.iter().cartesian_product(resources);
            let listed = listed
                .map(|(group, resource)| (group.as_str(), resource.as_str()))
                .filter(|(group, resource)| !rule.withholds(group, resource));
            for (group, resource) in listed.chain(connections.iter().copied()) {
                let named = names.iter();
                requests.extend(named.map(|name| Request::Resource {
                    verb,
                    group,
                    resource,
                    name,
                    namespace,
                }));
            }
        }
        // A `RoleBinding` cannot grant non-resource URLs.
        let paths = non_resource_urls.iter().filter(|_| namespace.is_none());
        let urls = paths.flat_map(|path| verbs.iter().map(move |verb| Request::Url { verb, path }));
        let is_as_wide = |own: &PolicyRule| !any_name || own.resource_names.is_empty();
        let resources = requests
            .into_iter()
            .map(|request| any(self.0.iter().map(|own| own.allows_by(request, is_as_wide))));
        all(resources.chain(urls.map(|url| self.allows(url))))
    }
}

/// The rules of `cluster-admin`.
pub(crate) fn everything() -> [PolicyRule; 2] {
    let all = || vec!["*".to_owned()];
    [
        PolicyRule { verbs: all(), api_groups: all(), resources: all(), ..PolicyRule::default() },
        PolicyRule { verbs: all(), non_resource_urls: all(), ..PolicyRule::default() },
    ]
}

impl PolicyRule {
    /// Whether the rule allows any of the verbs on any of the resources. `resourceNames` is
    /// ignored.
    pub(super) fn allows_some(&self, verbs: &[&str], group: &str, resources: &[&str]) -> bool {
        verbs.iter().any(|verb| lists(&self.verbs, verb))
            && resources.iter().any(|resource| self.has_resource(group, resource))
    }

    fn has_resource(&self, group: &str, resource: &str) -> bool {
        let of_any_resource = |listed: &String| {
            listed.strip_prefix("*/").is_some_and(|rest| {
                resource.split_once('/').is_some_and(|(_, subresource)| rest == subresource)
            })
        };
        lists(&self.api_groups, group)
            && (lists(&self.resources, resource) || self.resources.iter().any(of_any_resource))
            && !self.withholds(group, resource)
    }

    fn withholds(&self, group: &str, resource: &str) -> bool {
        self.withholds_connections && group.is_empty() && CONNECTIONS.contains(&resource)
    }
}

fn lists(list: &[String], wanted: &str) -> bool {
    list.iter().any(|item| item == "*" || item == wanted)
}

fn matches(rule: &PolicyRule, request: Request<'_>) -> bool {
    match request {
        Request::Resource { verb, group, resource, name, .. } => {
            rule.allows_some(&[verb], group, &[resource])
                && (rule.resource_names.is_empty()
                    || rule.resource_names.iter().any(|listed| listed == name))
        }
        Request::Url { verb, path } => {
            let fits = |url: &String| {
                url == path || (url.ends_with('*') && path.starts_with(url.trim_end_matches('*')))
            };
            lists(&rule.verbs, verb) && rule.non_resource_urls.iter().any(fits)
        }
    }
}

pub(super) fn any(mut decisions: impl Iterator<Item = Decision>) -> Decision {
    let or = |so_far: Decision, next| (next != Decision::Yes).then_some(so_far.max(next));
    decisions.try_fold(Decision::No, or).unwrap_or(Decision::Yes)
}

pub(super) fn all(mut decisions: impl Iterator<Item = Decision>) -> Decision {
    let and = |so_far: Decision, next| (next != Decision::No).then_some(so_far.min(next));
    decisions.try_fold(Decision::Yes, and).unwrap_or(Decision::No)
}
