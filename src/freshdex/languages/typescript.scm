; Follows javascript.scm.
(abstract_class_declaration) @class
(interface_declaration) @interface
(enum_declaration) @enum
(enum_body [(property_identifier) @name @constant (enum_assignment) @constant])
(type_alias_declaration) @type
[(internal_module) (module)] @module
(function_signature) @function
[(method_signature) (abstract_method_signature)] @method
(property_signature type: (type_annotation (function_type))) @method

(import_require_clause source: (_) @path) @import

(enum_body [(property_identifier) (enum_assignment)] @variant)
(object_type) @object
(property_signature) @field
