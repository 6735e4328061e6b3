import { type Api, connect, type ConnectionOptions, reply } from "./connection.js";
import { Listing } from "./listing.js";
import type { Download, Entry, QueryOf, Schemas, Share } from "./types.js";

/** Share links, as their owner manages them. */
export class Shares {
  constructor(private readonly api: Api) {}

  create(fileId: string, body: Schemas["NewShare"] = {}): Promise<Share> {
    return reply(this.api.POST("/v1/files/{id}/shares", { params: { path: { id: fileId } }, body }));
  }

  list(): Listing<Share> {
    return new Listing((query) => this.api.GET("/v1/shares", { params: { query } }));
  }

  async revoke(id: string): Promise<void> {
    await this.api.DELETE("/v1/shares/{id}", { params: { path: { id } } });
  }
}

type SharedQuery = QueryOf<"get_shared">;

/** A share link, as someone who was given it sees it. It needs no token. Paths start at what was shared. */
export class SharedLink {
  readonly #api: Api;
  readonly #path: { share: string };
  #key?: string;

  constructor({ id, key, ...connection }: Omit<ConnectionOptions, "token"> & { id: string; key?: string }) {
    this.#api = connect(connection);
    this.#path = { share: id };
    this.#key = key;
  }

  /** Needed after the error `password_required`. Gives the key that later calls use, which lasts 12 hours. */
  async unlock(password: string): Promise<string> {
    const call = this.#api.POST("/v1/shared/{share}/unlock", { params: { path: this.#path }, body: { password } });
    return (this.#key = (await reply(call)).key);
  }

  get(query: SharedQuery = {}): Promise<Entry> {
    return reply(this.#api.GET("/v1/shared/{share}", this.#with(query)));
  }

  children(query: SharedQuery = {}): Listing<Entry> {
    return new Listing((page) => this.#api.GET("/v1/shared/{share}/children", this.#with({ ...query, ...page })));
  }

  download(query: SharedQuery = {}): Promise<Download> {
    return reply(this.#api.GET("/v1/shared/{share}/download", this.#with(query)));
  }

  #with<Query extends SharedQuery>(query: Query): { params: { path: { share: string }; query: Query } } {
    return { params: { path: this.#path, query: { key: this.#key, ...query } } };
  }
}
