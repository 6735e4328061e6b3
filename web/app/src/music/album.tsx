import type { Track } from "@stowage/client";
import { AudioLines, Disc3, Play, Shuffle } from "lucide-preact";
import type { JSX } from "preact";
import { useListing } from "../data/load.js";
import { href } from "../route.js";
import { stowage } from "../session/session.js";
import { Button, Heading } from "../ui/controls.js";
import { clock, count, joined, span } from "../ui/format.js";
import { moveFocus } from "../ui/keys.js";
import { Empty, Paged } from "../ui/states.js";
import { Thumb } from "../ui/thumb.js";
import { artistsOf, currentTrack, play, toggle } from "./playback.js";

export function AlbumPage({ id }: { id: string }): JSX.Element {
  const listing = useListing(() => stowage.views.tracks({ album: id }), []);
  const gone = (
    <Empty icon={Disc3} title="There is no such album" text="Its songs may have been deleted.">
      <a class="button" href={href(["music"])}>
        Go to your music
      </a>
    </Empty>
  );
  return (
    <section class="page">
      <Paged of={listing} empty={gone}>
        {(tracks) => (
          <>
            <Sleeve tracks={tracks} />
            <ol class="tracks" onKeyDown={(event) => moveFocus(event, "button")}>
              {tracks.map((track, index) => (
                <TrackRow key={track.id} track={track} onPlay={() => play(tracks, index)} />
              ))}
            </ol>
          </>
        )}
      </Paged>
    </section>
  );
}

function Sleeve({ tracks }: { tracks: Track[] }): JSX.Element {
  const { album, album_artist, year } = tracks[0]?.media ?? {};
  const performers = new Set(tracks.map(artistsOf));
  const artist = album_artist ?? (performers.size === 1 ? [...performers][0] : "Various artists");
  const seconds = tracks.reduce((sum, { media }) => sum + (media?.duration_s ?? 0), 0);
  const note = joined(artist, year, count(tracks.length, "song"), seconds && span(seconds));
  return (
    <div class="sleeve">
      <Thumb
        category="audio"
        icon={Disc3}
        edge={1024}
        previews={tracks.find(({ previews }) => Object.keys(previews).length)?.previews}
      />
      <Heading title={album ?? "Unknown album"} trail={[{ label: "Music", href: href(["music"]) }]} note={note}>
        <Button tone="primary" icon={Play} label="Play the album" onClick={() => play(tracks, 0)}>
          Play
        </Button>
        <Button icon={Shuffle} label="Shuffle" onClick={() => play(shuffled(tracks), 0)}>
          Shuffle
        </Button>
      </Heading>
    </div>
  );
}

function TrackRow({ track, onPlay }: { track: Track; onPlay: () => void }): JSX.Element {
  const isCurrent = currentTrack()?.id === track.id;
  return (
    <li>
      <button aria-current={isCurrent} onClick={isCurrent ? toggle : onPlay}>
        <span class="number">{isCurrent ? <AudioLines /> : (track.media?.track ?? "–")}</span>
        <span class="what">
          <strong class="name">{track.title}</strong>
          <small class="name">{artistsOf(track)}</small>
        </span>
        <time>{track.media?.duration_s ? clock(track.media.duration_s) : ""}</time>
      </button>
    </li>
  );
}

function shuffled(tracks: Track[]): Track[] {
  const drawn = tracks.map((track) => ({ track, lot: Math.random() }));
  return drawn.sort((a, b) => a.lot - b.lot).map(({ track }) => track);
}
