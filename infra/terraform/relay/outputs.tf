output "function_arn" {
  description = "The relay. The auditor derives this from the cluster's VPC, so it need not be told."
  value       = aws_lambda_function.this.arn
}

output "security_group_id" {
  description = "The relay's security group, which each cluster admits on port 443."
  value       = aws_security_group.this.id
}
