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
INSERT INTO runchart_threads VALUES ('sample', 'acme', 'suspended', 'run_OvJ0lSKVY-rfgmvNvGFom:8', 1798884873632, 1798884873647, 1798884903647, '{"agent":"agent","usage":{"requests":3,"toolCalls":7,"inputTokens":5,"outputTokens":9},"pending":[{"id":"call_QZRw1Q5i_NeIrx5bWpsywv-Dt1e7","kind":"approval","tool":"refund","toolId":"tool/desk/refund","args":{"amount":5},"createdAt":1798884873640},{"id":"call_vJp6SwwigiDSbXYtl9QgsuEmFsZo","kind":"client","tool":"locate","toolId":"tool/desk/locate","args":{},"createdAt":1798884873640},{"id":"call_8tQ-88b2rp8biZjyYXSxxqyI9gSh","kind":"approval","tool":"file","toolId":"tool/office/file","args":{"amount":5},"createdAt":1798884873642}],"unknownCount":1}');
INSERT INTO runchart_parts VALUES ('sample', '/head/0', '{"turn":{"usage":{"requests":3,"toolCalls":7,"inputTokens":5,"outputTokens":9},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":2,"inbox":[]}');
INSERT INTO runchart_parts VALUES ('sample', 'thread', '{"format":"runchart.thread","version":1,"threadId":"sample","revision":1,"usage":{"requests":3,"toolCalls":7,"inputTokens":5,"outputTokens":9},"owner":"acme","stored":true}');
INSERT INTO runchart_parts VALUES ('sample', '/messages/0', '{"role":"user","content":[{"type":"text","text":"Refund Zoë''s order."},{"type":"file","mediaType":"text/plain","data":"cmVjZWlwdA=="}]}');
INSERT INTO runchart_parts VALUES ('sample', '/messages/1', '{"role":"assistant","content":[{"type":"reasoning","text":"Look first."},{"type":"text","text":"One moment."},{"type":"tool-call","toolCallId":"call_1_0","toolName":"look","input":{}},{"type":"tool-call","toolCallId":"call_1_1","toolName":"wire","input":{}}]}');
INSERT INTO runchart_parts VALUES ('sample', '/calls/0', '{"id":"call_xKxWMyJ5MLR8IspLGRJjrCO2MF3Y","tool":"look","toolId":"tool/desk/look","message":1,"part":2,"started":{"tries":1,"idempotency":"none"},"outcome":"ok"}');
INSERT INTO runchart_parts VALUES ('sample', '/calls/1', '{"id":"call_mZ3V9H3vu-wgvdn9TVbbvs7IvOyE","tool":"wire","toolId":"bank/wire","message":1,"part":3,"started":{"tries":1,"idempotency":"none"},"verdict":{"decision":"allow","by":"permission"},"outcome":"unknown"}');
INSERT INTO runchart_parts VALUES ('sample', '/namespaces/0', '{"id":"desk","version":1,"value":{"last":"look"}}');
INSERT INTO runchart_parts VALUES ('sample', '/messages/2', '{"role":"tool","content":[{"type":"tool-result","toolCallId":"call_1_0","toolName":"look","output":{"type":"json","value":{"done":"look"}}},{"type":"tool-result","toolCallId":"call_1_1","toolName":"wire","output":{"type":"error-text","value":"The outcome of this call is unknown. The tool failed with an unexpected error. It may have taken effect. Do not assume that it failed, and check before you repeat it."}}]}');
INSERT INTO runchart_parts VALUES ('sample', '/messages/3', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_3_0","toolName":"look","input":{}},{"type":"tool-call","toolCallId":"call_3_1","toolName":"refund","input":{}},{"type":"tool-call","toolCallId":"call_3_2","toolName":"locate","input":{}},{"type":"tool-call","toolCallId":"call_3_3","toolName":"clerk","input":{"prompt":"File."}}]}');
INSERT INTO runchart_parts VALUES ('sample', '/calls/2', '{"id":"call_5XCY1fTR0U-b9ySsVFbApR1uNnua","tool":"look","toolId":"tool/desk/look","message":3,"part":0,"started":{"tries":1,"idempotency":"none"},"outcome":"ok","result":{"output":{"type":"json","value":{"done":"look"}},"bytes":15}}');
INSERT INTO runchart_parts VALUES ('sample', '/calls/3', '{"id":"call_QZRw1Q5i_NeIrx5bWpsywv-Dt1e7","tool":"refund","toolId":"tool/desk/refund","message":3,"part":1,"waiting":{"for":"approval","since":1798884873640,"shown":{"amount":5}},"verdict":{"decision":"ask","by":"permission"}}');
INSERT INTO runchart_parts VALUES ('sample', '/calls/4', '{"id":"call_vJp6SwwigiDSbXYtl9QgsuEmFsZo","tool":"locate","toolId":"tool/desk/locate","message":3,"part":2,"waiting":{"for":"client","since":1798884873640},"verdict":{"decision":"allow","by":"default"}}');
INSERT INTO runchart_parts VALUES ('sample', '/calls/5', '{"id":"call_Z3nqWXQZDSQwVM9JaVFcNIxdI6dF","tool":"clerk","toolId":"tool/desk/clerk","message":3,"part":3,"waiting":{"for":"subagent","since":1798884873643}}');
INSERT INTO runchart_parts VALUES ('sample', 'call_Z3nqWXQZDSQwVM9JaVFcNIxdI6dF/messages/0', '{"role":"user","content":[{"type":"text","text":"File."}]}');
INSERT INTO runchart_parts VALUES ('sample', 'call_Z3nqWXQZDSQwVM9JaVFcNIxdI6dF/messages/1', '{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1_0","toolName":"file","input":{}}]}');
INSERT INTO runchart_parts VALUES ('sample', 'call_Z3nqWXQZDSQwVM9JaVFcNIxdI6dF/calls/0', '{"id":"call_8tQ-88b2rp8biZjyYXSxxqyI9gSh","tool":"file","toolId":"tool/office/file","message":1,"part":0,"waiting":{"for":"approval","since":1798884873642,"shown":{"amount":5}},"verdict":{"decision":"ask","by":"permission"}}');
INSERT INTO runchart_parts VALUES ('sample', 'call_Z3nqWXQZDSQwVM9JaVFcNIxdI6dF/head/0', '{"turn":{"usage":{"requests":1,"toolCalls":1,"inputTokens":1,"outputTokens":1},"failingSteps":0,"failingTools":[],"failingOutputs":0},"openFrom":0,"inbox":[]}');
