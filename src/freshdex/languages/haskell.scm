; A signature and the equations after it make one symbol.
(class) @interface
(instance patterns: (_) @name) @extension
[(data_type) (newtype) (type_synonym) (type_family) (data_family)] @type
(data_constructor constructor: [(prefix name: (_) @name @constant) (record name: (_) @name @constant)])
(gadt_constructor name: (_) @name) @constant
(signature names: (binding_list name: (_) @name)) @clause
(signature name: (_) @name) @clause
(function name: (_) @name) @clause
(function . (infix operator: (_) @name) match: (_)) @clause
(field name: (field_name) @name) @function
(declarations (bind name: (_) @name) @clause)
(instance_declarations (bind name: (_) @name) @clause)

(import module: (_) @path) @import

(apply function: [(variable) (qualified)] @call)
[(comment) (haddock)] @comment
[(string) (char) (quasiquote_body)] @string
