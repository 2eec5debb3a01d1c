"""Reads the times in logs and tables. One without a zone is taken for UTC."""

from __future__ import annotations

import datetime
import functools
import re

import dateutil.parser

_NUMBER = re.compile(r"[0-9]{1,19}(?:[.,][0-9]+)?")
_TIME_OF_DAY = re.compile(r"[0-9]:[0-9]{2}")
_FRACTION = re.compile(r"(?<=:[0-9]{2})[.,]([0-9]+)")
_NUMERIC_DATE = re.compile(r"([0-9]{1,2})[./-]([0-9]{1,2})[./-][0-9]")
_WITHOUT_YEAR = re.compile(r"[A-Za-z]{3} +[0-9]{1,2} [0-9:]+")
_SPREADSHEET_DAYS = re.compile(r"[45][0-9]{4}[.,][0-9]+")
_YEAR_5000 = 1e11  # so a larger number counts milliseconds or less
_DAY = 86400


@functools.lru_cache(maxsize=256)
def _whole_seconds(text: str) -> float:
    date = _NUMERIC_DATE.match(text)
    if date and int(date[1]) != int(date[2]) and max(int(date[1]), int(date[2])) <= 12:
        raise ValueError("the day or the month may come first; write it as 2024-02-01")
    try:
        moment = dateutil.parser.parse(text, tzinfos=lambda _, offset: offset or 0)
        return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()
    except (ValueError, ArithmeticError) as error:
        raise ValueError("it is not a time") from error


class Clock:
    def __init__(self) -> None:
        self._last_stamp, self._last_time = "", 0.0
        self._is_first = True

    def read(self, text: str) -> float:
        """Raises ValueError with the cause."""
        if self._is_first and _SPREADSHEET_DAYS.fullmatch(text):
            raise ValueError("it may count days, as a spreadsheet does; save it as a date")
        self._is_first = False
        if _NUMBER.fullmatch(text):
            seconds = float(text.replace(",", "."))
            while seconds > _YEAR_5000:
                seconds /= 1000
            return seconds
        if not _TIME_OF_DAY.search(text):
            raise ValueError("it has no time of day")
        fraction = _FRACTION.search(text)
        whole = _FRACTION.sub("", text, count=1)
        seconds = self._dated(whole) if _WITHOUT_YEAR.fullmatch(whole) else _whole_seconds(whole)
        return seconds + (float(f"0.{fraction[1]}") if fraction else 0)

    def _dated(self, stamp: str) -> float:
        """Syslog omits the year. The first stamp is in the past, and each next one near it."""
        if stamp != self._last_stamp:
            now = datetime.datetime.now(datetime.timezone.utc)
            latest = self._last_time + 180 * _DAY if self._last_stamp else now.timestamp() + _DAY
            self._last_time, self._last_stamp = _latest_before(stamp, latest), stamp
        return self._last_time


def _latest_before(stamp: str, latest: float) -> float:
    last_year = datetime.datetime.fromtimestamp(latest, datetime.timezone.utc).year
    for year in range(last_year, last_year - 5, -1):  # far enough back for 29 February
        try:
            if (seconds := _whole_seconds(f"{year} {stamp}")) <= latest:
                return seconds
        except ValueError:
            continue
    raise ValueError("it is not a time")
