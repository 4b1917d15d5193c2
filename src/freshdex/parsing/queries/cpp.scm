; Follows c.scm. Patterns here have no children: each that did would add to the start of every worker.
(class_specifier) @class
[(alias_declaration) (concept_definition)] @type
(namespace_definition) @namespace
(field_declaration) @declaration

(raw_string_literal) @string
