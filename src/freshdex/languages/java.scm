[(class_declaration) (record_declaration)] @class
[(interface_declaration) (annotation_type_declaration)] @interface
(enum_declaration) @enum
[(method_declaration) (constructor_declaration) (compact_constructor_declaration)] @method
(annotation_type_element_declaration) @method
(lambda_expression) @function
(enum_constant) @constant
(constant_declaration declarator: (variable_declarator name: (_) @name)) @constant
(field_declaration declarator: (variable_declarator name: (_) @name)) @variable

(import_declaration) @import

[(line_comment) (block_comment)] @comment
[(string_literal) (character_literal)] @string

[(block) (switch_block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement)] @block
(object_creation_expression (class_body) @object)
(enum_constant (class_body) @object)
[(local_variable_declaration) (resource) (catch_formal_parameter) (type_pattern)] @local
(instanceof_expression) @case
(enhanced_for_statement) @loop
[(field_declaration) (constant_declaration)] @field
(enum_constant) @variant
