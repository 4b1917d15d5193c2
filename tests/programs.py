"""A small program in each language. A line's comment lists what it calls: `=> A.f` certainly, and `?> A.f` possibly."""

PYTHON = {
    "pyproject.toml": '[tool.setuptools.packages.find]\nwhere = ["src"]\n',
    "src/shop/__init__.py": "from .mail import send as deliver\n",
    "src/shop/mail.py": """
from typing import Protocol, TypeVar

T = TypeVar("T")


def send(text): ...


def traced(function): ...


class Transport:
    def __init__(self, name): ...

    def post(self):
        self.notify()  # => Transport.notify ?> Sms.notify

    def notify(self): ...


class Sms(Transport):
    def notify(self):
        super().notify()  # => Transport.notify

    @classmethod
    def make(cls) -> "Sms":
        return cls("sms")  # => Transport.__init__

    @property
    def radio(self):
        return Radio()


class Radio:
    def notify(self): ...

    def __enter__(self: T) -> T: ...


class Notifier(Protocol):
    def notify(self): ...
""",
    "src/shop/other.py": "def send(text): ...\n",
    "src/shop/app.py": """
import json
import shop.mail
from shop import deliver, mail, other
from shop.mail import Notifier, Radio, Sms as Text, Transport, traced


class App:
    radios: dict[str, Radio]

    def __init__(self, transport: Transport | None):
        self.transport = transport
        self.text = Text("a")  # => Transport.__init__

    @traced  # => traced
    def run(self, anything, notifier: Notifier, send):
        deliver("a")  # => mail.send
        mail.send("a")  # => mail.send
        shop.mail.send("a")  # => mail.send
        other.send("a")  # => other.send
        send("a")
        json.send("a")
        self.transport.notify()  # => Transport.notify ?> Sms.notify
        self.text.notify()  # => Sms.notify
        self.text.post()  # => Transport.post
        Text.make().radio.notify()  # => Radio.notify Sms.radio
        anything.notify()  # ?> Transport.notify Sms.notify Radio.notify
        notifier.notify()  # ?> Transport.notify Sms.notify Radio.notify
        for radio in self.radios.values():
            radio.notify()  # => Radio.notify
        with Radio() as opened:
            opened.notify()  # => Radio.notify
        either = Radio() if anything else Text.make()
        either.notify()  # ?> Radio.notify Sms.notify
        either = Radio()
        either.notify()  # => Radio.notify
        mixed = Radio() if anything else {}
        mixed.notify()  # ?> Radio.notify
        chosen = mail.send
        chosen("a")  # ?> mail.send
        print(f"{deliver('a')} send()")  # => mail.send
""",
}

TYPESCRIPT = {
    "tsconfig.json": '{"compilerOptions": {"paths": {"@lib/*": ["./lib/*"]}}, // a comment\n}',
    "lib/index.ts": 'export { save as store } from "./disk";\nexport * from "./shapes";\n',
    "lib/disk.ts": """
export function save(name: string): void;
export function save(name: string, size?: number) {}
export default function load() {}
""",
    "lib/shapes.ts": """
export interface Shape { area(): number }
export class Square implements Shape {
  constructor(private readonly pen: Pen) {}
  area() { this.pen.draw(); return 1; } // => Pen.draw
  static unit(): Square { return new Square(new Pen()); } // => Square.constructor
}
export class Tile extends Square {
  constructor() { super(new Pen()); } // => Square.constructor
  area = () => super.area(); // => Square.area
}
export class Pen {
  draw() {}
  tools() { return { draw: () => this.draw() }; } // => Pen.draw
}
export class Field { area() {} draw() {} }
export const Knob = () => null;
""",
    "app/main.tsx": """
import { store, Knob, Pen, Square, type Shape } from "@lib/index";
import read from "../lib/disk";
import * as disk from "../lib/disk";

export async function main(shape: Shape, pens: Pen[], { pen }: { pen?: Pen }, later: Promise<Pen>, anything) {
  store("a"); // => disk.save
  disk.save("a", 1); // => disk.save
  read(); // => disk.load
  { const store = () => 1; store(); }
  shape.area(); // ?> Square.area
  Square.unit().area(); // => Square.area
  pens.forEach((each) => each.draw()); // => Pen.draw
  pens[0]!.draw(); // => Pen.draw
  pen?.draw(); // => Pen.draw
  (await later).draw(); // => Pen.draw
  (anything as Pen).draw(); // => Pen.draw
  (anything as Square["pen"]).draw(); // => Pen.draw
  anything.draw(); // ?> Pen.draw Field.draw
  return <Knob size={1}></Knob>; // => Knob
}
""",
}

JAVASCRIPT = {
    "lib/queue.js": """
function Queue() {}
Queue.prototype.enqueue = function () {
  this.grow(); // => Queue.grow
};
Queue.prototype.grow = function () {};
module.exports = Queue;
""",
    "lib/text.js": "function pad() {}\nexports.shout = function () {};\nmodule.exports.pad = pad;\n",
    "lib/other.js": "function pad() {}\nconst tools = { grow() {} };\nmodule.exports = { pad, tools };\n",
    "main.js": """
const Line = require("./lib/queue");
const text = require("./lib/text");
const { pad: fill, tools } = require("./lib/other");

new Line().enqueue(); // => Queue.enqueue
text.shout(); // => shout
text.pad(); // => text.pad
fill(); // => other.pad
tools.grow();
{ var hoisted = new Line(); }
hoisted.grow(); // ?> Queue.grow
let late;
late = new Line();
late.grow(); // => Queue.grow
""",
}

GO = {
    "go.mod": "module example.org/shop/v2\n",
    "store/store.go": """
package store

type Saver interface{ Save(name string) error }

type Disk struct{}

func Open() (*Disk, error) { return nil, nil }

func (d *Disk) Save(name string) error { return nil }

type Cached struct {
	*Disk
	Others map[string]Disk
}

type Game struct{}

func (g Game) Save() {}

func (g Game) Open() (disk *Disk, err error) {
	return nil, disk.Save("a") // => Disk.Save
}

type Stack[T any] struct{}

func (s *Stack[E]) Pop() E { panic(1) }

func First[T any](all []T) T { return all[0] }
""",
    "store/more.go": "package store\n\nfunc more() { Open() } // => store/store.go:8\n",
    "web/open.go": "package web\n\nfunc Open() {}\n",
    "web/web.go": """
package web

import (
	"os"

	db "example.org/shop/v2/store"
)

func serve(saver db.Saver, cached db.Cached, anything any, games []db.Game, queue chan db.Stack[db.Game]) {
	Open() // => web.Open
	os.Open("a")
	disk, _ := db.Open() // => store/store.go:8
	disk.Save("a") // => Disk.Save
	saver.Save("a") // => Saver.Save ?> Disk.Save
	cached.Save("a") // => Disk.Save
	for _, other := range cached.Others {
		other.Save("a") // => Disk.Save
	}
	if disk, ok := anything.(db.Game); ok {
		disk.Save() // => Game.Save
	}
	switch it := anything.(type) {
	case db.Game:
		it.Save() // => Game.Save
	default:
		it.Save() // ?> Game.Save
	}
	(<-queue).Pop().Save() // => Game.Save
	db.First(games).Save() // => Game.Save First
	db.First[db.Game](games) // => First
	(&db.Disk{}).Save("a") // => Disk.Save
}
""",
}

RUST = {
    "core/Cargo.toml": '[package]\nname = "shop-core"\n',
    "core/src/lib.rs": "pub mod disk;\npub use disk::open as start;\n",
    "core/src/disk.rs": """
pub trait Save {
    fn save(&self);
    fn twice(&self) {
        self.save(); // => Save::save ?> Disk::save
    }
}

pub struct Disk;
pub struct Game(pub Disk);

impl Save for Disk {
    fn save(&self) {}
}

impl Game {
    pub fn new() -> Self {
        Self(Disk)
    }
    pub fn save(&self) {
        self.0.save(); // => Disk::save
    }
}

pub trait Shout {
    fn shout(&self);
    fn whisper(&self) {}
}

impl Shout for str {
    fn shout(&self) {}
}

pub struct Held<T>(T);

impl<T> std::ops::Deref for Held<T> {
    type Target = T;
}

fn greet<B: Clone + Save>(name: &str, held: Held<Game>, bound: B) {
    held.save(); // => Game::save
    bound.twice(); // => Save::twice
    name.shout(); // => str::shout
    name.whisper(); // ?> whisper
}

macro_rules! saved {
    ($game:expr) => {
        $game.twice() // ?> Save::twice
    };
}

pub fn open() -> Result<Disk, String> {
    Ok(Disk)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opens() {
        assert!(open().is_ok()); // => disk::open
    }
}
""",
    "app/Cargo.toml": '[package]\nname = "app"\n',
    "app/src/main.rs": """
use shop_core::disk::{self, Disk, Game, Save};
use shop_core::start;

enum Slot { Full(Game), Empty }

fn open() {}

fn run<S: Save>(any: S, boxed: Box<dyn Save>, games: Vec<Game>, slot: Slot, maybe: Option<&Disk>,
    rest: impl Iterator<Item = Game>) -> Option<()> {
    open(); // => main::open
    disk::open().unwrap().save(); // => disk::open Disk::save
    start()?.twice(); // => disk::open Save::twice
    any.save(); // => Save::save ?> Disk::save
    boxed.save(); // => Save::save ?> Disk::save
    let game = Game::new(); // => Game::new
    println!("{:?}", game.save()); // => Game::save
    let game = unsafe { Disk };
    game.save(); // => Disk::save
    games.iter().for_each(|each| each.save()); // => Game::save
    for each in rest {
        each.save(); // => Game::save
    }
    if let Some(found) = maybe {
        found.save(); // => Disk::save
    }
    match slot {
        Slot::Full(held) => held.save(), // => Game::save
        Slot::Empty => Vec::new().clear(),
    }
}
""",
}

JAVA = {
    "src/shop/Store.java": "package shop;\n\npublic interface Store<T> {\n  T load();\n}\n",
    "src/shop/Item.java": """
package shop;

public class Item {
  public Item() {
    this(1); // => shop/Item.java:9
  }

  public Item(int size) {}
  public Item put(int number) { return this; }
  public Item put(String text) { return this; }
  public Item put(Object any) { return this; }
  public Item put(int first, int second) { return this; }
  public static void reset() {}
}
""",
    "src/shop/Disk.java": """
package shop;

public class Disk implements Store<Item> {
  @Override
  public Item load() {
    return new Item(2); // => shop/Item.java:9
  }
}
""",
    "src/app/Item.java": "package app;\n\nclass Item {\n  void put(int number) {}\n}\n",
    "src/app/Main.java": """
package app;

import static shop.Item.reset;

import java.util.List;
import shop.Disk;
import shop.Store;

class Main {
  private Disk disk;

  record Pair(Item item) {}

  interface Visitor { void visit(Pair pair); }

  void each(Visitor visitor) {}

  void run(Store<shop.Item> store, List<Item> own, Object any) {
    reset(); // => reset
    disk.load().put(1); // => Disk.load shop/Item.java:10
    store.load().put("a"); // => Store.load shop/Item.java:11 ?> Disk.load
    new shop
        .Item().put(disk); // => shop/Item.java:12
    ((shop.Item) any).put(1, 2); // => shop/Item.java:13
    for (Item item : own) {
      item.put(1); // => app/Item.java:4
    }
    own.forEach(item -> item.put(1)); // => app/Item.java:4
    each(pair -> pair.item().put(1)); // => app/Item.java:4
    new Disk() {
      void again() { load(); } // => Disk.load
    };
  }
}
""",
}

C = {
    "list.h": "int list_size(void);\n",
    "list.c": "static int grow(void) { return 1; }\nint list_size(void) {\n  return grow(); // => list.grow\n}\n",
    "main.c": """
#include "list.h"
static int grow(void) { return 2; }
int main(void) {
  grow(); // => main.grow
  return list_size(); // => list_size
}
int apply(int grow, struct table *table) {
  return table->list_size(); // ?> list_size
}
""",
}

RUBY = {
    "base.rb": "class Base\n  def save!\n  end\n\n  def self.lookup(id)\n  end\nend\n",
    "note.rb": "class Note\n  def save!\n  end\nend\n",
    "user.rb": """
class User < Base
  def rename(other)
    self.save! # => Base.save!
    User.lookup 1 # => Base.lookup
    other.save! # ?> Base.save! Note.save!
  end
end
""",
}

KOTLIN = {
    "Cart.kt": """
open class Cart {
    fun total(): Int = 1
}

class Basket : Cart() {
    fun pay(other: Bill) {
        total() // => Cart.total
        other.total() // ?> Cart.total Bill.total
        round(1) // => round
    }
}
""",
    "Bill.kt": "class Bill {\n    fun total(): Int = 2\n}\n\nfun round(amount: Int) = amount\n",
}

PROJECTS = {
    "python": PYTHON,
    "typescript": TYPESCRIPT,
    "javascript": JAVASCRIPT,
    "go": GO,
    "rust": RUST,
    "java": JAVA,
    "c": C,
    "ruby": RUBY,
    "kotlin": KOTLIN,
}
