// The peers read these as they load, so this is imported before any of them.
Object.assign(process.env, {
  DO_NOT_TRACK: '1',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGSMITH_TRACING_V2: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  MASTRA_TELEMETRY_DISABLED: '1',
  MASTRA_OFFLINE: '1',
  MASTRA_AUTO_REFRESH_PROVIDERS: 'false',
});
// LangChain takes any value of this one, even 'false', to mean on.
delete process.env.LANGCHAIN_TRACING;
