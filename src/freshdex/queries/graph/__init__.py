"""The call graph. Nothing of it is stored: what a name means is worked out from each file's facts, for each query.

| module | job |
|---|---|
| `file`, `project` | what one file declares; which files there are |
| `names`, `types`, `members`, `inference`, `results` | what a name, a type, a member, an expression or a call gives |
| `resolver` | ties those together, as each needs the others, and remembers their answers |
| `overloads`, `by_name`, `meaning` | the definitions that one use can mean |
| `hierarchy`, `edges`, `targets`, `strings` | subtypes, callers and callees; what a user's NAME is; names in strings |
| `relations` | the answers of `callers`, `callees` and `impls` |
"""
