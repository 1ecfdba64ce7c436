# The same role as ../../member-role.yaml.

data "aws_partition" "current" {}

data "aws_caller_identity" "current" {}

locals {
  hub = "arn:${data.aws_partition.current.partition}:iam::${var.hub_account_id}"

  here = {
    partition = data.aws_partition.current.partition
    account   = data.aws_caller_identity.current.account_id
  }

  read_policy = yamldecode(templatefile("${path.module}/read-account.yaml.tftpl", local.here))

  caller = {
    "aws:PrincipalAccount" = var.hub_account_id
    "aws:PrincipalOrgID"   = var.organization_id
    "sts:ExternalId"       = var.external_id
  }
}

resource "aws_iam_role" "this" {
  name                 = var.member_role_name
  description          = "Lets eks-access-auditor read who has access to EKS clusters."
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  # A role named as Principal must exist, and loses the trust when it is recreated.
  # A condition on its ARN avoids both problems.
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "TrustTheHub"
      Effect    = "Allow"
      Principal = { AWS = "${local.hub}:root" }
      Action    = ["sts:AssumeRole"]
      Condition = {
        ArnLike      = { "aws:PrincipalArn" = concat(["${local.hub}:role/${var.hub_role_name}"], var.operator_role_arns) }
        StringEquals = { for key, value in local.caller : key => value if value != null }
      }
    }]
  })
}

resource "aws_iam_role_policy" "read_account" {
  name = "read-account"
  role = aws_iam_role.this.name

  policy = jsonencode(merge(local.read_policy, {
    Statement = [
      for statement in local.read_policy.Statement :
      merge(statement, { Resource = flatten([statement.Resource]) })
    ]
  }))
}

resource "aws_iam_role_policy" "read_people" {
  count = var.read_identity_center ? 1 : 0

  name   = "read-people"
  role   = aws_iam_role.this.name
  policy = jsonencode(yamldecode(templatefile("${path.module}/read-people.yaml.tftpl", {})))
}

resource "aws_iam_role_policy" "invoke_relays" {
  count = var.enable_relays ? 1 : 0

  name   = "invoke-relays"
  role   = aws_iam_role.this.name
  policy = jsonencode(yamldecode(templatefile("${path.module}/invoke-relays.yaml.tftpl", local.here)))
}
