; Also read for C++.
(function_definition) @function
(declaration) @declaration
(type_definition) @type
[(struct_specifier) (union_specifier)] @struct
(enum_specifier) @enum
(enumerator) @constant
[(preproc_def) (preproc_function_def)] @macro

(preproc_include path: (_) @path) @import

(comment) @comment
(preproc_arg) @unparsed
[(string_literal) (char_literal) (system_lib_string)] @string
