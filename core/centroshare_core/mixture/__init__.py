"""The model behind `auto`.

`sample` has the rows that are fitted. `em` states the mixture and fits it, with `gaps` for missing
cells. `readings` tries rival accounts of a site and weighs them, and `relatedness` asks whether the
source is about these rows at all. `alone` fits with no source, and counts the groups. `fitted` is
what remains of a fit: it predicts, and is saved. The constants are in the core's `priors`.
"""
