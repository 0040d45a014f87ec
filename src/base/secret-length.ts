/** A shorter secret is blanked only where it stands as a word, since it would garble ordinary text otherwise. */
export const SHORTEST_SECRET = 6;
/** Blanking a word of one or two characters would hide exit codes and counts, and show what the password is. */
export const SHORTEST_PASSWORD = 3;
