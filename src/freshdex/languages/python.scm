(class_definition) @class
(function_definition) @function
(type_alias_statement left: (_) @name) @type
(assignment left: (identifier) @name) @variable

(import_statement name: (_) @path) @import
(import_from_statement module_name: (_) @path name: (_) @member) @import
(import_from_statement module_name: (_) @path (wildcard_import)) @import

(comment) @comment
(expression_statement . (string (string_start) . (string_content) . (string_end)) @docstring)
(string) @string
(interpolation) @code
