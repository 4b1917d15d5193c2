// The definitions in components and pages. Each one's own compiler finds its scripts, and TypeScript's parses them.
// Reads a JSON list of paths. NODE_PATH must hold typescript@5, @vue/compiler-sfc, svelte, @astrojs/compiler@2 and parse5@7.
const fs = require("fs");
const ts = require("typescript");

function* descendants(node, key) {
  yield node;
  for (const child of node[key] ?? []) yield* descendants(child, key);
}

// Each gives [offset, code] for every script.
const scripts = {
  vue(text) {
    const { script, scriptSetup } = require("@vue/compiler-sfc").parse(text).descriptor;
    return [script, scriptSetup].filter(Boolean).map((block) => [block.loc.start.offset, block.content]);
  },
  svelte(text) {
    const { instance, module } = require("svelte/compiler").parse(text, { modern: true });
    return [instance, module].filter(Boolean).map(({ content }) => [content.start, text.slice(content.start, content.end)]);
  },
  async astro(text) {
    const { ast } = await require("@astrojs/compiler").parse(text);
    return [...descendants(ast, "children")]
      .map((node) => (node.type === "frontmatter" ? node.value : node.name === "script" && node.children[0]?.value))
      .filter(Boolean)
      .map((code) => [text.indexOf(code), code]);
  },
  html(text) {
    const page = require("parse5").parse(text, { sourceCodeLocationInfo: true });
    const isCode = (node) => node.attrs.every(({ name, value }) => name !== "type" || /javascript|module/.test(value));
    return [...descendants(page, "childNodes")]
      .filter((node) => node.tagName === "script" && node.childNodes.length && isCode(node))
      .map(({ childNodes: [code] }) => [code.sourceCodeLocation.startOffset, code.value]);
  },
};

const isFunction = (node) => node && (ts.isArrowFunction(node) || ts.isFunctionExpression(node));
const KINDS = ["Function", "Class", "Method", "Interface", "TypeAlias", "Enum", "GetAccessor", "SetAccessor"];

function isDefinition(node) {
  if (KINDS.some((kind) => ts[`is${kind}Declaration`](node)) || isFunction(node.initializer)) return true;
  const declaration = ts.isBindingElement(node) ? node.parent.parent : node;
  const statement = ts.isVariableDeclaration(declaration) && declaration.parent.parent;
  return statement && ts.isVariableStatement(statement) && ts.isSourceFile(statement.parent);
}

async function main() {
  const found = {};
  for (const path of JSON.parse(fs.readFileSync(0, "utf8"))) {
    const text = fs.readFileSync(path, "utf8").replaceAll("\r\n", "\n");
    found[path] = [];
    for (const [offset, code] of await scripts[path.split(".").pop()](text)) {
      const visit = (node) => {
        if (node.name && ts.isIdentifier(node.name) && isDefinition(node)) {
          found[path].push([node.name.text, text.slice(0, offset + node.name.getStart()).split("\n").length]);
        }
        ts.forEachChild(node, visit);
      };
      visit(ts.createSourceFile("script.ts", code, ts.ScriptTarget.Latest, true));
    }
  }
  console.log(JSON.stringify(found));
}

main();
