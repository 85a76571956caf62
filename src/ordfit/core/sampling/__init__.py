"""The posterior, on arrays alone: its density in coordinates that mix well, and draws from it.

`density` joins `rows` and `priors` through three changes of coordinates: `ordering` for the cuts,
`factors` for each Λ and `effects` for the groups, which `linearised` informs. `tuning` fits those
to the posterior's mode, and `nuts` runs NUTS.
"""
