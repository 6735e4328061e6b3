import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

// `npm run dev` serves the app from its sources, and passes the rest on to the stack.
const stack = { target: process.env.STOWAGE_URL, changeOrigin: true };

export default defineConfig({
  // The API, and so the app, lives under a stage path.
  base: "./",
  resolve: { alias: { "@stowage/client": fileURLToPath(new URL("../client/src/index.ts", import.meta.url)) } },
  html: { cspNonce: "__NONCE__" },
  worker: { format: "es", rolldownOptions: { output: { entryFileNames: "app/hash-[hash].js" } } },
  build: {
    assetsDir: "app",
    // The policy allows no `data:` URL.
    assetsInlineLimit: 0,
    emptyOutDir: true,
    modulePreload: false,
    license: { fileName: "app/licenses.txt" },
  },
  server: { proxy: { "/v1/": stack, "/app/sign-in.json": stack } },
});
