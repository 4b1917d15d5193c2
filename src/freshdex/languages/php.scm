[(class_declaration) (trait_declaration)] @class
(interface_declaration) @interface
(enum_declaration) @enum
(namespace_definition) @namespace
(function_definition) @function
(method_declaration) @method
(const_declaration (const_element . (name) @name)) @constant
(enum_case) @constant

(namespace_use_declaration) @import
[
  (require_expression [(string) @path (encapsed_string) @path (_ [(string) (encapsed_string)] @path .)])
  (require_once_expression [(string) @path (encapsed_string) @path (_ [(string) (encapsed_string)] @path .)])
  (include_expression [(string) @path (encapsed_string) @path (_ [(string) (encapsed_string)] @path .)])
  (include_once_expression [(string) @path (encapsed_string) @path (_ [(string) (encapsed_string)] @path .)])
] @import

(comment) @comment
[(string_content) (nowdoc_string) (text)] @string
