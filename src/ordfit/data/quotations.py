"""The library's messages without the rows and labels that they quote, for what will be shared."""

import re

_QUOTATIONS = (
    (r"(or a final stop): .*\. (They are kept|If they mean the same, give(?!.*They are kept))",
     r"\1. \2"),
    (r"(holds numbers, but also) .*(\. Correct each such cell).*", r"\1 words\2."),
    (r"(The cuts .*? cross) in row .*", r"\1 on some rows, so a probability would be negative."),
    (r" in row .*", " in some rows."),
)  # fmt: skip


def anonymous(message: str) -> str:
    for pattern, replacement in _QUOTATIONS:
        message = re.sub(pattern, replacement, message, flags=re.DOTALL)
    return message
