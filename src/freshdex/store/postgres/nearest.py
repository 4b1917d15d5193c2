"""One vector's similarity to chunks: through the HNSW index where that is cheaper, and exactly otherwise."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from freshdex.store import Floats, VectorSpace, check_dimensions
from freshdex.store.postgres.cache import INDEXED_DIMENSIONS, model_of, vector_subquery
from freshdex.store.postgres.records import Records

STEP_COST = 10  # what a step through the index costs, in exact comparisons
_MEAN_SAMPLE = 4000


def vector_of(records: Records, space: VectorSpace, chunk: int) -> Floats | None:
    vector = vector_subquery("vector::real[]", space, model_of(records.session, space.model))
    rows = records.session.rows(f"SELECT {vector} FROM chunks WHERE repo = %s AND id = %s", records.state.id, chunk)
    return np.array(rows[0][0], np.float32) if rows and rows[0][0] else None


def mean_vector(records: Records, space: VectorSpace) -> Floats | None:
    """The mean vector. A query's product with it is the mean similarity."""
    vector = vector_subquery("vector::vector", space, model_of(records.session, space.model))
    sql = f"SELECT avg({vector})::real[] FROM chunks WHERE repo = %s AND id %% %s = 0"
    mean = records.session.rows(sql, records.state.id, records.state.chunks // _MEAN_SAMPLE + 1)[0][0]
    return np.array(mean, np.float32) if mean else None


class Nearest:
    def __init__(
        self, records: Records, space: VectorSpace, vector: Floats, mean_vector: Callable[[], Floats | None]
    ) -> None:
        self._records, self._space, self._mean_vector = records, space, mean_vector
        self._model = model_of(records.session, space.model)
        check_dimensions(space.model, self._model.dimensions, len(vector))
        self._vector = vector / max(float(np.linalg.norm(vector)), 1e-12)
        self._similarity = vector_subquery("-(vector <#> %b::halfvec)", space, self._model)

    @property
    def mean(self) -> float:
        mean_vector = self._mean_vector()
        return 0.0 if mean_vector is None else float(mean_vector @ self._vector)

    def top(self, limit: int, files: Sequence[int] | None) -> list[int]:
        """Repositories that are read together, unfiltered, share one search: each gets its part of the nearest."""
        session, state = self._records.session, self._records.state
        if files is not None:
            sql = "SELECT coalesce(sum(chunks), 0) FROM files WHERE repo = %s AND id = ANY(%s::bigint[])"
            count = session.rows(sql, state.id, list(files))[0][0]
            return [chunk for _, chunk in self._search(limit, count, [state.id], list(files))]

        chunk_counts: dict[int, int] = session.cache.get("open_repositories", {}) | {state.id: state.chunks}
        cache_key = ("top", self._space, self._vector.tobytes(), limit, len(chunk_counts))
        if cache_key not in session.cache:
            session.cache[cache_key] = self._search(limit, sum(chunk_counts.values()), list(chunk_counts), None)
        return [chunk for repo, chunk in session.cache[cache_key] if repo == state.id]

    def of(self, chunks: Sequence[int]) -> Floats:
        sql = f"SELECT id, {self._similarity} FROM chunks WHERE repo = %s::int AND id = ANY(%s::bigint[])"
        wanted, records = list(map(int, chunks)), self._records
        by_chunk = dict(records.session.rows(sql, self._vector, records.state.id, wanted)) if wanted else {}
        return np.array([by_chunk.get(chunk) for chunk in wanted], np.float32)  # None becomes NaN

    def _search(self, limit: int, count: int, repos: list[int], files: list[int] | None) -> list[Any]:
        """The nearest of `count` chunks. The index holds every repository's vectors, so the fewer of them that are
        wanted, the further it must be followed. It is given up once it has cost as much as the exact scan."""
        model, session = self._model, self._records.session
        if not (count and model.dimensions):
            return []

        expected_steps, max_steps = limit * max(model.saved / count, 1), int(count / STEP_COST)
        if 2 * expected_steps < max_steps and model.dimensions <= INDEXED_DIMENSIONS:
            rows = session.rows(
                f"SELECT repo, id FROM (SELECT key FROM vectors WHERE model = {model.id}"
                f" ORDER BY vector::halfvec({model.dimensions}) <#> %b::halfvec LIMIT %s) AS near,"
                f" LATERAL (SELECT repo, id, file FROM chunks WHERE {self._space.key_column} = near.key OFFSET 0)"
                f" AS chunk WHERE repo = ANY(%s::int[]) {'AND file = ANY(%s::bigint[])' if files else ''} LIMIT %s",
                self._vector,
                max_steps,
                repos,
                *([files] if files else []),
                limit,
            )
            if len(rows) == limit:
                return rows

        file_chunks = "SELECT generate_series(first_chunk, first_chunk + chunks - 1) FROM files"
        in_files = (
            f"AND id = ANY(ARRAY({file_chunks} WHERE repo = {repos[0]} AND id = ANY(%s::bigint[])))" if files else ""
        )
        return session.rows(
            f"SELECT repo, id FROM (SELECT repo, id, {self._similarity} AS similarity FROM chunks"
            f" WHERE repo = ANY(%s::int[]) {in_files} OFFSET 0) AS scored"
            " WHERE similarity IS NOT NULL ORDER BY similarity DESC LIMIT %s",
            self._vector,
            repos,
            *([files] if files else []),
            limit,
        )
