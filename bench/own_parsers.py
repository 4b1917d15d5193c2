"""The definitions that a language's own parser finds, as {path: [(name, line)]}, for languages that Ctags lacks.

Dart needs `dart` on the PATH, GraphQL needs graphql-core, and components need the packages that components.cjs names.
"""

import ast
import json
import re
import subprocess
from pathlib import Path


def dart(root, names):
    """From the outlines of its language server."""
    server = subprocess.Popen(["dart", "language-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        server.stdin.flush()

    def ask(method, params):
        send(method, params, id="question")
        while True:
            headers = b"".join(iter(server.stdout.readline, b"\r\n"))
            reply = json.loads(server.stdout.read(int(re.search(rb"Length: (\d+)", headers)[1])))
            if reply.get("id") == "question":
                return reply["result"]

    def flatten(symbols):
        for symbol in symbols:
            # Tests and their groups are calls, and an extension may have no name.
            if not re.match(r"(?:test|group)\w*\(|extension on ", symbol["name"]):
                yield _dart_name(symbol["name"]), symbol["selectionRange"]["start"]["line"] + 1
            yield from flatten(symbol.get("children") or ())

    capabilities = {"textDocument": {"documentSymbol": {"hierarchicalDocumentSymbolSupport": True}}}
    ask("initialize", {"processId": None, "rootUri": root.resolve().as_uri(), "capabilities": capabilities})
    send("initialized", {})
    try:
        documents = {name: {"textDocument": {"uri": (root / name).resolve().as_uri()}} for name in names}
        return {name: list(flatten(ask("textDocument/documentSymbol", documents[name]) or ())) for name in names}
    finally:
        server.kill()
        server.wait()


def _dart_name(written):
    return written.rpartition(".")[2] if re.search(r"[\w$]", written) else f"operator {written}"


def graphql(root, names):
    from graphql import parse

    found = {}
    for name in names:
        definitions = parse((root / name).read_text("utf-8")).definitions
        members = [
            member for one in definitions for part in ("fields", "values") for member in getattr(one, part, None) or ()
        ]
        named = [node.name for node in (*definitions, *members) if getattr(node, "name", None)]
        found[name] = [(node.value, node.loc.start_token.line) for node in named]
    return found


def notebook(root, names):
    """A line is (cell, line in the cell). Magics are left out first, and so is a cell that is still no Python."""
    found = {}
    for name in names:
        found[name] = []
        for number, cell in enumerate(json.loads((root / name).read_bytes())["cells"], 1):
            try:
                code = re.sub(r"(?m)^([ \t]*)[%!].*", r"\1pass", "".join(cell["source"]))
                nodes = ast.walk(ast.parse(code)) if cell["cell_type"] == "code" else ()
            except SyntaxError:
                continue
            definitions = (node for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef))
            found[name] += [(node.name, (number, node.lineno)) for node in definitions]
    return found


def components(root, names):
    command = ["node", Path(__file__).resolve().with_name("components.cjs")]
    done = subprocess.run(command, cwd=root, input=json.dumps(names), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


PARSERS = {
    "dart": (".dart", dart),
    "graphql": (".graphql", graphql),
    "notebook": (".ipynb", notebook),
    **{language: (f".{language}", components) for language in ("vue", "svelte", "astro", "html")},
}
