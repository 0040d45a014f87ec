import { EncodedItems } from './encoded-items.js';
import { type Item, listedName } from './items.js';

/** One copy of a list. What finds and encodes its items is built on first use. */
export class ItemSet {
  #encoded: EncodedItems | undefined;
  #byOwn: Map<string, Item> | undefined;
  #byExposed: Map<string, Item> | undefined;

  constructor(readonly items: readonly Item[]) {}

  get encoded(): EncodedItems {
    return (this.#encoded ??= new EncodedItems(this.items));
  }

  byOwn(own: string): Item | undefined {
    return (this.#byOwn ??= new Map(this.items.map((item) => [item.own, item]))).get(own);
  }

  byExposed(exposed: string): Item | undefined {
    return (this.#byExposed ??= new Map(this.items.map((item) => [listedName(item), item]))).get(exposed);
  }

  /** Whether clients would be shown the same. */
  equals(other: ItemSet): boolean {
    return this.items.length === other.items.length && this.encoded.equals(other.encoded);
  }

  hasNamesOf({ items }: ItemSet): boolean {
    return items.length === this.items.length && items.every(({ own }, at) => own === this.items[at]?.own);
  }
}
