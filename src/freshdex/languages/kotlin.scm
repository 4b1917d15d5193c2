(class_declaration "interface") @interface
(class_declaration (enum_class_body)) @enum
[(class_declaration) (object_declaration)] @class
(companion_object name: (_)) @type
(function_declaration (user_type) @owner . name: (_)) @function
[(function_declaration) (lambda_literal) (anonymous_initializer)] @function
(secondary_constructor "constructor" @name) @method
(type_alias type: (_) @name) @type
(property_declaration (variable_declaration . (identifier) @name)) @property
(enum_entry (identifier) @name) @constant

(import) @import

(call_expression . (_) @call . (annotated_lambda))
[(line_comment) (block_comment)] @comment
[(string_literal) (multiline_string_literal) (character_literal)] @string
(interpolation) @code
