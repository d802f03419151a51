"""Says why a request got no answer, in words for an operator. The library's own texts quote Python's objects."""

import os
import ssl

import aiohttp


def why_no_answer(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        detail = getattr(error.certificate_error, "verify_message", "") or "it could not be verified"
        return f"certificate verify failed: {detail}"
    if isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {(getattr(error, 'reason', '') or 'no reason given').lower().replace('_', ' ')}"
    if isinstance(error, OSError) and error.errno:
        # A failed look-up of a name has a negative number, which only its own text explains.
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
        return "that is not an address for HTTP"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy refused the connection (HTTP {error.status})"
    if isinstance(error, aiohttp.ClientResponseError):
        return "its answer is not valid HTTP"
    if isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientPayloadError | ConnectionError):
        return "the connection ended before the answer did"
    return "the connection failed"
