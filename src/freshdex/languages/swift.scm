(class_declaration declaration_kind: "extension") @extension
(class_declaration declaration_kind: "struct") @struct
(class_declaration declaration_kind: "enum") @enum
(class_declaration declaration_kind: ["class" "actor"]) @class
(protocol_declaration) @interface
[(function_declaration) (protocol_function_declaration) (init_declaration) (lambda_literal)] @function
(deinit_declaration "deinit" @name) @method
(subscript_declaration "subscript" @name) @method
[(typealias_declaration) (associatedtype_declaration)] @type
[(property_declaration) (protocol_property_declaration)] @property
(enum_entry name: (_) @name) @constant

(import_declaration (identifier) @path) @import

(call_expression . (_) @call . (call_suffix . (lambda_literal)))
[(comment) (multiline_comment)] @comment
[(line_str_text) (multi_line_str_text) (raw_str_part) (raw_str_end_part)] @string
