//! Lists who holds the permissions that the CIS Amazon EKS Benchmark asks to keep to a minimum.

use strum::VariantArray;

use super::{AccessRow, ClusterPrincipals, Level};
use crate::access::permissions::{Permission, RBAC, Request, any};
use crate::access::{Admin, Decision, Effective, Entrance};
use crate::model::{CisHolder, CisHolders, CisItem};

const WRITES: &[&str] = &["create", "update", "patch", "delete"];

/// Some verbs on some resources of one API group. Any of them is enough.
struct Use {
    verbs: &'static [&'static str],
    group: &'static str,
    resources: &'static [&'static str],
    /// Whether a RoleBinding can give it.
    is_namespaced: bool,
}

fn uses(item: CisItem) -> &'static [Use] {
    const fn namespaced(
        verbs: &'static [&'static str],
        group: &'static str,
        resources: &'static [&'static str],
    ) -> Use {
        Use { verbs, group, resources, is_namespaced: true }
    }
    const fn cluster_wide(
        verbs: &'static [&'static str],
        group: &'static str,
        resources: &'static [&'static str],
    ) -> Use {
        Use { verbs, group, resources, is_namespaced: false }
    }
    const WEBHOOKS: &[&str] = &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];
    match item {
        CisItem::ClusterAdmin | CisItem::Wildcards => &[],
        CisItem::Secrets => &const { [namespaced(&["get", "list", "watch"], "", &["secrets"])] },
        CisItem::Pods => &const { [namespaced(&["create"], "", &["pods"])] },
        CisItem::Escalation => {
            &const {
                [
                    namespaced(&["bind", "escalate"], RBAC, &["roles", "clusterroles"]),
                    namespaced(&["impersonate"], "", &["serviceaccounts"]),
                    cluster_wide(&["impersonate"], "", &["users", "groups"]),
                ]
            }
        }
        CisItem::PersistentVolumes => {
            &const { [cluster_wide(&["create"], "", &["persistentvolumes"])] }
        }
        CisItem::NodeProxy => &const { [cluster_wide(&["get", "create"], "", &["nodes/proxy"])] },
        CisItem::Webhooks => {
            &const { [cluster_wide(WRITES, "admissionregistration.k8s.io", WEBHOOKS)] }
        }
        CisItem::Tokens => &const { [namespaced(&["create"], "", &["serviceaccounts/token"])] },
    }
}

/// Whether a permission is of the kind that the item limits. One for named objects counts too.
fn gives(permission: Permission<'_>, item: CisItem) -> Decision {
    let rules = permission.known_rules();
    if item == CisItem::Wildcards {
        let lists = rules.iter().flat_map(|it| [&it.verbs, &it.api_groups, &it.resources]);
        return lists.flatten().any(|word| word == "*").into();
    }
    let names = rules.iter().flat_map(|rule| &rule.resource_names).map(String::as_str);
    let requests = uses(item).iter().flat_map(|Use { verbs, group, resources, is_namespaced }| {
        let namespace = permission.namespace.filter(|_| *is_namespaced);
        itertools::iproduct!(*verbs, *resources, names.clone().chain([""])).map(
            move |(verb, resource, name)| Request::Resource {
                verb,
                group,
                resource,
                name,
                namespace,
            },
        )
    });
    any(requests.map(|request| permission.allows(request)))
}

fn holds(own: &Effective, item: CisItem) -> Decision {
    let has = |answer: &Decision| {
        own.granted((item, answer), |it| gives(it, item) == *answer).next().is_some()
    };
    [Decision::Yes, Decision::Unknown].into_iter().find(has).unwrap_or(Decision::No)
}

impl ClusterPrincipals<'_> {
    /// Lists only what each identity's own grant allows, and not its routes to more.
    pub(crate) fn cis_holders(&self) -> CisHolders {
        let mut unknowns = self.missing(&Level::Admin);
        unknowns.extend(self.missing_outside_iam(&Level::Admin));
        let rows = self.rows.iter().filter(|row| !row.has_only_standard_grant());
        CisHolders { holders: rows.filter_map(|row| self.cis_holder(row)).collect(), unknowns }
    }

    fn cis_holder(&self, row: &AccessRow) -> Option<CisHolder> {
        let own = row.effective.as_ref()?;
        let may_have_more = row.admin() == Admin::Unknown
            || !own.unknowns(self.routes.access.rbac.as_ref()).is_empty();
        let least = if may_have_more { Decision::Unknown } else { Decision::No };
        let most =
            if row.via == Entrance::PossiblyOidc { Decision::Unknown } else { Decision::Yes };
        let (mut items, mut possible_items) = (Vec::new(), Vec::new());
        for &item in CisItem::VARIANTS {
            let answer = match row.admin() {
                Admin::Yes => Decision::Yes,
                admin if item == CisItem::ClusterAdmin => admin,
                _ => holds(own, item).max(least),
            };
            match answer.min(most) {
                Decision::Yes => items.push(item),
                Decision::Unknown => possible_items.push(item),
                Decision::No => {}
            }
        }
        let is_holder = !items.is_empty() || !possible_items.is_empty();
        is_holder.then(|| CisHolder { principal: row.principal.clone(), items, possible_items })
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use crate::access::{ClusterAnalysis, Graph};
    use crate::model::Source;
    use crate::testing::rbac::{cluster_role, cluster_role_binding, role_binding, rule};
    use crate::testing::{Cluster, Entry, Subject, api, role};

    /// Returns the items that the role `Dev` holds, and those that it may hold.
    fn items_of_dev(cluster: Cluster) -> (String, String) {
        let snapshot = cluster.entry(Entry::standard(&role("Dev")).groups(&["devs"])).snapshot();
        let graph = Graph::new(&snapshot);
        let analysis = ClusterAnalysis::new(&snapshot.clusters[0], &graph).unwrap();
        let holders = analysis.principals().cis_holders().holders;
        assert!(holders.iter().all(|it| !it.principal.contains("Node")), "{holders:?}");
        let dev = holders.iter().find(|it| it.principal == role("Dev"));
        dev.map(|it| (it.items.iter().join(" "), it.possible_items.iter().join(" ")))
            .unwrap_or_default()
    }

    #[test]
    fn each_item_has_the_holders_of_its_own_permission() {
        let devs = Subject::Group("devs");
        for (verb, group, resource, everywhere, in_a_namespace) in [
            ("list", "", "secrets", "4.1.2", "4.1.2"),
            ("get", "", "pods", "", ""),
            ("*", "apps", "deployments", "4.1.3", "4.1.3"),
            ("create", "", "pods", "4.1.4", "4.1.4"),
            ("escalate", super::RBAC, "roles", "4.1.8", "4.1.8"),
            ("impersonate", "", "groups", "4.1.8", ""),
            ("create", "", "persistentvolumes", "4.1.9", ""),
            ("get", "", "nodes/proxy", "4.1.10", ""),
            (
                "patch",
                "admissionregistration.k8s.io",
                "mutatingwebhookconfigurations",
                "4.1.11",
                "",
            ),
            ("create", "", "serviceaccounts/token", "4.1.12", "4.1.12"),
        ] {
            let cluster =
                || api("prod").rbac(cluster_role("r", &[rule(&[group], &[resource], &[verb])]));
            let wide = items_of_dev(cluster().rbac(cluster_role_binding("b", "r", devs)));
            assert_eq!(wide, (everywhere.to_owned(), String::new()), "{verb} {resource}");
            let local = cluster().rbac(role_binding("shop", "b", "ClusterRole", "r", devs));
            assert_eq!(items_of_dev(local).0, in_a_namespace, "{verb} {resource}");
        }
    }

    #[test]
    fn an_admin_holds_every_item_and_unread_rbac_rules_none_out() {
        let all = "4.1.1 4.1.2 4.1.3 4.1.4 4.1.8 4.1.9 4.1.10 4.1.11 4.1.12".to_owned();
        let admin = cluster_role_binding("b", "cluster-admin", Subject::Group("devs"));
        assert_eq!(items_of_dev(api("prod").rbac(admin)), (all.clone(), String::new()));
        assert_eq!(items_of_dev(api("prod").unread(Source::Rbac)), (String::new(), all));
    }
}
