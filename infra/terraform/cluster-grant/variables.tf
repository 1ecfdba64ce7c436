variable "cluster_name" {
  description = "The cluster. The kubernetes provider must point at the same one."
  type        = string
}

variable "authentication_mode" {
  description = "The cluster's mode. A CONFIG_MAP cluster does not support access entries: add the aws_auth_row output to its aws-auth."
  type        = string

  validation {
    condition     = contains(["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"], var.authentication_mode)
    error_message = "authentication_mode must be CONFIG_MAP, API_AND_CONFIG_MAP or API."
  }
}

variable "role_arn" {
  description = "The member role of the cluster's account, or the hub role for a cluster in the hub account."
  type        = string

  validation {
    condition     = can(regex("^arn:[a-z-]+:iam::\\d{12}:role/.+", var.role_arn))
    error_message = "role_arn must be an IAM role's ARN (arn:aws:iam::ACCOUNT:role/NAME), not a session's."
  }
}

variable "tags" {
  description = "Tags for the access entry."
  type        = map(string)
  default     = {}
}
