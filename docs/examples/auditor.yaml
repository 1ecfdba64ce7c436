policies:
  - id: payments-admins
    where: { tags: { team: payments } }
    access: admin
    only: ["arn:aws:iam::*:role/platform-admin"]
    severity: critical
  - id: no-iam-users
    access: any
    never: ["arn:*:iam::*:user/*"]
  - id: payment-secrets
    where: { clusters: ["checkout*"] }
    access: { can: get secrets, namespace: payments }
    only: ["arn:aws:iam::*:role/platform-admin"]
  - id: api-mode
    mode: API
    by: 2027-12-31
