export type Era = 'legacy' | 'modern';

export const ERAS: Era[] = ['legacy', 'modern'];
export const REVISION: Record<Era, string> = { legacy: '2025-11-25', modern: '2026-07-28' };
