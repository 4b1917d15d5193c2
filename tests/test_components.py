"""Vue, Svelte, Astro and HTML: scripts are code, a file is a definition, and a template uses names."""

import pytest
from indexes import places
from support import write

from freshdex import Index

FILES = {
    "src/money.ts": "export function cents(price: number) { return price * 100 }\n",
    "src/cart-row.vue": "<template><li>cents</li></template>\n",
    "src/Cart.vue": """<template>
  <CartRow v-for="item in items" :price="cents(item)" />
  <cart-row @click="checkOut" />
  <p title="checkOut">checkOut <!-- {{ checkOut() }} --></p>
</template>
<script setup lang="ts">
import CartRow from './cart-row.vue'
import { cents } from './money'
function checkOut() {}
</script>
""",
    "src/Old.vue": """<template><a @click="checkOut()">a</a></template>
<script>
export default { methods: { checkOut() {} } }
</script>
""",
    "src/router.js": "export const routes = [{ component: () => import('./Old.vue') }]\n",
    "src/store.js": "export const tips = writable(0)\n",
    "src/Tip.svelte": """<script>
  import { cents } from './money'
  import { tips } from './store'
</script>
{#if $tips > 0}<b>{cents($tips)}</b>{/if}
""",
    "src/Home.astro": """---
import Gratuity from './Tip.svelte'
---
<Gratuity client:load />
""",
    "site/app.js": "function greet() {}\n",
    "site/index.html": '<script src="app.js"></script>\n<p>greet</p>\n<a onclick="greet()">a</a>\n',
}


@pytest.fixture(params=["\n", "\r\n"], ids=["lf", "crlf"])
def index(repo, request):
    with Index(write(repo, {path: text.replace("\n", request.param) for path, text in FILES.items()})) as index:
        yield index


def test_a_script_is_code_on_its_own_lines(index):
    assert sorted(places(index.symbol("checkOut"))) == [("src/Cart.vue", 9), ("src/Old.vue", 3)]
    assert places(index.refs("src/money.ts")) == [("src/Cart.vue", 8), ("src/Tip.svelte", 2)]
    assert places(index.refs("site/app.js")) == [("site/index.html", 1)]


def test_a_template_uses_names_in_its_expressions_alone(index):
    assert places(index.callers("cents")) == [("src/Cart.vue", 2), ("src/Tip.svelte", 5)]
    assert places(index.callers("src/Cart.vue:9")) == [("src/Cart.vue", 3)]
    assert places(index.callers("src/Old.vue:3")) == [("src/Old.vue", 1)]
    assert places(index.refs("src/store.js:1")) == [("src/Tip.svelte", 3), ("src/Tip.svelte", 5)]
    assert places(index.callers("greet")) == [("site/index.html", 3)]


def test_a_component_is_a_definition_under_any_name_that_it_is_given(index):
    assert places(index.symbol("CartRow")) == [("src/cart-row.vue", 1)]
    assert places(index.callers("CartRow")) == [("src/Cart.vue", 2), ("src/Cart.vue", 3)]
    assert places(index.callers("Tip")) == [("src/Home.astro", 4)]
    assert places(index.refs("src/Old.vue:1")) == [("src/router.js", 1)]


def test_a_new_or_renamed_component_is_seen_at_once(index, repo):
    assert index.symbol("Basket").results == ()
    (repo / "src/Cart.vue").rename(repo / "src/Basket.vue")
    write(repo, {"src/Big.vue": "<template>\n<cart-row />\n" + "<p>filler</p>\n" * 20_000 + "</template>\n"})
    assert places(index.symbol("Basket")) == [("src/Basket.vue", 1)]
    assert ("src/Big.vue", 2) in places(index.callers("CartRow"))


def test_a_use_in_mdx_or_in_a_servers_template_is_named(index, repo):
    write(repo, {"docs/a.mdx": "<Home />\n", "docs/b.mdx": "Home\n", "site/page.html": "<p>{{ cents }}</p>\n"})
    assert "which grep searches: docs/a.mdx." in " ".join(index.callers("Home").notes)
    assert "site/page.html" in " ".join(index.callers("cents").notes)
