"""The HTML report. Rendering loads no kernels; `report.collect`, which reads the rows, does."""

from centroshare_core.report.render import embed_report, render_report

__all__ = ["embed_report", "render_report"]
