mock_provider "aws" {
  mock_data "aws_eks_cluster" {
    defaults = {
      arn                   = "arn:aws-cn:eks:cn-north-1:222222222222:cluster/prod"
      endpoint              = "https://prod.example"
      certificate_authority = [{ data = "Q0E=" }]
      vpc_config = [{
        vpc_id                    = "vpc-0a"
        subnet_ids                = ["subnet-0a", "subnet-0b"]
        cluster_security_group_id = "sg-0own"
        security_group_ids        = ["sg-0other"]
        endpoint_private_access   = true
        endpoint_public_access    = false
        public_access_cidrs       = []
      }]
    }
  }

  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws-cn:iam::222222222222:role/relay" }
  }
}

variables {
  cluster_names = ["prod"]
  # Only its digest is used.
  package = "versions.tf"
}

run "it_has_the_name_and_the_digest_that_the_auditor_expects" {
  assert {
    condition     = aws_lambda_function.this.function_name == "eks-access-auditor-relay-vpc-0a"
    error_message = "The auditor would not find the relay."
  }

  assert {
    condition     = aws_lambda_function.this.environment[0].variables.AUDITOR_RELAY_ENDPOINTS == "ZLszdrRFGsFEow4Ju3j6eagYkL3Uyx5cgRS2rqcJnXA="
    error_message = "The relay would refuse the cluster."
  }

  assert {
    condition     = aws_vpc_security_group_ingress_rule.from_relay["prod"].security_group_id == "sg-0own"
    error_message = "The cluster's own security group must admit the relay."
  }

  assert {
    condition     = jsondecode(aws_iam_role_policy.this.policy).Statement[1].Condition.ArnNotEquals["lambda:SourceFunctionArn"] == "arn:aws-cn:lambda:cn-north-1:222222222222:function:eks-access-auditor-relay-vpc-0a"
    error_message = "The relay's code must not get Lambda's network permissions."
  }
}

run "an_old_cluster_admits_it_by_an_additional_group" {
  command = plan

  variables {
    cluster_names = ["old"]
  }

  override_data {
    target = data.aws_eks_cluster.this
    values = {
      arn                   = "arn:aws-cn:eks:cn-north-1:222222222222:cluster/old"
      certificate_authority = [{ data = "Q0E=" }]
      vpc_config = [{
        vpc_id                    = "vpc-0b"
        subnet_ids                = ["subnet-0c"]
        cluster_security_group_id = ""
        security_group_ids        = ["sg-0other"]
        endpoint_private_access   = true
        endpoint_public_access    = false
        public_access_cidrs       = []
      }]
    }
  }

  assert {
    condition     = aws_vpc_security_group_ingress_rule.from_relay["old"].security_group_id == "sg-0other"
    error_message = "A cluster with no group of its own must still admit the relay."
  }
}
