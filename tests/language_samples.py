"""The awkward forms of each language."""

from textwrap import dedent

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
        const enum Color { Red } «enum Color» «constant Color.Red»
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
        const Error = error{Full}; «enum Error» «constant Error.Full»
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
    "objc": """
        #import <Foundation/Foundation.h> «import Foundation/Foundation.h»
        NS_ASSUME_NONNULL_BEGIN
        typedef NS_ENUM(NSInteger, Tide) { «enum Tide»
            TideLow = 1, «constant Tide.TideLow»
        };
        typedef void (^Done)(BOOL finished); «type Done»
        @protocol Moored <NSObject> «interface Moored»
        - (void)castOff; «method Moored.castOff»
        @end
        @interface Boat : NSObject <Moored> «class Boat»
        @property (nonatomic, copy, nullable) NSString *name API_AVAILABLE(ios(10.0)); «variable Boat.name»
        - (instancetype)init NS_UNAVAILABLE; «method Boat.init»
        @end
        @implementation Boat (Racing)
        + (Boat *)boatWithName:(NSString *)name crew:(int)crew { return nil; } «method Boat.boatWithName»
        @end
    """,
    "dart": r"""
        import 'package:app/a.dart' as a; «import package:app/a.dart»
        typedef Done = void Function(int code); «type Done»
        final greeting = 'class Fake { ${f("}")} }'; «variable greeting»
        @immutable
        sealed class Shape<T extends num> with Named { «class Shape»
          static const sides = 4, corners = 4; «variable Shape.sides» «variable Shape.corners»
          Shape.unit() : size = {1: 2} {} «method Shape.unit»
          Map<String, List<int>>? get cache => {}; «method Shape.cache»
          bool operator ==(Object other) => true; «method Shape.operator ==»
          Future<(int, int)> load<R>({int Function(int)? by}) async { «method Shape.load»
            if (by == null) {}
            int twice(int n) => n * 2; «function Shape.load.twice»
          }
        }
        enum Tide { «enum Tide»
          low(1), high(2); «constant Tide.low» «constant Tide.high»
          const Tide(this.level); «method Tide.Tide»
        }
        extension on String {
          bool get isBlank => true; «method String.isBlank»
        }
    """,
    "sql": r"""
        \ir lib/types.sql «import lib/types.sql»
        -- CREATE TABLE commented (a int);
        create table if not exists "harbour"."Berth" ( «struct harbour.Berth»
          id numeric(8, 2) primary key, «variable harbour.Berth.id»
          fulltext tsvector default 'it''s, not', «variable harbour.Berth.fulltext»
          CONSTRAINT positive CHECK (id > 0),
          FULLTEXT KEY words (id)
        );
        CREATE TYPE tide AS ENUM ('low'); «enum tide» «constant tide.low»
        CREATE OR REPLACE FUNCTION free_berths() RETURNS int AS $body$ «function free_berths»
        BEGIN CREATE TEMP TABLE scratch (a int); RETURN 1; END $body$ LANGUAGE plpgsql;
        ALTER TABLE berth ADD COLUMN depth int; «variable berth.depth»
        CREATE UNIQUE INDEX by_depth ON berth (depth); «variable by_depth»
        CREATE PROC [dbo].[book] AS BEGIN SELECT 1; END «function dbo.book»
        GO
    """,
    "hcl": """
        variable "region" { default = "${lower("}")}" } «variable var.region»
        resource "aws_vpc" "main" { «struct aws_vpc.main»
          policy = <<-EOT
            resource "fake" "one" {}
          EOT
          tags { name = "a" }
        }
        data "aws_ami" "base" {} «struct data.aws_ami.base»
        locals {
          zones = { «variable local.zones»
            inner = 1
          }
        }
        module "dock-yard" { «module module.dock-yard»
          source = "./dock" «import ./dock»
        }
        output "vpc_id" { value = aws_vpc.main.id } «variable output.vpc_id»
    """,
    "protobuf": """
        import public "a/b.proto"; «import a/b.proto»
        option go_package = "message Fake {}";
        message Booking { «struct Booking»
          reserved 2, 3;
          map<string, int32> fees = 1 [deprecated = true]; «variable Booking.fees»
          oneof payer { «variable Booking.payer»
            string card = 4; «variable Booking.card»
          }
          enum State { OPEN = 0; } «enum Booking.State» «constant Booking.State.OPEN»
        }
        service Desk { «interface Desk»
          rpc Book(stream Booking) returns (Booking) { option idempotency_level = IDEMPOTENT; } «method Desk.Book»
        }
    """,
    "graphql": """
        #import "./parts.graphql" «import ./parts.graphql»
        "type Fake { a: Int }"
        type Boat implements Node @key(fields: "id") { «class Boat»
          type: String! «variable Boat.type»
          crew(first: Int = 1): [Person!]! @deprecated(reason: "no") «method Boat.crew»
        }
        extend type Query { boat: Boat } «variable Query.boat»
        enum Tide { LOW } «enum Tide» «constant Tide.LOW»
        union Craft = Boat | Raft «type Craft»
        query Fleet($first: Int) { boat { ...Parts } } «function Fleet»
    """,
    "perl": r"""
        package Harbour::Boat; «module Harbour.Boat»
        use strict;
        use parent -norequire, 'Harbour::Craft'; «import Harbour::Craft»
        use constant { DEPTH => 3 }; «constant Harbour.Boat.DEPTH»
        has [qw(name crew)] => 1; «method Harbour.Boat.name» «method Harbour.Boat.crew»
        sub parse ($self, $text = "}") { «function Harbour.Boat.parse»
          my $half = $#items / 2; # sub commented {}
          /\G["{]/gc or s{a}{'}g;
          return <<~END;
            sub quoted {
            END
        }
        sub moor { 1 } «function Harbour.Boat.moor»
    """,
    "powershell": """
        . "$PSScriptRoot/Ropes.ps1" «import $PSScriptRoot/Ropes.ps1»
        $script:Limit = 3 «variable Limit»
        <# function Commented {} #>
        Function global:Get-Berth([string] $Name = ')') { «function Get-Berth»
            $local = "function Quoted { $(Get-Date -Format "}") }"
            filter Select-Free { $_ } «function Get-Berth.Select-Free»
        }
        class Boat : Craft { «class Boat»
            hidden [int] $Crew = 1 «variable Boat.Crew»
            [void] Moor([int] $at) { } «method Boat.Moor»
        }
        enum Tide { Low } «enum Tide» «constant Tide.Low»
    """,
    "vue": """
        <template><p title="function fake() {}">{{ total }}</p></template>
        <!-- <script>function commented() {}</script> -->
        <script setup lang="ts" generic="T extends Map<string, number>">
        import Row from './Row.vue' «import ./Row.vue»
        const total = computed((): number => 1) «variable total»
        function checkOut<T>(item: T) {} «function checkOut»
        </script>
        <style>.a { color: red }</style>
    """,
    "svelte": """
        <script context="module">export const load = async () => {}</script> «function load»
        <script>
          let { class: look = "", ...rest } = $props() «variable look» «variable rest»
        </script>
        {#snippet row(item)} «function row»
          <li>{item}</li>
        {/snippet}
    """,
    "astro": """
        ---
        import Card from './Card.astro' «import ./Card.astro»
        interface Props { price: number } «interface Props»
        ---
        <Card>{items.map((item) => <li>it's {item}</li>)}</Card>
        <script>class Ticker extends HTMLElement {}</script> «class Ticker»
    """,
    "html": """
        <SCRIPT src="js/app.js?v=2"></SCRIPT> «import js/app.js»
        <script type="text/template">function fake() {}</script>
        <script>
          const user = {{ user|json }}; «variable user»
          {% if admin %}function purge() {}{% endif %} «function purge»
        </script>
    """,
}


def unmarked(language):
    return "\n".join(line.partition(" «")[0] for line in dedent(SAMPLES[language]).split("\n")).encode()
