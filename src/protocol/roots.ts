import { digest } from '../base/digest.js';
import type { Roots } from './call.js';
import { asArray, type Json, stringify } from './json/json.js';

export function rootsOf(roots: Json | undefined): Roots {
  const result = { roots: asArray(roots) };
  return { result, key: digest(stringify(result)) };
}
