(class) @class
(module) @module
(method) @function
(singleton_method) @method
(alias) @method
(call
  !receiver
  method: (identifier) @_callee
  arguments: (argument_list [(simple_symbol) (string)] @name)
  (#any-of? @_callee "attr_accessor" "attr_reader" "attr_writer" "attr" "cattr_accessor" "cattr_reader" "mattr_accessor"
    "mattr_reader" "class_attribute" "delegate")) @method
(call
  !receiver
  method: (identifier) @_callee
  arguments: (argument_list . [(simple_symbol) (string)] @name)
  (#any-of? @_callee "alias_method" "alias_attribute" "define_method" "define_singleton_method" "belongs_to" "has_one"
    "has_many" "has_and_belongs_to_many" "has_one_attached" "has_many_attached" "has_rich_text" "embeds_one"
    "embeds_many" "attribute" "enum")) @method
(call
  !receiver
  method: (identifier) @_callee
  arguments: (argument_list . (simple_symbol) @name . [(lambda) (call)])
  (#eq? @_callee "scope")) @method
(call
  !receiver
  method: (identifier) @_callee
  arguments: (argument_list
    [
      (hash (pair key: (_) @name @constant))
      (array (simple_symbol) @name @constant)
      (symbol_array (_) @name @constant)
      (pair value: [(hash (pair key: (_) @name @constant)) (array (_) @name @constant) (symbol_array (_) @name @constant)])
    ])
  (#eq? @_callee "enum"))
(assignment left: (constant) @name) @constant

(call
  method: (identifier) @_callee
  arguments: (argument_list . (string) @path)
  (#any-of? @_callee "require" "require_relative" "load")) @import

(call method: (_) @call)
(comment) @comment
[(string) (heredoc_body) (regex) (subshell) (string_array) (symbol_array) (delimited_symbol)] @string
(interpolation) @code
