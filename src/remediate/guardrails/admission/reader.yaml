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
    # Whether an item of a row's list starts to the left of the first item, or of the row's keys.
    - name: @SIDE@HasStrayItem
      expression: |-
        variables.@SIDE@Dash != '' && variables.@SIDE@Rows.exists(row,
          [row.findAll(r'\n *- ')].exists(items, items.exists(item,
            size(item) < size(items[0]) || size(item) < size(variables.@SIDE@Dash) + 3)))
    # Whether a bracket, quote or comma is missing, or a row is wrongly indented.
    - name: @SIDE@IsBroken
      expression: |-
        size(variables.@SIDE@Text.split('[')) != size(variables.@SIDE@Text.split(']')) ||
        size(variables.@SIDE@Text.split('{')) != size(variables.@SIDE@Text.split('}')) ||
        size(variables.@SIDE@Document.split('"')) % 2 == 0 || variables.@SIDE@HasStrayItem ||
        (variables.@SIDE@Dash == '' ? variables.@SIDE@Text.matches(r'}\s*{[^{]')
          : variables.@SIDE@Rows.exists(row, !row.trim().startsWith('{') &&
              [row.findAll(r'(?i)\n[ \t-]*(rolearn|username|groups):.')].exists(keys,
                keys.exists(key, !key.matches('^' + keys[0].find(r'\n *') + r'\w+:\s')))))
    # Each row as [ARN, text]. A row whose ARN has a path matches no caller, so it is left out.
    - name: @SIDE@Roles
      expression: |-
        variables.@SIDE@Rows.filter(row, size(row.lowerAscii().split('rolearn:')) == 2).map(row, [
          row.lowerAscii().find(r'\brolearn:\s*arn:[\w-]+:iam::\d{12}:role/[\w+=.@-]+[\s,}]')
            .replace('rolearn:', '').find(r'[^\s,}]+'),
          row
        ]).filter(role, role[0] != '')
