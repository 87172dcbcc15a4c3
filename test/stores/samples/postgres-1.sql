CREATE TABLE public.runchart_format (
    version integer NOT NULL
);
CREATE TABLE public.runchart_parts (
    thread_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    json text NOT NULL
);
CREATE TABLE public.runchart_threads (
    thread_id text NOT NULL COLLATE pg_catalog."C",
    owner text COLLATE pg_catalog."C",
    status text NOT NULL,
    version text NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    lease_until bigint NOT NULL,
    summary text NOT NULL
);
INSERT INTO public.runchart_format VALUES (1);
INSERT INTO public.runchart_parts VALUES ('sample', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Refund Zoë''s order."},{"type":"file","mediaType":"text/plain","data":"cmVjZWlwdA=="}]}');
INSERT INTO public.runchart_parts VALUES ('sample', '/messages/1', '{"role":"assistant","content":[{"type":"reasoning","text":"Look first."},{"type":"text","text":"One moment."},{"type":"tool-call","toolCallId":"call_1_0","toolName":"look","input":{}},{"type":"tool-call","toolCallId":"call_1_1","toolName":"wire","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('sample', '/calls/1', '{"id":"call_h5rqwvdzmPBXzH-Ue3woeIonKS_d","tool":"wire","toolId":"bank/wire","message":1,"part":3,"started":{"tries":1,"idempotency":"none"},"verdict":{"decision":"allow","by":"permission"},"outcome":"unknown"}');
INSERT INTO public.runchart_parts VALUES ('sample', '/calls/0', '{"id":"call_55XGywDKpqBP07hYsSEO4I_YCPGq","tool":"look","toolId":"tool/desk/look","message":1,"part":2,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO public.runchart_parts VALUES ('sample', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"look","output":{"type":"json","value":{"done":"look"}}},{"type":"tool-result","toolCallId":"call_1_1","toolName":"wire","output":{"type":"error-text","value":"The outcome of this call is unknown. The tool failed with an unexpected error. It may have taken effect. Do not assume that it failed, and check before you repeat it."}}]}');
INSERT INTO public.runchart_parts VALUES ('sample', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"look","input":{}},{"type":"tool-call","toolCallId":"call_3_1","toolName":"refund","input":{}},{"type":"tool-call","toolCallId":"call_3_2","toolName":"locate","input":{}},{"type":"tool-call","toolCallId":"call_3_3","toolName":"clerk","input":{"prompt":"File."}}]}');
INSERT INTO public.runchart_parts VALUES ('sample', '/calls/4', '{"id":"call_Lm0V761nDQYrm_gYIViLnhjVbsVP","tool":"locate","toolId":"tool/desk/locate","message":3,"part":2,"waiting":{"for":"client","since":1798884874221},"verdict":{"decision":"allow","by":"default"}}');
INSERT INTO public.runchart_parts VALUES ('sample', '/calls/3', '{"id":"call_cw3hcLg6thTIsrqum6i11CH2TU6K","tool":"refund","toolId":"tool/desk/refund","message":3,"part":1,"waiting":{"for":"approval","since":1798884874221,"shown":{"amount":5}},"verdict":{"decision":"ask","by":"permission"}}');
INSERT INTO public.runchart_parts VALUES ('sample', '/namespaces/0', '{"id":"desk","version":1,"value":{"last":"look"}}');
INSERT INTO public.runchart_parts VALUES ('sample', '/calls/2', '{"id":"call_O-mRtCI4Jj01u58PTFP5c9GTWKKE","tool":"look","toolId":"tool/desk/look","message":3,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok","result":{"output":{"type":"json","value":{"done":"look"}},"bytes":15}}');
INSERT INTO public.runchart_parts VALUES ('sample', 'call_XbLoFPF4qSVzJ1nGu_xr59Bw85bq/messages/0', '{"role":"user","content":[{"type":"text","text":"File."}]}');
INSERT INTO public.runchart_parts VALUES ('sample', 'call_XbLoFPF4qSVzJ1nGu_xr59Bw85bq/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"file","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('sample', 'call_XbLoFPF4qSVzJ1nGu_xr59Bw85bq/calls/0', '{"id":"call_mj3TXpR_D424EMAaw2o3M6e2FIVb","tool":"file","toolId":"tool/office/file","message":1,"part":0,"waiting":{"for":"approval","since":1798884874223,"shown":{"amount":5}},"verdict":{"decision":"ask","by":"permission"}}');
INSERT INTO public.runchart_parts VALUES ('sample', '/calls/5', '{"id":"call_XbLoFPF4qSVzJ1nGu_xr59Bw85bq","tool":"clerk","toolId":"tool/desk/clerk","message":3,"part":3,"waiting":{"for":"subagent","since":1798884874224}}');
INSERT INTO public.runchart_parts VALUES ('sample', '/head/0', '{"turn":{"usage":{"requests":3,"toolCalls":7,"inputTokens":5,"outputTokens":9},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":2,"inbox":[]}');
INSERT INTO public.runchart_parts VALUES ('sample', 'call_XbLoFPF4qSVzJ1nGu_xr59Bw85bq/head/0', '{"turn":{"usage":{"requests":1,"toolCalls":1,"inputTokens":1,"outputTokens":1},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":0,"inbox":[]}');
INSERT INTO public.runchart_parts VALUES ('sample', 'thread', '{"format":"runchart.thread","version":1,"threadId":"sample","revision":1,"usage":{"requests":3,"toolCalls":7,"inputTokens":5,"outputTokens":9},"owner":"acme","stored":true}');
INSERT INTO public.runchart_threads VALUES ('sample', 'acme', 'suspended', 'run_RQqCSV6cPA8IPB_4zWy0x:8', 1798884874211, 1798884874226, 1798884904226, '{"agent":"agent","usage":{"requests":3,"toolCalls":7,"inputTokens":5,"outputTokens":9},"pending":[{"id":"call_cw3hcLg6thTIsrqum6i11CH2TU6K","kind":"approval","tool":"refund","toolId":"tool/desk/refund","args":{"amount":5},"createdAt":1798884874221},{"id":"call_Lm0V761nDQYrm_gYIViLnhjVbsVP","kind":"client","tool":"locate","toolId":"tool/desk/locate","args":{},"createdAt":1798884874221},{"id":"call_mj3TXpR_D424EMAaw2o3M6e2FIVb","kind":"approval","tool":"file","toolId":"tool/office/file","args":{"amount":5},"createdAt":1798884874223}],"unknownCount":1}');
ALTER TABLE ONLY public.runchart_parts
    ADD CONSTRAINT runchart_parts_pkey PRIMARY KEY (thread_id, key);
ALTER TABLE ONLY public.runchart_threads
    ADD CONSTRAINT runchart_threads_pkey PRIMARY KEY (thread_id);
CREATE INDEX runchart_threads_by_age ON public.runchart_threads USING btree (created_at, thread_id);
CREATE INDEX runchart_threads_by_owner ON public.runchart_threads USING btree (owner, created_at);
CREATE INDEX runchart_threads_by_owner_and_status ON public.runchart_threads USING btree (owner, status, created_at);
CREATE INDEX runchart_threads_by_status ON public.runchart_threads USING btree (status, created_at);
ALTER TABLE ONLY public.runchart_parts
    ADD CONSTRAINT runchart_parts_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES public.runchart_threads(thread_id) ON DELETE CASCADE;
