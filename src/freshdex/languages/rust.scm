[(function_item) (function_signature_item) (closure_expression)] @function
[(struct_item) (union_item)] @struct
(enum_item) @enum
(trait_item) @interface
[(type_item) (associated_type)] @type
(impl_item type: (_) @name) @extension
(mod_item) @module
[(const_item) (static_item) (enum_variant)] @constant
(macro_definition) @macro

(use_declaration argument: (_) @path) @import
(extern_crate_declaration name: (_) @path) @import
(mod_item name: (_) @path !body) @import

[(line_comment) (block_comment)] @comment
[(string_literal) (raw_string_literal) (char_literal)] @string
(token_tree [(string_literal) (raw_string_literal)] @unparsed)

[(block) (if_expression) (while_expression) (for_expression) (match_expression) (match_arm)] @block
[(let_declaration) (let_condition) (const_item) (static_item)] @local
(for_expression) @loop
(match_pattern) @case
(field_declaration) @field
(enum_variant) @variant
