    - name: @SIDE@NodeRows
      expression: variables.@SIDE@Roles.filter(role, role[0] in variables.nodeRoles)
    - name: @SIDE@NodeArns
      expression: variables.@SIDE@NodeRows.map(role, role[0])
    # Each node role's last row, which is the one that applies, as [ARN, text].
    - name: @SIDE@Winners
      expression: |-
        variables.nodeRoles.map(arn, arn in variables.@SIDE@NodeArns
          ? variables.@SIDE@NodeRows[variables.@SIDE@NodeArns.lastIndexOf(arn)] : [arn, ''])
    # The same as [ARN, node username, groups...]. A star stands for a YAML alias.
    - name: @SIDE@Grants
      expression: |-
        variables.@SIDE@Winners.map(role, [
          string(role[0]),
          role[1].find(r'\b(?i:username):\s*system:node:{{(EC2PrivateDNSName|SessionName)}}[\s,}]')
            .find(r'{{\w+'),
          role[1].matches(r'[\s\[,]\*\w') ? '*' : ''
        ] + [role[1].find(r'\b(?i:groups): *(&\S+)?(\s*\[[^\]]*|(\s*\n *- .*)+)')].map(list,
          list.contains('[') ? list.replace('[', ',').split(',') : list.split(list.find(r'\n *- '))
        )[0].map(group, group.trim()))
