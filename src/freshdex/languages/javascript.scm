; Also read for TypeScript.
[(class_declaration) (class)] @class
[(function_declaration) (generator_function_declaration)] @function
(method_definition) @method
(variable_declarator
  name: (identifier) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @function
(variable_declarator name: (identifier) @name value: (class !name body: (_) @body)) @class
(assignment_expression
  left: [(identifier) (member_expression)] @name
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(pair key: (_) @name value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @method
(class_body
  (_
    [(property_identifier) (private_property_identifier)] @name
    value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @method)
(assignment_expression left: (member_expression) @name right: (class !name body: (_) @body)) @class
; The module keeps those that hold a wrapped function, or are exported.
(variable_declarator name: (identifier) @name value: (call_expression)) @wrapped
(assignment_expression left: (member_expression) @name) @wrapped
(pair key: (_) @name value: (call_expression)) @wrapped
(class_body (_ [(property_identifier) (private_property_identifier)] @name value: (call_expression)) @wrapped)
; Those with no name make no symbol, but what they declare is local.
[(function_expression) (generator_function) (arrow_function)] @function
(variable_declarator name: (identifier) @name) @variable
(variable_declarator
  name: (_
    [
      (identifier) @name
      (shorthand_property_identifier_pattern) @name
      (pair_pattern value: [(identifier) @name (assignment_pattern left: (identifier) @name)])
      (rest_pattern (identifier) @name)
      (object_assignment_pattern left: (_) @name)
    ])) @variable

(import_statement source: (_) @path) @import
(export_statement source: (_) @path) @import
(variable_declarator
  value: (call_expression function: (identifier) @_callee arguments: (arguments . (string) @path))
  (#eq? @_callee "require")) @import
(call_expression
  function: [(identifier) (import)] @_callee
  arguments: (arguments . (string) @path)
  (#any-of? @_callee "require" "import")) @import

(comment) @comment
[(string) (template_string) (regex)] @string
(template_substitution) @code

[(statement_block) (for_statement) (for_in_statement) (catch_clause) (switch_body)] @block
(object) @object
(variable_declarator) @local
(assignment_expression) @assignment
(for_in_statement) @loop
(catch_clause) @case
(class_body (_ [(property_identifier) (private_property_identifier)]) @field)
(export_statement) @export
