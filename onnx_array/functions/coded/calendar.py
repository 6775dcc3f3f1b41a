"""The proleptic Gregorian calendar, on tensors of int64.

It counts years from March, so that a leap day comes last. From March on, five months have 153 days.
"""

from __future__ import annotations

from ...tensors import Tensor

_DAYS_IN_400_YEARS, _DAYS_IN_4_YEARS = 146_097, 1_461
_DAYS_SINCE_MARCH_0000 = 719_468  # on 1970-01-01
_MONTHS_SINCE_MARCH_0000 = 1970 * 12 - 2


def first_day_of(months: Tensor) -> Tensor:
    """Return the days since 1970 on which these months since 1970 begin."""
    since_march = months + _MONTHS_SINCE_MARCH_0000
    year, month = since_march // 12, since_march % 12
    leap_days = year // 4 - year // 100 + year // 400
    return year * 365 + leap_days + (153 * month + 2) // 5 - _DAYS_SINCE_MARCH_0000


def month_of(days: Tensor) -> Tensor:
    """Return the months since 1970 in which these days since 1970 lie."""
    # In quarters of a day, centuries and years have one length each.
    quarters = 4 * (days + _DAYS_SINCE_MARCH_0000) + 3
    century, day_of_century = quarters // _DAYS_IN_400_YEARS, quarters % _DAYS_IN_400_YEARS // 4
    quarters = 4 * day_of_century + 3
    year, day_of_year = quarters // _DAYS_IN_4_YEARS, quarters % _DAYS_IN_4_YEARS // 4
    return (century * 100 + year) * 12 + (5 * day_of_year + 2) // 153 - _MONTHS_SINCE_MARCH_0000
