"""CPU time to redact one tool result, at two sizes, for ordinary text and for text built to be slow."""

import json
import time

from collector.common.redaction.redactor import Redactor
from schemas.settings.miner import RedactionSettings


def repeated(piece):
    return lambda size: piece * (size // len(piece))


def numbered(template):
    return lambda size: "".join(template % number for number in range(size // len(template % 0)))


def customers(size):
    row = '{"user_id": "cust-%06d", "email": "p%06d@shop.com", "phone": "415-8%02d-%04d", "total": 54.1}'
    return json.dumps([json.loads(row % (n, n, n // 10_000, n % 10_000)) for n in range(size // 100)])


TEXTS = {
    "prose": repeated("Order 4521 for $54.10 shipped on 2026-01-02, and should arrive by Friday. "),
    "JSON rows, each another customer": customers,
    "one word": repeated("a"),
    "digits": repeated("1"),
    "spaced digits": repeated("1 "),
    "dotted words": repeated("a."),
    "at signs": repeated("a@a."),
    "key prefixes": repeated("sk-"),
    "assignments": repeated("password=user_id="),
    "international numbers": numbered("+49301%06d "),
    "URL starts": repeated("://a:"),
    "backslashes": repeated("\\n"),
}


def seconds(text):
    began = time.process_time()
    redactor = Redactor(RedactionSettings())
    # Known values switch on the second pass, which looks for them in any spelling.
    value = [{"user_id": "a.b-1", "phone": "4158675309"}, text]
    redactor.learn(value)
    redactor.apply(value)
    return time.process_time() - began


if __name__ == "__main__":
    print(f"{'text':<36}{'256 KB':>8}{'1 MB':>8}")
    for name, make in TEXTS.items():
        print(f"{name:<36}{seconds(make(2**18)):>7.2f}s{seconds(make(2**20)):>7.2f}s", flush=True)
