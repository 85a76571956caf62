"""Every public feature, as a job for ordfit and the same job for each peer."""

from features import checks, commands, files, fixed, mixed, posterior, verbs

FEATURES = [
    feature
    for module in (fixed, mixed, posterior, verbs, checks, files, commands)
    for feature in module.FEATURES
]
