// Lays JSON out token by token. Parsing and printing it would round long numbers, reorder keys that
// look like numbers, and drop repeated ones.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;
const DEEPEST_INDENT = 40;

/** Whether the text is a JSON object or array. */
export function isJson(text) {
  if (text === null || !/^\s*[{[]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export function compact(text) {
  return tokensOf(text).join("");
}

/** Pieces of the indented text, each as its kind and its text. */
export function layOut(text) {
  const tokens = tokensOf(text);
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, DEEPEST_INDENT));
  return tokens.map((token, at) => {
    if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
    if ("{[,".includes(token) && token.length === 1) return ["", token + newLine()];
    if (token === "}" || token === "]") return ["", newLine() + token];
    if (token === ":") return ["", ": "];
    if (token[0] === '"') return [tokens[at + 1] === ":" ? "name" : "string", token];
    return [/^[{[]/.test(token) ? "" : "literal", token];
  });
}

export function indented(text) {
  return layOut(text)
    .map(([, piece]) => piece)
    .join("");
}

function tokensOf(text) {
  return (text.match(TOKEN) ?? []).map((token) =>
    token[0] === '"' ? token : token.replace(/\s/g, ""),
  );
}
