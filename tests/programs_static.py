"""The programs in Go, Rust and Java. See programs.py."""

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
