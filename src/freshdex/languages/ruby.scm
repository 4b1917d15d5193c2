(class) @class
(module) @module
(method) @function
(singleton_method) @method
(alias) @method
(assignment left: (constant) @name) @constant

(call
  method: (identifier) @_callee
  arguments: (argument_list . (string) @path)
  (#any-of? @_callee "require" "require_relative" "load")) @import

(call method: (_) @call)
(comment) @comment
[(string) (heredoc_body) (regex) (subshell) (string_array) (symbol_array) (delimited_symbol)] @string
(interpolation) @code
