[(class_declaration) (record_declaration)] @class
[(interface_declaration) (annotation_type_declaration)] @interface
(enum_declaration) @enum
[(method_declaration) (constructor_declaration) (compact_constructor_declaration)] @method
(annotation_type_element_declaration) @method
(enum_constant) @constant
(constant_declaration declarator: (variable_declarator name: (_) @name)) @constant
(field_declaration declarator: (variable_declarator name: (_) @name)) @variable

(import_declaration) @import

[(line_comment) (block_comment)] @comment
[(string_literal) (character_literal)] @string
