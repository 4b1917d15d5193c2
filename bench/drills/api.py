"""schemathesis, with valid and invalid requests, against the service's OpenAPI document. Size: cases for each route."""

from collections import Counter
from zlib import crc32

import hypothesis
import requests
import schemathesis
from drills.ground import logged_tracebacks, repository
from hypothesis.configuration import set_hypothesis_home_dir
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks
from services import FILES, Service, gone

from freshdex import Client

SIZE = 200
PLACES = ("path", "paths", "root", "source")
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def run(folder, size, random):
    set_hypothesis_home_dir(folder / "hypothesis")
    root, service, statuses, faults = repository(folder / "repo", FILES), Service(), Counter(), {}
    url, process = service.listen(), service.process
    Client(root).index()
    session = requests.Session()
    session.trust_env = False
    headers = {"Authorization": f"Bearer {service.token}"}
    document = session.get(f"{url}/openapi.json", headers=headers, timeout=60).json()
    del document["paths"]["/shutdown"]
    del document["components"]["securitySchemes"]  # or most invalid cases would only lack the token
    for methods in document["paths"].values():
        for operation in methods.values():
            del operation["security"]

    def send(case):
        case.query, case.body = aimed(case, root)
        response = case.call(url, session, headers, timeout=60)
        statuses[response.status_code] += 1
        try:
            case.validate_response(response, CHECKS)
        except FailureGroup as group:
            said = f"{group.exceptions[0].title} for {case.query!r:.300} {case.body!r:.600}: {response.text[:300]}"
            faults.setdefault((case.operation.label, group.exceptions[0].title), said)

    settings = hypothesis.settings(
        max_examples=size,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    operations = [found.ok() for found in schemathesis.openapi.from_dict(document).get_all_operations()]
    for operation in operations:
        cases = hypothesis.strategies.one_of(map(operation.as_strategy, schemathesis.GenerationMode))
        hypothesis.seed(random.getrandbits(32))(settings(hypothesis.given(cases)(lambda case: send(case))))()
    yield from (f"{label}: {said}" for (label, _), said in faults.items())
    if gone(process):
        yield "the service died"
    yield from logged_tracebacks()
    print(f"{statuses.total():,} requests to {len(operations)} routes, by status: {dict(sorted(statuses.items()))}")


def aimed(case, root):
    """The query and body. Most are given a real place to look, or they would all be refused for naming none."""
    query, body = confined(case.query or {}, root), confined(case.body, root)
    if crc32(ascii((case.query, case.body)).encode()) % 4:
        if isinstance(body, dict) and case.path != "/repos":
            body = {"root": str(root)} | {key: each for key, each in body.items() if key != "repos"}
        elif case.path in ("/status", "/files"):
            query = {"root": str(root)} | {key: each for key, each in query.items() if key != "repo"}
    return query, body


def confined(value, root, place=False):
    """`value` with each place moved inside `root`, so that no URL is fetched and no other folder is read."""
    if isinstance(value, dict):
        return {key: confined(each, root, place or key in PLACES) for key, each in value.items()}
    if isinstance(value, list):
        return [confined(each, root, place) for each in value]
    if isinstance(value, bytes):  # a raw body, which must not turn out to be a JSON object
        return value.replace(b"{", b"(")
    if not (place and isinstance(value, str)):
        return value
    choices = ("", "", "", "", "src", *FILES, value.replace("..", "_"))
    return f"{root}/{choices[crc32(ascii(value).encode()) % len(choices)]}"
