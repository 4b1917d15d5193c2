"""Each language's awkward forms, and the wording of signatures and docstrings."""

import random
import sysconfig
from pathlib import Path
from textwrap import dedent

import outlines
import pytest

from freshdex.languages import LANGUAGES, marks
from freshdex.parsing import syntax

# A line that ends in "«kind qualified.name»" defines that; "«import module»" imports it. Nothing else may be found.
SAMPLES = {
    "python": """
        import os.path as p, sys «import os.path» «import sys»
        from . import sibling «import .sibling»
        from ..pkg import models, helper «import ..pkg» «import ..pkg.models»
        LIMIT: int = models.MAX «constant LIMIT»
        type Pair[T] = tuple[T, T] «type Pair»
        @decorated(
            1)
        class Café[T](Base): «class Café»
            field = 1
            async def run(self): «method Café.run»
                LOCAL = 1
                def inner(): «function Café.run.inner»
                    class Deep: pass «class Café.run.inner.Deep»
        if p:
            def maybe(): "def quoted(): pass" «function maybe»
    """,
    "javascript": """
        import a, {b} from './a.js' «import ./a.js»
        export * from "../b" «import ../b»
        const {c} = require('c') «import c»
        export const arrow = async (x) => { const local = 1 } «function arrow»
        export default class Box { «class Box»
          static #secret() {} «method Box.#secret»
          get size() { return import('./lazy') } «method Box.size» «import ./lazy»
          handle = () => {} «method Box.handle»
        }
        Box.prototype.open = function () {} «function Box.open»
        module.exports.close = () => {} «function close»
        const api = { «variable api»
          'get-one': function () {}, «method api.get-one»
          *all() {}, «method api.all»
        }
        describe('x', () => { const hidden = 1 })
    """,
    "typescript": """
        import type {A} from './a' «import ./a»
        export namespace Outer.Inner { «module Outer.Inner»
          export abstract class Base<T> { «class Outer.Inner.Base»
            abstract run(): void «method Outer.Inner.Base.run»
          }
        }
        interface Shape { «interface Shape»
          area(): number «method Shape.area»
          onDraw: (x: number) => void «method Shape.onDraw»
          sides: number
        }
        declare function over(a: string): void «function over»
        const enum Color { Red } «enum Color»
        type Id = string | number «type Id»
    """,
    "tsx": """
        export const List = <T,>({items}: Props<T>) => <ul>{items.map(i => <li/>)}</ul> «function List»
    """,
    "go": """
        package p
        import (
            f "fmt" «import fmt»
        )
        const (
            A, B = 1, 2 «constant A» «constant B»
        )
        type (
            List[T any] struct{ next *List[T] } «struct List»
            Alias = int «type Alias»
        )
        type Reader interface { «interface Reader»
            Read() error «method Reader.Read»
        }
        func (l *List[T]) Push(v T) { var local int } «method List.Push»
        func Map[T any](x T) {} «function Map»
    """,
    "rust": """
        use crate::io::{ «import crate::io::{copy, util::{a as b}}»
            copy, util::{a as b},
        };
        pub mod child; «module child» «import child»
        cfg_io! {
            #[derive(Debug)]
            pub struct Pipe<T>(T); «struct Pipe»
            cfg_rt! {
                pub async fn spawn() {} «function spawn»
            }
        }
        impl<'a, T> Read for &'a mut io::Pipe<T> {
            type Item = T; «type io.Pipe.Item»
            cfg_net! {
                fn read(&self) {} «method io.Pipe.read»
            }
        }
        trait Read { fn read(&self); } «interface Read» «method Read.read»
        macro_rules! twice { () => {} } «macro twice»
        static COUNT: u8 = 0; «constant COUNT»
    """,
    "java": """
        import static a.b.C.d; «import a.b.C.d»
        import a.b.*; «import a.b.*»
        @Deprecated
        public sealed class Outer<T> { «class Outer»
            static final int MAX = 1, MIN = 0; «constant Outer.MAX» «constant Outer.MIN»
            private int field;
            Outer() {} «method Outer.Outer»
            record Point(int x) { Point {} } «class Outer.Point» «method Outer.Point.Point»
            enum Mode { FAST } «enum Outer.Mode» «constant Outer.Mode.FAST»
            @interface Tag { int value(); } «interface Outer.Tag» «method Outer.Tag.value»
        }
    """,
    "c": """
        #include <sys/types.h> «import sys/types.h»
        #define MAX(a, b) a «macro MAX»
        typedef struct node { struct node *next; } node; «struct node»
        typedef struct { «type point»
            int x;
        } point;
        typedef void (*handler)(int); «type handler»
        static int later(void);
        char *declared(struct stat *s); «function declared»
        void (*pointer)(int); «variable pointer»
        static void (*lookup(const char *name))(int) { int local; } «function lookup»
        API_EXPORT int exported(void) {} «function exported»
        #ifdef WIDE
        int open_file(long flags) { «function open_file»
        #else
        int open_file(int flags) {
        #endif
        }
        enum { RED }; «constant RED»
    """,
    "cpp": """
        #include "a/b.h" «import a/b.h»
        namespace lib::detail {
        LIB_NAMESPACE_BEGIN
        template <typename T>
        class LIB_API LIB_LOCKABLE Box final : public Base<T> { «class lib.detail.Box»
         public:
          LIB_CONSTEXPR explicit Box(T* lib_nonnull p) : p_(p) {} «method lib.detail.Box.Box»
          ~Box(); «method lib.detail.Box.~Box»
          operator bool() const { return p_; } «method lib.detail.Box.operator bool»
          T& operator()(int) LIB_LOCKS_EXCLUDED(mu_) { return *p_; } «method lib.detail.Box.operator()»
          using Item = T; «type lib.detail.Box.Item»
          T* p_ LIB_GUARDED_BY(mu_);
        };
        LIB_NAMESPACE_END
        }
        template <typename T>
        const std::vector<T>& Box<std::pair<T, T>>::items() const {} «function Box.items»
        template <> struct hash<Box<int>> {}; «struct hash»
        enum Level { «enum Level»
          LOW_LEVEL, // the default «constant Level.LOW_LEVEL»
          HIGH_LEVEL «constant Level.HIGH_LEVEL»
        };
        LIB_FLAG(int, port, 80, "the port");
        TEST(BoxTest, Opens) {} «function BoxTest.Opens»
    """,
    "csharp": """
        global using static System.Math; «import System.Math»
        using Json = Lib.Json; «import Lib.Json»
        namespace App.Core;
        [Serializable]
        public partial class Box<T> { «class App.Core.Box»
            const int Limit = 1; «constant App.Core.Box.Limit»
            public T Value { get; } «variable App.Core.Box.Value»
            public static bool operator ==(Box<T> a, Box<T> b) => true; «method App.Core.Box.operator ==»
            void IDisposable.Dispose() { «method App.Core.Box.Dispose»
                int Local() => 1; «function App.Core.Box.Dispose.Local»
            }
        }
        record Point(int X); «class App.Core.Point»
    """,
    "ruby": """
        require_relative "../util" «import ../util»
        module Rack «module Rack»
          class Auth::Basic < Base «class Rack.Auth.Basic»
            LIMIT = 1 «constant Rack.Auth.Basic.LIMIT»
            def self.build = new «method Rack.Auth.Basic.build»
            def valid?; end «method Rack.Auth.Basic.valid?»
            def []=(key, value); end «method Rack.Auth.Basic.[]=»
            class << self
              def name=(x); end «method Rack.Auth.Basic.name=»
            end
          end
        end
    """,
    "php": r"""
        <p>function html() {}</p><?php
        namespace App\Http;
        use Lib\{Client, Pool as P}; «import Lib\{Client, Pool as P}»
        use function Lib\helper as h; «import Lib\helper»
        require_once __DIR__ . '/boot.php'; «import /boot.php»
        trait Sends { «class App.Http.Sends»
            const RETRIES = 3; «constant App.Http.Sends.RETRIES»
            abstract public static function &send(); «method App.Http.Sends.send»
        }
        enum Verb: string { case Get = 'get'; } «enum App.Http.Verb» «constant App.Http.Verb.Get»
        namespace Other;
        function free() {} «function Other.free»
    """,
    "kotlin": """
        import a.b.C as D «import a.b.C»
        typealias Id = Int «type Id»
        fun interface Task { «interface Task»
            fun run() «method Task.run»
        }
        data class Box(val x: Int) { «class Box»
            companion object {
                const val MAX = 1 «constant Box.MAX»
                fun `makes a box`() {} «method Box.makes a box»
            }
        }
        suspend fun <T> Flow<T>.first(): T { «function Flow.first»
            val local = 1
        }
    """,
    "swift": """
        @testable import Lib.Core «import Lib.Core»
        protocol Shape { «interface Shape»
            associatedtype Unit «type Shape.Unit»
            func area() -> Double «method Shape.area»
        }
        extension Outer.Box: Shape where T: Equatable {
            init?(x: Int) { let local = 1 } «method Outer.Box.init»
            var size: Int { 1 } «variable Outer.Box.size»
            static func == (a: Self, b: Self) -> Bool { true } «method Outer.Box.==»
            subscript(i: Int) -> Int { i } «method Outer.Box.subscript»
        }
        indirect enum Tree { case leaf } «enum Tree» «constant Tree.leaf»
        actor Counter {} «class Counter»
    """,
    "scala": """
        import a.b.{C, D => E} «import a.b.{C, D => E}»
        sealed trait Functor[F[_]] { «interface Functor»
          def map[A](fa: F[A]): F[A] «method Functor.map»
          def <*>(x: Int) = { val local = 1 } «method Functor.<*>»
          type Out «type Functor.Out»
        }
        object Functor: «class Functor»
          given ints: Functor[List] = ??? «variable Functor.ints»
        enum Color: «enum Color»
          case Red «constant Color.Red»
    """,
    "elixir": """
        defmodule App.Router do «module App.Router»
          alias App.{Repo, User} «import App.{Repo, User}»
          @type t :: map «type App.Router.t»
          @callback init(term) :: term «function App.Router.init»
          def call(%{a: 1}), do: 1 «function App.Router.call»
          def call(conn) when is_map(conn), do: 2
          defp ready?, do: true «function App.Router.ready?»
          defmodule Inner do «module App.Router.Inner»
            defmacro get(path) do «function App.Router.Inner.get»
            end
          end
        end
    """,
    "lua": """
        local util = require "app.util" «import app.util»
        local M = {} «constant M»
        function M.sub.run() local x = 1 end «function M.sub.run»
        function M:close() end «method M.close»
        M.open = function() end «function M.open»
        local function helper() end «function helper»
        return { ["on key"] = function() end } «function on key»
    """,
    "haskell": """
        module A where
        import qualified Data.Map as M «import Data.Map»
        newtype Box a = Box { unBox :: a } «type Box» «function Box.unBox»
        class Shape a where «interface Shape»
          area :: a -> Int «method Shape.area»
        instance Shape (Box a) where
          area _ = 1 «method Box.area»
        go' :: Int -> Int «function go'»
        go' 0 = 1
        go' n = step n
          where step x = x «function go'.step»
        (<+>) :: Int -> Int -> Int «function <+>»
        a <+> b = a
        #if NEW
        new = 1 «function new»
        #else
        old = 1 «function old»
        #endif
    """,
    "zig": """
        const std = @import("std"); «import std»
        pub const Server = struct { «struct Server»
            const limit = 1; «constant Server.limit»
            pub fn init() void { const local = 1; } «method Server.init»
        };
        const Error = error{Full}; «enum Error»
        fn List(comptime T: type) type { «function List»
            return struct { item: T, fn push() void {} }; «function List.push»
        }
        test "it starts" {} «function it starts»
    """,
    "bash": """
        source "$DIR/lib.sh" «import $DIR/lib.sh»
        export LIMIT=1 «constant LIMIT»
        function git-clean { local X=1; } «function git-clean»
        log::info() ( echo "fake() {}" ) «function log.info»
    """,
}


def read(text, language):
    return syntax.read(dedent(text).encode(), language)


def unmarked(language):
    return "\n".join(line.partition(" «")[0] for line in dedent(SAMPLES[language]).split("\n")).encode()


@pytest.mark.parametrize("language", [name for name, row in LANGUAGES.items() if row.grammar])
def test_awkward_forms(language):
    lines = enumerate(SAMPLES[language].split("\n"), 1)
    wanted = [(number, note.rstrip("» ")) for number, line in lines for note in line.split("«")[1:]]
    result = syntax.read(unmarked(language), language)
    found = [(symbol.start_line, f"{symbol.kind} {symbol.qualified}") for symbol in result.symbols]
    assert found == sorted(found, key=lambda entry: entry[0])
    assert sorted(found + [(entry.line, f"import {entry.module}") for entry in result.imports]) == sorted(wanted)


@pytest.mark.parametrize(
    ("language", "text", "signature"),
    [
        (
            "python",
            'def f(\n    a,  # why\n    b,\n) -> int:  # no\n    r"""One.\n\n    Two."""\n',
            "def f(a, b) -> int",
        ),
        ("python", "x = 1  # no\n# One.\n#\n# Two.\n@cache\ndef f():\n    pass\n", "def f()"),
        ("javascript", "/**\n * One.\n *\n * Two.\n */\nexport const f = (a) => {}\n", "export const f = (a) =>"),
        ("go", "package p\n// No.\n\n// One.\n//\n// Two.\nfunc (s *S) f() error {}\n", "func (s *S) f() error"),
        ("rust", "//! No.\n/// One.\n///\n/// Two.\n#[cfg(\n    a\n)]\npub fn f<T>() {}\n", "pub fn f<T>()"),
        ("java", "class A {\n/** One.\n\nTwo. */\n@Test(a = f(1))\npublic void f() {}}\n", "public void f()"),
        ("c", "/* One.\n *\n * Two. */\nchar *\nf(int a);\n", "char * f(int a);"),
        ("cpp", "// One.\n//\n// Two.\ntemplate <class T>\nMY_API T f(T a) {}\n", "MY_API T f(T a)"),
        ("csharp", "class A {\n/// <summary>One.\n///\n/// Two.</summary>\n[Pure]\nint f() => 1; }\n", "int f()"),
        ("ruby", "# One.\n#\n# Two.\ndef f(a)\n  # No.\n  a\nend\n", "def f(a)"),
        ("kotlin", "/** One.\n\nTwo. */\nfun f(\n  a: Int\n): Int {\n  return a\n}\n", "fun f(a: Int): Int"),
        ("elixir", '@doc """\nOne.\n\nTwo.\n"""\n@spec f(t) :: t\ndef f(%{a: a}) do\n  a\nend\n', "def f(%{a: a})"),
        ("elixir", 'defmodule M.F do\n  @moduledoc """\n  One.\n\n  Two.\n  """\nend\n', "defmodule M.F"),
        ("lua", "--- One.\n--\n-- Two.\nfunction M.f(a)\n  return a\nend\n", "function M.f(a)"),
        ("haskell", "import A\n-- | One.\n--\n-- Two.\nf :: Int\n  -> Int\nf a = a\n", "f :: Int -> Int"),
        ("bash", "#!/bin/sh\n# One.\n#\n# Two.\nf() {\n  :\n}\n", "f()"),
    ],
)
def test_signature_and_docstring(language, text, signature):
    symbol = read(text, language).symbols[-1]
    assert (symbol.signature, symbol.docstring) == (signature, "One.\n\nTwo.")
    assert symbol.end_line == text.count("\n")


def test_a_comment_about_something_else_is_no_docstring():
    symbols = read("int a; // About a.\nint f() {}\n// Adrift.\n\nint g() {}\n", "c").symbols
    assert [symbol.docstring for symbol in symbols] == ["", "", ""]


def test_the_doc_of_a_modules_first_function_is_not_the_modules():
    symbols = read('defmodule M do\n  @doc "About f."\n  def f, do: 1\nend\n', "elixir").symbols
    assert [symbol.docstring for symbol in symbols] == ["", "About f."]


def test_long_wording_is_cut():
    (symbol,) = read(f'def f({"é, " * 900}):\n    "{"é" * 9000}"\n', "python").symbols
    assert (len(symbol.signature), symbol.signature[-1]) == (200, "…")
    assert 500 < len(symbol.docstring) <= 600


def test_a_language_with_no_grammar():
    assert syntax.read(b"a: 1", "yaml") is None


def test_outlines_agree_with_ast():
    results = outlines.against_ast(sorted(Path(sysconfig.get_path("stdlib"), "asyncio").glob("*.py")))
    assert len(results) > 500
    assert [place for found, _, place in results if not found] == []


@pytest.mark.parametrize("language", SAMPLES)
def test_damaged_and_deep_files(language):
    sample, chance = unmarked(language), random.Random(1)
    sources = [b"", b"x = " + b"(" * 5000 + b"1" + b")" * 5000]
    for _ in range(60):
        start, end = sorted(chance.choices(range(len(sample)), k=2))
        sources.append((sample[:start] + sample[end:]).decode(errors="ignore").encode())
    for source in sources:
        result = syntax.read(source, language)
        assert all(
            symbol.name and 1 <= symbol.start_line <= symbol.end_line <= source.count(b"\n") + 1
            for symbol in result.symbols
        )
        assert all(start < end <= len(source) for start, end in marks.comments(result.marks))


def test_wording_and_scopes_stay_small_in_dense_files():
    wide = read("".join(f"function f{n}(){{}}" for n in range(20_000)), "javascript").symbols
    deep = read("function outer(){" * 5000 + "}" * 5000, "javascript").symbols
    assert len(wide) == 20_000
    assert len(deep) > 100
    assert max(len(symbol.scope) + len(symbol.signature) for symbol in wide + deep) < 500
