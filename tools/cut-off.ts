/**
 * For `catch`, around work that acts. A `ToolError` after an abort would tell the Thread that the call had no effect,
 * which nobody can say of work that was cut off, so the abort's own reason is thrown in its place.
 */
export const unlessCutOff =
  (signal: AbortSignal) =>
  (error: unknown): never => {
    signal.throwIfAborted();
    throw error;
  };
