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

[(block) (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement)] @block
[(expression_case) (type_case) (default_case) (communication_case)] @block
[(short_var_declaration) (var_spec) (const_spec) (receive_statement)] @local
(range_clause) @loop
[(type_case) (default_case)] @case
[(field_declaration) (type_elem)] @field
