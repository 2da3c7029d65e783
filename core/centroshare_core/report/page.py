"""Put the page together."""

from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any

from centroshare_core.errors import InputError
from centroshare_core.report import wording
from centroshare_core.report.chart import draw_history, draw_map
from centroshare_core.report.groups import describe_groups
from centroshare_core.report.markers import SHAPES
from centroshare_core.report.stored import FORMAT_VERSION
from centroshare_core.report.verdicts import knowledge_verdict, separation_verdict

if TYPE_CHECKING:
    from jinja2 import Template


def render_report(result: dict[str, Any], report: dict[str, Any]) -> str:
    """A page that needs no other file. `result` has the fields of `ResultFacts`."""
    if report["format_version"] > FORMAT_VERSION:
        raise InputError("report", "was made by a newer release. Upgrade centroshare to read it.")
    groups = describe_groups(result, report)
    return _template().render(
        result=result,
        report=report,
        groups=groups,
        n_placed=sum(group.size for group in groups),
        n_columns=len(result["centroids"][0]),
        verdict=knowledge_verdict(result, report),
        separation=separation_verdict(result, report),
        chart=draw_map(report["map"], groups),
        history=draw_history(report["history"]),
        shapes=SHAPES,
        column_name=lambda reference: wording.column_name(result, reference),
    )


def embed_report(page: str) -> str:
    """For a notebook: a frame, so that neither side's styles reach the other."""
    return (
        f'<iframe sandbox title="Clustering report" srcdoc="{escape(page)}" '
        'style="width:100%;height:820px;border:1px solid #d9dee5;border-radius:8px"></iframe>'
    )


@cache
def _template() -> "Template":
    # Every worker imports this package to collect, and none of them renders.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": wording.counted,
        "percent": wording.percent,
        "setting": wording.setting,
        "shortened": wording.shortened,
        "thousands": "{:,}".format,
    }
    return environment.get_template("page.html")
