AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: eks-access-auditor, which audits aws-auth and access entries across EKS clusters.

# Every parameter is optional. With none, the function audits its own account.
# docs/hub.md explains the parameters and docs/security.md the permissions.
# infra/generate.py writes the blocks marked "Generated". Edit the rest here.
Parameters:
  # What to scan
  OrganizationId:
    Type: String
    Default: ""
    AllowedPattern: "(o-[a-z0-9]{10,32})?"
    Description: Scan every active account of this organization.
  AccountIds:
    Type: String
    Default: ""
    AllowedPattern: '(\d{12}(,\d{12})*)?'
    Description: Scan only these accounts, comma-separated.
  Regions:
    Type: String
    Default: ""
    AllowedPattern: "([a-z0-9-]+(,[a-z0-9-]+)*)?"
    Description: Scan only these Regions, comma-separated. Empty means each account's enabled ones.
  Clusters:
    Type: String
    Default: ""
    Description: Scan only these clusters, comma-separated.
  ScanInterval:
    Type: String
    Default: 1h
    AllowedValues: [15m, 30m, 1h, 3h, 6h, 12h, 24h]
    Description: Time between full scans.
  WatchInterval:
    Type: String
    Default: 5m
    AllowedValues: [2m, 5m, 10m, 15m, "off"]
    Description: Time between the light passes that look for edits of aws-auth.
  ReportInterval:
    Type: String
    Default: ""
    AllowedPattern: '([1-9]\d{0,2}[hd])?'
    Description: Store reports only this often, such as 24h, and when a scan finds a change. If empty, the config file sets it, or else every scan stores them.
  ChangeAlertRegions:
    Type: String
    Default: ""
    AllowedPattern: "([a-z0-9-]+(,[a-z0-9-]+)*)?"
    Description: Rescan a cluster when its access changes in these Regions, comma-separated. Needs a CloudTrail trail.
  EnableRelays:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Read private clusters through the relays of infra/terraform/relay, and allow the roles to invoke those.
  UnusedAfter:
    Type: String
    Default: 90d
    AllowedPattern: '([1-9]\d{0,2}d)?'
    Description: Read sign-ins from the authenticator log, and report access unused for this long. If empty, the config file sets it, or else they are not read.
  IdentityCenterAccountId:
    Type: String
    Default: ""
    AllowedPattern: '(\d{12})?'
    Description: The account that administers Identity Center, to read the people behind its roles. Their names are then in snapshots and state.
  ConfigUrl:
    Type: String
    Default: ""
    AllowedPattern: "(s3://[^/]+/.+)?"
    Description: The s3:// URL of the config file.
  ExtraDeclaredUrls:
    Type: String
    Default: ""
    Description: Comma-separated s3:// prefixes of declared access, besides declared/ in the stack's bucket. Allow them in ExtraS3Arns.

  # Where to alert
  AlertOn:
    Type: String
    Default: ""
    AllowedValues: ["", info, low, medium, high, critical]
    Description: The lowest severity that alerts. If empty, the config file sets it, or else it is medium.
  AlertEmail:
    Type: String
    Default: ""
    AllowedPattern: '([^@\s,]+@[^@\s,]+)?'
    Description: An email address for alerts and alarms.
  SlackWebhookSecretArn:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+-[A-Za-z0-9]{6})?'
    ConstraintDescription: must be a secret's complete ARN, with its six-character suffix, and not the webhook URL
    Description: The Secrets Manager secret that holds a Slack webhook URL.
  EnableChatTopic:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Create a topic for Amazon Q Developer in chat applications.
  EnableSecurityHub:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Import findings into Security Hub in this account and Region.

  # What else the function may use
  ExtraTopicArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[^,\s]+(,arn:[^,\s]+)*)?'
    Description: Comma-separated SNS topics that routes in the config file name. * is a wildcard.
  ExtraSecretArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[^,\s]+(,arn:[^,\s]+)*)?'
    Description: Comma-separated secrets that routes in the config file name. * is a wildcard.
  ExtraS3Arns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[^,\s]+(,arn:[^,\s]+)*)?'
    Description: Comma-separated buckets to list and objects to read, for ExtraDeclaredUrls. * is a wildcard.
  ExtraKmsKeyArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[^,\s]+(,arn:[^,\s]+)*)?'
    Description: Comma-separated customer managed keys that encrypt your topics, secrets or objects.

  # Member accounts
  StackSetTargets:
    Type: String
    Default: ""
    AllowedPattern: "(r-[a-z0-9]{4,32}|ou-[a-z0-9-]+(,ou-[a-z0-9-]+)*)?"
    Description: Create the member role in every account under this root, or under these comma-separated organizational units.
  StackSetCallAs:
    Type: String
    Default: DELEGATED_ADMIN
    AllowedValues: [DELEGATED_ADMIN, SELF]
    Description: SELF if this is the management account.
  MemberRoleName:
    Type: String
    Default: EksAccessAuditor
    AllowedPattern: '[\w+=.@-]{1,64}'
    Description: The role that the function assumes in other accounts.
  HubRoleName:
    Type: String
    Default: EksAccessAuditorHub
    AllowedPattern: '[\w+=.@-]{1,64}'
    Description: The function's role. Member roles trust it by this name.
  ExternalId:
    Type: String
    Default: ""
    AllowedPattern: '([\w+=,.@:/-]{2,1224})?'
    Description: The external ID that member roles require.
  OperatorRoleArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:role/[^,\s]+(,arn:[a-z-]+:iam::\d{12}:role/[^,\s]+)*)?'
    Description: Comma-separated roles of this account that the StackSet's member roles also trust, for the CLI.

  # The function
  SubnetIds:
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?"
    Description: Run in these private subnets, comma-separated. They need a route to the AWS APIs.
  SecurityGroupIds:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?"
    Description: The function's security groups, comma-separated.
  ShardSize:
    Type: String
    Default: ""
    AllowedPattern: '([1-9]\d*)?'
    Description: Scan through Step Functions, this many accounts to an invocation. Empty scans in one invocation.
  MemorySize:
    Type: Number
    Default: 1769
    MinValue: 256
    MaxValue: 10240
    Description: Megabytes. Lambda gives CPU in proportion, one core at 1769.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Description: How long the function's logs are kept.
  ReportRetentionDays:
    Type: Number
    Default: 400
    MinValue: 1
    Description: How long each scan's reports and snapshot are kept.

Rules:
  StackSetNeedsOrganization:
    RuleCondition: !Not [!Equals [!Ref StackSetTargets, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref OrganizationId, ""]]
        AssertDescription: StackSetTargets needs OrganizationId.
  VpcNeedsBothLists:
    Assertions:
      - Assert: !Or
          - !And [!Equals [!Ref SubnetIds, ""], !Equals [!Ref SecurityGroupIds, ""]]
          - !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
        AssertDescription: Set both SubnetIds and SecurityGroupIds, or neither.

Mappings:
  # SilentHours covers two scans, so that one late scan raises no alarm.
  Intervals:
    15m: {Rate: rate(15 minutes), SilentHours: 1}
    30m: {Rate: rate(30 minutes), SilentHours: 2}
    1h: {Rate: rate(1 hour), SilentHours: 3}
    3h: {Rate: rate(3 hours), SilentHours: 7}
    6h: {Rate: rate(6 hours), SilentHours: 13}
    12h: {Rate: rate(12 hours), SilentHours: 25}
    24h: {Rate: rate(24 hours), SilentHours: 49}
  WatchIntervals:
    2m: {Rate: rate(2 minutes)}
    5m: {Rate: rate(5 minutes)}
    10m: {Rate: rate(10 minutes)}
    15m: {Rate: rate(15 minutes)}
    # Never used, but CloudFormation looks it up before it drops the schedule.
    "off": {Rate: rate(1 day)}

Conditions:
  InvokesRelays: !Equals [!Ref EnableRelays, "true"]
  ReadsPeople: !Equals [!Ref IdentityCenterAccountId, !Ref AWS::AccountId]
  HasWatch: !Not [!Equals [!Ref WatchInterval, "off"]]
  HasOrganization: !Not [!Equals [!Ref OrganizationId, ""]]
  HasAccountIds: !Not [!Equals [!Ref AccountIds, ""]]
  HasMembers: !Or [!Condition HasOrganization, !Condition HasAccountIds]
  HasChangeAlerts: !Not [!Equals [!Ref ChangeAlertRegions, ""]]
  HasMemberChangeAlerts: !And [!Condition HasChangeAlerts, !Condition HasMembers]
  HasConfig: !Not [!Equals [!Ref ConfigUrl, ""]]
  HasExtraDeclared: !Not [!Equals [!Ref ExtraDeclaredUrls, ""]]
  HasEmail: !Not [!Equals [!Ref AlertEmail, ""]]
  HasSlack: !Not [!Equals [!Ref SlackWebhookSecretArn, ""]]
  HasChat: !Equals [!Ref EnableChatTopic, "true"]
  HasSecurityHub: !Equals [!Ref EnableSecurityHub, "true"]
  HasExtraTopics: !Not [!Equals [!Ref ExtraTopicArns, ""]]
  HasExtraSecrets: !Not [!Equals [!Ref ExtraSecretArns, ""]]
  HasExtraS3: !Not [!Equals [!Ref ExtraS3Arns, ""]]
  HasExtraKeys: !Not [!Equals [!Ref ExtraKmsKeyArns, ""]]
  HasStackSet: !Not [!Equals [!Ref StackSetTargets, ""]]
  HasForwardingStackSet: !And [!Condition HasStackSet, !Condition HasChangeAlerts]
  HasVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  IsSharded: !Not [!Equals [!Ref ShardSize, ""]]

Resources:
  # The function

  Function:
    Type: AWS::Serverless::Function
    Metadata:
      # SAM cannot pass Cargo features. They are in Cargo.toml, under package.metadata.lambda.build.
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: eks-access-auditor-lambda
    Properties:
      FunctionName: !Ref AWS::StackName
      Description: Audits who has access to EKS clusters.
      CodeUri: .
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [x86_64]
      MemorySize: !Ref MemorySize
      Timeout: 900
      # Reports are written to /tmp and uploaded from there.
      EphemeralStorage:
        Size: !If [IsSharded, 4096, 1024]
      Role: !GetAtt HubRole.Arn
      LoggingConfig:
        LogGroup: !Ref LogGroup
      VpcConfig: !If
        - HasVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      EventInvokeConfig:
        MaximumRetryAttempts: 1
        MaximumEventAgeInSeconds: 3600
        DestinationConfig:
          OnFailure:
            Type: SQS
            Destination: !GetAtt FailedScanQueue.Arn
      Environment:
        # A variable overrides the config file, and an empty one counts as unset.
        Variables:
          AUDITOR_ORG: !If [HasOrganization, "true", ""]
          AUDITOR_ACCOUNTS: !Ref AccountIds
          AUDITOR_REGIONS: !Ref Regions
          AUDITOR_CLUSTERS: !Ref Clusters
          AUDITOR_ROLE_NAME: !Ref MemberRoleName
          AUDITOR_EXTERNAL_ID: !Ref ExternalId
          AUDITOR_UNUSED_AFTER: !Ref UnusedAfter
          AUDITOR_IDENTITY_CENTER: !Ref IdentityCenterAccountId
          AUDITOR_CONFIG: !Ref ConfigUrl
          AUDITOR_STATE: !Sub s3://${Bucket}/state
          AUDITOR_REPORTS: !Sub s3://${Bucket}/reports
          AUDITOR_REPORT_EVERY: !Ref ReportInterval
          AUDITOR_SHARDS: !If [IsSharded, !Sub "s3://${Bucket}/shards", ""]
          AUDITOR_SHARD_SIZE: !Ref ShardSize
          AUDITOR_SNAPSHOTS: !Sub s3://${Bucket}/snapshots/
          AUDITOR_DECLARED: !If
            - HasExtraDeclared
            - !Sub s3://${Bucket}/declared/,${ExtraDeclaredUrls}
            - !Sub s3://${Bucket}/declared/
          AUDITOR_TOPIC_ARN: !Ref FindingsTopic
          AUDITOR_EMAIL_TOPIC_ARN: !If [HasEmail, !Ref EmailTopic, ""]
          AUDITOR_CHAT_TOPIC_ARN: !If [HasChat, !Ref ChatTopic, ""]
          AUDITOR_SLACK_WEBHOOK: !Ref SlackWebhookSecretArn
          AUDITOR_SECURITY_HUB: !If [HasSecurityHub, "true", ""]
          AUDITOR_ALERT_ON: !Ref AlertOn
          AUDITOR_PRIVATE_ENDPOINTS: !If [InvokesRelays, relay, !If [HasVpc, "", skip]]

  LogGroup:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  HubRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Ref HubRoleName
      Description: The role of the eks-access-auditor function.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action:
              - sts:AssumeRole
      Policies:
        # Generated from infra/member-role.yaml. The function reads its own account with this role.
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
        # Generated from infra/member-role.yaml.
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
        # Generated from infra/member-role.yaml.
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
        # The other calls that the function makes.
        - PolicyName: run-audit
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasOrganization
                - Sid: ReadOrganization
                  Effect: Allow
                  Action:
                    - organizations:DescribePolicy
                    - organizations:ListAccounts
                    - organizations:ListOrganizationalUnitsForParent
                    - organizations:ListPolicies
                    - organizations:ListPoliciesForTarget
                    - organizations:ListRoots
                    - organizations:ListTargetsForPolicy
                  Resource: "*"
                - !Ref AWS::NoValue
              - !If
                - HasMembers
                - Sid: AssumeMemberRole
                  Effect: Allow
                  Action:
                    - sts:AssumeRole
                  Resource: !Sub arn:${AWS::Partition}:iam::*:role/${MemberRoleName}
                  Condition:
                    StringEquals: !If
                      - HasOrganization
                      - aws:ResourceOrgID: !Ref OrganizationId
                      - aws:ResourceAccount: !Split [",", !Ref AccountIds]
                - !Ref AWS::NoValue
              # Not limited to a prefix, or S3 would answer 403 instead of 404 for a missing key.
              - Sid: ListBucket
                Effect: Allow
                Action:
                  - s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Sid: ReadObjects
                Effect: Allow
                Action:
                  - s3:GetObject
                Resource:
                  - !Sub ${Bucket.Arn}/declared/*
                  - !Sub ${Bucket.Arn}/shards/*
                  - !Sub ${Bucket.Arn}/snapshots/*
                  - !Sub ${Bucket.Arn}/state/*
              - Sid: WriteObjects
                Effect: Allow
                Action:
                  - s3:PutObject
                Resource:
                  - !Sub ${Bucket.Arn}/reports/*
                  - !Sub ${Bucket.Arn}/shards/*
                  - !Sub ${Bucket.Arn}/state/*
              - Sid: DeleteExpiredState
                Effect: Allow
                Action:
                  - s3:DeleteObject
                Resource:
                  - !Sub ${Bucket.Arn}/state/clusters/*
              - !If
                - HasConfig
                - Sid: ReadConfig
                  Effect: Allow
                  Action:
                    - s3:GetObject
                  Resource: !Sub
                    - arn:${AWS::Partition}:s3:::${Object}
                    - Object: !Join ["", !Split ["s3://", !Ref ConfigUrl]]
                - !Ref AWS::NoValue
              - !If
                - HasExtraS3
                - Sid: ReadExtraObjects
                  Effect: Allow
                  Action:
                    - s3:GetObject
                    - s3:ListBucket
                  Resource: !Split [",", !Ref ExtraS3Arns]
                - !Ref AWS::NoValue
              - Sid: Publish
                Effect: Allow
                Action:
                  - sns:Publish
                Resource:
                  - !Ref FindingsTopic
                  - !If [HasEmail, !Ref EmailTopic, !Ref AWS::NoValue]
                  - !If [HasChat, !Ref ChatTopic, !Ref AWS::NoValue]
              - !If
                - HasExtraTopics
                - Sid: PublishToExtraTopics
                  Effect: Allow
                  Action:
                    - sns:Publish
                  Resource: !Split [",", !Ref ExtraTopicArns]
                - !Ref AWS::NoValue
              - !If
                - HasSlack
                - Sid: ReadSlackWebhook
                  Effect: Allow
                  Action:
                    - secretsmanager:GetSecretValue
                  Resource: !Ref SlackWebhookSecretArn
                - !Ref AWS::NoValue
              - !If
                - HasExtraSecrets
                - Sid: ReadExtraSecrets
                  Effect: Allow
                  Action:
                    - secretsmanager:GetSecretValue
                  Resource: !Split [",", !Ref ExtraSecretArns]
                - !Ref AWS::NoValue
              - !If
                - HasSecurityHub
                - Sid: ImportFindings
                  Effect: Allow
                  Action:
                    - securityhub:BatchImportFindings
                  Resource: !Sub arn:${AWS::Partition}:securityhub:${AWS::Region}:${AWS::AccountId}:product/${AWS::AccountId}/default
                - !Ref AWS::NoValue
        # Calls that AWS services make with this role. The function's code makes none of them.
        - PolicyName: aws-on-behalf
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: WriteLogs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt LogGroup.Arn
              - Sid: RecordFailedScans
                Effect: Allow
                Action:
                  - sqs:SendMessage
                Resource: !GetAtt FailedScanQueue.Arn
              - Sid: EncryptAlerts
                Effect: Allow
                Action:
                  - kms:Decrypt
                  - kms:GenerateDataKey*
                Resource: !GetAtt TopicKey.Arn
              - !If
                - HasExtraKeys
                - Sid: UseExtraKeys
                  Effect: Allow
                  Action:
                    - kms:Decrypt
                    - kms:GenerateDataKey*
                  Resource: !Split [",", !Ref ExtraKmsKeyArns]
                  Condition:
                    StringLike:
                      kms:ViaService: [s3.*, secretsmanager.*, sns.*]
                - !Ref AWS::NoValue
              - !If
                - HasChangeAlerts
                - Sid: ReceiveChanges
                  Effect: Allow
                  Action:
                    - sqs:DeleteMessage
                    - sqs:GetQueueAttributes
                    - sqs:ReceiveMessage
                  Resource: !GetAtt ChangeQueue.Arn
                - !Ref AWS::NoValue
              - !If
                - HasVpc
                - Sid: JoinVpc
                  Effect: Allow
                  Action:
                    - ec2:AssignPrivateIpAddresses
                    - ec2:CreateNetworkInterface
                    - ec2:DeleteNetworkInterface
                    - ec2:DescribeNetworkInterfaces
                    - ec2:DescribeSubnets
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                  # Lambda needs these on every resource. The condition stops the function's code from using them.
                  Condition:
                    ArnNotEquals:
                      lambda:SourceFunctionArn: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}
                - !Ref AWS::NoValue

  # Storage

  Bucket:
    Type: AWS::S3::Bucket
    # The reports are compliance evidence, so they are kept when the stack is deleted.
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      OwnershipControls:
        Rules:
          - ObjectOwnership: BucketOwnerEnforced
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      VersioningConfiguration:
        Status: Enabled
      LifecycleConfiguration:
        Rules:
          - Id: old-versions
            Status: Enabled
            NoncurrentVersionExpiration: {NoncurrentDays: 30}
            ExpiredObjectDeleteMarker: true
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}
          - Id: reports
            Status: Enabled
            Prefix: reports/
            ExpirationInDays: !Ref ReportRetentionDays
          - Id: shards
            Status: Enabled
            Prefix: shards/
            ExpirationInDays: 3
            NoncurrentVersionExpiration: {NoncurrentDays: 1}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: RequireTls
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource:
              - !GetAtt Bucket.Arn
              - !Sub ${Bucket.Arn}/*
            Condition:
              Bool:
                aws:SecureTransport: "false"

  # Topics

  # CloudWatch alarms cannot publish to a topic under the AWS managed key, alias/aws/sns.
  TopicKey:
    Type: AWS::KMS::Key
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      Description: !Sub Encrypts the topics of ${AWS::StackName}.
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Sid: DelegateToIam
            Effect: Allow
            Principal:
              AWS: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:root
            Action: kms:*
            Resource: "*"
          - Sid: LetAlarmsPublish
            Effect: Allow
            Principal:
              Service: cloudwatch.amazonaws.com
            Action:
              - kms:Decrypt
              - kms:GenerateDataKey*
            Resource: "*"
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId

  FindingsTopic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Sub ${AWS::StackName}-findings
      KmsMasterKeyId: !Ref TopicKey

  EmailTopic:
    Type: AWS::SNS::Topic
    Condition: HasEmail
    Properties:
      TopicName: !Sub ${AWS::StackName}-email
      DisplayName: EKS access auditor
      KmsMasterKeyId: !Ref TopicKey

  EmailSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties:
      TopicArn: !Ref EmailTopic
      Protocol: email
      Endpoint: !Ref AlertEmail

  ChatTopic:
    Type: AWS::SNS::Topic
    Condition: HasChat
    Properties:
      TopicName: !Sub ${AWS::StackName}-chat
      KmsMasterKeyId: !Ref TopicKey

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Sub ${AWS::StackName}-alarms
      KmsMasterKeyId: !Ref TopicKey

  # Alarms

  # CloudWatch tells the email and chat topics of an alarm itself. This function tells the other
  # destinations, and tells all of them of a recovery. It stays outside the VPC, so that a broken
  # network cannot silence it. Put no alarm on it: each failure to forward would raise another.
  AlarmFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: eks-access-auditor-lambda
    Properties:
      Description: Forwards the alarms of eks-access-auditor to its destinations.
      CodeUri: .
      Handler: alarms
      Runtime: provided.al2023
      Architectures: [x86_64]
      MemorySize: 256
      Timeout: 120
      Role: !GetAtt AlarmRole.Arn
      LoggingConfig:
        LogGroup: !Ref LogGroup
      Environment:
        Variables:
          AUDITOR_CONFIG: !Ref ConfigUrl
          AUDITOR_TOPIC_ARN: !Ref FindingsTopic
          AUDITOR_EMAIL_TOPIC_ARN: !If [HasEmail, !Ref EmailTopic, ""]
          AUDITOR_CHAT_TOPIC_ARN: !If [HasChat, !Ref ChatTopic, ""]
          AUDITOR_SLACK_WEBHOOK: !Ref SlackWebhookSecretArn
          AUDITOR_DIRECT_ALARM_TOPICS: !Join
            - ","
            - - !If [HasEmail, !Ref EmailTopic, ""]
              - !If [HasChat, !Ref ChatTopic, ""]

  AlarmRole:
    Type: AWS::IAM::Role
    Properties:
      Description: The role of the function that forwards the alarms of eks-access-auditor.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action:
              - sts:AssumeRole
      Policies:
        - PolicyName: forward-alarms
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !If
                - HasConfig
                - Sid: ReadConfig
                  Effect: Allow
                  Action:
                    - s3:GetObject
                  Resource: !Sub
                    - arn:${AWS::Partition}:s3:::${Object}
                    - Object: !Join ["", !Split ["s3://", !Ref ConfigUrl]]
                - !Ref AWS::NoValue
              - Sid: Publish
                Effect: Allow
                Action:
                  - sns:Publish
                Resource:
                  - !Ref FindingsTopic
                  - !If [HasEmail, !Ref EmailTopic, !Ref AWS::NoValue]
                  - !If [HasChat, !Ref ChatTopic, !Ref AWS::NoValue]
              - !If
                - HasExtraTopics
                - Sid: PublishToExtraTopics
                  Effect: Allow
                  Action:
                    - sns:Publish
                  Resource: !Split [",", !Ref ExtraTopicArns]
                - !Ref AWS::NoValue
              - !If
                - HasSlack
                - Sid: ReadSlackWebhook
                  Effect: Allow
                  Action:
                    - secretsmanager:GetSecretValue
                  Resource: !Ref SlackWebhookSecretArn
                - !Ref AWS::NoValue
              - !If
                - HasExtraSecrets
                - Sid: ReadExtraSecrets
                  Effect: Allow
                  Action:
                    - secretsmanager:GetSecretValue
                  Resource: !Split [",", !Ref ExtraSecretArns]
                - !Ref AWS::NoValue
        # Calls that AWS services make with this role. The function's code makes none of them.
        - PolicyName: aws-on-behalf
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: WriteLogs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt LogGroup.Arn
              - Sid: EncryptAlerts
                Effect: Allow
                Action:
                  - kms:Decrypt
                  - kms:GenerateDataKey*
                Resource: !GetAtt TopicKey.Arn
              - !If
                - HasExtraKeys
                - Sid: UseExtraKeys
                  Effect: Allow
                  Action:
                    - kms:Decrypt
                    - kms:GenerateDataKey*
                  Resource: !Split [",", !Ref ExtraKmsKeyArns]
                  Condition:
                    StringLike:
                      kms:ViaService: [s3.*, secretsmanager.*, sns.*]
                - !Ref AWS::NoValue

  AlarmPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref AlarmFunction
      Action: lambda:InvokeFunction
      Principal: sns.amazonaws.com
      SourceArn: !Ref AlarmTopic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    DependsOn: AlarmPermission
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: lambda
      Endpoint: !GetAtt AlarmFunction.Arn

  # Full scans

  # Created last. The first scan starts when this exists and writes to the bucket, and a rollback
  # cannot delete a bucket that holds objects. ScanMissingAlarm lists the other dependencies.
  Schedule:
    Type: AWS::Scheduler::Schedule
    DependsOn: ScanMissingAlarm
    Metadata:
      ConditionalDependencies:
        - !If [HasChangeAlerts, !Ref ChangeMapping, ""]
    Properties:
      Description: Starts a full scan.
      ScheduleExpression: !FindInMap [Intervals, !Ref ScanInterval, Rate]
      FlexibleTimeWindow:
        Mode: "OFF"
      Target:
        Arn: !If [IsSharded, !Ref StateMachine, !GetAtt Function.Arn]
        RoleArn: !GetAtt ScheduleRole.Arn
        Input: "{}"
        RetryPolicy:
          MaximumEventAgeInSeconds: 900
          MaximumRetryAttempts: 10

  ScheduleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: scheduler.amazonaws.com
            Action:
              - sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
      Policies:
        - PolicyName: start-scan
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - lambda:InvokeFunction
                Resource: !GetAtt Function.Arn
              - !If
                - IsSharded
                - Effect: Allow
                  Action:
                    - states:StartExecution
                  Resource: !Ref StateMachine
                - !Ref AWS::NoValue

  StateMachine:
    Type: AWS::Serverless::StateMachine
    Condition: IsSharded
    Properties:
      Name: !Ref AWS::StackName
      DefinitionUri: infra/state-machine.asl.json
      DefinitionSubstitutions:
        FunctionArn: !GetAtt Function.Arn
        Partition: !Ref AWS::Partition
      Role: !GetAtt StateMachineRole.Arn

  StateMachineRole:
    Type: AWS::IAM::Role
    Condition: IsSharded
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: states.amazonaws.com
            Action:
              - sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
      Policies:
        - PolicyName: run-shards
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - lambda:InvokeFunction
                Resource: !GetAtt Function.Arn
              # A Distributed Map runs each shard as a child execution of the same machine.
              - Effect: Allow
                Action:
                  - states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}
              - Effect: Allow
                Action:
                  - states:DescribeExecution
                  - states:StopExecution
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}:*
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}/*

  FailedScanQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  # Lambda's own metric also counts timeouts and crashes, which the function cannot report.
  ScanFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    DependsOn: AlarmSubscription
    Properties:
      AlarmName: !Sub ${AWS::StackName}-scan-failed
      AlarmDescription: !Sub A scan failed, or could not save its state or deliver its alerts. Search the log group ${LogGroup} for ERROR, which gives the cause and the fix, or for a timeout.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - {Name: FunctionName, Value: !Ref Function}
      Statistic: Sum
      # Lambda timestamps an error with the start of its invocation, up to 900 seconds earlier.
      Period: 3600
      # Spans two scans, so that watch passes that succeed do not reset it between failed ones.
      EvaluationPeriods: !FindInMap [Intervals, !Ref ScanInterval, SilentHours]
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      # Keeps the alarm state between scans, so that a persistent failure notifies once.
      TreatMissingData: ignore
      AlarmActions:
        - !Ref AlarmTopic
        - !If [HasEmail, !Ref EmailTopic, !Ref AWS::NoValue]
        - !If [HasChat, !Ref ChatTopic, !Ref AWS::NoValue]
      OKActions: [!Ref AlarmTopic]

  # Created after every resource except the function's two triggers, Schedule and ChangeMapping,
  # which depend on it. List a new resource here unless a listed one refers to it.
  ScanMissingAlarm:
    Type: AWS::CloudWatch::Alarm
    # SAM generates FunctionEventInvokeConfig from the function's EventInvokeConfig.
    DependsOn: [BucketPolicy, FunctionEventInvokeConfig, ScanFailedAlarm, ScheduleRole]
    Metadata:
      # DependsOn takes no !If and must not name an absent resource. A reference also sets the order.
      ConditionalDependencies:
        - !If [HasEmail, !Ref EmailSubscription, ""]
        - !If [HasWatch, !Ref WatchMissingAlarm, ""]
        - !If [HasChangeAlerts, !Ref ChangeFailedAlarm, ""]
        - !If [HasChangeAlerts, !Ref ChangeQueuePolicy, ""]
        - !If [HasMemberChangeAlerts, !Ref EventBusPolicy, ""]
        - !If [HasStackSet, !Ref MemberRoleStackSet, ""]
        - !If [HasForwardingStackSet, !Ref EventForwardingStackSet, ""]
    Properties:
      AlarmName: !Sub ${AWS::StackName}-scan-missing
      AlarmDescription: !Sub No full scan has succeeded for two intervals, so changes of access may go unreported. Check that the schedule is enabled, and search the log group ${LogGroup} for ERROR. On a new stack, this clears after the first scan.
      Metrics:
        # Without FILL, CloudWatch looks further back for data and the alarm comes late.
        - {Id: filled, Expression: "FILL(completed, 0)", Label: Completed scans, ReturnData: true}
        - Id: completed
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: EksAccessAuditor
              MetricName: ScanCompleted
              Dimensions:
                - {Name: FunctionName, Value: !Ref Function}
            Stat: Sum
            Period: 3600
      EvaluationPeriods: !FindInMap [Intervals, !Ref ScanInterval, SilentHours]
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions:
        - !Ref AlarmTopic
        - !If [HasEmail, !Ref EmailTopic, !Ref AWS::NoValue]
        - !If [HasChat, !Ref ChatTopic, !Ref AWS::NoValue]
      OKActions: [!Ref AlarmTopic]

  # The watch pass

  # It writes nothing before the first full scan, so it need not be created last.
  WatchSchedule:
    Type: AWS::Scheduler::Schedule
    Condition: HasWatch
    Properties:
      Description: Looks for edits of aws-auth.
      ScheduleExpression: !FindInMap [WatchIntervals, !Ref WatchInterval, Rate]
      FlexibleTimeWindow:
        Mode: "OFF"
      Target:
        Arn: !GetAtt Function.Arn
        RoleArn: !GetAtt ScheduleRole.Arn
        Input: '{"step": "watch"}'
        # A pass that could not start is not worth starting late: the next one is due.
        RetryPolicy:
          MaximumEventAgeInSeconds: 60
          MaximumRetryAttempts: 0

  WatchMissingAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasWatch
    DependsOn: [AlarmSubscription, WatchSchedule]
    Properties:
      AlarmName: !Sub ${AWS::StackName}-watch-missing
      AlarmDescription: !Sub No watch pass has succeeded for 45 minutes, so edits of aws-auth wait for the next full scan. Check that the watch schedule is enabled, and search the log group ${LogGroup} for ERROR and "not checked". On a new stack, this clears after the first scan.
      Metrics:
        - {Id: filled, Expression: "FILL(completed, 0)", Label: Completed passes, ReturnData: true}
        - Id: completed
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: EksAccessAuditor
              MetricName: WatchCompleted
              Dimensions:
                - {Name: FunctionName, Value: !Ref Function}
            Stat: Sum
            Period: 900
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions:
        - !Ref AlarmTopic
        - !If [HasEmail, !Ref EmailTopic, !Ref AWS::NoValue]
        - !If [HasChat, !Ref ChatTopic, !Ref AWS::NoValue]
      OKActions: [!Ref AlarmTopic]

  # Alerts on change

  # A separate bus, so that other accounts' events cannot match rules on the default bus.
  EventBus:
    Type: AWS::Events::EventBus
    Condition: HasChangeAlerts
    Properties:
      Name: !Ref AWS::StackName

  EventBusPolicy:
    Type: AWS::Events::EventBusPolicy
    Condition: HasMemberChangeAlerts
    Properties:
      EventBusName: !Ref EventBus
      StatementId: AcceptMemberEvents
      Statement:
        Effect: Allow
        Principal: "*"
        Action: events:PutEvents
        Resource: !GetAtt EventBus.Arn
        Condition:
          StringEquals: !If
            - HasOrganization
            - aws:PrincipalOrgID: !Ref OrganizationId
            - aws:PrincipalAccount: !Split [",", !Ref AccountIds]

  ForwardedChangeRule:
    Type: AWS::Events::Rule
    Condition: HasChangeAlerts
    Properties:
      Description: Queues the EKS access changes that other accounts and Regions forward.
      EventBusName: !Ref EventBus
      EventPattern:
        source: [aws.eks]
        detail-type: [AWS API Call via CloudTrail]
      Targets:
        - {Id: queue, Arn: !GetAtt ChangeQueue.Arn}

  LocalChangeRule:
    Type: AWS::Events::Rule
    Condition: HasChangeAlerts
    Properties:
      Description: Queues the EKS access changes of this account and Region.
      # Generated from infra/event-forwarding.yaml.
      EventPattern:
        source: [aws.eks]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventSource: [eks.amazonaws.com]
          errorCode: [{exists: false}]
          eventName:
            - AssociateAccessPolicy
            - CreateAccessEntry
            - CreateFargateProfile
            - CreateNodegroup
            - DeleteAccessEntry
            - DeleteFargateProfile
            - DeleteNodegroup
            - DisassociateAccessPolicy
            - UpdateAccessEntry
            - UpdateClusterConfig
      Targets:
        - {Id: queue, Arn: !GetAtt ChangeQueue.Arn}

  ChangeQueue:
    Type: AWS::SQS::Queue
    Condition: HasChangeAlerts
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      # Waits for the change to take effect, and for other events from the same Terraform apply.
      DelaySeconds: 60
      # The function's timeout plus the batching window. It is also the wait before a cluster that
      # is still changing is read again, so six receives cover an update of 80 minutes. Lambda
      # recommends six times the timeout, for throttling, which would make that wait 91 minutes.
      VisibilityTimeout: 960
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt FailedChangeQueue.Arn
        maxReceiveCount: 6
      MessageRetentionPeriod: 86400
      SqsManagedSseEnabled: true

  ChangeQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasChangeAlerts
    Properties:
      Queues: [!Ref ChangeQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: events.amazonaws.com
            Action:
              - sqs:SendMessage
            Resource: !GetAtt ChangeQueue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: [!GetAtt ForwardedChangeRule.Arn, !GetAtt LocalChangeRule.Arn]

  ChangeMapping:
    Type: AWS::Lambda::EventSourceMapping
    Condition: HasChangeAlerts
    # A rescan writes to the bucket too, so changes stay queued until the rest of the stack exists.
    DependsOn: ScanMissingAlarm
    Properties:
      FunctionName: !Ref Function
      EventSourceArn: !GetAtt ChangeQueue.Arn
      BatchSize: 500
      MaximumBatchingWindowInSeconds: 60
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig:
        MaximumConcurrency: 2

  FailedChangeQueue:
    Type: AWS::SQS::Queue
    Condition: HasChangeAlerts
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      MessageRetentionPeriod: 345600
      SqsManagedSseEnabled: true

  ChangeFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasChangeAlerts
    Properties:
      AlarmName: !Sub ${AWS::StackName}-change-failed
      AlarmDescription: !Sub A changed cluster could not be rescanned and waits for the next full scan. Find the cause in the log group ${LogGroup}, then purge the queue ${FailedChangeQueue.QueueName} to clear this alarm.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - {Name: QueueName, Value: !GetAtt FailedChangeQueue.QueueName}
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions:
        - !Ref AlarmTopic
        - !If [HasEmail, !Ref EmailTopic, !Ref AWS::NoValue]
        - !If [HasChat, !Ref ChatTopic, !Ref AWS::NoValue]
      OKActions: [!Ref AlarmTopic]

  # Member accounts

  MemberRoleStackSet:
    Type: AWS::CloudFormation::StackSet
    Condition: HasStackSet
    Properties:
      StackSetName: !Sub ${AWS::StackName}-member-role
      Description: The read-only role that eks-access-auditor assumes.
      PermissionModel: SERVICE_MANAGED
      CallAs: !Ref StackSetCallAs
      Capabilities: [CAPABILITY_NAMED_IAM]
      AutoDeployment: {Enabled: true, RetainStacksOnAccountRemoval: false}
      ManagedExecution: {Active: true}
      # A failure in one account must not roll back the others. Each scan reports it as a gap.
      OperationPreferences: {FailureTolerancePercentage: 100, MaxConcurrentPercentage: 100}
      StackInstancesGroup:
        - DeploymentTargets:
            OrganizationalUnitIds: !Split [",", !Ref StackSetTargets]
          Regions: [!Ref AWS::Region]
      Parameters:
        - {ParameterKey: HubAccountId, ParameterValue: !Ref AWS::AccountId}
        - {ParameterKey: OrganizationId, ParameterValue: !Ref OrganizationId}
        - {ParameterKey: HubRoleName, ParameterValue: !Ref HubRoleName}
        - {ParameterKey: MemberRoleName, ParameterValue: !Ref MemberRoleName}
        - {ParameterKey: ExternalId, ParameterValue: !Ref ExternalId}
        - {ParameterKey: OperatorRoleArns, ParameterValue: !Ref OperatorRoleArns}
        - {ParameterKey: IdentityCenterAccountId, ParameterValue: !Ref IdentityCenterAccountId}
        - {ParameterKey: EnableRelays, ParameterValue: !Ref EnableRelays}
      # Generated from infra/member-role.yaml.
      TemplateBody: |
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

  EventForwardingStackSet:
    Type: AWS::CloudFormation::StackSet
    Condition: HasForwardingStackSet
    Properties:
      StackSetName: !Sub ${AWS::StackName}-event-forwarding
      Description: Forwards EKS access changes to eks-access-auditor.
      PermissionModel: SERVICE_MANAGED
      CallAs: !Ref StackSetCallAs
      Capabilities: [CAPABILITY_IAM]
      AutoDeployment: {Enabled: true, RetainStacksOnAccountRemoval: false}
      ManagedExecution: {Active: true}
      # Some accounts deny some Regions. Full scans still cover what is not forwarded.
      OperationPreferences: {FailureTolerancePercentage: 100, MaxConcurrentPercentage: 100, RegionConcurrencyType: PARALLEL}
      StackInstancesGroup:
        - DeploymentTargets:
            OrganizationalUnitIds: !Split [",", !Ref StackSetTargets]
          Regions: !Split [",", !Ref ChangeAlertRegions]
      Parameters:
        - {ParameterKey: HubEventBusArn, ParameterValue: !GetAtt EventBus.Arn}
      # Generated from infra/event-forwarding.yaml.
      TemplateBody: |
        AWSTemplateFormatVersion: "2010-09-09"
        Description: Forwards the EKS access changes of this account and Region to eks-access-auditor.

        Parameters:
          HubEventBusArn:
            Type: String
            AllowedPattern: 'arn:[a-z-]+:events:[a-z0-9-]+:\d{12}:event-bus/.+'
            Description: The EventBusArn output of the hub stack.

        Conditions:
          # The hub stack watches its own account and Region itself.
          IsOutsideHub: !Or
            - !Not [!Equals [!Select [3, !Split [":", !Ref HubEventBusArn]], !Ref AWS::Region]]
            - !Not [!Equals [!Select [4, !Split [":", !Ref HubEventBusArn]], !Ref AWS::AccountId]]

        Resources:
          # Unnamed, because role names are global and every Region gets this stack.
          ForwardingRole:
            Type: AWS::IAM::Role
            Condition: IsOutsideHub
            Properties:
              AssumeRolePolicyDocument:
                Version: "2012-10-17"
                Statement:
                  - Effect: Allow
                    Principal:
                      Service: events.amazonaws.com
                    Action:
                      - sts:AssumeRole
                    Condition:
                      StringEquals:
                        aws:SourceAccount: !Ref AWS::AccountId
              Policies:
                - PolicyName: forward-events
                  PolicyDocument:
                    Version: "2012-10-17"
                    Statement:
                      - Effect: Allow
                        Action:
                          - events:PutEvents
                        Resource: !Ref HubEventBusArn

          ForwardingRule:
            Type: AWS::Events::Rule
            Condition: IsOutsideHub
            Properties:
              Description: Sends EKS access changes to eks-access-auditor.
              EventPattern:
                source: [aws.eks]
                detail-type: [AWS API Call via CloudTrail]
                detail:
                  eventSource: [eks.amazonaws.com]
                  errorCode: [{exists: false}]
                  eventName:
                    - AssociateAccessPolicy
                    - CreateAccessEntry
                    - CreateFargateProfile
                    - CreateNodegroup
                    - DeleteAccessEntry
                    - DeleteFargateProfile
                    - DeleteNodegroup
                    - DisassociateAccessPolicy
                    - UpdateAccessEntry
                    - UpdateClusterConfig
              Targets:
                - Id: hub
                  Arn: !Ref HubEventBusArn
                  RoleArn: !GetAtt ForwardingRole.Arn

Outputs:
  HubRoleArn:
    Description: The role that needs a grant in this account's clusters.
    Value: !GetAtt HubRole.Arn
  FunctionName:
    Description: Invoke it with {} to scan now.
    Value: !Ref Function
  BucketName:
    Description: Holds state/, reports/, declared/, snapshots/ and shards/.
    Value: !Ref Bucket
  FindingsTopicArn:
    Description: Receives every alert and alarm as JSON.
    Value: !Ref FindingsTopic
  EmailTopicArn:
    Condition: HasEmail
    Description: Receives alerts as text, and the alarms.
    Value: !Ref EmailTopic
  ChatTopicArn:
    Condition: HasChat
    Description: Add it to a channel in Amazon Q Developer in chat applications.
    Value: !Ref ChatTopic
  AlarmTopicArn:
    Description: Receives CloudWatch's own notifications of the alarms, and of their return to OK.
    Value: !Ref AlarmTopic
  AlarmRoleArn:
    Description: The role that forwards alarms. A topic, secret or config file in another account must allow it.
    Value: !GetAtt AlarmRole.Arn
  FailedScanQueueUrl:
    Description: Holds the error of each scheduled invocation that failed twice.
    Value: !Ref FailedScanQueue
  EventBusArn:
    Condition: HasChangeAlerts
    Description: The HubEventBusArn parameter of infra/event-forwarding.yaml.
    Value: !GetAtt EventBus.Arn
  StateMachineArn:
    Condition: IsSharded
    Description: Start it with {} to run a sharded scan now.
    Value: !Ref StateMachine
