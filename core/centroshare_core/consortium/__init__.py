"""One knowledge from several, with no rows.

`sites` brings the sources to the same columns and units. If any has named its groups, `pairing`
pairs the others' with them. If none has, `discovery` finds the groups among all their centroids.
Wherever positions must decide, `naming`, `placing` or `discovery` asks the mixture behind `auto`.
`merging` chooses between these, and gives an account of what was done.
"""
