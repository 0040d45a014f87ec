// Checks the inside of a JSON string (https://www.rfc-editor.org/rfc/rfc8259#section-7) with a finite automaton.
// A table entry holds the next state for every state, five bits each, and a state is the offset of its own five bits.
// So a step is one shift, and no branch depends on the text: escapes cost no more than letters.
import { getOrAdd } from '../../base/maps.js';

const BITS = 5;
const MASK = 2 ** BITS - 1;
const TEXT = 0;
const AFTER_BACKSLASH = 5;
/** The states for the other three digits follow. */
const FIRST_DIGIT = 10;
const LAST_DIGIT = 25;
/** At a closing quote or a fault. Only two of its bits fit into an entry, and `>>` restores the others from the sign. */
const STOPPED = 30;

const ESCAPES = '"\\/bfnrt';
const DIGITS = '0123456789abcdefABCDEF';
const QUOTE = 0x22;
const BLOCK = 16;

function stateAfter(state: number, char: string): number {
  if (state === TEXT) return char === '\\' ? AFTER_BACKSLASH : char === '"' || char < ' ' ? STOPPED : TEXT;
  if (state === AFTER_BACKSLASH) return char === 'u' ? FIRST_DIGIT : ESCAPES.includes(char) ? TEXT : STOPPED;
  if (state === STOPPED || !DIGITS.includes(char)) return STOPPED;
  return state === LAST_DIGIT ? TEXT : state + BITS;
}

function entryOf(next: (state: number) => number): number {
  let entry = 0;
  for (let state = TEXT; state <= STOPPED; state += BITS) entry |= (next(state) & MASK) << state;
  return entry;
}

/** An entry for each byte. All control characters have the same, and so have all others that the grammar does not name. */
function tableOf(entryFor: (byte: number) => number): Int32Array {
  const table = new Int32Array(256).fill(entryFor(0)).fill(entryFor(0x20), 0x20);
  for (const byte of Buffer.from(`u${ESCAPES}${DIGITS}`)) table[byte] = entryFor(byte);
  return table;
}

const BY_BYTE = tableOf((byte) => entryOf((state) => stateAfter(state, String.fromCharCode(byte))));

/** By two bytes, read as little-endian. */
const BY_PAIR = new Int32Array(256 * 256);
const rows = new Map<number, Int32Array>();
BY_BYTE.forEach((second, byte) => {
  const row = (): Int32Array => tableOf((first) => entryOf((state) => second >> (BY_BYTE[first]! >> state)));
  BY_PAIR.set(getOrAdd(rows, second, row), byte * 256);
});

/** A shift takes only the low five bits of its count, so a state needs no mask between steps. */
const afterFour = (state: number, four: number): number => BY_PAIR[four >>> 16]! >> (BY_PAIR[four & 0xffff]! >> state);

/** The offset after the closing quote of the string whose text begins at `start`, or else `~offset` of its first fault. */
export function stringEnd(bytes: Buffer, view: DataView, start: number): number {
  // Most strings are short and have no escapes.
  const limit = Math.min(start + 2 * BLOCK, bytes.length);
  let at = start;
  while (at < limit && (BY_BYTE[bytes[at]!]! & MASK) === TEXT) at++;
  return bytes[at] === QUOTE ? at + 1 : endByBlocks(bytes, view, at);
}

function endByBlocks(bytes: Buffer, view: DataView, start: number): number {
  const { length } = bytes;
  let state = TEXT;
  let at = start;
  for (; at + BLOCK <= length; at += BLOCK) {
    let next = afterFour(state, view.getInt32(at, true));
    next = afterFour(next, view.getInt32(at + 4, true));
    next = afterFour(next, view.getInt32(at + 8, true));
    next = afterFour(next, view.getInt32(at + 12, true)) & MASK;
    if (next === STOPPED) break;
    state = next;
  }
  // The block that stops the automaton is gone through again, to find where.
  for (; at < length; at++) {
    const next = (BY_BYTE[bytes[at]!]! >> state) & MASK;
    if (next === STOPPED) break;
    state = next;
  }
  return state === TEXT && bytes[at] === QUOTE ? at + 1 : ~at;
}
