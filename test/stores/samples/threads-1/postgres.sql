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
INSERT INTO public.runchart_parts VALUES ('paused', '/calls/3', '{"id":"call_A9K6s-Hs7NqcjdgT-X1mDc7VSUmj","tool":"locate","toolId":"tool/front/locate","message":3,"part":2,"waiting":{"for":"client","since":1798904912972},"verdict":{"decision":"allow","by":"default"}}');
INSERT INTO public.runchart_parts VALUES ('completed', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Wire Zoë''s money."},{"type":"file","mediaType":"text/plain","data":"cmVjZWlwdA=="}]}');
INSERT INTO public.runchart_parts VALUES ('completed', '/messages/1', '{"role":"assistant","content":[{"type":"reasoning","text":"Look first."},{"type":"text","text":"One moment."},{"type":"tool-call","toolCallId":"call_1_0","toolName":"look","input":{}},{"type":"tool-call","toolCallId":"call_1_1","toolName":"wire","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('paused', '/calls/2', '{"id":"call_Vgxb3wzWjFVTip05L9qWbldSSjiM","tool":"refund","toolId":"bank/refund","message":3,"part":1,"waiting":{"for":"approval","since":1798904912972,"shown":{"amount":500,"currency":"EUR"}},"verdict":{"decision":"ask","by":"policy","reason":"Over 100."},"underPolicy":true}');
INSERT INTO public.runchart_parts VALUES ('paused', '/namespaces/0', '{"id":"front","version":1,"value":["mail","pay"]}');
INSERT INTO public.runchart_parts VALUES ('completed', '/namespaces/0', '{"id":"front","version":1,"value":["look"]}');
INSERT INTO public.runchart_parts VALUES ('paused', '/calls/1', '{"id":"call_vUMMH3QmxTnaj6917dp408HqviRM","tool":"pay","toolId":"tool/front/pay","message":3,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok","result":{"output":{"type":"json","value":{"earlier":["mail"]}},"bytes":20}}');
INSERT INTO public.runchart_parts VALUES ('completed', '/calls/1', '{"id":"call_3t6Mfk2cXmG7E6hglLhDg7N3UeB0","tool":"wire","toolId":"bank/wire","message":1,"part":3,"started":{"tries":1,"idempotency":"none"},"verdict":{"decision":"allow","by":"policy"},"outcome":"unknown"}');
INSERT INTO public.runchart_parts VALUES ('completed', '/calls/0', '{"id":"call_IVNW7xsim6CRA-A3H9lHOoFdza94","tool":"look","toolId":"tool/front/look","message":1,"part":2,"started":{"tries":1,"idempotency":"read-only"},"outcome":"ok"}');
INSERT INTO public.runchart_parts VALUES ('completed', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"look","output":{"type":"json","value":{"earlier":[]}}},{"type":"tool-result","toolCallId":"call_1_1","toolName":"wire","output":{"type":"error-text","value":"The outcome of this call is unknown. The tool failed with an unexpected error. It may have taken effect. Do not assume that it failed, and check before you repeat it."}}]}');
INSERT INTO public.runchart_parts VALUES ('completed', '/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":5},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":2,"inbox":[],"outputAt":3}');
INSERT INTO public.runchart_parts VALUES ('completed', '/messages/3', '{"role":"assistant","content":[{"type":"text","text":"It may be lost."}]}');
INSERT INTO public.runchart_parts VALUES ('completed', 'thread', '{"format":"runchart.thread","version":1,"threadId":"completed","revision":1,"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":5},"owner":"acme","stored":true}');
INSERT INTO public.runchart_parts VALUES ('paused', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Refund and locate."}]}');
INSERT INTO public.runchart_parts VALUES ('paused', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"mail","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('paused', '/calls/0', '{"id":"call_mwpDwv5tpt-baLB_2UMmLsBH6iGT","tool":"mail","toolId":"tool/front/mail","message":1,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO public.runchart_parts VALUES ('paused', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"mail","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO public.runchart_parts VALUES ('delegated', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Delegate."}]}');
INSERT INTO public.runchart_parts VALUES ('paused', '/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":4,"inputTokens":4,"outputTokens":4},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO public.runchart_parts VALUES ('paused', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"pay","input":{}},{"type":"tool-call","toolCallId":"call_3_1","toolName":"refund","input":{"amount":500}},{"type":"tool-call","toolCallId":"call_3_2","toolName":"locate","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('paused', 'thread', '{"format":"runchart.thread","version":1,"threadId":"paused","revision":1,"usage":{"requests":2,"toolCalls":4,"inputTokens":4,"outputTokens":4},"owner":"acme","stored":true}');
INSERT INTO public.runchart_parts VALUES ('delegated', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"look","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('delegated', '/namespaces/0', '{"id":"front","version":1,"value":["look"]}');
INSERT INTO public.runchart_parts VALUES ('delegated', '/calls/0', '{"id":"call_Soe3cYEKwy5RJt7tGRrOy7nhAJQT","tool":"look","toolId":"tool/front/look","message":1,"part":0,"started":{"tries":1,"idempotency":"read-only"},"outcome":"ok"}');
INSERT INTO public.runchart_parts VALUES ('delegated', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"look","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO public.runchart_parts VALUES ('delegated', '/head/0', '{"turn":{"usage":{"requests":4,"toolCalls":4,"inputTokens":8,"outputTokens":4},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO public.runchart_parts VALUES ('delegated', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"clerk","input":{"prompt":"Settle."}}]}');
INSERT INTO public.runchart_parts VALUES ('delegated', '/calls/1', '{"id":"call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi","tool":"clerk","toolId":"tool/front/clerk","message":3,"part":0,"waiting":{"for":"subagent","since":1798904912991}}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'thread', '{"format":"runchart.thread","version":1,"threadId":"delegated","revision":1,"usage":{"requests":4,"toolCalls":4,"inputTokens":8,"outputTokens":4},"owner":"acme","stored":true}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi/messages/0', '{"role":"user","content":[{"type":"text","text":"Settle."}]}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"mail","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi/namespaces/0', '{"id":"back","version":1,"value":["mail"]}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi/calls/0', '{"id":"call_DKuC5ERur6jlTRYvDMxfzjWbIa_N","tool":"mail","toolId":"tool/back/mail","message":1,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"mail","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/calls/0', '{"id":"call_ZvpUggB-4Y0--cCsaPW6K9OUtSUX","tool":"mail","toolId":"tool/front/mail","message":1,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":2},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"refund","input":{"amount":500}}]}');
INSERT INTO public.runchart_parts VALUES ('delegated', 'call_MmGjTdKHviOCQ9GaRGuQg9cjlTCi/calls/1', '{"id":"call_Ae60NuWSq2LYi182q_FnzzFgpBli","tool":"refund","toolId":"bank/refund","message":3,"part":0,"waiting":{"for":"approval","since":1798904912990,"shown":{"amount":500,"currency":"EUR"}},"verdict":{"decision":"ask","by":"policy","reason":"Over 100."},"underPolicy":true}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"mail","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO public.runchart_parts VALUES ('answered', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Refund."}]}');
INSERT INTO public.runchart_parts VALUES ('answered', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"mail","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/calls/0', '{"id":"call_3MKVGij8luCC8B1yCwCCBem24u5w","tool":"look","toolId":"tool/front/look","message":1,"part":0,"started":{"tries":1,"idempotency":"read-only"},"outcome":"ok"}');
INSERT INTO public.runchart_parts VALUES ('answered', '/namespaces/0', '{"id":"front","version":1,"value":["mail"]}');
INSERT INTO public.runchart_parts VALUES ('answered', '/calls/0', '{"id":"call_hAHPx8176LZuOJKO9j7EeeuR4kdM","tool":"mail","toolId":"tool/front/mail","message":1,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO public.runchart_parts VALUES ('answered', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"mail","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":3,"inputTokens":4,"outputTokens":3},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO public.runchart_parts VALUES ('answered', '/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":2},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO public.runchart_parts VALUES ('answered', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"refund","input":{"amount":500}}]}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"pay","input":{}},{"type":"tool-call","toolCallId":"call_3_1","toolName":"charge","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('answered', '/calls/1', '{"id":"call_DKPCql0Uaa4EOTwYxfy3-hk72p5A","tool":"refund","toolId":"bank/refund","message":3,"part":0,"waiting":{"for":"approval","since":1798904912999,"shown":{"amount":500,"currency":"EUR"},"answer":{"type":"approve","by":"manager","at":1798904913002,"args":{"amount":300}}},"verdict":{"decision":"ask","by":"policy","reason":"Over 100."},"underPolicy":true}');
INSERT INTO public.runchart_parts VALUES ('answered', 'thread', '{"format":"runchart.thread","version":1,"threadId":"answered","revision":1,"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":2},"owner":"acme","stored":true}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/namespaces/0', '{"id":"plugin/runchart-chat","version":1,"value":[{"id":"m1","digest":"JFFgPL7gwYCe_WJD","from":0,"start":0,"end":1},{"id":"m2","digest":"WNXE63LOOAzh6skG","from":4,"start":0,"end":1}]}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Pay and charge."}]}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"mail","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/namespaces/0', '{"id":"front","version":1,"value":["mail"]}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/calls/1', '{"id":"call_MizAs5eg1orig85XjNofEozscxJC","tool":"pay","toolId":"tool/front/pay","message":3,"part":0,"started":{"tries":1,"idempotency":"none"}}');
INSERT INTO public.runchart_parts VALUES ('crashed', '/calls/2', '{"id":"call_Hl5bZJhI-yln-MAcLbGqkFMl3CZZ","tool":"charge","toolId":"tool/front/charge","message":3,"part":1,"started":{"tries":1,"idempotency":"key"}}');
INSERT INTO public.runchart_parts VALUES ('crashed', 'thread', '{"format":"runchart.thread","version":1,"threadId":"crashed","revision":1,"usage":{"requests":2,"toolCalls":3,"inputTokens":4,"outputTokens":3},"owner":"acme","stored":true}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Where is my order?"}]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"look","input":{}}]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/head/0', '{"turn":{"usage":{"requests":1,"toolCalls":1,"inputTokens":5,"outputTokens":2},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/namespaces/1', '{"id":"front","version":1,"value":["look"]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"look","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/3', '{"role":"assistant","content":[{"type":"text","text":"It is lost."}]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/4', '{"role":"user","content":[{"type":"text","text":"Then refund it."}]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/5', '{"role":"assistant","content":[{"type":"text","text":"I will ask."},{"type":"tool-call","toolCallId":"call_5_0","toolName":"refund","input":{"amount":500}}]}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/calls/1', '{"id":"call_gONF6fuhldt7o58ehucxPJHWuM63","tool":"refund","toolId":"bank/refund","message":5,"part":1,"waiting":{"for":"approval","since":1798904913656,"shown":{"amount":500,"currency":"EUR"}},"verdict":{"decision":"ask","by":"policy","reason":"Over 100."},"underPolicy":true}');
INSERT INTO public.runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', 'thread', '{"format":"runchart.thread","version":1,"threadId":"chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help","revision":2,"usage":{"requests":3,"toolCalls":2,"inputTokens":9,"outputTokens":4},"owner":"acme","stored":true}');
INSERT INTO public.runchart_threads VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', 'acme', 'suspended', 'run_OudY9YrPOku7892I53v-K:2', 1798904913642, 1798904913658, 1798904943658, '{"agent":"office","usage":{"requests":3,"toolCalls":2,"inputTokens":9,"outputTokens":4},"pending":[{"id":"call_gONF6fuhldt7o58ehucxPJHWuM63","kind":"approval","tool":"refund","toolId":"bank/refund","args":{"amount":500,"currency":"EUR"},"reason":"Over 100.","createdAt":1798904913656}],"unknownCount":0}');
INSERT INTO public.runchart_threads VALUES ('completed', 'acme', 'completed', 'run_2Vt-DwBJKwnu2R6T4No-R:6', 1798904912953, 1798904912964, 1798904942964, '{"agent":"office","usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":5},"pending":[],"unknownCount":1}');
INSERT INTO public.runchart_threads VALUES ('paused', 'acme', 'suspended', 'run_w3CZglHp1XUbPIe68Apc8:5', 1798904912966, 1798904912976, 1798904942976, '{"agent":"office","usage":{"requests":2,"toolCalls":4,"inputTokens":4,"outputTokens":4},"pending":[{"id":"call_Vgxb3wzWjFVTip05L9qWbldSSjiM","kind":"approval","tool":"refund","toolId":"bank/refund","args":{"amount":500,"currency":"EUR"},"reason":"Over 100.","createdAt":1798904912972},{"id":"call_A9K6s-Hs7NqcjdgT-X1mDc7VSUmj","kind":"client","tool":"locate","toolId":"tool/front/locate","args":{},"createdAt":1798904912972}],"unknownCount":0}');
INSERT INTO public.runchart_threads VALUES ('delegated', 'acme', 'suspended', 'run_ysLDpV2hlXFi0Ue0dDiBz:7', 1798904912978, 1798904912992, 1798904942992, '{"agent":"office","usage":{"requests":4,"toolCalls":4,"inputTokens":8,"outputTokens":4},"pending":[{"id":"call_Ae60NuWSq2LYi182q_FnzzFgpBli","kind":"approval","tool":"refund","toolId":"bank/refund","args":{"amount":500,"currency":"EUR"},"reason":"Over 100.","createdAt":1798904912990}],"unknownCount":0}');
INSERT INTO public.runchart_threads VALUES ('answered', 'acme', 'suspended', 'DuBT1iRpkxBKrENsOkLcr:1', 1798904912994, 1798904913003, 1798904943003, '{"agent":"office","usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":2},"pending":[],"unknownCount":0}');
INSERT INTO public.runchart_threads VALUES ('crashed', 'acme', 'running', 'run_Z9LcmHQPUtRwp2OKYOzPY:4', 1798904913605, 1798904913628, 1798904914628, '{"agent":"office","usage":{"requests":2,"toolCalls":3,"inputTokens":4,"outputTokens":3},"pending":[],"unknownCount":0}');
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
