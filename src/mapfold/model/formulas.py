"""Which text a spreadsheet would run as a formula.

Text that starts like a formula is taken for one, unless it has one of a few everyday shapes. None
of those can call a function or another program, or refer to a cell: no bracket follows a letter,
no word runs into digits as a cell's address does, and `=`, `|`, `!` and `[` never appear.
"""

import re
from functools import cache

#: The characters that start a formula, in their ASCII and full-width forms.
STARTS = r"=+\-@＝＋－＠"

_FORMULA = re.compile(rf"[\t\r]|\s*[{STARTS}]")
_CURRENCY = "$¢£¤¥\u20a0-\u20c0"
_HARMLESS = rf"""(?x) [ ]*+ (?:
        # An amount, a phone number or a time zone: -$5.00, -3 kg, +1 (555) 010-0199 x12, +05:30
        [-+＋－] [ ]? (?: [{_CURRENCY}] | [A-Z]{{1,2}}\$[ ] | [A-Z]{{3}}[ ] )?
        (?: [ \xa0\u202f.,'’/()-]*+ \d++ )++ \)? \.? (?: [eE][-+]?\d++ | :\d\d )?
        (?: [ ]?(?:x|ext\.?)[ ]?\d++ | [ \xa0\u202f]? [%‰°{_CURRENCY}]? [^\W\d_]*+ )
      | [-+] (?i: inf | infinity | nan )
        # A handle, unless it reads as a cell's address, like @A1
      | [@＠] (?! [A-Za-z]{{1,2}}\d++\b | [A-Z]{{3}}\d++\b ) \w++ (?: [.@] \w++ | - [^\W\d]++ )*+
        # Signs alone, which people type for "none"
      | [-+@＋－＠]++ | \+/-
    ) [ ]*+"""


@cache
def _harmless() -> re.Pattern[str]:
    return re.compile(_HARMLESS)


def is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _harmless().fullmatch(text)
