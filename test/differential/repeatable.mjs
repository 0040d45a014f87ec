// Preloaded into servers that put the time or a random choice into their answers, so that two runs can be compared.
Date.prototype.toLocaleTimeString = () => '12:00:00';
Date.prototype.toISOString = () => '2026-01-01T12:00:00.000Z';
Math.random = () => 0.5;
