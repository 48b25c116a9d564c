"""The keys that encrypt secrets. They are in `CATAGRAPH_KEY` or in a file, never in the ledger."""

import base64
import hmac
import os
import re
import secrets
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kg.errors import UnavailableError, UsageError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

VARIABLE = "CATAGRAPH_KEY"
FILE = "key"
LOST = "lost"
"""In a list of keys, this word stands for a former key that no one has."""
HOW_TO_MAKE = "openssl rand -hex 32"

_SHORTEST = 32
_CIPHERTEXT = re.compile(r"encrypted:([0-9a-f]{8}):((?:[\w-]{4}){5,}[\w=-]{4})", re.ASCII)


def key_id_of(value: object) -> str | None:
    """The id of the key that encrypted a value, or `None` if it is not encrypted."""
    found = isinstance(value, str) and _CIPHERTEXT.fullmatch(value)
    return found[1] if found else None


class EncryptionKey:
    """AES-SIV gives equal secrets equal ciphertexts, so merging compares them without the key."""

    def __init__(self, text: str) -> None:
        self._material = os.fsencode(text)
        self.id = hmac.digest(self._material, b"catagraph key id", "sha256")[:4].hex()

    @cached_property
    def _cipher(self) -> "AESSIV":
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        return AESSIV(HKDF(SHA256(), 64, None, b"catagraph secrets").derive(self._material))

    def encrypt(self, plain: bytes) -> str:
        encoded = base64.urlsafe_b64encode(self._cipher.encrypt(plain, None))
        return f"encrypted:{self.id}:{encoded.decode()}"

    def decrypt(self, ciphertext: str) -> bytes | None:
        """Returns `None` if the ciphertext has been altered."""
        from cryptography.exceptions import InvalidTag

        with suppress(InvalidTag, ValueError):
            encrypted = base64.urlsafe_b64decode(ciphertext.rpartition(":")[2])
            return self._cipher.decrypt(encrypted, None)
        return None


class Keyring:
    """The keys in the variable, or else in the file. Former keys may follow the first."""

    def __init__(self, file: Path | None, *, may_make: bool) -> None:
        """With no file, a key that is made lives in memory."""
        self.file, self.may_make = file, may_make
        self._making = threading.Lock()
        given = os.environ.get(VARIABLE, "").strip()
        self.origin = VARIABLE if given else str(file)
        texts = [each.strip() for each in (given or self._read()).split(",") if each.strip()]
        self.gives_up_former = LOST in texts[1:]
        texts = texts[:1] + [each for each in texts[1:] if each != LOST]
        if any(len(each) < _SHORTEST for each in texts):
            raise UsageError(
                f"The key in {self.origin} is shorter than {_SHORTEST} characters. Give the "
                f"catalog's key whole, or make a first one with: {HOW_TO_MAKE}"
            )
        self._keys = {key.id: key for key in map(EncryptionKey, texts)}

    def _read(self) -> str:
        try:
            return os.fsdecode(self.file.read_bytes()) if self.file else ""
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise UnavailableError(
                f"Cannot read {self.file}: {error.strerror}. Check its permissions."
            ) from error

    @property
    def first(self) -> EncryptionKey | None:
        return next(iter(self._keys.values()), None)

    def find(self, key_id: str | None) -> EncryptionKey | None:
        return self._keys.get(key_id or "")

    def first_or_new(self) -> EncryptionKey | None:
        with self._making:
            if self.may_make and not self._keys:
                text = secrets.token_hex(32)
                if self.file:
                    _write(self.file, text)
                self._keys = {(key := EncryptionKey(text)).id: key}
            return self.first


def _write(file: Path, text: str) -> None:
    """Writes a key file that only its owner can read, and syncs it before the key is used."""
    draft = file.with_suffix(".partial")
    try:
        with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            print(text, file=stream, flush=True)
            os.fsync(stream.fileno())
        draft.replace(file)
        if os.name == "posix":
            folder = os.open(file.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise UnavailableError(
            f"Cannot make the key {file}: {error.strerror}. Free some space, or set {VARIABLE}."
        ) from error
