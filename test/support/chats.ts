/** Messages that release 0.1.0 gave a page, as they are given now: older clients refuse an approval's `descriptor`. */
export const withWaitsMoved = (messages: unknown): unknown =>
  JSON.parse(JSON.stringify(messages), (_, part) => {
    if (!part?.approval?.descriptor) return part;
    const { descriptor, ...approval } = part.approval;
    return { ...part, approval, callProviderMetadata: { runchart: { wait: { kind: 'approval', ...descriptor } } } };
  });
