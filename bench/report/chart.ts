import { ERAS } from '../protocol.js';
import { formatNumber, type Cell, type Comparison } from './results.js';

const PANEL_WIDTH = 480;
const LABEL_WIDTH = 110;
const BAR_WIDTH = 280;
const LINE = 18;
const COLOUR: Record<Cell['role'], string> = { subject: '#1f6feb', peer: '#d18616', limit: '#9aa4af' };

const text = (x: number, y: number, content: string, attributes = ''): string =>
  `<text x="${x}" y="${y}" ${attributes}>${content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;

function bar(cell: Cell, y: number, scale: number): string {
  const label = text(LABEL_WIDTH - 8, y, cell.name + (cell.legacyBecause ? ' †' : ''), 'text-anchor="end"');
  if (cell.median === undefined) return label + text(LABEL_WIDTH, y, cell.absent ? 'not installed' : 'failed');
  const x = (value: number): number => Math.round(LABEL_WIDTH + 1 + value * scale);
  const [least, most] = [x(Math.min(...cell.samples)), x(Math.max(...cell.samples))];
  return [
    label,
    `<path d="M${LABEL_WIDTH} ${y - 4}H${x(cell.median)}" stroke="${COLOUR[cell.role]}" stroke-width="13"/>`,
    `<path d="M${least} ${y - 4}H${most}" stroke="#1f2328"/>`,
    text(most + 6, y, formatNumber(cell.median)),
  ].join('');
}

function panel({ title, era, unit, cells }: Comparison, x: number, y: number, scale: number): string {
  return [
    `<g transform="translate(${x} ${y})">`,
    text(0, 0, title, 'font-weight="bold"'),
    text(0, LINE - 2, `${era} era; ${unit}, ${unit === 'req/s' ? 'more' : 'less'} is better`, 'fill="#59636e"'),
    ...cells.map((cell, index) => bar(cell, (index + 2) * LINE, scale)),
    '</g>',
  ].join('\n');
}

/** One band for each row, with its eras side by side on one scale. */
export function chart(comparisons: Comparison[]): string {
  const panels: string[] = [];
  let y = 28;
  for (const id of new Set(comparisons.map((row) => row.id))) {
    const band = comparisons.filter((row) => row.id === id);
    const scale = BAR_WIDTH / Math.max(...band.flatMap((row) => row.cells.flatMap((cell) => cell.samples)));
    panels.push(...band.map((row, column) => panel(row, 16 + column * PANEL_WIDTH, y, scale)));
    y += (band[0]!.cells.length + 3) * LINE;
  }
  const size = `width="${ERAS.length * PANEL_WIDTH + 16}" height="${y + LINE}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="#1f2328">`,
    `<rect ${size} fill="#fff"/>`,
    ...panels,
    text(16, y, 'Bars are medians and lines the range of the samples. † Ran in the legacy era.', 'fill="#59636e"'),
    '</svg>\n',
  ].join('\n');
}
