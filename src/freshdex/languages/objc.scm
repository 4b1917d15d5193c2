; Follows c.scm.
[(class_interface) (class_implementation)] @class
(protocol_declaration) @interface
(method_definition) @method
(method_declaration) @prototype
(property_declaration) @property

(module_import path: (_) @path) @import

(message_expression receiver: (_) . method: (_) @call)
