"""Reads expressions, types and declarations from a file's text at query time, with no grammar.

The parser has already said where each node, comment and string is, so little syntax is left, and most of that is
shared between languages. `code` is always the text with comments blanked and strings filled with quotes: see
`marks.masked`. No reader fails on bad syntax; it only finds less.
"""
