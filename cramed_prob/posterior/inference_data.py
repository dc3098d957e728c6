"""A sampler's draws as the groups of an ArviZ InferenceData."""

import arviz as az
import jax
import numpy as np
import numpyro
import xarray as xr

from cramed_prob.core.devices import configure_jax
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.models.layout import Coefficients
from cramed_prob.posterior.log_densities import LogDensities, compute_log_densities
from cramed_prob.posterior.prior_draws import ModelDraws, draw_priors
from cramed_prob.posterior.sampler import PosteriorProblem, SamplerState, stack_taxon_draws
from cramed_prob.results.draws import build_effect_dataset, build_name_dataset

type Variables = dict[str, tuple[tuple[str, ...], np.ndarray]]  # dimensions and values, by name

_DRAWS = ("chain", "draw")
_OBSERVATION = "observation"  # ArviZ keeps the name "sample" for chains and draws stacked


def build_groups(
    problem: PosteriorProblem, state: SamplerState, log_likelihood: bool | str, predictive: bool
) -> dict[str, xr.Dataset]:
    """Return the groups that `sample_posterior` has with these options, with ArviZ's attributes."""
    study, densities = problem.result.study, compute_log_densities(problem, state)
    posterior = ModelDraws(stack_taxon_draws(state.taxa, "params"), state.outcome, state.effects)
    groups = {
        "posterior": _build_draw_group(problem, posterior),
        "all_taxa": _build_all_taxa_group(problem, state),
        "sample_stats": _build_sample_stats_group(problem, state, densities),
        "log_prior": _build_log_prior_group(problem, densities),
        "constant_data": build_name_dataset(problem.result, problem.reported),
        "observed_data": _build_data_group(
            problem, (), study.outcome, study.counts[problem.reported]
        ),
    }
    if log_likelihood:  # one variable only, so that `az.loo` needs no `var_name`
        variables: Variables
        if log_likelihood == "counts":
            values = _compute_count_log_likelihood(problem, state)
            variables = {"counts": ((*_DRAWS, _OBSERVATION, "taxon"), values)}
        else:
            is_density = True if study.is_censored is None else ~study.is_censored
            values = densities.outcome - is_density * np.log(problem.design.y_scale)
            variables = {"outcome": ((*_DRAWS, _OBSERVATION), values)}
        groups["log_likelihood"] = _build_labelled_dataset(problem, variables)
    if predictive:
        rng = RandomStream.PREDICTIVE.create_generator(problem.seed)
        prior = draw_priors(problem, state.outcome, rng)
        groups["prior"] = _build_draw_group(problem, prior)
        groups["prior_predictive"] = _draw_predictions(problem, prior, rng)
        groups["posterior_predictive"] = _draw_predictions(problem, posterior, rng)
    for group in groups.values():
        sample_dims = _DRAWS if "draw" in group.dims else None
        group.attrs = az.make_attrs(group.attrs, inference_library=numpyro, sample_dims=sample_dims)
    return groups


def _build_draw_group(problem: PosteriorProblem, draws: ModelDraws) -> xr.Dataset:
    """Return the draws of the effects, the parameters, the classes and the hyperparameters."""
    (params, outcome, _), reported = draws, problem.reported
    effects = build_effect_dataset(problem.result, reported, _DRAWS, draws.effects)
    parameters = _build_parameter_group(problem, params, outcome.coef, outcome.parameters)
    parameters["beta"].values = problem.design.rescale_beta(
        outcome.slab_beta[..., reported], reported
    )
    classes = outcome.classes
    for name in ("exposure_associated", "outcome_associated", "is_mediator"):
        parameters[name] = (*_DRAWS, "taxon"), getattr(classes, name)[..., reported].astype(np.int8)
    parameters["mediator_count"] = _DRAWS, classes.is_mediator.sum(-1)
    for name, values in classes.hyperparameters.items():
        parameters[name] = _DRAWS, values if values.dtype.kind == "f" else values.astype(np.int8)
    if outcome.cluster_sd is not None:
        cluster_sd = outcome.cluster_sd * problem.design.y_scale
        parameters["cluster_sd"] = (*_DRAWS, "cluster_level"), cluster_sd
    return effects.merge(parameters, combine_attrs="override")


def _build_all_taxa_group(problem: PosteriorProblem, state: SamplerState) -> xr.Dataset:
    """Return every kept taxon's NIE and class, from which the effect of any set follows."""
    variables = {
        "nie": state.effects.taxon_nie,
        "in_model": state.effects.in_model,
        "is_mediator": state.outcome.classes.is_mediator,
    }
    coords = dict(zip(_DRAWS, map(np.arange, problem.shape), strict=True))
    coords["taxon"] = problem.result.study.taxa.to_numpy(object)
    return xr.Dataset(
        {name: ((*_DRAWS, "taxon"), values) for name, values in variables.items()}, coords
    )


def _build_sample_stats_group(
    problem: PosteriorProblem, state: SamplerState, densities: LogDensities
) -> xr.Dataset:
    """Return the log density, NUTS's statistics over the reported taxa, and some by taxon."""
    runs = [taxon.draws for taxon in state.taxa.values()]
    variables: Variables = {
        "lp": (_DRAWS, densities.total),
        "diverging": (_DRAWS, np.any([run.diverging for run in runs], 0) | state.outcome.diverging),
        "n_steps": (_DRAWS, np.sum([run.n_steps for run in runs], 0)),
        "energy": (_DRAWS, np.sum([run.energy for run in runs], 0)),
        "acceptance_rate": (_DRAWS, np.mean([run.acceptance_rate for run in runs], 0)),
    }
    for name in ("diverging", "step_size"):
        variables[f"taxon_{name}"] = (*_DRAWS, "taxon"), stack_taxon_draws(state.taxa, name)
    return _build_labelled_dataset(problem, variables)


def _build_log_prior_group(problem: PosteriorProblem, densities: LogDensities) -> xr.Dataset:
    """Return the top-level priors only: power-scaling a hierarchy's lower levels counts twice."""
    variables: Variables = {
        name: ((*_DRAWS, "taxon"), values) for name, values in densities.mediator_priors.items()
    }
    for name, values in densities.outcome_priors.items():
        variables[f"outcome_{name}" if name in variables else name] = _DRAWS, values
    return _build_labelled_dataset(problem, variables)


def _compute_count_log_likelihood(problem: PosteriorProblem, state: SamplerState) -> np.ndarray:
    study, family, by_taxon = problem.result.study, problem.result.procedure.mediator_family, []
    with configure_jax():
        for taxon, (_, draws) in state.taxa.items():
            distribution = family.build_distribution(study.design.compute_predictors(draws.params))
            by_taxon.append(distribution.log_prob(study.counts[taxon]))
        return np.stack(by_taxon, -1)


def _draw_predictions(
    problem: PosteriorProblem, draws: ModelDraws, rng: np.random.Generator
) -> xr.Dataset:
    """Draw the taxa given exposure, covariates and depth; the outcome given the observed taxa."""
    study, design = problem.result.study, problem.design
    per_sample = {name: values[..., None] for name, values in draws.outcome.parameters.items()}
    linear, intercepts = draws.outcome.coef @ design.x.T, draws.outcome.intercepts
    if intercepts is not None:
        linear += intercepts
    with configure_jax():
        distribution = design.family.build_distribution(linear, **per_sample)
        outcome = np.asarray(distribution.sample(jax.random.PRNGKey(rng.integers(2**31))))
    by_taxon = map(study.design.compute_predictors, np.moveaxis(draws.params, 2, 0))
    counts = [problem.result.procedure.mediator_family.draw_values(each, rng) for each in by_taxon]
    outcome = outcome * design.y_scale + design.y_mean
    return _build_data_group(problem, _DRAWS, outcome, np.stack(counts))


def _build_data_group(
    problem: PosteriorProblem, dims: tuple[str, ...], outcome: np.ndarray, counts: np.ndarray
) -> xr.Dataset:
    is_discrete = problem.design.family.get_support().is_discrete
    value_type = float if problem.result.study.has_abundances else np.int64
    variables = {
        "outcome": ((*dims, _OBSERVATION), outcome.astype(int if is_discrete else float)),
        "counts": ((*dims, _OBSERVATION, "taxon"), np.moveaxis(counts, 0, -1).astype(value_type)),
    }
    return _build_labelled_dataset(problem, variables)


def _build_parameter_group(
    problem: PosteriorProblem,
    params: np.ndarray,
    coef: np.ndarray,
    parameters: dict[str, np.ndarray],
) -> xr.Dataset:
    """Return intercepts at the reference exposure and slopes across the contrast."""
    study, design = problem.result.study, problem.design
    layout = problem.result.procedure.mediator_family.build_layout(study.design)
    params = np.where(problem.fits.free[problem.reported], params, np.nan)
    coef, by_taxon = design.convert_to_data_units(coef), (*_DRAWS, "taxon")
    linear = {"alpha": (by_taxon, params, layout.abundance, "mediator_covariate")}
    if not np.isnan(params[..., layout.absence.all]).all():
        linear["gamma"] = by_taxon, params, layout.absence, "mediator_covariate"
    outcome_terms = Coefficients(0, study.outcome_covariates.shape[1])
    linear["beta"] = _DRAWS, coef, outcome_terms, "outcome_covariate"  # type: ignore[assignment]
    variables: Variables = {}
    for name, (dims, values, terms, covariate) in linear.items():
        intercept, slope = terms.apply_contrast(values, study.contrast.coded)
        variables |= {f"{name}0": (dims, intercept), f"{name}1": (dims, slope)}
        if (covariate_coef := values[..., terms.covariates]).size:
            variables[f"{name}x"] = (*dims, covariate), covariate_coef
    variables["beta"] = by_taxon, coef[..., design.fixed_count + problem.reported]
    if layout.free[layout.dispersion]:
        variables["phi"] = by_taxon, np.exp(params[..., layout.dispersion])
    for name, values in parameters.items():
        name = f"outcome_{name}" if name in variables else name  # such as the taxa's phi
        variables[name] = _DRAWS, values * design.y_scale if name == "sigma" else values
    return _build_labelled_dataset(problem, variables)


def _build_labelled_dataset(problem: PosteriorProblem, variables: Variables) -> xr.Dataset:
    study, dataset = problem.result.study, xr.Dataset(variables)
    names = {
        "taxon": study.taxa[problem.reported],
        _OBSERVATION: study.samples,
        "mediator_covariate": study.design_covariates.columns,
        "outcome_covariate": study.outcome_covariates.columns,
    }
    coords = {
        dim: names[str(dim)].to_numpy(object) if dim in names else np.arange(size)
        for dim, size in dataset.sizes.items()
    }
    return dataset.assign_coords(coords)
