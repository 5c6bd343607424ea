import js from "@eslint/js";
import playwright from "eslint-plugin-playwright";
import hooks from "eslint-plugin-react-hooks";
import { defineConfig, globalIgnores } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  globalIgnores(["gen", "test-results"]),
  {
    files: ["**/*.{ts,tsx}", "*.js"],
    ignores: ["eslint.config.js"],
    extends: [js.configs.recommended, ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "no-undef": "off" },
  },
  {
    files: ["src/**"],
    ignores: ["**/*.{css,svg}"],
    extends: [hooks.configs.flat.recommended],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: "Identifier[name=/innerHTML/i], JSXIdentifier[name=/innerHTML/i]",
          message: "Users' text stays text.",
        },
      ],
    },
  },
  { files: ["tests/**/*.ts"], extends: [playwright.configs["flat/recommended"]] },
);
