# The levels that "Auditing and logging" in the EKS Best Practices Guide gives for EKS's policy,
# without its exceptions for nodes and controllers, none of which runs here.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # The only ConfigMap with a body. Its creation has none.
  - level: RequestResponse
    verbs: [update, patch, delete]
    namespaces: [kube-system]
    resources: [{ group: "", resources: [configmaps], resourceNames: [aws-auth] }]
  - { level: None, nonResourceURLs: ["/healthz*", /version, "/swagger*"] }
  - { level: None, resources: [{ group: "", resources: [events] }] }
  - level: Metadata
    resources:
      - { group: "", resources: [secrets, configmaps] }
      - { group: authentication.k8s.io, resources: [tokenreviews] }
  - level: Request
    verbs: [get, list, watch]
    resources: &known
      - { group: "" }
      - { group: apps }
      - { group: authorization.k8s.io }
      - { group: rbac.authorization.k8s.io }
  - { level: RequestResponse, resources: *known }
  - { level: Metadata }
