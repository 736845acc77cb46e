// The parts of CodeMirror that docs/assets/editor/ uses.
export {
  acceptCompletion, autocompletion, closeCompletion, completionStatus, moveCompletionSelection,
  selectedCompletion, startCompletion,
} from "@codemirror/autocomplete";
export { Annotation, EditorState, Prec, StateEffect, StateField } from "@codemirror/state";
export {
  Decoration, drawSelection, EditorView, highlightActiveLine, highlightActiveLineGutter,
  highlightSpecialChars, hoverTooltip, keymap, lineNumbers, showTooltip, tooltips,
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
