"""Parse an R file with rdata, extended to the types that a phyloseq `refseq` slot contains."""

import io
import re
import warnings
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET
from rdata.parser._xdr import ParserXDR

from cramed_prob.io.files import DECOMPRESSORS, read_stream

_SUFFIX_BY_SIGNATURE = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}
_XDR_HEADER = re.compile(rb"(?:RDX\d\n)?X\n")  # R's default format

# Type codes that rdata lacks, and for each one that it has with the same serialised form.
_SUBSTITUTE_TYPES = {
    RObjectType.RAW.value: RObjectType.CHAR.value,
    248: RObjectType.NAMESPACE.value,  # a package environment
    250: RObjectType.NILVALUE.value,  # the base namespace
    252: RObjectType.NILVALUE.value,  # an unbound value
}


class _ExtendedParser(ParserXDR):
    """Replace each type code in `_SUBSTITUTE_TYPES` just before it is parsed."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> Any:
        if info_int is None or RObjectType(info_int) not in BYTECODE_SPECIAL_SET:
            # An ordinary object follows. Given the state of enclosing byte code, rdata would parse
            # a function among that code's constants as a part of it.
            info_int = bytecode_rep_list = None
            start = self.file.tell()
            type_code = self.file.read(4)[3]  # the last byte of the flags
            if type_code in _SUBSTITUTE_TYPES:
                self.file.seek(start + 3)
                self.file.write(bytes([_SUBSTITUTE_TYPES[type_code]]))
            self.file.seek(start)
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)


def parse_r_data(data: bytes) -> Any:
    """Return the root of the parse tree of an `.rds` or `.RData` file."""
    if suffix := _SUFFIX_BY_SIGNATURE.get(data[:2]):
        with DECOMPRESSORS[suffix](io.BytesIO(data), "rb") as stream:
            data = read_stream(stream, is_text=False)
    with warnings.catch_warnings(action="ignore"):  # about the suffix, and about unused tags
        if not (header := _XDR_HEADER.match(data)):
            return parse_data(data).object
        body = memoryview(data)[header.end() :]
        parser = _ExtendedParser(
            body, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP
        )
        root = parser.parse_all().object
    parser.check_complete()
    return root
