"""One vector's similarity to chunks: through the HNSW index where that is the shorter way, and exactly otherwise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from freshdex.store import Floats, VectorSpace, check_dimensions
from freshdex.store.postgres.cache import INDEXED_DIMENSIONS, key_of, model_of, of_chunk
from freshdex.store.postgres.database import Half
from freshdex.store.postgres.records import Records

STEP_COST = 10  # what a step through the index costs, in exact comparisons
_MEAN_SAMPLE = 4000


def vector_of(records: Records, space: VectorSpace, chunk: int) -> Floats | None:
    vector = of_chunk("vector::real[]", space, model_of(records.session, space.model))
    rows = records.session.rows(f"SELECT {vector} FROM chunks WHERE repo = %s AND id = %s", records.state.id, chunk)
    return np.array(rows[0][0], np.float32) if rows and rows[0][0] else None


def centre(records: Records, space: VectorSpace) -> Floats | None:
    """The mean vector. A query's product with it is the mean similarity."""
    vector = of_chunk("vector::vector", space, model_of(records.session, space.model))
    sql = f"SELECT avg({vector})::real[] FROM chunks WHERE repo = %s AND id %% %s = 0"
    found = records.session.rows(sql, records.state.id, records.state.chunks // _MEAN_SAMPLE + 1)[0][0]
    return np.array(found, np.float32) if found else None


class Nearest:
    def __init__(
        self, records: Records, space: VectorSpace, vector: Floats, centre: Callable[[], Floats | None]
    ) -> None:
        self._records, self._space, self._centre = records, space, centre
        self._model = model_of(records.session, space.model)
        if self._model.dimensions:
            check_dimensions(space.model, self._model.dimensions, len(vector))
        self._vector = vector / max(float(np.linalg.norm(vector)), 1e-12)
        self._half = Half.of(self._vector)
        self._similarity = of_chunk("-(vector <#> %b::halfvec)", space, self._model)

    @property
    def mean(self) -> float:
        middle = self._centre()
        return 0.0 if middle is None else float(middle @ self._vector)

    def top(self, limit: int, files: Sequence[int] | None) -> list[int]:
        """Repositories that are read together, unfiltered, share one search: each gets its part of the nearest."""
        session, state = self._records.session, self._records.state
        if files is not None:
            sql = "SELECT coalesce(sum(chunks), 0) FROM files WHERE repo = %s AND id = ANY(%s::bigint[])"
            count = session.rows(sql, state.id, list(files))[0][0]
            return [chunk for _, chunk in self._search(limit, count, [state.id], list(files))]
        together: dict[int, int] = session.seen.get("together", {}) | {state.id: state.chunks}
        asked = ("top", self._space, self._half, limit, len(together))
        if asked not in session.seen:
            session.seen[asked] = self._search(limit, sum(together.values()), list(together), None)
        return [chunk for repo, chunk in session.seen[asked] if repo == state.id]

    def of(self, chunks: Sequence[int]) -> Floats:
        sql = f"SELECT id, {self._similarity} FROM chunks WHERE repo = %s::int AND id = ANY(%s::bigint[])"
        wanted, records = list(map(int, chunks)), self._records
        found = dict(records.session.rows(sql, self._half, records.state.id, wanted)) if wanted else {}
        return np.array([found.get(each) for each in wanted], np.float32)  # None becomes NaN

    def _search(self, limit: int, count: int, repos: list[int], files: list[int] | None) -> list[Any]:
        """The nearest of `count` chunks. The index holds every repository's vectors, so the fewer of them that are
        wanted, the further it must be followed. It is given up once it has cost as much as the exact scan."""
        model, session = self._model, self._records.session
        if not (count and model.dimensions):
            return []
        expected, most = limit * max(model.saved / count, 1), int(count / STEP_COST)
        if 2 * expected < most and model.dimensions <= INDEXED_DIMENSIONS:
            found = session.rows(
                f"SELECT repo, id FROM (SELECT key FROM vectors WHERE model = {model.id}"
                f" ORDER BY vector::halfvec({model.dimensions}) <#> %b::halfvec LIMIT %s) AS near,"
                f" LATERAL (SELECT repo, id, file FROM chunks WHERE {key_of(self._space)} = near.key OFFSET 0) AS chunk"
                f" WHERE repo = ANY(%s::int[]) {'AND file = ANY(%s::bigint[])' if files else ''} LIMIT %s",
                *(self._half, most, repos, *([files] if files else []), limit),
            )
            if len(found) == limit:
                return found
        spans = "SELECT generate_series(first_chunk, first_chunk + chunks - 1) FROM files"
        among = f"AND id = ANY(ARRAY({spans} WHERE repo = {repos[0]} AND id = ANY(%s::bigint[])))" if files else ""
        return session.rows(
            f"SELECT repo, id FROM (SELECT repo, id, {self._similarity} AS similarity FROM chunks"
            f" WHERE repo = ANY(%s::int[]) {among} OFFSET 0) AS scored"
            " WHERE similarity IS NOT NULL ORDER BY similarity DESC LIMIT %s",
            *(self._half, repos, *([files] if files else []), limit),
        )
