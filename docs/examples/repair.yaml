accepted_gaps:
  - { cluster: prod, reason: The auditor is locked out too, owner: on-call }
