; Follows c.scm. In this grammar a pattern with children is slow to compile, so names are left to be found.
(class_specifier) @class
[(alias_declaration) (concept_definition)] @type
(namespace_definition) @namespace
(field_declaration) @declaration

(raw_string_literal) @string
