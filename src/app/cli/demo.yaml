# The sample organization of `demo`: a snapshot, written as YAML. Every name in it is made up.
schema_version: 1
taken_at: &at "2026-12-01T09:00:00Z"
organization: { state: read, at: *at, value: { id: o-demo000000, members: ["111122223333", "444455556666"] } }
control_policies: { state: read, at: *at, value: { management_account: "111122223333", are_enabled: false, attached: {}, policies: {} } }
unit_names: { state: read, at: *at, value: { ou-demo-prod0001: Production, ou-demo-data0002: Data } }

accounts:
  "111122223333":
    name: payments
    units: [r-demo, ou-demo-prod0001]
    regions:
      eu-west-1: { state: read, at: *at, value: [checkout, ledger] }
    iam:
      state: read
      at: *at
      value:
        users:
          bootstrap: { arn: "arn:aws:iam::111122223333:user/bootstrap", created_at: "2025-02-03T10:00:00Z" }
        roles:
          awsreservedsso_developer_5d1c0e7a9b3f2468: { arn: "arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_Developer_5d1c0e7a9b3f2468", created_at: "2025-02-03T10:00:00Z" }
          awsreservedsso_platform_8e2f4a6c0b1d3579: { arn: "arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_Platform_8e2f4a6c0b1d3579", created_at: "2025-02-03T10:00:00Z" }
          checkout-fargate: { arn: "arn:aws:iam::111122223333:role/checkout-fargate", created_at: &long-ago "2025-02-03T10:00:00Z", trust_policy: '{"Statement":[{"Effect":"Allow","Principal":{"Service":"eks-fargate-pods.amazonaws.com"},"Action":"sts:AssumeRole"}]}' }
          checkout-nodes: { arn: "arn:aws:iam::111122223333:role/checkout-nodes", created_at: *long-ago, trust_policy: &ec2 '{"Statement":[{"Effect":"Allow","Principal":{"Service":"ec2.amazonaws.com"},"Action":"sts:AssumeRole"}]}' }
          deployer: { arn: "arn:aws:iam::111122223333:role/ci/deployer", created_at: *long-ago, trust_policy: '{"Statement":[{"Effect":"Allow","Principal":{"Federated":"arn:aws:iam::111122223333:oidc-provider/token.actions.githubusercontent.com"},"Action":"sts:AssumeRoleWithWebIdentity","Condition":{"StringLike":{"token.actions.githubusercontent.com:sub":"repo:example/shop:*"}}}]}' }
          eksaccessauditor: { arn: "arn:aws:iam::111122223333:role/EksAccessAuditor", created_at: *long-ago, trust_policy: &hub '{"Statement":[{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::111122223333:role/EksAccessAuditorHub"},"Action":"sts:AssumeRole"}]}' }
          eksaccessauditorhub: { arn: "arn:aws:iam::111122223333:role/EksAccessAuditorHub", created_at: *long-ago, trust_policy: '{"Statement":[{"Effect":"Allow","Principal":{"Service":"lambda.amazonaws.com"},"Action":"sts:AssumeRole"}]}' }
          ledger-nodes: { arn: "arn:aws:iam::111122223333:role/ledger-nodes", created_at: *long-ago, trust_policy: *ec2 }
          on-call: { arn: "arn:aws:iam::111122223333:role/on-call", created_at: *long-ago, trust_policy: '{"Statement":[{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_Developer_5d1c0e7a9b3f2468"},"Action":"sts:AssumeRole"}]}' }
          platform-admin: { arn: "arn:aws:iam::111122223333:role/platform-admin", created_at: *long-ago, trust_policy: '{"Statement":[{"Effect":"Allow","Principal":{"AWS":"111122223333"},"Action":"sts:AssumeRole"}]}' }
    identity_policies:
      state: read
      at: *at
      value:
        users:
          bootstrap: { managed: ["arn:aws:iam::aws:policy/AdministratorAccess"], tags: {} }
        roles:
          awsreservedsso_platform_8e2f4a6c0b1d3579: { inline: { AwsSSOInlinePolicy: &assumes-admin '{"Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Resource":"arn:aws:iam::*:role/platform-admin"}]}' }, tags: {} }
          eksaccessauditorhub: { inline: { auditor: '{"Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Resource":"arn:aws:iam::*:role/EksAccessAuditor"}]}' }, tags: {} }
        managed:
          arn:aws:iam::aws:policy/AdministratorAccess: '{"Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}'
  "444455556666":
    name: data
    units: [r-demo, ou-demo-data0002]
    regions:
      us-east-1: { state: read, at: *at, value: [analytics, warehouse] }
    iam:
      state: read
      at: *at
      value:
        users: {}
        roles:
          analytics-nodes: { arn: "arn:aws:iam::444455556666:role/analytics-nodes", created_at: *long-ago, trust_policy: *ec2 }
          awsreservedsso_platform_1b7d9f3e5a0c2468: { arn: "arn:aws:iam::444455556666:role/aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_Platform_1b7d9f3e5a0c2468", created_at: *long-ago }
          eksaccessauditor: { arn: "arn:aws:iam::444455556666:role/EksAccessAuditor", created_at: *long-ago, trust_policy: *hub }
          notebooks: { arn: "arn:aws:iam::444455556666:role/notebooks", created_at: *long-ago, trust_policy: '{"Statement":[{"Effect":"Allow","Principal":{"Service":"sagemaker.amazonaws.com"},"Action":"sts:AssumeRole"}]}' }
          platform-admin: { arn: "arn:aws:iam::444455556666:role/platform-admin", created_at: *long-ago, trust_policy: '{"Statement":[{"Effect":"Allow","Principal":{"AWS":"444455556666"},"Action":"sts:AssumeRole"}]}' }
          warehouse-nodes: { arn: "arn:aws:iam::444455556666:role/warehouse-nodes", created_at: *long-ago, trust_policy: *ec2 }
    # The notebooks' role was meant to read the list of clusters, and may do anything to them.
    identity_policies:
      state: read
      at: *at
      value:
        roles:
          awsreservedsso_platform_1b7d9f3e5a0c2468: { inline: { AwsSSOInlinePolicy: *assumes-admin }, tags: {} }
          notebooks: { managed: ["arn:aws:iam::444455556666:policy/notebooks-eks"], tags: {} }
        managed:
          arn:aws:iam::444455556666:policy/notebooks-eks: '{"Statement":[{"Effect":"Allow","Action":"eks:*","Resource":"*"}]}'

directory:
  state: read
  at: *at
  value:
    instance: { account: "111122223333", region: eu-west-1, arn: "arn:aws:sso:::instance/ssoins-demo", identity_store: d-demo }
    roles:
      arn:aws:iam::111122223333:role/awsreservedsso_developer_5d1c0e7a9b3f2468:
        { state: read, at: *at, value: { permission_set_arn: "arn:aws:sso:::permissionSet/ssoins-demo/ps-demo", users: [], groups: [group-1] } }
      arn:aws:iam::111122223333:role/awsreservedsso_platform_8e2f4a6c0b1d3579: &platform
        { state: read, at: *at, value: { permission_set_arn: "arn:aws:sso:::permissionSet/ssoins-demo/ps-platform", users: [], groups: [group-2] } }
      arn:aws:iam::444455556666:role/awsreservedsso_platform_1b7d9f3e5a0c2468: *platform
    groups:
      group-1: { name: payments-developers, members: [user-1, user-2] }
      group-2: { name: platform, members: [user-3] }
    users:
      user-1: { name: jane@example.com, status: enabled }
      user-2: { name: john@example.com, status: enabled }
      user-3: { name: operator@example.com, status: enabled }

clusters:
  # EKS has added a Fargate row to an aws-auth that Terraform owns. The hidden creator still signs
  # in. Any branch can assume the deployer, which can run pods as an admin service account.
  - arn: arn:aws:eks:eu-west-1:111122223333:cluster/checkout
    details:
      state: read
      at: *at
      value: &details
        mode: CONFIG_MAP
        status: ACTIVE
        created_at: &built "2025-03-10T08:00:00Z"
        tags: { team: payments }
        network: { public_access: true, private_access: true, public_access_cidrs: [0.0.0.0/0], additional_security_groups: [] }
        audit_logging: false
    entries: &absent { state: absent, at: *at }
    aws_auth:
      state: read
      at: *at
      value:
        data:
          mapRoles: |
            - rolearn: arn:aws:iam::111122223333:role/checkout-nodes
              username: system:node:{{EC2PrivateDNSName}}
              groups: [system:bootstrappers, system:nodes]
            - rolearn: arn:aws:iam::111122223333:role/platform-admin
              username: admin:{{SessionName}}
              groups: [system:masters]
            - rolearn: arn:aws:iam::111122223333:role/deployer
              username: deployer
              groups: [deployers]
            - rolearn: arn:aws:iam::111122223333:role/AWSReservedSSO_Developer_5d1c0e7a9b3f2468
              username: developer:{{SessionName}}
              groups: [developers]
            - rolearn: arn:aws:iam::111122223333:role/EksAccessAuditor
              username: eks-access-auditor
              groups: [eks-access-auditor]
            - rolearn: arn:aws:iam::111122223333:role/checkout-fargate
              username: system:node:{{SessionName}}
              groups: [system:bootstrappers, system:nodes, system:node-proxier]
          mapUsers: "[]\n"
        resource_version: "48211"
        managers:
          - { name: Terraform, operation: Apply, time: "2026-11-12T14:20:00Z", keys: [mapUsers] }
          - { name: vpcLambda, operation: Update, time: "2026-11-30T16:41:00Z", keys: [mapRoles] }
    node_groups:
      state: read
      at: *at
      value:
        - &group { name: general, role: "arn:aws:iam::111122223333:role/checkout-nodes", status: ACTIVE, created_at: *built, ami_type: AL2023_x86_64_STANDARD, health_issues: [] }
    fargate_profiles:
      state: read
      at: *at
      value:
        - { name: batch, role: "arn:aws:iam::111122223333:role/checkout-fargate", status: ACTIVE, created_at: "2026-11-30T16:40:00Z", health_issues: [] }
    capability_roles: *absent
    oidc_providers: &none { state: read, at: *at, value: [] }
    sign_ins:
      state: read
      at: *at
      value:
        unused_after: PT2160H
        from: &quarter "2026-09-02T09:00:00Z"
        to: *at
        logged_since: *quarter
        callers:
          arn:aws:iam::111122223333:role/awsreservedsso_developer_5d1c0e7a9b3f2468:
            { caller: "arn:aws:iam::111122223333:role/AWSReservedSSO_Developer_5d1c0e7a9b3f2468", at: &lately "2026-11-30T15:12:00Z", username: "developer:jane-example.com", groups: [developers], usernames: { "c4d18f6b9905": *lately } }
          arn:aws:iam::111122223333:role/deployer:
            { caller: "arn:aws:iam::111122223333:role/deployer", at: *lately, username: deployer, groups: [deployers] }
          arn:aws:iam::111122223333:role/eksaccessauditor:
            { caller: "arn:aws:iam::111122223333:role/EksAccessAuditor", at: *at, username: eks-access-auditor, groups: [eks-access-auditor] }
          arn:aws:iam::111122223333:user/bootstrap:
            { caller: "arn:aws:iam::111122223333:user/bootstrap", at: "2026-11-27T22:03:00Z", username: kubernetes-admin, groups: ["system:masters"] }
    rbac:
      state: read
      at: *at
      value:
        service_accounts: steps
        bindings:
          - name: shop-operator
            subjects: [{ user: "system:serviceaccount:shop:operator" }]
            role: { cluster-role: cluster-admin }
            rules:
              - { verbs: ["*"], apiGroups: ["*"], resources: ["*"] }
          - name: developers
            namespace: payments
            subjects: [{ group: developers }]
            role: { role: debug }
            rules:
              - { verbs: [get, list], apiGroups: [""], resources: [pods, secrets] }
          - &lists-rbac
            name: eks-access-auditor
            subjects: [{ group: eks-access-auditor }]
            role: { cluster-role: eks-access-auditor }
            rules:
              - { verbs: [list], apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings] }
          - &reads-aws-auth
            name: eks-access-auditor
            namespace: kube-system
            subjects: [{ group: eks-access-auditor }]
            role: { role: eks-access-auditor }
            rules:
              - { verbs: [get], apiGroups: [""], resources: [configmaps], resourceNames: [aws-auth] }
          - &deploys
            name: deployers
            namespace: shop
            subjects: [{ group: deployers }]
            role: { cluster-role: edit }
            rules:
              - { verbs: ["*"], apiGroups: [apps], resources: [deployments] }

  # A half-finished migration: the on-call role is admin in aws-auth, but its entry wins.
  - arn: arn:aws:eks:eu-west-1:111122223333:cluster/ledger
    details: { state: read, at: *at, value: { <<: *details, mode: API_AND_CONFIG_MAP } }
    entries:
      state: read
      at: *at
      value:
        - &auditor { principal: "arn:aws:iam::111122223333:role/EksAccessAuditor", type: STANDARD, username: eks-access-auditor, groups: [eks-access-auditor], policies: [], created_at: *built }
        - &nodes { principal: "arn:aws:iam::111122223333:role/ledger-nodes", type: EC2_LINUX, username: "system:node:{{EC2PrivateDNSName}}", groups: ["system:nodes"], policies: [], created_at: *built }
        - principal: arn:aws:iam::111122223333:role/on-call
          type: STANDARD
          username: on-call:{{SessionName}}
          groups: []
          policies: [{ name: AmazonEKSViewPolicy, scope: cluster }]
          created_at: "2026-11-24T11:05:00Z"
        - &admin
          principal: arn:aws:iam::111122223333:role/platform-admin
          type: STANDARD
          username: admin:{{SessionName}}
          groups: []
          policies: [{ name: AmazonEKSClusterAdminPolicy, scope: cluster }]
          created_at: *built
    aws_auth:
      state: read
      at: *at
      value:
        data:
          mapRoles: |
            - rolearn: arn:aws:iam::111122223333:role/ledger-nodes
              username: system:node:{{EC2PrivateDNSName}}
              groups: [system:bootstrappers, system:nodes]
            - rolearn: arn:aws:iam::111122223333:role/on-call
              username: on-call:{{SessionName}}
              groups: [system:masters]
            - rolearn: arn:aws:iam::111122223333:role/deployer
              username: deployer
              groups: [deployers]
        resource_version: "90412"
        managers: []
    node_groups: { state: read, at: *at, value: [{ <<: *group, role: "arn:aws:iam::111122223333:role/ledger-nodes" }] }
    fargate_profiles: *none
    capability_roles: *none
    oidc_providers: *none
    rbac: &rbac { state: read, at: *at, value: { service_accounts: steps, bindings: [*lists-rbac, *reads-aws-auth, *deploys] } }

  # Healthy, and done with aws-auth.
  - arn: arn:aws:eks:us-east-1:444455556666:cluster/analytics
    details: { state: read, at: *at, value: { <<: *details, mode: API, tags: { team: data } } }
    entries:
      state: read
      at: *at
      value:
        - { <<: *auditor, principal: "arn:aws:iam::444455556666:role/EksAccessAuditor" }
        - { <<: *nodes, principal: "arn:aws:iam::444455556666:role/analytics-nodes" }
        - &data-admin { <<: *admin, principal: "arn:aws:iam::444455556666:role/platform-admin" }
    aws_auth: *absent
    node_groups: { state: read, at: *at, value: [{ <<: *group, role: "arn:aws:iam::444455556666:role/analytics-nodes" }] }
    fargate_profiles: *none
    capability_roles: *none
    oidc_providers: *none
    rbac: *rbac

  # Its endpoint is private, so its aws-auth is unknown.
  - arn: arn:aws:eks:us-east-1:444455556666:cluster/warehouse
    details:
      state: read
      at: *at
      value:
        <<: *details
        mode: API_AND_CONFIG_MAP
        tags: { team: data }
        network: { public_access: false, private_access: true, public_access_cidrs: [], vpc: vpc-0a1b2c3d, cluster_security_group: sg-0e4f5a6b, additional_security_groups: [] }
    entries:
      state: read
      at: *at
      value:
        - *data-admin
        - { <<: *nodes, principal: "arn:aws:iam::444455556666:role/warehouse-nodes" }
    aws_auth: &unreachable
      state: unread
      kind: unreachable
      cause: the endpoint is private only, and did not answer
      cure: Use a tunnel's --context, or deploy infra/terraform/relay in vpc-0a1b2c3d and set --private-endpoints relay (EnableRelays).
    node_groups: { state: read, at: *at, value: [{ <<: *group, role: "arn:aws:iam::444455556666:role/warehouse-nodes" }] }
    fargate_profiles: *none
    capability_roles: *none
    oidc_providers: *none
    rbac: *unreachable
