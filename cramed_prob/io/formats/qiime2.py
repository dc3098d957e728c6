"""QIIME 2 artifacts: zip archives of a BIOM table or a taxonomy."""

import io
import re
import zipfile

from cramed_prob.core.errors import InputError
from cramed_prob.io.files import read_stream
from cramed_prob.io.formats import biom, text
from cramed_prob.io.tables import Sheet, SourceContents


def read_artifact(data: bytes, name: str) -> SourceContents:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        root = archive.namelist()[0].partition("/")[0]

        def read_member(path: str) -> bytes:
            with archive.open(f"{root}/{path}") as stream:
                return read_stream(stream, is_text=path.endswith(".tsv"))

        metadata = read_member("metadata.yaml").decode()
        semantic_type = re.findall(r"^type: *(.*\S)", metadata, re.MULTILINE)[0]
        if semantic_type.startswith(("FeatureTable[Frequency]", "FeatureTable[RelativeFrequency]")):
            return biom.read_biom(read_member("data/feature-table.biom"))
        if semantic_type.startswith("FeatureData[Taxonomy]"):
            sheet = text.read_text(read_member("data/taxonomy.tsv"), name)
            assert isinstance(sheet, Sheet)
            return SourceContents(taxonomy=sheet, kind=f"QIIME 2 {semantic_type} artifact")
    raise InputError(
        f"{name} is a QIIME 2 {semantic_type} artifact. Counts come from a "
        "FeatureTable[Frequency], and a taxonomy from a FeatureData[Taxonomy]."
    )
