CREATE TABLE runchart_format (version INTEGER NOT NULL);
CREATE TABLE runchart_threads (
  thread_id TEXT NOT NULL PRIMARY KEY,
  owner TEXT,
  status TEXT NOT NULL,
  version TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  lease_until BIGINT NOT NULL,
  summary TEXT NOT NULL
);
CREATE INDEX runchart_threads_by_age ON runchart_threads (created_at, thread_id);
CREATE INDEX runchart_threads_by_owner ON runchart_threads (owner, created_at);
CREATE INDEX runchart_threads_by_status ON runchart_threads (status, created_at);
CREATE INDEX runchart_threads_by_owner_and_status ON runchart_threads (owner, status, created_at);
CREATE TABLE runchart_parts (
  thread_id TEXT NOT NULL REFERENCES runchart_threads ON DELETE CASCADE,
  key TEXT NOT NULL,
  json TEXT NOT NULL,
  PRIMARY KEY (thread_id, key)
);
INSERT INTO runchart_format VALUES (1);
INSERT INTO runchart_threads VALUES ('completed', 'acme', 'completed', 'run_na5860DPEWWeYzNtsH3Lw:6', 1798904909965, 1798904909985, 1798904939985, '{"agent":"office","usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":5},"pending":[],"unknownCount":1}');
INSERT INTO runchart_threads VALUES ('paused', 'acme', 'suspended', 'run_hcbrgHzx9NNAa6YEOYn6r:5', 1798904909987, 1798904909997, 1798904939997, '{"agent":"office","usage":{"requests":2,"toolCalls":4,"inputTokens":4,"outputTokens":4},"pending":[{"id":"call_5vX0LcQ9eNP6BOXCuXbkpSt8s9R_","kind":"approval","tool":"refund","toolId":"bank/refund","args":{"amount":500,"currency":"EUR"},"reason":"Over 100.","createdAt":1798904909994},{"id":"call_UPejEMZEHsT-C_TCSK4ytux1ywXW","kind":"client","tool":"locate","toolId":"tool/front/locate","args":{},"createdAt":1798904909993}],"unknownCount":0}');
INSERT INTO runchart_threads VALUES ('delegated', 'acme', 'suspended', 'run_egPozoM0GEpzqlP2Bi46Q:7', 1798904909999, 1798904910013, 1798904940013, '{"agent":"office","usage":{"requests":4,"toolCalls":4,"inputTokens":8,"outputTokens":4},"pending":[{"id":"call_EtmqvEHi7dCt-D4OxL4_BztmDEHg","kind":"approval","tool":"refund","toolId":"bank/refund","args":{"amount":500,"currency":"EUR"},"reason":"Over 100.","createdAt":1798904910011}],"unknownCount":0}');
INSERT INTO runchart_threads VALUES ('answered', 'acme', 'suspended', '3QlmV95Ti2nOH01PDkkKj:1', 1798904910014, 1798904910038, 1798904940038, '{"agent":"office","usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":2},"pending":[],"unknownCount":0}');
INSERT INTO runchart_threads VALUES ('crashed', 'acme', 'running', 'run_3Ruz8rJj9kDdROe9FqXQ5:4', 1798904910611, 1798904910628, 1798904911628, '{"agent":"office","usage":{"requests":2,"toolCalls":3,"inputTokens":4,"outputTokens":3},"pending":[],"unknownCount":0}');
INSERT INTO runchart_threads VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', 'acme', 'suspended', 'run_tp2j2XFaTou_8MLL6GNEu:2', 1798904910669, 1798904910690, 1798904940690, '{"agent":"office","usage":{"requests":3,"toolCalls":2,"inputTokens":9,"outputTokens":4},"pending":[{"id":"call_DKONMIMYevV82WZ36_jTXag3BGs4","kind":"approval","tool":"refund","toolId":"bank/refund","args":{"amount":500,"currency":"EUR"},"reason":"Over 100.","createdAt":1798904910689}],"unknownCount":0}');
INSERT INTO runchart_parts VALUES ('completed', '/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":5},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":2,"inbox":[],"outputAt":3}');
INSERT INTO runchart_parts VALUES ('completed', 'thread', '{"format":"runchart.thread","version":1,"threadId":"completed","revision":1,"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":5},"owner":"acme","stored":true}');
INSERT INTO runchart_parts VALUES ('completed', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Wire Zoë''s money."},{"type":"file","mediaType":"text/plain","data":"cmVjZWlwdA=="}]}');
INSERT INTO runchart_parts VALUES ('completed', '/messages/1', '{"role":"assistant","content":[{"type":"reasoning","text":"Look first."},{"type":"text","text":"One moment."},{"type":"tool-call","toolCallId":"call_1_0","toolName":"look","input":{}},{"type":"tool-call","toolCallId":"call_1_1","toolName":"wire","input":{}}]}');
INSERT INTO runchart_parts VALUES ('completed', '/calls/0', '{"id":"call_037CW6egPXZZ_HJVwpqeIw6S8x40","tool":"look","toolId":"tool/front/look","message":1,"part":2,"started":{"tries":1,"idempotency":"read-only"},"outcome":"ok"}');
INSERT INTO runchart_parts VALUES ('completed', '/calls/1', '{"id":"call_0D6JzysqxTWXYaS77DrYxZwueIAl","tool":"wire","toolId":"bank/wire","message":1,"part":3,"started":{"tries":1,"idempotency":"none"},"verdict":{"decision":"allow","by":"policy"},"outcome":"unknown"}');
INSERT INTO runchart_parts VALUES ('completed', '/namespaces/0', '{"id":"front","version":1,"value":["look"]}');
INSERT INTO runchart_parts VALUES ('completed', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"look","output":{"type":"json","value":{"earlier":[]}}},{"type":"tool-result","toolCallId":"call_1_1","toolName":"wire","output":{"type":"error-text","value":"The outcome of this call is unknown. The tool failed with an unexpected error. It may have taken effect. Do not assume that it failed, and check before you repeat it."}}]}');
INSERT INTO runchart_parts VALUES ('completed', '/messages/3', '{"role":"assistant","content":[{"type":"text","text":"It may be lost."}]}');
INSERT INTO runchart_parts VALUES ('paused', '/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":4,"inputTokens":4,"outputTokens":4},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO runchart_parts VALUES ('paused', 'thread', '{"format":"runchart.thread","version":1,"threadId":"paused","revision":1,"usage":{"requests":2,"toolCalls":4,"inputTokens":4,"outputTokens":4},"owner":"acme","stored":true}');
INSERT INTO runchart_parts VALUES ('paused', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Refund and locate."}]}');
INSERT INTO runchart_parts VALUES ('paused', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"mail","input":{}}]}');
INSERT INTO runchart_parts VALUES ('paused', '/calls/0', '{"id":"call_R1HvD_MjwjcQwZAykO2PxvdA2AIr","tool":"mail","toolId":"tool/front/mail","message":1,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO runchart_parts VALUES ('paused', '/namespaces/0', '{"id":"front","version":1,"value":["mail","pay"]}');
INSERT INTO runchart_parts VALUES ('paused', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"mail","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO runchart_parts VALUES ('paused', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"pay","input":{}},{"type":"tool-call","toolCallId":"call_3_1","toolName":"refund","input":{"amount":500}},{"type":"tool-call","toolCallId":"call_3_2","toolName":"locate","input":{}}]}');
INSERT INTO runchart_parts VALUES ('paused', '/calls/1', '{"id":"call_qWFMeJm-K8JfyhR4gjq40Pi601kE","tool":"pay","toolId":"tool/front/pay","message":3,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok","result":{"output":{"type":"json","value":{"earlier":["mail"]}},"bytes":20}}');
INSERT INTO runchart_parts VALUES ('paused', '/calls/2', '{"id":"call_5vX0LcQ9eNP6BOXCuXbkpSt8s9R_","tool":"refund","toolId":"bank/refund","message":3,"part":1,"waiting":{"for":"approval","since":1798904909994,"shown":{"amount":500,"currency":"EUR"}},"verdict":{"decision":"ask","by":"policy","reason":"Over 100."},"underPolicy":true}');
INSERT INTO runchart_parts VALUES ('paused', '/calls/3', '{"id":"call_UPejEMZEHsT-C_TCSK4ytux1ywXW","tool":"locate","toolId":"tool/front/locate","message":3,"part":2,"waiting":{"for":"client","since":1798904909993},"verdict":{"decision":"allow","by":"default"}}');
INSERT INTO runchart_parts VALUES ('delegated', '/head/0', '{"turn":{"usage":{"requests":4,"toolCalls":4,"inputTokens":8,"outputTokens":4},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO runchart_parts VALUES ('delegated', 'thread', '{"format":"runchart.thread","version":1,"threadId":"delegated","revision":1,"usage":{"requests":4,"toolCalls":4,"inputTokens":8,"outputTokens":4},"owner":"acme","stored":true}');
INSERT INTO runchart_parts VALUES ('delegated', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Delegate."}]}');
INSERT INTO runchart_parts VALUES ('delegated', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"look","input":{}}]}');
INSERT INTO runchart_parts VALUES ('delegated', '/calls/0', '{"id":"call_JTULufXaw5ecm9Qj2FTy4hyzk5ed","tool":"look","toolId":"tool/front/look","message":1,"part":0,"started":{"tries":1,"idempotency":"read-only"},"outcome":"ok"}');
INSERT INTO runchart_parts VALUES ('delegated', '/namespaces/0', '{"id":"front","version":1,"value":["look"]}');
INSERT INTO runchart_parts VALUES ('delegated', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"look","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO runchart_parts VALUES ('delegated', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"clerk","input":{"prompt":"Settle."}}]}');
INSERT INTO runchart_parts VALUES ('delegated', '/calls/1', '{"id":"call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC","tool":"clerk","toolId":"tool/front/clerk","message":3,"part":0,"waiting":{"for":"subagent","since":1798904910012}}');
INSERT INTO runchart_parts VALUES ('delegated', 'call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":2},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO runchart_parts VALUES ('delegated', 'call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC/messages/0', '{"role":"user","content":[{"type":"text","text":"Settle."}]}');
INSERT INTO runchart_parts VALUES ('delegated', 'call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"mail","input":{}}]}');
INSERT INTO runchart_parts VALUES ('delegated', 'call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC/calls/0', '{"id":"call_3VToHo1SCKcCKn_avzVgkjKwHy3Y","tool":"mail","toolId":"tool/back/mail","message":1,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO runchart_parts VALUES ('delegated', 'call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC/namespaces/0', '{"id":"back","version":1,"value":["mail"]}');
INSERT INTO runchart_parts VALUES ('delegated', 'call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"mail","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO runchart_parts VALUES ('delegated', 'call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"refund","input":{"amount":500}}]}');
INSERT INTO runchart_parts VALUES ('delegated', 'call_BXJXW_RvuJdmO3mKxrH9xWn_hhrC/calls/1', '{"id":"call_EtmqvEHi7dCt-D4OxL4_BztmDEHg","tool":"refund","toolId":"bank/refund","message":3,"part":0,"waiting":{"for":"approval","since":1798904910011,"shown":{"amount":500,"currency":"EUR"}},"verdict":{"decision":"ask","by":"policy","reason":"Over 100."},"underPolicy":true}');
INSERT INTO runchart_parts VALUES ('answered', '/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":2},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO runchart_parts VALUES ('answered', 'thread', '{"format":"runchart.thread","version":1,"threadId":"answered","revision":1,"usage":{"requests":2,"toolCalls":2,"inputTokens":4,"outputTokens":2},"owner":"acme","stored":true}');
INSERT INTO runchart_parts VALUES ('answered', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Refund."}]}');
INSERT INTO runchart_parts VALUES ('answered', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"mail","input":{}}]}');
INSERT INTO runchart_parts VALUES ('answered', '/calls/0', '{"id":"call_P-9PG3cEu7m4AeLYdPxX7VFTc4Me","tool":"mail","toolId":"tool/front/mail","message":1,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO runchart_parts VALUES ('answered', '/namespaces/0', '{"id":"front","version":1,"value":["mail"]}');
INSERT INTO runchart_parts VALUES ('answered', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"mail","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO runchart_parts VALUES ('answered', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"refund","input":{"amount":500}}]}');
INSERT INTO runchart_parts VALUES ('answered', '/calls/1', '{"id":"call_UG_gcp5sWLoi9rqbCokN0dxhxDUl","tool":"refund","toolId":"bank/refund","message":3,"part":0,"waiting":{"for":"approval","since":1798904910018,"shown":{"amount":500,"currency":"EUR"},"answer":{"type":"approve","by":"manager","at":1798904910037,"args":{"amount":300}}},"verdict":{"decision":"ask","by":"policy","reason":"Over 100."},"underPolicy":true}');
INSERT INTO runchart_parts VALUES ('crashed', '/head/0', '{"turn":{"usage":{"requests":2,"toolCalls":3,"inputTokens":4,"outputTokens":3},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO runchart_parts VALUES ('crashed', 'thread', '{"format":"runchart.thread","version":1,"threadId":"crashed","revision":1,"usage":{"requests":2,"toolCalls":3,"inputTokens":4,"outputTokens":3},"owner":"acme","stored":true}');
INSERT INTO runchart_parts VALUES ('crashed', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Pay and charge."}]}');
INSERT INTO runchart_parts VALUES ('crashed', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"mail","input":{}}]}');
INSERT INTO runchart_parts VALUES ('crashed', '/calls/0', '{"id":"call_SR-9y3VjiWM52Z9BqcHbG4tgTcrj","tool":"mail","toolId":"tool/front/mail","message":1,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO runchart_parts VALUES ('crashed', '/namespaces/0', '{"id":"front","version":1,"value":["mail"]}');
INSERT INTO runchart_parts VALUES ('crashed', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"mail","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO runchart_parts VALUES ('crashed', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"pay","input":{}},{"type":"tool-call","toolCallId":"call_3_1","toolName":"charge","input":{}}]}');
INSERT INTO runchart_parts VALUES ('crashed', '/calls/1', '{"id":"call_tmdfT8xW7XZOazd92B-xauQOaUYy","tool":"pay","toolId":"tool/front/pay","message":3,"part":0,"started":{"tries":1,"idempotency":"none"}}');
INSERT INTO runchart_parts VALUES ('crashed', '/calls/2', '{"id":"call_N8m4RcdgCReLms4Kf2diOPUZSdFK","tool":"charge","toolId":"tool/front/charge","message":3,"part":1,"started":{"tries":1,"idempotency":"key"}}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/head/0', '{"turn":{"usage":{"requests":1,"toolCalls":1,"inputTokens":5,"outputTokens":2},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":1,"inbox":[]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/namespaces/0', '{"id":"plugin/runchart-chat","version":1,"value":[{"id":"m1","digest":"JFFgPL7gwYCe_WJD","from":0,"start":0,"end":1},{"id":"m2","digest":"WNXE63LOOAzh6skG","from":4,"start":0,"end":1}]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', 'thread', '{"format":"runchart.thread","version":1,"threadId":"chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help","revision":2,"usage":{"requests":3,"toolCalls":2,"inputTokens":9,"outputTokens":4},"owner":"acme","stored":true}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Where is my order?"}]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"look","input":{}}]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/calls/0', '{"id":"call_dqxQ_IJFuAu6JY_4HItQSjik95My","tool":"look","toolId":"tool/front/look","message":1,"part":0,"started":{"tries":1,"idempotency":"read-only"},"outcome":"ok"}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/namespaces/1', '{"id":"front","version":1,"value":["look"]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"look","output":{"type":"json","value":{"earlier":[]}}}]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/3', '{"role":"assistant","content":[{"type":"text","text":"It is lost."}]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/4', '{"role":"user","content":[{"type":"text","text":"Then refund it."}]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/messages/5', '{"role":"assistant","content":[{"type":"text","text":"I will ask."},{"type":"tool-call","toolCallId":"call_5_0","toolName":"refund","input":{"amount":500}}]}');
INSERT INTO runchart_parts VALUES ('chat:giszrYfBSKCiClunzV68qmjTahjnqtFlVUkD9SyoJ1c:help', '/calls/1', '{"id":"call_DKONMIMYevV82WZ36_jTXag3BGs4","tool":"refund","toolId":"bank/refund","message":5,"part":1,"waiting":{"for":"approval","since":1798904910689,"shown":{"amount":500,"currency":"EUR"}},"verdict":{"decision":"ask","by":"policy","reason":"Over 100."},"underPolicy":true}');
