(function_declaration name: (method_index_expression)) @method
(function_declaration) @function
(assignment_statement (variable_list . name: (_) @name) (expression_list . value: (function_definition))) @function
(field name: (_) @name value: (function_definition)) @function
(field name: (_) @name value: (binary_expression right: (function_definition))) @function
(function_definition) @function
(chunk (assignment_statement (variable_list . name: (dot_index_expression) @name)) @variable)
(variable_declaration
  (assignment_statement
    (variable_list . name: (_) @name)
    (expression_list . value: [(table_constructor) (string) (number)])) @variable)

(function_call name: (identifier) @_callee arguments: (arguments . (string) @path) (#eq? @_callee "require")) @import

(comment) @comment
(string) @string
