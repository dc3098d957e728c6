"""The settings of the mediation tests, and their presets."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from cramed_prob.core.errors import InputError
from cramed_prob.core.validation import check_choice, check_integer
from cramed_prob.fitting.mediators import MediatorFitter
from cramed_prob.models.effects import Scale
from cramed_prob.models.mediator import MediatorPriors
from cramed_prob.models.mediator_families import (
    DEFAULT_ABUNDANCE_FAMILY,
    MEDIATOR_FAMILIES,
    MediatorFamily,
)
from cramed_prob.selection.multiplicity import Adjustment

MAX_RESAMPLES = 10_000_000
_CALIBRATED_NAMES = "bayesian", "calibrated"


@dataclass(frozen=True)
class _ByPreset(Any):  # a subclass of Any is a valid default for a field of any type
    """The default of a `Procedure` field. `"bayesian"` takes the value of `"calibrated"`."""

    calibrated: Any
    paper: Any


@dataclass(frozen=True)
class Procedure:
    """The settings of the mediation tests. docs/procedures.md describes the steps.

    An omitted field takes its value from the preset called `name`, or from `"paper"` if there is
    no such preset.

    Parameters
    ----------
    name : str
        `"bayesian"`, `"calibrated"`, `"paper"`, or any other label for the summary and the report.
    family : {"zinb", "nb", "zip", "hurdle_lognormal"}
        Distribution of each taxon's values. For relative abundances, `"zinb"` is replaced by
        `"hurdle_lognormal"`.
    priors : MediatorPriors or None
        Priors of the count models. None fits them by maximum likelihood.
    scale : {"auto", "counts", "log"}
        Scale on which the taxa enter the outcome model. `"auto"` selects it by cross-validation.
    depth_before_filter : bool
        If no depth column is given, sum each sample's counts before the prevalence filter rather
        than after it.
    screen : bool
        Test the outcome path only for taxa with a non-zero LASSO coefficient and, with
        `permute_exposure`, for exposure-associated taxa. False tests every taxon.
    penalise_exposure : bool
        Penalise the exposure and covariates in the LASSO, and follow glmnet's rules for its path.
        False projects them out first.
    studentise : bool
        Use the calibrated zidCRT: a partial correlation given the depth and correlated taxa, with
        duplicate taxa tested as one. False uses the published slope statistic.
    resamples : int or None
        Number of zidCRT null draws, or their maximum with `sequential`. None sets it high enough
        for a single mediator to be selected.
    sequential : bool
        Stop drawing at the tenth null statistic that reaches the observed one.
    permute_exposure : bool
        Test the exposure path by permutation, allowing for a compositional shift. False uses the
        chi-square Wald test.
    adjustment : {"adaptive", "adafilter", "bh", "by", "holm", "bonferroni"}
        Multiple-testing adjustment.
    adjust_over_all : bool
        Adjust over all taxa rather than over the tested ones.
    refit : bool
        Estimate the effects from an unpenalised fit rather than from the LASSO's coefficients.
    posterior : bool
        Select by the posterior probability of mediation. The p-values are then reported beside
        it, from fewer draws, and the exposure's test omits its second stage. True only under
        `"bayesian"`.

    Raises
    ------
    InputError
        If a field has an invalid value.

    Examples
    --------
    >>> cp.Procedure("calibrated") == cp.CALIBRATED
    True
    >>> procedure = cp.Procedure("calibrated", adjustment="by")
    >>> procedure.scale, procedure.adjustment
    ('auto', 'by')
    """

    name: str
    family: str = _ByPreset(calibrated="zinb", paper="zinb")
    priors: MediatorPriors | None = _ByPreset(calibrated=MediatorPriors(), paper=None)
    scale: Scale | Literal["auto"] = _ByPreset(calibrated="auto", paper="counts")
    depth_before_filter: bool = _ByPreset(calibrated=True, paper=False)
    screen: bool = _ByPreset(calibrated=True, paper=True)
    penalise_exposure: bool = _ByPreset(calibrated=False, paper=True)
    studentise: bool = _ByPreset(calibrated=True, paper=False)
    resamples: int | None = _ByPreset(calibrated=None, paper=100)
    sequential: bool = _ByPreset(calibrated=True, paper=False)
    permute_exposure: bool = _ByPreset(calibrated=True, paper=False)
    adjustment: Adjustment = _ByPreset(calibrated="adaptive", paper="bh")
    adjust_over_all: bool = _ByPreset(calibrated=True, paper=False)
    refit: bool = _ByPreset(calibrated=True, paper=False)
    posterior: bool = _ByPreset(calibrated=False, paper=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"name must be a string; got {self.name!r}.")
        for setting, value in vars(self).items():
            if isinstance(value, _ByPreset):
                default = value.calibrated if self.name in _CALIBRATED_NAMES else value.paper
                is_posterior = setting == "posterior" and self.name == "bayesian"
                object.__setattr__(self, setting, is_posterior or default)
        check_choice("family", self.family, MEDIATOR_FAMILIES)
        check_choice("scale", self.scale, (*get_args(Scale.__value__), "auto"))
        check_choice("adjustment", self.adjustment, get_args(Adjustment.__value__))
        for flag in (field.name for field in fields(self) if field.type is bool):
            check_choice(flag, getattr(self, flag), (True, False))
        if not isinstance(self.priors, MediatorPriors | None):
            raise InputError(f"priors must be a MediatorPriors or None; got {self.priors!r}.")
        if self.resamples is not None:
            check_integer("resamples", self.resamples, 1, MAX_RESAMPLES)

    @property
    def mediator_family(self) -> MediatorFamily:
        """The registered family whose key is `family`."""
        return MEDIATOR_FAMILIES[self.family]

    @property
    def is_published(self) -> bool:
        """Whether this is ``"paper"``, whose effects follow the published formulas."""
        return self.name == PAPER.name

    @property
    def has_robust_default(self) -> bool:
        """Whether a continuous outcome defaults to Student-t, which the LASSO cannot estimate."""
        return self.refit and not self.is_published

    @property
    def fitter(self) -> MediatorFitter:
        """The fitter of the count models, for `family` and `priors`."""
        return MediatorFitter(self.mediator_family, self.priors)

    def adapt_to_abundances(self, family: str | None = None) -> Procedure:
        """Return these settings for relative abundances. `family` is the caller's own choice."""
        if self.is_published:
            raise InputError(
                "procedure='paper' requires read counts; got relative abundances. Use the default "
                "procedure or 'calibrated', or pass the table from before it was normalised."
            )
        if not self.mediator_family.requires_counts:
            return self
        if family is not None or self.family != CALIBRATED.family:
            raise InputError(
                f"family={self.family!r} requires read counts; got relative abundances. Omit "
                "family, or pass the table from before it was normalised."
            )
        return replace(self, family=DEFAULT_ABUNDANCE_FAMILY)

    def get_changed_settings(self) -> dict[str, Any]:
        """Return the fields that differ from the preset called `name`, else from `CALIBRATED`."""
        preset = vars(PRESETS.get(self.name, CALIBRATED))
        return {key: value for key, value in vars(self).items() if value != preset[key]}


PRESETS = {name: Procedure(name) for name in (*_CALIBRATED_NAMES, "paper")}
BAYESIAN = PRESETS["bayesian"]
CALIBRATED = PRESETS["calibrated"]
PAPER = PRESETS["paper"]


def resolve_procedure(procedure: str | Procedure, **settings: Any) -> Procedure:
    """Return `procedure`, or the preset of that name, with the `settings` that are not None.

    An `adjustment` applies to p-values, so it turns `"bayesian"` into `"calibrated"`.
    """
    if not isinstance(procedure, Procedure):
        check_choice("procedure", procedure, PRESETS)
        procedure = PRESETS[procedure]
    if procedure.posterior and settings.get("adjustment") is not None:
        procedure = replace(procedure, name=CALIBRATED.name, posterior=False)
    overrides = {key: value for key, value in settings.items() if value is not None}
    return replace(procedure, **overrides)
