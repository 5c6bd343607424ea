import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vite";

/** Every browser takes gzip, so the gateway holds only that, and compresses nothing itself. */
const gzipped: Plugin = {
  name: "gzipped",
  writeBundle({ dir = "" }, bundle) {
    for (const name of Object.keys(bundle).filter((name) => /\.(css|js)$/.test(name))) {
      const path = join(dir, name);
      writeFileSync(`${path}.gz`, gzipSync(readFileSync(path), { level: 9 }));
      rmSync(path);
    }
  },
};

export default defineConfig({
  plugins: [react(), gzipped],
  clearScreen: false,
  build: {
    // The content security policy allows no font as a data: URL.
    assetsInlineLimit: 0,
    license: { fileName: "licences.txt" },
    reportCompressedSize: false,
    // Every file is a route of the gateway's, so a few large ones are best.
    rolldownOptions: {
      // React Flow has a "use no memo", which is only for the React compiler.
      checks: { moduleLevelDirective: false },
      output: {
        codeSplitting: {
          groups: [{ name: "libraries", test: /node_modules/, tags: ["$initial"] }],
        },
      },
    },
    chunkSizeWarningLimit: 1024,
  },
});
