// The linter's settings for the screens. Nothing is built from them, so only `.ci/run` needs Node.

module.exports = [
  { ignores: ["**/vendor/"] },
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: { ...require("globals").browser, uPlot: "readonly" } },
    rules: { "no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }] },
  },
];
