"""The one likelihood: links, families and thresholds, on arrays, in docs/maths.md's notation."""
