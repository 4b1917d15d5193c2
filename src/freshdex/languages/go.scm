[(function_declaration) (func_literal)] @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner))) @method
(method_elem) @method
(type_spec type: (struct_type)) @struct
(type_spec type: (interface_type)) @interface
[(type_spec) (type_alias)] @type
(const_spec (identifier) @name) @constant
(var_spec (identifier) @name) @variable

(import_spec path: (_) @path) @import

(comment) @comment
[(interpreted_string_literal) (raw_string_literal) (rune_literal)] @string
