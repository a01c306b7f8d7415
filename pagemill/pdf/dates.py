"""Dates in a PDF's metadata, which many writers get wrong."""

import re
from datetime import UTC, datetime, timedelta, timezone
from email.utils import parsedate_to_datetime

_PLAUSIBLE_YEARS = range(1981, 2100)  # an unset clock gives 1601, 1904, 1970 or 1980
_PDF_DATE = re.compile(
    r"(?=\d{8}|\d+$)(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(?:\s*([+-])(\d\d?)[':]?(\d\d)?)?"
)
_YEAR_19100 = re.compile(r"^191(?=\d{12}(?!\d))")  # "19" before the years since 1900
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def parse_date(text: str) -> str:
    """In UTC and ISO 8601, or "" if it is no plausible date. One without a zone is taken as UTC."""
    try:
        moment = _parse(text.strip("\0 \r\n").removeprefix("D:").strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return ""
    return f"{moment:%Y-%m-%dT%H:%M:%S}Z" if moment.year in _PLAUSIBLE_YEARS else ""


def _parse(text: str) -> datetime:
    if _ISO_DATE.match(text):
        return datetime.fromisoformat(text)
    if not (match := _PDF_DATE.match(_YEAR_19100.sub("20", text))):
        return parsedate_to_datetime(text)  # as in a mail, or as C's `ctime` gives it
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    sign, hours, minutes = match.groups()[6:]
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    zone = timezone(-offset if sign == "-" else offset) if offset < timedelta(days=1) else UTC
    return datetime(year, month or 1, day or 1, hour, minute, min(second, 59), tzinfo=zone)
