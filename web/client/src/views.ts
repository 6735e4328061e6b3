import type { Api } from "./connection.js";
import { Listing } from "./listing.js";
import type { Album, Month, MusicGroup, Photo, QueryOf, Schemas, Track, ViewItem } from "./types.js";

/** Photos, music and search. They follow the tree by a moment. */
export class Views {
  constructor(private readonly api: Api) {}

  /** Newest first. */
  photos(filter: QueryOf<"list_photos"> = {}): Listing<Photo> {
    return new Listing((page) => this.api.GET("/v1/photos", { params: { query: { ...filter, ...page } } }));
  }

  months(query: QueryOf<"list_months"> = {}): Listing<Month> {
    return new Listing(() => this.api.GET("/v1/photos/months", { params: { query } }));
  }

  cameras(): Listing<Schemas["Camera"]> {
    return new Listing(() => this.api.GET("/v1/photos/cameras"));
  }

  artists(): Listing<MusicGroup> {
    return new Listing((query) => this.api.GET("/v1/music/artists", { params: { query } }));
  }

  genres(): Listing<MusicGroup> {
    return new Listing((query) => this.api.GET("/v1/music/genres", { params: { query } }));
  }

  albums(filter: QueryOf<"list_albums"> = {}): Listing<Album> {
    return new Listing((page) => this.api.GET("/v1/music/albums", { params: { query: { ...filter, ...page } } }));
  }

  tracks(filter: QueryOf<"list_tracks"> = {}): Listing<Track> {
    return new Listing((page) => this.api.GET("/v1/music/tracks", { params: { query: { ...filter, ...page } } }));
  }

  search(filter: QueryOf<"search">): Listing<ViewItem> {
    return new Listing((page) => this.api.GET("/v1/search", { params: { query: { ...filter, ...page } } }));
  }
}
