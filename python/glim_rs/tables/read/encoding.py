"""Turn text in any of the supported encodings into UTF-8."""

import codecs
import encodings.aliases
import re
from collections.abc import Sequence

from glim_rs.tables.cells import shorten
from glim_rs.tables.read.buffer import Data, is_utf8
from glim_rs.tables.read.options import Options, flag

UNICODE = ("utf_8", "utf_16", "utf_32")
_UNMARKED = ("utf_16_le", "utf_16_be")
_MOST_MESS = 2  # The library's default suits prose; tables are full of punctuation.


def recode(data: Data, candidates: Sequence[str]) -> tuple[Data, str]:
    """The text as UTF-8, and the first of `candidates` that fits. A byte-order mark may stay."""
    # The library would hold the file twice more, as bytes and as text.
    if b"\0" not in data[:4096] and is_utf8(data):
        return data, "utf_8"
    from charset_normalizer import from_bytes

    matches = from_bytes(
        data[:], cp_isolation=[*candidates], threshold=_MOST_MESS, preemptive_behaviour=False
    )
    if not matches:
        raise UnicodeError
    # The library ranks by likeness to prose, which can put valid UTF-8 second.
    fitting = {name: match for match in matches for name in match.could_be_from_charset}
    # It also knows best which way round UTF-16 without a mark is.
    name = next((e for e in candidates if e in fitting and e not in _UNMARKED), matches[0].encoding)
    return data if name == "utf_8" else str(fitting[name]).encode(), name


def to_utf8(data: Data, options: Options) -> Data:
    """A table's text as UTF-8, by the encoding that the caller names or else the one found."""
    try:
        if options.encoding:
            return data[:].decode(options.encoding).encode()
        # In UTF-16, each separator and line end has a zero byte.
        wide = _UNMARKED if b"\0" in data[:4096] else ()
        stored = codecs.lookup(options.stored_encoding or "cp1252").name
        stored = encodings.normalize_encoding(stored)
        stored = encodings.aliases.aliases.get(stored, stored)
        data, encoding = recode(data, (*UNICODE, stored, "cp1252", *wide))
    except LookupError:
        raise options.error(
            f"{flag('encoding')} {options.encoding!r} is not known. Try utf-8, utf-16 or cp1252."
        ) from None
    except UnicodeError as error:
        raise options.error(
            f"is not a text file in {options.encoding or 'UTF-8, UTF-16 or Windows-1252'}. It may "
            f"be cut short; if not, name its encoding, as in {flag('encoding', 'cp1251')}."
        ) from error
    is_guess = encoding == "cp1252" and (options.stored_encoding is None or stored != encoding)
    if is_guess and (first := re.search(rb"[\x80-\xff]", data)):
        around = data[max(first.start() - 20, 0) : first.start() + 40].decode(errors="ignore")
        word = re.findall(r"\w*[^\0-\x7f]+\w*", around)[0]
        options.notice(
            f"is not UTF-8, and was read as Windows-1252, giving {shorten(word)}. If that is "
            f"wrong, name the encoding with {flag('encoding')}."
        )
    return data
