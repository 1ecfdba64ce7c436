//! Finds the resource that a user names among Kubernetes' built-in ones. A snapshot has no API
//! discovery data, and a question about a resource in the wrong API group would get a false "no".

use crate::model::is_label;

/// Each API group, with its namespaced resources and then its cluster-scoped ones.
const GROUPS: [(&str, &str, &str); 15] = [
    (
        "",
        "bindings configmaps endpoints events limitranges persistentvolumeclaims pods podtemplates \
         replicationcontrollers resourcequotas secrets serviceaccounts services",
        "componentstatuses groups namespaces nodes persistentvolumes users",
    ),
    ("apps", "controllerrevisions daemonsets deployments replicasets statefulsets", ""),
    ("batch", "cronjobs jobs", ""),
    ("autoscaling", "horizontalpodautoscalers", ""),
    ("policy", "poddisruptionbudgets", ""),
    ("rbac.authorization.k8s.io", "rolebindings roles", "clusterrolebindings clusterroles"),
    ("networking.k8s.io", "ingresses networkpolicies", "ingressclasses ipaddresses servicecidrs"),
    ("discovery.k8s.io", "endpointslices", ""),
    ("coordination.k8s.io", "leasecandidates leases", ""),
    (
        "storage.k8s.io",
        "csistoragecapacities",
        "csidrivers csinodes storageclasses volumeattachments volumeattributesclasses",
    ),
    ("apiextensions.k8s.io", "", "customresourcedefinitions"),
    ("apiregistration.k8s.io", "", "apiservices"),
    (
        "certificates.k8s.io",
        "podcertificaterequests",
        "certificatesigningrequests clustertrustbundles signers",
    ),
    ("scheduling.k8s.io", "", "priorityclasses"),
    (
        "admissionregistration.k8s.io",
        "",
        "mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations \
         validatingadmissionpolicies validatingadmissionpolicybindings \
         validatingwebhookconfigurations",
    ),
];

/// The short names that `kubectl api-resources` lists.
const SHORT_NAMES: &str = "cj=cronjobs cm=configmaps crd=customresourcedefinitions \
    crds=customresourcedefinitions cs=componentstatuses csr=certificatesigningrequests \
    deploy=deployments ds=daemonsets ep=endpoints ev=events hpa=horizontalpodautoscalers \
    ing=ingresses ip=ipaddresses limits=limitranges netpol=networkpolicies no=nodes ns=namespaces \
    pc=priorityclasses pdb=poddisruptionbudgets po=pods pv=persistentvolumes \
    pvc=persistentvolumeclaims quota=resourcequotas rc=replicationcontrollers rs=replicasets \
    sa=serviceaccounts sc=storageclasses sts=statefulsets svc=services \
    vac=volumeattributesclasses";

/// A resource as an RBAC rule names it.
pub(super) struct Resource {
    pub group: String,
    /// The plural name, with the subresource if there is one.
    pub path: String,
    /// A custom resource is taken to be namespaced.
    pub is_namespaced: bool,
}

impl Resource {
    /// Reads any spelling that kubectl accepts for a built-in resource, or `PLURAL.GROUP`.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let written = text.to_lowercase();
        // kubectl writes the subresource after the group, and RBAC rules write it before.
        let (head, subresource) = written.split_once('/').unwrap_or((&written, ""));
        let (name, group) = head.split_once('.').unwrap_or((head, ""));
        let (subresource, late_group) = subresource.split_once('.').unwrap_or((subresource, ""));
        let group = if group.is_empty() { late_group } else { group };
        let group = without_version(group);
        let last = group.rsplit('.').next().unwrap_or_default();
        if let Some(version) = [subresource, last].into_iter().find(|part| is_version(part)) {
            return Err(format!(
                "RBAC applies to every version; did you mean {written:?} without {version}?"
            ));
        }
        let name = plural_of(name, group).unwrap_or(name);
        if let Some(meant) =
            built_in().find(|known| known.name == name && is_mistaken_for(group, known))
        {
            let meant = [meant.name, meant.group].join(".");
            let meant = meant.trim_end_matches('.');
            return Err(format!("{name} is not in the API group {group}; did you mean {meant}?"));
        }
        let known = built_in()
            .find(|known| known.name == name && (group.is_empty() || known.group == group));
        let is_built_in = |group| built_in().any(|known| known.group == group);
        let is_crd = group.contains('.')
            && !is_built_in(group)
            && !group.strip_suffix(".k8s.io").is_some_and(is_built_in);
        let group = match known {
            Some(known) => known.group,
            None if name == "*" && matches!(group, "" | "*") => "*",
            None if name == "*" && (is_crd || is_built_in(group)) => group,
            None if name == "*" => {
                let meant = nearest(group, built_in().map(|known| known.group));
                return Err(format!("{group:?} is not an API group; did you mean {meant}?"));
            }
            None if is_label(name, "-") && is_crd => group,
            None => {
                let meant = nearest(name, built_in().map(|known| known.name));
                return Err(format!(
                    "{written:?} is not a built-in resource; did you mean {meant}? Write any other \
                     as PLURAL.GROUP, such as certificates.cert-manager.io"
                ));
            }
        };
        if known.is_some()
            && !subresource.is_empty()
            && !subresources().any(|known| known == subresource)
        {
            let meant = nearest(subresource, subresources());
            return Err(format!(
                "{subresource:?} is not a built-in subresource; did you mean {meant}?"
            ));
        }
        Ok(Self {
            group: group.to_owned(),
            path: [name, subresource].join("/").trim_end_matches('/').to_owned(),
            is_namespaced: known.is_none_or(|known| known.is_namespaced),
        })
    }
}

/// Returns the built-in resource that has this short or singular name, and is in `group` if one is
/// given.
fn plural_of(name: &str, group: &str) -> Option<&'static str> {
    let mut pairs = SHORT_NAMES.split_whitespace().filter_map(|pair| pair.split_once('='));
    let plural = match pairs.find(|(short, _)| *short == name) {
        Some((_, plural)) => plural.to_owned(),
        None => match name.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if name.ends_with('s') => format!("{name}es"),
            None => format!("{name}s"),
        },
    };
    let mut all = built_in().filter(|known| group.is_empty() || known.group == group);
    Some(all.find(|known| known.name == plural)?.name)
}

pub(super) fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    known
        .into_iter()
        .min_by_key(|word| strsim::damerau_levenshtein(word, given))
        .unwrap_or_default()
}

/// Drops the version from kubectl's `RESOURCE.VERSION.GROUP`. RBAC applies to every version.
fn without_version(group: &str) -> &str {
    let (first, rest) = group.split_once('.').unwrap_or((group, ""));
    if is_version(first) { rest } else { group }
}

fn is_version(text: &str) -> bool {
    let numbers =
        text.strip_prefix('v').map(|it| it.replacen("alpha", "", 1).replacen("beta", "", 1));
    numbers.is_some_and(|it| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit()))
}

/// Whether a group is a wrong spelling of the one that has a built-in resource of that name. Other
/// projects have resources of such names too, as in `services.serving.knative.dev`, and so do the
/// few groups of Kubernetes that are listed here.
fn is_mistaken_for(group: &str, known: &BuiltIn) -> bool {
    let others = ["authentication.k8s.io", "events.k8s.io", "metrics.k8s.io"];
    let is_of_kubernetes = group.ends_with(".k8s.io") || group == "k8s.io";
    let is_near = !known.group.is_empty()
        && (group
            .strip_prefix(known.group)
            .and_then(|rest| rest.strip_prefix('.'))
            .is_some_and(|rest| rest == "kubernetes.io" || without_version(rest).is_empty())
            || strsim::damerau_levenshtein(group, known.group) <= 2);
    !group.is_empty()
        && group != known.group
        && !others.contains(&group)
        && (is_of_kubernetes || is_near)
}

#[derive(Debug, Clone, Copy)]
struct BuiltIn {
    name: &'static str,
    group: &'static str,
    is_namespaced: bool,
}

fn built_in() -> impl Iterator<Item = BuiltIn> {
    GROUPS.into_iter().flat_map(|(group, namespaced, others)| {
        let each = move |names: &'static str, is_namespaced| {
            names.split_whitespace().map(move |name| BuiltIn { name, group, is_namespaced })
        };
        each(namespaced, true).chain(each(others, false))
    })
}

/// Lists the subresources of all built-in resources, including the kubelet's endpoints on a node.
fn subresources() -> impl Iterator<Item = &'static str> {
    "approval attach binding checkpoint configz ephemeralcontainers eviction exec finalize \
     finalizers healthz log metrics pods portforward proxy resize scale stats status token"
        .split_whitespace()
}
