# The Kubernetes rules of each EKS access policy. The EKS API does not return them, so they come from
# the tables in "Review access policy permissions", Amazon EKS User Guide, as of 2026-11-02.
#
# rules:        What the policy allows.
# at_most:      Rules that apply only to certain objects. The guide does not name those objects.
# undocumented: The guide describes the policy, which is not admin, but does not give its rules.
# connects:     The rules apply to pods/exec, pods/attach, pods/portforward, pods/proxy and nodes/proxy.
#               EKS is reported to withhold these from every other policy, even from one that has `*`.
#               The guide does not say so.

AWSBackupFullAccessPolicyForBackup:
  rules:
    - {apiGroups: ["*"], resources: ["*"], verbs: [list, get]}

AWSBackupFullAccessPolicyForRestore:
  rules:
    - {apiGroups: ["*"], resources: ["*"], verbs: [list, get, create]}
    - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [create, update, escalate, bind]}

AmazonEKSACKPolicy:
  rules:
    - {apiGroups: [""], resources: [namespaces], verbs: [get, watch, list]}
    - {apiGroups: [services.k8s.aws, acm.services.k8s.aws, acmpca.services.k8s.aws, apigateway.services.k8s.aws, apigatewayv2.services.k8s.aws, applicationautoscaling.services.k8s.aws, athena.services.k8s.aws, bedrock.services.k8s.aws, bedrockagent.services.k8s.aws, bedrockagentcorecontrol.services.k8s.aws, cloudfront.services.k8s.aws, cloudtrail.services.k8s.aws, cloudwatch.services.k8s.aws, cloudwatchlogs.services.k8s.aws, codeartifact.services.k8s.aws, cognitoidentityprovider.services.k8s.aws, documentdb.services.k8s.aws, dynamodb.services.k8s.aws, ec2.services.k8s.aws, ecr.services.k8s.aws, ecrpublic.services.k8s.aws, ecs.services.k8s.aws, efs.services.k8s.aws, eks.services.k8s.aws, elasticache.services.k8s.aws, elbv2.services.k8s.aws, emrcontainers.services.k8s.aws, eventbridge.services.k8s.aws, iam.services.k8s.aws, kafka.services.k8s.aws, keyspaces.services.k8s.aws, kinesis.services.k8s.aws, kms.services.k8s.aws, lambda.services.k8s.aws, memorydb.services.k8s.aws, mq.services.k8s.aws, networkfirewall.services.k8s.aws, opensearchservice.services.k8s.aws, organizations.services.k8s.aws, pipes.services.k8s.aws, prometheusservice.services.k8s.aws, ram.services.k8s.aws, rds.services.k8s.aws, recyclebin.services.k8s.aws, route53.services.k8s.aws, route53resolver.services.k8s.aws, s3.services.k8s.aws, s3control.services.k8s.aws, sagemaker.services.k8s.aws, secretsmanager.services.k8s.aws, ses.services.k8s.aws, sfn.services.k8s.aws, sns.services.k8s.aws, sqs.services.k8s.aws, ssm.services.k8s.aws, wafv2.services.k8s.aws], resources: ["*"], verbs: ["*"]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, list, watch]}
    - {apiGroups: [""], resources: [events], verbs: [create, patch]}
    - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: ["*"]}
  at_most:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [delete, update, patch]}

AmazonEKSAdminPolicy:
  connects: true
  rules:
    - {apiGroups: [apps], resources: [daemonsets, deployments, deployments/rollback, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [apps], resources: [controllerrevisions, daemonsets, daemonsets/status, deployments, deployments/scale, deployments/status, replicasets, replicasets/scale, replicasets/status, statefulsets, statefulsets/scale, statefulsets/status], verbs: [get, list, watch]}
    - {apiGroups: [authorization.k8s.io], resources: [localsubjectaccessreviews], verbs: [create]}
    - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers, horizontalpodautoscalers/status], verbs: [get, list, watch]}
    - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [batch], resources: [cronjobs, cronjobs/status, jobs, jobs/status], verbs: [get, list, watch]}
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
    - {apiGroups: [extensions], resources: [daemonsets, deployments, deployments/rollback, deployments/scale, ingresses, networkpolicies, replicasets, replicasets/scale, replicationcontrollers/scale], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [extensions], resources: [daemonsets, daemonsets/status, deployments, deployments/scale, deployments/status, ingresses, ingresses/status, networkpolicies, replicasets, replicasets/scale, replicasets/status, replicationcontrollers/scale], verbs: [get, list, watch]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses, ingresses/status, networkpolicies], verbs: [get, list, watch]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets, poddisruptionbudgets/status], verbs: [get, list, watch]}
    - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, roles], verbs: [create, delete, deletecollection, get, list, patch, update, watch]}
    - {apiGroups: [""], resources: [configmaps, endpoints, persistentvolumeclaims, persistentvolumeclaims/status, pods, replicationcontrollers, replicationcontrollers/scale, serviceaccounts, services, services/status], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [pods/attach, pods/exec, pods/portforward, pods/proxy, secrets, services/proxy], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [configmaps, events, persistentvolumeclaims, replicationcontrollers, replicationcontrollers/scale, secrets, serviceaccounts, services, services/proxy], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [""], resources: [pods, pods/attach, pods/exec, pods/portforward, pods/proxy], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
    - {apiGroups: [""], resources: [bindings, events, limitranges, namespaces/status, pods/log, pods/status, replicationcontrollers/status, resourcequotas, resourcequotas/status], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}

AmazonEKSAdminViewPolicy:
  rules:
    - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}

AmazonEKSArgoCDClusterPolicy:
  rules:
    - {apiGroups: [""], resources: [namespaces], verbs: [create, get, update, patch, delete]}
    - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create]}
    - {apiGroups: [""], resources: [events], verbs: [get, list, watch, patch, create]}
    - {apiGroups: [argoproj.io], resources: [applications, applications/finalizers, applications/status, applicationsets, applicationsets/finalizers, applicationsets/status], verbs: ["*"]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-notifications-cm], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [secrets], resourceNames: [argocd-notifications-secret], verbs: [get, list, watch]}
    - {nonResourceURLs: [/api, "/api/*", /apis, "/apis/*"], verbs: [get]}
  at_most:
    - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, update, patch, delete]}

AmazonEKSArgoCDPolicy:
  rules:
    - {apiGroups: [""], resources: [secrets], verbs: ["*"]}
    - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
    - {apiGroups: [argoproj.io], resources: [appprojects, appprojects/finalizers, appprojects/status], verbs: ["*"]}

AmazonEKSClusterAdminPolicy:
  connects: true
  rules:
    - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
    - {nonResourceURLs: ["*"], verbs: ["*"]}

AmazonEKSEditPolicy:
  connects: true
  rules:
    - {apiGroups: [apps], resources: [daemonsets, deployments, deployments/rollback, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [apps], resources: [controllerrevisions, daemonsets, daemonsets/status, deployments, deployments/scale, deployments/status, replicasets, replicasets/scale, replicasets/status, statefulsets, statefulsets/scale, statefulsets/status], verbs: [get, list, watch]}
    - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers, horizontalpodautoscalers/status], verbs: [get, list, watch]}
    - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [batch], resources: [cronjobs, cronjobs/status, jobs, jobs/status], verbs: [get, list, watch]}
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
    - {apiGroups: [extensions], resources: [daemonsets, deployments, deployments/rollback, deployments/scale, ingresses, networkpolicies, replicasets, replicasets/scale, replicationcontrollers/scale], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [extensions], resources: [daemonsets, daemonsets/status, deployments, deployments/scale, deployments/status, ingresses, ingresses/status, networkpolicies, replicasets, replicasets/scale, replicasets/status, replicationcontrollers/scale], verbs: [get, list, watch]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses, ingresses/status, networkpolicies], verbs: [get, list, watch]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets, poddisruptionbudgets/status], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [pods/attach, pods/exec, pods/portforward, pods/proxy, secrets, services/proxy], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
    - {apiGroups: [""], resources: [pods, pods/attach, pods/exec, pods/portforward, pods/proxy], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [""], resources: [configmaps, events, persistentvolumeclaims, replicationcontrollers, replicationcontrollers/scale, secrets, serviceaccounts, services, services/proxy], verbs: [create, delete, deletecollection, patch, update]}
    - {apiGroups: [""], resources: [configmaps, endpoints, persistentvolumeclaims, persistentvolumeclaims/status, pods, replicationcontrollers, replicationcontrollers/scale, serviceaccounts, services, services/status], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [bindings, events, limitranges, namespaces/status, pods/log, pods/status, replicationcontrollers/status, resourcequotas, resourcequotas/status], verbs: [get, list, watch]}

AmazonEKSHybridPolicy:
  rules:
    - {apiGroups: ["*"], resources: [nodes], verbs: [list]}

AmazonEKSKROPolicy:
  rules:
    - {apiGroups: [kro.run], resources: ["*"], verbs: ["*"]}
    - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: ["*"]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, list, watch]}
    - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  at_most:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [delete, update, patch]}

AmazonEKSPodIdentityPolicy:
  rules:
    - {apiGroups: [""], resources: [pods], verbs: [list]}

AmazonEKSSecretAdminPolicy:
  rules:
    - {apiGroups: [""], resources: [secrets], verbs: ["*"]}

AmazonEKSSecretReaderPolicy:
  rules:
    - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}

AmazonEKSViewPolicy:
  rules:
    - {apiGroups: [apps], resources: [controllerrevisions, daemonsets, daemonsets/status, deployments, deployments/scale, deployments/status, replicasets, replicasets/scale, replicasets/status, statefulsets, statefulsets/scale, statefulsets/status], verbs: [get, list, watch]}
    - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers, horizontalpodautoscalers/status], verbs: [get, list, watch]}
    - {apiGroups: [batch], resources: [cronjobs, cronjobs/status, jobs, jobs/status], verbs: [get, list, watch]}
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
    - {apiGroups: [extensions], resources: [daemonsets, daemonsets/status, deployments, deployments/scale, deployments/status, ingresses, ingresses/status, networkpolicies, replicasets, replicasets/scale, replicasets/status, replicationcontrollers/scale], verbs: [get, list, watch]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses, ingresses/status, networkpolicies], verbs: [get, list, watch]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets, poddisruptionbudgets/status], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [configmaps, endpoints, persistentvolumeclaims, persistentvolumeclaims/status, pods, replicationcontrollers, replicationcontrollers/scale, serviceaccounts, services, services/status], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [bindings, events, limitranges, namespaces/status, pods/log, pods/status, replicationcontrollers/status, resourcequotas, resourcequotas/status], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}

AmazonEKSAutoNodePolicy: {undocumented: true}
AmazonEKSBlockStorageClusterPolicy: {undocumented: true}
AmazonEKSBlockStoragePolicy: {undocumented: true}
AmazonEKSClusterInsightsPolicy: {undocumented: true}
AmazonEKSComputeClusterPolicy: {undocumented: true}
AmazonEKSComputePolicy: {undocumented: true}
AmazonEKSEventPolicy: {undocumented: true}
AmazonEKSLoadBalancingClusterPolicy: {undocumented: true}
AmazonEKSLoadBalancingPolicy: {undocumented: true}
AmazonEKSNetworkingClusterPolicy: {undocumented: true}
AmazonEKSNetworkingPolicy: {undocumented: true}
