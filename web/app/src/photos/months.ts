/** The photos of each month, loaded as far as someone has looked. */

import { signal } from "@preact/signals";
import type { Month, Photo } from "@stowage/client";
import { edition } from "../data/freshness.js";
import { stowage } from "../session/session.js";

/** A photo and where it was last seen. Until it has been loaded, only the place. */
export interface Place {
  month: string;
  offset: number;
  photo?: Photo;
}

interface Loading {
  edition: number;
  photos: Photo[];
  /** How many of them are of this edition. The rest are shown until they have been loaded again. */
  fresh: number;
  cursor?: string;
  wanted: number;
  state: "idle" | "busy" | "complete";
}

const SMALLEST_PAGE = 100;
const LARGEST_PAGE = 500;

export class MonthLoader {
  /** Goes up as pages arrive. */
  readonly arrivals = signal(0);
  readonly error = signal<unknown>(undefined);
  readonly #months = new Map<string, Loading>();

  constructor(private readonly camera?: string) {}

  photo(month: string, offset: number): Photo | undefined {
    return this.#months.get(month)?.photos[offset];
  }

  /** Where that photo is now, if it is among those loaded. Photos that come and go move the others. */
  find({ month, offset, photo }: Place): Place | undefined {
    const photos = this.#months.get(month)?.photos ?? [];
    const now = photo ? photos.findIndex(({ id }) => id === photo.id) : offset;
    return photos[now] && { month, offset: now, photo: photos[now] };
  }

  /** Loads the first `wanted` photos of each of these months, and stops loading any others. */
  want(needs: { month: Month; wanted: number }[]): void {
    for (const loading of this.#months.values()) loading.wanted = 0;
    for (const { month, wanted } of needs) {
      let loading = this.#months.get(month.month);
      if (!loading || (loading.edition !== edition.peek() && loading.state !== "busy")) {
        loading = { edition: edition.peek(), photos: loading?.photos ?? [], fresh: 0, wanted, state: "idle" };
        this.#months.set(month.month, loading);
      }
      loading.wanted = Math.max(loading.wanted, wanted);
      if (loading.state === "idle" && loading.fresh < wanted) void this.#load(month, loading);
    }
  }

  async #load({ month, count }: Month, loading: Loading): Promise<void> {
    const listing = stowage.views.photos({ from: month, camera: this.camera });
    loading.state = "busy";
    try {
      while (loading.state === "busy" && loading.fresh < loading.wanted) {
        const had = loading.fresh;
        const limit = Math.max(1, Math.min(count - had, LARGEST_PAGE, Math.max(loading.wanted - had, SMALLEST_PAGE)));
        const { items, cursor } = await listing.page({ cursor: loading.cursor, limit });
        // A page goes on into earlier months.
        const own = items.filter((photo) => photo.taken_at.startsWith(month));
        const isLast = !cursor || own.length < items.length;
        loading.photos.splice(had, isLast ? Infinity : own.length, ...own);
        loading.fresh += own.length;
        loading.cursor = cursor ?? undefined;
        if (isLast) loading.state = "complete";
        this.error.value = undefined;
        this.arrivals.value++;
      }
    } catch (error) {
      this.error.value = error;
    } finally {
      if (loading.state === "busy") loading.state = "idle";
    }
  }
}
