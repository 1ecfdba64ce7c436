# The controllers that apply what others write. Whoever can create or change such an object can act
# as the controller's service account. That is a step only in a cluster that binds the account.
#
# object:          The words that follow "write".
# group, resource: The object's API group and resource.
# service_account: The controller's service account, in any namespace. `*` stands for any text.
# watches:         `every-namespace`, or `own-namespace` for that of the service account.
# closed_by:       The words that follow "unless". The auditor does not read these settings.

- object: a Flux Kustomization
  group: kustomize.toolkit.fluxcd.io
  resource: kustomizations
  service_account: kustomize-controller
  watches: every-namespace
  closed_by: kustomize-controller runs with --default-service-account

- object: a Flux HelmRelease
  group: helm.toolkit.fluxcd.io
  resource: helmreleases
  service_account: helm-controller
  watches: every-namespace
  closed_by: helm-controller runs with --default-service-account

- object: an Argo CD Application
  group: argoproj.io
  resource: applications
  service_account: "*application-controller"
  watches: own-namespace
  closed_by: every AppProject, `default` included, limits its destinations and resources

- object: an Argo CD ApplicationSet
  group: argoproj.io
  resource: applicationsets
  service_account: "*application-controller"
  watches: own-namespace
  closed_by: every AppProject, `default` included, limits its destinations and resources
