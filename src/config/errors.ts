/** A config that cannot be used. The message has one line per problem and never quotes a secret. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly problems: readonly string[];

  constructor(problems: string | readonly string[]) {
    const lines = [problems].flat();
    super(lines.join('\n'));
    this.problems = lines;
  }
}
