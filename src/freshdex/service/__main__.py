"""The service in the background, as clients start it. An argument names what the first of them is about to ask for."""

import json
import sys

from freshdex.model import FreshdexError, Where
from freshdex.service import process

if __name__ == "__main__":
    first = json.loads(sys.argv[1]) if sys.argv[1:] else None
    try:
        process.run(warm=first and Where(tuple(first["paths"]), tuple(first["repos"]), first["root"]))
    except FreshdexError as error:
        sys.exit(str(error))
