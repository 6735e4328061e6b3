// Uploads a file in one request, as tus advises. Usage: node tus-put.mjs URL FILE
import { createReadStream } from "node:fs";
import { Upload } from "tus-js-client";

const [endpoint, file] = process.argv.slice(2);
await new Promise((onSuccess, onError) => {
  new Upload(createReadStream(file), { endpoint, onSuccess, onError }).start();
});
