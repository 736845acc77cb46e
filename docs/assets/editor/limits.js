// What one call may use. A step is a Run, or one case or call of run() in a Check.
export const STEP_SECONDS = 30;
export const SEARCH_SECONDS = 15; // for a cause, while the verdict already shows
export const PICTURE_SECONDS = 10;
export const GRACE_SECONDS = 5; // after which a worker that has not stopped itself is ended
export const MEMORY_BYTES = 2 ** 30;
export const PRINTED_CHARACTERS = 20_000; // under one title
