"""Reads the bytes and the variable-length integers of a message."""

from kg.languages.errors import UndecodableError


class Cursor:
    def __init__(self, payload: bytes) -> None:
        self._payload = payload
        self.position = 0

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._payload) - self.position:
            raise UndecodableError(
                f"it has {len(self._payload)} bytes, but {count} more are needed after byte "
                f"{self.position}"
            )
        self.position += count
        return self._payload[self.position - count : self.position]

    def zigzag(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            [byte] = self.take(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80 and number < 1 << 64:
                return (number >> 1) ^ -(number & 1)
        raise UndecodableError(f"the number that reaches byte {self.position} is too long")

    def rest(self) -> bytes:
        return self._payload[self.position :]
