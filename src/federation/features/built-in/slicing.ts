import { hash } from 'node:crypto';
import { excerpt, invalidParams } from '../../../protocol/errors.js';
import { asString, type JsonObject, stringify } from '../../../protocol/json/json.js';
import { textBlock } from './tool.js';

// What models take as an image. One that they do not take fails the whole conversation in some clients.
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;
const MAX_IMAGE_LENGTH = 5 * 1024 * 1024;
const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)$/;
/** What an image counts for against a slice's length. */
const IMAGE_COST = 4000;
const CURSOR = /^(\d{1,15})-(\d{1,15})-([\da-f]+)$/;
const FINGERPRINT_LENGTH = 12;

const fingerprints = new WeakMap<JsonObject[], string>();
let characters: Intl.Segmenter | undefined;

/** The content blocks for as much of `parts` as fits, from `cursor` on. The last one says how to go on, if there is more. */
export function sliceContents(parts: JsonObject[], cursor: string, maxLength: number): JsonObject[] {
  let [at, offset] = cursor ? resume(cursor, parts) : [0, 0];
  const blocks: JsonObject[] = [];
  for (let room = maxLength; at < parts.length && room > 0; at++, offset = 0) {
    const part = parts[at] as JsonObject;
    if (parts.length > 1) {
      const heading = `[Part ${at + 1} of ${parts.length}: ${excerpt(asString(part.uri) ?? '', 2000)}]`;
      blocks.push(textBlock(heading));
      room = Math.max(1, room - heading.length);
    }
    const shown = forModel(part);
    if (typeof shown !== 'string') {
      blocks.push(shown);
      room -= IMAGE_COST;
      continue;
    }
    const end = boundary(shown, offset, room);
    blocks.push(textBlock(shown.slice(offset, end) || '[Empty]'));
    if (end < shown.length) {
      return [...blocks, onward(`Characters ${offset + 1} to ${end} of ${shown.length}`, parts, at, end)];
    }
    room -= end - offset;
  }
  if (at < parts.length) blocks.push(onward(`${parts.length - at} more parts follow`, parts, at, 0));
  return blocks.length > 0 ? blocks : [textBlock('[Empty]')];
}

/** Unset for a blob that is not text. */
export function textIn(part: JsonObject): string | undefined {
  const { text, blob } = part;
  if (typeof blob !== 'string' || typeof text === 'string') return asString(text) ?? '';
  return TEXT_TYPE.test(mediaType(part)) ? Buffer.from(blob, 'base64').toString() : undefined;
}

const mediaType = ({ mimeType }: JsonObject): string =>
  asString(mimeType)?.split(';', 1)[0]?.trim().toLowerCase() ?? '';

/** A part as text, or as an image block. */
function forModel(part: JsonObject): string | JsonObject {
  const [text, type, blob] = [textIn(part), mediaType(part), part.blob as string];
  if (text !== undefined) return text;
  if (IMAGE_TYPE.test(type) && blob.length <= MAX_IMAGE_LENGTH) return { type: 'image', data: blob, mimeType: type };
  const what = `${Buffer.byteLength(blob, 'base64')} bytes of ${excerpt(type) || 'binary data'}`;
  return `[${what}, which this tool cannot show. It shows text, and PNG, JPEG, GIF and WebP images up to 3.9 MB.]`;
}

/** Where a slice ends: not inside an emoji, nor between a letter and its accent, unless one character fills it. */
function boundary(text: string, start: number, room: number): number {
  if (text.length - start <= room) return text.length;
  const window = text.slice(start, start + room + 2);
  const whole = (characters ??= new Intl.Segmenter()).segment(window).containing(room)?.index;
  if (whole) return start + whole;
  const splitsPair = (window.codePointAt(room - 1) as number) > 0xffff;
  return start + room + (splitsPair ? 1 : 0);
}

/** A cursor holds no state on our side. It names the contents, so that slices of two versions are never joined. */
function fingerprint(parts: JsonObject[]): string {
  let digest = fingerprints.get(parts);
  if (!digest) {
    const contents = parts.map(({ uri = null, text, blob = null }) => [uri, text ?? blob]);
    fingerprints.set(parts, (digest = hash('sha256', stringify(contents)).slice(0, FINGERPRINT_LENGTH)));
  }
  return digest;
}

function onward(extent: string, parts: JsonObject[], at: number, offset: number): JsonObject {
  const cursor = `${at}-${offset}-${fingerprint(parts)}`;
  return textBlock(`[${extent}. For more, call read_resource with the same arguments and "cursor": "${cursor}"]`);
}

function resume(cursor: string, parts: JsonObject[]): [number, number] {
  const [, at, offset, seen] = CURSOR.exec(cursor) ?? [];
  if (!seen) {
    throw invalidParams('"cursor" must be copied from the previous result. Leave it out to read from the start');
  }
  if (seen !== fingerprint(parts)) {
    throw invalidParams('The resource has changed since the previous slice. Read it again without "cursor"');
  }
  return [Number(at), Number(offset)];
}
