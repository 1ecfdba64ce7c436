# GovCloud, so that a hard-coded partition fails.
mock_provider "aws" {
  mock_data "aws_partition" {
    defaults = { partition = "aws-us-gov" }
  }

  mock_data "aws_caller_identity" {
    defaults = { account_id = "222222222222" }
  }
}

variables {
  hub_account_id = "111111111111"
}

run "trusts_only_the_hub_role_by_default" {
  command = plan

  assert {
    condition     = aws_iam_role.this.name == "EksAccessAuditor"
    error_message = "The default name must be the one that the auditor assumes."
  }

  assert {
    condition = jsondecode(aws_iam_role.this.assume_role_policy).Statement == [{
      Sid       = "TrustTheHub"
      Effect    = "Allow"
      Principal = { AWS = "arn:aws-us-gov:iam::111111111111:root" }
      Action    = ["sts:AssumeRole"]
      Condition = {
        ArnLike      = { "aws:PrincipalArn" = ["arn:aws-us-gov:iam::111111111111:role/EksAccessAuditorHub"] }
        StringEquals = { "aws:PrincipalAccount" = "111111111111" }
      }
    }]
    error_message = "The role must trust the hub role and nobody else."
  }
}

run "adds_organization_external_id_and_operators" {
  command = plan

  variables {
    organization_id    = "o-a1b2c3d4e5"
    external_id        = "audit"
    operator_role_arns = ["arn:aws-us-gov:iam::111111111111:role/Operator"]
  }

  assert {
    condition = jsondecode(aws_iam_role.this.assume_role_policy).Statement[0].Condition == {
      ArnLike = {
        "aws:PrincipalArn" = [
          "arn:aws-us-gov:iam::111111111111:role/EksAccessAuditorHub",
          "arn:aws-us-gov:iam::111111111111:role/Operator",
        ]
      }
      StringEquals = {
        "aws:PrincipalAccount" = "111111111111"
        "aws:PrincipalOrgID"   = "o-a1b2c3d4e5"
        "sts:ExternalId"       = "audit"
      }
    }
    error_message = "Every condition must apply to both the hub role and the operators."
  }
}

run "allows_what_the_cloudformation_template_allows" {
  command = plan

  # yamldecode refuses CloudFormation's tags, so they are resolved as text first.
  assert {
    condition = [
      for statement in jsondecode(aws_iam_role_policy.read_account.policy).Statement :
      [statement.Effect, statement.Action, statement.Resource]
      ] == [
      for statement in yamldecode(replace(replace(replace(
        regex("(?s)( +Policies:.*?) +- !If", file("../../member-role.yaml"))[0],
        "!Sub ", ""), "$${AWS::Partition}", "aws-us-gov"), "$${AWS::AccountId}", "222222222222"
      )).Policies[0].PolicyDocument.Statement :
      [statement.Effect, statement.Action, flatten([statement.Resource])]
    ]
    error_message = "The policy differs from the one in member-role.yaml."
  }
}

run "refuses_malformed_callers" {
  command = plan

  variables {
    hub_account_id     = "1111"
    hub_role_name      = "*"
    organization_id    = ""
    external_id        = ""
    operator_role_arns = ["arn:aws:sts::111111111111:assumed-role/Operator/me"]
  }

  expect_failures = [
    var.hub_account_id,
    var.hub_role_name,
    var.organization_id,
    var.external_id,
    var.operator_role_arns,
  ]
}

run "reads_no_people_by_default" {
  command = plan

  assert {
    condition     = length(aws_iam_role_policy.read_people) == 0 && !strcontains(aws_iam_role_policy.read_account.policy, "identitystore")
    error_message = "Personal data must be opt-in."
  }
}

run "reads_people_if_asked" {
  command = plan

  variables {
    read_identity_center = true
  }

  assert {
    condition = jsondecode(aws_iam_role_policy.read_people[0].policy) == yamldecode(
      regex("(?s)( +- PolicyName: read-people.*?) +- !Ref", file("../../member-role.yaml"))[0]
    )[0].PolicyDocument
    error_message = "The policy differs from the one in member-role.yaml."
  }
}

run "invokes_no_relay_by_default" {
  command = plan

  assert {
    condition     = length(aws_iam_role_policy.invoke_relays) == 0
    error_message = "Invoking relays must be opt-in."
  }
}

run "invokes_only_relays_if_asked" {
  command = plan

  variables {
    enable_relays = true
  }

  assert {
    condition     = jsondecode(aws_iam_role_policy.invoke_relays[0].policy).Statement[0].Resource == "arn:aws-us-gov:lambda:*:222222222222:function:eks-access-auditor-relay-vpc-*"
    error_message = "The role may invoke only its own account's relays."
  }
}
