/** Where everything on the timeline lies, worked out from the months' counts alone. */

import type { Month } from "@stowage/client";

export const HEADING_HEIGHT = 52;
export const GAP = 4;
const WIDE_TILE = 168;
const FEWEST_COLUMNS = 3;

export interface Section extends Month {
  /** Its first photo's place among all. */
  first: number;
  top: number;
  bottom: number;
}

export interface Layout {
  sections: Section[];
  columns: number;
  /** From one tile's edge to the next one's. */
  pitch: number;
  count: number;
  height: number;
}

export function layOut(months: Month[], width: number): Layout {
  const columns = Math.max(FEWEST_COLUMNS, Math.round(width / WIDE_TILE));
  const pitch = (width + GAP) / columns;
  let [count, height] = [0, 0];
  const sections = months.map((month) => {
    const [first, top] = [count, height];
    count += month.count;
    height += HEADING_HEIGHT + Math.ceil(month.count / columns) * pitch;
    return { ...month, first, top, bottom: height };
  });
  return { sections, columns, pitch, count, height };
}

/** The sections that show between two heights, each with the range of its own photos that does. */
export function visible(
  { sections, columns, pitch }: Layout,
  top: number,
  bottom: number,
): { section: Section; from: number; to: number }[] {
  return sections
    .filter((section) => section.bottom > top && section.top < bottom)
    .map((section) => {
      const rowAt = (height: number): number => Math.max(0, (height - section.top - HEADING_HEIGHT) / pitch);
      return {
        section,
        from: Math.floor(rowAt(top)) * columns,
        to: Math.min(section.count, Math.ceil(rowAt(bottom)) * columns),
      };
    });
}

export function positionOf(
  { columns, pitch }: Layout,
  section: Section,
  offset: number,
): { left: number; top: number } {
  return { left: (offset % columns) * pitch, top: section.top + HEADING_HEIGHT + Math.floor(offset / columns) * pitch };
}

export function sectionOf({ sections }: Layout, index: number): Section | undefined {
  return sections.findLast(({ first }) => first <= index);
}
