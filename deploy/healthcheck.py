"""The image's health check: exits 0 if the collector is ready, or with `page`, if the page answers."""

import os
import sys
from pathlib import Path

import httpx

from collector.common.configuration import load_settings

settings = load_settings(Path(os.environ["FAILMINE_CONFIG"]))
scheme = "https" if settings.access.tls_certificate else "http"
route = f"{settings.web.port}/healthz" if sys.argv[1:] == ["page"] else f"{settings.receiver.http_port}/readyz"
try:
    # The certificate is for the public name, not for loopback.
    answer = httpx.get(f"{scheme}://127.0.0.1:{route}", verify=False, trust_env=False)
except httpx.TransportError as error:
    sys.exit(f"no answer: {error}")
print(answer.text)
sys.exit(not answer.is_success)
