/** The longest that a timer can wait. Given more, it fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
