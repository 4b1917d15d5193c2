"""How well outlines agree with Universal Ctags, or with a language's own parser, on real repositories.

python bench/outlines.py REPOS_JSON CHECKOUTS [--only NAME...] [--misses]
"""

import argparse
import ast
import json
import re
import subprocess
import sysconfig
import warnings
from collections import defaultdict
from pathlib import Path

import own_parsers

from freshdex import languages
from freshdex.parsing import syntax
from freshdex.parsing.parse import parse
from freshdex.workspace import decoding

# For each language: Ctags' name for it, and its kinds that are functions or types.
CTAGS = {
    "python": ("Python", "class function member"),
    "javascript": ("JavaScript", "class function method generator getter setter"),
    "typescript": ("TypeScript", "class function method generator interface enum alias"),
    "go": ("Go", "func struct interface type talias methodSpec"),
    "rust": ("Rust", "function method struct enum interface typedef"),
    "java": ("Java", "class interface enum annotation method"),
    "c": ("C", "function struct union enum typedef"),
    "cpp": ("C++", "function class struct union enum typedef"),
    "csharp": ("C#", "class interface struct enum method"),
    "ruby": ("Ruby", "class module method singletonMethod"),
    "php": ("PHP", "class interface trait function"),
    "kotlin": ("Kotlin", "class interface object method typealias"),
    "elixir": ("Elixir", "module protocol function macro guard delegate callback type"),
    "lua": ("Lua", "function"),
    "haskell": ("Haskell", "function type"),
    "bash": ("Sh", "function"),
    "sql": ("SQL", "table view function procedure trigger index package domain field schema"),
    "hcl": ("Terraform", "resource data variable provider module output local"),
    "protobuf": ("Protobuf", "message field enumerator enum service rpc oneof group"),
    "objc": ("ObjectiveC", "interface implementation protocol method class property function typedef struct enum"),
    "perl": ("Perl", "package subroutine constant"),
    "powershell": ("PowerShell", "function filter class enum enumlabel"),
}
# Ctags calls some things functions or types that are neither. These are told from the tag and its line alone, and
# the share is reported both with and without them. NAME stands for the tag.
NOT_DEFINITIONS = {
    "java": r"permits [\w, ]*\bNAME\b",  # a sealed class's subclasses
    "javascript": r"\bNAME['\"]?\s*[:=]\s*\{",  # a plain object, as a class
    "kotlin": r"for \([(\w, ]*\bNAME\b|(?:\{|^)[^{}=]*\bNAME\b[^{}=]*->",  # variables of loops and lambdas, as methods
    "haskell": r"^NAME\b(?<=class)|^NAME\b(?<=deriving)|^NAME\b(?<=pattern)",  # keywords, as functions
    "bash": r"NAME(?<==)\(",  # an empty array, as a function
    "lua": r"^(?!.*\bfunction\b *[\w(])|[(,] *function\b",  # any line with the word, or a callback, as a function
    "sql": r"^(?:CREATE .*\()?NAME\b(?:(?<=LIKE)|(?<=KEY))",  # keywords, as columns
    "hcl": r"^(?:    |\t\t).*NAME\w*\s*=",  # the keys of a map inside a local value, as locals
    "objc": "|".join(
        (
            r"^@(?:interface|implementation) NAME ?(?:<.*> )?\(",  # a category, as its class
            r"^(?:\};|#endif)$",  # the last word of an enum or a branch
            r"\bNAME\b(?<=void)|\b(?=(?:NS|API|CF)_[A-Z_]+\b|(?:tv|watch)os\b)NAME\b",  # a type or a macro, as a name
            r"^typedef.*\(\^\w+\)\(.*\bNAME\)",  # a block's last parameter, as its name
        )
    ),
}
LONG_QUOTES = {"elixir": r'"""|^\s*\'\'\'$|~[sS]\'\'\'', "lua": r"\[\[|\]\]"}
DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def read(path):
    return (decoding.decode(path.read_bytes()) or "").encode()


def against_ast(paths):
    """For each definition that either finds: whether both do, by name and line; True; and where it is."""
    results = []
    for path in paths:
        source = read(path)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source.decode())
        except (SyntaxError, ValueError):
            continue  # the library's tests hold broken files on purpose
        wanted = {(node.name, node.lineno) for node in ast.walk(tree) if isinstance(node, DEFINITIONS)}
        symbols = syntax.read(source, "python").symbols
        kinds = ("class", "function", "method")
        outlined = {(symbol.name, symbol.start_line) for symbol in symbols if symbol.kind in kinds}
        both = wanted & outlined
        results += [((name, line) in both, True, f"{path}:{line}: {name}") for name, line in sorted(wanted | outlined)]
    return results


def tracked(root):
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=root, capture_output=True, text=True, check=True).stdout
    return [name for name in listed.split("\0") if (root / name).is_file() and not (root / name).is_symlink()]


def against_own_parser(root, language):
    """For each definition that the language's own parser finds: whether a symbol has its name and its line."""
    suffixes, find = own_parsers.PARSERS[language]
    results = []
    for name, definitions in find(root, [name for name in tracked(root) if name.endswith(suffixes)]).items():
        facts = parse(name, (root / name).read_bytes())[1].facts
        places = {(symbol.name, symbol.start_line) for symbol in facts.symbols}
        if facts.cells:  # their lines are counted from the start of each cell
            starts = {cell.number: cell.start_line - 1 for cell in facts.cells}
            definitions = [(defined, starts[cell] + line) for defined, (cell, line) in definitions]
        results += [((defined, line) in places, True, f"{name}:{line}: {defined}") for defined, line in definitions]
    return results


def against_ctags(root, language):
    """For each tag: whether a symbol of its name lies around its line, whether it is a definition, and where it is."""
    family = {"javascript", "typescript"} if language in ("javascript", "typescript") else {language}
    family |= {"c"} if language == "cpp" else set()  # a header with nothing of C++ in it
    sources = defaultdict(dict)
    for name in tracked(root):
        if languages.language_of(name) in family or name.endswith(".h"):
            source = read(root / name)
            file_language = languages.language_of(name, source)
            if file_language in family or (language, file_language) == ("c", "cpp"):
                sources[file_language][name] = source

    results = []
    for file_language, files in sources.items():
        for name, tags in ctags(root, files, *CTAGS[file_language]).items():
            symbols, lines = syntax.read(files[name], file_language).symbols, files[name].decode().split("\n")
            named, first_lines = defaultdict(list), {symbol.start_line for symbol in symbols}
            for symbol in symbols:
                named[bare(symbol.name)].append(symbol)
            if file_language == "objc":  # a method's symbol has only the first word of its selector
                tags = [(tag.partition(":")[0], line) for tag, line in tags]
            quoted = quoted_lines(lines, LONG_QUOTES[file_language]) if file_language in LONG_QUOTES else set()
            for tag, line in tags:
                # Ctags gives a clause's line, the line of a return type, or the last line of a typedef.
                found = any(symbol.start_line - 2 <= line <= symbol.end_line for symbol in named[bare(tag)])
                # It names TEST(Suite, Case) {} after the macro, where the outline has Suite.Case.
                found |= file_language in ("c", "cpp") and tag.isupper() and line in first_lines
                text = lines[line - 1].rstrip() if file_language == "hcl" else lines[line - 1].strip()
                not_definition = NOT_DEFINITIONS.get(file_language, "(?!)").replace("NAME", re.escape(tag))
                is_definition = line not in quoted and not re.search(not_definition, text)
                results.append((found, is_definition, f"{name}:{line}: {tag[:40]} | {text[:100]}"))
    return results


def quoted_lines(lines, quotes):
    """The lines inside long strings, where Ctags takes examples for code."""
    inside, numbers = False, set()
    for number, line in enumerate(lines, 1):
        if inside:
            numbers.add(number)
        if len(re.findall(quotes, line)) % 2:
            inside = not inside
    return numbers


def ctags(root, files, language, kinds):
    command = ["ctags", "--options=NONE", "--output-format=json", "--fields=+nK", f"--language-force={language}"]
    command += ["--sort=no", "-f", "-", "-L", "-"]
    output = subprocess.run(command, cwd=root, input="\n".join(files), capture_output=True, text=True, check=True)
    tags = defaultdict(list)
    for tag in map(json.loads, output.stdout.splitlines()):
        # Ctags makes up names for what has none.
        if tag["kind"] in kinds.split() and not re.match(
            r"__anon|anonFunc|[aA]nonymous(Function|Class|Object)|<", tag["name"]
        ):
            tags[tag["path"]].append((tag["name"], tag["line"]))
    return tags


def bare(name):
    """Without spaces or a qualifier, which the two write differently."""
    return re.split(r"[.:]", name.replace(" ", ""))[-1].strip('["]')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", type=Path)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="repositories, or stdlib")
    parser.add_argument("--misses", action="store_true", help="list each disagreement")
    args = parser.parse_args()

    def report(name, language, results):
        everything, real = [found for found, _, _ in results], [found for found, real, _ in results if real]
        shares = " | ".join(f"{len(tags):,} | {sum(tags) / max(len(tags), 1):.2%}" for tags in (everything, real))
        print(f"| {name} | {language} | {shares} |", flush=True)
        if args.misses:
            print(*(place for found, real, place in results if real and not found), sep="\n")

    print("| repository | language | tags | found | true definitions | found |\n|---|---|--:|--:|--:|--:|")
    if not args.only or "stdlib" in args.only:
        paths = sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))
        report("stdlib", "python", against_ast(path for path in paths if "site-packages" not in path.parts))
    for repo in json.loads(args.repos.read_text()):
        name, language = repo["name"], repo["language"]
        against = against_ctags if language in CTAGS else against_own_parser
        if (language in CTAGS or language in own_parsers.PARSERS) and (not args.only or name in args.only):
            report(name, language, against(args.checkouts / name, language))


if __name__ == "__main__":
    main()
