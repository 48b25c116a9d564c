"""Times and durations: the catalog's clock, and the forms in which people write them."""

import re
import time
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

from kg.errors import UsageError


def now() -> int:
    """Milliseconds since 1970."""
    return time.time_ns() // 1_000_000


Moment = str | int | datetime
"""An ISO 8601 date or time, an age such as `7d`, `now`, or milliseconds since 1970."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MILLISECOND
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$")
"""A URL reads the + of an offset as a space."""
_DAY = re.compile(r"\d{4}-\d\d-\d\d(?![+-])")
_RFC_3339 = re.compile(r"[\d-]{10}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_SPELT = re.compile(
    r"(?:[a-z]+, )?(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?"
    r"(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}(\d{1,4})(?:[T, ]+(\d.*))?",
    re.I | re.ASCII,
)
_TWO_NUMBERS = re.compile(r"(\d\d?)[-/](\d\d?)[-/]\d{4}", re.ASCII)
_CLOCK = re.compile(r"^(\d\d?)(:[\d:.]+)\s*([AP]M)?", re.I)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def seconds_in(duration: str) -> int | None:
    """The seconds in a duration such as `7d`, or `None` if the text is not a duration."""
    match = re.fullmatch(r"([0-9]{1,12})([smhdw])", duration)
    return int(match[1]) * _SECONDS[match[2]] if match else None


def parse_time(moment: Moment) -> int:
    """A moment as milliseconds since 1970, and never below 0.

    A date means the start of that day. Without a time zone, this machine's zone is used.
    """
    try:
        time = (
            _of_datetime(moment) if isinstance(moment, datetime) else _of_text(str(moment).strip())
        )
    except (ValueError, TypeError, OverflowError, OSError):
        raise UsageError(
            f"{moment!a} is not a time. Write a date (2026-03-01), a time (2026-03-01T09:30Z), "
            "or how long ago in s, m, h, d or w (7d)."
        ) from None
    return min(max(time, 0), _LAST)


def end_of(moment: Moment | None) -> Moment | None:
    """A date as the last millisecond of that day. Any other moment stays as it is."""
    try:
        return f"{date.fromisoformat(str(moment).strip())}T23:59:59.999"
    except ValueError:
        return moment


def _of_text(text: str) -> int:
    if (age := _age(text)) is not None:
        return now() - 1000 * age
    if re.fullmatch(r"[0-9]{12,14}", text):
        return int(text)
    text = _LOST_PLUS.sub(r"\1+\2", text.upper().replace(" UTC", "Z"))
    return _of_datetime(datetime.fromisoformat(text))


def _age(text: str) -> int | None:
    return 0 if text == "now" else seconds_in(text)


def _of_datetime(moment: datetime) -> int:
    return (datetime.astimezone(moment, UTC) - _EPOCH) // _MILLISECOND


def as_written_in_records(text: str, form: str, *, is_utc: bool = False) -> str:
    """An ISO 8601 time as JSON Schema's format `date-time` or `date` wants it.

    A date starts in UTC. A time needs its zone, unless `is_utc` is set. Other text stays as it is.
    """
    spelt = text.strip().upper().replace(" UTC", "Z")
    if not _DAY.match(spelt) or (form == "date-time" and _RFC_3339.fullmatch(spelt)):
        return text.strip()
    try:
        moment = datetime.fromisoformat(re.sub(r" (?=Z$|[+-][\d:]+$)", "", spelt))
    except ValueError:
        return text
    if form == "date":
        return text if any(moment.timetuple()[3:6]) else moment.date().isoformat()
    if not (moment.tzinfo or is_utc or _DAY.fullmatch(spelt)):
        return text
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat().replace("+00:00", "Z")


def is_day_first(texts: Iterable[str]) -> bool | None:
    """The order of day and month in a column's dates, if some prove it and none contradicts it."""
    pairs = [(int(each[1]), int(each[2])) for each in map(_TWO_NUMBERS.match, texts) if each]
    orders = {
        first > 12 for first, second in pairs if min(first, second) <= 12 < max(first, second)
    }
    return orders.pop() if len(orders) == 1 else None


def as_iso(text: str, *, is_day_first: bool | None = None) -> str:
    """Respells a date as spreadsheets show it, with any time after it.

    Raises `ValueError`, with a message for the user, if it is no date or could be two.
    """
    cure = "Write it as year-month-day, like 2031-03-04."
    found = _SPELT.fullmatch(text.strip())
    if found is None:
        raise ValueError(f'"{text}" is not a date with a year of four digits. {cure}')
    first, mark, second, third, rest = found.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif len(third) != 4:
        raise ValueError(f'"{text}" has no year of four digits. {cure}')
    elif first.isalpha() or (second.isdigit() and int(second) > 12):
        month, day, year = first, second, third
    elif second.isalpha() or mark == "." or int(first) > 12 or int(first) == int(second):
        day, month, year = first, second, third
    elif is_day_first is not None:
        day, month, year = (first, second, third) if is_day_first else (second, first, third)
    else:
        raise ValueError(f'"{text}" is ambiguous: the day or the month may come first. {cure}')
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        spelt = date(int(year), number, int(day)).isoformat()
    except ValueError:
        raise ValueError(f'"{text}" is not a day of the calendar. {cure}') from None
    return f"{spelt}T{_CLOCK.sub(_in_24_hours, rest)}" if rest else spelt


def _in_24_hours(clock: re.Match[str]) -> str:
    hour, half = int(clock[1]), (clock[3] or "").upper()
    return f"{hour % 12 + 12 * (half == 'PM') if half else hour:02}{clock[2]}"


def iso(time: int) -> str:
    """A time as ISO 8601 in UTC, which `parse_time` reads back."""
    return (_EPOCH + time * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def for_a_server(moment: Moment | None) -> str | None:
    """A moment as a client sends it.

    A time is resolved here, in the caller's zone. An age is left to the server, whose clock dates
    the writes.
    """
    if moment is None or (isinstance(moment, str) and _age(moment.strip()) is not None):
        return moment
    return iso(parse_time(moment))
