/**
 * The two chaining values under the root of a BLAKE3 tree, which an instant upload shows to prove that it has read the
 * file. hash-wasm has no call for them, so its saved state is folded up to the last step before the root. That state
 * is the C implementation's `blake3_hasher`, which is why the package's version is exact.
 */

/** Offsets into the saved state, which starts with a 4-byte tag. */
const AT = {
  key: 4,
  chunk: 36,
  counter: 68,
  block: 76,
  blockLength: 140,
  blocksDone: 141,
  flags: 142,
  depth: 148,
  stack: 149,
};
const [CHUNK_START, CHUNK_END, PARENT] = [1, 2, 4];

const IV = [0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a];
const PERMUTATION = [2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8];
const QUARTERS = [
  [0, 4, 8, 12],
  [1, 5, 9, 13],
  [2, 6, 10, 14],
  [3, 7, 11, 15],
  [0, 5, 10, 15],
  [1, 6, 11, 12],
  [2, 7, 8, 13],
  [3, 4, 9, 14],
] as const;

type Words = number[];

export function halvesOf(saved: Uint8Array): [string, string] | undefined {
  const state = new DataView(saved.buffer, saved.byteOffset);
  const words = (at: number, count: number): Words =>
    Array.from({ length: count }, (_, index) => state.getUint32(at + 4 * index, true));
  const flags = state.getUint8(AT.flags);
  const subtrees = Array.from({ length: state.getUint8(AT.depth) }, (_, index) => words(AT.stack + 32 * index, 8));

  const [blockLength, isFirstBlock] = [state.getUint8(AT.blockLength), state.getUint8(AT.blocksDone) === 0];
  if (blockLength > 0 || !isFirstBlock) {
    const lastFlags = flags | CHUNK_END | (isFirstBlock ? CHUNK_START : 0);
    subtrees.push(compress(words(AT.chunk, 8), words(AT.block, 16), [...words(AT.counter, 2), blockLength, lastFlags]));
  }
  const [left, ...rest] = subtrees;
  if (!left || rest.length === 0) return undefined;
  const parent = (right: Words, left: Words): Words =>
    compress(words(AT.key, 8), [...left, ...right], [0, 0, 64, flags | PARENT]);
  return [hex(left), hex(rest.reduceRight(parent))];
}

/** BLAKE3's compression function. `tail` is the counter's two words, the block's length and the flags. */
function compress(chainingValue: Words, block: Words, tail: Words): Words {
  const state = Uint32Array.from([...chainingValue, ...IV, ...tail]);
  const mix = (sum: number, from: number, into: number, bits: number, word = 0): void => {
    state[sum] = state[sum]! + state[from]! + word;
    const mixed = state[into]! ^ state[sum];
    state[into] = (mixed >>> bits) | (mixed << (32 - bits));
  };
  for (let round = 0; round < 7; round++) {
    QUARTERS.forEach(([a, b, c, d], index) => {
      mix(a, b, d, 16, block[2 * index]);
      mix(c, d, b, 12);
      mix(a, b, d, 8, block[2 * index + 1]);
      mix(c, d, b, 7);
    });
    block = PERMUTATION.map((index) => block[index]!);
  }
  return chainingValue.map((_, index) => state[index]! ^ state[index + 8]!);
}

function hex(words: Words): string {
  const bytes = words.flatMap((word) => [0, 8, 16, 24].map((shift) => (word >>> shift) & 0xff));
  return bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
