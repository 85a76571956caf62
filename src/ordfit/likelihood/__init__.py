"""The one likelihood: links, families and thresholds, on arrays alone. docs/maths.md has the notation."""
