trusted_writers: ["arn:aws:iam::*:role/deployer"]
emergency_roles: ["arn:aws:iam::*:role/platform-admin"]
