// Makes both previews of each file named on standard input, in the directory given.
// Tuned: one thread, one decode, no colour management and no Huffman optimisation.

const readline = require("node:readline");
const sharp = require("sharp");

sharp.concurrency(1);
sharp.cache(false);

const fit = { fit: "inside", withoutEnlargement: true };
const jpeg = { quality: 80, optimiseCoding: false };

async function main(directory) {
  for await (const path of readline.createInterface({ input: process.stdin })) {
    const source = sharp(path, { ignoreIcc: true }).autoOrient().resize(1024, 1024, fit);
    const { data, info } = await source.raw().toBuffer({ resolveWithObject: true });
    const raw = { width: info.width, height: info.height, channels: info.channels };
    await sharp(data, { raw }).jpeg(jpeg).toFile(`${directory}/1024`);
    await sharp(data, { raw }).resize(256, 256, fit).jpeg(jpeg).toFile(`${directory}/256`);
    console.log("{}");
  }
}

main(process.argv[2]);
