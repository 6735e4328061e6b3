/** A style from lengths in pixels. */
export function pixels(lengths: Record<string, number>): Record<string, string> {
  return Object.fromEntries(Object.entries(lengths).map(([property, length]) => [property, `${length}px`]));
}
