import { defineConfig } from "@playwright/test";
import config from "../../playwright.config.js";

export default defineConfig({
  ...config,
  testDir: ".",
  testIgnore: [],
  outputDir: "../../test-results",
  timeout: 600_000,
});
