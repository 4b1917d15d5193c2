"""A syntax error costs the definition that holds it, and not the rest of the file."""

import pytest

from freshdex.parsing.parse import parse

# BODY stands for a line that is sound, or not.
FILES = {
    "a.py": "class Box:\n    def one(self):\n        BODY\n    def two(self):\n        pass\ndef last():\n    pass\n",
    "a.ts": "class Box {\n  one() {\n    BODY\n  }\n  two() {\n  }\n}\nfunction last() {\n}\n",
    "a.go": "package a\nfunc (Box) one() {\n\tBODY\n}\nfunc (Box) two() {\n}\nfunc last() {\n}\n",
    "a.rs": "impl Box {\n    fn one() {\n        BODY;\n    }\n    fn two() {\n    }\n}\nfn last() {\n}\n",
    "a.kt": "class Box {\n    fun one() {\n        BODY\n    }\n    fun two() {\n    }\n}\nfun last() {\n}\n",
    "a.cpp": "struct Box {\n  void one() {\n    BODY;\n  }\n  void two() {\n  }\n};\nvoid last() {\n}\n",
    "a.rb": "class Box\n  def one\n    BODY\n  end\n  def two\n  end\nend\ndef last\nend\n",
    "a.m": "@implementation Box\n- (void)one {\n  BODY;\n}\n- (void)two {\n}\n@end\nvoid last() {\n}\n",
    "a.dart": "class Box {\n  one() {\n    BODY;\n  }\n  two() {\n  }\n}\nlast() {\n}\n",
    "a.vue": "<script>\nclass Box {\n  one() {\n    BODY\n  }\n  two() {\n  }\n}\nfunction last() {\n}\n</script>\n",
}


def read(path, body):
    parsed = parse(path, FILES[path].replace("BODY", body).encode())[1]
    return {(one.qualified, one.start_line, one.end_line) for one in parsed.facts.symbols}, parsed.status


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize("broken", ["run(1", "run([1)", "if (a) { run(1)", "run(1) }", "run(1 @@ ?: => 2"])
def test_the_definitions_after_an_error_keep_their_names_and_lines(path, broken):
    sound, status = read(path, "run(1)")
    later = {symbol for symbol in sound if symbol[0] in ("Box.two", "last")}
    assert status == "parsed" and len(later) == 2

    found, status = read(path, broken)
    assert status == "errors" and later <= found


def test_a_namespace_with_no_indentation_outlives_an_error():
    text = b"namespace a {\nnamespace b {\nLIB_API int n;\nvoid one() {\n  if (n)\n  }\n}\nvoid last() {\n}\n}\n}\n"
    assert "a.b.last" in [symbol.qualified for symbol in parse("a.cpp", text)[1].facts.symbols]


@pytest.mark.parametrize(
    "argument", ["time.Now().Add(d)", '"a"', "30", "n + 1", "Box{}", "Box", "[]int", "struct{}", "func()", "chan *T"]
)
def test_new_in_go_takes_a_value_or_a_type(argument):
    assert read("a.go", f"x := new({argument})")[1] == "parsed"
