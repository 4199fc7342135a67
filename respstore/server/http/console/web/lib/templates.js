// The command templates that a type declares. respstore/values/types/view.py describes them.

export function namesIn(template) {
  return [...new Set([...template.matchAll(/\{(.+?)\}/g)].map((match) => match[1]))];
}

/** The commands, given bytes for each name, or a list of them for a name that ends in "...". */
export function expand(template, values) {
  const all = {
    unique: `removed-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`,
    ...values,
  };
  const wordsOf = (word) =>
    word.startsWith("{") ? all[word.slice(1, -1)] : word.replace(/^""$/, "");
  return template.split(";").map((command) => command.trim().split(/\s+/).flatMap(wordsOf));
}
