import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Content } from '../../admin/explorer.js';
import { count, size } from '../format.js';
import { isJson, layOut } from './json.js';

const MAX_SHOWN = 100_000;
const IMAGE = /^image\/[\w.+-]+/i;

/** Images appear only in `<img>`, where an SVG is inert. Everything else, HTML too, appears as its text. */
export function Preview({ content, asked }: { content: Content; asked: string }): VNode {
  const { uri = asked, mimeType = '', text, blob = '' } = content;
  const { bytes, payload, shown } = useMemo(() => {
    if (text === undefined) {
      return { bytes: Math.floor(blob.replace(/=+$/, '').length * 0.75), payload: `;base64,${blob}` };
    }
    const whole = new TextEncoder().encode(text);
    return {
      bytes: whole.length,
      // Decoding replaces lone surrogates, which cannot be percent-encoded.
      payload: `;charset=utf-8,${encodeURIComponent(new TextDecoder().decode(whole))}`,
      shown: text.length <= MAX_SHOWN && isJson(text) ? layOut(text) : text.slice(0, MAX_SHOWN),
    };
  }, [content]);
  const image = IMAGE.exec(mimeType)?.[0];
  return (
    <figure class="preview">
      <figcaption class="spread">
        <span class="quiet">{[uri !== asked && uri, mimeType, size(bytes)].filter(Boolean).join(' · ')}</span>
        <a href={`data:application/octet-stream${payload}`} download={uri.split(/[/:]/).at(-1)}>
          Download
        </a>
      </figcaption>
      {image && <img src={`data:${image}${payload}`} alt={`Preview of ${uri}`} />}
      {shown !== undefined && <pre tabIndex={0}>{shown}</pre>}
      {text === undefined && !image && <p class="empty">Binary data has no preview.</p>}
      {text && text.length > MAX_SHOWN && <p class="empty">Only the first {count(MAX_SHOWN)} characters are shown.</p>}
    </figure>
  );
}
