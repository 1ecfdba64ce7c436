variable "cluster_names" {
  description = "The clusters of one VPC that the relay may read, in the provider's account and Region."
  type        = set(string)

  validation {
    # Each takes 45 bytes of Lambda's 4 KB of variables.
    condition     = length(var.cluster_names) >= 1 && length(var.cluster_names) <= 90
    error_message = "cluster_names must hold 1 to 90 clusters."
  }
}

variable "package" {
  description = "The path of eks-access-auditor-lambda.zip, from the same release as the hub or an earlier one."
  type        = string
}

variable "subnet_ids" {
  description = "Subnets of that VPC. They need no route out of it. Default: those of the first cluster."
  type        = set(string)
  default     = null
}

variable "reserved_concurrency" {
  description = "Concurrency to reserve for the relay, if other functions use up the account's. One for each cluster is enough."
  type        = number
  default     = -1
}

variable "log_retention_days" {
  description = "How long the relay's log is kept."
  type        = number
  default     = 30
}

variable "permissions_boundary" {
  description = "The ARN of a permissions boundary for the relay's role."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for everything that the module creates."
  type        = map(string)
  default     = {}
}
