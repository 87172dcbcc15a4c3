/** A list that is scrolled to its end, give or take a line, follows what is added to it. */
export const isAtEnd = ({ scrollTop, clientHeight, scrollHeight }: Element): boolean =>
  scrollTop + clientHeight > scrollHeight - 20;
