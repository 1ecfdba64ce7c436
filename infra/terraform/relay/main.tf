# A function inside one VPC that reads aws-auth and RBAC for the auditor.

data "aws_eks_cluster" "this" {
  for_each = var.cluster_names

  name = each.key

  lifecycle {
    postcondition {
      condition     = self.vpc_config[0].endpoint_private_access
      error_message = "${each.key} has no private endpoint, so a relay cannot reach it. Turn that on, or leave the cluster out."
    }
  }
}

locals {
  clusters = values(data.aws_eks_cluster.this)
  networks = { for name, cluster in data.aws_eks_cluster.this : name => cluster.vpc_config[0] }
  network  = local.clusters[0].vpc_config[0]

  # The auditor looks for exactly this name.
  name = "eks-access-auditor-relay-${local.network.vpc_id}"

  arn_parts    = split(":", local.clusters[0].arn)
  function_arn = "arn:${local.arn_parts[1]}:lambda:${local.arn_parts[3]}:${local.arn_parts[4]}:function:${local.name}"

  # Keyed by name, which is known at plan time. An old cluster has only the groups that it was given.
  groups = {
    for name in var.cluster_names :
    name => compact(concat([local.networks[name].cluster_security_group_id], sort(local.networks[name].security_group_ids)))[0]
  }
}

resource "aws_security_group" "this" {
  name        = local.name
  description = "The eks-access-auditor relay. It can reach only API servers."
  vpc_id      = local.network.vpc_id
  tags        = var.tags

  lifecycle {
    precondition {
      condition     = alltrue([for network in local.networks : network.vpc_id == local.network.vpc_id])
      error_message = "The clusters are in several VPCs. Use the module once for each VPC."
    }
  }
}

resource "aws_vpc_security_group_egress_rule" "to_cluster" {
  for_each = local.groups

  description                  = "To the API server of ${each.key}"
  security_group_id            = aws_security_group.this.id
  referenced_security_group_id = each.value
  ip_protocol                  = "tcp"
  from_port                    = 443
  to_port                      = 443
  tags                         = var.tags
}

resource "aws_vpc_security_group_ingress_rule" "from_relay" {
  for_each = local.groups

  description                  = "From the eks-access-auditor relay"
  security_group_id            = each.value
  referenced_security_group_id = aws_security_group.this.id
  ip_protocol                  = "tcp"
  from_port                    = 443
  to_port                      = 443
  tags                         = var.tags
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${local.name}"
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

resource "aws_iam_role" "this" {
  name                 = local.name
  description          = "Lets Lambda run the eks-access-auditor relay in its VPC. No cluster admits it."
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "lambda.amazonaws.com" }
      Action    = ["sts:AssumeRole"]
    }]
  })
}

# Lambda makes these calls. The relay's code calls no AWS API.
resource "aws_iam_role_policy" "this" {
  name = "aws-on-behalf"
  role = aws_iam_role.this.name

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Sid      = "WriteLogs"
        Effect   = "Allow"
        Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
        Resource = "${aws_cloudwatch_log_group.this.arn}:*"
      },
      {
        Sid    = "JoinVpc"
        Effect = "Allow"
        Action = [
          "ec2:AssignPrivateIpAddresses",
          "ec2:CreateNetworkInterface",
          "ec2:DeleteNetworkInterface",
          "ec2:DescribeNetworkInterfaces",
          "ec2:DescribeSubnets",
          "ec2:UnassignPrivateIpAddresses",
        ]
        Resource = "*"
        # Lambda needs these on every resource. The condition stops the function's code from using them.
        Condition = { ArnNotEquals = { "lambda:SourceFunctionArn" = local.function_arn } }
      },
    ]
  })
}

resource "aws_lambda_function" "this" {
  function_name = local.name
  description   = "Reads aws-auth and RBAC of this VPC's clusters for eks-access-auditor."
  role          = aws_iam_role.this.arn
  tags          = var.tags

  filename         = var.package
  source_code_hash = filebase64sha256(var.package)
  runtime          = "provided.al2023"
  architectures    = ["x86_64"]
  # With this handler the hub's program is a relay, and takes no other event.
  handler = "relay"

  memory_size                    = 512
  timeout                        = 10
  reserved_concurrent_executions = var.reserved_concurrency

  vpc_config {
    subnet_ids         = var.subnet_ids == null ? local.network.subnet_ids : var.subnet_ids
    security_group_ids = [aws_security_group.this.id]
  }

  environment {
    variables = {
      # The relay refuses any endpoint and CA whose digest is not here.
      AUDITOR_RELAY_ENDPOINTS = join(",", [
        for cluster in local.clusters : base64sha256("${cluster.endpoint} ${cluster.certificate_authority[0].data}")
      ])
    }
  }

  depends_on = [aws_iam_role_policy.this]
}
