"""What our HTTP clients share."""

import time
from datetime import UTC
from email.utils import parsedate_to_datetime

LONGEST_RETRY_AFTER = 3600


def retry_after(header: str) -> float:
    """The seconds that a `Retry-After` asks for, within reason; 0 if it cannot be read."""
    try:
        if header.strip()[:1].isalpha():
            date = parsedate_to_datetime(header)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
        else:
            seconds = float(header)
    except ValueError, OverflowError:
        return 0
    return min(seconds, LONGEST_RETRY_AFTER) if seconds > 0 else 0
