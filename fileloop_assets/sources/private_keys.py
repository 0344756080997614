"""Reads a private SSH key from its file."""

import io
from contextlib import suppress
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from fileloop_assets.errors import SourceError

_KEY_CLASSES: tuple[tuple[type, type[paramiko.PKey]], ...] = (
    (ed25519.Ed25519PrivateKey, paramiko.Ed25519Key),
    (ec.EllipticCurvePrivateKey, paramiko.ECDSAKey),
    (rsa.RSAPrivateKey, paramiko.RSAKey),
)


def read_key(file: Path, passphrase: str | None) -> paramiko.PKey:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        # The path is left out in case the key itself was put in the setting.
        raise SourceError(f"source.options.key_file cannot be read: {error.strerror}.") from None
    try:
        key = _parse_key(text.encode(), passphrase)
    except TypeError:
        raise SourceError(f"{file} is locked. Set source.options.passphrase.") from None
    except (ValueError, UnsupportedAlgorithm):
        raise SourceError(
            f"{file} is not a private key in OpenSSH or PEM format"
            + (", or source.options.passphrase is wrong." if passphrase else ".")
        ) from None
    if (certificate := file.with_name(f"{file.name}-cert.pub")).is_file():
        with suppress(ValueError):
            key.load_certificate(str(certificate))
    return key


def _parse_key(data: bytes, passphrase: str | None) -> paramiko.PKey:
    """paramiko reads no PKCS#8 and misreads a key of another kind, so cryptography goes first."""
    is_openssh = b"BEGIN OPENSSH" in data
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        key = load(data, None)
    except TypeError:
        if not passphrase:
            raise
        key = load(data, passphrase.encode())
    plain = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    for kind, paramiko_kind in _KEY_CLASSES:
        if isinstance(key, kind):
            return paramiko_kind.from_private_key(io.StringIO(plain.decode()))
    raise ValueError("a kind of key that paramiko does not support")
