//! Lists Kubernetes' built-in resources. A snapshot has no API discovery data, and a question about
//! a resource in the wrong API group would get a false "no".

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

#[derive(Debug, Clone, Copy)]
pub(super) struct BuiltIn {
    pub name: &'static str,
    pub group: &'static str,
    pub is_namespaced: bool,
}

pub(super) fn built_in() -> impl Iterator<Item = BuiltIn> {
    GROUPS.into_iter().flat_map(|(group, namespaced, others)| {
        let each = move |names: &'static str, is_namespaced| {
            names.split_whitespace().map(move |name| BuiltIn { name, group, is_namespaced })
        };
        each(namespaced, true).chain(each(others, false))
    })
}

/// Lists the subresources of all built-in resources, including the kubelet's endpoints on a node.
pub(super) fn subresources() -> impl Iterator<Item = &'static str> {
    "approval attach binding checkpoint configz ephemeralcontainers eviction exec finalize \
     finalizers healthz log metrics pods portforward proxy resize scale stats status token"
        .split_whitespace()
}
