import { parseTemplate } from 'url-template';
import { EXPRESSION, templateVariables } from '../../base/uri-template.js';
import type { AddressChanges } from '../address.js';

const PREFIX = 'v.';
const LONE_PERCENT = /%(?![\da-f]{2})/gi;

/** The key of a variable's values in the address. */
export const keyOf = (variable: string): string => PREFIX + variable;

export function withoutValues(params: URLSearchParams): AddressChanges {
  return Object.fromEntries([...params.keys()].filter((key) => key.startsWith(PREFIX)).map((key) => [key, '']));
}

/** Only the expressions are expanded: the text between them must reach the upstream byte for byte. */
export function expandTemplate(template: string, params: URLSearchParams): string {
  return template.replace(EXPRESSION, (expression) => {
    const filled = templateVariables(expression).flatMap(({ name, operator, modifier }) => {
      // An empty field is an undefined variable, which `{?limit}` leaves out altogether.
      const typed = params.getAll(keyOf(name)).filter(Boolean);
      // With these operators, url-template encodes nothing in a text that has a percent sign and one hex digit.
      const values =
        operator === '+' || operator === '#' ? typed.map((text) => text.replace(LONE_PERCENT, '%25')) : typed;
      return values.length > 0 ? [[name, modifier === '*' ? values : (values[0] as string)] as const] : [];
    });
    return parseTemplate(expression).expand(Object.fromEntries(filled));
  });
}
