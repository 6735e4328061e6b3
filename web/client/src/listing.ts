import { reply } from "./connection.js";
import type { Page } from "./types.js";

export interface PageQuery {
  cursor?: string;
  /** 100 unless given, and never more than 500. */
  limit?: number;
}

const LARGEST_PAGE = 500;

/** A paged list. Nothing is fetched until it is iterated with `for await`, or asked for a page or for all. */
export class Listing<Item> implements AsyncIterable<Item> {
  readonly #fetchPage: (query: PageQuery) => Promise<{ data?: Page<Item> }>;

  constructor(fetchPage: (query: PageQuery) => Promise<{ data?: Page<Item> }>) {
    this.#fetchPage = fetchPage;
  }

  page(query: PageQuery = {}): Promise<Page<Item>> {
    return reply(this.#fetchPage(query));
  }

  all(): Promise<Item[]> {
    return Array.fromAsync(this);
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Item> {
    let cursor: string | undefined;
    do {
      const page = await this.page({ cursor, limit: LARGEST_PAGE });
      yield* page.items;
      cursor = page.cursor ?? undefined;
    } while (cursor);
  }
}
