# Printed by `eks-access-auditor guardrails --emit admission-policy`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: protect-aws-auth
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: kube-system
    # `resourceNames` would let deletecollection through, because that request has no name.
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [UPDATE, DELETE]
  matchConditions:
    - name: is-aws-auth
      expression: oldObject.metadata.name == 'aws-auth'
    # A row can give any caller a username like EKS's. EKS's own roles need no row.
    - name: is-not-eks
      expression: |-
        !request.userInfo.username.startsWith('eks:') || (
          has(request.userInfo.extra) && 'canonicalArn' in request.userInfo.extra &&
          has(oldObject.data) && request.userInfo.extra['canonicalArn'].exists(arn,
            oldObject.data.exists(key,
              oldObject.data[key].lowerAscii().indexOf(arn.lowerAscii()) >= 0)))
    - name: is-not-an-emergency-role
      expression: |-
        !(has(request.userInfo.extra) && 'canonicalArn' in request.userInfo.extra &&
          request.userInfo.extra['canonicalArn'].exists(arn, @EMERGENCY@))
    # The rollback that the auditor prints writes under this name.
    - name: is-not-a-rollback
      expression: |-
        !(request.operation == 'UPDATE' && has(request.options.fieldManager) &&
          request.options.fieldManager == '@ROLLBACK@')
  variables:
@READERS@
    - name: isEdit
      expression: request.operation == 'UPDATE' && variables.oldRaw != variables.newRaw
    # Reading more than this row by row could pass the limit on an expression's cost.
    - name: isLarge
      expression: |-
        size(variables.oldRaw) > @MAX_CHARACTERS@ || size(variables.newRaw) > @MAX_CHARACTERS@ ||
        size(variables.oldRaw.split('system:node:')) - 1 > @MAX_NODE_ROWS@
    - name: nodeRoles
      expression: |-
        variables.oldRoles.filter(role, role[1].contains('system:node:')).map(role, role[0])
    # Any edit of a broken mapRoles may be its repair.
    - name: hasRowsToKeep
      expression: |-
        variables.isEdit && !variables.isLarge && !variables.oldIsBroken &&
        size(variables.nodeRoles) > 0
@GRANTS@
    # CEL has no clock, but the API server stamps each write in managedFields.
    - name: times
      expression: |-
        object != null && has(object.metadata.managedFields)
          ? object.metadata.managedFields.filter(it, has(it.time)).map(it, string(it.time)) : []
    - name: now
      expression: "size(variables.times) > 0 ? string(variables.times.max()) : ''"
    # The annotation counts for the day before the time that it gives. Without a clock, it counts
    # only in the write that sets it.
    - name: isAnnotated
      expression: |-
        variables.now == '' ? variables.newNote != '' && variables.newNote != variables.oldNote
          : [variables.newNote.find(r'\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ')].all(until,
              until >= variables.now && until <= string(timestamp(variables.now) + duration('24h')))
    - name: removable
      expression: |-
        variables.isAnnotated ? variables.newNote.lowerAscii().findAll(r'arn:[^\s,]+') : []
    # A change to the other node username makes a row for another kind of node, and may be a repair.
    - name: dropped
      expression: |-
        !variables.hasRowsToKeep || variables.newIsBroken ? [] : variables.oldGrants.filter(old,
          old[1] != '' && ('system:nodes' in old || '*' in old) &&
          !(old[0] in variables.removable) &&
          ![variables.newGrants[variables.nodeRoles.indexOf(old[0])]].all(kept,
            '*' in kept || kept[1] != '' && (
              ['system:bootstrappers', 'system:nodes'] +
              (kept[1] == old[1] ? ['system:node-proxier', 'eks:kube-proxy-windows'] : [])
            ).all(group, group in kept || !(group in old)))
        ).map(old, old[0])
    - name: howToRemove
      expression: |-
        'To remove a row on purpose, ' + (variables.now == ''
          ? 'set this annotation in the same write: @ANNOTATION@="'
          : 'run this and write again within an hour: kubectl -n kube-system annotate ' +
            '--overwrite configmap aws-auth @ANNOTATION@="' +
            string(timestamp(variables.now) + duration('1h')) + ' ')
  validations:
    - expression: request.operation != 'DELETE'
      reason: Forbidden
      message: >-
        Deleting aws-auth cuts off the nodes and people that it maps. To replace it, use kubectl
        apply, or kubectl replace without --force. To delete it on purpose, first run: kubectl
        delete validatingadmissionpolicybinding protect-aws-auth
    - expression: "!variables.hasRowsToKeep || !variables.newIsBroken"
      reason: Forbidden
      message: >-
        The new mapRoles has a wrong indentation, bracket, quote or separator, so its node rows may
        not load. To find the line, run eks-access-auditor lint on the manifest.
    - expression: size(variables.dropped) == 0
      reason: Forbidden
      messageExpression: |-
        'This write drops or breaks the aws-auth row of ' + variables.dropped.join(', ') +
        ', which nodes or Fargate pods need. Keep the row, with its username and groups, in what ' +
        'you apply. ' + variables.howToRemove + variables.dropped.join(' ') + '"'
      # The API server uses this if the message above is too long.
      message: >-
        This write drops or breaks many aws-auth rows that nodes or Fargate pods need. Keep them in
        what you apply. To remove rows on purpose, set the annotation
        @ANNOTATION@ to a time within the next day, written like
        2030-01-31T12:00:00Z, followed by the ARNs of their roles.
    - expression: |-
        !variables.isEdit || !variables.isLarge || variables.isAnnotated ||
        size(variables.newRaw.split('system:nodes')) >= size(variables.oldRaw.split('system:nodes'))
      reason: Forbidden
      messageExpression: |-
        'This write leaves fewer rows in the group system:nodes, which nodes and Fargate pods ' +
        'need. aws-auth is too large to tell which rows are gone. ' + variables.howToRemove +
        'ROLE_ARN"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: protect-aws-auth
spec:
  policyName: protect-aws-auth
  validationActions: [@ACTION@, Audit]
