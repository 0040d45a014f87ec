import type { GrantConfig, Patterns, ServerConfig } from '../config/types.js';
import type { Caller } from '../protocol/call.js';
import { anyGlob, type Matcher } from '../protocol/glob.js';
import { type Topic, TOPICS } from '../protocol/vocabulary.js';
import { type Namespace, splitUri } from './names.js';
import { spellings, uriForms } from './uri-forms.js';

/** One form of a name: as the upstream has it, and as clients may know it. */
interface Form {
  own: string;
  exposed: string[];
}

// Lower case alone would not do: a Greek sigma becomes another letter before a `*` than inside a word.
const caseless = (text: string): string => text.toLowerCase().toUpperCase();

/** One `allow` and `deny` pair for one kind of thing. */
class Rule {
  readonly #allowed: string[] | undefined;
  readonly #allows: Matcher;
  readonly #denies: Matcher;

  constructor(
    allow: string[] | undefined,
    deny: string[],
    /** A caller's rules span servers, and one server's own name must not unlock its namesake on another. */
    private readonly allowsOwnNames: boolean,
  ) {
    this.#allowed = allow;
    this.#allows = anyGlob(allow ?? ['*']);
    this.#denies = anyGlob(deny.map(caseless));
  }

  /** A `deny` needs one form to match, in any case. An `allow` needs all of them, exactly. */
  permits(forms: Form[]): boolean {
    return !this.#denied(forms) && forms.every((form) => this.#names(form).some(this.#allows));
  }

  /** A template is shown when some of its expansions may be allowed. Each read is still checked. */
  showsTemplate(form: Form): boolean {
    if (this.#denied([form])) return false;
    const starts = this.#names(form).map((name) => name.split('{', 1)[0] ?? '');
    return (this.#allowed ?? ['']).some((pattern) => {
      const literal = pattern.split('*', 1)[0] ?? '';
      return starts.some((start) => start.startsWith(literal) || literal.startsWith(start));
    });
  }

  #denied(forms: Form[]): boolean {
    return forms.some(({ own, exposed }) => [own, ...exposed].some((name) => this.#denies(caseless(name))));
  }

  #names({ own, exposed }: Form): string[] {
    return this.allowsOwnNames ? [own, ...exposed] : exposed;
  }
}

type Rules = Partial<Record<Topic, Rule>>;

/** Who may use what of one server: its own rules, and then at least one of the caller's grants. */
export class Access {
  readonly #own: Rules;
  readonly #granted = new WeakMap<GrantConfig, Rules>();

  constructor(
    private readonly server: ServerConfig,
    private readonly names: Namespace,
  ) {
    this.#own = this.#compile(server, true);
  }

  visibleTo({ grants }: Caller): boolean {
    return grants?.some((grant) => this.covers(grant)) ?? true;
  }

  covers({ servers }: GrantConfig): boolean {
    return servers?.includes(this.server.name) ?? true;
  }

  /** Whether there is anything to check. */
  restricts(caller: Caller, topic: Topic): boolean {
    return !this.#passes(caller, topic, () => false);
  }

  resource(caller: Caller, uri: string): boolean {
    let forms: Form[] | undefined;
    return this.#passes(caller, 'resources', (rule) =>
      rule.permits((forms ??= uriForms(uri).map((form) => this.#uriForm(form)))),
    );
  }

  template(caller: Caller, template: string): boolean {
    return this.#passes(caller, 'resources', (rule) => rule.showsTemplate(this.#uriForm(template)));
  }

  named(caller: Caller, topic: 'tools' | 'prompts', own: string, listedAs?: string): boolean {
    return this.#passes(caller, topic, (rule) => {
      const qualified = this.names.lead + own;
      return rule.permits([{ own, exposed: [qualified, listedAs ?? qualified] }]);
    });
  }

  #passes({ grants }: Caller, topic: Topic, test: (rule: Rule) => boolean): boolean {
    const own = this.#own[topic];
    if (own && !test(own)) return false;
    if (!grants) return true;
    return grants.some((grant) => {
      if (!this.covers(grant)) return false;
      let rules = this.#granted.get(grant);
      if (!rules) this.#granted.set(grant, (rules = this.#compile(grant, false)));
      const rule = rules[topic];
      return !rule || test(rule);
    });
  }

  #uriForm(own: string): Form {
    return { own, exposed: [this.names.qualifyUri(own)] };
  }

  #compile({ allow, deny }: { allow: Patterns; deny: Patterns }, allowsOwnNames: boolean): Rules {
    const rules: Rules = {};
    for (const topic of TOPICS) {
      const spell = (pattern: string): string[] =>
        topic === 'resources' ? this.#patternSpellings(pattern) : [pattern];
      const denied = (deny[topic] ?? []).flatMap(spell);
      const allowed = allow[topic]?.flatMap(spell);
      if (allowed || denied.length > 0) rules[topic] = new Rule(allowed, denied, allowsOwnNames);
    }
    return rules;
  }

  /** `file:///my docs/*` must also cover the form with `%20`. */
  #patternSpellings(pattern: string): string[] {
    const split = splitUri(pattern);
    const spelt =
      split?.prefix === this.names.prefix ? spellings(split.own).map(this.names.qualifyUri) : spellings(pattern);
    // Decoding `%2A` must not add a wildcard.
    return [pattern, ...spelt.filter((form) => form.split('*').length === pattern.split('*').length)];
  }
}
