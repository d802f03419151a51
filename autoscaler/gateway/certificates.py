"""Keeps a TLS context in step with its files, which Kubernetes replaces when a Secret changes."""

import logging
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from webhooks.tls import verify_as_go_does

log = logging.getLogger(__name__)
_SUFFIXES = (".crt", ".pem")


class CertificateFileError(OSError):
    """A certificate, a key or an authority can't be used."""


@dataclass(frozen=True)
class TlsFiles:
    cert: Path | None = None
    key: Path | None = None
    authorities: Path | None = None  # One file, or a folder.

    def authority_files(self) -> list[Path]:
        if self.authorities is None:
            return []
        if not self.authorities.is_dir():
            return [self.authorities]
        return sorted(path for path in self.authorities.iterdir() if path.name.endswith(_SUFFIXES))

    def contents(self) -> list[bytes | None]:
        return [_content(path) for path in (self.cert, self.key, *self.authority_files()) if path]


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def server_context(files: TlsFiles, protocols: list[str], is_first: bool) -> ssl.SSLContext:
    """Returns a listener's context. With authorities, it lets in the clients that the allocator would."""
    context = verify_as_go_does(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    context.set_alpn_protocols(protocols)
    context.options |= ssl.OP_NO_RENEGOTIATION
    _load_own(context, files)
    if files.authorities:
        context.verify_mode = ssl.CERT_REQUIRED
        # Whoever removes the last authority means to let nobody in, but at the start it is a mistake.
        _load_authorities(context, files, needs_one=is_first)
    return context


def client_context(files: TlsFiles, protocol: str, checks_name: bool) -> ssl.SSLContext:
    """Returns the context for calls to the allocator. With no authorities, it trusts the system's."""
    context = verify_as_go_does(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    context.set_alpn_protocols([protocol])
    context.check_hostname = checks_name
    if files.cert:
        _load_own(context, files)
    if files.authorities:
        _load_authorities(context, files, needs_one=True)
    else:
        context.load_default_certs()
    return context


def _load_own(context: ssl.SSLContext, files: TlsFiles) -> None:
    assert files.cert
    try:
        context.load_cert_chain(files.cert, files.key, password="")  # Without a password, OpenSSL would ask for one.
    except OSError as error:
        raise CertificateFileError(f"can't use {files.cert} with the key {files.key}: {error}") from None


def _load_authorities(context: ssl.SSLContext, files: TlsFiles, *, needs_one: bool) -> None:
    for path in files.authority_files():
        try:
            context.load_verify_locations(path)
        except OSError as error:
            log.warning("Left out the authority %s: %s", path, error)
    if needs_one and not context.cert_store_stats()["x509"]:
        raise CertificateFileError(f"{files.authorities} is no PEM certificate, nor a folder with *.crt or *.pem")


class RotatingContext:
    """Holds the context for new connections. Those that are open keep the one that they began with."""

    def __init__(self, files: TlsFiles, make: Callable[[bool], ssl.SSLContext]) -> None:
        """`make` is told whether this is the first time."""
        self._files = files
        self._make = make
        self._contents = files.contents()
        self.current = make(True)

    def reload(self) -> None:
        """Takes up any change. If the new files can't be used, it raises OSError once, and keeps the old context."""
        contents = self._files.contents()
        if contents != self._contents:
            self._contents = contents
            self.current = self._make(False)
            log.info("Reloaded %s", self._files.cert or self._files.authorities)
