"""A small program in each language. A line's comment lists what it calls: `=> A.f` certainly, and `?> A.f` possibly."""

from programs_static import GO, JAVA, RUST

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
