; Every definition is a call to a macro.
(call
  target: (identifier) @_macro (arguments . (alias) @name) (do_block) @body
  (#any-of? @_macro "defmodule" "defimpl")) @module
(call target: (identifier) @_macro (arguments . (alias) @name) (do_block) @body (#eq? @_macro "defprotocol")) @interface
(call
  target: (identifier) @_macro
  (arguments . [
    (identifier) @name
    (call target: (identifier) @name)
    (binary_operator left: [(identifier) @name (call target: (identifier) @name)] operator: "when")
  ])
  (#any-of? @_macro "def" "defp" "defmacro" "defmacrop" "defguard" "defguardp" "defdelegate" "defn" "defnp")) @clause
(unary_operator
  operand: (call
    target: (identifier) @_attribute
    (arguments . (binary_operator left: [(identifier) @name (call target: (identifier) @name)])))
  (#any-of? @_attribute "type" "typep" "opaque")) @type
(unary_operator
  operand: (call target: (identifier) @_attribute (arguments . (binary_operator left: (call target: (identifier) @name))))
  (#any-of? @_attribute "callback" "macrocallback")) @function

(call
  target: (identifier) @_macro (arguments . [(alias) (dot)] @path)
  (#any-of? @_macro "alias" "import" "require" "use")) @import

(call target: (identifier) @call)
(binary_operator operator: "|>" right: (_) @call)
(comment) @comment
(unary_operator
  operand: (call target: (identifier) @_attribute (arguments . [(string) (sigil)]))
  (#any-of? @_attribute "doc" "moduledoc" "typedoc")) @docstring
(quoted_content) @string
