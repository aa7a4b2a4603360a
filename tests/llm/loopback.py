"""A server that answers as each provider does, with a model whose mind is known.

The model's log-odds of yes are `skill + ceil(savings) / 100 - 10`.
"""

import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-loopback-secret"


def log_odds(case):
    return (case.get("skill") or 0) + math.ceil(case.get("savings") or 0) / 100 - 10


def cases_in(text):
    """By id, or under None for a single one."""
    blocks = re.split(r"^\(case (\d+)\)$", text, flags=re.M)
    pairs = zip(map(int, blocks[1::2]), blocks[2::2], strict=True) if blocks[1:] else [(None, text)]
    line = re.compile(r'^([a-z_]+): (".*"|\S+)', re.M)
    return {at: {k: json.loads(v) for k, v in line.findall(block)} for at, block in pairs}


def texts_of(body):
    """The system text first, in either protocol."""
    contents = [body["system"]] if "system" in body else []
    contents += [message["content"] for message in body["messages"]]
    return [c if isinstance(c, str) else "".join(part["text"] for part in c) for c in contents]


def status(code, message="no", **headers):
    """A fault: an HTTP error."""
    headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return {"status": code, "body": {"error": {"message": message}}, "headers": headers}


class Server:
    """`fault(body)` may return a dict that replaces parts of the reply; `faults` is a queue."""

    def __init__(self):
        self.bodies, self.headers, self.times, self.faults = [], [], [], []
        self.fault = lambda body: None
        self.move = lambda case: {}
        self.refuses, self.context, self.drops, self.delay = (), None, "turns", 0.0
        self.input_tokens = self.output_tokens = self.under_way = self.most_under_way = 0
        self._lock = threading.Lock()
        handler = type("Handler", (_Handler,), {"owner": self})
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._http.handle_error = lambda *_: None  # a client that has timed out
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, path, headers, body):
        provider = path.split("/")[1]
        with self._lock:
            self.bodies.append(body)
            self.headers.append(headers)
            self.times.append(time.monotonic())
            fault = (self.faults.pop(0) if self.faults else self.fault(body)) or {}
            self.under_way += 1
            self.most_under_way = max(self.most_under_way, self.under_way)
        time.sleep(fault.get("sleep", self.delay))
        with self._lock:
            self.under_way -= 1
        refusal = self._refusal(provider, headers, body)
        if refusal or "body" in fault:
            return refusal or fault
        text, odds = self._think(texts_of(body), fault)
        tokens_in, tokens_out = self._count(texts_of(body)), len(text.split())
        with self._lock:
            self.input_tokens += tokens_in
            self.output_tokens += tokens_out
        shape = _message if provider == "anthropic" else _completion
        return {"body": shape(provider, body, text, odds, fault, tokens_in, tokens_out)}

    def _refusal(self, provider, headers, body):
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if provider != "server" and key != KEY:
            return status(401, f"Incorrect API key provided: {key}")
        for name in self.refuses:
            if name in body and provider == "openrouter":
                return status(404, "No endpoints found that can handle the requested parameters.")
            if name in body:
                return status(400, f"Unsupported parameter: '{name}'")
        wanted = body.get("response_format") or body.get("output_config", {}).get("format") or {}
        schema = wanted.get("json_schema", wanted).get("schema")
        says_json = "json" in " ".join(texts_of(body)).lower()
        rules = {
            "a schema must be strict": schema is None or _is_strict(schema),
            "at most 20 alternatives": body.get("top_logprobs", 0) <= 20,
            "the limit is missing": "max_completion_tokens" in body
            or (provider != "openai" and "max_tokens" in body),
            "no such field": provider != "anthropic" or not {"temperature", "logprobs"} & set(body),
            "only a JSON object": provider != "deepseek"
            or not wanted
            or (wanted == {"type": "json_object"} and says_json),
        }
        return next((status(422, rule) for rule, holds in rules.items() if not holds), None)

    def _think(self, texts, fault):
        moves, decides = '"changes"' in texts[0], '"yes" or "no"' in texts[0]
        entries, odds = [], []
        for at, case in cases_in(texts[-1]).items():
            changes = self.move(case) if moves else {}
            entry = {} if at is None else {"id": at}
            if moves:
                entry["changes"] = [{"column": name, "to": to} for name, to in changes.items()]
            value = log_odds(case | changes) if decides or not moves else 0
            entries.append(entry | ({"decision": "yes" if value >= 0 else "no"} if decides else {}))
            odds.append(value)
        if not moves and not decides:
            return fault.get("text", "Yes." if odds[0] >= 0 else "No."), odds
        kept = fault.get("keep", lambda every: every)(list(range(len(entries))))
        document = {"cases": [entries[at] for at in kept]} if "id" in entries[0] else entries[0]
        return fault.get("text", json.dumps(document)), [odds[at] for at in kept]

    def _count(self, texts):
        """A word is a token. Past `context`, old turns go or the text is cut, as in Ollama."""
        counts = [len(text.split()) for text in texts]
        while self.context and self.drops == "turns" and sum(counts) > self.context and counts[2:]:
            del counts[1]
        return min(sum(counts), self.context or math.inf)


def _is_strict(schema):
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    inner += [schema["items"]] if "items" in schema else []
    closed = schema.get("type") != "object" or (
        schema.get("additionalProperties") is False
        and set(schema["required"]) == set(schema["properties"])
    )
    return closed and not {"minimum", "maximum"} & set(schema) and all(map(_is_strict, inner))


def _completion(provider, body, text, odds, fault, tokens_in, tokens_out):
    tokens, odds = [], list(odds)
    for piece in re.findall(r"\w+|\W", text):
        top = {piece: 0.0}
        if piece.lower() in ("yes", "no") and odds:
            value = odds.pop(0)
            yes, no = -math.log1p(math.exp(-value)), -math.log1p(math.exp(value))
            # Each label's probability is spread over two spellings.
            top = {
                w: p + math.log(0.5)
                for w, p in [("yes", yes), ("Yes", yes), ("no", no), ("No", no)]
            }
        listed = [{"token": token, "logprob": p, "bytes": None} for token, p in top.items()]
        tokens.append({"token": piece, "logprob": top[piece], "top_logprobs": listed})
    ending = fault.get("ending")
    message = {"role": "assistant", "content": text}
    if ending == "refused" and provider == "openai":
        message, ending = {"role": "assistant", "content": None, "refusal": "I cannot."}, None
    reason = {None: "stop", "cut off": "length", "refused": "content_filter"}.get(ending, ending)
    choice = {"index": 0, "message": message, "finish_reason": reason}
    choice["logprobs"] = {"content": tokens} if body.get("logprobs") else None
    choice |= fault.get("choice", {})
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
    if provider == "deepseek":
        usage["prompt_cache_hit_tokens"] = 10
    elif provider != "server":
        usage["prompt_tokens_details"] = {"cached_tokens": 10}
    return {"object": "chat.completion", "choices": [choice], "usage": fault.get("usage", usage)}


def _message(provider, body, text, odds, fault, tokens_in, tokens_out):
    reasons = {None: "end_turn", "cut off": "max_tokens", "refused": "refusal"}
    thinking = {"type": "thinking", "thinking": "yes or no?", "signature": ""}
    return {
        "type": "message",
        "role": "assistant",
        "content": [thinking, {"type": "text", "text": text}] if text.strip() else [],
        "stop_reason": reasons.get(fault.get("ending"), fault.get("ending")),
        "usage": {
            "input_tokens": tokens_in - 15,
            "cache_read_input_tokens": 10,
            "cache_creation_input_tokens": 5,
            "output_tokens": tokens_out,
        },
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.owner.answer(self.path, headers, body)
        if reply["body"] is None:
            return  # hang up
        raw = (
            reply["body"]
            if isinstance(reply["body"], bytes)
            else json.dumps(reply["body"]).encode()
        )
        self.send_response(reply.get("status", 200))
        usual = {"content-type": "application/json", "content-length": str(len(raw))}
        for name, value in (usual | reply.get("headers", {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(raw)

    def log_message(self, *_):
        pass
