// The editor's languages, keys and looks. Its colours are the console's, so it follows the theme.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, historyKeymap, indentWithTab } from "@codemirror/commands";
import { css } from "@codemirror/lang-css";
import { html } from "@codemirror/lang-html";
import { javascript } from "@codemirror/lang-javascript";
import { json } from "@codemirror/lang-json";
import { bracketMatching, HighlightStyle, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { highlightSelectionMatches, searchKeymap } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
} from "@codemirror/view";
import { tags } from "@lezer/highlight";

const colour = (name: string) => `var(--color-${name})`;

const highlighting = HighlightStyle.define([
  { tag: [tags.keyword, tags.modifier], color: colour("plum") },
  { tag: [tags.string, tags.regexp, tags.attributeValue], color: colour("good") },
  { tag: [tags.number, tags.bool, tags.null, tags.atom, tags.attributeName], color: colour("warn") },
  {
    tag: [tags.function(tags.variableName), tags.function(tags.propertyName), tags.typeName, tags.className],
    color: colour("info"),
  },
  { tag: tags.tagName, color: colour("accent") },
  { tag: [tags.comment, tags.punctuation, tags.angleBracket], color: colour("faint") },
]);

const control = {
  background: colour("raised"),
  color: "inherit",
  border: `1px solid ${colour("edge")}`,
  borderRadius: "6px",
};

const looks = EditorView.theme({
  "&": { height: "100%", fontSize: "12.5px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": {
    fontFamily: "var(--font-mono)",
    fontVariantLigatures: "none",
    lineHeight: "1.65",
    scrollbarWidth: "thin",
  },
  ".cm-content": { padding: "10px 0", caretColor: colour("ink") },
  ".cm-gutters": { background: colour("surface"), color: colour("faint"), border: "none", padding: "0 6px 0 10px" },
  ".cm-activeLine": { background: "none" },
  // It also shows that the editor has the focus.
  "&.cm-focused .cm-activeLine": { background: "light-dark(#1c191707, #ffffff0a)" },
  ".cm-activeLineGutter": { background: "none", color: colour("ink") },
  ".cm-selectionMatch, &.cm-focused .cm-matchingBracket": { background: colour("line") },
  ".cm-panels": { background: colour("canvas"), color: "inherit", borderColor: colour("line") },
  ".cm-textfield, .cm-button": control,
});

function language(path: string): Extension {
  if (/\.[cm]?tsx?$/.test(path)) return javascript({ typescript: true, jsx: path.endsWith("x") });
  if (/\.[cm]?jsx?$/.test(path)) return javascript({ jsx: true });
  if (/\.(html?|vue|svelte|astro|svg)$/.test(path)) return html();
  if (/\.s?css$/.test(path)) return css();
  return path.endsWith(".json") ? json() : [];
}

export const extensionsFor = (path: string, isReadOnly: boolean): Extension => [
  language(path),
  looks,
  syntaxHighlighting(highlighting),
  lineNumbers(),
  EditorView.lineWrapping,
  highlightActiveLine(),
  highlightActiveLineGutter(),
  highlightSpecialChars(),
  highlightSelectionMatches(),
  indentOnInput(),
  bracketMatching(),
  closeBrackets(),
  keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, ...searchKeymap, indentWithTab]),
  EditorState.readOnly.of(isReadOnly),
  EditorView.editable.of(!isReadOnly),
  EditorView.contentAttributes.of({
    "aria-label": isReadOnly ? path : `${path}. Press Escape, then Tab, to leave the editor.`,
    tabindex: "0",
  }),
];
