"""The call graph. Nothing of it is stored: what a name means is worked out from each file's facts, for each query.

| module | job |
|---|---|
| `file`, `project` | what one file declares; which files there are |
| `names`, `types`, `members`, `variables` | the `values` of a bare name, a written type, a member and a variable |
| `inference`, `results`, `overloads` | those of an expression and of a call; which overload a call means |
| `resolver`, `memo` | tie those together, as each needs the others, and remember their answers |
| `meaning`, `by_name` | the definitions that one use can mean, in the languages with `Semantics` and in the rest |
| `aliases`, `edges`, `hierarchy`, `strings` | a definition's other names, its uses, its subtypes, and it in strings |
| `imported` | the libraries that a name comes from |
| `targets`, `relations`, `notes` | what a user's NAME is; the answers; and what they cannot vouch for |
"""
