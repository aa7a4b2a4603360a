"""Turn text in any encoding into UTF-8."""

import codecs
import re

from glim_rs.tables.cells import shorten
from glim_rs.tables.read.buffer import Data, is_utf8
from glim_rs.tables.read.options import Options, flag

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SAMPLE = 4096
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1e]")
_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,20}")
_WORDS_CHECKED = 2000


def to_utf8(data: Data, options: Options) -> Data:
    """The same text as UTF-8. A byte-order mark may remain."""
    sample = data[:_SAMPLE]
    encoding = options.encoding or _wide_encoding(sample)
    if encoding:
        if encoding.lower() not in ("utf-8", "utf8") or not is_utf8(data):
            data = _recode(data[:], encoding, options)
    elif len(_CONTROL.findall(sample)) > 2 + len(sample) / 50 or sample.startswith(b"%PDF-"):
        raise options.error("is not a text file; it may be damaged or of another type.")
    elif not is_utf8(data):
        data = data[:]
        try:
            data.decode()
        except UnicodeDecodeError as error:
            data = _legacy(data, error, options)
    if data[-64:] == b"\0" * 64:
        raise options.error("ends in zero bytes, so it is damaged. Copy or export it again.")
    return data


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each digit and separator.
    even, odd = data[::2], data[1::2]
    for encoding, high, low in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if high.count(0) > len(high) / 3 and low.count(0) < len(low) / 10:
            return encoding
    return None


def _recode(data: bytes, encoding: str, options: Options) -> bytes:
    try:
        return data.decode(encoding).encode()
    except LookupError:
        raise options.error(
            f"--encoding (encoding=) {encoding!r} is not known. Try utf-8, utf-16 or cp1252."
        ) from None
    except UnicodeError as error:
        raise options.error(
            f"is not valid {encoding} text ({error}). It may be cut short; if not, name its "
            "encoding with --encoding (encoding=)."
        ) from error


def _legacy(data: bytes, error: UnicodeDecodeError, options: Options) -> bytes:
    """Read Western European text; other code pages cannot be told apart safely."""
    line = data.count(b"\n", 0, error.start) + 1
    if error.end == len(data) and error.end - error.start > 1:
        raise options.error(f"is cut short in line {line}. Copy or export it again.")
    start = max(error.start - 20, 0)
    words = _WORD.findall(data, start, start + 1_000_000)[:_WORDS_CHECKED]
    mixed = not data[: error.start].isascii()
    # Western words have an accent here and there; other scripts have no ASCII letters at all.
    foreign = [word for word in words if re.search(rb"[\x80-\xff]{3}|^[\x80-\xff]{2}$", word)]
    if mixed and not foreign:
        raise options.error(
            f"starts as UTF-8, but line {line} is not. It may be damaged or joined from two "
            f"files. Save it as UTF-8, or name one encoding, as in {flag('encoding', 'latin-1')}."
        )
    if len(foreign) <= len(words) / 10:
        try:
            text = data.decode("cp1252")
        except UnicodeDecodeError:
            pass
        else:
            options.notice(
                f"is not UTF-8, and was read as Windows-1252, giving "
                f"{shorten(words[0].decode('cp1252'))}. If that is wrong, name the encoding "
                "with --encoding (encoding=)."
            )
            return text.encode()
    raise options.error(
        f"line {line} is not UTF-8: {_readings((foreign or words)[0])}. "
        "Name the encoding with --encoding (encoding=)."
    )


def _readings(word: bytes) -> str:
    readings = []
    for encoding in ("cp1252", "cp1250", "cp1251", "mac-roman", "gbk", "cp932", "cp949"):
        text = word.decode(encoding, "replace")
        if "\ufffd" not in text:
            readings.append(f"{shorten(text)} in {encoding}")
    return "it reads " + ", ".join(readings)


def decode_unicode(content: bytes) -> str:
    """UTF-8, or UTF-16 by its mark: PowerShell's `>` writes UTF-16, and Notepad a mark."""
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
