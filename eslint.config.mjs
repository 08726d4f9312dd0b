import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["sed_tf/**/*.mjs"], languageOptions: { globals: globals.node } },
  {
    files: ["sed_tf/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      // These would turn users' names into markup or code.
      "no-eval": "error",
      "no-restricted-properties": ["error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
      "no-restricted-globals": ["error", "event", "name", "length", "top", "status"],
    },
  },
];
