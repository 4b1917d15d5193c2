(class_definition) @class
[(function_definition) (lambda)] @function
(type_alias_statement left: (_) @name) @type
(assignment left: (identifier) @name) @variable

(import_statement name: (_) @path) @import
(import_from_statement module_name: (_) @path name: (_) @member) @import
(import_from_statement module_name: (_) @path (wildcard_import)) @import

(comment) @comment
(expression_statement . (string (string_start) . (string_content) . (string_end)) @docstring)
(string) @string
(interpolation) @code
(type [(string) @unparsed (subscript (string) @unparsed) (binary_operator (string) @unparsed)])

[(list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @block
[(assignment) (named_expression)] @local
[(for_statement) (for_in_clause)] @loop
(as_pattern) @context
