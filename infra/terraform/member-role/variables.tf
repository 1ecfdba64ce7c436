variable "hub_account_id" {
  description = "The account that runs the auditor."
  type        = string

  validation {
    condition     = can(regex("^\\d{12}$", var.hub_account_id))
    error_message = "hub_account_id must be 12 digits. Quote it to keep leading zeros."
  }
}

variable "organization_id" {
  description = "Trust the hub only while it is in this organization. Leave null only if there is none."
  type        = string
  default     = null

  validation {
    condition     = var.organization_id == null || can(regex("^o-[a-z0-9]{10,32}$", var.organization_id))
    error_message = "organization_id must look like o-a1b2c3d4e5, or be null."
  }
}

variable "hub_role_name" {
  description = "The role of the auditor's function. It need not exist yet."
  type        = string
  default     = "EksAccessAuditorHub"

  validation {
    condition     = can(regex("^[\\w+=.@-]{1,64}$", var.hub_role_name))
    error_message = "hub_role_name must be a role's name, without path or wildcards."
  }
}

variable "member_role_name" {
  description = "The role to create."
  type        = string
  default     = "EksAccessAuditor"
}

variable "external_id" {
  description = "The external ID that every caller must pass."
  type        = string
  default     = null

  validation {
    condition     = var.external_id == null || can(regex("^[\\w+=,.@:/-]{2,}$", var.external_id))
    error_message = "external_id must be null, or two or more letters, digits or characters of _+=,.@:/-."
  }
}

variable "operator_role_arns" {
  description = "Roles of the hub account that may run the CLI. Include the path; * is a wildcard."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for arn in var.operator_role_arns : can(regex("^arn:[a-z-]+:iam::\\d{12}:role/.+", arn))])
    error_message = "operator_role_arns must hold IAM role ARNs (arn:aws:iam::ACCOUNT:role/NAME), not session ARNs."
  }
}

variable "read_identity_center" {
  description = "Also allow reading Identity Center's assignments, groups and users. Set it only in the account that administers Identity Center."
  type        = bool
  default     = false
}

variable "enable_relays" {
  description = "Also allow invoking the relays that read private clusters."
  type        = bool
  default     = false
}

variable "permissions_boundary" {
  description = "The ARN of a permissions boundary for the role."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the role."
  type        = map(string)
  default     = {}
}
