    # These variables read the @SIDE@ aws-auth. CEL has no YAML parser, so they cut its text up.
    - name: @SIDE@Note
      expression: |-
        @OBJECT@ != null && has(@OBJECT@.metadata.annotations) &&
        '@ANNOTATION@' in @OBJECT@.metadata.annotations
          ? string(@OBJECT@.metadata.annotations['@ANNOTATION@']) : ''
    - name: @SIDE@Raw
      expression: |-
        @OBJECT@ != null && has(@OBJECT@.data) && 'mapRoles' in @OBJECT@.data
          ? string(@OBJECT@.data['mapRoles']) : ''
    # The first YAML document, without its comments.
    - name: @SIDE@Document
      expression: |-
        (('\n' + variables.@SIDE@Raw).replace('\r', '').replace('\n#', '\n #').replace('\t#', ' #')
          .split(' #').map(part, part.find(r'(?s)\n.*')).join()
          .split('\n---').filter(document, document.trim() != '') + [''])[0]
    # The same without quotes and folding marks, and with a space after each key.
    - name: @SIDE@Text
      expression: |-
        ('\n' + variables.@SIDE@Document + '\n').replace('"', '').replace("'", '')
          .replace(' >-', '').replace(' |-', '').replace(' :', ':').replace(':\n', ': \n')
    # What starts each row of a block list. It is empty for any other text.
    - name: @SIDE@Dash
      expression: variables.@SIDE@Text.find(r'^\s*-').find(r'\n *-')
    - name: @SIDE@Rows
      expression: |-
        variables.@SIDE@Dash != ''
          ? variables.@SIDE@Text.split(variables.@SIDE@Dash)
              .map(row, variables.@SIDE@Dash.replace('-', ' ') + row + '\n')
          : variables.@SIDE@Text.trim().startsWith('[')
            ? variables.@SIDE@Text.replace('{{', '<<').split('{').map(row, row.replace('<<', '{{'))
            : []
    # Whether a bracket or comma is missing, or the keys of a row are out of line.
    - name: @SIDE@IsBroken
      expression: |-
        size(variables.@SIDE@Text.split('[')) != size(variables.@SIDE@Text.split(']')) ||
        (variables.@SIDE@Dash == '' ? variables.@SIDE@Text.matches(r'}\s*{[^{]')
          : variables.@SIDE@Rows.exists(row, !row.trim().startsWith('{') &&
              [row.findAll(r'(?i)\n[ \t-]*(rolearn|username|groups):.')].exists(keys,
                keys.exists(key, !key.matches('^' + keys[0].find(r'\n *') + r'\w+:\s')))))
    # Each row as [ARN, text]. A row whose ARN has a path matches no caller, so it is left out.
    - name: @SIDE@Roles
      expression: |-
        variables.@SIDE@Rows.filter(row, size(row.lowerAscii().split('rolearn:')) == 2).map(row, [
          row.lowerAscii().find(r'\brolearn:\s*arn:[\w-]+:iam::\d+:role/[\w+=.@-]+[\s,}]')
            .replace('rolearn:', '').find(r'[^\s,}]+'),
          row
        ]).filter(role, role[0] != '')
