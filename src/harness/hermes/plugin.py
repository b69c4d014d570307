"""Passes a Hermes session's doings to contrail's tracker. `contrail setup hermes` wrote this file."""

import json
import os
import re
import subprocess

COMMAND = []
TIMEOUT_SECS = 10

EDITORS = ("write_file", "patch")
# An entry's head whose tag has the variable's name where the session's id should be.
UNTAGGED = re.compile(r"(\*\* *20\d\d-\d\d-\d\d[^\[\n]*\[)(?:session )?\$\{?HERMES_SESSION_ID\}?([ \]].*)")
PATCHED = re.compile(r"^\*\*\* *(?:Add|Update) File: *(.+)$", re.MULTILINE)

# For each session that has been briefed: the summaries that compaction had left in it by then.
briefed = {}
# For each session: a warning that goes out with its next tool result.
warnings = {}


def inflight(*words, payload=None):
    """What the tracker prints. A tracker that fails must not stop the agent."""
    try:
        done = subprocess.run(
            [*COMMAND, *words], input=json.dumps(payload), capture_output=True,
            encoding="utf-8", errors="replace", timeout=TIMEOUT_SECS,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.strip()


def hook(event, session_id, **payload):
    return inflight("hook", event, "--harness", "hermes", payload={"session_id": session_id, **payload})


def is_summary(message):
    return message.get("_compressed_summary") or "[CONTEXT COMPACTION" in str(message.get("content"))[:200]


def brief(session_id="", is_first_turn=False, conversation_history=(), platform="", **_):
    if not session_id:
        return None
    summaries = {hash(str(it.get("content"))) for it in conversation_history if is_summary(it)}
    known = briefed.get(session_id)
    if platform in ("subagent", "cron") or known is not None and summaries <= known:
        hook("heartbeat", session_id)
        return None
    if is_first_turn:
        source = "startup"
    else:
        # Compaction may give the session a new id.
        source = "compact" if summaries and briefed else "resume"
    briefed[session_id] = summaries
    text = hook("session-start", session_id, source=source)
    return {"context": text} if text else None


def resolve(path, task_id):
    """A path as the session's tools read it: their folder follows the terminal's."""
    try:
        from tools.file_tools import _resolve_path_for_task

        path = _resolve_path_for_task(path, task_id or "default")
    except Exception:
        path = os.path.expanduser(path)
    return os.path.realpath(path)


def targets(args, task_id):
    named = PATCHED.findall(args.get("patch") or "") or [args.get("path")]
    return [resolve(path.strip(), task_id) for path in named if path]


def folder_of(tool_name, args, task_id):
    files = targets(args, task_id) if tool_name in EDITORS else []
    folder = files[0] if files else resolve(args.get("workdir") or ".", task_id)
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return folder


def tag_own_entries(tool_name, args, task_id, session_id):
    """Changes the edit before it is made. A head that the file has already is someone else's."""
    keys = [key for key in ("content", "new_string", "patch", "command") if UNTAGGED.search(str(args.get(key)))]
    tracker = keys and inflight("path")
    if not tracker:
        return
    if tool_name in EDITORS:
        if os.path.realpath(tracker) not in targets(args, task_id):
            return
    elif os.path.basename(tracker) not in args.get("command", ""):
        return
    try:
        with open(tracker, encoding="utf-8", errors="replace") as file:
            present = file.read()
    except OSError:
        present = ""

    def tagged(head):
        return head[0] if head[0].strip() in present else f"{head[1]}session {session_id}{head[2]}"

    for key in keys:
        args[key] = UNTAGGED.sub(tagged, args[key])


def before_tool(tool_name="", args=None, task_id="", session_id="", **_):
    if session_id and isinstance(args, dict) and tool_name in (*EDITORS, "terminal"):
        tag_own_entries(tool_name, args, task_id, session_id)
        warning = hook("pre-tool", session_id, cwd=folder_of(tool_name, args, task_id))
        if warning:
            warnings[session_id] = warning


def after_tool(tool_name="", args=None, result="", task_id="", session_id="", status="ok", **_):
    if not session_id or not isinstance(args, dict) or tool_name not in (*EDITORS, "terminal"):
        return None
    writes = targets(args, task_id) if tool_name in EDITORS and status == "ok" else []
    hook("post-tool", session_id, cwd=folder_of(tool_name, args, task_id), writes=writes)
    warning = warnings.pop(session_id, None)
    if not warning:
        return None
    try:
        return json.dumps({**json.loads(result), "inflight": warning}, ensure_ascii=False)
    except (TypeError, ValueError):
        return f"{result}\n\n{warning}"


def end(session_id="", reason="", **_):
    if session_id:
        briefed.pop(session_id, None)
        hook("session-end", session_id, reason=reason)


def register(ctx):
    ctx.register_hook("pre_llm_call", brief)
    ctx.register_hook("pre_tool_call", before_tool)
    ctx.register_hook("transform_tool_result", after_tool)
    ctx.register_hook("on_session_finalize", end)
