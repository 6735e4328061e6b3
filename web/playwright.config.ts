import { defineConfig } from "@playwright/test";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const onPath = (name: string) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));

export default defineConfig({
  testDir: "tests",
  testIgnore: "screenshots/*",
  // The local stack is the bottleneck, so more would be no faster.
  workers: 1,
  timeout: 180_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  use: {
    baseURL: `${process.env.STOWAGE_URL}/`,
    locale: "en-GB",
    actionTimeout: 60_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? ["chromium", "chromium-browser"].flatMap(onPath).find(existsSync),
      args: ["--disable-gpu", "--disable-quic"],
    },
  },
});
