// SPARQL as an editor sees it: its tokens, and the words that may come next.

const KEYWORDS = `SELECT WHERE FILTER OPTIONAL LIMIT OFFSET PREFIX BASE DISTINCT REDUCED AS ASK CONSTRUCT DESCRIBE UNION MINUS BIND
  VALUES UNDEF LATERAL HAVING EXISTS IN SEPARATOR true false`.split(/\s+/);
const PHRASES = ["GROUP BY", "ORDER BY", "NOT EXISTS", "NOT IN"];
const FUNCTIONS = `COUNT SUM MIN MAX AVG SAMPLE GROUP_CONCAT ASC DESC STR CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER STRLEN SUBSTR
  CONCAT REGEX REPLACE LCASE UCASE ENCODE_FOR_URI BOUND IF COALESCE sameTerm isIRI isURI isBlank isLiteral isNumeric LANG LANGMATCHES
  DATATYPE IRI URI BNODE STRDT STRLANG ABS CEIL FLOOR ROUND RAND NOW YEAR MONTH DAY HOURS MINUTES SECONDS TIMEZONE TZ UUID STRUUID
  MD5 SHA1 SHA256 SHA384 SHA512`.split(/\s+/);
const RESERVED = new Set([...KEYWORDS, ...PHRASES, ...FUNCTIONS].join(" ").toUpperCase().split(" "));

// A string that is not closed yet runs to the end of its line, or of the query if it has three quotes.
const TOKEN = new RegExp(Object.entries({
  comment: /#.*/,
  string: /"""(?:\\[^]|[^])*?(?:"""|$)|'''(?:\\[^]|[^])*?(?:'''|$)|"(?:\\.|[^"\n])*"?|'(?:\\.|[^'\n])*'?/,
  iri: /<(?![?$=])[^<>"{}|^`\s]*>/,
  variable: /[?$][\p{L}\p{N}_]*/u,
  name: /(?:[\p{L}_][\p{L}\p{N}_-]{0,200})?:(?:[\p{L}\p{N}_:%-]|\\.|\.(?=[\p{L}\p{N}_]))*/u,
  number: /\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/,
  word: /@?[\p{L}_][\p{L}\p{N}_]*/u,
}).map(([kind, { source }]) => `(?<${kind}>${source})`).join("|"), "gu");

// Punctuation and blanks are no tokens.
export function tokens(query) {
  return Array.from(query.matchAll(TOKEN), ({ 0: text, index: start, groups }) => {
    const isKeyword = groups.word && (text === "a" || RESERVED.has(text.toUpperCase()));
    const kind = isKeyword ? "keyword" : Object.keys(groups).find((each) => groups[each]);
    return { kind, text, start, end: start + text.length };
  });
}

// The catalog's terms as this query writes them, since its own PREFIX lines come first.
function names(all, { prefixes, terms }) {
  const own = all.flatMap(({ text }, n) => (
    text.toUpperCase() === "PREFIX" && all[n + 2]?.kind === "iri" ? [[all[n + 1].text.slice(0, -1), all[n + 2].text.slice(1, -1)]] : []
  ));
  const declared = Object.entries({ ...prefixes, ...Object.fromEntries(own) });
  const written = (iri) => {
    const found = declared.findLast(([, start]) => iri.startsWith(start) && /^\w[\w-]*$/.test(iri.slice(start.length)));
    return found ? `${found[0]}:${iri.slice(found[1].length)}` : `<${iri}>`;
  };
  return [
    ...declared.map(([prefix, iri]) => ({ text: `${prefix}:`, kind: "prefix", about: iri })),
    ...terms.map(({ iri, kind, about }) => ({ text: written(iri), kind, about })),
  ];
}

// How well a candidate fits what is typed: 0 is best, and -1 is no fit.
function fit({ text, kind }, typed) {
  const [whole, wanted] = [text.toLowerCase(), typed.toLowerCase()];
  const isTerm = kind === "class" || kind === "property";
  if (whole.startsWith(wanted) && (!isTerm || wanted.includes(":") || !wanted)) return 0;
  if (!isTerm) return -1;
  const [local, part] = [whole.split(/[:/#]/).at(-1), wanted.split(":").at(-1)];
  if (part.length < 2) return -1;
  return local.startsWith(part) ? 1 : local.includes(part) ? 2 : -1;
}

// What may replace the word at the caret, the best first. Inside a string or a comment, nothing may.
export function completions(query, caret, vocabulary) {
  const all = tokens(query);
  const at = all.find(({ start, end }) => start < caret && caret <= end);
  const { start, end } = at ?? { start: caret, end: caret };
  const typed = query.slice(start, caret);
  const before = all.findLast((each) => each.end <= start && each.kind !== "comment");
  const isNew = typed && before?.text.toUpperCase() === "PREFIX";
  if (isNew || ["comment", "string", "iri", "number"].includes(at?.kind)) return { start, end, typed, found: [] };

  const variables = new Set(all.filter((each) => each.kind === "variable" && each !== at && each.text[1]).map(({ text }) => text));
  const candidates = [
    ...[...variables].map((text) => ({ text, kind: "variable" })),
    ...[...KEYWORDS, ...PHRASES].map((text) => ({ text, kind: "keyword" })),
    ...FUNCTIONS.map((text) => ({ text, kind: "function" })),
    ...names(all, vocabulary),
  ];
  const wantsClass = ["a", "rdf:type"].includes(before?.text);
  const rank = ({ kind }) => (wantsClass ? kind !== "class" : kind === "class" && !/:[A-Z]/.test(typed));
  const found = candidates
    .map((each) => ({ ...each, fit: fit(each, typed) }))
    .filter((each) => each.fit >= 0 && !(each.kind === "prefix" && each.text === typed))
    .sort((one, other) => (wantsClass && rank(one) - rank(other)) || one.fit - other.fit || rank(one) - rank(other));
  return { start, end, typed, found };
}
