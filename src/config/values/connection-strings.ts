// Takes connection strings apart by pattern, since URL parsers reject several hosts, `jdbc:` and unescaped passwords.

export interface ConnectionString {
  user: string;
  password: string;
  /** Empty unless it is a web address: other paths name databases and files. */
  segments: string[];
  query: NameValue[];
}

type NameValue = [name: string, value: string];

const ADDRESS = /(?<![\w+.-])([\w+.-]+):\/\/([^\s"<>]*)/g;
const USER_INFO = /^([^:/?#;]*)(?::([^/?#]*))?@/;
/** A password with an unescaped `/`, `?` or `#`, unless it reads as a port. */
const RAW_USER_INFO = /^([^:/?#;@[]*):(?!\d+[/?#,;])(.*)@/;

/** Every URL in `text`. */
export function addressesIn(text: string): ConnectionString[] {
  return [...text.matchAll(ADDRESS)].map(([, scheme = '', rest = '']) => {
    const [userInfo = '', user = '', password = ''] = USER_INFO.exec(rest) ?? RAW_USER_INFO.exec(rest) ?? [];
    const [, path = '', query = ''] = /^[^/?#]*([^?#]*)(?:\?([^#]*))?/.exec(rest.slice(userInfo.length)) ?? [];
    return {
      user,
      password,
      segments: /^(http|ws)s?$/i.test(scheme) ? path.split('/') : [],
      query: [...query.matchAll(/(?:^|&)([^&=]+)=([^&]*)/g)].map(([, name = '', value = '']) => [name, value]),
    };
  });
}

const GO_DSN = /^[^\s:/@]+:(?!\/\/)(.+)@(?:\w+\(.*\))?\//;
const ORACLE_JDBC = /^jdbc:oracle:\w+:[^/@]+\/"?(.+?)"?@/i;
const BARE_LOGIN = /^[\w.@$-]+?[:/](?!\/)(.+)@[^@]+$/;

/**
 * The password in `user:password@tcp(host)/db` or `jdbc:oracle:thin:user/password@host`. Package names look like the
 * bare `user:password@host`, so that counts only with a port, or in a text that is `known` to be a connection string.
 */
export function loginPassword(text: string, known: boolean): string | undefined {
  const bare = (known || /@[\w.-]+:\d+(\/|$)/.test(text)) && !text.includes('://') ? BARE_LOGIN.exec(text) : null;
  return (ORACLE_JDBC.exec(text) ?? GO_DSN.exec(text) ?? bare)?.[1];
}

const SETTING_NAME = /(^|[;&?,:]\s*|\s)([\w.-]+)\s*=\s*/g;
const QUOTED = /^(?:"((?:[^"]|"")*)"|'((?:[^'\\]|\\.|'')*)'|\{((?:[^}]|\}\})*)\})/s;

/** The `name=value` pairs of ADO.NET, ODBC, JDBC, libpq and the like. A quoted value comes escaped and unescaped. */
export function settingsIn(text: string): NameValue[] {
  return [...text.matchAll(SETTING_NAME)].flatMap(({ 0: lead, 1: before = '', 2: name = '', index }): NameValue[] => {
    const rest = text.slice(index + lead.length);
    const quoted = QUOTED.exec(rest)?.slice(1).join('');
    if (quoted === undefined) return [[name, rest.split(separator(before, rest), 1)[0]?.trim() ?? '']];
    return [quoted, quoted.replace(/\\(.)|(["'}])\2/gs, '$1$2')].map((value) => [name, value]);
  });
}

/** What came before a setting tells which character ends it. Any other may be part of a password. */
function separator(before: string, rest: string): RegExp {
  if (/[?&]/.test(before)) return /&/;
  if (before.includes(';')) return /;/;
  if (before.includes(',')) return /,/;
  return /^[^=]*=*;/.test(rest) ? /;/ : /\s|[,&](?=[\w.-]+=)/;
}
