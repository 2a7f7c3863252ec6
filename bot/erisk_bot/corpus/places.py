"""Errors that say where they happened."""

import csv
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from erisk_runs.support.errors import InputError


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Turns the ways in which a file fails to be read into one message that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or place}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{place}: this is not UTF-8 text; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{place}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{place}: its values are nested too deeply") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{place}: the archive is damaged ({error}); fetch it again") from None
    except csv.Error as error:
        raise InputError(f"{place}: not a table ({error})") from None
