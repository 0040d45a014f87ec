// An entry in a shared store, version 1: a header as one line of JSON, and then the answer's bytes.
import { payloadBytes, piecesOf } from '../../protocol/json/payload.js';
import { type Answer, toBytes } from '../entries/answer.js';
import type { Lifetime } from '../policy.js';
import type { Stamp } from './shared-store.js';

/** Where the journals stood before the server was asked: its own, and that of callers' writes. */
export interface Stamps {
  stamp: Stamp;
  writesStamp: Stamp | undefined;
}

export interface EntryRecord extends Stamps {
  answer: Answer;
  lifetime: Lifetime;
  /** The heartbeat of the process whose subscription would hear of an update. Release 0.2.0 has a pid here. */
  subscriber?: string | undefined;
}

export function encodeRecord({ answer: { members, ...answer }, ...rest }: EntryRecord): Buffer {
  return payloadBytes([`${JSON.stringify({ ...answer, ...rest })}\n`, ...piecesOf(members)]);
}

export function decodeRecord(bytes: Buffer): EntryRecord {
  const end = bytes.indexOf('\n');
  const header = JSON.parse(bytes.toString('utf8', 0, end)) as Omit<Answer, 'members'> & Omit<EntryRecord, 'answer'>;
  const { lifetime, stamp, writesStamp, subscriber, ...answer } = header;
  // A copy, since the record may be a slice of a socket's buffer.
  return {
    answer: { ...answer, members: toBytes([bytes.subarray(end + 1)]) },
    lifetime,
    stamp,
    writesStamp,
    subscriber,
  };
}
