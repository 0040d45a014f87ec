// A red pixel, and a sample of silence.
export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC';
export const WAV = 'UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==';

export const text = (text) => ({ type: 'text', text });
export const image = { type: 'image', mimeType: 'image/png', data: PNG };
export const embedded = (uri, text, mimeType = 'text/plain') => ({
  type: 'resource',
  resource: { uri, mimeType, text },
});
export const says = (words) => ({ content: [text(words)] });
