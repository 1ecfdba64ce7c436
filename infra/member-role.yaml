AWSTemplateFormatVersion: "2010-09-09"
Description: The read-only role that eks-access-auditor assumes in this account.

Parameters:
  HubAccountId:
    Type: String
    AllowedPattern: '\d{12}'
    Description: The account that runs the auditor.
  OrganizationId:
    Type: String
    Default: ""
    AllowedPattern: "(o-[a-z0-9]{10,32})?"
    Description: Trust the hub only while it is in this organization. Leave empty only if there is none.
  HubRoleName:
    Type: String
    Default: EksAccessAuditorHub
    AllowedPattern: '[\w+=.@-]{1,64}'
    Description: The role of the auditor's function. It need not exist yet.
  MemberRoleName:
    Type: String
    Default: EksAccessAuditor
    AllowedPattern: '[\w+=.@-]{1,64}'
    Description: The role to create.
  ExternalId:
    Type: String
    Default: ""
    AllowedPattern: '([\w+=,.@:/-]{2,1224})?'
    Description: The external ID that every caller must pass.
  OperatorRoleArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:role/[^,\s]+(,arn:[a-z-]+:iam::\d{12}:role/[^,\s]+)*)?'
    Description: Comma-separated roles of the hub account that may run the CLI. Include the path; * is a wildcard.
  IdentityCenterAccountId:
    Type: String
    Default: ""
    AllowedPattern: '(\d{12})?'
    Description: In this account alone, also allow reading Identity Center's assignments, groups and users.
  EnableRelays:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Also allow invoking the relays that read private clusters.

Conditions:
  InvokesRelays: !Equals [!Ref EnableRelays, "true"]
  ReadsPeople: !Equals [!Ref IdentityCenterAccountId, !Ref AWS::AccountId]
  HasOrganization: !Not [!Equals [!Ref OrganizationId, ""]]
  HasExternalId: !Not [!Equals [!Ref ExternalId, ""]]
  HasOperators: !Not [!Equals [!Ref OperatorRoleArns, ""]]

Resources:
  MemberRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Ref MemberRoleName
      Description: Lets eks-access-auditor read who has access to EKS clusters.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          # A role named as Principal must exist, and loses the trust when it is recreated.
          # A condition on its ARN avoids both problems.
          - Sid: TrustTheHub
            Effect: Allow
            Principal:
              AWS: !Sub arn:${AWS::Partition}:iam::${HubAccountId}:root
            Action:
              - sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn: !If
                  - HasOperators
                  - !Split [",", !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:role/${HubRoleName},${OperatorRoleArns}"]
                  - !Sub arn:${AWS::Partition}:iam::${HubAccountId}:role/${HubRoleName}
              StringEquals:
                aws:PrincipalAccount: !Ref HubAccountId
                aws:PrincipalOrgID: !If [HasOrganization, !Ref OrganizationId, !Ref AWS::NoValue]
                sts:ExternalId: !If [HasExternalId, !Ref ExternalId, !Ref AWS::NoValue]
      Policies:
        # After an edit, run infra/generate.py. Each action needs its reason, for docs/security.md.
        - PolicyName: read-account
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # IAM cannot limit these actions to a resource.
              - Sid: ListAccountWide
                Effect: Allow
                Action:
                  - cloudtrail:LookupEvents # See who changed an access entry.
                  - eks:ListClusters # Find the clusters.
                  - iam:GetAccountAuthorizationDetails # Find the roles and users, who can assume them, and what their policies allow.
                  - iam:ListRoles # Find the roles if their details cannot be read.
                  - iam:ListUsers # Find the users if their details cannot be read.
                Resource: "*"
              - Sid: ReadAwsPolicies
                Effect: Allow
                Action:
                  - iam:GetPolicy # Find the current version of an AWS managed policy.
                  - iam:GetPolicyVersion # Read that version.
                Resource: !Sub arn:${AWS::Partition}:iam::aws:policy/*
              - Sid: ListRegions
                Effect: Allow
                Action:
                  - account:ListRegions # Find the enabled Regions.
                Resource: !Sub arn:${AWS::Partition}:account::${AWS::AccountId}:account
              - Sid: ReadClusters
                Effect: Allow
                Action:
                  - eks:DescribeCluster # Read the mode, endpoint, CA and network settings.
                  - eks:ListAccessEntries # Find the access entries.
                  - eks:ListCapabilities # Find the capabilities.
                  - eks:ListFargateProfiles # Find the Fargate profiles.
                  - eks:ListIdentityProviderConfigs # Find the OIDC identity providers.
                  - eks:ListNodegroups # Find the node groups.
                  - eks:ListPodIdentityAssociations # Find the Pod Identity associations.
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*
              - Sid: ReadClusterParts
                Effect: Allow
                Action:
                  - eks:DescribeAccessEntry # Read each entry's groups.
                  - eks:DescribeCapability # Recognise the entries that EKS makes for capability roles.
                  - eks:DescribeFargateProfile # Learn which pod execution roles must be mapped.
                  - eks:DescribeIdentityProviderConfig # Learn which usernames and groups a provider can give.
                  - eks:DescribeNodegroup # Learn which node roles must be mapped, and the node group's health.
                  - eks:DescribePodIdentityAssociation # Learn which role a service account's pods get.
                  - eks:ListAssociatedAccessPolicies # Read each entry's policies and scopes.
                Resource:
                  - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:access-entry/*
                  - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:capability/*
                  - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:fargateprofile/*
                  - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:identityproviderconfig/*
                  - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:nodegroup/*
                  - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:podidentityassociation/*
              - Sid: ReadControlPlaneLogs
                Effect: Allow
                Action:
                  - logs:FilterLogEvents # See who changed aws-auth or RBAC and who signed in, and rebuild an unreachable aws-auth.
                Resource:
                  - !Sub arn:${AWS::Partition}:logs:*:${AWS::AccountId}:log-group:/aws/eks/*/cluster
                  - !Sub arn:${AWS::Partition}:logs:*:${AWS::AccountId}:log-group:/aws/eks/*/cluster:*
        - !If
          - ReadsPeople
          - PolicyName: read-people
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Sid: ReadIdentityCenter
                  Effect: Allow
                  Action:
                    - identitystore:ListGroupMemberships # Find the members of each assigned group.
                    - identitystore:ListGroups # Name the assigned groups.
                    - identitystore:ListUsers # Name the assigned users, and see who is disabled.
                    - sso:DescribePermissionSet # Match a permission set's name with a role's.
                    - sso:ListAccountAssignments # Find the groups and users of each mapped role.
                    - sso:ListInstances # Find the instance and its identity store.
                    - sso:ListPermissionSets # Find the permission sets.
                  Resource: "*"
          - !Ref AWS::NoValue
        - !If
          - InvokesRelays
          - PolicyName: invoke-relays
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Sid: InvokeRelays
                  Effect: Allow
                  Action:
                    - lambda:InvokeFunction # Read aws-auth and RBAC behind a private endpoint.
                  Resource: !Sub arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:eks-access-auditor-relay-vpc-*
          - !Ref AWS::NoValue

Outputs:
  MemberRoleArn:
    Description: The role that needs a grant in this account's clusters.
    Value: !GetAtt MemberRole.Arn
