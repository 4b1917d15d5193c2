"""The service in the background, as clients start it. An argument names what the first of them is about to ask for."""

import json
import sys

from freshdex.client import launch
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.service import process

if __name__ == "__main__":
    # A client that was running before an upgrade still starts it, so these arguments only ever gain options.
    name = launch.STAND_IN if launch.STAND_IN in sys.argv else launch.SERVICE
    places = [json.loads(word) for word in sys.argv[1:] if word != launch.STAND_IN]
    warm = Where(tuple(places[0]["paths"]), tuple(places[0]["repos"]), places[0]["root"]) if places else None
    try:
        process.run(name=name, warm=warm)
    except FreshdexError as error:
        sys.exit(str(error))
