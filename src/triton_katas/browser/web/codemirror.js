// The parts of CodeMirror that docs/assets/editor/ uses.
export {
  acceptCompletion, autocompletion, completionKeymap, selectedCompletion,
} from "@codemirror/autocomplete";
export { Annotation } from "@codemirror/state";
export {
  EditorView, highlightActiveLineGutter, highlightSpecialChars, hoverTooltip, keymap, lineNumbers,
} from "@codemirror/view";
export {
  defaultKeymap, history, historyKeymap, indentLess, indentMore, isolateHistory,
} from "@codemirror/commands";
export {
  bracketMatching, HighlightStyle, indentOnInput, indentUnit, syntaxHighlighting, syntaxTree,
} from "@codemirror/language";
export { pythonLanguage } from "@codemirror/lang-python";
export { lintGutter, setDiagnostics } from "@codemirror/lint";
export { searchKeymap } from "@codemirror/search";
export { tags } from "@lezer/highlight";
