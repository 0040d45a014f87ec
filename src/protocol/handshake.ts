import { asObject, type JsonObject } from './json/json.js';
import type { Era, Topic } from './vocabulary.js';

/** What a server said of itself in its handshake. */
export type Handshake = {
  era: Era;
  revision: string;
  capabilities: JsonObject;
  instructions: string | undefined;
  /** Whether it is reached by URL and gave out no session. */
  sessionless: boolean;
};

/** The era that a server spoke last, and whether it speaks the other too. Each is unset until it has been tried. */
export type KnownEras = { era?: Era; dual?: boolean };

/** A handshake that did not try the other era leaves what was known of that. */
export function afterHandshake(before: KnownEras, { era, dual }: KnownEras): KnownEras {
  return { era, dual: dual ?? (before.era && before.era !== era ? true : before.dual) };
}

export function announcesChanges({ capabilities }: Pick<Handshake, 'capabilities'>, topic: Topic): boolean {
  return asObject(capabilities[topic])?.listChanged === true;
}

/** The settings that a server declared for an extension, if it has that. */
export function extensionOf(handshake: Handshake | undefined, extension: string): JsonObject | undefined {
  return asObject(asObject(handshake?.capabilities.extensions)?.[extension]);
}

export function offersSubscriptions({ capabilities }: Pick<Handshake, 'capabilities'>): boolean {
  return asObject(capabilities.resources)?.subscribe === true;
}
