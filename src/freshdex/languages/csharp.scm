[(class_declaration) (record_declaration)] @class
(struct_declaration) @struct
(interface_declaration) @interface
(enum_declaration) @enum
(delegate_declaration) @type
[(namespace_declaration) (file_scoped_namespace_declaration)] @namespace
[(method_declaration) (constructor_declaration) (destructor_declaration)] @method
(operator_declaration "operator" @name) @method
(conversion_operator_declaration "operator" @name) @method
(indexer_declaration "this" @name) @method
(local_function_statement) @function
[(property_declaration) (event_declaration)] @property
(enum_member_declaration) @constant
(field_declaration (modifier "const") (variable_declaration (variable_declarator name: (_) @name))) @constant

(using_directive) @import

[(comment) (documentation_comment)] @comment
[(string_literal) (verbatim_string_literal) (raw_string_literal) (character_literal) (interpolated_string_expression)] @string
(interpolation) @code
