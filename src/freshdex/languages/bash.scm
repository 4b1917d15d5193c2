(function_definition) @function
(program (variable_assignment) @variable)
(declaration_command (variable_assignment) @variable)

(command name: (command_name) @_command . argument: (_) @path (#any-of? @_command "source" ".")) @import

(command_name) @call
(comment) @comment
[(string_content) (raw_string) (ansi_c_string) (heredoc_content)] @string
