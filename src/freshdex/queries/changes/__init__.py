"""What a change does, and what it affects.

| module | job |
|---|---|
| `ranges` | which two versions REV means, and the files that differ |
| `versions`, `matching` | both versions of those files, and which definition became which |
| `leftovers` | the uses that still name a definition that is gone |
| `reach`, `routes` | the tests that lead to a definition, by calls and by URLs |
| `review` | the answer |
"""
