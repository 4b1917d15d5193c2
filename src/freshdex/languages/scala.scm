[(class_definition) (object_definition)] @class
(trait_definition) @interface
(enum_definition) @enum
(package_object) @module
[(function_definition) (function_declaration)] @function
(type_definition) @type
[(given_definition) (val_declaration) (var_declaration)] @property
(val_definition pattern: (identifier) @name) @property
(var_definition pattern: (identifier) @name) @property
[(simple_enum_case) (full_enum_case)] @constant

(import_declaration) @import

(call_expression function: (_) @call)
[(comment) (block_comment)] @comment
[(string) (interpolated_string) (character_literal)] @string
(interpolation) @code
