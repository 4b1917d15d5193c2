(function_declaration) @function
(test_declaration [(string) (identifier)] @name) @function
(variable_declaration . (identifier) @name [(struct_declaration) (union_declaration) (opaque_declaration)]) @struct
(variable_declaration . (identifier) @name [(enum_declaration) (error_set_declaration)]) @enum
(enum_declaration (container_field) @constant)
(union_declaration "enum" (container_field) @constant)
(error_set_declaration (identifier) @name @constant)
(variable_declaration "const" . (identifier) @name) @constant
(variable_declaration "var" . (identifier) @name) @property

(variable_declaration
  (builtin_function (builtin_identifier) @_callee (arguments . (string) @path)) (#eq? @_callee "@import")) @import
(builtin_function (builtin_identifier) @_callee (arguments . (string) @path) (#eq? @_callee "@import")) @import

(comment) @comment
[(string) (multiline_string) (character)] @string
