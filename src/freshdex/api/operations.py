"""The table of operations. The command line, the HTTP routes, the MCP tools and the client are all made from it.

A new query needs a request type and a row here, a handler in queries/, a layout in render/forms.py and a method in
library.py. A new option needs a field here, its use in the handler, and a keyword in library.py.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from freshdex.api.options import REQUIRED, Flag, Limits, Option, Parameter, parameters

MAX_CONTEXT = 100
MAX_DEPTH = 50  # of a tree or a path in the call graph
RANKED_K = 10  # how many results a ranked query gives by default

Mode = Literal["auto", "keyword", "semantic"]
Relation = Literal["refs", "callers", "callees", "impls"]
_CONTEXT = Limits(0, MAX_CONTEXT, f"context must be from 0 to {MAX_CONTEXT} lines.")
_Deps = Annotated[
    bool,
    Option("Also look in the installed dependencies.", (Flag("--deps", "also look in the installed dependencies"),)),
]


# The requests. The first field, if it has no default, is the text of the query.


class Search(NamedTuple):
    query: Annotated[str, Option("A question in plain words, names, or a pasted error.", replaces_invalid_bytes=True)]
    mode: Annotated[
        Mode,
        Option("auto uses both keywords and meaning.", (Flag("--mode", "rank by words, meaning or both"),)),
    ] = "auto"
    similarity_threshold: Annotated[
        float | None,
        Option(
            "Drop hits less similar than this.",
            (Flag("--min-similarity", "drop results less similar than X (-1 to 1)", "X"),),
            Limits(-1, 1, "The similarity threshold must be from -1 to 1."),
        ),
    ] = None
    hints: Annotated[
        tuple[str, ...],
        Option(
            "Five to nine words or identifiers that you guess the code holds. A wrong guess does little harm.",
            (Flag("--hint", "a word or name that the code may hold", "WORD"),),
        ),
    ] = ()
    deps: _Deps = False


class Grep(NamedTuple):
    pattern: Annotated[str, Option("An RE2 regular expression: no look-around, no backreferences.", may_be_spaces=True)]
    fixed: Annotated[
        bool,
        Option("The pattern is literal text.", (Flag("-F --fixed-strings", "take the pattern as plain text"),)),
    ] = False
    ignore_case: Annotated[
        bool,
        Option(None, (Flag("-i --ignore-case", "match in any letter case"),)),
    ] = False
    word: Annotated[
        bool,
        Option("Whole words only.", (Flag("-w --word-regexp", "match whole words only"),)),
    ] = False
    multiline: Annotated[
        bool,
        Option("A match may span lines.", (Flag("-U --multiline", "let a match span lines"),)),
    ] = False
    context: Annotated[
        int,
        Option(
            "Lines to show before and after each match.",
            (Flag("-C --context", "show N lines around each match", "N"),),
            _CONTEXT,
        ),
    ] = 0
    per_file: Annotated[
        bool,
        Option(
            "Only the files, each with its count.",
            (
                Flag("-l --files-with-matches", "print only the files that match"),
                Flag("-c --count", "print each file's number of matching lines"),
            ),
        ),
    ] = False
    before_context: Annotated[
        int | None,  # None, here and below: as `context` says
        Option(None, (Flag("-B --before-context", "show N lines before each match", "N"),), _CONTEXT),
    ] = None
    after_context: Annotated[
        int | None,
        Option(None, (Flag("-A --after-context", "show N lines after each match", "N"),), _CONTEXT),
    ] = None
    invert: Annotated[
        bool,
        Option(None, (Flag("-v --invert-match", "print the lines that do not match"),)),
    ] = False
    only_matching: Annotated[
        bool,
        Option(None, (Flag("-o --only-matching", "print each match without the rest of its line"),)),
    ] = False
    max_count: Annotated[
        int | None,
        Option(
            "Lines per file.",
            (Flag("-m --max-count", "give at most N matching lines of each file", "N"),),
            Limits(0, None, "max_count must be 0 or more."),
        ),
    ] = None
    whole_line: Annotated[
        bool,
        Option(None, (Flag("-x --line-regexp", "match whole lines only"),)),
    ] = False
    smart_case: Annotated[
        bool,
        Option(None, (Flag("-S --smart-case", "match in any letter case if the pattern is in lower case"),)),
    ] = False
    structural: Annotated[
        bool,
        Option(
            "The pattern is code, as for ast-grep: requests.get($URL, $$$).",
            (Flag("--structural", "take the pattern as code, with $NAME for any node and $$$ for several"),),
        ),
    ] = False
    deps: _Deps = False

    @property
    def lines_around(self) -> tuple[int, int]:
        """How many to show before a match, and after it."""
        before = self.context if self.before_context is None else self.before_context
        return before, self.context if self.after_context is None else self.after_context


class Symbols(NamedTuple):
    name: Annotated[
        str,
        Option("An exact or qualified name (run, Flask.run, io::copy), or FILE:LINE.", replaces_invalid_bytes=True),
    ]
    body: Annotated[
        bool,
        Option(
            "Give the whole definition, not just its signature.",
            (Flag("--body", "print each definition in full"),),
        ),
    ] = False
    deps: _Deps = False


class References(NamedTuple):
    name: Annotated[str, Option("A name, best qualified; FILE:LINE; or a file's path to list what imports it.")]
    relation: Annotated[
        Relation,
        Option("refs: every use. impls: subclasses, implementers or overrides."),
    ] = "refs"
    depth: Annotated[
        int | None,  # None: one step, or with `to` as many as it takes
        Option(
            "Follow callers, callees or impls this many steps.",
            (Flag("--depth", "follow them N steps, as a tree (default: 1)", "N"),),
            Limits(1, MAX_DEPTH, f"depth must be from 1 to {MAX_DEPTH}."),
        ),
    ] = None
    to: Annotated[
        str | None,
        Option(
            "Give the shortest paths along the relation to this other name.",
            (Flag("--to", "show only the shortest paths to NAME", "NAME"),),
        ),
    ] = None


class Outline(NamedTuple):
    """It has only a path, which is in the query's `where`."""


class Related(NamedTuple):
    line: Annotated[
        int,
        Option("A line of the code to compare with.", limits=Limits(1, None, "Lines count from 1.")),
    ] = 1


class Changes(NamedTuple):
    rev: Annotated[str, Option("A commit, A..B, or main...HEAD for a branch. Default: what is not committed.")] = ""


class History(NamedTuple):
    query: Annotated[str, Option("A name or FILE:LINE; or words.", replaces_invalid_bytes=True)]


Request = Search | Grep | Symbols | References | Outline | Related | Changes | History


class Argument(NamedTuple):
    """What follows a command's name. Its `syntax` says how the command line reads it."""

    metavar: str
    help: str
    syntax: Literal["text", "name", "name_or_file", "optional_path", "file_and_line", "pattern", "revision"] = "text"


class Command(NamedTuple):
    """A command of the CLI, and the library's method of the same name."""

    name: str
    summary: str
    argument: Argument
    examples: tuple[str, ...]
    preset: Mapping[str, Any] = {}  # options that it sets itself, and so has no flags for
    advice: str = ""  # for someone who gives the flags of a like-named program
    default_k: str = "all"  # as its help gives it


class Tool(NamedTuple):
    """An MCP tool."""

    name: str
    description: str
    path_description: str = ""  # where the usual one does not fit


class Operation(NamedTuple):
    request_type: Any  # one of the NamedTuples above
    # A module in freshdex.queries and a function in it. They are only named, so that a client loads no engine.
    handler: tuple[str, str]
    route: str
    summary: str  # of the route
    tool: Tool
    commands: tuple[Command, ...]  # several can share a route and a tool, each with its own preset
    # If it is about a file or folder, that is the first of `where.paths`, and this describes it as HTTP's `path`.
    path_description: str = ""
    starts_from_file: bool = False  # that file is what it asks about, and not where it looks
    ranked: bool = False  # it gives only the best results, and uses vectors to find them
    extras: tuple[str, ...] = ()  # what else its handler takes: the reranker, the hint_writer or the workers

    @property
    def parameters(self) -> dict[str, Parameter]:
        return parameters(self.request_type)

    @property
    def text_parameter(self) -> Parameter | None:
        return next((parameter for parameter in self.parameters.values() if parameter.default is REQUIRED), None)


_NAME = Argument("NAME", "an exact or qualified name, or FILE:LINE", "name")

_TABLE = (
    Operation(
        Search,
        handler=("search.ranked", "search"),
        route="/search",
        summary="Ranked search",
        tool=Tool(
            "find_code",
            'Use it in place of grep when you do not know the exact name: ask in words ("where are sessions signed") '
            "or paste an error. Gives the best function whole, with its callers and callees, then other places. "
            "Always send `hints`.",
        ),
        commands=(
            Command(
                "search",
                "find code by a question, a name or a pasted error",
                Argument("QUERY", "what to look for"),
                (
                    'search "where is the session cookie signed"',
                    'search "hide most of a phone number" --hint mask --hint digits',
                    'search "retry with back-off" src --lang python -k 3',
                ),
                default_k=str(RANKED_K),
            ),
        ),
        ranked=True,
        extras=("reranker", "hint_writer"),
    ),
    Operation(
        Grep,
        handler=("grep", "grep"),
        route="/grep",
        summary="Every matching line",
        tool=Tool(
            "grep_code",
            "Use it in place of grep for every line that matches: each comes with its enclosing function, and the "
            "answer is bounded.",
        ),
        commands=(
            Command(
                "grep",
                "print every line that matches a pattern",
                Argument("PATTERN", "a regular expression in RE2 syntax", "pattern"),
                ("grep -w TODO -g '!tests/'", "grep -F -C 2 -- '->next' src", "grep --structural 'requests.get($URL)'"),
                advice="It searches the indexed text files, and its patterns are those of grep -E.",
            ),
        ),
        extras=("workers",),
    ),
    Operation(
        Symbols,
        handler=("symbols", "definitions"),
        route="/symbols",
        summary="Definitions of a name",
        tool=Tool(
            "find_symbol",
            "Use it in place of grepping for a definition: gives its place, signature, docstring and, on request, "
            "body.",
        ),
        commands=(
            Command(
                "symbol",
                "show where a name is defined",
                _NAME,
                ("symbol Flask.run --body", "symbol io::copy", "symbol CronSim --deps"),
            ),
        ),
    ),
    Operation(
        References,
        handler=("references", "references"),
        route="/references",
        summary="The uses, callers, callees or implementations of a name",
        tool=Tool(
            "find_references",
            "Use it in place of grepping for a name's uses, callers, callees or implementations: it tells apart "
            "things that share a name, and marks what is only possible.",
            "Where to look for uses, not where it is defined. Default: the project folder.",
        ),
        commands=(
            Command(
                "refs",
                "list the calls, imports and other uses of a name",
                Argument("NAME", "a name, FILE:LINE, or a file to list its importers", "name_or_file"),
                ("refs url_for", "refs Flask.run", "refs src/app.py"),
                {"relation": "refs", "depth": None, "to": None},
            ),
            Command(
                "callers",
                "list what calls a function",
                _NAME,
                ("callers Flask.run", "callers src/app.py:120 --depth 3", "callers save --to main"),
                {"relation": "callers"},
                default_k="1,000",
            ),
            Command(
                "callees",
                "list what a function calls",
                _NAME,
                ("callees Flask.run", "callees main --to save"),
                {"relation": "callees"},
                default_k="1,000",
            ),
            Command(
                "impls",
                "list a type's subtypes, or a method's overrides",
                _NAME,
                ("impls View --depth 5", "impls View.dispatch_request"),
                {"relation": "impls"},
                default_k="1,000",
            ),
        ),
    ),
    Operation(
        Outline,
        handler=("symbols", "outline"),
        route="/outline",
        summary="The structure of a file or folder",
        tool=Tool(
            "outline",
            "Use it in place of grep or reading a long file: a file's imports and definitions, or a map of a folder.",
            "The file or folder. Default: the project folder.",
        ),
        commands=(
            Command(
                "outline",
                "show a file's or a folder's structure",
                Argument("PATH", "a file or folder (default: this folder)", "optional_path"),
                ("outline src/app.py", "outline src"),
            ),
        ),
        path_description="The file or folder.",
    ),
    Operation(
        Related,
        handler=("search.ranked", "related"),
        route="/related",
        summary="Similar code",
        tool=Tool(
            "find_related",
            "Use it where grep has no text to go by: code like that at a file and line, such as copies or its tests.",
            "The file.",
        ),
        commands=(
            Command(
                "related",
                "find code like that at a line",
                Argument("FILE:LINE", "the code to compare with", "file_and_line"),
                ("related src/app.py:120",),
                default_k=str(RANKED_K),
            ),
        ),
        path_description="The file.",
        starts_from_file=True,
        ranked=True,
    ),
    Operation(
        Changes,
        handler=("changes.review", "changes"),
        route="/changes",
        summary="What a change affects",
        tool=Tool(
            "review_changes",
            "Use it in place of git diff and grep after an edit, or to review: the definitions that changed, uses "
            "that still name removed ones, callers, and the tests to run.",
        ),
        commands=(
            Command(
                "changes",
                "list what a change alters, with its callers and tests",
                Argument(
                    "REV",
                    "a commit, A..B or A...B (default: the work tree against HEAD). To review a branch against its "
                    "base, give main...HEAD",
                    "revision",
                ),
                ("changes", "changes HEAD~1", "changes main...HEAD", "changes -- src"),
            ),
        ),
        extras=("workers",),
    ),
    Operation(
        History,
        handler=("history.commits", "history"),
        route="/history",
        summary="The commits behind a definition, or about some words",
        tool=Tool(
            "find_history",
            "Use it in place of git log --grep or blame: the commits that changed a definition, through moves and "
            "renames, or that answer some words.",
        ),
        commands=(
            Command(
                "history",
                "list the commits that changed a function, or that answer some words",
                Argument("QUERY", "a name, FILE:LINE, or words", "name"),
                ("history Flask.run", "history src/app.py:120", 'history "why sessions are signed"'),
                default_k=f"{RANKED_K} for words, else all",
            ),
        ),
        extras=("workers",),
    ),
)

OPERATIONS = {operation.request_type: operation for operation in _TABLE}
COMMANDS = {command.name: (operation, command) for operation in _TABLE for command in operation.commands}
