"""Rendering of the HTML templates. All values are escaped."""

import jinja2

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("cramed_prob.results"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_template(template: str, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(values)
