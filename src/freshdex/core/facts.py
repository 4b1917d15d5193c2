"""What a file says by itself. Facts depend on no other file, so a save parses one file."""

import json
from dataclasses import dataclass
from functools import cached_property

from freshdex.core.records import Import, Symbol


@dataclass(frozen=True)
class Facts:
    stored_symbols: str
    stored_imports: str
    marks: bytes

    @cached_property
    def symbols(self) -> list[Symbol]:
        return list(map(Symbol._make, json.loads(self.stored_symbols)))

    @cached_property
    def imports(self) -> list[Import]:
        return list(map(Import._make, json.loads(self.stored_imports)))
