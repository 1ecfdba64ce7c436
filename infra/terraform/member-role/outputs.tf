output "role_arn" {
  description = "The role that needs a grant in this account's clusters."
  value       = aws_iam_role.this.arn
}
