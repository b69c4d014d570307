name: contrail
version: "1"
description: Briefs each session from contrail's tracker, and records which files it writes
hooks:
  - pre_llm_call
  - pre_tool_call
  - transform_tool_result
  - on_session_finalize
