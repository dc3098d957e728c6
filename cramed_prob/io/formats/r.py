"""R's `.rds` and `.RData` files: phyloseq and SummarizedExperiment objects, and tables."""

from cramed_prob.core.errors import InputError
from cramed_prob.io.files import require_module, select_label
from cramed_prob.io.formats.r_objects import RObject
from cramed_prob.io.ids import build_text_index
from cramed_prob.io.tables import RawCounts, Sheet, SourceContents


def read_r_file(data: bytes, part: str, label: str | None) -> SourceContents | Sheet:
    """Read the object named `label`. Otherwise `label` names an assay of the only container."""
    require_module("rdata", "rdata")
    from cramed_prob.io.formats.r_parser import parse_r_data

    root = RObject(parse_r_data(data))
    objects = {"": root} if _is_container(root) or _is_table(root) else root.get_items()
    containers = {name: item for name, item in objects.items() if _is_container(item)}
    tables = {name: item for name, item in objects.items() if name in containers or _is_table(item)}
    if not tables:
        raise InputError(
            "The R file contains no phyloseq object, SummarizedExperiment, data frame, or matrix "
            "with row and column names. Save one of those, or write the table with `write.csv`."
        )
    experiments = [item for item in containers.values() if _is_experiment(item)]
    if label is not None and label not in tables and len(experiments) == 1:
        return _convert_experiment(experiments[0], part, label)
    candidates = containers if containers and label is None else tables
    item = tables[select_label(candidates, label, "R object")]
    if _is_experiment(item):
        return _convert_experiment(item, part, None)
    if item.has_class("otu_table") or item.has_class("dgCMatrix"):
        return SourceContents(_convert_counts(item), kind="R matrix")
    if _is_container(item):
        return SourceContents(
            _convert_counts(item.get_attribute("otu_table")),
            _convert_sheet(item.get_attribute("tax_table")),
            _convert_sheet(item.get_attribute("sam_data")),
            kind="phyloseq object",
        )
    return _convert_sheet(item) or SourceContents(kind="R object")


def _is_experiment(item: RObject) -> bool:
    """Check the slots, which the subclasses of SummarizedExperiment inherit."""
    return all(item.get_attribute(slot).type_name == "S4" for slot in ("assays", "colData"))


def _is_container(item: RObject) -> bool:
    return _is_experiment(item) or item.get_attribute("otu_table").has_class("otu_table")


def _is_table(item: RObject) -> bool:
    if item.has_class("data.frame", "sample_data", "DFrame", "DataFrame"):
        return True
    dimnames = item.get_dimnames()
    return len(dimnames) == 2 and all(names is not None for names in dimnames)


def _convert_sheet(item: RObject) -> Sheet | None:
    frame = item.convert_frame()
    return None if frame is None or frame.columns.empty else Sheet(frame, "the R object")


def _convert_counts(item: RObject) -> RawCounts:
    rows, columns = item.get_dimnames()
    orientation = None
    if len(taxa_are_rows := item.get_attribute("taxa_are_rows").get_values()):
        orientation = "taxa" if taxa_are_rows[0] else "samples"
    return RawCounts(item.convert_matrix(), rows, columns, orientation, "samples")


def _convert_experiment(item: RObject, part: str, label: str | None) -> SourceContents:
    """Convert a SummarizedExperiment: taxa in rows, `rowData` and `colData`."""
    stored = item.get_attribute("assays")
    # Before Bioconductor 3.10 the assays were a field of a reference class.
    assay_list = (
        stored.get_attribute(".xData").get_items().get("data", stored.get_attribute("data"))
    )
    assays = assay_list.get_attribute("listData").get_items()
    if label is None and ("counts" in assays or part != "counts"):
        label = "counts" if "counts" in assays else next(iter(assays))
    selected = select_label(assays, label, "assay")
    assay = assays[selected]
    values = assay.convert_matrix()
    if values is None and (frame := assay.convert_frame()) is not None:
        values = frame.to_numpy()
    if values is None:
        raise InputError(f"The assay {selected!r} is not a matrix. Convert it with `as.matrix`.")

    # A ranged experiment, such as a TreeSummarizedExperiment, keeps its row data in `rowRanges`.
    is_ranged = item.get_attribute("rowRanges").type_name == "S4"
    owner = item.get_attribute("rowRanges") if is_ranged else item
    name_paths = [("NAMES",), ("partitioning", "NAMES"), ("ranges", "NAMES")]
    taxon_names = [name for path in name_paths for name in owner.get_attribute(*path).get_strings()]
    sample_names = item.get_attribute("colData", "rownames").get_strings()
    if not sample_names:
        raise InputError("The SummarizedExperiment has no sample ids. Set its `colnames` in R.")
    taxa = build_text_index(taxon_names or range(1, values.shape[0] + 1))
    row_data = _convert_sheet(owner.get_attribute("elementMetadata"))
    return SourceContents(
        RawCounts(values, taxa, build_text_index(sample_names), "taxa"),
        row_data and Sheet(row_data.frame.set_axis(taxa), row_data.name),
        _convert_sheet(item.get_attribute("colData")),
        kind="SummarizedExperiment",
        other_labels=tuple(name for name in assays if name != selected),
    )
