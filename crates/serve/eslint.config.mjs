import { createRequire } from "node:module";

// Unlike `import`, this also looks in $NODE_PATH, so the packages can stay out of the checkout.
const require = createRequire(import.meta.url);

export default [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: require("globals").browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": ["error", { property: "innerHTML" }, { property: "insertAdjacentHTML" }],
    },
  },
];
