"""The trusted certificates. Reading them takes no interpreter lock, so it overlaps imports."""

import importlib
import os
import ssl
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import httpx2

importlib.import_module("httpcore2")  # or the thread would, while another imports it too


def tls_context() -> Future[ssl.SSLContext]:
    return _load(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _load(*_: str | None) -> Future[ssl.SSLContext]:
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(httpx2.create_ssl_context)
    finally:
        pool.shutdown(wait=False)
